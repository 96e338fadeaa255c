//! The hardware sets up each input that a kernel does not renounce, and upstream's PM4 dispatcher
//! refuses a kernel that asks for the dispatch packet. Lowering names the inputs that it never read.
//! This pass adds those whose readers the optimizer has removed.

use crate::foreign::ir::Function;
use inkwell::values::InstructionOpcode::AddrSpaceCast;
use rustc_hash::FxHashSet;

/// The intrinsic that reads each input, and the attribute that renounces it.
const INPUTS: [(&str, &str); 7] = [
    ("llvm.amdgcn.dispatch.ptr", "amdgpu-no-dispatch-ptr"),
    ("llvm.amdgcn.workgroup.id.x", "amdgpu-no-workgroup-id-x"),
    ("llvm.amdgcn.workgroup.id.y", "amdgpu-no-workgroup-id-y"),
    ("llvm.amdgcn.workgroup.id.z", "amdgpu-no-workgroup-id-z"),
    ("llvm.amdgcn.workitem.id.x", "amdgpu-no-workitem-id-x"),
    ("llvm.amdgcn.workitem.id.y", "amdgpu-no-workitem-id-y"),
    ("llvm.amdgcn.workitem.id.z", "amdgpu-no-workitem-id-z"),
];

/// No two kernels share a callee, so a kernel decides for all that it reaches.
pub fn renounce_unread(kernel: Function) {
    if !kernel.is_amdgpu_kernel() {
        return;
    }
    let functions = kernel.with_callees();
    let values = || functions.iter().flat_map(|function| function.values());
    let called = FxHashSet::from_iter(values().filter_map(|value| value.intrinsic()));
    // Only a cast can make a flat pointer to private memory.
    if !values().any(|value| value.is(AddrSpaceCast)) {
        (functions.iter()).for_each(|it| it.add_keyword("amdgpu-no-flat-scratch-init"));
    }
    for (_, attribute) in INPUTS.iter().filter(|it| !called.contains(it.0)) {
        functions.iter().for_each(|it| it.add_keyword(attribute));
    }
}
