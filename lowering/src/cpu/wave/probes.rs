//! Keeps a loop over lanes vectorized when it holds a sanitizer's checks.
//!
//! A check's branch holds a call, which LLVM does not vectorize. So the loop becomes three. The *probe*
//! computes only whether any check would fail, and updates shadow memory. If none would, the loop runs
//! without its checks, as in plain code. Otherwise it runs as it was, and reports.

use super::marker::{is_lanes_marker, is_wide};
use crate::{
    check_part::Part,
    emit::{AccessOptions, Emitter},
    foreign,
    lowered::Effect,
};
use loom_dialects::{Block, Builder, Mapping, Op, Region, Scalar, Value, words::IntPredicate::Ne};

/// A word of the function's frame that becomes other than 0 on a failure. With a byte LLVM would take
/// 64 lanes at a time, and leave a shorter loop scalar.
#[derive(Clone, Copy)]
struct Flag(Value);

impl Flag {
    fn new(e: &Emitter) -> Self {
        Self(e.alloca(4, 4, 0))
    }

    fn read(self, e: &Emitter) -> Value {
        e.load(self.0, e.ty(Scalar::I32), &AccessOptions::aligned(4))
    }

    fn write(self, e: &Emitter, word: Value) {
        e.store(word, self.0, &AccessOptions::aligned(4));
    }

    fn raise(self, e: &Emitter, failure: Value) {
        self.write(e, e.ori(self.read(e), e.extui(failure, Scalar::I32)));
    }
}

fn body_of(op: Op) -> Block {
    op.region(0).entry().expect("the op has a body")
}

/// The ops inside `outer`, in the order of the text, without those inside a check.
fn hot_ops(outer: Op) -> Vec<Op> {
    fn add(outer: Op, ops: &mut Vec<Op>) {
        for op in outer
            .regions()
            .flat_map(Region::blocks)
            .flat_map(Block::ops)
        {
            ops.push(op);
            if Part::of(op) != Some(Part::Check) {
                add(op, ops);
            }
        }
    }
    let mut ops = Vec::new();
    add(outer, &mut ops);
    ops
}

/// Whether the loop has checks, and LLVM could vectorize it without them.
fn is_worth_probing(lanes: Op) -> bool {
    let ops = hot_ops(lanes);
    let is_plain = |op: &Op| {
        let is_store = op.mlir_name() == "llvm.store"
            && op.named_attr("volatile_").is_none()
            && op
                .named_attr("ordering")
                .is_none_or(|it| it.int() == Some(0));
        (Effect::of(*op) < Effect::Writes || is_store || is_lanes_marker(*op))
            && !matches!(op.mlir_name(), "scf.for" | "scf.while")
            && !op.operands().chain(op.results()).any(is_wide)
    };
    let needs_probe = |op: &Op| matches!(Part::of(*op), Some(Part::Check | Part::Status));
    ops.iter().any(needs_probe) && ops.iter().all(is_plain)
}

fn remove_unused(block: Block) {
    let mut next = block.last().and_then(Op::previous);
    while let Some(op) = next {
        next = op.previous();
        op.regions()
            .flat_map(Region::blocks)
            .for_each(remove_unused);
        let mut writes = false;
        op.walk(&mut |it| writes |= Effect::of(it) == Effect::Writes);
        if !writes && op.results().all(|it| !it.is_used()) {
            op.erase();
        }
    }
}

/// Makes a copy of a loop raise `any` where a check fails, and do nothing else. Returns false if it
/// would miss a store that a later check depends on.
fn make_probe(e: &Emitter, probe: Op, [own, any]: [Flag; 2]) -> bool {
    let body = body_of(probe);
    let (mut written, mut stale, mut has_shadow) = (Vec::new(), Vec::new(), false);
    let mut dropped = Vec::new();
    for op in hot_ops(probe) {
        let at = e.at(Builder::before(op));
        match Part::of(op) {
            Some(Part::Check) => {
                own.raise(&at, op.operand(0));
                op.erase();
            }
            Some(part @ (Part::Status | Part::MootStatus)) => {
                if part == Part::Status {
                    let status = at.builder().clone_op(op, &mut Mapping::default());
                    own.raise(&at, status.result(0));
                }
                op.replace_with(&[at.trunci(own.read(&at), Scalar::I8)]);
            }
            Some(Part::Shadow) => has_shadow = true,
            Some(Part::Read(memory)) => {
                let meets = |other: &Option<u32>| other.zip(memory).is_none_or(|(a, b)| a == b);
                stale.extend(written.iter().any(meets).then_some(op));
            }
            part => {
                if let Some(Part::Write(memory)) = part {
                    written.push(memory);
                }
                dropped.extend((op.mlir_name() == "llvm.store").then_some(op));
            }
        }
    }
    dropped.into_iter().for_each(Op::erase);
    own.write(&e.at(Builder::at_start(body, e.loc())), e.i32(0));
    let end = e.at(Builder::before(
        body.last().expect("a body ends in a yield"),
    ));
    any.raise(&end, own.read(&end));
    remove_unused(body);
    // Lanes do meet in shadow memory, so LLVM must prove for itself that it can vectorize.
    if has_shadow {
        let marker = body.ops().find(|it| is_lanes_marker(*it));
        marker.expect("the loop is marked").erase();
        let annotation = foreign::no_unrolling(e.ctx());
        probe.set_named_attr("loop_annotation", Some(annotation));
    }
    stale.is_empty() || !hot_ops(probe).iter().any(|it| stale.contains(it))
}

fn remove_checks(e: &Emitter, lanes: Op) {
    for op in hot_ops(lanes) {
        match Part::of(op) {
            Some(Part::Check | Part::Shadow) => op.erase(),
            Some(Part::Status | Part::MootStatus) => op.replace_with(&[e.int(Scalar::I8, 0)]),
            Some(Part::Read(_) | Part::Write(_)) if op.mlir_name() == "scf.if" => {
                op.set_operand(0, e.bool(true));
            }
            _ => {}
        }
    }
    remove_unused(body_of(lanes));
}

/// Rewrites the loops over lanes in the block of `e`. Code with no checks stays as it is.
pub fn add_probes(e: &Emitter) {
    let block = e.builder().block();
    let find = |wanted: &dyn Fn(Op) -> bool| {
        let mut found = Vec::new();
        (block.ops()).for_each(|op| op.walk(&mut |it| found.extend(wanted(it).then_some(it))));
        found
    };
    if find(&|op| Part::of(op).is_some()).is_empty() {
        return;
    }
    let flags @ [_, any] = [Flag::new(e), Flag::new(e)];
    let loops = find(&is_lanes_marker).into_iter().filter_map(Op::parent);
    for lanes in loops.filter(|it| is_worth_probing(*it)) {
        let e = e.at(Builder::before(lanes));
        any.write(&e, e.i32(0));
        let probe = e.builder().clone_op(lanes, &mut Mapping::default());
        if !make_probe(&e, probe, flags) {
            probe.erase();
            continue;
        }
        let has_failed = e.cmpi(Ne, any.read(&e), e.i32(0));
        let (_, blocks) = e.open_if(has_failed, &[]);
        let [checked, plain] = blocks.map(|block| e.at_end(block));
        remove_checks(
            &plain,
            plain.builder().clone_op(lanes, &mut Mapping::default()),
        );
        checked.builder().insert(lanes);
        [checked, plain].iter().for_each(|it| it.yield_values(&[]));
    }
    for op in find(&|op| Part::of(op) == Some(Part::MootStatus)) {
        op.replace_with(&[e.int(Scalar::I8, 0)]);
    }
}
