"""One source on every CPU target: the classic kernels, linked into a C program."""

import re

import numpy as np
import pytest

from loomtest import Program, corpus
from loomtest.classic import PROBLEMS, in_loom
from loomtest.formats import from_bf16, to_bf16
from loomtest.linked import MACHINES, can_run, launch_linked

#: Arithmetic on all lanes of a vector register.
VECTOR_ARITHMETIC = {
    "x86_64": r"\tv?(addps|mulps|fmadd\d+ps|paddd)\t",
    "aarch64": r"\t(fadd|fmul|fmla|add)\tv\d+\.4s",
    "riscv64": r"\tv(fadd|fmul|fmacc|fmadd|add)\.v[vf]\t",
}


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("name", ["saxpy", "reduction", "softmax", "gemm", "gemv"])
def test_classic_kernel(random, name, machine):
    problem, machine = PROBLEMS[name](random), MACHINES[machine]
    if not can_run(machine):
        pytest.skip("this CPU lacks the instructions")
    disassembly = launch_linked(machine, in_loom(name), problem.grid, problem.arguments)
    problem.check()
    # Each lane of saxpy has a vector of its own, of 16 bytes.
    if machine.isa == "x86-64-v4" and name != "saxpy":
        assert "%zmm" in disassembly
    # Without an instruction for it, a fused multiply-add is a call.
    if machine.isa != "x86-64":
        assert re.search(VECTOR_ARITHMETIC[machine.triple.split("-")[0]], disassembly)


@pytest.mark.parametrize("machine", ["native", "x86-64", "aarch64", "riscv64-v128"])
def test_shared_library(random, machine):
    """On plain x86-64 this kernel calls both libm and libgcc."""
    problem = PROBLEMS["gemv"](random)
    launch_linked(MACHINES[machine], in_loom("gemv"), *problem[:2], is_shared=True)
    problem.check()


@pytest.mark.parametrize("machine", ["native", "x86-64", "aarch64", "riscv64-v128"])
def test_bf16_needs_no_instruction_and_keeps_subnormals(random, machine):
    scale = np.repeat([1, 2.0**-130], 256)
    sample, velocity = to_bf16(random.standard_normal((2, 512)) * scale)
    step = from_bf16(to_bf16(from_bf16(to_bf16(np.array([-0.173]))) * from_bf16(velocity)))
    expected = to_bf16(from_bf16(sample) + step)
    euler = corpus.kernels()["krea2_euler"]
    program = Program(euler.sources, euler.root, {"krea2.euler.grid_x": 2, "krea2.euler.grid_y": 1})
    launch_linked(MACHINES[machine], program, 2, [512, -0.173, sample, velocity])
    np.testing.assert_array_equal(sample, expected)
