"""The programs in test/cases, each for a kind of fault. Its first line says what must hold."""

import re
import subprocess

import pytest

from loomtest import ROOT, tool
from loomtest.tools import execute

CASES = ROOT / "test/cases"
REFUSED = CASES / "backend-error-instead-of-diagnostic.loom"


@pytest.mark.parametrize(
    "case", sorted(set(CASES.glob("*.loom")) - {REFUSED}), ids=lambda case: case.stem
)
def test_case_passes(device, case):
    # loom-test fails when there is no case, too.
    execute(tool("loom-test"), case, f"--device={device}", "--target=amdgpu:gfx1151")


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
