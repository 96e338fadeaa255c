//! Which values all invocations of a workgroup agree on, once `lockstep` has done its work.
//!
//! That makes an invocation go through code that its own path does not lead to. It is then *masked*, and
//! runs only what is pure. So under a mask nothing else gives a uniform value.

use super::{
    marker::{Marker, Markers},
    primitive::Primitive,
};
use crate::lowered::{Effect, terminator};
use loom_dialects::{Block, Op, Region, Value};
use rustc_hash::FxHashSet;

pub struct Uniformity<'a> {
    markers: &'a Markers,
    /// The meetings, and the branches and loops that hold one.
    meetings: &'a FxHashSet<Op>,
    varying: FxHashSet<Value>,
    /// The branches and loops that invocations may take differently.
    dividing: FxHashSet<Op>,
}

impl<'a> Uniformity<'a> {
    pub fn of(body: Block, markers: &'a Markers, meetings: &'a FxHashSet<Op>) -> Self {
        let mut found = Self {
            markers,
            meetings,
            varying: FxHashSet::default(),
            dividing: FxHashSet::default(),
        };
        loop {
            let known = (found.varying.len(), found.dividing.len());
            found.block(body, false);
            if known == (found.varying.len(), found.dividing.len()) {
                return found;
            }
        }
    }

    pub fn varies(&self, value: Value) -> bool {
        self.varying.contains(&value)
    }

    pub fn divides(&self, control: Op) -> bool {
        self.dividing.contains(&control)
    }

    fn block(&mut self, block: Block, is_masked: bool) {
        for op in block.ops() {
            if op.region_count() > 0 {
                self.control(op, is_masked);
            } else if self.is_source(op, is_masked) || op.operands().any(|it| self.varies(it)) {
                self.varying.extend(op.results());
            }
        }
    }

    /// Whether the results of `op` may vary though its operands do not.
    fn is_source(&self, op: Op, is_masked: bool) -> bool {
        match (self.markers.of(op), Primitive::of(op)) {
            (Some(Marker::Flat | Marker::Workitem(_) | Marker::Product(_)), _) => true,
            _ if op.mlir_name() == "llvm.alloca" => true,
            _ if self.markers.is_pure(op) => false,
            _ if is_masked => true,
            // Subgroups that have all their lanes do the same.
            (Some(_), _) => false,
            (_, Some(_)) => true,
            // If all invocations read one place, a write that only some of them see is a race.
            _ => Effect::of(op) == Effect::Writes,
        }
    }

    fn flow(&mut self, from: impl Iterator<Item = Value>, to: impl Iterator<Item = Value>) {
        let reached = Vec::from_iter(from.zip(to).filter(|it| self.varies(it.0)));
        self.varying.extend(reached.into_iter().map(|it| it.1));
    }

    fn control(&mut self, op: Op, is_masked: bool) {
        let blocks = Vec::from_iter(op.regions().filter_map(Region::entry));
        let given = |index: usize| terminator(blocks[index]).operands();
        let steering = match op.mlir_name() {
            "scf.while" => Vec::from_iter(given(0).take(1)),
            "scf.for" => Vec::from_iter(op.operands().take(3)),
            _ => vec![op.operand(0)],
        };
        if steering.into_iter().any(|it| self.varies(it)) {
            self.dividing.insert(op);
        }
        if self.divides(op) || is_masked && !self.meetings.contains(&op) {
            let arguments = blocks.iter().flat_map(|it| it.arguments());
            self.varying.extend(arguments.chain(op.results()));
        }
        match op.mlir_name() {
            "scf.while" => self.flow(op.operands(), blocks[0].arguments()),
            "scf.for" => self.flow(op.operands().skip(3), blocks[0].arguments().skip(1)),
            _ => {}
        }
        for (index, block) in blocks.iter().enumerate() {
            self.block(*block, is_masked || self.divides(op));
            match (op.mlir_name(), index) {
                ("scf.while", 0) => {
                    self.flow(given(0).skip(1), blocks[1].arguments());
                    self.flow(given(0).skip(1), op.results());
                }
                ("scf.while", _) => self.flow(given(1), blocks[0].arguments()),
                ("scf.for", _) => {
                    self.flow(given(0), block.arguments().skip(1));
                    self.flow(block.arguments().skip(1), op.results());
                }
                _ => self.flow(given(index), op.results()),
            }
        }
    }
}
