#ifndef LOOM_KERNEL_TD
#define LOOM_KERNEL_TD
include "Base.td"

def Kernel_Dialect : Loom_Dialect<"kernel", "Kernels, their coordinates and their collectives">;

defvar KernelHeader = (ins Loom_Unit:$retain, OptionalAttr<Loom_Symbol>:$target);
defvar KernelLinkage = (ins OptionalAttr<Loom_String>:$export,
                            OptionalAttr<Loom_Enum<"Linkage", ["default", "dso_local"]>>:$linkage,
                            Loom_Predicates:$predicates);
// `workload` is the launch region, and `body` runs on the device.
defvar KernelRegions = (region AnyRegion:$workload, AnyRegion:$body);

let description = [{
  The launch region runs on the host, and turns the workload into a grid. The body runs once for
  each invocation, with the parameters after `launch`. Its buffers lie in global memory and may
  overlap. The code relies on what the launch region can give, and on the `where` clause.
  With an `isa` its body is machine instructions, and Loom text spells it `low.kernel.def`.
}] in
def Kernel_Def : Loom_SymbolOp<Kernel_Dialect, "def",
    "Defines a kernel: a launch region and a device body", [Loom_Root], !con(KernelHeader,
    KernelLinkage, (ins Loom_Unit:$linkonce, OptionalAttr<Loom_Word>:$isa, Loom_AsmSchedule:$schedule,
    OptionalAttr<Loom_Dict>:$abi_layout)), KernelRegions>,
      Spelled<" $linkonce $retain ?(target($target))? ?(export($export))? ?(linkage($linkage))?"
              " $sym_name~params(workload) region(workload) launch~params(body) ?(where"
              " $predicates)? region(body)">;
let description = [{
  It gives both signatures, so that a module can launch a kernel that the linker supplies.
}] in
def Kernel_Decl : Loom_SymbolOp<Kernel_Dialect, "decl", "Declares a kernel", [Loom_Declaration],
    !con(KernelHeader, KernelLinkage), KernelRegions>,
      Spelled<" $retain ?(target($target))? ?(export($export))? ?(linkage($linkage))?"
              " $sym_name~params(workload) launch~params(body) ?(where $predicates)?">;
let description = [{
  The code may come from another compiler. `kernel.dispatch` starts it.
}] in
def Kernel_EntryDecl : Loom_SymbolOp<Kernel_Dialect, "entry.decl",
    "Declares an entry point with no launch region", [Loom_Declaration], KernelHeader, (region
    AnyRegion:$body)>,
      Spelled<" $retain ?(target($target))? $sym_name~params(body)">;
let description = [{
  The first three values count workgroups, and not invocations. A cluster's size is a positive
  constant that divides those counts.
}] in
def Kernel_LaunchConfig : Loom_ReturnOp<Kernel_Dialect, "launch.config",
    "Ends a launch region with the grid and the workgroup size",
    (ins Variadic<Loom_Index>:$workgroups, Variadic<Loom_Index>:$workgroup_size,
    Variadic<Loom_Index>:$cluster_size)>,
      Spelled<" workgroups($workgroups) workgroup_size($workgroup_size)"
              " ?(cluster_size($cluster_size))? : type(workgroups workgroup_size cluster_size)">;
let description = [{
  A kernel has no results.
}] in
def Kernel_Return : Loom_ReturnOp<Kernel_Dialect, "return", "Ends a device body">;
// The region is empty, or ends in `kernel.return`.
let description = [{
  Later barriers do not wait for an invocation that has left.
}] in
def Kernel_Exit : Loom_Op<Kernel_Dialect, "exit",
    "Leaves the kernel, through its region, if the condition holds", [Loom_Exits],
    (ins Loom_I1:$condition)>,
      Spelled<" $condition : type(condition) ?(region(body))?"> {
  let regions = (region AnyRegion:$body);
}
let description = [{
  The condition is tested at run time. It is not an assumption.
}] in
def Kernel_Assert : Loom_Op<Kernel_Dialect, "assert", "Traps unless the condition holds",
    [Loom_Updates], (ins Loom_I1:$condition, OptionalAttr<Loom_String>:$message)>,
      Spelled<" $condition $message : type(condition)">;

let description = [{
  The format is that of C's `printf`, and a vector prints each of its lanes. `%v` prints any value
  exactly, and `%w` says which work-item prints. `workgroups` lists the x, y and z of each workgroup that
  prints, and `lanes` the first and the last flat position of each run of work-items. Without them all do.
}] in
def Kernel_Print : Loom_Op<Kernel_Dialect, "print", "Prints text and values", [Loom_Updates],
    (ins Loom_String:$format, Variadic<Loom_Any>:$values, OptionalAttr<Loom_Integers>:$workgroups,
    OptionalAttr<Loom_Integers>:$lanes)>,
      Spelled<" $format?(($values))? !attrs ?(: types(values))?">;

let description = [{
  The launch region is evaluated on the workload, and the body runs on the arguments. A view or a
  tensor may stand for a buffer, which then starts at its first byte. A kernel cannot launch a
  kernel.
}] in
def Kernel_Launch : Loom_LaunchOp<Kernel_Dialect, "launch", "Runs a kernel">,
      Spelled<" $callee?([$workload])?($arguments) : ?([types(workload)])?(types(arguments))">;
let description = [{
  It takes one to three counts, or a `view<3xi32>` from which they are read when it starts. No
  launch region is evaluated.
}] in
def Kernel_Dispatch : Loom_Op<Kernel_Dialect, "dispatch",
    "Starts an entry point with explicit workgroup counts", [Loom_Launches], (ins Loom_Symbol:$callee,
    Variadic<Loom_Any>:$workload, Variadic<Loom_Any>:$arguments,
    Variadic<Loom_Index>:$workgroup_size)>,
      Spelled<" $callee[$workload]($arguments) ?(workgroup_size($workgroup_size))? :"
              " [types(workload)](types(arguments))">;
let description = [{
  Each launch sees the effects of those before it.
}] in
def Kernel_LaunchSerial : Loom_GroupOp<Kernel_Dialect, "launch.serial",
    "Runs its launches one after another">;
let description = [{
  All launches finish before the op does. Those that conflict have a race.
}] in
def Kernel_LaunchConcurrent : Loom_GroupOp<Kernel_Dialect, "launch.concurrent",
    "Runs its launches in no particular order">;
let description = [{
  Loom text leaves it out.
}] in
def Kernel_LaunchYield : Loom_ReturnOp<Kernel_Dialect, "launch.yield", "Ends a group of launches">;

class Kernel_Query<string mnemonic, string what, dag inputs = (ins)>
    : Loom_Op<Kernel_Dialect, mnemonic, what, [Pure], inputs, (outs Loom_Index:$result)>,
      Spelled<!if(!empty(inputs), "", "<$axis>") # " : type(result)">;
class Kernel_AxisQuery<string mnemonic, string what>
    : Kernel_Query<mnemonic, what, (ins Loom_Axis:$axis)>;

let description = [{
  It is below `kernel.workgroup.size` of the same axis.
}] in
def Kernel_WorkitemId : Kernel_AxisQuery<"workitem.id", "The position in the workgroup">;
let description = [{
  It is the workgroup's position times its size, plus the position in the workgroup.
}] in
def Kernel_WorkitemDispatchId : Kernel_AxisQuery<"workitem.dispatch.id",
    "The position in the whole grid">;
let description = [{
  It is below `kernel.workgroup.count` of the same axis. Workgroups run in no particular order.
}] in
def Kernel_WorkgroupId : Kernel_AxisQuery<"workgroup.id", "The position of the workgroup">;
let description = [{
  It is a constant wherever the launch region makes it one.
}] in
def Kernel_WorkgroupSize : Kernel_AxisQuery<"workgroup.size", "The invocations in a workgroup">;
let description = [{
  It is what the launch region gives for the axis.
}] in
def Kernel_WorkgroupCount : Kernel_AxisQuery<"workgroup.count", "The workgroups in the grid">;
let description = [{
  Without clusters it is the position of the workgroup.
}] in
def Kernel_ClusterId : Kernel_AxisQuery<"cluster.id", "The position of the cluster">;
let description = [{
  It is the workgroup count divided by the cluster's size.
}] in
def Kernel_ClusterCount : Kernel_AxisQuery<"cluster.count", "The clusters in the grid">;
let description = [{
  Without clusters it is 1.
}] in
def Kernel_ClusterSize : Kernel_AxisQuery<"cluster.size", "The workgroups in a cluster">;
let description = [{
  Without clusters it is 0.
}] in
def Kernel_ClusterWorkgroupId : Kernel_AxisQuery<"cluster.workgroup.id",
    "The position of the workgroup in its cluster">;
let description = [{
  The axis x varies fastest.
}] in
def Kernel_ClusterWorkgroupFlatId : Kernel_Query<"cluster.workgroup.flat_id",
    "The flattened position of the workgroup in its cluster">;
let description = [{
  Invocations are numbered with x varying fastest, and each run of as many as the subgroup's width
  is a subgroup.
}] in
def Kernel_SubgroupId : Kernel_Query<"subgroup.id", "The number of the subgroup in its workgroup">;
let description = [{
  It is the invocation's number in its workgroup, modulo the subgroup's width.
}] in
def Kernel_SubgroupLaneId : Kernel_Query<"subgroup.lane.id", "The position in the subgroup">;
let description = [{
  The last subgroup may be only partly filled.
}] in
def Kernel_SubgroupCount : Kernel_Query<"subgroup.count", "The subgroups in a workgroup">;
let description = [{
  Inactive lanes count too, so it may exceed the workgroup's size.
}] in
def Kernel_SubgroupSize : Kernel_Query<"subgroup.size", "The width of a subgroup">;

let description = [{
  All invocations of the scope must reach the same execution of it. Without a barrier or an
  atomic, nothing orders the accesses of two invocations, even within a subgroup.
}] in
def Kernel_Barrier : Loom_Op<Kernel_Dialect, "barrier",
    "Waits for a scope, and orders its accesses to a memory space", [Loom_Synchronizes],
    !con((ins Loom_Space:$space), Ordered)>,
      Spelled<"<$space> scope($scope) ordering($ordering)">;
let description = [{
  Its result goes to exactly one `kernel.barrier.wait`. Only an invocation's own work may lie
  between the two.
}] in
def Kernel_BarrierArrive : Loom_Op<Kernel_Dialect, "barrier.arrive",
    "The releasing half of a barrier", [Loom_Synchronizes], !con((ins Loom_Space:$space),
    Ordered), (outs Loom_Opaque:$result)>,
      Spelled<"<$space> scope($scope) ordering($ordering) -> type(result)">;
let description = [{
  It returns once every invocation of the scope has arrived.
}] in
def Kernel_BarrierWait : Loom_Op<Kernel_Dialect, "barrier.wait",
    "The acquiring half of a barrier", [Loom_Synchronizes], (ins Loom_Opaque:$source)>,
      Spelled<" $source : type(source)">;

defvar Combined = (ins Loom_Combiner:$kind, Loom_Flags<["preserve"]>:$flags);
defvar Clustered = (ins OptionalAttr<Loom_Integer>:$cluster_size,
                        OptionalAttr<Loom_Integer>:$cluster_stride);
defvar Scanned = (ins Loom_Enum<"ScanMode", ["inclusive", "exclusive"]>:$mode,
                      Loom_Enum<"ScanDirection", ["forward", "reverse"]>:$direction);

let description = [{
  Every participant gets the result, and the order of combination is open. With a cluster size,
  each cluster of lanes has a result of its own. The elements of a vector are treated separately.
}] in
def Kernel_SubgroupReduce : Loom_Op<Kernel_Dialect, "subgroup.reduce",
    "Combines a value over the active lanes", [Loom_Convergent, SameOperandsAndResultType],
    !con((ins Loom_Payload:$source), Combined, Clustered), (outs Loom_Payload:$result)>,
      Spelled<"<$kind?(, $flags)?> $source !attrs : type(source result)">;
let description = [{
  An inclusive scan takes in the lane's own value, and an exclusive one does not. `reverse` takes
  the later lanes instead.
}] in
def Kernel_SubgroupScan : Loom_Op<Kernel_Dialect, "subgroup.scan",
    "Combines a value over the earlier active lanes", [Loom_Convergent,
    SameOperandsAndResultType], !con((ins Loom_Payload:$source), Combined, Scanned, Clustered),
    (outs Loom_Payload:$result)>,
      Spelled<"<$kind?(, $flags)?> $source !attrs : type(source result)">;
let description = [{
  Lane L reads from `L xor k`, `L - k`, `L + k` or `k`, within its aligned group of `width` lanes.
  The second result says whether that lane took part. If it did not, the value is unspecified.
}] in
def Kernel_SubgroupShuffle : Loom_Op<Kernel_Dialect, "subgroup.shuffle",
    "Reads a value from another lane", [Loom_Convergent], (ins Loom_Payload:$source,
    Loom_I32:$lane, Loom_I32:$width, Loom_Enum<"ShuffleMode", ["xor", "up", "down", "index"]>:$mode),
    (outs Loom_Payload:$result, Loom_I1:$valid)>,
      Spelled<"<$mode> $source, $lane, $width : type(source result), type(lane), type(width)">;
let description = [{
  The value is unspecified if the named lane is not active.
}] in
def Kernel_SubgroupBroadcast : Loom_Op<Kernel_Dialect, "subgroup.broadcast",
    "Gives every lane the value of one", [Loom_Convergent], (ins Loom_Payload:$source,
    Loom_I32:$lane), (outs Loom_Payload:$result)>,
      Spelled<" $source from $lane : type(source result), type(lane)">;
let description = [{
  The result is the same in all active lanes.
}] in
def Kernel_SubgroupBroadcastFirst : Loom_Op<Kernel_Dialect, "subgroup.broadcast.first",
    "Gives every lane the value of the first active one", [Loom_Convergent,
    SameOperandsAndResultType], (ins Loom_Payload:$source), (outs Loom_Payload:$result)>,
      Spelled<" $source : type(source result)">;
let description = [{
  The result is the same in all active lanes.
}] in
def Kernel_SubgroupVoteAny : Loom_Op<Kernel_Dialect, "subgroup.vote.any",
    "Whether some active lane says so", [Loom_Convergent, SameOperandsAndResultType],
    (ins Loom_I1:$source), (outs Loom_I1:$result)>,
      Spelled<" $source : type(source result)">;
let description = [{
  Inactive lanes have no vote.
}] in
def Kernel_SubgroupVoteAll : Loom_Op<Kernel_Dialect, "subgroup.vote.all",
    "Whether every active lane says so", [Loom_Convergent, SameOperandsAndResultType],
    (ins Loom_I1:$source), (outs Loom_I1:$result)>,
      Spelled<" $source : type(source result)">;
let description = [{
  Bit L stands for lane L, and is clear for an inactive lane.
}] in
def Kernel_SubgroupVoteBallot : Loom_Op<Kernel_Dialect, "subgroup.vote.ballot",
    "The mask of the active lanes that say so", [Loom_Convergent], (ins Loom_I1:$source),
    (outs Loom_Int:$result)>,
      Spelled<" $source : type(source) -> type(result)">;
let description = [{
  Bit L stands for lane L.
}] in
def Kernel_SubgroupActiveMask : Loom_Op<Kernel_Dialect, "subgroup.active.mask",
    "The mask of the active lanes", [Loom_Convergent], (ins), (outs Loom_Int:$result)>,
      Spelled<" : type(result)">;
let description = [{
  A lane's own bit is among those of its mask.
}] in
def Kernel_SubgroupMatchAny : Loom_Op<Kernel_Dialect, "subgroup.match.any",
    "The mask of the active lanes that hold this lane's value", [Loom_Convergent],
    (ins Loom_Scalar:$source), (outs Loom_Int:$result)>,
      Spelled<" $source : type(source) -> type(result)">;
let description = [{
  The mask is 0 if the values differ.
}] in
def Kernel_SubgroupMatchAll : Loom_Op<Kernel_Dialect, "subgroup.match.all",
    "Whether all active lanes hold one value, and then their mask", [Loom_Convergent],
    (ins Loom_Scalar:$source), (outs Loom_Int:$result, Loom_I1:$valid)>,
      Spelled<" $source : type(source) -> type(result), type(valid)">;
let description = [{
  Every invocation gets the results, and the order of combination is open. The whole workgroup
  must reach it. The compiler supplies the memory and the barriers that it needs.
}] in
def Kernel_WorkgroupReduce : Loom_Op<Kernel_Dialect, "workgroup.reduce",
    "Combines each value over the workgroup", [Loom_Synchronizes, Loom_WorkgroupCollective],
    !con((ins Variadic<Loom_Payload>:$values), Combined), (outs Variadic<Loom_Payload>:$results)>,
      Spelled<"<$kind?(, $flags)?> $values : types(values results)">;
let description = [{
  Invocations are ordered with x varying fastest. The whole workgroup must reach it. The compiler
  supplies the memory and the barriers that it needs.
}] in
def Kernel_WorkgroupScan : Loom_Op<Kernel_Dialect, "workgroup.scan",
    "Combines a value over the earlier invocations", [Loom_Synchronizes,
    SameOperandsAndResultType, Loom_WorkgroupCollective], !con((ins Loom_Payload:$source), Combined, Scanned),
    (outs Loom_Payload:$result)>,
      Spelled<"<$kind?(, $flags)?> $source !attrs : type(source result)">;
let description = [{
  The whole workgroup must reach it. The compiler supplies the memory and the barriers that it
  needs.
}] in
def Kernel_WorkgroupVoteAny : Loom_Op<Kernel_Dialect, "workgroup.vote.any",
    "Whether some invocation says so", [Loom_Synchronizes, SameOperandsAndResultType, Loom_WorkgroupCollective],
    (ins Loom_I1:$source), (outs Loom_I1:$result)>,
      Spelled<" $source : type(source result)">;
let description = [{
  The whole workgroup must reach it. The compiler supplies the memory and the barriers that it
  needs.
}] in
def Kernel_WorkgroupVoteAll : Loom_Op<Kernel_Dialect, "workgroup.vote.all",
    "Whether every invocation says so", [Loom_Synchronizes, SameOperandsAndResultType, Loom_WorkgroupCollective],
    (ins Loom_I1:$source), (outs Loom_I1:$result)>,
      Spelled<" $source : type(source result)">;
let description = [{
  The whole workgroup must reach it. The compiler supplies the memory and the barriers that it
  needs.
}] in
def Kernel_WorkgroupVoteCount : Loom_Op<Kernel_Dialect, "workgroup.vote.count",
    "How many invocations say so", [Loom_Synchronizes, Loom_WorkgroupCollective], (ins Loom_I1:$source),
    (outs Loom_I32:$result)>,
      Spelled<" $source : type(source) -> type(result)">;

class Kernel_Transfer<string mnemonic, string what, dag inputs = (ins)>
    : Loom_Op<Kernel_Dialect, mnemonic, what, [Loom_Synchronizes, Loom_Asynchronous],
              !con((ins Loom_View:$source, Loom_View:$destination), CacheHints, inputs),
              (outs Loom_Opaque:$result)> {
  defvar names = !foreach(i, !range(!size(inputs)), !getdagname(inputs, i));
  defvar operands = !filter(it, names, !ne(it, "direction"));
  let spelling = " $source to $destination"
      # !interleave(!foreach(it, operands, !if(!eq(it, "using"), " using $", ", $") # it), "")
      # " !attrs : type(source) to type(destination)"
      # !interleave(!foreach(it, operands, ", type(" # it # ")"), "") # " -> type(result)";
}
defvar Directed = (ins Loom_Enum<"TransferDirection", ["global_to_workgroup", "workgroup_to_global"]>:$direction);

let description = [{
  It copies between global and workgroup memory. Its token goes into exactly one
  `kernel.async.group`.
}] in
def Kernel_AsyncCopy : Kernel_Transfer<"async.copy", "Starts a copy between views of one size",
    Directed>;
let description = [{
  Otherwise it touches nothing, and its token is already complete.
}] in
def Kernel_AsyncCopyMask : Kernel_Transfer<"async.copy.mask",
    "Starts a copy if the condition holds", !con((ins Loom_I1:$condition), Directed)>;
let description = [{
  It is a collective of the subgroup: lane L's source goes to row L of the destination, which all
  lanes give alike.
}] in
def Kernel_AsyncGather : Kernel_Transfer<"async.gather",
    "Starts copying each lane's source to its row of a workgroup view">;
let description = [{
  Any other lane transfers nothing.
}] in
def Kernel_AsyncGatherMask : Kernel_Transfer<"async.gather.mask",
    "Starts a gather for the lanes whose condition holds", (ins Loom_I1:$condition)>;
let description = [{
  `using` has a bit for each workgroup of the cluster that gets the data. No target compiles it.
}] in
def Kernel_AsyncClusterGather : Kernel_Transfer<"async.cluster.gather",
    "Starts a load into the workgroup memory of cluster members", (ins Loom_I32:$using)>;
let description = [{
  Otherwise it touches nothing. No target compiles it.
}] in
def Kernel_AsyncClusterGatherMask : Kernel_Transfer<"async.cluster.gather.mask",
    "Starts a cluster gather if the condition holds", (ins Loom_I32:$using, Loom_I1:$condition)>;
let description = [{
  `using` is a `kernel.tensor.lds.descriptor`. No target compiles it.
}] in
def Kernel_AsyncTensorLoadToLds : Kernel_Transfer<"async.tensor.load.to.lds",
    "Starts a tensor transfer to workgroup memory", (ins Loom_Opaque:$using)>;
let description = [{
  `using` is a `kernel.tensor.lds.descriptor`. No target compiles it.
}] in
def Kernel_AsyncTensorStoreFromLds : Kernel_Transfer<"async.tensor.store.from.lds",
    "Starts a tensor transfer from workgroup memory", (ins Loom_Opaque:$using)>;
let description = [{
  The words are those of gfx1250's tensor instructions.
}] in
def Kernel_TensorLdsDescriptor : Loom_Op<Kernel_Dialect, "tensor.lds.descriptor",
    "Bundles the descriptor words of a tensor transfer", [Pure],
    (ins Variadic<Loom_IntVector>:$values), (outs Loom_Opaque:$result)>,
      Spelled<" dgroups($values) : types(values) -> type(result)">;
let description = [{
  A group may be empty. Groups complete in the order in which they are committed.
}] in
def Kernel_AsyncGroup : Loom_Op<Kernel_Dialect, "async.group", "Commits transfers as one group",
    [Loom_Updates, Loom_Asynchronous], (ins Variadic<Loom_Opaque>:$values), (outs Loom_Opaque:$result)>,
      Spelled<" ?($values : types(values))? -> type(result)">;
let description = [{
  `newer_groups` later ones may still be in flight. A wait is no barrier, so other invocations
  need one too before they read the data.
}] in
def Kernel_AsyncWait : Loom_Op<Kernel_Dialect, "async.wait",
    "Completes a group and all older ones", [Loom_Updates, Loom_Asynchronous], (ins Loom_Opaque:$source,
    Loom_Integer:$newer_groups)>,
      Spelled<" $source !attrs : type(source)">;

#endif
