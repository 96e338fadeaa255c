// The scalar ops that have no lane-wise vector twin.
#ifndef LOOM_SCALAR_TD
#define LOOM_SCALAR_TD
include "Base.td"
include "Lanewise.td"

let description = [{
  The literal must suit the type, so an integer is signed and a float has a point or an exponent.
}] in
def Scalar_Constant : Loom_ConstantOp<Scalar_Dialect, "A literal", Loom_Number>;
let description = [{
  It returns its operands. Nothing checks the predicates, and only the results carry them as
  facts.
}] in
def Scalar_Assume : Loom_AssumeOp<Scalar_Dialect, "assume",
    "Promises facts about integers or floats", Loom_Number>;
let description = [{
  A compile fails if the value is still used after specialization.
}] in
def Scalar_Poison : Loom_Op<Scalar_Dialect, "poison", "A value that must never be used", [Pure],
    (ins), (outs Loom_Scalar:$result)>,
      Spelled<" : type(result)">;
let description = [{
  Both types have the same width.
}] in
def Scalar_Bitcast : Loom_ConvertOp<Scalar_Dialect, "bitcast", "The same bits as another type",
    Loom_Number, Loom_Number>;
let description = [{
  A compile fails if specialization leaves the operand unknown.
}] in
def Scalar_Constexpr : Loom_Op<Scalar_Dialect, "constexpr",
    "Its operand, which must become a constant", [NoMemoryEffect, SameOperandsAndResultType],
    (ins Loom_Number:$source), (outs Loom_Number:$result)>,
      Spelled<" $source : type(source result)">;
let description = [{
  Each result is the operand in its place.
}] in
def Scalar_Duplicate : Loom_Op<Scalar_Dialect, "duplicate",
    "The same scalars under other ownership identities", [Pure, Loom_Renames],
    (ins Variadic<Loom_Scalar>:$values), (outs Variadic<Loom_Scalar>:$results)>,
      Spelled<" $values : types(values results)">;

#endif
