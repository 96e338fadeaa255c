//! The `amdgpu` dialect. Each op becomes what it means, so most of them run on any target.

use super::{
    Raiser,
    atomics::Strength,
    emit::{element_of, shape_of, shaped, term},
    matrices::Schema,
    values::type_of,
    windows::{Cell, Frame},
};
use crate::{Raised, stock, unsupported};
use loom_dialects::{
    Flags, Kind, Op, Scalar, Term, Terms, Ty, Value,
    words::{AtomicKind, IntPredicate, Ordering, Role, Scope, Space},
};
use loom_lowering::matrix::{Format, MatrixInstruction, Operand, instructions_of};
use loom_processors::Processor;

const OF_BUFFERS: Strength = Strength(Ordering::Relaxed, Scope::Device);

impl Raiser<'_> {
    pub(super) fn amdgpu(&mut self, op: Op, name: &str) -> Raised {
        let operands = self.get_all(op.operands());
        let result = match name {
            "lds_barrier" => {
                self.barrier(&[Space::Workgroup], Scope::Workgroup);
                return Ok(());
            }
            // Every access here has finished before its result is used, so a wait only holds the order.
            "sched_barrier" | "memory_counter_wait" => {
                self.b.op(Kind::ScfScheduleFence).finish();
                return Ok(());
            }
            "fat_raw_buffer_cast" => return self.fat_buffer(op),
            "gather_to_lds" => return self.gather_to_lds(op),
            _ if name.starts_with("raw_buffer_") => {
                return self.raw_buffer(op, &name["raw_buffer_".len()..]);
            }
            "dpp" => self.dpp(op, self.numbers(op)?[0], operands[1])?,
            "swizzle_bitmode" => {
                let masks = [
                    (Kind::ScalarAndi, "and_mask", 32),
                    (Kind::ScalarOri, "or_mask", 0),
                    (Kind::ScalarXori, "xor_mask", 0),
                ];
                let source = masks
                    .into_iter()
                    .fold(self.lane(), |lane, (kind, mask, kept)| {
                        self.apply_with(
                            kind,
                            lane,
                            stock::integer(op, mask).unwrap_or(0) & 31 | kept,
                        )
                    });
                let [value, is_active] = self.read_lane(operands[0], source);
                self.select(is_active, value, self.like(0, value))
            }
            "permlane_swap" if stock::flag(op, "fetch_inactive") == Some(true) => {
                return Err(unsupported(op, " that reads inactive lanes"));
            }
            "permlane_swap" => {
                let row = stock::integer(op, "row_length").unwrap_or(0);
                self.spans(op, 2 * row)?;
                let [value, is_active] = self.read_lane(
                    operands[0],
                    self.apply_with(Kind::ScalarXori, self.lane(), row),
                );
                let gives_zero = stock::flag(op, "bound_ctrl") == Some(true);
                self.select(
                    is_active,
                    value,
                    if gives_zero {
                        self.like(0, value)
                    } else {
                        operands[0]
                    },
                )
            }
            "wmma" | "mfma" => self.matrix_instruction(op, name, &operands)?,
            _ => return Err(unsupported(op, "")),
        };
        self.define(op, [result])
    }

    fn dpp(&mut self, op: Op, old: Value, value: Value) -> Raised<Value> {
        use {IntPredicate::*, Kind::*};
        let kind = stock::enum_case(op, "kind").unwrap_or_default();
        if kind.starts_with("wave_") || kind.starts_with("row_bcast") {
            // Only processors with subgroups of 64 have these.
            self.spans(op, 64)?;
        }
        let with = |kind, value, number| self.apply_with(kind, value, number);
        let (lane, count) = (self.lane(), stock::integer(op, "permArgument").unwrap_or(0));
        let (column, row) = (with(ScalarAndi, lane, 15), with(ScalarAndi, lane, !15));
        let always = self.number(1, &Ty::I1);
        let (source, exists) = match kind.as_str() {
            "quad_perm" => {
                let order = stock::integers(op, "permArgument")
                    .into_iter()
                    .rev()
                    .fold(0, |all, it| all << 2 | it);
                let shift = with(ScalarShli, with(ScalarAndi, lane, 3), 1);
                let chosen = with(
                    ScalarAndi,
                    self.apply(ScalarShrui, &[self.word(order), shift]),
                    3,
                );
                (
                    self.apply(ScalarOri, &[with(ScalarAndi, lane, !3), chosen]),
                    always,
                )
            }
            "row_shl" => (
                with(ScalarAddi, lane, count),
                self.compare_with(Slt, column, 16 - count),
            ),
            "row_shr" => (
                with(ScalarSubi, lane, count),
                self.compare_with(Sge, column, count),
            ),
            "row_ror" => (
                self.apply(
                    ScalarOri,
                    &[row, with(ScalarAndi, with(ScalarSubi, lane, count), 15)],
                ),
                always,
            ),
            "wave_shl" => (with(ScalarAddi, lane, 1), self.compare_with(Slt, lane, 63)),
            "wave_shr" => (with(ScalarSubi, lane, 1), self.compare_with(Sge, lane, 1)),
            "wave_rol" => (with(ScalarAndi, with(ScalarAddi, lane, 1), 63), always),
            "wave_ror" => (with(ScalarAndi, with(ScalarSubi, lane, 1), 63), always),
            "row_mirror" => (with(ScalarXori, lane, 15), always),
            "row_half_mirror" => (with(ScalarXori, lane, 7), always),
            "row_bcast_15" => (with(ScalarSubi, row, 1), self.compare_with(Sge, lane, 16)),
            "row_bcast_31" => (self.word(31), self.compare_with(Sge, lane, 32)),
            _ => return Err(unsupported(op, " of this kind")),
        };
        let [value, is_active] = self.read_lane(value, source);
        let missing = if stock::flag(op, "bound_ctrl") == Some(true) {
            self.like(0, old)
        } else {
            old
        };
        let value = self.select(self.apply(ScalarAndi, &[exists, is_active]), value, missing);
        // A row has 16 lanes, and a bank is the same four lanes of each row.
        Ok([("row_mask", lane, 4), ("bank_mask", column, 2)]
            .into_iter()
            .fold(value, |value, (mask, position, shift)| {
                let mask = stock::integer(op, mask).unwrap_or(15);
                let bit = with(
                    ScalarAndi,
                    self.apply(
                        ScalarShrui,
                        &[self.word(mask), with(ScalarShrui, position, shift)],
                    ),
                    1,
                );
                self.select(
                    if mask & 15 == 15 {
                        always
                    } else {
                        self.compare_with(Ne, bit, 0)
                    },
                    value,
                    old,
                )
            }))
    }

    /// The bytes from a memref's first element that a buffer descriptor made of it covers.
    fn span(&self, frame: &Frame) -> Term {
        let spans = frame
            .extents
            .iter()
            .zip(&frame.strides)
            .map(|it| self.index(self.multiply(*it.0, *it.1)));
        let widest = spans.reduce(|a, b| self.apply(Kind::ScalarMaxsi, &[a, b]));
        self.multiply(widest.map_or(Term::Literal(1), term), frame.cell.bytes())
    }

    fn fat_buffer(&mut self, op: Op) -> Raised {
        let source = self.window(op.operand(0))?;
        let mut frame = (*source).clone();
        if stock::flag(op, "resetOffset") == Some(true) {
            (frame.base, frame.offset) = (self.moved_to(&source, &[]).base, Term::Literal(0));
        }
        let stated = stock::segments(op)[1]
            .first()
            .map(|it| term(self.resize(self.get(*it), Scalar::Index, false)));
        let inferred = || {
            self.add(
                self.multiply(frame.offset, frame.cell.bytes()),
                self.span(&source),
            )
        };
        frame.limit = (stock::flag(op, "boundsCheck") != Some(false))
            .then(|| stated.unwrap_or_else(inferred));
        self.define_frame(op.result(0), frame)
    }

    fn raw_buffer(&mut self, op: Op, name: &str) -> Raised {
        let groups = stock::segments(op);
        let [data @ .., memref, indices, unchecked] = &groups[..] else {
            return Err(unsupported(op, ""));
        };
        let data = self.get_all(data.concat());
        let ty = data
            .first()
            .map_or_else(|| type_of(op.result(0)), |it| Ok(it.ty()))?;
        let (source, shape) = (self.window(memref[0])?, shape_of(&ty));
        if shape.len() > 1 {
            return Err(unsupported(op, " of a vector with several axes"));
        }
        let index = |old: &Value| term(self.resize(self.get(*old), Scalar::Index, true));
        let start = self.moved_to(&source, &[]);
        let relative = Frame {
            strides: source.strides.clone(),
            ..start.clone()
        };
        let position = self.position(&relative, &Terms::from_iter(indices.iter().map(index)));
        let position = self.add(
            position,
            Term::Literal(stock::integer(op, "indexOffset").unwrap_or(0)),
        );
        // `sgprOffset` is added after the check.
        let skipped = unchecked.first().map_or(Term::Literal(0), index);
        let is_checked = stock::flag(op, "boundsCheck") != Some(false);
        let count = shape.first().copied().unwrap_or(1);
        let row = Frame {
            base: self.add(start.base, self.multiply(skipped, source.cell.bytes())),
            offset: position,
            limit: is_checked.then(|| self.span(&source)),
            ..self.dense(
                source.buffer,
                Terms::from_iter([Term::Literal(count)]),
                source.cell.clone(),
            )
        };
        let row = self.open(row, true);
        let kind = match name {
            "load" | "store" => {
                let place = self.place(op, &row, &[Term::Literal(0)], &shape, None)?;
                let Some(value) = data.first() else {
                    let value = self.read(&place, source.cell.scalar, None)?;
                    return self.define(op, [value]);
                };
                return self.write(&place, *value, None);
            }
            "atomic_cmpswap" if shape.is_empty() => None,
            "atomic_fadd" => Some(AtomicKind::Addf),
            "atomic_fmax" => Some(AtomicKind::Maxnumf),
            "atomic_smax" => Some(AtomicKind::Maxsi),
            "atomic_umin" => Some(AtomicKind::Minui),
            _ => return Err(unsupported(op, " of a vector")),
        };
        let mut olds = Vec::new();
        for lane in (0..count).map(Term::Literal) {
            let value = self.extract(data[0], &[lane][..shape.len()]);
            let place = self.cell(op, &row, &[lane])?;
            olds = self.only_if(place.inside, &[self.like(0, value)], |raiser| {
                Ok(vec![match kind {
                    Some(kind) => raiser.update(&place, kind, value, OF_BUFFERS),
                    None => raiser.exchange(&place, [data[1], value], OF_BUFFERS),
                }])
            })?;
        }
        self.define(op, olds)
    }

    /// Each lane's data goes after that of the lanes before it, padded to 4 or 16 bytes.
    fn gather_to_lds(&mut self, op: Op) -> Raised {
        let groups = stock::segments(op);
        let ty = stock::type_attribute(op, "transferType").and_then(stock::loom_type);
        let ty = ty.and_then(|it| Some((it.element()?, shape_of(&it).iter().product::<i64>())));
        let (element, count) = ty.ok_or_else(|| unsupported(op, " of this type"))?;
        let bytes = i64::from(element.bytes());
        let padded = ((count * bytes) as u64).next_power_of_two().max(4) as i64 / bytes;
        let row = |raiser: &Self, frame: Frame, count: i64| {
            let dense = raiser.dense(
                frame.buffer,
                Terms::from_iter([Term::Literal(count)]),
                Cell::of(element),
            );
            let window = raiser.open(
                Frame {
                    extents: dense.extents,
                    strides: dense.strides,
                    cell: dense.cell,
                    ..frame
                },
                true,
            );
            raiser.place(op, &window, &[Term::Literal(0)], &[count], None)
        };
        let source = self.moved_to(&*self.window(groups[0][0])?, &self.terms(groups[1].clone()));
        let mut value = self.read(&row(self, source, count)?, element, None)?;
        if padded > count {
            value = self.concat(
                &[value, self.number(0, &shaped(&[padded - count], element))],
                0,
            );
        }
        let first = |index: Value| {
            let wide = self.resize(index, Scalar::I64, true);
            let first = self
                .build(Kind::KernelSubgroupBroadcastFirst, &[wide])
                .finish_as(&wide.ty());
            term(self.resize(first, Scalar::Index, true))
        };
        let indices = Terms::from_iter(
            self.terms(groups[3].clone())
                .into_iter()
                .map(|it| it.value().map_or(it, first)),
        );
        let mut target = self.moved_to(&*self.window(groups[2][0])?, &indices);
        target.offset = self.multiply(
            term(self.query(Kind::KernelSubgroupLaneId)),
            Term::Literal(padded),
        );
        self.write(&row(self, target, padded)?, value, None)
    }

    /// The operands are fragments already, so their sizes tell the processors that the kernel is for.
    fn matrix_instruction(&mut self, op: Op, name: &str, operands: &[Value]) -> Raised<Value> {
        let number = |name| stock::integer(op, name).unwrap_or(0);
        let is_set = |name| stock::flag(op, name) == Some(true);
        let is_rotated = stock::enum_case(op, "blgp").is_some_and(|it| it != "none");
        let modifiers = [
            "cbsz",
            "abid",
            "reducePrecision",
            "negateA",
            "negateB",
            "negateC",
        ];
        let modifier = modifiers
            .into_iter()
            .find(|it| is_set(it))
            .or(is_rotated.then_some("blgp"));
        if let Some(modifier) = modifier.or((number("blocks") > 1).then_some("blocks")) {
            return Err(unsupported(op, &format!(" with `{modifier}`")));
        }
        let [a, b, mut sum] = [0, 1, 2].map(|position| operands[position]);
        let ([m, n, k], accumulator) = (["m", "n", "k"].map(number), element_of(sum));
        // An integer factor may come packed into one word.
        let [a, b] = [a, b].map(|factor| match factor.ty().scalar() {
            Some(word) if word.is_integer() => {
                self.bitcast(factor, &shaped(&[word.bytes().into()], Scalar::I8))
            }
            Some(_) => self.spread(factor, &[1]),
            None => factor,
        });
        let lengths = [a, b, sum].map(|it| shape_of(&it.ty()).iter().product::<i64>() as usize);
        let is_wanted = |it: &MatrixInstruction| {
            let roles = [Operand::Lhs, Operand::Rhs, Operand::Accumulator];
            (it.unit.mnemonic(), it.m, it.n, it.k, it.accumulator) == (name, m, n, k, accumulator)
                && [a, b]
                    .iter()
                    .all(|factor| Format::of(element_of(*factor)) == Some(it.format))
                && roles.map(|role| it.layout(role).elements.len()) == lengths
        };
        let lanes_on = |processor: &Processor| {
            let has_it = |lanes: &u32| {
                instructions_of(processor.matrix, *lanes)
                    .iter()
                    .any(is_wanted)
            };
            processor.subgroup_sizes.iter().copied().find(has_it)
        };
        // The processor that the kernel has so far, then a family, and then any.
        let earlier = self.findings.needs.processor;
        let candidates = self
            .setting
            .processor
            .into_iter()
            .chain(loom_processors::all().filter(|it| it.is_generic()));
        let candidates = earlier
            .into_iter()
            .chain(candidates)
            .chain(loom_processors::all());
        let keeps_earlier = |it: &&Processor| {
            earlier.is_none_or(|earlier| {
                earlier.name == it.name || it.satisfies.contains(&earlier.name)
            })
        };
        let mut candidates = candidates
            .filter(|it| !it.borrows_layouts)
            .filter(keeps_earlier);
        let found = candidates.find_map(|processor| Some((processor, lanes_on(processor)?)));
        let (processor, lanes) = found.ok_or_else(|| {
            unsupported(
                op,
                &match earlier {
                    Some(earlier) => format!(
                        ": an earlier op is for {}, which has no such instruction in Loom",
                        earlier.name
                    ),
                    None => ": Loom has no instruction of this shape and these types".to_owned(),
                },
            )
        })?;
        self.findings.needs.processor = Some(processor);
        self.findings.needs.subgroup(op, lanes)?;

        // RDNA3 keeps a 16-bit sum in one half of each register, and leaves the other half open.
        let is_high = number("subwordOffset") == 1;
        let words = shaped(&[lengths[2] as i64 / 2], Scalar::I32);
        let swapped = |sum: Value| {
            self.bitcast(
                self.apply_with(Kind::ScalarRotli, self.bitcast(sum, &words), 16),
                &sum.ty(),
            )
        };
        sum = if is_high { swapped(sum) } else { sum };
        let schema = |flag| -> Option<Schema> { is_set(flag).then_some(("u8", lengths[0] as i64)) };
        let fragments = [
            self.mark(a, Role::Lhs, [m, k], schema("unsignedA")),
            self.mark(b, Role::Rhs, [k, n], schema("unsignedB")),
            self.mark(sum, Role::Init, [m, n], None),
        ];
        if is_set("clamp") && accumulator.is_float() {
            return Err(unsupported(op, " with `clamp` on floats"));
        }
        let flags = if is_set("clamp") {
            Flags::SATURATE
        } else {
            Flags::NONE
        };
        let result = self.multiply_in_subgroup(fragments, flags).result(0);
        Ok(if is_high { swapped(result) } else { result })
    }
}
