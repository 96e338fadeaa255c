"""Loads and stores that need no order between invocations."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

from ..program.arithmetic import binary, require, unsigned
from ..program.ops import Block, Form
from ..program.regions import Branch
from ..program.storage import Invocation, Pointer, Window, dense_window
from ..program.values import (
    DATA,
    I1,
    I8,
    I16,
    I32,
    INDEX,
    PRIVATE,
    ROWS,
    SLAB,
    SLAB_BYTES,
    SLAB_WORDS,
    TILE,
    Spread,
    Value,
    Vector,
    View,
)
from .builder import Builder, Inapplicable, Right, Statement
from .coordinates import in_grid, in_workgroup
from .numbers import apply, below, compare, condition, number, scaled
from .places import Place, data_place, own_place, reshaped, slab_of, subscripts, view

ATOMIC_KINDS = ("addi", "subi", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui")


def _flags(b: Builder) -> tuple[str, str]:
    """What may follow the name of a plain access, and its subscripts."""
    policy = b.among("non_temporal", "last_use", "regular")
    hint = f" {{cache_scope = device, cache_temporal = {policy}}}" if b.chance(0.05) else ""
    return "<volatile>" if b.may(Right.EFFECTS) and b.chance(0.04) else "", hint


def load(b: Builder, place: Place, position: Value | None = None) -> Value:
    at, (flag, hint) = place.at(position or below(b, place.extent)), _flags(b)
    text = f"view.load{flag} $0{subscripts(1, len(at))}{hint} : #0 -> #r"
    form = Form(text, lambda who, window, *at: window.load(who, at))
    return b.personal(place.view.element, [place.view, *at], form, Spread.WORKGROUP)


def store(b: Builder, place: Place, x: Value | None = None, position: Value | None = None) -> None:
    x, at = x or number(b, place.view.element), place.at(position or below(b, place.extent))
    text = f"view.store{_flags(b)[0]} $0, $1{subscripts(2, len(at))} : #0, #1"
    b.effect([x, place.view, *at], Form(text, lambda who, x, window, *at: window.store(who, at, x)))


class Lanes(NamedTuple):
    """Which elements the lanes of a vector access are."""

    type: Vector
    #: The view, the subscripts of the origin, then the offsets and the mask if there are any.
    operands: list[Value]
    rank: int
    has_offsets: bool
    has_mask: bool
    #: Whether the active lanes take consecutive elements.
    is_packed: bool

    def spelled(self) -> tuple[str, str]:
        """The operands and their types, as a form has them if they are its first."""
        offsets, mask = self.rank + 1, len(self.operands) - 1
        text = f"$0{subscripts(1, self.rank)}{f'[${offsets}]' * self.has_offsets}"
        types = f"#0{f', #{offsets}' * self.has_offsets}{f', #{mask}' * self.has_mask}"
        return text + f", ${mask}" * self.has_mask, types

    def resolver(self) -> Callable[[Sequence[Any]], dict[int, list[int]]]:
        """It gives the subscripts of each active lane, from the values of the operands."""
        [length], (_, _, rank, has_offsets, has_mask, is_packed) = self.type.shape, self

        def resolve(values: Sequence[Any]) -> dict[int, list[int]]:
            *outer, last = values[1 : rank + 1]
            active = [it for it in range(length) if not has_mask or values[-1][it]]
            if is_packed:
                return {lane: [*outer, last + count] for count, lane in enumerate(active)}
            offsets = values[rank + 1] if has_offsets else range(length)
            return {lane: [*outer, last + offsets[lane]] for lane in active}

        return resolve


def _tail_mask(b: Builder, type: Vector, start: Value, end: int) -> Value:
    [length] = type.shape
    form = Form(
        "vector.mask.range [$0 to $1 step $2] : index -> #r",
        lambda lower, upper, step: tuple(int(lower + it * step < upper) for it in range(length)),
    )
    return b.pure(type.of(I1), [start, b.known(INDEX, end), b.constant(INDEX, 1)], form)


def _distinct_offsets(b: Builder, type: Vector, span: int) -> Value:
    """Different numbers below `span`, which is a power of two."""
    [length], offsets = type.shape, type.of(I32)
    chosen = tuple(b.random.sample(range(span), length))
    fixed = b.pure(offsets, [], Form(f"vector.constanti {list(chosen)} : #r", lambda: chosen))
    splat = Form("vector.splat $0 : #r", lambda x: (x,) * length)
    flips = b.pure(offsets, [apply(b, "andi", number(b, I32), span - 1)], splat)
    return apply(b, "xori", fixed, flips) if b.chance(0.7) else fixed


def lanes_of(b: Builder, place: Place, has_offsets: bool) -> Lanes:
    if not place.is_last or place.extent < 2:
        raise Inapplicable
    length = b.among(*(each for each in (2, 2, 3, 4, 4, 8) if each <= place.extent))
    type, has_mask, extras = Vector((length,), place.view.element), b.chance(0.45), []
    is_packed = has_mask and not has_offsets and b.chance(0.15)
    if has_offsets:
        span, back = 1 << place.extent.bit_length() - 1, b.among(0, 0, 1)
        start = apply(b, "add", below(b, place.extent - span + 1), back)
        extras.append(apply(b, "subi", _distinct_offsets(b, type, span), back))
    elif has_mask and not is_packed and b.chance(0.5):
        start = below(b, place.extent + 3)
        mask = _tail_mask(b, type, start, place.extent)
        at = place.at(start)
        return Lanes(type, [place.view, *at, mask], len(at), False, True, False)
    else:
        start = below(b, place.extent - length + 1)
    at = place.at(start)
    extras += [number(b, type.of(I1))] if has_mask else []
    return Lanes(type, [place.view, *at, *extras], len(at), has_offsets, has_mask, is_packed)


def vector_load(b: Builder, place: Place) -> Value:
    lanes = lanes_of(b, place, b.chance(0.25))
    (text, types), resolve, count = lanes.spelled(), lanes.resolver(), len(lanes.operands)
    name = "gather" if lanes.has_offsets else "load"
    operands, zeros = lanes.operands, (0,) * lanes.type.shape[0]
    if lanes.has_mask:
        name += ".expand" if lanes.is_packed else ".mask"
        text, types = f"{text}, ${count} : {types}, #r", ""
        operands = [*operands, number(b, lanes.type)]

    def meaning(who: Invocation, *values: Any) -> tuple[int, ...]:
        found = list(values[count] if values[count:] else zeros)
        for lane, at in resolve(values[:count]).items():
            found[lane] = values[0].load(who, at)
        return tuple(found)

    form = Form(f"vector.{name} {text}{types and f' : {types} -> #r'}", meaning)
    return b.personal(lanes.type, operands, form, Spread.WORKGROUP)


def vector_store(b: Builder, place: Place) -> None:
    lanes = lanes_of(b, place, b.chance(0.25))
    (text, types), resolve, count = lanes.spelled(), lanes.resolver(), len(lanes.operands)
    name = "scatter" if lanes.has_offsets else "store"
    name += ".compress" if lanes.is_packed else ".mask" * lanes.has_mask

    def meaning(who: Invocation, *values: Any) -> None:
        places = resolve(values[:count])
        require(len({at[-1] for at in places.values()}) == len(places), "a scatter collides")
        for lane, at in places.items():
            values[0].store(who, at, values[count][lane])

    form = Form(f"vector.{name} ${count}, {text} : #{count}, {types}", meaning)
    b.effect([*lanes.operands, number(b, lanes.type)], form)


def any_load(b: Builder, place: Place) -> Value:
    return vector_load(b, place) if place.is_last and b.chance(0.3) else load(b, place)


def any_store(b: Builder, place: Place) -> None:
    (vector_store if place.is_last and b.chance(0.3) else store)(b, place)


def _load_from(b: Builder, find: Callable[[Builder], Place]) -> None:
    with b.narrowed(early=True):
        place = find(b)
        b.keep(*(any_load(b, place) for _ in range(b.among(1, 1, 2))))


def _guarded_load(b: Builder) -> None:
    """Only its guard keeps it in bounds, and perhaps no invocation makes it."""
    with b.narrowed(early=True):
        place, position = data_place(b), number(b, INDEX)
        is_inside, other = compare(b, "ult", position, place.extent), number(b, place.view.element)
    taken = Block()
    with b.inside(taken):
        taken.yields = [load(b, place, position)]
    result = b.new(other.type, is_inside, other, *taken.yields)
    b.keep(b.value_of(Branch([result], [is_inside], None, [taken, Block(yields=[other])])))


def _update(b: Builder) -> None:
    """Loads around a store, through places that may or may not be the same memory."""
    source, target = own_place(b), own_place(b)
    b.keep(any_load(b, source))
    any_store(b, target)
    b.keep(any_load(b, source))


def atomic_attributes(b: Builder, scopes: Sequence[str], *orderings: str) -> str:
    orderings = orderings or ("acquire", "release", "acq_rel", "seq_cst")
    ordering = "relaxed" if b.chance(0.7) else b.among(*orderings)
    return f"{{ordering = {ordering}, scope = {b.among(*scopes)}}}"


def _own_atomic(b: Builder) -> None:
    """No other invocation touches the element, so even the old value is fixed."""
    place, scopes = own_place(b), ("thread", "subgroup", "workgroup", "device", "system")
    element, at = place.view.element, place.at(below(b, place.extent))
    kind, where = (
        b.among(*ATOMIC_KINDS, "xchgi", "cmpxchg", "load", "store"),
        subscripts(3, len(at)),
    )
    x, y = number(b, element), number(b, element)
    change: Callable[[int, int, int], int]
    if kind == "cmpxchg":
        x = load(b, place) if b.chance(0.7) else x
        orderings = "success_ordering = acq_rel, failure_ordering = relaxed"
        text = (
            f"cmpxchg $1, $2, $0{where} {{{orderings}, scope = {b.among(*scopes)}}} : #1, #0 -> #r"
        )
        change = lambda old, wanted, new: new if old == wanted else old  # noqa: E731
    elif kind == "load":
        text = f"load $0{where} {atomic_attributes(b, scopes, 'acquire', 'seq_cst')} : #0 -> #r"
        change = lambda old, *_: old  # noqa: E731
    elif kind == "store":
        text = f"store $1, $0{where} {atomic_attributes(b, scopes, 'release', 'seq_cst')} : #1, #0"
        change = lambda _, new, __: new  # noqa: E731
    else:
        text = f"rmw<{kind}> $1, $0{where} {atomic_attributes(b, scopes)} : #1, #0 -> #r"
        combine = binary(kind, element)
        change = lambda old, new, _: combine(old, new)  # noqa: E731

    def meaning(who: Invocation, window: Window, x: int, y: int, *at: int) -> int:
        old = window.load(who, at)
        window.store(who, at, change(old, x, y))
        return old

    form = Form(f"view.atomic.{text}", meaning)
    b.effect([place.view, x, y, *at], form, None if kind == "store" else element)


def _own_bytes(b: Builder, size: int) -> list[Value]:
    """A buffer, and the offset of `size` bytes in the invocation's slab."""
    buffer, start = b.need(ROWS, TILE, PRIVATE), scaled(b, below(b, SLAB_BYTES - size + 1), 1)
    if buffer.type != PRIVATE:
        own = in_grid(b) if buffer.type == ROWS else in_workgroup(b)
        start = apply(b, "add", scaled(b, own, SLAB_BYTES), start)
    return [buffer, start]


def _bytes(pointer: Pointer, start: int, size: int) -> Window:
    return dense_window(pointer, start, I8, [size])


def _copy(
    who: Invocation, source: Pointer, start: int, target: Pointer, to: int, size: int
) -> None:
    for at in range(size):
        _bytes(target, to, size).store(who, [at], _bytes(source, start, size).load(who, [at]))


def _raw_bytes(b: Builder) -> None:
    if b.chance(0.5):
        source = [b.need(DATA), scaled(b, below(b, 100), 1)]
        operands = [*source, *_own_bytes(b, 12), scaled(b, below(b, 13), 1)]
        b.effect(operands, Form("buffer.copy $0[$1], $2[$3], $4", _copy))
    else:
        form = Form(
            "buffer.load.i8.u $0[$1]",
            lambda who, pointer, start: unsigned(_bytes(pointer, start, 1).load(who, [0]), I8),
        )
        b.keep(b.personal(I32, _own_bytes(b, 1), form, Spread.LANE))


def _block_copy(b: Builder) -> None:
    """Two axes of a view at once, from read-only memory to the invocation's slab."""
    element, columns, target = b.among(I8, I16, I32), b.among(2, 3, 4), b.need(SLAB)
    block = list(product(range(2), range(columns)))
    table = view(b, b.need(DATA), View((4, 6), element), 0, b.among(None, (1, 4), (7, 1)))

    def read(who: Invocation, window: Window, row: int, column: int) -> tuple[int, ...]:
        return tuple(window.load(who, [row + r, column + c]) for r, c in block)

    def write(who: Invocation, values: tuple[int, ...], window: Window, column: int) -> None:
        for x, (r, c) in zip(values, block, strict=True):
            window.store(who, [r, column + c], x)

    operands, length = [table, below(b, 3), below(b, 7 - columns)], SLAB_BYTES // element.size // 2
    form = Form("vector.load $0[$1, $2] : #0 -> #r", read)
    values = b.personal(Vector((2, columns), element), operands, form, Spread.WORKGROUP)
    operands = [values, reshaped(b, target, element, 2, length), below(b, length - columns + 1)]
    b.effect(operands, Form("vector.store $0, $1[0, $2] : #0, #1", write))


def _asynchronous_copy(b: Builder) -> None:
    source = view(
        b, b.need(DATA), View((SLAB_WORDS,), I32, purpose="source"), scaled(b, below(b, 32), 4)
    )
    name, hints = f"%copy{next(b.numbers)}", "cache_scope = device, cache_temporal = regular"
    text = (
        f"{name} = kernel.async.copy.mask $0 to $1, $2 {{{hints}, direction = global_to_workgroup}}"
        " : #0 to #1, i1 -> kernel.async.token\n"
        f"{name}_group = kernel.async.group {name} : kernel.async.token -> kernel.async.group\n"
        f"kernel.async.wait {name}_group {{newer_groups = 0}} : kernel.async.group"
    )

    def meaning(who: Invocation, source: Window, target: Window, is_active: int) -> None:
        for at in range(SLAB_WORDS * is_active):
            target.store(who, [at], source.load(who, [at]))

    b.effect([source, slab_of(b, tile := b.need(TILE)), condition(b)], Form(text, meaning))
    b.keep(load(b, own_place(b, tile)))


def _hint(b: Builder) -> None:
    fence = f"buffer.fence scope({b.among('workgroup', 'device')}) ordering(acq_rel)"
    b.effect([], Form(b.among(fence, "scf.schedule.fence"), lambda _: None))


READS = [
    Statement(lambda b: _load_from(b, data_place), 3, Right.LOADS),
    Statement(_guarded_load, 0.8, Right.LOADS),
]
SLABS = [
    Statement(lambda b: _load_from(b, own_place), 2.5, Right.SLAB_LOADS),
    Statement(lambda b: any_store(b, own_place(b)), 3, Right.EFFECTS),
    Statement(_update, 1.5, Right.EFFECTS),
    Statement(_own_atomic, 0.7, Right.EFFECTS),
    Statement(_raw_bytes, 0.4, Right.EFFECTS),
    Statement(_block_copy, 0.5, Right.EFFECTS),
    Statement(_asynchronous_copy, 0.3, Right.EFFECTS),
    Statement(_hint, 0.2, Right.EFFECTS),
]
