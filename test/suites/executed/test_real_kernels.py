"""Kernels of the corpus on random data, against NumPy."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import Program, corpus, run
from loomtest.formats import from_bf16, to_bf16


def configured(name, config=None):
    program = corpus.kernels()[name]
    return Program(program.sources, program.root, config or program.config)


def test_add_f32_stops_at_the_count(device, random):
    sample = random.standard_normal(768, np.float32)
    expected = sample.copy()
    expected[:700] += np.float32(0.37)
    run(device, configured("add_f32", {"add.grid": 3}), 3, 700, 0.37, sample)
    assert_array_equal(sample, expected)


def test_euler_rounds_each_step_to_bf16(device, random):
    sample, velocity = to_bf16(random.standard_normal((2, 512)))
    step = from_bf16(to_bf16(from_bf16(to_bf16(np.array([-0.173]))) * from_bf16(velocity)))
    expected = np.where(np.arange(512) < 300, to_bf16(from_bf16(sample) + step), sample)
    program = configured("krea2_euler", {"krea2.euler.grid_x": 2, "krea2.euler.grid_y": 1})
    run(device, program, 2, 300, -0.173, sample, velocity)
    assert_array_equal(sample, expected)


def rmsnorm(row, weight, epsilon):
    return row / np.sqrt(np.mean(row.astype(np.float64) ** 2) + epsilon) * weight


def test_rmsnorm(device, random):
    row, weight, output = random.standard_normal((3, 5120), np.float32)
    run(device, configured("qwen38_rmsnorm_f32_decode"), 1, 0.25, row, weight, output)
    assert_allclose(output, rmsnorm(row, weight, 0.25), rtol=2e-6)


def test_rmsnorm_of_the_row_that_a_control_word_names(device, random):
    rows = random.standard_normal((5, 5120), np.float32)
    weight, output = random.standard_normal((2, 5120), np.float32)
    control = np.array([4, 0], np.int32)
    program = configured("qwen38_rmsnorm_f32_prefill_last")
    run(device, program, 1, control, 1e-6, rows, weight, output)
    assert_allclose(output, rmsnorm(rows[3], weight, 1e-6), rtol=2e-6)


def test_residual_add(device, random):
    left, right, output = random.standard_normal((3, 5120), np.float32)
    run(device, configured("qwen38_residual_add_f32_decode"), 5, left, right, output)
    assert_array_equal(output, left + right)


def test_swiglu(device, random):
    gate, up, output = 4 * random.standard_normal((3, 17408), np.float32)
    run(device, configured("qwen38_swiglu_f32_decode"), 68, gate, up, output)
    assert_allclose(output, gate / (1 + np.exp(-gate.astype(np.float64))) * up, rtol=4e-6)
