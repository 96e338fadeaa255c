"""Launches a kernel: arguments, initial registers and the scheduling of waves."""

import ctypes
import itertools
import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from . import build
from .code_object import CodeObject, Kernel
from .errors import BadInput, EmulatorError, Fault, Trap, Unsupported
from .machine import EXEC, TTMP, VCC, Machine, Status, Wave
from .memory import POISON, Block, Memory, Storage
from .program import Program
from .statistics import Statistics

Triple = tuple[int, int, int]
LDS_LIMIT = 64 * 1024
DYNAMIC_STACK = 16 * 1024
#: Round to nearest even, and keep denormals, at every width.
USUAL_FLOAT_MODE = 0xF0
#: The instructions in one turn of an interleaved wave.
TURN = 16
FAULTS = {
    Status.LEFT_CODE: "execution left the code object",
    Status.PARTIAL_WAVE: "a WMMA instruction needs every lane of the wave to be active",
    Status.NOT_REPEATED: "lanes 16 and up do not repeat lanes 0 to 15 of matrix A or B",
}


@dataclass(frozen=True)
class Pointer:
    """A byte of an allocation. Pointers with the same `storage` object share one allocation."""

    storage: Storage
    offset: int = 0


#: A `Pointer` or a `bytearray` is a buffer, changed in place; `bytes` are passed by value, and
#: zeros are a null buffer; an `int` is the size of the LDS block that a `local` pointer
#: argument gets.
Argument = Pointer | bytearray | bytes | int


@dataclass(frozen=True)
class Launch:
    #: The number of workgroups on each axis.
    grid: Triple
    workgroup: Triple
    dynamic_lds: int = 0
    #: Wave instructions after which the kernel counts as hung.
    max_instructions: int = 50_000_000
    #: Runs workgroups and waves from the last to the first. Only a race can tell the difference.
    backwards: bool = False
    #: Lets the waves of a workgroup take short turns, much as on a GPU, which hides many races.
    #: Otherwise each runs alone up to its next barrier.
    interleaved: bool = False


def _check_shape(kernel: Kernel, launch: Launch) -> None:
    if min(*launch.grid, *launch.workgroup) < 1 or launch.dynamic_lds < 0:
        raise BadInput("grid and workgroup sizes must be positive, and the LDS size not negative")
    limit = kernel.metadata[".max_flat_workgroup_size"]
    if math.prod(launch.workgroup) > limit:
        raise BadInput(f"the kernel allows at most {limit} work-items in a workgroup")
    required = tuple(kernel.metadata.get(".reqd_workgroup_size", launch.workgroup))
    if required != launch.workgroup:
        raise BadInput(f"the kernel requires a workgroup of {required}")


def _check_descriptor(kernel: Kernel) -> None:
    if kernel.resources1 >> 12 & 0xFF != USUAL_FLOAT_MODE:
        raise Unsupported("kernels that flush denormals or change the rounding are not modelled")
    if kernel.resources1 >> 26 & 1:
        raise Unsupported("the mode in which 16-bit floats do not overflow is not modelled")
    if kernel.resources2 >> 10 & 1 or kernel.preloaded_arguments:
        raise Unsupported("workgroup information and arguments in registers are not modelled")


class Dispatch:
    """A launch that is ready to run its workgroups."""

    def __init__(
        self, code: CodeObject, kernel: Kernel, launch: Launch, arguments: Sequence[Argument]
    ) -> None:
        _check_shape(kernel, launch)
        _check_descriptor(kernel)
        self.target, self.kernel, self.launch = code.target, kernel, launch
        self.memory = Memory()
        self.allocations: dict[int, int] = {}
        image = code.image(self.memory.next_address)
        self.base = self.memory.map("the code object", image)
        self.program = Program(code.target, kernel.wave_size, bytes(image))
        self.lds_size = kernel.lds_size + launch.dynamic_lds
        has_stack = kernel.metadata.get(".uses_dynamic_stack")
        self.scratch_size = kernel.scratch_size + (DYNAMIC_STACK if has_stack else 0)
        self.user_registers = self._user_registers(self._kernel_arguments(arguments))
        if self.lds_size > LDS_LIMIT:
            raise BadInput(f"the launch needs {self.lds_size} bytes of LDS; {LDS_LIMIT} exist")
        self.lds = Block.poisoned(self.lds_size)
        count = math.ceil(math.prod(launch.workgroup) / kernel.wave_size)
        self.scratch = [Block.poisoned(self.scratch_size * kernel.wave_size) for _ in range(count)]
        self.fresh_waves = [self._fresh_wave(index) for index in range(count)]
        self.machine = Machine(code_address=self.base)
        self.budget = launch.max_instructions
        self.memory.attach(self.machine)
        self.program.attach(self.machine)

    def _hidden_values(self) -> dict[str, int]:
        """Hidden arguments that are not listed here are zero."""
        launch = self.launch
        values = {"hidden_dynamic_lds_size": launch.dynamic_lds, "hidden_grid_dims": 1}
        for index, axis in enumerate("xyz"):
            values[f"hidden_block_count_{axis}"] = launch.grid[index]
            values[f"hidden_group_size_{axis}"] = launch.workgroup[index]
            if launch.grid[index] * launch.workgroup[index] > 1:
                values["hidden_grid_dims"] = index + 1
        return values

    def _explicit_value(self, index: int, argument: Argument) -> bytes:
        slot = self.kernel.explicit_arguments[index]
        kind, size = slot[".value_kind"], slot[".size"]
        if isinstance(argument, bytearray):
            argument = Pointer(argument)
        if isinstance(argument, Pointer) and kind == "global_buffer":
            if id(argument.storage) not in self.allocations:
                start = self.memory.map(f"argument {index}", argument.storage, argument=index)
                self.allocations[id(argument.storage)] = start
            address = self.allocations[id(argument.storage)] + argument.offset
            return address.to_bytes(size, "little")
        if isinstance(argument, int) and kind == "dynamic_shared_pointer":
            start = self.lds_size + -self.lds_size % int(slot.get(".pointee_align", 16))
            self.lds_size = start + argument
            return start.to_bytes(size, "little")
        if isinstance(argument, bytes) and kind == "by_value" and len(argument) == size:
            return argument
        if argument == bytes(size) and kind == "global_buffer":
            return bytes(size)
        wanted = {"global_buffer": "a buffer", "by_value": f"a value of {size} bytes"}
        raise BadInput(f"argument {index} must be {wanted.get(kind, f'a {kind}')}")

    def _kernel_arguments(self, arguments: Sequence[Argument]) -> int:
        slots = self.kernel.explicit_arguments
        if len(arguments) != len(slots):
            raise BadInput(f"the kernel takes {len(slots)} arguments, not {len(arguments)}")
        size = self.kernel.metadata[".kernarg_segment_size"]
        segment, hidden = bytearray(size + -size % 16), self._hidden_values()
        for slot in self.kernel.metadata.get(".args", []):
            if slot in slots:
                value = self._explicit_value(slots.index(slot), arguments[slots.index(slot)])
            else:
                value = hidden.get(slot[".value_kind"], 0).to_bytes(slot[".size"], "little")
            segment[slot[".offset"] : slot[".offset"] + len(value)] = value
        return self.memory.map("the kernel arguments", segment)

    def _user_registers(self, arguments: int) -> list[int]:
        launch = self.launch
        items = [groups * size for groups, size in zip(launch.grid, launch.workgroup, strict=True)]
        shape = (self._hidden_values()["hidden_grid_dims"], *launch.workgroup, *items)
        packet = struct.pack("<2x4H2x5I8xQ16x", *shape, self.scratch_size, self.lds_size, arguments)
        # (value, words), in the order of the descriptor's enable bits.
        offered = [
            (0, 4),  # private segment buffer
            (self.memory.map("the dispatch packet", bytearray(packet)), 2),
            (self.memory.map("the queue", bytearray(256)), 2),
            (arguments, 2),
            (0, 2),  # dispatch id
            (0, 2),  # flat scratch initialisation
            (self.scratch_size, 1),
        ]
        return [
            value >> 32 * word & 0xFFFFFFFF
            for bit, (value, words) in enumerate(offered)
            if self.kernel.properties >> bit & 1
            for word in range(words)
        ]

    def _fresh_wave(self, index: int) -> Wave:
        """A wave at the start of the kernel, but for the id of its workgroup."""
        kernel, (width, height, depth) = self.kernel, self.launch.workgroup
        wave = Wave(pc=self.base + kernel.entry, size=kernel.wave_size, m0=self.target.m0)
        wave.ieee_mode = kernel.resources1 >> 23 & 1
        wave.clamps_nan = self.target.is_rdna4 or kernel.resources1 >> 21 & 1
        wave.lds, wave.scratch = self.lds.region, self.scratch[index].region
        wave.scratch.size = self.scratch_size
        ctypes.memset(wave.s, POISON, 4 * VCC)
        ctypes.memset(wave.v, POISON, ctypes.sizeof(wave.v))
        wave.s[: len(self.user_registers)] = self.user_registers
        items = range(index * wave.size, min((index + 1) * wave.size, width * height * depth))
        # Only the axes that the descriptor enables are packed in. LLVM does not mask off the rest.
        enabled = (1 << 10 * (1 + (kernel.resources2 >> 11 & 3))) - 1
        wave.v[0][: len(items)] = [
            (item % width | item // width % height << 10 | item // width // height << 20) & enabled
            for item in items
        ]
        wave.s[EXEC], wave.s[EXEC + 1] = (1 << len(items)) - 1, (1 << len(items)) - 1 >> 32
        return wave

    def _wave(self, group: Triple, index: int) -> Wave:
        wave, resources = Wave.from_buffer_copy(self.fresh_waves[index]), self.kernel.resources2
        ids = [id for axis, id in enumerate(group) if resources >> 7 + axis & 1]
        first = resources >> 1 & 31
        wave.s[first : first + len(ids)] = ids
        if self.target.is_rdna4:
            wave.s[TTMP + 7 : TTMP + 10] = group[1] | group[2] << 16, index << 25, group[0]
        return wave

    def _execute(self, wave: Wave, index: int) -> Status:
        while (status := build.advance(self.machine, wave)) == Status.UNTRANSLATED:
            self.program.translate(wave.pc - self.base)
        return status

    def _advance(self, wave: Wave, index: int, group: Triple) -> Status:
        """Runs a wave to its next barrier, to its end or to the end of its turn."""
        self.machine.budget = granted = (
            min(TURN, self.budget) if self.launch.interleaved else self.budget
        )
        status = self._execute(wave, index)
        self.budget -= granted - self.machine.budget
        if status == Status.STRAY:
            raise self.memory.stray_access(self.machine, wave)
        if status == Status.OUT_OF_TIME and not self.budget:
            raise Fault(f"still running after {self.launch.max_instructions} instructions")
        if status == Status.STRIDED_BUFFER:
            raise Unsupported("strided and swizzled buffers are not modelled")
        if status == Status.TRAPPED:
            raise Trap(wave.s[wave.m0], group)
        if status in FAULTS:
            raise Fault(FAULTS[status])
        return status

    def run_workgroup(self, group: Triple) -> None:
        for block in (self.lds, *self.scratch):
            block.poison()
        waves = {index: self._wave(group, index) for index in range(len(self.fresh_waves))}
        waiting: set[int] = set()
        while waves:
            if waiting == waves.keys():
                waiting.clear()
            for index in sorted(waves.keys() - waiting, reverse=self.launch.backwards):
                wave = waves[index]
                try:
                    status = self._advance(wave, index, group)
                except EmulatorError as error:
                    error.address = wave.pc - self.base
                    place = self.program.describe(error.address)
                    error.args = (f"{place}, workgroup {group}, wave {index}: {error}",)
                    raise
                if status == Status.BARRIER:
                    waiting.add(index)
                elif status == Status.ENDED:
                    del waves[index]


def run(
    code: CodeObject, name: str | None, launch: Launch, arguments: Sequence[Argument]
) -> Statistics:
    """Runs a kernel to its end and returns what it executed."""
    dispatch = Dispatch(code, code.kernel(name), launch, arguments)
    step = -1 if launch.backwards else 1
    for z, y, x in itertools.product(*(range(count)[::step] for count in launch.grid[::-1])):
        dispatch.run_workgroup((x, y, z))
    return dispatch.program.statistics()
