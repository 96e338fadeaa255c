// Lanes do not depend on one another, so a loop over them is marked as parallel. LLVM 22 then also
// forgets the dependences within one trip, and its vectorizer joins strided accesses into one wide
// access across a store that they depend on. This pass runs just before the vectorizer, and takes the
// mark from each loop where that could happen. Such a loop is vectorized only on LLVM's own proof.
#include "passes.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/LoopIterator.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/DataLayout.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace {

// Whether the access may be one field of a record, with a record for each trip.
bool mayBeField(Instruction &access, Loop &loop, ScalarEvolution &evolution) {
  const SCEV *address = evolution.getSCEV(getLoadStorePointerOperand(&access));
  if (evolution.isLoopInvariant(address, &loop))
    return false;
  auto *progression = dyn_cast<SCEVAddRecExpr>(address);
  auto *step =
      progression ? dyn_cast<SCEVConstant>(progression->getStepRecurrence(evolution)) : nullptr;
  TypeSize size = access.getDataLayout().getTypeAllocSize(getLoadStoreType(&access));
  return !step || step->getAPInt().abs() != size.getKnownMinValue();
}

bool mayReorder(Loop &loop, LoopInfo &loops, ScalarEvolution &evolution, BatchAAResults &aliases) {
  LoopBlocksRPO blocks(&loop);
  blocks.perform(&loops);
  SmallVector<Instruction *> accesses;
  for (BasicBlock *block : blocks)
    for (Instruction &access : *block)
      if (isa<LoadInst, StoreInst>(access))
        accesses.push_back(&access);

  // A load may move up to the first of its group, and a store down to the last.
  auto crosses = [&](Instruction *moved, ArrayRef<Instruction *> passed) {
    return any_of(passed, [&](Instruction *other) {
      return (isa<StoreInst>(moved) || isa<StoreInst>(other)) &&
             !aliases.isNoAlias(MemoryLocation::get(moved), MemoryLocation::get(other));
    });
  };
  using Group = std::pair<const SCEV *, Type *>;
  DenseMap<Group, SmallVector<size_t>> loads, stores;
  for (auto [position, access] : enumerate(accesses))
    if (!getLoadStoreType(access)->isVectorTy() && mayBeField(*access, loop, evolution)) {
      const SCEV *address = evolution.getSCEV(getLoadStorePointerOperand(access));
      Type *bits = IntegerType::get(
          access->getContext(),
          access->getDataLayout().getTypeAllocSizeInBits(getLoadStoreType(access)));
      auto &groups = isa<LoadInst>(access) ? loads : stores;
      groups[{evolution.getPointerBase(address), bits}].push_back(position);
    }
  ArrayRef<Instruction *> all = accesses;
  for (auto &[_, members] : loads)
    for (size_t member : members)
      if (crosses(all[member], all.take_front(member).drop_front(members.front())))
        return true;
  for (auto &[_, members] : stores)
    for (size_t member : members)
      if (crosses(all[member], all.take_front(members.back() + 1).drop_front(member + 1)))
        return true;
  return false;
}

} // namespace

PreservedAnalyses loom::KeepAccessOrder::run(Function &function,
                                             FunctionAnalysisManager &analyses) {
  LoopInfo &loops = analyses.getResult<LoopAnalysis>(function);
  ScalarEvolution &evolution = analyses.getResult<ScalarEvolutionAnalysis>(function);
  BatchAAResults aliases(analyses.getResult<AAManager>(function));
  bool hasChanged = false;
  for (Loop *loop : loops.getLoopsInPreorder())
    if (loop->isInnermost() && loop->isAnnotatedParallel() &&
        mayReorder(*loop, loops, evolution, aliases)) {
      loop->setLoopID(makePostTransformationMetadata(function.getContext(), loop->getLoopID(),
                                                     {"llvm.loop.parallel_accesses"}, {}));
      hasChanged = true;
    }
  if (!hasChanged)
    return PreservedAnalyses::all();
  PreservedAnalyses preserved;
  preserved.preserveSet<CFGAnalyses>();
  return preserved;
}
