"""Show, diff and suggest, on the worked examples that start from source."""

import copy
import json
import re

import numpy as np
import pytest

from loomtest import Kernel, Program, ToolError, compile_ours
from loomtest.reports import (
    READ_AHEAD,
    Probe,
    compile_reported,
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

PLAIN = Probe("4*lane", 4).source()


def test_w5_no_workgroup_size_gives_no_transition():
    source = Probe("4*lane", 4, allocation=21760).source()
    report = report_of(source.replace("workgroup_size(%width", "workgroup_size(%count"))
    [entry] = json_view("show", report)["entries"]
    assert entry["residency"]["unavailable_reasons"] == ["unknown_workgroup_size"]
    assert entry["residency"]["resources"]["amdgpu.lds"]["units"] == 21760
    assert "occupancy_percent" not in entry["compiler_analysis"]
    assert not findings(report, "amdgpu.residency")


@pytest.mark.parametrize(
    ("example", "target", "workitems", "allocation", "tier", "reduction"),
    [
        ("W2", "gfx1151:wave64", 256, 15616, 8, "1280 bytes/workgroup to at most 14336"),
        ("W7", "gfx1250", 64, 128, 8, None),
        ("W9", "gfx1151:wave64", 128, 14848, 4, "512 bytes/workgroup to at most 14336"),
        ("W11", "gfx11-generic:wave64", 512, 65536, 4, "22528 bytes/workgroup to at most 43008"),
        ("W12", "gfx1100", 32, 2049, 11, "1 bytes/workgroup to at most 2048"),
        ("W14", "gfx1100", 64, 256, 16, None),
        ("W15", "gfx942", 512, 32769, 2, "1 bytes/workgroup to at most 32768"),
        ("W16", "gfx950", 512, 108545, 2, "26625 bytes/workgroup to at most 81920"),
        ("W17", "gfx1151:cumode", 128, 40000, 2, "7232 bytes/workgroup to at most 32768"),
        ("W18", "gfx1151", 128, 21760, 5, "256 bytes/workgroup to at most 21504"),
    ],
)
def test_residency_from_source(example, target, workitems, allocation, tier, reduction):
    probe = Probe("4*lane", 4, size=(workitems, 1, 1), allocation=allocation)
    report = report_of(probe.source(), target, "summary")
    assert report["target_resources"]["resident_subgroups_per_simd"] == tier
    actions = [each["action"] for each in findings(report, "amdgpu.residency_cliff")]
    assert [f"amdgpu.lds by {reduction}" in action for action in actions] == [True] * bool(
        reduction
    )


def test_w42_layouts_and_w51_geometry():
    report = report_of(matrix_kernel(32))
    text = view("show", report)
    assert "source.participant = participant % 16 + (position % 2) * 16" in text
    assert "256/512 (50%) cross participants" in text
    assert "512 positions for 256 coordinates, with 2 to 2 owners" in text
    # The 32 bytes of a lane are two instructions.
    assert (
        "16 bytes per lane at (lane % 16) * 64; requested=512 unique=256 span=976 gap=48 "
        "adjacent_delta=960 gapped, overlapping"
    ) in text
    [source] = json_view("diff", report, report_of(matrix_kernel(16)))["subgroup_access"]["sources"]
    assert {variant["status"] for variant in source["variants"]} == {"added", "removed"}


def test_a_fragment_of_scalar_loads_is_a_finding():
    assert not findings(report_of(matrix_kernel(32)), "amdgpu.fragment")
    apart = "16x32xf16, #encoding.layout.strided<strides=[64, 2]>"
    found = findings(report_of(matrix_kernel(32).replace("16x32xf16", apart)), "amdgpu.fragment")
    assert found and all("16 one-element instructions" in it["action"] for it in found)


BANK = "vector<4x4xf32>"
ROW = f"%row = vector.extract %bank[1] : {BANK} -> vector<4xf32>"
UPDATE = f"""%sum = vector.addf %row, %loaded : vector<4xf32>
%next = vector.insert %sum into %bank[1] : vector<4xf32>, {BANK}"""


def carrying(body):
    return kernel(f"""
  %rows = buffer.view %data[%origin] : buffer -> view<64x4xf32>
  %start = vector.load %rows[%x, %zero] : view<64x4xf32> -> {BANK}
  %end = scf.for %i = [%zero to %n step %one](%bank = %start : {BANK}) -> ({BANK}) {{
    %loaded = vector.load %rows[%i, %zero] : view<64x4xf32> -> vector<4xf32>
    {body}
    scf.yield %next : {BANK}
  }}
  %kept = vector.extract %end[1] : {BANK} -> vector<4xf32>
  vector.store %kept, %rows[%x, %zero] : vector<4xf32>, view<64x4xf32>
""")


def test_w43_a_carried_bank_is_split():
    report = report_of(carrying(f"{ROW}\n{UPDATE}"))
    assert (
        "  selected=1 preserved=0 rejected=0\n  f scf.for[0] loop_state[0]: loop-vector-bank "
        "selected vector<4x4xf32> -> 4 x vector<4xf32> reason=static_component_accesses\n"
    ) in view("show", report)
    assert not findings(report, "vector.")
    summary = report_of(carrying(f"{ROW}\n{UPDATE}"), mode="summary")
    assert "rows" not in summary["source_low"]["boundary_projections"]


ELEMENT = f"""%e = vector.extract %bank[2, 3] : {BANK} -> f32
view.store %e, %rows[%i, %one] : f32, view<64x4xf32>"""
WHOLE = f"vector.store %bank, %rows[%i, %zero] : {BANK}, view<64x4xf32>"


@pytest.mark.parametrize(
    ("body", "reason", "finding"),
    [
        (
            f"{ROW.replace('[1]', '[%i]')}\n{UPDATE}",
            "non_static_component_access",
            "static_bank_access",
        ),
        (f"{ROW}\n{ELEMENT}\n{UPDATE}", "inconsistent_component_access", "uniform_bank_components"),
        (f"{ROW}\n{WHOLE}\n{UPDATE}", "unsupported_value_use", "componentwise_bank_state"),
        (f"%next = vector.mulf %bank, %start : {BANK}", "whole_value_use", None),
    ],
    ids=["dynamic", "mixed", "consumer", "whole"],
)
def test_w44_why_a_bank_is_not_split(body, reason, finding):
    report = report_of(carrying(body))
    assert [row["reason"] for row in report["source_low"]["boundary_projections"]["rows"]] == [
        reason
    ]
    ids = [each["id"] for each in findings(report, "vector.")]
    assert ids == [f"vector.compare_{finding}"] * bool(finding)


@pytest.mark.parametrize("root", ["row_total", "packed_dot"])
def test_w45_pipelines(root):
    source = READ_AHEAD.read_text().replace(" pipeline(%depth)", "")
    unplanned = compile_reported(Program.of(source, root, depth=1))[1]
    serial, deep = read_ahead(1, root=root), read_ahead(4, root=root)
    assert "loop_pipelines" not in unplanned["source_low"]
    assert f"{root} loop 0: serial depth=1 queue_records=0 values_per_record=0 reads=0" in view(
        "show", serial
    )
    text = view("show", deep)
    assert f"{root} loop 0: pipelined depth=4 queue_records=3" in text
    assert re.search(r"0: \w+.load producer iteration_lookahead=3", text)
    assert [len(findings(each, "scf.compare_pipeline_depth")) for each in (serial, deep)] == [0, 1]


def test_w46_and_other_unreadable_reports():
    report = report_of(PLAIN, mode="summary")
    assert "regenerate" in refusal("show", report | {"schema_version": 1})
    broken = copy.deepcopy(report)
    broken["entries"]["rows"][0]["code_byte_count"] = "many"
    assert "entries.rows[0].code_byte_count" in refusal("suggest", broken)
    broken = copy.deepcopy(report)
    del broken["residency_constraints"]["rows"][1]["rounded_units"]
    assert "residency_constraints.rows[1]" in refusal("show", broken)
    assert "entries.count" in refusal("show", report | {"entries": {"count": 2, "rows": []}})
    assert "cannot be used" in refusal("diff", report, report, "--force", "--comparison=target")


def test_w47_comparing_targets():
    generic, exact = read_ahead(2, "gfx11-generic"), read_ahead(2)
    assert "target_key: gfx11-generic != gfx1151" in refusal("diff", generic, exact)
    difference = json_view("diff", generic, exact, "--comparison=target")
    assert "amdgpu.processor" in difference["target_capabilities"]["changed"]
    for other, path in [
        (read_ahead(3), "config_bindings.depth"),
        (exact | {"workload": {}}, "workload.workgroup_size.x"),
        (exact | {"target_family": "cpu"}, "target_family"),
    ]:
        assert path in refusal("diff", generic, other, "--comparison=target")


def test_w48_forcing_a_diff():
    serial, deep = read_ahead(1), read_ahead(4)
    assert "config_bindings.depth: 1 != 4" in refusal("diff", serial, deep)
    text = view("diff", serial, deep, "--force")
    assert "observational" in text and "config_bindings.depth: 1 != 4" in text
    assert "instruction_count" in text
    rows = [
        serial["entries"]["rows"][0],
        read_ahead(1, root="packed_dot")["entries"]["rows"][0] | {"index": 1},
    ]
    both = serial | {"entries": {"count": 2, "rows": rows}}
    assert "exactly one entry" in refusal("diff", both, deep, "--force")


def test_equal_totals_do_not_hide_a_change_of_waits():
    report = read_ahead(1)
    assert json_view("diff", report, report)["changed_entry_count"] == 0
    moved = copy.deepcopy(report)
    moved["wait_reason_summary_rows"]["rows"][0]["reason"] = "amdgpu.barrier"
    [entry] = json_view("diff", report, moved)["entries"]
    assert [row["status"] for row in entry["wait_reasons"]] == ["removed", "added"]


def test_w49_economics_need_no_grid_and_match_what_runs():
    source = Probe("4*lane + 4*i0", 4, is_store=True, guards=("for 50", "for 7")).source()
    hsaco, report = compile_reported(Program.of(source, "f"), mode="summary")
    assert "workgroup_count" not in report["workload"]
    assert "dispatch" not in report["economics"]["operations"]
    scopes = json_view("show", report)["entries"][0]["execution_economics"]["scopes"]
    workitem, workgroup = (scopes[key]["metrics"] for key in ("workitem", "workgroup"))
    assert workgroup["issued_total_bytes"] == 32 * workitem["issued_total_bytes"] > 0
    rows = report_of(source)["instruction_rows"]["rows"]
    ran = Kernel(hsaco).launch(1, 0, np.zeros(4096, np.int32))
    assert sum(row["execution_count"] for row in rows) == ran.total > 50

    assert read_ahead(1)["economics"]["operations"]["dispatch"]["vector_alu_count"] >= 32 * 64
    unbounded = report_of(Probe("4*lane + 4*i0", 4, is_store=True, guards=("for n",)).source())
    assert "dynamic_instruction_mix" not in unbounded
    assert "exact_fixed_trip_multiplicities_unavailable" in view("show", unbounded)


@pytest.mark.parametrize(
    ("finding", "body", "value"),
    [
        (
            "amdgpu.wide_addressing",
            """%values = buffer.view %data[%origin] : buffer -> view<64x[%size]xf32>
            %value = view.load %values[%x, %n] : view<64x[%size]xf32> -> f32
            view.store %value, %values[%x, %zero] : f32, view<64x[%size]xf32>""",
            "size",
        ),
        (
            "amdgpu.narrow_access",
            """%bytes = index.constant 4096 : offset
            %tile = buffer.alloca<workgroup> align(16) %bytes : buffer
            %cells = buffer.view %tile[%origin] : buffer -> view<32x32xf32>
            %values = buffer.view %data[%origin] : buffer -> view<32x4xf32>
            %row = vector.load %cells[%x, %size] : view<32x32xf32> -> vector<4xf32>
            vector.store %row, %values[%x, %zero] : vector<4xf32>, view<32x4xf32>""",
            "size",
        ),
    ],
    ids=["address", "width"],
)
def test_the_suggested_assumption_removes_the_general_path(finding, body, value):
    source = kernel(body).replace("%data: buffer", f"%{value}: index, %data: buffer")
    [found] = findings(report_of(source), finding)
    line = int(re.search(r"\.loom:(\d+):", found["action"])[1])
    assert ".load" in source.splitlines()[line - 1]
    predicates = re.search(r"with \[(.*?)\]", found["action"])[1]
    assumed = f"%known = index.assume %{value} [{predicates}] : index\n"
    cured = report_of(source.replace(body, assumed + body.replace(f"%{value}", "%known")))
    assert not findings(cured, finding)
    rows = cured["source_low"]["memory_rows"]
    assert not any(
        row["address_form"] == "vector_address_64" or "read2" in row["packet"] for row in rows
    )


@pytest.mark.parametrize(
    "source", [kernel("%a = index.add %x"), kernel("%a = func.call @g() : () -> (index)")]
)
def test_a_failed_compile_has_a_report(source, tmp_path):
    flags = "--compile-report=summary", f"--compile-report-output={tmp_path / 'report'}"
    with pytest.raises(ToolError) as failure:
        compile_ours(Program.of(source, "f"), "gfx1151", *flags)
    report = json.loads((tmp_path / "report").read_text())
    assert failure.value.status == 1 and report["status"]["code"] != 0
    assert report["diagnostics"][0]["message"] in view("show", report)
    assert json_view("suggest", report)["status"] == "unavailable"
    assert "the compilation failed" in refusal("diff", report, report)


def test_source_findings_need_no_gpu():
    suggestions = json_view("suggest", read_ahead(4) | {"target_key": "gfx9999"})
    assert suggestions["target_unavailable_reason"] == "unknown_target_key"
    assert [each["id"] for each in suggestions["findings"]] == ["scf.compare_pipeline_depth"]


def test_the_cpu_target_has_the_source_sections_and_no_invented_figures(tmp_path):
    flags = "--root=row_total", "--config=depth=4", "--target=cpu", f"--output={tmp_path / 'code'}"
    request = "--report=details", "--report-output=-"
    wrapped = json.loads(execute(tool("loom-compile"), READ_AHEAD, *flags, *request))
    assert wrapped["target"] == "cpu"
    [entry] = json_view("show", wrapped)["entries"]
    assert entry["artifact_facts"] == entry["compiler_analysis"] == {}
    assert findings(wrapped, "scf.compare_pipeline_depth")
