// LLVM 22 selects `fptrunc (fmul a, b)` to half as `v_fma_mixlo_f16 a, b, 0`, and -0 + 0 is +0.
// With -0 as the addend the instruction is right, and still the only one. The optimizer would turn
// that back into a product, so this pass must come after it.
#include "passes.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;

namespace {

// Whether instruction selection may see through this, and so find a product under a narrowing.
bool isTransparent(Instruction *instruction) {
  using namespace PatternMatch;
  if (auto *phi = dyn_cast<PHINode>(instruction))
    return phi->hasConstantValue();
  return isa<ExtractElementInst, InsertElementInst, ShuffleVectorInst, SelectInst, FreezeInst,
             BitCastInst, UnaryOperator>(instruction) ||
         match(instruction, m_CopySign(m_Value(), m_Value()));
}

// A quotient by a power of two is selected as a product.
bool mayBeProduct(Instruction *instruction) {
  return instruction->getOpcode() == Instruction::FMul ||
         (instruction->getOpcode() == Instruction::FDiv &&
          isa<Constant>(instruction->getOperand(1)));
}

Value *keepingSign(Instruction *product) {
  IRBuilder<> builder(product);
  Type *type = product->getType();
  Value *first = product->getOperand(0), *second = product->getOperand(1);
  if (product->getOpcode() == Instruction::FDiv) {
    if (!cast<Constant>(second)->hasExactInverseFP())
      return builder.CreateArithmeticFence(builder.Insert(product->clone()), type);
    second = builder.CreateFDiv(ConstantFP::get(type, 1.0), second);
  }
  return builder.CreateFMA(first, second, ConstantFP::getNegativeZero(type));
}

} // namespace

PreservedAnalyses loom::KeepZeroSigns::run(Function &function, FunctionAnalysisManager &) {
  SmallSetVector<Value *, 32> narrowed;
  for (Instruction &instruction : instructions(function))
    if (isa<FPTruncInst>(instruction) && instruction.getType()->getScalarType()->is16bitFPTy())
      narrowed.insert(instruction.getOperand(0));

  SmallVector<Instruction *> products;
  for (size_t next = 0; next < narrowed.size(); ++next) {
    auto *source = dyn_cast<Instruction>(narrowed[next]);
    if (source && isTransparent(source))
      narrowed.insert(source->value_op_begin(), source->value_op_end());
    else if (source && mayBeProduct(source) && !source->hasNoSignedZeros())
      products.push_back(source);
  }

  for (Instruction *product : products) {
    product->replaceAllUsesWith(keepingSign(product));
    product->eraseFromParent();
  }
  return products.empty() ? PreservedAnalyses::all() : PreservedAnalyses::none();
}
