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
from pathlib import Path

from . import corpus, portable
from .devices import Kernel
from .program import Program
from .tools import ToolError, compile_ours, scratch_folder
from .vulkan_host import Host, target_of

#: What RADV calls each processor. Mesa 22 has the first name, and later ones the second.
FAMILIES = {"gfx1100": ("gfx1100", "navi31"), "gfx1151": ("gfx1151",)}
ACCEPTED = "accepted"


def radv(processor: str, prefix: Path = portable.SYSTEM) -> dict[str, str]:
    """The settings under which RADV pretends to have the processor."""
    settings = portable.driver(prefix, "radeon")
    if prefix != portable.SYSTEM:
        settings["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, prefix.glob("lib/*-linux-gnu")))
    for family in FAMILIES[processor]:
        try:
            target_of(settings | {"RADV_FORCE_FAMILY": family})
        except (AssertionError, ToolError):
            continue
        return settings | {"RADV_FORCE_FAMILY": family}
    raise SystemExit(f"the RADV in {prefix} does not know {processor}")


def verdict(program: Program, host: Host, target: str, processor: str) -> str:
    """What becomes of a kernel. It raises if a tool fails in any other way."""
    try:
        portable.validate(portable.compile_spirv(program))
    except ToolError as error:
        if re.search(r"error: .*machine instruction", error.stderr):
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
    settings, tally = radv(options.processor, options.mesa), Counter[str]()
    target = target_of(settings)
    with scratch_folder() as folder, ThreadPoolExecutor(options.jobs) as pool:
        host = Host(folder, settings)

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
