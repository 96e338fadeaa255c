"""Finds the command-line tools and the native extension, and runs the tools."""

import importlib.util
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import ExtensionFileLoader
from pathlib import Path
from types import ModuleType

from ._program import Program

#: How a line of `--diagnostic-format=json` starts.
DIAGNOSTIC = '{"severity":'
_PARENTS = Path(__file__).resolve().parents
#: Where the tools are built, if this package is in a checkout.
_BUILT = _PARENTS[1].parent / "target/release"


def _installed() -> list[Path]:
    """The prefix that this package was installed in, which need not be on the path."""
    return [prefix for prefix in _PARENTS[1:5] if (prefix / "lib/loom").is_dir()]


def command(tool: str, arguments: Sequence[str]) -> list[str]:
    places = [*(it / "bin" / tool for it in _installed()), shutil.which(tool), _BUILT / tool]
    found = next((it for it in places if it and Path(it).exists()), tool)
    return [str(found), "--diagnostic-format=json", *arguments]


def conclude(program: Program, tool: str, status: int, stderr: bytes) -> None:
    """Raises the tool's errors, and issues its warnings at the user's line."""
    lines = [line.decode(errors="replace") for line in stderr.splitlines()]
    if not status:
        # The other lines are what kernels have printed.
        for line in lines:
            if not line.startswith(DIAGNOSTIC):
                print(line, file=sys.stderr)
        lines = [it for it in lines if it.startswith(DIAGNOSTIC)]
    program.tell(lines, f"{tool} ended with status {status}" if status else None)


def call(program: Program, tool: str, arguments: Sequence[str]) -> None:
    result = subprocess.run(
        command(tool, arguments), stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    conclude(program, tool, result.returncode, result.stderr)


@cache
def native() -> ModuleType:
    """The extension. A release has it in its one library, so that LLVM is there only once."""
    places = [*(it / "lib/libloomc.so" for it in _installed()), _BUILT / "libloom_python.so"]
    if tool := shutil.which("loom-compile"):
        beside = Path(tool).resolve().parent
        places += [beside / "libloom_python.so", beside.parent / "lib/libloomc.so"]
    library = next(filter(Path.exists, places), None)
    if library is None:
        remedy = "install the wheel, or in a checkout run `cargo build --release --workspace`"
        raise ImportError(f"the native extension of {__package__} is missing: {remedy}")
    loader = ExtensionFileLoader(f"{__package__}._native", str(library))
    spec = importlib.util.spec_from_file_location(loader.name, library, loader=loader)
    assert spec
    module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
