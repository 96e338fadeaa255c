// The vector ops that have no scalar twin.
#ifndef LOOM_VECTOR_TD
#define LOOM_VECTOR_TD
include "Base.td"
include "Lanewise.td"

def Vector_Constant : Loom_ConstantOp<Vector_Dialect, "One literal in every lane", Loom_Vector> {
  let aliases = ["vector.splati", "vector.splatf"];
}
def Vector_Constanti : Loom_Op<Vector_Dialect, "constanti", "One integer for each lane", [Pure],
    (ins Loom_Array:$elements), (outs Loom_IntegralVector:$result)>,
      Spelled<" $elements : type(result)">;
def Vector_Constantf : Loom_Op<Vector_Dialect, "constantf", "One float for each lane", [Pure],
    (ins Loom_Array:$elements), (outs Loom_FloatVector:$result)>,
      Spelled<" $elements : type(result)">;
def Vector_Empty : Loom_Op<Vector_Dialect, "empty", "The vector with no lanes", [Pure], (ins),
    (outs Loom_Vector:$result)>,
      Spelled<" : type(result)">;
def Vector_Poison : Loom_Op<Vector_Dialect, "poison", "A vector that must never be used", [Pure],
    (ins), (outs Loom_Vector:$result)>,
      Spelled<" : type(result)">;
def Vector_Splat : Loom_Op<Vector_Dialect, "splat", "One scalar in every lane", [Pure],
    (ins Loom_Scalar:$source), (outs Loom_Vector:$result)>,
      Spelled<" $source : type(result)">;
def Vector_FromElements : Loom_Op<Vector_Dialect, "from_elements", "One scalar for each lane",
    [Pure], (ins Variadic<Loom_Scalar>:$values), (outs Loom_Vector:$result)>,
      Spelled<" $values : type(result)">;
def Vector_Iota : Loom_Op<Vector_Dialect, "iota", "Lanes that count from a base", [Pure],
    (ins Loom_Integral:$base, Loom_Integral:$step), (outs Loom_IntegralVector:$result)>,
      Spelled<" $base step $step : type(result)">;
def Vector_MaskRange : Loom_Op<Vector_Dialect, "mask.range",
    "The lanes of a count that lie below a limit", [Pure], (ins Loom_Integral:$lower,
    Loom_Integral:$upper, Loom_Integral:$step), (outs Loom_Mask:$result)>,
      Spelled<" [$lower to $upper step $step] : type(lower upper step) -> type(result)">;

def Vector_Extract : Loom_Op<Vector_Dialect, "extract",
    "An element or a subvector, by its leading indices", [NoMemoryEffect],
    (ins Loom_Vector:$source, Loom_Terms:$indices), (outs Loom_Any:$result)>,
      Spelled<" $source[$indices] : type(source) -> type(result)">;
def Vector_Insert : Loom_Op<Vector_Dialect, "insert", "Replaces an element or a subvector",
    [NoMemoryEffect], (ins Loom_Any:$value, Loom_Vector:$source, Loom_Terms:$indices),
    (outs Loom_Vector:$result)>,
      Spelled<" $value into $source[$indices] : type(value), type(source result)">;
def Vector_Slice : Loom_Op<Vector_Dialect, "slice", "The block at an origin", [NoMemoryEffect],
    (ins Loom_Vector:$source, Loom_Terms:$indices), (outs Loom_Vector:$result)>,
      Spelled<" $source[$indices] : type(source) -> type(result)">;
def Vector_Select : Loom_Op<Vector_Dialect, "select", "Picks between two vectors in each lane",
    [Pure], (ins Loom_Mask:$mask, Loom_Vector:$lhs, Loom_Vector:$rhs), (outs Loom_Vector:$result)>,
      Spelled<" $mask, $lhs, $rhs : type(lhs rhs result)">;
def Vector_Bitcast : Loom_ConvertOp<Vector_Dialect, "bitcast",
    "The same bits in another shape and element type", Loom_Vector, Loom_Vector>;
def Vector_Refine : Loom_Op<Vector_Dialect, "refine",
    "The same lanes under extents promised to be equal", [NoMemoryEffect],
    (ins Loom_Vector:$source), (outs Loom_Vector:$result)>,
      Spelled<" $source : type(source) -> type(result)">;
def Vector_Duplicate : Loom_Op<Vector_Dialect, "duplicate",
    "The same lanes under another ownership identity", [Pure, SameOperandsAndResultType, Loom_Renames],
    (ins Loom_Vector:$source), (outs Loom_Vector:$result)>,
      Spelled<" $source : type(source result)">;
def Vector_DuplicateAll : Loom_DuplicateAllOp<Vector_Dialect,
    "The same lanes and extents under other ownership identities">;
def Vector_Broadcast : Loom_Op<Vector_Dialect, "broadcast",
    "Repeats a vector over more or longer axes", [Pure], (ins Loom_Vector:$source),
    (outs Loom_Vector:$result)>,
      Spelled<" $source : type(source) -> type(result)">;
def Vector_Concat : Loom_Op<Vector_Dialect, "concat", "Joins vectors along an axis", [Pure],
    (ins Variadic<Loom_Vector>:$values, Loom_Integer:$axis), (outs Loom_Vector:$result)>,
      Spelled<"<$axis> $values : types(values) -> type(result)">;
def Vector_Transpose : Loom_Op<Vector_Dialect, "transpose", "Permutes the axes", [Pure],
    (ins Loom_Vector:$source, Loom_Integers:$order), (outs Loom_Vector:$result)>,
      Spelled<"<$order> $source : type(source) -> type(result)">;
def Vector_Shuffle : Loom_Op<Vector_Dialect, "shuffle", "Permutes the lanes", [Pure,
    SameOperandsAndResultType], (ins Loom_Vector:$source, Loom_Integers:$order),
    (outs Loom_Vector:$result)>,
      Spelled<"<$order> $source : type(source result)">;
def Vector_Interleave : Loom_Op<Vector_Dialect, "interleave",
    "Alternates two vectors along an axis", [Pure], (ins Loom_Vector:$lhs, Loom_Vector:$rhs,
    Loom_Integer:$axis), (outs Loom_Vector:$result)>,
      Spelled<"<$axis> $lhs, $rhs : type(lhs), type(rhs) -> type(result)">;
def Vector_Deinterleave : Loom_Op<Vector_Dialect, "deinterleave",
    "Splits the even and odd positions of an axis", [Pure], (ins Loom_Vector:$source,
    Loom_Integer:$axis), (outs Loom_Vector:$even, Loom_Vector:$odd)>,
      Spelled<"<$axis> $source : type(source) -> type(even), type(odd)">;

def Vector_IndexCast : Loom_ConvertOp<Vector_Dialect, "index_cast",
    "Converts lanes to or from indices or offsets", Loom_Integral, Loom_Integral> {
  let lanewise = "IndexCast";
}
def Vector_Addcarryui : Loom_Op<Vector_Dialect, "addcarryui", "Wrapping sums and their carries",
    [Pure], (ins Loom_Int:$lhs, Loom_Int:$rhs), (outs Loom_Int:$result, Loom_I1:$carry)>,
      Spelled<" $lhs, $rhs : type(lhs rhs result) -> type(carry)"> {
  let lanewise = "Addcarryui";
}
def Vector_Subborrowui : Loom_Op<Vector_Dialect, "subborrowui",
    "Wrapping differences and their borrows", [Pure], (ins Loom_Int:$lhs, Loom_Int:$rhs),
    (outs Loom_Int:$result, Loom_I1:$carry)>,
      Spelled<" $lhs, $rhs : type(lhs rhs result) -> type(carry)"> {
  let lanewise = "Subborrowui";
}
def Vector_BitfieldInsert : Loom_Op<Vector_Dialect, "bitfield.insert",
    "Replaces a bit field in each lane", [Pure], (ins Loom_IntVector:$value,
    Loom_IntVector:$source, Loom_Integer:$offset, Loom_Integer:$width),
    (outs Loom_IntVector:$result)>,
      Spelled<" $value into $source !attrs : type(value), type(source result)">;
def Vector_Bitpack : Loom_Op<Vector_Dialect, "bitpack",
    "Joins the low bits of the lanes into a bit stream", [Pure], (ins Loom_IntVector:$source,
    Loom_Integer:$width), (outs Loom_IntVector:$result)>,
      Spelled<"<$width> $source : type(source) -> type(result)">;
def Vector_Bitunpacku : Loom_Op<Vector_Dialect, "bitunpacku",
    "Splits a bit stream into zero-extended fields", [Pure], (ins Loom_IntVector:$source,
    Loom_Integer:$width), (outs Loom_IntVector:$result)>,
      Spelled<"<$width> $source : type(source) -> type(result)">;
def Vector_Bitunpacks : Loom_Op<Vector_Dialect, "bitunpacks",
    "Splits a bit stream into sign-extended fields", [Pure], (ins Loom_IntVector:$source,
    Loom_Integer:$width), (outs Loom_IntVector:$result)>,
      Spelled<"<$width> $source : type(source) -> type(result)">;
def Vector_TableLookup : Loom_Op<Vector_Dialect, "table.lookup", "Looks each lane up in a vector",
    [NoMemoryEffect], (ins Loom_Vector:$table, Loom_IntegralVector:$offsets),
    (outs Loom_Vector:$result)>,
      Spelled<" $table[$offsets] : type(table), type(offsets) -> type(result)">;
def Vector_TableQuantize : Loom_Op<Vector_Dialect, "table.quantize",
    "Counts the thresholds below each lane", [Pure], (ins Loom_Vector:$source, Loom_Vector:$table,
    Loom_Enum<"NanBin", ["zero", "max"]>:$nan, Loom_Enum<"Tie", ["lower", "upper"]>:$tie),
    (outs Loom_IntegralVector:$result)>,
      Spelled<" $source, $table !attrs : type(source), type(table) -> type(result)">;
def Vector_Transform : Loom_Op<Vector_Dialect, "transform",
    "Applies a numeric transform to the last axis", [Pure], (ins Loom_Vector:$source,
    Loom_Encoding:$encoding), (outs Loom_Vector:$result)>,
      Spelled<" $source, $encoding : type(source), type(encoding) -> type(result)">;
def Vector_Decode : Loom_Op<Vector_Dialect, "decode", "Turns a packed payload into numbers",
    [Pure], !con((ins Loom_Vector:$source, Loom_Encoding:$encoding), NamedOperands),
    (outs Loom_Vector:$result)>,
      Spelled<" $source using $encoding ?(!named)? : type(source), type(encoding) ->"
              " type(result)">;
def Vector_Encode : Loom_Op<Vector_Dialect, "encode", "Turns numbers into a packed payload",
    [Pure], !con((ins Loom_Vector:$source, Loom_Encoding:$encoding), NamedOperands),
    (outs Loom_Vector:$result)>,
      Spelled<" $source using $encoding ?(!named)? : type(source), type(encoding) ->"
              " type(result)">;

def Vector_Reduce : Loom_Op<Vector_Dialect, "reduce", "Combines a start value and all lanes",
    [Pure], (ins Loom_Vector:$source, Loom_Scalar:$init, Loom_Combiner:$kind,
    Loom_FastMath:$flags), (outs Loom_Scalar:$result)>,
      Spelled<"<$kind?(, $flags)?> $source, $init : type(source), type(init result)">;
def Vector_ReduceAxes : Loom_Op<Vector_Dialect, "reduce.axes",
    "Combines a start value and the lanes of some axes", [Pure], (ins Loom_Vector:$source,
    Loom_Any:$init, Loom_Combiner:$kind, Loom_FastMath:$flags, Loom_Integers:$axes),
    (outs Loom_Any:$result)>,
      Spelled<"<$kind?(, $flags)?> $source, $init axes $axes : type(source), type(init result)">;
def Vector_Dotf : Loom_Op<Vector_Dialect, "dotf",
    "Accumulates products by fused multiply-adds, in lane order", [Pure],
    (ins Loom_FloatVector:$lhs, Loom_FloatVector:$rhs, Loom_Float:$init, Loom_FastMath:$flags),
    (outs Loom_Float:$result)>,
      Spelled<"?(<$flags>)? $lhs, $rhs, $init : type(lhs), type(rhs), type(init result)">;
def Vector_Dot2f : Loom_Op<Vector_Dialect, "dot2f",
    "Adds each pair of 16-bit float products to a lane", [Pure], (ins Loom_FloatVector:$lhs,
    Loom_FloatVector:$rhs, Loom_FloatVector:$init), (outs Loom_FloatVector:$result)>,
      Spelled<" $lhs, $rhs, $init : type(lhs), type(rhs), type(init result)">;
def Vector_Dot4i : Loom_Op<Vector_Dialect, "dot4i", "Adds each four byte products to a lane",
    [Pure], (ins Loom_IntVector:$lhs, Loom_IntVector:$rhs, Loom_IntVector:$init,
    Loom_Enum<"ByteSigns", ["s8s8", "u8s8", "s8u8", "u8u8"]>:$kind), (outs Loom_IntVector:$result)>,
      Spelled<"<$kind> $lhs, $rhs, $init : type(lhs), type(rhs), type(init result)">;
def Vector_Dot8i4 : Loom_Op<Vector_Dialect, "dot8i4",
    "Adds the eight nibble products of each word to a lane", [Pure], (ins Loom_IntVector:$lhs,
    Loom_IntVector:$rhs, Loom_IntVector:$init, Loom_Enum<"NibbleSigns", ["s4s4", "u4s4", "s4u4", "u4u4"]>:$kind),
    (outs Loom_IntVector:$result)>,
      Spelled<"<$kind> $lhs, $rhs, $init : type(lhs rhs init result)">;
def Vector_Dot4f8 : Loom_Op<Vector_Dialect, "dot4f8",
    "Adds the four 8-bit float products of each word to a lane", [Pure], (ins Loom_IntVector:$lhs,
    Loom_IntVector:$rhs, Loom_FloatVector:$init, Loom_Enum<"ByteFormats", ["fp8fp8", "fp8bf8", "bf8fp8",
    "bf8bf8"]>:$kind), (outs Loom_FloatVector:$result)>,
      Spelled<"<$kind> $lhs, $rhs, $init : type(lhs rhs), type(init result)">;

defvar Stored = (ins Loom_Vector:$value);
defvar Scattered = !con(Access, (ins Loom_IntegralVector:$offsets));
defvar Masked = (ins Loom_Mask:$mask);
defvar MaskedOrElse = (ins Loom_Mask:$mask, Loom_Vector:$passthrough);

def Vector_Load : Loom_Op<Vector_Dialect, "load", "Reads a block over the last axes of a view",
    [Loom_Reads], !con(Access, AccessFlags, CacheHints), (outs Loom_Vector:$result)>,
      Spelled<"?(<$flags>)? $view[$indices] !attrs : type(view) -> type(result)">;
def Vector_Store : Loom_Op<Vector_Dialect, "store", "Writes a block over the last axes of a view",
    [Loom_Writes], !con(Stored, Access, AccessFlags, CacheHints)>,
      Spelled<"?(<$flags>)? $value, $view[$indices] !attrs : type(value), type(view)">;
def Vector_LoadMask : Loom_Op<Vector_Dialect, "load.mask", "Reads the active lanes of a block",
    [Loom_Reads], !con(Access, MaskedOrElse, CacheHints, AliasFlags), (outs Loom_Vector:$result)>,
      Spelled<"?(<$flags>)? $view[$indices], $mask, $passthrough !attrs : type(view), type(mask),"
              " type(passthrough result)">;
def Vector_StoreMask : Loom_Op<Vector_Dialect, "store.mask", "Writes the active lanes of a block",
    [Loom_Writes], !con(Stored, Access, Masked, CacheHints, AliasFlags)>,
      Spelled<"?(<$flags>)? $value, $view[$indices], $mask !attrs : type(value), type(view),"
              " type(mask)">;
def Vector_LoadExpand : Loom_Op<Vector_Dialect, "load.expand",
    "Reads consecutive elements into the active lanes", [Loom_Reads], !con(Access, MaskedOrElse,
    CacheHints, AliasFlags), (outs Loom_Vector:$result)>,
      Spelled<"?(<$flags>)? $view[$indices], $mask, $passthrough !attrs : type(view), type(mask),"
              " type(passthrough result)">;
def Vector_StoreCompress : Loom_Op<Vector_Dialect, "store.compress",
    "Writes the active lanes consecutively", [Loom_Writes], !con(Stored, Access, Masked,
    CacheHints, AliasFlags)>,
      Spelled<"?(<$flags>)? $value, $view[$indices], $mask !attrs : type(value), type(view),"
              " type(mask)">;
def Vector_Gather : Loom_Op<Vector_Dialect, "gather", "Reads each lane at its own offset",
    [Loom_Reads], !con(Scattered, CacheHints, AliasFlags), (outs Loom_Vector:$result)>,
      Spelled<"?(<$flags>)? $view[$indices][$offsets] !attrs : type(view), type(offsets) ->"
              " type(result)">;
def Vector_Scatter : Loom_Op<Vector_Dialect, "scatter", "Writes each lane at its own offset",
    [Loom_Writes], !con(Stored, Scattered, CacheHints, AliasFlags)>,
      Spelled<"?(<$flags>)? $value, $view[$indices][$offsets] !attrs : type(value), type(view),"
              " type(offsets)">;
def Vector_GatherMask : Loom_Op<Vector_Dialect, "gather.mask", "Gathers the active lanes",
    [Loom_Reads], !con(Scattered, MaskedOrElse, CacheHints, AliasFlags),
    (outs Loom_Vector:$result)>,
      Spelled<"?(<$flags>)? $view[$indices][$offsets], $mask, $passthrough !attrs : type(view),"
              " type(offsets), type(mask), type(passthrough result)">;
def Vector_ScatterMask : Loom_Op<Vector_Dialect, "scatter.mask", "Scatters the active lanes",
    [Loom_Writes], !con(Stored, Scattered, Masked, CacheHints, AliasFlags)>,
      Spelled<"?(<$flags>)? $value, $view[$indices][$offsets], $mask !attrs : type(value),"
              " type(view), type(offsets), type(mask)">;
def Vector_AtomicReduce : Loom_Op<Vector_Dialect, "atomic.reduce",
    "Updates an element atomically for each lane", [Loom_Updates], !con(Stored, Scattered,
    Updating)>,
      Spelled<"<$kind?(, $flags)?> $value, $view[$indices][$offsets] !attrs : type(value),"
              " type(view), type(offsets)">;
def Vector_AtomicReduceMask : Loom_Op<Vector_Dialect, "atomic.reduce.mask",
    "Updates an element atomically for each active lane", [Loom_Updates], !con(Stored, Scattered,
    Masked, Updating)>,
      Spelled<"<$kind?(, $flags)?> $value, $view[$indices][$offsets], $mask !attrs :"
              " type(value), type(view), type(offsets), type(mask)">;
def Vector_AtomicRmw : Loom_Op<Vector_Dialect, "atomic.rmw",
    "Updates atomically, and returns the old values", [Loom_Updates], !con(Stored, Scattered,
    Updating), (outs Loom_Vector:$result)>,
      Spelled<"<$kind?(, $flags)?> $value, $view[$indices][$offsets] !attrs : type(value"
              " result), type(view), type(offsets)">;
def Vector_AtomicRmwMask : Loom_Op<Vector_Dialect, "atomic.rmw.mask",
    "Updates atomically in the active lanes, and returns the old values", [Loom_Updates],
    !con(Stored, Scattered, MaskedOrElse, Updating), (outs Loom_Vector:$result)>,
      Spelled<"<$kind?(, $flags)?> $value, $view[$indices][$offsets], $mask, $passthrough"
              " !attrs : type(value), type(view), type(offsets), type(mask), type(passthrough"
              " result)">;
def Vector_AtomicCmpxchg : Loom_Op<Vector_Dialect, "atomic.cmpxchg",
    "Compares and exchanges for each lane", [Loom_Updates], !con((ins Loom_Vector:$expected),
    Stored, Scattered, Exchange, CacheHints, AtomicFlags), (outs Loom_Vector:$result)>,
      Spelled<"?(<$flags>)? $expected, $value, $view[$indices][$offsets] !attrs :"
              " type(expected value), type(view), type(offsets) -> type(result)">;

defvar Fragment = (ins Optional<Loom_Index>:$blocks, Loom_Index:$rows, Loom_Index:$columns,
                       Loom_Role:$role);

def Vector_Fragment : Loom_Op<Vector_Dialect, "fragment",
    "Marks a vector as one lane's share of a matrix", [NoMemoryEffect],
    !con((ins Loom_Vector:$source), Fragment, NamedOperands, (ins Loom_Predicates:$predicates)),
    (outs Loom_Vector:$result)>,
      Spelled<"<$role> $source shape [?(blocks($blocks),)? $rows, $columns] ?(using !named)?"
              " ?(where $predicates)? : type(source result)">;
def Vector_FragmentLoad : Loom_Op<Vector_Dialect, "fragment.load",
    "Reads a matrix tile across the subgroup", [Loom_Reads, Loom_Convergent], !con(Access,
    Fragment, NamedOperands, CacheHints, AliasFlags), (outs Loom_Vector:$result)>,
      Spelled<"<$role?(, $flags)?>"
              " $view[$indices] shape [?(blocks($blocks),)? $rows, $columns] ?(using"
              " !named)? !attrs : type(view) -> type(result)">;
def Vector_FragmentStore : Loom_Op<Vector_Dialect, "fragment.store",
    "Writes a matrix tile across the subgroup", [Loom_Writes, Loom_Convergent], !con(Stored,
    Access, Fragment, CacheHints, AliasFlags)>,
      Spelled<"<$role?(, $flags)?>"
              " $value, $view[$indices] shape [?(blocks($blocks),)? $rows, $columns]"
              " !attrs : type(value), type(view)">;
def Vector_FragmentRepack : Loom_Op<Vector_Dialect, "fragment.repack",
    "Moves a matrix into the distribution of another role", [Loom_Convergent],
    !con((ins Loom_Vector:$source), Fragment), (outs Loom_Vector:$result)>,
      Spelled<"<$role> $source shape [?(blocks($blocks),)? $rows, $columns] : type(source) ->"
              " type(result)">;
let description = [{
  It is the extent of the vector that holds such a fragment on the target, and a constant once the
  target is known. Packed elements count one by one. Upstream lacks it.
}] in
def Vector_FragmentSize : Loom_Op<Vector_Dialect, "fragment.size",
    "How many elements of a matrix each lane holds", [Pure],
    (ins Loom_Index:$rows, Loom_Index:$columns, Loom_Role:$role,
         Loom_Enum<"MatrixElement", ["f32", "f16", "bf16", "f8E4M3", "f8E5M2", "i32", "i8", "i4"]>:$element),
    (outs Loom_Index:$result)>,
      Spelled<"<$role, $element> shape [$rows, $columns] : type(result)">;
let description = [{
  Both results are fragments of that role and shape. Padding has the coordinates of the element
  before it. Upstream lacks it.
}] in
def Vector_FragmentCoordinates : Loom_Op<Vector_Dialect, "fragment.coordinates",
    "The row and the column of each element that this lane holds of a matrix", [Pure],
    (ins Loom_Index:$rows, Loom_Index:$columns, Loom_Role:$role),
    (outs Loom_IntegralVector:$row, Loom_IntegralVector:$column)>,
      Spelled<"<$role> shape [$rows, $columns] : type(row column)">;
let description = [{
  With `axes [1]` each element becomes the total of its row, with `[0]` that of its column, and with
  both that of the matrix. The order of the steps is the target's. Upstream lacks it.
}] in
def Vector_FragmentReduce : Loom_Op<Vector_Dialect, "fragment.reduce",
    "Combines a matrix along its rows or columns, across the subgroup", [Loom_Convergent],
    (ins Loom_Vector:$source, Loom_Combiner:$kind, Loom_Integers:$axes), (outs Loom_Vector:$result)>,
      Spelled<"<$kind> $source axes $axes : type(source result)">;
def Vector_Mma : Loom_Op<Vector_Dialect, "mma",
    "Multiplies two matrices and adds a third, across the subgroup", [Loom_Convergent],
    (ins Loom_Vector:$lhs, Loom_Vector:$rhs, Loom_Vector:$init, Loom_Flags<["saturate"]>:$flags),
    (outs Loom_Vector:$result)>,
      Spelled<"?(<$flags>)? $lhs, $rhs, $init : type(lhs), type(rhs), type(init result)">;

#endif
