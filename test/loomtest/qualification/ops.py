"""A group of the op catalogue as a check that needs no NumPy to be judged.

The expected results are the CPU's, once each case's judge has accepted them. A GPU may rightly give
others: a NaN of another payload, the other zero, or anything within an op's error bound. So the
judge is also asked about neighbours of each result, and the check leaves open what it accepts.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..batch import Batch, Case
from ..devices import Array
from ..numbers import WIDE, Float
from .check import Check

#: Clears the bits of the results that are left open.
MASK = """
kernel.def @mask(%count: index) {
  %one = index.constant 1 : index
  %size = index.constant 64 : index
  %bounded = index.assume %count [range(%count, 1, 16777216)] : index
  %whole = index.div %bounded, %size : index
  %groups = index.add %whole, %one : index
  kernel.launch.config workgroups(%groups, %one, %one) workgroup_size(%size, %one, %one) : index
} launch(%count: index, %results: buffer, %mask: buffer) where [range(%count, 1, 16777216)] {
  %origin = index.constant 0 : offset
  %given = buffer.view %results[%origin] : buffer -> view<[%count]xi8>
  %kept = buffer.view %mask[%origin] : buffer -> view<[%count]xi8>
  %i = kernel.workitem.dispatch.id<x> : index
  %live = index.cmp ult, %i, %count : index
  scf.if %live {
    %byte = view.load %given[%i] : view<[%count]xi8> -> i8
    %bits = view.load %kept[%i] : view<[%count]xi8> -> i8
    %both = scalar.andi %byte, %bits : i8
    view.store %both, %kept[%i] : i8, view<[%count]xi8>
  }
  kernel.return
}
"""


@dataclass(frozen=True)
class Latitude:
    """What a device may give in the place of one result of a case."""

    #: Absolute and relative.
    tolerance: tuple[float, float]
    #: The lanes that may lie even further away.
    wide: Array
    #: The lanes whose bits may differ at all.
    varying: Array


def latitude(element: Float, result: Array, accepts: Callable[[Array], Array]) -> Latitude:
    def admits(distance: Array) -> Array:
        """Where the judge accepts another value about this far away, on either side."""
        found = np.zeros(result.shape, bool)
        for sign in (1, -1):
            other = np.where(np.isinf(result), element.greatest * np.sign(result), result)
            other = element.round(np.where(np.isfinite(result), other + sign * distance, other))
            other = np.where(np.isnan(result), WIDE(sign), other)
            found |= accepts(other) & (other != result)
        return found

    # Below a power of two the steps are half as long.
    step = element.ulp(result)
    inexact = admits(step) | admits(step / 2)
    varying = inexact | np.isnan(result) | (result == 0) & accepts(-result)
    if not inexact.any():
        return Latitude((0, 0), inexact, varying)
    steps = 64 if element.bits >= 32 else 4
    absolute = float(steps * element.ulp(np.zeros(1, WIDE))[0])
    relative = steps * 2.0**-element.fraction_bits
    wide = admits((absolute + relative * abs(result)) / 2)
    return Latitude((absolute, relative), wide, varying | wide)


def _accepts(case: Case, operands: list[Array], results: list[Array], at: int, one: Array) -> Array:
    """Where the judge takes `one` for the result at a position."""
    return np.asarray(~case.judge(operands, [*results[:at], one, *results[at + 1 :]])[at])


def source(name: str, batch: Batch, target: str, folder: Path) -> str:
    """The kernels and their check, for devices with the subgroups of `target`."""
    samples = batch.sample(np.random.default_rng(zlib.crc32(name.encode())))
    before, after = batch.memory(samples), batch.memory(samples)
    outcomes = batch.launch("cpu", after, target)
    # One mask serves the comparisons of floats as numbers, and one those of bits.
    of_numbers, of_bits = ({"out": np.full_like(after["out"], 0xFF)} for _ in range(2))
    wanted: list[tuple[Case, slice, Float | None, tuple[float, float]]] = []
    for number, (case, operands, results) in enumerate(
        zip(batch.cases, samples, outcomes, strict=True)
    ):
        if any(wrong.any() for wrong in case.judge(operands, results)):
            raise ValueError(f"the CPU's results are wrong for:\n{case.text}")
        for at, (result, kind) in enumerate(case.results.items()):
            span = batch.places[number, result][1]
            if not isinstance(kind.element, Float):
                wanted.append((case, span, None, (0, 0)))
                continue
            with np.errstate(all="ignore"):
                accepts = partial(_accepts, case, operands, results, at)
                found = latitude(kind.element, results[at], accepts)
            batch.codes(of_numbers, number, result, kind)[found.wide] = 0
            batch.codes(of_bits, number, result, kind)[found.varying] = 0
            wanted.append((case, span, kind.element, found.tolerance))

    check = Check(name.replace("-", "_"), folder)
    out, size = check.value(before["out"]), check.value(before["out"].size)
    check.launch("batch", [], [check.value(len(batch.cases)), check.value(before["in"]), out])
    sides = []
    for mask in (of_numbers["out"], of_bits["out"]):
        sides.append((check.value(mask), check.value(after["out"] & mask)))
        check.launch("mask", [size], [size, out, sides[-1][0]])
    for case, span, element, tolerance in wanted:
        check.lines.append("// " + "; ".join(case.text.splitlines()))
        if element:
            actual, expected = (check.view(it, span, element.name, element.size) for it in sides[0])
            check.expect(actual, expected, tolerance)
        actual, expected = (check.view(it, span, "i8", 1) for it in sides[1])
        check.expect(actual, expected, None)
    return f"{batch.program().texts()[0]}{MASK}\n{check}"
