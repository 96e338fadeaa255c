//! Finds the branches and loops that a wave or a workgroup must go through together.

use super::marker::{Effect, Level, Markers, intrinsic_name};
use crate::emit::Emitter;
use loom_dialects::{Block, Builder, Op, Region, Value};
use rustc_hash::FxHashMap;

/// The ops that cannot lie inside a loop over lanes, each with the invocations that run it as one.
/// They are markers, `scf.if` and `scf.while`.
pub struct Splits(FxHashMap<Op, Level>);

impl Splits {
    /// Also removes dead code, whose operands would be kept in arrays, and turns each split
    /// `scf.for` into an `scf.while`.
    pub fn find(e: &Emitter, body: Block, markers: &Markers) -> Self {
        let mut splits = Self(FxHashMap::default());
        splits.visit(e, body, markers);
        remove_dead_code(body);
        splits
    }

    /// [`Level::Lane`] for an op that is not split.
    pub fn unit(&self, op: Op) -> Level {
        self.0.get(&op).copied().unwrap_or(Level::Lane)
    }

    fn visit(&mut self, e: &Emitter, block: Block, markers: &Markers) -> Level {
        let mut widest = Level::Lane;
        for op in block.ops() {
            let inner = op
                .regions()
                .flat_map(Region::blocks)
                .map(|it| self.visit(e, it, markers));
            let unit =
                (inner.min().or_else(|| Some(markers.of(op)?.scope()))).unwrap_or(Level::Lane);
            if unit < Level::Lane {
                let op = if op.mlir_name() == "scf.for" {
                    to_while(e, op)
                } else {
                    op
                };
                self.0.insert(op, unit);
            }
            widest = widest.min(unit);
        }
        widest
    }
}

fn remove_dead_code(block: Block) {
    let mut next = block.last().and_then(Op::previous);
    while let Some(op) = next {
        next = op.previous();
        op.regions()
            .flat_map(Region::blocks)
            .for_each(remove_dead_code);
        let is_hint =
            op.mlir_name() == "llvm.intr.assume" || intrinsic_name(op) == Some("llvm.assume");
        let is_unused = op.region_count() == 0 && op.results().all(|it| !it.is_used());
        if is_hint || is_unused && Effect::of(op) < Effect::Writes {
            op.erase();
        }
    }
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
        "ult"
    } else {
        "slt"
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
