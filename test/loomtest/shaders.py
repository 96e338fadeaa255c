"""Compiles each kernel of the corpus to SPIR-V, which `spirv-val` must accept, and has Mesa's RADV
compile that for an AMD processor, with no GPU.

Exit status 1 if a kernel that has no machine instruction fails, or if RADV spills vector registers
where our own code for the processor does not.
"""

import argparse
import os
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from . import corpus, portable
from .devices import Kernel
from .program import Program
from .tools import ToolError, compile_ours, scratch_folder
from .vulkan_host import Host

#: What RADV calls each processor. Mesa 22 has the first name, and later ones the second.
FAMILIES = {"gfx1100": ("gfx1100", "navi31"), "gfx1151": ("gfx1151",)}
#: Such a device has no memory, so our runtime does not open it to learn its facts.
RDNA3 = portable.PLAIN + "+subgroup32+subgroup64+shared64k+fma16+fma32+fma64+f64+dot"
RDNA3 += "+denorm16+denorm32+denorm64"
EXTENDED = {
    "VK_EXT_shader_atomic_float": "+atomicadd",
    "VK_KHR_workgroup_memory_explicit_layout": "+layout",
    "VK_KHR_shader_maximal_reconvergence": "+reconvergence",
    "VK_KHR_cooperative_matrix": "+mma16x16x16-f16-f32+mma16x16x16-f16-f16+mma16x16x16-i8-i32",
}
ACCEPTED = "accepted"


def radv(folder: Path, processor: str, prefix: Path = portable.SYSTEM) -> tuple[Host, str]:
    """A host for which RADV pretends to have the processor, and the target that fits it."""
    settings = portable.driver(prefix, "radeon")
    if prefix != portable.SYSTEM:
        settings["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, prefix.glob("lib/*-linux-gnu")))
    for family in FAMILIES[processor]:
        host = Host(folder, settings | {"RADV_FORCE_FAMILY": family})
        with suppress(ToolError):
            return host, RDNA3 + "".join(EXTENDED.get(it, "") for it in host.extensions())
    raise SystemExit(f"the RADV in {prefix} does not know {processor}")


def verdict(program: Program, host: Host, target: str, processor: str) -> str:
    """What becomes of a kernel. It raises if a tool fails in any other way."""
    try:
        portable.validate(portable.compile_spirv(program))
    except ToolError as error:
        # A template may have only providers that are written in an AMD processor's instructions.
        if "low." in "".join(program.texts()) and re.search(
            r"error: .*(machine instruction|every provider of)", error.stderr
        ):
            return "refused for its machine instructions"
        raise
    module = portable.compile_spirv(program, target)
    portable.validate(module)
    entry = re.search(rb"iree\.vulkan\.bda\.v1\[(.*?)\]", module)
    assert entry
    figures = host.statistics(module, entry[1].decode())
    if not figures["Spilled VGPRs"]:
        return ACCEPTED
    own = Kernel(compile_ours(program, processor, "--retarget")).metadata[".vgpr_spill_count"]
    return "spills on both sides" if own else f"FAILED: RADV spills {figures['Spilled VGPRs']}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check spirv", description=__doc__)
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help="the kernels to compile")
    add("--processor", choices=FAMILIES, default="gfx1100")
    add("--mesa", type=Path, default=portable.SYSTEM, metavar="PREFIX", help="where RADV is")
    add("--jobs", type=int, default=1)
    options = parser.parse_args()
    programs = corpus.kernels(options.only) | corpus.rejected_by_peer(options.only)
    tally = Counter[str]()
    with scratch_folder() as folder, ThreadPoolExecutor(options.jobs) as pool:
        host, target = radv(folder, options.processor, options.mesa)

        def judge(program: Program) -> str:
            try:
                return verdict(program, host, target, options.processor)
            except ToolError as error:
                return f"FAILED: {error}"

        for name, outcome in zip(programs, pool.map(judge, programs.values()), strict=True):
            if outcome != ACCEPTED:
                print(f"{name}: {outcome}", flush=True)
            tally[outcome.partition(":")[0]] += 1
    print(f"{target}: " + ", ".join(f"{count} {outcome}" for outcome, count in tally.items()))
    return int(not tally or "FAILED" in tally)


if __name__ == "__main__":
    sys.exit(main())
