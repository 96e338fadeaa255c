"""Prints and sanitizers on every device, and line tables in gdb and perf."""

import os
import re
import shutil
import subprocess

import pytest

from loomtest import ROOT, corpus, lines, portable, standins, tool

EXAMPLES = ROOT / "docs/examples/debugging"
SCORES = ["--input=2x4xf32=0,1,2,3,0,100,2,3", "--input=2x4xf32"]
LAYERS = [EXAMPLES / "layers.loom", "--root=layers", "--input=8xf32=1", "--input=8xf32"]

# Two subgroups print on both sides of a barrier, some of them through a call.
PRINTS = r"""
func.def noinline @show(%i: index, %x: f32) {
  %half = scalar.fptrunc %x : f32 to f16
  %wide = scalar.extf %x : f32 to f64
  %byte = scalar.constant -2 : i8
  %true = scalar.constant true : i1
  %lanes = vector.iota %i step %i : vector<2xindex>
  kernel.print "%v %v %8v|%v %u %v %x\n"(%x, %wide, %half, %byte, %byte, %true, %lanes) : f32, f64, f16, i8, i8, i1, vector<2xindex>
  func.return
}

kernel.def @k() {
  %c1 = index.constant 1 : index
  %c2 = index.constant 2 : index
  %width = index.constant 40 : index
  kernel.launch.config workgroups(%c1, %c2, %c1) workgroup_size(%width, %c1, %c1) : index
} launch(%x: f32) {
  %i = kernel.workitem.id<x> : index
  %c35 = index.constant 35 : index
  kernel.print "%w\n"
  kernel.print "again %d\n"(%i) : index
  kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel)
  kernel.print "first\n" {lanes = [0, 0]}
  %chosen = index.cmp eq, %i, %c35 : index
  scf.if %chosen {
    func.call @show(%i, %x) : (index, f32) -> ()
  }
  kernel.return
}

command.program.def public @twice() launch() {
  %x = scalar.constant 0.1 : f32
  kernel.launch @k(%x) : (f32)
  kernel.launch @k(%x) : (f32)
  command.return
}

check.case public @prints {
  %x = check.literal value(0.1) : f32
  kernel.launch @k(%x) : (f32)
  check.return
}
"""  # noqa: E501
PRINTED = "".join(
    "".join(f"work-item ({i}, 0, 0) of workgroup (0, {y}, 0)\nagain {i}\n" for i in range(40))
    + "first\n0.1 0.10000000149011612 0.099975586|-2 254 1 [23, 46]\n"
    for y in range(2)
)


@pytest.fixture(params=["cpu", "emulator", "hip", "cuda", "vulkan"])
def on_device(request, tmp_path):
    """Runs a tool in `tmp_path`. A GPU is a stand-in, or lavapipe."""
    kind, settings = request.param, {}
    if kind == "hip":
        settings = standins.hip(request.getfixturevalue("hip_standin"), tmp_path, "gfx1151")
    elif kind == "cuda":
        settings = standins.cuda(request.getfixturevalue("cuda_standin"), tmp_path, 80)
    elif kind == "vulkan":
        settings = portable.DEVICES["vulkan"].environment

    def call(name, *arguments):
        return run(tool(name), *arguments, f"--device={kind}", cwd=tmp_path, settings=settings)

    call.kind = kind
    return call


def run(*command, cwd, settings=None):
    environment = os.environ | {"XDG_CACHE_HOME": str(cwd)} | (settings or {})
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300
    )


def test_every_device_prints_the_same_text(on_device, tmp_path):
    (tmp_path / "prints.loom").write_text(PRINTS)
    result = on_device("loom-run", "prints.loom", "--root=twice")
    assert (result.stdout, result.stderr) == (2 * PRINTED, "")


def test_a_check_and_its_launch_file_print_apart_from_their_reports(tmp_path):
    (tmp_path / "prints.loom").write_text(PRINTS)
    checked = run(tool("loom-test"), "prints.loom", "--record=recorded", cwd=tmp_path)
    replayed = run(tool("loom-replay"), "recorded", "--device=cpu", cwd=tmp_path)
    for result in checked, replayed:
        assert result.returncode == 0, result.stderr
        assert PRINTED in result.stderr and "work-item" not in result.stdout


def test_what_was_printed_before_a_failed_assertion_is_shown(device, tmp_path):
    failing = PRINTS.replace("  scf.if %chosen", "  kernel.assert %chosen : i1\n  scf.if %chosen")
    (tmp_path / "prints.loom").write_text(failing)
    flags = ["--root=k", "--input=0.1", f"--device={device}", "--threads=1"]
    result = run(tool("loom-run"), "prints.loom", *flags, cwd=tmp_path)
    assert result.stdout.startswith(PRINTED[: PRINTED.index("first")])
    assert re.match(r"prints.loom:\d+:3: error: kernel `@k` faulted", result.stderr)


def test_the_first_nan_is_found(on_device):
    result = on_device("loom-run", EXAMPLES / "softmax.loom", *SCORES, "--sanitizer=nan")
    assert re.findall(r":(\d+):3: error: (.*)", result.stderr) == [
        ("3", "`scalar.divf` makes a NaN: %share = NaN, %part = inf, %whole = inf")
    ]
    assert "in work-item (1, 0, 0) of workgroup (1, 0, 0)" in result.stderr


def test_an_unwritten_intermediate_is_found_and_saved(on_device):
    flags = ["--sanitizer=transient", "--sanitizer-reporting=report-only"]
    result = on_device("loom-run", *LAYERS, *flags, "--output=first:f32", "--output=second:f32")
    [error] = re.findall(r":13:5: error: (.*)", result.stderr)
    assert re.fullmatch(r"this read of %from finds transient .*: at byte (24|28) of %second", error)
    assert result.stdout.splitlines()[1::2] == [" ".join(["2.0"] * 8), "4.0 " * 6 + "nan nan"]


@pytest.mark.parametrize("target", ["gfx1151", "sm_80", "cpu:aarch64"])
def test_line_tables_change_no_instruction(target):
    [program] = corpus.kernels("^ggml_linear_q8_0_q8_1_x4$").values()
    assert lines.verdict(program, target) == "same"


def test_gdb_stops_at_a_line_of_a_kernel(tmp_path):
    shutil.copy(EXAMPLES / "softmax.loom", tmp_path)
    steps = [
        *["set follow-fork-mode child", "set breakpoint pending on", "break softmax.loom:3"],
        *["run", "backtrace 2", "delete", "continue"],
    ]
    command = [tool("loom-run"), "softmax.loom", *SCORES, "-g", "--timeout=0", "--output=1"]
    options = [word for step in steps for word in ("-ex", step)]
    result = run("gdb", "-nx", "-batch", *options, "--args", *command, cwd=tmp_path)
    if "ptrace: Operation not permitted" in result.stderr:
        pytest.skip("this machine lets no process be traced")
    assert "3\t  %share = scalar.divf %part, %whole : f32" in result.stdout, result.stderr
    assert re.findall(r"^#\d .*?(\w+) \(\) at (\S+)", result.stdout, re.M) == [
        ("share", "softmax.loom:3"),
        ("softmax", "softmax.loom:21"),
    ]
    assert "0.0 nan 0.0 0.0" in result.stdout


BUSY = """\
kernel.def @busy() {
  %c1 = index.constant 1 : index
  kernel.launch.config workgroups(%c1, %c1, %c1) workgroup_size(%c1, %c1, %c1) : index
} launch(%count: index, %x: f32, %out: buffer) {
  %start = index.constant 0 : offset
  %c0 = index.constant 0 : index
  %c1 = index.constant 1 : index
  %last = scf.for %i = [%c0 to %count step %c1](%y = %x : f32) -> (f32) {
    %next = scalar.divf %x, %y : f32
    scf.yield %next : f32
  }
  %view = buffer.view %out[%start] : buffer -> view<1xf32>
  view.store %last, %view[0] : f32, view<1xf32>
  kernel.return
}
"""


def test_perf_names_a_kernel_and_its_line(tmp_path):
    record = ["perf", "record", "--quiet", "--no-buildid-cache", "--event=cpu-clock:u"]
    record.append("--output=perf.data")
    if not shutil.which("perf") or run(*record, "true", cwd=tmp_path).returncode:
        pytest.skip("this machine has no perf, or does not let it sample")
    (tmp_path / "busy.loom").write_text(BUSY)
    inputs = ["--input=50000000", "--input=3", "--input=1xf32"]
    assert run(*record, tool("loom-run"), "busy.loom", "-g", *inputs, cwd=tmp_path).returncode == 0
    [library] = (tmp_path / "loom-lines").iterdir()
    report = ["perf", "report", "--input=perf.data", "--stdio", f"--dsos={library.name}"]
    assert "loom_kernel_busy" in run(*report, "--sort=dso,symbol", cwd=tmp_path).stdout
    annotate = ["perf", "annotate", "--input=perf.data", "--stdio", "-l", "loom_kernel_busy"]
    assert "busy.loom:9" in run(*annotate, cwd=tmp_path).stdout
