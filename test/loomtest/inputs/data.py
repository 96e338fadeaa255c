"""Turns a plan into arguments: seeded random memory around the control words."""

from enum import Enum, auto

import numpy as np

from ..devices import Array, Value
from ..formats import to_bf16
from .solve import BufferPlan, Plan

#: Memory repeats after this many words, a prime, so that a large buffer is quick to make.
PERIOD = 65_521
FIRST_SIZE, MOST_SLACK = 1 << 20, 16 << 20


class Texture(Enum):
    """What integer buffers hold."""

    #: Any bits.
    WILD = auto()
    #: Bits of which every aligned two are a small `f16`, for blocks with a scale somewhere inside.
    TAME = auto()


def _tame(random: np.random.Generator) -> Array:
    bits = random.integers(0, 1 << 16, 2 * PERIOD, np.uint16)
    halves: Array = bits & 0x83FF | random.integers(5, 9, 2 * PERIOD, np.uint16) << 10
    return halves


def _period(plan: BufferPlan, texture: Texture, random: np.random.Generator) -> Array:
    reals = 0.5 * random.standard_normal(2 * PERIOD, np.float32)
    if plan.filler:
        return random.choice(np.array(plan.filler, np.int32), PERIOD)
    if "f16" in plan.types:
        return reals.astype(np.float16) if len(plan.types) == 1 else _tame(random)
    if "bf16" in plan.types:
        return to_bf16(reals)
    if "f32" in plan.types or "f64" in plan.types:
        return reals[:PERIOD] if "f32" in plan.types else reals[:PERIOD].astype(np.float64)
    if any(each.startswith("f8") for each in plan.types):
        # Without the highest bit of the exponent, every code is a number below 2.
        codes: Array = random.integers(0, 256, 4 * PERIOD, np.uint8) & np.uint8(0xBF)
        return codes
    return (
        _tame(random) if texture == Texture.TAME else random.integers(0, 1 << 32, PERIOD, np.uint32)
    )


class Inputs:
    """The arguments of a launch. A buffer keeps its contents when it grows."""

    def __init__(self, plan: Plan, texture: Texture, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.plan = plan
        self.buffers = {
            i: each for i, each in enumerate(plan.arguments) if isinstance(each, BufferPlan)
        }
        self._periods = {i: _period(each, texture, random) for i, each in self.buffers.items()}
        self._reals = random.uniform(0.01, 0.1, len(plan.arguments))
        self.sizes = dict.fromkeys(self.buffers, 0)
        for index, buffer in self.buffers.items():
            self.grow(index, max((offset + size for offset, size, _ in buffer.words), default=0))

    def grow(self, argument: int, needed: int) -> None:
        size = needed + min(3 * needed, MOST_SLACK) + FIRST_SIZE
        self.sizes[argument] = size - size % FIRST_SIZE

    def _memory(self, index: int) -> Array:
        memory = np.resize(self._periods[index].view(np.uint8), self.sizes[index])
        for offset, size, value in self.buffers[index].words:
            memory[offset : offset + size] = list(value.to_bytes(size, "little", signed=True))
        return memory

    def fresh(self) -> list[Value]:
        """Buffers are arrays of bytes."""
        values: list[Value] = []
        for index, argument in enumerate(self.plan.arguments):
            if isinstance(argument, BufferPlan):
                values.append(self._memory(index))
            elif isinstance(argument, str):
                values.append(np.dtype(f"float{argument[1:]}").type(self._reals[index]))
            else:
                values.append(argument)
        return values
