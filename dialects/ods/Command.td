#ifndef LOOM_COMMAND_TD
#define LOOM_COMMAND_TD
include "Base.td"

def Command_Dialect : Loom_Dialect<"command", "Fixed graphs of launches">;

// The body's arguments are `workload_count` specialization values and then the bindings.
defvar ProgramHeader = (ins Loom_Unit:$public, Loom_Unit:$retain, OptionalAttr<Loom_Symbol>:$target,
                            Loom_Integer:$workload_count, Loom_Predicates:$predicates);

let description = [{
  The parameters before `launch` are known when the program is prepared, and those after it are
  the buffers that each issue binds. The body may compute, allocate scratch memory and launch, and
  may not store. Preparation unrolls it into a list of dispatches, which run in the written order.
}] in
def Command_ProgramDef : Loom_SymbolOp<Command_Dialect, "program.def",
    "Defines a command program", [], ProgramHeader, (region AnyRegion:$body)>,
      Spelled<" $public $retain ?(target($target))? $sym_name!workload launch~params(body)"
              " ?(where $predicates)? region(body)"> {
  let aliases = ["command.def"];
}
let description = [{
  The linker supplies the definition.
}] in
def Command_ProgramDecl : Loom_SymbolOp<Command_Dialect, "program.decl",
    "Declares a command program", [Loom_Declaration], ProgramHeader, (region AnyRegion:$body)>,
      Spelled<" $public $retain ?(target($target))? $sym_name!workload launch~params(body)"
              " ?(where $predicates)?"> {
  let aliases = ["command.decl"];
}
let description = [{
  Preparation inlines the callee. It counts as one command, and keeps its own order.
}] in
def Command_ProgramLaunch : Loom_LaunchOp<Command_Dialect, "program.launch",
    "Runs another command program">,
      Spelled<" $callee?([$workload])?($arguments) : ?([types(workload)])?(types(arguments))"> {
  let aliases = ["command.launch"];
}
let description = [{
  It does nothing at run time. Each `{}` of the pattern stands for one of the values, which must
  become constant, as must the view's size. Preparation gives each distinct key a place in the
  binding.
}] in
def Command_Parameter : Loom_Op<Command_Dialect, "parameter",
    "A view of named constant data within a binding", [Pure], (ins Loom_Buffer:$buffer,
    Variadic<Loom_Index>:$values, Loom_String:$pattern), (outs Loom_View:$result)>,
      Spelled<" $buffer, $pattern?([$values])? : type(result)">;
let description = [{
  The result reaches from the parameter's first byte to the end of its binding.
}] in
def Command_ParameterBase : Loom_Op<Command_Dialect, "parameter.base",
    "The binding of a parameter, from the parameter's first byte", [Pure],
    (ins Loom_View:$source), (outs Loom_Buffer:$result)>,
      Spelled<" $source : type(source) -> type(result)">;
let description = [{
  Each child starts after the one before it has finished.
}] in
def Command_Serial : Loom_GroupOp<Command_Dialect, "serial",
    "Runs its children one after another">;
let description = [{
  All children finish before the op does. No order is deduced from the buffers that they use, so
  children that conflict have a race.
}] in
def Command_Concurrent : Loom_GroupOp<Command_Dialect, "concurrent",
    "Runs its children in no particular order">;
let description = [{
  Loom text leaves it out.
}] in
def Command_Yield : Loom_ReturnOp<Command_Dialect, "yield", "Ends a group of commands">;
let description = [{
  A program has no results.
}] in
def Command_Return : Loom_ReturnOp<Command_Dialect, "return", "Ends a command program">;

#endif
