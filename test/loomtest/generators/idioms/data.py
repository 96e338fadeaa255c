"""Draws a kernel's inputs: edge values, random bits, and values near its own constants."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from ...devices import Array
from ...numbers import Float, Number, Random
from .lanes import OFFSET, Node, codes_of, mask

#: Of an integer, both included.
Limits = tuple[int, int]
POOL = 4096
BYTES = [0x00, 0x00, 0x01, 0x7F, 0x80, 0x81, 0xFE, 0xFF, 0xFF]
#: The lanes of an input come from one of these, but for a few that copy other values.
WILD, EDGE, TAME = range(3)


def _integer_pools(random: Random, bits: int) -> list[Array]:
    words = random.integers(0, 1 << 64, POOL, np.uint64)
    lengths = random.integers(1, bits + 1, POOL)
    short = words.view(np.int64) >> 64 - lengths
    patterns = random.choice(np.array(BYTES, np.uint8), 8 * POOL).view(np.uint64)
    wild = np.choose(random.integers(0, 4, POOL), [words, words, short.view(np.uint64), patterns])
    ends = random.choice(
        [each for each in (0, 0, 0, 7, 8, 15, 16, 23, 24, 31, 32, 63) if each <= bits], POOL
    )
    powers = np.int64(1) << np.where(random.random(POOL) < 0.8, ends, lengths - 1)
    edge = powers * random.choice([1, -1], POOL) + random.choice([-2, -1, -1, 0, 0, 1], POOL)
    tame = 1 + (words >> (64 - (lengths + 1) // 2).astype(np.uint64))
    return [wild, edge, tame]


def _float_pools(random: Random, element: Float) -> list[Array]:
    powers = 2.0 ** random.choice([7, 8, 11, 15, 16, 23, 24, 31, 32, 53, 63, 64], POOL)
    near = codes_of(element, powers * random.choice([1, -1], POOL)).view(np.int64)
    near = (near + random.integers(-1, 2, POOL)).view(np.uint64)
    specials = element.round([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf] * 2)
    edges = element.encode(random.choice(np.concatenate([element.edges(), specials]), POOL))
    tame = np.rint(random.uniform(0, 100, POOL) * 4) / 4 * random.choice([1, 1, 0.01], POOL)
    wild = element.encode(element.sample(random, (POOL,)))
    return [wild, np.where(random.random(POOL) < 0.8, edges, near), codes_of(element, tame)]


@cache
def pools(element: Number) -> Array:
    """Rows of wild, edge and tame values. Tame ones are small and positive, as most ops like."""
    random = np.random.default_rng(element.bits)
    if isinstance(element, Float):
        rows = _float_pools(random, element)
    else:
        rows = _integer_pools(random, element.bits)
    codes = np.stack([codes_of(element, each) for each in rows])
    return np.asarray(codes & mask(63) if element == OFFSET else codes)


def _within(random: Random, limits: Limits, codes: Array) -> Array:
    """A third of the lanes are near one of the limits."""
    low, high = limits
    count = high - low + 1
    inward = codes % count if count < 1 << 64 else codes
    near = random.integers(0, min(count, 4), codes.shape, np.uint64)
    kinds = random.integers(0, 6, codes.shape)
    offsets = np.where(kinds == 0, near, np.where(kinds == 1, count - 1 - near, inward))
    return np.asarray(offsets + low % (1 << 64))


def _echoes(random: Random, codes: Array, others: Sequence[Array]) -> Array:
    """Some lanes become equal or nearly equal to other values, as comparisons need."""
    draws = random.integers(0, 5 * len(others), codes.shape)
    nudges = random.choice(np.array([0, 0, 0, 1, mask(64)], np.uint64), codes.shape)
    for number, other in enumerate(others):
        codes = np.where(draws == number, other + nudges, codes)
    return codes


def draw(
    random: Random, nodes: Sequence[Node], limits: Mapping[int, Limits], groups: int, size: int
) -> dict[int, Array]:
    """The bits of each input in every row."""
    inputs: dict[int, Array] = {}
    rows = groups * size
    # In half of the rows all inputs are of one style.
    styles = random.integers(0, 6, rows)
    for position, node in enumerate(nodes):
        if node.op != "input":
            continue
        element, shape = node.type.element, (rows, *node.type.shape)
        own = styles.reshape(rows, *[1] * len(node.type.shape))
        own = np.where(own <= TAME, own, random.choice([WILD, WILD, EDGE, EDGE, TAME], shape))
        codes = pools(element)[own, random.integers(0, POOL, shape)]
        others = [each for at, each in inputs.items() if nodes[at].type == node.type]
        for each in nodes:
            if each.op == "constant" and each.type.element == element:
                others.append(np.array(each.numbers[0], np.uint64))
        if others:
            codes = _echoes(random, codes, others)
        if position in limits:
            codes = _within(random, limits[position], codes)
        span = {"row": 1, "group": size, "argument": rows}[node.word]
        inputs[position] = np.repeat(codes[::span], span, 0) & mask(
            element.bits - (element == OFFSET)
        )
    return inputs
