// Where branches join, a block starts by switching lanes back on. Scalar registers are allocated first,
// which can put scalar instructions ahead of that. The allocator of vector registers puts its copies and
// spills after the block's prologue, but takes the first such instruction for the prologue's end, and so
// they miss the lanes that are still off. It does pass over those that are flagged as splits.
#include "shields.h"

#include "llvm/CodeGen/TargetRegisterInfo.h"

using namespace llvm;

void loom::extendPrologues(MachineFunction &function) {
  const TargetInstrInfo &ops = *function.getSubtarget().getInstrInfo();
  const TargetRegisterInfo &registers = *function.getSubtarget().getRegisterInfo();
  auto isNamed = [&](const MachineOperand &operand, StringRef name) {
    return operand.isReg() && operand.getReg().isPhysical() &&
           StringRef(registers.getName(operand.getReg())).starts_with(name);
  };
  auto restoresLanes = [&](const MachineInstr &op) {
    return nameOf(op).starts_with("S_OR_") &&
           any_of(op.all_defs(), [&](const MachineOperand &result) { return isNamed(result, "EXEC"); });
  };
  auto isScalar = [&](const MachineInstr &op) {
    return !nameOf(op).starts_with("V_") && op.getNumOperands() > 0 &&
           (isNamed(op.getOperand(0), "SGPR") || isNamed(op.getOperand(0), "VCC"));
  };
  for (MachineBasicBlock &block : function) {
    SmallVector<MachineInstr *> ahead;
    for (MachineInstr &op : instructionsWithoutDebug(block.begin(), block.getFirstTerminator())) {
      if (restoresLanes(op))
        while (!ahead.empty())
          ahead.pop_back_val()->setFlag(MachineInstr::LRSplit);
      else if (ops.isBasicBlockPrologue(op))
        continue;
      else if (isScalar(op))
        ahead.push_back(&op);
      else
        break;
    }
  }
}
