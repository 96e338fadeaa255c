// A fence asks for its waits softly, and `si-insert-waitcnts` drops those that it finds needless. It
// decides that before it has seen a loop's back edge, and does not count a cache's write-back.
#include "shields.h"

#include "llvm/ADT/SCCIterator.h"

using namespace llvm;

void loom::hardenWaits(MachineFunction &function) {
  const TargetInstrInfo &ops = *function.getSubtarget().getInstrInfo();
  for (auto blocks = scc_begin(&function); !blocks.isAtEnd(); ++blocks)
    for (MachineBasicBlock *block : *blocks) {
      bool followsWriteBack = false;
      for (MachineInstr &op : *block) {
        StringRef name = nameOf(op);
        if (!name.consume_back("_soft")) {
          followsWriteBack = name == "BUFFER_WBL2" || name == "GLOBAL_WB";
          continue;
        }
        // We emit no instruction that these two count.
        bool isIdle = name.contains("SAMPLECNT") || name.contains("BVHCNT");
        if (!isIdle && (followsWriteBack || blocks.hasCycle()))
          op.setDesc(ops.get(opcodeNamed(function, name)));
      }
    }
}
