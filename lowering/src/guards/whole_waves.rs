//! LLVM reads a vote that all lanes pass straight from the register of active lanes, as late as it can.
//! In whole-wave mode that register has every bit set, so the value is wrong there.

use crate::foreign::ir::Function;

/// In a function that votes, gives each input of a whole-wave computation a register of its own.
/// Following the vote's users would not do, since the back end also forwards it through memory.
pub fn copy_votes(function: Function) {
    let values = function.values();
    let calls = |name| values.iter().filter(move |it| it.intrinsic() == Some(name));
    if calls("llvm.amdgcn.ballot").next().is_none() {
        return;
    }
    for &input in calls("llvm.amdgcn.set.inactive") {
        let active = input.operand(0);
        if !active.is_constant() {
            input.set_operand(0, function.before(input).opaque_in_lanes(active));
        }
    }
}
