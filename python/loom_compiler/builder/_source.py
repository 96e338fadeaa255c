"""A source that is built op by op."""

import sys
from collections.abc import Iterator
from functools import cache
from types import CodeType
from typing import Self

from .._listing import Generated, Listing, Place
from ._spelling import spelt
from ._tree import Op, Region


def _lines(region: Region, indent: str) -> Iterator[tuple[str, Op]]:
    for op in region._ops:
        line = indent
        for item in spelt(op):
            if isinstance(item, str):
                line += item
            else:
                yield line + "{", op
                yield from _lines(item, indent + "  ")
                line = indent + "}"
        yield line, op


class Builder(Generated):
    """Takes the ops that are built within its `with`. It is a source of a `Module`, and prints as
    Loom text."""

    def __init__(self) -> None:
        self._top = Region(None)

    def __enter__(self) -> Self:
        self._top._frame = sys._getframe(1)
        self._top.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._top.__exit__()
        self._top._frame = None

    def __str__(self) -> str:
        return "".join(f"{line}\n" for line, _ in _lines(self._top, ""))

    def _listing(self) -> Listing:
        @cache
        def positions(code: CodeType) -> list[tuple[int | None, ...]]:
            return list(code.co_positions())

        @cache
        def place(code: CodeType, instruction: int) -> Place:
            line, last, start, end = positions(code)[instruction // 2]
            return Place(code.co_filename, line or 0, start or 0, end if last == line else None)

        lines = list(_lines(self._top, ""))
        origins = [
            tuple(place(*call) for call in op._calls)
            for line, op in lines
            for _ in line.split("\n")
        ]
        return Listing("".join(f"{line}\n" for line, _ in lines), tuple(origins))
