#ifndef LOOM_BUFFER_TD
#define LOOM_BUFFER_TD
include "Base.td"

def Buffer_Dialect : Loom_Dialect<"buffer", "Untyped storage">;

def Buffer_View : Loom_Op<Buffer_Dialect, "view",
    "A typed window that starts at a byte of a buffer", [Pure], (ins Loom_Buffer:$buffer,
    Loom_Offset:$offset), (outs Loom_View:$result)>,
      Spelled<" $buffer[$offset] : type(buffer) -> type(result)">;
def Buffer_Advance : Loom_Op<Buffer_Dialect, "advance",
    "The same allocation from another byte, which may lie before the buffer", [Pure],
    (ins Loom_Buffer:$buffer, Loom_Index:$bytes), (outs Loom_Buffer:$result)>,
      Spelled<" $buffer, $bytes : type(result)">;
def Buffer_Alloca : Loom_Op<Buffer_Dialect, "alloca", "Fresh, uninitialised storage",
    [Loom_Allocates], (ins Loom_Offset:$bytes, Optional<Loom_Any>:$pool, Loom_Space:$space,
    Loom_Integer:$align), (outs Loom_Buffer:$result)>,
      Spelled<"<$space> ?(pool($pool))? align($align) $bytes : type(result)">;
def Buffer_AllocaInit : Loom_Op<Buffer_Dialect, "alloca.init",
    "Fresh storage that holds the given bytes", [Loom_Synchronizes], (ins Loom_Space:$space,
    Loom_Integer:$align, Loom_Bytes:$data), (outs Loom_Buffer:$result)>,
      Spelled<"<$space> align($align) $data : type(result)">;
def Buffer_Constant : Loom_Op<Buffer_Dialect, "constant", "Unnamed read-only data", [Pure],
    (ins OptionalAttr<Loom_Integer>:$align, Loom_Bytes:$data), (outs Loom_Buffer:$result)>,
      Spelled<" ?(align($align))? $data : type(result)">;
def Buffer_Null : Loom_Op<Buffer_Dialect, "null", "The buffer with no storage", [Pure], (ins),
    (outs Loom_Buffer:$result)>,
      Spelled<" : type(result)">;
def Buffer_Pack : Loom_Op<Buffer_Dialect, "pack",
    "Lays out aligned ranges, and gives the total size first", [Pure],
    (ins Variadic<Loom_Offset>:$values, Loom_Integers:$alignments),
    (outs Variadic<Loom_Offset>:$results)>,
      Spelled<" [!ranges] : type(results)">;
def Buffer_Length : Loom_Op<Buffer_Dialect, "length", "The size in bytes", [Pure],
    (ins Loom_Buffer:$buffer), (outs Loom_Offset:$result)>,
      Spelled<" $buffer">;
def Buffer_Duplicate : Loom_Op<Buffer_Dialect, "duplicate",
    "The same storage under another ownership identity", [Pure, SameOperandsAndResultType, Loom_Renames],
    (ins Loom_Buffer:$source), (outs Loom_Buffer:$result)>,
      Spelled<" $source : type(source result)">;
def Buffer_AssumeNoalias : Loom_Op<Buffer_Dialect, "assume.noalias",
    "Promises that the buffers do not overlap", [NoMemoryEffect, Loom_Renames],
    (ins Variadic<Loom_Buffer>:$values), (outs Variadic<Loom_Buffer>:$results)>,
      Spelled<" $values : types(values results)">;
def Buffer_AssumeAlignment : Loom_Op<Buffer_Dialect, "assume.alignment",
    "Promises the alignment of each buffer", [NoMemoryEffect, Loom_Renames], (ins Variadic<Loom_Buffer>:$values,
    Loom_Integer:$minimum_alignment), (outs Variadic<Loom_Buffer>:$results)>,
      Spelled<" $values !attrs : types(values results)">;
def Buffer_AssumeMemorySpace : Loom_Op<Buffer_Dialect, "assume.memory_space",
    "Promises the memory space of a buffer", [NoMemoryEffect, Loom_Renames], (ins Loom_Buffer:$buffer,
    Loom_Space:$space), (outs Loom_Buffer:$result)>,
      Spelled<"<$space> $buffer : type(buffer result)||"
              " $buffer {memory_space = $space} : type(buffer result)">;
def Buffer_AssumeSameRoot : Loom_Op<Buffer_Dialect, "assume.same_root",
    "Promises that a buffer lies in the allocation of another", [NoMemoryEffect, Loom_Renames],
    (ins Loom_Buffer:$buffer, Loom_Buffer:$other), (outs Loom_Buffer:$result)>,
      Spelled<" $buffer, $other : type(buffer result)">;
let description = [{
  The results are the operands and then the peers. Memory that is reached through one of the former
  is reached through no other result, unless all those accesses only read. The compiler draws no
  conclusion from the promise: `buffer.assume.noalias` is the one that makes code faster.
}] in
def Buffer_RestrictBegin : Loom_Op<Buffer_Dialect, "restrict.begin",
    "Promises that what is written through one result is reached through no other",
    [Pure, Loom_Renames], (ins Variadic<Loom_Storage>:$values, Variadic<Loom_Storage>:$peers),
    (outs Variadic<Loom_Storage>:$results)>,
      Spelled<" $values ?(peers $peers)? : types(results)">;
def Buffer_RestrictEnd : Loom_Op<Buffer_Dialect, "restrict.end",
    "The same storage, without the promise of `buffer.restrict.begin`", [Pure, Loom_Renames],
    (ins Variadic<Loom_Storage>:$values), (outs Variadic<Loom_Storage>:$results)>,
      Spelled<" $values : types(values results)">;
def Buffer_LoadI8U : Loom_Op<Buffer_Dialect, "load.i8.u", "Reads one byte, zero-extended",
    [Loom_Reads], (ins Loom_Buffer:$buffer, Loom_Offset:$offset), (outs Loom_I32:$result)>,
      Spelled<" $buffer[$offset]">;
def Buffer_StoreI8 : Loom_Op<Buffer_Dialect, "store.i8", "Writes the low byte of a word",
    [Loom_Writes], (ins Loom_I32:$value, Loom_Buffer:$buffer, Loom_Offset:$offset)>,
      Spelled<" $value, $buffer[$offset]">;
def Buffer_Copy : Loom_Op<Buffer_Dialect, "copy",
    "Copies bytes to a range that does not overlap the source", [Loom_Updates],
    (ins Loom_Buffer:$buffer, Loom_Offset:$offset, Loom_Buffer:$other, Loom_Offset:$other_offset,
    Loom_Offset:$bytes)>,
      Spelled<" $buffer[$offset], $other[$other_offset], $bytes">;
def Buffer_Fill : Loom_Op<Buffer_Dialect, "fill", "Repeats the bytes of a scalar over a range",
    [Loom_Writes], (ins Loom_Number:$value, Loom_Buffer:$buffer, Loom_Offset:$offset,
    Loom_Offset:$bytes)>,
      Spelled<" $value, $buffer[$offset], $bytes : type(value)">;
def Buffer_Compare : Loom_Op<Buffer_Dialect, "compare", "Orders two byte ranges, as -1, 0 or 1",
    [Loom_Reads], (ins Loom_Buffer:$buffer, Loom_Offset:$offset, Loom_Buffer:$other,
    Loom_Offset:$other_offset, Loom_Offset:$bytes), (outs Loom_I32:$result)>,
      Spelled<" $buffer[$offset], $other[$other_offset], $bytes">;
def Buffer_CompareNull : Loom_Op<Buffer_Dialect, "compare.null", "Tests for the null buffer",
    [Pure], (ins Loom_Buffer:$buffer), (outs Loom_I1:$result)>,
      Spelled<" $buffer : type(buffer)">;
def Buffer_CompareAddress : Loom_Op<Buffer_Dialect, "compare.address",
    "Compares two byte positions", [Pure], (ins Loom_Buffer:$buffer, Loom_Offset:$offset,
    Loom_Buffer:$other, Loom_Offset:$other_offset, Loom_Enum<"IntPredicate", ["eq", "ne"]>:$predicate),
    (outs Loom_I1:$result)>,
      Spelled<" $predicate, $buffer[$offset], $other[$other_offset]">;
def Buffer_Distance : Loom_Op<Buffer_Dialect, "distance",
    "The signed distance between two positions of one allocation", [Pure],
    (ins Loom_Buffer:$buffer, Loom_Offset:$offset, Loom_Buffer:$other, Loom_Offset:$other_offset),
    (outs Loom_Int:$result)>,
      Spelled<" $buffer[$offset], $other[$other_offset] : type(result)">;
def Buffer_Fence : Loom_Op<Buffer_Dialect, "fence", "Orders the accesses of this invocation",
    [Loom_Updates], Ordered>,
      Spelled<" scope($scope) ordering($ordering)">;

#endif
