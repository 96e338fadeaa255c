"""What an instruction computes, apart from where its operands are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..devices import Array
from ..numbers import NUMBERS, Float, Random


@dataclass(frozen=True)
class Kind:
    """A type such as `u32`, `i16` or `f64`, a pair such as `2f16`, or `mask` or `scc` for a bit."""

    name: str

    @property
    def count(self) -> int:
        return 2 if self.name[0] == "2" else 1

    @property
    def element(self) -> str:
        return "u1" if self.name in ("mask", "scc") else self.name.lstrip("2")

    @property
    def is_float(self) -> bool:
        return "f" in self.element

    @property
    def element_bits(self) -> int:
        return int(self.element.lstrip("buif"))

    @property
    def bits(self) -> int:
        return self.count * self.element_bits

    def split(self, codes: Array) -> Array:
        """A pair gets a last axis."""
        if self.count == 2:
            codes = np.stack([codes, codes >> self.element_bits], axis=-1)
        return codes & (1 << self.element_bits) - 1

    def join(self, codes: Array) -> Array:
        return codes if self.count == 1 else codes[..., 0] | codes[..., 1] << self.element_bits

    def decode(self, codes: Array) -> Array:
        """Doubles, or Python's integers."""
        codes, bits = self.split(codes), self.element_bits
        if self.element == "bf16":
            codes, bits = codes << 16, 32
        letter = "f" if self.is_float else self.element[0]
        size = max(bits // 8, 1)
        return (
            codes.astype(f"u{size}").view(f"{letter}{size}").astype("f8" if letter == "f" else "O")
        )

    def encode(self, values: Array) -> Array:
        """Rounds or wraps."""
        if not self.is_float:
            return self.join((values.astype("O") % (1 << self.element_bits)).astype("u8"))
        if self.element == "bf16" or values.dtype == np.longdouble:
            number = NUMBERS[self.element]
            return self.join(number.encode(number.round(values)).astype("u8"))
        size = self.element_bits // 8
        return self.join(values.astype(f"f{size}").view(f"u{size}").astype("u8"))

    def tolerated(self, wanted: Array, actual: Array, slack: int = 0) -> Array:
        """The actual codes where they will do. Any NaN stands for any other."""
        if not self.is_float:
            return wanted
        are_nan = np.isnan(self.decode(wanted)) & np.isnan(self.decode(actual))
        wanted, actual = self.split(wanted), self.split(actual)
        is_near = np.maximum(wanted, actual) - np.minimum(wanted, actual) <= slack
        return self.join(np.where(are_nan | is_near, actual, wanted))

    def sample(self, random: Random, shape: tuple[int, ...]) -> Array:
        return self.join(random.choice(_pool(self.element), shape + (2,) * (self.count - 1)))


@cache
def _pool(element: str) -> Array:
    """Codes, of which a third are edge values. No NaN signals."""
    number, random = NUMBERS[element.replace("u", "i")], np.random.default_rng(0)
    values = np.concatenate([number.sample(random, (2000,)), np.resize(number.edges(), 1000)])
    codes = number.encode(values).astype("u8")
    if isinstance(number, Float):
        codes[np.isnan(values)] |= 1 << number.fraction_bits - 1
    return codes


@dataclass(frozen=True)
class Row:
    name: str
    #: Results, `<-`, and sources. `=` before a source makes it the first result's register, and
    #: `#` a constant in the instruction. `exec` is the mask of active lanes.
    signature: str
    #: With a float among the sources, it takes arrays. Otherwise it takes one value of each.
    reference: Callable[..., Any]
    suffix: str = ""
    #: By how many units in the last place a float may differ.
    slack: int = 0
    #: A pattern for the start of the processors' names, where others would accept the spelling.
    only: str = ""

    def evaluate(self, sources: Sequence[Array], results: int) -> list[Array]:
        if any(each.dtype.kind == "f" for each in sources):
            values = self.reference(*sources)
        else:
            values = np.frompyfunc(self.reference, len(sources), results)(*sources)
        return [np.asarray(each) for each in (values if results > 1 else [values])]


def rows(names: str, signature: str, reference: Callable[..., Any], **options: Any) -> list[Row]:
    """One for each name, since the families spell an instruction in several ways."""
    return [Row(name, signature, reference, **options) for name in names.split()]


def signed(value: Any, bits: int) -> Any:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def saturated(value: int, type: str) -> int:
    bits = int(type[1:])
    low = -(1 << bits - 1) if type[0] == "i" else 0
    return max(low, min(value, low + (1 << bits) - 1))


def truncated(values: Array, type: str) -> Array:
    """A float as an integer. It saturates, and a NaN gives 0."""
    limits = np.iinfo(f"{type[0]}{int(type[1:]) // 8}")
    return np.asarray(np.clip(np.nan_to_num(values), limits.min, limits.max)).astype("i8")


def minimum(a: Array, b: Array) -> Array:
    """-0 is less than +0, and a NaN wins."""
    return np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b))


def maximum(a: Array, b: Array) -> Array:
    return -minimum(-a, -b)


def least(a: Array, b: Array) -> Array:
    """-0 is less than +0, and a NaN loses."""
    return np.where(a == b, minimum(a, b), np.fmin(a, b))


def greatest(a: Array, b: Array) -> Array:
    return -least(-a, -b)


def flushed(values: Array) -> Array:
    return np.where(abs(values) < 2.0**-126, np.copysign(0, values), values)


def reversed_bits(value: int, bits: int) -> int:
    return int(f"{value:0{bits}b}"[::-1], 2)


def leading_zeros(value: int, bits: int) -> int:
    return bits - value.bit_length() if value else -1


def trailing_zeros(value: int) -> int:
    return (value & -value).bit_length() - 1


def bit_field(value: int, start: int, width: int, is_signed: bool) -> int:
    return signed(value >> start, width) if is_signed and width else (value >> start) % (1 << width)


def halves_toward_zero(low: Array, high: Array) -> Array:
    exact = np.stack([low, high], axis=-1)
    nearest = exact.astype("f2")
    return np.where(abs(nearest) > abs(exact), np.nextafter(nearest, np.float16(0)), nearest)
