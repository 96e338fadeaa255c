//! The assumptions that would spare an access its general path.

use super::views::{Step, Strides, derivation, strides_of};
use loom_dialects::{Dialect, Field, Kind, Lanewise, Op, Term, Value, words::Space};
use loom_passes::Facts;

/// Arithmetic that is deeper than this counts as opaque.
const MOST_DEPTH: u32 = 12;

fn is_arithmetic(op: &Op) -> bool {
    use Lanewise::*;
    op.is_in(Dialect::Index) && matches!(op.lanewise(), Some(Addi | Muli | Fmai))
}

/// The value that an `index` or `offset` was merely cast from.
fn uncast(value: Value) -> Option<Value> {
    let cast = value
        .defining_op()
        .filter(|op| op.lanewise() == Some(Lanewise::IndexCast))?;
    Some(cast.operand(0)).filter(|it| it.mlir_type().scalar().is_some_and(|it| it.is_address()))
}

/// Upper bounds, if every named value that is not computed from others were at most `limit`.
struct Bounding<'a> {
    facts: &'a Facts,
    limit: i64,
    /// The names that need the limit.
    limited: Vec<String>,
}

impl Bounding<'_> {
    fn most(&mut self, term: Term, depth: u32) -> f64 {
        let value = match term {
            Term::Literal(literal) => return (literal as f64).abs(),
            Term::Value(value) => uncast(value).unwrap_or(value),
        };
        let high = self.facts.range(value).high;
        if high <= self.limit {
            return high as f64;
        }
        if let Some(op) = value
            .defining_op()
            .filter(|op| is_arithmetic(op) && depth < MOST_DEPTH)
        {
            let parts: Vec<_> = op
                .declared_operands()
                .map(|it| self.most(Term::Value(it), depth + 1))
                .collect();
            let most = match op.lanewise() {
                Some(Lanewise::Addi) => parts[0] + parts[1],
                _ => parts[0] * parts[1] + parts.get(2).unwrap_or(&0.0),
            };
            return most.min(high as f64);
        }
        match value
            .name()
            .filter(|_| self.facts.range(value).constant().is_none())
        {
            Some(name) if !self.limited.contains(&name) => self.limited.push(name),
            Some(_) => {}
            None => return high as f64,
        }
        self.limit as f64
    }

    /// The end of a view, in bytes from the start of its buffer.
    fn end(&mut self, view: Value) -> Option<f64> {
        let (mut outermost, mut start) = (view, 0.0);
        for step in derivation(view).1 {
            match step {
                Step::Bytes(offset) => start += self.most(Term::Value(offset), 0),
                Step::Elements(subview) => outermost = subview.value(Field::View),
            }
        }
        let ty = outermost.ty();
        let extents: Vec<_> = ty
            .as_view()?
            .dims
            .iter()
            .map(|it| self.most(*it, 0))
            .collect();
        let elements: f64 = match strides_of(outermost)? {
            Strides::Dense(_) => extents.iter().product(),
            Strides::Given(strides) => extents
                .iter()
                .zip(strides)
                .map(|(extent, stride)| extent * self.most(stride, 0))
                .sum(),
        };
        Some(start + elements * f64::from(ty.element()?.bytes()))
    }
}

/// The widest ranges, ending in one power of two, with which all of a view lies within 4 GiB of its
/// buffer's start. `None` if it does already.
pub fn for_narrow_offset(view: Value, facts: &Facts) -> Option<String> {
    let fitting = |limit| {
        let mut bounding = Bounding {
            facts,
            limit,
            limited: Vec::new(),
        };
        (bounding.end(view)? <= f64::from(u32::MAX) + 1.0).then_some(bounding)
    };
    let limits = std::iter::once(i64::MAX).chain((4..32).rev().map(|bits| 1 << bits));
    let Bounding { limit, limited, .. } = limits.into_iter().find_map(fitting)?;
    limited
        .iter()
        .map(|name| format!("range(%{name}, 0, {limit})"))
        .reduce(|all, it| format!("{all}, {it}"))
}

/// Adds the parts of a sum that are not known to be multiples of `wanted`. `None` if an assumption
/// cannot be the cure, because such a part is a constant or a coordinate.
fn misaligned(term: Term, wanted: u64, facts: &Facts, found: &mut Vec<String>) -> Option<()> {
    let value = match term {
        Term::Literal(literal) => {
            return literal.unsigned_abs().is_multiple_of(wanted).then_some(());
        }
        Term::Value(value) => uncast(value).unwrap_or(value),
    };
    if facts.divisor(value).is_multiple_of(wanted) {
        return Some(());
    }
    let op = value.defining_op();
    if let Some(sum) = op.filter(|op| {
        is_arithmetic(op)
            && op.lanewise() == Some(Lanewise::Addi)
            && found.len() < MOST_DEPTH as usize
    }) {
        return sum
            .declared_operands()
            .try_for_each(|it| misaligned(Term::Value(it), wanted, facts, found));
    }
    let is_opaque = match op {
        Some(op) => op.is(Kind::IndexAssume) || op.lanewise() == Some(Lanewise::IndexCast),
        None => value.block()?.parent_op()?.is(Kind::KernelDef),
    };
    let predicate = format!(
        "multiple_of(%{}, {wanted})",
        value.name().filter(|_| is_opaque)?
    );
    if !found.contains(&predicate) {
        found.push(predicate);
    }
    Some(())
}

/// The multiples with which the lanes of a vector would share one mask bit and, in workgroup memory,
/// be aligned for one instruction.
pub fn for_wide_access(op: Op, lanes: u64, facts: &Facts) -> Option<String> {
    let view = op.value(Field::View);
    let element_bytes = u64::from(view.ty().element()?.bytes());
    let together = (1 << lanes.trailing_zeros().min(4)).min(16 / element_bytes);
    let mut found = Vec::new();
    if let Some(mask) = op.optional(Field::Mask) {
        let range = mask
            .defining_op()
            .filter(|it| it.is(Kind::VectorMaskRange))?;
        (facts.range(range.value(Field::Step)).constant()? == 1).then_some(())?;
        for bound in [Field::Lower, Field::Upper] {
            misaligned(Term::Value(range.value(bound)), together, facts, &mut found)?;
        }
    }
    if facts.memory(view).space == Space::Workgroup && op.optional(Field::Offsets).is_none() {
        misaligned(
            *op.terms(Field::Indices).last()?,
            together,
            facts,
            &mut found,
        )?;
        for step in derivation(view).1 {
            if let Step::Bytes(offset) = step {
                misaligned(
                    Term::Value(offset),
                    together * element_bytes,
                    facts,
                    &mut found,
                )?;
            }
        }
    }
    (!found.is_empty()).then(|| found.join(", "))
}
