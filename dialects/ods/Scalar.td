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
  The result is `lhs` times 2 to the power of `rhs`.
}] in
def Scalar_Ldexpf : Loom_Op<Scalar_Dialect, "ldexpf", "Scales by a power of two", [Pure],
    (ins Loom_Float:$lhs, Loom_I32:$rhs), (outs Loom_Float:$result)>,
      Spelled<" $lhs, $rhs : type(lhs result), type(rhs)"> {
  let lanewise = "Ldexpf";
}
let description = [{
  The magnitude of the fraction is at least 1/2 and below 1, for a finite operand other than 0.
}] in
def Scalar_Frexpf : Loom_Op<Scalar_Dialect, "frexpf", "Splits into a fraction and a power of two",
    [Pure], (ins Loom_Float:$source), (outs Loom_Float:$result, Loom_I32:$exponent)>,
      Spelled<" $source : type(source result), type(exponent)"> {
  let lanewise = "Frexpf";
}

#endif
