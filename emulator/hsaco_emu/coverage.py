"""Which instructions a code object holds. `Statistics.forms` has those that a launch executed.

An instruction is named by its mnemonic and encoding, such as `v_add_f32 VOP2+DPP16`.
"""

from collections import defaultdict

from .code_object import CodeObject
from .isa import LONGEST_INSTRUCTION, Target, decode

#: By target and encoding. No encoding is the start of another.
_decoded: defaultdict[Target, dict[bytes, tuple[str, ...]]] = defaultdict(dict)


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
