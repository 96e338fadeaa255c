"""No op, type and target makes LLVM fail, the table of support is true, and each op is executed."""

import re

import pytest

from loomtest import ROOT, support
from loomtest.catalog import groups, refused
from loomtest.tools import DEFAULT_TARGET

PAGE = (ROOT / "docs/op-support.md").read_text()

#: Ops that no execution can show.
NEVER_RUN = {
    # Compilation fails if one survives.
    *("scalar.poison", "vector.poison"),
    # They only declare.
    *("command.program.decl", "global.rodata.decl", "template.ukernel"),
    *("target.def", "target.generic"),
    # Upstream's other back ends take them.
    *("aie2p.target", "vm.target", "x86.target"),
    *("pipeline.decl", "pipeline.def", "pipeline.memory", "pipeline.strand"),
    *("channel.acquire", "channel.bind", "channel.publish", "channel.release", "channel.reserve"),
    # Source text does not spell them.
    *("cfg.bind", "command.yield", "kernel.launch.yield", "low.instruction", "low.return"),
    # Only refused ops take its result.
    "kernel.tensor.lds.descriptor",
}
#: The other tests that launch kernels, call host functions or run checks.
EXECUTING = [
    "test/suites/executed",
    "test/suites/runners",
    "test/lit/run",
    "test/lit/cpu",
    "docs/examples",
]


def documented_gaps(target):
    gaps = set()
    for dialect, names, marks in re.findall(r"^\| \*\*(\w+)\*\*: (.*?) \| (.*) \|$", PAGE, re.M):
        if marks.split(" | ")[support.TARGETS.index(target)] == "no":
            gaps |= {f"{dialect}.{name.strip('`')}" for name in names.split()}
    return gaps


# `test_ops` compiles everything for the default target.
@pytest.mark.parametrize("target", [each for each in support.TARGETS if each != DEFAULT_TARGET])
def test_every_op_and_type_compiles_or_is_refused_by_name(target):
    assert support.lacking(target) == documented_gaps(target)


def test_the_page_is_current():
    gaps = {target: documented_gaps(target) for target in support.TARGETS}
    assert support.page(gaps, support.refusals(support.TARGETS[-1])) == PAGE


def executed_elsewhere():
    files = (path for folder in EXECUTING for path in (ROOT / folder).rglob("*"))
    sources = (path for path in files if path.suffix in (".loom", ".py", ".test"))
    texts = (path.read_text() for path in sources if path.name != "test_support.py")
    return support.ops_in("\n".join(texts))


def test_every_supported_op_has_an_executed_case():
    executed = executed_elsewhere().union(*(support.ops_of(group()) for group in groups().values()))
    assert support.all_ops() - executed - NEVER_RUN - set(refused.cases()) == set()
