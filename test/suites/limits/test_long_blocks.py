"""Very long blocks are cut and crowded ones are thinned. Both compile in seconds, and are right."""

import operator
import resource

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loomtest import run
from loomtest.long_blocks import LANES, crowd, crowd_steps, products

#: A few times what an unoptimized build takes, and less than LLVM alone would.
CPU_SECONDS = 15


@pytest.fixture(autouse=True)
def takes_seconds():
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    yield
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before < CPU_SECONDS


@pytest.mark.parametrize("machine, count", [("emulator", 1024), ("cpu", 128)])
def test_unrolled_matrix_ops(random, machine, count):
    a, b = random.integers(-4, 5, (2, 16, 16 * count)).astype(np.float16)
    b, c = b.reshape(-1, 16), np.zeros((16, 16), np.float32)
    run(machine, products(count), 1, a, b, c)
    assert_array_equal(c, a.astype(np.float32) @ b.astype(np.float32))


@pytest.mark.parametrize(
    "machine, count, is_shared",
    [
        ("emulator", 2000, False),
        ("emulator", 2000, True),
        ("emulator", 10_000, False),
        ("gfx942", 5000, False),
        ("gfx1201", 5000, True),
        ("cpu", 9000, False),
    ],
)
def test_many_live_values(random, machine, count, is_shared):
    """It subtracts where the benchmark multiplies, since products would lose a wrong value."""
    words = random.integers(-(2**31), 2**31, LANES, np.int32)
    x = np.full(LANES, words[0]) if is_shared else words
    ops = {"xori": operator.xor, "addi": operator.add, "subi": operator.sub}
    values = [x + x]
    for op, other in crowd_steps(count, "subi"):
        values.append(ops[op](values[-1], x if other is None else values[other]))
    out = np.zeros(LANES, np.int32)
    run(machine, crowd(count, "subi", "%c0" if is_shared else "%lane"), 1, words, out)
    assert_array_equal(out, values[-1] + x)
