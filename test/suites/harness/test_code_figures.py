"""The benchmark reads a code object as upstream's own report describes it."""

import json

import pytest

from loomtest import corpus
from loomtest.benchmark.code import in_whole_workgroups, inspect
from loomtest.tools import run_peer

KERNELS = corpus.kernels("add_f32$|rmsnorm_f32_decode|q6k_f16_wmma_x64|block_prefetch$|i8_256.n512")


@pytest.mark.parametrize("name", KERNELS)
def test_figures_match_upstreams_report(name, tmp_path):
    hsaco, _ = run_peer("compile", KERNELS[name], "gfx1151", f"--report={tmp_path / 'report'}")
    report, code = json.loads((tmp_path / "report").read_text()), inspect(hsaco)
    assert code.instructions == report["emission"]["instruction_count"]
    assert code.bytes == report["emission"]["code_byte_count"]
    resources, workgroup = report["target_resources"], report["workload"]["workgroup_size"]["flat"]
    reported = resources["resident_subgroups_per_simd"]
    assert code.waves == in_whole_workgroups(reported, resources["subgroup_size"], workgroup)
    # All have full waits, but add_f32 has no loop.
    assert (code.loop_waits > 0) == (name != "add_f32")
