#ifndef LOOM_METADATA_TD
#define LOOM_METADATA_TD
include "Base.td"

def Metadata_Dialect : Loom_Dialect<"metadata", "Facts about a module, for other tools">;

let description = [{
  It stands at the top level, and has no effect on code. No two records of a module share a key. A
  link keeps those of its direct inputs.
}] in
def Metadata_Module : Loom_Op<Metadata_Dialect, "module", "Records a value under a key", [],
    (ins Loom_String:$key, Loom_AnyAttr:$value)>,
      Spelled<" $key = $value">;

#endif
