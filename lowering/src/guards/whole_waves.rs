//! LLVM reads a vote that all lanes pass straight from the register of active lanes, as late as it can.
//! In whole-wave mode that register has every bit set, so the value is wrong there.

use crate::foreign::ir::{Function, Value};
use rustc_hash::FxHashSet;

/// Gives each input of a whole-wave computation that comes from a vote a register of its own.
pub fn copy_votes(function: Function) {
    let is_vote = |value: &Value| value.intrinsic() == Some("llvm.amdgcn.ballot");
    let mut pending: Vec<_> = function.values().into_iter().filter(is_vote).collect();
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if value.intrinsic() == Some("llvm.amdgcn.set.inactive") {
            let b = function.before(value);
            for index in [0, 1]
                .into_iter()
                .filter(|it| !value.operand(*it).is_constant())
            {
                value.set_operand(index, b.opaque_in_lanes(value.operand(index)));
            }
        } else {
            pending.extend(value.users().filter(|it| seen.insert(*it)));
        }
    }
}
