"""Staged matrix products of our own: their results, and their loops beside upstream's."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from loomtest import Kernel, compile_ours, compile_peer
from loomtest.benchmark.code import in_loops, inspect, instructions
from loomtest.benchmark.families import GEMMS, loop_of
from loomtest.gemms import Gemm

FAMILIES = [("gfx1151", 32), ("gfx1151", 64), ("gfx1201", 32), ("gfx1201", 64), ("gfx942", 64)]


def checked(gemm, random, **choices):
    """Its code, which has given NumPy's result with the waves in both orders."""
    config = {f"loom.compiler.{key}": value for key, value in choices.items()}
    hsaco, (m, n, k) = compile_ours(gemm.program(**config), gemm.processor), gemm.shape
    a, b = (random.standard_normal(it).astype(np.float16) for it in ((m, k), (k, n)))
    for backwards in (False, True):
        c = np.zeros((m, n), np.float32)
        stored = b if gemm.is_strided else b.T.copy()
        Kernel(hsaco).launch(gemm.grid, a, stored, c, backwards=backwards)
        assert_allclose(c, a.astype(np.float64) @ b, atol=1e-4)
    return hsaco


def count(hsaco, *words):
    return sum(any(word in each.mnemonic for word in words) for each in instructions(hsaco))


@pytest.mark.parametrize("name", [it for it in GEMMS if "gfx9" in it])
def test_mfma_loops_copy_nothing_and_are_no_larger_than_upstreams(name):
    program, target = GEMMS[name].program(), GEMMS[name].processor
    ours, theirs = (loop_of(it(program, target)) for it in (compile_ours, compile_peer))
    assert (ours.copies, ours.spills) == (0, 0)
    assert ours.instructions <= theirs.instructions and ours.registers <= theirs.registers


@pytest.mark.parametrize(("processor", "wave"), FAMILIES)
def test_strided_factors_are_read_in_words_where_the_banks_are_the_bound(random, processor, wave):
    gemm = Gemm(processor, wave, (32, 32), (64, 128, 96), is_strided=True)
    assert count(checked(gemm, random), "v_perm_b32") > 0


def test_strided_factors_are_not_transposed_where_the_products_are_the_bound():
    gemm = Gemm("gfx1151", 32, (64, 64), is_strided=True)
    assert count(compile_ours(gemm.program()), "v_perm_b32") == 0


def test_the_halves_of_a_wave_share_factors_only_where_the_banks_are_the_bound(random):
    small, large = (Gemm("gfx1151", 64, it, (256, 128, 64)) for it in ((32, 32), (128, 64)))
    assert count(checked(small, random), "permlane64") > 0
    assert count(checked(large, random), "permlane64") == 0


@pytest.mark.parametrize("is_strided", [False, True])
@pytest.mark.parametrize(("processor", "wave"), FAMILIES[::2])
@pytest.mark.parametrize("pitch", ["padded", "swizzled"])
def test_all_arrangements_together(random, processor, wave, pitch, is_strided):
    gemm = Gemm(processor, wave, (32, 32), (192, 128, 160), padding=0, is_strided=is_strided)
    hsaco = checked(gemm, random, pitch=pitch, buffers=2, band=2)
    plain = compile_ours(gemm.program(), processor)
    ours, written = (
        sum("s_barrier" in it.mnemonic for it in in_loops(instructions(code)))
        for code in (hsaco, plain)
    )
    assert 0 < 2 * ours == written
    rows = 64 + (32 if is_strided else 64)
    assert inspect(hsaco).lds == 2 * (inspect(plain).lds + 16 * rows * (pitch == "padded"))


def test_another_pitch_gains_what_the_authors_padding_does():
    gemm = Gemm("gfx1151", 32, (32, 32), (1024, 1024, 256), padding=0)
    padded = replace(gemm, padding=8).launch
    best, plain = padded.estimate().ms, gemm.launch.estimate().ms
    assert plain > 1.2 * best
    for pitch in ("padded", "swizzled"):
        flag = f"--config=loom.compiler.pitch={pitch}"
        assert gemm.launch.estimate(flag).ms < 1.05 * best
        assert compile_ours(padded.program, "gfx1151", flag) == compile_ours(padded.program)
