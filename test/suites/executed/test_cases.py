"""The programs in test/programs/cases. The first line of each says what must hold."""

import re
import subprocess
from pathlib import Path

import pytest

from loomtest import ROOT, portable, tool
from loomtest.tools import execute

CASES = ROOT / "test/programs/cases"
REFUSED = CASES / "backend-error-instead-of-diagnostic.loom"
SELF_CHECKING = sorted(set(CASES.rglob("*.loom")) - {REFUSED})
DEVICES = {
    "cpu": ["--device=cpu"],
    **{
        processor: ["--device=emulator", f"--target=amdgpu:{processor}"]
        for processor in ("gfx1151", "gfx1201", "gfx942")
    },
}


def cases_for(where):
    """A case that needs what a device lacks says so in a line `// Not on A or B: REASON`."""
    excuse = re.compile(rf"^// Not on [^:]*\b{where}\b", re.M)
    return [case for case in SELF_CHECKING if not excuse.search(case.read_text())]


def arguments(case):
    """A case's kernels may be in C++, and may be pinned to one processor."""
    return [case, *filter(Path.exists, [case.with_suffix(".cpp")]), "--retarget"]


@pytest.mark.parametrize(
    ("case", "where"),
    [
        pytest.param(case, where, id=f"{case.stem}-{where}")
        for where in DEVICES
        for case in cases_for(where)
    ],
)
def test_case_passes(case, where):
    # loom-test fails when there is no case, too.
    execute(tool("loom-test"), *arguments(case), *DEVICES[where])


@pytest.mark.parametrize("case", cases_for("ptx"), ids=lambda case: case.stem)
def test_case_passes_on_the_model_of_ptx(case, on_cuda):
    result = on_cuda(80, "loom-test", *arguments(case))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("case", "where"),
    [
        pytest.param(case, where, id=f"{case.stem}-{where}")
        for where in ("vulkan:recent", "wasm")
        for case in cases_for(where.partition(":")[0])
    ],
)
def test_case_passes_on_a_portable_device(case, where):
    portable.run_tool(where, "loom-test", *arguments(case))


def test_too_much_workgroup_memory_is_a_diagnostic(tmp_path):
    output = tmp_path / "out.hsaco"
    options = ["--root=too_much_shared", "--target=amdgpu:gfx1151", "--format=amdgpu-hsaco"]
    command = [tool("loom-compile"), REFUSED, *options, f"--output={output}"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert re.search(rf"{REFUSED.name}:\d+:\d+", result.stderr)
    assert "81920" in result.stderr
    assert "65536" in result.stderr
    assert not output.exists()
