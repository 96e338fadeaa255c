//! Masks, barriers and subgroup collectives, as vector code over the arrays of a wave.

use super::{Level, Marker, Routines, Schedule, frame::ArrayId};
use crate::{
    emit::{AccessOptions, Emitter},
    lowered::defined_by,
    walk::{combine_numbers, identity},
};
use loom_dialects::{Lanewise, Op, Scalar, Type, Value, words::IntPredicate::Ne};

impl Schedule<'_> {
    /// That of a wave's part of an array, in which each lane has a byte or more.
    fn wave_alignment(&self) -> AccessOptions {
        AccessOptions::aligned(self.workgroup.wave_size.min(32).into())
    }

    /// The wave's elements of an array of scalars, as one vector.
    fn load_wave(&mut self, e: &Emitter, array: ArrayId, first: Value, element: Scalar) -> Value {
        let ty = e.vector_ty(self.workgroup.wave_size as usize, element);
        e.load(
            self.wave_address(e, array, first),
            ty,
            &self.wave_alignment(),
        )
    }

    /// An `i64` with the bit of each lane whose element is true.
    fn bits(&mut self, e: &Emitter, array: ArrayId, first: Value) -> Value {
        let bytes = self.load_wave(e, array, first, Scalar::I8);
        let set = e.cmpi(Ne, bytes, e.int_like(bytes, 0));
        e.extui(e.bitcast(set, e.ty(self.word())), Scalar::I64)
    }

    /// The integer with a bit for each lane.
    fn word(&self) -> Scalar {
        Scalar::integer(self.workgroup.wave_size).expect("a wave has 8 to 64 lanes")
    }

    fn booleans(&self, e: &Emitter, bits: Value) -> Value {
        let ty = e.vector_ty(self.workgroup.wave_size as usize, Scalar::I1);
        e.bitcast(e.trunci(bits, self.word()), ty)
    }

    /// The bits of the active lanes of a wave that starts at `first` and has `lanes`.
    pub(super) fn active_bits(&mut self, e: &Emitter, first: Value, lanes: Value) -> Value {
        match self.mask {
            Some(mask) => self.bits(e, mask, first),
            None => low_bits(e, lanes),
        }
    }

    /// Whether `visit` gives other than 0 for some wave of `unit`. It takes the position of the
    /// wave's first lane and the number of its lanes.
    fn any_wave(
        &mut self,
        unit: Level,
        mut visit: impl FnMut(&mut Self, &Emitter, Value, Value) -> Value,
    ) -> Value {
        let e = self.at(unit);
        let bits = if unit == Level::Wave {
            let waves = self.wave_loop();
            visit(self, &e, waves.first, waves.lanes)
        } else {
            e.count(
                [e.i32(0), self.wave_count(&e), e.i32(1)],
                &[e.i64(0)],
                |e, wave, seen| {
                    let (first, lanes) = self.wave_extent(e, wave);
                    vec![e.ori(seen[0], visit(self, e, first, lanes))]
                },
            )[0]
        };
        e.cmpi(Ne, bits, e.i64(0))
    }

    /// Sets `mask` to the active invocations whose vote is as wanted, and returns whether there is one.
    pub(super) fn narrow(
        &mut self,
        mask: ArrayId,
        votes: Option<(ArrayId, bool)>,
        unit: Level,
    ) -> Value {
        self.any_wave(unit, |this, e, first, lanes| {
            let mut bits = this.active_bits(e, first, lanes);
            if let Some((votes, wanted)) = votes {
                let votes = this.bits(e, votes, first);
                bits = e.andi(bits, if wanted { votes } else { e.not(votes) });
            }
            let bytes = e.extui(this.booleans(e, bits), Scalar::I8);
            e.store(
                bytes,
                this.wave_address(e, mask, first),
                &this.wave_alignment(),
            );
            bits
        })
    }

    /// Ends the launch with `message` unless every invocation of `unit` is active.
    fn require_all(&mut self, unit: Level, message: &str) {
        if self.mask.is_some() {
            let is_partial = self.any_wave(unit, |this, e, first, lanes| {
                e.xori(this.active_bits(e, first, lanes), low_bits(e, lanes))
            });
            self.at(unit)
                .when(is_partial, |e| e.machine().trap(e, message));
        }
    }

    pub(super) fn emit_collective(&mut self, op: Op, marker: &Marker) {
        match marker {
            Marker::Barrier(scope) => {
                self.close(*scope);
                let unit = if *scope == Level::Workgroup {
                    "workgroup"
                } else {
                    "subgroup"
                };
                self.require_all(
                    *scope,
                    &format!("only part of the {unit} reached this barrier"),
                );
            }
            Marker::Step => self.close(Level::Wave),
            Marker::Shuffle => self.shuffle(op),
            Marker::Ballot => self.ballot(op),
            Marker::Exchange(mask) => self.exchange(op, *mask),
            Marker::Reduce(kind) => self.reduce(op, *kind, self.workgroup.wave_size),
            Marker::ReduceGroups(kind, width) => self.reduce(op, *kind, *width),
            Marker::Product(routines) => self.multiply(op, routines),
        }
    }

    fn shuffle(&mut self, op: Op) {
        let words = self.gather(&[op.operand(0)])[0];
        let (lane, first) = (self.get(op.operand(1), Level::Lane), self.wave_loop().first);
        let e = self.at(Level::Lane);
        let lane = e.andi(lane, e.i32(i64::from(self.workgroup.wave_size) - 1));
        let start = self.wave_address(&e, words, first);
        let pointer = e.offset(start, e.muli(e.extui(lane, Scalar::I64), e.i64(4)));
        let word = e.load(pointer, e.ty(Scalar::I32), &AccessOptions::aligned(4));
        self.lanes
            .iter_mut()
            .for_each(|open| open.shuffled.push(words));
        self.define(op.result(0), word, Level::Lane);
    }

    fn ballot(&mut self, op: Op) {
        let (condition, waves) = (op.operand(0), self.wave_loop());
        let votes = if self.levels.value(condition) == Level::Lane {
            let (votes, e) = (self.gather(&[condition])[0], self.at(Level::Wave));
            self.bits(&e, votes, waves.first)
        } else {
            let condition = self.get(condition, Level::Wave);
            self.at(Level::Wave).extsi(condition, Scalar::I64)
        };
        let e = self.at(Level::Wave);
        let bits = e.andi(votes, self.active_bits(&e, waves.first, waves.lanes));
        self.define(op.result(0), bits, Level::Wave);
    }

    /// Makes a vector with an element for each lane the result of `op`.
    fn define_lanes(&mut self, e: &Emitter, op: Op, lanes: Value) {
        let array = self.new_array(Level::Wave, op.result(0).mlir_type());
        e.store(
            lanes,
            self.wave_address(e, array, self.wave_loop().first),
            &self.wave_alignment(),
        );
        self.define_stored(op.result(0), array);
    }

    /// The scalar operand of `op`, as a vector with an element for each lane.
    fn operand_lanes(&mut self, op: Op) -> Value {
        let (array, e) = (self.gather(&[op.operand(0)])[0], self.at(Level::Wave));
        self.load_wave(&e, array, self.wave_loop().first, e.element(op.operand(0)))
    }

    fn exchange(&mut self, op: Op, mask: u32) {
        let (words, e) = (self.operand_lanes(op), self.at(Level::Wave));
        self.define_lanes(&e, op, exchanged(&e, words, mask));
    }

    /// A butterfly, so that floats are summed in one order on every host.
    fn reduce(&mut self, op: Op, kind: Lanewise, width: u32) {
        let (mut values, e) = (self.operand_lanes(op), self.at(Level::Wave));
        if self.mask.is_some() || !self.has_whole_waves() {
            let waves = self.wave_loop();
            let active = self.active_bits(&e, waves.first, waves.lanes);
            let neutral = e.splat_like(identity(&e, kind, e.element(values)), values);
            values = e.select(self.booleans(&e, active), values, neutral);
        }
        if width < self.workgroup.wave_size {
            let step = |values, bit: u32| {
                combine_numbers(&e, kind, values, exchanged(&e, values, 1 << bit))
            };
            return self.define_lanes(&e, op, (0..width.ilog2()).rev().fold(values, step));
        }
        while let Some(lanes @ 2..) = e.lanes(values) {
            let [low, high] = [0, lanes / 2].map(|start| e.slice(values, start, lanes / 2));
            values = combine_numbers(&e, kind, low, high);
        }
        self.define(op.result(0), e.extract(values, 0), Level::Wave);
    }

    /// Calls a function on the wave's elements of some arrays.
    fn call_on(&mut self, function: &str, arrays: &[ArrayId], results: &[Type]) -> Op {
        let (e, first) = (self.at(Level::Wave), self.wave_loop().first);
        let pointers = arrays.iter().map(|it| self.wave_address(&e, *it, first));
        e.call(function, &pointers.collect::<Vec<_>>(), results)
    }

    /// The matrix of a factor whose fragments are in an array.
    fn unpack(&mut self, function: &str, fragments: ArrayId, elements: usize) -> ArrayId {
        let e = self.at(Level::Wave);
        let share = elements.div_ceil(self.workgroup.wave_size as usize);
        let matrix = self.new_array(Level::Wave, e.vector_ty(share, Scalar::F32));
        let copies_differ = self.call_on(function, &[fragments, matrix], &[e.ty(Scalar::I1)]);
        let message =
            "every 16 lanes must hold the same `lhs` and `rhs` for this matrix op, and they differ";
        e.when(copies_differ.result(0), |e| e.machine().trap(e, message));
        matrix
    }

    /// A factor is unpacked once for all its products in a block, and a sum that nothing else reads is
    /// updated in place.
    fn multiply(&mut self, op: Op, routines: &Routines) {
        let source = |it: Value| defined_by(it, "llvm.bitcast").map_or(it, |it| it.operand(0));
        let ([a, b], sum) = ([0, 1].map(|it| source(op.operand(it))), op.operand(2));
        let arrays = self.gather(&[a, b, sum]);
        self.require_all(
            Level::Wave,
            "only part of the subgroup reached this matrix op",
        );
        let [a, b] = [(0, a), (1, b)].map(|(side, factor)| {
            let function = &routines.unpack[side];
            let key = (self.open_wave().1, factor, function.clone());
            let known = self.unpacked.get(&key).copied();
            let matrix =
                known.unwrap_or_else(|| self.unpack(function, arrays[side], routines.elements));
            self.unpacked.insert(key, matrix);
            matrix
        });
        let result = match sum.uses().nth(1).is_none() && sum.block() == op.parent_block() {
            true => arrays[2],
            false => self.new_array(Level::Wave, sum.mlir_type()),
        };
        self.call_on(&routines.multiply, &[a, b, arrays[2], result], &[]);
        self.define_stored(op.result(0), result);
    }
}

/// An `i64` whose `count` lowest bits are set, for a count from 1 to 64.
fn low_bits(e: &Emitter, count: Value) -> Value {
    e.shrui(e.i64(-1), e.extui(e.subi(e.i32(64), count), Scalar::I64))
}

/// Each element from the one whose number differs by the bits of `mask`.
fn exchanged(e: &Emitter, vector: Value, mask: u32) -> Value {
    let lanes = e.lanes(vector).expect("the wave is a vector");
    e.shuffle(
        vector,
        vector,
        (0..lanes).map(|lane| (lane ^ mask as usize) % lanes),
    )
}
