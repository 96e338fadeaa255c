"""The tools beside the real HIP runtime and comgr of ROCm 6.3, on a machine with no GPU."""

import os
import subprocess
from pathlib import Path

import pytest

from loomtest import ROOT, Program, compile_ours, rocm, tool
from loomtest.tools import execute

AXPY = ROOT / "docs/examples/axpy.loom"


@pytest.fixture(scope="module")
def prefix():
    if Path("/dev/kfd").exists():
        pytest.skip("this machine has an AMD GPU")
    try:
        return rocm.install()
    except rocm.UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def hip_with_comgr(prefix, tmp_path_factory):
    """The real HIP, behind a library that uses comgr as it loads."""
    library = tmp_path_factory.mktemp("comgr") / "libcomgr.so"
    flags = ["-shared", "-fPIC", "-Wall", "-Werror", f"-I{prefix}/include", f"-L{prefix}/lib"]
    flags += [f"-Wl,-rpath,{prefix}/lib,--no-as-needed", "-lamd_comgr", "-lamdhip64"]
    execute("cc", ROOT / "test/tools/rocm/comgr.c", *flags, "-o", library)
    return library


def refusal(**settings):
    """What `loom-test` says before it says that there is no GPU."""
    command = [tool("loom-test"), AXPY, "--device=hip"]
    environment = os.environ | {key: str(value) for key, value in settings.items()}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    *before, last = result.stderr.splitlines()
    assert result.returncode == 1, result.stderr
    assert last.startswith("loom-test: error: no AMD GPU: the HIP runtime finds no device"), last
    return before


def test_hip_loads_and_finds_no_gpu(prefix):
    assert refusal(ROCM_PATH=prefix) == []


def test_comgr_builds_a_kernel_where_the_runner_loads_hip(hip_with_comgr):
    assert refusal(LOOM_HIP_LIBRARY=hip_with_comgr) == ["comgr: built 1 executable"]


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1151", "gfx1201", "gfx11-generic"])
def test_comgr_reads_our_code_objects(hip_with_comgr, target, tmp_path):
    code = tmp_path / "axpy.hsaco"
    code.write_bytes(compile_ours(Program.of(AXPY, "axpy"), target))
    [line] = refusal(LOOM_HIP_LIBRARY=hip_with_comgr, CODE=code)
    assert line.startswith(f"comgr: found axpy.kd for amdgcn-amd-amdhsa--{target}")


@pytest.mark.parametrize("is_first", [True, False], ids=["loomc-first", "comgr-first"])
def test_comgr_builds_a_kernel_in_a_host_of_libloomc(prefix, hip_with_comgr, is_first, tmp_path):
    loomc, host, code = tool("libloomc.so"), tmp_path / "host", tmp_path / "scale.hsaco"
    libraries = [loomc, hip_with_comgr] if is_first else [hip_with_comgr, loomc]
    flags = [f"-I{ROOT}/compiler/c/include", f"-Wl,-rpath,{loomc.parent},--no-as-needed"]
    # This ROCm needs its own libstdc++, which is newer than the system's.
    flags += [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", prefix / "lib/libstdc++.so.6"]
    execute("cc", ROOT / "compiler/c/examples/compile.c", *flags, *libraries, "-o", host)
    command = [host, ROOT / "docs/examples/embedding/scale.loom", code]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "comgr: built 1 executable\n")
    assert code.read_bytes().startswith(b"\x7fELF")
