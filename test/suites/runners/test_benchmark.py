"""What `loom-benchmark` measures and reports. No test depends on how long anything takes."""

import json
import subprocess
from pathlib import Path

import pytest

from loomtest import ROOT, tool

INPUTS = ROOT / "test/lit/run/Inputs"
QUICK = ["--iterations=3", "--min-time-ms=0", "--stable-p90-to-p50-ppm=0"]


def case(name, factor):
    """It passes only with the factor 2."""
    return f"""check.case public @{name} {{
  %n = check.param.choice values([4, 64]) name("n") : index
  %m = check.param.range linear bounds(1 to 2) name("m") : i32
  %factor = check.literal value({factor}) : i32
  %data = check.generate.iota offset(0) step(1) : tensor<[%n]xi32>
  %want = check.generate.iota offset(1) step(2) : tensor<[%n]xi32>
  kernel.launch @scale[%n](%factor, %data) : [index](i32, tensor<[%n]xi32>)
  check.expect.equal actual(%data) expected(%want) : tensor<[%n]xi32>
  check.return
}}
"""


SOURCE = f"""kernel.decl @scale(%count: index) launch(%factor: i32, %data: buffer)
{case("right", 2)}{case("wrong", 3)}
check.benchmark<@right> @large {{n = 64}}
check.benchmark<@right> @one {{n = 64, m = 2}}
check.benchmark<@right> @same {{n = 64, m = 2}}
check.benchmark<@wrong> @broken {{n = 64, m = 2}}
"""


def benchmark(*flags, source=SOURCE, kernels=True):
    command = [tool("loom-benchmark"), *QUICK, *flags]
    command += [f"--library={INPUTS}/kernels.loom"] if kernels else []
    return subprocess.run(command, input=source, capture_output=True, text=True, timeout=120)


def rows_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_sample_is_checked_first_and_timed_once():
    result = benchmark()
    report = json.loads(result.stdout)
    assert result.returncode == 1
    assert [each["work_item_index"] for each in report["benchmarks"]] == [0, 1, 1, 1, 2]
    first, _, broken = report["work_items"]
    assert (first["state"], first["correctness"]["state"]) == ("ok", "passed")
    assert first["sample"]["parameters"] == {"n": 64, "m": 1}
    assert first["launches"][0]["launch_config"]["workgroup_count"] == [64, 1, 1]
    timing = first["measurement"]["timing_ns"]
    assert timing["count"] == 3 and 0 < timing["min"] <= timing["p50"] <= timing["p90"]
    assert (broken["state"], broken["correctness"]["state"]) == ("failed", "failed")
    assert "measurement" not in broken


def test_rows_join_by_candidate():
    flags = ["--measure=dispatch_complete", "--batch-size=8", "--input-ring-min-bytes=1000"]
    rows = rows_of(benchmark("--benchmark=@one", "--output-format=jsonl", *flags))
    kinds = ["run", "plan", "device", "compile", "sample", "benchmark", "summary"]
    assert [row["row"] for row in rows] == kinds
    assert len({row["run_id"] for row in rows}) == 1
    assert {row["candidate_id"] for row in rows[3:6]} == {"c0"}
    result = rows[5]["benchmark_result"]
    assert result["data_cache"]["ring_count"] == 4
    assert result["measurement"]["measured_physical_dispatch_count"] == 24


@pytest.mark.parametrize(
    ("flags", "order"),
    [
        (["--compare=@one,@same"], "ABABA"),
        (["--compare=@one,@same,@one", "--interleave=round_robin"], "ABCABC"),
    ],
)
def test_a_comparison_is_interleaved(flags, order):
    report = json.loads(benchmark(*flags).stdout)
    assert "".join(each["schedule_token"] for each in report["repetitions"]) == order
    base, other = (it["measurement"]["operation_timing_ns"] for it in report["work_items"][:2])
    assert base["count"] == 3 * order.count("A")
    assert report["comparisons"][0]["ratio_p50"] == pytest.approx(other["p50"] / base["p50"])


def test_a_wrong_candidate_gets_no_comparison():
    result = benchmark("--compare=@one,@broken")
    assert result.returncode == 1 and "comparisons" not in json.loads(result.stdout)


def test_a_kernel_that_does_not_compile_is_data():
    result = benchmark("--benchmark=one", "--compile-only", "--device=hip", kernels=False)
    report = json.loads(result.stdout)
    assert result.returncode == 1 and report["compiled_entries"][0]["state"] == "failed"
    assert report["work_items"][0]["failure"]["entry"] == "scale"
    assert benchmark("--compile-only", "--device=hip").returncode == 0
    assert benchmark("--dry-run", kernels=False).returncode == 0


def test_a_command_program_is_timed_into_a_bundle(tmp_path):
    source = (INPUTS / "program.loom").read_text()
    assert benchmark(f"--artifact-bundle-dir={tmp_path}", source=source).returncode == 0
    [result] = json.loads((tmp_path / "results.json").read_text())["work_items"]
    assert result["measurement"]["physical_dispatches_per_logical_operation"] == 12
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest["compile_requests"][0]["entry"] == "model"
    assert not (tmp_path / "target_artifacts").exists()


@pytest.mark.parametrize(("policy", "mode"), [("debug", "summary"), ("full", "details")])
def test_a_bundle_keeps_the_code_and_a_report_for_each_candidate(policy, mode, tmp_path):
    flags = "--benchmark=one", "--benchmark=same", "--compile-only", "--device=hip"
    bundle = f"--artifact-bundle-dir={tmp_path}", f"--artifact-bundle-policy={policy}"
    assert benchmark(*flags, *bundle, "--artifact-manifest=summary").returncode == 0
    rows = json.loads((tmp_path / "results.json").read_text())["compiled_entries"]
    assert len(rows) == 2
    for row in rows:
        envelope = json.loads(Path(row["compile_report_path"]).read_text())
        assert envelope["candidate_id"] == row["candidate_id"]
        assert envelope["compile_report"]["mode"] == mode
        code = Path(row["target_artifact_path"]).read_bytes()
        assert code.startswith(b"\x7fELF") and len(code) == row["artifact_bytes"]
        assert "s_endpgm" in Path(row["target_listing_path"]).read_text()
        assert json.loads(Path(row["artifact_manifest_path"]).read_text())["mode"] == "summary"
    listed = {it["path"] for it in json.loads((tmp_path / "manifest.json").read_text())["files"]}
    assert listed >= set(map(str, tmp_path.glob("*/*")))


def test_a_bundle_keeps_each_kernel_of_a_command_program(tmp_path):
    bundle = f"--artifact-bundle-dir={tmp_path}", "--artifact-bundle-policy=debug"
    source = (INPUTS / "program.loom").read_text()
    assert benchmark("--compile-only", *bundle, source=source).returncode == 0
    [row] = json.loads((tmp_path / "results.json").read_text())["compiled_entries"]
    envelopes = [json.loads(Path(it).read_text()) for it in row["compile_report_paths"]]
    assert [it["compile_report"] for it in envelopes] == row["compile_reports"]
    assert len(row["target_artifact_paths"]) == len(envelopes) > 1


@pytest.mark.parametrize(
    ("flags", "more", "message"),
    [
        (["--compare=@large,@one"], "", "`@large` has 2 samples"),
        (["--compare=@one,@b"], "check.benchmark<@right> @b {n = 4, m = 2}", "but `@one` is"),
        (["--benchmark=b"], "check.benchmark<@right> @b {m = 3}", "`m`"),
        (["--artifact-bundle-policy=full"], "", "needs --artifact-bundle-dir"),
        (["--artifact-manifest=summary"], "", "needs --artifact-bundle-policy"),
        (["--benchmark=lagre"], "", "did you mean `@large`"),
    ],
)
def test_a_bad_selection_is_a_failure_row(flags, more, message):
    result = benchmark(*flags, "--output-format=jsonl", source=SOURCE + more)
    assert result.returncode == 1 and message in result.stderr
    assert [row["row"] for row in rows_of(result)] == ["run", "failure", "summary"]
