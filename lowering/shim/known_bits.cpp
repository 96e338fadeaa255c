// What LLVM's own analysis knows of an integer.
#include "lowering.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/KnownBits.h"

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
