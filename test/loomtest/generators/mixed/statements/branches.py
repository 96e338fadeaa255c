"""Choices between values, and between regions."""

from typing import Any

from ..program.ops import Block, Form
from ..program.regions import Branch
from ..program.values import INDEX, Fragment, Spread, Value, is_memory
from .builder import Builder, Inapplicable, Right, Statement
from .joins import any_spread, crossing, finish, nest, new_hash
from .numbers import below, condition, number


def region_rights(b: Builder, control: Spread, is_branch: bool) -> tuple[dict[str, Any], bool]:
    """The scope of a nested region, and whether its results are late.

    In a pipelined loop a region belongs to the producer or to the consumer. Only a branch may be
    divided between them.
    """
    scope, loads = b.scope, Right.LOADS | Right.SLAB_LOADS
    changes: dict[str, Any] = {"control": max(b.control, control)}
    if not scope.is_pipelined:
        return changes, False
    if scope.picks_early and is_branch and b.chance(0.5):
        return {**changes, "rights": scope.rights & loads}, True
    if scope.picks_early:
        early = [each for each in scope.values if not each.is_late]
        rights = scope.rights & loads
        return {**changes, "rights": rights, "values": early, "is_pipelined": False}, False
    return {**changes, "rights": scope.rights & ~loads}, True


def _keys(b: Builder) -> list[int]:
    candidates = [*range(5), *range(5), -1, 7, 31, 32, 2**31, 2**32, 2**32 + 1, -(2**63)]
    return sorted(set(b.random.choices(candidates, k=b.random.randint(1, 3))))


def _selector(b: Builder) -> Value:
    return below(b, b.among(3, 4, 8)) if b.chance(0.7) else number(b, INDEX)


def _branch(b: Builder, is_switch: bool) -> None:
    nest(b)
    with b.narrowed(early=b.scope.is_pipelined and b.chance(0.6)):
        with b.parting(any_spread(b)):
            selector = _selector(b) if is_switch else condition(b)
        keys = _keys(b) if is_switch else None
        models, hashes = crossing(b, max(b.control, selector.spread), 2), new_hash(b)
        changes, is_late = region_rights(b, selector.spread, is_branch=True)
    arms, older = [Block() for _ in range(len(keys or [1]) + 1)], list(b.scope.values)
    for arm in arms:
        if arm is arms[-1] and b.chance(0.35):
            arm.yields = [*models, *hashes]
            continue
        with b.inside(arm, **changes):
            b.fill(b.among(1, 1, 2) if is_switch else b.among(1, 2, 3))
            finish(b, arm, older, models, hashes[0] if hashes else None)
    columns = zip(*(arm.yields for arm in arms), strict=True)
    results = [b.new(column[0].type, selector, *column) for column in columns]
    for result in results:
        result.is_late = is_late
    b.add(Branch(results, [selector], keys, arms))
    b.keep(*results)


def _alike(b: Builder, count: int) -> list[Value]:
    first = b.pick(is_memory if b.chance(0.5) else lambda _: True)
    if not first:
        raise Inapplicable
    return [first, *(b.need(first.type) for _ in range(count - 1))]


def _widest_choice(value: Value) -> Spread:
    return Spread.SUBGROUP if isinstance(value.type, Fragment) else Spread.LANE


def _select(b: Builder) -> None:
    first, *others = _alike(b, 3)
    second = others[others[0] is first]
    if first is second:
        raise Inapplicable
    with b.parting(_widest_choice(first)):
        operands = [condition(b), first, second]
    form = Form("scf.select $0, $1, $2 : #r", lambda is_first, x, y: x if is_first else y)
    b.keep(b.pure(first.type, operands, form))


def _lookup(b: Builder) -> None:
    keys = _keys(b)
    values = _alike(b, len(keys) + 1)
    with b.parting(_widest_choice(values[0])):
        selector = _selector(b)
    rows = ", ".join(f"{key} = (${row + 1})" for row, key in enumerate(keys))
    form = Form(
        f"scf.lookup $0 {{ {rows} }} default(${len(values)}) : #r",
        lambda key, *row: row[keys.index(key) if key in keys else -1],
    )
    b.keep(b.pure(values[0].type, [selector, *values], form))


BRANCHES = [
    Statement(lambda b: _branch(b, is_switch=False), 7),
    Statement(lambda b: _branch(b, is_switch=True), 2.2),
    Statement(_select, 2),
    Statement(_lookup, 0.4),
]
