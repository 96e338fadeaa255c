"""Shuffle, reduction, atomic and quantized kernels of our own on each family, against NumPy."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import Program, run

KERNELS = Path(__file__).with_name("families")
CONFIGURATIONS = [("gfx1151", 32), ("gfx1151", 64), ("gfx1201", 32), ("gfx942", 64)]
pytestmark = pytest.mark.parametrize(("target", "wave"), CONFIGURATIONS)


@pytest.fixture
def launch(device, target, wave):
    def launch(name, grid, *values):
        record = f"amdgpu.target<{target}> @target {{subgroup_size = {wave}}}"
        text = (KERNELS / f"{name}.loom").read_text().replace("target.decl @target", record)
        run(device, Program.of(text, name), grid, *values, target=target)

    return launch


def test_shuffles(launch, random, wave):
    values = random.integers(-1000, 1000, (128 // wave, wave), np.int32)
    results = np.zeros((4, *values.shape), np.int32)
    launch("shuffles", 1, values, results)
    lane = np.arange(wave)
    assert_array_equal(results[0], values[:, lane ^ 5])
    assert_array_equal(results[1], values[:, lane ^ wave // 2])
    assert_array_equal(results[2], values[:, np.full(wave, 19)])
    assert_array_equal(results[3], np.cumsum(values, axis=1))


def test_reductions_in_a_loop(launch, random, wave):
    values = random.standard_normal((2, 3, 192), np.float32)
    sums, peaks = np.zeros_like(values), np.zeros_like(values)
    launch("reductions", 2, 3, values, sums, peaks)
    assert_allclose(sums, np.repeat(values.sum(axis=2, keepdims=True), 192, axis=2), atol=2e-5)
    assert_array_equal(peaks.ravel(), np.repeat(values.reshape(-1, wave).max(axis=1), wave))


def test_a_reduction_that_only_one_lane_uses(launch, random, wave):
    values, sums = random.standard_normal((128 // wave, wave), np.float32), np.zeros(4, np.float32)
    launch("first_lane_sum", 1, values, sums)
    assert_allclose(sums[: len(values)], values.sum(axis=1), atol=1e-5)


def test_atomics(launch, random, wave):
    values = random.integers(0, 1000, 384, np.int32)
    bins, tickets = random.integers(0, 9, 18, np.int32), np.zeros(384, np.int32)
    total, before = np.array([0.5], np.float32), bins.copy()
    launch("atomics", 3, values, bins, tickets, total)
    assert_array_equal(bins[:16], before[:16] + np.bincount(values % 16, minlength=16))
    assert bins[16] == values.max()
    assert_array_equal(np.sort(tickets), before[17] + np.arange(384))
    assert total[0] == 0.5 + values.sum()


def test_q8_0_blocks_that_are_not_aligned_to_words(launch, random, wave):
    block = np.dtype([("scale", np.float16), ("codes", np.int8, 32)])
    weights, inputs = np.zeros((64, 3), block), random.integers(-128, 128, (3, 32), np.int8)
    weights["scale"] = random.standard_normal((64, 3))
    weights["codes"] = random.integers(-128, 128, (64, 3, 32))
    results = np.zeros(64, np.float32)
    launch("q8_rows", 1, weights.view(np.uint8), inputs, results)
    dots = (weights["codes"].astype(np.int64) * inputs).sum(axis=2)
    assert_allclose(results, (dots * weights["scale"].astype(np.float64)).sum(axis=1), atol=0.05)


def test_four_bit_codes_become_f16(launch, random, wave):
    codes = random.integers(0, 16, (64, 8), np.uint8)
    scales = random.standard_normal(64).astype(np.float16)
    results = np.zeros((64, 8), np.float16)
    launch("q4_decode", 1, codes[:, :4] | codes[:, 4:] << 4, scales, results)
    assert_array_equal(results, ((codes - np.float32(8)) * scales[:, None]).astype(np.float16))
