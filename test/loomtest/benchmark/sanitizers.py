"""Prints what the sanitizers cost on one thread of the `cpu` device, over a plain run."""

import argparse
import json
from statistics import geometric_mean

from ..tools import ROOT, execute, tool

FOLDER = ROOT / "test/programs/benchmarks"
SETTINGS = ["none", "access,value,operation", "race"]


def fastest(sanitizer: str, iterations: int) -> dict[str, float]:
    """The nanoseconds of each benchmark's fastest dispatch, which other work has not disturbed."""
    sources = [FOLDER / "sanitizers.loom", *sorted((FOLDER / "cpu").glob("*.loom"))]
    timing = ["--measure=dispatch_complete", "--threads=1", "--input-ring-count=1"]
    timing += [f"--iterations={iterations}", f"--max-batches={iterations}", "--output-format=jsonl"]
    output = execute(tool("loom-benchmark"), *sources, *timing, f"--sanitizer={sanitizer}")
    rows = map(json.loads, output.splitlines())
    results = [row["benchmark_result"] for row in rows if "benchmark_result" in row]
    return {it["benchmark"]: it["measurement"]["operation_timing_ns"]["min"] for it in results}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=100, help="dispatches of each kernel")
    plain, *checked = (fastest(it, parser.parse_args().iterations) for it in SETTINGS)
    print(f"| Kernel | Plain, µs | {' | '.join(f'`{it}`' for it in SETTINGS[1:])} |")
    print("|---|--:|--:|--:|")
    for name, time in plain.items():
        ratios = " | ".join(f"{it[name] / time:.1f}" for it in checked)
        print(f"| {name.replace('_', ' ').capitalize()} | {time / 1000:.0f} | {ratios} |")
    means = (geometric_mean(it[name] / plain[name] for name in plain) for it in checked)
    print(f"| Geometric mean | | {' | '.join(f'{it:.1f}' for it in means)} |")


if __name__ == "__main__":
    main()
