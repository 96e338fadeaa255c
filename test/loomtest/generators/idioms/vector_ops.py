"""The ops that move, split or combine the lanes of a vector."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...devices import Array
from .lanes import Definition, Lanes, Node, mask, sign_extended


def _op(syntax: str, compute: Callable[..., Any], domain: Any = None) -> Definition:
    text = syntax if " = vector." in syntax else "{r} = vector." + syntax
    return Definition(text, compute, domain, is_lanewise=False)


def _shaped(node: Node, values: Array) -> Array:
    return values.reshape(len(values), *node.type.shape)


def _recut(codes: Array, old_width: int, width: int) -> Array:
    """Joins the low bits of each row's lanes into a little-endian stream, and cuts that anew."""
    bits = codes[..., None] >> np.arange(old_width, dtype=np.uint64) & 1
    fields = bits.reshape(len(codes), -1, width) << np.arange(width, dtype=np.uint64)
    return np.asarray(fields.sum(axis=2))


def _picked(table: Lanes, places: Array) -> Any:
    """`places` has a column for each lane that is wanted."""
    return np.take_along_axis(table.u, (places % table.u.shape[1]).astype(np.intp), 1)


def _is_in(_: Node, table: Lanes, place: Lanes) -> Any:
    return (place.s >= 0) & (place.s < table.u.shape[1])


def _inserted(value: Lanes, into: Lanes, place: Any) -> Any:
    return np.where(np.arange(into.u.shape[1]) == place, value.u[:, None], into.u)


def _progression(node: Node, base: Lanes, step: Lanes) -> Any:
    steps = np.arange(node.type.shape[0], dtype=np.uint64)
    return base.u[:, None] + steps * step.u[:, None]


def _dot(node: Node, a: Lanes, b: Lanes, sums: Lanes) -> Any:
    width, products = int(node.word[1]), np.ones((), np.int64)
    for sign, factor in zip(node.word[::2], (a, b), strict=True):
        fields = _recut(factor.u, factor.bits, width)
        numbers = sign_extended(fields, width) if sign == "s" else fields.view(np.int64)
        products = products * numbers
    return sums.s + np.reshape(products, (*sums.u.shape, -1)).sum(axis=2)


def _quantized(node: Node, a: Lanes, limits: Lanes) -> Any:
    is_below = np.less if "lower" in node.word else np.less_equal
    counts = is_below(limits.f[:, None], a.f[..., None]).sum(axis=2)
    return np.where(np.isnan(a.f), limits.u.shape[1] * ("max" in node.word), counts)


def _unpacked(node: Node, a: Lanes) -> Array:
    return _recut(a.u, a.bits, node.numbers[0])


VECTOR_OPS = {
    "splat": _op("splat {a} : {R}", lambda n, a: np.repeat(a.u[:, None], n.type.shape[0], 1)),
    "from_elements": _op(
        "from_elements {operands} : {R}",
        lambda n, *lanes: _shaped(n, np.stack([each.u for each in lanes], 1)),
    ),
    "iota": _op("iota {a} step {b} : {R}", _progression),
    "mask.range": _op(
        "mask.range [{a} to {b} step {c}] : {A} -> {R}",
        lambda n, a, b, c: (
            sign_extended(_progression(n, a, c) & mask(a.bits), a.bits) < b.s[:, None]
        ),
    ),
    "extract": _op("extract {a}{list} : {A} -> {R}", lambda n, a: a.u[:, *n.numbers]),
    "extract.at": _op(
        "extract {a}[{b}] : {A} -> {R}", lambda _, a, at: _picked(a, at.u[:, None])[:, 0], _is_in
    ),
    "insert": _op(
        "insert {a} into {b}{list} : {types}", lambda n, a, into: _inserted(a, into, n.numbers[0])
    ),
    "insert.at": _op(
        "insert {a} into {b}[{c}] : {A}, {B}",
        lambda _, a, into, at: _inserted(a, into, at.s[:, None]),
        lambda n, _, into, at: _is_in(n, into, at),
    ),
    "slice": _op(
        "slice {a}{list} : {A} -> {R}", lambda n, a: a.u[:, n.numbers[0] :][:, : n.type.shape[0]]
    ),
    "concat": _op(
        "concat<0> {operands} : {types} -> {R}", lambda _, a, b: np.concatenate([a.u, b.u], 1)
    ),
    "shuffle": _op("shuffle<{list}> {a} : {A}", lambda n, a: a.u[:, list(n.numbers)]),
    "interleave": _op(
        "interleave<0> {operands} : {types} -> {R}",
        lambda n, a, b: _shaped(n, np.stack([a.u, b.u], 2)),
    ),
    "deinterleave.0": _op(
        "{r}, {r}_other = vector.deinterleave<0> {a} : {A} -> {R}, {R}", lambda _, a: a.u[:, ::2]
    ),
    "deinterleave.1": _op(
        "{r}_other, {r} = vector.deinterleave<0> {a} : {A} -> {R}, {R}", lambda _, a: a.u[:, 1::2]
    ),
    "broadcast": _op(
        "broadcast {a} : {A} -> {R}", lambda n, a: np.repeat(a.u[:, None], n.type.shape[0], 1)
    ),
    "transpose": _op("transpose<[1, 0]> {a} : {A} -> {R}", lambda _, a: a.u.swapaxes(1, 2)),
    "table.lookup": _op(
        "table.lookup {a}[{b}] : {types} -> {R}", lambda _, a, at: _picked(a, at.u), _is_in
    ),
    "table.quantize": _op(
        "table.quantize {operands} {{{word}}} : {types} -> {R}",
        _quantized,
        lambda _, a, limits: np.diff(limits.f, axis=1) >= 0,
    ),
    "recast": _op(
        "bitcast {a} : {A} to {R}",
        lambda n, a: _shaped(n, _recut(a.u, a.bits, n.type.element.bits)),
        lambda _, a: ~a.are_nan(),
    ),
    "bitpack": _op(
        "bitpack<{numbers[0]}> {a} : {A} -> {R}",
        lambda n, a: _recut(a.u, n.numbers[0], n.type.element.bits),
    ),
    "bitunpacku": _op("{op}<{numbers[0]}> {a} : {A} -> {R}", _unpacked),
    "bitunpacks": _op(
        "{op}<{numbers[0]}> {a} : {A} -> {R}",
        lambda n, a: sign_extended(_unpacked(n, a), n.numbers[0]),
    ),
    "dot4i": _op("dot4i<{word}> {operands} : {types}", _dot),
    "dot8i4": _op("dot8i4<{word}> {operands} : {A}", _dot),
}
