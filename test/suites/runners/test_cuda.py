"""The `cuda` device against a stand-in for the CUDA driver. None of this has met a GPU."""

import json

import numpy as np
import pytest

from loomtest import ROOT

INPUTS = ROOT / "test/lit/run/Inputs"
LIBRARY = f"--library={INPUTS}/kernels.loom"

# The launch decides the workgroup size, and the far end of 60,000 bytes reverses the data.
REVERSE = """
kernel.def export("turn.round") @reverse(%count: index) {
  %one = index.constant 1 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%count, %one, %one) : index
} launch(%small: i8, %large: i64, %data: buffer) {
  %start = index.constant 0 : offset
  %bytes = index.constant 60000 : offset
  %last = index.constant 7499 : index
  %one = index.constant 1 : index
  %storage = buffer.alloca<workgroup> align(8) %bytes : buffer
  %shared = buffer.view %storage[%start] : buffer -> view<7500xi64>
  %items = buffer.view %data[%start] : buffer -> view<1024xi64>
  %i = kernel.workitem.id<x> : index
  %size = kernel.workgroup.size<x> : index
  %item = view.load %items[%i] : view<1024xi64> -> i64
  %to = index.sub %last, %i : index
  view.store %item, %shared[%to] : i64, view<7500xi64>
  kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel)
  %below = index.sub %last, %size : index
  %first = index.add %below, %one : index
  %from = index.add %first, %i : index
  %other = view.load %shared[%from] : view<7500xi64> -> i64
  %total = kernel.subgroup.reduce<addi> %item : i64
  %factor = scalar.extsi %small : i8 to i64
  %scaled = scalar.muli %other, %factor : i64
  %shift = scalar.addi %total, %large : i64
  %new = scalar.addi %scaled, %shift : i64
  view.store %new, %items[%i] : i64, view<1024xi64>
  kernel.return
}
"""


def test_a_wrong_kernel_fails_and_a_fault_ends_one_case(on_cuda):
    result = on_cuda(80, "loom-test", INPUTS / "devices.loom", LIBRARY)
    assert "stand-in:" not in result.stderr
    wrong, stray, right = json.loads(result.stdout)["samples"]
    assert wrong["expectations"]["failures"][0]["mismatch_count"] == 2
    assert "`@poke` faulted: an illegal memory access" in stray["issues"][0]["detail"]
    assert right["passed"]


@pytest.mark.parametrize(("capability", "target"), [(87, "sm_86"), (100, "sm_90"), (121, "sm_120")])
def test_the_gpu_decides_the_target_and_all_is_released(on_cuda, tmp_path, capability, target):
    flags = ["--root=wave_size", "--input=2xi32", "--output=0"]
    result = on_cuda(capability, "loom-run", INPUTS / "kernels.loom", *flags)
    assert result.stdout.splitlines()[1:] == ["32 0"], result.stderr
    assert f".target {target}\n" in (tmp_path / "code").read_text()
    calls = (tmp_path / "log").read_text().split()
    assert calls.count("cuMemAlloc_v2") == calls.count("cuMemFree_v2") == 1
    assert calls.count("cuModuleLoadDataEx") == calls.count("cuModuleUnload") == 1
    assert calls[-1] == "cuDevicePrimaryCtxRelease_v2"


def test_arguments_large_workgroup_memory_and_a_partial_warp(on_cuda, tmp_path, random):
    source, file = tmp_path / "reverse.loom", tmp_path / "data.npy"
    source.write_text(REVERSE)
    data, large = random.integers(-(10**9), 10**9, 45), 5 << 40
    np.save(file, data)
    inputs = ["--input=-3", f"--input={large}", f"--input={file}", f"--output=2={file}"]
    result = on_cuda(90, "loom-run", source, "--workload=45", *inputs)
    assert result.returncode == 0, result.stderr
    totals = np.repeat([data[:32].sum(), data[32:].sum()], [32, 13])
    np.testing.assert_array_equal(np.load(file), -3 * data[::-1] + totals + large)


def test_the_driver_says_how_much_workgroup_memory_there_is(on_cuda, tmp_path):
    """Compute capability 12.0 runs the code of sm_90, with less than half of its memory."""
    source = tmp_path / "large.loom"
    source.write_text(REVERSE.replace("60000", "120000"))
    flags = ["--target=sm_90", "--workload=4", "--input=1", "--input=1", "--input=4xi64"]
    assert on_cuda(90, "loom-run", source, *flags).returncode == 0
    refusal = "needs 120000 bytes of workgroup memory, and Stand-in (compute capability 12.0) has"
    assert f"{refusal} 101376" in on_cuda(120, "loom-run", source, *flags).stderr


def test_a_command_program_keeps_its_buffers_on_the_gpu(on_cuda, tmp_path):
    flags = ["--root=layer", "--workload=0", "--input=256xi32=1", "--input=8xi32=5", "--output=x"]
    result = on_cuda(80, "loom-run", INPUTS / "program.loom", LIBRARY, *flags)
    assert result.stdout.split()[2:] == ["9"] * 8, result.stderr
    assert (tmp_path / "log").read_text().split().count("cuMemcpyDtoH_v2") == 1


def test_the_drivers_complaint_is_shown(on_cuda):
    flags = ["--root=wave_size", "--input=2xi32"]
    result = on_cuda(80, "loom-run", INPUTS / "kernels.loom", *flags, STANDIN_PTXAS="no-assembler")
    assert result.returncode == 1
    assert "a PTX JIT compilation failed" in result.stderr and "no-assembler" in result.stderr


@pytest.mark.parametrize(
    ("capability", "flags", "message"),
    [
        (None, [], "no NVIDIA GPU: the CUDA driver finds no device"),
        (75, [], "(compute capability 7.5) is older than every NVIDIA target"),
        (80, ["--target=nvptx:sm_90"], "is a sm_80, which cannot load code for nvptx:sm_90"),
        (90, ["--target=gfx1151"], "is a sm_90, which cannot load code for amdgpu:gfx1151"),
    ],
)
def test_an_unfit_machine_gets_one_line(on_cuda, capability, flags, message):
    result = on_cuda(capability, "loom-test", INPUTS / "devices.loom", LIBRARY, *flags)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and message in line


def test_a_sanitizer_reports_from_the_gpu(on_cuda):
    flags = ["--root=poke", "--input=9", "--input=4xi32", "--sanitizer=access"]
    result = on_cuda(80, "loom-run", INPUTS / "kernels.loom", *flags)
    assert result.returncode == 1 and "stand-in:" not in result.stderr
    assert "view.store %seven, %items[%at]" in result.stderr, result.stderr
