"""The language server, through the protocol. `test_neovim.py` has a real editor as its client."""

import json
import os
import re
from random import Random

import pytest

from loomtest.lsp import URI, Client, Refused, edited, position, span
from loomtest.tools import ROOT, execute, tool

AXPY = (ROOT / "docs/examples/axpy.loom").read_text()
EVERY_OP = (ROOT / "test/lit/syntax/every-op.loom").read_text()
SCOPES = """\
#wide = #ggml.q4_0
func.decl @twice(%v: view<[%n]xf32>, %n: index) -> (f32) where [range(%n, 1, 8)]
func.def @main(%n: index, %c: i1, %v: view<[%n]xf32>) {
  scf.if %c {
    %n = index.add %n, %n : index
    %inner = index.mul %n, %n : index
  }
  %after = index.sub %n, %n : index
  cfg.br ^end
^end:
  func.return
}
"""
BROKEN = {
    "an unknown op": ("scalar.fmaf", "scalar.nothing"),
    "a bad signature": ("%a: f32", "%a: f33"),
    "a missing brace": ("  }\n  kernel.return", "  kernel.return"),
    "half a line": ("  scf.if", "  %half = index.add %i,\n  scf.if"),
    "a wrong type": ("%a, %xi, %yi : f32", "%a, %xi, %yi : f16"),
    "an open string": ("  scf.if", '  "é😀\n  scf.if'),
}


def started(*flags, **capabilities):
    client = Client(*flags)
    client.request("initialize", {"capabilities": capabilities})
    client.notify("initialized", {})
    return client


@pytest.fixture(scope="module")
def client():
    client = started()
    yield client
    assert client.end() == (0, "")


def hover(client, at):
    return client.ask("hover", at)["contents"]["value"]


def definition(client, at):
    """The text from the definition to the end of its line."""
    [place] = client.ask("definition", at)
    text = client.texts[place["uri"]]
    return text[span(text, place["range"]).start :].splitlines()[0]


def renamed(client, at, name):
    return edited(client.texts[URI], client.ask("rename", at, newName=name)["changes"][URI])


def offered(client, text):
    client.open(text.replace("|", ""))
    return {it["label"]: it for it in client.ask("completion", text.index("|"))}


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \r \n"])
def test_positions_count_utf16(client, start, ending):
    text = (
        'func.def export("é😀") @f(%a: i32) {\n// 😀\n%a = scalar.addi %a, %a : i32 func.return }'
    )
    text = start + text.replace("\n", ending)
    [error] = client.open(text)
    assert error["message"] == "value `%a` is already defined"
    assert text[span(text, error["range"]).start :].startswith("%a = ")
    [first] = error["relatedInformation"]
    assert span(text, first["location"]["range"]) == slice(text.index("%a"), text.index(": i32"))
    assert renamed(client, "@|f", "g") == text.replace("@f", "@g")


def test_diagnostics_follow_changes_and_end_with_the_document(client):
    assert client.open(AXPY) == []
    at = position(AXPY, AXPY.index("%xi, %yi") + 3)
    [error] = client.change({"range": {"start": at, "end": at}, "text": "s"})
    assert error["message"].startswith("undefined value `%xis`; did you mean")
    [error] = client.change({"text": AXPY.replace("256 : index", "2.5 : index")})
    assert error["message"].startswith("`index.constant`") and error["severity"] == 1
    client.notify("textDocument/didClose", {"textDocument": {"uri": URI}})
    assert client.diagnostics() == []


def test_an_error_elsewhere_says_where(client):
    [error] = client.open(AXPY.replace("256 : index", '2.5 : index loc("gen.py":900:1)'))
    assert error["message"].startswith("gen.py:900:1: ") and error["range"]["end"]["line"] == 0


def test_random_changes_keep_the_text_in_step(client):
    random, text = Random(1), "//"
    client.open(text)
    for _ in range(40):
        changes = []
        for _ in range(3):
            start, end = sorted(random.randint(2, len(text)) for _ in range(2))
            end = min(end, start + 2)
            new = "".join(random.choices("aé😀\u2028 ", k=3))
            range_ = {"start": position(text, start), "end": position(text, end)}
            changes.append({"range": range_, "text": new})
            text = text[:start] + new + text[end:]
        client.change(*changes)
    end = {"line": 9, "character": 9}
    client.change({"range": {"start": end, "end": end}, "text": ".\nfunc.decl @f()"})
    client.texts[URI] = text + ".\nfunc.decl @f()"
    assert hover(client, "@f").endswith("\n\n" + text[2:].lstrip() + ".")


def test_hover_has_documentation_types_and_facts(client):
    client.open(AXPY)
    assert re.search(
        r"index.cmp PREDICATE, %lhs.*predicate: `eq .*pure", hover(client, "index.cmp"), re.S
    )
    assert hover(client, "%ys[") == (
        "```loom\n%ys: view<[%count]xf32>\n```\n\n"
        "- in global memory\n- the same across the workgroup"
    )
    assert hover(client, "add %count, |%slack").endswith("- always 255")
    assert "- 1 to 16777216\n- the same across" in hover(client, "launch(|%count")
    assert "- here: 0 to 16777215\n" in hover(client, "%xs[|%i")
    assert "here" not in hover(client, "ult, |%i")
    assert "may differ between invocations" in hover(client, "%xi")
    assert "y = a \\* x + y" in hover(client, "kernel.launch |@axpy")
    assert client.ask("hover", "// Th|is") is None


def test_the_launch_region_bounds_the_coordinates(client):
    client.open(AXPY.replace("workitem.dispatch.id", "workitem.id"))
    assert "- 0 to 255\n" in hover(client, "%i =")


@pytest.mark.parametrize("damage", BROKEN.values(), ids=BROKEN.keys())
def test_a_broken_file_still_serves(client, damage):
    text = AXPY.replace(*damage)
    assert client.open(text)
    assert definition(client, "store |%sum").startswith("%sum = ")
    assert definition(client, "%ys[%i] : f32, view<[|%count").startswith("%count: index, %a")
    assert definition(client, "add |%count") == "%count: index) {"
    assert definition(client, "kernel.launch |@axpy").startswith("@axpy(%count")
    assert renamed(client, "%ys =", "out") == text.replace("%ys", "%out")
    assert renamed(client, "@axpy(", "@saxpy") == re.sub(r"@axpy\b", "@saxpy", text)
    assert "view<[%count]xf32>" in hover(client, "%ys[")
    assert "effects: writes" in hover(client, "view.store")
    assert [it["name"] for it in client.ask("documentSymbol")] == [
        "@axpy",
        "@axpy_is_exact",
        "@axpy_64k",
    ]


def test_facts_outlast_an_error_in_the_same_kernel(client):
    client.open(AXPY.replace(*BROKEN["an unknown op"]))
    assert "- here: 0 to 16777215\n" in hover(client, "%xs[|%i")


def test_names_keep_to_their_scopes(client):
    assert client.open(SCOPES) == []
    assert definition(client, "view<[|%n]xf32>, %n").startswith("%n: index) -> ")
    assert definition(client, "index.add |%n").startswith("%n: index, %c")
    assert definition(client, "index.mul |%n").startswith("%n = index.add")
    assert definition(client, "index.sub |%n").startswith("%n: index, %c")
    assert definition(client, "br |^end") == "^end:"
    for with_definition, count in [(True, 6), (False, 5)]:
        context = {"includeDeclaration": with_definition}
        assert len(client.ask("references", "main(|%n", context=context)) == count
    assert len(client.ask("documentHighlight", "%n = ")) == 3


def test_a_declaration_leads_to_another_open_file(client):
    client.open("func.def public @twice() {\n  func.return\n}\n", "file:///library.loom")
    client.open(SCOPES)
    assert definition(client, "@twice") == "@twice() {"


@pytest.mark.parametrize(
    ("at", "name", "cause"),
    [
        ("%after", "c", "`%c` is taken"),
        ("%inner", "n", "`%n` is taken"),
        ("%n = ", "inner", "`%inner` is taken"),
        ("@main", "twice", "`@twice` is taken"),
        ("%after", "a b", "is not a name"),
        ("%after", "a.b", "is not a name"),
        ("%after", "", "is not a name"),
        ("index.sub", "x", "only a %value"),
        ("= |#ggml", "x", "`#ggml.q4_0` is not defined in this file"),
    ],
)
def test_a_rename_that_would_break_the_file_is_refused(client, at, name, cause):
    client.open(SCOPES)
    with pytest.raises(Refused, match=cause):
        client.ask("rename", at, newName=name)


def test_a_rename_may_not_hide_a_name_that_is_used(client):
    client.open(AXPY)
    with pytest.raises(Refused, match="is taken"):
        client.ask("rename", "%yi =", newName="a")
    assert client.ask("prepareRename", "%yi =")["placeholder"] == "yi"


def definitions(client):
    """For each name that is written, the number of the one that defines it."""
    text = client.texts[URI]
    code = re.sub(r'//.*|"[^"\n]*"', lambda it: " " * len(it[0]), text)
    names = [it.span() for it in re.finditer(r"[%@^][-\w$.]+|#\w+(?![\w.])", code)]
    numbers = {start: number for number, (start, _) in enumerate(names)}
    places = [client.ask("definition", start) for start, _ in names]
    return names, [it and numbers[span(text, it[0]["range"]).start] for it in places]


def test_giving_each_definition_a_new_name_keeps_the_program(client, tmp_path):
    def meaning(text):
        (tmp_path / "a.loom").write_text(text)
        return execute(tool("loom-opt"), tmp_path / "a.loom", "--to=mlir")

    client.open(EVERY_OP)
    names, defined = definitions(client)
    assert None not in defined
    text = EVERY_OP
    for (_, end), number in reversed(list(zip(names, defined, strict=True))):
        text = text[:end] + f"_n{number}_" + text[end:]
    assert re.sub(r"_n\d+_", "", meaning(text)) == meaning(EVERY_OP)

    # Layout does not matter, though an assembly instruction needs its line.
    client.open(re.sub(r"\n(?!  s_wait|  %selector|  %mixed)", " ", re.sub("//.*", "", EVERY_OP)))
    assert definitions(client)[1] == defined

    # Where no body is read, the names are matched all the same.
    assert client.open(re.sub(r"^(func.def|kernel.def) ", r"\1 ? ", EVERY_OP, flags=re.M))
    assert definitions(client)[1] == defined


def test_completion_of_ops(client):
    items = offered(client, AXPY.replace("scalar.fmaf %a", "scalar.fm| %a"))
    assert "view.load" in items and not {"func.def", "cfg.bind"} & items.keys()
    item = client.request("completionItem/resolve", items["scalar.fmaf"])
    assert edited(client.texts[URI], [item["textEdit"]]) == AXPY
    assert item["detail"] in item["documentation"]["value"]
    assert "view.load" in offered(client, "func.def @f() {\n  |")
    items = offered(client, AXPY + "ker|")
    assert "kernel.def" in items and "kernel.return" not in items


def test_completion_of_names_types_and_words(client):
    items = offered(client, AXPY.replace("%a, %xi, %yi : f32", "%|"))
    assert " ".join(items) == "%yi %xi %live %i %ys %xs %start %y %x %a %count"
    assert items["%xi"]["detail"] == "f32"
    assert "%xi" not in offered(client, AXPY.replace("kernel.return", "kernel.return %|"))
    assert "@axpy" in offered(client, AXPY.replace("launch @axpy", "launch @|"))
    assert list(offered(client, SCOPES.replace("br ^end", "br ^|"))) == ["^end"]
    assert "bf16" in offered(client, AXPY.replace("%yi : f32", "%yi : |"))
    assert "ule" in offered(client, AXPY.replace("ult,", "u|,"))
    assert not offered(client, AXPY.replace("// This", "// %|"))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_formatting_changes_only_what_it_must(client, ending):
    canonical = AXPY.replace("\n", ending)
    client.open(canonical)
    assert client.ask("formatting") == []
    text = canonical.replace("@axpy(", "@axpy( ").replace("    %sum", "%sum").rstrip()
    client.open(text)
    edits = client.ask("formatting")
    assert len(edits) == 3 and edited(text, edits) == canonical


def test_formatting_indents_a_broken_file(client):
    broken = EVERY_OP.replace("index.madd", "index.nothing")
    text = re.sub(r"^ ++(?!\d = )", "", broken, flags=re.M)
    assert client.open(text)
    assert edited(text, client.ask("formatting")) == broken
    client.open(AXPY.replace(*BROKEN["a missing brace"]))
    assert client.ask("formatting") is None


def mutated(random, text):
    pieces = re.findall(r"[\w.]+|\s+|.", text)
    strange = [*'{}()[]<>%@#^"=,:\r\0é😀\ufeff', "//", "%x = ", "func.def"]
    for _ in range(random.choice([1, 2, 5, 30])):
        at = random.randrange(len(pieces))
        new = random.choices(random.choice([pieces, strange]), k=random.randrange(3))
        pieces[at : at + random.choice([0, 1, 1, 9])] = new
    return "".join(pieces[: random.choice([None, None, random.randrange(len(pieces))])])


def test_damaged_files_get_answers(client):
    """$LOOM_LSP_FILES sets how many."""
    random = Random(2)
    sources = [AXPY, SCOPES, *re.findall(r"^\w[^\n]*\{\n.*?^\}\n", EVERY_OP, re.M | re.S)]
    methods = ["hover", "definition", "completion", "formatting", "documentSymbol", "rename"]
    for _ in range(int(os.environ.get("LOOM_LSP_FILES", 150))):
        text = mutated(random, random.choice(sources))
        assert not [it for it in client.open(text) if "internal" in it["message"]], text
        for method in methods:
            try:
                client.ask(method, random.randint(0, len(text)), newName="x")
            except Refused as refusal:
                assert method == "rename" and refusal.code == -32803, text


@pytest.mark.parametrize("unit", ["{", "scf.if %c {\n", "(", "%a, ", "%a,\n", "^a:", "😀"])
def test_very_deep_and_very_long(client, unit):
    assert client.open("func.def @f(%c: i1) {\n" + unit * 10_000)
    assert hover(client, "%c").startswith("```loom\n%c: i1")


def test_bad_messages_are_logged_and_passed_over():
    client = started("--diagnostic-format=json")
    for body in [b"", b"{", b"[]", b"\xff", b'{"method": "textDocument/didOpen"}', b"[" * 9999]:
        client.send(body)
    client.write(b"nonsense\r\n\r\nContent-Length: many\r\n\r\n{}")
    client.notify("textDocument/didChange", {"textDocument": {"uri": "file:///absent"}})
    client.notify("$/cancelRequest", {"id": 1})
    for method, params, code in [
        ("textDocument/hover", None, -32602),
        ("textDocument/hover", {"textDocument": {"uri": "file:///absent"}}, -32803),
        ("textDocument/nothing", {}, -32601),
        ("initialize", {}, -32600),
    ]:
        with pytest.raises(Refused) as refusal:
            client.request(method, params)
        assert refusal.value.code == code

    # Half a surrogate pair, and a byte that is not UTF-8, are each one unit.
    text = 'func.decl import("\ud83d\\\\ud83d😀?") @f(%a: f33)'
    opened = {"textDocument": {"uri": URI, "text": text}}
    body = json.dumps({"method": "textDocument/didOpen", "params": opened})
    client.send(body.encode().replace(b"?", b"\xe9"))
    [error] = client.diagnostics()
    assert error["range"]["start"]["character"] == text.index("f33") + 1
    far = {"textDocument": {"uri": URI}, "position": {"line": 2**64 - 1, "character": 2**32}}
    assert client.request("textDocument/hover", far) is None

    client.write(b"Content-Length: 99999999999999\r\n\r\n{")
    status, log = client.end()
    assert status == 0
    assert ["is ignored" in json.loads(line)["message"] for line in log.splitlines()] == [True] * 7


def test_the_life_cycle():
    client = Client()
    with pytest.raises(Refused, match="before `initialize`"):
        client.request("shutdown")
    assert client.request("initialize", {})["serverInfo"]["name"] == "loom-lsp"
    assert client.request("shutdown") is None
    with pytest.raises(Refused, match="after `shutdown`"):
        client.request("textDocument/hover")
    client.notify("exit")
    assert client.process.wait(120) == 0
    client = started()
    client.notify("exit")
    assert client.process.wait(120) == 1


def test_a_large_file_shows_progress():
    client = started(window={"workDoneProgress": True})
    client.open(AXPY)
    client.open(AXPY + f"// {'.' * 1000}\n" * 1100)
    steps = [it["params"].get("value", {}).get("kind", it["method"]) for it in client.unasked]
    published = "textDocument/publishDiagnostics"
    assert steps == [published, "window/workDoneProgress/create", "begin", "end", published]
    assert client.end() == (0, "")


def test_a_closed_pipe_ends_it_quietly():
    client = Client()
    client.process.stdout.close()
    client.notify("initialize", {}, id=1)
    assert client.process.wait(120) == 1
    assert client.process.stderr.read() == b""
