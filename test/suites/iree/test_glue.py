"""`--format=iree-mlir`: IREE compiles the glue, and runs that for the CPU."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import ROOT, Kernel, ToolError, tool
from loomtest.iree_tools import CPU, call, compile_program, hip
from loomtest.tools import execute

AXPY = ROOT / "docs/examples/axpy.loom"
PROGRAM = (ROOT / "docs/examples/iree/program.mlir").read_text()
KERNELS = Path(__file__).parent / "inputs/kernels.loom"
WIDE = "--iree-input-demote-f64-to-f32=false"
#: Passes one tensor three times, and then two that IREE takes for one.
ALIASED = """
!t = tensor<?xf16>
util.func public @aliased(%x: !t, %n: index) -> (!t, !t, !t, !t) {
  %y = arith.addf %x, %x : !t
  %same:2 = util.call @rotate(%y, %y, %y) : (!t, !t, !t) -> (!t, !t)
  %one = tensor.empty(%n) : !t
  %other = tensor.empty(%n) : !t
  %new:2 = util.call @rotate(%x, %one, %other) : (!t, !t, !t) -> (!t, !t)
  util.return %same#0, %same#1, %new#0, %new#1 : !t, !t, !t, !t
}
"""
IN_PLACE = """
!t = tensor<?xf32>
util.func public @main(%x: !t, %n: index, %a: f32) -> !t {
  %y = arith.addf %x, %x : !t
  %sum = util.call @axpy(%n, %n, %a, %x, %y) : (index, index, f32, !t, !t) -> !t
  util.return %sum : !t
}
"""
#: The workload, and the scalars in their order. 15872 is the `f16` 1.5.
USUAL = {"layers": 3, "is_wide": 1, "byte": -5, "wide": -(1 << 40) - 3, "half": 15872, "step": 10}


def glue(source, target, *flags):
    return execute(tool("loom-compile"), source, f"--target={target}", "--format=iree-mlir", *flags)


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """Two files of glue in one program."""
    text = glue(KERNELS, "cpu") + glue(AXPY, "cpu") + PROGRAM + ALIASED
    return compile_program(text, tmp_path_factory.mktemp("iree"), *CPU, WIDE)


def mixed(module, device="local-task", **changes):
    layers, is_wide, byte, wide, half, step = map(str, (USUAL | changes).values())
    inputs, out = np.arange(0, 8000, 1000, dtype=np.int32), np.full(4 * 2 * 3 * 8, -1, np.int32)
    arguments = [layers, is_wide, byte, inputs, wide, out, half, step, np.zeros(2)]
    return call(module, "mixed", arguments, 2, device)


def test_a_kernel_runs_between_irees_own_dispatches(kernels, random):
    x, y = random.standard_normal((2, 100_003), np.float32)
    [result] = call(kernels, "main", [x, y], 1)
    # The last sum reads `y` again, which the kernel must not have overwritten.
    assert_allclose(result, 2 * x * x + y + y, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("layers", "is_wide", "columns"), [(3, 1, 3), (1, 1, 2), (4, 0, 1), (0, 1, 1)]
)
def test_arguments_and_grids(kernels, layers, is_wide, columns):
    out, sums = mixed(kernels, layers=layers, is_wide=is_wide)
    z, y, x, lane = np.indices((4, 2, 3, 8))
    expected = np.where(
        (z < layers) & (x < columns), 1000 * (7 - lane) - 5 + 100 * z + 10 * y + x, -1
    )
    assert_array_equal(out, expected.ravel())
    assert list(sums) == ([USUAL["wide"], 1.5] if layers else [0, 0])


# IREE's `local-task` now and then hangs on its way out of a failed call.
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layers": 5}, r"range\(%layers, 0, 4\) does not"),
        ({"step": 3}, r"mul\(%step, 2\) does not"),
    ],
)
def test_a_broken_promise_fails_the_call(kernels, change, message):
    with pytest.raises(ToolError, match=f"'@mixed': {message} hold"):
        mixed(kernels, "local-sync", **change)


def test_a_failed_assertion_fails_the_call(kernels):
    cell = np.zeros(1, np.int32)
    assert call(kernels, "insist", ["1", cell], 1) == [1]
    with pytest.raises(ToolError, match="INTERNAL"):
        call(kernels, "insist", ["0", cell], 1, "local-sync")


def test_each_argument_is_a_tensor_of_its_own(kernels):
    first, second, one, other = call(kernels, "aliased", [np.array([1, 2], np.float16), "2"], 4)
    assert (list(first), list(second), one[1], other[0]) == ([2, 2], [4, 4], 1, 2)


def test_a_tensor_that_nothing_else_needs_is_not_copied(tmp_path):
    text = glue(AXPY, "cpu") + IN_PLACE
    lowered = compile_program(text, tmp_path, *CPU, "--compile-to=stream").read_text()
    main = lowered[lowered.index("@main(") :]
    assert "stream.cmd.dispatch" in main and "stream.cmd.copy" not in main


@pytest.mark.parametrize("driver", ["local-task", "local-sync"])
def test_subnormal_numbers_are_kept(kernels, driver):
    x, y = np.array([[1e-40, 2e-38], [0, 0]], np.float32)
    [result] = call(kernels, "axpy", ["2", "2", "0.25", x, y], 1, driver)
    assert result.all()
    assert_array_equal(result, x / 4)


@pytest.mark.parametrize(
    ("workload", "message"),
    [
        ((7, 0, 1), "its launch region divides by zero"),
        ((-(1 << 31), -1, 1), "a division of its launch region overflows"),
        ((1, 1, 65536), "the workgroup count in y is outside 0 to 65535"),
        ((1 << 17, 1, 1 << 15), "the number of workgroups is outside 0 to 2147483647"),
    ],
)
def test_a_grid_that_iree_cannot_run_fails_the_call(kernels, workload, message):
    cell = np.zeros(1, np.int32)
    assert call(kernels, "divided", ["-7", "-2", "5", cell], 1) == [15]
    with pytest.raises(ToolError, match=f"'@divided': {message}"):
        call(kernels, "divided", [*map(str, workload), cell], 1, "local-sync")


@pytest.mark.parametrize(
    ("change", "given"),
    [
        ("demote-f64-to-f32", "f32"),
        ("demote-f32-to-f16", "f16"),
        ("promote-f16-to-f32", "f32"),
        ("promote-bf16-to-f32", "f32"),
    ],
)
def test_tensors_whose_type_iree_changes_fail_the_call(change, given, tmp_path):
    ty = change.split("-")[1]
    copying = f"""%start = index.constant 0 : offset
  %cells = buffer.view %out[%start] : buffer -> view<2x{ty}>
  %first = view.load %cells[0] : view<2x{ty}> -> {ty}
  view.store %first, %cells[1] : {ty}, view<2x{ty}>"""
    (tmp_path / "k.loom").write_text(kernel_with(more=copying))
    text = glue(tmp_path / "k.loom", "cpu")
    module = compile_program(text, tmp_path, *CPU, f"--iree-input-{change}")
    with pytest.raises(ToolError, match=f"its tensors of {ty} need --iree-input-{change}=false"):
        call(module, "k", [f"4x{given}=0"], 1, "local-sync")


@pytest.mark.parametrize(("ours", "theirs"), [("aarch64", "aarch64"), ("riscv64-v", "riscv64")])
def test_other_instruction_sets_link(ours, theirs, tmp_path):
    flags = [*CPU[:2], f"--iree-llvmcpu-target-triple={theirs}-linux-gnu"]
    if theirs == "riscv64":
        features = "--iree-llvmcpu-target-cpu-features=+m,+a,+f,+d,+c,+v"
        flags += ["--iree-llvmcpu-target-abi=lp64d", features]
    assert compile_program(glue(AXPY, f"cpu:{ours}"), tmp_path, *flags).stat().st_size


@pytest.mark.parametrize("processor", ["gfx1151", "gfx942"])
def test_hip_gets_the_arguments_where_the_code_reads_them(processor, random, tmp_path):
    text = glue(AXPY, processor)
    hsaco = bytes.fromhex(re.search(r'dense<"0x(\w+)">', text)[1])
    program = text + PROGRAM
    assert hsaco in compile_program(program, tmp_path, *hip(processor)).read_bytes()

    # What IREE will pass is read from its own command buffer.
    lowered = compile_program(text, tmp_path, *hip(processor), "--compile-to=hal").read_text()
    constants, bindings = re.search(
        r"constants\(\[(.*?)\]\) bindings\(\[(.*?)\n *\]\)", lowered, re.S
    ).groups()
    pointers, words = bindings.count("\n"), constants.split(", ")
    expected = [(8 * it, 8, "global_buffer") for it in range(pointers)]
    expected += [(8 * pointers + 4 * it, 4, "by_value") for it in range(len(words))]
    kernel = Kernel(hsaco)
    assert [(it[".offset"], it[".size"], it[".value_kind"]) for it in kernel.slots] == expected
    assert re.search(rf"{words[1]} = arith.bitcast %\w+ : f32 to i32", lowered)
    size = re.search(r"workgroup_size = \[(\d+) : index, (\d+) : index, (\d+) : index", text)
    assert list(map(int, size.groups())) == kernel.metadata[".reqd_workgroup_size"]

    x, y = random.standard_normal((2, 300), np.float32)
    wanted = np.where(np.arange(300) < 290, 2 * x + y, y)
    kernel.launch(2, x, y, 290, 2.0)
    assert_array_equal(y, wanted)


def kernel_with(parameters="%out: buffer", workload="", region="", size="%c1", more=""):
    count = "%count" if region else "%c1"
    return f"""kernel.def @k({workload}) {{
  %c1 = index.constant 1 : index
  {region}
  kernel.launch.config workgroups({count}, %c1, %c1) workgroup_size({size}, %c1, %c1) : index
}} launch({parameters}) {{
  {more}
  kernel.return
}}
"""


def many(count, ty):
    return ", ".join(f"%p{it}: {ty}" for it in range(count))


STORE = """%start = index.constant 0 : offset
  %cells = buffer.view %out[%start] : buffer -> view<[%n]xindex>
  view.store %n, %cells[0] : index, view<[%n]xindex>"""
COUNTING = "%count = index.ctpopi %n : index"
FUNCTION = "func.def public @f() {\n  func.return\n}"
REFUSALS = {
    "5:.*only 4 bytes .* `%x: f64` takes 8": (kernel_with("%x: f64"), "gfx1151"),
    r"5:.*`%n: index` takes 8(?s:.*)where \[range\(%n": (
        kernel_with("%n: index, %out: buffer", more=STORE),
        "gfx1151",
    ),
    "1:.*size depends on the workload": (kernel_with(workload="%n: index", size="%n"), "cpu"),
    "1:.*passes 16 buffers, and this has 17": (kernel_with(many(17, "buffer")), "gfx1151"),
    "1:.*passes 64 words of scalars, and this has 66": (kernel_with(many(33, "i64")), "cpu"),
    "3:.*cannot compute this `index.ctpopi`": (
        kernel_with("%n: index, %out: buffer", "%n: index", COUNTING, more=STORE),
        "cpu",
    ),
    "1:.*cannot pass a workload of the type `buffer`": (
        kernel_with("%n: index, %out: buffer", "%b: buffer", more=STORE),
        "cpu",
    ),
    "1:.*no memory for a sanitizer": (
        kernel_with("%n: index, %out: buffer", more=STORE),
        "cpu",
        "--sanitizer=access",
    ),
    "1:.*drops a dispatch that writes no buffer": (kernel_with(), "cpu"),
    "1:.*dispatches kernels, and this is a function": (FUNCTION, "cpu"),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_iree_cannot_pass_is_refused(message, tmp_path):
    text, *flags = REFUSALS[message]
    (tmp_path / "k.loom").write_text(text)
    with pytest.raises(ToolError, match=f"exited with 1: .*k.loom:{message}"):
        glue(tmp_path / "k.loom", *flags, f"--output={tmp_path}/k.mlir")
    assert not (tmp_path / "k.mlir").exists()


def test_nvidia_has_no_glue():
    with pytest.raises(ToolError, match="nvptx:sm_80 has no format 'iree-mlir'"):
        glue(AXPY, "sm_80")
