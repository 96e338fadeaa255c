def Command_Dialect : Loom_Dialect<"command", "Fixed graphs of launches">;

// The body's arguments are `workload_count` specialization values and then the bindings.
defvar ProgramHeader = (ins Loom_Unit:$public, Loom_Unit:$retain, OptionalAttr<Loom_Symbol>:$target,
                            Loom_Integer:$workload_count, Loom_Predicates:$predicates);

def Command_ProgramDef : Loom_SymbolOp<Command_Dialect, "program.def",
    "Defines a command program", [], ProgramHeader, (region AnyRegion:$body)>,
      Spelled<" $public $retain ?(target($target))? $sym_name!workload launch~params(body)"
              " ?(where $predicates)? region(body)"> {
  let aliases = ["command.def"];
}
def Command_ProgramDecl : Loom_SymbolOp<Command_Dialect, "program.decl",
    "Declares a command program", [Loom_Declaration], ProgramHeader, (region AnyRegion:$body)>,
      Spelled<" $public $retain ?(target($target))? $sym_name!workload launch~params(body)"
              " ?(where $predicates)?"> {
  let aliases = ["command.decl"];
}
def Command_ProgramLaunch : Loom_LaunchOp<Command_Dialect, "program.launch",
    "Runs another command program">,
      Spelled<" $callee?([$workload])?($arguments) : ?([types(workload)])?(types(arguments))"> {
  let aliases = ["command.launch"];
}
def Command_Parameter : Loom_Op<Command_Dialect, "parameter",
    "A view of named constant data within a binding", [Pure], (ins Loom_Buffer:$buffer,
    Variadic<Loom_Index>:$values, Loom_String:$pattern), (outs Loom_View:$result)>,
      Spelled<" $buffer, $pattern?([$values])? : type(result)">;
def Command_ParameterBase : Loom_Op<Command_Dialect, "parameter.base",
    "The binding of a parameter, from the parameter's first byte", [Pure],
    (ins Loom_View:$source), (outs Loom_Buffer:$result)>,
      Spelled<" $source : type(source) -> type(result)">;
def Command_Serial : Loom_GroupOp<Command_Dialect, "serial",
    "Runs its children one after another">;
def Command_Concurrent : Loom_GroupOp<Command_Dialect, "concurrent",
    "Runs its children in no particular order">;
def Command_Yield : Loom_ReturnOp<Command_Dialect, "yield", "Ends a group of commands">;
def Command_Return : Loom_ReturnOp<Command_Dialect, "return", "Ends a command program">;
