#ifndef LOOM_CHECK_TD
#define LOOM_CHECK_TD
include "Base.td"
include "Lanewise.td"

def Check_Dialect : Loom_Dialect<"check", "Tests and benchmarks">;

defvar Compared = (ins Loom_Any:$actual, Loom_Any:$expected);
defvar Tolerances = (ins Loom_Real:$atol, Loom_Real:$rtol, Loom_Enum<"NanMatching", ["same", "different"]>:$nan);
defvar Provided = (ins Loom_Word:$provider, OptionalAttr<Loom_Dict>:$options);
defvar Subject = (ins Loom_Symbol:$callee, Variadic<Loom_Any>:$workload,
                      Variadic<Loom_Any>:$arguments);

def Check_Case : Loom_SymbolOp<Check_Dialect, "case", "A test", [Loom_Root],
    (ins Loom_Unit:$public), (region AnyRegion:$body)>,
      Spelled<" $public $sym_name region(body)">;
def Check_Scenario : Loom_SymbolOp<Check_Dialect, "scenario",
    "A differential test made of trials", [Loom_Root], (ins Loom_Unit:$public,
    OptionalAttr<Loom_Integer>:$count), (region AnyRegion:$body)>,
      Spelled<" $public $sym_name ?(configure[$count]params(body))? region(body)">;
def Check_Benchmark : Loom_SymbolOp<Check_Dialect, "benchmark",
    "Names the samples of a case to time", [Loom_Root], (ins Loom_Symbol:$callee,
    OptionalAttr<Loom_Dict>:$options)>,
      Spelled<"<$callee> $sym_name $options">;
def Check_Return : Loom_ReturnOp<Check_Dialect, "return", "Ends a case or a scenario">;

// Parameters, generators and expectations have effects: two equal ones are still two.
def Check_ParamChoice : Loom_Op<Check_Dialect, "param.choice", "One sample for each listed value",
    [Loom_Writes], (ins Loom_Array:$choices, OptionalAttr<Loom_String>:$name),
    (outs Loom_Scalar:$result)>,
      Spelled<" values($choices) ?(name($name))? : type(result)">;
def Check_ParamSeed : Loom_Op<Check_Dialect, "param.seed",
    "One sample for each of some consecutive seeds", [Loom_Writes], (ins Loom_Integer:$base,
    Loom_Integer:$count, OptionalAttr<Loom_String>:$name), (outs Loom_I64:$result)>,
      Spelled<" base($base) count($count) ?(name($name))? : type(result)">;
def Check_ParamRange : Loom_Op<Check_Dialect, "param.range", "Samples a closed interval",
    [Loom_Writes], (ins Loom_Enum<"RangeMode", ["linear", "po2"]>:$mode, Loom_Literal:$low, Loom_Literal:$high,
    OptionalAttr<Loom_Literal>:$step, OptionalAttr<Loom_String>:$name),
    (outs Loom_Scalar:$result)>,
      Spelled<" $mode bounds($low to $high) ?(step($step))? ?(name($name))? : type(result)">;
def Check_Literal : Loom_Op<Check_Dialect, "literal", "A scalar", [Pure],
    (ins Loom_Literal:$value), (outs Loom_Scalar:$result)>,
      Spelled<" value($value) : type(result)">;
def Check_GenerateFill : Loom_Op<Check_Dialect, "generate.fill", "A tensor of one value",
    [Loom_Allocates], (ins Loom_Literal:$value), (outs Loom_Tensor:$result)>,
      Spelled<" value($value) : type(result)">;
def Check_GenerateIota : Loom_Op<Check_Dialect, "generate.iota",
    "A tensor that counts, with an optional period", [Loom_Allocates], (ins Loom_Literal:$offset,
    Loom_Literal:$step, OptionalAttr<Loom_Integer>:$period), (outs Loom_Tensor:$result)>,
      Spelled<" offset($offset) step($step) ?(period($period))? : type(result)">;
def Check_GenerateRandomUniform : Loom_Op<Check_Dialect, "generate.random.uniform",
    "A tensor of reproducible random values", [Loom_Allocates], (ins Loom_Integral:$seed,
    Loom_Literal:$low, Loom_Literal:$high), (outs Loom_Tensor:$result)>,
      Spelled<" seed($seed) range($low to $high) : type(result)">;
def Check_Generate : Loom_Op<Check_Dialect, "generate", "Runs a function to prepare a trial", [],
    (ins Loom_Symbol:$callee, Variadic<Loom_Any>:$arguments), (outs Variadic<Loom_Any>:$results)>,
      Spelled<"<$callee>($arguments) : (types(arguments)) ?(-> (types(results)))?">;
def Check_TensorView : Loom_Op<Check_Dialect, "tensor.view",
    "A dense alias of part of a tensor, from a byte offset", [Pure], (ins Loom_Tensor:$source,
    Loom_Integer:$offset), (outs Loom_Tensor:$result)>,
      Spelled<" $source offset($offset) : type(source) -> type(result)">;
def Check_FileReadNpy : Loom_Op<Check_Dialect, "file.read.npy", "A tensor from a NumPy file",
    [Loom_Allocates], (ins Loom_String:$path), (outs Loom_Tensor:$result)>,
      Spelled<" path($path) : type(result)">;
def Check_FileWriteNpy : Loom_Op<Check_Dialect, "file.write.npy",
    "Saves a tensor as a NumPy file", [Loom_Updates], (ins Loom_Tensor:$value, Loom_String:$path,
    OptionalAttr<Loom_Enum<"WriteMode", ["always", "on_failure"]>>:$mode)>,
      Spelled<" value($value) path($path) ?(mode($mode))? : type(value)">;
def Check_ExpectEqual : Loom_Op<Check_Dialect, "expect.equal", "Expects equal values",
    [Loom_Updates, Loom_Expects], Compared>,
      Spelled<" actual($actual) expected($expected) : type(actual expected)">;
def Check_ExpectBitwise : Loom_Op<Check_Dialect, "expect.bitwise", "Expects equal bits",
    [Loom_Updates, Loom_Expects], Compared>,
      Spelled<" actual($actual) expected($expected) : type(actual expected)">;
def Check_ExpectClose : Loom_Op<Check_Dialect, "expect.close",
    "Expects floats within a tolerance", [Loom_Updates, Loom_Expects], !con(Compared, Tolerances)>,
      Spelled<" actual($actual) expected($expected) atol($atol) rtol($rtol) nan($nan) :"
              " type(actual expected)">;
def Check_ExpectApproximate : Loom_Op<Check_Dialect, "expect.approximate",
    "Expects floats of two types within a tolerance", [Loom_Updates, Loom_Expects], !con(Compared, Tolerances,
    (ins OptionalAttr<Loom_Enum<"Subnormals", ["flush", "preserve"]>>:$subnormal))>,
      Spelled<" actual($actual) expected($expected) atol($atol) rtol($rtol) nan($nan)"
              " ?(subnormal($subnormal))? : type(actual), type(expected)">;
def Check_ExpectCloseSigned : Loom_Op<Check_Dialect, "expect.close.signed",
    "Expects signed integers within a distance", [Loom_Updates, Loom_Expects], !con(Compared,
    (ins Loom_Integer:$max_distance))>,
      Spelled<" actual($actual) expected($expected) max_distance($max_distance) : type(actual),"
              " type(expected)">;
def Check_ExpectCloseUnsigned : Loom_Op<Check_Dialect, "expect.close.unsigned",
    "Expects unsigned integers within a distance", [Loom_Updates, Loom_Expects], !con(Compared,
    (ins Loom_Integer:$max_distance))>,
      Spelled<" actual($actual) expected($expected) max_distance($max_distance) : type(actual),"
              " type(expected)">;
def Check_ExpectShape : Loom_Op<Check_Dialect, "expect.shape", "Expects the extents of a tensor",
    [Loom_Updates, Loom_Expects], (ins Loom_Any:$value, Loom_Terms:$shape)>,
      Spelled<" value($value) shape([$shape]) : type(value)">;
def Check_ExpectEvent : Loom_Op<Check_Dialect, "expect.event", "Expects events from the device",
    [Loom_Updates, Loom_Expects], Provided>,
      Spelled<"<$provider> $options">;
def Check_Requires : Loom_Op<Check_Dialect, "requires",
    "Skips the case unless the environment satisfies a provider", [Loom_Updates], Provided>,
      Spelled<"<$provider> $options">;
def Check_SkipIf : Loom_Op<Check_Dialect, "skip_if",
    "Skips the case if the environment satisfies a provider", [Loom_Updates], !con(Provided,
    (ins OptionalAttr<Loom_String>:$reason))>,
      Spelled<"<$provider> $options ?(reason($reason))?">;
def Check_OracleCall : Loom_Op<Check_Dialect, "oracle.call",
    "Asks a reference provider for the results of a function", [], !con(Provided,
    (ins Loom_Symbol:$callee, Variadic<Loom_Any>:$arguments)), (outs Variadic<Loom_Any>:$results)>,
      Spelled<"<$provider> $options callee($callee) inputs($arguments) : (types(arguments))"
              " ?(-> (types(results)))?">;
def Check_Trial : Loom_Op<Check_Dialect, "trial",
    "Repeats a recipe that ends in a comparison or an invocation", [NoTerminator],
    (ins Loom_Integer:$count)>,
      Spelled<"[$count]params(body) region(body)"> {
  let regions = (region AnyRegion:$body);
}
// The region's arguments are the target's results and then the oracle's.
def Check_Compare : Loom_Op<Check_Dialect, "compare",
    "Runs a target and an oracle on separate copies, then the expectations", [NoTerminator],
    !con(Subject, (ins OptionalAttr<Loom_Symbol>:$oracle))>,
      Spelled<"<$callee?(, $oracle)?>?([$workload])?($arguments) :"
              " ?([types(workload)])?(types(arguments)) -> !compared region(body)"> {
  let regions = (region AnyRegion:$body);
}
def Check_Invoke : Loom_Op<Check_Dialect, "invoke", "Runs the target alone", [NoTerminator],
    Subject>,
      Spelled<"<$callee>?([$workload])?($arguments) : ?([types(workload)])?(types(arguments))"
              " -> (!returns)"> {
  let regions = (region AnyRegion:$returns);
}
def Check_EntropyFork : Loom_Op<Check_Dialect, "entropy.fork",
    "An independent, named random stream", [Pure], (ins Loom_Opaque:$source, Loom_String:$name),
    (outs Loom_Opaque:$result)>,
      Spelled<" $source name($name) : type(source result)">;
def Check_EntropyRead : Loom_Op<Check_Dialect, "entropy.read", "One word of a random stream",
    [Pure], (ins Loom_Opaque:$source, Loom_Terms:$indices), (outs Loom_I64:$result)>,
      Spelled<" $source[$indices] : type(source) -> type(result)">;

#endif
