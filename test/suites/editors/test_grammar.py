"""The TextMate grammar, in VS Code's own engine, against the tables of ops and types."""

import json
import os
import re
import subprocess
import tomllib

import pytest

from loomtest.tools import ROOT, execute, tool

ENGINE = ["vscode-textmate@9.2.0", "vscode-oniguruma@2.0.1"]
EXTENSION = ROOT / "editors/vscode"
MANIFEST = json.loads((EXTENSION / "package.json").read_text())


@pytest.fixture(scope="module")
def highlight(tmp_path_factory):
    """Gives the tokens of each line that have a scope, without its `.loom`."""
    folder = tmp_path_factory.mktemp("textmate")
    execute("npm", "install", "--prefer-offline", "--no-audit", "--prefix", folder, *ENGINE)
    grammar = EXTENSION / MANIFEST["contributes"]["grammars"][0]["path"]

    def tokens(text):
        printed = subprocess.check_output(
            ["node", ROOT / "test/suites/editors/tokenize.js", grammar],
            input=text.encode(),
            env=os.environ | {"NODE_PATH": str(folder / "node_modules")},
        )
        return [
            [(text, scope.removesuffix(".loom")) for text, scope in line if scope != "source.loom"]
            for line in json.loads(printed)
        ]

    return tokens


def reference(page):
    lines = execute(tool("loom-opt"), f"--reference={page}").splitlines()
    return [line[2:-2].split(" | ") for line in lines if line.startswith("| `")]


def test_every_op_of_the_table_is_an_op(highlight):
    expected = {}
    for names, *_, effects in reference("ops"):
        for name in re.findall("`(.*?)`", names):
            is_control = name.startswith(("scf.", "cfg.")) or name.endswith(".return")
            plain = "keyword.control" if is_control else "support.function"
            expected[name] = "storage.type.function" if effects == "symbol" else plain
    assert len(expected) > 300
    assert highlight("\n".join(expected)) == [[it] for it in expected.items()]
    inner = {name: scope for name, scope in expected.items() if not scope.startswith("storage")}
    lines = highlight("\n".join(f"  %a, %b = {name}<x> %c" for name in inner))
    assert [line[3] for line in lines] == list(inner.items())


def test_every_type_of_the_table_is_a_type(highlight):
    types = [row[0].strip("`") for row in reference("types")]
    lines = highlight("\n".join(f"%x: {it}" for it in types))
    assert len(types) > 20
    assert [line[1] for line in lines] == [(it.split("<")[0], "support.type") for it in types]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            ": view<0x[%n-1]x16xbf16, #ggml.q8_0>",
            "view:type 0:numeric x:operator %n-1:other x:operator 16:numeric x:operator "
            "bf16:type #ggml.q8_0:constant",
        ),
        (
            "{offset = -0x1F, a.b = 1.5e-3}",
            "offset:other =:operator -0x1F:numeric a.b:other =:operator 1.5e-3:numeric",
        ),
        ("offset(-inf) nan(same)", "offset:other -inf:language nan:other same:other"),
        ("^next(%i32: i32)->@a.b", "^next:name %i32:other i32:type ->:operator @a.b:name"),
        ('"\\"//"//"%x', '":quoted \\":character //:quoted ":quoted //"%x:line'),
    ],
)
def test_tokens(highlight, line, expected):
    [tokens] = highlight(line)
    assert " ".join(f"{text}:{scope.split('.')[1]}" for text, scope in tokens) == expected


def test_what_is_unfinished_ends_with_its_line(highlight):
    lines = highlight('"open\nfunc.return\n: vector<4x[%n\nfunc.return')
    assert lines[1] == lines[3] == [("func.return", "keyword.control")]


def test_a_whole_program_has_a_scope_on_all_but_punctuation(highlight):
    text = (ROOT / "test/lit/syntax/every-op.loom").read_text()
    for line, tokens in zip(text.split("\n"), highlight(text), strict=True):
        scoped = "".join(text for text, _ in tokens)
        assert re.findall(r"\w", scoped) == re.findall(r"\w", line)


def test_the_extension_has_our_version():
    workspace = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]
    assert MANIFEST["version"] == workspace["package"]["version"]
