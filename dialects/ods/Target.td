#ifndef LOOM_TARGET_TD
#define LOOM_TARGET_TD
include "Base.td"

def Target_Dialect : Loom_Dialect<"target", "Target records and queries">;

def Amdgpu_Dialect : Loom_Dialect<"amdgpu", "AMD GPU target records">;

class Loom_TargetOp<Loom_Dialect dialect, string mnemonic, string what, list<Trait> traits = []>
    : Loom_SymbolOp<dialect, mnemonic, what, traits # [Loom_TargetRecord],
                    (ins Loom_Word:$processor, OptionalAttr<Loom_Dict>:$options)>,
      Spelled<"<$processor> $sym_name $options">;

def Amdgpu_Target : Loom_TargetOp<Amdgpu_Dialect, "target", "An AMD GPU or family, with overrides">;

def Spirv_Dialect : Loom_Dialect<"spirv", "Target records for Vulkan">;
def Spirv_Target : Loom_TargetOp<Spirv_Dialect, "target", "Any Vulkan device, with overrides">;

def Wasm_Dialect : Loom_Dialect<"wasm", "Target records for WebAssembly">;
def Wasm_Target : Loom_TargetOp<Wasm_Dialect, "target", "WebAssembly, with overrides">;

multiclass ForeignFamily<string what> {
  def _Dialect : Loom_Dialect<!tolower(NAME), "Target records of upstream's back end for " # what>;
  let description = [{
    It is read and linked, and no code is compiled for it. A provider that names it always loses.
  }] in
  def _Target : Loom_TargetOp<!cast<Loom_Dialect>(NAME # "_Dialect"), "target",
                              "A target of upstream's back end for " # what, [Loom_ForeignTarget]>;
}
defm Aie2p : ForeignFamily<"the XDNA NPU">;
defm Vm : ForeignFamily<"its virtual machine">;
defm X86 : ForeignFamily<"x86">;

def Target_Generic : Loom_TargetOp<Target_Dialect, "generic", "A machine-independent target">;
def Target_Def : Loom_TargetOp<Target_Dialect, "def", "Any processor or family of the target table">;
def Target_Decl : Loom_SymbolOp<Target_Dialect, "decl", "A target record that the link supplies",
    [Loom_Declaration]>,
      Spelled<" $sym_name">;
def Target_SubgroupSize : Loom_Op<Target_Dialect, "subgroup.size",
    "The subgroup size that the entry is compiled for", [Pure], (ins), (outs Loom_Index:$result)>,
      Spelled<" : type(result)">;

#endif
