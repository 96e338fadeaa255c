#ifndef LOOM_VIEW_TD
#define LOOM_VIEW_TD
include "Base.td"

def View_Dialect : Loom_Dialect<"view", "Typed windows on buffers">;

let description = [{
  It is a `buffer.alloca` that reaches the view's last element, seen from its first byte. The view
  may name a layout, but no schema, and is aligned for its elements at least. Numbers start undefined,
  and handles start null.
}] in
def View_Alloca : Loom_Op<View_Dialect, "alloca", "Fresh storage for a view", [Loom_Allocates],
    (ins Optional<Loom_Any>:$pool, Loom_Space:$space, OptionalAttr<Loom_Integer>:$align),
    (outs Loom_View:$result)>,
      Spelled<"<$space> ?(pool($pool))? ?(align($align))? : type(result)">;
def View_Load : Loom_Op<View_Dialect, "load", "Reads one element", [Loom_Reads], !con(Access,
    AccessFlags, CacheHints), (outs Loom_Element:$result)>,
      Spelled<"?(<$flags>)? $view[$indices] !attrs : type(view) -> type(result)">;
def View_Store : Loom_Op<View_Dialect, "store", "Writes one element", [Loom_Writes],
    !con((ins Loom_Element:$value), Access, AccessFlags, CacheHints)>,
      Spelled<"?(<$flags>)? $value, $view[$indices] !attrs : type(value), type(view)">;
def View_Prefetch : Loom_Op<View_Dialect, "prefetch", "Hints that an element will be accessed",
    [Loom_Updates], !con(Access, (ins Loom_Enum<"Intent", ["read", "write"]>:$intent, Loom_Enum<"Locality", ["none",
    "l1", "l2", "l3"]>:$locality))>,
      Spelled<" $view[$indices] !attrs : type(view)">;
def View_AtomicLoad : Loom_Op<View_Dialect, "atomic.load", "Reads one element atomically",
    [Loom_Updates], !con(Access, Ordered, CacheHints, AtomicFlags), (outs Loom_Number:$result)>,
      Spelled<"?(<$flags>)? $view[$indices] !attrs : type(view) -> type(result)">;
def View_AtomicStore : Loom_Op<View_Dialect, "atomic.store", "Writes one element atomically",
    [Loom_Updates], !con((ins Loom_Number:$value), Access, Ordered, CacheHints, AtomicFlags)>,
      Spelled<"?(<$flags>)? $value, $view[$indices] !attrs : type(value), type(view)">;
def View_AtomicReduce : Loom_Op<View_Dialect, "atomic.reduce", "Updates one element atomically",
    [Loom_Updates], !con((ins Loom_Number:$value), Access, Updating)>,
      Spelled<"<$kind?(, $flags)?> $value, $view[$indices] !attrs : type(value), type(view)">;
def View_AtomicRmw : Loom_Op<View_Dialect, "atomic.rmw",
    "Updates one element atomically, and returns the old value", [Loom_Updates],
    !con((ins Loom_Number:$value), Access, Updating), (outs Loom_Number:$result)>,
      Spelled<"<$kind?(, $flags)?> $value, $view[$indices] !attrs : type(value), type(view) ->"
              " type(result)">;
def View_AtomicCmpxchg : Loom_Op<View_Dialect, "atomic.cmpxchg",
    "Replaces an element that has the expected bits, and returns the old value", [Loom_Updates],
    !con((ins Loom_Number:$expected, Loom_Number:$value), Access, Exchange, CacheHints,
    AtomicFlags), (outs Loom_Number:$result)>,
      Spelled<"?(<$flags>)? $expected, $value, $view[$indices] !attrs : type(expected value),"
              " type(view) -> type(result)">;
// A second result is the layout that the first one's type names.
def View_Subview : Loom_Op<View_Dialect, "subview",
    "A window at an origin, with the strides of its source", [Pure], Access,
    (outs Variadic<Loom_Any>:$results)>,
      Spelled<" $view[$indices] : type(view) -> !first_type">;
def View_Refine : Loom_Op<View_Dialect, "refine",
    "The same view under extents and a layout promised to be equal", [NoMemoryEffect],
    (ins Loom_View:$source), (outs Loom_View:$result)>,
      Spelled<" $source : type(source) -> type(result)">;
def View_Bitcast : Loom_Op<View_Dialect, "bitcast",
    "The same bytes in another shape and element type", [Pure], (ins Loom_View:$source),
    (outs Loom_View:$result)>,
      Spelled<" $source : type(source) -> type(result)">;
def View_Duplicate : Loom_Op<View_Dialect, "duplicate",
    "The same view under another ownership identity", [Pure, SameOperandsAndResultType, Loom_Renames],
    (ins Loom_View:$source), (outs Loom_View:$result)>,
      Spelled<" $source : type(source result)">;
def View_DuplicateAll : Loom_DuplicateAllOp<View_Dialect,
    "The same view, extents and layout under other ownership identities">;

#endif
