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

// With `si-load-store-opt` left out, the two addresses of such an access are neighbours.
void loom::partTwoAddresses(MachineFunction &function) {
  if (!function.getFunction().hasFnAttribute("loom-single-addresses"))
    return;
  const TargetInstrInfo &ops = *function.getSubtarget().getInstrInfo();
  // Leaves the operands that an access of one address has.
  auto change = [&](MachineInstr &op, StringRef name, int64_t bytes, ArrayRef<unsigned> dropped) {
    for (unsigned index : dropped)
      op.removeOperand(index);
    op.setDesc(ops.get(opcodeNamed(function, name)));
    op.getOperand(2).setImm(op.getOperand(2).getImm() * bytes);
  };
  for (MachineBasicBlock &block : function)
    for (MachineInstr &op : block.instrs()) {
      StringRef name = nameOf(op);
      bool isWide = name.contains("_B64");
      int64_t bytes = isWide ? 8 : 4;
      if (name.starts_with("DS_READ2_")) {
        change(op, isWide ? "DS_READ_B128_gfx9" : "DS_READ_B64_gfx9", bytes, {3});
      } else if (name.starts_with("DS_WRITE2_")) {
        MachineInstr *first = function.CloneMachineInstr(&op);
        block.insert(op.getIterator(), first);
        first->clearKillInfo();
        StringRef single = isWide ? "DS_WRITE_B64_gfx9" : "DS_WRITE_B32_gfx9";
        change(*first, single, bytes, {4, 2});
        change(op, single, bytes, {3, 1});
      }
    }
}
