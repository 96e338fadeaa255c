def Template_Dialect : Loom_Dialect<"template", "Families of implementations, chosen by facts">;

defvar FamilyHeader = !con(FunctionHeader, (ins OptionalAttr<Loom_Array>:$requires));
defvar ProviderHeader = !con(FamilyHeader,
                             (ins Loom_Symbol:$family, OptionalAttr<Loom_Integer>:$priority));

def Template_Decl : Loom_SymbolOp<Template_Dialect, "decl", "Declares a family",
    [Loom_Declaration], FamilyHeader, FunctionRegions>,
      Spelled<" $public $retain $convention $purity $temperature ?(target($target))? ?(requires"
              " $requires)? $sym_name~params(body) ?(-> (!returns))? ?(where $predicates)?">;
def Template_Def : Loom_SymbolOp<Template_Dialect, "def", "One provider of a family", [Loom_Root],
    ProviderHeader, FunctionRegions>,
      Spelled<"<$family> $public $retain $convention $purity $temperature ?(target($target))?"
              " ?(requires $requires)? ?(priority($priority))? $sym_name~params(body) ?(->"
              " (!returns))? ?(where $predicates)? region(body)">;
def Template_Ukernel : Loom_SymbolOp<Template_Dialect, "ukernel",
    "A provider whose code lies outside Loom", [Loom_Root], ProviderHeader, FunctionRegions>,
      Spelled<"<$family> $public $retain $convention $purity $temperature ?(target($target))?"
              " ?(requires $requires)? ?(priority($priority))? $sym_name~params(body) ?(->"
              " (!returns))? ?(where $predicates)?">;
def Template_Apply : Loom_Op<Template_Dialect, "apply",
    "Inlines the provider of a family that fits best", [], CallSite,
    (outs Variadic<Loom_Any>:$results)>,
      Spelled<"<$callee>($arguments) $purity $temperature : (types(arguments)) ?(->"
              " (types(results)))?">;
def Template_Call : Loom_Op<Template_Dialect, "call", "Inlines one named provider", [], CallSite,
    (outs Variadic<Loom_Any>:$results)>,
      Spelled<" $purity $temperature $callee($arguments) : (types(arguments)) ?(->"
              " (types(results)))?">;
def Template_Return : Loom_ReturnOp<Template_Dialect, "return", "Ends a provider",
    (ins Variadic<Loom_Any>:$values)>,
      Spelled<" ?($values : types(values))?">;
