"""Compiles each kernel of the corpus to PTX, and assembles it with NVIDIA's `ptxas`.

A kernel that is pinned to an AMD target is retargeted, and may be refused. Exit status 1 if any
other kernel does not compile, or if `ptxas` objects.
"""

import argparse
import re
import sys
from collections import Counter

from . import corpus
from .program import Program
from .tools import ToolError, assemble, compile_ptx

TARGETS = ("sm_80", "sm_90")


def verdict(program: Program, target: str) -> str:
    """What becomes of a kernel. It raises if one that is not pinned fails, or if `ptxas` does."""
    try:
        ptx, outcome = compile_ptx(program, target), "assembled"
    except ToolError as error:
        # A template that only an AMD target has a provider for pins its callers too.
        if not re.search(r"--retarget|`target\(@\w+\)` is false", error.stderr):
            raise
        try:
            ptx, outcome = compile_ptx(program, target, "--retarget"), "retargeted, assembled"
        except ToolError as refusal:
            found = re.search(r"\.loom:\d+:\d+: error: (.*)", refusal.stderr)
            if refusal.status != 1 or not found:
                raise
            return "pinned, refused: " + re.sub(r"'@.*?'", "...", found[1])
    assemble(ptx)
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check ptx", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the kernels to assemble")
    parser.add_argument("--targets", default=",".join(TARGETS))
    options = parser.parse_args()
    tally: Counter[tuple[str, str]] = Counter()
    for name, program in (
        corpus.kernels(options.only) | corpus.rejected_by_peer(options.only)
    ).items():
        for target in options.targets.split(","):
            try:
                tally[target, verdict(program, target)] += 1
            except ToolError as error:
                print(f"{name} for {target}: {error}", flush=True)
                tally[target, "FAILED"] += 1
    for (target, outcome), count in sorted(tally.items()):
        print(f"{target}: {count} {outcome}")
    return int(not tally or any(outcome == "FAILED" for _, outcome in tally))


if __name__ == "__main__":
    sys.exit(main())
