"""The unmodified hrx-rs 0.12 and 0.7, with libloomc.so in the place of upstream's library."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from hsaco_emu import CodeObject
from loomtest import Kernel, corpus
from loomtest.benchmark.cache import requests
from loomtest.tools import ROOT, compile_ours, tool

#: Its tests that need neither a GPU nor XDNA, by test binary.
OWN_TESTS = {
    "--lib": [
        "loom::tests::shared_compilers_respect_all_limits_and_reuse_matching_options",
        "loom::tests::processor_modes_have_distinct_compilers_and_artifacts",
        "loom::tests::reporting_preserves_shared_requests_and_can_be_replaced_from_a_callback",
        "loom::tests::requests_during_build_are_deduplicated_and_new_requests_survive",
        "loom::tests::compile_and_load_failures_remain_requested_for_retry",
        "loom::tests::concurrent_build_waits_for_the_active_batch_and_retries_its_failure",
        "loom::tests::module_cache_eviction_preserves_live_modules",
    ],
    "--test=embedding": [
        "index_reuse_cache_repair_and_diagnostics",
        "concurrent_specializations_use_exclusive_workspaces",
        "replaced_library_cannot_relabel_a_resident_compiler",
        "compile_all_returns_request_order_and_reports_failures_individually",
    ],
    "--test=compiler_artifacts": [
        "companions_survive_cache_and_compiler_owners",
        "corrupt_launch_companion_is_recompiled",
        "dynamic_workloads_use_owned_compiler_geometry",
        "sanitizer_pipelines_and_reports_have_distinct_cache_identities",
        "tracing_recompiles_cache_hits_and_failure_preserves_cache",
    ],
    "--test=compiler_sources": [
        "attention_report_exposes_the_actual_lds_residency_threshold",
        "c23_imports_link_with_loom_and_concurrent_cpp_imports_are_isolated",
        "cpp_headers_and_options_participate_in_identity",
        "cxx_diagnostic_paths_can_be_remapped_without_changing_include_lookup",
        "hrxdb_merge_selection_preserves_value_domain_storage",
        "missing_includes_report_the_original_translation_unit",
        "preambles_reuse_prefixes_but_changed_headers_use_fresh_semantics",
        "report_modes_are_distinct_and_details_survive_cache_hits",
        "target_listing_survives_cache_hits_and_corruption_is_recompiled",
    ],
}


def cargo(cache, *arguments, input=None, host="hrx"):
    environment = os.environ | {
        "CARGO_TARGET_DIR": str(ROOT / ".cache/hrx-target"),
        "HRX_LOOM_LIBRARY": str(tool("libloomc.so")),
        "XDG_CACHE_HOME": str(cache),
    }
    folder = Path(__file__).parent / host
    options = {"cwd": folder, "env": environment, "capture_output": True, "text": True}
    result = subprocess.run(["cargo", *arguments], input=input, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("binary", OWN_TESTS)
def test_its_own_tests_pass(binary, tmp_path):
    names = OWN_TESTS[binary]
    printed = cargo(tmp_path, "test", "-p", "hrx-rs", binary, "--", "--ignored", "--exact", *names)
    assert f"{len(names)} passed" in printed


def test_it_compiles_its_kernels_and_reads_their_manifests_and_launch_programs(tmp_path):
    kernels = corpus.kernels().items()
    programs = {name: it for name, it in kernels if "hrx-rs" in it.sources[0].parts}
    assert len(programs) == 22
    listed = requests(programs.values())
    for request, program in zip(listed, programs.values(), strict=True):
        header = re.search(rf"@{program.root}\(([^)]*)\)\s*{{", "".join(program.texts()))
        request["workload"] = [4097 if program.root == "select" else 16] * header[1].count("%")
    rows = map(json.loads, cargo(tmp_path, "run", input=json.dumps(listed)).splitlines())

    for (name, program), row in zip(programs.items(), rows, strict=True):
        code = Path(row["path"]).read_bytes()
        assert code == compile_ours(program), name
        (function,) = row["manifest"]["functions"]
        kernel = CodeObject(code).kernels[function["name"]]
        parameters = function["interface"].get("parameters", [])
        places = [(it["byte_offset"], it["byte_length"]) for it in parameters]
        assert places == [(it[".offset"], it[".size"]) for it in kernel.explicit_arguments], name
        assert row["workgroup_size"] == kernel.metadata[".reqd_workgroup_size"], name
        assert row["subgroup_size"] == kernel.wave_size, name
        assert row["workgroup_storage_bytes"] == kernel.lds_size, name
        if program.root == "select":
            # One workgroup for each 1,024 items, and one row of them for each batch.
            assert row["workgroup_count"] == [5, int(program.config["db.batch"]), 1]


def through_0_7(cache, listed):
    printed = cargo(cache, "run", input=json.dumps(listed), host="hrx-0.7")
    return list(map(json.loads, printed.splitlines()))


def test_version_0_7_compiles_kernels_that_run(tmp_path):
    names = ["add_f32", "krea2_euler", "select.first0", "krea2_gemm_i8_256.n512k256"]
    programs = [corpus.kernels()[name] for name in names]
    rows = through_0_7(tmp_path, requests(programs))
    for program, row in zip(programs, rows, strict=True):
        code = Path(row["path"]).read_bytes()
        assert code == compile_ours(program), program.root
        assert [it["name"] for it in row["manifest"]["functions"]] == [*CodeObject(code).kernels]

    data = np.arange(200, dtype=np.float32)
    Kernel(Path(rows[0]["path"]).read_bytes()).launch(1, 200, 0.5, data)
    np.testing.assert_array_equal(data, np.arange(200) + 0.5)


def test_version_0_7_reads_the_place_of_an_error_from_each_call(tmp_path):
    scale = ROOT / "docs/examples/embedding/scale.loom"
    misspelt = tmp_path / "misspelt.loom"
    misspelt.write_text(scale.read_text().replace("scalar.mulf", "scalar.mul"))
    listed = [
        {"sources": [str(source)], "root": "scale", "config": {"scale.tile": tile}}
        for source, tile in [(misspelt, "64"), (scale, "65")]
    ]
    parsed, compiled = (row["errors"][0] for row in through_0_7(tmp_path, listed))
    assert (parsed["line"], parsed["column"]) == (19, 12) and "scalar.mul" in parsed["message"]
    assert (compiled["line"], compiled["column"]) == (2, 1) and "scale.tile" in compiled["message"]
