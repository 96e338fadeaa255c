"""Evaluates a kernel, and finds the invocations in which the language defines its result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...devices import Array
from ...numbers import Float, Type
from .float_ops import FLOAT_OPS, PROMISES
from .integer_ops import ASSUMPTIONS, INDEX_OPS, INTEGER_OPS, does_not_wrap
from .lanes import Definition, Lanes, Node, codes_of
from .vector_ops import VECTOR_OPS

#: A loop's operand must not ask for more.
MOST_TRIPS = 7


def _where(holds: Array, a: Array, b: Array) -> Array:
    return np.where(holds.reshape(holds.shape + (1,) * (a.ndim - holds.ndim)), a, b)


def _chosen(_: Node, holds: Lanes, a: Lanes, b: Lanes) -> Array:
    return _where(holds.u, a.u, b.u)


def _looked_up(node: Node, key: Lanes, a: Lanes, b: Lanes, c: Lanes) -> Array:
    return _where(key.s == node.numbers[0], a.u, _where(key.s == node.numbers[1], b.u, c.u))


def _step(op: str, *operands: Lanes) -> "Result":
    return _result(Node(op, operands[0].type), operands)


def _terms(a: Lanes, like: Lanes) -> Iterator[Lanes]:
    return (Lanes(like.type, a.u[:, at]) for at in range(a.u.shape[1]))


def _reduced(node: Node, a: Lanes, total: Lanes) -> "Result":
    is_defined = np.ones(len(a.u), bool)
    for term in _terms(a, total):
        step = _step(node.word, total, term)
        total, is_defined = step.lanes, is_defined & step.is_defined
    return Result(total, is_defined)


def _dotted(_: Node, a: Lanes, b: Lanes, total: Lanes) -> Array:
    for factors in zip(_terms(a, total), _terms(b, total), strict=True):
        total = _step("fmaf", *factors, total).lanes
    return total.u


def _branched(node: Node, holds: Lanes, a: Lanes, b: Lanes) -> "Result":
    taken = _step(node.word, a, b)
    lanes = Lanes(node.type, _where(holds.u, taken.lanes.u, a.u))
    return Result(lanes, taken.is_defined | (holds.u == 0))


def _looped(node: Node, trips: Lanes, a: Lanes, b: Lanes) -> "Result":
    is_defined = (trips.s >= 0) & (trips.s <= MOST_TRIPS)
    for trip in range(MOST_TRIPS):
        step = _branched(node, replace(trips, u=trips.s > trip), a, b)
        a, is_defined = step.lanes, is_defined & step.is_defined
    return Result(a, is_defined)


BRANCH = """{r} = scf.if {a} -> ({R}) {{
  {r}_then = {arithmetic}.{word} {b}, {c} : {R}
  scf.yield {r}_then : {R}
}} else {{
  scf.yield {b} : {R}
}}"""
LOOP = """{r}_first = index.constant 0 : index
{r}_step = index.constant 1 : index
{r} = scf.for {r}_trip = [{r}_first to {a} step {r}_step]({r}_old = {b} : {R}) -> ({R}) {{
  {r}_new = {arithmetic}.{word} {r}_old, {c} : {R}
  scf.yield {r}_new : {R}
}}"""
LOOKUP = "{r} = scf.lookup {a} {{ {numbers[0]} = ({b}), {numbers[1]} = ({c}) }} default({d}) : {R}"
#: Those that are made of other ops compute a whole `Result`.
DEFINITIONS = (
    INTEGER_OPS
    | INDEX_OPS
    | ASSUMPTIONS
    | FLOAT_OPS
    | VECTOR_OPS
    | {
        "select": Definition("{r} = {select} {operands} : {R}", _chosen),
        "lookup": Definition(LOOKUP, _looked_up, is_lanewise=False),
        "branch": Definition(BRANCH, _branched, is_lanewise=False),
        "loop": Definition(LOOP, _looped, is_lanewise=False),
        "reduce": Definition(
            "{r} = vector.{op}<{word}> {operands} : {types}", _reduced, None, False
        ),
        "reduce.axes": Definition(
            "{r} = vector.{op}<{word}> {operands} axes [0] : {types}", _reduced, None, False
        ),
        "dotf": Definition("{r} = vector.{op} {operands} : {types}", _dotted, None, False),
    }
)


@dataclass(frozen=True)
class Result:
    lanes: Lanes
    #: For each invocation.
    is_defined: Array


def _kept(flag: str, node: Node, operands: Sequence[Lanes], result: Lanes) -> Any:
    if flag in ("nsw", "nuw"):
        return does_not_wrap(node.op, flag == "nsw", *operands)
    floats = [each for each in (*operands, result) if isinstance(each.type.element, Float)]
    return np.all([PROMISES[flag](each.f) for each in floats], axis=0)


def _result(node: Node, operands: Sequence[Lanes]) -> Result:
    definition = DEFINITIONS[node.op]
    computed = definition.compute(node, *operands)
    if isinstance(computed, Result):
        return computed
    lanes = Lanes(node.type, codes_of(node.type.element, computed))
    conditions = [_kept(flag, node, operands, lanes) for flag in node.flags]
    if definition.domain:
        conditions.append(definition.domain(node, *operands))
    is_defined = np.ones(len(lanes.u), bool)
    for each in conditions:
        is_defined &= each.reshape(len(each), -1).all(axis=1)
    return Result(lanes, is_defined)


def _constant(type: Type, codes: Sequence[int], rows: int) -> Lanes:
    return Lanes(type, np.full((rows, *type.shape), np.array(codes, np.uint64)))


def evaluate(
    nodes: Sequence[Node], inputs: Mapping[int, Array], rows: int
) -> tuple[list[Lanes], Array]:
    """The value of each node, and whether each invocation has only defined values."""
    values: list[Lanes] = []
    is_defined = np.ones(rows, bool)
    with np.errstate(all="ignore"):
        for position, node in enumerate(nodes):
            if node.op == "input":
                values.append(Lanes(node.type, inputs[position]))
            elif node.op == "constant":
                values.append(_constant(node.type, node.numbers, rows))
            else:
                result = _result(node, [values[each] for each in node.operands])
                values.append(result.lanes)
                is_defined &= result.is_defined
    return values, is_defined
