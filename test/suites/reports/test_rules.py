"""The rules of reports and diffs that no worked example shows."""

import copy
import json

import pytest

from loomtest import Program, compile_ours
from loomtest.reports import (
    READ_AHEAD,
    Probe,
    bank_rows,
    findings,
    json_view,
    kernel,
    matrix_kernel,
    read_ahead,
    refusal,
    report_of,
    view,
)
from loomtest.tools import execute, tool


def pipelined(body):
    return report_of(
        kernel(f"""
  %depth = index.constant 3 : index
  %two = index.constant 2 : index
  %rows = buffer.view %data[%origin] : buffer -> view<64x32xi32>
  %seed = scalar.constant 7 : i32
  %total = scf.for %i = [%zero to %n step %one](%sum = %seed : i32) -> (i32) pipeline(%depth) {{
    {body}
    scf.yield %next : i32
  }}
  view.store %total, %rows[%zero, %x] : i32, view<64x32xi32>
""")
    )["source_low"]["loop_pipelines"]


def test_a_guarded_read_is_listed_as_producer_and_as_consumer():
    pipelines = pipelined("""%live = index.cmp slt, %x, %i : index
    %next = scf.if %live -> (i32) {
      %left = view.load %rows[%i, %x] : view<64x32xi32> -> i32
      %right = view.load %rows[%i, %zero] : view<64x32xi32> -> i32
      %scaled = scalar.muli %left, %sum : i32
      %both = scalar.addi %scaled, %right : i32
      scf.yield %both : i32
    } else {
      scf.yield %sum : i32
    }""")
    assert pipelines["rows"][0]["read_count"] == 2
    keys = "position", "partition", "stage", "iteration_lookahead"
    rows = [tuple(map(it.get, keys)) for it in pipelines["stages"] if it["op"] == "scf.if"]
    assert rows == [(1, "guarded", "producer", 2), (1, "guarded", "consumer", 0)]


def test_an_inner_pipeline_has_its_own_row():
    pipelines = pipelined("""%part = scf.for %j = [%zero to %depth step %one](%acc = %seed : i32)
        -> (i32) pipeline(%two) unroll {
      %word = view.load %rows[%i, %j] : view<64x32xi32> -> i32
      %more = scalar.muli %acc, %word : i32
      scf.yield %more : i32
    }
    %next = scalar.addi %sum, %part : i32""")
    rows = [(it["loop"], it["depth"], it["read_count"]) for it in pipelines["rows"]]
    assert rows == [(0, 2, 1), (1, 3, 3)]


def test_a_full_wait_before_carried_copies_is_a_finding():
    source = READ_AHEAD.read_text().replace(" unroll(%copies)", "")
    source = source.replace("@row_total", "@f").replace("config.get @depth", "index.constant {}")
    for depth in "14":
        assert not findings(report_of(source.replace("{}", depth)), "amdgpu.pipeline_copy_waits")
    # This loop is too large to be unrolled for its queue, and so copies the records.
    chain = "".join(f"%s{it + 1} = scalar.mulf %s{it}, %sum : f32\n" for it in range(1100))
    large = f"%s0 = scalar.addf %sum, %value : f32\n{chain}%next = scalar.addf %sum, %s1100"
    deep = report_of(source.replace("%next = scalar.addf %sum, %value", large).replace("{}", "4"))
    [finding] = findings(deep, "amdgpu.pipeline_copy_waits")
    assert any(path.endswith("outstanding_before") for path in finding["evidence"])


def test_an_empty_active_set_is_unknown():
    probe = Probe("8*lane", 8, size=(64, 1, 1), guards=("(lane*lane)%7 == 3",))
    [row] = bank_rows(report_of(probe.source(), "gfx1151:wave64"))
    assert row["bank_service"]["unknown_reason"].startswith("active-lane-")


def test_classes_of_evidence_have_their_own_headings_in_every_form(tmp_path):
    program, path = Program.of(READ_AHEAD, "row_total", depth=1), tmp_path / "report"
    compile_ours(
        program, "gfx1151", "--compile-report=text-summary", f"--compile-report-output={path}"
    )
    report = read_ahead(1)
    for text in path.read_text(), view("show", report):
        headings = "Artifact facts", "Compiled execution economics", "Compiler analysis"
        assert text.index(headings[0]) < text.index(headings[1]) < text.index(headings[2])
    line = view("show", report, "--format=json")
    assert line == json.dumps(json.loads(line), sort_keys=True, separators=(",", ":")) + "\n"
    assert len(line) < len(json.dumps(report))


def test_a_diff_gives_each_move_cause_a_status():
    def with_causes(**packets):
        report = read_ahead(1)
        report["entries"]["rows"][0]["move_causes"]["causes"] = [
            {"cause": cause, "packet_count": count, "unit_count": count}
            for cause, count in packets.items()
        ]
        return report

    before = with_causes(branch_edge=2, low_slice=1, abi_copy=1)
    after = with_causes(branch_edge=3, low_concat=1, abi_copy=1)
    [entry] = json_view("diff", before, after)["entries"]
    assert {it["cause"]: it["status"] for it in entry["move_causes"]["causes"]} == {
        "branch_edge": "changed",
        "low_slice": "removed",
        "abi_copy": "unchanged",
        "low_concat": "added",
    }


def test_layouts_pair_by_row_and_a_recipe_is_a_change_of_its_own():
    report = report_of(matrix_kernel(32))
    other = copy.deepcopy(report)
    next(it for it in other["source_low"]["rows"] if "native_contraction" in it).update(
        descriptor_key="amdgpu.another"
    )
    [change] = json_view("diff", report, other)["native_layouts"]
    assert change["selection_change"]["candidate"] == "amdgpu.another" and "layout" not in change

    store = "%words = buffer.view %data[%origin] : buffer -> view<1xi32>\n"
    store += "%word = scalar.constant 5 : i32\nview.store %word, %words[0] : i32, view<1xi32>\n"
    shifted = report_of(matrix_kernel(32).replace("%edge =", store + "%edge ="))
    changes = json_view("diff", report, shifted)["native_layouts"]
    assert {it["status"] for it in changes} == {"added", "removed"}


def test_a_forced_diff_follows_accesses_across_a_rename(tmp_path):
    renamed = Program.of(matrix_kernel(32).replace("@f(", "@g("), "g")
    path = tmp_path / "renamed.json"
    compile_ours(renamed, "gfx1151", "--compile-report=details", f"--compile-report-output={path}")
    difference = json_view("diff", report_of(matrix_kernel(32)), str(path), "--force")
    assert difference["identity_mismatches"] and "subgroup_access" not in difference


def test_geometry_without_a_proof_says_which_is_missing():
    row = """%words = buffer.view %data[%origin] : buffer -> view<32xi32>
      %word = view.load %words[%x] : view<32xi32> -> i32
      %row = index.cast %word : i32 to index
      %a ="""
    source = matrix_kernel(32).replace("%a =", row).replace("<lhs> %in[%zero,", "<lhs> %in[%row,")
    source = source.replace("view<16x32xf16>", "view<64x32xf16>")
    groups = report_of(source)["source_low"]["memory"]["subgroup_access_groups"]
    unknown = [it["access"] for it in groups if it["access"]["proof"] == "unknown"]
    assert unknown and all("geometry" not in it for it in unknown)
    assert unknown[0]["unknown_reason"] == "address-varying-term-unproven"


@pytest.fixture
def saved(tmp_path):
    def save(depth):
        flags = "--root=row_total", f"--config=depth={depth}", "--target=gfx1151"
        outputs = f"--output={tmp_path / 'code'}", "--report=details", "--report-output=-"
        return json.loads(execute(tool("loom-compile"), READ_AHEAD, *flags, *outputs))

    return save(1), save(4)


def test_saved_reports_compare_across_configurations_and_not_across_compilers(saved):
    serial, deep = saved
    shown = json.loads(view("show", serial, "--format=brief"))
    parts = "compiler target processor_mode entries wait_reasons guidance expansions"
    assert shown.keys() == set(parts.split())

    [change] = json.loads(view("diff", serial, deep, "--format=brief"))["changes"]
    before, after = (it["document"]["emission"]["code_byte_count"] for it in saved)
    assert change["delta"]["code_bytes"]["delta"] == after - before != 0
    assert "compiler: " in refusal("diff", serial, deep | {"compiler": "other"}, "--format=brief")
    assert "that --report saved" in refusal("show", serial["document"], "--format=brief")
