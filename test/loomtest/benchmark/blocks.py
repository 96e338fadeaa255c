"""Prints the compile time of very long blocks, beside upstream's and at a tenth of the size."""

import argparse
import json

from ..long_blocks import crowd, products
from ..program import Program
from ..tools import DEFAULT_TARGET, compile_ours, run_peer, scratch_folder
from .tables import print_table

#: Each kind of input, and its sizes. Upstream compiles the second.
KINDS = {
    "Unrolled matrix ops": (products, (102, 1024, 10240)),
    "Ops with many live values": (crowd, (200, 2000, 20000)),
}


def ours(program: Program, target: str, repeat: int) -> float:
    with scratch_folder() as folder:
        compile_ours(program, target, f"--timings={folder / 'ms'}", f"--repeat={repeat}")
        return float(json.loads((folder / "ms").read_text())["warm_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=3, help="compiles of each input")
    parser.add_argument("--largest", action="store_true", help="also ten times the size")
    options = parser.parse_args()
    rows = []
    for name, (write, sizes) in KINDS.items():
        smaller = None
        for size in sizes if options.largest else sizes[:2]:
            time = ours(write(size), DEFAULT_TARGET, options.repeat)
            row = [name, f"{size:,}", f"{time:,.0f}", f"{time / smaller:.1f}" if smaller else ""]
            if size == sizes[1]:
                flag = f"--repeat={options.repeat}"
                peer = json.loads(run_peer("compile", write(size), DEFAULT_TARGET, flag)[1])
                row += [f"{peer['warm_ms']:,.0f}", f"{time / peer['warm_ms']:.1f}"]
            rows.append([*row, "", ""][:6])
            smaller = time
    print_table(["Input", "Count", "ms", "Over a tenth of it", "Upstream, ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
