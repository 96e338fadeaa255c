"""The lane-wise ops on floats whose results are exactly defined."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from ...devices import Array
from ...lanewise import EXACT, RELATIONS
from .integer_ops import CAST, COMPARISON, PLAIN
from .lanes import Definition, Lanes, Node

PREDICATES = ["ord", "uno", *(nan + word for nan in "ou" for word in RELATIONS)]
#: What each flag lets the compiler assume of an op's operands and result, or else ignore.
PROMISES: dict[str, Callable[[Array], Any]] = {
    "nnan": lambda values: ~np.isnan(values),
    "ninf": lambda values: ~np.isinf(values),
    "nsz": lambda values: values != 0,
}

_LIBM_FMA = ctypes.CDLL("libm.so.6").fma
_LIBM_FMA.restype, _LIBM_FMA.argtypes = ctypes.c_double, [ctypes.c_double] * 3


def _fma(_: Node, a: Lanes, b: Lanes, c: Lanes) -> Any:
    if a.bits == 64:
        return np.frompyfunc(_LIBM_FMA, 3, 1)(a.f, b.f, c.f).astype(np.float64)
    # The product is exact. The sum is rounded to odd, so that rounding it again does no harm.
    product = a.f * b.f
    total = product + c.f
    share = total - product
    error = (product - (total - share)) + (c.f - share)
    moves = np.isfinite(total) & (error != 0) & (total.view(np.uint64) & 1 == 0)
    return np.where(moves, np.nextafter(total, np.copysign(np.inf, error)), total)


def _zeros_agree(_: Node, *operands: Lanes) -> Any:
    """`minnumf` and `maxnumf` do not order -0 and +0."""
    signs = [np.where(each.f == 0, np.copysign(1, each.f), 0) for each in operands]
    return np.max(signs, axis=0) - np.min(signs, axis=0) < 2


def _exact(spelling: str, domain: Callable[..., Any] | None = None) -> Definition:
    function = EXACT[spelling][1]
    syntax = "{r} = {dialect}.{op} {operands} : {A}" if "<" in spelling else PLAIN
    return Definition(syntax, lambda _, *operands: function(*(each.f for each in operands)), domain)


def _compare(node: Node, a: Lanes, b: Lanes) -> Any:
    relation = RELATIONS.get(node.word[1:])
    holds = relation(a.f, b.f) if relation else node.word == "ord"
    return np.where(np.isnan(a.f) | np.isnan(b.f), node.word[0] == "u", holds)


def _test(function: Callable[[Array], Any]) -> Definition:
    return Definition("{r} = {dialect}.{op} {a} : {A}{mask}", lambda _, a: function(a.f))


def _to_integer(is_signed: bool) -> Definition:
    def fits(node: Node, a: Lanes) -> Any:
        span = 2.0**node.type.element.bits
        low = -span / 2 * is_signed
        return (np.trunc(a.f) >= low) & (a.f < low + span)

    dtype = np.int64 if is_signed else np.uint64
    return Definition(CAST, lambda _, a: np.trunc(a.f).astype(dtype), fits)


def _scaled(_: Node, a: Lanes, exponent: Lanes) -> Any:
    return np.ldexp(a.f, np.clip(exponent.s, -5000, 5000).astype(np.int32))


FLOAT_OPS = {spelling: _exact(spelling) for spelling in EXACT} | {
    "fmaf": Definition(PLAIN, _fma),
    "minnumf": _exact("minnumf", _zeros_agree),
    "maxnumf": _exact("maxnumf", _zeros_agree),
    "clampf<number>": _exact("clampf<number>", _zeros_agree),
    # The sign of a NaN is open.
    "copysignf": _exact("copysignf", lambda _, a, b: ~np.isnan(b.f)),
    "cmpf": Definition(COMPARISON, _compare),
    "isnanf": _test(np.isnan),
    "isinff": _test(np.isinf),
    "isfinitef": _test(np.isfinite),
    "extf": Definition(CAST, lambda _, a: a.f),
    "fptrunc": Definition(CAST, lambda _, a: a.f),
    "sitofp": Definition(CAST, lambda _, a: a.exactly(True)),
    "uitofp": Definition(CAST, lambda _, a: a.exactly(False)),
    "fptosi": _to_integer(True),
    "fptoui": _to_integer(False),
    "bitcast": Definition(CAST, lambda _, a: a.u, lambda _, a: ~a.are_nan()),
    "ldexpf": Definition("{r} = scalar.{op} {operands} : {types}", _scaled, is_lanewise=False),
    "frexpf.0": Definition(
        "{r}, {r}_other = scalar.frexpf {a} : {A}, i32",
        lambda _, a: np.frexp(a.f)[0],
        is_lanewise=False,
    ),
    "frexpf.1": Definition(
        "{r}_other, {r} = scalar.frexpf {a} : {A}, i32",
        lambda _, a: np.where(np.isfinite(a.f), np.frexp(a.f)[1], 0),
        is_lanewise=False,
    ),
}
