// A loop that loads in one trip what it uses in the next, or after a barrier, does so to hide the
// load's latency. The scheduler would move such a load to the end of its block, where it costs the
// fewest registers and hides nothing. This pass puts a scheduling barrier after it.
#include "passes.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/AMDGPUAddrSpace.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {

// Whether an instruction before `end`, in the same block, needs the loaded value to have arrived.
bool isNeededBefore(LoadInst *load, Instruction *end) {
  SmallSetVector<Instruction *, 8> copies;
  copies.insert(load);
  for (size_t next = 0; next < copies.size(); ++next)
    for (User *user : copies[next]->users()) {
      auto *use = cast<Instruction>(user);
      if (isa<PHINode>(use) || use->getParent() != end->getParent() || !use->comesBefore(end))
        continue;
      if (!isa<BitCastInst, ShuffleVectorInst, ExtractElementInst, InsertElementInst>(use))
        return true;
      copies.insert(use);
    }
  return false;
}

bool isCompute(Instruction &instruction) {
  auto *call = dyn_cast<IntrinsicInst>(&instruction);
  return call ? !call->getType()->isVoidTy() : instruction.getType()->isFPOrFPVectorTy() &&
                                                   isa<BinaryOperator>(instruction);
}

} // namespace

PreservedAnalyses loom::PinPrefetches::run(Function &function, FunctionAnalysisManager &analyses) {
  LoopInfo &loops = analyses.getResult<LoopAnalysis>(function);
  for (BasicBlock &block : function) {
    if (!loops.getLoopFor(&block))
      continue;
    // From the end, so that one barrier serves all the loads of a stretch between two others.
    Instruction *end = block.getTerminator();
    bool hasWorkToHideBehind = false;
    for (Instruction &instruction : reverse(block)) {
      auto *load = dyn_cast<LoadInst>(&instruction);
      if (match(&instruction, m_Intrinsic<Intrinsic::amdgcn_s_barrier>())) {
        end = &instruction;
        hasWorkToHideBehind = false;
      } else if (isCompute(instruction)) {
        hasWorkToHideBehind = true;
      } else if (load && hasWorkToHideBehind &&
                 load->getPointerAddressSpace() == AMDGPUAS::GLOBAL_ADDRESS &&
                 !isNeededBefore(load, end)) {
        IRBuilder<> builder(load->getNextNode());
        builder.CreateIntrinsic(Intrinsic::amdgcn_sched_barrier, {builder.getInt32(0)});
        hasWorkToHideBehind = false;
      }
    }
  }
  PreservedAnalyses preserved;
  preserved.preserveSet<CFGAnalyses>();
  return preserved;
}
