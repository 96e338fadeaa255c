"""The `hip` device against a stand-in for the HIP runtime. None of this has met a GPU."""

import json
import os
import subprocess

import pytest

from loomtest import ROOT, standins, tool
from loomtest.tools import execute

INPUTS = ROOT / "test/lit/run/Inputs"
LIBRARY = f"--library={INPUTS}/kernels.loom"


@pytest.fixture
def on_gpu(hip_standin, tmp_path):
    """Runs a tool on a GPU of this architecture, or on a machine with HIP and no GPU."""

    def call(architecture, name, *arguments, device="hip", **settings):
        environment = os.environ | standins.hip(hip_standin, tmp_path, architecture) | settings
        command = [tool(name), *arguments, f"--device={device}"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)

    return call


def test_a_wrong_kernel_fails_and_a_fault_ends_one_case(on_gpu):
    result = on_gpu("gfx1151", "loom-test", INPUTS / "devices.loom", LIBRARY)
    assert "stand-in:" not in result.stderr
    wrong, stray, right = json.loads(result.stdout)["samples"]
    assert wrong["expectations"]["failures"][0]["mismatch_count"] == 2
    assert "`@poke` faulted: an illegal memory access" in stray["issues"][0]["detail"]
    assert right["passed"]


def test_upstreams_names_ask_for_one_line_of_gpus(on_gpu):
    run = "loom-run", INPUTS / "kernels.loom", "--root=wave_size", "--input=1xi32", "--output=0"
    assert on_gpu("gfx1151", *run, device="rdna://0").stdout.split()[-1] == "32"
    assert on_gpu("gfx942", *run, device="cdna").stdout.split()[-1] == "64"
    assert "the GPU is a gfx942, and not RDNA" in on_gpu("gfx942", *run, device="rdna").stderr
    checks = on_gpu("gfx1151", "loom-test", INPUTS / "devices.loom", LIBRARY, device="cdna")
    assert "the GPU is a gfx1151, and not CDNA" in checks.stderr
    assert on_gpu("gfx942", "loom-run", "--list_devices=amdgpu").stdout == "hip\n"
    assert on_gpu("gfx942", "loom-run", "--list_devices=rdna").stdout == ""


def test_a_driver_that_aborts_ends_one_case(on_gpu):
    result = on_gpu("gfx1151", "loom-test", INPUTS / "devices.loom", LIBRARY, STANDIN_ABORTS="1")
    _, stray, right = json.loads(result.stdout)["samples"]
    detail = stray["issues"][0]["detail"]
    assert "`@poke` faulted: the process of the GPU's driver ended" in detail
    assert "SIGABRT" in detail and right["passed"]


def test_a_gpu_with_no_target_of_its_own_runs_the_generic_one(on_gpu, tmp_path):
    flags = ["--root=wave_size", "--input=2xi32", "--output=0"]
    result = on_gpu("gfx1109", "loom-run", INPUTS / "kernels.loom", *flags)
    assert result.stdout.splitlines()[1:] == ["32 0"], result.stderr
    assert b"gfx11-generic" in (tmp_path / "code").read_bytes()


def test_a_benchmark_turns_its_whole_ring_and_reads_the_gpus_clock(on_gpu, tmp_path):
    flags = ["--measure=dispatch_complete", "--iterations=2", "--min-time-ms=0"]
    flags += ["--input-ring-min-bytes=1500000", "--output-format=jsonl"]
    result = on_gpu("gfx1151", "loom-benchmark", ROOT / "docs/examples/axpy.loom", *flags)
    rows = map(json.loads, result.stdout.splitlines())
    [found] = [row["benchmark_result"] for row in rows if row["row"] == "benchmark"]
    assert found["data_cache"]["ring_count"] == 3
    # By the stand-in's clock a launch takes 2 ms.
    assert found["measurement"]["operation_timing_ns"]["p50"] == pytest.approx(2e6)
    calls = (tmp_path / "log").read_text().split()
    timed = calls[calls.index("hipEventRecord") :]
    assert timed.count("hipModuleLaunchKernel") == 3 and "hipMemcpy" not in timed


@pytest.mark.parametrize("variable", ["LOOM_HIP_LIBRARY", "ROCM_PATH"])
def test_a_runtime_that_does_not_load_gets_its_cause(variable, tmp_path):
    """It needs a library that has been removed."""
    library, needed = tmp_path / "lib/libamdhip64.so", tmp_path / "libgone.so"
    library.parent.mkdir()
    execute("cc", "-shared", "-xc", "/dev/null", "-o", needed)
    execute("cc", "-shared", "-Wl,--no-as-needed", f"-L{tmp_path}", "-lgone", "-o", library)
    needed.unlink()
    setting = {variable: str(tmp_path if variable == "ROCM_PATH" else library)}
    command = [tool("loom-test"), INPUTS / "devices.loom", LIBRARY, "--device=hip"]
    result = subprocess.run(command, env=os.environ | setting, capture_output=True, text=True)
    assert result.returncode == 1
    assert "does not load: libgone.so: cannot open shared object file" in result.stderr


def test_the_gpu_decides_the_target_and_everything_is_released(on_gpu, tmp_path):
    flags = ["--root=wave_size", "--input=2xi32", "--output=0"]
    result = on_gpu("gfx942:sramecc+:xnack-", "loom-run", INPUTS / "kernels.loom", *flags)
    assert result.stdout.splitlines()[1:] == ["64 0"], result.stderr
    calls = (tmp_path / "log").read_text().split()
    assert calls.count("hipMalloc") == calls.count("hipFree") == 1
    assert calls.count("hipModuleLoadData") == calls.count("hipModuleUnload") == 1
    assert calls.count("hipMemcpy") == 2


def test_a_command_program_keeps_its_buffers_on_the_gpu(on_gpu, tmp_path):
    flags = ["--root=layer", "--workload=0", "--input=256xi32=1", "--input=8xi32=5", "--output=x"]
    result = on_gpu("gfx1201", "loom-run", INPUTS / "program.loom", LIBRARY, *flags)
    assert result.stdout.split()[2:] == ["9"] * 8, result.stderr
    # The weights, x and the transient buffer go up, and x comes down.
    assert (tmp_path / "log").read_text().split().count("hipMemcpy") == 4


@pytest.mark.parametrize(
    ("architecture", "flags", "message"),
    [
        (None, [], "no AMD GPU: the HIP runtime finds no device"),
        ("gfx1151", ["--target=amdgpu:gfx942"], "is a gfx1151, which cannot load code for"),
        ("gfx803", [], "unknown AMD processor `gfx803`"),
    ],
)
def test_an_unfit_machine_gets_one_line(on_gpu, architecture, flags, message):
    result = on_gpu(architecture, "loom-test", INPUTS / "devices.loom", LIBRARY, *flags)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and message in line
