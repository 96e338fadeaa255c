"""Which instructions a code object holds, and which ones launches have executed.

An instruction is named by its mnemonic and encoding, such as `v_add_f32 VOP2+DPP16`.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from .code_object import CodeObject
from .isa import LONGEST_INSTRUCTION, Target, decode

#: The environment variable that names the file to which launches add what they execute.
RECORD = "HSACO_EMU_RECORD"

_recorded: set[tuple[str, str, str]] = set()
#: By target and encoding. No encoding is the start of another.
_decoded: defaultdict[Target, dict[bytes, tuple[str, ...]]] = defaultdict(dict)


def record(processor: str, forms: Iterable[str]) -> None:
    """Appends a line for each instruction that this process has not yet written there."""
    if file := os.environ.get(RECORD):
        new = sorted({(file, processor, form) for form in forms} - _recorded)
        _recorded.update(new)
        # One unbuffered write, so that the lines of several processes do not mix.
        with Path(file).open("ab", buffering=0) as lines:
            lines.write("".join(f"{processor} {form}\n" for *_, form in new).encode())


def read_record(file: Path) -> dict[str, set[str]]:
    """By processor."""
    forms = defaultdict(set)
    for line in file.read_text().splitlines():
        processor, _, form = line.partition(" ")
        forms[processor].add(form)
    return forms


def _first_instruction(target: Target, code: bytes) -> tuple[int, tuple[str, ...]]:
    known = _decoded[target]
    for size in range(4, LONGEST_INSTRUCTION + 1, 4):
        if forms := known.get(code[:size]):
            return size, forms
    # Neither the size of an instruction nor its name depends on that of the wave.
    inst = decode(target, 64, code)
    return inst.size, known.setdefault(code[: inst.size], inst.forms)


def forms_in(code: CodeObject) -> set[str]:
    """Every instruction of the code object, whether or not a launch would reach it."""
    found: set[str] = set()
    for section in code.code_sections():
        at = 0
        while at < len(section):
            size, forms = _first_instruction(code.target, section[at : at + LONGEST_INSTRUCTION])
            found.update(forms)
            at += size
    return found
