#ifndef LOOM_TEMPLATE_TD
#define LOOM_TEMPLATE_TD
include "Base.td"
include "Func.td"

def Template_Dialect : Loom_Dialect<"template", "Families of implementations, chosen by facts">;

defvar FamilyHeader = !con(FunctionHeader, (ins OptionalAttr<Loom_Array>:$requires));
defvar ProviderHeader = !con(FamilyHeader,
                             (ins Loom_Symbol:$family, OptionalAttr<Loom_Integer>:$priority));

let description = [{
  A family has a signature and no body. Its `target`, `requires` and `where` conditions bind every
  provider.
}] in
def Template_Decl : Loom_SymbolOp<Template_Dialect, "decl", "Declares a family",
    [Loom_Declaration], FamilyHeader, FunctionRegions>,
      Spelled<" $public $retain $convention $purity $temperature ?(target($target))? ?(requires"
              " $requires)? $sym_name~params(body) ?(-> (!returns))? ?(where $predicates)?">;
let description = [{
  It has the family's signature. It can serve an application at which facts prove its `target`,
  `requires` and `where` conditions. Of those that can, the one with the highest `priority` wins,
  and a tie between different providers is an error.
}] in
def Template_Def : Loom_SymbolOp<Template_Dialect, "def", "One provider of a family", [Loom_Root],
    ProviderHeader, FunctionRegions>,
      Spelled<"<$family> $public $retain $convention $purity $temperature ?(target($target))?"
              " ?(requires $requires)? ?(priority($priority))? $sym_name~params(body) ?(->"
              " (!returns))? ?(where $predicates)? region(body)">;
let description = [{
  It takes part in selection as a `template.def` does. A compile that selects it fails.
}] in
def Template_Ukernel : Loom_SymbolOp<Template_Dialect, "ukernel",
    "A provider whose code lies outside Loom", [Loom_Root], ProviderHeader, FunctionRegions>,
      Spelled<"<$family> $public $retain $convention $purity $temperature ?(target($target))?"
              " ?(requires $requires)? ?(priority($priority))? $sym_name~params(body) ?(->"
              " (!returns))? ?(where $predicates)?">;
let description = [{
  The provider is chosen at compile time, from what is known of the arguments and the target at
  this place. No choice is ever left to run time, so a provider whose conditions merely might hold
  loses.
}] in
def Template_Apply : Loom_Op<Template_Dialect, "apply",
    "Inlines the provider of a family that fits best", [], CallSite,
    (outs Variadic<Loom_Any>:$results)>,
      Spelled<"<$callee>($arguments) $purity $temperature : (types(arguments)) ?(->"
              " (types(results)))?">;
let description = [{
  The provider's conditions must be proven here, and its priority plays no part.
}] in
def Template_Call : Loom_Op<Template_Dialect, "call", "Inlines one named provider", [], CallSite,
    (outs Variadic<Loom_Any>:$results)>,
      Spelled<" $purity $temperature $callee($arguments) : (types(arguments)) ?(->"
              " (types(results)))?">;
let description = [{
  Its operands are the results of the application.
}] in
def Template_Return : Loom_ReturnOp<Template_Dialect, "return", "Ends a provider",
    (ins Variadic<Loom_Any>:$values)>,
      Spelled<" ?($values : types(values))?">;

#endif
