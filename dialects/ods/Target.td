#ifndef LOOM_TARGET_TD
#define LOOM_TARGET_TD
include "Base.td"

def Target_Dialect : Loom_Dialect<"target", "Target records and queries">;

def Amdgpu_Dialect : Loom_Dialect<"amdgpu", "AMD GPU target records">;

class Loom_TargetOp<Loom_Dialect dialect, string mnemonic, string what>
    : Loom_SymbolOp<dialect, mnemonic, what, [],
                    (ins Loom_Word:$processor, OptionalAttr<Loom_Dict>:$options)>,
      Spelled<"<$processor> $sym_name $options">;

def Amdgpu_Target : Loom_TargetOp<Amdgpu_Dialect, "target", "An AMD GPU or family, with overrides">;
def Target_Generic : Loom_TargetOp<Target_Dialect, "generic", "A machine-independent target">;
def Target_Def : Loom_TargetOp<Target_Dialect, "def", "Any processor or family of the target table">;
def Target_Decl : Loom_SymbolOp<Target_Dialect, "decl", "A target record that the link supplies",
    [Loom_Declaration]>,
      Spelled<" $sym_name">;
def Target_SubgroupSize : Loom_Op<Target_Dialect, "subgroup.size",
    "The subgroup size that the entry is compiled for", [Pure], (ins), (outs Loom_Index:$result)>,
      Spelled<" : type(result)">;

#endif
