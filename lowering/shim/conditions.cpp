// `si-pre-emit-peephole` removes the `s_and` between a vector comparison and a branch, even when a
// scalar select reads the condition bit that it sets. Each such `s_and` is followed with a marker that
// hides it and emits no code.
#include "shields.h"

#include "llvm/CodeGen/TargetRegisterInfo.h"

using namespace llvm;

void loom::keepConditionBits(MachineFunction &function) {
  const TargetInstrInfo &ops = *function.getSubtarget().getInstrInfo();
  const TargetRegisterInfo &registers = *function.getSubtarget().getRegisterInfo();
  auto setsLive = [&](MachineInstr &op, StringRef name) {
    return any_of(op.all_defs(), [&](MachineOperand &result) {
      return !result.isDead() && StringRef(registers.getName(result.getReg())).starts_with(name);
    });
  };
  for (MachineBasicBlock &block : function)
    for (MachineInstr &op : block)
      if (nameOf(op).starts_with("S_AND_B") && setsLive(op, "VCC") && setsLive(op, "SCC")) {
        Register mask = op.getOperand(0).getReg();
        BuildMI(block, std::next(op.getIterator()), op.getDebugLoc(), ops.get(TargetOpcode::KILL), mask)
            .addReg(mask);
      }
}
