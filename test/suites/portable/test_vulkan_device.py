"""The tools, the recordings and Python on lavapipe, with the validation layers on."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from loomtest import ROOT, ToolError, portable, tool
from loomtest.batch import check
from loomtest.catalog import groups
from loomtest.catalog.invocations import collectives, coordinates, votes
from loomtest.hiding import without_llvm
from loomtest.numbers import I32, I64
from loomtest.portable import PLAIN, run_tool
from loomtest.tools import execute
from loomtest.vulkan_host import Host, target_of

RECENT = "vulkan:recent"
AXPY = ROOT / "docs/examples/axpy.loom"
INPUTS = ROOT / "test/lit/run/Inputs"
LIBRARY = f"--library={INPUTS}/kernels.loom"

# The launch decides the workgroup size, and the far end of workgroup memory reverses the data.
REVERSE = """
kernel.def export("turn.round") @reverse(%count: index) {
  %one = index.constant 1 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%count, %one, %one) : index
} launch(%small: i8, %large: i64, %data: buffer) {
  %start = index.constant 0 : offset
  %bytes = index.constant 32768 : offset
  %last = index.constant 4095 : index
  %one = index.constant 1 : index
  %storage = buffer.alloca<workgroup> align(8) %bytes : buffer
  %shared = buffer.view %storage[%start] : buffer -> view<4096xi64>
  %items = buffer.view %data[%start] : buffer -> view<1024xi64>
  %i = kernel.workitem.id<x> : index
  %size = kernel.workgroup.size<x> : index
  %item = view.load %items[%i] : view<1024xi64> -> i64
  %to = index.sub %last, %i : index
  view.store %item, %shared[%to] : i64, view<4096xi64>
  %total = kernel.subgroup.reduce<addi> %item : i64
  kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel)
  %below = index.sub %last, %size : index
  %first = index.add %below, %one : index
  %from = index.add %first, %i : index
  %other = view.load %shared[%from] : view<4096xi64> -> i64
  %zero = scalar.constant 0 : i8
  %is_set = scalar.cmpi ne, %small, %zero : i8
  kernel.assert %is_set "the factor is 0" : i1
  %factor = scalar.extsi %small : i8 to i64
  %scaled = scalar.muli %other, %factor : i64
  %shift = scalar.addi %total, %large : i64
  %new = scalar.addi %scaled, %shift : i64
  view.store %new, %items[%i] : i64, view<1024xi64>
  kernel.return
}
"""

IN_PYTHON = f"""
from pathlib import Path
import numpy as np
from loom_compiler import Module
x, y = np.arange(5, dtype="f4"), np.ones(5, "f4")
[launch] = Module(Path("{AXPY}")).load("axpy", device="vulkan", cache=False)[5].time(5, 2.0, x, y)
print(y, launch.seconds > 0)
"""


def refusal(name, *arguments, device=RECENT):
    with pytest.raises(ToolError) as caught:
        run_tool(device, name, *arguments)
    assert caught.value.status == 1 and portable.OBJECTION not in caught.value.stderr
    return caught.value.stderr


@pytest.fixture
def reverse(tmp_path):
    (tmp_path / "reverse.loom").write_text(REVERSE)
    return tmp_path / "reverse.loom"


@pytest.mark.parametrize("where", ["vulkan", RECENT, "vulkan:plain"])
def test_arguments_a_partial_subgroup_and_no_room_for_its_sum(where, reverse, tmp_path, random):
    file, data, large = tmp_path / "data.npy", random.integers(-(10**9), 10**9, 45), 5 << 40
    np.save(file, data)
    inputs = ["--input=-3", f"--input={large}", f"--input={file}", f"--output=2={file}"]
    flags = [f"--target={PLAIN}+shared32k"] * (where == "vulkan:plain")
    run_tool(RECENT if flags else where, "loom-run", reverse, "--workload=45", *inputs, *flags)
    totals = np.repeat([data[:32].sum(), data[32:].sum()], [32, 13])
    np.testing.assert_array_equal(np.load(file), -3 * data[::-1] + totals + large)


def test_a_failed_assertion_has_its_line(reverse):
    said = refusal("loom-run", reverse, "--workload=4", "--input=0", "--input=1", "--input=4xi64")
    assert re.search(r"reverse.loom:26:3: error: .*the factor is 0", said)


@pytest.mark.parametrize("where", [RECENT, "vulkan:plain"])
def test_too_much_workgroup_memory_is_refused(where, reverse):
    reverse.write_text(REVERSE.replace("32768", "40000"))
    inputs = ["--workload=4", "--input=1", "--input=1", "--input=4xi64"]
    said = refusal("loom-run", reverse, *inputs, device=where)
    assert re.search(r"needs \d+ bytes of workgroup memory.* 32768", said)


def test_a_missing_feature_or_fact_is_refused_by_name(random, monkeypatch):
    assert "`+subgroup32`" in refusal("loom-test", AXPY, f"--target={PLAIN}+subgroup32")
    # With no F16C, lavapipe has no halves.
    settings = {**portable.environment(RECENT), "GALLIUM_NOSSE": "1"}
    monkeypatch.setitem(portable.DEVICES, RECENT, portable.Device(("--device=vulkan",), settings))
    with pytest.raises(ToolError, match="`shaderFloat16`"):
        check(groups()["arithmetic-f16"](), RECENT, random)


def test_devices_are_listed_and_chosen():
    """Two releases of lavapipe are two devices."""
    settings = dict(portable.environment(RECENT))
    settings["VK_ICD_FILENAMES"] += ":" + portable.environment("vulkan")["VK_ICD_FILENAMES"]
    listed = execute(tool("loom-run"), "--list_devices=vulkan", environment=settings)
    assert listed.split() == ["vulkan", "vulkan:1"]
    reports = (
        execute(tool("loom-test"), AXPY, f"--device={it}", environment=settings)
        for it in listed.split()
    )
    assert len({json.loads(it)["device"]["description"] for it in reports}) == 2
    with pytest.raises(ToolError, match="the last device is `vulkan:1`"):
        execute(tool("loom-test"), AXPY, "--device=vulkan:2", environment=settings)


def test_a_machine_with_no_driver_gets_one_line():
    with pytest.raises(ToolError) as caught:
        execute(tool("loom-test"), AXPY, "--device=vulkan", environment={"VK_ICD_FILENAMES": "no"})
    [line] = caught.value.stderr.splitlines()
    assert "finds no driver" in line


def test_a_server_that_dies_at_once_is_an_error(tmp_path):
    (tmp_path / "node").symlink_to("/bin/false")
    command = [tool("loom-test"), AXPY, "--device=wasm"]
    result = subprocess.run(
        command, env=os.environ | {"PATH": str(tmp_path)}, capture_output=True, timeout=60
    )
    assert result.returncode == 1 and b"exit status: 1" in result.stderr


def test_a_command_program_runs():
    flags = ["--root=layer", "--workload=0", "--input=256xi32=1", "--input=8xi32=5", "--output=x"]
    printed = run_tool(RECENT, "loom-run", INPUTS / "program.loom", LIBRARY, *flags)
    assert printed.split()[2:] == ["9"] * 8


def test_a_recording_replays_and_is_timed_where_there_is_no_llvm(tmp_path):
    """It is made on the CPU, for any Vulkan device."""
    execute(tool("loom-test"), AXPY, f"--record={tmp_path}/it", f"--record-for={PLAIN}")
    command = [*without_llvm(), tool("loom-replay"), tmp_path / "it", "--device=vulkan"]
    table = execute(*command, environment=portable.environment(RECENT))
    times = re.findall(r"\| PASS +\| +([\d.]+) \|", table)
    assert len(times) == 3 and all(float(it) > 0 for it in times)


def test_the_tuner_drops_a_wrong_variant_and_measures_the_other():
    flags = ["--case=@is_right", "--benchmark=@small", "--only-sweep", "--sweep=gemm.nt=2..3"]
    flags += ["--config=gemm.mt=2", "--config=gemm.unroll=1", "--device=vulkan"]
    command = [tool("loom-tune"), ROOT / "docs/examples/tune/gemm.loom", *flags]
    settings = os.environ | dict(portable.environment(RECENT))
    table = subprocess.run(command, env=settings, capture_output=True, text=True).stderr
    assert re.search(r"best +gemm.nt=2 +1.00 +measured .*\ndropped gemm.nt=3 +fails", table)


def test_python_loads_and_times_a_kernel():
    settings = {**portable.environment(RECENT), "PYTHONPATH": str(ROOT / "python")}
    printed = execute(
        sys.executable, "-c", IN_PYTHON, environment=settings, forbidden=portable.OBJECTION
    )
    assert printed == "[1. 3. 5. 7. 9.] True\n"


@pytest.mark.parametrize("facts", ["", "+reconvergence"])
def test_subgroups_of_the_devices_size_are_native(facts, random, monkeypatch, tmp_path):
    """The runtime would refuse the second target on lavapipe, so the other host runs both."""
    settings = portable.environment(RECENT)
    host, target = Host(tmp_path, settings), f"{target_of(settings)}{facts}:wave8"

    def run(_, program, grid, *values, **__):
        module = portable.compile_spirv(program, target)
        host.launch(module, program.root, grid, values)

    monkeypatch.setattr("loomtest.batch.run", run)
    check([*coordinates(8), *votes(8), *collectives(I32, 8), *collectives(I64, 8)], RECENT, random)
