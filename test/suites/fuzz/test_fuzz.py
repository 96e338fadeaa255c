"""A short run of each fuzzer. `scripts/fuzz` makes long ones."""

import json
import subprocess

from loomtest import seeds, sizes, tool

#: How many inputs, and the least share of them that must get all the way through.
RUNS = {"text": (3000, 0.05), "bytecode": (3000, 0.02), "report": (200, 0.2), "compile": (250, 0.2)}


def fuzz(subject, *arguments):
    """The exit status, the faults and the summary."""
    command = [tool("examples/loom-fuzz"), subject, *arguments]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    *faults, summary = result.stdout.splitlines()
    return result.returncode, faults, json.loads(summary)


def test_no_input_gives_a_fault(tmp_path):
    seeds.write(tmp_path / "seeds", stride=16)
    for subject, (inputs, share) in RUNS.items():
        flags = [f"--inputs={inputs}", "--patience-seconds=120", f"--findings={tmp_path}/findings"]
        status, faults, summary = fuzz(subject, tmp_path / "seeds", *flags)
        assert (status, faults) == (0, [])
        assert share * inputs < summary["accepted"] < summary["inputs"] == inputs


def test_a_worker_that_outlasts_its_time_is_reported_and_replaced(tmp_path):
    (tmp_path / "1.loom").write_text(sizes.unrolled(60_000, 60_000))
    (tmp_path / "2.loom").write_text(sizes.unrolled(2))
    status, faults, summary = fuzz("compile", tmp_path, "--replay", "--patience-seconds=0.3")
    assert (status, faults) == (1, [f"{tmp_path}/1.loom: hang"])
    assert summary["accepted"] == 1
