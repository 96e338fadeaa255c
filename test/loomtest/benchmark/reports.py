"""What a compile report adds to the warm compile time of the corpus's kernels, in CPU time."""

import argparse
import json
from statistics import median

from .. import corpus
from ..program import Program
from ..tools import DEFAULT_TARGET, compile_ours, scratch_folder


def warm_ms(program: Program, mode: str, repeat: int) -> float:
    with scratch_folder() as folder:
        flags = f"--compile-report={mode}", f"--repeat={repeat}", f"--timings={folder / 'ms'}"
        compile_ours(program, DEFAULT_TARGET, *flags)
        return float(json.loads((folder / "ms").read_text())["warm_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark reports", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the kernels to measure")
    parser.add_argument("--repeat", type=int, default=3, help="timed compiles of each kernel")
    parser.add_argument("--mode", choices=("summary", "details"), default="summary")
    options = parser.parse_args()
    programs = corpus.kernels(options.only).values()
    if not programs:
        parser.error("no kernel is selected")
    # The two of a kernel follow each other, so that a change in the machine's load meets both.
    pairs = [
        [warm_ms(program, mode, options.repeat) for mode in ("none", options.mode)]
        for program in programs
    ]
    plain, reported = map(sum, zip(*pairs, strict=True))
    print(f"{len(pairs)} kernels take {plain:.0f} ms, and {reported:.0f} ms with {options.mode}.")
    print(f"It adds {reported / plain - 1:.1%} in all,", end=" ")
    print(f"and {median(after / before for before, after in pairs) - 1:.1%} to the median kernel.")


if __name__ == "__main__":
    main()
