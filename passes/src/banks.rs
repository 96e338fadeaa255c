//! Splits a vector that a loop carries, and uses only by constant subscripts, into its components.
//!
//! The new loop carries the components, and puts the whole together again wherever it was used.
//! Folding then joins each extraction to its insertion, and the whole disappears.

use crate::{
    Decided, Decisions, Projection,
    edit::{self, Values},
};
use loom_dialects::{Builder, Field, Kind, Op, Term, Ty, Value};
use rustc_hash::FxHashSet;

/// The most components that one bank is split into.
pub(crate) const MAX_COMPONENTS: usize = 128;

/// Projects the banks of each `scf.for`, inner loops first, and says whether any was split.
pub(crate) fn project(symbol: Op, decisions: &mut Decisions) -> bool {
    fn visit(op: Op, loops: &mut Vec<Op>) {
        let blocks = op.regions().flat_map(|it| it.blocks());
        blocks
            .flat_map(|it| it.ops())
            .for_each(|inner| visit(inner, loops));
        loops.extend(op.is(Kind::ScfFor).then_some(op));
    }
    let mut loops = Vec::new();
    visit(symbol, &mut loops);
    let mut has_changed = false;
    for op in loops
        .into_iter()
        .filter(|it| !edit::has_dependent_types(*it))
    {
        let mut banks = Vec::new();
        for result in op.results() {
            let (ty, value) = (result.ty(), result.position());
            let verdict = ty.as_vector().map(|_| judge(op, value, &ty));
            if let Some(verdict) = &verdict {
                let (outcome, reason) = verdict
                    .as_ref()
                    .map_or_else(|it| *it, |_| ("selected", "static_component_accesses"));
                let components = verdict
                    .as_ref()
                    .ok()
                    .map(|it| (it.positions.len(), it.component.to_string()));
                let projection = Projection {
                    value,
                    ty: ty.to_string(),
                    outcome,
                    reason,
                    components,
                };
                decisions.record(symbol, op.loc(), Decided::Projection(projection));
            }
            banks.push(verdict.and_then(Result::ok));
        }
        if banks.iter().any(Option::is_some) {
            rebuild(op, &banks);
            has_changed = true;
        }
    }
    has_changed
}

struct Bank {
    component: Ty,
    /// The subscripts of each component.
    positions: Vec<Vec<Term>>,
}

/// How to split a carried vector, or else the outcome and the reason.
fn judge(op: Op, column: usize, ty: &Ty) -> Result<Bank, (&'static str, &'static str)> {
    let end = op.body().last();
    let mut pending = vec![op.body().argument(column + 1)];
    let mut versions: FxHashSet<Value> = pending.iter().copied().collect();
    let (mut ranks, mut is_static, mut is_used_whole) = (FxHashSet::default(), true, false);
    while let Some(version) = pending.pop() {
        for (user, position) in version.uses() {
            let is_access = user.is(Kind::VectorExtract) || user.is(Kind::VectorInsert);
            if is_access && user.operand_range(Field::Source).start == position {
                let indices = user.terms(Field::Indices);
                ranks.insert(indices.len());
                is_static &= indices.iter().all(|it| it.constant().is_some());
                pending.extend(
                    user.results()
                        .filter(|it| user.is(Kind::VectorInsert) && versions.insert(*it)),
                );
            } else {
                is_used_whole |= Some(user) != end || position != column;
            }
        }
    }
    is_used_whole |= end.is_none_or(|end| !versions.contains(&end.operand(column)));
    let rank = match ranks.iter().copied().collect::<Vec<usize>>()[..] {
        [] if is_used_whole => return Err(("preserved", "whole_value_use")),
        [] | [0] => return Err(("preserved", "no_component_access")),
        _ if !is_static => return Err(("rejected", "non_static_component_access")),
        [_] if is_used_whole => return Err(("rejected", "unsupported_value_use")),
        [rank] => rank,
        _ => return Err(("rejected", "inconsistent_component_access")),
    };
    let too_many = ("rejected", "component_count_limit");
    let (extents, element) = ty
        .as_vector()
        .and_then(|it| Some((it.extents()?, it.element)))
        .ok_or(too_many)?;
    let (leading, trailing) = extents.split_at(rank);
    let count = leading.iter().fold(1i64, |all, it| all.saturating_mul(*it));
    if !(1..=MAX_COMPONENTS as i64).contains(&count) {
        return Err(too_many);
    }
    let extend = |prefixes: Vec<Vec<Term>>, extent: &i64| {
        let longer = |prefix: Vec<Term>| {
            (0..*extent).map(move |it| [&prefix[..], &[Term::Literal(it)]].concat())
        };
        prefixes.into_iter().flat_map(longer).collect()
    };
    Ok(Bank {
        component: if trailing.is_empty() {
            element.into()
        } else {
            Ty::vector(trailing, element)
        },
        positions: leading.iter().fold(vec![Vec::new()], extend),
    })
}

/// The components of each bank among `values`, and the others as they are.
fn scatter(builder: &Builder, values: &[Value], banks: &[Option<Bank>]) -> Values {
    let mut parts = Values::new();
    for (value, bank) in values.iter().zip(banks) {
        let Some(bank) = bank else {
            parts.push(*value);
            continue;
        };
        parts.extend(bank.positions.iter().map(|position| {
            let extract = builder.op(Kind::VectorExtract).value(Field::Source, *value);
            extract
                .terms(Field::Indices, position)
                .finish_as(&bank.component)
        }));
    }
    parts
}

/// The inverse of [`scatter`]. Each bank is written over its initial value.
fn gather(
    builder: &Builder,
    mut parts: impl Iterator<Item = Value>,
    inits: &[Value],
    banks: &[Option<Bank>],
) -> Values {
    let whole = |(init, bank): (&Value, &Option<Bank>)| match bank {
        None => parts.next(),
        Some(bank) => Some(bank.positions.iter().zip(&mut parts).fold(
            *init,
            |whole, (position, part)| {
                let insert = builder
                    .op(Kind::VectorInsert)
                    .value(Field::Value, part)
                    .value(Field::Source, whole);
                insert.terms(Field::Indices, position).finish_as(&init.ty())
            },
        )),
    };
    inits.iter().zip(banks).filter_map(whole).collect()
}

fn rebuild(op: Op, banks: &[Option<Bank>]) {
    let builder = Builder::before(op).with_loc(op.loc().with_notes(&Default::default()));
    let (inits, old) = (op.values(Field::Inits), op.body());
    let parts = scatter(&builder, &inits, banks);
    let others = [
        Field::Lower,
        Field::Upper,
        Field::Step,
        Field::Pipeline,
        Field::UnrollFactor,
    ];
    let new = (others.into_iter())
        .fold(builder.op(Kind::ScfFor).attrs_of(op), |new, field| {
            new.values(field, op.values(field))
        })
        .values(Field::Inits, parts.clone())
        .results(parts.iter().map(|it| it.ty()))
        .finish();
    let position = (old.argument(0).ty(), old.argument(0).loc());
    let arguments: Vec<_> = [position]
        .into_iter()
        .chain(parts.iter().map(|it| (it.ty(), builder.loc)))
        .collect();
    let body = new.region(0).add_block(&arguments);
    let inside = Builder::at_end(body, builder.loc);
    let carried = gather(&inside, body.arguments().skip(1), &inits, banks);
    (old.arguments()
        .zip([body.argument(0)].into_iter().chain(carried)))
    .for_each(|(old, new)| old.replace_with(new));
    edit::body_ops(old).for_each(|it| _ = inside.insert(it));
    edit::end_with_yield(&inside, scatter(&inside, &edit::yielded(old), banks));
    op.replace_with(&gather(&builder, new.results(), &inits, banks));
}
