"""The table of guards against LLVM's faults agrees with the manual and with the tests."""

import re

from loomtest import ROOT

TABLE = (ROOT / "lowering/src/guards/mod.rs").read_text()
MANUAL = (ROOT / "docs/llvm-faults.md").read_text()


def numbers(text):
    return sorted(re.findall(r"\d+", text))


GUARDS = {
    name: numbers(issues)
    for name, issues in re.findall(r'name: "([\w-]+)",\s+issues: &\[([^\]]*)\]', TABLE)
}


def test_every_guard_is_read():
    assert len(GUARDS) == TABLE.count("remedy: Remedy::") > 0


def test_each_guard_has_a_row_with_its_issues():
    rows = re.findall(r"^\| `([\w-]+)` \|.*\| (None|[\d, ]+) \|", MANUAL, re.M)
    assert {name: numbers(issues) for name, issues in rows} == GUARDS


def test_each_guard_has_a_test():
    tested = {file.stem for file in ROOT.glob("test/**/llvm/*.loom")}
    assert set(GUARDS) - tested == set()
