// The vocabulary that op definitions share: constraints, traits and base classes.
#ifndef LOOM_BASE_TD
#define LOOM_BASE_TD
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Loom's `func`, `scf`, `index` and `vector` collide with MLIR's, so every dialect has a prefix.
class Loom_Dialect<string short, string what> : Dialect {
  let name = "loom_" # short;
  let summary = what;
  let cppNamespace = "::loom::" # short # "_ops";
  string loomName = short;
}

//===--- Types ---------------------------------------------------------------------------------===//

// Each becomes a case of the Rust enum `Constraint`, which the verifier checks.
class Loom_Type<string what> : Type<CPred<"true">, what>;

def Loom_Any : Loom_Type<"any type">;
def Loom_Index : Loom_Type<"index">;
def Loom_Offset : Loom_Type<"offset">;
def Loom_Address : Loom_Type<"index or offset">;
def Loom_I1 : Loom_Type<"i1">;
def Loom_I32 : Loom_Type<"i32">;
def Loom_I64 : Loom_Type<"i64">;
def Loom_Int : Loom_Type<"a fixed-width integer">;
def Loom_Float : Loom_Type<"a float">;
def Loom_Number : Loom_Type<"a fixed-width integer or a float">;
def Loom_Integral : Loom_Type<"an integer, index or offset">;
def Loom_Scalar : Loom_Type<"a scalar">;
def Loom_Element : Loom_Type<"a scalar or a `ptr`">;
def Loom_Payload : Loom_Type<"a scalar or a rank-1 vector">;
def Loom_Vector : Loom_Type<"a vector">;
def Loom_Mask : Loom_Type<"a vector of i1">;
def Loom_IntVector : Loom_Type<"a vector of fixed-width integers">;
def Loom_FloatVector : Loom_Type<"a vector of floats">;
def Loom_IntegralVector : Loom_Type<"a vector of integers, index or offset">;
def Loom_Buffer : Loom_Type<"buffer">;
def Loom_View : Loom_Type<"a view">;
def Loom_Storage : Loom_Type<"a buffer or a view">;
def Loom_Tensor : Loom_Type<"a tensor">;
def Loom_Encoding : Loom_Type<"an encoding">;
def Loom_Opaque : Loom_Type<"an opaque handle">;
def Loom_Managed : Loom_Type<"a `ref` or a `ptr`">;

// A list that mixes literals and `index` values, as in `%v[%row, 0]`. The values are operands; the
// attribute `static_<name>` holds the whole list, with the least i64 in the place of each value.
def Loom_Terms : Variadic<Loom_Index>;

//===--- Attributes ----------------------------------------------------------------------------===//

class Loom_Attr<string shape, string what, list<string> words = []> : Attr<CPred<"true">, what> {
  let storageType = "::mlir::Attribute";
  let returnType = "::mlir::Attribute";
  let convertFromStorage = "$_self";
  // A case of the Rust enum `AttrShape`.
  string loomShape = shape;
  list<string> loomWords = words;
}
// It is stored as a string, and read as the Rust enum `name`. Attributes that share a name share the
// enum, which then has the words of the longest list.
class Loom_Enum<string name, list<string> words> : Loom_Attr<"Enum", "a keyword", words> {
  string loomEnum = name;
}
// Stored as one string, joined by `|` in the order given here.
class Loom_Flags<list<string> words> : OptionalAttr<Loom_Attr<"Flags", "flags", words>>;

def Loom_Unit : OptionalAttr<Loom_Attr<"Unit", "a keyword that is present or not">>;
def Loom_Integer : Loom_Attr<"Integer", "an integer">;
def Loom_Integers : Loom_Attr<"Integers", "a list of integers">;
def Loom_Real : Loom_Attr<"Real", "a float">;
def Loom_Literal : Loom_Attr<"Literal", "an integer, a float or a boolean">;
def Loom_String : Loom_Attr<"String", "a string">;
def Loom_Word : Loom_Attr<"Word", "a bare, possibly dotted, word">;
def Loom_Symbol : Loom_Attr<"Symbol", "a symbol">;
def Loom_Bytes : Loom_Attr<"Bytes", "bytes">;
def Loom_Array : Loom_Attr<"Array", "a list">;
def Loom_Dict : Loom_Attr<"Dict", "a dictionary">;
def Loom_Family : Loom_Attr<"Family", "a parameterised attribute, such as an encoding">;
def Loom_AnyAttr : Loom_Attr<"Any", "any attribute">;
def Loom_Predicates : OptionalAttr<Loom_Attr<"Predicates", "a list of predicates">>;

defvar FastMath = ["reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "fast"];
defvar IntegerKinds = ["addi", "muli", "minsi", "maxsi", "minui", "maxui", "andi", "ori", "xori"];
defvar FloatExtrema = ["minimumf", "maximumf", "minnumf", "maxnumf"];

def Loom_FastMath : Loom_Flags<FastMath>;
def Loom_Overflow : Loom_Flags<["nsw", "nuw"]>;
def Loom_Axis : Loom_Enum<"Axis", ["x", "y", "z"]>;
def Loom_Space : Loom_Enum<"Space", ["global", "workgroup", "private", "constant", "host", "descriptor",
                            "generic", "unknown"]>;
def Loom_Scope : Loom_Enum<"Scope", ["thread", "subgroup", "workgroup", "device", "system"]>;
def Loom_Ordering : Loom_Enum<"Ordering", ["relaxed", "acquire", "release", "acq_rel", "seq_cst"]>;
def Loom_Combiner : Loom_Enum<"Combiner", IntegerKinds # ["addf", "mulf"] # FloatExtrema>;
def Loom_AtomicKind : Loom_Enum<"AtomicKind", ["xchgi", "addi", "subi", "andi", "ori", "xori", "minsi", "maxsi",
                                 "minui", "maxui", "xchgf", "addf"] # FloatExtrema>;
def Loom_Role : Loom_Enum<"Role", ["lhs", "rhs", "init", "result"]>;
def Loom_IntPredicate : Loom_Enum<"IntPredicate", ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt",
                                   "uge"]>;
def Loom_Temperature : OptionalAttr<Loom_Enum<"Temperature", ["hot", "cold"]>>;
def Loom_Purity : OptionalAttr<Loom_Enum<"Purity", ["pure", "readonly"]>>;
def Loom_Inlining : OptionalAttr<Loom_Enum<"Inlining", ["inline", "noinline"]>>;
def Loom_Convention : OptionalAttr<Loom_Enum<"Convention", ["host", "device", "initializer", "deinitializer"]>>;

defvar CacheHints = (ins
  OptionalAttr<Loom_Enum<"CacheScope", ["cu", "se", "workgroup", "cluster", "device", "system"]>>:$cache_scope,
  OptionalAttr<Loom_Enum<"CachePolicy", ["regular", "non_temporal", "high_temporal", "last_use", "writeback",
    "non_temporal_regular", "regular_non_temporal", "non_temporal_high_temporal",
    "non_temporal_writeback", "bypass"]>>:$cache_temporal);
defvar Ordered = (ins Loom_Ordering:$ordering, Loom_Scope:$scope);
defvar Exchange = (ins Loom_Ordering:$success_ordering, Loom_Ordering:$failure_ordering,
                       Loom_Scope:$scope);
defvar Access = (ins Loom_View:$view, Loom_Terms:$indices);
defvar Updating = !con((ins Loom_AtomicKind:$kind, Loom_Flags<["root_in_bounds", "noftz"]>:$flags),
                       Ordered, CacheHints);
defvar AtomicFlags = (ins Loom_Flags<["root_in_bounds"]>:$flags);
defvar AccessFlags = (ins Loom_Flags<["volatile", "root_in_bounds", "type_disjoint"]>:$flags);
defvar AliasFlags = (ins Loom_Flags<["type_disjoint"]>:$flags);
// `{key = %value : T, ...}`: the values, and their keys in the same order.
defvar NamedOperands = (ins Variadic<Loom_Any>:$named, OptionalAttr<Loom_Array>:$names);

//===--- Traits --------------------------------------------------------------------------------===//
// An op with no trait about effects may do anything. `NoMemoryEffect` without `Pure` marks an op
// that must stay under its guard, such as a division or an assumption.

def Loom_ConvergenceResource : Resource<"::loom::Convergence">;

def Loom_Reads : MemoryEffects<[MemRead]>;
def Loom_Writes : MemoryEffects<[MemWrite]>;
def Loom_Updates : MemoryEffects<[MemRead, MemWrite]>;
def Loom_Allocates : MemoryEffects<[MemAlloc]>;
// MLIR has no notion of convergence. Reading this resource keeps stock passes from moving a
// collective across a branch.
def Loom_Convergent : MemoryEffects<[MemRead<Loom_ConvergenceResource>]>;
// Every invocation of a scope meets here, and memory is ordered.
def Loom_Synchronizes : MemoryEffects<[MemRead, MemWrite, MemWrite<Loom_ConvergenceResource>]>;

// A symbol that another module defines.
def Loom_Declaration : NativeOpTrait<"Declaration">;
// A symbol that matters with no reference to it, so `--symbol-dce` must keep it.
def Loom_Root : NativeOpTrait<"Root">;
// The stock inliner's view of functions.
def Loom_Callable : NativeOpTrait<"Callable">;
def Loom_Call : NativeOpTrait<"Call">;
// Leaves the enclosing function from the middle of a block.
def Loom_Exits : NativeOpTrait<"Exits">;
// Each result is the operand in its place, under another name or with more facts.
def Loom_Renames : NativeOpTrait<"Renames">;
// Runs a kernel or a command program.
def Loom_Launches : NativeOpTrait<"Launches">;
// Combines a value of every invocation of the workgroup.
def Loom_WorkgroupCollective : NativeOpTrait<"WorkgroupCollective">;
// Starts, groups or awaits transfers between memories.
def Loom_Asynchronous : NativeOpTrait<"Asynchronous">;
// A symbol that `target(@name)` may name, and that says which machine is meant.
def Loom_TargetRecord : NativeOpTrait<"TargetRecord">;
// Such a record for a family that has no back end here.
def Loom_ForeignTarget : NativeOpTrait<"ForeignTarget">;
// An expectation of a check.
def Loom_Expects : NativeOpTrait<"Expects">;

//===--- Ops -----------------------------------------------------------------------------------===//

// With more than one group of no fixed length, an attribute says where each group ends.
class Loom_Segments<dag inputs> {
  defvar variable = !filter(i, !range(!size(inputs)),
                            !or(!isa<Variadic>(!getdagarg<Constraint>(inputs, i)),
                                !isa<Optional>(!getdagarg<Constraint>(inputs, i))));
  list<Trait> traits = !if(!gt(!size(variable), 1), [AttrSizedOperandSegments], []);
}

class Loom_Op<Loom_Dialect dialect, string mnemonic, string what, list<Trait> traits = [],
              dag inputs = (ins), dag outputs = (outs)>
    : Op<dialect, mnemonic, traits # Loom_Segments<inputs>.traits> {
  let summary = what;
  let arguments = inputs;
  let results = outputs;
  // Other names that Loom text accepts for the op.
  list<string> aliases = [];
  // The case of the Rust enum `Lanewise` that the op applies to each lane, if any.
  string lanewise = "";
  // What follows the op's name in Loom text: see `Spelled`.
  string spelling = "";
}

// The syntax of an op, which drives the parsers and the printers of Loom text and of MLIR text.
//
//   $name          an operand group or an attribute; nothing if it is optional and absent
//   type(a b)      one type, which all the named operands and results have
//   types(a b)     a list with one type for each value of a group; the named groups share the list
//   params(r)      the parameter list of a region
//   region(r)      the ops of a region, in braces
//   !name          a piece that they spell by hand; `!attrs` is a dictionary of the
//                  attributes that nothing else spells
//   ?( ... )?      left out when all that it names is absent
//   a||b           two spellings; the one that was written is kept
//   ~              joins two words with no space
//
// Anything else is literal. A space is printed only if what follows it is.
class Spelled<string text> {
  string spelling = text;
}

// A module-level symbol. Each of its signatures is a region: the parameters are the arguments of
// the entry block, and `returns` is an empty block whose arguments are the results. So types and
// predicates mention parameters and results alike, and their names ride on locations. A
// declaration has the same regions, with no ops.
class Loom_SymbolOp<Loom_Dialect dialect, string mnemonic, string what, list<Trait> traits = [],
                    dag inputs = (ins), dag bodies = (region)>
    : Loom_Op<dialect, mnemonic, what, traits # [Symbol, IsolatedFromAbove, NoTerminator],
              !con((ins Loom_String:$sym_name), inputs)> {
  let regions = bodies;
}

defvar FunctionRegions = (region AnyRegion:$body, AnyRegion:$returns);
defvar TypedSymbol = (region AnyRegion:$returns);

class Loom_ReturnOp<Loom_Dialect dialect, string mnemonic, string what, dag inputs = (ins)>
    : Loom_Op<dialect, mnemonic, what, [Terminator, NoMemoryEffect], inputs>;

// Returns its operands, with facts that belong to the results alone.
class Loom_AssumeOp<Loom_Dialect dialect, string mnemonic, string what, Type type,
                    list<Trait> traits = [NoMemoryEffect, Loom_Renames]>
    : Loom_Op<dialect, mnemonic, what, traits,
              (ins Variadic<type>:$values, Loom_Predicates:$predicates),
              (outs Variadic<type>:$results)>,
      Spelled<" $values $predicates : types(values results)">;

// The form of `duplicate` that also lists the values which a type names. Loom text writes both forms
// under one name.
class Loom_DuplicateAllOp<Loom_Dialect dialect, string what>
    : Loom_Op<dialect, "duplicate.all", what, [Pure, Loom_Renames], (ins Variadic<Loom_Any>:$values),
              (outs Variadic<Loom_Any>:$results)>,
      Spelled<" $values : types(results)"> {
  let description = [{
    Loom text writes it as `duplicate` with several operands. The types of the results name each
    other as those of the operands do.
  }];
}

class Loom_ConstantOp<Loom_Dialect dialect, string what, Type type>
    : Loom_Op<dialect, "constant", what, [Pure, ConstantLike], (ins Loom_Literal:$value),
              (outs type:$result)>,
      Spelled<" $value : type(result)">;

// Runs a kernel or a command program on workload values and arguments.
class Loom_LaunchOp<Loom_Dialect dialect, string mnemonic, string what>
    : Loom_Op<dialect, mnemonic, what, [Loom_Launches],
              (ins Loom_Symbol:$callee, Variadic<Loom_Any>:$workload, Variadic<Loom_Any>:$arguments)>;

// Orders the commands in its region.
class Loom_GroupOp<Loom_Dialect dialect, string mnemonic, string what>
    : Loom_Op<dialect, mnemonic, what, [RecursiveMemoryEffects]>, Spelled<" region(body)"> {
  let regions = (region AnyRegion:$body);
}

// How far the order of machine instructions is kept.
defvar Loom_AsmSchedule = OptionalAttr<Loom_Enum<"AsmSchedule", ["locked", "phased"]>>;

#endif
