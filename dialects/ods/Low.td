def Low_Dialect : Loom_Dialect<"low", "Functions written in machine instructions">;

def Low_FuncDef : Loom_SymbolOp<Low_Dialect, "func.def",
    "A function in machine instructions on virtual registers", [], (ins Loom_Word:$isa,
    OptionalAttr<Loom_Symbol>:$target, OptionalAttr<Loom_Enum<["locked", "phased"]>>:$schedule,
    Loom_Predicates:$predicates), FunctionRegions>;
// Spelled as a line of an `asm` body. Its results have the type `reg`, whatever their class.
def Low_Instruction : Loom_Op<Low_Dialect, "instruction", "One machine instruction", [],
    (ins Loom_Terms:$arguments, Loom_Word:$mnemonic, OptionalAttr<Loom_Dict>:$options),
    (outs Variadic<Loom_Opaque>:$results)>;
// Spelled `return`.
def Low_Return : Loom_ReturnOp<Low_Dialect, "return", "Ends an `asm` body",
    (ins Variadic<Loom_Opaque>:$values)>;
def Low_Invoke : Loom_Op<Low_Dialect, "invoke", "Runs a function of machine instructions in line",
    [], (ins Loom_Symbol:$callee, Variadic<Loom_Any>:$arguments),
    (outs Variadic<Loom_Any>:$results)>;
