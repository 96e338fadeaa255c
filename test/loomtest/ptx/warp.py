"""The instructions that a warp executes together. Arrays have an element for each of its lanes."""

import re
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from .formats import Array, decode, encode

LANES = np.arange(32)
#: What a lane gets from one that does not take part.
UNDEFINED = 0xDEADBEEF

_GROUP, _PLACE = LANES[:, None] >> 2, LANES[:, None] & 3


def _shuffle(mode: str, members: Array, a: Array, b: Array, c: Array, _mask: Array) -> list[Array]:
    operand, clamp, segment = b.astype(int) & 31, c.astype(int) & 31, c.astype(int) >> 8 & 31
    first = LANES & segment
    last = first | clamp & ~segment
    moved = {"up": LANES - operand, "down": LANES + operand, "bfly": LANES ^ operand}
    source = moved.get(mode, first | operand & ~segment)
    source = np.where(source >= last if mode == "up" else source <= last, source, LANES)
    return [np.where(members[source], a[source], UNDEFINED)]


def _ballot(members: Array, votes: Array, _mask: Array) -> list[Array]:
    return [np.full(32, (1 << LANES[members & decode(votes, "pred")]).sum(), np.uint64)]


def _reduce(name: str, type: str, members: Array, values: Array, _mask: Array) -> list[Array]:
    functions: dict[str, np.ufunc] = {"add": np.add, "min": np.minimum, "max": np.maximum}
    function = functions.get(name) or getattr(np, f"bitwise_{name}")
    numbers = decode(values, type)[members]
    return [encode(np.full(32, function.reduce(numbers, dtype=numbers.dtype)), type)]


def _elements(registers: tuple[Array, ...], type: str) -> Array:
    """The elements of each lane, from the low end of the first register."""
    words: Array = np.stack(registers, axis=1).astype("u4")
    if type == "bf16":
        words, type = words.view("u2").astype("u4") << 16, "f32"
    held = {"f16": "f2", "f32": "f4", "s8": "i1", "u8": "u1", "s32": "i4"}[type]
    elements: Array = words.view(held).astype("f8")
    return elements


def _multiply(
    saturates: str, result: str, type_a: str, type_b: str, _members: Array, *registers: Array
) -> list[Array]:
    """With the manual's formulas for rows and columns."""
    # A has twice the registers of B, and C has four.
    count = (len(registers) - 4) // 3
    lhs, rhs = (
        _elements(registers[: 2 * count], type_a),
        _elements(registers[2 * count : -4], type_b),
    )
    i, j, depth = np.arange(lhs.shape[1]), np.arange(rhs.shape[1]), 4 * rhs.shape[1]
    left, right = np.zeros((16, depth)), np.zeros((depth, 8))
    if result == "f32":
        left[_GROUP + 8 * np.isin(i, [2, 3, 6, 7]), 2 * _PLACE + (i & 1) + 8 * (i >= 4)] = lhs
        right[2 * _PLACE + (j & 1) + 8 * (j >= 2), _GROUP] = rhs
    else:
        left[_GROUP + 8 * (i % 8 >= 4), 4 * _PLACE + (i & 3) + 16 * (i >= 8)] = lhs
        right[4 * _PLACE + (j & 3) + 16 * (j >= 4), _GROUP] = rhs
    i = np.arange(4)
    products = (left @ right)[_GROUP + 8 * (i >= 2), 2 * _PLACE + (i & 1)]
    sums = _elements(registers[-4:], result) + products
    if saturates:
        sums = np.clip(sums, -(2**31), 2**31 - 1)
    return [encode(each if result == "f32" else each.astype("i8"), result) for each in sums.T]


#: A pattern, in which a dot is a dot. Its function takes the groups, the members and the sources.
FORMS: dict[str, Callable[..., list[Array]]] = {
    "bar.warp.sync": lambda _members, _mask: [],
    "shfl.sync.(idx|bfly|up|down).b32": _shuffle,
    "vote.sync.ballot.b32": _ballot,
    "redux.sync.(add|min|max|and|or|xor).([bsu]32)": _reduce,
    "mma.sync.aligned.m16n8k16.row.col().(f32).(b?f16).(b?f16).f32": _multiply,
    "mma.sync.aligned.m16n8k(?:16|32).row.col(.satfinite|).(s32).([su]8).([su]8).s32": _multiply,
}


@cache
def operation(opcode: str) -> Callable[..., list[Array]]:
    for pattern, function in FORMS.items():
        if found := re.fullmatch(pattern.replace(".", r"\."), opcode):
            return partial(function, *found.groups())
    raise NotImplementedError(opcode)
