"""The values of a kernel in all its invocations at once, held as bits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from ...devices import Array
from ...numbers import BF16, F16, F32, F64, WIDE, Float, Integer, Number, Type

INDEX, OFFSET = Integer("index", 64), Integer("offset", 64)


def mask(bits: int) -> int:
    return (1 << bits) - 1


def sign_extended(codes: Array, bits: int) -> Array:
    return np.asarray((codes << 64 - bits).view(np.int64) >> 64 - bits)


@cache
def _every_value(element: Float) -> Array:
    return element.decode(np.arange(1 << element.bits)).astype(np.float64)


def _float_codes(element: Float, values: Array) -> Array:
    """Rounds once."""
    if element in (F32, F64):
        return values.astype(f"f{element.size}").view(f"u{element.size}")
    if element == F16:
        return values.astype(np.float64).astype(np.float16).view(np.uint16)
    rounded = element.round(values)
    if element == BF16:
        return np.asarray(rounded.astype(np.float32).view(np.uint32) >> 16)
    return element.encode(rounded)


def codes_of(element: Number, values: Any) -> Array:
    """Floats are rounded. Integers wrap, and are taken as bits if `element` is a float."""
    values = np.asarray(values)
    if isinstance(element, Float) and values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            values = _float_codes(element, values)
    return np.asarray(values.astype(np.uint64) & mask(element.bits))


@dataclass(frozen=True, eq=False)
class Lanes:
    type: Type
    #: The bits, as `uint64`. The first axis counts invocations, and the rest are the vector's.
    u: Array

    @property
    def bits(self) -> int:
        return self.type.element.bits

    @cached_property
    def s(self) -> Array:
        """As signed integers."""
        return sign_extended(self.u, self.bits)

    @cached_property
    def f(self) -> Array:
        """As `float64`, in which every NaN is quiet."""
        element = self.type.element
        assert isinstance(element, Float)
        if self.bits <= 16:
            return np.asarray(_every_value(element)[self.u])
        values = self.u.astype(f"u{element.size}").view(f"f{element.size}").astype(np.float64)
        return np.where(np.isnan(values), np.nan, values)

    def exactly(self, is_signed: bool) -> Array:
        """As `longdouble`, which holds every integer of 64 bits."""
        return (self.s if is_signed else self.u).astype(WIDE)

    def are_nan(self) -> Array:
        is_float = isinstance(self.type.element, Float)
        return np.isnan(self.f) if is_float else np.zeros(self.u.shape, bool)


@dataclass(frozen=True)
class Node:
    """One op of a kernel."""

    #: A key of the table of definitions, or `input`.
    op: str
    type: Type
    #: The positions of earlier nodes.
    operands: tuple[int, ...] = ()
    #: A predicate, a kind or a mode.
    word: str = ""
    #: The op's integer attributes, or the bits of a constant's lanes.
    numbers: tuple[int, ...] = ()
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Definition:
    """How an op is written, and what it means. Each function takes the node and the operands."""

    #: A format of the fields that `printing.py` supplies.
    syntax: str
    #: Gives what `codes_of` takes.
    compute: Callable[..., Any]
    #: Where the language defines the result, if not everywhere.
    domain: Callable[..., Any] | None = None
    #: It works on scalars too, and on each lane of a vector alone.
    is_lanewise: bool = True
