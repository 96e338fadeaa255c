//! Decides which workgroup allocations get another pitch or a second half.
//!
//! Both move every byte, so both need all accesses to be known: each is an op on a view that comes
//! from the allocation directly, and not through a call, a branch or a loop.

mod halves;

use super::{
    crossings::Crossings,
    memory::{Halves, PIECE, Plan, Stages, static_strides},
};
use crate::arrangement::{Arrangement, Pitch};
use loom_dialects::{Attachment, Dialect, Field, Kind, Op, Term, Trait, Value, words::Space};
use loom_passes::Facts;

pub fn plan(kernel: Op, facts: &Facts, wanted: Arrangement, crossings: &Crossings) -> Stages {
    if (wanted.pitch, wanted.buffers) == (Pitch::Written, 1) {
        return Stages::default();
    }
    let mut known = Vec::new();
    // An allocation in a loop may have several slots.
    kernel.walk(&mut |op| {
        let mut outer = std::iter::successors(op.parent(), |it| it.parent());
        if op.is(Kind::BufferAlloca)
            && Space::of(op) == Space::Workgroup
            && !outer.any(|it| it.is(Kind::ScfFor) || it.is(Kind::ScfWhile))
            && let bytes @ 1..0x1000_0000 = facts.range_at(op.value(Field::Bytes), op).high
            && let Some(views) = accessed_views(op.result(0))
            && (views.iter()).all(|it| facts.memory(*it).root == Some(op.result(0)))
        {
            known.push((op, bytes, views));
        }
    });
    let halves = match wanted.buffers {
        1 => Halves::default(),
        _ => halves::find(kernel, facts, known.iter().map(|it| it.0), crossings),
    };
    let plans = known.into_iter().filter_map(|(op, bytes, views)| {
        let length = row_bytes(op, &views, facts).filter(|it| *it < bytes);
        let rows = length
            .filter(|_| wanted.pitch != Pitch::Written)
            .map(|it| (wanted.pitch, it));
        let has_halves = halves.doubled.contains(&op);
        (rows.is_some() || has_halves).then_some((
            op,
            Plan {
                bytes,
                rows,
                has_halves,
            },
        ))
    });
    Stages {
        plans: plans.collect(),
        halves,
    }
}

/// The view of each access to a buffer. `None` if it has any other use.
fn accessed_views(buffer: Value) -> Option<Vec<Value>> {
    use Kind::*;
    let (mut pending, mut views) = (vec![buffer], Vec::new());
    while let Some(value) = pending.pop() {
        for (user, position) in value.uses() {
            match user.kind()? {
                BufferView | BufferAdvance | ViewRefine | ViewBitcast | ViewSubview => {
                    pending.push(user.result(0));
                }
                BufferAssumeAlignment
                | BufferAssumeMemorySpace
                | BufferAssumeNoalias
                | BufferDuplicate
                | ViewDuplicate => pending.push(user.result(position)),
                BufferLength => {}
                kind if matches!(kind.dialect(), Dialect::View | Dialect::Vector)
                    && user.optional(Field::View) == Some(value)
                    && !kind.has(Trait::Asynchronous) =>
                {
                    views.push(value);
                }
                _ => return None,
            }
        }
    }
    Some(views)
}

/// The bytes of a row that most accesses have, if rows of that length meet in the same banks.
fn row_bytes(allocation: Op, views: &[Value], facts: &Facts) -> Option<i64> {
    let constant = |term: &Term| match *term {
        Term::Literal(literal) => Some(literal),
        Term::Value(value) => facts.range(value).constant(),
    };
    let mut lengths = Vec::new();
    for view in views {
        let ty = view.ty();
        let shaped = ty.as_view()?;
        let size = i64::from(shaped.element.bytes());
        // An element that is not aligned could lie in two pieces.
        (facts.memory(*view).grain >= size as u64).then_some(())?;
        let stated: Option<Vec<_>> = match shaped.attachment {
            Some(Attachment::Static(layout)) => static_strides(allocation, &layout.decode())
                .ok()?
                .map(|all| all.iter().filter_map(|it| it.as_constant()).collect()),
            Some(Attachment::Value(layout)) => (layout.defining_op())
                .filter(|it| it.is(Kind::EncodingLayoutStrided))
                .map(|it| {
                    it.terms(Field::Strides)
                        .iter()
                        .filter_map(constant)
                        .collect()
                }),
            None => None,
        };
        let strides = stated.unwrap_or_else(|| {
            let inner = shaped.dims.iter().skip(1).rev().map_while(constant);
            Vec::from_iter(inner.scan(1i64, |all, it| {
                *all = all.saturating_mul(it);
                Some(*all)
            }))
        });
        let bytes = strides.into_iter().map(|it| it.saturating_mul(size));
        lengths.extend(bytes.filter(|it| *it >= 2 * PIECE).min());
    }
    lengths.sort_unstable();
    let usual = lengths.chunk_by(|a, b| a == b).max_by_key(|it| it.len())?[0];
    (usual % (2 * PIECE) == 0).then_some(usual)
}
