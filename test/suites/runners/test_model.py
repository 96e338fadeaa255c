"""`loom-benchmark --device=model`, on kernels whose time follows from the processor table."""

import json
import subprocess

import pytest
from pytest import approx

from loomtest import launches
from loomtest.tools import ROOT, execute, tool

KERNELS = ROOT / "test/programs/timing.loom"
AXPY = ROOT / "docs/examples/axpy.loom"
# Of gfx1151.
GHZ, PROCESSORS, DRAM_GB_S, LAUNCH_NS, DRAM_LATENCY, L0_LATENCY = 2.5, 20, 233, 2000, 785, 80
PART = 16 << 10


def run(*words, name="loom-benchmark"):
    return subprocess.run([tool(name), *words, "--device=model"], capture_output=True, text=True)


def results(*words):
    result = run(*words)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def flags(name, **config):
    config = {"groups": 1, "trips": 1, "stride": 1, "parts": 1} | config
    return [KERNELS, f"--benchmark=@{name}", *(f"--config={k}={v}" for k, v in config.items())]


def launches_of(name, *others, **config):
    return results(*flags(name, **config), *others)["work_items"][0]["estimate"]["launches"]


def cycles(launch):
    return (launch["estimated_ns"] - LAUNCH_NS) * GHZ


def source_line(launch):
    return KERNELS.read_text().splitlines()[launch["lines"][0]["line"] - 1]


def test_a_matrix_instruction_takes_32_cycles_and_the_busiest_processor_decides():
    [even] = launches_of("matrix", groups=40 * PROCESSORS, trips=500)
    assert cycles(even) == approx(40 * 500 * 32, rel=0.03)
    assert even["bound"] == "matrix" and even["roofline_share"] > 0.95
    assert "vector.mma" in source_line(even)
    [uneven] = launches_of("matrix", groups=4 * PROCESSORS + 1, trips=500)
    assert cycles(uneven) == approx(5 * 500 * 32, rel=0.05)
    assert uneven["roofline_share"] == approx(0.81 * 32_000 / 34_000, abs=0.04)


def test_a_stream_takes_the_time_of_its_bytes():
    [launch] = launches_of("stream", groups=4096, parts=4096)
    assert launch["dram_bytes"] == approx(4096 * PART, rel=0.01)
    assert launch["estimated_ns"] == approx(4096 * PART / DRAM_GB_S, rel=0.05)
    assert launch["bound"] == "dram" and launch["traced_workgroups"] <= 16
    assert launch["low_ns"] < launch["estimated_ns"] < launch["high_ns"]
    assert sum(launch["cycles"].values()) == approx(launch["estimated_ns"] * GHZ)


@pytest.mark.parametrize("parts", [1, 100, 400])
def test_reuse_between_workgroups_is_found(parts):
    [launch] = launches_of("stream", groups=4096, parts=parts)
    assert launch["dram_bytes"] == approx(parts * PART, abs=8192)
    assert launch["estimated_ns"] < 0.5 * 4096 * PART / DRAM_GB_S


def test_a_launch_finds_in_the_cache_only_what_fits():
    cold, warm = launches_of("twice", groups=512, parts=512)
    assert warm["dram_bytes"] < 8192 and warm["estimated_ns"] < 0.5 * cold["estimated_ns"]
    cold, again = launches_of("twice", groups=4096, parts=4096)
    assert again["estimated_ns"] == approx(cold["estimated_ns"], rel=0.01)


def test_dependent_loads_pay_the_latency_of_where_their_data_is():
    [misses], [hits] = (launches_of(name, trips=1000) for name in ("misses", "hits"))
    assert cycles(misses) / 1000 == approx(DRAM_LATENCY + 20, abs=20)
    assert cycles(hits) / 1000 == approx(L0_LATENCY + 20, abs=20)
    assert misses["bound"] == "latency" and "view.load" in source_line(misses)
    assert misses["fast_end_ns"] < 0.75 * misses["estimated_ns"] < 0.6 * misses["slow_end_ns"]


def test_the_longest_of_unequal_workgroups_decides():
    [launch] = launches_of("hits", groups=8, trips=200)
    assert cycles(launch) / (8 * 200) == approx(L0_LATENCY + 20, abs=20)


@pytest.mark.parametrize("slow", [0, 1999])
def test_a_long_workgroup_at_an_end_of_the_grid_is_not_missed(slow):
    [item] = results(ROOT / "test/programs/uneven.loom", f"--config=slow={slow}")["work_items"]
    [launch] = item["estimate"]["launches"]
    # A multiply-add has its result after 5 cycles, and a branch that is taken costs 10.
    assert 5 < cycles(launch) / 20_000 < 20
    # The three SIMDs that have no wave do not hide what the one waits for.
    assert launch["cycles"]["dependence"] > 0.5 * sum(launch["cycles"].values())


def test_a_bank_conflict_takes_a_round_for_each_word():
    shape = {"groups": 16 * PROCESSORS, "trips": 256}
    [free], [clash] = (
        launches_of("lds", "--target=gfx1151:cumode", stride=it, **shape) for it in (1, 32)
    )
    # Each of two compute units serves 8 workgroups of 8 waves.
    assert cycles(clash) == approx(8 * 8 * 256 * 32, rel=0.05)
    assert clash["bound"] == "lds" and cycles(free) < cycles(clash) / 8
    assert clash["lines"][0]["cycles"]["lds"] > 0.5 * cycles(clash)


def test_a_launch_sees_the_values_of_earlier_ones_and_a_fault_has_no_estimate():
    assert len(launches_of("written", trips=2)) == 2
    result = run(*flags("stray", trips=2))
    [item] = json.loads(result.stdout)["work_items"]
    assert result.returncode == 1 and item["state"] == "failed" and "estimate" not in item
    assert "timing.loom:" in result.stderr and "load of 4 bytes" in result.stderr


@pytest.mark.parametrize("target", ["gfx1100", "gfx1151", "gfx1201", "gfx942"])
def test_an_estimate_is_never_a_measurement(target):
    gemm = [ROOT / "docs/examples/tune/gemm.loom", "--benchmark=@small", f"--target={target}"]
    result = run(*gemm, *(f"--config=gemm.{key}=2" for key in ("mt", "nt", "unroll")))
    document = json.loads(result.stdout)
    [item] = document["work_items"]
    assert item["state"] == "estimated" and not {"measurement", "policy"} & item.keys()
    assert document["summary"]["measured_count"] == 0 and "p50" not in result.stderr
    [launch] = item["estimate"]["launches"]
    is_validated = target.startswith("gfx11")
    assert launch["validated"] == is_validated == ("not validated" not in result.stderr)
    # The roofline of 2 * 512^3 operations or of the three matrices, by the product sheets.
    flops, gb_s = {
        "gfx1100": (48 * 1024 * 2.2, 850),
        "gfx1151": (20 * 1024 * 2.5, 233),
        "gfx1201": (32 * 2048 * 2.7, 580),
        "gfx942": (304 * 2048 * 2.1, 4200),
    }[target]
    least = max(2 * 512**3 / flops, 8 * 512**2 / gb_s)
    assert launch["roofline_share"] * launch["estimated_ns"] == approx(least, rel=0.02)
    assert launch["utilization"]["matrix"] * launch["estimated_ns"] >= 2 * 512**3 / flops * 0.99


def test_each_launch_of_a_command_program_has_an_estimate(tmp_path):
    folder = ROOT / "docs/examples/command"
    types = "tensor<1009xf32>, tensor<1009xf32>"
    launch = f"command.program.launch @double_once[](%x, %y) : []({types})"
    (tmp_path / "main.loom").write_text(f"""{(folder / "program.loom").read_text()}
        check.case public @c {{
          %x = check.generate.fill value(1.5) : tensor<1009xf32>
          %y = check.generate.fill value(0.0) : tensor<1009xf32>
          %want = check.generate.fill value(3.0) : tensor<1009xf32>
          {launch}
          {launch}
          check.expect.equal actual(%y) expected(%want) : tensor<1009xf32>
          check.return
        }}
        check.benchmark<@c> @b""")
    libraries = [f"--library={folder / it}" for it in ("kernel.loom", "double.loom")]
    [item] = results(tmp_path / "main.loom", *libraries)["work_items"]
    first, second = item["estimate"]["launches"]
    assert item["correctness"]["state"] == "passed" and first["entry"] == "double_all"
    assert first["bound"] == "launch" and first["lines"]
    assert item["estimate"]["estimated_ns"] == approx(
        first["estimated_ns"] + second["estimated_ns"]
    )


def test_a_comparison_calls_a_tie_a_tie():
    for rival, is_tie in (("hits", True), ("misses", False)):
        words = [it for it in flags("", trips=100) if it != "--benchmark=@"]
        [row] = results(*words, f"--compare=@hits,@{rival}")["comparisons"]
        assert row["tie"] == is_tie and "ratio_p50" not in row


def test_the_report_shows_the_estimate_beside_the_source(tmp_path):
    results(AXPY, "--compile-report=details", f"--artifact-bundle-dir={tmp_path}", "--output=-")
    [report] = (tmp_path / "compile_reports").iterdir()
    page = execute(tool("loom-compile-report"), "show", report, "--format=html")
    assert "Estimated time" in page and "nothing was measured" in page
    [row] = [it for it in page.split("<div data-line") if "%xi = view.load" in it]
    assert "waiting for memory" in row.partition("</div>")[0]
    assert "at an estimated" in execute(tool("loom-compile-report"), "suggest", report)


@pytest.mark.parametrize(
    ("name", "flag", "message"),
    [
        ("loom-benchmark", "--target=gfx1030", "the timing model lacks gfx1030; it has gfx942"),
        ("loom-benchmark", "--target=sm_80", "the timing model lacks sm_80"),
        ("loom-benchmark", "--iterations=3", "measures nothing"),
        ("loom-benchmark", "--sanitizer=access", "takes no sanitizer"),
        ("loom-test", "--seed=0", "only estimates times"),
        ("loom-run", "--workload=1", "only estimates times"),
    ],
)
def test_refusals(name, flag, message):
    result = run(AXPY, flag, name=name)
    assert result.returncode == 1 and message in result.stderr


def test_upstreams_code_of_a_published_gemm_is_near_its_measured_time():
    """`scripts/check timing` has all such times."""
    estimate = launches.gemm_f16(1797, 2048, 6144).estimate(peer=True)
    assert estimate.ms == approx(1.316, rel=0.15) and estimate.details["bound"] == "matrix"
    assert len(estimate.fitted) <= 3
