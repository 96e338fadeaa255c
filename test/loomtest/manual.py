"""Reads the pages of the manual, and runs their examples. docs/testing.md gives the rules."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .tools import LLVM, ROOT, tool

FENCED = re.compile(r"^( *)```(.*)\n((?s:.*?))^\1```$", re.MULTILINE)
FILE_NAME = re.compile(r"(?://|#|--) ([\w-]+\.\w+)\n")


class ExampleError(Exception):
    """An example failed, or shows something that is not so."""


@dataclass(frozen=True)
class Block:
    """A fenced block. `kind` is all that follows the opening fence."""

    place: str
    kind: str
    text: str

    @property
    def file_name(self) -> str | None:
        """The file that a comment on its first line names."""
        comment = FILE_NAME.match(self.text)
        return comment[1] if comment else None

    def quotes(self, original: str) -> bool:
        """Whether its pieces between `...` stand in `original` in order, whatever the spacing."""
        rest = " ".join(original.split())
        for piece in self.text.split("..."):
            if words := " ".join(piece.split()):
                _, found, rest = rest.partition(words)
                if not found:
                    return False
        return True


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self) -> str:
        return os.path.relpath(self.path, ROOT)

    @property
    def blocks(self) -> list[Block]:
        text = self.path.read_text()
        blocks = []
        for match in FENCED.finditer(text):
            line = text.count("\n", 0, match.start()) + 1
            body = re.sub(f"(?m)^{match[1]}", "", match[3])
            blocks.append(Block(f"{self}:{line}", match[2].strip(), body))
        return blocks

    @property
    def prose(self) -> str:
        return FENCED.sub("", self.path.read_text())

    @property
    def anchors(self) -> set[str]:
        headings = re.findall(r"(?m)^#+ (.*)", self.prose)
        return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}

    @property
    def links(self) -> list[tuple[Path, str]]:
        """The file and the anchor of each link within the repository."""
        text = re.sub(r"`[^`]*`", "", self.prose)
        targets = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text)
        return [
            ((self.path.parent / file).resolve() if file else self.path, anchor)
            for file, anchor in targets
        ]


def pages() -> list[Page]:
    return [Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]]


def _command(block: Block, saved: str) -> str | None:
    """What tries a block whose text is in the file `saved`. An excerpt needs nothing run."""
    if block.file_name:
        return f"cp {saved} {block.file_name}"
    is_module = "..." not in block.text and block.text[0] not in "% "
    return {
        "sh": f"source {saved}",
        "sh fails": f"set +e; (set -e; source {saved}); status=$?; set -e; [ $status = 1 ]",
        "sh unrun": f"bash -n {saved}",
        "python": f"python3 {saved}",
        "loom": f"loom-format {saved} > /dev/null" if is_module else None,
    }.get(block.kind)


def run_blocks(
    blocks: Sequence[Block],
    folder: Path,
    environment: Mapping[str, str],
    originals: Sequence[str] = (),
    launcher: Sequence[str] = (),
) -> None:
    """Runs the blocks in one shell in `folder`, which `launcher` may start. An excerpt must quote
    one of `originals`, a file that a block has written, or what was printed before it."""
    logs = folder / ".blocks"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir()
    script = ["set -e -o pipefail"]
    commands = {}
    for index, block in enumerate(blocks):
        saved = logs / str(index)
        saved.write_text(block.text)
        if command := _command(block, shlex.quote(str(saved))):
            commands[index] = command
            script.append(f"{{ {command}; }} &> {shlex.quote(f'{saved}.log')}")
    shell = subprocess.run(
        [*launcher, "bash", "-c", "\n".join(script)],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        timeout=900,
    )
    files = {index: logs / f"{index}.log" for index in commands}
    printed = {i: it.read_text(errors="replace") for i, it in files.items() if it.exists()}
    if shell.returncode:
        last = max(printed, default=None)
        if last is None:
            raise ExampleError("the shell did not start")
        raise ExampleError(f"{blocks[last].place}: the example failed:\n{printed[last][-4000:]}")

    written = [block.text for block in blocks if block.file_name]
    for index, block in enumerate(blocks):
        if index in commands or block.kind == "diagram":
            continue
        before = "".join(text for i, text in printed.items() if i < index)
        if not any(map(block.quotes, [before, *written, *originals])):
            message = "neither an example file nor the page's output has this"
            raise ExampleError(f"{block.place}: {message}. The output ends:\n{before[-4000:]}")


def run_in_checkout(page: Page, folder: Path) -> None:
    """Runs a page in a stand-in for the checkout, with a copy of docs/ and the tools built."""
    tools = tool("loom-compile").parent
    shutil.copytree(ROOT / "docs", folder / "docs")
    (folder / "target").mkdir()
    (folder / "target/release").symlink_to(tools)
    for entry in ROOT.iterdir():
        if not (folder / entry.name).exists():
            (folder / entry.name).symlink_to(entry)
    path = [tools, Path(sys.executable).parent, LLVM, os.environ["PATH"]]
    environment = os.environ | {
        "PATH": os.pathsep.join(map(str, path)),
        "PYTHONPATH": os.pathsep.join(str(ROOT / it) for it in ("python", "emulator", "test")),
        "XDG_CACHE_HOME": str(folder / ".user-cache"),
    }
    linked = [file for file, _ in page.links if file.suffix != ".md"]
    files = [*ROOT.glob("docs/examples/**/*"), *linked]
    originals = [file.read_text(errors="replace") for file in files if file.is_file()]
    # `cargo test` runs the Rust.
    blocks = [block for block in page.blocks if block.kind != "rust"]
    run_blocks(blocks, folder, environment, originals)
