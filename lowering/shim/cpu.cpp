// What the CPU target cannot say in structured control flow. The C API has no distinct metadata, and
// cannot take an edge from a phi.
#include "lowering.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace {

// Lanes are unordered between collectives, so only an atomic or volatile access ties their order.
bool isOrdered(const Instruction &access) { return access.isAtomic() || access.isVolatile(); }

void markParallel(Loop &loop) {
  LLVMContext &context = loop.getHeader()->getContext();
  MDNode *group = MDNode::getDistinct(context, {});
  for (BasicBlock *block : loop.blocks())
    for (Instruction &access : *block)
      if (access.mayReadOrWriteMemory() && !isOrdered(access))
        access.setMetadata(LLVMContext::MD_access_group, group);
  // Unrolled before it is vectorized, a short loop would stay scalar.
  Metadata *hints[] = {
      nullptr,
      MDNode::get(context, {MDString::get(context, "llvm.loop.parallel_accesses"), group}),
      MDNode::get(context, MDString::get(context, "llvm.loop.unroll.disable"))};
  MDNode *id = MDNode::getDistinct(context, hints);
  id->replaceOperandWith(0, id);
  loop.setLoopID(id);
}

SmallVector<CallInst *> callsTo(Function *callee, Function &caller) {
  SmallVector<CallInst *> calls;
  for (User *user : callee->users())
    if (cast<CallInst>(user)->getFunction() == &caller)
      calls.push_back(cast<CallInst>(user));
  return calls;
}

void markLaneLoops(Function *marker, Function &function) {
  SmallVector<CallInst *> calls = callsTo(marker, function);
  if (calls.empty())
    return;
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  for (CallInst *call : calls) {
    Loop *loop = loops.getLoopFor(call->getParent());
    call->eraseFromParent();
    if (loop)
      markParallel(*loop);
  }
}

void returnFaults(Function *marker) {
  while (!marker->use_empty()) {
    auto *call = cast<CallInst>(marker->user_back());
    BasicBlock *block = call->getParent();
    Value *message = call->getArgOperand(0);
    changeToUnreachable(call);
    block->getTerminator()->eraseFromParent();
    ReturnInst::Create(block->getContext(), message, block);
  }
}

} // namespace

void loomResolveCpuMarkers(void *handle, const char *lanes, const char *fault) {
  Module &module = *static_cast<Module *>(handle);
  if (Function *marker = module.getFunction(lanes)) {
    for (Function &function : module)
      markLaneLoops(marker, function);
    marker->eraseFromParent();
  }
  if (Function *marker = module.getFunction(fault)) {
    returnFaults(marker);
    marker->eraseFromParent();
  }
}
