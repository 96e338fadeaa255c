// Gives each access to global memory the cache scope that `src/amdgpu/cache_scopes.rs` has tagged it with.
#include "shields.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/Metadata.h"

using namespace llvm;

// The field's place in an instruction's cache policy.
constexpr int64_t scopeShift = 3, scopeMask = 3 << scopeShift;

static int64_t scopeOf(const MachineMemOperand &access) {
  const MDNode *tag = access.getAAInfo().TBAA;
  if (!tag)
    return 0;
  const MDNode *type = cast<MDNode>(tag->getOperand(0));
  return StringSwitch<int64_t>(cast<MDString>(type->getOperand(0))->getString())
      .Case("SCOPE_SE", 1)
      .Case("SCOPE_DEV", 2)
      .Case("SCOPE_SYS", 3)
      .Default(0);
}

// It is the last immediate, after the offset.
MachineOperand &loom::cachePolicyOf(MachineInstr &op) {
  auto operands = reverse(op.explicit_operands());
  return *find_if(operands, [](MachineOperand &it) { return it.isImm(); });
}

void loom::setCacheScopes(MachineFunction &function) {
  for (MachineBasicBlock &block : function)
    for (MachineInstr &op : block.instrs()) {
      int64_t scope = 0;
      for (const MachineMemOperand *access : op.memoperands())
        scope = std::max(scope, scopeOf(*access));
      StringRef name = scope ? nameOf(op) : "";
      if (!(name.consume_front("GLOBAL_") || name.consume_front("FLAT_")) ||
          !(name.starts_with("LOAD_") || name.starts_with("STORE_")))
        continue;
      MachineOperand &policy = cachePolicyOf(op);
      if (!(policy.getImm() & scopeMask))
        policy.setImm(policy.getImm() | scope << scopeShift);
    }
}
