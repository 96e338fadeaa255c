#ifndef LOOM_GLOBAL_TD
#define LOOM_GLOBAL_TD
include "Base.td"

def Global_Dialect : Loom_Dialect<"global", "Module-level data">;

def Global_RodataDef : Loom_SymbolOp<Global_Dialect, "rodata.def", "Named read-only bytes", [],
    (ins OptionalAttr<Loom_Integer>:$align, Loom_Bytes:$data)>,
      Spelled<" $sym_name = ?(align($align))? $data">;
def Global_RodataDecl : Loom_SymbolOp<Global_Dialect, "rodata.decl",
    "Read-only bytes that the link supplies", [Loom_Declaration]>,
      Spelled<" $sym_name">;
def Global_Constant : Loom_SymbolOp<Global_Dialect, "constant",
    "A value that only initializers may store", [], (ins Loom_Predicates:$predicates,
    OptionalAttr<Loom_AnyAttr>:$value), TypedSymbol>,
      Spelled<" $sym_name : !declared ?(where $predicates)? ?(= $value)?">;
def Global_Variable : Loom_SymbolOp<Global_Dialect, "variable", "A mutable value", [],
    (ins Loom_Predicates:$predicates, OptionalAttr<Loom_AnyAttr>:$value), TypedSymbol>,
      Spelled<" $sym_name : !declared ?(where $predicates)? ?(= $value)?">;
def Global_Load : Loom_Op<Global_Dialect, "load", "Reads a global, and then its dynamic extents",
    [Loom_Reads], (ins Loom_Symbol:$symbol), (outs Variadic<Loom_Any>:$results)>,
      Spelled<" $symbol : !first_type">;
def Global_Store : Loom_Op<Global_Dialect, "store", "Writes a global", [Loom_Writes],
    (ins Loom_Any:$value, Loom_Symbol:$symbol)>,
      Spelled<" $value, $symbol : type(value)">;

#endif
