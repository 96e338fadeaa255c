"""What all control flow shares: the values that cross a join, and the bodies between them."""

from collections.abc import Sequence

from ..program.ops import Block
from ..program.values import (
    I32,
    PRIVATE,
    SLAB,
    Fragment,
    Spread,
    Type,
    Value,
    is_memory,
)
from .allocations import fresh
from .builder import Builder, Inapplicable, Right
from .digest import digest, publish
from .places import slab_of

MOST_DEPTH = 4


def nest(b: Builder) -> None:
    """Declines if there is no room for another region."""
    if b.scope.depth >= MOST_DEPTH or b.budget < 2 * b.scope.copies:
        raise Inapplicable


def any_spread(b: Builder) -> Spread:
    """How the invocations are to part ways at a branch."""
    return b.among(Spread.WORKGROUP, Spread.WORKGROUP, Spread.SUBGROUP, *[Spread.LANE] * 4)


def crossing(b: Builder, paths: Spread, most: int = 3) -> list[Value]:
    """Values to carry over a join, at which invocations arrive by `paths`."""

    def suits(type: Type) -> bool:
        return paths <= Spread.SUBGROUP or not isinstance(type, Fragment)

    found = []
    for _ in range(b.random.randint(0, most)):
        wanted = b.among(is_memory, lambda it: isinstance(it, Fragment), suits, suits)
        found.append(b.pick(lambda it: suits(it) and wanted(it)) or b.pick(suits))  # noqa: B023
    values = [each for each in found if each]
    if values and is_memory(values[0].type) and b.chance(0.5):
        values += filter(None, [b.pick(lambda it: it == values[0].type)])
    return values


def stand_in(b: Builder, first: Value, paths: Spread = Spread.WORKGROUP) -> Value:
    """A parameter that starts as `first`, and may then take values that are less uniform."""
    widest = Spread.SUBGROUP if isinstance(first.type, Fragment) else Spread.LANE
    spread = max(paths, b.among(Spread.WORKGROUP, widest, widest))
    return b.new(first.type, first, spread=spread)


def successor(b: Builder, value: Value) -> Value:
    """What a block yields in the position of `value`, which is visible in it."""
    type = value.type
    may_be_private = type in (PRIVATE, SLAB) and value.spread == Spread.LANE
    if may_be_private and b.may(Right.EFFECTS) and b.chance(0.25):
        return fresh(b, PRIVATE) if type == PRIVATE else slab_of(b, fresh(b, PRIVATE))
    with b.narrowed(value.spread):
        found = [b.pick(lambda it: it == type) or value for _ in range(2)]
    chosen = next((it for it in found if it is not value and not it.is_transient), value)
    b.used.add(chosen)
    return chosen


def finish(
    b: Builder, block: Block, older: Sequence[Value], models: Sequence[Value], hash: Value | None
) -> None:
    """Yields a value like each of `models`, and then `hash` with the block's digest in it.

    Without a hash, the digest goes to memory.
    """
    block.yields += [successor(b, each) for each in models]
    if hash:
        block.yields.append(digest(b, older, hash))
    else:
        publish(b, digest(b, older))


def new_hash(b: Builder) -> list[Value]:
    """The initial digest of a region that yields it, or nothing for one that stores it."""
    return [] if b.may(Right.EFFECTS) and b.chance(0.2) else [b.constant(I32, 1)]
