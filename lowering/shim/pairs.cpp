// `gcn-create-vopd` joins neighbours into pairs that the hardware runs wrongly. A marker that stands
// between them while it runs keeps them apart.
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

// On gfx11, a pair can read a register before it is written, if its first or its second sources are
// both even or both odd. Exchanging one half's operands often saves the pair.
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

// On gfx1250, the partner of a 64-bit instruction misreads the last register of the wave. A wave gets
// its registers 16 at a time.
void loom::partWidePairs(MachineFunction &function) {
  if (!function.getSubtarget().checkFeatures("+gfx1250-insts"))
    return;
  const TargetRegisterInfo &registers = *function.getSubtarget().getRegisterInfo();
  auto mayBeLast = [&](const MachineOperand &source) {
    return source.isReg() && StringRef(registers.getName(source.getReg())).starts_with("VGPR") &&
           registers.getEncodingValue(source.getReg()) % 16 == 15;
  };
  auto misreads = [&](const MachineInstr &wide, const MachineInstr &partner) {
    return nameOf(wide).contains("_F64") && any_of(partner.explicit_uses(), mayBeLast);
  };
  for (MachineBasicBlock &block : function) {
    MachineInstr *last = nullptr;
    for (MachineInstr &op : instructionsWithoutDebug(block.begin(), block.end()))
      if (MachineInstr *first = std::exchange(last, &op); first && (misreads(*first, op) || misreads(op, *first)))
        addMarker(block, op);
  }
}
