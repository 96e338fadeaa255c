"""The state of an evaluation. The invocations of a workgroup go through each op together."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from .storage import Invocation, Space, Storage, Watch
from .values import Grid, Spread, Value

#: The positions of the active invocations in their workgroup, ascending.
Lanes = list[int]
#: One value for each of some invocations. The type of a `Value` says what each is.
Column = list[Any]


class Machine:
    def __init__(self, grid: Grid, is_watchful: bool) -> None:
        self.grid, self.size, self.is_watchful = grid, grid.size, is_watchful
        self.invocations: list[Invocation] = []
        self.columns: dict[Value, Column] = {}
        #: For each op that has run, how many invocations took part each time.
        self.executed: dict[object, list[int]] = {}
        #: Whether an op was rewritten after it had run, which voids this evaluation.
        self.is_stale = False

    def start(self, group: int) -> Lanes:
        flats = range(self.size)
        self.invocations = [Invocation(self.grid, group, flat) for flat in flats]
        return list(flats)

    def allocate(self, space: Space, contents: bytes | int, is_written: bool = True) -> Storage:
        """A number in place of the contents is the size of uninitialised storage."""
        watch = (
            Watch(space, isinstance(contents, bytes)) if self.is_watchful and is_written else None
        )
        return Storage(bytearray(contents), watch)

    def read(self, value: Value, lanes: Lanes) -> Column:
        column = self.columns[value.current]
        return column if len(lanes) == self.size else [column[lane] for lane in lanes]

    def write(self, value: Value, lanes: Lanes, column: Column) -> None:
        """Columns are shared, so none is changed in place."""
        if len(lanes) < self.size:
            merged = list(self.columns.get(value) or [None] * self.size)
            for lane, each in zip(lanes, column, strict=True):
                merged[lane] = each
            column = merged
        self.columns[value] = column

    def move(self, targets: Sequence[Value], sources: Sequence[Value], lanes: Lanes) -> None:
        """All at once, as a yield does."""
        if lanes:
            columns = [self.read(source, lanes) for source in sources]
            for target, column in zip(targets, columns, strict=True):
                self.write(target, lanes, column)

    def split(self, condition: Value, lanes: Lanes) -> tuple[Lanes, Lanes]:
        """The lanes in which it is true, and the others."""
        column = self.columns[condition.current] if lanes else []
        return [i for i in lanes if column[i]], [i for i in lanes if not column[i]]

    def teams(self, scope: Spread, lanes: Lanes) -> Iterator[Lanes]:
        """The active lanes of the workgroup, or of each subgroup."""
        width = self.size if scope == Spread.WORKGROUP else self.grid.wave
        return (list(team) for _, team in groupby(lanes, lambda lane: lane // width))

    def is_whole(self, scope: Spread, team: Lanes) -> bool:
        width = self.size if scope == Spread.WORKGROUP else self.grid.wave
        return len(team) == min(width, self.size - team[0] // width * width)
