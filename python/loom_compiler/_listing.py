"""Loom text that Python has generated, and the line of Python that each of its lines is from."""

import linecache
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

from ._diagnostics import Diagnostic


class Place(NamedTuple):
    """An expression in a Python file. As in a code object, its columns count bytes from 0."""

    file: str
    line: int
    start: int
    #: None if it goes on in a later line.
    end: int | None

    def _text(self) -> bytes:
        return linecache.getline(self.file, self.line).rstrip().encode()

    @property
    def column(self) -> int:
        return len(self._text()[: self.start].decode(errors="replace")) + 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def quoted(self, remark: str) -> list[str]:
        """As the tools show a place, with its line and a caret."""
        text = self._text()
        width = len(text[self.start : self.end].decode(errors="replace"))
        caret = " " * (self.column - 1) + "^".ljust(width, "~")
        return [f"{self}: {remark}", *([text.decode(), caret] if text else [])]


@dataclass(frozen=True)
class Listing:
    text: str
    #: For each line the call that built it, and then the calls that led there.
    origins: tuple[tuple[Place, ...], ...]

    def _origin(self, line: int) -> tuple[Place, ...]:
        return self.origins[min(line, len(self.origins)) - 1]

    def relocated(self, diagnostic: Diagnostic, name: str) -> Diagnostic:
        """Puts lines of Python in the place of its own, which the tools know as the file `name`."""
        place = re.compile(rf"(?<![\w/.-]){re.escape(name)}:(\d+):\d+")

        def inline(text: str) -> str:
            return place.sub(lambda it: str(self._origin(int(it[1]))[0]), text)

        lines = []
        for line in diagnostic.text.split("\n"):
            if heading := place.match(line):
                own, *callers = self._origin(int(heading[1]))
                lines += own.quoted(inline(line[heading.end() :].removeprefix(": ")))
                lines += [it for caller in callers for it in caller.quoted("note: called here")]
                lines.append(f"{heading[0]}: note: it built this")
            else:
                lines.append(inline(line))
        moved = replace(diagnostic, message=inline(diagnostic.message), text="\n".join(lines))
        if diagnostic.file != name or diagnostic.line is None:
            return moved
        own = self._origin(diagnostic.line)[0]
        return replace(moved, file=own.file, line=own.line, column=own.column)


class Generated(ABC):
    """A source that knows where it is from."""

    @abstractmethod
    def _listing(self) -> Listing: ...
