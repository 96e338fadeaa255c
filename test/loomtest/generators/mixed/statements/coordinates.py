"""Where an invocation is in its subgroup, its workgroup and the grid."""

import math
from collections.abc import Callable

from ..program.ops import Form
from ..program.storage import Invocation
from ..program.values import INDEX, Spread, Value
from .builder import Builder, Statement
from .numbers import madd


def _query(b: Builder, name: str, spread: Spread, meaning: Callable[[Invocation], int]) -> Value:
    return b.personal(INDEX, [], Form(f"kernel.{name} : index", meaning), spread)


def _item(b: Builder, axis: int) -> Value:
    def position(who: Invocation) -> int:
        return who.flat // math.prod(who.grid.shape[:axis]) % who.grid.shape[axis]

    return _query(b, f"workitem.id<{'xyz'[axis]}>", Spread.LANE, position)


def lane(b: Builder) -> Value:
    return _query(b, "subgroup.lane.id", Spread.LANE, lambda who: who.flat % who.grid.wave)


def subgroup(b: Builder) -> Value:
    return _query(b, "subgroup.id", Spread.SUBGROUP, lambda who: who.wave)


def group(b: Builder) -> Value:
    return _query(b, f"workgroup.id<{'xyz'[b.grid.axis]}>", Spread.WORKGROUP, lambda who: who.group)


def in_workgroup(b: Builder) -> Value:
    """The invocation's flat position."""
    width, height, depth = b.grid.shape
    if b.chance(0.15):
        return madd(b, subgroup(b), b.constant(INDEX, b.grid.wave), lane(b))
    if height == depth == 1:
        return _item(b, 0)
    row = madd(b, _item(b, 2), b.constant(INDEX, height), _item(b, 1))
    return madd(b, row, b.constant(INDEX, width), _item(b, 0))


def _dispatch_id(who: Invocation) -> int:
    width = who.grid.shape[0]
    return who.group * width + who.flat % width


def in_grid(b: Builder) -> Value:
    if b.grid.axis == 0 and b.grid.shape[0] == b.grid.size and b.chance(0.5):
        return _query(b, "workitem.dispatch.id<x>", Spread.LANE, _dispatch_id)
    if b.grid.groups == 1:
        return in_workgroup(b)
    return madd(b, group(b), b.constant(INDEX, b.grid.size), in_workgroup(b))


def _extent(b: Builder) -> Value:
    extents: dict[str, Callable[[Invocation], int]] = {
        "workgroup.count<x>": lambda who: who.grid.counts[0],
        "workgroup.size<x>": lambda who: who.grid.shape[0],
        "subgroup.size": lambda who: who.grid.wave,
        "subgroup.count": lambda who: -(-who.grid.size // who.grid.wave),
    }
    name = b.among(*extents)
    return _query(b, name, Spread.WORKGROUP, extents[name])


def _any_item(b: Builder) -> Value:
    return _item(b, b.random.randrange(3))


def _coordinate(b: Builder) -> None:
    b.keep(b.among(lane, subgroup, subgroup, group, in_grid, _extent, _any_item)(b))


COORDINATES = [Statement(_coordinate, 1.5)]
