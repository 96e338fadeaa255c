"""The recipes of docs/reports.md, and the page in a browser."""

import json
import os
import re
import subprocess

from loomtest import ROOT, Program
from loomtest.manual import Page
from loomtest.reports import compile_reported, findings, json_view, kernel, report_of, view
from loomtest.tools import execute, tool

TRANSPOSE = ROOT / "docs/examples/reports/transpose.loom"


def shell(script, folder):
    path = f"{tool('loom-compile').parent}:{os.environ['PATH']}"
    result = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_two_address_instructions_get_an_experimental_pitch():
    source = TRANSPOSE.read_text().replace("i16", "i32").replace("2048", "4096")
    report = compile_reported(Program.of(source, "transpose"))[1]
    assert report["source_low"]["memory"]["bank_service"]["unmodeled_packet_count"] > 0
    [finding] = findings(report, "amdgpu.lds_unmodeled", "--include-experimental")
    assert "132 bytes (33 elements)" in finding["action"]


def test_a_pitch_that_costs_residency_is_named_with_its_price():
    source = TRANSPOSE.read_text().replace("2048", "32768")
    finding = findings(compile_reported(Program.of(source, "transpose"))[1], "amdgpu.lds_bank")[0]
    assert "better-pitches-lose-residency" in finding["evidence"].values()
    assert "Change the row pitch" not in finding["action"]
    assert "A pitch of 68 bytes (34 elements)" in finding["action"]
    assert "Its price is residency" in finding["action"]


def spilling():
    """A loop that carries more than there are registers."""
    wide, whole = "vector<320xf32>", "view<4096x320xf32>"
    return kernel(f"""
  %rows = buffer.view %data[%origin] : buffer -> {whole}
  %start = vector.load %rows[%x, %zero] : {whole} -> {wide}
  %end = scf.for %i = [%zero to %n step %one](%sum = %start : {wide}) -> ({wide}) {{
    %next = vector.mulf %sum, %sum : {wide}
    scf.yield %next : {wide}
  }}
  vector.store %end, %rows[%x, %zero] : {wide}, {whole}
""")


def test_w50_the_recipes_return_rows(tmp_path):
    report = report_of(spilling())
    (tmp_path / "report.json").write_text(json.dumps(report))
    recipes = Page(ROOT / "docs/reports.md").blocks[-1].text.strip().split("\n\n")
    results = [
        [json.loads(line) for line in shell(each, tmp_path).splitlines()] for each in recipes
    ]
    assert all(rows and None not in rows[0].values() for rows in results)
    origins, spills = results[:2]
    assert any(row["sample_value"] == "%next" for row in origins)
    allocation = report["allocation"]
    assert sum(row["reloads"] for row in spills) == allocation["materialized_reload_count"] > 0
    assert sum(row["stores"] for row in spills) == allocation["materialized_spill_store_count"]
    assert findings(report, "amdgpu.spill_traffic")


def test_a_benchmark_keeps_reports_beside_its_timings(tmp_path):
    flags = "--compile-report=details", "--device=emulator", "--compile-only"
    execute(tool("loom-benchmark"), TRANSPOSE, *flags, f"--artifact-bundle-dir={tmp_path}")
    first = json.loads((tmp_path / "results.json").read_text())["compiled_entries"][0]
    shown = json_view("show", first["compile_report_path"])
    assert shown["container_kind"] == "benchmark_envelope"
    assert shown["envelope_context"]["candidate_id"] == first["candidate_id"]
    assert shown["bank_service"]["summary"]["structural"]["conflicted_packet_count"] == 4


def test_the_page_in_a_browser(tmp_path):
    markup = "</code><b id=injected>&amp;"
    source = TRANSPOSE.read_text().replace("  %across =", f"  // {markup}\n  %across =")
    page = view("show", compile_reported(Program.of(source, "transpose"))[1], "--format=html")
    inspection = """<script>
      const all = (selector) => [...document.querySelectorAll(selector)];
      const lines = all(".source [data-line]");
      lines.find((it) => it.textContent.includes("view.load %tile")).click();
      document.body.textContent = JSON.stringify({
        chosen: all(".isa .chosen code").map((it) => it.textContent.split(" ")[0]),
        clashes: all("rect.clash").length,
        injected: all("#injected").length,
        comment: lines.some((it) => it.textContent.endsWith(MARKUP)),
        beside: all(".source")[0].getBoundingClientRect().right <= all(".isa")[0].getBoundingClientRect().left,
      });
    </script>""".replace("MARKUP", json.dumps(markup))  # noqa: E501
    (tmp_path / "page.html").write_text(page.replace("</body>", inspection + "</body>"))
    flags = "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"
    flags += "--disable-background-networking", "--disable-component-update", "--disable-sync"
    dom = execute(
        "chromium-headless-shell",
        *flags,
        f"--user-data-dir={tmp_path}",
        (tmp_path / "page.html").as_uri(),
    )
    seen = json.loads(re.search(r"<body>(\{.*\})", dom)[1])
    assert sum(name.startswith("ds_load") for name in seen.pop("chosen")) == 4
    assert seen.pop("clashes") in (32, 64), "every lane of the one or two kinds of load"
    assert seen == {"injected": 0, "comment": True, "beside": True}
