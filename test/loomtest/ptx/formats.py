"""How the types of PTX read and fill a register, which is 64 bits for each thread here."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

#: What holds one element of each type. The 16-bit floats are computed as doubles.
TYPES: dict[str, np.dtype[Any]] = {
    f"{letter}{bits}": np.dtype(f"{kind}{bits // 8}")
    for letter, kind in zip("busf", "uuif", strict=True)
    for bits in (8, 16, 32, 64)
    if (letter, bits) != ("f", 8)
} | {"bf16": np.dtype("u2")}


def size_of(type: str) -> int:
    """In bytes."""
    return TYPES[type.removesuffix("x2")].itemsize * (2 if type.endswith("x2") else 1)


def decode(bits: Array, type: str) -> Array:
    """A pair, such as `f16x2`, gives two columns."""
    if type == "pred":
        return (bits & 1).astype(bool)
    codes, element = bits.astype(f"u{size_of(type)}"), type.removesuffix("x2")
    values = codes.view(TYPES[element])
    if element == "bf16":
        values = (values.astype("u4") << 16).view("f4")
    if element.endswith("f16"):
        values = values.astype("f8")
    return values if element == type else values.reshape(-1, 2)


def odd(rounded: Array, error: Array) -> Array:
    """Turns a rounding into one to odd, so that rounding it again does no harm."""
    is_even = rounded.view(f"u{rounded.itemsize}") & 1 == 0
    toward = np.copysign(np.inf, error).astype(rounded.dtype)
    return np.where(is_even & (np.abs(error) > 0), np.nextafter(rounded, toward), rounded)


def _float_codes(values: Array, type: str) -> Array:
    """Below 64 bits, arithmetic gives one NaN, whatever its operands were."""
    if type == "bf16":
        single = values.astype("f4")
        bits = odd(single, values.astype(np.longdouble) - single).view("u4")
        codes: Array = (bits + 0x7FFF + (bits >> 16 & 1) >> 16).astype("u2")
    else:
        codes = values.astype(TYPES[type]).view(f"u{size_of(type)}")
    if type != "f64":
        codes[np.isnan(values)] = (1 << 8 * codes.itemsize - 1) - 1
    return codes


def encode(values: Array, type: str) -> Array:
    """Rounds or wraps. A signed value fills the register with its sign."""
    if type == "pred":
        return values.astype(np.uint64)
    element = type.removesuffix("x2")
    codes = _float_codes(values, element) if "f" in type else values.astype(TYPES[element])
    if element != type:
        codes = np.ascontiguousarray(codes).view(f"u{size_of(type)}").reshape(-1)
    return codes.astype(np.uint64)


def flushed(values: Array) -> Array:
    """Of `f32` values."""
    return np.where(np.abs(values) < np.finfo("f4").tiny, np.copysign(0, values), values)
