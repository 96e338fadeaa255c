"""Finds the fitted figures of the processor table. It sees the SGEMMs and nothing else."""

import itertools
import math
from pathlib import Path
from statistics import mean

from ..benchmark.tables import print_table
from . import sgemm

CLOCKS = (2.1, 2.2, 2.3, 2.4, 2.5)
FACTORS = (1.0, 1.1, 1.2, 1.3, 1.4)


def run(folder: Path) -> bool:
    """Tells whether the table has the figures with the least error."""
    errors: dict[tuple[float, float], list[float]] = {}
    for kernel in sgemm.SERIES:
        # The factor means nothing in CU mode.
        factors = {factor: 1.0 if kernel.is_in_cu_mode else factor for factor in FACTORS}
        points = sorted(set(itertools.product(CLOCKS, factors.values())))
        variations = [{"clock_ghz": clock, "wgp_lds_factor": factor} for clock, factor in points]
        estimate = sgemm.estimate_in(folder, kernel, variations)
        times = dict(zip(points, estimate.variations, strict=True))
        for clock, factor in itertools.product(CLOCKS, FACTORS):
            error = abs(math.log(times[clock, factors[factor]] / kernel.measured_ms))
            errors.setdefault((clock, factor), []).append(error)
    print("The mean absolute logarithm of estimated over measured time, by `wgp_lds_factor`.\n")
    print_table(
        ["clock_ghz", *map(str, FACTORS)],
        [[str(clock), *(f"{mean(errors[clock, it]):.3f}" for it in FACTORS)] for clock in CLOCKS],
    )
    clock, factor = min(errors, key=lambda point: mean(errors[point]))
    best = {"clock_ghz": clock, "wgp_lds_factor": factor}
    print(f"The best are {best}. The table has {estimate.fitted}.")
    return best == estimate.fitted
