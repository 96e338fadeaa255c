//! Finds the branches and loops that a wave or a workgroup must go through together.

use super::{
    Invocation, lockstep,
    marker::{EQUAL, Level, Markers, is_wide, polls, predicate},
};
use crate::{
    check_part::Part,
    emit::{Emitter, Function, machine::Machine},
    lowered::{Effect, defined_by, integer_constant, remove_dead_code},
};
use loom_dialects::{
    Block, Builder, Mapping, Op, Region, Value,
    words::IntPredicate::{Slt, Ult},
};
use rustc_hash::{FxHashMap, FxHashSet};

/// The ops that cannot lie inside a loop over lanes, each with the invocations that run it as one.
/// They are markers, `scf.if` and `scf.while`.
pub struct Splits {
    units: FxHashMap<Op, Level>,
    /// Whether the loops over lanes will have whole groups for [`lockstep`].
    has_groups: bool,
    /// The arguments that tell the lanes of a wave apart.
    positions: [Value; 4],
}

impl Splits {
    /// Also removes dead code, whose operands would be kept in arrays, and turns each split
    /// `scf.for` into an `scf.while`.
    pub fn find(machine: &dyn Machine, invocation: &Invocation, has_groups: bool) -> Self {
        let body = invocation.body;
        remove_dead_code(body);
        let function = Function::new(machine, body);
        let e = function.emitter(Builder::at_start(body, invocation.flat.loc()));
        let for_speed = if invocation.knows_waves() {
            Level::Wave
        } else {
            Level::Workgroup
        };
        let mut splits = Self {
            units: FxHashMap::default(),
            has_groups,
            positions: [
                invocation.flat,
                invocation.column,
                invocation.row,
                invocation.lane,
            ],
        };
        splits.visit(&e, body, invocation.markers, for_speed);
        splits
    }

    /// [`Level::Lane`] for an op that is not split.
    pub fn unit(&self, op: Op) -> Level {
        self.units.get(&op).copied().unwrap_or(Level::Lane)
    }

    /// Whether each lane has its own end of an `scf.for`, or loads its own bounds, as for a row of a sparse
    /// matrix. Split, every lane would take as long as the slowest.
    fn is_ragged(&self, op: Op) -> bool {
        let bounds = sources(op.operands().take(3).collect());
        let loads = (bounds.into_iter()).filter_map(|it| defined_by(it, "llvm.load"));
        let own = sources(
            loads
                .map(|it| it.operand(0))
                .chain([op.operand(1)])
                .collect(),
        );
        self.positions.iter().any(|it| own.contains(it))
    }

    /// Returns the widest unit in the block. `for_speed` is that of a loop which need not be split.
    fn visit(&mut self, e: &Emitter, block: Block, markers: &Markers, for_speed: Level) -> Level {
        let mut widest = Level::Lane;
        for op in block.ops() {
            // Split, the arm that polls could run before the one that it waits for.
            let inside = if selects_one(op) || polls(op) {
                Level::Lane
            } else {
                for_speed
            };
            let inner = op
                .regions()
                .flat_map(Region::blocks)
                .map(|it| self.visit(e, it, markers, inside));
            let mut unit =
                (inner.min().or_else(|| Some(markers.of(op)?.scope()))).unwrap_or(Level::Lane);
            let is_vectorized = || {
                is_scalar_loop(op) || self.has_groups && lockstep::suits(op) && !self.is_ragged(op)
            };
            if unit == Level::Lane
                && for_speed < unit
                && op.mlir_name() == "scf.for"
                && is_vectorized()
            {
                if unroll_if_short(e, op) {
                    continue;
                }
                unit = for_speed;
            }
            if unit < Level::Lane {
                let op = if op.mlir_name() == "scf.for" {
                    to_while(e, op)
                } else {
                    op
                };
                self.units.insert(op, unit);
            }
            widest = widest.min(unit);
        }
        widest
    }
}

/// The most ops that a loop is unrolled to. Its values then stay in registers.
const UNROLLED_OPS: usize = 320;
/// How many times more ops a sanitizer's checks make of a loop. They are gone from the code that runs.
const CHECKED_GROWTH: usize = 4;

/// These values, and all that they are computed from.
fn sources(mut pending: Vec<Value>) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if found.insert(value)
            && let Some(op) = value.defining_op()
        {
            pending.extend(op.operands());
        }
    }
    found
}

/// Whether this is a branch such as `lane == 0`, in which there are no lanes to vectorize over.
fn selects_one(op: Op) -> bool {
    let test = op
        .operands()
        .next()
        .and_then(|it| defined_by(it, "arith.cmpi"));
    op.mlir_name() == "scf.if" && test.is_some_and(|it| predicate(it) == Some(EQUAL))
}

/// LLVM vectorizes only innermost loops, and only scalar code. Splitting a loop of such code puts the
/// lanes innermost, which is also the order in which a GPU kernel's accesses are consecutive.
fn is_scalar_loop(op: Op) -> bool {
    let mut is_scalar = true;
    op.walk(&mut |op| {
        let is_plain = Effect::of(op) < Effect::Writes || op.mlir_name() == "llvm.store";
        let has_vector = op.operands().chain(op.results()).any(is_wide);
        is_scalar &= is_plain && !has_vector && op.mlir_name() != "scf.while" || Part::is_cold(op);
    });
    is_scalar
}

/// Returns whether the `scf.for` is gone.
fn unroll_if_short(e: &Emitter, op: Op) -> bool {
    let [Some(lower), Some(upper), Some(step @ 1..)] =
        [0, 1, 2].map(|it| integer_constant(op.operand(it)))
    else {
        return false;
    };
    let (mut size, mut is_checked) = (0, false);
    op.walk(&mut |op| {
        size += usize::from(!Part::is_cold(op));
        is_checked |= Part::of(op).is_some();
    });
    let budget = UNROLLED_OPS * if is_checked { CHECKED_GROWTH } else { 1 };
    let counters = (lower..upper).step_by(step as usize);
    if counters.clone().nth(budget / size.max(1)).is_some() {
        return false;
    }
    let (e, body) = (
        e.at(Builder::before(op)),
        op.region(0).entry().expect("a loop has a body"),
    );
    let mut carried: Vec<Value> = op.operands().skip(3).collect();
    for counter in counters {
        let mut copies = Mapping::default();
        let counter = e.int_like(op.operand(0), counter);
        body.arguments()
            .zip([counter].into_iter().chain(carried))
            .for_each(|(old, new)| copies.insert(old, new));
        let end = body.last().expect("a body ends in a yield");
        body.ops()
            .take_while(|it| *it != end)
            .for_each(|it| _ = e.builder().clone_op(it, &mut copies));
        carried = end.operands().map(|it| copies.get(it)).collect();
    }
    op.replace_with(&carried);
    true
}

/// The new loop counts trips, which all lanes agree on even where their bounds differ. So the old
/// counter stays a function of the lane's number, and accesses by it stay consecutive.
fn to_while(e: &Emitter, old: Op) -> Op {
    let e = e.at(Builder::before(old));
    let operands: Vec<Value> = old.operands().collect();
    let [lower, upper, step] = [operands[0], operands[1], operands[2]];
    let counter = |e: &Emitter, trips| e.addi(lower, e.muli(trips, step));
    let inits = [&[e.int_like(lower, 0)], &operands[3..]].concat();
    let types: Vec<_> = inits.iter().map(|it| it.mlir_type()).collect();
    let (new, [test, body]) = e.open_while(&inits, &types);

    let (at, carried) = (e.at_end(test), test.arguments().collect::<Vec<_>>());
    let below = if old.named_attr("unsignedCmp").is_some() {
        Ult
    } else {
        Slt
    };
    at.continue_if(at.cmpi(below, counter(&at, carried[0]), upper), &carried);

    let (at, trips) = (e.at_end(body), body.argument(0));
    let old_body = old.region(0).entry().expect("a loop has a body");
    old_body.argument(0).replace_with(counter(&at, trips));
    for (from, to) in old_body.arguments().zip(body.arguments()).skip(1) {
        from.replace_with(to);
    }
    let next = at.addi(trips, at.int_like(trips, 1));
    old_body.ops().for_each(|op| op.move_to(body, None));
    let end = body.last().expect("a body ends in a yield");
    end.set_operands(
        &std::iter::once(next)
            .chain(end.operands())
            .collect::<Vec<_>>(),
    );
    old.replace_with(&new.results().skip(1).collect::<Vec<_>>());
    new
}
