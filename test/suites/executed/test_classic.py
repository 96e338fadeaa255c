"""The benchmark's classic kernels, in Loom and in HIP, against NumPy."""

import pytest

from loomtest import Kernel, run
from loomtest.classic import PROBLEMS, compile_hip, in_loom

pytestmark = pytest.mark.parametrize("name", PROBLEMS)


def test_loom(device, random, name):
    problem = PROBLEMS[name](random)
    run(device, in_loom(name), problem.grid, *problem.arguments)
    problem.check()


def test_hip(random, name):
    problem = PROBLEMS[name](random)
    Kernel(compile_hip(name, "gfx1151")).launch(problem.grid, *problem.arguments)
    problem.check()
