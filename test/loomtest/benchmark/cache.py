"""Times the cache and `compile_all` on the kernels of the corpus, beside upstream's compiler.

It needs `cargo build --release --examples`. docs/performance.md explains each figure.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import median
from typing import Any

from .. import corpus
from ..program import Program
from ..tools import DEFAULT_TARGET, ToolError, run_peer, scratch_folder, tool


def requests(programs: Iterable[Program]) -> list[dict[str, Any]]:
    return [
        {"sources": list(map(str, each.sources)), "root": each.root, "config": each.config}
        for each in programs
    ]


def get_all(programs: Iterable[Program], workers: int, cache: Path | None = None) -> Any:
    """The figures of one new process that gets every kernel, with its wall and CPU time."""
    command = [str(tool("examples/measure_cache")), str(workers), *([str(cache)] if cache else [])]
    listed = json.dumps(requests(programs))
    cpu, start = _children_cpu(), time.perf_counter()
    result = subprocess.run(command, input=listed, capture_output=True, text=True)
    wall, cpu = time.perf_counter() - start, _children_cpu() - cpu
    if result.returncode:
        raise ToolError(result)
    return json.loads(result.stdout) | {"wall_ms": wall * 1e3, "cpu_ms": cpu * 1e3}


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark cache", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the kernels to measure")
    parser.add_argument("--repeat", type=int, default=9, help="processes that read the cache")
    options = parser.parse_args()
    programs = list(corpus.kernels(options.only).values())
    if not programs:
        parser.error("no kernel is selected")

    peer = (run_peer("compile", each, DEFAULT_TARGET, "--repeat=3")[1] for each in programs)
    upstream = sum(json.loads(printed)["warm_ms"] for printed in peer)
    cores = len(os.sched_getaffinity(0))
    batches = {n: get_all(programs, n) for n in (1, 2, 4, 8, 16) if n <= max(cores, 2)}
    with scratch_folder() as cache:
        filled = get_all(programs, cores, cache)
        hits = [get_all(programs, 1, cache) for _ in range(options.repeat)]

    print(f"{len(programs)} kernels, {cores} cores. Upstream compiles them in {upstream:.0f} ms.\n")
    print("| Getting them all | ms | Times as fast as upstream |\n|---|---|---|")
    for name, key in (
        ("From disk: the whole process, CPU time", "cpu_ms"),
        ("From disk: the whole process, wall time", "wall_ms"),
        ("From disk: once the process has started", "first_ms"),
        ("From memory", "again_ms"),
    ):
        taken = median(each[key] for each in hits)
        print(f"| {name} | {taken:.2f} | {upstream / taken:.0f} |")
    print("\n| `compile_all` workers | Wall ms | CPU ms | Speed-up |\n|---|---|---|---|")
    for workers, each in batches.items():
        gain = batches[1]["first_ms"] / each["first_ms"]
        print(f"| {workers} | {each['first_ms']:.0f} | {each['cpu_ms']:.0f} | {gain:.2f} |")

    if len({each["code_sha256"] for each in (*batches.values(), filled, *hits)}) > 1:
        sys.exit("the runs gave different code")
    if any(each["compiled"] for each in hits):
        sys.exit("a run missed the cache")
    return 0


if __name__ == "__main__":
    sys.exit(main())
