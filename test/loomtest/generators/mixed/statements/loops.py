"""Loops, their bounds and their policies."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..program.arithmetic import greatest, least
from ..program.ops import Block
from ..program.regions import For, While
from ..program.values import F32, I32, INDEX, INTEGERS, OFFSET, TILE, Scalar, Spread, Value
from .accesses import load
from .allocations import fresh
from .branches import region_rights
from .builder import Builder, Inapplicable, Right, Statement
from .coordinates import in_workgroup, lane
from .joins import any_spread, crossing, finish, nest, new_hash, stand_in
from .numbers import apply, below, compare, condition, converted, number
from .places import data_place
from .sharing import exchange

MOST_COPIES, MOST_TRIPS = 8, 40


class Bounds(NamedTuple):
    lower: Value
    upper: Value
    step: Value
    #: The most trips that any invocation makes.
    trips: int
    #: Whether the bounds are constants, which makes the count exact too.
    is_constant: bool = False


class Theme(NamedTuple):
    """What a loop is about, beside the statements that chance adds to it."""

    initial: list[Value]
    #: Takes the counter and the carried values, and gives those for the next trip.
    trip: Callable[[Value, list[Value]], list[Value]]
    #: That of the carried values.
    spread: Spread = Spread.WORKGROUP
    #: These invocations must make the same trips. For a workgroup the compiler can prove it.
    paths: Spread = Spread.LANE
    bounds: Bounds | None = None
    #: The body expects its invocations to part like this, so that they may take an exit.
    control: Spread = Spread.WORKGROUP


def _step(b: Builder, type: Scalar, x: int, is_constant: bool) -> Value:
    return b.constant(type, x) if is_constant else b.known(type, x)


def _chosen_bounds(b: Builder, is_constant: bool, has_policy: bool) -> Bounds:
    """Constants or arguments, often at the edge of 32 or 64 bits."""
    type, trips = b.among(INDEX, INDEX, INDEX, OFFSET), b.among(0, 1, 2, 2, 3, 3, 4, 5, 7)
    step, lower = b.among(1, 1, 1, 2, 3, 8), b.among(0, 0, 0, 1, 5, -3)
    if b.chance(0.3):
        step = b.among(step, step, 2**30, 2**31, 2**32, 2**60, 2**62, 2**63 - 1)
        edge = b.among(2**31, 2**32, 2**63, -(2**31), -(2**63))
        lower = edge - b.among(0, 1, 2, trips, trips + 1) * step - b.among(0, 1)
    lower = min(max(lower, least(type)), greatest(type))
    upper = min(lower + trips * step - b.among(0, 0, step - 1, step // 2), greatest(type))
    if trips == 0:
        upper = b.among(upper, lower, least(type), min(lower, 0))
    upper = max(upper, least(type))
    make = b.constant if is_constant else b.among(b.known, b.argument)
    step_value = _step(b, type, step, has_policy)
    return Bounds(make(type, lower), make(type, upper), step_value, trips, is_constant)


def _computed_bounds(b: Builder, has_policy: bool) -> Bounds:
    step = b.among(1, 1, 1, 2, 3)
    match b.random.randrange(4):
        case 0 if b.scope.widest_pick == Spread.LANE:
            lower, step = b.among((in_workgroup, b.grid.size), (lane, b.grid.wave))
            end = b.known(INDEX, b.random.randint(0, 3 * step))
            return Bounds(lower(b), end, _step(b, INDEX, step, has_policy), 3)
        case 1:
            first = apply(b, "shrsi", number(b, INDEX), b.among(1, 1, 32))
            ends = [first, apply(b, "add", first, below(b, 4 * step))]
        case 2:
            ends = [below(b, 4), apply(b, "add", below(b, 4), b.among(1, 2))]
        case _:
            ends = [b.constant(INDEX, 0), below(b, b.among(4, 6) * step)]
    if not has_policy and b.chance(0.15):
        return Bounds(ends[0], ends[1], apply(b, "add", below(b, 3), step), 4)
    return Bounds(ends[0], ends[1], _step(b, INDEX, step, has_policy), 4)


def _exact_bounds(b: Builder) -> Bounds:
    """The count is known though the bounds may not be."""
    if b.chance(0.7):
        return _chosen_bounds(b, is_constant=True, has_policy=True)
    trips, step = b.among(1, 2, 3), b.among(2, 4, 64)
    lower = apply(b, "andi", number(b, INDEX), step - 1)
    return Bounds(lower, b.constant(INDEX, trips * step), b.constant(INDEX, step), trips)


def _bounds(b: Builder, unroll: int | str | None, pipeline: int | None, paths: Spread) -> Bounds:
    has_policy = unroll is not None or pipeline is not None
    with b.parting(min(paths, any_spread(b))):
        if paths == Spread.WORKGROUP:
            return _chosen_bounds(b, unroll == "all" or b.chance(0.4), has_policy)
        if unroll == "all":
            return _exact_bounds(b)
        if b.chance(0.8 if b.scope.widest_pick == Spread.WORKGROUP else 0.25):
            return _chosen_bounds(b, b.chance(0.6 if pipeline else 0.4), has_policy)
        return _computed_bounds(b, has_policy)


def _loop_scope(b: Builder, control: Spread, trips: int, copies: int = 1) -> dict[str, Any]:
    is_too_long = b.scope.trips > 1 and b.scope.trips * trips > MOST_TRIPS
    if is_too_long or b.scope.copies * copies > MOST_COPIES:
        raise Inapplicable
    widest_exit = b.scope.widest_exit
    return {
        "trips": b.scope.trips * max(trips, 2),
        "copies": b.scope.copies * copies,
        "widest_exit": None if widest_exit is None else min(widest_exit, control),
    }


def _pipelined_rights(b: Builder, rights: Right, bounds: Bounds) -> Right:
    """Those of a read-only body, or of one that stages data through workgroup memory."""
    if not bounds.is_constant:
        return rights & (Right.LOADS | Right.SLAB_LOADS)
    stages = b.control == Spread.WORKGROUP and b.chance(0.5)
    return rights & (
        Right.LOADS | Right.COLLECTIVES | (Right.STAGING if stages else Right.SLAB_LOADS)
    )


def counted_loop(
    b: Builder,
    unroll: int | str | None = None,
    pipeline: int | None = None,
    theme: Theme | None = None,
) -> None:
    nest(b)
    theme = theme or Theme([], lambda _, __: [])
    is_pipelined = (pipeline or 1) > 1
    with b.narrowed(early=b.scope.is_pipelined and b.chance(0.6)):
        bounds = theme.bounds or _bounds(b, unroll, pipeline, theme.paths)
        paths = max(each.spread for each in bounds[:3])
        changes, is_late = region_rights(b, max(paths, theme.control), is_branch=False)
        initial = [*theme.initial, *crossing(b, changes["control"], 1 if theme.initial else 3)]
    copies = max(bounds.trips if unroll == "all" else int(unroll or 0) + 1, 1) + is_pipelined * 2
    changes |= _loop_scope(b, changes["control"], bounds.trips, copies)
    hashes, tile = new_hash(b), None
    if unroll is not None or pipeline is not None:
        changes["widest_exit"] = None
    if is_pipelined:
        rights = _pipelined_rights(b, changes.get("rights", b.scope.rights), bounds)
        if Right.STAGING in rights and b.may(Right.EFFECTS):
            tile = fresh(b, TILE)
        changes |= {"rights": rights, "is_pipelined": True}
        hashes = hashes or [b.constant(I32, 1)]
    carried = [b.new(each.type, each, spread=theme.spread) for each in theme.initial]
    carried += [stand_in(b, each) for each in initial[len(carried) :]]
    hash = [b.new(I32, spread=Spread.LANE) for _ in hashes]
    for each in [*carried, *hash]:
        each.is_late = is_pipelined or is_late
    counter = b.new(bounds.lower.type, bounds.lower, bounds.step)
    body, older = Block([counter, *carried, *hash]), [*b.scope.values, *hash]
    with b.inside(body, **changes):
        if counter.type == OFFSET:
            b.keep(converted(b, counter, INDEX))
        if b.may(Right.LOADS) and (is_pipelined or b.chance(0.2)):
            b.attempt(lambda b: counted_load(b, counter))
        body.yields = theme.trip(counter, carried[: len(theme.initial)])
        b.fill(1 if theme.initial or theme.bounds else b.among(1, 2, 3, 4))
        if tile:
            b.attempt(lambda b: exchange(b, tile))
        finish(b, body, older, carried[len(theme.initial) :], hash[0] if hash else None)
    results = [b.new(each.type, each, spread=paths) for each in [*carried, *hash]]
    for result in results:
        result.is_late = is_late
    schedule = b.among(None, "linear", "interleaved", "interleaved", "recurrence", "recurrence")
    b.add(For(results, [*bounds[:3], *initial, *hashes], body, pipeline, unroll, schedule))
    b.keep(*results)


def counted_load(b: Builder, counter: Value) -> None:
    """A load that differs in each trip."""
    with b.narrowed(early=True):
        place = data_place(b)
        b.keep(load(b, place, below(b, place.extent, converted(b, counter, INDEX))))


def _while(b: Builder) -> None:
    """Sometimes only one of its regions takes a further value, before those that both take."""
    nest(b)
    paths = any_spread(b)
    control = max(b.control, paths)
    changes = {"control": control, **_loop_scope(b, control, 3)}
    initial, hashes = [b.constant(INDEX, 0), *crossing(b, control, 2)], new_hash(b)
    with b.parting(paths):
        limit = apply(b, "add", below(b, 4), b.among(0, 1))
    models = [initial[0], *(stand_in(b, each) for each in initial[1:])]
    models += [b.new(I32, spread=Spread.LANE) for _ in hashes]
    test, body = (Block([b.new(each.type, each) for each in models]) for _ in range(2))
    wider, further = b.among(test, body, None, None, None), b.among(*INTEGERS, INDEX, F32)
    if wider:
        wider.parameters.insert(0, b.new(further, spread=Spread.LANE))
    for block, other in (test, body), (body, test):
        count, *carried = block.parameters[-len(models) :]
        hash = carried.pop() if hashes else None
        older = [*b.scope.values, *filter(None, [hash])]
        with b.inside(block, **changes):
            if block is body or b.chance(0.5):
                b.fill(b.among(1, 2, 3))
            if block is test:
                block.yields = [_goes_on(b, compare(b, "slt", count, limit), paths)]
            block.yields += [number(b, further)] if other is wider else []
            block.yields.append(count if block is test else apply(b, "add", count, 1))
            finish(b, block, older, carried, hash)
    initial[:0] = [number(b, further)] if wider is test else []
    results = [b.new(each.type, each, spread=paths) for each in body.parameters]
    b.add(While(results, [*initial, *hashes], test, body))
    b.keep(*results)


def _goes_on(b: Builder, has_fuel: Value, paths: Spread) -> Value:
    with b.parting(paths):
        return apply(b, "andi", has_fuel, condition(b)) if b.chance(0.4) else has_fuel


def any_unroll(b: Builder) -> int | str:
    return "all" if b.chance(0.25) else b.among(2, 2, 2, 3, 4, b.among(0, 1, 5, 7))


LOOPS = [Statement(counted_loop, 3.5), Statement(_while, 1.5, Right.EFFECTS)]
POLICIES = [
    Statement(lambda b: counted_loop(b, any_unroll(b)), 2.2),
    Statement(
        lambda b: counted_loop(b, b.among(None, None, any_unroll(b)), b.among(1, 2, 2, 2, 3, 4)),
        1.5,
    ),
]
