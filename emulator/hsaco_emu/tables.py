"""One instruction set family as plain data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Operand:
    format: str
    width: int
    kind: str


@dataclass(frozen=True)
class Layout:
    """An encoding: the words `w` with `w & fixed_bits == fixed_value`."""

    name: str
    size: int
    fixed_bits: int
    fixed_value: int
    #: Name, lowest bit and mask.
    fields: tuple[tuple[str, int, int], ...]
    #: For each opcode field, the name of each of its values.
    opcodes: dict[str, dict[int, str]]


@dataclass(frozen=True)
class Routine:
    """An instruction's pseudocode, and the function of the native library that it became."""

    text: str
    symbol: str
    assigns: frozenset[str]
    reads: frozenset[str]


@dataclass(frozen=True)
class Tables:
    layouts: dict[str, Layout]
    #: The layouts that an instruction can start with, the most specific first.
    encodings: list[Layout]
    operands: dict[str, dict[str, Operand]]
    #: By name and clamp bit. A string is the reason why there is no routine.
    routines: dict[tuple[str, bool], Routine | str]
