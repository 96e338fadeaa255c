def Kernel_Dialect : Loom_Dialect<"kernel", "Kernels, their coordinates and their collectives">;

defvar KernelHeader = (ins Loom_Unit:$retain, OptionalAttr<Loom_Symbol>:$target);
defvar KernelLinkage = (ins OptionalAttr<Loom_String>:$export,
                            OptionalAttr<Loom_Enum<["default", "dso_local"]>>:$linkage,
                            Loom_Predicates:$predicates);
// `workload` is the launch region, and `body` runs on the device.
defvar KernelRegions = (region AnyRegion:$workload, AnyRegion:$body);

def Kernel_Def : Loom_SymbolOp<Kernel_Dialect, "def",
    "Defines a kernel: a launch region and a device body", [Loom_Root], !con(KernelHeader,
    KernelLinkage, (ins Loom_Unit:$linkonce)), KernelRegions>,
      Spelled<" $linkonce $retain ?(target($target))? ?(export($export))? ?(linkage($linkage))?"
              " $sym_name~params(workload) region(workload) launch~params(body) ?(where"
              " $predicates)? region(body)">;
def Kernel_Decl : Loom_SymbolOp<Kernel_Dialect, "decl", "Declares a kernel", [Loom_Declaration],
    !con(KernelHeader, KernelLinkage), KernelRegions>,
      Spelled<" $retain ?(target($target))? ?(export($export))? ?(linkage($linkage))?"
              " $sym_name~params(workload) launch~params(body) ?(where $predicates)?">;
def Kernel_EntryDecl : Loom_SymbolOp<Kernel_Dialect, "entry.decl",
    "Declares an entry point with no launch region", [Loom_Declaration], KernelHeader, (region
    AnyRegion:$body)>,
      Spelled<" $retain ?(target($target))? $sym_name~params(body)">;
def Kernel_LaunchConfig : Loom_ReturnOp<Kernel_Dialect, "launch.config",
    "Ends a launch region with the grid and the workgroup size",
    (ins Variadic<Loom_Index>:$workgroups, Variadic<Loom_Index>:$workgroup_size,
    Variadic<Loom_Index>:$cluster_size)>,
      Spelled<" workgroups($workgroups) workgroup_size($workgroup_size)"
              " ?(cluster_size($cluster_size))? : type(workgroups workgroup_size cluster_size)">;
def Kernel_Return : Loom_ReturnOp<Kernel_Dialect, "return", "Ends a device body">;
// The region is empty, or ends in `kernel.return`.
def Kernel_Exit : Loom_Op<Kernel_Dialect, "exit",
    "Leaves the kernel, through its region, if the condition holds", [Loom_Exits],
    (ins Loom_I1:$condition)>,
      Spelled<" $condition : type(condition) ?(region(body))?"> {
  let regions = (region AnyRegion:$body);
}
def Kernel_Assert : Loom_Op<Kernel_Dialect, "assert", "Traps unless the condition holds",
    [Loom_Updates], (ins Loom_I1:$condition, OptionalAttr<Loom_String>:$message)>,
      Spelled<" $condition $message : type(condition)">;

def Kernel_Launch : Loom_LaunchOp<Kernel_Dialect, "launch", "Runs a kernel">,
      Spelled<" $callee?([$workload])?($arguments) : ?([types(workload)])?(types(arguments))">;
def Kernel_Dispatch : Loom_Op<Kernel_Dialect, "dispatch",
    "Starts an entry point with explicit workgroup counts", [], (ins Loom_Symbol:$callee,
    Variadic<Loom_Any>:$workload, Variadic<Loom_Any>:$arguments,
    Variadic<Loom_Index>:$workgroup_size)>,
      Spelled<" $callee[$workload]($arguments) ?(workgroup_size($workgroup_size))? :"
              " [types(workload)](types(arguments))">;
def Kernel_LaunchSerial : Loom_GroupOp<Kernel_Dialect, "launch.serial",
    "Runs its launches one after another">;
def Kernel_LaunchConcurrent : Loom_GroupOp<Kernel_Dialect, "launch.concurrent",
    "Runs its launches in no particular order">;
def Kernel_LaunchYield : Loom_ReturnOp<Kernel_Dialect, "launch.yield", "Ends a group of launches">;

class Kernel_Query<string mnemonic, string what, dag inputs = (ins)>
    : Loom_Op<Kernel_Dialect, mnemonic, what, [Pure], inputs, (outs Loom_Index:$result)>,
      Spelled<!if(!empty(inputs), "", "<$axis>") # " : type(result)">;
class Kernel_AxisQuery<string mnemonic, string what>
    : Kernel_Query<mnemonic, what, (ins Loom_Axis:$axis)>;

def Kernel_WorkitemId : Kernel_AxisQuery<"workitem.id", "The position in the workgroup">;
def Kernel_WorkitemDispatchId : Kernel_AxisQuery<"workitem.dispatch.id",
    "The position in the whole grid">;
def Kernel_WorkgroupId : Kernel_AxisQuery<"workgroup.id", "The position of the workgroup">;
def Kernel_WorkgroupSize : Kernel_AxisQuery<"workgroup.size", "The invocations in a workgroup">;
def Kernel_WorkgroupCount : Kernel_AxisQuery<"workgroup.count", "The workgroups in the grid">;
def Kernel_ClusterId : Kernel_AxisQuery<"cluster.id", "The position of the cluster">;
def Kernel_ClusterCount : Kernel_AxisQuery<"cluster.count", "The clusters in the grid">;
def Kernel_ClusterSize : Kernel_AxisQuery<"cluster.size", "The workgroups in a cluster">;
def Kernel_ClusterWorkgroupId : Kernel_AxisQuery<"cluster.workgroup.id",
    "The position of the workgroup in its cluster">;
def Kernel_ClusterWorkgroupFlatId : Kernel_Query<"cluster.workgroup.flat_id",
    "The flattened position of the workgroup in its cluster">;
def Kernel_SubgroupId : Kernel_Query<"subgroup.id", "The number of the subgroup in its workgroup">;
def Kernel_SubgroupLaneId : Kernel_Query<"subgroup.lane.id", "The position in the subgroup">;
def Kernel_SubgroupCount : Kernel_Query<"subgroup.count", "The subgroups in a workgroup">;
def Kernel_SubgroupSize : Kernel_Query<"subgroup.size", "The width of a subgroup">;

def Kernel_Barrier : Loom_Op<Kernel_Dialect, "barrier",
    "Waits for a scope, and orders its accesses to a memory space", [Loom_Synchronizes],
    !con((ins Loom_Space:$space), Ordered)>,
      Spelled<"<$space> scope($scope) ordering($ordering)">;
def Kernel_BarrierArrive : Loom_Op<Kernel_Dialect, "barrier.arrive",
    "The releasing half of a barrier", [Loom_Synchronizes], !con((ins Loom_Space:$space),
    Ordered), (outs Loom_Opaque:$result)>,
      Spelled<"<$space> scope($scope) ordering($ordering) -> type(result)">;
def Kernel_BarrierWait : Loom_Op<Kernel_Dialect, "barrier.wait",
    "The acquiring half of a barrier", [Loom_Synchronizes], (ins Loom_Opaque:$source)>,
      Spelled<" $source : type(source)">;

defvar Combined = (ins Loom_Combiner:$kind, Loom_Flags<["preserve"]>:$flags);
defvar Clustered = (ins OptionalAttr<Loom_Integer>:$cluster_size,
                        OptionalAttr<Loom_Integer>:$cluster_stride);
defvar Scanned = (ins Loom_Enum<["inclusive", "exclusive"]>:$mode,
                      Loom_Enum<["forward", "reverse"]>:$direction);

def Kernel_SubgroupReduce : Loom_Op<Kernel_Dialect, "subgroup.reduce",
    "Combines a value over the active lanes", [Loom_Convergent, SameOperandsAndResultType],
    !con((ins Loom_Payload:$source), Combined, Clustered), (outs Loom_Payload:$result)>,
      Spelled<"<$kind?(, $flags)?> $source !attrs : type(source result)">;
def Kernel_SubgroupScan : Loom_Op<Kernel_Dialect, "subgroup.scan",
    "Combines a value over the earlier active lanes", [Loom_Convergent,
    SameOperandsAndResultType], !con((ins Loom_Payload:$source), Combined, Scanned, Clustered),
    (outs Loom_Payload:$result)>,
      Spelled<"<$kind?(, $flags)?> $source !attrs : type(source result)">;
def Kernel_SubgroupShuffle : Loom_Op<Kernel_Dialect, "subgroup.shuffle",
    "Reads a value from another lane", [Loom_Convergent], (ins Loom_Payload:$source,
    Loom_I32:$lane, Loom_I32:$width, Loom_Enum<["xor", "up", "down", "index"]>:$mode),
    (outs Loom_Payload:$result, Loom_I1:$valid)>,
      Spelled<"<$mode> $source, $lane, $width : type(source result), type(lane), type(width)">;
def Kernel_SubgroupBroadcast : Loom_Op<Kernel_Dialect, "subgroup.broadcast",
    "Gives every lane the value of one", [Loom_Convergent], (ins Loom_Payload:$source,
    Loom_I32:$lane), (outs Loom_Payload:$result)>,
      Spelled<" $source from $lane : type(source result), type(lane)">;
def Kernel_SubgroupBroadcastFirst : Loom_Op<Kernel_Dialect, "subgroup.broadcast.first",
    "Gives every lane the value of the first active one", [Loom_Convergent,
    SameOperandsAndResultType], (ins Loom_Payload:$source), (outs Loom_Payload:$result)>,
      Spelled<" $source : type(source result)">;
def Kernel_SubgroupVoteAny : Loom_Op<Kernel_Dialect, "subgroup.vote.any",
    "Whether some active lane says so", [Loom_Convergent, SameOperandsAndResultType],
    (ins Loom_I1:$source), (outs Loom_I1:$result)>,
      Spelled<" $source : type(source result)">;
def Kernel_SubgroupVoteAll : Loom_Op<Kernel_Dialect, "subgroup.vote.all",
    "Whether every active lane says so", [Loom_Convergent, SameOperandsAndResultType],
    (ins Loom_I1:$source), (outs Loom_I1:$result)>,
      Spelled<" $source : type(source result)">;
def Kernel_SubgroupVoteBallot : Loom_Op<Kernel_Dialect, "subgroup.vote.ballot",
    "The mask of the active lanes that say so", [Loom_Convergent], (ins Loom_I1:$source),
    (outs Loom_Int:$result)>,
      Spelled<" $source : type(source) -> type(result)">;
def Kernel_SubgroupActiveMask : Loom_Op<Kernel_Dialect, "subgroup.active.mask",
    "The mask of the active lanes", [Loom_Convergent], (ins), (outs Loom_Int:$result)>,
      Spelled<" : type(result)">;
def Kernel_SubgroupMatchAny : Loom_Op<Kernel_Dialect, "subgroup.match.any",
    "The mask of the active lanes that hold this lane's value", [Loom_Convergent],
    (ins Loom_Scalar:$source), (outs Loom_Int:$result)>,
      Spelled<" $source : type(source) -> type(result)">;
def Kernel_SubgroupMatchAll : Loom_Op<Kernel_Dialect, "subgroup.match.all",
    "Whether all active lanes hold one value, and then their mask", [Loom_Convergent],
    (ins Loom_Scalar:$source), (outs Loom_Int:$result, Loom_I1:$valid)>,
      Spelled<" $source : type(source) -> type(result), type(valid)">;
def Kernel_WorkgroupReduce : Loom_Op<Kernel_Dialect, "workgroup.reduce",
    "Combines each value over the workgroup", [Loom_Synchronizes],
    !con((ins Variadic<Loom_Payload>:$values), Combined), (outs Variadic<Loom_Payload>:$results)>,
      Spelled<"<$kind?(, $flags)?> $values : types(values results)">;
def Kernel_WorkgroupScan : Loom_Op<Kernel_Dialect, "workgroup.scan",
    "Combines a value over the earlier invocations", [Loom_Synchronizes,
    SameOperandsAndResultType], !con((ins Loom_Payload:$source), Combined, Scanned),
    (outs Loom_Payload:$result)>,
      Spelled<"<$kind?(, $flags)?> $source !attrs : type(source result)">;
def Kernel_WorkgroupVoteAny : Loom_Op<Kernel_Dialect, "workgroup.vote.any",
    "Whether some invocation says so", [Loom_Synchronizes, SameOperandsAndResultType],
    (ins Loom_I1:$source), (outs Loom_I1:$result)>,
      Spelled<" $source : type(source result)">;
def Kernel_WorkgroupVoteAll : Loom_Op<Kernel_Dialect, "workgroup.vote.all",
    "Whether every invocation says so", [Loom_Synchronizes, SameOperandsAndResultType],
    (ins Loom_I1:$source), (outs Loom_I1:$result)>,
      Spelled<" $source : type(source result)">;
def Kernel_WorkgroupVoteCount : Loom_Op<Kernel_Dialect, "workgroup.vote.count",
    "How many invocations say so", [Loom_Synchronizes], (ins Loom_I1:$source),
    (outs Loom_I32:$result)>,
      Spelled<" $source : type(source) -> type(result)">;

class Kernel_Transfer<string mnemonic, string what, dag inputs = (ins)>
    : Loom_Op<Kernel_Dialect, mnemonic, what, [Loom_Synchronizes],
              !con((ins Loom_View:$source, Loom_View:$destination), CacheHints, inputs),
              (outs Loom_Opaque:$result)> {
  defvar names = !foreach(i, !range(!size(inputs)), !getdagname(inputs, i));
  defvar operands = !filter(it, names, !ne(it, "direction"));
  let spelling = " $source to $destination"
      # !interleave(!foreach(it, operands, !if(!eq(it, "using"), " using $", ", $") # it), "")
      # " !attrs : type(source) to type(destination)"
      # !interleave(!foreach(it, operands, ", type(" # it # ")"), "") # " -> type(result)";
}
defvar Directed = (ins Loom_Enum<["global_to_workgroup", "workgroup_to_global"]>:$direction);

def Kernel_AsyncCopy : Kernel_Transfer<"async.copy", "Starts a copy between views of one size",
    Directed>;
def Kernel_AsyncCopyMask : Kernel_Transfer<"async.copy.mask",
    "Starts a copy if the condition holds", !con((ins Loom_I1:$condition), Directed)>;
def Kernel_AsyncGather : Kernel_Transfer<"async.gather",
    "Starts copying each lane's source to its row of a workgroup view">;
def Kernel_AsyncGatherMask : Kernel_Transfer<"async.gather.mask",
    "Starts a gather for the lanes whose condition holds", (ins Loom_I1:$condition)>;
def Kernel_AsyncClusterGather : Kernel_Transfer<"async.cluster.gather",
    "Starts a load into the workgroup memory of cluster members", (ins Loom_I32:$using)>;
def Kernel_AsyncClusterGatherMask : Kernel_Transfer<"async.cluster.gather.mask",
    "Starts a cluster gather if the condition holds", (ins Loom_I32:$using, Loom_I1:$condition)>;
def Kernel_AsyncTensorLoadToLds : Kernel_Transfer<"async.tensor.load.to.lds",
    "Starts a tensor transfer to workgroup memory", (ins Loom_Opaque:$using)>;
def Kernel_AsyncTensorStoreFromLds : Kernel_Transfer<"async.tensor.store.from.lds",
    "Starts a tensor transfer from workgroup memory", (ins Loom_Opaque:$using)>;
def Kernel_TensorLdsDescriptor : Loom_Op<Kernel_Dialect, "tensor.lds.descriptor",
    "Bundles the descriptor words of a tensor transfer", [Pure],
    (ins Variadic<Loom_IntVector>:$values), (outs Loom_Opaque:$result)>,
      Spelled<" dgroups($values) : types(values) -> type(result)">;
def Kernel_AsyncGroup : Loom_Op<Kernel_Dialect, "async.group", "Commits transfers as one group",
    [Loom_Updates], (ins Variadic<Loom_Opaque>:$values), (outs Loom_Opaque:$result)>,
      Spelled<" ?($values : types(values))? -> type(result)">;
def Kernel_AsyncWait : Loom_Op<Kernel_Dialect, "async.wait",
    "Completes a group and all older ones", [Loom_Updates], (ins Loom_Opaque:$source,
    Loom_Integer:$newer_groups)>,
      Spelled<" $source !attrs : type(source)">;
