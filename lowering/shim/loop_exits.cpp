// Lanes leave a loop at different trips, so a vector register that copies a scalar one within it has
// each lane's own last value. `si-fold-operands` reads the scalar register after the loop instead.
// While that pass runs, each vector register that leaves such a loop passes through a marker.
#include "shields.h"

#include "llvm/CodeGen/MachineDominators.h"
#include "llvm/CodeGen/MachineLoopInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"

using namespace llvm;

void loom::markLoopExits(MachineFunction &function) {
  SmallVector<MachineBasicBlock *> latches;
  for (MachineBasicBlock &block : function)
    if (any_of(block.terminators(), [](MachineInstr &op) { return nameOf(op) == "SI_LOOP"; }))
      latches.push_back(&block);
  if (latches.empty())
    return;

  MachineRegisterInfo &registers = function.getRegInfo();
  auto isVector = [&](Register reg) {
    if (!reg.isVirtual())
      return false;
    StringRef name = registers.getTargetRegisterInfo()->getRegClassName(registers.getRegClass(reg));
    return name.starts_with("V") || name.starts_with("A");
  };
  MachineDominatorTree dominators(function);
  MachineLoopInfo loops(dominators);
  SetVector<MachineOperand *> uses;
  for (MachineBasicBlock *latch : latches)
    if (MachineLoop *loop = loops.getLoopFor(latch))
      for (MachineBasicBlock *block : loop->blocks())
        for (MachineInstr &op : *block)
          for (MachineOperand &result : op.all_defs())
            if (isVector(result.getReg()))
              for (MachineOperand &use : registers.use_nodbg_operands(result.getReg()))
                // Nothing is folded into a phi.
                if (!use.getParent()->isPHI() && !loop->contains(use.getParent()))
                  uses.insert(&use);

  for (MachineOperand *use : uses) {
    MachineInstr &user = *use->getParent();
    Register marked = registers.cloneVirtualRegister(use->getReg());
    addMarker(*user.getParent(), user).addDef(marked).addReg(use->getReg());
    use->setReg(marked);
  }
}
