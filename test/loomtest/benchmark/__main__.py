"""Compares our generated code and compile time with upstream's, on the kernels of the corpus,
and with HIP's and Triton's, on six classic kernels.

Instructions are counted in the code object and on the emulator, and times are the timing model's
estimates; nothing runs on a GPU.
The output is Markdown. docs/performance.md explains each figure.
"""

import argparse
import re
import sys
from pathlib import Path

from .. import corpus
from ..classic import PROBLEMS
from ..tools import DEFAULT_TARGET
from . import dominant, families, real, rivals
from .code import PROCESSORS
from .dominant import MODELED


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help="the kernels to measure")
    add("--kernels", type=Path, default=corpus.MANIFEST, metavar="FILE", help="another list")
    add("--suite", choices=("all", "corpus", "time", "gemms", "classic"), default="all")
    add("--tuned", action="store_true", help="adds estimates with the choices of loom-tune")
    add("--triton", type=Path, metavar="PYTHON", help="a Python that has Triton installed")
    add("--target", default=DEFAULT_TARGET, choices=PROCESSORS)
    add("--repeat", type=int, default=5, help="timed compiles of each kernel; 0 for none")
    add("--no-execute", dest="execute", action="store_false", help="leaves out the emulator")
    add("--static", action="store_true", help="the quickest: --repeat=0 --no-execute")
    add("--summary", action="store_true", help="leaves out the row of each kernel")
    add("--details", action="store_true", help="adds access widths and stage times by kernel")
    add("--flag", action="append", default=[], help="passed on to loom-compile")
    add("--keep", type=Path, metavar="FOLDER", help="saves the assembly of both sides")
    add("--json", type=Path, metavar="FILE", help="saves every figure of the corpus")
    options = parser.parse_args()
    if options.static:
        options.repeat, options.execute = 0, False
    has_corpus = options.suite in ("all", "corpus") and corpus.kernels(
        options.only, options.kernels
    )
    # The classic kernels are written for the matrix instructions and the waves of gfx11.
    has_classic = options.suite in ("all", "classic") and options.target.startswith("gfx11")
    has_classic = has_classic and any(re.search(options.only, name) for name in PROBLEMS)
    is_usual = options.execute and options.kernels == corpus.MANIFEST and options.target in MODELED
    has_time = options.suite == "time" or (options.suite == "all" and is_usual)
    has_time = has_time and dominant.selected(options.only)
    if has_time and options.target not in MODELED:
        parser.error(f"the timing model has {', '.join(MODELED)}")
    has_gemms = options.suite in ("all", "gemms") and families.selected(options.only)
    if not (has_corpus or has_time or has_gemms or has_classic):
        parser.error("no kernel is selected")
    succeeded = real.measure(options) if has_corpus else True
    if has_time:
        print()
        dominant.measure(options)
    if has_gemms:
        print()
        families.measure(options)
    if has_classic:
        print()
        rivals.measure(options)
    return int(not succeeded)


if __name__ == "__main__":
    sys.exit(main())
