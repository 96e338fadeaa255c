#ifndef LOOM_FUNC_TD
#define LOOM_FUNC_TD
include "Base.td"

def Func_Dialect : Loom_Dialect<"func", "Functions">;

defvar FunctionHeader = (ins
  Loom_Unit:$public, Loom_Unit:$retain, Loom_Convention:$convention, Loom_Purity:$purity,
  Loom_Temperature:$temperature, OptionalAttr<Loom_Symbol>:$target, Loom_Predicates:$predicates);
defvar FunctionLinkage = (ins
  Loom_Inlining:$inlining,
  OptionalAttr<Loom_Enum<"Abi", ["object_function", "hal_kernel", "vm_module_function",
                          "shader_entry_point", "wasm_function"]>>:$abi,
  OptionalAttr<Loom_Dict>:$abi_options, OptionalAttr<Loom_String>:$export,
  OptionalAttr<Loom_Dict>:$export_options);
defvar CallSite = (ins Loom_Symbol:$callee, Variadic<Loom_Any>:$arguments, Loom_Purity:$purity,
                       Loom_Temperature:$temperature);

let description = [{
  Arguments and results are passed by value. A function is private unless it is `public`. One that
  a kernel reaches may use all that a kernel's body may, and any other runs on the host. Its
  `where` clause states facts that callers promise of the arguments, and that it promises of the
  results.
}] in
def Func_Def : Loom_SymbolOp<Func_Dialect, "def", "Defines a function", [Loom_Callable],
    !con(FunctionHeader, FunctionLinkage, (ins Loom_Unit:$linkonce)), FunctionRegions>,
      Spelled<" $public $linkonce $retain $convention $purity $temperature $inlining"
              " ?(target($target))? ?(abi($abi?(, $abi_options)?))? ?(export($export?(,"
              " $export_options)?))? $sym_name~params(body) ?(-> (!returns))? ?(where"
              " $predicates)? region(body)">;
let description = [{
  It gives a signature, so that a module verifies with no other at hand. The linker supplies the
  definition, unless `import` names a module of the run time that does. A buffer or a view may be
  followed by `{access = read}`, which promises that the function does not write through it.
}] in
def Func_Decl : Loom_SymbolOp<Func_Dialect, "decl",
    "Declares a function of another module, or one that the run time supplies",
    [Loom_Declaration], !con(FunctionHeader, FunctionLinkage,
    (ins OptionalAttr<Loom_String>:$import_module, OptionalAttr<Loom_String>:$import_name,
    OptionalAttr<Loom_Array>:$parameter_options)),
    FunctionRegions>,
      Spelled<" $public $retain ?(import($import_module?(, $import_name)?))? $convention"
              " $purity $temperature $inlining ?(target($target))? ?(abi($abi?(,"
              " $abi_options)?))? ?(export($export?(, $export_options)?))?"
              " $sym_name!described_params ?(-> (!returns))? ?(where $predicates)?">;
let description = [{
  The callee is inlined, unless it is `noinline`, imported, or a host function that calls itself.
  A call may do anything to memory unless it or its callee is `pure` or `readonly`.
}] in
def Func_Call : Loom_Op<Func_Dialect, "call", "Calls a function", [Loom_Call], !con(CallSite,
    (ins Loom_Inlining:$inlining)), (outs Variadic<Loom_Any>:$results)>,
      Spelled<" $purity $temperature $inlining $callee($arguments) : (types(arguments)) ?(->"
              " (types(results)))?">;
let description = [{
  Its operands are the function's results.
}] in
def Func_Return : Loom_ReturnOp<Func_Dialect, "return", "Ends a function",
    (ins Variadic<Loom_Any>:$values)>,
      Spelled<" ?($values : types(values))?">;
let description = [{
  The region ends in the terminator of the enclosing function or kernel. It runs where the op
  stands, so a collective in it involves the lanes that leave at that moment.
}] in
def Func_Exit : Loom_Op<Func_Dialect, "exit",
    "Returns early, through its region, if the condition holds", [Loom_Exits],
    (ins Loom_I1:$condition)>,
      Spelled<" $condition : type(condition) region(body)"> {
  let regions = (region AnyRegion:$body);
}
let description = [{
  Reaching it is undefined. It is not a trap.
}] in
def Func_Unreachable : Loom_Op<Func_Dialect, "unreachable", "Ends a block that never runs",
    [Terminator]>;
let description = [{
  Importers use it for positions that must survive the removal of debug information.
}] in
def Func_Location : Loom_Op<Func_Dialect, "location", "A source position as read-only data",
    [Pure], (ins Loom_Array:$spec), (outs Loom_Buffer:$result)>,
      Spelled<" $spec : type(result)">;

#endif
