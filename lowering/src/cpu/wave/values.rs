//! Brings each value of the invocation to where it is used.
//!
//! A value gets an array only when a later loop asks for it. Cheap arithmetic on the invocation's
//! position gets none: it is done again in each loop, where LLVM can see that addresses are
//! consecutive.

use super::{
    Level, Schedule,
    frame::{ArrayId, Key, Time},
    loops::LanePlace,
};
use crate::{
    c_abi::stride,
    emit::{AccessOptions, Emitter},
    foreign,
    lowered::{Effect, inputs},
};
use loom_dialects::{Builder, Mapping, Op, Scalar, Type, Value, words::IntPredicate::Ne};
use smallvec::SmallVec;

/// The most ops that are repeated to get a value back.
const RECOMPUTED_OPS: u32 = 48;

#[derive(Clone, Copy)]
enum Source {
    /// It dominates all its uses.
    Shared(Value),
    /// It is defined in the loop over waves that has this number.
    Wave(Value, usize),
    Lane(Value, LanePlace),
    /// The op to repeat, and how many ops that takes with those of its operands.
    Recipe(Op, u32),
    Stored,
}

pub struct Home {
    source: Source,
    arrays: SmallVec<[ArrayId; 2]>,
}

impl Home {
    fn of(source: Source) -> Self {
        Self {
            source,
            arrays: SmallVec::new(),
        }
    }

    pub fn shared(value: Value) -> Self {
        Self::of(Source::Shared(value))
    }
}

fn is_boolean(ty: Type) -> bool {
    foreign::split_vector(ty).1.scalar() == Some(Scalar::I1)
}

/// The alignment of every element of an array.
fn aligned(ty: Type) -> AccessOptions {
    AccessOptions::aligned(1 << stride(ty).trailing_zeros().min(6))
}

fn load(e: &Emitter, pointer: Value, ty: Type) -> Value {
    if !is_boolean(ty) {
        return e.load(pointer, ty, &aligned(ty));
    }
    let bytes = e.load(
        pointer,
        e.shaped_ty(foreign::split_vector(ty).0, Scalar::I8),
        &aligned(ty),
    );
    e.cmpi(Ne, bytes, e.int_like(bytes, 0))
}

fn store(e: &Emitter, value: Value, pointer: Value) {
    let value = if is_boolean(value.mlir_type()) {
        e.extui(value, Scalar::I8)
    } else {
        value
    };
    e.store(value, pointer, &aligned(value.mlir_type()));
}

impl Schedule<'_> {
    fn add_array(&mut self, key: Key, ty: Type, time: Time) -> ArrayId {
        let waves = self.workgroup.capacity.div_ceil(self.workgroup.wave_size);
        let elements = match key {
            Key::Lane(_) => self.workgroup.wave_size,
            Key::Invocation => waves * self.workgroup.wave_size,
            Key::Wave => waves,
        };
        let (e, i64) = (self.e.prologue(), self.e.ty(Scalar::I64));
        let offset = e.op("arith.constant", &[], &[("value", i64.int_attr(0))], &[i64]);
        self.frame
            .add(key, stride(ty), elements.into(), offset, time)
    }

    /// An array with an element for each invocation of `unit`.
    pub(super) fn new_array(&mut self, unit: Level, ty: Type) -> ArrayId {
        let key = match unit {
            Level::Workgroup => Key::Invocation,
            _ => Key::Lane(self.open_wave().0),
        };
        self.add_array(key, ty, self.now)
    }

    fn address(&mut self, e: &Emitter, id: ArrayId, index: Value, time: Time) -> Value {
        self.frame.touch(id, time);
        let array = &self.frame[id];
        let start = e.offset(self.workgroup.scratch, array.offset.result(0));
        e.offset(
            start,
            e.muli(e.extui(index, Scalar::I64), e.i64(array.stride as i64)),
        )
    }

    fn element_address(&mut self, id: ArrayId, place: LanePlace) -> Value {
        let index = match self.frame[id].key {
            Key::Lane(_) => place.lane,
            Key::Invocation => place.flat,
            Key::Wave => place.wave,
        };
        self.address(&self.inside(place.body), id, index, place.time)
    }

    /// The address of the elements of the wave whose first lane has the position `first`.
    pub(super) fn wave_address(&mut self, e: &Emitter, id: ArrayId, first: Value) -> Value {
        let index = if self.frame[id].key == Key::Invocation {
            first
        } else {
            e.i32(0)
        };
        self.address(e, id, index, self.now)
    }

    pub(super) fn load_element(&mut self, id: ArrayId, place: LanePlace, ty: Type) -> Value {
        let pointer = self.element_address(id, place);
        load(&self.inside(place.body), pointer, ty)
    }

    fn store_element(&mut self, value: Value, id: ArrayId, place: LanePlace) {
        let pointer = self.element_address(id, place);
        store(&self.inside(place.body), value, pointer);
    }

    /// Records that `new`, which was just emitted at `level`, is the value `old`.
    pub(super) fn define(&mut self, old: Value, new: Value, level: Level) {
        let source = match level {
            Level::Workgroup => Source::Shared(new),
            Level::Wave => Source::Wave(new, self.open_wave().0),
            Level::Lane => Source::Lane(new, self.lane_place()),
        };
        self.homes.insert(old, Home::of(source));
    }

    pub(super) fn define_stored(&mut self, old: Value, array: ArrayId) {
        let mut home = Home::of(Source::Stored);
        home.arrays.push(array);
        self.homes.insert(old, home);
    }

    /// Emits an op that is not split, from a block of `unit`.
    pub(super) fn emit_plain(&mut self, op: Op, unit: Level) {
        let level = self.levels.op(op);
        if level > unit
            && let Some(cost) = self.recipe_cost(op)
        {
            self.homes
                .insert(op.result(0), Home::of(Source::Recipe(op, cost)));
            return;
        }
        for (old, new) in op.results().zip(self.copy(op, level).results()) {
            self.define(old, new, level);
        }
    }

    fn recipe_cost(&self, op: Op) -> Option<u32> {
        if op.result_count() != 1 || op.region_count() > 0 || Effect::of(op) != Effect::Pure {
            return None;
        }
        let element = foreign::split_vector(op.result(0).mlir_type()).1.scalar();
        if element.is_some_and(Scalar::is_float) {
            return None;
        }
        let cost = |operand: Value| match self.homes.get(&operand).map(|it| it.source) {
            Some(Source::Recipe(_, cost)) => Some(cost),
            // An offset is no larger than the pointer, and many pointers come from one.
            Some(Source::Lane(..) | Source::Stored) => element.is_none().then_some(1),
            _ => Some(0),
        };
        let total = 1 + op.operands().map(cost).sum::<Option<u32>>()?;
        (total <= RECOMPUTED_OPS).then_some(total)
    }

    pub(super) fn copy(&mut self, op: Op, level: Level) -> Op {
        let mut mapping = Mapping::default();
        for input in inputs(op) {
            mapping.insert(input, self.get(input, level));
        }
        let at: Builder = self.at(level).builder();
        at.clone_op(op, &mut mapping)
    }

    /// The value, for an op that is about to be emitted at `level`.
    pub(super) fn get(&mut self, value: Value, level: Level) -> Value {
        let Some(home) = self.homes.get(&value) else {
            return self.position(value, level);
        };
        let source = home.source;
        let block = self.block_of(level);
        match source {
            Source::Shared(new) => return new,
            Source::Wave(new, number) if self.wave.is_some_and(|open| open.0 == number) => {
                return new;
            }
            Source::Lane(new, place) if place.body == block => return new,
            _ => {}
        }
        if let Some(new) = self.fetched.get(&(block, value)) {
            return *new;
        }
        let new = match source {
            Source::Recipe(op, _) => self.copy(op, level).result(0),
            _ => {
                let array = self.array_of(value);
                let pointer = if level == Level::Lane {
                    let place = self.lane_place();
                    self.element_address(array, place)
                } else {
                    self.address(&self.inside(block), array, self.wave_loop().wave, self.now)
                };
                load(&self.inside(block), pointer, value.mlir_type())
            }
        };
        self.fetched.insert((block, value), new);
        new
    }

    /// One of the arguments that tell invocations apart.
    fn position(&mut self, argument: Value, level: Level) -> Value {
        if level == Level::Wave {
            return self.wave_loop().wave;
        }
        let place = self.lane_place();
        match argument {
            _ if argument == self.invocation.flat => place.flat,
            _ if argument == self.invocation.column => place.column,
            _ if argument == self.invocation.row => place.row,
            _ if argument == self.invocation.lane => place.lane,
            _ if argument == self.invocation.wave => place.wave,
            _ => unreachable!("a value is defined before it is used"),
        }
    }

    fn reaches(&self, key: Key) -> bool {
        !matches!(key, Key::Lane(number) if self.wave.is_none_or(|open| open.0 != number))
    }

    /// An array that can be read here, for a value that is not shared and has no recipe. If there is
    /// none, the code that defined the value is made to fill one.
    fn array_of(&mut self, value: Value) -> ArrayId {
        let (home, ty) = (&self.homes[&value], value.mlir_type());
        if let Some(array) = home
            .arrays
            .iter()
            .find(|it| self.reaches(self.frame[**it].key))
        {
            return *array;
        }
        let array = match home.source {
            Source::Lane(new, place) => {
                let key = place
                    .wave_loop
                    .map(Key::Lane)
                    .filter(|key| self.reaches(*key));
                let array = self.add_array(key.unwrap_or(Key::Invocation), ty, place.time);
                self.store_element(new, array, place);
                array
            }
            Source::Wave(new, number) => {
                let waves = self.wave_loops[number];
                let (e, array) = (
                    self.inside(waves.body),
                    self.add_array(Key::Wave, ty, waves.end),
                );
                store(&e, new, self.address(&e, array, waves.wave, waves.end));
                array
            }
            _ => self.outlive_wave_loop(home.arrays[0], ty),
        };
        self.homes
            .entry(value)
            .and_modify(|home| home.arrays.push(array));
        array
    }

    /// Has each wave of a closed loop save its array of lanes.
    fn outlive_wave_loop(&mut self, lanes: ArrayId, ty: Type) -> ArrayId {
        let Key::Lane(number) = self.frame[lanes].key else {
            unreachable!("any other array can be read everywhere");
        };
        let waves = self.wave_loops[number];
        let (e, saved) = (
            self.inside(waves.body),
            self.add_array(Key::Invocation, ty, waves.end),
        );
        let from = self.address(&e, lanes, e.i32(0), waves.end);
        let to = self.address(&e, saved, waves.first, waves.end);
        let bytes = e.i64((stride(ty) * u64::from(self.workgroup.wave_size)) as i64);
        e.call_intrinsic("llvm.memcpy", &[to, from, bytes, e.bool(false)], &[]);
        saved
    }

    /// Arrays with the values of the wave's active lanes, which are complete for what is emitted
    /// next. The loop over lanes is closed only if it computes one of them.
    pub(super) fn gather(&mut self, values: &[Value]) -> Vec<ArrayId> {
        let mut is_pending = false;
        let mut arrays = Vec::new();
        for &value in values {
            arrays.push(match self.homes.get(&value).map(|it| it.source) {
                Some(Source::Stored) => self.array_of(value),
                Some(Source::Lane(_, place)) => {
                    is_pending |= self
                        .lanes
                        .as_ref()
                        .is_some_and(|open| open.place.body == place.body);
                    self.array_of(value)
                }
                _ => {
                    is_pending = true;
                    let array = self.new_array(Level::Wave, value.mlir_type());
                    self.assign(&[(array, value)]);
                    array
                }
            });
        }
        if is_pending {
            self.close(Level::Wave);
        }
        arrays
    }

    /// Has each active lane read all the values, and then write them to their arrays.
    pub(super) fn assign(&mut self, moves: &[(ArrayId, Value)]) {
        let is_there = |&(array, value): &(ArrayId, Value)| {
            self.homes
                .get(&value)
                .is_some_and(|home| home.arrays.contains(&array))
        };
        let moves: Vec<_> = moves.iter().copied().filter(|it| !is_there(it)).collect();
        let overwrites = |read: &ArrayId| moves.iter().any(|(array, _)| array == read);
        if self
            .lanes
            .as_ref()
            .is_some_and(|open| open.shuffled.iter().any(overwrites))
        {
            self.close(Level::Wave);
        }
        let values: Vec<_> = moves
            .iter()
            .map(|(_, value)| self.get(*value, Level::Lane))
            .collect();
        for ((array, _), value) in moves.into_iter().zip(values) {
            let place = self.lane_place();
            self.store_element(value, array, place);
        }
    }
}
