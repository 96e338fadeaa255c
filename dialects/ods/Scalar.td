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

#endif
