"""Runs the command-line tools, so that no kernel can harm the interpreter."""

import subprocess
import warnings
from collections.abc import Sequence
from pathlib import Path

from ._diagnostics import CompilerWarning, Error, parse, placeless


def _find(tool: str) -> Path | str:
    """The tool that was installed with this package, whose prefix need not be on the path."""
    for prefix in Path(__file__).resolve().parents[1:5]:
        if (prefix / "lib/loom").is_dir() and (prefix / "bin" / tool).exists():
            return prefix / "bin" / tool
    return tool


def call(tool: str, arguments: Sequence[str]) -> None:
    """Raises the tool's errors, and issues its warnings at the user's line."""
    result = subprocess.run(
        [_find(tool), "--diagnostic-format=json", *arguments],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    diagnostics = [parse(line.decode(errors="replace")) for line in result.stderr.splitlines()]
    if result.returncode:
        raise Error(diagnostics or [placeless(f"{tool} ended with status {result.returncode}")])
    for diagnostic in diagnostics:
        warnings.warn(diagnostic.text, CompilerWarning, stacklevel=3)
