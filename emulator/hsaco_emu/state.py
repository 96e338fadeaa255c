"""Memory and the registers of a wave."""

from collections.abc import Callable
from functools import cache
from mmap import mmap
from typing import Any

from numpy.typing import NDArray

from .errors import Fault
from .isa import Target
from .numerics import mask

#: Writable, contiguous bytes.
Storage = bytearray | mmap | NDArray[Any]
WORD = mask(32)
VCC, TTMP, EXEC = 106, 108, 126
#: Accumulation registers follow the 256 ordinary vector registers.
ACCUMULATORS = 256
#: The high words of the flat addresses that mean LDS and scratch.
SHARED_APERTURE, PRIVATE_APERTURE = 0x1000, 0x2000
#: What was never written reads as a NaN in every float format.
POISON = 0xFF


class Region:
    """A named range of bytes that faults on an access outside it."""

    def __init__(self, name: str, data: bytearray | memoryview) -> None:
        self.name, self.data = name, data

    @classmethod
    def poisoned(cls, name: str, size: int) -> "Region":
        return cls(name, bytearray([POISON]) * size)

    def _check(self, verb: str, offset: int, size: int) -> None:
        if offset < 0 or offset + size > len(self.data):
            extent = f"{self.name}, which has {len(self.data)} bytes"
            raise Fault(f"{verb} of {size} bytes at offset {offset} of {extent}")

    def load(self, offset: int, size: int) -> int:
        self._check("load", offset, size)
        return int.from_bytes(self.data[offset : offset + size], "little")

    def store(self, offset: int, size: int, value: int) -> None:
        self._check("store", offset, size)
        self.data[offset : offset + size] = (value & mask(8 * size)).to_bytes(size, "little")


class Memory:
    """Global memory. Regions lie far apart, so that a stray access is blamed on the right one."""

    SPACING = 36
    FIRST = 0x400

    def __init__(self) -> None:
        self.regions: dict[int, tuple[Region, int]] = {}

    def map(self, name: str, data: bytearray | memoryview) -> int:
        """Returns the address of `data`, just below a multiple of 2^32 to expose a lost carry."""
        slot = self.FIRST + len(self.regions)
        address = (slot << self.SPACING) + (1 << self.SPACING - 1) - 256
        self.regions[slot] = Region(name, data), address
        return address

    def find(self, address: int) -> tuple[Region, int]:
        if address >> self.SPACING not in self.regions:
            raise Fault(f"access to the unmapped address {address:#x}")
        region, start = self.regions[address >> self.SPACING]
        return region, address - start


@cache
def lanes_of(bits: int) -> tuple[int, ...]:
    return tuple(lane for lane in range(64) if bits >> lane & 1)


class Wave:
    def __init__(
        self, target: Target, size: int, memory: Memory, lds: Region, scratch: int
    ) -> None:
        self.target, self.size, self.memory, self.lds = target, size, memory, lds
        self.scratch = [Region.poisoned("scratch", scratch) for _ in range(size)]
        self.s = [WORD] * VCC + [0] * (128 - VCC)
        self.v = [[WORD] * size for _ in range(512 if target.is_cdna else 256)]
        self.pc = 0
        self.scc = 0
        #: CDNA's register indexing mode: what is added to the first source and the destination.
        self.indexing: tuple[int, int] | None = None
        self.waiting = False
        self.ended = False

    def scalar(self, register: int, width: int) -> int:
        low = self.s[register]
        return low if width <= 32 else low | self.s[register + 1] << 32

    def set_scalar(self, register: int, width: int, value: int) -> None:
        if register != self.target.no_register or self.target.is_cdna:
            for index in range(max(width // 32, 1)):
                self.s[register + index] = value >> 32 * index & WORD

    def vector(self, register: int, width: int) -> list[int]:
        """One value per lane. The caller must not change the list."""
        values = self.v[register]
        for index in range(1, width // 32):
            upper = self.v[register + index]
            values = [low | high << 32 * index for low, high in zip(values, upper, strict=True)]
        return values

    def set_vector(self, register: int, width: int, values: dict[int, int]) -> None:
        for index in range(max(width // 32, 1)):
            row, shift = self.v[register + index], 32 * index
            for lane, value in values.items():
                row[lane] = value >> shift & WORD

    @property
    def exec(self) -> int:
        return self.scalar(EXEC, 64)

    @exec.setter
    def exec(self, value: int) -> None:
        self.set_scalar(EXEC, 64, value)

    @property
    def vcc(self) -> int:
        return self.scalar(VCC, self.size)

    @property
    def active(self) -> tuple[int, ...]:
        return lanes_of(self.scalar(EXEC, self.size))


Action = Callable[[Wave], None]
