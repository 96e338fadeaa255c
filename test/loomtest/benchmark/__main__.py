"""Compares our generated code and compile time with upstream's, on the kernels of the corpus.

Instructions are counted in the code object and on the emulator; nothing runs on a GPU.
The output is Markdown. docs/performance.md explains each figure.
"""

import argparse
import sys
from pathlib import Path

from ..tools import DEFAULT_TARGET
from . import real
from .code import PROCESSORS


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help="the kernels to measure")
    add("--target", default=DEFAULT_TARGET, choices=PROCESSORS)
    add("--repeat", type=int, default=5, help="timed compiles of each kernel; 0 for none")
    add("--no-execute", dest="execute", action="store_false", help="leaves out the emulator")
    add("--static", action="store_true", help="the quickest: --repeat=0 --no-execute")
    add("--summary", action="store_true", help="leaves out the row of each kernel")
    add("--details", action="store_true", help="adds access widths and stage times by kernel")
    add("--flag", action="append", default=[], help="passed on to loom-compile")
    add("--keep", type=Path, metavar="FOLDER", help="saves the assembly of both sides")
    add("--json", type=Path, metavar="FILE", help="saves every figure")
    options = parser.parse_args()
    if options.static:
        options.repeat, options.execute = 0, False
    return int(not real.measure(options))


if __name__ == "__main__":
    sys.exit(main())
