"""Writes the files that `loom-fuzz` mutates: programs in three folders, and reports in a fourth.

PYTHONPATH=test:emulator .venv/bin/python -m loomtest.seeds FOLDER
"""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from . import corpus
from .batch import Batch
from .catalog import groups
from .generator import random_program
from .program import Program
from .tools import ROOT, ToolError, compile_ours, execute, scratch_folder, tool

#: Longer files take the time of many short ones, and reach little more.
MOST_BYTES = {"loom": 32_000, "json": 240_000}
RANDOM_PROGRAMS = 40
OWN = ["test/**/*.loom", "test/lit/**/*.test", "docs/**/*.loom"]
#: Folders whose programs come with the configuration that they need.
REPORTED = ["docs/examples/reports", "test/programs/classic"]


def own_programs() -> Iterator[str]:
    """Our tests and examples. Some are invalid on purpose."""
    for path in sorted(chain(*(ROOT.glob(each) for each in OWN))):
        for part in re.split(r"(?m)^// ?---.*\n", path.read_text()):
            code = re.sub(r"(?m)^\s*// ([A-Z-]+:|expected).*\n", "", part).strip()
            if ".def" in code and "RUN:" not in code:
                yield code + "\n"


def catalog_programs() -> Iterator[str]:
    """A kernel for each executed case. Of cases that differ only in types, it takes a few."""
    seen: dict[str, int] = {}
    for case in chain(*(group() for group in groups().values())):
        outline = re.sub(r"b?[fi]\d+\w*|\d+", "", case.text)
        seen[outline] = seen.get(outline, 0) + 1
        if seen[outline] in (1, 4):
            yield Batch([case]).program().texts()[0]
    for seed in range(RANDOM_PROGRAMS):
        yield Batch([random_program(seed, length=12)]).program().texts()[0]


def linked(program: Program) -> str:
    with scratch_folder() as folder:
        return execute(tool("loom-link"), *program.command_line(folder), "--mode=link", "--to=text")


def report(program: Program, target: str, mode: str) -> str:
    with scratch_folder() as folder:
        path = folder / "report.json"
        # A failed compile has a report too.
        with suppress(ToolError):
            compile_ours(program, target, f"--report={mode}", f"--report-output={path}")
        return path.read_text()


def reports(real: list[Program]) -> Iterator[str]:
    for path in sorted(chain(*((ROOT / each).glob("*.loom") for each in REPORTED))):
        root = re.findall(r"kernel\.def[^{]*@([\w.]+)\(", path.read_text())[0]
        yield report(Program.of(path, root), "gfx1151", "details")
    for number, program in enumerate(real):
        target, mode = (
            ["gfx1151", "gfx1201", "gfx942"][number % 3],
            ["details", "summary"][number % 2],
        )
        yield report(program, target, mode)


def write(folder: Path, stride: int = 1) -> None:
    """Takes one in every `stride` of the corpus's kernels."""
    real = list(corpus.kernels().values())[::stride]
    for name, suffix, texts in [
        ("own", "loom", own_programs()),
        ("catalog", "loom", catalog_programs()),
        ("corpus", "loom", map(linked, real)),
        ("reports", "json", reports(real[::8])),
    ]:
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, text in enumerate(dict.fromkeys(texts)):
            if len(text) <= MOST_BYTES[suffix]:
                (folder / name / f"{number:04}.{suffix}").write_text(text)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
