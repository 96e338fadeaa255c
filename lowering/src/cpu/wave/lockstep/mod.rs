//! Vectorizes the hot loops over lanes that LLVM cannot.
//!
//! LLVM's vectorizer takes no loop whose lanes hold vectors, and it gathers each access whose address
//! is not linear in the lane's number. Kernels on quantized data are made of both. Here such a loop is
//! written out for each *group* of eight lanes, which run in lockstep. Every lane does the same
//! arithmetic as before, so no result changes.

mod column;
mod group;
mod memory;

use super::marker::{is_lanes_marker, is_wide};
use crate::{
    c_abi::stride,
    emit::Emitter,
    foreign,
    lowered::{integer_constant, remove_dead_code},
};
use column::WIDTH;
use group::{Group, Sort};
use loom_dialects::{Block, Builder, Mapping, Op, Value};
use rustc_hash::FxHashSet;

/// The most lanes that are written out. A longer loop takes them half as many at a time.
const MOST_LANES: i64 = 64;
/// The most ops in a loop that is tried, and the most instructions that all such loops of a kernel may
/// become. They bound the compile time.
const MOST_OPS: usize = 2000;
const MOST_COST: usize = 12000;
/// The most bytes that a lane may carry through a loop that is split for lockstep. Splitting moves them
/// from registers to memory.
const MOST_CARRIED_BYTES: u64 = 64;

/// Whether a loop over this many lanes has whole groups.
pub fn fills_groups(lanes: i64) -> bool {
    lanes > 0 && lanes % WIDTH as i64 == 0
}

fn ops_inside(outer: Op) -> Vec<Op> {
    let mut ops = Vec::new();
    outer.walk(&mut |op| ops.extend((op != outer).then_some(op)));
    ops
}

/// Whether groups can run these ops, and do more than copy memory.
fn can_run(ops: &[Op]) -> bool {
    let computes_with = |op: &Op| {
        Sort::of(*op) == Some(Sort::Load)
            && (op.result(0).uses()).any(|(user, _)| Sort::of(user) != Some(Sort::Store))
    };
    ops.len() <= MOST_OPS
        && ops.iter().all(|it| Sort::of(*it).is_some())
        && ops.iter().any(computes_with)
}

/// Whether an `scf.for` of one invocation should have the lanes inside it, for this pass.
pub fn suits(op: Op) -> bool {
    let carried: u64 = op.results().map(|it| stride(it.mlir_type())).sum();
    carried <= MOST_CARRIED_BYTES && can_run(&ops_inside(op))
}

/// Whether the lanes hold vectors, or take their number apart.
fn is_beyond_llvm(ops: &[Op], counter: Value) -> bool {
    let mut positions = FxHashSet::from_iter([counter]);
    ops.iter().any(|&op| {
        let name = op.mlir_name().strip_prefix("arith.");
        let is_position = name.is_some()
            && op.result(0).is_used()
            && op.operands().any(|it| positions.contains(&it));
        positions.extend(op.results().filter(|_| is_position));
        is_position && matches!(name, Some("andi" | "xori" | "shrui" | "divui" | "remui"))
            || op.results().any(is_wide)
    })
}

/// About how many vector instructions there are in `outer`.
fn vector_cost(outer: Op) -> usize {
    let is_vector = |it: Value| foreign::split_vector(it.mlir_type()).0.is_some();
    let cost = |op: Op| match Sort::of(op) {
        Some(Sort::Nothing | Sort::Constant | Sort::Bitcast) => 0,
        Some(Sort::Join) => op.operand_count() - 1,
        Some(Sort::Load | Sort::Store) => 1,
        _ if op.mlir_name() == "llvm.freeze" => 0,
        _ => usize::from(op.operands().any(is_vector)),
    };
    ops_inside(outer).into_iter().map(cost).sum()
}

/// Emits the groups of `count` lanes from `start`, and returns the cost of those lanes one by one and the
/// number that have run. That is `None` if it is always all.
fn emit_groups(
    e: &Emitter,
    body: Block,
    start: Option<Value>,
    count: i64,
) -> Option<(usize, Option<Value>)> {
    let (mut inside, mut exits, mut cost) = (*e, Vec::new(), 0);
    for first in (0..count).step_by(WIDTH) {
        let mut group = Group::new(inside, body.argument(0), start, first.cast_unsigned());
        group.run(body)?;
        for exit in &group.exits {
            e.at_end(exit.region(1).entry()?)
                .yield_values(&[e.i32(first)]);
        }
        inside = group.e;
        cost += WIDTH * group.scalar_cost;
        exits.extend(group.exits);
    }
    let mut done = None;
    for exit in exits.into_iter().rev() {
        e.at_end(exit.region(0).entry()?)
            .yield_values(&[done.unwrap_or_else(|| e.i32(count))]);
        done = Some(exit.result(0));
    }
    Some((cost, done))
}

/// Replaces a loop over lanes, if that is possible and a clear gain. Its cost comes out of `budget`.
fn rewrite(e: &Emitter, lanes: Op, body: Block, budget: &mut usize) {
    let [Some(0), Some(count)] = [0, 1].map(|it| integer_constant(lanes.operand(it))) else {
        return;
    };
    let ops = ops_inside(lanes);
    let may_fit = ops.len() <= *budget / 4;
    if !(may_fit && fills_groups(count) && can_run(&ops) && is_beyond_llvm(&ops, body.argument(0)))
    {
        return;
    }
    let batch = match count {
        ..=MOST_LANES => count,
        _ => (MOST_LANES / 2).min(1 << count.trailing_zeros()),
    };
    let e = e.at(Builder::before(lanes));
    let (batches, block) = e.open_for([0, count / batch, 1].map(|it| e.i32(it)), &[]);
    let e = e.at_end(block);
    let start = e.muli(block.argument(0), e.i32(batch));
    let Some((scalar_cost, done)) = emit_groups(&e, body, (batch < count).then_some(start), batch)
    else {
        return batches.erase();
    };
    let bounds = done.map(|done| [done, e.i32(batch)].map(|it| e.addi(start, it)));
    let rest = bounds.map(|[first, end]| e.open_for([first, end, e.i32(1)], &[]).0);
    e.yield_values(&[]);
    remove_dead_code(block);
    let cost = vector_cost(batches);
    if cost > (*budget).min(scalar_cost * 2 / 3) {
        return batches.erase();
    }
    *budget -= cost;
    // From the first group whose lanes part, they run one by one.
    if let Some(rest) = rest {
        let copy = Builder::before(rest).clone_op(lanes, &mut Mapping::default());
        copy.set_operands(&Vec::from_iter(rest.operands()));
        rest.erase();
    }
    lanes.erase();
}

/// Rewrites the loops over lanes that lie in a split loop, in the block of `e`.
pub fn vectorize(e: &Emitter) {
    let is_hot = |op: &Op| {
        std::iter::successors(op.parent(), |it| it.parent()).any(|it| it.mlir_name() == "scf.while")
    };
    let all = e.builder().block().ops().flat_map(ops_inside);
    let markers: Vec<_> = all
        .filter(|it| is_lanes_marker(*it))
        .filter(is_hot)
        .collect();
    let mut budget = MOST_COST;
    for marker in markers {
        if let Some((lanes, body)) = marker.parent().zip(marker.parent_block()) {
            rewrite(e, lanes, body, &mut budget);
        }
    }
}
