"""Memory that several invocations access: between barriers, or by atomics in any order."""

from collections.abc import Sequence
from typing import Any

from ..program.arithmetic import binary, wrapped
from ..program.kernel import Memory
from ..program.machine import Column
from ..program.ops import Block, Collective, Form
from ..program.regions import Branch
from ..program.storage import Invocation, Window, encoded
from ..program.values import (
    F32,
    F64,
    FLOATS,
    I8,
    I32,
    I64,
    INDEX,
    INTEGERS,
    RESERVED,
    ROWS,
    TILE,
    Scalar,
    Spread,
    Value,
    View,
)
from .accesses import ATOMIC_KINDS, any_load, any_store, atomic_attributes, lanes_of, load, store
from .allocations import allocate
from .builder import Builder, Right, Statement
from .coordinates import group, in_workgroup, subgroup
from .numbers import apply, below, compare, converted, madd, number
from .places import Place, row_of, view

CELLS = 4


def barrier(b: Builder, space: str, scope: Spread) -> None:
    name = scope.name.lower()

    def meaning(team: Sequence[Invocation]) -> Column:
        for who in team:
            who.barriers[space, name] += 1
        return []

    clauses = f"<{space}> scope({name}) ordering(acq_rel)"
    text = f"kernel.barrier{clauses}"
    if space == "workgroup" and scope == Spread.WORKGROUP and b.chance(0.1):
        phase = f"%phase{next(b.numbers)}"
        text = (
            f"{phase} = kernel.barrier.arrive{clauses} -> kernel.barrier.phase\n"
            f"kernel.barrier.wait {phase} : kernel.barrier.phase"
        )
    b.add(Collective([], [], [Form(text, meaning)], scope, True))


def _scope(b: Builder) -> Spread:
    return max(b.control, b.among(Spread.WORKGROUP, Spread.WORKGROUP, Spread.SUBGROUP))


def _neighbour(b: Builder, scope: Spread) -> Value:
    """The position in the workgroup of any invocation of the scope."""
    size, wave = b.grid.size, b.grid.wave
    if scope == Spread.SUBGROUP:
        position = madd(b, subgroup(b), b.constant(INDEX, wave), below(b, wave))
        return apply(b, "min", position, size - 1)
    return below(b, size) if b.chance(0.5) else _opposite(b)


def _opposite(b: Builder) -> Value:
    return apply(b, "sub", b.constant(INDEX, b.grid.size - 1), in_workgroup(b))


def _late(b: Builder, value: Value) -> Value:
    value.is_late = b.scope.is_pipelined
    return value


def exchange(b: Builder, buffer: Value | None = None) -> None:
    """Writes the invocation's own slab, and then reads or writes that of another."""
    scope = _scope(b)
    with b.narrowed(scope):
        buffer = buffer or (b.need(TILE, ROWS) if b.may(Right.EFFECTS) else b.need(TILE))
    space = "workgroup" if buffer.type == TILE else "global"

    def slab(position: Value) -> Place:
        if buffer.type == ROWS:
            position = madd(b, group(b), b.constant(INDEX, b.grid.size), position)
        return row_of(b, buffer, position, b.among(I32, *INTEGERS))

    any_store(b, slab(in_workgroup(b)))
    barrier(b, space, scope)
    if scope == Spread.WORKGROUP and b.chance(0.25):
        any_store(b, slab(_opposite(b)))
    else:
        b.keep(_late(b, any_load(b, slab(_neighbour(b, scope)))))
    barrier(b, space, scope)


def _barrier_in_branch(b: Builder, scope: Spread) -> None:
    """The branch is always taken, which the compiler cannot know."""
    taken, is_taken = Block(), compare(b, "ne", b.argument(I32, 1), 0)
    with b.inside(taken):
        barrier(b, "workgroup", scope)
    b.add(Branch([], [is_taken], None, [taken, Block()]))


def exchange_in_fresh_memory(b: Builder) -> None:
    """No barrier follows, since the next execution gets other storage."""
    element, size, scope = b.among(*INTEGERS, F32), b.grid.size, _scope(b)
    buffer = allocate(b, RESERVED, "workgroup", size * element.size)
    place = Place(view(b, buffer, View((size,), element)), size)
    store(b, place, position=in_workgroup(b))
    if b.chance(0.25):
        _barrier_in_branch(b, scope)
    else:
        barrier(b, "workgroup", scope)
    b.keep(load(b, place, _neighbour(b, scope)))


def _term(b: Builder, element: Scalar) -> Value:
    """Floats are so small that no order of a sum rounds."""
    return converted(b, number(b, I8), element) if element.precision else number(b, element)


def _kind(b: Builder) -> tuple[str, Scalar]:
    if b.chance(0.15):
        return "addf", b.among(F32, F32, F64)
    if b.chance(0.1):
        return b.among("minnumf", "maxnumf", "minimumf", "maximumf"), b.among(*FLOATS)
    return b.among(*ATOMIC_KINDS, "addi"), b.among(I32, I32, *INTEGERS)


def _cells(b: Builder, purpose: object, element: Scalar, around: int = 0) -> Place:
    """Global memory that only atomics of one kind touch."""

    def make() -> Value:
        numbers = (around + b.random.randint(-99, 99) for _ in range(CELLS))
        initial = b"".join(encoded(each, element) for each in numbers)
        return b.buffer_argument(RESERVED, Memory(initial, True))

    return Place(view(b, b.fixture((purpose, element), make), View((CELLS,), element)), CELLS)


def _reduce_into(b: Builder, place: Place, kind: str, scopes: Sequence[str]) -> None:
    element, attributes = place.view.element, atomic_attributes(b, scopes)
    combine = binary(kind, element)

    def update(who: Invocation, window: Window, x: int, *at: int) -> None:
        window.update(who, at, kind, lambda old: combine(old, x))

    if element.precision or b.chance(0.8):
        text = f"view.atomic.reduce<{kind}> $1, $0[$2] {attributes} : #1, #0"
        b.effect([place.view, _term(b, element), below(b, place.extent)], Form(text, update))
        return
    lanes = lanes_of(b, place, has_offsets=True)
    (operands, types), resolve, count = lanes.spelled(), lanes.resolver(), len(lanes.operands)

    def update_lanes(who: Invocation, *values: Any) -> None:
        for lane, at in resolve(values[:count]).items():
            update(who, values[0], values[count][lane], *at)

    name = f"vector.atomic.reduce{'.mask' * lanes.has_mask}<{kind}>"
    form = Form(f"{name} ${count}, {operands} {attributes} : #{count}, {types}", update_lanes)
    b.effect([*lanes.operands, number(b, lanes.type)], form)


def _global_atomic(b: Builder) -> None:
    kind, element = _kind(b)
    scopes = ("device", "system", *["workgroup"] * (b.grid.groups == 1))
    _reduce_into(b, _cells(b, kind, element), kind, scopes)


def _tickets(b: Builder) -> None:
    """Old values depend on the order, but the sum of `x * (2 * old + x)` does not."""
    element, attributes = b.among(I32, I32, I64), atomic_attributes(b, ["device"])
    text = (
        f"$3_old = view.atomic.rmw<addi> $2, $0[$3] {attributes} : #2, #0 -> #2\n"
        "$3_new = scalar.addi $3_old, $2 : #2\n"
        "$3_both = scalar.addi $3_old, $3_new : #2\n"
        "$3_growth = scalar.muli $3_both, $2 : #2\n"
        f"view.atomic.reduce<addi> $3_growth, $1[$3] {attributes} : #2, #1"
    ).replace("$3_", f"%ticket{next(b.numbers)}_")

    def meaning(who: Invocation, counts: Window, squares: Window, x: int, at: int) -> None:
        old = counts.update(who, [at], "addi", lambda it: wrapped(it + x, element))
        squares.update(who, [at], "addi", lambda it: wrapped(it + x * (2 * old + x), element))

    views = [_cells(b, each, element).view for each in ("tickets", "squares")]
    b.effect([*views, number(b, element), below(b, CELLS)], Form(text, meaning))


def _rounding_sum(b: Builder) -> None:
    """Every term is the same, so the order does not matter although the sums round."""
    term = b.among(1, 3, 5)
    cells, attributes = _cells(b, term, F32, 2**F32.precision), atomic_attributes(b, ["device"])

    def meaning(who: Invocation, window: Window, at: int) -> None:
        window.update(who, [at], "addf", lambda old: old + term)

    name = f"%term{next(b.numbers)}"
    text = (
        f"{name} = scalar.constant {term}.0 : f32\n"
        f"view.atomic.reduce<addf> {name}, $0[$1] {attributes} : f32, #0"
    )
    b.effect([cells.view, below(b, CELLS)], Form(text, meaning))


def _histogram(b: Builder) -> None:
    (kind, element), size = _kind(b), b.grid.size
    buffer = allocate(b, RESERVED, "workgroup", size * element.size)
    place = Place(view(b, buffer, View((size,), element)), size)
    bins = place._replace(extent=min(size, CELLS))
    store(b, place, _term(b, element), in_workgroup(b))
    barrier(b, "workgroup", Spread.WORKGROUP)
    _reduce_into(b, bins, kind, ("workgroup", "device"))
    barrier(b, "workgroup", Spread.WORKGROUP)
    b.keep(load(b, bins))


BARRIERS = [
    Statement(exchange, 2.5, Right.STAGING, Spread.SUBGROUP),
    Statement(exchange_in_fresh_memory, 1.2, Right.EFFECTS, Spread.SUBGROUP),
]
ATOMICS = [
    Statement(_global_atomic, 1.5, Right.EFFECTS),
    Statement(_tickets, 0.4, Right.EFFECTS),
    Statement(_rounding_sum, 0.3, Right.EFFECTS),
    Statement(_histogram, 0.5, Right.EFFECTS, Spread.WORKGROUP),
]
