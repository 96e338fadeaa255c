"""The benchmark reads a code object as upstream's own report describes it."""

import json
import math

import pytest

from loomtest import corpus
from loomtest.benchmark.code import inspect
from loomtest.tools import run_peer

KERNELS = corpus.kernels("add_f32$|rmsnorm_f32_decode|q6k_f16_wmma_x64|block_prefetch$|i8_256.n512")


@pytest.mark.parametrize("name", KERNELS)
def test_figures_match_upstreams_report(name, tmp_path):
    hsaco, _ = run_peer("compile", KERNELS[name], "gfx1151", f"--report={tmp_path / 'report'}")
    report, code = json.loads((tmp_path / "report").read_text()), inspect(hsaco)
    assert code.instructions == report["emission"]["instruction_count"]
    assert code.bytes == report["emission"]["code_byte_count"]
    # Upstream counts the waves that registers allow, even if they make no whole workgroup.
    resources = report["target_resources"]
    group = report["workload"]["workgroup_size"]["flat"] // resources["subgroup_size"]
    assert code.waves == math.ceil(
        resources["resident_subgroups_per_simd"] * 4 // group * group / 4
    )
    # All have full waits, but add_f32 has no loop.
    assert (code.loop_waits > 0) == (name != "add_f32")
