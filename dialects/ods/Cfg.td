#ifndef LOOM_CFG_TD
#define LOOM_CFG_TD
include "Base.td"

def Cfg_Dialect : Loom_Dialect<"cfg", "Unstructured control flow">;

def Cfg_Br : Loom_Op<Cfg_Dialect, "br", "Jumps to a block, passing its arguments", [Terminator,
    NoMemoryEffect], (ins Variadic<Loom_Any>:$values)>,
      Spelled<" !successor?((!passed))?"> {
  let successors = (successor AnySuccessor:$target);
}
def Cfg_CondBr : Loom_Op<Cfg_Dialect, "cond_br",
    "Jumps to the first block if the condition holds, and else to the second", [Terminator,
    NoMemoryEffect], (ins Loom_I1:$condition)>,
      Spelled<" $condition, !successor, !successor"> {
  let successors = (successor AnySuccessor:$yes, AnySuccessor:$no);
}
// The successors follow the cases, and the default comes last.
def Cfg_Switch : Loom_Op<Cfg_Dialect, "switch", "Jumps to the block for a key", [Terminator,
    NoMemoryEffect], (ins Loom_Index:$selector, Loom_Integers:$cases)>,
      Spelled<" $selector cases $cases -> [!case_successors] default !successor"> {
  let successors = (successor VariadicSuccessor<AnySuccessor>:$targets);
}
// Has no Loom spelling. The types of a later block's arguments may mention values that the owning
// op cannot take as operands, so this op, first in the block, binds their dynamic slots.
def Cfg_Bind : Loom_Op<Cfg_Dialect, "bind",
    "Binds the dynamic extents of the arguments of its block", [Loom_Writes]>;

#endif
