"""`loom-tune` on the 16 settings of hrxdb's scan, beside the times that its author measured."""

import itertools
import json

from ..benchmark.tables import print_table
from ..tools import execute, scratch_folder, tool
from . import hrxdb

#: The author had 10 million. These take six times the largest cache, and fit a small machine.
ROWS = 250_000
MOST_LOSS = 0.03
KEYS = ("db.scan.threads", "db.scan.rows", "db.scan.width")
#: `scan_median_ms` by those keys, from `results/10m-384-sweep.json` of zacharydenton/hrxdb at
#: commit bad246544ea109905a7f2deca5e4ece6769522df.
VALUES = (128, 256), (1, 2, 4, 8), (2, 4)
TIMES = [35.777, 36.546, 40.592, 32.874, 33.437, 41.275, 33.343, 32.62]
TIMES += [35.787, 35.692, 39.881, 35.053, 41.343, 34.704, 42.088, 41.245]
MEASURED_MS = dict(zip(itertools.product(*VALUES), TIMES, strict=True))
MATRIX, VECTOR, COLUMN = (f"tensor<{it}>" for it in (f"{ROWS}x384xf16", "384xf32", f"{ROWS}xf32"))
CASE = f"""
check.case public @scores {{
  %data = check.generate.fill value(0.5) : {MATRIX}
  %query = check.generate.iota offset(0.0) step(1.0) period(3) : {VECTOR}
  %norms = check.generate.iota offset(1.0) step(1.0) : {COLUMN}
  %scores = check.generate.fill value(0.0) : {COLUMN}
  %want = check.generate.iota offset(192.0) step(192.0) : {COLUMN}
  kernel.launch @scan[](%data, %query, %norms, %scores) : []({MATRIX}, {VECTOR}, {COLUMN}, {COLUMN})
  check.expect.close actual(%scores) expected(%want) atol(0.0) rtol(0.0) nan(same) : {COLUMN}
  check.return
}}
"""


def run() -> tuple[bool, str]:
    """Whether the choice is near the best measured setting, and that in words."""
    with scratch_folder() as folder:
        source = (hrxdb.folder() / "kernels/scan_family.loom").read_text()
        (folder / "scan.loom").write_text(source + CASE)
        flags = [f"--config={key}={value}" for key, value in hrxdb.scan_config(ROWS).items()]
        values = (",".join(map(str, each)) for each in VALUES)
        flags += [f"--sweep={key}={value}" for key, value in zip(KEYS, values, strict=True)]
        printed = execute(tool("loom-tune"), folder / "scan.loom", *flags, "--output=-")
    variants = json.loads(printed)["variants"]
    rows, best = [], min(MEASURED_MS.values())
    # The compiler's own choices were not measured.
    for variant in (it for it in variants if it is variants[0] or len(it["config"]) == len(KEYS)):
        setting = tuple(variant["config"][key] for key in KEYS)
        estimate, measured = variant["estimated"]["estimated_ns"], MEASURED_MS[setting]
        ratios = estimate / variants[0]["estimated"]["estimated_ns"], measured / best
        name = ", ".join(map(str, setting))
        rows.append([name, variant["state"], *(f"{ratio:.3f}" for ratio in ratios)])
    header = ["Threads, rows, width", "tuner", "estimate over its choice", "measured over the best"]
    print_table(header, rows)
    loss = MEASURED_MS[tuple(variants[0]["config"][key] for key in KEYS)] / best - 1
    text = f"the tuner chose {variants[0]['config']}, which was measured {loss:.1%} above the best."
    return loss <= MOST_LOSS, text
