"""The code of a launch, translated into steps as it is reached."""

from array import array
from collections import Counter
from typing import NamedTuple

from .access import memory_steps
from .errors import Unsupported
from .isa import LONGEST_INSTRUCTION, Instruction, Target, decode
from .machine import Machine, Step, address_of, assemble
from .matrix import matrix_steps
from .scalar import has_no_effect, scalar_steps, sets_program_counter
from .statistics import Statistics
from .vector import vector_steps


class Translation(NamedTuple):
    mnemonic: str
    forms: tuple[str, ...]
    steps: "array[int]"


#: By target, wave size and encoding. No encoding is the start of another.
_translations: dict[tuple[Target, int], dict[bytes, Translation]] = {}


def _steps(inst: Instruction) -> list[Step]:
    if has_no_effect(inst):
        return []
    steps = _steps_by_kind(inst)
    inst.refuse_unread_fields()
    return steps


def _steps_by_kind(inst: Instruction) -> list[Step]:
    if inst.encoding.startswith("SOP"):
        return scalar_steps(inst)
    if "WMMA" in inst.name or "MFMA" in inst.name:
        return matrix_steps(inst)
    if inst.encoding.startswith("VOP"):
        return vector_steps(inst)
    if inst.name.startswith(("S_", "DS_", "GLOBAL_", "FLAT_", "SCRATCH_", "BUFFER_")):
        return memory_steps(inst)
    raise Unsupported("graphics instructions are not modelled")


class Program:
    def __init__(self, target: Target, wave_size: int, image: bytes) -> None:
        self._target, self._wave_size, self._image = target, wave_size, image
        self._known = _translations.setdefault((target, wave_size), {})
        self._steps, self._visits = (array("Q", [0]) * (len(image) // 4) for _ in range(2))
        self._reached: dict[int, Translation] = {}

    def attach(self, machine: Machine) -> None:
        machine.program, machine.visits = address_of(self._steps), address_of(self._visits)
        machine.code_words = len(self._steps)

    def _decode(self, offset: int) -> Instruction:
        code = self._image[offset : offset + LONGEST_INSTRUCTION]
        return decode(self._target, self._wave_size, code)

    def _translation(self, offset: int) -> Translation:
        for size in range(4, LONGEST_INSTRUCTION + 1, 4):
            if found := self._known.get(self._image[offset : offset + size]):
                return found
        inst = self._decode(offset)
        steps = assemble(0 if sets_program_counter(inst) else inst.size, _steps(inst))
        made = Translation(inst.name.lower(), inst.forms, steps)
        return self._known.setdefault(self._image[offset : offset + inst.size], made)

    def translate(self, offset: int) -> None:
        translation = self._reached[offset // 4] = self._translation(offset)
        self._steps[offset // 4] = address_of(translation.steps)

    def describe(self, offset: int) -> str:
        try:
            name = self._decode(offset).name.lower() if 0 <= offset < len(self._image) else "jump"
        except Unsupported:
            name = "instruction"
        return f"{name} at {offset:#x}"

    def statistics(self) -> Statistics:
        counts: Counter[str] = Counter()
        for word, translation in self._reached.items():
            counts[translation.mnemonic] += self._visits[word]
        forms = frozenset(form for each in self._reached.values() for form in each.forms)
        return Statistics(counts, len(self._reached), forms)
