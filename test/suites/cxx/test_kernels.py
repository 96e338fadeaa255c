"""HIP kernels and kernels on the `loomcxx` headers, against NumPy."""

import math
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import Kernel, Program, run
from loomtest.benchmark.code import inspect
from loomtest.classic import PROBLEMS, compile_hip, imported
from loomtest.tools import compile_ours

SOURCES = Path(__file__).parent / "sources"


def hip(root, groups=(1, 1, 1), **config):
    counts = {f"workgroup_count.{axis}": count for axis, count in zip("xyz", groups, strict=True)}
    config = {f"{root}.{key}": value for key, value in (counts | config).items()}
    return Program((SOURCES / "kernels.hip",), root, config)


def loomcxx(root, config=None):
    return Program((SOURCES / "loomcxx.cpp",), root, config or {})


@pytest.mark.parametrize("name", PROBLEMS)
def test_classic(device, random, tmp_path, name):
    problem = PROBLEMS[name](random)
    run(device, imported(name, tmp_path), problem.grid, *problem.arguments)
    problem.check()


@pytest.mark.parametrize("name", PROBLEMS)
def test_classic_instructions_beside_clang(random, tmp_path, name):
    def executed(hsaco):
        problem = PROBLEMS[name](random)
        counts = Kernel(hsaco).launch(problem.grid, *problem.arguments).by_kind
        return sum(count for kind, count in counts.items() if kind not in ("wait", "delay"))

    ours, theirs = compile_ours(imported(name, tmp_path)), compile_hip(name, "gfx1151")
    ratio = executed(ours) / executed(theirs)
    static = inspect(ours).instructions / inspect(theirs).instructions
    print(f"{name}: {ratio:.3f} executed, {static:.3f} in the code")
    assert ratio <= 1.05


def test_layer_norm(device, random):
    x = (random.standard_normal((3, 300)) + 1).astype(np.float16)
    y = np.zeros(x.shape, np.uint16)
    run(device, hip("layer_norm", (3, 1, 1)), 3, x, y, 300, 0.125)
    x = x.astype(np.float64)
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 0.125)
    assert_allclose((y.astype(np.uint32) << 16).view(np.float32), expected, 0.005, 1e-5)


def test_matmul_keeps_its_array_in_registers(device, random):
    a, b, c = (random.standard_normal((21, 21), np.float32) for _ in range(3))
    program = hip("matmul", (2, 3, 1))
    run(device, program, (2, 3, 1), a, b, c, 21)
    assert_allclose(c, a @ b, atol=1e-4)
    assert Kernel(compile_ours(program)).metadata[".private_segment_fixed_size"] == 0


def test_histogram(device, random):
    data = random.integers(0, 250, 333, np.uint8)
    bins, total, most = np.zeros(17, np.uint32), np.zeros(1, np.float32), np.full(1, -999, np.int32)
    program = hip("histogram", (2, 1, 1), workgroup_bytes=64)
    run(device, program, 2, data, data.size, bins, total, most)
    assert_array_equal(bins, [*np.bincount(data >> 4, minlength=16), 33])
    assert (total[0], most[0]) == (data.sum(), int(data.max()) - 300)


def test_records(device, random):
    fields = [("position", "3f4"), ("mass", "f4"), ("charge", "2f2"), ("is_fixed", "?")]
    before = np.zeros(32, np.dtype(fields, align=True))
    for name in ("position", "mass", "charge"):
        before[name] = random.uniform(1, 2, before[name].shape)
    before["is_fixed"] = random.random(32) < 0.3
    after, pushes = before.copy(), random.standard_normal((32, 4), np.float32)
    run(device, hip("move"), 1, after.view(np.uint8), pushes, 0.5)
    moves = ~before["is_fixed"][:, None]
    change = 0.5 * (2 * pushes[:, :3] + [0, -9.5, 0.25]) / before["mass"][:, None]
    assert_allclose(after["position"], before["position"] + moves * change, atol=1e-5)
    factor = np.where(moves, np.maximum(2 * pushes[:, 3:], 0), 1).astype(np.float16)
    assert_array_equal(after["charge"], before["charge"] * factor)


def test_shuffles_and_votes(device, random):
    x, out = random.integers(-999, 999, 64, np.int32), np.zeros((9, 64), np.int32)
    run(device, hip("lanes"), 1, x, out)
    lane = np.arange(64)
    reversed_bits = [int(f"{int(it) & 0xFFFFFFFF:032b}"[::-1], 2) for it in x]
    expected = [
        x.reshape(-1, 16).cumsum(1).ravel(),
        x[lane ^ 5],
        x[np.where(lane % 8 < 5, lane + 3, lane)],
        x[lane // 4 * 4 + 1],
        (x & 1).reshape(-1, 32).sum(1).repeat(32),
        np.full(64, (x > 0).sum()),
        np.where(lane % 16 >= 2, x[lane - 2], -1),
        x[lane ^ 3],
        np.array(reversed_bits, np.uint32).view(np.int32),
    ]
    assert_array_equal(out, expected)


def test_math_functions(device, random):
    x, out = random.standard_normal(32, np.float32), np.zeros((11, 32), np.float32)
    run(device, hip("functions"), 1, x, out)
    x = x.astype(np.float64)
    expected = [np.exp(x), np.exp(x), np.tanh(x), [math.erf(it) for it in x], np.log(abs(x))]
    expected += [abs(x) ** 1.5, np.sin(x), np.cos(x), x * x + 1, np.arctan2(x, 2), x]
    assert_allclose(out, expected, 1e-5, 1e-6)


def test_fragments(device, random):
    a, b = (random.standard_normal((16, 48)).astype(np.float16) for _ in range(2))
    c = np.zeros((16, 16), np.float32)
    run(device, loomcxx("product"), 1, a, b, c, 48)
    assert_allclose(c, a.astype(np.float64) @ b.T, atol=1e-4)


def test_collectives_views_and_atomics(device, random):
    x, out = random.integers(-99999, 99999, 64, np.int32), np.zeros((8, 64), np.int32)
    run(device, loomcxx("collectives"), 1, x, out)
    waves, lane = x.reshape(2, 32), np.arange(64)
    expected = [
        np.full(64, x.max()),
        (waves.cumsum(1) - waves).ravel(),
        np.where(lane % 32 < 31, np.roll(x, -1), -1),
        (waves[:, 3] + [0, 1]).repeat(32),
        x[::-1],
        [x[0::2].sum(), x[1::2].sum(), *[0] * 62],
        x,
        x.view(np.int8).reshape(64, 4) @ np.array([1, 2, 3, 200]) + 5,
    ]
    assert_array_equal(out, expected)


def test_configuration_templates_and_small_floats(random):
    x = random.standard_normal((32, 4), np.float32)
    small, out = np.zeros(32, np.uint8), np.zeros((2, 32), np.float32)
    run("cpu", loomcxx("numbers.v1", {"numbers.scale": 0.5}), 1, x, small, out)
    sums = np.where(x > 0, np.sqrt(abs(x)), x).sum(1) + 8
    assert_allclose(out[0], 0.5 * 2 ** (sums / 8), 1e-5)
    assert_allclose(out[1], np.clip(200 * x.ravel()[:32], -448, 448), 1 / 16)
