"""GEMMs of our own for the families that the corpus has no matrix kernel for, beside upstream's
code."""

import re
from argparse import Namespace
from typing import NamedTuple

from ..gemms import TILES, Gemm
from ..tools import LLVM, ToolError, compile_ours, compile_peer, execute, scratch_folder
from .code import COPY, in_loops, instructions
from .dominant import MODELED
from .tables import print_table

WAVES = {"gfx942": 64, "gfx950": 64, "gfx1201": 32}
GEMMS = {
    f"gemm_{processor}_{height}x{width}": Gemm(processor, wave, (height, width))
    for processor, wave in WAVES.items()
    for height, width in TILES
}


class Loop(NamedTuple):
    instructions: int
    #: Moves between vector registers, those to and from accumulator registers among them.
    copies: int
    #: With the accumulator registers.
    registers: int
    spills: int


def loop_of(hsaco: bytes) -> Loop:
    """The emulator, which reads the metadata for the other suites, does not load gfx950's code."""
    with scratch_folder() as folder:
        (folder / "code").write_bytes(hsaco)
        notes = execute(LLVM / "llvm-readelf", "--notes", folder / "code")
    counts = {key: int(number) for key, number in re.findall(r"\.(\w+)_count: +(\d+)", notes)}
    code = in_loops(instructions(hsaco))
    copies = sum(len(COPY.findall(each.text)) for each in code)
    return Loop(len(code), copies, counts["vgpr"], counts.get("vgpr_spill", 0))


def selected(pattern: str) -> dict[str, Gemm]:
    return {name: gemm for name, gemm in GEMMS.items() if re.search(pattern, name)}


def _row(name: str, gemm: Gemm, options: Namespace) -> list[str]:
    program, target = gemm.program(), gemm.processor
    sides = [loop_of(compile_ours(program, target, *options.flag))]
    is_timed = options.execute and target in MODELED
    times = [gemm.launch.estimate(*options.flag, target=target)] if is_timed else []
    try:
        sides.append(loop_of(compile_peer(program, target)))
        times += [gemm.launch.estimate(peer=True, target=target)] if is_timed else []
    except ToolError:
        name += " (upstream refuses it)"
    counts = ("/".join(map(str, each)) for each in zip(*sides, strict=True))
    return [name, *counts, "/".join(f"{1000 * it.ms:.0f}" for it in times)]


def measure(options: Namespace) -> None:
    print("Each is 4096 cubed, and named by the tile of a wave. A pair is ours/upstream's.\n")
    header = ["kernel", "loop instructions", "copies", "registers", "spills", "estimated us"]
    print_table(header, [_row(*each, options) for each in selected(options.only).items()])
