//! Removes the ops, results and carried values that no effect depends on.
//!
//! Liveness spreads backward from effects, so a value that only feeds itself around a loop is dead.

use crate::edit::{self, Values};
use loom_dialects::{Block, Builder, Field, Flags, Kind, Op, Trait, Ty, Value};
use rustc_hash::FxHashSet;

pub(crate) fn eliminate(symbol: Op) {
    let mut liveness = Liveness::default();
    liveness.ops.insert(symbol);
    let blocks = || symbol.regions().flat_map(|region| region.blocks());
    for block in blocks() {
        // Launch programs and prepared commands check their assumptions.
        let keeps_assumptions =
            symbol.is(Kind::CommandProgramDef) || symbol.block(Field::Workload) == Some(block);
        for op in block.ops() {
            op.walk(&mut |op| {
                let is_assumption = op.is(Kind::IndexAssume) || op.is(Kind::ScalarAssume);
                if has_effect(op) || (keeps_assumptions && is_assumption) {
                    liveness.keep_op(op);
                }
            });
        }
    }
    liveness.spread();
    blocks().for_each(|block| liveness.sweep(block));
}

/// Whether the op must run even if nothing uses it. An op with regions runs if something in it must.
fn has_effect(op: Op) -> bool {
    let Some(kind) = op.kind() else {
        return true;
    };
    match kind {
        Kind::ScfYield | Kind::ScfCondition | Kind::CommandYield | Kind::KernelLaunchYield => false,
        // A demand for a constant that folding has not met must reach the legality check.
        Kind::IndexConstexpr | Kind::ScalarConstexpr => true,
        Kind::FuncCall | Kind::TemplateApply | Kind::TemplateCall => !op.is_set(Field::Purity),
        _ if kind.has(Trait::Terminator) || kind.has(Trait::Writes) => true,
        _ if kind.has(Trait::Reads) => op.flags().has(Flags::VOLATILE),
        _ => !kind.has_known_effects() && !kind.has(Trait::RecursiveMemoryEffects),
    }
}

/// Whether each result has its own life, with the operands and arguments in its position.
fn has_columns(op: Op) -> bool {
    matches!(
        op.kind(),
        Some(Kind::ScfFor | Kind::ScfWhile | Kind::ScfIf | Kind::ScfSwitch)
    )
}

fn entry_blocks(op: Op) -> impl Iterator<Item = Block> {
    op.regions().filter_map(|region| region.entry())
}

/// The arguments of a block of `op` that are not carried values.
fn leading_arguments(op: Op) -> usize {
    op.is(Kind::ScfFor).into()
}

#[derive(Default)]
struct Liveness {
    ops: FxHashSet<Op>,
    columns: FxHashSet<(Op, usize)>,
    /// Values that are needed and have not been traced to their definitions.
    pending: Vec<Value>,
}

impl Liveness {
    fn keep_op(&mut self, op: Op) {
        let mut next = Some(op);
        while let Some(op) = next.filter(|it| self.ops.insert(*it)) {
            let carried = if has_columns(op) {
                op.operand_range(Field::Inits)
            } else {
                0..0
            };
            let operands = op
                .operands()
                .enumerate()
                .filter(|it| !carried.contains(&it.0));
            self.pending.extend(operands.map(|it| it.1));
            for end in entry_blocks(op).filter_map(Block::last) {
                self.ops.extend(
                    end.has(Trait::NoMemoryEffect)
                        .then_some(end)
                        .filter(|it| !has_effect(*it)),
                );
                self.pending
                    .extend(end.is(Kind::ScfCondition).then(|| end.operand(0)));
            }
            next = op.parent();
        }
    }

    fn keep_column(&mut self, op: Op, column: usize) {
        if !self.columns.insert((op, column)) {
            return;
        }
        let inits = op.operand_range(Field::Inits);
        self.pending
            .extend(inits.clone().nth(column).map(|it| op.operand(it)));
        for end in entry_blocks(op).filter_map(Block::last) {
            self.pending
                .push(end.operand(end.operand_range(Field::Values).start + column));
        }
        self.pending.extend(op.result(column).ty().mentions());
    }

    fn spread(&mut self) {
        while let Some(value) = self.pending.pop() {
            let (owner, skipped) = match value.defining_op() {
                Some(op) => (op, 0),
                None => match value.block().and_then(Block::parent_op) {
                    Some(op) => (op, leading_arguments(op)),
                    None => continue,
                },
            };
            self.keep_op(owner);
            if has_columns(owner)
                && let Some(column) = value.position().checked_sub(skipped)
            {
                self.keep_column(owner, column);
            }
        }
    }

    fn sweep(&self, block: Block) {
        let mut next = block.last();
        while let Some(op) = next {
            next = op.previous();
            if !self.ops.contains(&op) {
                op.discard();
            } else if op.region_count() > 0 {
                self.sweep_inside(op);
            }
        }
    }

    fn sweep_inside(&self, op: Op) {
        let is_live = |column: usize| self.columns.contains(&(op, column));
        let has_dead = has_columns(op) && !(0..op.result_count()).all(is_live);
        let drop_dead = |wanted: Field| {
            move |field: Field, values: &mut Values| {
                if field == wanted {
                    *values = (values
                        .iter()
                        .enumerate()
                        .filter(|it| is_live(it.0))
                        .map(|it| *it.1))
                    .collect();
                }
            }
        };
        for end in entry_blocks(op)
            .filter_map(Block::last)
            .filter(|_| has_dead)
        {
            edit::edit_operands(end, drop_dead(Field::Values));
        }
        op.regions()
            .flat_map(|it| it.blocks())
            .for_each(|block| self.sweep(block));
        if has_dead {
            edit::edit_operands(op, drop_dead(Field::Inits));
            narrow(op, is_live);
        }
    }
}

/// Rebuilds an op with the results, and the arguments, of its live columns alone.
fn narrow(op: Op, is_live: impl Fn(usize) -> bool) {
    let Some(kind) = op.kind() else {
        return;
    };
    let skipped = leading_arguments(op);
    let results: Vec<Value> = op.results().filter(|it| is_live(it.position())).collect();
    let is_kept = |it: &Value| it.position().checked_sub(skipped).is_none_or(&is_live);
    let arguments = entry_blocks(op).flat_map(Block::arguments).filter(is_kept);
    let types: Vec<Ty> = results
        .iter()
        .copied()
        .chain(arguments)
        .map(Value::ty)
        .collect();

    let start = Builder::before(op)
        .op(kind)
        .attrs_of(op)
        .regions(op.region_count());
    let new = (kind.def().operands.iter())
        .fold(start, |new, group| {
            new.values(group.field, op.values(group.field))
        })
        .results(results.iter().map(|it| Ty::Foreign(it.mlir_type())))
        .finish();
    let mut notes = op.loc().notes();
    notes.names = results
        .iter()
        .map(|it| it.name().unwrap_or_default())
        .collect();
    new.set_loc(op.loc().with_notes(&notes));
    for (from, to) in op.regions().zip(new.regions()) {
        to.take_body(from);
        for block in to.blocks() {
            let dead = (skipped..block.argument_count())
                .rev()
                .filter(|it| !is_live(it - skipped));
            dead.for_each(|index| block.erase_argument(index));
        }
    }
    let renamed = |old: Value| {
        results
            .iter()
            .position(|it| *it == old)
            .map_or(old, |it| new.result(it))
    };
    if edit::has_dependent_types(op) {
        new.set_mentions(
            &types.iter().map(|ty| ty.map(renamed)).collect::<Vec<_>>(),
            &[],
        );
    }
    results
        .iter()
        .zip(new.results())
        .for_each(|(old, new)| old.replace_with(new));
    op.discard();
}
