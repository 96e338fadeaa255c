//! Decides for each value whether it is computed once for the workgroup, for each wave or for each
//! lane. A value is shared if the invocations that reach its definition together agree on it.

use super::{
    marker::{Level, Marker, Markers},
    splits::Splits,
};
use crate::c_abi::symbols::is_fault;
use crate::check_part::Part;
use crate::lowered::{Effect, inputs, loop_blocks, terminator};
use loom_dialects::{Block, Op, Value};
use rustc_hash::FxHashMap;

pub struct Levels<'a> {
    markers: &'a Markers,
    splits: &'a Splits,
    values: FxHashMap<Value, Level>,
}

/// The widest level that an op may be moved up to, ahead of the lanes' earlier work.
#[derive(Clone, Copy)]
struct Floors {
    guarded: Level,
    reads: Level,
}

impl Floors {
    fn at(level: Level) -> Self {
        Self {
            guarded: level,
            reads: level,
        }
    }

    /// Nothing is moved across what `op` does, unless to `level` or a narrower one.
    fn pass(&mut self, op: Op, level: Level, markers: &Markers) {
        op.walk(&mut |op| {
            // What follows a sanitizer's check is safe even if the check fails.
            if Part::is_cold(op) {
                return;
            }
            if is_fault(op) {
                self.guarded = self.guarded.max(level);
            }
            if Effect::of(op) == Effect::Writes && markers.of(op).is_none() {
                self.reads = self.reads.max(level);
            }
        });
    }
}

impl<'a> Levels<'a> {
    /// `varying` has the arguments of `body` that the workgroup does not share.
    pub fn of(
        body: Block,
        varying: &[(Value, Level)],
        markers: &'a Markers,
        splits: &'a Splits,
    ) -> Self {
        let values = varying.iter().copied().collect();
        let mut levels = Self {
            markers,
            splits,
            values,
        };
        levels.block(body, Level::Workgroup);
        levels
    }

    pub fn value(&self, value: Value) -> Level {
        self.values.get(&value).copied().unwrap_or(Level::Workgroup)
    }

    /// Where an op that is not split runs.
    pub fn op(&self, op: Op) -> Level {
        op.results().next().map_or(Level::Lane, |it| self.value(it))
    }

    /// Whether that changed anything.
    fn raise(&mut self, value: Value, level: Level) -> bool {
        let is_higher = level > self.value(value);
        if is_higher {
            self.values.insert(value, level);
        }
        is_higher
    }

    /// Passes a value through a branch or loop of `unit`, which carries it as one or for each lane.
    fn flow(
        &mut self,
        from: impl Iterator<Item = Value>,
        to: impl Iterator<Item = Value>,
        unit: Level,
    ) -> bool {
        from.zip(to).fold(false, |changed, (from, to)| {
            self.raise(
                to,
                if self.value(from) <= unit {
                    unit
                } else {
                    Level::Lane
                },
            ) | changed
        })
    }

    fn block(&mut self, block: Block, unit: Level) {
        let mut floors = Floors::at(unit);
        for op in block.ops() {
            match self.splits.unit(op) {
                Level::Lane => {
                    self.plain(op, unit, floors);
                    floors.pass(op, Level::Lane, self.markers);
                }
                inner => {
                    self.split(op, inner);
                    // The others end the loop over lanes only if they need its results.
                    if self
                        .markers
                        .of(op)
                        .is_none_or(|it| matches!(it, Marker::Barrier(_) | Marker::Step))
                    {
                        floors.guarded = floors.guarded.min(inner);
                        floors.reads = floors.reads.min(inner);
                        if inner > unit {
                            floors.pass(op, inner, self.markers);
                        }
                    }
                }
            }
        }
    }

    fn plain(&mut self, op: Op, unit: Level, floors: Floors) {
        let mut effect = Effect::Pure;
        op.walk(&mut |op| effect = effect.max(Effect::of(op)));
        let floor = match effect {
            Effect::Pure => unit,
            Effect::Guarded => floors.guarded,
            Effect::Reads => floors.reads,
            Effect::Writes => Level::Lane,
        };
        let level = inputs(op)
            .into_iter()
            .map(|it| self.value(it))
            .fold(floor, Level::max);
        op.results()
            .for_each(|result| _ = self.raise(result, level));
    }

    fn split(&mut self, op: Op, unit: Level) {
        let least = match self.markers.of(op) {
            Some(Marker::Ballot | Marker::Reduce(_)) => Level::Wave,
            Some(_) => Level::Lane,
            None => {
                let is_loop = op.mlir_name() == "scf.while";
                let condition = if is_loop {
                    self.repeat(op, unit)
                } else {
                    self.branch(op, unit)
                };
                if self.value(condition) <= unit {
                    unit
                } else {
                    Level::Lane
                }
            }
        };
        op.results()
            .for_each(|result| _ = self.raise(result, least));
    }

    /// Returns the condition.
    fn branch(&mut self, op: Op, unit: Level) -> Value {
        for block in op.regions().filter_map(|it| it.entry()) {
            self.block(block, unit);
            self.flow(terminator(block).operands(), op.results(), unit);
        }
        op.operand(0)
    }

    /// Returns the condition.
    fn repeat(&mut self, op: Op, unit: Level) -> Value {
        let [test, body] = loop_blocks(op);
        self.flow(op.operands(), test.arguments(), unit);
        loop {
            self.block(test, unit);
            self.flow(terminator(test).operands().skip(1), body.arguments(), unit);
            self.block(body, unit);
            if !self.flow(terminator(body).operands(), test.arguments(), unit) {
                self.flow(body.arguments(), op.results(), unit);
                return terminator(test).operand(0);
            }
        }
    }
}
