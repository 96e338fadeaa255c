//! One scalar for each lane of a group. The lanes' numbers are constants here, so arithmetic on them
//! is done at compile time, and an address becomes a shared base and a table of offsets.

use crate::{
    cpu::wave::marker::{never_wraps, predicate},
    emit::Emitter,
    lowered::integer_constant,
};
use loom_dialects::{Flags, Literal, Op, Scalar, Type, Value};
use std::array::from_fn;

/// The lanes of a group.
pub const WIDTH: usize = 8;

#[derive(Clone, Copy)]
pub enum Column {
    /// A scalar that all lanes have.
    Same(Value),
    Ramp(Ramp),
    /// A vector with an element for each lane.
    Each(Value),
}

/// Integers that differ by constants.
#[derive(Clone, Copy)]
pub struct Ramp {
    pub element: Scalar,
    pub base: Option<Value>,
    /// What each lane adds to the base.
    pub steps: [u64; WIDTH],
    /// That unsigned sum does not wrap in any lane that uses it.
    pub is_exact: bool,
}

/// `op` on other operands.
pub fn remake(e: &Emitter, op: Op, operands: &[Value], results: &[Type]) -> Op {
    let all = op.attributes();
    let attrs: Vec<_> = all.entries().into_iter().flatten().collect();
    e.op(op.mlir_name(), operands, &attrs, results)
}

impl Column {
    /// What an emitter has made of [`Column::held`] or [`Column::vector`].
    pub fn of(e: &Emitter, value: Value) -> Self {
        e.lanes(value)
            .map_or(Self::Same(value), |_| Self::Each(value))
    }

    pub fn element(self, e: &Emitter) -> Scalar {
        match self {
            Self::Same(value) | Self::Each(value) => e.element(value),
            Self::Ramp(ramp) => ramp.element,
        }
    }

    pub fn same(self) -> Option<Value> {
        match self {
            Self::Same(value) => Some(value),
            Self::Ramp(_) | Self::Each(_) => None,
        }
    }

    pub fn vector(self, e: &Emitter) -> Value {
        match self {
            Self::Each(vector) => vector,
            Self::Same(scalar) => {
                let one = e.vector_of(&[scalar]);
                e.shuffle(one, one, [0; WIDTH])
            }
            Self::Ramp(ramp) => {
                let steps = ramp.steps.map(|it| Literal::Int(it.cast_signed()));
                let steps = e.constants(ramp.element, &steps);
                (ramp.base).map_or(steps, |base| e.addi(Self::Same(base).vector(e), steps))
            }
        }
    }

    /// As scalars if all are the same in every lane, and else as vectors.
    pub fn held(e: &Emitter, columns: &[Self]) -> Vec<Value> {
        let scalars: Option<_> = columns.iter().map(|it| it.same()).collect();
        scalars.unwrap_or_else(|| columns.iter().map(|it| it.vector(e)).collect())
    }

    pub fn ramp(self, e: &Emitter) -> Option<Ramp> {
        match self {
            Self::Ramp(ramp) => Some(ramp),
            Self::Same(value) if !e.element(value).is_float() => {
                let (element, constant) = (e.element(value), integer_constant(value));
                Some(Ramp {
                    element,
                    base: constant.is_none().then_some(value),
                    steps: [wrap(element, constant.unwrap_or(0).cast_unsigned()); WIDTH],
                    is_exact: true,
                })
            }
            Self::Same(_) | Self::Each(_) => None,
        }
    }

    /// An op that treats each element alike, with a result of `element`.
    pub fn apply(e: &Emitter, op: Op, operands: &[Self], element: Scalar) -> Self {
        let ramps: Option<Vec<_>> = operands.iter().map(|it| it.ramp(e)).collect();
        let folded = ramps.filter(|_| !element.is_float()).and_then(|ramps| {
            let is_shared = operands.iter().all(|it| it.same().is_some());
            match ramps.iter().all(|it| it.base.is_none()) {
                true => evaluate(op, &ramps, element),
                false if is_shared => None,
                false => distribute(e, op, &ramps, element),
            }
        });
        if let Some(ramp) = folded {
            return ramp.column(e);
        }
        let operands = Self::held(e, operands);
        let ty = e.ty_like(operands[0], element);
        Self::of(e, remake(e, op, &operands, &[ty]).result(0))
    }
}

impl Ramp {
    fn column(mut self, e: &Emitter) -> Column {
        self.steps = self.steps.map(|it| wrap(self.element, it));
        let Some(step) = self.common_step() else {
            return Column::Ramp(self);
        };
        let constant = e.int(self.element, step.cast_signed());
        Column::Same(match self.base {
            Some(base) if step == 0 => base,
            Some(base) => e.addi(base, constant),
            None => constant,
        })
    }

    fn common_step(&self) -> Option<u64> {
        Some(self.steps[0]).filter(|first| self.steps.iter().all(|it| it == first))
    }

    fn constant(&self) -> Option<u64> {
        self.common_step().filter(|_| self.base.is_none())
    }

    /// Whether the steps fill only bits that are zero in the base.
    fn is_disjoint(&self) -> bool {
        let zeros = self.base.map_or(u64::BITS, |it| low_zeros(it, 8));
        (self.steps.iter()).all(|it| u64::BITS - it.leading_zeros() <= zeros)
    }

    fn has_no_carry(&self) -> bool {
        self.is_exact || self.is_disjoint()
    }
}

fn wrap(element: Scalar, bits: u64) -> u64 {
    bits & u64::MAX >> (64 - element.bits())
}

/// How many of the lowest bits are plainly zero.
fn low_zeros(value: Value, depth: u32) -> u32 {
    if let Some(constant) = integer_constant(value) {
        return constant.trailing_zeros();
    }
    let Some(op) = value.defining_op().filter(|_| depth > 0) else {
        return 0;
    };
    let zeros = |index| low_zeros(op.operand(index), depth - 1);
    let distance = || integer_constant(op.operand(1)).and_then(|it| u32::try_from(it).ok());
    match op.mlir_name() {
        "arith.addi" | "arith.subi" => zeros(0).min(zeros(1)),
        "arith.andi" => zeros(0).max(zeros(1)),
        "arith.muli" => zeros(0).saturating_add(zeros(1)),
        "arith.shli" => zeros(0).saturating_add(distance().unwrap_or(0)),
        "arith.shrui" => distance().map_or(0, |it| zeros(0).saturating_sub(it)),
        "arith.extui" | "arith.trunci" => zeros(0),
        _ => 0,
    }
}

/// `op` on constants.
fn evaluate(op: Op, operands: &[Ramp], element: Scalar) -> Option<Ramp> {
    let bits = operands[0].element.bits();
    let signed = |it: u64| (it << (64 - bits)).cast_signed() >> (64 - bits);
    let mut steps = [0; WIDTH];
    for (lane, step) in steps.iter_mut().enumerate() {
        let [a, b, c] = from_fn(|index| operands.get(index).map_or(0, |it| it.steps[lane]));
        let is_distance = b < bits.into();
        *step = match op.mlir_name().strip_prefix("arith.")? {
            "addi" => a.wrapping_add(b),
            "subi" => a.wrapping_sub(b),
            "muli" => a.wrapping_mul(b),
            "andi" => a & b,
            "ori" => a | b,
            "xori" => a ^ b,
            "shli" if is_distance => a << b,
            "shrui" if is_distance => a >> b,
            "divui" => a.checked_div(b)?,
            "remui" => a.checked_rem(b)?,
            "minui" => a.min(b),
            "maxui" => a.max(b),
            "extui" | "trunci" => a,
            "extsi" => signed(a).cast_unsigned(),
            "select" => [c, b][a as usize],
            "cmpi" => {
                let (s, u) = (signed(a).cmp(&signed(b)), a.cmp(&b));
                let orders = [s, u].map(|it| [it.is_lt(), it.is_le(), it.is_gt(), it.is_ge()]);
                let cases = [&[a == b, a != b], orders.as_flattened()].concat();
                cases[predicate(op)? as usize].into()
            }
            _ => return None,
        };
    }
    Some(Ramp {
        element,
        base: None,
        steps,
        is_exact: true,
    })
}

/// `op` on the bases and on the steps apart, where that gives the same.
fn distribute(e: &Emitter, op: Op, operands: &[Ramp], element: Scalar) -> Option<Ramp> {
    let name = op.mlir_name().strip_prefix("arith.")?;
    let (a, b) = match *operands {
        [a, b] if matches!(name, "muli" | "andi") && a.base.is_none() => (b, a),
        [.., a, b] => (a, b),
        [a] => (a, a),
        [] => return None,
    };
    let is_exact = a.has_no_carry() && b.has_no_carry() && never_wraps(op, Flags::NUW);
    let constant = |bits: u64| e.int(element, bits.cast_signed());
    let or_zero = |base: Option<Value>| base.unwrap_or_else(|| constant(0));
    let (base, is_exact) = match name {
        "addi" => {
            let bases = a.base.into_iter().chain(b.base);
            (bases.reduce(|a, b| e.addi(a, b)), is_exact)
        }
        "subi" if b.base.is_none() => (a.base, false),
        "subi" => (Some(e.subi(or_zero(a.base), b.base?)), false),
        "muli" => (Some(e.muli(a.base?, constant(b.constant()?))), is_exact),
        "shli" => (Some(e.shli(a.base?, constant(b.constant()?))), is_exact),
        "extui" if a.has_no_carry() => (Some(e.extui(a.base?, element)), true),
        "trunci" => (Some(e.trunci(a.base?, element)), false),
        "andi" | "shrui" | "divui" | "remui" if a.is_disjoint() => {
            let (base, by) = (a.base?, b.constant()?);
            let base = match name {
                "andi" => masked(e, base, by),
                "shrui" => Some(e.shrui(base, constant(by))),
                _ if !by.is_power_of_two() => return None,
                "divui" => Some(e.shrui(base, constant(by.ilog2().into()))),
                _ => masked(e, base, by - 1),
            };
            (base, true)
        }
        "select" if a.steps == b.steps && operands[0].steps == [0; WIDTH] => {
            let base = e.select(operands[0].base?, or_zero(a.base), or_zero(b.base));
            return Some(Ramp {
                base: Some(base),
                is_exact: a.has_no_carry() && b.has_no_carry(),
                ..a
            });
        }
        _ => return None,
    };
    Some(Ramp {
        base,
        is_exact,
        ..evaluate(op, &[a, b], element)?
    })
}

/// `None` if it is plainly zero.
fn masked(e: &Emitter, base: Value, mask: u64) -> Option<Value> {
    (u64::BITS - mask.leading_zeros() > low_zeros(base, 8))
        .then(|| e.andi(base, e.int_like(base, mask.cast_signed())))
}
