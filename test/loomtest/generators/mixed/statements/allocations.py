"""Private and workgroup allocations."""

from ..program.arithmetic import require
from ..program.ops import Allocation, Form
from ..program.storage import Invocation, Pointer, Space, Window, dense_window
from ..program.values import (
    I32,
    OFFSET,
    PRIVATE,
    SLAB_BYTES,
    SLAB_WORDS,
    TILE,
    Buffer,
    Spread,
    Value,
    Vector,
)
from .builder import Builder, Right, Statement
from .numbers import number
from .places import slab_of


def allocate(
    b: Builder, type: Buffer, space: Space, size: int, contents: bytes | None = None
) -> Value:
    if space == "workgroup":
        b.reserve_workgroup_bytes(size)
    result = b.new(type, spread=Spread.LANE if space == "private" else Spread.WORKGROUP)
    result.is_transient = space == "workgroup" and b.scope.trips > 1
    return b.value_of(Allocation([result], [], space, size, b.among(8, 16, 16, 64), contents))


def _store_all(who: Invocation, words: tuple[int, ...], slab: Window) -> None:
    for at, word in enumerate(words):
        slab.store(who, [at], word)


def _fill(who: Invocation, word: int, pointer: Pointer, start: int, size: int) -> None:
    require(size % 4 == 0, "a word is cut short")
    _store_all(who, (word,) * (size // 4), dense_window(pointer, start, I32, [size // 4]))


def fresh(b: Builder, type: Buffer) -> Value:
    """A `PRIVATE` or a `TILE` in which the invocation has written all of its slab."""
    space: Space = "private" if type == PRIVATE else "workgroup"
    size = SLAB_BYTES if type == PRIVATE else SLAB_BYTES * b.grid.size
    if b.chance(0.12) and (type == PRIVATE or b.control == Spread.WORKGROUP):
        return allocate(b, type, space, size, b.random.randbytes(size))
    buffer = allocate(b, type, space, size)
    if type == PRIVATE and b.chance(0.3):
        operands = [number(b, I32), buffer, b.constant(OFFSET, 0), b.constant(OFFSET, SLAB_BYTES)]
        b.effect(operands, Form("buffer.fill $0, $1[$2], $3 : i32", _fill))
    else:
        operands = [number(b, Vector((SLAB_WORDS,), I32)), slab_of(b, buffer)]
        b.effect(operands, Form("vector.store $0, $1[0] : #0, #1", _store_all))
    return buffer


def _allocation(b: Builder, type: Buffer) -> None:
    """Workgroup memory that only some invocations allocate serves each of them as its slab."""
    buffer, is_shared = fresh(b, type), type == TILE and b.control == Spread.WORKGROUP
    b.keep(buffer if (is_shared or type == PRIVATE) and b.chance(0.7) else slab_of(b, buffer))


ALLOCATIONS = [
    Statement(lambda b: _allocation(b, PRIVATE), 1.2, Right.EFFECTS),
    Statement(lambda b: _allocation(b, TILE), 1, Right.EFFECTS),
]
