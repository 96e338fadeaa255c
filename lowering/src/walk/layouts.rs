//! Decides whose lane layouts a kernel's fragments have, and whether the kernel can tell.

use super::{
    Symbols, element_of,
    fragment::{format_of, role_of},
    lanes_of,
};
use crate::matrix::{Layouts, MatrixInstruction, Operand, Position, instructions_of};
use loom_dialects::{Field, Kind, Op, Value, words::Role};
use loom_passes::{Facts, Fragment, Uniformity, is_inserted_check};
use loom_processors::{MatrixUnit, Processor};

/// The unit that most programs are written for, whether or not they say so.
const USUAL_UNIT: MatrixUnit = MatrixUnit::Wmma11;

pub fn choose(
    kernel: Op,
    facts: &Facts,
    symbols: &Symbols,
    (processor, lanes): (&Processor, u32),
) -> Layouts {
    let record = (kernel.text(Field::Target)).and_then(|name| symbols.source.get(&name));
    let pinned = record.and_then(|it| it.text(Field::Processor));
    let written_for = pinned
        .filter(|name| *name != processor.name && !processor.satisfies.contains(&name.as_str()))
        .and_then(|name| {
            loom_processors::all()
                .find(|it| it.name == name && !it.borrows_layouts)?
                .matrix
        });
    let mut layouts = Layouts {
        unit: processor.matrix,
        written_for,
        are_hidden: false,
    };
    if processor.borrows_layouts {
        let fitting = || fitting_unit(kernel, facts, symbols, lanes);
        layouts.unit = written_for.or_else(fitting).or(layouts.unit);
    }
    if processor.borrows_layouts || written_for.is_some() {
        layouts.are_hidden = true;
        kernel.walk(&mut |op| layouts.are_hidden &= op == kernel || hides_layouts(op, facts));
    }
    layouts
}

/// The first unit that has the most of the kernel's fragments, by their shapes and sizes.
fn fitting_unit(kernel: Op, facts: &Facts, symbols: &Symbols, lanes: u32) -> Option<MatrixUnit> {
    use Kind::*;
    let (mut fragments, mut bodies, mut next) = (Vec::new(), vec![kernel], 0);
    while let Some(&body) = bodies.get(next) {
        let own = (body != kernel).then(|| Facts::of(body));
        body.walk(&mut |op| match op.kind() {
            Some(
                VectorFragment
                | VectorFragmentLoad
                | VectorFragmentRepack
                | VectorFragmentCoordinates,
            ) => {
                let fragment = own.as_ref().unwrap_or(facts).fragment(op.result(0));
                fragments.extend(fragment.map(|it| (op, it)));
            }
            Some(VectorFragmentStore) => {
                fragments.extend(stored_fragment(op).map(|it| (op, it)));
            }
            Some(FuncCall) => {
                let callee = symbols.function(&op.word(Field::Callee));
                bodies.extend(callee.filter(|it| !bodies.contains(it)));
            }
            _ => {}
        });
        next += 1;
    }
    let holds = |instruction: &MatrixInstruction, (op, fragment): &(Op, _)| {
        let role = role_of(fragment);
        let value = op.optional(Field::Value).unwrap_or_else(|| op.result(0));
        let (element, count) = (element_of(value), lanes_of(&value.ty()).unwrap_or(1));
        let held = instruction.layout(role).elements.len();
        let format = instruction.format;
        instruction.shape(role) == [fragment.rows, fragment.columns]
            && match role {
                Operand::Accumulator => held == count,
                _ if op.is(VectorFragmentCoordinates) => held == count,
                _ => {
                    held * format.bits() as usize == count * element.bits() as usize
                        && format_of(*op, fragment, element).map_or(true, |it| it.0 == format)
                }
            }
    };
    let misfits = |unit: &MatrixUnit| {
        let instructions = instructions_of(Some(*unit), lanes);
        let lacks = |fragment: &&_| !instructions.iter().any(|it| holds(it, fragment));
        fragments.iter().filter(lacks).count()
    };
    fragments.first()?;
    let others = loom_processors::all().filter(|it| it.subgroup_sizes.contains(&lanes));
    let mut units = vec![USUAL_UNIT];
    units.extend(others.filter_map(|it| it.matrix));
    units.dedup();
    units.into_iter().min_by_key(misfits)
}

/// What a store takes its vector for, which may be a plain one.
fn stored_fragment(store: Op) -> Option<Fragment> {
    let extent = |field| store.value(field).constant()?.int();
    Some(Fragment {
        role: Role::of(store),
        blocks: 1,
        rows: extent(Field::Rows)?,
        columns: extent(Field::Columns)?,
        schema: None,
        origin: store,
    })
}

/// Whether `op` would compute the same under any other layouts.
fn hides_layouts(op: Op, facts: &Facts) -> bool {
    use Kind::*;
    let matrix = |value: Value| -> Option<(Operand, Position)> {
        let fragment = facts.fragment(value)?;
        Some((role_of(&fragment), [fragment.rows, fragment.columns]))
    };
    let is_uniform = |value: Value| facts.uniformity(value) != Uniformity::Varying;
    let all_uniform = |fields: &[Field]| fields.iter().all(|it| is_uniform(op.value(*it)));
    // It is the same in every element of every lane.
    let is_constant = |value: Value| {
        value.defining_op().is_some_and(|it| match it.kind() {
            Some(VectorConstant) => it.literal(Field::Value).is_some(),
            Some(VectorSplat) => is_uniform(it.value(Field::Source)),
            _ => false,
        })
    };
    // Each element of `result` comes from the same element of each source.
    let follows = |result: Value, sources: &[Value]| match matrix(result) {
        None => sources.iter().all(|it| matrix(*it).is_none()),
        own => sources
            .iter()
            .all(|it| matrix(*it) == own || is_constant(*it)),
    };
    let yielded = |index: usize| -> Vec<Value> {
        let ends = op.regions().filter_map(|it| it.entry()?.last());
        ends.map(|end| end.values(Field::Values)[index]).collect()
    };
    let gives_none = || op.results().all(|it| matrix(it).is_none());
    let operands: Vec<_> = op.declared_operands().collect();
    match op.kind() {
        _ if is_inserted_check(op) => true,
        Some(FuncCall | LowInvoke) => false,
        Some(
            VectorMma | VectorFragmentRepack | VectorFragmentCoordinates | VectorFragmentReduce,
        ) => true,
        Some(VectorFragmentLoad | VectorFragmentStore) => {
            let stored = op.optional(Field::Value);
            let role = Operand::from(Role::of(op));
            operands.iter().all(|it| match Some(*it) == stored {
                true => is_constant(*it) || matrix(*it).is_some_and(|it| it.0 == role),
                false => is_uniform(*it),
            }) && is_reached_together(op, facts)
        }
        Some(VectorFragment) => follows(op.result(0), &operands[..1]),
        Some(ScfIf) => {
            (gives_none() || all_uniform(&[Field::Condition]))
                && (op.results().enumerate()).all(|(index, it)| follows(it, &yielded(index)))
        }
        Some(ScfFor) => {
            let (inits, carried) = (op.values(Field::Inits), op.body().arguments().skip(1));
            let slots = op.results().zip(carried).enumerate();
            (gives_none() || all_uniform(&[Field::Lower, Field::Upper, Field::Step]))
                && slots.into_iter().all(|(index, (result, argument))| {
                    let sources = [vec![inits[index]], yielded(index)].concat();
                    follows(result, &sources) && follows(argument, &sources)
                })
        }
        Some(ScfYield) if op.parent().is_some_and(|it| it.is(ScfIf) || it.is(ScfFor)) => true,
        _ if op.lanewise().is_some() || op.is(VectorSelect) => {
            op.results().all(|it| follows(it, &operands))
        }
        _ => gives_none() && operands.iter().all(|it| matrix(*it).is_none()),
    }
}

/// Whether the lanes of a subgroup take the same way to `op`.
fn is_reached_together(op: Op, facts: &Facts) -> bool {
    let mut outer = std::iter::successors(op.parent(), |it| it.parent());
    outer.all(|it| {
        let steering = match it.kind() {
            Some(Kind::ScfIf) => &[Field::Condition][..],
            Some(Kind::ScfFor) => &[Field::Lower, Field::Upper, Field::Step],
            Some(Kind::ScfSwitch) => &[Field::Selector],
            Some(Kind::ScfWhile) => return false,
            _ => &[],
        };
        (steering.iter()).all(|field| facts.uniformity(it.value(*field)) != Uniformity::Varying)
    })
}
