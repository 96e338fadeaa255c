"""Definitions, references and renaming across the files of a folder."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest

from loomtest.lsp import Client, Refused, edited, position, span
from loomtest.tools import ROOT, execute, tool

CALLER = """\
func.decl @twice(%x: i32) -> (i32)

func.def public @main(%x: i32) -> (i32) {
  %y = func.call @twice(%x) : (i32) -> (i32)
  func.return %y : i32
}
"""
LIBRARY = """\
func.def public @twice(%x: i32) -> (i32) {
  %y = scalar.addi %x, %x : i32
  func.return %y : i32
}
"""
PRIVATE = LIBRARY.replace("public ", "")
FAMILY = "template.decl @pick() -> (index)\n\n"
PROVIDER = """\
template.def<@pick> @{name}() -> (index) {{
  %n = config.get @tile : index
  template.return %n : index
}}
"""


class Editor:
    """Has one file of a folder open at a time, and saves what the server asks it to change."""

    def __init__(self, folder):
        self.folder, self.client = folder, Client()

    def start(self, files, **params):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        params = params or {"workspaceFolders": [{"uri": self.folder.as_uri(), "name": "it"}]}
        self.client.request("initialize", {"capabilities": {}, **params})

    def name(self, uri):
        return Path(unquote(uri.removeprefix("file://"))).relative_to(self.folder).as_posix()

    def text(self, name):
        data = (self.folder / name).read_bytes()
        return data.decode("utf-16" if data.startswith(b"\xff\xfe") else "utf-8-sig")

    def ask(self, method, name, at, **more):
        document, text = {"uri": (self.folder / name).as_uri()}, self.text(name)
        self.client.open(text, document["uri"])
        params = {"textDocument": document, "position": position(text, text.index(at))}
        try:
            return self.client.request(f"textDocument/{method}", params | more)
        finally:
            self.client.notify("textDocument/didClose", {"textDocument": document})

    def places(self, method, name, at, **more):
        """Each as `FILE:LINE:TEXT`."""
        shown = []
        for place in self.ask(method, name, at, **more):
            file, line = self.name(place["uri"]), place["range"]["start"]["line"] + 1
            shown.append(f"{file}:{line}:{self.text(file)[span(self.text(file), place['range'])]}")
        return sorted(shown)

    def rename(self, name, at, new):
        """Returns the files that changed."""
        changes = self.ask("rename", name, at, newName=new)["changes"]
        for uri, edits in changes.items():
            file = self.name(uri)
            (self.folder / file).write_bytes(edited(self.text(file), edits).encode())
        return sorted(map(self.name, changes))


@pytest.fixture
def editor(tmp_path):
    editor = Editor(tmp_path / "a földer #1")
    yield editor
    assert editor.client.end() == (0, "")


def test_definitions_and_references_in_files_that_are_not_open(editor):
    editor.start({"main.loom": CALLER, "lib/100% twice.loom": LIBRARY, "own.loom": PRIVATE})
    defined = "lib/100% twice.loom:1:@twice"
    assert editor.places("definition", "main.loom", "@twice(%x)") == [defined]
    for name in ["main.loom", "lib/100% twice.loom"]:
        places = editor.places("references", name, "@twice", context={"includeDeclaration": True})
        assert places == [defined, "main.loom:1:@twice", "main.loom:4:@twice"]
        assert editor.places("references", name, "@twice") == ["main.loom:4:@twice"]
    assert editor.places("references", "own.loom", "@twice") == []
    assert editor.places("references", "main.loom", "%y") == ["main.loom:5:%y"]


def test_a_renamed_program_links_as_before(editor):
    shutil.copytree(ROOT / "docs/examples/command", editor.folder)
    editor.start({})

    def linked():
        files = [editor.folder / f"{it}.loom" for it in ("program", "kernel", "double")]
        return execute(tool("loom-link"), *files)

    before = linked()
    assert editor.rename("program.loom", "@double_all", "each") == ["kernel.loom", "program.loom"]
    assert editor.rename("double.loom", "@double(", "@x2") == ["double.loom", "kernel.loom"]
    assert linked() == re.sub(r"@double\b", "@x2", before.replace("@double_all", "@each"))


@pytest.mark.parametrize(
    ("others", "changed"),
    [
        ({"a.loom": LIBRARY, "b.loom": LIBRARY, "c.loom": CALLER}, "abc"),
        ({"a.loom": LIBRARY, "b.loom": PRIVATE}, "a"),
        ({"a.loom": PRIVATE}, "a"),
        ({"a.loom": LIBRARY.replace("scalar.addi", "scalar.nothing")}, "a"),
        ({"a.loom": "config.def @twice = 2 : index\n"}, ""),
        ({"a.loom": 'func.decl import("host") @twice(%x: i32) -> (i32)\n'}, ""),
        ({"a.loom": "// @twice\n" + LIBRARY.replace("@twice", "@twice.more")}, ""),
        ({".a/a.loom": LIBRARY, "node_modules/a.loom": LIBRARY, "a.txt": LIBRARY}, ""),
        ({"target/a.loom": LIBRARY, "target/CACHEDIR.TAG": ""}, ""),
    ],
)
def test_a_rename_changes_what_a_link_could_join(editor, others, changed):
    editor.start({"main.loom": CALLER, **others})
    expected = [f"{it}.loom" for it in [*changed, "main"]]
    assert editor.rename("main.loom", "@twice", "double") == expected
    for name in expected:
        assert editor.text(name) == others.get(name, CALLER).replace("@twice", "@double")


def test_exports_that_nothing_declares_are_apart(editor):
    editor.start({"a.loom": LIBRARY, "b.loom": LIBRARY})
    assert editor.rename("a.loom", "@twice", "double") == ["a.loom"]
    assert editor.rename("a.loom", "@double", "twice") == ["a.loom"]


def test_templates_and_configuration(editor):
    editor.start(
        {
            "a.loom": FAMILY + "config.decl @tile : index\n\n" + PROVIDER.format(name="one"),
            "b.loom": FAMILY + "config.def @tile = 4 : index\n\n" + PROVIDER.format(name="one"),
            "c.loom": FAMILY,
        }
    )
    assert editor.places("definition", "c.loom", "@pick") == ["a.loom:5:@one", "b.loom:5:@one"]
    assert editor.places("definition", "a.loom", "@tile") == ["b.loom:3:@tile"]
    assert editor.rename("a.loom", "@one", "two") == ["a.loom"]
    assert editor.rename("b.loom", "@tile", "side") == ["a.loom", "b.loom"]
    assert editor.rename("c.loom", "@pick", "take") == ["a.loom", "b.loom", "c.loom"]
    assert not any(it in editor.text("a.loom") for it in ["@one", "@tile", "@pick"])


@pytest.mark.parametrize(
    ("others", "cause"),
    [
        ({"a.loom": LIBRARY + "func.decl @new()\n"}, "is taken in .*/a.loom: the two would clash"),
        ({"a.loom": LIBRARY, "b.loom": LIBRARY.replace("twice", "new")}, "taken in .*/b.loom: a "),
        ({"a.loom": PRIVATE, "b.loom": LIBRARY.replace("twice", "new")}, "taken in .*/b.loom: a "),
        (
            {"a.mlir": "loom_func.def public @twice(%x: i32) -> (i32) {\n  ?\n}\n"},
            "a module in .*/a.mlir does not parse",
        ),
    ],
)
def test_a_rename_that_would_break_another_file_is_refused(editor, others, cause):
    editor.start({"main.loom": CALLER, **others})
    with pytest.raises(Refused, match=cause):
        editor.rename("main.loom", "@twice", "new")


def test_a_rename_may_mend_a_link(editor):
    editor.start({"main.loom": CALLER.replace("twice", "twcie"), "a.loom": LIBRARY})
    assert editor.rename("main.loom", "@twcie", "twice") == ["main.loom"]


def test_a_rename_reaches_mlir(editor):
    editor.start({"main.loom": CALLER, "a.loom": LIBRARY})
    text = execute(tool("loom-translate"), "--import-loom", editor.folder / "main.loom")
    (editor.folder / "b.mlir").write_text(text)
    assert editor.rename("a.loom", "@twice", "double") == ["a.loom", "b.mlir", "main.loom"]
    assert editor.text("b.mlir") == text.replace("@twice", "@double")


def test_a_symbol_is_the_same_in_the_quotes_of_mlir(editor):
    editor.start({"main.loom": CALLER, "a.loom": LIBRARY})
    text = execute(tool("loom-translate"), "--import-loom", editor.folder / "main.loom")
    (editor.folder / "b.mlir").write_text(text)
    everywhere = ["a.loom", "b.mlir", "main.loom"]
    assert editor.rename("a.loom", "@twice", "times-2") == everywhere
    assert editor.text("b.mlir") == text.replace("@twice", '@"times-2"')
    assert editor.rename("a.loom", "@times-2", "2x") == everywhere
    assert editor.rename("b.mlir", '@"2x"', "twice") == everywhere
    assert (editor.text("a.loom"), editor.text("b.mlir")) == (LIBRARY, text)


def test_a_comment_does_not_make_a_symbol_public(editor):
    own = PRIVATE.replace("func.def ", "func.def // not public yet\n  ")
    editor.start({"main.loom": CALLER, "a.loom": LIBRARY, "own.loom": own})
    assert editor.rename("main.loom", "@twice", "double") == ["a.loom", "main.loom"]


def test_an_open_file_counts_as_the_editor_has_it(editor):
    editor.start({"main.loom": CALLER, "a.loom": LIBRARY})
    (editor.folder / "link.loom").symlink_to("a.loom")
    (editor.folder / "loop").symlink_to(".")
    (editor.folder / "gone.loom").symlink_to("nothing")
    uri = (editor.folder / "a.loom").as_uri().replace("a.loom", "%61.loom")
    editor.client.open("\n\n" + LIBRARY, uri)
    [place] = editor.ask("definition", "main.loom", "@twice")
    assert (place["uri"], place["range"]["start"]["line"]) == (uri, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_anew_in_any_encoding(editor, encoding):
    editor.start({"main.loom": CALLER})
    assert editor.places("definition", "main.loom", "@twice") == ["main.loom:1:@twice"]
    text = LIBRARY.replace("public", 'public export("é😀")').replace("\n", "\r\n")
    (editor.folder / "a.loom").write_bytes(text.encode(encoding))
    assert editor.places("definition", "main.loom", "@twice") == ["a.loom:1:@twice"]


def test_with_no_folder_named_the_files_beside_count(editor):
    editor.start({"main.loom": CALLER, "a.loom": LIBRARY, "lib/b.loom": LIBRARY}, rootUri=None)
    beside, lib = ["a.loom:1:@twice"], [{"uri": (editor.folder / "lib").as_uri(), "name": "lib"}]
    for added, removed, expected in [
        ([], [], beside),
        (lib, [], [*beside, "lib/b.loom:1:@twice"]),
        ([], lib, beside),
    ]:
        event = {"added": added, "removed": removed}
        editor.client.notify("workspace/didChangeWorkspaceFolders", {"event": event})
        assert editor.places("definition", "main.loom", "@twice") == expected


def test_an_older_editor_names_a_root(editor):
    editor.start({"main.loom": CALLER, "lib/b.loom": LIBRARY}, rootUri=editor.folder.as_uri())
    assert editor.places("definition", "main.loom", "@twice") == ["lib/b.loom:1:@twice"]
