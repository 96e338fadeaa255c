#ifndef LOOM_REF_TD
#define LOOM_REF_TD
include "Base.td"

def Type_Dialect : Loom_Dialect<"type", "Types of the objects that a host supplies">;
def Ref_Dialect : Loom_Dialect<"ref", "Handles on the objects that a host supplies">;

let description = [{
  The two strings identify the type, so modules may give it different names. It is declared before
  a `ref` or a `ptr` names it.
}] in
def Type_Decl : Loom_SymbolOp<Type_Dialect, "decl", "Names a type of the host", [],
    (ins Loom_String:$provider, Loom_String:$name)>,
      Spelled<" import($provider, $name) $sym_name">;

// Two null owners are two obligations, so they are not merged.
def Ref_Null : Loom_Op<Ref_Dialect, "null", "The handle on no object", [Loom_Allocates], (ins),
    (outs Loom_Managed:$result)>,
      Spelled<" : type(result)">;
let description = [{
  The copy of a `ref` is another owner, which is released or handed on by itself.
}] in
def Ref_Duplicate : Loom_Op<Ref_Dialect, "duplicate", "Another handle on the same object",
    [Loom_Updates, SameOperandsAndResultType], (ins Loom_Managed:$source),
    (outs Loom_Managed:$result)>,
      Spelled<" $source : type(source result)">;
let description = [{
  The operand still owns the object. That lives until the last use of the result, even if all its
  owners are gone.
}] in
def Ref_Borrow : Loom_Op<Ref_Dialect, "borrow", "A `ptr` to the object of a `ref`", [Loom_Updates],
    (ins Loom_Managed:$source), (outs Loom_Managed:$result)>,
      Spelled<" $source : type(source) -> type(result)">;
let description = [{
  A `ptr` needs no release, and ends with its last use.
}] in
def Ref_Release : Loom_Op<Ref_Dialect, "release", "Gives up a handle", [Loom_Updates],
    (ins Loom_Managed:$source)>,
      Spelled<" $source : type(source)">;
// The comparisons read, so that they stay before the release of what they compare.
def Ref_CompareNull : Loom_Op<Ref_Dialect, "compare.null", "Tests for the null handle",
    [Loom_Reads], (ins Loom_Managed:$source), (outs Loom_I1:$result)>,
      Spelled<" $source : type(source)">;
let description = [{
  Both name one type, and one may own while the other borrows. Two nulls are equal.
}] in
def Ref_CompareEq : Loom_Op<Ref_Dialect, "compare.eq", "Tests for handles on one object",
    [Loom_Reads], (ins Loom_Managed:$lhs, Loom_Managed:$rhs), (outs Loom_I1:$result)>,
      Spelled<" $lhs, $rhs : type(lhs), type(rhs)">;

#endif
