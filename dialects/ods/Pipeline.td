// Programs for the XDNA NPU. They are read, verified and linked, and no back end compiles them.
#ifndef LOOM_PIPELINE_TD
#define LOOM_PIPELINE_TD
include "Base.td"

def Pipeline_Dialect : Loom_Dialect<"pipeline", "Programs for the XDNA NPU, which are not compiled">;
def Channel_Dialect : Loom_Dialect<"channel", "Queues between the strands of a pipeline">;

// The body's arguments are `workload_count` specialization values and then the run's.
defvar PipelineHeader = (ins OptionalAttr<Loom_Word>:$level, Loom_Unit:$public, Loom_Unit:$retain,
                             OptionalAttr<Loom_Symbol>:$target, Loom_Integer:$workload_count,
                             Loom_Predicates:$predicates);
defvar PipelineSignature = "?(<$level>)? $public $retain ?(target($target))? $sym_name!workload"
                           " run~params(body) ?(where $predicates)?";

let description = [{
  A `kernel.launch` may name it. It is read and linked, and whatever needs its code is refused.
}] in
def Pipeline_Def : Loom_SymbolOp<Pipeline_Dialect, "def", "Defines a program for the NPU", [],
    PipelineHeader, (region AnyRegion:$body)>,
      Spelled<PipelineSignature # " region(body)">;
let description = [{
  The linker supplies the definition.
}] in
def Pipeline_Decl : Loom_SymbolOp<Pipeline_Dialect, "decl", "Declares a program for the NPU",
    [Loom_Declaration], PipelineHeader, (region AnyRegion:$body)>,
      Spelled<PipelineSignature>;
def Pipeline_Memory : Loom_Op<Pipeline_Dialect, "memory", "The memory at a place of the array", [],
    (ins Loom_Space:$space, Loom_Integers:$origin), (outs Loom_Opaque:$result)>,
      Spelled<"<$space>$origin : type(result)">;
def Pipeline_Strand : Loom_Op<Pipeline_Dialect, "strand", "Code that some workers of the array run",
    [NoTerminator], (ins Loom_Integers:$origin, Loom_Integers:$counts, Loom_Integers:$steps)>,
      Spelled<" workers($origin, $counts, $steps) region(body)"> {
  let regions = (region AnyRegion:$body);
}

class Channel_TakeOp<string mnemonic, string what>
    : Loom_Op<Channel_Dialect, mnemonic, what, [], (ins Loom_Opaque:$source),
              (outs Loom_Opaque:$result, Loom_View:$slot)>,
      Spelled<" $source : type(source) -> (type(result), type(slot))">;
class Channel_GiveOp<string mnemonic, string what>
    : Loom_Op<Channel_Dialect, mnemonic, what, [], (ins Loom_Opaque:$source)>,
      Spelled<" $source : type(source)">;

def Channel_Bind : Loom_Op<Channel_Dialect, "bind", "A channel over some slots of a view", [],
    (ins Loom_View:$source, Loom_Index:$count, Loom_Word:$discipline), (outs Loom_Opaque:$result)>,
      Spelled<"<$discipline> $source, $count : type(source), type(count) -> type(result)">;
def Channel_Reserve : Channel_TakeOp<"reserve", "Waits for a slot to write">;
def Channel_Publish : Channel_GiveOp<"publish", "Hands a written slot to the reader">;
def Channel_Acquire : Channel_TakeOp<"acquire", "Waits for a slot to read">;
def Channel_Release : Channel_GiveOp<"release", "Hands a slot back to the writer">;

#endif
