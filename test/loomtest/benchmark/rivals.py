"""The classic kernels, beside HIP under `clang -O3` and Triton."""

import json
import re
import resource
from argparse import Namespace
from collections.abc import Callable
from statistics import geometric_mean, median
from typing import NamedTuple

import numpy as np

from ..classic import PROBLEMS, SOURCES, compile_hip, in_loom
from ..devices import Kernel
from ..tools import compile_ours, execute, scratch_folder
from .builds import Build, build_ours
from .code import disassemble, inspect
from .real import EXECUTED, STATIC
from .tables import figure, print_table


class Entry(NamedTuple):
    build: Build
    #: CPU milliseconds of the compiler as a whole process, where it has such a command.
    process: float = 0
    dynamic_lds: int = 0


def _process_time(command: Callable[[], object], repeat: int) -> float:
    def children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return 1000 * (usage.ru_utime + usage.ru_stime)

    times = []
    for _ in range(repeat):
        start = children()
        command()
        times.append(children() - start)
    return median(times or [0])


def _ours(name: str, options: Namespace) -> Entry:
    program, target = in_loom(name), options.target
    build = build_ours(program, target, options.repeat, *options.flag)
    return Entry(
        build, _process_time(lambda: compile_ours(program, target, *options.flag), options.repeat)
    )


def _hip(name: str, options: Namespace) -> Entry:
    hsaco = compile_hip(name, options.target)
    process = _process_time(lambda: compile_hip(name, options.target), options.repeat)
    return Entry(Build(hsaco, inspect(hsaco), {}), process)


def _triton(name: str, options: Namespace) -> Entry:
    with scratch_folder() as folder:
        arguments = name, options.target, str(options.repeat), folder / "output"
        facts = json.loads(execute(options.triton, SOURCES / "with_triton.py", *arguments))
        hsaco = (folder / "output").read_bytes()
    build = Build(
        hsaco, inspect(hsaco, facts["lds"]), {"compile": facts["warm_ms"]} if options.repeat else {}
    )
    return Entry(build, dynamic_lds=facts["lds"])


def _execute(name: str, entry: Entry) -> None:
    problem = PROBLEMS[name](np.random.default_rng(0))
    kernel = Kernel(entry.build.hsaco, dynamic_lds=entry.dynamic_lds)
    # Triton appends pointers to scratch memory, which these kernels do not use.
    unused = [np.zeros(1)] * (len(kernel.slots) - len(problem.arguments))
    entry.build.executed = kernel.launch(problem.grid, *problem.arguments, *unused).by_kind
    problem.check()


def _print_ratios(title: str, ratios: dict[str, float]) -> None:
    each = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())
    print(f"- {title}: geometric mean {geometric_mean(ratios.values()):.2f} ({each}).")


def measure(options: Namespace) -> None:
    """A wrong result raises an error."""
    compilers = {"Loom": _ours, "HIP": _hip} | ({"Triton": _triton} if options.triton else {})
    names = [name for name in PROBLEMS if re.search(options.only, name)]
    entries = {(name, by): make(name, options) for name in names for by, make in compilers.items()}
    columns, rows = STATIC | EXECUTED, []
    for (name, by), entry in entries.items():
        _execute(name, entry)
        times = (figure(time) if time else "-" for time in (entry.build.warm, entry.process))
        rows.append(
            [f"{name}, {by}", *(figure(of(entry.build)) for of in columns.values()), *times]
        )
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            (options.keep / f"{name}.{by.lower()}.s").write_text(disassemble(entry.build.hsaco))
    print_table(["kernel", *(heading for heading, _ in columns), "warm ms", "process ms"], rows)

    def ratios(rival: str, of: Callable[[Entry], float]) -> dict[str, float]:
        return {name: of(entries[name, "Loom"]) / of(entries[name, rival]) for name in names}

    for rival in list(compilers)[1:]:
        _print_ratios(
            f"Executed instructions, Loom over {rival}", ratios(rival, lambda each: each.build.work)
        )
    if options.repeat:
        _print_ratios(
            "Whole process, loom-compile over clang", ratios("HIP", lambda each: each.process)
        )
    if options.repeat and options.triton:
        _print_ratios(
            "Warm compile, Loom over Triton", ratios("Triton", lambda each: each.build.warm)
        )
