// LLVM's analyses, which its C API lacks.
#include "lowering.h"

#include "llvm/Analysis/CycleAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/UniformityAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

LoomKnownBits loomLlvmKnownBits(void *handle) {
  // The layout matters only to pointers.
  static const DataLayout plain;
  auto *value = static_cast<Value *>(handle);
  auto *instruction = dyn_cast<Instruction>(value);
  const DataLayout &layout = instruction ? instruction->getDataLayout() : plain;
  KnownBits known = computeKnownBits(value, layout);
  KnownBits low = known.zextOrTrunc(64);
  return {low.Zero.getZExtValue(), low.One.getZExtValue(), known.countMaxActiveBits(),
          ComputeMaxSignificantBits(value, layout)};
}

void loomLlvmVisitLoopBlocks(void *handle, LoomVisitor visit, void *data) {
  Function &function = *static_cast<Function *>(handle);
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  for (BasicBlock &block : function)
    if (loops.getLoopFor(&block))
      visit(&block, data);
}

void loomLlvmVisitDivergentValues(void *machine, void *handle, LoomVisitor visit, void *data) {
  Function &function = *static_cast<Function *>(handle);
  FunctionAnalysisManager analyses;
  analyses.registerPass([=] { return static_cast<TargetMachine *>(machine)->getTargetIRAnalysis(); });
  analyses.registerPass([] { return PassInstrumentationAnalysis(); });
  analyses.registerPass([] { return DominatorTreeAnalysis(); });
  analyses.registerPass([] { return CycleAnalysis(); });
  analyses.registerPass([] { return UniformityInfoAnalysis(); });
  const UniformityInfo &uniformity = analyses.getResult<UniformityInfoAnalysis>(function);
  auto offer = [&](Value &value) {
    if (uniformity.isDivergent(&value))
      visit(&value, data);
  };
  for_each(function.args(), offer);
  for_each(instructions(function), offer);
}
