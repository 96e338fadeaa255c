"""Times the classic kernels on lavapipe, beside the same kernels in GLSL.

One host launches both, in turns, and takes the least time by the device's timestamps.
"""

import argparse
import re

import numpy as np

from .. import portable
from ..classic import PROBLEMS, compile_glsl, in_loom
from ..tools import scratch_folder
from ..vulkan_host import Host, target_of
from .tables import print_table

ROUNDS, RUNS = 5, 200


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark vulkan", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the kernels to measure")
    parser.add_argument("--device", choices=("vulkan", "vulkan:recent"), default="vulkan:recent")
    options = parser.parse_args()
    # The problems are small, so waking a second thread would take much of the time.
    settings = {**portable.environment(options.device), "LP_NUM_THREADS": "0"}
    settings.pop("VK_INSTANCE_LAYERS", None)
    target, rows = target_of(settings), []
    with scratch_folder() as folder:
        host = Host(folder, settings)
        for name in filter(re.compile(options.only).search, PROBLEMS):
            sides = {
                name: portable.compile_spirv(in_loom(name), target),
                "main": compile_glsl(name),
            }
            best = dict.fromkeys(sides, np.inf)
            for entry in [*sides] * ROUNDS:
                problem = PROBLEMS[name](np.random.default_rng(0))
                runs = RUNS // 20 if name == "gemm" else RUNS
                seconds = host.launch(sides[entry], entry, problem.grid, problem.arguments, runs)
                problem.check()
                best[entry] = min(best[entry], 1e6 * seconds)
            loom, glsl = best.values()
            rows.append([f"`{name}`", f"{loom:.0f}", f"{glsl:.0f}", f"{loom / glsl:.2f}"])
    print_table(["Kernel", "Loom, µs", "GLSL, µs", "Ratio"], rows)


if __name__ == "__main__":
    main()
