#ifndef LOOM_ENCODING_TD
#define LOOM_ENCODING_TD
include "Base.td"

def Encoding_Dialect : Loom_Dialect<"encoding", "Layouts and formats">;

def Encoding_Define : Loom_Op<Encoding_Dialect, "define", "An encoding attribute as a value",
    [Pure], !con((ins Loom_Family:$spec), NamedOperands), (outs Loom_Encoding:$result)>,
      Spelled<" $spec ?(!named)? : type(result)">;
def Encoding_LayoutDense : Loom_Op<Encoding_Dialect, "layout.dense", "The row-major layout",
    [Pure], (ins), (outs Loom_Encoding:$result)>,
      Spelled<" : type(result)">;
def Encoding_LayoutStrided : Loom_Op<Encoding_Dialect, "layout.strided",
    "A layout with one stride, in elements, for each axis", [Pure], (ins Loom_Terms:$strides),
    (outs Loom_Encoding:$result)>,
      Spelled<" [$strides] : type(result)">;
def Encoding_LayoutAssumeDense : Loom_Op<Encoding_Dialect, "layout.assume.dense",
    "Promises that a layout is dense", [NoMemoryEffect, SameOperandsAndResultType, Loom_Renames],
    (ins Loom_Encoding:$source), (outs Loom_Encoding:$result)>,
      Spelled<" $source : type(source result)">;
def Encoding_LayoutAssumeStrided : Loom_Op<Encoding_Dialect, "layout.assume.strided",
    "Promises that a layout is strided, with a rank", [NoMemoryEffect, SameOperandsAndResultType, Loom_Renames],
    (ins Loom_Encoding:$source, Loom_Integer:$rank), (outs Loom_Encoding:$result)>,
      Spelled<" $source !attrs : type(source result)">;
def Encoding_AssumeSpec : Loom_Op<Encoding_Dialect, "assume.spec",
    "Promises that an encoding is exactly the given one", [NoMemoryEffect,
    SameOperandsAndResultType, Loom_Renames], (ins Loom_Encoding:$source, Loom_Family:$spec),
    (outs Loom_Encoding:$result)>,
      Spelled<" $source, $spec : type(source result)">;
def Encoding_AssumeMatch : Loom_Op<Encoding_Dialect, "assume.match",
    "Promises properties of a schema", [NoMemoryEffect, SameOperandsAndResultType, Loom_Renames],
    (ins Loom_Encoding:$source, Loom_Dict:$options), (outs Loom_Encoding:$result)>,
      Spelled<"<!properties> $source : type(source result)">;
def Encoding_Isa : Loom_Op<Encoding_Dialect, "isa",
    "Tests at compile time for exactly the given encoding", [Pure], (ins Loom_Encoding:$source,
    Loom_Family:$spec), (outs Loom_I1:$result)>,
      Spelled<"<$spec> $source : type(source)">;
def Encoding_Matches : Loom_Op<Encoding_Dialect, "matches",
    "Tests at compile time for properties of a schema", [Pure], (ins Loom_Encoding:$source,
    Loom_Dict:$options), (outs Loom_I1:$result)>,
      Spelled<"<!properties> $source : type(source)">;

#endif
