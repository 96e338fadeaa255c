#ifndef LOOM_LOW_TD
#define LOOM_LOW_TD
include "Base.td"

def Low_Dialect : Loom_Dialect<"low", "Functions written in machine instructions">;

defvar LowHeader = (ins Loom_Word:$isa, OptionalAttr<Loom_Symbol>:$target, Loom_AsmSchedule:$schedule,
    Loom_Unit:$public, Loom_Unit:$retain, Loom_Purity:$purity,
    OptionalAttr<Loom_Enum<"Inlining", ["inline"]>>:$inlining, Loom_Predicates:$predicates,
    OptionalAttr<Loom_Word>:$entry_abi);
defvar LowSignature = " $public $retain $purity $inlining ?(schedule($schedule))?"
                      " target<$isa>?(($target))? ?(abi($entry_abi))? $sym_name~params(body)"
                      " ?(-> (!returns))? ?(where $predicates)?";

def Low_FuncDef : Loom_SymbolOp<Low_Dialect, "func.def",
    "A function in machine instructions on virtual registers", [], LowHeader, FunctionRegions>,
      Spelled<LowSignature # " asm !assembly">;
def Low_FuncDecl : Loom_SymbolOp<Low_Dialect, "func.decl",
    "Declares such a function of another module", [Loom_Declaration], LowHeader, FunctionRegions>,
      Spelled<LowSignature>;
// Spelled as a line of an `asm` body. A result has the type written after it, or else the bare
// type `reg`. `slice %v[1] : T -> U` has the arguments `%v` and 1; it, `concat(...)` and `copy` also
// restate the types of their operands, which `operand_types` holds as strings. `low.op<amdgpu.NAME>` has
// the `key` `amdgpu.NAME`. `constant` is a last operand such as "f32_0_5", and `symbol` one
// such as `@worker`.
def Low_Instruction : Loom_Op<Low_Dialect, "instruction", "One machine instruction", [],
    (ins Loom_Terms:$arguments, Loom_Word:$mnemonic, OptionalAttr<Loom_Dict>:$options,
    OptionalAttr<Loom_Array>:$operand_types, OptionalAttr<Loom_String>:$constant,
    OptionalAttr<Loom_Word>:$key, OptionalAttr<Loom_Symbol>:$symbol),
    (outs Variadic<Loom_Opaque>:$results)>;
// Spelled `return`.
def Low_Return : Loom_ReturnOp<Low_Dialect, "return", "Ends an `asm` body",
    (ins Variadic<Loom_Opaque>:$values)>;
// Loom text restates the types of the destination's arguments, since a value may be a bare `reg`.
def Low_Br : Loom_Op<Low_Dialect, "br", "Jumps to a block of an `asm` body, passing its arguments",
    [Terminator, NoMemoryEffect], (ins Variadic<Loom_Any>:$values)>,
      Spelled<" !successor?((!passed))?"> {
  let successors = (successor AnySuccessor:$target);
}
def Low_CondBr : Loom_Op<Low_Dialect, "cond_br",
    "Takes the whole wave to the first block if the condition holds, and else to the second",
    [Terminator, NoMemoryEffect], (ins Loom_Any:$condition, Loom_Array:$operand_types)>,
      Spelled<" $condition, !successor, !successor !attrs"> {
  let successors = (successor AnySuccessor:$yes, AnySuccessor:$no);
}
def Low_Assume : Loom_Op<Low_Dialect, "assume", "Promises facts about registers", [NoMemoryEffect],
    (ins Variadic<Loom_Any>:$values, Loom_Predicates:$predicates),
    (outs Variadic<Loom_Opaque>:$results)>,
      Spelled<" $values $predicates : types(results)">;
def Low_Invoke : Loom_Op<Low_Dialect, "invoke", "Runs a function of machine instructions in line",
    [], (ins Loom_Symbol:$callee, Variadic<Loom_Any>:$arguments, Loom_Purity:$purity),
    (outs Variadic<Loom_Any>:$results)>,
      Spelled<" $purity $callee($arguments) : (types(arguments)) ?(-> (types(results)))?">;

#endif
