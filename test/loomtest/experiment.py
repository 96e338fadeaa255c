"""A launch on random inputs for which the peer's code gives a result worth comparing with."""

import contextlib
import hashlib
import math
import os
import pickle
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from hsaco_emu import EmulatorError, Overrun, Statistics, Triple

from .devices import Array, Kernel, Value
from .formats import from_bf16
from .inputs import FIRST_VARIED_SEED, Inputs, NoInputs, Plan, Texture, solve
from .program import Program
from .tools import ROOT, run_peer

#: The attempts for one seed of the user's. Those of seed 0 all have typical sizes.
SEEDS = FIRST_VARIED_SEED
#: Fewer workgroups are run if they would take more instructions than this.
INSTRUCTION_BUDGET = 300_000
LARGEST_BUFFER = 512 << 20
#: Of the floats that a kernel writes, this share must be finite: NaN agrees with too much.
FINITE_SHARE = 0.9
#: The largest difference, as a share of the expected value plus the typical one, by the narrowest
#: float type in the kernel. Sums may be reordered, and then round differently in that type.
TOLERANCES = {"bf16": 3e-2, "f16": 8e-3, "f32": 1e-4}


class Unusable(Exception):
    """These inputs show nothing."""


class NotFinite(Unusable):
    pass


class Race(Unusable):
    pass


def _reals(memory: Array, type: str) -> Array:
    return from_bf16(memory.view(np.uint16)) if type == "bf16" else memory.view(f"float{type[1:]}")


def _changed(before: Array, after: Array) -> Array:
    """Which words differ."""
    return np.flatnonzero(before.view(np.uint32) != after.view(np.uint32))


def _words(memory: Array, positions: Array) -> Array:
    words: Array = memory.view(np.uint32)[positions]
    return words.view(np.uint8)


def _buffers(values: list[Value]) -> dict[int, Array]:
    return {index: each for index, each in enumerate(values) if isinstance(each, np.ndarray)}


def _run_with_room(
    kernel: Kernel, inputs: Inputs, grid: Triple, interleaved: bool = False
) -> tuple[list[Value], Statistics]:
    """Grows the buffers until the kernel stays inside them."""
    while True:
        values = inputs.fresh()
        try:
            return values, kernel.launch(grid, *values, interleaved=interleaved)
        except Overrun as overrun:
            if overrun.end > LARGEST_BUFFER:
                raise Unusable(str(overrun)) from None
            inputs.grow(overrun.argument, overrun.end)


@dataclass(frozen=True)
class Difference:
    """The worst place of a comparison. `error` is in the unit of `TOLERANCES`."""

    error: float = 0.0
    description: str = ""


class Experiment:
    """Inputs, and what a reference kernel makes of them."""

    def __init__(
        self, reference: Kernel, inputs: Inputs, grid: Triple, tolerance: float, interleaved: bool
    ) -> None:
        self.inputs, self.grid, self.tolerance = inputs, grid, tolerance
        #: Whether the reference is right only when its waves advance together.
        self.interleaved = interleaved
        values, self.statistics = _run_with_room(reference, inputs, grid, interleaved)
        self.expected = _buffers(values)
        before = _buffers(inputs.fresh())
        self.written = {i: _changed(before[i], after) for i, after in self.expected.items()}
        if not self.written_bytes:
            raise Unusable("the kernel writes nothing")
        for index in self.expected:
            types = inputs.buffers[index].stored
            if len(types) == 1 and self._real_types(index) and self.written[index].size:
                reals = _reals(_words(self.expected[index], self.written[index]), types[0])
                if np.isfinite(reals).mean() < FINITE_SHARE:
                    raise NotFinite("the results are not finite")
        values = inputs.fresh()
        reference.launch(grid, *values, backwards=True, interleaved=interleaved)
        if self.compare(values).error > tolerance:
            raise Race

    @property
    def written_bytes(self) -> int:
        return sum(4 * positions.size for positions in self.written.values())

    def _real_types(self, index: int) -> list[str]:
        return [type for type in self.inputs.buffers[index].stored if type in TOLERANCES]

    def _difference(self, index: int, actual: Array) -> Difference:
        """Only words that the reference wrote as floats may differ at all."""
        expected = self.expected[index]
        positions = _changed(expected, actual)
        if not positions.size:
            return Difference()
        errors = np.full(positions.size, np.inf)
        shown = np.stack([actual.view(np.int32)[positions], expected.view(np.int32)[positions]])
        for type in self._real_types(index) if self.written[index].size else []:
            written = np.abs(_reals(_words(expected, self.written[index]), type).astype(float))
            typical = written[np.isfinite(written)].mean()
            pair = np.stack([_reals(_words(each, positions), type) for each in (actual, expected)])
            shown = pair.astype(float).reshape(2, positions.size, -1)
            with np.errstate(all="ignore"):
                own = np.abs(shown[0] - shown[1]) / (np.abs(shown[1]) + typical)
            own[(shown[0] == shown[1]) | np.isnan(shown).all(axis=0)] = 0
            errors = np.fmin(errors, own.max(axis=1))
        worst, count = errors.argmax(), (errors > self.tolerance).sum()
        values = f"{shown[0][worst]} instead of {shown[1][worst]}"
        place = f"argument {index}, byte {4 * positions[worst]}"
        return Difference(float(errors[worst]), f"{count} words differ; {place}: {values}")

    def compare(self, values: list[Value]) -> Difference:
        """`values` are `inputs.fresh()` after a launch."""
        differences = (self._difference(*each) for each in _buffers(values).items())
        return max(differences, key=lambda each: each.error)


@cache
def _solver_hash() -> bytes:
    sources = sorted((Path(__file__).parent / "inputs").glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in sources)).digest()


def _plan(text: str, root: str, wave_size: int, seed: int) -> Plan:
    """Solving takes longer than running, so plans are kept."""
    key = hashlib.sha256(_solver_hash() + repr((text, root, wave_size, seed)).encode()).hexdigest()
    file = ROOT / ".cache/plans" / key[:24]
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(f".{os.getpid()}")
        draft.write_bytes(pickle.dumps(solve(text, root, wave_size, seed)))
        draft.replace(file)
    plan: Plan = pickle.loads(file.read_bytes())
    return plan


def _grids(reference: Kernel, inputs: Inputs) -> list[Triple]:
    """The parts of the planned grid that are within the budget, the largest first."""
    x, y, z = inputs.plan.grid
    cost = _run_with_room(reference, inputs, (1, 1, 1))[1].work
    parts = [(x, y, z), (min(x, 2), y, 1), (x, 1, 1), (1, y, 1), (1, 1, z)]
    affordable = (grid for grid in parts if math.prod(grid) * cost <= INSTRUCTION_BUDGET)
    return sorted({*affordable, (1, 1, 1)}, key=lambda grid: (-math.prod(grid), grid))


def _without_race(reference: Kernel, inputs: Inputs, tolerance: float) -> Experiment:
    """Workgroups that random control data sends to the same place race, so fewer are tried."""
    for grid in _grids(reference, inputs):
        for interleaved in (False, True):
            with contextlib.suppress(Race):
                return Experiment(reference, inputs, grid, tolerance, interleaved)
    raise Race("the result depends on the order of waves: the kernel has a race")


def design(program: Program, reference: Kernel, target: str, seed: int = 0) -> Experiment:
    """Raises `Unusable` if no inputs are found for which `reference` writes a definite result."""
    text = run_peer("link", program, target)[0].decode()
    tolerance = next((limit for type, limit in TOLERANCES.items() if type in text), 0.0)
    for attempt in range(SEEDS * seed, SEEDS * (seed + 1)):
        for texture in Texture:
            try:
                plan = _plan(text, program.root, reference.metadata[".wavefront_size"], attempt)
                return _without_race(reference, Inputs(plan, texture, attempt), tolerance)
            except (NoInputs, Unusable, EmulatorError) as error:
                reason = str(error)
                if not isinstance(error, NotFinite):
                    break
    raise Unusable(reason)
