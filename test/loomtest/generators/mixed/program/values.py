"""The types and values of a generated kernel."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal


class Spread(IntEnum):
    """The widest set of invocations that is sure to agree on a value, or on a path."""

    WORKGROUP = 0
    SUBGROUP = 1
    LANE = 2


@dataclass(frozen=True)
class Grid:
    groups: int
    shape: tuple[int, int, int]
    wave: int
    #: The one along which there may be several workgroups.
    axis: int = 0

    @property
    def counts(self) -> tuple[int, int, int]:
        x, y, z = (self.groups if each == self.axis else 1 for each in range(3))
        return x, y, z

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2]

    @property
    def total(self) -> int:
        return self.size * self.groups


@dataclass(frozen=True)
class Scalar:
    name: str
    bits: int
    #: Of a float's significand, and 0 for any other type.
    precision: int = 0

    def __str__(self) -> str:
        return self.name

    def __deepcopy__(self, memo: object) -> "Scalar":
        return self

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def dialect(self) -> str:
        return "index" if self.name in ("index", "offset") else "scalar"


I1, I8, I16, I32, I64 = (Scalar(f"i{bits}", bits) for bits in (1, 8, 16, 32, 64))
INDEX, OFFSET = Scalar("index", 64), Scalar("offset", 64)
F16, BF16 = Scalar("f16", 16, 11), Scalar("bf16", 16, 8)
F32, F64 = Scalar("f32", 32, 24), Scalar("f64", 64, 53)
#: The commonest type is listed oftenest.
INTEGERS = (I8, I16, I32, I32, I32, I64)
FLOATS = (F16, BF16, F32, F32, F64)


@dataclass(frozen=True)
class Vector:
    shape: tuple[int, ...]
    element: Scalar

    def __str__(self) -> str:
        return f"vector<{'x'.join(map(str, self.shape))}x{self.element}>"

    def of(self, element: Scalar) -> "Vector":
        return Vector(self.shape, element)


@dataclass(frozen=True)
class Fragment:
    """A lane's share of a 16x16 matrix. It is evaluated as the whole matrix."""

    role: Literal["lhs", "rhs", "result"]
    share: int
    element: Scalar

    def __str__(self) -> str:
        return f"vector<{self.share}x{self.element}>"


@dataclass(frozen=True)
class Buffer:
    #: Buffers of one purpose are laid out alike, so that one can stand for another.
    purpose: str

    def __str__(self) -> str:
        return "buffer"


@dataclass(frozen=True)
class Layout:
    def __str__(self) -> str:
        return "encoding<layout>"


@dataclass(frozen=True)
class View:
    extents: "tuple[int | Value, ...]"
    element: Scalar
    layout: "Value | None" = None
    alignment: int | None = None
    purpose: str = ""

    def __str__(self) -> str:
        extents = (str(each) if isinstance(each, int) else f"[{each}]" for each in self.extents)
        layout = f", {self.layout}" if self.layout else ""
        alignment = f", align({self.alignment})" if self.alignment else ""
        return f"view<{'x'.join(extents)}x{self.element}{layout}{alignment}>"

    def mentions(self) -> "list[Value]":
        return [each for each in (*self.extents, self.layout) if isinstance(each, Value)]


Type = Scalar | Vector | Fragment | Buffer | Layout | View


def is_memory(type: Type) -> bool:
    return isinstance(type, Buffer | View)


#: The words that an invocation owns in a buffer that it may write.
SLAB_WORDS = 8
SLAB_BYTES = 4 * SLAB_WORDS
#: Global memory with a slab for each invocation of the grid, one after another.
ROWS = Buffer("rows")
#: The same, transposed: the first word of every slab comes first.
COLUMNS = Buffer("columns")
#: Workgroup memory with a slab for each invocation of the workgroup.
TILE = Buffer("tile")
#: Private memory, which is one slab.
PRIVATE = Buffer("private")
#: Global memory that nothing writes.
DATA = Buffer("data")
DATA_BYTES = 2048
#: A buffer that only the statement which made it may use.
RESERVED = Buffer("reserved")
#: An invocation's slab, in any memory space.
SLAB = View((SLAB_WORDS,), I32, purpose="slab")
#: Words of `DATA` that may start at any byte.
WORDS = View((4,), I32, purpose="words")


@dataclass(eq=False)
class Value:
    number: int
    type: Type
    spread: Spread
    #: Whether it belongs to the consumer of a pipelined loop, so that no load may depend on it.
    is_late: bool = False
    #: Whether it may be workgroup memory that was allocated in a loop. A loop may carry that only
    #: if the compiler can prove that all invocations keep the same copy.
    is_transient: bool = False
    #: What stands for it, once the op that defined it is gone.
    replacement: "Value | None" = None

    def __str__(self) -> str:
        return f"%v{self.current.number}"

    @property
    def current(self) -> "Value":
        return self.replacement.current if self.replacement else self

    @property
    def element(self) -> Scalar:
        """The type of a scalar, or that of the elements of a shaped value."""
        assert not isinstance(self.type, Buffer | Layout)
        return self.type if isinstance(self.type, Scalar) else self.type.element
