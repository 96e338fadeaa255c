// A fence asks for its waits softly, and `si-insert-waitcnts` drops those that it finds needless. It
// decides that before it has seen a loop's back edge, and does not count a cache's write-back.
#include "shields.h"

#include "llvm/ADT/SCCIterator.h"

using namespace llvm;

static int64_t countsOf(const MachineInstr &wait) {
  return wait.getOperand(wait.getNumExplicitOperands() - 1).getImm();
}

static bool waitsOnlyForLds(const MachineInstr &wait) {
  // `lgkmcnt(0)` alone is encoded anew in gfx11.
  int64_t alone = wait.getMF()->getSubtarget().checkFeatures("+gfx11") ? 0xfc07 : 0xc07f;
  StringRef name = loom::nameOf(wait);
  return name == "S_WAIT_DSCNT_soft" || (name == "S_WAITCNT_soft" && uint16_t(countsOf(wait)) == alone);
}

void loom::hardenWaits(MachineFunction &function) {
  const TargetInstrInfo &ops = *function.getSubtarget().getInstrInfo();
  for (auto blocks = scc_begin(&function); !blocks.isAtEnd(); ++blocks)
    for (MachineBasicBlock *block : *blocks) {
      bool followsWriteBack = false, followsLds = false;
      SmallVector<MachineInstr *> hardened;
      for (MachineInstr &op : *block) {
        StringRef name = nameOf(op);
        if (!name.consume_back("_soft")) {
          followsWriteBack = name == "BUFFER_WBL2" || name == "GLOBAL_WB";
          followsLds |= name.starts_with("DS_READ") || name.starts_with("DS_WRITE");
          continue;
        }
        // We emit no instruction that these two count.
        bool isIdle = name.contains("SAMPLECNT") || name.contains("BVHCNT");
        // LDS answers in order, so a wait for an access of this trip covers those of the last.
        bool isSettled = (followsLds && waitsOnlyForLds(op)) || any_of(hardened, [&](MachineInstr *earlier) {
          return nameOf(*earlier) == name && countsOf(*earlier) == countsOf(op);
        });
        if (isIdle || !(followsWriteBack || (blocks.hasCycle() && !isSettled)))
          continue;
        op.setDesc(ops.get(opcodeNamed(function, name)));
        hardened.push_back(&op);
      }
    }
}

// The first access of a gfx1250 wave to memory must stand outside any clause. A prefetch cannot fault,
// and no register that it names holds an input yet. Only the setting of its mode comes earlier.
void loom::openWithPrefetch(MachineFunction &function) {
  if (!function.getSubtarget().checkFeatures("+gfx1250-insts") ||
      function.getFunction().getCallingConv() != CallingConv::AMDGPU_KERNEL)
    return;
  const TargetInstrInfo &ops = *function.getSubtarget().getInstrInfo();
  auto place = find_if(function.front(), [](MachineInstr &op) {
    return !op.isMetaInstruction() && !nameOf(op).starts_with("S_SETREG");
  });
  BuildMI(function.front(), place, DebugLoc(), ops.get(TargetOpcode::INLINEASM))
      .addExternalSymbol("s_mov_b64 s[64:65], 0\n\tv_nop\n\t"
                         "global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE")
      .addImm(InlineAsm::Extra_HasSideEffects);
}
