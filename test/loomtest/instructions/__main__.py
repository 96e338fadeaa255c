"""Lists the instructions that the compiler emits and that no test of the emulator covers.

It compiles the op catalogue, the corpus, the classic kernels and generated programs. The exit
status is 1 if it finds such an instruction, or one that the emulator runs wrongly.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import suppress

from hsaco_emu import CodeObject
from hsaco_emu.coverage import forms_in
from hsaco_emu.isa import TARGETS

from .. import corpus
from ..batch import Batch
from ..catalog import groups
from ..classic import PROBLEMS, in_loom
from ..generators.campaign import generator
from ..program import Program
from ..tools import ToolError, compile_ours
from . import MACHINES, report, untested


def _generated(kind: str, count: int, target: str) -> Iterator[tuple[str, bytes]]:
    source = generator(kind)
    device = next(name for name, _ in MACHINES if TARGETS[name] == TARGETS[target])
    for first in range(0, count, source.batch):
        seeds = range(first, min(first + source.batch, count))
        trials = [source.recipe(seed, device).trial(f"{kind}_{seed}") for seed in seeds]
        program = Program(tuple(each.loom for each in trials), trials[0].name)
        roots = (f"--root={each.name}" for each in trials[1:])
        yield f"{kind} {seeds.start}..{seeds.stop}", compile_ours(program, target, *roots)


def _compiled(target: str, idioms: int, mixed: int) -> Iterator[tuple[str, bytes]]:
    for name, group in groups(target).items():
        yield name, compile_ours(Batch(group()).program(), target)
    for name, program in (corpus.kernels() | {each: in_loom(each) for each in PROBLEMS}).items():
        # Many of them are written for one processor.
        with suppress(ToolError):
            yield name, compile_ours(program, target)
    yield from _generated("idioms", idioms, target)
    yield from _generated("mixed", mixed, target)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check instructions", description=__doc__)
    parser.add_argument("targets", nargs="*", default=["gfx1151", "gfx1201", "gfx942"])
    parser.add_argument("--idioms", type=int, default=2000, help="how many to generate (2000)")
    parser.add_argument("--mixed", type=int, default=100, help="how many to generate (100)")
    options = parser.parse_args()
    problems = [failure for each in MACHINES for failure in report(*each).failures]
    for target in options.targets:
        emitted: set[str] = set()
        missing: dict[str, str] = {}
        for name, hsaco in _compiled(target, options.idioms, options.mixed):
            code = CodeObject(hsaco)
            emitted |= forms_in(code)
            missing = dict.fromkeys(untested(code), name) | missing
        print(f"{target}: {len(emitted)} instructions emitted, {len(missing)} untested", flush=True)
        problems += (f"{target}: {form}, in {name}" for form, name in sorted(missing.items()))
    print(*problems, sep="\n")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
