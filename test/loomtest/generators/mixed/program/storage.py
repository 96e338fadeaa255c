"""Memory during an evaluation, with the rules that an access must keep."""

import math
import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .arithmetic import require
from .values import BF16, Grid, Scalar

Space = Literal["global", "workgroup", "private"]
_FLOAT_FORMATS = {"f16": "<e", "bf16": "<f", "f32": "<f", "f64": "<d"}


def encoded(x: int, type: Scalar) -> bytes:
    if type.precision:
        return struct.pack(_FLOAT_FORMATS[type.name], x)[-type.size :]
    return x.to_bytes(type.size, "little", signed=True)


def decoded(raw: bytes | bytearray, type: Scalar) -> int:
    if not type.precision:
        return int.from_bytes(raw, "little", signed=True)
    [x] = struct.unpack(_FLOAT_FORMATS[type.name], b"\0\0" + raw if type == BF16 else raw)
    require(x.is_integer(), "a float is not a whole number")
    return int(x)


@dataclass(eq=False)
class Invocation:
    grid: Grid
    group: int
    #: Its position in the workgroup.
    flat: int
    #: How many barriers it has passed, by memory space and scope.
    barriers: defaultdict[tuple[str, str], int] = field(default_factory=lambda: defaultdict(int))

    @property
    def wave(self) -> int:
        return self.flat // self.grid.wave


class Access(NamedTuple):
    who: Invocation
    #: `read`, `write`, or the kind of an atomic update.
    kind: str
    workgroup_barriers: int
    subgroup_barriers: int

    def is_before(self, later: "Access") -> bool:
        if self.who.group != later.who.group:
            return False
        if self.who is later.who or self.workgroup_barriers < later.workgroup_barriers:
            return True
        return self.who.wave == later.who.wave and self.subgroup_barriers < later.subgroup_barriers


class Watch:
    """Finds the races in one allocation, and the reads of bytes that nothing has written."""

    def __init__(self, space: Space, is_initialised: bool) -> None:
        self.space, self.is_initialised = space, is_initialised
        #: For each byte and kind of access, the last one by each invocation.
        self.history: dict[int, dict[str, dict[Invocation, Access]]] = defaultdict(dict)

    def record(self, who: Invocation, kind: str, start: int, size: int) -> None:
        counts = (who.barriers[self.space, scope] for scope in ("workgroup", "subgroup"))
        access = Access(who, kind, *counts)
        for address in range(start, start + size):
            past = self.history[address]
            is_set = self.is_initialised or kind == "write" or "write" in past
            require(is_set, "a byte is read before it is written")
            for earlier, accesses in past.items():
                if earlier != kind or kind == "write":
                    require(all(each.is_before(access) for each in accesses.values()), "a race")
            if kind == "write":
                past.clear()
            past.setdefault(kind, {})[who] = access


@dataclass(eq=False)
class Mark:
    """One execution of `buffer.assume.noalias`."""

    op: object
    withdraw: Callable[[], None]


@dataclass(eq=False)
class Storage:
    data: bytearray
    watch: Watch | None
    #: The last mark that each invocation gave it.
    marks: dict[Invocation, Mark] = field(default_factory=dict)


class Pointer(NamedTuple):
    """The value of a buffer."""

    storage: Storage
    mark: Mark | None = None

    def touch(self, who: Invocation, kind: str, start: int, size: int) -> bytearray:
        storage = self.storage
        require(0 <= start <= len(storage.data) - size, "an access is outside its buffer")
        if self.mark and storage.marks[who] is not self.mark:
            # Two marked roots are in use at once, and they are the same memory.
            storage.marks[who].withdraw()
        if storage.watch:
            storage.watch.record(who, kind, start, size)
        return storage.data


class Window(NamedTuple):
    """The value of a view."""

    pointer: Pointer
    base: int
    element: Scalar
    extents: Sequence[int]
    #: In bytes.
    strides: Sequence[int]

    def address(self, at: Sequence[int]) -> int:
        address = self.base
        for subscript, extent, stride in zip(at, self.extents, self.strides, strict=True):
            require(0 <= subscript < extent, "an access is outside its view")
            address += subscript * stride
        return address

    def dense(self, element: Scalar, extents: Sequence[int]) -> "Window":
        """The same start, with another shape."""
        return dense_window(self.pointer, self.base, element, extents)

    def load(self, who: Invocation, at: Sequence[int]) -> int:
        start, size = self.address(at), self.element.size
        data = self.pointer.touch(who, "read", start, size)
        return decoded(data[start : start + size], self.element)

    def store(self, who: Invocation, at: Sequence[int], x: int) -> None:
        start, raw = self.address(at), encoded(x, self.element)
        self.pointer.touch(who, "write", start, len(raw))[start : start + len(raw)] = raw

    def update(
        self, who: Invocation, at: Sequence[int], kind: str, change: Callable[[int], int]
    ) -> int:
        """An atomic update, which gives the old value."""
        start, size = self.address(at), self.element.size
        data = self.pointer.touch(who, kind, start, size)
        old = decoded(data[start : start + size], self.element)
        data[start : start + size] = encoded(change(old), self.element)
        return old


def dense_window(pointer: Pointer, base: int, element: Scalar, extents: Sequence[int]) -> Window:
    strides = [element.size * math.prod(extents[axis + 1 :]) for axis in range(len(extents))]
    return Window(pointer, base, element, extents, strides)
