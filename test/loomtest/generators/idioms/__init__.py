"""Short kernels of integer and float idioms, at every width."""

import random
from contextlib import suppress

import numpy as np

from ..trial import Generator
from . import data
from .amdgpu_idioms import AMDGPU_IDIOMS
from .builder import Builder, Inapplicable
from .combiner_idioms import COMBINER_IDIOMS
from .float_idioms import FLOAT_IDIOMS
from .integer_idioms import INTEGER_IDIOMS
from .kernel import Kernel
from .vector_idioms import VECTOR_IDIOMS

IDIOMS = INTEGER_IDIOMS | FLOAT_IDIOMS | VECTOR_IDIOMS | COMBINER_IDIOMS | AMDGPU_IDIOMS
#: A second idiom follows only a first with fewer ops.
FEW_OPS = 8
#: Workgroups and their size. Where the size is 1, AMD's scalar unit does all that it can.
LAYOUTS = [(4, 64), (4, 64), (4, 64), (64, 1)]
#: With fewer defined rows than this, the data would test too little.
LEAST_ROWS = 8


def _attempt(choices: random.Random) -> Kernel | None:
    b = Builder(choices)
    first, second = choices.choices(list(IDIOMS), list(IDIOMS.values()), k=2)
    results = [first(b)]
    if sum(bool(node.operands) for node in b.nodes) < FEW_OPS and b.chance(0.45):
        b.pending = results[0]
        results = [second(b), *([b.pending] if b.pending else [])]
    ops = [each for each in b.values if b.nodes[each.position].operands]
    if ops and b.chance(0.25):
        results.append(b.pick(ops))
    positions = tuple(dict.fromkeys(each.position for each in results))
    groups, size = b.pick(LAYOUTS)
    numbers = np.random.default_rng(choices.getrandbits(64))
    inputs = data.draw(numbers, b.nodes, b.limits, groups, size)
    kernel = Kernel(tuple(b.nodes), positions, inputs, groups, size).pruned()
    has_enough = sum(bool(node.operands) for node in kernel.nodes) >= 2
    return kernel.defined() if has_enough and kernel.defined_rows.sum() >= LEAST_ROWS else None


def make(seed: int, _device: str = "") -> Kernel:
    choices, kernel = random.Random(seed), None
    while kernel is None:
        with suppress(Inapplicable):
            kernel = _attempt(choices)
    return kernel


GENERATOR = Generator(make, batch=100)
