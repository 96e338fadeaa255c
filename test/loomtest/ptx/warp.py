"""The instructions that a warp executes together. Arrays have an element for each of its lanes."""

import numpy as np

from .arithmetic import Array, decode, encode

LANES = np.arange(32)
#: What a lane gets from one that does not take part.
UNDEFINED = 0xDEADBEEF

_GROUP, _PLACE = LANES[:, None] >> 2, LANES[:, None] & 3


def shuffle(mode: str, members: Array, a: Array, b: Array, c: Array) -> Array:
    if mode not in ("idx", "bfly") or (c[members] != 31).any():
        raise NotImplementedError("a shuffle with segments, or up or down")
    operand = b.astype(int) & 31
    source = operand if mode == "idx" else LANES ^ operand
    return np.where(members[source], a[source], UNDEFINED)


def ballot(members: Array, votes: Array) -> Array:
    return np.full(32, (1 << LANES[members & decode(votes, "pred")]).sum(), np.uint64)


def reduce(operation: str, type: str, members: Array, values: Array) -> Array:
    functions: dict[str, np.ufunc] = {"add": np.add, "min": np.minimum, "max": np.maximum}
    function = functions.get(operation) or getattr(np, f"bitwise_{operation}")
    numbers = decode(values, type)[members]
    return encode(np.full(32, function.reduce(numbers, dtype=numbers.dtype)))


def _elements(registers: list[Array], type: str) -> Array:
    """The elements of each lane, from the low end of the first register."""
    words: Array = np.stack(registers, axis=1).astype("u4")
    if type == "bf16":
        words, type = words.view("u2").astype("u4") << 16, "f32"
    held = {"f16": "f2", "f32": "f4", "s8": "i1", "u8": "u1", "s32": "i4"}[type]
    elements: Array = words.view(held).astype("f8")
    return elements


def multiply(modifiers: list[str], a: list[Array], b: list[Array], c: list[Array]) -> list[Array]:
    """`mma.m16n8k16` and `mma.m16n8k32`, with the manual's formulas for rows and columns."""
    result, type_a, type_b, type_c = modifiers[-4:]
    lhs, rhs, sums = _elements(a, type_a), _elements(b, type_b), _elements(c, type_c)
    i, j, depth = np.arange(lhs.shape[1]), np.arange(rhs.shape[1]), 4 * rhs.shape[1]
    assert modifiers[2:5] == [f"m16n8k{depth}", "row", "col"] and result == type_c
    left, right = np.zeros((16, depth)), np.zeros((depth, 8))
    if result == "f32":
        left[_GROUP + 8 * np.isin(i, [2, 3, 6, 7]), 2 * _PLACE + (i & 1) + 8 * (i >= 4)] = lhs
        right[2 * _PLACE + (j & 1) + 8 * (j >= 2), _GROUP] = rhs
    else:
        left[_GROUP + 8 * (i % 8 >= 4), 4 * _PLACE + (i & 3) + 16 * (i >= 8)] = lhs
        right[4 * _PLACE + (j & 3) + 16 * (j >= 4), _GROUP] = rhs
    i = np.arange(4)
    sums = sums + (left @ right)[_GROUP + 8 * (i >= 2), 2 * _PLACE + (i & 1)]
    if "satfinite" in modifiers:
        sums = np.clip(sums, -(2**31), 2**31 - 1)
    return [encode(each.astype("f4" if result == "f32" else "i8")) for each in sums.T]
