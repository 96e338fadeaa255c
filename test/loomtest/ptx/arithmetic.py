"""The instructions that compute registers from others, on arrays of one for each thread.

`FORMS` lists each with all the modifiers that it may have. Any other spelling is refused.
"""

import ctypes
import operator
import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from .formats import TYPES, Array, decode, encode, flushed, odd, size_of

_LIBM_FMA = ctypes.CDLL("libm.so.6").fma
_LIBM_FMA.restype, _LIBM_FMA.argtypes = ctypes.c_double, [ctypes.c_double] * 3

#: PTX leaves the result of a division by zero open.
_OPEN_QUOTIENT = 0x5A


def _fma64(a: Array, b: Array, c: Array) -> Array:
    return np.array(list(map(_LIBM_FMA, a.tolist(), b.tolist(), c.tolist())))


def _narrow_fma(a: Array, b: Array, c: Array) -> Array:
    product, addend = a.astype("f8") * b, c.astype("f8")
    total = product + addend
    share = total - product
    return odd(total, (product - (total - share)) + (addend - share))


def _extreme(is_greatest: bool, keeps_nan: bool, a: Array, b: Array) -> Array:
    """-0 is less than +0."""
    a_is_less = (a < b) | ((a == b) & np.signbit(a))
    picked = np.where(a_is_less != is_greatest, a, b)
    if_nan = (a, b) if keeps_nan else (b, a)
    return np.where(np.isnan(a), if_nan[0], np.where(np.isnan(b), if_nan[1], picked))


def _rectified(a: Array) -> Array:
    return np.where(a <= 0, 0, a)


def _shift_right(a: Array, count: Array) -> Array:
    """A count beyond the width acts as the width, in NumPy too."""
    shifted: Array = a >> np.minimum(count, 64).astype(a.dtype)
    return shifted


def _shift_left(a: Array, count: Array) -> Array:
    shifted: Array = a << np.minimum(count, 64).astype(a.dtype)
    return shifted


def _exactly(function: Callable[..., int], *operands: Array) -> Array:
    """Applies a function of Python's integers, and wraps the results."""
    rows = zip(*(each.tolist() for each in operands), strict=True)
    return np.array([function(*row) % (1 << 64) for row in rows], np.uint64)


def _reverse(a: Array) -> Array:
    return _exactly(lambda x: int(f"{x:0{8 * a.itemsize}b}"[::-1], 2), a)


def _leading_zeros(a: Array) -> Array:
    return _exactly(lambda x: 8 * a.itemsize - x.bit_length(), a)


def _extract_field(a: Array, start: Array, length: Array) -> Array:
    width = 8 * a.itemsize
    start, length = start & 0xFF, length & 0xFF
    spare = width - np.minimum(length, width).astype("u4")
    return _shift_right(_shift_left(_shift_right(a, start), spare), spare) * (length > 0)


def _insert_field(field: Array, into: Array, start: Array, length: Array) -> Array:
    mask = _shift_left(~_shift_left(~np.zeros_like(into), length & 0xFF), start & 0xFF)
    merged: Array = into & ~mask | _shift_left(field, start & 0xFF) & mask
    return merged


def _permute(low: Array, high: Array, selectors: Array) -> Array:
    source, result = low.astype("u8") | high.astype("u8") << 32, np.zeros_like(low)
    for index in range(4):
        selector = selectors >> 4 * index
        byte = (source >> 8 * (selector & 7) & 0xFF).astype("u4")
        result |= np.where(selector & 8, (byte >> 7) * 0xFF, byte) << 8 * index
    return result


def _funnel(direction: str, mode: str, low: Array, high: Array, count: Array) -> Array:
    count = count & 31 if mode == "wrap" else np.minimum(count, 32)
    joined = low.astype("u8") | high.astype("u8") << 32
    shifted: Array = joined << count >> 32 if direction == "l" else joined >> count
    return shifted


def _dot_bytes(a: Array, b: Array, c: Array) -> Array:
    left, right = (each.view(f"{each.dtype.kind}1").reshape(-1, 4).astype("i4") for each in (a, b))
    total: Array = (left * right).sum(axis=1) + c
    return total


def _wide_product(a: Array, b: Array) -> Array:
    product: Array = a.astype(f"{a.dtype.kind}{2 * a.itemsize}") * b
    return product


def _high_product(a: Array, b: Array) -> Array:
    if a.itemsize == 8:
        return _exactly(lambda x, y: x * y >> 64, a, b)
    return _wide_product(a, b) >> 8 * a.itemsize


def _quotient(a: Array, b: Array) -> Array:
    return np.where(b == 0, _OPEN_QUOTIENT, (a - np.fmod(a, b)) // b)


def _remainder(a: Array, b: Array) -> Array:
    return np.where(b == 0, _OPEN_QUOTIENT, np.fmod(a, b))


def _with_carry(name: str, a: Array, b: Array, carry: Array | bool = False) -> tuple[Array, Array]:
    """The flag of a difference is its borrow."""
    if name == "sub":
        return a - b - carry, (a < b) | ((a == b) & carry)
    total = a + b + carry
    return total, (total < a) | ((total == a) & carry)


def _compare(relation: str, a: Array, b: Array) -> Array:
    is_unordered: Array = (a != a) | (b != b)
    if relation in ("nan", "num"):
        return is_unordered if relation == "nan" else ~is_unordered
    return np.where(is_unordered, relation.endswith("u"), getattr(operator, relation[:2])(a, b))


def _to_integer(type: str, source: str, a: Array) -> Array:
    """It saturates. A NaN gives the top bit if either type has 64 bits, and otherwise 0."""
    limits = np.iinfo(TYPES[type])
    top = limits.min or limits.max // 2 + 1
    wide = np.where(np.isnan(a), top if "64" in type + source else 0, a.astype(np.longdouble))
    return np.clip(wide, np.longdouble(limits.min), np.longdouble(limits.max))


def _on_sign(name: str, type: str, bits: Array) -> Array:
    signs = {"f32": 1 << 31, "f64": 1 << 63}.get(type, 0x80008000 if "x2" in type else 0x8000)
    return bits ^ np.uint64(signs) if name == "neg" else bits & ~np.uint64(signs)


def _copy_sign(sign: Array, size: Array) -> Array:
    magnitude = np.iinfo(size.dtype).max >> 1
    return size & magnitude | sign & magnitude + 1


class Operation(NamedTuple):
    #: It gives an array for each result, or just the one.
    function: Callable[..., Any]
    #: The types of each, with spaces between.
    sources: str
    results: str

    def apply(self, *registers: Array) -> list[Array]:
        sources, types = self.sources.split(), self.results.split()
        if len(registers) != len(sources):
            raise NotImplementedError(f"{len(registers)} sources")
        results = self.function(*map(decode, registers, sources))
        return list(map(encode, results if types[1:] else [results], types))


def _same(function: Callable[..., Any], count: int, type: str) -> Operation:
    return Operation(function, f"{type} " * count, type)


def _bits(type: str) -> str:
    return f"b{8 * size_of(type)}"


def _basic(name: str, type: str) -> Operation:
    return _same(getattr(operator, name if name in ("add", "sub", "xor") else f"{name}_"), 2, type)


def _product(name: str, part: str, type: str) -> Operation:
    multiply = {"lo": operator.mul, "hi": _high_product, "wide": _wide_product}[part]
    result = f"{type[0]}{16 * size_of(type)}" if part == "wide" else type
    if name == "mul":
        return Operation(multiply, f"{type} {type}", result)
    return Operation(
        lambda a, b, c: multiply(a, b).astype(c.dtype) + c, f"{type} {type} {result}", result
    )


def _chained(name: str, reads: str, writes: str, type: str) -> Operation:
    """The carry flag is a last source and a last result."""
    sources = f"{_bits(type)} " * 2 + "pred" * bool(reads)
    if writes:
        return Operation(partial(_with_carry, name), sources, f"{_bits(type)} pred")
    return Operation(lambda *operands: _with_carry(name, *operands)[0], sources, _bits(type))


def _comparison(relation: str, type: str) -> Operation:
    if type.endswith("x2"):
        return Operation(lambda a, b: _compare(relation, a, b).T, f"{type} {type}", "pred pred")
    return Operation(partial(_compare, relation), f"{type} {type}", "pred")


def _integral(direction: str, type: str, source: str) -> Operation:
    rounded = {"n": np.rint, "z": np.trunc, "m": np.floor, "p": np.ceil}[direction]
    if "f" in type:
        return Operation(rounded, source, type)
    return Operation(lambda a: _to_integer(type, source, rounded(a)), source, type)


def _extremum(name: str, nan: str, type: str) -> Operation:
    return _same(partial(_extreme, name == "max", bool(nan)), 2, type)


_SIGNED, _INTEGER = "s16|s32|s64", "[su](?:16|32|64)"
_HALF, _SCALAR = "b?f16(?:x2)?", "b?f16|f32|f64"
_FLOAT, _CONVERTED = f"{_HALF}|f32|f64", "[su](?:8|16|32|64)"
_LOGICAL, _ORDER = "pred|b16|b32|b64", "eq|ne|lt|le|gt|ge"

#: A pattern, in which a dot is a dot, and what makes the operation from its groups.
FORMS: dict[str, Callable[..., Operation]] = {
    f"(add|sub).({_INTEGER}|[su]16x2)": _basic,
    "(add|sub)(c?)(.cc|).([su]32|[su]64)": _chained,
    f"(mul|mad).(lo|hi|wide).({_INTEGER})": _product,
    f"div.({_INTEGER})": partial(_same, _quotient, 2),
    f"rem.({_INTEGER})": partial(_same, _remainder, 2),
    f"abs.({_SIGNED})": partial(_same, np.abs, 1),
    f"neg.({_SIGNED})": partial(_same, np.negative, 1),
    f"min.({_INTEGER}|[su]16x2)": partial(_same, np.minimum, 2),
    f"max.({_INTEGER}|[su]16x2)": partial(_same, np.maximum, 2),
    "min.relu.(s32|s16x2)": partial(_same, lambda a, b: _rectified(np.minimum(a, b)), 2),
    "max.relu.(s32|s16x2)": partial(_same, lambda a, b: _rectified(np.maximum(a, b)), 2),
    "dp4a.([su]32).([su]32)": lambda a, b: Operation(_dot_bytes, f"{a} {b} s32", "s32"),
    # Bits.
    f"(and|or|xor).({_LOGICAL})": _basic,
    f"not.({_LOGICAL})": partial(_same, np.invert, 1),
    "shl.(b16|b32|b64)": lambda t: Operation(_shift_left, f"{t} u32", t),
    f"shr.({_INTEGER}|b16|b32|b64)": lambda t: Operation(_shift_right, f"{t} u32", t),
    "shf.(l|r).(wrap|clamp).b32": lambda *how: _same(partial(_funnel, *how), 3, "b32"),
    "bfe.([su]32|[su]64)": lambda t: Operation(_extract_field, f"{t} u32 u32", t),
    "bfi.(b32|b64)": lambda t: Operation(_insert_field, f"{t} {t} u32 u32", t),
    "brev.(b32|b64)": partial(_same, _reverse, 1),
    "clz.(b32|b64)": lambda t: Operation(_leading_zeros, t, "u32"),
    "popc.(b32|b64)": lambda t: Operation(np.bitwise_count, t, "u32"),
    "prmt.(b32)": partial(_same, _permute, 3),
    # Floats. Without `.rn`, `ptxas` may fuse a product and a sum. The model never does.
    f"(add|sub)(?:.rn)?.({_FLOAT})": _basic,
    f"mul(?:.rn)?.({_FLOAT})": partial(_same, np.multiply, 2),
    "fma.rn.(f64)": partial(_same, _fma64, 3),
    f"fma.rn.({_HALF}|f32)": partial(_same, _narrow_fma, 3),
    f"fma.rn.relu.({_HALF})": partial(_same, lambda *all: _rectified(_narrow_fma(*all)), 3),
    "div.rn.(f32|f64)": partial(_same, np.divide, 2),
    "rcp.rn.(f32|f64)": partial(_same, np.reciprocal, 1),
    "rcp.approx.ftz.(f32)": partial(_same, lambda a: flushed(1 / flushed(a)), 1),
    "sqrt.rn.(f32|f64)": partial(_same, np.sqrt, 1),
    f"(min|max)(.NaN|).({_FLOAT})": _extremum,
    f"(abs|neg).({_FLOAT})": lambda name, t: _same(partial(_on_sign, name, t), 1, "b64"),
    "copysign.(f32|f64)": lambda t: _same(_copy_sign, 2, _bits(t)),
    # Choices.
    f"setp.({_ORDER}).({_INTEGER})": _comparison,
    "setp.(eq|ne).(b16|b32|b64)": _comparison,
    f"setp.((?:{_ORDER})u?|nan|num).({_FLOAT})": _comparison,
    f"selp.({_INTEGER}|b16|b32|b64|f32|f64)": lambda t: Operation(
        lambda a, b, holds: np.where(holds, a, b), f"{_bits(t)} {_bits(t)} pred", _bits(t)
    ),
    # Conversions. Of two sources, the first gives the upper half.
    f"cvt.({_CONVERTED}).({_CONVERTED})": lambda to, t: Operation(np.asarray, t, to),
    f"cvt.rn.({_SCALAR}).({_CONVERTED}|{_SCALAR})": lambda to, t: Operation(np.asarray, t, to),
    f"cvt.(b?f16|f32(?!.f64)|f64).({_SCALAR})": lambda to, t: Operation(np.asarray, t, to),
    f"cvt.r([nzmp])i.({_CONVERTED}|{_SCALAR}).({_SCALAR})": _integral,
    "cvt.rn.(b?f16x2).f32": lambda to: Operation(lambda a, b: np.stack([b, a], 1), "f32 f32", to),
}


@cache
def operation(opcode: str) -> Operation:
    """That of a name with all its modifiers, such as `add.rn.f32`."""
    for pattern, make in FORMS.items():
        if found := re.fullmatch(pattern.replace(".", r"\."), opcode):
            return make(*found.groups())
    raise NotImplementedError(opcode)
