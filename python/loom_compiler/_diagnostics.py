"""What the compiler and the devices say."""

import json
import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from types import FrameType


@dataclass(frozen=True, kw_only=True)
class Diagnostic:
    """One message. It prints as the tools show it, with its source line."""

    #: "error", "warning" or "remark".
    severity: str
    message: str
    #: These three are None for a message about no place. Lines and columns start at 1.
    file: str | None = None
    line: int | None = None
    column: int | None = None
    text: str

    def __str__(self) -> str:
        return self.text


class Error(Exception):
    """A program was refused, or a launch failed."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = tuple(diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class CompilerWarning(UserWarning):
    """The category of the compiler's warnings, for `warnings.simplefilter`."""


def placeless(message: str) -> Diagnostic:
    return Diagnostic(severity="error", message=message, text=message)


def warn(text: str) -> None:
    """Issues a warning at the line that called into this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(text, CompilerWarning, stacklevel=level)


def _by_keyword(text: str) -> str:
    """A tool refuses the value of a flag, which the user has given as a keyword."""
    text = re.sub(r"(invalid value '.*' for )'--([\w-]+) <[^>]*>'", r"\1`\2`", text, count=1)
    return text.removesuffix("\n\nFor more information, try '--help'.")


def parse(line: str) -> Diagnostic:
    """Reads a line of `--diagnostic-format=json`. A crash leaves lines that are no JSON."""
    try:
        fields = json.loads(line)
        place = fields["source_location"] or {}
        return Diagnostic(
            severity=fields["severity"],
            message=_by_keyword(fields["message"]),
            file=place.get("filename"),
            line=place.get("start_line"),
            column=place.get("start_column"),
            text=_by_keyword(fields["formatted_text"]),
        )
    except (ValueError, KeyError, TypeError):
        return placeless(line)
