"""`suggest` names what costs most, and following it removes that."""

import json
import re

import pytest

from loomtest.tools import ROOT, execute, tool

PROGRAMS = ROOT / "test/programs/suggest"
NORM = (PROGRAMS / "norm.loom").read_text()


@pytest.fixture
def suggest(tmp_path):
    def suggest(source, *flags, target="gfx1151"):
        (tmp_path / "main.loom").write_text(source)
        library = f"--library={PROGRAMS / 'reduce.loom'}"
        report = tmp_path / "report.json"
        outputs = ["--compile-report=details", f"--report-output={report}", "-o", tmp_path / "code"]
        inputs = [tmp_path / "main.loom", library, f"--target={target}", *flags]
        execute(tool("loom-compile"), *inputs, *outputs)
        queue = json.loads(execute(tool("loom-compile-report"), "suggest", report, "--format=json"))
        [entry] = json.loads(report.read_text())["entries"]["rows"]
        actions = {}
        for finding in queue["findings"]:
            actions.setdefault(finding["id"].removeprefix("amdgpu."), finding["action"])
        return queue["main_costs"][0]["text"], actions, entry

    return suggest


def test_a_missing_noalias_is_named_and_stating_it_helps(suggest):
    _, actions, before = suggest(NORM)
    assert "`buffer.assume.noalias %x, %w, %out`" in actions["missing_noalias"]
    claim = "  %x1, %w1, %out1 = buffer.assume.noalias %x, %w, %out : buffer, buffer, buffer\n"
    stated = re.sub(r"view %(x|w|out)\[", r"view %\g<1>1[", NORM)
    _, actions, after = suggest(stated.replace("  %xs =", claim + "  %xs =", 1))
    assert "missing_noalias" not in actions
    assert after["code_byte_count"] < 0.9 * before["code_byte_count"]


def test_loads_that_all_come_before_the_store_need_no_noalias(suggest):
    assert suggest((ROOT / "docs/examples/axpy.loom").read_text())[1] == {}


def test_a_fragment_of_two_byte_loads_is_the_main_cost(suggest):
    source = (PROGRAMS / "flash.loom").read_text()
    assert "fragment_packet_expansion" not in suggest(source)[1]
    # Neighbouring lanes can share no word if the columns of V lie apart.
    apart = "view<[%tokens]x192xbf16, #encoding.layout.strided<strides=[190, 2]>>"
    cost, actions, _ = suggest(re.sub(r"(%vs\b.*)view<\S*x192xbf16>", rf"\1{apart}", source))
    expansion = actions["fragment_packet_expansion"]
    assert "load of v" in expansion and "64 one-element instructions" in expansion
    [line] = re.findall(r"main.loom:(\d+):", expansion)
    assert cost.startswith("global memory") and f"main.loom:{line}." in cost


def staged(suggest, pad, target="gfx1151"):
    config = [f"--config=lds.{it}" for it in ("bk=64", f"pad={pad}", "depth=2")]
    return suggest((PROGRAMS / "gemm-lds.loom").read_text(), *config, target=target)


def test_a_pitch_is_named_with_its_price(suggest):
    cost, actions, _ = staged(suggest, 0)
    assert cost.startswith("workgroup memory")
    assert "144 bytes (72 elements)" in actions["lds_bank_service"]
    assert "7 waves per SIMD in place of 8" in actions["lds_bank_service"]
    cost, actions, entry = staged(suggest, 8)
    assert cost.startswith("matrix instructions") and "lds_bank_service" not in actions
    assert entry["target_resources"]["resident_subgroups_per_simd"] == 7


def test_banks_without_a_model_are_not_passed_over(suggest):
    assert (
        "no model of the banks of gfx1201" in staged(suggest, 0, "gfx1201")[1]["lds_no_bank_model"]
    )
