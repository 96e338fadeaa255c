"""Times `loom-tune` on 24 variants of a GEMM of 2048, two of which have a planted fault that makes
them the fastest. It fails if such a one is chosen."""

import argparse
import json
import os
import sys
import time

from ..tools import ROOT, execute, scratch_folder, tool
from .tables import print_table

GEMM = ROOT / "docs/examples/tune/gemm.loom"
SWEEPS = ["--sweep=gemm.mt=1,2,4", "--sweep=gemm.nt=1,2,4,8", "--sweep=gemm.unroll=1,2"]
#: With tiles of 4 by 4, the loop ends after its first step.
FAULT = """  %four = index.constant 4 : index
  %is_tall = index.cmp eq, %mt, %four : index
  %is_wide = index.cmp eq, %nt, %four : index
  %is_planted = scalar.andi %is_tall, %is_wide : i1
  %end = scf.select %is_planted, %c16, %k : index
  %sums = scf.for %kk = [%c0 to %end step"""


def with_fault() -> str:
    text = GEMM.read_text().replace("  %sums = scf.for %kk = [%c0 to %k step", FAULT)
    assert FAULT in text
    return text


def main() -> int:
    argparse.ArgumentParser(prog="scripts/benchmark tune", description=__doc__).parse_args()
    rows, is_sound = [], True
    with scratch_folder() as folder:
        (folder / "gemm.loom").write_text(with_fault())
        command = [str(folder / "gemm.loom"), *SWEEPS, "--case=@is_right", "--benchmark=@large"]
        command += ["--jobs=2", f"--state={folder / 'state'}", "--output=-"]
        searches = {"The sweep": ["--only-sweep"], "Then the compiler's choices": [], "Again": []}
        for title, flags in searches.items():
            start, before = time.monotonic(), os.times()
            result = json.loads(execute(tool("loom-tune"), *command, *flags))
            seconds, used = time.monotonic() - start, sum(os.times()[2:4]) - sum(before[2:4])
            variants = result["variants"]
            planted = [it for it in variants if it["config"]["gemm.mt"] == 4]
            planted = [it["state"] for it in planted if it["config"]["gemm.nt"] == 4]
            is_sound &= planted == ["dropped"] * 2
            counts = len(variants), result["resumed_count"], planted.count("dropped")
            rows.append([title, *map(str, counts), f"{seconds:.1f}", f"{used:.1f}"])
    print_table(["", "variants", "resumed", "faults dropped", "seconds", "CPU seconds"], rows)
    print(f"It chose {variants[0]['config']}.")
    return int(not is_sound)


if __name__ == "__main__":
    sys.exit(main())
