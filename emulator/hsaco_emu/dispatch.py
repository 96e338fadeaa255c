"""Launches a kernel: arguments, initial registers and the scheduling of waves."""

import itertools
import math
import struct
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from .access import memory_action
from .code_object import CodeObject, Kernel
from .errors import BadInput, EmulatorError, Fault, Unsupported
from .isa import Instruction, decode
from .matrix import matrix_action
from .scalar import has_no_effect, scalar_action
from .state import TTMP, Action, Memory, Region, Storage, Wave
from .statistics import Statistics
from .vector import vector_action

Triple = tuple[int, int, int]
LDS_LIMIT = 64 * 1024
DYNAMIC_STACK = 16 * 1024


@dataclass(frozen=True)
class Pointer:
    """A byte of an allocation. Pointers with the same `storage` object share one allocation."""

    storage: Storage
    offset: int = 0


#: A `Pointer` or a `bytearray` is a buffer, changed in place; `bytes` are passed by value; an `int`
#: is the size of the LDS block that a `local` pointer argument gets.
Argument = Pointer | bytearray | bytes | int


@dataclass(frozen=True)
class Launch:
    #: The number of workgroups on each axis.
    grid: Triple
    workgroup: Triple
    dynamic_lds: int = 0
    #: Wave instructions after which the kernel counts as hung.
    max_instructions: int = 50_000_000


def _action(inst: Instruction) -> Action:
    if has_no_effect(inst):
        return lambda _: None
    if inst.encoding.startswith("SOP"):
        return scalar_action(inst)
    if "MMA" in inst.name or "MFMA" in inst.name:
        return matrix_action(inst)
    if inst.encoding.startswith("VOP"):
        return vector_action(inst)
    if inst.name.startswith(("S_", "DS_", "GLOBAL_", "FLAT_", "SCRATCH_", "BUFFER_")):
        return memory_action(inst)
    raise Unsupported("graphics instructions are not modelled")


def _check_shape(kernel: Kernel, launch: Launch) -> None:
    if min(*launch.grid, *launch.workgroup) < 1 or launch.dynamic_lds < 0:
        raise BadInput("grid and workgroup sizes must be positive, and the LDS size not negative")
    limit = kernel.metadata[".max_flat_workgroup_size"]
    if math.prod(launch.workgroup) > limit:
        raise BadInput(f"the kernel allows at most {limit} work-items in a workgroup")
    required = tuple(kernel.metadata.get(".reqd_workgroup_size", launch.workgroup))
    if required != launch.workgroup:
        raise BadInput(f"the kernel requires a workgroup of {required}")


class _Dispatch:
    def __init__(
        self, code: CodeObject, kernel: Kernel, launch: Launch, arguments: Sequence[Argument]
    ) -> None:
        self.target, self.kernel, self.launch = code.target, kernel, launch
        self.memory = Memory()
        self.allocations: dict[int, int] = {}
        self.visits: Counter[int] = Counter()
        self.image = bytearray()
        self.base = self.memory.map("the code object", self.image)
        self.image += code.image(self.base)
        self.lds_size = kernel.lds_size + launch.dynamic_lds
        has_stack = kernel.metadata.get(".uses_dynamic_stack")
        self.scratch_size = kernel.scratch_size + (DYNAMIC_STACK if has_stack else 0)
        self.user_registers = self._user_registers(self._kernel_arguments(arguments))
        if self.lds_size > LDS_LIMIT:
            raise BadInput(f"the launch needs {self.lds_size} bytes of LDS; {LDS_LIMIT} exist")
        self.program: dict[int, tuple[Action, int]] = {}
        self.executed = 0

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
                view = memoryview(argument.storage).cast("B")  # type: ignore[arg-type]
                self.allocations[id(argument.storage)] = self.memory.map(f"argument {index}", view)
            address = self.allocations[id(argument.storage)] + argument.offset
            return address.to_bytes(size, "little")
        if isinstance(argument, int) and kind == "dynamic_shared_pointer":
            start: int = self.lds_size + -self.lds_size % slot.get(".pointee_align", 16)
            self.lds_size = start + argument
            return start.to_bytes(size, "little")
        if isinstance(argument, bytes) and kind == "by_value" and len(argument) == size:
            return argument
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

    def _wave(self, group: Triple, index: int, lds: Region) -> Wave:
        kernel, (width, height, depth) = self.kernel, self.launch.workgroup
        wave = Wave(self.target, kernel.wave_size, self.memory, lds, self.scratch_size)
        wave.pc = self.base + kernel.entry
        wave.s[: len(self.user_registers)] = self.user_registers
        ids = [id for axis, id in enumerate(group) if kernel.resources2 >> 7 + axis & 1]
        first = kernel.resources2 >> 1 & 31
        wave.s[first : first + len(ids)] = ids
        if self.target.is_rdna4:
            wave.s[TTMP + 7 : TTMP + 10] = group[1] | group[2] << 16, index << 25, group[0]
        items = range(index * wave.size, min((index + 1) * wave.size, width * height * depth))
        for lane, item in enumerate(items):
            wave.v[0][lane] = (
                item % width | item // width % height << 10 | item // width // height << 20
            )
        wave.exec = (1 << len(items)) - 1
        return wave

    def _decode(self, pc: int) -> Instruction:
        if not 0 <= pc - self.base < len(self.image):
            raise Fault("execution left the code object")
        return decode(self.target, bytes(self.image[pc - self.base : pc - self.base + 16]))

    def _advance(self, wave: Wave) -> None:
        """Runs a wave to its next barrier or its end."""
        wave.waiting = False
        while not wave.waiting:
            if wave.pc not in self.program:
                inst = self._decode(wave.pc)
                self.program[wave.pc] = _action(inst), inst.size
            self.executed += 1
            if self.executed > self.launch.max_instructions:
                raise Fault(f"still running after {self.launch.max_instructions} instructions")
            action, size = self.program[wave.pc]
            self.visits[wave.pc] += 1
            action(wave)
            wave.pc += size

    def run_workgroup(self, group: Triple) -> None:
        lds = Region.poisoned("LDS", self.lds_size)
        count = math.ceil(math.prod(self.launch.workgroup) / self.kernel.wave_size)
        waves = {index: self._wave(group, index, lds) for index in range(count)}
        while waves := {index: wave for index, wave in waves.items() if not wave.ended}:
            for index, wave in waves.items():
                try:
                    self._advance(wave)
                except EmulatorError as error:
                    where = f"{self._describe(wave.pc)}, workgroup {group}, wave {index}"
                    raise type(error)(f"{where}: {error}") from None

    def _describe(self, pc: int) -> str:
        try:
            name = self._decode(pc).name.lower()
        except EmulatorError:
            name = "instruction"
        return f"{name} at {pc - self.base:#x}"


def run(
    code: CodeObject, name: str | None, launch: Launch, arguments: Sequence[Argument]
) -> Statistics:
    """Runs a kernel to its end and returns what it executed."""
    kernel = code.kernel(name)
    _check_shape(kernel, launch)
    dispatch = _Dispatch(code, kernel, launch, arguments)
    for z, y, x in itertools.product(*map(range, reversed(launch.grid))):
        dispatch.run_workgroup((x, y, z))
    counts: Counter[str] = Counter()
    for pc, visits in dispatch.visits.items():
        counts[dispatch._decode(pc).name.lower()] += visits
    return Statistics(counts)
