"""Times the corpus's quantized GEMVs beside plain C, and its f16 GEMM beside NumPy's OpenBLAS.

`scripts/benchmark-cpu` runs it, and limits OpenBLAS to one thread.
"""

import ctypes
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..launches import HIDDEN, kernel
from ..program import Program
from ..tools import LLVM, ROOT, execute, scratch_folder, tool
from .tables import print_table

ROWS, SIDE = 512, 1024
CLANG = [str(LLVM / "clang"), "-O3", "-march=native", "-shared", "-fPIC"]
RANDOM = np.random.default_rng(0)

Work = Callable[[], object]


class Gemv(NamedTuple):
    kernel: str
    #: Its function in `quantized.c`.
    function: str
    #: The weights in a block, its bytes, and where it has an `f16`.
    weights: int
    size: int
    scales: tuple[int, ...]


GEMVS = [
    Gemv("ggml_linear_q4k_q8_1_x4", "q4k", 256, 144, (0, 2)),
    Gemv("ggml_linear_q5k_q8_1_x4", "q5k", 256, 176, (0, 2)),
    Gemv("ggml_linear_q6k_q8_1_x4", "q6k", 256, 210, (208,)),
    Gemv("ggml_linear_q6k_f32_decode", "q6k_f32", 256, 210, (208,)),
    Gemv("ggml_linear_q8_0_q8_1_x4", "q8", 32, 34, (0,)),
]


def bound(function: Callable[..., object], *arguments: int | np.ndarray) -> Work:
    words = [ctypes.c_int64(it) if isinstance(it, int) else it.ctypes for it in arguments]
    return lambda: function(*words)


def launcher(program: Program, folder: Path) -> Callable[..., None]:
    """The kernel's `_launch`, as a C program would call it."""
    inputs = [str(tool("loom-compile")), *program.command_line(folder), "--target=cpu:gfx1151"]
    execute(*inputs, "--format=host-object", "-o", folder / "k.o")
    execute(*inputs, "--format=host-header", "-o", folder / "k.h")
    [name] = re.findall(r"inline const char \*(\w+_launch)\(", (folder / "k.h").read_text())
    (folder / "k.c").write_text(f'#include "k.h"\nvoid *launch = {name};\n')
    path = folder / f"{program.root}.so"
    execute(*CLANG, folder / "k.c", folder / "k.o", "-lm", "-o", path)
    address = ctypes.c_void_p.in_dll(ctypes.CDLL(str(path)), "launch").value
    assert address
    function = ctypes.CFUNCTYPE(ctypes.c_char_p)(address)

    def launch(*arguments: object) -> None:
        if failure := function(*arguments):
            raise SystemExit(failure.decode())

    return launch


def blocks(count: int, size: int, scales: tuple[int, ...]) -> np.ndarray:
    data = RANDOM.integers(0, 256, (count, size), np.uint8)
    for place in scales:
        data.view(np.float16)[:, place // 2] = RANDOM.uniform(0.01, 0.02, count)
    return data


def race(sides: tuple[Work, Work], results: tuple[np.ndarray, ...], rounds: int) -> list[float]:
    """The least CPU time of each side in microseconds. They take turns, and must agree."""
    best = [np.inf, np.inf]
    for _ in range(rounds):
        for side, work in enumerate(sides):
            start = time.process_time()
            work()
            best[side] = min(best[side], 1e6 * (time.process_time() - start))
    ours, theirs = results
    precision = max(1e-5, float(np.finfo(ours.dtype).eps))
    np.testing.assert_allclose(ours, theirs, atol=precision * np.abs(theirs).max())
    return best


def gemvs(folder: Path) -> Iterator[list[str]]:
    execute(*CLANG, ROOT / "test/programs/benchmarks/cpu/quantized.c", "-o", folder / "c.so")
    library = ctypes.CDLL(str(folder / "c.so"))
    for each in GEMVS:
        x = blocks(HIDDEN // 128, 144, tuple(range(0, 16, 2)))
        if "f32" in each.kernel:
            x = RANDOM.standard_normal(HIDDEN, np.float32)
        w = blocks(ROWS * HIDDEN // each.weights, each.size, each.scales)
        ours, theirs = np.zeros((2, ROWS), np.float32)
        launch = launcher(kernel(each.kernel, output_capacity=ROWS), folder)
        sides = (
            bound(launch, *(1, HIDDEN, ROWS) * 2, x, w, ours),
            bound(library[each.function], HIDDEN, ROWS, x, w, theirs),
        )
        loom, c = race(sides, (ours, theirs), 300)
        yield [f"`{each.kernel}`", f"{loom:.0f}", f"{c:.0f}", f"{loom / c:.2f}"]


def gemm(folder: Path) -> list[str]:
    program = kernel("h3_gemm_f16_fast_256b.n1024k1024")
    a, w = RANDOM.standard_normal((2, SIDE, SIDE)).astype(np.float16)
    ours, theirs, bias = np.zeros_like(a), np.zeros(a.shape, "f4"), np.zeros(SIDE, "f4")
    wide = a.astype("f4"), w.astype("f4").T
    sides = (
        bound(launcher(program, folder), SIDE, SIDE, a, w, ours, bias),
        lambda: np.matmul(*wide, out=theirs),
    )
    loom, blas = (2 * SIDE**3 / it / 1000 for it in race(sides, (ours, theirs), 20))
    return [f"`{program.root}`", f"{loom:.1f}", f"{blas:.1f}", f"{loom / blas:.2f}"]


def main() -> None:
    with scratch_folder() as folder:
        print_table(["Kernel", "Loom, µs", "C, µs", "Ratio"], list(gemvs(folder)))
        print_table(["Kernel", "Loom, GFLOP/s", "OpenBLAS, GFLOP/s", "Share"], [gemm(folder)])


if __name__ == "__main__":
    main()
