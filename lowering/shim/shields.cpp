// Which edits run around which pass of the code generator.
#include "shields.h"
#include "passes.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;
using namespace loom;

namespace {

using Edit = void (*)(MachineFunction &);

// A marker that has a result gives its operand.
void removeMarkers(MachineFunction &function) {
  MachineRegisterInfo &registers = function.getRegInfo();
  DenseSet<Register> sources;
  for (MachineBasicBlock &block : function)
    for (MachineInstr &op : make_early_inc_range(block)) {
      if (!op.isKill() || !op.getFlag(shieldFlag))
        continue;
      if (op.getNumOperands() == 0) {
        op.eraseFromParent();
        continue;
      }
      Register result = op.getOperand(0).getReg(), source = op.getOperand(1).getReg();
      op.eraseFromParent();
      registers.constrainRegClass(source, registers.getRegClass(result));
      registers.replaceRegWith(result, source);
      sources.insert(source);
    }
  for (Register source : sources)
    registers.clearKillFlags(source);
}

// Passes leave out a function that is marked as not to be optimized. Nothing else marks one here.
void readmit(MachineFunction &function) {
  function.getFunction().removeFnAttr(Attribute::OptimizeNone);
}

void refuseFarBranches(MachineFunction &function) {
  if (!function.getSubtarget().checkFeatures("+gfx1250-insts"))
    return;
  for (MachineBasicBlock &block : function)
    for (MachineInstr &op : block)
      if (nameOf(op) == "S_ADD_PC_I64")
        report_fatal_error("a branch crosses more than 128 KiB of code, which this processor gets "
                           "wrong; unroll less");
}

// The location of an access of the IR that `op` stands for.
DebugLoc lineOfAccess(const MachineInstr &op) {
  for (const MachineMemOperand *access : op.memoperands())
    if (isa_and_nonnull<Instruction, Argument>(access->getValue()))
      for (const User *user : access->getValue()->users())
        if (auto *source = dyn_cast<Instruction>(user);
            source && isa<LoadInst, StoreInst>(source) && isa<StoreInst>(source) == op.mayStore() &&
            source->getDebugLoc() && source->getDebugLoc().getLine())
          return source->getDebugLoc();
  return op.getDebugLoc();
}

// All of a clause would get the line of its first instruction, and an access that joins those of
// several lines would get none. A bundle's own header emits nothing.
void keepLines(MachineFunction &function) {
  const DISubprogram *scope = function.getFunction().getSubprogram();
  if (!scope)
    return;
  // A compile report, which reads only directives, must not take a joined access for one of its parts.
  bool guesses = !scope->getUnit()->isDebugDirectivesOnly();
  for (MachineBasicBlock &block : function)
    for (MachineInstr &op : make_early_inc_range(block.instrs())) {
      if (op.isBundledWithSucc())
        op.unbundleFromSucc();
      if (op.isBundle())
        op.eraseFromParent();
      else if (guesses && (!op.getDebugLoc() || !op.getDebugLoc().getLine()))
        op.setDebugLoc(lineOfAccess(op));
    }
}

constexpr struct {
  StringLiteral pass;
  Edit before, after;
} shields[] = {
    {"si-memory-legalizer", setCacheScopes, nullptr},
    {"branch-relaxation", writeThrough, nullptr},
    {"branch-relaxation", moveMedians, refuseFarBranches},
    {"si-memory-legalizer", partTwoAddresses, nullptr},
    {"finalize-isel", maskCarries, nullptr},
    {"si-fold-operands", disguiseOrs, restoreOrs},
    {"si-fold-operands", markLoopExits, removeMarkers},
    {"si-fold-operands", partCommonSources, removeMarkers},
    {"si-lower-sgpr-spills", extendPrologues, nullptr},
    {"peephole-opt", partCommonSources, removeMarkers},
    {"machine-scheduler", keepWrittenOrder, readmit},
    {"machine-cse", skipMerging, readmit},
    {"stack-slot-coloring", skipSlotSharing, readmit},
    {"postmisched", skipScheduling, readmit},
    {"gcn-create-vopd", partLikePairs, removeMarkers},
    {"gcn-create-vopd", partWidePairs, removeMarkers},
    {"si-insert-waitcnts", hardenWaits, nullptr},
    {"si-insert-waitcnts", openWithPrefetch, nullptr},
    {"si-pre-emit-peephole", keepConditionBits, nullptr},
    {"post-RA-hazard-rec", padMixedProducts, nullptr},
    {"post-RA-hazard-rec", padAfterProducts, nullptr},
    {"amdgpu-preload-kern-arg-prolog", keepLines, nullptr},
};

struct EditPass : MachineFunctionPass {
  static inline char ID = 0;
  explicit EditPass(Edit edit) : MachineFunctionPass(ID), edit(edit) {}
  StringRef getPassName() const final { return "Shield the code from a faulty pass"; }
  // No edit changes a block's edges, and while live intervals are kept one only sets flags.
  void getAnalysisUsage(AnalysisUsage &usage) const final {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }
  bool runOnMachineFunction(MachineFunction &function) final {
    edit(function);
    return true;
  }
  Edit edit;
};

struct IrEditPass : FunctionPass {
  static inline char ID = 0;
  explicit IrEditPass(void (*edit)(Function &)) : FunctionPass(ID), edit(edit) {}
  StringRef getPassName() const final { return "Shield the IR from a faulty pass"; }
  void getAnalysisUsage(AnalysisUsage &usage) const final { usage.setPreservesCFG(); }
  bool runOnFunction(Function &function) final {
    edit(function);
    return true;
  }
  void (*edit)(Function &);
};

} // namespace

StringRef loom::nameOf(const MachineInstr &op) {
  return op.getMF()->getSubtarget().getInstrInfo()->getName(op.getOpcode());
}

unsigned loom::opcodeNamed(const MachineFunction &function, StringRef name) {
  static const StringMap<unsigned> opcodes = [&] {
    const TargetInstrInfo &ops = *function.getSubtarget().getInstrInfo();
    StringMap<unsigned> found;
    for (unsigned opcode = 0; opcode < ops.getNumOpcodes(); ++opcode)
      if (StringRef own = ops.getName(opcode);
          own.starts_with("S_WAIT") || own.contains("_NOP") || own.contains("_OR_B32") ||
          own.contains("_MAX_U32") || own.starts_with("V_MED3_NUM") ||
          own.starts_with("S_AND_B") || own.starts_with("DS_READ_B") ||
          own.starts_with("DS_WRITE_B"))
        found[own] = opcode;
    return found;
  }();
  auto found = opcodes.find(name);
  if (found == opcodes.end())
    report_fatal_error("the target has no instruction " + name);
  return found->second;
}

void loom::exempt(MachineFunction &function, StringRef attribute) {
  if (function.getFunction().hasFnAttribute(attribute))
    function.getFunction().addFnAttr(Attribute::OptimizeNone);
}

MachineInstrBuilder loom::addMarker(MachineBasicBlock &block, MachineBasicBlock::iterator place) {
  const TargetInstrInfo &ops = *block.getParent()->getSubtarget().getInstrInfo();
  return BuildMI(block, place, DebugLoc(), ops.get(TargetOpcode::KILL)).setMIFlag(shieldFlag);
}

SmallVector<Pass *> loom::shield(Pass *pass, StringRef name, StringRef previous) {
  if (name == "greedy" && previous == "si-pre-allocate-wwm-regs") {
    delete pass;
    return allocateLaneHolders();
  }
  if (name == "greedy")
    return {thinCrowd(previous == "amdgpu-reserve-wwm-regs" ? "VGPR_32" : "SGPR_32"), pass};
  if (name == "structurizecfg")
    return {new IrEditPass(tieOpsToArms), pass, new IrEditPass(untieOps)};
  SmallVector<Pass *> passes{pass};
  for (auto [shielded, before, after] : shields) {
    if (shielded == name)
      passes.insert(passes.begin(), new EditPass(before));
    if (shielded == name && after)
      passes.push_back(new EditPass(after));
  }
  return passes;
}
