"""What a driver sees of the code for each AMD processor."""

import re

import pytest

from loomtest import ROOT, Program, compile_ours, tool
from loomtest.tools import execute, peer_verdicts

EXAMPLE = Program.of(ROOT / "docs/examples/axpy.loom", "axpy")
CALL = """
func.def noinline @twice(%x: i32) -> (i32) {
  %y = scalar.addi %x, %x : i32
  func.return %y : i32
}

kernel.def @caller() {
  %one = index.constant 1 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%one, %one, %one) : index
} launch(%x: i32, %out: view<1xi32>) {
  %y = func.call @twice(%x) : (i32) -> (i32)
  view.store %y, %out[0] : i32, view<1xi32>
  kernel.return
}
"""
ABI_VERSION = 8
#: The guards against LLVM's faults were written for the second, and the first has the same code.
SIBLINGS = {f"gfx103{digit}": "gfx1030" for digit in range(1, 7)}
SIBLINGS |= {"gfx1152": "gfx1150", "gfx1153": "gfx1150", "gfx1251": "gfx1250"}
SIBLINGS |= {"gfx12-5-generic": "gfx1250-strict"}
GUARDED = ("shared-logic", "pair-of-like-registers", "wait-in-loop", "trap-at-block-end")


def test_only_a_generic_target_needs_version_6_of_the_code_object():
    names = re.findall(r"^amdgpu:(\S+)", execute(tool("loom-compile"), "--list-targets"), re.M)
    assert set(SIBLINGS) < set(names)
    versions = {name: compile_ours(EXAMPLE, name)[ABI_VERSION] + 2 for name in names}
    assert versions == {name: 6 if name.endswith("generic") else 5 for name in names}


def instructions(case, target):
    file = ROOT / f"test/lit/llvm/{case}.loom"
    text = execute(tool("loom-compile"), file, f"--target={target}", "--format=amdgpu-asm")
    return re.findall(r"^\t[a-z].*", text, re.M)


@pytest.mark.parametrize("case", GUARDED)
def test_guards_act_alike_on_siblings(case):
    wanted = {target: instructions(case, target) for target in set(SIBLINGS.values())}
    assert all(wanted.values())
    for target, sibling in SIBLINGS.items():
        assert instructions(case, target) == wanted[sibling], target


def test_upstreams_dispatcher_takes_a_call():
    targets = ("gfx1151", "gfx11-generic", "gfx1201", "gfx942")
    hsacos = [compile_ours(Program.of(CALL, "caller"), target) for target in targets]
    assert peer_verdicts(*hsacos) == ["accepted"] * len(targets)


def test_upstreams_checks_can_refuse():
    hsaco = compile_ours(EXAMPLE)
    damaged = hsaco.replace(b".kernarg_segment_size", b".kernarg_segment_sise")
    reads_packet = CALL.replace("workgroup_size(%one", "workgroup_size(%n")
    reads_packet = reads_packet.replace("@caller()", "@caller(%n: index)").replace(
        "%y = func.call @twice(%x) : (i32) -> (i32)",
        "%size = kernel.workgroup.size<x> : index\n  %y = index.cast %size : index to i32",
    )
    verdicts = peer_verdicts(damaged, compile_ours(Program.of(reads_packet, "caller")))
    assert [each.partition(":")[0] for each in verdicts] == ["loader", "pm4"]


def test_each_processor_has_a_report(tmp_path):
    names = re.findall(r"^amdgpu:(\S+)", execute(tool("loom-compile"), "--list-targets"), re.M)
    for name in names:
        report = tmp_path / f"{name}.json"
        compile_ours(EXAMPLE, name, "--compile-report=details", f"--compile-report-output={report}")
        assert "global_store" in report.read_text(), name
