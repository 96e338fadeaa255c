"""Runs chosen workgroups of a launch, and writes down what each wave did, for the timing model.

A trace is little-endian words of 32 bits. Two words, the low one first, make a wide value. It
starts with the number of arguments and the wide address of each, or 0 for a value. Records follow:

- `TRACED_WAVE | group << 8 | wave`: what follows is of this wave, of this one of the chosen groups.
- Below `TRACED_ACCESS`: an instruction, as its address in the code object divided by 4.
- `TRACED_ACCESS | is_new << 16 | -space << 12 | is_store << 8 | bytes`, and the wide address of the
  first active lane: an access of the instruction before. With `is_new`, the wide mask of the active
  lanes follows, and the wide distance of each from the first. Without it, those are as at the last
  access of that instruction.
"""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

from .code_object import CodeObject
from .dispatch import Argument, Dispatch, Launch, Pointer, Triple
from .machine import TRACE_SLACK, TRACE_WORDS, TRACED_WAVE, Status, Wave, address_of, words


@dataclass(frozen=True)
class Probe:
    """The start of some waves. Each runs alone, past its barriers, and a fault only ends it."""

    waves: Sequence[int]
    instructions: int


class _Traced(Dispatch):
    def start(self, arguments: Sequence[Argument], file: BinaryIO) -> None:
        self.file, self.group = file, 0
        self.records = array("I", [0]) * (TRACE_WORDS + TRACE_SLACK)
        self.patterns = words([0]) * self.machine.code_words
        self.machine.trace = address_of(self.records)
        self.machine.patterns = address_of(self.patterns)
        addresses = [
            self.allocations[id(each.storage)] + each.offset if isinstance(each, Pointer) else 0
            for each in arguments
        ]
        file.write(array("I", [len(arguments)]).tobytes() + words(addresses).tobytes())

    def flush(self) -> None:
        self.file.write(memoryview(self.records)[: self.machine.trace_length])
        self.machine.trace_length = 0

    def _execute(self, wave: Wave, index: int) -> Status:
        if self.machine.trace_length >= TRACE_WORDS:
            self.flush()
        self.records[self.machine.trace_length] = TRACED_WAVE | self.group << 8 | index
        self.machine.trace_length += 1
        while (status := super()._execute(wave, index)) == Status.TRACE_FULL:
            self.flush()
        return status

    def probe(self, group: Triple, probe: Probe) -> None:
        for index in probe.waves:
            wave, self.machine.budget = self._wave(group, index), probe.instructions
            while self._execute(wave, index) == Status.BARRIER:
                pass


def trace(
    kernel: tuple[CodeObject, str],
    launch: Launch,
    arguments: Sequence[Argument],
    chosen: tuple[Sequence[Triple], Probe | None],
    file: BinaryIO,
) -> None:
    """Traces the chosen workgroups in order: the whole of each, or what the probe says."""
    (code, name), (groups, probe) = kernel, chosen
    dispatch = _Traced(code, code.kernel(name), launch, arguments)
    dispatch.start(arguments, file)
    for number, group in enumerate(groups):
        dispatch.group = number
        if probe:
            dispatch.probe(group, probe)
        else:
            dispatch.run_workgroup(group)
    dispatch.flush()
