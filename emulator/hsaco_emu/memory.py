"""The memory that a launch can reach."""

import ctypes
from mmap import mmap
from typing import TYPE_CHECKING, Any, TypeAlias

from .errors import BadInput, Fault, Overrun
from .machine import FIRST_REGION, REGION_BITS, REGION_START, Machine, Region, Space, Wave

# Importing NumPy takes longer than most launches.
if TYPE_CHECKING:
    from numpy.typing import NDArray

#: Writable, contiguous bytes.
Storage: TypeAlias = "bytearray | memoryview | mmap | NDArray[Any]"
#: What was never written reads as a NaN in every float format.
POISON = 0xFF


class Block:
    """Storage that stays in place, for the native code, as long as this object lives."""

    def __init__(self, storage: Storage) -> None:
        view = memoryview(storage)  # type: ignore[arg-type]
        if view.readonly or not view.c_contiguous:
            raise BadInput("a buffer must be writable and contiguous")
        self._bytes = (ctypes.c_char * view.nbytes).from_buffer(view)
        self.region = Region(ctypes.addressof(self._bytes), view.nbytes)

    @classmethod
    def poisoned(cls, size: int) -> "Block":
        return cls(bytearray([POISON]) * size)

    def poison(self) -> None:
        ctypes.memset(self._bytes, POISON, self.region.size)


class Memory:
    """Global memory: named regions, each of which faults on an access outside it."""

    def __init__(self) -> None:
        self._regions: list[tuple[str, Block, int | None]] = []

    @property
    def next_address(self) -> int:
        return (FIRST_REGION + len(self._regions) << REGION_BITS) + REGION_START

    def map(self, name: str, storage: Storage, argument: int | None = None) -> int:
        address = self.next_address
        self._regions.append((name, Block(storage), argument))
        return address

    def attach(self, machine: Machine) -> None:
        regions = [block.region for _, block, _ in self._regions]
        machine.regions, machine.region_count = (Region * len(regions))(*regions), len(regions)

    def stray_access(self, machine: Machine, wave: Wave) -> Fault:
        """The error for the access that stopped the machine."""
        offset, size, argument = machine.fault_offset, machine.fault_size, None
        match machine.fault_region:
            case Space.GLOBAL:
                return Fault(f"access to the unmapped address {offset % 2**64:#x}")
            case Space.LDS:
                name, extent = "LDS", wave.lds.size
            case Space.SCRATCH:
                name, extent = "scratch", wave.scratch.size
            case index:
                name, block, argument = self._regions[index]
                extent = block.region.size
        verb = "store" if machine.fault_is_store else "load"
        message = f"{verb} of {size} bytes at offset {offset} of {name}, which has {extent} bytes"
        if argument is None or offset < 0:
            return Fault(message)
        return Overrun(message, argument, offset + size)
