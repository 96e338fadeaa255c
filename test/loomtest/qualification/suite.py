"""Records the op catalogue and the classic kernels."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from .. import classic
from ..batch import Batch
from ..catalog import groups
from ..program import Program
from ..tools import ToolError, execute, scratch_folder, tool
from . import ops
from .check import Check

TARGETS = [
    *["gfx11-generic", "gfx12-generic", "gfx10-3-generic", "gfx90a", "gfx942", "gfx950"],
    # ROCm before 6.4 loads no generic code.
    *["gfx1030", "gfx1100", "gfx1151", "gfx1201"],
    *["sm_80", "cpu:x86-64-v3"],
]
#: With these element types the groups hold every op.
TYPES = ("f16", "f32", "i32")
WORKLOADS = {
    "saxpy": [8000],
    "reduction": [4],
    "softmax": [4],
    "transpose": [96, 128],
    "gemm": [128, 192],
    "gemv": [16],
}
#: Only these use matrix instructions, which a target may lack.
OPTIONAL = ("matrices", "gemm")
FOR_WAVE32 = ("gemm", "gemv")


def every_name() -> list[str]:
    return [*groups(), *classic.PROBLEMS]


def usual_names() -> list[str]:
    return [name for name in every_name() if name.partition("-")[2] in ("", *TYPES)]


def _classic(name: str, folder: Path) -> str:
    problem = classic.PROBLEMS[name](np.random.default_rng(zlib.crc32(name.encode())))
    check = Check(f"{name}_is_right", folder)
    arguments = [check.value(each) for each in problem.arguments]
    check.launch(name, [check.value(each) for each in WORKLOADS[name]], arguments)
    expected = check.value(problem.expected.astype(np.float32))
    check.expect(arguments[-1], expected, (1e-5 * float(np.abs(problem.expected).max()), 0))
    return f"{classic.in_loom(name).texts()[0]}\n{check}"


def _refusal(program: Program, target: str) -> str | None:
    with scratch_folder() as folder:
        flags = [f"--target={target}", f"--output={folder / 'code'}"]
        try:
            execute(tool("loom-compile"), *program.command_line(folder), *flags)
        except ToolError as error:
            if error.status != 1:
                raise
            return error.stderr.partition("error: ")[2].partition("\n")[0].partition(";")[0]
    return None


def record(name: str, targets: Sequence[str], suite: Path, tell: Callable[[str], None]) -> None:
    """Adds to `suite/recording`, and leaves the sources that it names in `suite/sources`."""
    targets = [target.removeprefix("amdgpu:") for target in targets]
    # Targets with the same source and the same subgroups share a run, and its expected results.
    alike: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for target in targets:
        is_classic = name in classic.PROBLEMS
        program = classic.in_loom(name) if is_classic else Batch(groups(target)[name]()).program()
        is_wide = target.startswith("gfx9") or "wave64" in target
        if is_wide and name in FOR_WAVE32:
            tell(f"{name} is left out for {target}: it is written for subgroups of 32")
        elif name in OPTIONAL and (cause := _refusal(program, target)):
            tell(f"{name} is left out for {target}: {cause}")
        else:
            alike[program.texts()[0], is_wide].append(target)
    for members in alike.values():
        first = members[0]
        with scratch_folder() as folder:
            if name in classic.PROBLEMS:
                text = _classic(name, folder)
            else:
                text = ops.source(name, Batch(groups(first)[name]()), first, folder)
            source = folder / f"{name}.loom"
            source.write_text(text)
            flags = [f"--record={suite / 'recording'}", *(f"--record-for={it}" for it in members)]
            flags += [f"--target={first}", f"--source-prefix-map={folder}/=", "--timeout=0"]
            execute(tool("loom-test"), source, *flags, f"--output={folder / 'report.json'}")
        for target in members:
            (suite / "sources" / target).mkdir(parents=True, exist_ok=True)
            (suite / "sources" / target / source.name).write_text(text)
