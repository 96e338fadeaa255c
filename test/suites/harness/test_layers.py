"""No sibling modules import each other, directly or through others."""

import pytest

from loomtest import ROOT
from loomtest.layers import crate_roots, cycles, read_crate, read_package

CRATES = [str(root.relative_to(ROOT)) for root in crate_roots(ROOT)]
PACKAGES = ["emulator/hsaco_emu", "python/loom_compiler", "release", "test/loomtest"]


@pytest.mark.parametrize("root", CRATES)
def test_a_crate_has_no_cycle(root):
    found = cycles(read_crate(ROOT / root))
    assert not found, "\n".join(found)


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_has_no_cycle(package):
    tree = read_package(ROOT / package)
    assert any(module.bindings for module in tree.values())
    found = cycles(tree)
    assert not found, "\n".join(found)


def test_libraries_and_binaries_are_found():
    assert {"compiler/c/src/lib.rs", "tools/src/bin/loom-opt/main.rs"} <= set(CRATES)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def crate_cycles(folder, last):
    """In this crate `a` imports `b`, and a part of `b` imports `c`, whose text is `last`."""
    files = {
        "lib.rs": "mod a; pub mod b; mod c; pub use a::{A, A as Renamed}; pub struct Top;",
        "a.rs": "use crate::b::B; pub struct A;",
        "b/mod.rs": "mod part; pub struct B;",
        "b/part.rs": "use super::{super::c::C, B};",
        "c.rs": last,
    }
    write(folder, files)
    return cycles(read_crate(folder / "lib.rs"))


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ("use crate::a::A;", "A"),
        ("use crate::{Top, a::{self}};", "a"),
        ("use super::A as Other;", "A"),
        ("use crate::Renamed;", "Renamed"),
        ("use super::*; fn f(_: A) {}", "A"),
        ("""fn f<'a>() { g('"', "//", crate::A) }""", "A"),
        ("#[cfg(test)] mod tests { fn f() {} } mod inner { use super::super::A; }", "A"),
    ],
)
def test_a_planted_cycle_in_a_crate_is_seen(text, item, tmp_path):
    assert crate_cycles(tmp_path, text) == ["a -> b: B", "b -> c: C", f"c -> a: {item}"]


@pytest.mark.parametrize(
    "text",
    [
        "use crate::Top; use other::a::A;",
        "use super::*; fn f(_: Top) {}",
        '/// See [`crate::A`].\nconst S: &str = r#"" use crate::A; "#;',
        "#[cfg(test)] mod tests { use crate::A; }",
    ],
)
def test_what_is_no_import_of_a_sibling_closes_no_cycle(text, tmp_path):
    assert crate_cycles(tmp_path, text) == []


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ("from ..a import A", "A"),
        ("from package import A", "A"),
        ("import package.a", "a"),
        ("def f():\n    from .. import a", "a"),
        ("from other.a import A", None),
    ],
)
def test_a_planted_cycle_in_a_package_is_seen(text, item, tmp_path):
    files = {
        "__init__.py": "from .a import A",
        "a.py": "from .b import B",
        "b/__init__.py": "from .part import B",
        "b/part.py": text,
    }
    write(tmp_path / "package", files)
    expected = ["a -> b: B", f"b -> a: {item}"] if item else []
    assert cycles(read_package(tmp_path / "package")) == expected
