// Instruction selection sees one block at a time. It uses the form "scalar base + 32-bit lane offset
// + immediate" only if that whole sum stands in the block of the access, but hoisting and CSE move
// parts of it away, which leaves a 64-bit vector add and two registers for each address. This pass
// runs last and writes the sum out again next to each access.
#include "passes.h"

#include "llvm/Analysis/UniformityAnalysis.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/AMDGPUAddrSpace.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {

struct Address {
  Value *base = nullptr;
  SmallVector<Value *, 2> shared;
  // The narrow value that the one offset which differs between lanes is extended from.
  Value *own = nullptr;
  int64_t constant = 0;
};

std::optional<Address> split(Value *pointer, const UniformityInfo &uniformity) {
  Address address{pointer, {}};
  for (Value *inner, *offset; match(address.base, m_PtrAdd(m_Value(inner), m_Value(offset)));) {
    Value *narrow;
    if (auto *constant = dyn_cast<ConstantInt>(offset))
      address.constant += constant->getSExtValue();
    else if (uniformity.isUniform(offset))
      address.shared.push_back(offset);
    else if (!address.own && match(offset, m_ZExt(m_Value(narrow))) &&
             narrow->getType()->getIntegerBitWidth() <= 32)
      address.own = narrow;
    else
      return std::nullopt;
    address.base = inner;
  }
  if (address.base == pointer || !uniformity.isUniform(address.base))
    return std::nullopt;
  return address;
}

// Builds the sums of one block, each once.
class Sums {
public:
  Value *build(const Address &address, Instruction *access) {
    IRBuilder<> builder(access);
    Value *pointer = address.base, *narrow;
    for (Value *offset : reverse(address.shared))
      pointer = add(builder, pointer, match(offset, m_ZExt(m_Value(narrow))) ? narrow : offset);
    if (address.own)
      pointer = add(builder, pointer, address.own);
    return address.constant ? add(builder, pointer, builder.getInt64(address.constant)) : pointer;
  }

private:
  Value *add(IRBuilder<> &builder, Value *pointer, Value *offset) {
    Value *&sum = sums[{pointer, offset}];
    if (!sum)
      sum = builder.CreatePtrAdd(pointer, builder.CreateZExt(offset, builder.getInt64Ty()));
    return sum;
  }

  DenseMap<std::pair<Value *, Value *>, Value *> sums;
};

Use *globalPointerOf(Instruction &access) {
  if (!isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst>(access))
    return nullptr;
  Use &pointer = access.getOperandUse(isa<StoreInst>(access) ? 1 : 0);
  unsigned space = pointer->getType()->getPointerAddressSpace();
  bool isGlobal = space == AMDGPUAS::GLOBAL_ADDRESS || space == AMDGPUAS::CONSTANT_ADDRESS;
  return isGlobal ? &pointer : nullptr;
}

} // namespace

PreservedAnalyses loom::LocalizeAddresses::run(Function &function,
                                               FunctionAnalysisManager &analyses) {
  const UniformityInfo &uniformity = analyses.getResult<UniformityInfoAnalysis>(function);
  SmallVector<WeakTrackingVH> replaced;
  for (BasicBlock &block : function) {
    Sums sums;
    for (Instruction &access : block)
      if (Use *pointer = globalPointerOf(access))
        if (std::optional<Address> address = split(*pointer, uniformity)) {
          replaced.push_back(pointer->get());
          pointer->set(sums.build(*address, &access));
        }
  }
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(replaced);
  PreservedAnalyses preserved;
  preserved.preserveSet<CFGAnalyses>();
  return preserved;
}
