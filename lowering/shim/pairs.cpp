// On gfx11, two instructions that issue as a pair can read a register before it is written, if their
// first or their second sources are both even or both odd. `gcn-create-vopd` pairs such neighbours
// all the same. So one's operands are exchanged, or else a marker stands between them while it runs.
#include "shields.h"

#include "llvm/CodeGen/TargetRegisterInfo.h"

using namespace llvm;
using namespace loom;

namespace {

// Whether the source is an odd vector register or an even one. Nothing if it is neither.
std::optional<bool> parity(const MachineInstr &op, unsigned source) {
  unsigned at = op.getNumExplicitDefs() + source;
  if (at >= op.getNumExplicitOperands() || !op.getOperand(at).isReg())
    return {};
  const TargetRegisterInfo &registers = *op.getMF()->getSubtarget().getRegisterInfo();
  Register reg = op.getOperand(at).getReg();
  if (!StringRef(registers.getName(reg)).starts_with("VGPR"))
    return {};
  return registers.getEncodingValue(reg) & 1;
}

bool clash(const MachineInstr &first, const MachineInstr &second) {
  return any_of(seq(0u, 2u), [&](unsigned source) {
    return parity(first, source) && parity(first, source) == parity(second, source);
  });
}

bool mayPair(const MachineInstr &op) {
  StringRef name = nameOf(op);
  return name.starts_with("V_FMAAK_") || name.starts_with("V_FMAMK_") ||
         (name.starts_with("V_") && name.ends_with("_e32") && !name.starts_with("V_CMP"));
}

} // namespace

void loom::partLikePairs(MachineFunction &function) {
  if (!function.getSubtarget().checkFeatures("+gfx11"))
    return;
  const TargetInstrInfo &ops = *function.getSubtarget().getInstrInfo();
  for (MachineBasicBlock &block : function) {
    MachineInstr *last = nullptr;
    for (MachineInstr &op : instructionsWithoutDebug(block.begin(), block.end())) {
      MachineInstr *first = std::exchange(last, mayPair(op) ? &op : nullptr);
      if (!first || !last || !clash(*first, op))
        continue;
      bool mayExchange = op.isCommutable() && parity(op, 0) && parity(op, 1) &&
                         parity(op, 0) != parity(op, 1) && !nameOf(op).contains("SH");
      if (mayExchange && ops.commuteInstruction(op) && !clash(*first, op))
        continue;
      addMarker(block, op);
    }
  }
}
