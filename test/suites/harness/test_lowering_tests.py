"""Each module of the lowering has a lit test, and each of its messages is shown by some test."""

import re
from collections.abc import Iterator
from pathlib import Path

from loomtest import ROOT

SOURCES = ROOT / "lowering/src"
LIT = ROOT / "test/lit/lowering"
TESTS = ["test/lit", "test/suites", "test/programs"]

#: Files and folders with no lit test of their own, and why.
UNTESTED_MODULES = {
    "lib.rs": "it only declares modules",
    "family.rs": "it only declares what a family provides",
    "walk/index/quotients.rs": "it only holds what walk/index/divisions reads",
    "walk/memory/stages.rs": "it only holds what walk/staging decides",
    "walk/symbols.rs": "it only looks symbols up",
    "lowered.rs": "it only answers questions on lowered ops",
    "soft/mod.rs": "it only applies the expansions beside it",
    "soft/parts.rs": "it only takes floats apart for those",
    "spirv/marker.rs": "it only declares the markers",
    "spirv/primitive.rs": "it only declares the primitives",
    "spirv/writer/": "every test of spirv/ reads its output, and the op catalogue runs that",
    "wasm/loader.rs": "test/suites/portable runs the loader, and has TypeScript check it",
    "foreign/": "it only wraps C",
    "guards/": "test/lit/llvm and test/programs/cases/llvm have a test for each guard",
}

#: Files and folders whose sentences are not searched for, and why.
UNREAD_MODULES = {
    "cpu/header.rs": "they are the text of a C header",
    "cpu/c_names.rs": "they are the text of a C header",
    "amdgpu/cache_scopes.rs": "they are the text of an attribute",
    "wasm/loader.rs": "they are the text of the loader",
    "guards/mod.rs": "they describe the guards",
    "foreign/": "they pass on what LLVM says",
}

#: Messages that no test shows, by their longest fixed piece, and why.
UNSHOWN_MESSAGES = {
    "The target, such as `amdgpu:gfx1151`": "the help of an option",
    "`true` takes kernels that are pinned to another target": "the help of an option",
    "As for `loom-compile --format`; by default what a device loads": "the help of an option",
    "A file that gets the bytes. The gpu.binary then stays only if it is launched": "an option",
    "The kernels, or on a CPU the functions, to compile": "the help of an option",
    r"\t.loc\t1 0 0": "it is a directive of PTX",
    "a check failed": "it is the cause of a trap, which tests know by its code",
    "the kernel is not specialized": "every route specializes first",
    "` cannot be used in a kernel": "only poison has no lowering, and specialization refuses it",
    "` calls itself, and a kernel has no stack for that": "specialization refuses recursion",
    "specialization could not decide it": "specialization refuses what it cannot decide",
    "` has no translation to SPIR-V here": "the steps before the writer leave no such op",
    "the function is no kernel that was lowered for SPIR-V": "the lowering inlines all others",
    "a SPIR-V module can have at most": "it takes millions of ops",
    "` are not integers": "the verifier refuses such strides",
}

#: A comment, a character or a string. Only a string has a group.
TOKEN = re.compile(r"""//[^\n]*|'(?:\\.|[^\\'])'|"((?:\\.|[^\\"])*)\"""", re.DOTALL)
#: What precedes the text of a panic, which no input may cause, or that of a pass's help.
NO_MESSAGE = re.compile(r"(\.expect\(|unreachable!\(|\b(reason =|summary:))\s*$")
#: An argument of `format!`, or the place of an operand in a sanitizer's report.
HOLE = re.compile(r"\{\{\}\}|\{[^{}]*\}")


def modules() -> dict[str, Path]:
    return {path.relative_to(SOURCES).as_posix(): path for path in sorted(SOURCES.rglob("*.rs"))}


def has_lit_test(module: str) -> bool:
    return any((LIT / module).with_suffix(it).is_file() for it in (".loom", ".mlir", ".test"))


def messages(source: str) -> Iterator[str]:
    """The longest fixed piece of each string of three or more words.

    Many messages are put together far from the call that raises them, so every sentence counts.
    """
    source = source.split("#[cfg(test)]")[0]
    for token in TOKEN.finditer(source):
        if token[1] is None or NO_MESSAGE.search(source[: token.start()].rstrip()[-20:]):
            continue
        text = re.sub(r"\\\n\s*", "", token[1]).replace('\\"', '"')
        if text.count(" ") >= 2:
            yield max((piece.strip() for piece in HOLE.split(text)), key=len)


def unshown() -> dict[str, str]:
    """Each message that is in no test, with its module."""
    paths = (path for folder in TESTS for path in (ROOT / folder).rglob("*"))
    suffixes = (".loom", ".mlir", ".test", ".py")
    tests = [it for it in paths if it.suffix in suffixes and not it.samefile(__file__)]
    shown = "\n".join(path.read_text() for path in tests)
    return {
        message: module
        for module, path in modules().items()
        if not module.startswith(tuple(UNREAD_MODULES))
        for message in messages(path.read_text())
        if message not in shown
    }


def test_each_module_has_a_lit_test():
    untested = [module for module in modules() if not has_lit_test(module)]
    assert [it for it in untested if not it.startswith(tuple(UNTESTED_MODULES))] == []
    needless = [it for it in UNTESTED_MODULES if not any(m.startswith(it) for m in untested)]
    assert needless == []


def test_each_message_is_shown():
    missing = unshown()
    assert {it: missing[it] for it in missing if it not in UNSHOWN_MESSAGES} == {}
    assert [it for it in UNSHOWN_MESSAGES if it not in missing] == [], "needless exemptions"


def test_messages_are_found_however_they_are_raised():
    source = r"""
        // "a comment is no message"
        let quote = '"';
        let why = "it is kept for later";
        let name = first.expect("a panic is none");
        e.op("llvm.return");
        op.error(format!("`{}` has {count} \
            lanes, and needs more: {{}}", op.name()))
    """
    assert list(messages(source)) == ["it is kept for later", "lanes, and needs more:"]
