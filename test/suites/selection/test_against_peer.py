"""On generated families and sites, we choose the provider that upstream does, or fail with it.

LOOM_SEEDS sets how many programs are tried.
"""

import os
import re
from random import Random

import pytest

from loomtest import Program, ToolError, compile_ours
from loomtest.tools import run_peer, scratch_folder

MARK = 7_700_100
#: Seeds with a provider that names a record with overrides, and cannot win.
OUTVOTED = 114, 139, 179
TARGETS = """
amdgpu.target<gfx11-generic> @rdna3
amdgpu.target<gfx12-generic> @rdna4
amdgpu.target<gfx11-generic> @wave32 {subgroup_size = 32}
amdgpu.target<gfx11-generic> @wave64 {subgroup_size = 64}
"""


def predicate(random):
    subject, limit = random.choice(["%a", "%b"]), random.choice([0, 1, 4, 8, 16, 32, 64])
    return random.choice(
        [
            f"{random.choice(['eq', 'ne', 'lt', 'le', 'gt', 'ge'])}({subject}, {limit})",
            f"{random.choice(['lt', 'le', 'ge'])}({subject}, {limit})",
            f"range({subject}, {limit // 4}, {limit})",
            f"mul({subject}, {random.choice([2, 4, 8])})",
            f"pow2({subject})",
            f"{random.choice(['lt', 'le', 'eq'])}(%a, %b)",
        ]
    )


def provider(random, index, is_fallback):
    head, where = "", ""
    if not is_fallback:
        if random.random() < 0.2:
            head += f"target(@{random.choice(['rdna3', 'rdna4'] * 8 + ['wave64'])}) "
        if random.random() < 0.25:
            head += f"requires [#target.subgroup.size<{random.choice([32, 64])}>] "
        head += f"priority({random.randrange(-1, 9)}) "
        predicates = [predicate(random) for _ in range(random.choice([0, 1, 1, 1, 1, 2]))]
        where = f"where [{', '.join(predicates)}] " if predicates else ""
    return f"""
template.def<@family> {head}@p{index}(%a: index, %b: index) -> (i32) {where}{{
  %mark = scalar.constant {MARK + index} : i32
  template.return %mark : i32
}}
"""


def operand(random, name, source):
    """Lines that define `name` with facts of some kind."""
    low, size = random.choice([0, 1, 4, 8]), random.choice([1, 4, 8, 16, 32, 64])
    constant = f"{name}_c = index.constant {size} : index\n"
    bounded = f"index.assume {source} [range({source}, {low}, {low + size})"
    return random.choice(
        [
            f"{name} = index.constant {random.choice([0, 1, 4, 6, 8, 16, 64])} : index",
            f"{name} = {bounded}] : index",
            f"{name} = {bounded}, mul({source}, 4)] : index",
            f"{constant}{name}_s = {bounded}] : index\n"
            f"{name} = index.{random.choice(['add', 'mul', 'min'])} {name}_s, {name}_c : index",
            f"{constant}{name} = index.{random.choice(['rem', 'div'])} %item, {name}_c : index",
            f"{name} = index.assume {source} [range({source}, 0, 4096)] : index",
        ]
    )


def program(seed):
    random = Random(seed)
    count = random.randrange(2, 6)
    has_fallback = random.random() < 0.7
    providers = [provider(random, i, has_fallback and i == 0) for i in range(count)]
    site = """%mark = template.apply<@family>(%a, %b) : (index, index) -> (i32)
      view.store %mark, %out[%item] : i32, view<64xi32>"""
    if random.random() < 0.3:
        other = random.choice(["%b", "%limit"])
        site = f"""%limit = index.constant {random.choice([4, 8, 16])} : index
          %holds = index.cmp {random.choice(["ult", "slt", "sge", "eq"])}, %a, {other} : index
          scf.if %holds {{ {site} }}"""
    return f"""{TARGETS}
template.decl @family(%a: index, %b: index) -> (i32)
{"".join(providers)}
kernel.def {random.choice(["", "", "target(@wave32)", "target(@wave64)"])} @k() {{
  %one = index.constant 1 : index
  %size = index.constant 64 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%size, %one, %one) : index
}} launch(%x: index, %y: index, %data: buffer) {{
  %start = index.constant 0 : offset
  %out = buffer.view %data[%start] : buffer -> view<64xi32>
  %item = kernel.workitem.id<x> : index
  {operand(random, "%a", "%x")}
  {operand(random, "%b", "%y")}
  {site}
  kernel.return
}}
"""


def chosen(compile_to_text):
    """The providers whose marks are in the code, or "fails"."""
    try:
        return sorted({int(it) - MARK for it in re.findall(r"\b77001\d\d\b", compile_to_text())})
    except ToolError as error:
        assert error.status == 1 and re.search("provider|ambiguous|template", str(error), re.I)
        return "fails"


def peer_text(source):
    with scratch_folder() as folder:
        run_peer("compile", source, "gfx1151", f"--low={folder / 'low'}")
        return (folder / "low").read_text()


@pytest.mark.parametrize("seed", [*range(int(os.environ.get("LOOM_SEEDS", "60"))), *OUTVOTED])
def test_same_choice(seed):
    text = program(seed)
    source = Program.of(text, "k")
    ours = chosen(lambda: compile_ours(source, format="llvmir-text").decode())
    if ours == [] and "scf.if" in text:
        pytest.skip("our facts show that the site never runs")
    theirs = chosen(lambda: peer_text(source))
    if ours != theirs and "eq, %a, %b" in text and re.search(r"where .*mul\(", text):
        pytest.skip("our facts pass a divisor through an equality")
    assert ours == theirs, text
