"""What can be counted in a code object without running it. All compilers' are read alike."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from hsaco_emu import CodeObject
from hsaco_emu.statistics import kind_of

from ..tools import LLVM, execute, scratch_folder

LINE = re.compile(r"^\t(\S+) *(.*?) *// ([0-9A-F]+):((?: [0-9A-F]{8})+)", re.MULTILINE)
FULL_WAIT = re.compile(r"s_waitcnt .*(vm|lgkm)cnt\(0\)|s_wait_(load|ds|km)cnt\w* 0x0$")
COPY = re.compile(r"v_(?:dual_mov|mov|accvgpr_\w+?)_b\d+(?:_e32|_e64)? [av][^ ]*, [av][\d[]")
LOAD_WAIT = re.compile(r"vmcnt\((\d+)\)|s_wait_loadcnt (\w+)")


class Instruction(NamedTuple):
    address: int
    size: int
    mnemonic: str
    text: str


class Processor(NamedTuple):
    """What limits the waves on one SIMD, with four SIMDs sharing LDS and workgroup slots."""

    most_waves: int
    #: Counted for waves of 32 lanes.
    registers: int
    register_granule: int
    lds_bytes: int
    lds_granule: int
    barriers: int


PROCESSORS = {
    **dict.fromkeys(
        ("gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201"),
        Processor(16, 1536, 24, 131072, 1024, 32),
    ),
    **dict.fromkeys(("gfx1102", "gfx1103", "gfx1150"), Processor(16, 1024, 16, 131072, 1024, 32)),
    "gfx942": Processor(8, 1024, 16, 65536, 512, 16),
}


def modeled_waves(name: str, wave_size: int, workgroup: int, registers: int, lds: int) -> int:
    processor, halves, waves = PROCESSORS[name], wave_size // 32, math.ceil(workgroup / wave_size)
    granule = processor.register_granule // halves
    by_registers = (
        processor.registers // halves // granule // math.ceil(max(registers, 1) / granule)
    )
    # A workgroup is resident whole or not at all.
    groups = min(processor.most_waves, by_registers) * 4 // waves
    if waves > 1:
        groups = min(groups, processor.barriers)
    if lds:
        groups = min(groups, processor.lds_bytes // (lds + -lds % processor.lds_granule))
    return math.ceil(groups * waves / 4)


def in_whole_workgroups(waves: int, wave_size: int, workgroup: int) -> int:
    """A report counts the waves that registers allow, even those that make no whole workgroup."""
    group = math.ceil(workgroup / wave_size)
    return math.ceil(waves * 4 // group * group / 4)


def disassemble(hsaco: bytes) -> str:
    with scratch_folder() as folder:
        (folder / "code").write_bytes(hsaco)
        return execute(LLVM / "llvm-objdump", "--disassemble", folder / "code")


def instructions(hsaco: bytes) -> list[Instruction]:
    code = [
        Instruction(int(address, 16), len(words) // 9 * 4, mnemonic, f"{mnemonic} {operands}")
        for mnemonic, operands, address, words in LINE.findall(disassemble(hsaco))
    ]
    while code[-1].mnemonic in ("s_code_end", "s_nop"):
        code.pop()
    return code


def in_loops(code: list[Instruction]) -> list[Instruction]:
    """The instructions of the basic blocks that can reach themselves."""
    jumps = {
        each.address: each.address + 4 + 4 * ((int(each.text.split()[1]) ^ 0x8000) - 0x8000)
        for each in code
        if re.match("s_c?branch", each.mnemonic)
    }
    starts = {code[0].address, *jumps.values(), *(address + 4 for address in jumps)}
    blocks: dict[int, list[Instruction]] = {}
    for each in code:
        if each.address in starts:
            block = blocks[each.address] = []
        block.append(each)
    successors: dict[int, set[int]] = {}
    for start, (*_, last) in blocks.items():
        successors[start] = {jumps[last.address]} if last.address in jumps else set()
        if last.mnemonic not in ("s_branch", "s_endpgm"):
            successors[start].add(last.address + last.size)

    def is_on_cycle(start: int) -> bool:
        seen, open = set(), list(successors[start])
        while open and start not in seen:
            if (at := open.pop()) not in seen:
                seen.add(at)
                open += successors.get(at, ())
        return start in seen

    return [each for start, block in blocks.items() if is_on_cycle(start) for each in block]


def _width(mnemonic: str) -> int:
    if found := re.search(r"dwordx(\d+)|_[biuf](\d+)", mnemonic):
        bits = 32 * int(found[1]) if found[1] else int(found[2])
    else:
        bits = 8 if "byte" in mnemonic else 16 if "short" in mnemonic else 32
    return bits * (2 if re.search("2addr|(read|write)2", mnemonic) else 1)


def _overlapped(loops: list[Instruction]) -> int:
    """Matrix instructions issued while a global load is in flight, once a loop has turned."""
    pending = 0
    for _ in range(2):
        count = 0
        for each in loops:
            if re.match("(global|buffer|flat)_load", each.mnemonic):
                pending += 1
            elif wait := LOAD_WAIT.search(each.text):
                pending = min(pending, int(wait[1] or wait[2], 0))
            count += pending > 0 and kind_of(each.mnemonic) == "matrix"
    return count


@dataclass(frozen=True)
class Code:
    instructions: int
    bytes: int
    vgprs: int
    sgprs: int
    lds: int
    scratch: int
    spills: int
    waves: int
    loop_waits: int
    loop_copies: int
    overlapped: int
    #: The number of global, scalar-memory and LDS instructions, by kind and then by bits.
    memory: dict[str, dict[int, int]]


def inspect(hsaco: bytes, dynamic_lds: int = 0) -> Code:
    object, code = CodeObject(hsaco), instructions(hsaco)
    kernel, loops = object.kernel(None), in_loops(code)
    metadata, lds = kernel.metadata, kernel.lds_size + dynamic_lds
    memory: dict[str, Counter[int]] = {
        kind: Counter() for kind in ("global", "scalar_memory", "lds")
    }
    for each in code:
        if (
            re.search("load|store|read|write|atomic", each.mnemonic)
            and kind_of(each.mnemonic) in memory
        ):
            memory[kind_of(each.mnemonic)][_width(each.mnemonic)] += 1
    workgroup, vgprs = metadata[".max_flat_workgroup_size"], metadata[".vgpr_count"]
    return Code(
        instructions=len(code),
        bytes=sum(each.size for each in code),
        vgprs=vgprs,
        sgprs=metadata[".sgpr_count"],
        lds=lds,
        scratch=kernel.scratch_size,
        spills=metadata.get(".vgpr_spill_count", 0) + metadata.get(".sgpr_spill_count", 0),
        waves=modeled_waves(object.processor, kernel.wave_size, workgroup, vgprs, lds),
        loop_waits=sum(bool(FULL_WAIT.match(each.text)) for each in loops),
        loop_copies=sum(len(COPY.findall(each.text)) for each in loops),
        overlapped=_overlapped(loops),
        memory={kind: dict(sorted(widths.items())) for kind, widths in memory.items()},
    )
