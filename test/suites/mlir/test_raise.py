"""Kernels of MLIR's own dialects, raised to Loom by the stock mlir-opt, against NumPy."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import Program, run, tool
from loomtest.tools import LLVM, execute

INPUTS = Path(__file__).parent / "inputs"


def raised(name, folder, *passes):
    plugin, mlir = tool("libloom_plugin.so"), folder / "raised.mlir"
    pipeline = ",".join([*passes, "loom-raise{isolate=true}"])
    loading = [f"--load-dialect-plugin={plugin}", f"--load-pass-plugin={plugin}"]
    flags = [f"--pass-pipeline=builtin.module({pipeline})", "-o", mlir]
    execute(LLVM / "mlir-opt", *loading, *flags, INPUTS / name)
    return execute(tool("loom-translate"), "--export-loom", mlir)


def test_a_tiled_linalg_matmul(device, random, tmp_path):
    text = raised(
        "matmul.mlir",
        tmp_path,
        "transform-interpreter",
        "convert-linalg-to-loops",
        "lower-affine",
        "gpu-launch-sink-index-computations",
        "gpu-kernel-outlining",
    )
    a, b, c = (random.standard_normal(s, np.float32) for s in [(24, 40), (40, 32), (24, 32)])
    expected = c + a.astype(np.float64) @ b
    run(device, Program.of(text, "matmul_kernel.raised"), (2, 3, 1), a, b, c)
    assert_allclose(c, expected, atol=2e-5)


def test_vectors_shared_memory_and_a_template(device, random, tmp_path):
    rows = random.standard_normal((5, 128), np.float32)
    out, largest = np.zeros((5, 32), np.float32), np.zeros(8, np.float32)
    program = Program.of(raised("kernels.mlir", tmp_path), "rows")
    run(device, program, 5, rows, 5, out, 5, largest)
    sums = (2 * np.sqrt(np.abs(rows)).reshape(5, 32, 4) * [1, 2, 3, 4]).sum(axis=2)
    assert_allclose(out, sums[:, ::-1], rtol=1e-6)
    assert_allclose(largest[:5], sums.max(axis=1), rtol=1e-6)


def test_integers_keep_their_meaning(device, random, tmp_path):
    x = random.integers(-99999, 99999, 32, np.int32)
    out, total = np.zeros((6, 32), np.int32), np.array([7], np.int32)
    run(device, Program.of(raised("kernels.mlir", tmp_path), "integers"), 1, x, out, total)
    expected = [
        np.trunc(x / 3),
        x & 255,
        [int(word).bit_length() for word in x.view(np.uint32)],
        np.choose((x & 255) % 3, [1, x, 32]),
        x[np.arange(32) ^ 1],
        3 * x,
    ]
    assert_array_equal(out, expected)
    assert total[0] == 7 + x.sum()
