// A matrix instruction goes on running while later ones issue, and the hardware does not hold back all
// that need its registers. `post-RA-hazard-rec` must pad those, and overlooks some. They are padded here.
#include "shields.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSchedule.h"

using namespace llvm;
using namespace loom;

namespace {

struct Hazard {
  // How many slots must pass after the matrix instruction.
  int slots;
  function_ref<int(const MachineInstr &)> slotsOf;
  function_ref<bool(const MachineInstr &)> mustWait;
  // Adds one idle slot in front of an instruction.
  function_ref<void(MachineInstr &)> idle;
};

// Pads the first instruction that comes too early, on each path from `product`.
void pad(MachineInstr &product, const Hazard &hazard) {
  struct Path {
    MachineBasicBlock *block;
    MachineBasicBlock::iterator start;
    int left;
  };
  SmallVector<Path> paths{{product.getParent(), std::next(MachineBasicBlock::iterator(product)), hazard.slots}};
  DenseMap<MachineBasicBlock *, int> mostLeft;
  while (!paths.empty()) {
    auto [block, op, left] = paths.pop_back_val();
    for (; left > 0 && op != block->end(); left -= hazard.slotsOf(*op++))
      if (hazard.mustWait(*op))
        for (; left > 0; --left)
          hazard.idle(*op);
    for (MachineBasicBlock *next : block->successors())
      if (left > mostLeft[next]) {
        mostLeft[next] = left;
        paths.push_back({next, next->begin(), left});
      }
  }
}

MachineInstrBuilder addBefore(MachineInstr &op, StringRef name) {
  const MachineFunction &function = *op.getMF();
  const TargetInstrInfo &ops = *function.getSubtarget().getInstrInfo();
  return BuildMI(*op.getParent(), op, op.getDebugLoc(), ops.get(opcodeNamed(function, name)));
}

// The name without the suffixes that say which registers it uses.
StringRef kindOf(const MachineInstr &op) { return nameOf(op).take_until(isLower); }

} // namespace

// A sum is forwarded only from one instruction to another of the same kind.
void loom::padMixedProducts(MachineFunction &function) {
  if (!function.getSubtarget().checkFeatures("+mai-insts"))
    return;
  TargetSchedModel model;
  model.init(&function.getSubtarget());
  auto isProduct = [](const MachineInstr &op) { return nameOf(op).starts_with("V_MFMA_"); };
  auto slotsOf = [](const MachineInstr &op) -> int {
    if (nameOf(op) == "S_NOP")
      return op.getOperand(0).getImm() + 1;
    return !op.isMetaInstruction() && !op.isInlineAsm();
  };
  auto idle = [](MachineInstr &op) {
    MachineInstr *last = op.getPrevNode();
    if (last && nameOf(*last) == "S_NOP" && last->getOperand(0).getImm() < 7)
      last->getOperand(0).setImm(last->getOperand(0).getImm() + 1);
    else
      addBefore(op, "S_NOP").addImm(0);
  };
  for (MachineBasicBlock &block : function)
    for (MachineInstr &product : make_filter_range(block, isProduct)) {
      auto mustWait = [&](const MachineInstr &op) {
        if (!isProduct(op) || kindOf(op) == kindOf(product))
          return false;
        const MachineOperand &sum = op.getOperand(3);
        return sum.isReg() && sum.getReg() == product.getOperand(0).getReg();
      };
      // The latency counts passes. No processor needs more than two slots beyond them.
      pad(product, {int(model.computeInstrLatency(&product)) + 2, slotsOf, mustWait, idle});
    }
}

// LLVM overlooks transcendental instructions, the results of dual ones, and writes to the old sum. It
// also gives gfx1251, whose products take twice as long, the slots of gfx1250.
void loom::padAfterProducts(MachineFunction &function) {
  int slots = function.getFunction().getFnAttributeAsParsedInteger("loom-product-slots");
  if (!slots)
    return;
  const TargetRegisterInfo *registers = function.getSubtarget().getRegisterInfo();
  auto isProduct = [](const MachineInstr &op) { return nameOf(op).starts_with("V_WMMA_"); };
  auto isVector = [](const MachineInstr &op) -> int { return nameOf(op).starts_with("V_"); };
  auto idle = [](MachineInstr &op) { addBefore(op, "V_NOP_e32"); };
  for (MachineBasicBlock &block : function)
    for (MachineInstr &product : make_filter_range(block, isProduct)) {
      auto mustWait = [&](const MachineInstr &op) {
        auto isWritten = [&](const MachineOperand &operand) {
          return operand.isReg() && op.modifiesRegister(operand.getReg(), registers);
        };
        return isVector(op) && !isProduct(op) &&
               (op.readsRegister(product.getOperand(0).getReg(), registers) ||
                any_of(product.explicit_operands(), isWritten));
      };
      pad(product, {slots, isVector, mustWait, idle});
      // The two factors are the first registers that a product reads.
      auto multipliesSum = [&](const MachineInstr &op) {
        if (!isProduct(op))
          return false;
        auto read = make_filter_range(op.explicit_uses(), [](auto &it) { return it.isReg(); });
        return any_of(make_range(read.begin(), std::next(read.begin(), 2)), [&](auto &factor) {
          return registers->regsOverlap(factor.getReg(), product.getOperand(0).getReg());
        });
      };
      pad(product, {slots + 1, isVector, multipliesSum, idle});
    }
}
