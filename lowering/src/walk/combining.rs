//! Reductions and scans among the lanes of a subgroup.

use super::Walk;
use crate::{
    emit::{
        Emitter,
        machine::{Coordinate, Reduction},
    },
    values,
};
use loom_dialects::{
    Lanewise, Literal, Op, Scalar, Value,
    words::{
        IntPredicate,
        IntPredicate::{Eq, Ne, Uge, Ugt, Ule, Ult},
        ScanDirection, ScanMode,
    },
};

/// One step of a reduction on lowered numbers.
pub fn combine_numbers(e: &Emitter, kind: Lanewise, a: Value, b: Value) -> Value {
    values::combine(e, kind, e.element(a), a, b)
}

/// The scalar that leaves every other as it is, with its sign of zero and its NaN.
pub fn identity(e: &Emitter, kind: Lanewise, element: Scalar) -> Value {
    use Lanewise::*;
    let float = |value| e.constant(e.ty(element), Literal::Float(value));
    match kind {
        Addf => float(-0.0),
        Mulf => float(1.0),
        Minnumf | Maxnumf => float(f64::NAN),
        Minimumf => float(f64::INFINITY),
        Maximumf => float(f64::NEG_INFINITY),
        Muli => e.int(element, 1),
        Andi | Minui => e.int(element, -1),
        Minsi => e.int(element, !(-1 << (element.bits() - 1))),
        Maxsi => e.int(element, -1 << (element.bits() - 1)),
        _ => e.int(element, 0),
    }
}

/// What the first lane of an exclusive scan gets: the identity as people expect to see it.
pub fn empty_result(e: &Emitter, kind: Lanewise, element: Scalar) -> Value {
    let literal = match (kind, element) {
        (Lanewise::Addf, _) => 0.0,
        (Lanewise::Mulf, _) => 1.0,
        (Lanewise::Minnumf | Lanewise::Minimumf, _) => f64::INFINITY,
        (Lanewise::Maxnumf | Lanewise::Maximumf, _) => f64::NEG_INFINITY,
        _ => return identity(e, kind, element),
    };
    e.constant(
        e.ty(element),
        values::stored_literal(element, Literal::Float(literal)),
    )
}

/// Applies `combine` to each lane of `value` in a type of 32 or 64 bits, which keeps its order.
pub fn in_words(
    e: &Emitter,
    kind: Lanewise,
    (value, element): (Value, Scalar),
    combine: impl FnOnce(Value) -> Value,
) -> Value {
    if element.bits() >= 32 {
        combine(value)
    } else if element.is_float() {
        let wide = values::convert(e, value, element, Scalar::F32);
        values::convert(e, combine(wide), Scalar::F32, element)
    } else {
        let signed = matches!(kind, Lanewise::Minsi | Lanewise::Maxsi);
        e.trunci(combine(e.resize(value, Scalar::I32, signed)), element)
    }
}

/// The lanes that combine with each other: `size` of them, `stride` apart.
#[derive(Clone, Copy)]
pub struct Cluster {
    pub size: u32,
    pub stride: u32,
}

impl Cluster {
    /// The bits of a lane's number that say where it stands in its cluster.
    fn bits(self) -> i64 {
        ((self.size - 1) * self.stride).into()
    }
}

#[derive(Clone, Copy)]
pub struct Scan {
    pub exclusive: bool,
    pub reverse: bool,
}

impl Scan {
    pub fn of(op: Op) -> Self {
        Self {
            exclusive: ScanMode::of(op) == ScanMode::Exclusive,
            reverse: ScanDirection::of(op) == ScanDirection::Reverse,
        }
    }
}

impl Walk<'_> {
    /// Reduces each lane of a number of 32 or 64 bits.
    pub(super) fn reduce(
        &mut self,
        e: &Emitter,
        kind: Lanewise,
        value: Value,
        cluster: Cluster,
    ) -> Value {
        let reduction = Reduction {
            kind,
            width: cluster.size,
            converged: self.converged,
        };
        e.map_lanes(&[value], |lane| {
            let own = (cluster.stride == 1).then(|| e.machine().reduce(e, reduction, lane[0]));
            own.flatten().unwrap_or_else(|| {
                if !self.converged {
                    return self.combine_active(e, kind, lane[0], (cluster, None));
                }
                (0..cluster.size.ilog2()).fold(lane[0], |total, step| {
                    combine_numbers(
                        e,
                        kind,
                        total,
                        self.exchanged(e, total, cluster.stride << step),
                    )
                })
            })
        })
    }

    /// Combines the scalars of the cluster's active lanes whose numbers compare with this lane's as
    /// `order` says, or of all of them.
    fn combine_active(
        &mut self,
        e: &Emitter,
        kind: Lanewise,
        value: Value,
        (cluster, order): (Cluster, Option<IntPredicate>),
    ) -> Value {
        let own = self.lane(e);
        by_turns(
            e,
            value,
            identity(e, kind, e.element(value)),
            |e, lane, offered, total| {
                let outside = e.andi(e.xori(lane, own), e.i32(!cluster.bits()));
                let counts = e.cmpi(Eq, outside, e.i32(0));
                let counts = order.map_or(counts, |order| e.andi(counts, e.cmpi(order, lane, own)));
                e.select(counts, combine_numbers(e, kind, total, offered), total)
            },
        )
    }

    pub(super) fn scan(
        &mut self,
        e: &Emitter,
        kind: Lanewise,
        typed: (Value, Scalar),
        (cluster, scan): (Cluster, Scan),
    ) -> Value {
        let scanned = in_words(e, kind, typed, |wide| {
            self.scan_words(e, kind, wide, (cluster, scan))
        });
        if !scan.exclusive {
            return scanned;
        }
        let is_first = self.is_first_active(e, cluster, scan.reverse);
        e.select(
            is_first,
            e.splat_like(empty_result(e, kind, typed.1), scanned),
            scanned,
        )
    }

    /// Whether no active lane of the cluster comes before this one.
    pub(super) fn is_first_active(
        &mut self,
        e: &Emitter,
        cluster: Cluster,
        reverse: bool,
    ) -> Value {
        let lane = e.extui(self.lane(e), Scalar::I64);
        let members = (0..cluster.size).fold(0u64, |all, it| all | 1 << (it * cluster.stride));
        let members = e.shli(
            e.i64(members.cast_signed()),
            e.andi(lane, e.i64(!cluster.bits())),
        );
        let earlier = if reverse {
            e.shli(e.i64(-2), lane)
        } else {
            e.not(e.shli(e.i64(-1), lane))
        };
        let active = e.machine().ballot(e, e.bool(true));
        e.cmpi(Eq, e.andi(active, e.andi(members, earlier)), e.i64(0))
    }

    /// Scans each lane of a number of 32 or 64 bits. An exclusive scan starts from the identity.
    pub(super) fn scan_words(
        &mut self,
        e: &Emitter,
        kind: Lanewise,
        value: Value,
        (cluster, scan): (Cluster, Scan),
    ) -> Value {
        if !self.converged {
            let order =
                [[Ule, Ult], [Uge, Ugt]][usize::from(scan.reverse)][usize::from(scan.exclusive)];
            return e.map_lanes(&[value], |lane| {
                self.combine_active(e, kind, lane[0], (cluster, Some(order)))
            });
        }
        // Each step joins two halves, and the later half takes in the total of the earlier one.
        let (lane, mut total) = (self.lane(e), value);
        let neutral = e.splat_like(identity(e, kind, e.element(value)), value);
        let mut prefix = if scan.exclusive { neutral } else { value };
        for mask in (0..cluster.size.ilog2()).map(|step| cluster.stride << step) {
            let other = self.exchanged(e, total, mask);
            let half = e.andi(lane, e.i32(mask.into()));
            let is_later = e.cmpi(if scan.reverse { Eq } else { Ne }, half, e.i32(0));
            prefix = e.select(is_later, combine_numbers(e, kind, other, prefix), prefix);
            total = combine_numbers(e, kind, other, total);
        }
        prefix
    }
}

/// Reduces a scalar among the lanes that have a bit in the integer `members`. Each step joins two aligned
/// groups. All members of a group hold its total by then, so any of them can give it.
pub fn reduce_members(e: &Emitter, reduction: Reduction, members: Value, value: Value) -> Value {
    let (machine, bits) = (e.machine(), e.element(members));
    let lane = machine.coordinate(e, Coordinate::Lane);
    let sizes = (0..reduction.width.ilog2()).map(|step| 1i64 << step);
    sizes.fold(value, |total, size| {
        let start = e.andi(e.xori(lane, e.i32(size)), e.i32(-size));
        let group = e.shli(e.int(bits, (1 << size) - 1), e.extui(start, bits));
        let others = e.andi(members, group);
        let is_empty = e.cmpi(Eq, others, e.int(bits, 0));
        let source = e.select(is_empty, lane, e.trunci(e.cttz(others), Scalar::I32));
        let theirs = map_words(e, total, |word| machine.shuffle(e, word, source));
        let joined = combine_numbers(e, reduction.kind, total, theirs);
        e.select(is_empty, total, joined)
    })
}

/// Shows the `value` of each active lane in turn to all of them. `fold` takes the lane's number, its
/// value, and the result so far.
pub fn by_turns(
    e: &Emitter,
    value: Value,
    start: Value,
    fold: impl FnOnce(&Emitter, Value, Value, Value) -> Value,
) -> Value {
    let active = e.machine().ballot(e, e.bool(true));
    e.repeat(&[active, start], |e, carried| {
        let lane = e.trunci(e.cttz(carried[0]), Scalar::I32);
        let offered = map_words(e, value, |word| e.machine().broadcast(e, word, lane));
        let rest = e.andi(carried[0], e.subi(carried[0], e.i64(1)));
        (
            e.cmpi(Ne, rest, e.i64(0)),
            vec![rest, fold(e, lane, offered, carried[1])],
        )
    })[1]
}

/// Sends any lowered number through `through`, one 32-bit word at a time.
pub fn map_words(e: &Emitter, value: Value, mut through: impl FnMut(Value) -> Value) -> Value {
    let (ty, element) = (value.mlir_type(), e.element(value));
    let bits = e.lanes(value).unwrap_or(1) * element.bits() as usize;
    if element != Scalar::I1 && bits.is_multiple_of(32) {
        let words = e.bitcast(
            value,
            e.shaped_ty((bits > 32).then_some(bits / 32), Scalar::I32),
        );
        return e.bitcast(e.map_lanes(&[words], |word| through(word[0])), ty);
    }
    let integer = Scalar::integer(element.bits()).expect("every width has an integer type");
    e.map_lanes(&[value], |lane| {
        let word = through(e.extui(e.reinterpret(lane[0], integer), Scalar::I32));
        e.reinterpret(e.trunci(word, integer), element)
    })
}
