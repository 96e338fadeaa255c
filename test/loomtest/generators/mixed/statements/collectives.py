"""Ops over the active lanes of a subgroup, or over a whole workgroup."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any

from ..program.arithmetic import KINDS, binary, identity, require, require_any_order, wrapped
from ..program.machine import Column
from ..program.ops import Form
from ..program.storage import Invocation
from ..program.values import F32, FLOATS, I1, I8, I32, I64, INTEGERS, Scalar, Spread, Value, Vector
from .builder import Builder, Right, Statement
from .numbers import apply, condition, converted, number

Team = Sequence[Invocation]
SUBGROUP, WORKGROUP = Spread.SUBGROUP, Spread.WORKGROUP


def _lane(who: Invocation) -> int:
    return who.flat % who.grid.wave


def _payload(b: Builder, *elements: Scalar) -> Value:
    element = b.among(*elements)
    return number(b, Vector((b.among(2, 3),), element) if b.chance(0.12) else element)


def _combination(b: Builder, is_scan: bool) -> tuple[str, Value]:
    if b.chance(0.12):
        return "addf", converted(b, _payload(b, I8), F32)
    if not is_scan and b.chance(0.1):
        return b.among("minnumf", "maxnumf", "minimumf", "maximumf"), _payload(b, *FLOATS)
    return b.among(*KINDS, "addi", "addi", "xori"), _payload(b, I32, I32, *INTEGERS)


def _clusters(b: Builder, scope: Spread) -> tuple[list[str], Callable[[Invocation], object]]:
    """The attributes, and what tells the cluster of an invocation."""
    if scope == WORKGROUP or b.chance(0.75):
        return [], lambda _: 0
    size, stride = b.among(2, 4, 8), b.among(1, 1, 2, 4)
    attributes = [f"cluster_size = {size}", f"cluster_stride = {stride}"]
    return attributes, lambda who: (who.flat // (size * stride), who.flat % stride)


def _over_clusters(
    cluster_of: Callable[[Invocation], object], combine: Callable[[list[int]], list[int]]
) -> Callable[[Team, Column], Column]:
    """Applies `combine` to each cluster, and to each lane of a vector."""

    def meaning(team: Team, column: Column) -> Column:
        if isinstance(column[0], tuple):
            parts = (meaning(team, list(part)) for part in zip(*column, strict=True))
            return list(zip(*parts, strict=True))
        clusters: dict[object, list[int]] = {}
        for position, who in enumerate(team):
            clusters.setdefault(cluster_of(who), []).append(position)
        found = list(column)
        for members in clusters.values():
            for position, x in zip(members, combine([column[it] for it in members]), strict=True):
                found[position] = x
        return found

    return meaning


def _reduction(b: Builder, scope: Spread) -> None:
    (kind, x), (attributes, cluster_of) = _combination(b, is_scan=False), _clusters(b, scope)
    element = x.element

    def combine(terms: list[int]) -> list[int]:
        require_any_order(kind, terms, element)
        return [reduce(binary(kind, element), terms)] * len(terms)

    clusters = f" {{{', '.join(attributes)}}}" if attributes else ""
    text = f"kernel.{scope.name.lower()}.reduce<{kind}> $0{clusters} : #r"
    form = Form(text, _over_clusters(cluster_of, combine))
    b.keep(b.collective(x.type, [x], [form], scope, Spread.LANE if attributes else scope))


def _scan(b: Builder, scope: Spread) -> None:
    (kind, x), (attributes, cluster_of) = _combination(b, is_scan=True), _clusters(b, scope)
    mode, direction = b.among("inclusive", "exclusive"), b.among("forward", "forward", "reverse")
    element, step = x.element, 1 if direction == "forward" else -1

    def combine(terms: list[int]) -> list[int]:
        require_any_order(kind, terms, element)
        sums = [*accumulate(terms[::step], binary(kind, element), initial=identity(kind, element))]
        return (sums[1:] if mode == "inclusive" else sums[:-1])[::step]

    attributes += [f"direction = {direction}", f"mode = {mode}"]
    text = f"kernel.{scope.name.lower()}.scan<{kind}> $0 {{{', '.join(attributes)}}} : #r"
    form = Form(text, _over_clusters(cluster_of, combine))
    b.keep(b.collective(x.type, [x], [form], scope, Spread.LANE))


def _shuffle(b: Builder) -> None:
    """A lane whose source took no part gets another value, since its result is unspecified."""
    x, mode = _payload(b, I32, *INTEGERS, *FLOATS), b.among("xor", "up", "down", "index")
    width = b.among(b.grid.wave, b.grid.wave, 2, 4, 16, 32)
    if b.chance(0.5):
        amount = b.constant(I32, b.random.randrange(width))
    else:
        amount = apply(b, "andi", number(b, I32), width - 1)

    def meaning(team: Team, column: Column, amounts: Column, others: Column) -> Column:
        offered, found = dict(zip(map(_lane, team), column, strict=True)), []
        for lane, k, other in zip(offered, amounts, others, strict=True):
            require(0 <= k < width, "a shuffle goes too far")
            own = lane % width
            source = {"xor": own ^ k, "up": own - k, "down": own + k, "index": k}[mode]
            found.append(offered.get(lane - own + source, other) if 0 <= source < width else other)
        return found

    text = (
        f"$r_width = scalar.constant {width} : i32\n"
        f"$r_read, $r_valid = kernel.subgroup.shuffle<{mode}> $0, $1, $r_width : #r, i32, i32\n"
        "scf.select $r_valid, $r_read, $2 : #r"
    )
    operands = [x, amount, b.constant(x.type, 3)]
    b.keep(b.collective(x.type, operands, [Form(text, meaning)], SUBGROUP, Spread.LANE))


def _broadcast(b: Builder) -> None:
    x = _payload(b, I32, *INTEGERS, *FLOATS)
    with b.narrowed(SUBGROUP):
        source = apply(b, "andi", number(b, I32), b.among(1, 7, b.grid.wave - 1))

    def named(team: Team, column: Column, sources: Column) -> Column:
        offered = dict(zip(map(_lane, team), column, strict=True))
        require(sources[0] in offered, "the source is inactive")
        return [offered[sources[0]]] * len(team)

    forms = [
        Form("kernel.subgroup.broadcast $0 from $1 : #r, i32", named),
        Form("kernel.subgroup.broadcast.first $0 : #r", lambda team, it, _: [it[0]] * len(team)),
    ]
    b.keep(b.collective(x.type, [x, source], forms[b.among(0, 0, 1) :], SUBGROUP, SUBGROUP))


def _mask(team: Team, votes: Sequence[Any], type: Scalar) -> int:
    return wrapped(sum(1 << _lane(who) for who, it in zip(team, votes, strict=True) if it), type)


def _vote(b: Builder, scope: Spread) -> None:
    mask = I32 if b.grid.wave == 32 and b.chance(0.3) else I64
    votes: list[tuple[str, Scalar, Callable[[Team, Column], int]]] = [
        ("vote.any $0 : i1", I1, lambda _, column: max(column)),
        ("vote.all $0 : i1", I1, lambda _, column: min(column)),
    ]
    if scope == WORKGROUP:
        votes += [("vote.count $0 : i1 -> i32", I32, lambda _, column: sum(column))]
    else:
        votes += [("vote.ballot $0 : i1 -> #r", mask, lambda team, it: _mask(team, it, mask))] * 2
        votes += [("active.mask : #r", I64, lambda team, _: _mask(team, team, I64))]
    text, type, result = b.among(*votes)
    form = Form(
        f"kernel.{scope.name.lower()}.{text}", lambda team, it: [result(team, it)] * len(it)
    )
    b.keep(b.collective(type, [condition(b)], [form], scope, scope))


def _match(b: Builder) -> None:
    def meaning(team: Team, column: Column) -> Column:
        masks = {x: _mask(team, [it == x for it in column], I64) for x in set(column)}
        return [masks[x] for x in column]

    x = apply(b, "andi", number(b, b.among(*INTEGERS)), b.among(1, 3, -128))
    form = Form("kernel.subgroup.match.any $0 : #0 -> i64", meaning)
    b.keep(b.collective(I64, [x], [form], SUBGROUP, Spread.LANE))


COLLECTIVES = [
    Statement(lambda b: _reduction(b, SUBGROUP), 1.6, Right.COLLECTIVES),
    Statement(lambda b: _scan(b, SUBGROUP), 0.8, Right.COLLECTIVES),
    Statement(_shuffle, 1.3, Right.COLLECTIVES),
    Statement(_broadcast, 1, Right.COLLECTIVES),
    Statement(lambda b: _vote(b, SUBGROUP), 1.6, Right.COLLECTIVES),
    Statement(_match, 0.2, Right.COLLECTIVES),
    Statement(lambda b: _reduction(b, WORKGROUP), 0.7, Right.STAGING, WORKGROUP),
    Statement(lambda b: _scan(b, WORKGROUP), 0.3, Right.STAGING, WORKGROUP),
    Statement(lambda b: _vote(b, WORKGROUP), 0.4, Right.STAGING, WORKGROUP),
]
