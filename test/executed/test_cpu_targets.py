"""One source on every CPU target: the classic kernels, linked into a C program."""

import re

import pytest

from loomtest.classic import PROBLEMS, in_loom
from loomtest.linked import MACHINES, launch_linked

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
    disassembly = launch_linked(machine, in_loom(name), problem.grid, problem.arguments)
    problem.check()
    # Without an instruction for it, a fused multiply-add is a call.
    if machine.isa != "x86-64":
        assert re.search(VECTOR_ARITHMETIC[machine.triple.split("-")[0]], disassembly)
