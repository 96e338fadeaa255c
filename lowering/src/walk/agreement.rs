//! Whether the lanes of a subgroup agree on a value.
//!
//! Many kernels find their subgroup's tile by dividing the number of the invocation. Facts leave that
//! quotient varying, since LLVM keeps it in a vector register. Here it counts as shared.

use super::Walk;
use loom_dialects::{Kind, Lanewise, Op, Trait, Value, words::Axis};
use rustc_hash::FxHashSet;

/// The value that an `assume` gives another name.
fn unassumed(mut value: Value) -> Value {
    while let Some(op) = value.defining_op().filter(|it| it.is(Kind::IndexAssume)) {
        value = op.operand(value.position());
    }
    value
}

impl Walk<'_> {
    fn numbers_subgroups(&self, op: Op) -> bool {
        let constant = || self.facts.range(op.operand(1)).constant();
        let divisor = match op.lanewise() {
            Some(Lanewise::Divui) => constant(),
            Some(Lanewise::Shrui | Lanewise::Shrsi) => constant().map(|it| 1 << it.clamp(0, 32)),
            _ => None,
        };
        let (lanes, size) = (
            self.kernel.subgroup_size(),
            self.kernel.entry.fixed_workgroup_size(),
        );
        let is_item = |op: Op| op.is(Kind::KernelWorkitemId) && Axis::of(op).index() == 0;
        divisor.is_some_and(|it| it % i64::from(lanes) == 0)
            && size.is_some_and(|[x, ..]| x.is_multiple_of(lanes))
            && unassumed(op.operand(0)).defining_op().is_some_and(is_item)
    }

    pub(super) fn lanes_agree_on(&mut self, values: impl Iterator<Item = Value>) -> bool {
        let (mut pending, mut seen) = (Vec::from_iter(values), FxHashSet::default());
        while let Some(value) = pending.pop().map(unassumed) {
            if self.is_uniform(value) || self.agreed.contains(&value) || !seen.insert(value) {
                continue;
            }
            let computes = |op: &Op| {
                op.has(Trait::NoMemoryEffect) && op.operands().len() > 0 && op.region_count() == 0
            };
            match value.defining_op().filter(computes) {
                Some(op) if self.numbers_subgroups(op) => {}
                Some(op) => pending.extend(op.operands()),
                None => return false,
            }
        }
        self.agreed.extend(seen);
        true
    }
}
