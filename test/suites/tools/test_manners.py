"""What every tool does alike: help, completions, colour, JSON, progress and closed pipes."""

import fcntl
import json
import os
import pty
import re
import select
import shlex
import shutil
import struct
import subprocess
import termios
import tomllib
from contextlib import contextmanager, suppress

import pytest

from loomtest.tools import ROOT, tool

TOOLS = [it["name"] for it in tomllib.loads((ROOT / "tools/Cargo.toml").read_text())["bin"]]
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
# The words that make each tool read a file and write a result to standard output.
JOBS = {
    "loom-benchmark": ["--dry-run", "--output=-"],
    "loom-compile": ["--target=gfx1151", "--format=amdgpu-asm"],
    "loom-compile-report": ["show"],
    "loom-format": [],
    "loom-link": [],
    "loom-opt": [],
    "loom-run": [
        *["--workload=1", "--input=1", "--input=2.0", "--input=1xf32", "--input=1xf32"],
        "--output=y=-",
    ],
    "loom-test": ["--list"],
    "loom-translate": ["--import-loom"],
    "loom-tune": ["--only-sweep", "--sample=0", "--write=-"],
}
# Two tools read no file. test_lsp.py holds the language server to the points that need one.
READERS = [name for name in TOOLS if name in JOBS]
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
BAD = "func.def @f(%a: i32) {\n  %b = scalar.addi %a, %c : i32\n  func.return\n}\n"
ESTIMATES = "The times are estimates for amdgpu:gfx1151.\n"
HANGS = """
kernel.def @spin() {
  %one = index.constant 1 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%one, %one, %one) : index
} launch(%x: buffer) {
  %start = index.constant 0 : offset
  %zero = index.constant 0 : index
  %one = index.constant 1 : index
  %far = index.constant 4000000000000 : index
  %xs = buffer.view %x[%start] : buffer -> view<1xf32>
  scf.for %i = [%zero to %far step %one] {
    %old = view.load %xs[0] : view<1xf32> -> f32
    %new = scalar.mulf %old, %old : f32
    view.store %new, %xs[0] : f32, view<1xf32>
  }
  kernel.return
}
check.case public @endless {
  %x = check.generate.iota offset(1.0) step(1.0) : tensor<1xf32>
  kernel.launch @spin[](%x) : [](tensor<1xf32>)
  check.return
}
check.benchmark<@endless> @timed
"""


def environment(**settings):
    inherited = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
    path = f"{tool('loom-format').parent}{os.pathsep}{os.environ['PATH']}"
    return inherited | {"PATH": path, "TERM": "xterm"} | settings


def run(folder, *words, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(
        words, cwd=folder, env=environment(), input="", text=True, timeout=300, **streams
    )


class Terminal:
    """What a process has shown on a pseudo-terminal."""

    def __init__(self, descriptor):
        self.descriptor, self.bytes = descriptor, b""

    def read(self, until=None):
        """Waits for a pattern, or else for the last writer to end."""
        with suppress(OSError):
            while not (until and re.search(until.encode(), self.bytes)):
                assert select.select([self.descriptor], [], [], 120)[0], self.bytes
                self.bytes += os.read(self.descriptor, 1 << 16)
        return self.bytes.decode()


@contextmanager
def on_terminal(folder, *words, columns=100, **settings):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(words, cwd=folder, env=environment(**settings), **streams) as process:
        os.close(theirs)
        try:
            yield Terminal(ours)
        finally:
            process.kill()
            os.close(ours)


def shown(folder, *words, **settings):
    with on_terminal(folder, *words, **settings) as terminal:
        return terminal.read()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manners")
    shutil.copy(ROOT / "docs/examples/axpy.loom", folder)
    (folder / "bad.loom").write_text(BAD)
    (folder / "kernel.cpp").write_text("int twice(int x) { return 2 * x; }\n")
    (folder / "hangs.loom").write_text(HANGS)
    report = ["--compile-report=summary", "--report-output=report.json"]
    run(folder, "loom-compile", "axpy.loom", *JOBS["loom-compile"], *report).check_returncode()
    return folder


def good_input(name):
    return "report.json" if name == "loom-compile-report" else "axpy.loom"


@pytest.mark.parametrize("name", TOOLS)
def test_version(folder, name):
    result = run(folder, name, "--version")
    assert (result.returncode, result.stdout) == (0, f"{name} {VERSION}\n")


# test/suites/packaging runs the tool that installs into the user's home.
@pytest.mark.parametrize("name", [name for name in TOOLS if name != "loom-setup-emulator"])
def test_the_examples_in_the_help_work(folder, name):
    result = run(folder, name, "--help")
    assert result.returncode == 0 and "--diagnostic-format" in result.stdout
    examples = [shlex.split(line) for line in result.stdout.split("\nExamples:\n")[1].splitlines()]
    assert name in [words[0] for words in examples]
    for words in examples:
        result = run(folder, *words)
        assert result.returncode == 0, (words, result.stderr)


@pytest.mark.parametrize("name", TOOLS)
def test_completions_work_in_each_shell(folder, name):
    def script(shell):
        return run(folder, name, f"--completions={shell}").stdout

    bash = f"""{script("bash")}
        COMP_WORDS=({name} --diag) COMP_CWORD=1
        $(complete -p {name} | sed 's/.*-F \\([^ ]*\\).*/\\1/') {name} --diag {name}
        echo "${{COMPREPLY[@]}}"
    """
    assert run(folder, "bash", "-c", bash).stdout == "--diagnostic-format\n"
    fish = f"{script('fish')}\ncomplete --do-complete='{name} --diagnostic-format=j'"
    assert run(folder, "fish", "--no-config", "-c", fish).stdout.split() == [
        "--diagnostic-format=json"
    ]
    assert script("zsh").startswith(f"#compdef {name}\n")
    run(folder, "zsh", "-fnc", script("zsh")).check_returncode()


@pytest.mark.parametrize("name", TOOLS)
def test_colour_is_for_terminals_that_want_it(folder, name):
    fails = [*JOBS[name], "bad.loom"] if name in READERS else ["--nonsense"]
    for words in [["--help"], fails]:
        piped = run(folder, name, *words)
        assert "\x1b" not in piped.stdout + piped.stderr
        assert COLOUR.search(shown(folder, name, *words))
        assert not COLOUR.search(shown(folder, name, *words, NO_COLOR="1"))
    # Left to itself, clap colours any terminal where `CI` is set.
    assert "\x1b" not in shown(folder, name, *fails, TERM="dumb", CI="true")


def test_colour_changes_no_text_and_an_empty_no_color_is_unset(folder):
    coloured = shown(folder, "loom-format", "bad.loom", NO_COLOR="")
    assert "\x1b[1;31merror:\x1b[0m" in coloured
    plain = COLOUR.sub("", coloured).replace("\r\n", "\n")
    assert plain.endswith(run(folder, "loom-format", "bad.loom").stderr)


def test_mlirs_own_diagnostics_honour_no_color(folder):
    (folder / "bad.mlir").write_text("nonsense\n")
    assert COLOUR.search(shown(folder, "loom-opt", "bad.mlir"))
    assert not COLOUR.search(shown(folder, "loom-opt", "bad.mlir", NO_COLOR="1"))


def diagnostics(folder, *words):
    result = run(folder, *words, "--diagnostic-format=json")
    assert result.returncode in (1, 2)
    return [json.loads(line) for line in result.stderr.splitlines()]


@pytest.mark.parametrize("name", TOOLS)
def test_a_wrong_command_line_as_json(folder, name):
    flag = "--to" if name == "loom-opt" else "--nonsense"
    [error] = diagnostics(folder, name, flag)
    assert error["severity"] == "error" and flag in error["message"]


@pytest.mark.parametrize("name", READERS)
def test_bad_input_as_json(folder, name):
    [error] = diagnostics(folder, name, *JOBS[name], "absent.loom")
    assert error["message"].startswith("cannot read 'absent.loom'")
    assert error["source_location"] is None

    [error] = diagnostics(folder, name, *JOBS[name], "bad.loom")
    assert error["formatted_text"] + "\n" == run(folder, name, *JOBS[name], "bad.loom").stderr
    if name != "loom-compile-report":
        assert error["message"] == "undefined value `%c`"
        assert list(error["source_location"].values()) == ["bad.loom", 2, 24, 2, 26]


@pytest.mark.parametrize("name", ["loom-test", "loom-benchmark"])
def test_a_failed_check_as_json(folder, name):
    text = (folder / "axpy.loom").read_text()
    (folder / "wrong.loom").write_text(text.replace("step(2.5)", "step(2.0)"))
    errors = diagnostics(folder, name, "wrong.loom")
    line = text[: text.index("check.expect.close")].count("\n") + 1
    places = {(it["code"][:7], it["source_location"]["start_line"]) for it in errors}
    assert places == {("EXPECT/", line)}


@pytest.mark.parametrize("name", READERS)
def test_a_tool_that_waits_shows_progress_and_erases_it(folder, name):
    slow = folder / f"slow-{name}"
    os.mkfifo(slow)
    with on_terminal(folder, name, *JOBS[name], slow.name) as terminal:
        assert f"s): reading {slow.name}" in terminal.read(until=f"reading {slow.name}")
        slow.write_bytes((folder / good_input(name)).read_bytes())
        pieces = terminal.read().split("\r\x1b[K")
    progress = [it for it in pieces if it.startswith(f"{name} (")]
    assert pieces[-1] not in progress and not any("\n" in it for it in progress)
    assert any("\n" in it and "error" not in it.split("\n")[0] for it in pieces)


@pytest.mark.parametrize(
    ("words", "activity"),
    [
        (["loom-test"], "[1/1] 0/1 @endless"),
        (["loom-benchmark"], "[1/1] @timed"),
        (["loom-tune"], "0 of 1 variants tried"),
        (["loom-run", "--input=1xf32=1"], "compiling and running on cpu"),
    ],
)
def test_long_work_is_named(folder, words, activity):
    with on_terminal(folder, *words, "hangs.loom") as terminal:
        assert activity in terminal.read(until=re.escape(activity))


def test_progress_fits_the_terminal_and_stays_out_of_pipes(folder):
    words = ["loom-test", "hangs.loom", "--timeout=1"]
    piped = run(folder, *words).stderr
    assert "time limit" in piped and "\r" not in piped
    with on_terminal(folder, *words[:2], columns=20) as terminal:
        pieces = terminal.read(until=r"(\r\x1b\[K[^\r]+){3}").split("\r\x1b[K")
    assert max(map(len, pieces)) == 19


def test_a_tool_says_that_it_waits_for_the_keyboard(folder):
    with on_terminal(folder, "loom-compile") as terminal:
        assert "reading standard input" in terminal.read(until="Ctrl-D")


@pytest.mark.parametrize("name", TOOLS)
def test_a_closed_pipe_ends_it_quietly(folder, name):
    jobs = [["--help"], ["--completions=bash"]]
    if name in READERS:
        jobs.append([*JOBS[name], good_input(name)])
    if name == "loom-opt":
        jobs += [["--help-list"], ["--list-passes"], ["axpy.loom", "-o", "/dev/stdout"]]
    for words in jobs:
        reader, writer = os.pipe()
        os.close(reader)
        result = run(folder, name, *words, stdout=writer)
        os.close(writer)
        assert result.returncode in (1, 2), words
        # The table of loom-tune comes before its file.
        assert result.stderr in ("", "@axpy_64k\n") or result.stderr.endswith(ESTIMATES), words
