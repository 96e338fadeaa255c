"""The `hip` device against a stand-in for the HIP runtime. None of this has met a GPU."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from loomtest import ROOT, tool

INPUTS = ROOT / "test/lit/run/Inputs"
LIBRARY = f"--library={INPUTS}/kernels.loom"


@pytest.fixture(scope="session")
def standin(tmp_path_factory):
    library = tmp_path_factory.mktemp("hip") / "libstandin.so"
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", "-Wall", "-Werror", "-Wno-format-zero-length"]
    subprocess.run(
        ["cc", *flags, ROOT / "test/tools/standins/hip/standin.c", "-o", library], check=True
    )
    return library


@pytest.fixture
def on_gpu(standin, tmp_path):
    """Runs a tool on a GPU of this architecture, or on a machine with HIP and no GPU."""

    def call(architecture, name, *arguments):
        environment = os.environ | {
            "LOOM_HIP_LIBRARY": str(standin),
            "STANDIN_FOLDER": str(tmp_path),
            "STANDIN_LAUNCH": shlex.join(
                [sys.executable, str(ROOT / "test/tools/standins/hip/launch.py")]
            ),
            "PYTHONPATH": str(ROOT / "emulator"),
        }
        environment |= {"STANDIN_ARCH": architecture} if architecture else {}
        command = [tool(name), *arguments, "--device=hip"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)

    return call


def test_a_wrong_kernel_fails_and_a_fault_ends_one_case(on_gpu):
    result = on_gpu("gfx1151", "loom-test", INPUTS / "devices.loom", LIBRARY)
    assert "stand-in:" not in result.stderr
    wrong, stray, right = json.loads(result.stdout)["samples"]
    assert wrong["expectations"]["failures"][0]["mismatch_count"] == 2
    assert "`@poke` faulted: an illegal memory access" in stray["issues"][0]["detail"]
    assert right["passed"]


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
