"""The language server on documents in MLIR's syntax."""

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
def test_definitions(client, use, definition):
    client.open(TEXT)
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
    [error] = client.open("#a = " + "[" * 100_000)
    assert "nest too deep" in error["message"]
