// Scalar registers are spilled to the lanes of vector registers, their *holders*. Those have an
// allocator of their own, which has at most ten registers to give.
#include "shields.h"

#include "llvm/ADT/SCCIterator.h"
#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"

using namespace llvm;

namespace {

bool isHolder(const TargetRegisterInfo &target, const MachineRegisterInfo &registers, Register it) {
  return is_contained(target.getVRegFlagsOfReg(it, registers.getMF()), "WWM_REG");
}

// A holder's life starts just before its first use, even in a loop. A lane that one trip leaves for
// the next then seems to be dead, and another holder may get the register meanwhile.
struct Hoisting : MachineFunctionPass {
  static inline char ID = 0;
  Hoisting() : MachineFunctionPass(ID) {}
  StringRef getPassName() const final { return "Start the holders of lanes ahead of all loops"; }
  void getAnalysisUsage(AnalysisUsage &usage) const final {
    usage.addRequired<LiveIntervalsWrapperPass>();
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(MachineFunction &function) final {
    const TargetRegisterInfo &target = *function.getSubtarget().getRegisterInfo();
    SmallVector<MachineInstr *> starts;
    for (auto blocks = scc_begin(&function); !blocks.isAtEnd(); ++blocks)
      if (blocks.hasCycle())
        for (MachineBasicBlock *block : *blocks)
          for (MachineInstr &op : *block)
            if (op.isImplicitDef() && op.getOperand(0).getReg().isVirtual() &&
                isHolder(target, function.getRegInfo(), op.getOperand(0).getReg()))
              starts.push_back(&op);
    LiveIntervals &intervals = getAnalysis<LiveIntervalsWrapperPass>().getLIS();
    MachineBasicBlock &entry = function.front();
    for (MachineInstr *op : starts) {
      Register holder = op->getOperand(0).getReg();
      intervals.removeInterval(holder);
      intervals.RemoveMachineInstrFromMaps(*op);
      entry.splice(entry.getFirstTerminator(), op->getParent(), op);
      intervals.InsertMachineInstrInMaps(*op);
      intervals.createAndComputeVirtRegInterval(holder);
    }
    return !starts.empty();
  }
};

} // namespace

// The greedy allocator splits a holder's life by a copy. If that starts a block, it later spills the
// copy's source behind the copy, where it is dead. The basic allocator never splits.
SmallVector<Pass *> loom::allocateLaneHolders() {
  return {new Hoisting, createBasicRegisterAllocator(isHolder)};
}
