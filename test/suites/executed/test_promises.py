"""The manual gives a reason for each flag, attribute and piece of metadata that LLVM is given."""

import re

import pytest

from loomtest import ROOT, tool
from loomtest.batch import Batch
from loomtest.catalog import groups
from loomtest.program import Program
from loomtest.tools import execute

PAGE = (ROOT / "docs/llvm-promises.md").read_text()
#: From LLVM's language reference.
FLAGS = "nsw nuw nusw exact inbounds disjoint nneg samesign "
FLAGS += "fast nnan ninf nsz arcp contract afn reassoc"
GROUPS = "indices buffers transfers control matrices formats scalars-i32 scalars-f32 "
GROUPS += "accesses-f32 atomics-f32 collectives-i32"
FAMILIES = ["amdgpu:gfx1151", "nvptx:sm_80", "cpu"]


def promises(ir):
    """Leaves out what LLVM adds by itself to intrinsics and to constant addresses."""
    lines = [line for line in ir.splitlines() if not line.startswith((";", "declare"))]
    text = re.sub(r'[@c]"[^"]*"|getelementptr [a-z ]*\(', "", "\n".join(lines))
    found = set(re.findall(r" !([a-z][\w.]*) !", text))
    found |= set(re.findall(r'!"(llvm\.[\w.]+)"', text))
    found |= set(re.findall(rf" ({FLAGS.replace(' ', '|')}|align|range)\b", text))
    found |= set(re.findall(r"@(llvm\.assume)\b", text))
    for parameters, group in re.findall(r"^define [^(]*\((.*)\)(?: #(\d+))?", text, re.M):
        found |= set(re.findall(r"\b([a-z]+) (?:align \d+ )?%", parameters)) - {
            "ptr",
            "float",
            "double",
            "half",
            "bfloat",
        }
        for listed in re.findall(rf"^attributes #{group} = {{(.*)}}", text, re.M):
            found |= set(re.findall(r"[a-z][\w.-]*", re.sub(r'="[^"]*"|\(.*?\)', "", listed)))
    return {re.sub(r"^amdgpu-no-.*", "amdgpu-no-*", each) for each in found}


def programs():
    catalog = groups()
    for name in GROUPS.split():
        cases = list(catalog[name]())
        yield Batch(cases[:: len(cases) // 60 + 1]).program()
    for name in (
        "noalias-scope-spans-iterations",
        "allocation-not-fresh",
        "loop-arithmetic-overflows",
    ):
        file = ROOT / f"test/programs/cases/{name}.loom"
        for root in re.findall(r"^kernel\.def @(\w+)", file.read_text(), re.M):
            yield Program.of(file, root)


@pytest.mark.parametrize("target", FAMILIES)
def test_each_promise_is_in_the_manual(target, tmp_path):
    found = set()
    for program in programs():
        flags = [
            f"--target={target}",
            "--retarget",
            "--format=llvmir-text",
            f"--output={tmp_path}/out",
        ]
        trace = ["--trace-after=translate", "--trace-output=stdout"]
        ir = execute(tool("loom-compile"), *program.command_line(tmp_path), *flags, *trace)
        found |= promises(ir)
    assert {"align", "nsw", "nounwind"} <= found
    rows = "".join(re.findall(r"^\|[^|]*\|", PAGE, re.M))
    assert " ".join(sorted(found - set(re.findall(r"`([^`]+)`", rows)))) == ""
