"""The extension in one process with libraries that have an LLVM of their own.

Both orders of import get a process.
"""

import sys

import pytest

from loomtest import ROOT
from loomtest.tools import execute

LOOM = f"""
import numpy as np
from pathlib import Path
from loom_compiler import Module

def use_loom():
    text = Path({str(ROOT / "docs/examples/axpy.loom")!r}).read_text()
    module = Module(text + f"// {{next(turns)}}")
    for device in ("cpu", "emulator"):
        x, y = np.ones((2, 4), np.float32)
        module.load(device=device, cache=False)[4](4, 2.0, x, y)
        assert list(y) == [3] * 4
    print("loom")

turns = iter(range(9))
"""
TRITON = """
def use_other():
    import triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget

    globals()["tl"] = tl

    @triton.jit
    def double(data, WIDTH: tl.constexpr):
        at = data + tl.arange(0, WIDTH)
        tl.store(at, 2 * tl.load(at))

    source = triton.compiler.ASTSource(
        double, {"data": "*fp32", "WIDTH": "constexpr"}, {"WIDTH": 64 << next(turns)}
    )
    code = triton.compile(source, target=GPUTarget("hip", "gfx1151", 32))
    assert "s_endpgm" in code.asm["amdgcn"]
    print("other")
"""
IREE = """
def use_other():
    from iree.compiler import ir

    with ir.Context():
        assert ir.Module.parse("func.func private @f(i32)").operation.verify()
    print("other")
"""


@pytest.mark.parametrize("order", ["loom other loom other", "other loom other loom"])
@pytest.mark.parametrize("use", [TRITON, IREE], ids=["triton", "iree"])
def test_both_compile_in_turn(use, order, tmp_path, monkeypatch):
    script = tmp_path / "script.py"
    script.write_text(LOOM + use + "".join(f"use_{it}()\n" for it in order.split()))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    assert execute(sys.executable, script).split() == order.split()
