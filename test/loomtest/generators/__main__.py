"""Runs generated programs, and compares their results with an independent evaluation."""

import argparse
import math
import sys
import time
from pathlib import Path

from ..tools import ROOT
from .campaign import KINDS, Campaign, generator
from .execution import ALL_DEVICES, DEVICES
from .reduction import reduced, save


def _seeds(text: str) -> range:
    first, dots, end = text.partition("..")
    return range(int(first), int(end or sys.maxsize) if dots else int(first) + 1)


def _devices(text: str) -> list[str]:
    if not set(text.split(",")) <= set(ALL_DEVICES):
        raise argparse.ArgumentTypeError(f"the devices are {', '.join(ALL_DEVICES)}")
    return text.split(",")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/check generated", description=__doc__)
    add = parser.add_argument
    add("kind", choices=KINDS)
    add("--seeds", type=_seeds, metavar="A..B", help="from A up to but not B; also `A` and `A..`")
    add("--seconds", type=float, help="start no more programs after this time")
    add("--devices", type=_devices, default=list(DEVICES), help=", ".join(ALL_DEVICES))
    add("--everywhere", action="store_true", help="run each seed on every device, not on one")
    add("--keep", type=Path, default=ROOT / "target/generated", help="the folder for failures")
    add("--reduce", type=float, default=30, metavar="SECONDS", help="for each failure (30)")
    options = parser.parse_args()
    if options.seeds is None and options.seconds is None:
        parser.error("give --seeds or --seconds")
    return options


def main() -> int:
    options = _options()
    campaign = Campaign(options.kind, generator(options.kind), options.devices, options.everywhere)
    seeds = range(time.time_ns() // 1000 % 10**12, sys.maxsize)
    if options.seeds is not None:
        seeds = options.seeds
    deadline, end, has_failed = time.monotonic() + (options.seconds or math.inf), seeds.start, False
    for part in campaign.rounds(seeds):
        for failure in campaign.run(part):
            small, has_failed = reduced(failure, options.reduce), True
            summary = small.outcome.message.partition("\n")[0]
            file = save(small, options.keep)
            print(f"{file}: {small.outcome.verdict.value}: {summary}", flush=True)
        end = part.stop
        if time.monotonic() > deadline:
            break
    print(f"{options.kind}, seeds {seeds.start}..{end}\n{campaign.tally()}")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
