// Switches off a target's combines of one kind of node, or its instructions for one.
#include "lowering.h"

#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace {

// A target has a bit for each kind of node that it wants to combine, and LLVM offers no way to clear
// one. An explicit instantiation may name a private member.
unsigned char *combineBits(TargetLoweringBase &lowering);
template <auto Bits> struct Access {
  friend unsigned char *combineBits(TargetLoweringBase &lowering) { return lowering.*Bits; }
};
template struct Access<&TargetLoweringBase::TargetDAGCombineArray>;

struct Actions : TargetLoweringBase {
  using TargetLoweringBase::setOperationAction;
};

// The machine owns its subtargets, so no other compile sees a change.
TargetLowering &loweringOf(void *machine, void *function) {
  const TargetSubtargetInfo *subtarget =
      static_cast<TargetMachine *>(machine)->getSubtargetImpl(*static_cast<Function *>(function));
  return *const_cast<TargetLowering *>(subtarget->getTargetLowering());
}

SmallVector<ISD::NodeType> opcodes(LoomNode node) {
  switch (node) {
  case LoomNodeCarry:
    return {ISD::UADDO_CARRY, ISD::USUBO_CARRY};
  case LoomNodeNegation:
    return {ISD::FNEG};
  case LoomNodeFma:
    return {ISD::FMA};
  case LoomNodeSelect:
    return {ISD::SELECT};
  }
  llvm_unreachable("no such node");
}

} // namespace

void loomLlvmSkipCombine(void *machine, void *function, LoomNode node) {
  for (ISD::NodeType opcode : opcodes(node))
    combineBits(loweringOf(machine, function))[opcode / 8] &= ~(1 << opcode % 8);
}

void loomLlvmSplitLogicOfPairs(void *machine, void *function) {
  void (TargetLoweringBase::*set)(unsigned, MVT, TargetLoweringBase::LegalizeAction) =
      &Actions::setOperationAction;
  for (unsigned opcode : {ISD::AND, ISD::OR, ISD::XOR})
    (loweringOf(machine, function).*set)(opcode, MVT::v2i32, TargetLoweringBase::Expand);
}
