"""Makes every value count: what nothing else uses is hashed, and the hash reaches the host."""

from collections.abc import Iterator, Sequence

from ..program.arithmetic import wrapped
from ..program.kernel import Memory
from ..program.ops import Form
from ..program.values import (
    I32,
    I64,
    RESERVED,
    Fragment,
    Scalar,
    Value,
    Vector,
    View,
    is_memory,
)
from .accesses import load, store
from .builder import Builder, Right
from .coordinates import in_grid
from .matrices import revealed
from .numbers import apply, converted, reduced
from .places import Place, data_place, is_readable, is_writable, own_place, view

_FACTOR = 1103


def _words(b: Builder, value: Value) -> Iterator[Value]:
    type = value.type
    if isinstance(type, Scalar) and type.bits == 64 and not type.precision:
        wide = converted(b, value, I64)
        yield from (converted(b, each, I32) for each in (wide, apply(b, "shrui", wide, 32)))
    elif isinstance(type, Scalar):
        yield converted(b, value, I32)
    elif isinstance(type, Vector):
        element = I64 if type.element == I64 else I32
        weights = tuple(range(3, 3 + 2 * type.shape[0], 2))
        form = Form(f"vector.constanti {list(weights)} : #r", lambda: weights)
        terms = apply(b, "muli", converted(b, value, element), b.pure(type.of(element), [], form))
        yield from _words(b, reduced(b, "addi", terms, b.constant(element, 0)))
    elif isinstance(type, Fragment):
        if type.role == "result" and (plain := revealed(b, value)):
            yield from _words(b, plain)
    elif b.scope.is_pipelined:
        return
    elif is_readable(type) and b.may(Right.LOADS):
        yield from _words(b, load(b, data_place(b, value)))
    elif is_writable(type) and b.may(Right.SLAB_LOADS):
        yield from _words(b, load(b, own_place(b, value, I32)))


def mixed(b: Builder, hash: Value, word: Value) -> Value:
    text = f"$r_by = scalar.constant {_FACTOR} : i32\nscalar.fmai $0, $r_by, $1 : i32"
    return b.pure(I32, [hash, word], Form(text, lambda h, x: wrapped(h * _FACTOR + x, I32)))


def digest(b: Builder, older: Sequence[Value], hash: Value | None = None) -> Value:
    """Hashes the values that are visible and not `older`, if they are unused, or by chance."""
    known = {*older}
    for value in [each for each in b.scope.values if each not in known]:
        if value not in b.used or b.chance(0.15 if is_memory(value.type) else 0.3):
            b.used.add(value)
            for word in _words(b, value):
                hash = mixed(b, hash, word) if hash else word
    return hash or b.constant(I32, b.random.randrange(100))


def publish(b: Builder, hash: Value) -> None:
    """Mixes the hash into the invocation's word of the output."""
    total = b.grid.total
    buffer = b.fixture("out", lambda: b.buffer_argument(RESERVED, Memory(bytes(4 * total), True)))
    place, own = Place(view(b, buffer, View((total,), I32)), total), in_grid(b)
    store(b, place, mixed(b, load(b, place, own), hash), own)
