// When `structurizecfg` structures a branch, it hoists a free op that only feeds the join out of the
// `else` block. If there are more ways to the join, as with a switch, some lanes get another arm's
// value. Earlier passes of the code generator make such ops too. So while that pass runs, each op that
// a join reads from its arm passes through a `freeze`, whose operand ties it to the arm.
#include "shields.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

static constexpr StringLiteral tie = "loom.tie";

void loom::tieOpsToArms(Function &function) {
  for (BasicBlock &join : function)
    for (PHINode &phi : join.phis())
      for (BasicBlock *arm : phi.blocks()) {
        auto *op = dyn_cast<Instruction>(phi.getIncomingValueForBlock(arm));
        if (op && op->getParent() == arm && !isa<PHINode>(op) && !op->getName().starts_with(tie))
          phi.setIncomingValueForBlock(arm, new FreezeInst(op, tie, arm->getTerminator()->getIterator()));
      }
}

void loom::untieOps(Function &function) {
  for (Instruction &op : make_early_inc_range(instructions(function)))
    if (isa<FreezeInst>(op) && op.getName().starts_with(tie)) {
      op.replaceAllUsesWith(op.getOperand(0));
      op.eraseFromParent();
    }
}
