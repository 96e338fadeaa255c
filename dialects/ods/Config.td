#ifndef LOOM_CONFIG_TD
#define LOOM_CONFIG_TD
include "Base.td"

def Config_Dialect : Loom_Dialect<"config", "Values fixed at compile time">;

def Config_Decl : Loom_SymbolOp<Config_Dialect, "decl",
    "Declares a configuration value and its constraints", [Loom_Declaration],
    (ins Loom_Predicates:$predicates), TypedSymbol>,
      Spelled<" $sym_name : !declared ?(where $predicates)?">;
def Config_Def : Loom_SymbolOp<Config_Dialect, "def", "Supplies a configuration value",
    [Loom_Root], (ins Loom_AnyAttr:$value, Loom_Predicates:$predicates), TypedSymbol>,
      Spelled<" $sym_name = $value : !declared ?(where $predicates)?">;
def Config_Get : Loom_Op<Config_Dialect, "get", "Reads a configuration value", [Pure],
    (ins Loom_Symbol:$symbol), (outs Loom_Any:$result)>,
      Spelled<" $symbol : type(result)">;

#endif
