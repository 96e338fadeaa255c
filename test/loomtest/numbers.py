"""Loom's number types, independently of the compiler.

A float is held as a `longdouble`, which is exact for every format and leaves 11 bits to spare for
an `f64`. An integer is a signed Python `int` in an array of objects, so `true` is -1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .devices import Array

Random = np.random.Generator
WIDE = np.longdouble


def power_of_two(exponent: Any) -> Array:
    return np.asarray(np.ldexp(WIDE(1), np.asarray(exponent, np.int32)))


@dataclass(frozen=True)
class Integer:
    name: str
    bits: int

    @property
    def size(self) -> int:
        return max(self.bits // 8, 1)

    @property
    def least(self) -> int:
        return -(1 << self.bits - 1)

    def round(self, values: Any) -> Array:
        """Wraps."""
        wrapped = (np.asarray(values).astype(object) - self.least) % (1 << self.bits)
        return np.asarray(wrapped + self.least, object)

    def unsigned(self, values: Any) -> Any:
        return values % (1 << self.bits)

    def encode(self, values: Array) -> Array:
        return np.asarray(self.unsigned(values)).astype(f"u{self.size}")

    def decode(self, codes: Array) -> Array:
        return self.round(codes)

    def edges(self) -> Array:
        ties = [(1 << high) + (1 << high - 8) + low for high in (9, 30, 62) for low in (-1, 0, 1)]
        return self.round([0, 1, -1, 2, self.least, self.least + 1, -self.least - 1, *ties])

    def sample(self, random: Random, shape: tuple[int, ...]) -> Array:
        words = random.integers(-(2**63), 2**63, shape)
        shifts = 64 - np.minimum(random.integers(1, 2 * self.bits + 1, shape), self.bits)
        return self.round(words >> shifts)


@dataclass(frozen=True)
class Float:
    name: str
    exponent_bits: int
    fraction_bits: int
    #: `ieee`; `fn`, whose highest code is NaN; `fnuz`, whose -0 is NaN; or `none`.
    specials: str = "ieee"

    @property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def size(self) -> int:
        return max(self.bits // 8, 1)

    @property
    def least_exponent(self) -> int:
        return 2 - (1 << self.exponent_bits - 1) - (self.specials == "fnuz")

    @property
    def _sign(self) -> int:
        return 1 << self.bits - 1

    @property
    def _greatest_code(self) -> int:
        reserved = {"ieee": 1 << self.fraction_bits, "fn": 1}.get(self.specials, 0)
        return self._sign - 1 - reserved

    @property
    def greatest(self) -> Any:
        return self.decode(np.array([self._greatest_code], np.uint64))[0]

    def _exponent(self, values: Array) -> Array:
        is_ordinary = np.isfinite(values) & (values != 0)
        exponent = np.where(is_ordinary, np.frexp(values)[1] - 1, self.least_exponent)
        return np.asarray(np.maximum(exponent, self.least_exponent))

    def ulp(self, values: Array) -> Array:
        return power_of_two(self._exponent(values) - self.fraction_bits)

    def round(self, values: Any) -> Array:
        """To nearest even. A format with no infinity saturates."""
        values = np.asarray(values).astype(WIDE)
        with np.errstate(all="ignore"):
            rounded = np.rint(values / self.ulp(values)) * self.ulp(values)
        limit = np.inf if self.specials == "ieee" else self.greatest
        rounded = np.where(abs(rounded) > self.greatest, np.copysign(limit, values), rounded)
        return np.asarray(rounded + 0 if self.specials == "fnuz" else rounded)

    def encode(self, values: Array) -> Array:
        """The codes of values that the format holds. NaNs get many payloads, some signalling."""
        size = np.where(np.isfinite(values), abs(values), 0)
        exponent = (self._exponent(size) - self.least_exponent).astype(np.uint64)
        codes = (exponent << self.fraction_bits) + (size / self.ulp(size)).astype(np.uint64)
        payloads = np.arange(values.size, dtype=np.uint64).reshape(values.shape)
        payloads = np.where(payloads % 2, ~payloads, payloads) % (1 << self.fraction_bits) | 1
        nan = {"ieee": self._greatest_code + 1 + payloads, "fnuz": self._sign}
        codes = np.where(np.isnan(values), nan.get(self.specials, self._sign - 1), codes)
        codes = np.where(np.isinf(values), self._greatest_code + 1, codes)
        return np.where(np.signbit(values), codes | self._sign, codes).astype(f"u{self.size}")

    def decode(self, codes: Array) -> Array:
        codes = codes.astype(np.uint64)
        size = codes & self._sign - 1
        field = np.maximum(size >> self.fraction_bits, 1) - 1
        steps = (size - (field << self.fraction_bits)).astype(WIDE)
        values = steps * power_of_two(field.astype(int) + self.least_exponent - self.fraction_bits)
        values[size > self._greatest_code] = np.nan
        if self.specials == "ieee":
            values[size == self._greatest_code + 1] = np.inf
        if self.specials == "fnuz":
            values[codes == self._sign] = np.nan
        return np.asarray(np.copysign(values, np.where(codes & self._sign, -1, 1)))

    def edges(self) -> Array:
        normal, step = power_of_two(self.least_exponent), power_of_two(-self.fraction_bits)
        sizes = [0, np.inf, np.nan, 1, 0.5, 2, 2.5, 3, self.greatest, normal, normal * step]
        sizes += [normal * (1 - step), 1 + step, 1 - step / 2, 0.5 - step / 4, 1 / step + 1]
        return self.round([sign * WIDE(size) for size in sizes for sign in (1, -1)])

    def sample(self, random: Random, shape: tuple[int, ...]) -> Array:
        """Any bits at all, moderate numbers, and numbers that a narrower format sees as ties."""
        codes = random.integers(0, 1 << self.bits, shape, np.uint64)
        moderate = random.standard_normal(shape) * 2.0 ** random.uniform(-5, 7, shape)
        exponent = np.frexp(moderate)[1] - random.choice([4, 5, 9, 12, 25], shape)
        ties = np.rint(moderate / 2.0**exponent) * 2.0**exponent
        ties = ties + random.integers(-1, 2, shape) * self.ulp(ties.astype(WIDE))
        kinds = [self.decode(codes), moderate, random.uniform(-2, 2, shape), ties]
        return self.round(np.choose(random.integers(0, 4, shape), kinds))


Number = Integer | Float

INTEGERS = [Integer(f"i{bits}", bits) for bits in (1, 8, 16, 32, 64)]
I1, I8, I16, I32, I64 = INTEGERS
FLOATS = [
    Float("f8E4M3", 4, 3, "fn"),
    Float("f8E5M2", 5, 2),
    Float("f16", 5, 10),
    Float("bf16", 8, 7),
    Float("f32", 8, 23),
    Float("f64", 11, 52),
]
E4M3, E5M2, F16, BF16, F32, F64 = FLOATS
_ALL: list[Number] = [*INTEGERS, *FLOATS]
NUMBERS = {each.name: each for each in _ALL}


@dataclass(frozen=True)
class Type:
    """A scalar or a vector."""

    element: Number
    shape: tuple[int, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Type":
        """Reads `f32`, or `2x4xf32` for a vector."""
        *extents, element = text.split("x")
        return cls(NUMBERS[element], tuple(map(int, extents)))

    @property
    def dialect(self) -> str:
        return "vector" if self.shape else "scalar"

    @property
    def contents(self) -> str:
        return "x".join([*map(str, self.shape), self.element.name])

    def of(self, element: Number) -> "Type":
        return Type(element, self.shape)

    def __str__(self) -> str:
        return f"vector<{self.contents}>" if self.shape else self.contents


def sample_operands(random: Random, rows: int, types: list[Type]) -> list[Array]:
    """Random operands. Every edge value occurs, and for two operands every pair that has room."""
    operands = []
    for position, each in enumerate(types):
        values = each.element.sample(random, (rows, *each.shape))
        edges, flat = each.element.edges(), values.reshape(-1)
        count = min(len(edges) ** min(len(types), 2), flat.size // 2)
        index = np.arange(count)
        flat[:count] = edges[(index + position * (index // len(edges))) % len(edges)]
        operands.append(values)
    return operands
