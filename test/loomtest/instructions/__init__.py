"""Tests of the emulator, one AMDGPU instruction at a time.

LLVM's assembler encodes each instruction, and NumPy or Python computes its effect. Neither shares
tables or pseudocode with the emulator.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from hsaco_emu import CodeObject, EmulatorError
from hsaco_emu.coverage import forms_in
from hsaco_emu.isa import TARGETS

from . import control, lanes, matrices, memory
from .bench import Bench, Case
from .encodings import scalar_cases, vector_cases
from .scalar import SCALAR
from .vector import VECTOR

#: One processor of each family, with the size of its waves.
MACHINES = [("gfx1151", 32), ("gfx1201", 32), ("gfx942", 64), ("gfx1151", 64), ("gfx1201", 64)]
#: These end a launch with an error: traps, the padding after the code, and a read of the clock.
STOPPING = {"s_trap SOPP", "s_sethalt SOPP", "s_code_end SOPP", "s_sendmsg_rtn_b32 SOP1"}


class Report(NamedTuple):
    failures: list[str]
    #: The instructions that had the right effect, as `hsaco_emu.coverage` names them.
    forms: set[str]


def _choices(bench: Bench, random: np.random.Generator) -> Iterator[list[Case]]:
    is_usual = bench.is_cdna or bench.wave == 32
    for row in VECTOR:
        if is_usual or ("mask" in row.signature and "cmp" not in row.name) or "_lt_" in row.name:
            yield from vector_cases(row, bench, random)
    for row in SCALAR:
        if is_usual or "exec" in row.signature:
            yield from scalar_cases(row, bench, random)
    for module in (control, lanes, matrices, memory):
        yield from ([case] for case in module.cases(bench))


def untested(code: CodeObject) -> set[str]:
    """The instructions of a code object that no case shows to be right on its family."""
    reports = (report(*each) for each in MACHINES if TARGETS[each[0]] == code.target)
    return forms_in(code).difference(STOPPING, *(each.forms for each in reports))


@cache
def report(processor: str, wave: int, seed: int = 0) -> Report:
    """Runs every case that the processor has the instructions for."""
    bench, random = Bench(processor, wave), np.random.default_rng(seed)
    found = Report([], set())
    for case, code in bench.assemble(list(_choices(bench, random))):
        try:
            found.forms.update(bench.check(case, code, random))
        except (AssertionError, EmulatorError) as error:
            found.failures.append(f"{case.text}: {error}")
    return found
