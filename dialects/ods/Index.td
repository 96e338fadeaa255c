#ifndef LOOM_INDEX_TD
#define LOOM_INDEX_TD
include "Base.td"
include "Lanewise.td"

def Index_Dialect : Loom_Dialect<"index", "Coordinates and byte offsets">;

class Index_Arithmetic<string mnemonic, string what, string meaning, list<string> names = Binary,
                       Type type = Loom_Index, list<Trait> traits = [Pure],
                       list<string> outputs = ["result"]>
    : Loom_UniformOp<Index_Dialect, mnemonic, what, type, names, (ins), traits, outputs> {
  let lanewise = meaning;
}

def Index_Constant : Loom_ConstantOp<Index_Dialect, "A literal", Loom_Address>;
def Index_Assume : Loom_AssumeOp<Index_Dialect, "assume",
    "Promises facts about indices or offsets", Loom_Address>;
def Index_Constexpr : Loom_Op<Index_Dialect, "constexpr",
    "Its operand, which must become a constant", [NoMemoryEffect, SameOperandsAndResultType],
    (ins Loom_Address:$source), (outs Loom_Address:$result)>,
      Spelled<" $source : type(source result)">;
def Index_Add : Index_Arithmetic<"add", "Sum", "Addi", Binary, Loom_Address>;
def Index_Sub : Index_Arithmetic<"sub", "Difference", "Subi", Binary, Loom_Address>;
def Index_Mul : Index_Arithmetic<"mul", "Product", "Muli">;
def Index_Madd : Index_Arithmetic<"madd", "Multiplies and adds", "Fmai", Ternary>;
def Index_Div : Index_Arithmetic<"div", "Quotient of a non-negative index by a positive one",
    "Divui", Binary, Loom_Index, [NoMemoryEffect]>;
def Index_Rem : Index_Arithmetic<"rem", "Remainder of a non-negative index by a positive one",
    "Remui", Binary, Loom_Index, [NoMemoryEffect]>;
def Index_Divrem : Index_Arithmetic<"divrem", "Quotient and remainder", "Divremui", Binary,
    Loom_Index, [NoMemoryEffect], ["result", "remainder"]>;
def Index_Min : Index_Arithmetic<"min", "Signed minimum", "Minsi">;
def Index_Max : Index_Arithmetic<"max", "Signed maximum", "Maxsi">;
def Index_Andi : Index_Arithmetic<"andi", "Bitwise and", "Andi">;
def Index_Ori : Index_Arithmetic<"ori", "Bitwise or", "Ori">;
def Index_Xori : Index_Arithmetic<"xori", "Bitwise exclusive or", "Xori">;
def Index_Shli : Index_Arithmetic<"shli", "Left shift", "Shli">;
def Index_Shrsi : Index_Arithmetic<"shrsi", "Arithmetic right shift", "Shrsi">;
def Index_Shrui : Index_Arithmetic<"shrui", "Logical right shift", "Shrui">;
def Index_Rotli : Index_Arithmetic<"rotli", "Left rotation", "Rotli">;
def Index_Rotri : Index_Arithmetic<"rotri", "Right rotation", "Rotri">;
def Index_Ctlzi : Index_Arithmetic<"ctlzi", "Counts leading zeros", "Ctlzi", Unary>;
def Index_Cttzi : Index_Arithmetic<"cttzi", "Counts trailing zeros", "Cttzi", Unary>;
def Index_Ctpopi : Index_Arithmetic<"ctpopi", "Counts set bits", "Ctpopi", Unary>;
def Index_Scale : Loom_Op<Index_Dialect, "scale", "A coordinate times a stride in bytes", [Pure],
    (ins Loom_Index:$lhs, Loom_Offset:$rhs), (outs Loom_Offset:$result)>,
      Spelled<" $lhs, $rhs : type(lhs), type(rhs) -> type(result)"> {
  let lanewise = "Muli";
}
def Index_Cmp : Loom_TestOp<Index_Dialect, "cmp", "Compares indices or offsets", Loom_Address,
    Binary, (ins Loom_IntPredicate:$predicate)> {
  let lanewise = "Cmpi";
}
def Index_Cast : Loom_ConvertOp<Index_Dialect, "cast",
    "Converts to or from an index or an offset", Loom_Integral, Loom_Integral> {
  let lanewise = "IndexCast";
}

#endif
