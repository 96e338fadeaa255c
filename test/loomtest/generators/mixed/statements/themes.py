"""Loops that real kernels have, and that chance alone would seldom put together."""

from ..program.kernel import Memory
from ..program.values import (
    I32,
    INDEX,
    INTEGERS,
    PRIVATE,
    ROWS,
    SLAB_BYTES,
    TILE,
    Buffer,
    Spread,
    Value,
    Vector,
)
from .accesses import any_store, load, store
from .allocations import fresh
from .builder import Builder, Inapplicable, Right, Statement
from .calls import early_exit
from .collectives import COLLECTIVES
from .coordinates import lane
from .loops import Bounds, Theme, any_unroll, counted_load, counted_loop
from .matrices import accumulator, multiplied
from .numbers import apply, below, converted, extracted, inserted, number
from .places import noalias, own_place, slab_of
from .sharing import exchange, exchange_in_fresh_memory


def _loop(b: Builder, theme: Theme, may_pipeline: bool = False) -> None:
    pipeline = b.among(None, 2, 3) if may_pipeline else None
    counted_loop(b, b.among(None, any_unroll(b)), pipeline, theme)


def _ping_pong(b: Builder) -> None:
    """Each trip reads one buffer and writes another, and then they change places."""
    sizes = [SLAB_BYTES * b.grid.total] * 2
    buffers = [b.buffer_argument(ROWS, Memory(b.random.randbytes(it), True)) for it in sizes]

    def trip(_: Value, carried: list[Value]) -> list[Value]:
        source, target = noalias(b, carried) if b.chance(0.8) else carried
        word = load(b, own_place(b, source, I32), b.known(INDEX, 1))
        place = own_place(b, target, I32)
        store(b, place, apply(b, "addi", word, number(b, I32)), b.known(INDEX, 1))
        return carried[::-1]

    _loop(b, Theme(noalias(b, buffers) if b.chance(0.2) else buffers, trip))


def _generations(b: Builder, type: Buffer) -> None:
    """Each trip allocates, and then reads what earlier trips allocated."""
    is_view = type == PRIVATE and b.chance(0.4)

    def newest() -> Value:
        return slab_of(b, fresh(b, type)) if is_view else fresh(b, type)

    def trip(_: Value, carried: list[Value]) -> list[Value]:
        young = newest()
        if type == TILE:
            # There is a further copy for each carried value.
            b.reserve_workgroup_bytes(len(carried) * SLAB_BYTES * b.grid.size)
        b.keep(load(b, own_place(b, carried[-1])))
        if type == TILE:
            b.attempt(lambda b: exchange(b, b.among(young, *carried)))
        else:
            any_store(b, own_place(b, young))
        return [young, *carried[:-1]]

    paths = Spread.LANE if type == PRIVATE else Spread.WORKGROUP
    initial = [newest() for _ in range(b.among(1, 1, 2))]
    for each in initial:
        each.is_transient = type == TILE
    _loop(b, Theme(initial, trip, paths=paths))


def _bank(b: Builder) -> None:
    """A carried vector whose lanes are read and replaced one at a time."""
    type = Vector((b.among(2, 4, 8),), b.among(*INTEGERS))

    def trip(counter: Value, carried: list[Value]) -> list[Value]:
        [bank], [length] = carried, type.shape
        for _ in range(b.among(1, 2)):
            source, target = (b.constant(INDEX, b.random.randrange(length)) for _ in range(2))
            if b.chance(0.3):
                source = below(b, length, converted(b, counter, INDEX))
            term = apply(b, "addi", extracted(b, bank, source), number(b, type.element))
            bank = inserted(b, term, bank, target)
        b.used.add(bank)
        return [bank]

    _loop(b, Theme([number(b, type)], trip, Spread.LANE), may_pipeline=True)


def _long(b: Builder) -> None:
    """It has enough trips for LLVM to vectorize it, or to unroll it by itself."""
    if b.scope.trips > 1:
        raise Inapplicable

    def trip(counter: Value, carried: list[Value]) -> list[Value]:
        for _ in range(b.among(1, 2)):
            counted_load(b, counter)
        return []

    trips, lower = b.among(16, 33, 70), b.among(0, 0, 3)
    ends = b.known(INDEX, lower), b.known(INDEX, lower + trips), b.constant(INDEX, 1)
    theme = Theme([], trip, bounds=Bounds(*ends, trips))
    counted_loop(b, b.among(None, None, 4), b.among(None, None, 3), theme)


def _accumulation(b: Builder) -> None:
    """Each trip adds a matrix product to a carried sum."""

    def trip(_: Value, carried: list[Value]) -> list[Value]:
        if not b.may(Right.COLLECTIVES, Spread.SUBGROUP):
            raise Inapplicable
        sums = multiplied(b, carried[0])
        b.used.add(sums)
        return [sums]

    theme = Theme([accumulator(b)], trip, Spread.SUBGROUP, Spread.SUBGROUP)
    _loop(b, theme, may_pipeline=True)


def _search(b: Builder) -> None:
    """Lanes take an exit in different trips, and those that leave together run a collective."""
    if b.scope.widest_exit != Spread.LANE or not b.may(Right.COLLECTIVES, Spread.LANE):
        raise Inapplicable

    def trip(counter: Value, carried: list[Value]) -> list[Value]:
        outer, position = b.varied, apply(b, "add", converted(b, counter, INDEX), lane(b))
        b.varied = [position, converted(b, position, I32)]
        try:
            early_exit(b, b.among(*(it.add for it in COLLECTIVES if it.together == Spread.LANE)))
        finally:
            b.varied = outer
        return []

    counted_loop(b, theme=Theme([], trip, control=Spread.LANE))


def _reallocation(b: Builder) -> None:
    """A subgroup may start the next trip while another still reads what this one allocated."""

    def trip(counter: Value, carried: list[Value]) -> list[Value]:
        b.keep(apply(b, "add", converted(b, counter, INDEX), lane(b)))
        exchange_in_fresh_memory(b)
        return []

    with b.parting(Spread.WORKGROUP):
        upper = apply(b, "add", below(b, 2), 2)
    bounds = Bounds(b.constant(INDEX, 0), upper, b.constant(INDEX, 1), 3)
    counted_loop(b, b.among(None, None, 2), theme=Theme([], trip, bounds=bounds))


THEMES = [
    Statement(_search, 0.3, Right.EFFECTS),
    Statement(_reallocation, 0.3, Right.EFFECTS, Spread.WORKGROUP),
    Statement(_ping_pong, 0.6, Right.EFFECTS),
    Statement(lambda b: _generations(b, PRIVATE), 0.4, Right.EFFECTS),
    Statement(lambda b: _generations(b, TILE), 0.4, Right.EFFECTS, Spread.WORKGROUP),
    Statement(_bank, 0.4, Right.EFFECTS),
    Statement(_long, 0.3, Right.EFFECTS),
    Statement(_accumulation, 0.5, Right.EFFECTS, Spread.SUBGROUP),
]
