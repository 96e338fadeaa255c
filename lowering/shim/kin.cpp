// Changes the instructions in which a processor differs from the relative that LLVM compiles for.
// `src/amdgpu/kin.rs` says which, in attributes of the function.
#include "shields.h"

using namespace llvm;

// `sc0 sc1` in an instruction's cache policy.
constexpr int64_t throughEveryCache = 1 | 16;

void loom::writeThrough(MachineFunction &function) {
  if (!function.getFunction().hasFnAttribute("loom-writes-through"))
    return;
  for (MachineBasicBlock &block : function)
    for (MachineInstr &op : block.instrs())
      if (StringRef name = nameOf(op);
          (name.consume_front("GLOBAL_") || name.consume_front("FLAT_") ||
           name.consume_front("SCRATCH_")) &&
          name.starts_with("STORE_"))
        cachePolicyOf(op).setImm(cachePolicyOf(op).getImm() | throughEveryCache);
}

// Two opcodes have moved to where RDNA4 has them. The rest of the encoding is the same.
void loom::moveMedians(MachineFunction &function) {
  if (!function.getFunction().hasFnAttribute("loom-moved-medians"))
    return;
  const TargetInstrInfo &ops = *function.getSubtarget().getInstrInfo();
  for (MachineBasicBlock &block : function)
    for (MachineInstr &op : block.instrs())
      if (StringRef name = nameOf(op); name.consume_front("V_MED3_F"))
        op.setDesc(ops.get(opcodeNamed(function, ("V_MED3_NUM_F" + name + "_gfx12").str())));
}
