"""Six classic kernels in Loom, HIP, Triton and GLSL, with one signature, and their problems."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .devices import Array, Grid, Value
from .program import Program
from .tools import LLVM, ROOT, execute, scratch_folder

SOURCES = ROOT / "test/programs/classic"


class Problem(NamedTuple):
    grid: Grid
    #: The last one receives the result.
    arguments: list[Value]
    expected: Array

    def check(self) -> None:
        tolerance = 1e-5 * np.abs(self.expected).max()
        np.testing.assert_allclose(np.asarray(self.arguments[-1]), self.expected, 0, tolerance)


def _problem(grid: Grid, inputs: list[Value], expected: Array) -> Problem:
    return Problem(grid, [*inputs, np.zeros(expected.shape, np.float32)], expected)


def _saxpy(random: Generator) -> Problem:
    x, y = (random.standard_normal(8000, np.float32) for _ in range(2))
    return Problem(8, [x.size, 0.75, x, y], 0.75 * x + y)


def _reduction(random: Generator) -> Problem:
    x = random.standard_normal((4, 16000), np.float32)
    return _problem(4, [16000, x], x.sum(axis=1, dtype=np.float64))


def _softmax(random: Generator) -> Problem:
    x = 3 * random.standard_normal((4, 4000), np.float32)
    weights = np.exp(x.astype(np.float64))
    return _problem(4, [4000, x], weights / weights.sum(axis=1, keepdims=True))


def _transpose(random: Generator) -> Problem:
    x = random.standard_normal((96, 128), np.float32)
    return _problem((4, 3, 1), [96, 128, x], x.T)


def _gemm(random: Generator) -> Problem:
    a, b = (random.standard_normal((lines, 1024)).astype(np.float16) for lines in (128, 192))
    return _problem((3, 2, 1), [192, 1024, a, b], a.astype(np.float64) @ b.T)


def _gemv(random: Generator) -> Problem:
    weights, x = (
        random.integers(-128, 128, shape, np.int8) for shape in [(16, 144, 32), (144, 32)]
    )
    scales = random.standard_normal((16, 144)).astype(np.float16)
    dots = (weights.astype(np.float64) * x).sum(axis=2)
    return _problem(4, [144, weights, scales, x], (dots * scales).sum(axis=1))


PROBLEMS: dict[str, Callable[[Generator], Problem]] = {
    "saxpy": _saxpy,
    "reduction": _reduction,
    "softmax": _softmax,
    "transpose": _transpose,
    "gemm": _gemm,
    "gemv": _gemv,
}


def in_loom(name: str) -> Program:
    return Program.of(SOURCES / f"{name}.loom", name)


def compile_hip(name: str, target: str) -> bytes:
    """Runs clang and lld, for the device only and without ROCm."""
    flags = ["-O3", "-std=c++17", "-nogpulib", "-nogpuinc", f"--offload-arch={target}"]
    flags += ["--offload-device-only", "--no-gpu-bundle-output"]
    with scratch_folder() as folder:
        execute(LLVM / "clang++", *flags, SOURCES / f"{name}.hip", "-o", folder / "output")
        return (folder / "output").read_bytes()


def compile_glsl(name: str) -> bytes:
    with scratch_folder() as folder:
        source = SOURCES / f"{name}.comp"
        execute("glslangValidator", "--target-env", "vulkan1.3", source, "-o", folder / "output")
        return (folder / "output").read_bytes()


def imported(name: str, folder: Path) -> Program:
    """The HIP version as a source of ours. The file that includes it is written to `folder`."""
    path = folder / f"{name}.hip"
    path.write_text(f'#define SOURCE "{SOURCES / name}.hip"\n#include "{SOURCES}/launch.hip"\n')
    return Program.of(path, name)
