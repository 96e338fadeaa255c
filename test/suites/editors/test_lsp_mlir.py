"""The language server on documents in MLIR's syntax."""

import re
from random import Random

import pytest

from loomtest.lsp import URI, Client, Refused, edited, span
from loomtest.tools import ROOT, execute, tool

TEXT = """\
#twice = affine_map<(i) -> (2 * i)>
!rows = memref<?xf32>
loom_template.decl @act(%v: f32) -> (f32)
// Adds é and 😀.
loom_func.def public @sum(%n: index, %data: buffer) -> (f32) where [range(%n, 1, 64)] {
  %origin = loom_index.constant 0 : offset
  %last = loom_index.add %n, %n : index
  %items = loom_buffer.view %data[%origin] : buffer -> view<[%last]xf32>
  %item = loom_view.load %items[%n] : view<[%last]xf32> -> f32
  %active = loom_template.apply<@act>(%item) : (f32) -> (f32)
  loom_func.return %active : f32
}
func.func @host(%n: index, %rows: !rows) -> f32 {
  %i = affine.apply #twice(%n)
  %item = memref.load %rows[%i] : !rows
  cf.br ^end(%item : f32)
^end(%value: f32):
  %result = loom_template.apply<@act>(%value) : (f32) -> (f32)
  return %result : f32
}
"""


def started(language):
    client = Client(language=language)
    client.request("initialize", {"capabilities": {}})
    return client


@pytest.fixture(scope="module")
def client():
    client = started("mlir")
    yield client
    assert client.end() == (0, "")


def hover(client, at):
    return client.ask("hover", at)["contents"]["value"]


def onward(text, place):
    """From a place to the end of its line."""
    return text[span(text, place["range"]).start :].splitlines()[0]


def test_the_name_of_a_file_tells_its_syntax_too():
    client = started("plaintext")
    assert client.open(TEXT, "file:///a.mlir") == []
    assert client.open(TEXT, "file:///a.txt") != []
    assert client.end() == (0, "")


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_errors_of_the_parser_count_utf16(client, start, ending):
    lines = 'func.func @f() {\n  "cf.assert"(%none) {msg = "é😀", bad = %what} : (i1) -> ()\n}'
    for text in start + lines.replace("\n", ending), start + lines.replace("\n", " "):
        [error] = client.open(text)
        assert error["message"] == "expected attribute value"
        assert onward(text, error).lstrip().startswith("%what")


def test_errors_of_the_verifier_ignore_where_an_op_came_from(client):
    assert client.open(TEXT) == []
    text = TEXT.replace("return %result : f32", 'return %n : index loc("made.py":9:9)')
    [error] = client.change({"text": text})
    assert "doesn't match function result type" in error["message"]
    assert onward(text, error).startswith("return %n")
    text = TEXT.replace("apply<@act>(%item)", "apply<@none>(%item)")
    [error] = client.open(text)
    assert "@none" in error["message"] and onward(text, error).startswith(
        "loom_template.apply<@none>"
    )


@pytest.mark.parametrize(
    ("use", "definition"),
    [
        ("%items[|%n]", "%n: index, %data"),
        ("#twice(|%n)", "%n: index, %rows"),
        ("view<[|%last]xf32> ->", "%last = "),
        ("|@act>(%value", "@act(%v"),
        ("|#twice(%n", "#twice = "),
        ("[%i] : |!rows", "!rows = "),
        ("br |^end", "^end(%value"),
        ("(|%value) :", "%value: f32"),
    ],
)
@pytest.mark.parametrize("rest", ["", "func.func @half("])
def test_definitions(client, use, definition, rest):
    assert len(client.open(TEXT + rest)) == bool(rest)
    [place] = client.ask("definition", use)
    assert onward(TEXT, place).startswith(definition)


def test_hover(client):
    client.open(TEXT)
    assert "index.add %lhs" in hover(client, "loom_index.|add")
    assert hover(client, "|%last]xf32> ->").startswith("```loom\n%last: index\n```\n\n- 2 to 128")
    assert hover(client, "|%rows[") == "```loom\n%rows: memref<?xf32>\n```"
    assert hover(client, "|@sum").endswith("Adds é and 😀.")


def test_symbols_references_and_renaming(client):
    client.open(TEXT)
    assert [it["name"] for it in client.ask("documentSymbol")] == ["@act", "@sum", "@host"]
    uses = client.ask("references", "@act", context={"includeDeclaration": False})
    assert [onward(TEXT, it)[:10] for it in uses] == ["@act>(%ite", "@act>(%val"]
    edits = client.ask("rename", "|%last =", newName="count")["changes"][URI]
    assert edited(TEXT, edits) == TEXT.replace("%last", "%count")
    with pytest.raises(Refused, match="is taken"):
        client.ask("rename", "|%last =", newName="origin")
    assert client.ask("formatting") is None


def test_a_file_that_does_not_parse_still_has_names(client):
    text = TEXT.replace(
        "  loom_func.return", "  %more = loom_scalar.add\n  %it\n  loom_func.return"
    )
    assert len(client.open(text)) == 1
    assert onward(text, client.ask("definition", "|%items[")[0]).startswith("%items = ")
    assert "loom_scalar.addf" in [it["label"] for it in client.ask("completion", "scalar.add|\n")]
    assert "%items" in [it["label"] for it in client.ask("completion", "  %it|\n")]


REGIONS = """\
func.func private @declared(%x: f32)
module @outer {
  func.func @sum(%x: memref<?xf32>, %n.0: index,
                 %zero: f32) -> f32 attributes {note = "%n.0 { // \\" }"} {
    %c1 = arith.constant 1 : index // not %x
    %both:2 = scf.for %i = %c1 to %n.0 step %c1
        iter_args(%a = %zero, %b = %zero) -> (f32, f32) {
      %item = memref.load %x[%i] : memref<?xf32>
      scf.yield %item, %a : f32, f32
    }
    scf.for %i = %c1 to %n.0 step %c1 {
      %item = func.call @sum(%x, %i, %both#1) : (memref<?xf32>, index, f32) -> f32
      memref.store %item, %x[%i] : memref<?xf32>
    }
    %is = arith.cmpi eq, %c1, %n.0 : index
    cf.cond_br %is, ^yes(%both#0 : f32),
        ^no
  ^yes(%a: f32):
    return %a : f32
  ^no:
    return %zero : f32
  }
}
"""


def test_a_module_that_does_not_parse_has_the_same_references(client):
    names = [it.start() for it in re.finditer(r"[%@^]\w", REGIONS) if it.start() > 40]

    def references(text):
        client.open(text)
        return [client.ask("references", it, context={"includeDeclaration": True}) for it in names]

    assert client.open(REGIONS) == []
    exact = references(REGIONS)
    assert sum(map(bool, exact)) == len(names) - 2
    assert references(REGIONS + "func.func @half(") == exact
    assert [it["name"] for it in client.ask("documentSymbol")][:3] == [
        "@declared",
        "@outer",
        "@sum",
    ]
    assert client.ask("hover", "scf.|for") is None


def test_only_a_module_that_parses_is_renamed_in(client):
    text = f"{TEXT}// -----\n{REGIONS}func.func @half("
    assert len(client.open(text)) == 1
    with pytest.raises(Refused, match="this module does not parse"):
        client.ask("rename", "|%c1 =", newName="one")
    edits = client.ask("rename", "|%last =", newName="count")["changes"][URI]
    assert edited(text, edits) == text.replace("%last", "%count")
    assert "2 to 128" in hover(client, "|%last]xf32> ->")


def test_parts_do_not_share_named_types(client):
    part = 'llvm.func @f(!llvm.struct<"pair", (i32, i32)>)\n'
    assert client.open(f"{part}// -----\n{part.replace('i32', 'f32')}") == []


def test_other_dialects_are_read_in_the_generic_form(client):
    text = '%made = "theirs.make"() : () -> !theirs.thing\n'
    assert client.open(text) == []
    assert "!theirs.thing" in hover(client, "|%made")
    assert len(client.open('"loom_scalar.none"() : () -> ()')) == 1


def test_a_crash_of_mlir_is_a_diagnostic(client):
    for _ in range(2):
        [error] = client.open("llvm.mlir.ifunc @f : !llvm.func<f32 (i64)>, !llvm.ptr @missing")
        assert error["message"] == "MLIR's verifier crashes on this module"
    assert client.open(TEXT) == []


def test_each_part_of_a_split_file_is_a_module(client):
    text = f"{TEXT}// -----\n{TEXT.replace('@sum', '@other')}"
    assert client.open(text) == []
    [place] = client.ask("definition", text.rindex("@act"))
    assert span(text, place["range"]).start == text.rindex("@act(%v")


def test_every_op_is_read_with_its_locations(client):
    text = execute(tool("loom-translate"), "--import-loom", ROOT / "test/lit/syntax/every-op.loom")
    assert client.open(text) == []
    assert len(client.ask("documentSymbol")) > 20


def test_damage_and_depth_do_not_end_the_server(client):
    random = Random(1)
    for _ in range(60):
        start = random.randrange(len(TEXT))
        text = TEXT[:start] + TEXT[start + random.randrange(1, 12) :]
        client.open(text)
        for method in "hover", "definition", "completion":
            client.ask(method, random.randrange(len(text)))
    assert client.open("module {" * 1000 + "}" * 1000) == []
    for deep in "[", '["]", ', "(() -> ", "affine_map<(d) -> (" + "-" * 2000:
        [error] = client.open("#a = " + deep * (100_000 // len(deep)))
        assert "nest too deep" in error["message"]
    assert (
        client.open("// (\n" * 2000 + f"#a = affine_set<(d) : ({'d <= 1, ' * 2000}d >= 0)>") == []
    )
