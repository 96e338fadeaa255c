"""Compiles each kernel of the corpus with and without `-g`, and compares the instructions.

It fails if any differ, or if `llvm-dwarfdump --verify` or `ptxas` objects to the line tables.
"""

import argparse
import re
import sys
from collections import Counter

from . import corpus
from .program import Program
from .tools import LLVM, ToolError, assemble, execute, scratch_folder, tool

TARGETS = ("gfx1151", "gfx942", "sm_80", "cpu:x86-64-v3", "cpu:aarch64")
#: What a listing of PTX gains, and its comments.
NO_INSTRUCTION = re.compile(
    r"//.*|^\s*\.(loc|file|version)\b.*|^\$L__(tmp|func).*|^\s*\.section(?s:.*)", re.M
)


def instructions(program: Program, target: str, *flags: str) -> bytes | list[str]:
    """It raises if the code has line tables that are not valid."""
    with scratch_folder() as folder:
        code, text = folder / "code", folder / "text"
        options = [f"--target={target}", "--retarget", f"--output={code}", *flags]
        execute(tool("loom-compile"), *program.command_line(folder), *options)
        if target.startswith("sm_"):
            if flags:
                assemble(code.read_text())
            return NO_INSTRUCTION.sub("", code.read_text()).split()
        if flags:
            execute(LLVM / "llvm-dwarfdump", "--verify", code)
        execute(LLVM / "llvm-objcopy", f"--dump-section=.text={text}", code, folder / "copy")
        return text.read_bytes()


def verdict(program: Program, target: str) -> str:
    try:
        plain = instructions(program, target)
    except ToolError:
        return "refused without -g"
    return "same" if instructions(program, target, "-g") == plain else "DIFFERENT"


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check lines", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the kernels to compile")
    parser.add_argument("--targets", default=",".join(TARGETS))
    options = parser.parse_args()
    tally: Counter[tuple[str, str]] = Counter()
    for name, program in corpus.kernels(options.only).items():
        for target in options.targets.split(","):
            try:
                outcome, cause = verdict(program, target), ""
            except ToolError as error:
                outcome, cause = "FAILED", f": {error}"
            if outcome.isupper():
                print(f"{name} for {target}: {outcome}{cause}", flush=True)
            tally[target, outcome] += 1
    for (target, outcome), count in sorted(tally.items()):
        print(f"{target}: {count} {outcome}")
    return int(not tally or any(outcome.isupper() for _, outcome in tally))


if __name__ == "__main__":
    sys.exit(main())
