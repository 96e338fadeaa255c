// Ops that work lane by lane. A `scalar` op and its `vector` twin share one definition here, and
// one folding and lowering through `lanewise`. The constraints name the element type.
#ifndef LOOM_LANEWISE_TD
#define LOOM_LANEWISE_TD
include "Base.td"

def Scalar_Dialect : Loom_Dialect<"scalar", "Arithmetic on fixed-width integers and floats">;
def Vector_Dialect : Loom_Dialect<"vector", "Lanes held by one invocation, and matrix fragments">;

defvar Unary = ["source"];
defvar Binary = ["lhs", "rhs"];
defvar Ternary = ["lhs", "rhs", "third"];

// Operands and results all have one type.
class Loom_UniformOp<Loom_Dialect dialect, string mnemonic, string what, Type type,
                     list<string> names, dag attributes = (ins), list<Trait> traits = [Pure],
                     list<string> outputs = ["result"]>
    : Loom_Op<dialect, mnemonic, what, traits # [SameOperandsAndResultType],
              !con(!dag(ins, !listsplat(type, !size(names)), names), attributes),
              !dag(outs, !listsplat(type, !size(outputs)), outputs)> {
  let spelling = !cond(!empty(attributes): "", !eq(!size(attributes), 1): "?(<$flags>)?",
                       true: "<$mode?(, $flags)?>")
      # " $" # !interleave(names, ", $") # !if(!gt(!size(attributes), 2), " !attrs", "")
      # " : type(" # !interleave(names # outputs, " ") # ")";
}

// The result has another element type than the operands.
class Loom_ConvertOp<Loom_Dialect dialect, string mnemonic, string what, Type from, Type to,
                     dag attributes = (ins)>
    : Loom_Op<dialect, mnemonic, what, [Pure], !con((ins from:$source), attributes),
              (outs to:$result)>,
      Spelled<!if(!empty(attributes), "", "?(<$flags>)?")
              # " $source : type(source) to type(result)">;

// Yields an `i1` for each lane.
class Loom_TestOp<Loom_Dialect dialect, string mnemonic, string what, Type type,
                  list<string> names, dag attributes = (ins)>
    : Loom_Op<dialect, mnemonic, what, [Pure, SameTypeOperands],
              !con(!dag(ins, !listsplat(type, !size(names)), names), attributes),
              (outs Loom_I1:$result)> {
  let spelling = !if(!gt(!size(attributes), 1), "?(<$flags>)?", "")
      # !if(!empty(attributes), "", " $predicate,") # " $" # !interleave(names, ", $")
      # " : type(" # !interleave(names, " ") # ")"
      # !if(!eq(dialect.loomName, "vector"), " -> type(result)", "");
}

class Loom_BitfieldOp<Loom_Dialect dialect, string mnemonic, string what>
    : Loom_Op<dialect, mnemonic, what, [Pure],
              (ins Loom_Int:$source, Loom_Integer:$offset, Loom_Integer:$width),
              (outs Loom_Int:$result)>,
      Spelled<" $source !attrs : type(source) -> type(result)">;

multiclass Uniform<string what, Type type, list<string> names, dag attributes = (ins),
                   list<Trait> traits = [Pure], list<string> outputs = ["result"]> {
  let lanewise = NAME in foreach d = [Scalar_Dialect, Vector_Dialect] in
    def d.loomName # "_" # NAME
        : Loom_UniformOp<d, !tolower(NAME), what, type, names, attributes, traits, outputs>;
}
multiclass Convert<string what, Type from, Type to, dag attributes = (ins)> {
  let description = [{
    The result has the operand's shape and another element type.
  }] in
  let lanewise = NAME in foreach d = [Scalar_Dialect, Vector_Dialect] in
    def d.loomName # "_" # NAME : Loom_ConvertOp<d, !tolower(NAME), what, from, to, attributes>;
}
multiclass Test<string what, Type type, list<string> names, dag attributes = (ins)> {
  let description = [{
    The result is an `i1` for each lane.
  }] in
  let lanewise = NAME in foreach d = [Scalar_Dialect, Vector_Dialect] in
    def d.loomName # "_" # NAME : Loom_TestOp<d, !tolower(NAME), what, type, names, attributes>;
}
multiclass Bitfield<string what> {
  let description = [{
    The field has `width` bits, and starts at bit `offset`, where bit 0 is the least
    significant.
  }] in
  let lanewise = NAME in foreach d = [Scalar_Dialect, Vector_Dialect] in
    def d.loomName # "_" # NAME : Loom_BitfieldOp<d, "bitfield." # !tolower(NAME), what>;
}
multiclass Float<string what, list<string> names = Unary> {
  let description = [{
    It follows IEEE 754 for its type, within the error bounds of the manual's page on math.
    Each fast-math flag allows what the flag of that name allows in LLVM.
  }] in
  defm NAME : Uniform<what, Loom_Float, names, (ins Loom_FastMath:$flags)>;
}
multiclass Periodic<string what> {
  let description = [{
    Its error stays within the bounds of the manual's page on math, unless `afn` allows an
    approximation.
  }] in
  defm NAME : Uniform<what, Loom_Float, Unary, (ins Loom_Flags<FastMath # ["preserve"]>:$flags)>;
}
multiclass Int<string what, list<string> names = Binary> {
  let description = [{
    Integers have no sign of their own: an op whose result depends on one says so in its name.
    A shift by the width or more is undefined.
  }] in
  defm NAME : Uniform<what, Loom_Int, names>;
}
multiclass Wrapping<string what, list<string> names = Binary> {
  let description = [{
    The result keeps the low bits. With `nsw` or `nuw`, signed or unsigned overflow is
    undefined instead. A shift by the width or more is undefined.
  }] in
  defm NAME : Uniform<what, Loom_Int, names, (ins Loom_Overflow:$flags)>;
}
multiclass Division<string what, list<string> outputs = ["result"]> {
  let description = [{
    Division by 0 is undefined, so the op stays under the branch that guards it.
  }] in
  defm NAME : Uniform<what, Loom_Int, Binary, (ins), [NoMemoryEffect], outputs>;
}

defm Addf : Float<"Sum", Binary>;
defm Subf : Float<"Difference", Binary>;
defm Mulf : Float<"Product", Binary>;
defm Divf : Float<"Quotient, correctly rounded unless `arcp` or `afn`", Binary>;
defm Remf : Float<"Remainder with the sign of the dividend", Binary>;
defm Minnumf : Float<"The lesser operand, skipping a NaN", Binary>;
defm Maxnumf : Float<"The greater operand, skipping a NaN", Binary>;
defm Minimumf : Float<"The lesser operand, where NaN propagates and -0 is below +0", Binary>;
defm Maximumf : Float<"The greater operand, where NaN propagates and -0 is below +0", Binary>;
defm Copysignf : Float<"The first magnitude with the second sign", Binary>;
defm Powf : Float<"The first operand raised to the second", Binary>;
defm Atan2f : Float<"The angle of the point (y, x)", Binary>;
defm Fmaf : Float<"Multiplies and adds with one rounding", Ternary>;
defm Negf : Float<"Negation">;
defm Absf : Float<"Magnitude">;
defm Floorf : Float<"Rounds down">;
defm Ceilf : Float<"Rounds up">;
defm Truncf : Float<"Rounds toward zero">;
defm Roundf : Float<"Rounds to nearest, ties away from zero">;
defm Roundevenf : Float<"Rounds to nearest, ties to even">;
defm Sqrtf : Float<"Square root">;
defm Rsqrtf : Float<"Reciprocal square root">;
defm Cbrtf : Float<"Cube root">;
defm Expf : Float<"e^x">;
defm Exp2f : Float<"2^x">;
defm Expm1f : Float<"e^x - 1">;
defm Logf : Float<"Natural logarithm">;
defm Log2f : Float<"Binary logarithm">;
defm Log10f : Float<"Decimal logarithm">;
defm Log1pf : Float<"ln(1 + x)">;
defm Tanf : Float<"Tangent">;
defm Asinf : Float<"Arc sine">;
defm Acosf : Float<"Arc cosine">;
defm Atanf : Float<"Arc tangent">;
defm Sinhf : Float<"Hyperbolic sine">;
defm Coshf : Float<"Hyperbolic cosine">;
defm Tanhf : Float<"Hyperbolic tangent">;
defm Asinhf : Float<"Area hyperbolic sine">;
defm Acoshf : Float<"Area hyperbolic cosine">;
defm Atanhf : Float<"Area hyperbolic tangent">;
defm Erff : Float<"The error function">;
defm Erfcf : Float<"The complementary error function">;
defm Logisticf : Float<"1 / (1 + e^-x)">;
defm Siluf : Float<"x / (1 + e^-x)">;
defm Softplusf : Float<"ln(1 + e^x)">;
defm Sinf : Periodic<"Sine of radians">;
defm Cosf : Periodic<"Cosine of radians">;
defm Sinturnsf : Periodic<"Sine of whole turns">;
defm Costurnsf : Periodic<"Cosine of whole turns">;
let description = [{
  The result has the operand's type.
}] in
defm Signf : Uniform<"The sign, as -1, 0 or 1", Loom_Float, Unary>;
let description = [{
  The mode decides what becomes of a NaN.
}] in
defm Clampf : Uniform<"Limits the first operand to the range of the other two", Loom_Float, Ternary,
                      (ins Loom_Enum<"ClampMode", ["number", "ieee", "ordered"]>:$mode, Loom_FastMath:$flags)>;
let description = [{
  `erf` is the exact form, and `tanh` and `logistic` are its two usual approximations.
}] in
defm Geluf : Uniform<"The GELU activation, in one of three forms", Loom_Float, Unary,
                     (ins Loom_Enum<"GeluForm", ["erf", "tanh", "logistic"]>:$mode, Loom_FastMath:$flags,
                          OptionalAttr<Loom_Real>:$scale)>;

defm Addi : Wrapping<"Wrapping sum">;
defm Subi : Wrapping<"Wrapping difference">;
defm Muli : Wrapping<"Wrapping product">;
defm Shli : Wrapping<"Left shift">;
defm Fmai : Wrapping<"Wrapping multiply and add", Ternary>;
defm Andi : Int<"Bitwise and">;
defm Ori : Int<"Bitwise or">;
defm Xori : Int<"Bitwise exclusive or">;
defm Shrui : Int<"Logical right shift">;
defm Shrsi : Int<"Arithmetic right shift">;
defm Rotli : Int<"Left rotation, by the count modulo the width">;
defm Rotri : Int<"Right rotation, by the count modulo the width">;
defm Minsi : Int<"Signed minimum">;
defm Maxsi : Int<"Signed maximum">;
defm Minui : Int<"Unsigned minimum">;
defm Maxui : Int<"Unsigned maximum">;
defm Negi : Int<"Wrapping negation", Unary>;
defm Absi : Int<"Wrapping magnitude", Unary>;
defm Signi : Int<"The sign, as -1, 0 or 1", Unary>;
defm Ctlzi : Int<"Counts leading zeros", Unary>;
defm Cttzi : Int<"Counts trailing zeros", Unary>;
defm Ctpopi : Int<"Counts set bits", Unary>;
defm Divsi : Division<"Signed quotient, toward zero">;
defm Divui : Division<"Unsigned quotient">;
defm Remsi : Division<"Signed remainder">;
defm Remui : Division<"Unsigned remainder">;
defm Ceildivsi : Division<"Signed quotient, rounded up">;
defm Ceildivui : Division<"Unsigned quotient, rounded up">;
defm Floordivsi : Division<"Signed quotient, rounded down">;
defm Divremsi : Division<"Signed quotient and remainder", ["result", "remainder"]>;
defm Divremui : Division<"Unsigned quotient and remainder", ["result", "remainder"]>;
defm Extractu : Bitfield<"A bit field, zero-extended">;
defm Extracts : Bitfield<"A bit field, sign-extended">;

defvar Subnormals = (ins Loom_Flags<["daz", "ftz"]>:$flags);
defm Extf : Convert<"Widens a float", Loom_Float, Loom_Float, Subnormals>;
defm Fptrunc : Convert<"Narrows a float, to nearest even", Loom_Float, Loom_Float, Subnormals>;
defm Extui : Convert<"Zero-extends", Loom_Int, Loom_Int>;
defm Extsi : Convert<"Sign-extends", Loom_Int, Loom_Int>;
defm Trunci : Convert<"Keeps the low bits", Loom_Int, Loom_Int>;
defm Sitofp : Convert<"Signed integer to float", Loom_Int, Loom_Float>;
defm Uitofp : Convert<"Unsigned integer to float", Loom_Int, Loom_Float>;
defm Fptosi : Convert<"Float to signed integer, toward zero", Loom_Float, Loom_Int>;
defm Fptoui : Convert<"Float to unsigned integer, toward zero", Loom_Float, Loom_Int>;

defm Isnanf : Test<"Tests for NaN", Loom_Float, Unary>;
defm Isinff : Test<"Tests for an infinity", Loom_Float, Unary>;
defm Isfinitef : Test<"Tests for neither NaN nor an infinity", Loom_Float, Unary>;
defm Cmpi : Test<"Compares integers", Loom_Int, Binary, (ins Loom_IntPredicate:$predicate)>;
defm Cmpf : Test<"Compares floats", Loom_Float, Binary,
                 (ins Loom_Enum<"FloatPredicate", ["oeq", "one", "olt", "ole", "ogt", "oge", "ueq", "une", "ult",
                                 "ule", "ugt", "uge", "ord", "uno"]>:$predicate,
                      Loom_FastMath:$flags)>;

foreach d = [Scalar_Dialect, Vector_Dialect] in {
  let description = [{
    The result is `lhs` times 2 to the power of `rhs`.
  }], lanewise = "Ldexpf" in
  def d.loomName # "_Ldexpf" : Loom_Op<d, "ldexpf", "Scales by a power of two", [Pure],
      (ins Loom_Float:$lhs, Loom_I32:$rhs), (outs Loom_Float:$result)>,
        Spelled<" $lhs, $rhs : type(lhs result), type(rhs)">;
  let description = [{
    The magnitude of the fraction is at least 1/2 and below 1, for a finite operand other than 0.
  }], lanewise = "Frexpf" in
  def d.loomName # "_Frexpf" : Loom_Op<d, "frexpf", "Splits into a fraction and a power of two",
      [Pure], (ins Loom_Float:$source), (outs Loom_Float:$result, Loom_I32:$exponent)>,
        Spelled<" $source : type(source result), type(exponent)">;
}

#endif
