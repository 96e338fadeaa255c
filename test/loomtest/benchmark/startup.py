"""Times whole processes of `loom-compile`, side by side with those of another build or release."""

import argparse
import statistics
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from loomtest import ROOT
from loomtest.tools import tool

EXAMPLES = ROOT / "docs/examples"
COMPILE = ["--target=gfx1151", "--output=out.hsaco"]
JOBS: dict[str, list[Path | str]] = {
    "--version": ["--version"],
    "a small kernel": [EXAMPLES / "axpy.loom", *COMPILE],
    "a small C++ kernel": [
        EXAMPLES / "cxx/activate.cpp",
        EXAMPLES / "cxx/activation.loom",
        *COMPILE,
    ],
}


def milliseconds(command: list[Path | str], folder: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark startup", description=__doc__)
    parser.add_argument("other", type=Path, help="the folder of the other build's tools")
    parser.add_argument("--repeat", type=int, default=50, help="runs of each, in turn")
    flags = parser.parse_args()
    tools = [tool("loom-compile"), flags.other.resolve() / "loom-compile"]
    print(f"{'median, by the clock':<22}{'this ms':>9}{'other ms':>10}{'ratio':>7}")
    with TemporaryDirectory() as folder:
        for name, words in JOBS.items():
            runs = [
                [milliseconds([it, *words], folder) for it in tools] for _ in range(flags.repeat)
            ]
            this, other = map(statistics.median, zip(*runs, strict=True))
            print(f"{name:<22}{this:>9.1f}{other:>10.1f}{this / other:>7.2f}")


if __name__ == "__main__":
    main()
