// LLVM adds a condition to a uniform number as a carry, which `finalize-isel` takes to be set if any bit
// of the condition's lane mask is. But logic on two masks can set the bits of lanes that are not active.
#include "shields.h"

#include "llvm/CodeGen/TargetRegisterInfo.h"

using namespace llvm;

static bool takesCarry(const MachineInstr &op) {
  return loom::nameOf(op) == "S_ADD_CO_PSEUDO" || loom::nameOf(op) == "S_SUB_CO_PSEUDO";
}

// These set all bits alike.
static bool givesCarry(const MachineInstr &op) {
  return takesCarry(op) || loom::nameOf(op) == "S_UADDO_PSEUDO" ||
         loom::nameOf(op) == "S_USUBO_PSEUDO";
}

static Register activeLanes(const TargetRegisterInfo &names, bool isWide) {
  for (unsigned number = 1; number < names.getNumRegs(); ++number)
    if (StringRef(names.getName(number)) == (isWide ? "EXEC" : "EXEC_LO"))
      return number;
  report_fatal_error("the target has no mask of active lanes");
}

void loom::maskCarries(MachineFunction &function) {
  const TargetSubtargetInfo &subtarget = function.getSubtarget();
  const TargetRegisterInfo &names = *subtarget.getRegisterInfo();
  MachineRegisterInfo &registers = function.getRegInfo();
  for (MachineBasicBlock &block : function)
    for (MachineInstr &op : make_filter_range(block, takesCarry)) {
      MachineOperand &carry = op.getOperand(4);
      if (!carry.isReg() || givesCarry(*registers.getVRegDef(carry.getReg())))
        continue;
      // One in a vector register is read from an active lane.
      const TargetRegisterClass *kind = registers.getRegClass(carry.getReg());
      if (!StringRef(names.getRegClassName(kind)).starts_with("S"))
        continue;
      bool isWide = subtarget.checkFeatures("+wavefrontsize64");
      unsigned opcode = opcodeNamed(function, isWide ? "S_AND_B64" : "S_AND_B32");
      Register masked = registers.createVirtualRegister(kind);
      BuildMI(block, op, op.getDebugLoc(), subtarget.getInstrInfo()->get(opcode), masked)
          .add(carry)
          .addReg(activeLanes(names, isWide));
      carry.setReg(masked);
      carry.setSubReg(0);
    }
}
