"""Evaluates programs by building them for this machine, with GCC and its standard library."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...devices import Array
from ...tools import execute, scratch_folder
from .kernel import ENTRY, THREADS

FOLDER = Path(__file__).parent
#: Without the flag, GCC 12 makes -0.0 of `0.0 - n` for an integer that is zero.
GCC = ("g++", "-frounding-math")
FLAGS = ["-std=c++2b", "-w", "-ffp-contract=off", "-fsigned-char"]


@dataclass(frozen=True)
class Launch:
    source: str
    groups: int
    #: For each parameter, the buffer, and the byte of it that the pointer leads to.
    arguments: Sequence[tuple[Array, int]]


def _definition(number: int, launch: Launch) -> str:
    sizes = [buffer.nbytes for buffer, _ in launch.arguments]
    pointers = ", ".join(
        f"any_pointer{{memory + {sum(sizes[:at]) + start}}}"
        for at, (_, start) in enumerate(launch.arguments)
    )
    return (
        f"namespace program{number} {{\n{launch.source.replace(ENTRY, 'void kernel')}"
        f"void run() {{ host::launch([](char *memory) {{ kernel({pointers}); }}, "
        f"{launch.groups}, {THREADS // launch.groups}, {sum(sizes)}); }}\n}}\n"
    )


def results(launches: Sequence[Launch], compiler: Sequence[str] = GCC) -> list[list[Array]]:
    """What each launch leaves in its buffers."""
    definitions = "".join(_definition(number, each) for number, each in enumerate(launches))
    calls = "".join(f"program{number}::run();\n" for number in range(len(launches)))
    given = b"".join(buffer.tobytes() for each in launches for buffer, _ in each.arguments)
    with scratch_folder() as folder:
        source, program = folder / "programs.cpp", folder / "programs"
        source.write_text(f'#include "prelude.h"\n{definitions}int main() {{\n{calls}}}\n')
        execute(*compiler, *FLAGS, f"-I{FOLDER}", f"-I{FOLDER / 'host'}", source, "-o", program)
        left = memoryview(subprocess.check_output([program], input=given, timeout=600))
    found: list[list[Array]] = []
    for launch in launches:
        found.append([])
        for buffer, _ in launch.arguments:
            found[-1].append(np.frombuffer(left[: buffer.nbytes], buffer.dtype))
            left = left[buffer.nbytes :]
    return found
