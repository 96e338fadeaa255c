// Instruction selection and the schedulers take time with the square of a block's length. So a very
// long block is cut into pieces, after the last pass that would join them again. Earlier passes that are
// as slow on it leave it alone.
#include "passes.h"
#include "shields.h"

#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Pass.h"

#include <numeric>

using namespace llvm;

namespace {

// A cut hides the instructions on one side from the scheduler of the other, so ordinary code has none.
constexpr size_t longestWholeBlock = 4096;
// A piece has from once to twice this many instructions.
constexpr size_t shortestPiece = 160;
// Past this the loop vectorizer may take minutes.
constexpr size_t longestVectorizedBlock = 8192;
// Code of this length is several times the size of an instruction cache, whatever its order.
constexpr size_t longestScheduledFunction = 32768;
constexpr StringLiteral wasCut = "loom-cut";

bool isLong(const BasicBlock &block) { return block.size() > longestWholeBlock; }

// For each instruction, how many values of the block live across a cut in front of it.
SmallVector<int> crossings(ArrayRef<Instruction *> ops) {
  DenseMap<const Value *, size_t> lastUses;
  for (auto [index, op] : enumerate(ops))
    for (const Value *operand : op->operand_values())
      lastUses[operand] = index;
  SmallVector<int> counts(ops.size() + 1);
  for (auto [index, op] : enumerate(ops))
    if (size_t last = lastUses.lookup(op); last > index) {
      ++counts[index + 1];
      --counts[last + 1];
    }
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  return counts;
}

// An address folds into its access only if it is computed in the same block.
Value *localAddress(Value *value, Instruction *user, DenseMap<Value *, Value *> &copies,
                    unsigned depth = 6) {
  auto *op = dyn_cast<Instruction>(value);
  if (!op || !isa<GetElementPtrInst, ZExtInst>(op) || depth == 0)
    return value;
  if (Value *known = copies.lookup(op))
    return known;
  if (op->getParent() != user->getParent()) {
    op = op->clone();
    op->insertBefore(user->getIterator());
  }
  if (isa<GetElementPtrInst>(op))
    for (Use &operand : op->operands())
      operand.set(localAddress(operand, op, copies, depth - 1));
  // A copy is complete. To visit it again could give it an operand that stands after it.
  copies[op] = op;
  return copies[value] = op;
}

void localizeAddresses(BasicBlock &block) {
  DenseMap<Value *, Value *> copies;
  for (Instruction &op : block)
    if (isa<GetElementPtrInst, LoadInst, StoreInst>(op))
      for (Use &operand : op.operands())
        if (operand->getType()->isPointerTy() || isa<GetElementPtrInst>(op))
          operand.set(localAddress(operand, &op, copies));
}

// For each integer that leaves its block, AMDGPU's instruction selection searches all that is computed
// from it, in case it is a mask of lanes. So between pieces it goes as a float.
void disguiseCrossings(ArrayRef<Instruction *> ops) {
  for (Instruction *op : ops) {
    Type *type = op->getType();
    if (isa<PHINode>(op) || !(type->isIntegerTy(32) || type->isIntegerTy(64)))
      continue;
    Type *bits = type->isIntegerTy(32) ? Type::getFloatTy(op->getContext())
                                       : Type::getDoubleTy(op->getContext());
    Instruction *disguised = nullptr;
    SmallDenseMap<BasicBlock *, Instruction *> restored;
    for (Use &use : make_early_inc_range(op->uses())) {
      BasicBlock *block = cast<Instruction>(use.getUser())->getParent();
      if (block == op->getParent() || isa<PHINode>(use.getUser()))
        continue;
      if (!disguised)
        disguised = new BitCastInst(op, bits, "", std::next(op->getIterator()));
      Instruction *&own = restored[block];
      if (!own)
        own = new BitCastInst(disguised, type, "", block->getFirstInsertionPt());
      use.set(own);
    }
  }
}

void cut(BasicBlock &block) {
  SmallVector<Instruction *> ops(make_pointer_range(block));
  SmallVector<int> counts = crossings(ops);
  // What must stand at the start of a block stays in the first piece.
  size_t start = 0;
  for (auto [index, op] : enumerate(ops))
    if (isa<PHINode, AllocaInst>(op))
      start = index;
  SmallVector<Instruction *> firsts;
  for (; start + 3 * shortestPiece < ops.size(); firsts.push_back(ops[start])) {
    // A guard may need the instruction that follows a call with no result, such as a trap.
    auto cost = [&](size_t index) {
      bool followsCall = isa<CallInst>(ops[index - 1]) && ops[index - 1]->getType()->isVoidTy();
      return std::pair(followsCall, counts[index]);
    };
    size_t first = start + shortestPiece;
    start = first;
    for (size_t index = first; index < first + shortestPiece; ++index)
      if (cost(index) < cost(start))
        start = index;
  }
  // From the end, each instruction moves once.
  for (Instruction *first : reverse(firsts))
    block.splitBasicBlock(first);
  for (Instruction *first : firsts)
    localizeAddresses(*first->getParent());
  if (block.getModule()->getTargetTriple().isAMDGCN())
    disguiseCrossings(ops);
  block.getParent()->addFnAttr(wasCut);
}

struct Cutting : FunctionPass {
  static inline char ID = 0;
  Cutting() : FunctionPass(ID) {}
  StringRef getPassName() const final { return "Cut very long blocks"; }
  bool runOnFunction(Function &function) final {
    SmallVector<BasicBlock *> blocks;
    for (BasicBlock &block : function)
      if (isLong(block))
        blocks.push_back(&block);
    for (BasicBlock *block : blocks)
      cut(*block);
    return !blocks.empty();
  }
};

// Passes leave out a function that is marked as not to be optimized.
struct Marking : FunctionPass {
  static inline char ID = 0;
  explicit Marking(bool isExempt) : FunctionPass(ID), isExempt(isExempt) {}
  StringRef getPassName() const final { return "Keep a slow pass from very long blocks"; }
  void getAnalysisUsage(AnalysisUsage &usage) const final { usage.setPreservesAll(); }
  bool runOnFunction(Function &function) final {
    if (none_of(function, isLong))
      return false;
    isExempt ? function.addFnAttr(Attribute::OptimizeNone)
             : function.removeFnAttr(Attribute::OptimizeNone);
    return true;
  }
  bool isExempt;
};

} // namespace

SmallVector<Pass *> loom::spareLongBlocks(Pass *pass, StringRef name) {
  if (name == "codegenprepare")
    return {new Marking(true), pass, new Marking(false), new Cutting};
  if (name == "slsr" || name == "nary-reassociate")
    return {new Marking(true), pass, new Marking(false)};
  return {pass};
}

bool loom::isWorthRunning(StringRef pass, Any code) {
  const Function **function = any_cast<const Function *>(&code);
  return !function || pass != "LoopVectorizePass" ||
         none_of(**function, [](const BasicBlock &it) { return it.size() > longestVectorizedBlock; });
}

// Each time that `peephole-opt` or `si-fold-operands` folds a copy, it visits all uses of the source. So
// for those passes each block gets a register of its own for a value from outside.
void loom::partCommonSources(MachineFunction &function) {
  if (!function.getFunction().hasFnAttribute(wasCut))
    return;
  MachineRegisterInfo &registers = function.getRegInfo();
  for (MachineBasicBlock &block : function) {
    DenseMap<Register, Register> own;
    for (MachineInstr &op : make_range(block.getFirstNonPHI(), block.getFirstTerminator()))
      for (MachineOperand &use : op.all_uses()) {
        Register source = use.getReg();
        MachineInstr *origin = source.isVirtual() ? registers.getVRegDef(source) : nullptr;
        if (op.isMetaInstruction() || !origin || origin->getParent() == &block ||
            origin->isMoveImmediate() || origin->isImplicitDef())
          continue;
        Register &copy = own[source];
        if (!copy) {
          copy = registers.cloneVirtualRegister(source);
          addMarker(block, op).addDef(copy).addReg(source);
        }
        use.setReg(copy);
      }
  }
}

// `machine-cse` is as slow, on the constants that each piece repeats.
void loom::skipMerging(MachineFunction &function) { exempt(function, wasCut); }

void loom::keepWrittenOrder(MachineFunction &function) {
  if (function.getFunction().getInstructionCount() > longestScheduledFunction)
    exempt(function, wasCut);
}
