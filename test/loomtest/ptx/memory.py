"""Every buffer and variable has a window of its own in one address space."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .formats import Array

WINDOW = 1 << 40
#: Where in its window a buffer starts. Arithmetic in 32 bits soon loses a carry there.
BUFFER_START = (1 << 32) - 256
#: What `cvta` adds to make a generic address of one in each space.
GENERIC = {"global": 0, "shared": 1 << 60, "local": 1 << 61}
#: What memory and registers hold before they are written.
GARBAGE = 0xA5


class Fault(Exception):
    """The kernel trapped, or did something that PTX leaves undefined."""


class Pointer(NamedTuple):
    array: Array
    offset: int = 0


class Window(NamedTuple):
    space: str
    #: The address of the first byte, from the start of the window.
    start: int
    #: A row of bytes for each owner: the grid, a workgroup or a thread.
    rows: Array
    #: The row of each thread.
    owners: Array


class Memory:
    def __init__(self, workgroups: Array) -> None:
        """`workgroups` has that of each thread."""
        self.windows: dict[int, Window] = {}
        #: By the first byte and the size of a host's array.
        self.buffers: dict[tuple[int, int], int] = {}
        #: What the read-only cache holds of each window.
        self.stale: dict[int, Array] = {}
        threads = np.arange(workgroups.size)
        self.owners = {"global": 0 * threads, "shared": workgroups, "local": threads}
        self.owners["param"] = self.owners["global"]

    def add(self, space: str, start: int, rows: Array) -> int:
        number = len(self.windows) + 1
        self.windows[number] = Window(space, start, rows, self.owners[space])
        return number * WINDOW + start

    def share(self, pointer: Pointer) -> int:
        """The address of the host's array."""
        key = pointer.array.ctypes.data, pointer.array.nbytes
        if key not in self.buffers:
            rows = pointer.array.reshape(1, -1).view(np.uint8)
            self.buffers[key] = self.add("global", BUFFER_START, rows)
        return self.buffers[key] + pointer.offset

    def allocate(self, space: str, size: int, alignment: int, contents: bytes = b"") -> int:
        """It is aligned as asked, and no better."""
        filling = 0 if space == "global" else GARBAGE
        rows = np.full((self.owners[space][-1] + 1, size), filling, np.uint8)
        rows[:, : len(contents)] = np.frombuffer(contents, np.uint8)
        return self.add(space, alignment, rows)

    def fill_read_only_cache(self) -> None:
        """`ld.global.nc` need not see what the kernel writes, so here it never does."""
        self.stale = {
            number: each.rows.copy()
            for number, each in self.windows.items()
            if each.space == "global"
        }

    def _places(
        self, space: str, threads: Array, addresses: Array, size: int
    ) -> Iterator[tuple[Array | slice, int, tuple[Array, Array]]]:
        """For each window: the threads that access it, its number, and where in its rows."""
        if (addresses % size).any():
            raise Fault("an address is misaligned")
        numbers, offsets = np.divmod(addresses.view(np.int64), WINDOW)
        is_one = (numbers == numbers[0]).all()
        for number in (numbers[:1] if is_one else np.unique(numbers)).tolist():
            chosen = slice(None) if is_one else numbers == number
            own = number % (GENERIC["shared"] // WINDOW)
            if not (window := self.windows.get(own)):
                raise Fault("an address is out of bounds")
            added = GENERIC.get(window.space) if space == "generic" else 0
            if space not in ("generic", window.space) or (number - own) * WINDOW != added:
                raise Fault(f"the address is in {window.space} memory, and is not a {space} one")
            first = offsets[chosen] - window.start
            if first.min() < 0 or first.max() + size > window.rows.shape[1]:
                raise Fault("an address is out of bounds")
            place = window.owners[threads[chosen], None], first[:, None] + np.arange(size)
            yield chosen, own, place

    def load(
        self, space: str, threads: Array, addresses: Array, size: int, is_stale: bool = False
    ) -> Array:
        """A row of bytes for each thread."""
        loaded = np.empty((threads.size, size), np.uint8)
        for chosen, number, place in self._places(space, threads, addresses, size):
            loaded[chosen] = (self.stale[number] if is_stale else self.windows[number].rows)[place]
        return loaded

    def store(self, space: str, threads: Array, addresses: Array, stored: Array) -> None:
        for chosen, number, place in self._places(space, threads, addresses, stored.shape[1]):
            self.windows[number].rows[place] = stored[chosen]


def are_in(space: str, generic_addresses: Array) -> Array:
    holds: Array = generic_addresses >> 60 << 60 == GENERIC[space]
    return holds
