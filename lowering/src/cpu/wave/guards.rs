//! A branch that selects consecutive lanes, such as `i < count` or `lane == 0`, becomes the bounds of
//! the loop over them. Its body then needs no mask, and the other lanes cost nothing.

use super::{
    Level, Schedule,
    marker::{EQUAL, SIGNED_LESS, UNSIGNED_LESS, never_wraps, predicate},
};
use crate::emit::Emitter;
use crate::lowered::defined_by;
use loom_dialects::{
    Flags, Op, Scalar, Value,
    words::IntPredicate::{Slt, Ult},
};

impl Schedule<'_> {
    /// The first lane's `value`, if each lane has one more than the last, with no wrap of the kind
    /// that `flag` excludes.
    fn origin(&mut self, e: &Emitter, value: Value, level: Level, flag: Flags) -> Option<Value> {
        if value == self.invocation.flat && level == Level::Wave {
            return Some(self.wave_loop().first);
        }
        if value
            == if level == Level::Wave {
                self.invocation.lane
            } else {
                self.invocation.flat
            }
        {
            return Some(e.i32(0));
        }
        if let Some(op) = defined_by(value, "arith.extui") {
            return Some(e.extui(
                self.origin(e, op.operand(0), level, Flags::NUW)?,
                e.element(value),
            ));
        }
        let sum = defined_by(value, "arith.addi").filter(|op| never_wraps(*op, flag))?;
        let shared = sum
            .operands()
            .position(|it| self.levels.value(it) <= level)?;
        let origin = self.origin(e, sum.operand(1 - shared), level, flag)?;
        Some(e.addi(origin, self.get(sum.operand(shared), level)))
    }

    /// The first lane for which `condition` holds, and the one after the last.
    fn selected_lanes(&mut self, condition: Value) -> Option<[Value; 2]> {
        let (level, lanes) = match self.wave {
            Some(_) => (Level::Wave, self.wave_loop().lanes),
            None => (Level::Workgroup, self.workgroup.size),
        };
        let test = defined_by(condition, "arith.cmpi")
            .filter(|it| self.levels.value(it.operand(1)) <= level)?;
        let (order, flag) = match predicate(test)? {
            EQUAL => (None, Flags::NUW),
            SIGNED_LESS => (Some(Slt), Flags::NSW),
            UNSIGNED_LESS => (Some(Ult), Flags::NUW),
            _ => return None,
        };
        let e = self.at(level);
        let origin = self.origin(&e, test.operand(0), level, flag)?;
        let limit = self.get(test.operand(1), level);
        let distance = e.minui(e.subi(limit, origin), e.extui(lanes, e.element(limit)));
        let distance = e.trunci(distance, Scalar::I32);
        Some(match order {
            Some(less) => [
                e.i32(0),
                e.select(e.cmpi(less, origin, limit), distance, e.i32(0)),
            ],
            None => [distance, e.minui(e.addi(distance, e.i32(1)), lanes)],
        })
    }

    /// Emits `op` as a loop of its own if it is such a branch, and returns whether it was. An open
    /// loop is not ended for it, since its values would have to go through arrays.
    pub(super) fn emit_guarded(&mut self, op: Op) -> bool {
        let is_candidate = self.lanes.is_none()
            && op.mlir_name() == "scf.if"
            && op.result_count() == 0
            && op
                .region(1)
                .entry()
                .is_none_or(|it| it.first() == it.last());
        let Some(bounds) = is_candidate
            .then(|| self.selected_lanes(op.operand(0)))
            .flatten()
        else {
            return false;
        };
        self.open_lanes(Some(bounds));
        self.copy(op, Level::Lane).set_operand(0, self.e.bool(true));
        self.close(Level::Wave);
        true
    }
}
