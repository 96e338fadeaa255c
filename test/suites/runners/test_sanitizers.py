"""Planted faults are caught at their lines, and sound kernels run as they do without checks."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from loomtest import ROOT, compile_ours, corpus, planted, tool
from loomtest.tools import execute


def failures_of(folder, text, *flags):
    """The failures of each case, by the name of its kernel."""
    (folder / "planted.loom").write_text(text)
    command = [tool("loom-test"), "planted.loom", "--timeout=900", *flags]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1800)
    assert result.stdout, result.stderr
    return {
        sample["case"].removesuffix("_case"): sample.get("issues", [])
        + sample["expectations"]["failures"]
        for sample in json.loads(result.stdout)["samples"]
    }


def faults_on(device):
    return [each for each in planted.FAULTS if device == "cpu" or not each.only_on_cpu]


def lines_with(text, fault, marker):
    start = 0 if marker == "// in fetch" else text.index(f"kernel.def @{fault.name}()")
    found = text.find(marker, start, text.index(f"@{fault.name}_case"))
    return {text.count("\n", 0, found) + 1} if found >= 0 else set()


def misjudged(text, faults, failures):
    """What was said of each fault that was not reported as it should be."""
    wrong = {}
    for fault in faults:
        found = failures[fault.name]
        said = found[0]["text"] if found else "nothing"
        lines = lines_with(text, fault, fault.marker) | lines_with(text, fault, "// other")
        # Either access of a race may be the one that finds the other.
        places = re.findall(r"planted.loom:(\d+):\d+: (?:error|note: the other)", said)
        is_right = (
            all(each["code"] == "sanitizer" for each in found)
            and re.search(fault.says, said)
            and re.search(r"in work-item \(\d+, 0, 0\) of workgroup", said)
            and set(map(int, places)) == lines
        )
        if not is_right:
            wrong[fault.name] = [each["text"] for each in found]
    return wrong


@pytest.mark.parametrize("reporting", ["default", "report-only"])
def test_each_fault_is_caught_at_its_line(tmp_path, device, reporting):
    faults = faults_on(device)
    text = planted.program(faults, is_repaired=False)
    flags = [f"--device={device}", "--sanitizer=all", f"--sanitizer-reporting={reporting}"]
    assert misjudged(text, faults, failures_of(tmp_path, text, *flags)) == {}


@pytest.mark.parametrize("sanitizer", ["access", "value", "operation", "race"])
def test_each_sanitizer_finds_its_own_faults_alone_and_the_launch_completes(tmp_path, sanitizer):
    faults = [each for each in planted.FAULTS if each.sanitizer == sanitizer]
    text = planted.program(faults, is_repaired=False)
    flags = [f"--sanitizer={sanitizer}", "--sanitizer-reporting=report-only"]
    assert misjudged(text, faults, failures_of(tmp_path, text, *flags)) == {}


def test_the_repaired_twins_are_clean(tmp_path, device):
    faults = faults_on(device)
    text = planted.program(faults, is_repaired=True)
    failures = failures_of(tmp_path, text, f"--device={device}", "--sanitizer=all")
    assert failures == {f"{fault.name}_repaired": [] for fault in faults}


def test_a_trap_ends_the_launch_with_no_report(tmp_path, device):
    faults = [each[0] for each in (planted.ACCESS, planted.VALUE, planted.OPERATION, planted.RACE)]
    text = planted.program(faults, is_repaired=False) + "".join(it.text(True) for it in faults)
    flags = [f"--device={device}", "--sanitizer=all", "--sanitizer-reporting=trap"]
    failures = failures_of(tmp_path, text, *flags)
    for fault in faults:
        assert [each["code"] for each in failures[fault.name]] == ["fault"]
        assert failures[f"{fault.name}_repaired"] == []


#: The reports of each kernel of `workgroup_races.loom`, and the words of its output.
CORPUS_RACES = {
    "tsan_workgroup_write_race": (1, 1, 9),
    "tsan_workgroup_wide_upper_half_write_race": (1, 2, 1),
    "tsan_workgroup_wide_current_write_race": (1, 2, 1),
    "tsan_workgroup_adjacent_wide_writes": (0, 2, 1),
    "tsan_workgroup_barrier_safe_write": (0, 1, 2),
}
RACE_CASE = """
check.case public @{name}_case {{
  %output = check.generate.fill value(0) : tensor<{length}xi32>
  %wanted = check.generate.fill value({value}) : tensor<{length}xi32>
  kernel.launch @{name}(%output) : (tensor<{length}xi32>)
  check.expect.equal actual(%output) expected(%wanted) : tensor<{length}xi32>
  check.expect.event<device> {{count = {count}, tsan = {{check = "data_race"}}}}
  check.return
}}
"""


@pytest.mark.parametrize("target", ["gfx1151", "gfx942"])
def test_the_races_of_the_corpus_are_judged_right(tmp_path, device, target):
    folder = execute(ROOT / "scripts/get-corpus").strip()
    text = Path(folder, "hrx-rs/tests/kernels/workgroup_races.loom").read_text()
    for name, (count, length, value) in CORPUS_RACES.items():
        text += RACE_CASE.format(name=name, count=count, length=length, value=value)
    flags = [f"--device={device}", f"--target={target}", "--sanitizer-reporting=report-only"]
    failures = failures_of(tmp_path, text, "--sanitizer=all", *flags)
    assert failures == {name: [] for name in CORPUS_RACES}


def test_no_sanitizer_leaves_the_code_as_it_is():
    (program,) = corpus.kernels("tsan_workgroup_barrier_safe_write").values()
    plain = compile_ours(program)
    idle = ["--sanitizer=none", "--sanitizer-reporting=trap"]
    assert compile_ours(program, "gfx1151", *idle) == plain
    assert compile_ours(program, "gfx1151", "--sanitizer=race") != plain
