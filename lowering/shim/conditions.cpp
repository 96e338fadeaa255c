// `si-pre-emit-peephole` removes the `s_and` between a vector comparison and a branch, even when a
// scalar select reads the condition bit that it sets. This pass runs just before that one, and follows
// each such `s_and` with a marker that hides it and emits no code.
#include "passes.h"

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

using namespace llvm;

namespace {

struct KeepConditionBits : MachineFunctionPass {
  static inline char ID = 0;
  KeepConditionBits() : MachineFunctionPass(ID) {}
  StringRef getPassName() const final { return "Keep the condition bits that selects read"; }

  bool runOnMachineFunction(MachineFunction &function) final {
    // LLVM does not install the target's own headers, so its ops and registers go by name.
    const TargetInstrInfo &ops = *function.getSubtarget().getInstrInfo();
    const TargetRegisterInfo &registers = *function.getSubtarget().getRegisterInfo();
    auto setsLive = [&](MachineInstr &op, StringRef name) {
      return any_of(op.all_defs(), [&](MachineOperand &result) {
        return !result.isDead() && StringRef(registers.getName(result.getReg())).starts_with(name);
      });
    };
    bool hasChanged = false;
    for (MachineBasicBlock &block : function)
      for (MachineInstr &op : block)
        if (ops.getName(op.getOpcode()).starts_with("S_AND_B") && setsLive(op, "VCC") &&
            setsLive(op, "SCC")) {
          Register mask = op.getOperand(0).getReg();
          BuildMI(block, std::next(op.getIterator()), op.getDebugLoc(), ops.get(TargetOpcode::KILL),
                  mask)
              .addReg(mask);
          hasChanged = true;
        }
    return hasChanged;
  }
};

} // namespace

Pass *loom::createShield(StringRef pass) {
  return pass == "si-pre-emit-peephole" ? new KeepConditionBits : nullptr;
}
