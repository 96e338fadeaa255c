"""Every buffer and variable has a window of its own in one address space."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .arithmetic import Array

WINDOW = 1 << 40
#: What memory and registers hold before they are written.
GARBAGE = 0xA5


class Fault(Exception):
    """The kernel trapped, or did something that PTX leaves undefined."""


class Pointer(NamedTuple):
    array: Array
    offset: int = 0


class Window(NamedTuple):
    space: str
    #: A row of bytes for each owner: the grid, a workgroup or a thread.
    rows: Array
    #: The row of each thread.
    owners: Array


class Memory:
    def __init__(self, workgroups: Array) -> None:
        """`workgroups` has that of each thread."""
        self.windows: dict[int, Window] = {}
        threads = np.arange(workgroups.size)
        self.owners = {"global": 0 * threads, "shared": workgroups, "local": threads}

    def _add(self, space: str, rows: Array) -> int:
        number = len(self.windows) + 1
        self.windows[number] = Window(space, rows, self.owners[space])
        return number * WINDOW

    def share(self, pointer: Pointer) -> int:
        """The address of the host's array."""
        return self._add("global", pointer.array.reshape(1, -1).view(np.uint8)) + pointer.offset

    def allocate(self, space: str, size: int, contents: bytes = b"") -> int:
        filling = 0 if space == "global" else GARBAGE
        rows = np.full((self.owners[space].max() + 1, size), filling, np.uint8)
        rows[:, : len(contents)] = np.frombuffer(contents, np.uint8)
        return self._add(space, rows)

    def _places(
        self, space: str, threads: Array, addresses: Array, size: int
    ) -> Iterator[tuple[Array, Array, tuple[Array, Array]]]:
        """For each window: the threads that access it, its bytes, and where in them."""
        if (addresses % size).any():
            raise Fault("an address is misaligned")
        numbers, offsets = np.divmod(addresses.view(np.int64), WINDOW)
        for number in np.unique(numbers):
            window, chosen = self.windows.get(int(number)), numbers == number
            if not window or offsets[chosen].max() + size > window.rows.shape[1]:
                raise Fault("an address is out of bounds")
            if space not in ("generic", window.space):
                raise Fault(f"the address is in {window.space} memory")
            columns = offsets[chosen, None] + np.arange(size)
            yield chosen, window.rows, (window.owners[threads[chosen], None], columns)

    def load(self, space: str, threads: Array, addresses: Array, size: int) -> Array:
        """A row of bytes for each thread."""
        loaded = np.empty((threads.size, size), np.uint8)
        for chosen, rows, place in self._places(space, threads, addresses, size):
            loaded[chosen] = rows[place]
        return loaded

    def store(self, space: str, threads: Array, addresses: Array, stored: Array) -> None:
        for chosen, rows, place in self._places(space, threads, addresses, stored.shape[1]):
            rows[place] = stored[chosen]

    def are_in(self, space: str, addresses: Array) -> Array:
        numbers = [number for number, window in self.windows.items() if window.space == space]
        return np.isin(addresses // WINDOW, numbers)
