//! How a Loom value crosses a join in control flow: as which plain values of the lowered code.

use super::{
    Lowered, Outcome, Walk,
    index::Interval,
    memory::{Buffer, space_of, static_strides},
    number_type,
};
use crate::emit::{Emitter, machine::AddressSpace};
use loom_dialects::{EncodingRole, Field, Kind, Op, Scalar, Ty, Type, Value};
use loom_passes::Uniformity;
use rustc_hash::FxHashSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    Number(Type),
    /// An `i32` if the range fits one, and else an `i64`.
    Index(Interval),
    /// A buffer, or a view whose type gives its extents and strides.
    Pointer(AddressSpace),
    /// A pointer and its [`Buffer::tag`], which is 0 if it has none.
    Tagged(AddressSpace),
    /// A buffer on the host: a pointer and a length.
    Sized,
    Strides(usize),
    Nothing,
}

impl Carrier {
    fn types(self, e: &Emitter) -> Vec<Type> {
        match self {
            Self::Number(ty) => vec![ty],
            Self::Index(range) => vec![e.ty(if range.is_narrow() {
                Scalar::I32
            } else {
                Scalar::I64
            })],
            Self::Pointer(space) => vec![e.pointer_ty(e.machine().address_space(space))],
            Self::Tagged(space) => {
                [Self::Pointer(space).types(e), vec![e.ty(Scalar::I32)]].concat()
            }
            Self::Sized => vec![e.pointer_ty(0), e.ty(Scalar::I64)],
            Self::Strides(rank) => vec![e.ty(Scalar::I64); rank],
            Self::Nothing => Vec::new(),
        }
    }
}

pub fn types_of(e: &Emitter, carriers: &[Carrier]) -> Vec<Type> {
    carriers
        .iter()
        .flat_map(|carrier| carrier.types(e))
        .collect()
}

/// The values that a branch, a loop or a selection may give as `value`, which is one of its own.
fn sources(op: Op, value: Value) -> Vec<Value> {
    let counters = usize::from(op.is(Kind::ScfFor) && value.defining_op().is_none());
    let Some(position) = value.position().checked_sub(counters) else {
        return Vec::new();
    };
    match op.kind() {
        Some(Kind::ScfSelect) => vec![op.value(Field::Lhs), op.value(Field::Rhs)],
        Some(Kind::ScfLookup) => {
            let column = op.values(Field::Values).into_iter().skip(position);
            column.step_by(op.result_count()).collect()
        }
        Some(Kind::ScfFor | Kind::ScfWhile | Kind::ScfIf | Kind::ScfSwitch) => {
            let ends = op.regions().filter_map(|it| it.entry()?.last());
            let lists = ends
                .map(|it| it.values(Field::Values))
                .chain([op.values(Field::Inits)]);
            lists.filter_map(|it| it.get(position).copied()).collect()
        }
        _ => Vec::new(),
    }
}

impl Walk<'_> {
    /// The rank of some strided layout that can flow into `layout`. One with no strides is a filler.
    fn rank_of(&self, layout: Value) -> Option<usize> {
        let (mut pending, mut seen) = (vec![layout], FxHashSet::default());
        while let Some(value) = pending.pop() {
            let Some(op) = value.binder().filter(|_| seen.insert(value)) else {
                continue;
            };
            let rank = match (self.values.get(&value), op.kind()?) {
                (Some(Lowered::Strides(strides)), _) => strides.len(),
                (_, Kind::EncodingLayoutStrided) => op.terms(Field::Strides).len(),
                (_, Kind::EncodingLayoutAssumeStrided) => op.int(Field::Rank)? as usize,
                (_, Kind::ViewSubview) => op.result(0).ty().shaped()?.dims.len(),
                (_, Kind::EncodingDefine) => {
                    let named = op
                        .named_operands()
                        .into_iter()
                        .filter(|it| it.0 == "layout");
                    pending.extend(named.map(|it| it.1));
                    let strides = static_strides(op, &op.attr(Field::Spec)?.decode());
                    strides.ok().flatten().map_or(0, |it| it.len())
                }
                _ => {
                    pending.extend(sources(op, value));
                    0
                }
            };
            if rank > 0 {
                return Some(rank);
            }
        }
        None
    }

    /// What can carry each of `values`, which have one type.
    pub(super) fn carrier(&self, e: &Emitter, values: &[Value]) -> Carrier {
        match values[0].ty() {
            Ty::Scalar(scalar) if scalar.is_address() => {
                let ranges = values
                    .iter()
                    .map(|it| Interval::from(self.facts.range(*it)));
                Carrier::Index(ranges.reduce(Interval::hull).unwrap_or(Interval::I64))
            }
            ty if ty.scalar().is_some() || ty.as_vector().is_some() => {
                Carrier::Number(number_type(e, &ty))
            }
            Ty::Buffer if self.kernel.host.is_some() => Carrier::Sized,
            Ty::Opaque(_) if self.kernel.host.is_some() => Carrier::Number(e.pointer_ty(0)),
            Ty::Buffer | Ty::Shaped(_) => {
                let spaces = values
                    .iter()
                    .map(|it| space_of(self.facts.memory(*it).space));
                let common = spaces.reduce(|a, b| if a == b { a } else { AddressSpace::Generic });
                self.pointer_carrier(common.unwrap_or(AddressSpace::Generic))
            }
            Ty::Encoding(Some(EncodingRole::Layout)) => {
                let rank = values.iter().find_map(|value| self.rank_of(*value));
                rank.map_or(Carrier::Nothing, Carrier::Strides)
            }
            _ => Carrier::Nothing,
        }
    }

    pub(super) fn pointer_carrier(&self, space: AddressSpace) -> Carrier {
        match self.kernel.tags_pointers {
            true => Carrier::Tagged(space),
            false => Carrier::Pointer(space),
        }
    }

    pub(super) fn carriers(
        &self,
        e: &Emitter,
        values: impl Iterator<Item = Value>,
    ) -> Vec<Carrier> {
        values.map(|value| self.carrier(e, &[value])).collect()
    }

    /// The plain values that carry `values` away from `op`.
    pub(super) fn pack(
        &mut self,
        e: &Emitter,
        op: Op,
        carriers: &[Carrier],
        values: &[Value],
    ) -> Outcome<Vec<Value>> {
        let mut packed = Vec::new();
        for (&carrier, &value) in carriers.iter().zip(values) {
            match (carrier, self.lowered(value).clone()) {
                (Carrier::Index(range), Lowered::Index(form)) => {
                    packed.push(self.integers.sized(e, &form, range.is_narrow()));
                }
                (Carrier::Pointer(_) | Carrier::Tagged(_), Lowered::Buffer(buffer)) => {
                    packed.push(e.cast_pointer(self.start_of(e, &buffer), carrier.types(e)[0]));
                }
                (Carrier::Sized, Lowered::Buffer(buffer)) => {
                    let length = buffer
                        .length
                        .as_ref()
                        .expect("every buffer on the host has one");
                    packed.extend([self.start_of(e, &buffer), self.integers.wide(e, length)]);
                }
                (Carrier::Pointer(_) | Carrier::Tagged(_), Lowered::View(view)) => {
                    if !view.is_as_typed {
                        return Err(
                            op.error("the type of a view that is passed on must name its layout")
                        );
                    }
                    packed
                        .push(e.cast_pointer(self.start_of(e, &view.buffer), carrier.types(e)[0]));
                }
                (Carrier::Strides(rank), Lowered::Strides(strides)) if strides.len() == rank => {
                    packed.extend(strides.iter().map(|stride| self.integers.wide(e, stride)));
                }
                (Carrier::Strides(_) | Carrier::Nothing, Lowered::Strides(strides))
                    if strides.is_empty() =>
                {
                    packed.extend(carrier.types(e).iter().map(|_| e.i64(0)));
                }
                (Carrier::Number(_), Lowered::Number(number)) => packed.push(number),
                (Carrier::Nothing, Lowered::Nothing) => {}
                _ => {
                    let message =
                        "layouts that meet must all be dense, or all strided with one rank";
                    return Err(op.error(message));
                }
            }
            if let Carrier::Tagged(_) = carrier {
                packed.push(self.buffer(value).tag.unwrap_or_else(|| e.i32(0)));
            }
        }
        Ok(packed)
    }

    /// `start`, with what is still known of `value` once it has come through `op`.
    fn joined_buffer(&self, op: Op, value: Value, start: Buffer) -> Buffer {
        let memory = self.facts.memory(value);
        let is_shared = self.facts.uniformity(value) == Uniformity::Workgroup;
        Buffer {
            alignment: memory.alignment,
            grain: memory.grain.min(self.caller.grain),
            is_steady: op.is(Kind::FuncDef) || is_shared && self.integers.depth == 0,
            ..start
        }
    }

    /// Binds `values` to the plain values that [`Walk::pack`] gave.
    pub(super) fn unpack(
        &mut self,
        e: &Emitter,
        op: Op,
        carriers: &[Carrier],
        (values, mut packed): (&[Value], impl Iterator<Item = Value>),
    ) -> Outcome {
        let natural = Interval::new(0, i64::MAX.into());
        let mut next = || {
            packed
                .next()
                .expect("there is a value for each carried type")
        };
        for (&carrier, &value) in carriers.iter().zip(values) {
            let uniform = self.is_uniform(value);
            match carrier {
                Carrier::Number(_) => self.bind(value, Lowered::Number(next())),
                Carrier::Index(range) => {
                    let form = self.integers.atom(next(), range, uniform);
                    self.define_linear(e, value, form);
                }
                Carrier::Pointer(space) | Carrier::Tagged(space) => {
                    let buffer = self.joined_buffer(op, value, Buffer::at(next(), space));
                    let tag = (carrier == Carrier::Tagged(space)).then(&mut next);
                    self.bind(value, Lowered::Buffer(Box::new(Buffer { tag, ..buffer })));
                }
                Carrier::Sized => {
                    let buffer =
                        self.joined_buffer(op, value, Buffer::at(next(), AddressSpace::Generic));
                    let length = Some(self.integers.atom(next(), natural, uniform));
                    self.bind(
                        value,
                        Lowered::Buffer(Box::new(Buffer { length, ..buffer })),
                    );
                }
                Carrier::Strides(rank) => {
                    let strides = (0..rank)
                        .map(|_| self.integers.atom(next(), natural, uniform))
                        .collect();
                    self.bind(value, Lowered::Strides(strides));
                }
                Carrier::Nothing => self.bind(value, Lowered::Nothing),
            }
        }
        // The type of a view may mention any of its siblings.
        for &value in values.iter().filter(|it| it.ty().as_view().is_some()) {
            let view = self.view_of_type(e, self.buffer(value), value, op)?;
            self.bind(value, Lowered::View(view.into()));
        }
        Ok(())
    }
}
