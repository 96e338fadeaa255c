"""Compares the timing model's estimates with times that others have measured and published, and the
tuner's choice with a published sweep. The output is Markdown. It fails if a goal is missed."""

import argparse
import itertools
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

from ..benchmark.tables import print_table
from ..estimates import Estimate
from ..tools import ROOT
from . import fit, published, sgemm, sweep

MOST_FITTED, MOST_MEDIAN_ERROR, FEWEST_IN_ORDER = 3, 0.15, 26
PARTS = ("sgemm", "singles", "pairs", "sweep")


def _goal(holds: bool, text: str) -> bool:
    print(f"- {'Holds' if holds else 'MISSED'}: {text}\n", flush=True)
    return holds


def _times(title: str, times: list[tuple[str, float, Estimate]]) -> list[float]:
    """Prints the table, and returns the errors."""
    rows, errors = [], []
    for name, measured, estimate in times:
        errors.append(estimate.ms / measured - 1)
        low, high = (estimate.details[key] / 1e6 for key in ("low_ns", "high_ns"))
        figures = [f"{measured:.4g}", f"{estimate.ms:.4g}", f"{errors[-1]:+.0%}"]
        rows.append([name, *figures, "yes" if low <= measured <= high else "no"])
        rows[-1].append(estimate.details["bound"])
    print_table([title, "measured, ms", "estimate", "error", "in its range", "bound"], rows)
    return [abs(error) for error in errors]


def _series(folder: Path, errors: list[float]) -> bool:
    times = [
        (f"{number}, {kernel.title}", kernel.measured_ms, sgemm.estimate_in(folder, kernel))
        for number, kernel in enumerate(sgemm.SERIES, 1)
    ]
    errors += _times("SGEMM, gfx1100", times)
    pairs = list(itertools.combinations(times, 2))
    wrong = [f"{a[0][0]} and {b[0][0]}" for a, b in pairs if (a[1] > b[1]) != (a[2].ms > b[2].ms)]
    right, fitted = len(pairs) - len(wrong), times[0][2].fitted
    order = f"{right} of {len(pairs)} pairs are in order. Not: {', '.join(wrong) or 'none'}."
    is_frugal = _goal(len(fitted) <= MOST_FITTED, f"the fitted figures are {fitted}.")
    return _goal(right >= FEWEST_IN_ORDER, order) and is_frugal


def _singles(errors: list[float]) -> bool:
    singles = published.singles()
    times = [(title, ms, launch.estimate(peer=True)) for title, launch, ms in singles]
    unseen = _times("Loom, gfx1151", times)
    errors += unseen
    text = f"the median error of {len(errors)} times is {median(errors):.1%}"
    text += f", and of the {len(unseen)} that the fit did not see {median(unseen):.1%}."
    return _goal(median(errors) <= MOST_MEDIAN_ERROR, text)


def _pairs() -> bool:
    rows, right, count = [], 0, 0
    for title, sizes, measured in published.pairs():
        gains = []
        for size, (before, after) in sizes.items():
            gain, *ends = before.estimate(peer=True).ratios(after.estimate(peer=True))
            at_ends = " and ".join(f"{end:.2f}" for end in ends)
            rows.append([f"{title}, {size}", measured, f"{gain:.2f}", at_ends])
            gains.append(gain)
        right, count = right + (min(gains) > 1), count + 1
    print_table(["Change, gfx1151", "measured gain", "estimate", "at both ends"], rows)
    return _goal(right == count, f"{right} of {count} pairs go the right way.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check timing", description=__doc__)
    add = parser.add_argument
    add("--sgemm", type=Path, default=ROOT / ".cache/fp32_sgemm_amd", metavar="FOLDER")
    add("--only", choices=PARTS, action="append", help="a part to run (repeatable)")
    add("--fit", action="store_true", help="fits the figures on the SGEMMs, and does nothing else")
    options = parser.parse_args()
    parts, errors = options.only or PARTS, list[float]()
    if (options.fit or "sgemm" in parts) and not sgemm.is_in(options.sgemm):
        wanted = f"{sgemm.REPOSITORY} (GitHub) at commit {sgemm.COMMIT}"
        parser.error(f"{options.sgemm} must be a checkout of {wanted}; or choose parts with --only")
    if options.fit:
        return int(not fit.run(options.sgemm))
    checks: dict[str, Callable[[], bool]] = {
        "sgemm": lambda: _series(options.sgemm, errors),
        "singles": lambda: _singles(errors),
        "pairs": _pairs,
        "sweep": lambda: _goal(*sweep.run()),
    }
    held = [check() for name, check in checks.items() if name in parts]
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
