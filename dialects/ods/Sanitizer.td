#ifndef LOOM_SANITIZER_TD
#define LOOM_SANITIZER_TD
include "Base.td"

def Sanitizer_Dialect : Loom_Dialect<"sanitizer", "Checks made at run time">;

defvar AccessKind = (ins Loom_Enum<"AccessKind", ["read", "write", "read_write"]>:$kind);

def Sanitizer_AssertValue : Loom_AssumeOp<Sanitizer_Dialect, "assert.value",
    "Checks predicates, which the results then carry as facts", Loom_Scalar, [Loom_Updates]>;
// The attributes are the sanitizer pass's: what is required, of which op, the names that the values have
// in the source, and for a conversion the bits of its result.
def Sanitizer_AssertOp : Loom_Op<Sanitizer_Dialect, "assert.op",
    "Checks the preconditions of an op", [Loom_Updates], (ins Variadic<Loom_Any>:$values,
    Loom_Predicates:$predicates, OptionalAttr<Loom_Enum<"Rule", ["assume", "contract", "fast_math",
    "divisor", "dividend", "shift", "signed_wrap", "unsigned_wrap", "conversion",
    "unreachable", "nan"]>>:$rule, OptionalAttr<Loom_String>:$origin, OptionalAttr<Loom_Array>:$labels,
    OptionalAttr<Loom_Integer>:$width)>,
      Spelled<" $values $predicates !attrs ?(: types(values))?">;
def Sanitizer_AssertLayout : Loom_Op<Sanitizer_Dialect, "assert.layout",
    "A checked `view.refine`", [Loom_Updates], (ins Loom_View:$source), (outs Loom_View:$result)>,
      Spelled<" $source : type(source) -> type(result)">;
def Sanitizer_AssertAccess : Loom_Op<Sanitizer_Dialect, "assert.access",
    "Checks that an element or a block may be accessed", [Loom_Updates], !con(Access, AccessKind,
    (ins OptionalAttr<Loom_Integers>:$static_extents))>,
      Spelled<"<$kind> $view[$indices] !attrs : type(view)">;
def Sanitizer_AssertAccesses : Loom_Op<Sanitizer_Dialect, "assert.accesses",
    "Checks a strided series of blocks", [Loom_Updates], !con(Access, AccessKind,
    (ins Loom_Integers:$static_extents, Loom_Integers:$static_strides,
    Loom_Integer:$static_count))>,
      Spelled<"<$kind> $view[$indices] !attrs : type(view)">;
def Sanitizer_RaceAccess : Loom_Op<Sanitizer_Dialect, "race.access",
    "Records an access for the race detector", [Loom_Updates], !con(Access, AccessKind,
    (ins OptionalAttr<Loom_Literal>:$atomic, OptionalAttr<Loom_Ordering>:$ordering,
    OptionalAttr<Loom_Scope>:$scope))>,
      Spelled<"<$kind> $view[$indices] !attrs : type(view)">;
def Sanitizer_RaceFragmentAccess : Loom_Op<Sanitizer_Dialect, "race.fragment_access",
    "Records the accesses of a fragment load or store", [Loom_Synchronizes],
    !con((ins Loom_Vector:$value), Access, (ins Variadic<Loom_Index>:$shape), AccessKind,
    (ins Loom_Role:$role))>,
      Spelled<"<$kind> $value, $view[$indices] shape [$shape] !attrs : type(value), type(view)">;
def Sanitizer_RaceSync : Loom_Op<Sanitizer_Dialect, "race.sync",
    "Records a barrier for the race detector", [Loom_Synchronizes], !con((ins Loom_Space:$space),
    Ordered)>,
      Spelled<"<$space> scope($scope) ordering($ordering)">;

#endif
