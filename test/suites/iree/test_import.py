"""IREE's dispatches, imported and run where IREE's host code would run them, against NumPy."""

import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loom_compiler import Error, Module
from loom_compiler.iree import import_dispatches
from loomtest import ROOT, tool
from loomtest.iree_host import Host
from loomtest.iree_tools import CPU, compile_program, hip
from loomtest.tools import scratch_folder

LOWERED = Path(__file__).parent / "inputs/lowered.mlir"
TYPES = {"f32": np.float32, "f16": np.float16, "i32": np.int32, "i8": np.int8}


@pytest.fixture(autouse=True)
def tools_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", str(tool("loom-opt").parent), prepend=":")


@dataclass(frozen=True)
class Case:
    """A type is spelled as `?7x5xf32`, where the first extent is dynamic and will be 7."""

    inputs: str
    result: str
    body: str
    reference: object
    processor: str = "gfx1151"
    stage: str = "executable-sources"

    def program(self):
        types = [spelled(it) for it in self.inputs.split()]
        parameters = ", ".join(f"%{name}: {ty}" for name, ty in zip("abc", types, strict=False))
        *extents, element = self.result.split("x")
        lines, dynamic = [], []
        for extent in (it for it in extents if it.startswith("?")):
            name, ty, axis = self.find(extent)
            dynamic.append(f"%d{len(dynamic)}")
            lines.append(f"{dynamic[-1]}_axis = arith.constant {axis} : index")
            lines.append(f"{dynamic[-1]} = tensor.dim %{name}, {dynamic[-1]}_axis : {ty}")
        result = spelled(self.result)
        body = self.body.replace("!a", types[0]).replace("!b", types[-1]).replace("!r", result)
        return f"""func.func @main({parameters}) -> {result} {{
            {" ".join(lines)}
            %empty = tensor.empty({", ".join(dynamic)}) : {result}
            %zero = arith.constant {"0.0" if element[0] == "f" else "0"} : {element}
            %zeros = linalg.fill ins(%zero : {element}) outs(%empty : {result}) -> {result}
            {body}
            return %r : {result}
        }}"""

    def find(self, extent):
        for name, ty in zip("abc", self.inputs.split(), strict=False):
            if extent in ty.split("x"):
                return name, spelled(ty), ty.split("x").index(extent)


def spelled(ty):
    return f"tensor<{'x'.join('?' if it[0] == '?' else it for it in ty.split('x'))}>"


def sample(ty, random):
    *extents, element = ty.replace("?", "").split("x")
    values = random.standard_normal(list(map(int, extents)))
    return (values * (30 if element[0] == "i" else 1)).astype(TYPES[element])


def softmax(x):
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def convolution(image, weights):
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), axis=(1, 2))
    return np.einsum("nhwcij,ijcf->nhwf", windows, weights)


def two(op, rest=""):
    return f"%r = linalg.{op} {rest} ins(%a, %b : !a, !b) outs(%zeros : !r) -> !r"


GATE = "%t = math.tanh %a : !a  %r = arith.mulf %t, %b : !r"
SOFTMAX = "%r = linalg.softmax dimension(1) ins(%a : !a) outs(%empty : !r) -> !r"
SUM = "%r = linalg.reduce { arith.addf } ins(%a : !a) outs(%zeros : !r) dimensions = [1]"
TRANSPOSE = "%r = linalg.transpose ins(%a : !a) outs(%empty : !r) permutation = [1, 0]"
CHAIN = """%p = linalg.matmul ins(%a, %b : !a, !b) outs(%zeros : !r) -> !r
    %r = linalg.softmax dimension(1) ins(%p : !r) outs(%empty : !r) -> !r"""
ATTENTION = """%scale = arith.constant 0.25 : f32
    %r = iree_linalg_ext.attention <indexing_maps = [
        affine_map<(b, m, k, l, n) -> (b, m, k)>, affine_map<(b, m, k, l, n) -> (b, l, k)>,
        affine_map<(b, m, k, l, n) -> (b, l, n)>, affine_map<(b, m, k, l, n) -> ()>,
        affine_map<(b, m, k, l, n) -> (b, m, n)>]>
      ins(%a, %b, %c, %scale : !a, !a, !a, f32) outs(%empty : !r) {
    ^bb0(%score: f32):
      iree_linalg_ext.yield %score : f32
    } -> !r"""
TABLE = "%k = arith.constant dense<[[1., 2.], [3., 5.]]> : !a  %r = arith.mulf %a, %k : !r"
MATMUL = two("matmul")
CASES = {
    "elementwise": Case("9x64xf32 9x64xf32", "9x64xf32", GATE, lambda a, b: np.tanh(a) * b),
    "dynamic elementwise": Case(
        "?7x?45xf32 ?7x?45xf32", "?7x?45xf32", GATE, lambda a, b: np.tanh(a) * b
    ),
    "softmax": Case(
        "12x256xf32", "12x256xf32", SOFTMAX, softmax, stage="executable-configurations"
    ),
    "dynamic softmax": Case("?5x?77xf32", "?5x?77xf32", SOFTMAX, softmax),
    "softmax in waves of 64": Case("3x100xf32", "3x100xf32", SOFTMAX, softmax, "gfx942"),
    "matmul": Case("33x20xf32 20x47xf32", "33x47xf32", MATMUL, np.matmul),
    "dynamic matmul": Case("?13x?21xf32 ?21x?35xf32", "?13x?35xf32", MATMUL, np.matmul),
    "wmma": Case("64x64xf16 64x64xf16", "64x64xf32", MATMUL, np.matmul),
    "padded wmma": Case("50x70xf16 70x90xf16", "50x90xf32", MATMUL, np.matmul),
    "wmma of gfx12": Case("32x64xf16 64x32xf16", "32x32xf32", MATMUL, np.matmul, "gfx1201"),
    "mfma": Case("64x64xf16 64x64xf16", "64x64xf32", MATMUL, np.matmul, "gfx942"),
    "integer matmul": Case("32x64xi8 64x32xi8", "32x32xi32", MATMUL, np.matmul),
    "batch matmul": Case("3x8x12xf32 3x12x16xf32", "3x8x16xf32", two("batch_matmul"), np.matmul),
    "matvec": Case("6x512xf32 512xf32", "6xf32", two("matvec"), np.matmul),
    "row sums": Case("?6x1000xf32", "?6xf32", SUM, lambda a: a.sum(axis=1)),
    "transpose": Case("64x96xf32", "96x64xf32", TRANSPOSE, np.transpose),
    "convolution": Case(
        "1x8x8x4xf32 3x3x4x8xf32", "1x6x6x8xf32", two("conv_2d_nhwc_hwcf"), convolution
    ),
    "constants": Case("2x2xf32", "2x2xf32", TABLE, lambda a: a * [[1, 2], [3, 5]]),
    "attention": Case(
        "2x32x16xf32 " * 3, "2x32x16xf32", ATTENTION, lambda q, k, v: softmax(q @ k.mT / 4) @ v
    ),
    "two dispatches": Case("8x16xf32 16x32xf32", "8x32xf32", CHAIN, lambda a, b: softmax(a @ b)),
}


@cache
def imported(name):
    case = CASES[name]
    with scratch_folder() as folder:
        flags = *hip(case.processor), f"--compile-to={case.stage}"
        text = compile_program(case.program(), folder, *flags).read_text()
    return text, Module(import_dispatches(text))


@pytest.mark.parametrize("name", CASES)
def test_a_program_gives_numpys_result(name, device, random):
    case, (text, kernels) = CASES[name], imported(name)

    def launch(kernel, workload, arguments):
        kernels.run(kernel, *arguments, workload=workload, device=device, target=case.processor)

    inputs = [sample(ty, random) for ty in case.inputs.split()]
    [result] = Host(text, launch).call("main", inputs)
    expected = case.reference(*(it.astype(np.float64) for it in inputs))
    result = result.view(TYPES[case.result.split("x")[-1]])[: expected.size]
    assert_allclose(result.reshape(expected.shape), expected, rtol=2e-5, atol=2e-5)


def test_a_dispatch_that_is_on_memrefs_already(device):
    text = import_dispatches(LOWERED)
    assert "launch(%binding0: buffer, %binding1: buffer, %constant0: i32)" in text
    numbers, out = np.arange(64, dtype=np.float32), np.zeros(16, np.float32)
    Module(text).run("rows", numbers, out, 8, workload=[3], device=device)
    assert_array_equal(out[2:14].reshape(3, 4), 2 * numbers[16:28].reshape(3, 4))
    assert not out[:2].any() and not out[14:].any()
    # With no `count` region, the workload is the grid.
    Module(text).run("number", out, workload=[2, 1, 1], device=device)
    assert list(out[:2]) == [2, 2]
    assert "@rows" not in import_dispatches(LOWERED, kernel="number")


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("arith.addf %x, %x", "arith.addf %x, %y", "%y", "use of undeclared SSA value"),
        (
            "%c0 = ",
            "%s = util.null : !util.buffer  %c0 = ",
            "%s =",
            "cannot import this `util.null`",
        ),
        ("%c0 = ", 'gpu.printf "%y"  %c0 = ', "printf", "cannot raise `gpu.printf`"),
        (
            "workgroup_size = [4 : index, 1 : index, 1 : index]",
            "",
            "func @rows",
            "no `workgroup_size`",
        ),
        ("func.func @rows", "func.func @other", "public @rows", "`@rows` has no `func.func`"),
    ],
)
def test_a_refusal_has_the_line_of_the_input(old, new, line, message, tmp_path):
    text, file = LOWERED.read_text().replace(old, new, 1).replace(" <>", ""), tmp_path / "in.mlir"
    file.write_text(text)
    with pytest.raises(Error, match=message) as raised:
        import_dispatches(file)
    first = raised.value.diagnostics[0]
    assert (first.file, first.line) == (str(file), text.count("\n", 0, text.index(line)) + 1)


def test_the_command_says_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"), prepend=":")
    program = CASES["elementwise"].program()
    for_cpu = compile_program(program, tmp_path, *CPU, "--compile-to=executable-sources")
    for arguments, message in [
        ([tmp_path / "none.mlir"], "error: cannot read"),
        ([tmp_path / "program.mlir"], "program.mlir: error: it has no `hal.executable`"),
        ([for_cpu], "error: a dispatch on tensors must be for an AMD GPU"),
        ([LOWERED, "--kernel=k"], "has no dispatch `k`; it has rows, number"),
    ]:
        command = [sys.executable, "-m", "loom_compiler.iree", "-o", tmp_path / "out", *arguments]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert result.returncode == 1 and message in result.stderr
        assert not (tmp_path / "out").exists()
