"""Views, and the elements in them that an invocation may access without a race."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..program.claims import NoAlias
from ..program.ops import Form
from ..program.storage import Pointer, Storage, Window, dense_window
from ..program.values import (
    COLUMNS,
    DATA,
    DATA_BYTES,
    I32,
    INDEX,
    INTEGERS,
    OFFSET,
    PRIVATE,
    ROWS,
    SLAB,
    SLAB_BYTES,
    SLAB_WORDS,
    TILE,
    WORDS,
    Layout,
    Scalar,
    Type,
    Value,
    View,
)
from .builder import Builder, Inapplicable, Statement
from .coordinates import in_grid, in_workgroup
from .numbers import apply, below, condition, madd, number, scaled

_TABLE_SHAPE = (2, 3, 5)


def _is_table(type: Type) -> bool:
    return isinstance(type, View) and type.purpose == "table"


def is_readable(type: Type) -> bool:
    """Whether it is memory that nothing writes."""
    return type in (DATA, WORDS) or _is_table(type)


def is_slab(type: Type) -> bool:
    return isinstance(type, View) and type.purpose == SLAB.purpose


def is_writable(type: Type) -> bool:
    return type in (ROWS, COLUMNS, TILE, PRIVATE) or is_slab(type)


class Place(NamedTuple):
    """A run of elements along one axis of a view."""

    view: Value
    extent: int
    #: Gives all the subscripts of an element from its position in the run.
    at: Callable[[Value], list[Value]] = lambda position: [position]
    #: Whether the run is along the last axis, as a vector access is.
    is_last: bool = True


def subscripts(first: int, count: int) -> str:
    """Operands of a form, in brackets."""
    return f"[{', '.join(f'${each}' for each in range(first, first + count))}]"


def view(
    b: Builder,
    buffer: Value,
    type: View,
    start: Value | int = 0,
    strides: Sequence[int] | None = None,
) -> Value:
    """`type` has literal extents. Unless it has a purpose, some may become values."""
    start = b.constant(OFFSET, start) if isinstance(start, int) else start
    element, extents = type.element, [each for each in type.extents if isinstance(each, int)]
    if not type.purpose:
        spelled = tuple(b.known(INDEX, each) if b.chance(0.15) else each for each in extents)
        type = View(spelled, element, _layout(b, strides) if strides else None, type.alignment)

    def window(pointer: Pointer, base: int, *mentioned: int | Sequence[int]) -> Window:
        dense = dense_window(pointer, base, element, extents)
        return dense._replace(strides=[element.size * it for it in strides]) if strides else dense

    form = Form("buffer.view $0[$1] : buffer -> #r", window)
    return b.pure(type, [buffer, start, *type.mentions()], form)


def _layout(b: Builder, strides: Sequence[int]) -> Value:
    """Its strides are literals or arguments, which no reduction changes."""
    spelled = [b.argument(INDEX, each) if b.chance(0.3) else each for each in strides]
    operands = [each for each in spelled if isinstance(each, Value)]
    words = (f"${operands.index(it)}" if isinstance(it, Value) else str(it) for it in spelled)
    text = f"encoding.layout.strided [{', '.join(words)}] : #r"
    return b.pure(Layout(), operands, Form(text, lambda *_: strides))


def subview(b: Builder, source: Value, type: View, origin: Sequence[Value]) -> Value:
    extents = [each for each in type.extents if isinstance(each, int)]

    def window(whole: Window, *at: int) -> Window:
        whole.address([start + extent - 1 for start, extent in zip(at, extents, strict=True)])
        return whole._replace(base=whole.address(at), extents=extents)

    text = f"view.subview $0{subscripts(1, len(origin))} : #0 -> #r"
    return b.pure(type, [source, *origin], Form(text, window))


def reshaped(b: Builder, slab: Value, element: Scalar, *extents: int) -> Value:
    form = Form("view.bitcast $0 : #0 -> #r", lambda window: window.dense(element, extents))
    return b.pure(View(extents, element), [slab], form)


def row_of(b: Builder, buffer: Value, row: Value, element: Scalar) -> Place:
    """The slab of one invocation, in `ROWS` or in workgroup memory that is laid out alike."""
    rows, extent = b.grid.total if buffer.type == ROWS else b.grid.size, SLAB_BYTES // element.size
    match b.random.randrange(4):
        case 0:
            whole, length = view(b, buffer, View((rows * extent,), element)), b.known(INDEX, extent)
            return Place(whole, extent, lambda at: [madd(b, row, length, at)])
        case 1:
            start = scaled(b, row, SLAB_BYTES)
            return Place(view(b, buffer, View((extent,), element), start), extent)
    return Place(view(b, buffer, View((rows, extent), element)), extent, lambda at: [row, at])


def _column_of(b: Builder, buffer: Value) -> Place:
    own, total = in_grid(b), b.grid.total
    if b.chance(0.5):
        words = view(b, buffer, View((SLAB_WORDS, total), I32))
        return Place(words, SLAB_WORDS, lambda at: [at, own], is_last=False)
    words = view(b, buffer, View((total, SLAB_WORDS), I32), strides=(1, total))
    return Place(words, SLAB_WORDS, lambda at: [own, at])


def _in_slab(b: Builder, slab: Value, element: Scalar) -> Place:
    extent = SLAB_BYTES // element.size
    match b.random.randrange(6):
        case 0:
            return Place(reshaped(b, slab, element, extent), extent)
        case 1:
            halves, half = reshaped(b, slab, element, 2, extent // 2), below(b, 2)
            return Place(halves, extent // 2, lambda at: [half, at])
        case 2:
            return Place(subview(b, slab, View((4,), I32), [below(b, SLAB_WORDS - 3)]), 4)
    return Place(slab, SLAB_WORDS)


def own_place(b: Builder, owner: Value | None = None, element: Scalar | None = None) -> Place:
    """Part of the invocation's slab, in `owner` or in any writable memory."""
    owner, element = owner or b.pick(is_writable), element or b.among(I32, I32, *INTEGERS)
    if not owner:
        raise Inapplicable
    if isinstance(owner.type, View) and owner.type != SLAB:
        return Place(owner, SLAB_WORDS)
    extent = SLAB_BYTES // element.size
    if owner.type == SLAB:
        return _in_slab(b, owner, element)
    if owner.type == COLUMNS:
        return _column_of(b, owner)
    if owner.type == PRIVATE and b.chance(0.2):
        start = scaled(b, below(b, 2), element.size)
        return Place(view(b, owner, View((extent // 2,), element), start, (2,)), extent // 2)
    if owner.type == PRIVATE:
        return Place(view(b, owner, View((extent,), element)), extent)
    return row_of(b, owner, in_grid(b) if owner.type == ROWS else in_workgroup(b), element)


def data_place(b: Builder, source: Value | None = None) -> Place:
    """Part of the memory that nothing writes."""
    source = source or b.pick(is_readable)
    if not source:
        raise Inapplicable
    if _is_table(source.type):
        outer = [below(b, each) for each in _TABLE_SHAPE[:-1]]
        return Place(source, _TABLE_SHAPE[-1], lambda at: [*outer, at])
    if source.type == WORDS:
        return Place(source, 4)
    element, extent = b.among(*INTEGERS), b.among(4, 5, 8, 12, 64, 128)
    if b.chance(0.08):
        # A view may be far larger than its buffer.
        rows, stride = b.among((2**20, 2**31 // element.size), (4, 2**33), (2**34, extent))
        table = view(b, source, View((rows, extent), element), 0, (stride, 1))
        row = below(b, 2 if stride == extent else 1, number(b, INDEX))
        return Place(table, extent, lambda at: [row, at])
    if b.chance(0.3):
        rows, extent = b.among(2, 3, 8), min(extent, 12)
        strides = b.among(None, None, (extent + 1, 1), (1, rows), (0, 2))
        table, row = view(b, source, View((rows, extent), element), 0, strides), below(b, rows)
        return Place(table, extent, lambda at: [row, at])
    alignment = b.among(None, None, None, 1)
    unit = alignment or element.size
    # Views at the very end show an access that strays past them.
    last = (DATA_BYTES - extent * element.size) // unit
    start = b.constant(OFFSET, b.among(0, last * unit))
    if b.chance(0.5):
        start = scaled(b, below(b, last + 1), unit)
    return Place(view(b, source, View((extent,), element, None, alignment), start), extent)


def _words(b: Builder) -> None:
    """Real programs read words from blocks of 34 bytes."""
    for _ in range(b.among(1, 2)):
        start = b.constant(OFFSET, b.random.randrange(40))
        if b.chance(0.5):
            start = scaled(b, below(b, 16), b.among(1, 2, 4, 16, 34))
        b.keep(view(b, b.need(DATA), WORDS, start))


def _tables(b: Builder) -> None:
    """Two views of one type, whose extents are values and whose layout is chosen at run time."""
    element, layout = b.among(*INTEGERS), None
    extents = tuple(b.known(INDEX, each) if b.chance(0.6) else each for each in _TABLE_SHAPE)
    if b.chance(0.5):
        layouts = [_layout(b, it) for it in b.random.sample([(20, 6, 1), (1, 2, 6), (0, 5, 1)], 2)]
        form = Form("scf.select $0, $1, $2 : #r", lambda is_first, x, y: x if is_first else y)
        layout = b.pure(Layout(), [condition(b), *layouts], form)
    type = View(extents, element, layout, purpose="table")

    def window(pointer: Pointer, base: int, *mentioned: Any) -> Window:
        dense = dense_window(pointer, base, element, _TABLE_SHAPE)
        strides = [element.size * it for it in mentioned[-1]] if has_layout else dense.strides
        return dense._replace(strides=strides)

    has_layout, form = bool(layout), Form("buffer.view $0[$1] : buffer -> #r", window)
    for _ in range(2):
        start = scaled(b, below(b, 8), element.size)
        b.keep(b.pure(type, [b.need(DATA), start, *type.mentions()], form))


def slab_of(b: Builder, buffer: Value) -> Value:
    if buffer.type == PRIVATE:
        return view(b, buffer, SLAB)
    rows = b.grid.total if buffer.type == ROWS else b.grid.size
    own = in_grid(b) if buffer.type == ROWS else in_workgroup(b)
    if b.chance(0.5):
        return view(b, buffer, SLAB, scaled(b, own, SLAB_BYTES))
    whole = view(b, buffer, View((rows * SLAB_WORDS,), I32))
    return subview(b, whole, SLAB, [apply(b, "mul", own, SLAB_WORDS)])


def _dependent_slabs(b: Builder) -> None:
    """Their type names a value, and they can stand for one another."""
    if b.pick(lambda it: it == COLUMNS):
        strides = [b.grid.total]
        type = View((SLAB_WORDS,), I32, _layout(b, strides), purpose=SLAB.purpose)
        for _ in range(2):
            b.keep(view(b, b.need(COLUMNS), type, scaled(b, in_grid(b), I32.size), strides))
        return
    extent = b.known(INDEX, SLAB_WORDS)
    type, form = (
        View((extent,), I32, purpose=SLAB.purpose),
        Form("view.refine $0 : #0 -> #r", _same),
    )
    for _ in range(2):
        b.keep(b.pure(type, [slab_of(b, b.need(ROWS, TILE, PRIVATE)), extent], form))


def _same(memory: Pointer | Window, *_: int) -> Pointer | Window:
    return memory


def _constant_data(b: Builder) -> None:
    if b.data_space != "constant":
        raise Inapplicable
    contents = b.random.randbytes(DATA_BYTES)
    text = f'buffer.constant align(16) bytes("{contents.hex()}") : buffer'
    b.keep(b.pure(DATA, [], Form(text, lambda: Pointer(Storage(bytearray(contents), None)))))


def noalias(b: Builder, buffers: Sequence[Value]) -> list[Value]:
    results = [b.new(each.type, each) for each in buffers]
    b.add(NoAlias(results, list(buffers)))
    return results


def _noalias(b: Builder) -> None:
    found = dict.fromkeys(b.need(ROWS, COLUMNS, DATA) for _ in range(3))
    marked = noalias(b, list(found))
    if b.chance(0.5):
        b.scope.values[:] = [each for each in b.scope.values if each not in found]
    b.keep(*marked)


def _buffer_fact(b: Builder) -> None:
    buffer = b.need(ROWS, COLUMNS, DATA, TILE, PRIVATE)
    spaces: dict[Type, str] = {TILE: "workgroup", PRIVATE: "private", DATA: b.data_space}
    alignment = 8 if buffer.type in (TILE, PRIVATE) else b.among(4, 8, 16)
    text = b.among(
        f"buffer.assume.alignment $0 {{minimum_alignment = {alignment}}} : buffer",
        f"buffer.assume.memory_space<{spaces.get(buffer.type, 'global')}> $0 : buffer",
    )
    b.keep(b.pure(buffer.type, [buffer], Form(text, _same)))


VIEWS = [
    Statement(_words, 0.6),
    Statement(_tables, 0.6),
    Statement(lambda b: b.keep(slab_of(b, b.need(ROWS, TILE, PRIVATE))), 1.2),
    Statement(_dependent_slabs, 0.6),
    Statement(_constant_data, 0.5),
    Statement(_noalias, 0.7),
    Statement(_buffer_fact, 0.6),
]
