"""The stock mlir-opt, with no plugin, finishes what `loom-lower` leaves.

LOOM_WHOLE_CORPUS=1 takes every kernel of the corpus, and not every eighth.
"""

import os
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import Kernel, Program, corpus, tool
from loomtest.tools import LLVM, execute

KERNELS = corpus.kernels()


def finished(program, folder):
    """The HSACO in the `gpu.binary`."""
    linked, lowered = folder / "linked.loombc", folder / "lowered.mlir"
    execute(tool("loom-link"), *program.command_line(folder), "--to=bc", f"--output={linked}")
    execute(tool("loom-opt"), linked, "--loom-lower=target=gfx1151", "-o", lowered)
    (folder / "llvm/bin").mkdir(parents=True)
    (folder / "llvm/bin/ld.lld").symlink_to(LLVM / "ld.lld")
    is_wide = "+wavefrontsize64" in lowered.read_text()
    waves = "wave64=true features=+wavefrontsize64" if is_wide else "wave64=false"
    passes = [
        "gpu.module(convert-scf-to-cf,convert-gpu-to-rocdl{chipset=gfx1151},"
        "reconcile-unrealized-casts)",
        f"rocdl-attach-target{{chip=gfx1151 {waves}}}",
        f"gpu-module-to-binary{{toolkit={folder}}}",
    ]
    text = execute(
        LLVM / "mlir-opt", f"--pass-pipeline=builtin.module({','.join(passes)})", lowered
    )
    escaped = re.search(r'gpu\.binary .*bin = "(\\7FELF[^"]*)"', text)[1].encode()
    return re.sub(
        rb"\\(\\|..)", lambda it: it[1] if it[1] == b"\\" else bytes([int(it[1], 16)]), escaped
    )


@pytest.mark.parametrize("name", list(KERNELS)[:: 1 if os.getenv("LOOM_WHOLE_CORPUS") else 8])
def test_a_corpus_kernel_becomes_a_binary(name, tmp_path):
    assert Kernel(finished(KERNELS[name], tmp_path)).slots


def test_add_f32(random, tmp_path):
    program = KERNELS["add_f32"]
    program = Program(program.sources, program.root, {"add.grid": 3})
    sample = random.standard_normal(768, np.float32)
    expected = np.where(np.arange(768) < 700, sample + np.float32(0.37), sample)
    Kernel(finished(program, tmp_path)).launch(3, 700, 0.37, sample)
    assert_array_equal(sample, expected)


def test_rmsnorm(random, tmp_path):
    row, weight, output = random.standard_normal((3, 5120), np.float32)
    kernel = Kernel(finished(KERNELS["qwen38_rmsnorm_f32_decode"], tmp_path))
    kernel.launch(1, 0.25, row, weight, output)
    scale = np.sqrt(np.mean(row.astype(np.float64) ** 2) + 0.25)
    assert_allclose(output, row / scale * weight, rtol=2e-6)


def test_swiglu(random, tmp_path):
    gate, up, output = 4 * random.standard_normal((3, 17408), np.float32)
    Kernel(finished(KERNELS["qwen38_swiglu_f32_decode"], tmp_path)).launch(68, gate, up, output)
    assert_allclose(output, gate / (1 + np.exp(-gate.astype(np.float64))) * up, rtol=4e-6)
