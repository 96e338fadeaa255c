// `si-fold-operands` folds `x | -1` to `x`. Words of wide values and lane masks often become constants
// only there, so no IR shows them all. While that pass runs, each `or` that may meet all ones is
// disguised as an unsigned maximum, which has the same operands and is not folded.
#include "shields.h"

using namespace llvm;
using namespace loom;

namespace {

// Each `or`, and its disguise.
constexpr StringLiteral pairs[][2] = {{"S_OR_B32", "S_MAX_U32"},
                                      {"V_OR_B32_e32", "V_MAX_U32_e32"},
                                      {"V_OR_B32_e64", "V_MAX_U32_e64"}};

// The constants to which a word may fold.
enum Constants : unsigned { None = 0, Zero = 1, Ones = 2, Other = 4, Any = 7 };

class Folds {
public:
  explicit Folds(MachineFunction &function) : registers(function.getRegInfo()) {}

  unsigned of(const MachineOperand &operand) {
    if (operand.isImm())
      return ofWord(operand.getImm()) | (isInt<32>(operand.getImm()) || isUInt<32>(operand.getImm())
                                             ? None
                                             : ofWord(operand.getImm() >> 32));
    if (!operand.isReg() || !operand.getReg().isVirtual())
      return None;
    MachineInstr *op = registers.getUniqueVRegDef(operand.getReg());
    if (!op)
      return None;
    if (op->isRegSequence() && operand.getSubReg())
      for (unsigned at = 1; at < op->getNumOperands(); at += 2)
        if (op->getOperand(at + 1).getImm() == operand.getSubReg())
          return of(op->getOperand(at));
    // Without phis there is no cycle.
    if (auto found = known.find(op); found != known.end())
      return found->second;
    unsigned result = ofResult(*op);
    return known[op] = result;
  }

private:
  static unsigned ofWord(uint32_t word) { return word == 0 ? Zero : word == ~0u ? Ones : Other; }

  unsigned ofResult(MachineInstr &op) {
    StringRef name = nameOf(op);
    auto has = [&](std::initializer_list<StringRef> words) {
      return any_of(words, [&](StringRef word) { return name.contains(word); });
    };
    bool isMove = op.isCopy() || op.isRegSequence() ||
                  has({"_MOV_B", "_READFIRSTLANE_", "_READLANE_", "_CNDMASK_", "_ACCVGPR_"});
    if (!isMove && !has({"AND", "OR", "_NOT_", "_LSH", "_ASH"}))
      return None;
    unsigned some = None;
    bool isAll = true;
    for (auto [at, operand] : enumerate(op.explicit_uses())) {
      if (operand.isImm() && (op.isRegSequence() || (has({"_CNDMASK_"}) && at % 2 == 0)))
        continue;
      unsigned own = of(operand);
      some |= own;
      isAll &= own != None;
    }
    if (isMove)
      // The upper word of a 64-bit constant repeats the sign of a short one.
      return some & Other && has({"_B64"}) ? Any : some;
    return isAll ? Any : some & (has({"_AND_"}) ? Zero : has({"_OR_"}) ? Ones : None);
  }

  const MachineRegisterInfo &registers;
  DenseMap<MachineInstr *, unsigned> known;
};

void swapOrs(MachineFunction &function, bool restores) {
  const TargetInstrInfo &ops = *function.getSubtarget().getInstrInfo();
  Folds folds(function);
  SmallVector<std::pair<MachineInstr *, StringRef>> swaps;
  for (MachineBasicBlock &block : function)
    for (MachineInstr &op : block)
      for (auto &pair : pairs)
        if (nameOf(op) == pair[restores] &&
            (restores ? op.getFlag(shieldFlag)
                      : (folds.of(op.getOperand(1)) | folds.of(op.getOperand(2))) & Ones))
          swaps.push_back({&op, pair[!restores]});
  for (auto [op, name] : swaps) {
    op->setDesc(ops.get(opcodeNamed(function, name)));
    restores ? op->clearFlag(shieldFlag) : op->setFlag(shieldFlag);
  }
}

} // namespace

void loom::disguiseOrs(MachineFunction &function) { swapOrs(function, false); }
void loom::restoreOrs(MachineFunction &function) { swapOrs(function, true); }
