// The scalar ops that have no lane-wise vector twin.

def Scalar_Constant : Loom_ConstantOp<Scalar_Dialect, "A literal", Loom_Number>;
def Scalar_Assume : Loom_AssumeOp<Scalar_Dialect, "assume",
    "Promises facts about integers or floats", Loom_Number>;
def Scalar_Poison : Loom_Op<Scalar_Dialect, "poison", "A value that must never be used", [Pure],
    (ins), (outs Loom_Scalar:$result)>,
      Spelled<" : type(result)">;
def Scalar_Bitcast : Loom_ConvertOp<Scalar_Dialect, "bitcast", "The same bits as another type",
    Loom_Number, Loom_Number>;
def Scalar_Ldexpf : Loom_Op<Scalar_Dialect, "ldexpf", "Scales by a power of two", [Pure],
    (ins Loom_Float:$lhs, Loom_I32:$rhs), (outs Loom_Float:$result)>,
      Spelled<" $lhs, $rhs : type(lhs result), type(rhs)"> {
  let lanewise = "Ldexpf";
}
def Scalar_Frexpf : Loom_Op<Scalar_Dialect, "frexpf", "Splits into a fraction and a power of two",
    [Pure], (ins Loom_Float:$source), (outs Loom_Float:$result, Loom_I32:$exponent)>,
      Spelled<" $source : type(source result), type(exponent)"> {
  let lanewise = "Frexpf";
}
