"""The instructions that compute a register from others, on arrays of one for each thread."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_LIBM_FMA = ctypes.CDLL("libm.so.6").fma
_LIBM_FMA.restype, _LIBM_FMA.argtypes = ctypes.c_double, [ctypes.c_double] * 3

#: How the low bits of a register are read. `bf16` is held as its bits.
TYPES: dict[str, np.dtype[Any]] = {
    f"{letter}{bits}": np.dtype(f"{kind}{bits // 8}")
    for letter, kind in zip("busf", "uuif", strict=True)
    for bits in (8, 16, 32, 64)
    if (letter, bits) != ("f", 8)
} | {"pred": np.dtype("?"), "f16x2": np.dtype("f2"), "bf16": np.dtype("u2")}
TYPES["bf16x2"] = np.dtype("u4")


def decode(bits: Array, type: str) -> Array:
    if type == "pred":
        return (bits & 1).astype(bool)
    if type == "f16x2":
        return bits.astype("u4").view("f2").reshape(-1, 2)
    return bits.astype(f"u{TYPES[type].itemsize}").view(TYPES[type])


def encode(values: Array) -> Array:
    """A signed value fills the register with its sign."""
    if values.dtype.kind == "f":
        size = values.itemsize * values[0].size
        values = np.ascontiguousarray(values).view(f"u{size}").reshape(-1)
    return values.astype(np.uint64)


def _fma(a: Array, b: Array, c: Array) -> Array:
    if a.itemsize == 8:
        return np.array(list(map(_LIBM_FMA, a.tolist(), b.tolist(), c.tolist())))
    # The product is exact. The sum is rounded to odd, so that rounding it again does no harm.
    product, addend = a.astype("f8") * b, c.astype("f8")
    total = product + addend
    share = total - product
    error = (product - (total - share)) + (addend - share)
    moves = np.isfinite(total) & (error != 0) & (total.view("u8") & 1 == 0)
    odd: Array = np.where(moves, np.nextafter(total, np.copysign(np.inf, error)), total)
    return odd.astype(a.dtype)


def _extreme(a: Array, b: Array, is_greatest: bool, keeps_nan: bool) -> Array:
    """-0 is less than +0."""
    a_is_less = (a < b) | ((a == b) & np.signbit(a))
    picked = np.where(a_is_less != is_greatest, a, b)
    if_nan = (a, b) if keeps_nan else (b, a)
    return np.where(np.isnan(a), if_nan[0], np.where(np.isnan(b), if_nan[1], picked))


def _flushed(a: Array) -> Array:
    return np.where(np.abs(a) < np.finfo(a.dtype).tiny, np.copysign(0, a), a).astype(a.dtype)


def _shift_right(a: Array, count: Array) -> Array:
    """A count beyond the width acts as the width, in NumPy too."""
    shifted: Array = a >> np.minimum(count, 64).astype(a.dtype)
    return shifted


def _shift_left(a: Array, count: Array) -> Array:
    shifted: Array = a << np.minimum(count, 64).astype(a.dtype)
    return shifted


def _exactly(function: Callable[..., int], dtype: Any, *operands: Array) -> Array:
    """Applies a function of Python's integers, and wraps the results."""
    results = [
        function(*each) % (1 << 64) for each in zip(*(a.tolist() for a in operands), strict=True)
    ]
    return np.array(results, np.uint64).astype(dtype)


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


def _funnel(modifiers: list[str], low: Array, high: Array, count: Array) -> Array:
    count = count & 31 if "wrap" in modifiers else np.minimum(count, 32)
    joined = low.astype("u8") | high.astype("u8") << 32
    shifted: Array = joined << count >> 32 if "l" in modifiers else joined >> count
    return shifted.astype("u4")


def _dot_bytes(a: Array, b: Array, c: Array) -> Array:
    left, right = (each.view(f"{each.dtype.kind}1").reshape(-1, 4).astype("i4") for each in (a, b))
    total: Array = (left * right).sum(axis=1) + c
    return total.astype("i4")


def _multiply(modifiers: list[str], a: Array, b: Array) -> Array:
    if "hi" in modifiers:
        return _exactly(lambda x, y: x * y >> 8 * a.itemsize, a.dtype, a, b)
    product: Array = (a.astype(f"{a.dtype.kind}{2 * a.itemsize}") if "wide" in modifiers else a) * b
    return product


def _divide(a: Array, b: Array) -> Array:
    quotient: Array = a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b
    return quotient


def _select(a: Array, b: Array, holds: Array) -> Array:
    return np.where(holds, a, b)


def _compare(relation: str, a: Array, b: Array) -> Array:
    is_unordered: Array = (a != a) | (b != b)
    if relation in ("nan", "num"):
        return is_unordered if relation == "nan" else ~is_unordered
    tests = {"eq": a == b, "ne": a != b, "lt": a < b, "le": a <= b, "gt": a > b, "ge": a >= b}
    return np.where(is_unordered, relation.endswith("u"), tests[relation[:2]])


def _convert(modifiers: list[str], *operands: Array) -> Array:
    """Of two operands, the first gives the upper half."""
    *_, to, source = modifiers
    a = np.stack(operands[::-1], axis=1) if len(operands) == 2 else operands[0]
    if source == "bf16":
        a = (a.astype("u4") << 16).view("f4")
    roundings = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
    if modifiers[0] in roundings:
        a = roundings[modifiers[0]](a)
    if to.startswith("bf16"):
        bits = a.astype("f4").view("u4")
        rounded = np.where(np.isnan(a), 0x7FFF, bits + 0x7FFF + (bits >> 16 & 1) >> 16)
        return rounded.astype("u2").view(TYPES[to]).reshape(-1)
    if a.dtype.kind == "f" and TYPES[to].kind != "f":
        limits = np.iinfo(TYPES[to])
        wide = np.nan_to_num(a.astype(np.longdouble), nan=0)
        return np.clip(wide, np.longdouble(limits.min), np.longdouble(limits.max)).astype(TYPES[to])
    return a.astype(TYPES[to])


def _on_sign(modifiers: list[str], a: Array, flips: bool) -> Array:
    if not modifiers[-1].startswith("bf16"):
        return -a if flips else np.abs(a)
    signs = np.full_like(a, 0x8000 if a.itemsize == 2 else 0x80008000)
    return a ^ signs if flips else a & ~signs


#: Each takes the modifiers and the operands.
OPERATIONS: dict[str, Callable[..., Array]] = {
    "abs": lambda m, a: _on_sign(m, a, flips=False),
    "add": lambda _, a, b: a + b,
    "and": lambda _, a, b: a & b,
    "bfe": lambda _, *operands: _extract_field(*operands),
    "bfi": lambda _, *operands: _insert_field(*operands),
    "brev": lambda _, a: _exactly(lambda x: int(f"{x:0{8 * a.itemsize}b}"[::-1], 2), a.dtype, a),
    "clz": lambda _, a: _exactly(lambda x: 8 * a.itemsize - x.bit_length(), "u4", a),
    "copysign": lambda _, sign, size: np.copysign(size, sign),
    "cvt": _convert,
    "div": lambda _, a, b: _divide(a, b),
    "dp4a": lambda _, *operands: _dot_bytes(*operands),
    "fma": lambda _, *operands: _fma(*operands),
    "mad": lambda m, a, b, c: _multiply(m, a, b) + c,
    "max": lambda m, a, b: _extreme(a, b, True, "NaN" in m),
    "min": lambda m, a, b: _extreme(a, b, False, "NaN" in m),
    "mul": _multiply,
    "neg": lambda m, a: _on_sign(m, a, flips=True),
    "not": lambda _, a: ~a,
    "or": lambda _, a, b: a | b,
    "popc": lambda _, a: np.bitwise_count(a),
    "prmt": lambda _, *operands: _permute(*operands),
    "rcp": lambda m, a: _flushed(1 / _flushed(a)) if "ftz" in m else 1 / a,
    "rem": lambda _, a, b: np.fmod(a, b),
    "selp": lambda _, *operands: _select(*operands),
    "setp": lambda m, a, b: _compare(m[0], a, b),
    "shf": _funnel,
    "shl": lambda _, a, count: _shift_left(a, count),
    "shr": lambda _, a, count: _shift_right(a, count),
    "sqrt": lambda _, a: np.sqrt(a),
    "sub": lambda _, a, b: a - b,
    "xor": lambda _, a, b: a ^ b,
}
_KNOWN_MODIFIERS = {
    *TYPES,
    *("rn", "rni", "rzi", "rmi", "rpi", "lo", "hi", "wide", "NaN", "l", "r", "wrap", "clamp"),
    *(relation + end for relation in ("eq", "ne", "lt", "le", "gt", "ge") for end in ("", "u")),
    *("nan", "num"),
}


def operand_types(name: str, modifiers: list[str]) -> list[str]:
    """Those of the sources, and perhaps more. It refuses what the model would get wrong."""
    if name not in OPERATIONS or (name != "rcp" and not _KNOWN_MODIFIERS.issuperset(modifiers)):
        raise NotImplementedError(".".join([name, *modifiers]))
    last = modifiers[-1]
    if name == "mad" and "wide" in modifiers:
        return [last, last, f"{last[0]}{2 * int(last[1:])}"]
    return {
        "bfe": [last, "u32", "u32"],
        "bfi": [last, last, "u32", "u32"],
        "dp4a": [*modifiers, "s32"],
        "selp": [last, last, "pred"],
        "shl": [last, "u32"],
        "shr": [last, "u32"],
    }.get(name, [last] * 3)
