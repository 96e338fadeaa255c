"""The lane machine that `native/` implements: its steps and its state.

The machine knows no instruction set. An instruction is translated, when it is first reached, into
steps that work on rows of 64-bit values, one value for each lane.
"""

import ctypes
from array import array
from collections.abc import Sequence
from enum import IntEnum, auto
from itertools import chain


class Op(IntEnum):
    """A step is `(op, row, arguments...)`. The comments name the arguments."""

    #: The rest of the instruction runs for lane 0 alone, active or not.
    ONCE = auto()
    #: value.
    CONSTANT = auto()
    SCC = auto()
    #: register, width.
    SCALAR = auto()
    #: register, width, `Indexed`.
    VECTOR = auto()
    #: lowest bit, width, whether it is signed.
    FIELD = auto()
    #: the bits to keep, the bits to flip.
    BITS = auto()
    #: width of a half, the bit where the new low half starts, the same for the high half.
    HALVES = auto()
    #: another row.
    ADD = auto()
    #: value to add.
    OFFSET = auto()
    #: whether inactive lanes can be read, whether a lane without a source gets zero instead of
    #: dropping out, and the source of each of 64 lanes.
    ROUTE = auto()
    #: row of byte addresses, lanes in a group, whether lanes send instead of fetch.
    PERMUTE = auto()
    #: routine, its constants. The row and the next four are S0, S1, S2, D0 and VCC.
    CALL = auto()
    #: register, width, `Indexed`, the bits of the register to keep, left shift.
    WRITE_VECTOR = auto()
    #: Collects bit i of each lane i in lane 0.
    GATHER_BITS = auto()
    #: register, width.
    WRITE_SCALAR = auto()
    #: `Space`, bytes, whether it is a store. Replaces addresses by the host's.
    LOCATE = auto()
    #: first register of the resource, bytes, whether it is a store.
    LOCATE_IN_BUFFER = auto()
    #: register, words.
    LOAD_WORDS = auto()
    STORE_WORDS = auto()
    #: 1 or 2 bytes. Replaces host addresses by what is there.
    LOAD_PART = auto()
    #: register, bytes, lowest bit.
    STORE_PART = auto()
    #: bytes, routine, its constants. Rows 0 and 1 are the data; the row gets the old values.
    ATOMIC = auto()
    #: register, bytes, whether it is signed.
    LOAD_SCALAR = auto()
    #: the `Product` of matrix.c.
    MULTIPLY = auto()
    #: whether the first source is indexed, whether the destination is.
    SET_INDEXING = auto()
    #: `Status`.
    STOP = auto()


class Status(IntEnum):
    RUNNING = 0
    UNTRANSLATED = auto()
    BARRIER = auto()
    ENDED = auto()
    STRAY = auto()
    TRAPPED = auto()
    LEFT_CODE = auto()
    OUT_OF_TIME = auto()
    PARTIAL_WAVE = auto()
    NOT_REPEATED = auto()
    STRIDED_BUFFER = auto()
    TRACE_FULL = auto()


class Space(IntEnum):
    """Negative, to differ from the index of a region."""

    GLOBAL = -1
    FLAT = -2
    LDS = -3
    SCRATCH = -4


class Indexed(IntEnum):
    NO = 0
    SOURCE = auto()
    DESTINATION = auto()


class Format(IntEnum):
    F32 = auto()
    F16 = auto()
    BF16 = auto()
    #: OCP E4M3 and E5M2.
    FP8 = auto()
    BF8 = auto()
    SIGNED = auto()
    UNSIGNED = auto()


Step = tuple[int, ...]

VCC, TTMP, EXEC = 106, 108, 126
#: Accumulation registers follow the 256 ordinary vector registers.
ACCUMULATORS = 256
#: The high words of the flat addresses that mean LDS and scratch.
SHARED_APERTURE, PRIVATE_APERTURE = 0x1000, 0x2000
#: Regions of global memory lie far apart, so that a stray access is blamed on the right one. Each
#: starts just below a multiple of 2^32, to expose a lost carry.
FIRST_REGION, REGION_BITS, REGION_START = 0x400, 36, (1 << 35) - 256
#: In a route: the lane has no source; the lane is left alone.
NO_SOURCE, NOT_WRITTEN = -1, -2
#: Five rows for each half of a dual-issue instruction.
ROW_COUNT = 10
#: The machine stops once a trace has this many words. One instruction adds fewer than the slack.
TRACE_WORDS, TRACE_SLACK = 1 << 18, 1 << 10
#: The tags of a trace's records.
TRACED_ACCESS, TRACED_WAVE = 2 << 30, 3 << 30


def constants_header() -> str:
    """The definitions above, in C."""
    names = "SHARED_APERTURE PRIVATE_APERTURE FIRST_REGION REGION_BITS REGION_START NOT_WRITTEN"
    names += " ROW_COUNT TRACE_WORDS TRACED_ACCESS"
    lines = [f"#define {name} ({globals()[name]}LL)" for name in names.split()]
    for enum in (Op, Status, Space, Indexed, Format):
        cases = (f"{enum.__name__.upper()}_{case.name} = {case.value}" for case in enum)
        lines.append(f"enum {enum.__name__} {{ {', '.join(cases)} }};")
    return "\n".join(lines) + "\n"


def words(values: Sequence[int]) -> "array[int]":
    return array("Q", [value & 0xFFFF_FFFF_FFFF_FFFF for value in values])


def assemble(size: int, steps: Sequence[Step]) -> "array[int]":
    """An instruction as the machine reads it. `size` is added to the program counter after it."""
    encoded = ((step[0], step[1], len(step) - 2, *step[2:]) for step in steps)
    return words([size, len(steps), *chain.from_iterable(encoded)])


def address_of(values: "array[int]") -> int:
    return values.buffer_info()[0]


class Region(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("size", ctypes.c_uint64)]


class Wave(ctypes.Structure):
    _fields_ = [
        ("s", ctypes.c_uint32 * 128),
        *((name, ctypes.c_uint64) for name in ("pc", "scc", "size", "m0")),
        *((name, ctypes.c_uint64) for name in ("ieee_mode", "clamps_nan")),
        ("indexing", ctypes.c_uint64 * 3),
        ("lds", Region),
        ("scratch", Region),
        ("v", ctypes.c_uint32 * 64 * 512),
    ]


class Machine(ctypes.Structure):
    _fields_ = [
        ("program", ctypes.c_void_p),
        ("visits", ctypes.c_void_p),
        *((name, ctypes.c_uint64) for name in ("code_address", "code_words", "budget")),
        ("regions", ctypes.POINTER(Region)),
        ("region_count", ctypes.c_uint64),
        *((f"fault_{name}", ctypes.c_int64) for name in ("region", "offset", "size", "is_store")),
        ("trace", ctypes.c_void_p),
        ("patterns", ctypes.c_void_p),
        ("trace_length", ctypes.c_uint64),
    ]
