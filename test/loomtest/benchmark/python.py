"""Times a call of a small loaded kernel on `cpu`, in turns with a ufunc on the same arrays."""

import argparse
import sys
from timeit import Timer

import numpy as np

from loom_compiler import Module
from loomtest import ROOT

#: The most that a call may cost, in calls of the ufunc.
LIMIT = 5
CALLS = 5_000
#: With the calls that each makes. In the last, the launch region runs for each call.
STATEMENTS = {
    "add(x, y, y)": 1,
    "axpy[n](n, 1.0, x, y)": 1,
    "axpy[n](n, 1.0, x, y); axpy[m](n, 1.0, x, y)": 2,
}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark python", description=__doc__)
    parser.add_argument("--count", type=int, default=64, help="the elements of an array")
    parser.add_argument("--repeat", type=int, default=100, help="turns, of which the best counts")
    flags = parser.parse_args()
    count, axpy = flags.count, Module(ROOT / "docs/examples/axpy.loom").load(cache=False)
    x, y = np.ones(count, np.float32), np.zeros(count, np.float32)
    names = {"add": np.add, "axpy": axpy, "n": count, "m": count + 1, "x": x, "y": y}
    timers = [Timer(it, globals=names) for it in STATEMENTS]
    turns = [[it.timeit(CALLS) / CALLS for it in timers] for _ in range(flags.repeat)]
    # Each call has added 1 to the array itself, as far as an f32 can count.
    assert np.all(y == min(sum(STATEMENTS.values()) * flags.repeat * CALLS, 2**24))
    times = zip(zip(*turns, strict=True), STATEMENTS.values(), strict=True)
    best = [min(it) / calls for it, calls in times]
    for statement, seconds in zip(STATEMENTS, best, strict=True):
        print(f"{statement:<46}{seconds * 1e9:>7.0f} ns{seconds / best[0]:>6.1f}")
    if best[1] >= LIMIT * best[0]:
        sys.exit(f"a call costs more than {LIMIT} times the ufunc")


if __name__ == "__main__":
    main()
