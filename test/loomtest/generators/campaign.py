"""Runs a generator's seeds on several devices, and counts what becomes of them."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module

from .execution import DEVICES, Verdict, outcomes
from .reduction import Failure
from .trial import Generator

KINDS = ["idioms", "mixed", "cxx"]


def generator(kind: str) -> Generator:
    found: Generator = import_module(f"{__package__}.{kind}").GENERATOR
    return found


@dataclass
class Campaign:
    kind: str
    generator: Generator
    devices: Sequence[str] = tuple(DEVICES)
    #: Runs each seed on every device. Otherwise the seeds take the devices in turn.
    everywhere: bool = False
    counts: defaultdict[str, Counter[Verdict]] = field(default_factory=lambda: defaultdict(Counter))
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def _share(self, seeds: range, turn: int) -> Sequence[int]:
        return [each for each in seeds if self.everywhere or each % len(self.devices) == turn]

    def _batch(self, seeds: Sequence[int], device: str) -> list[Failure]:
        start = time.monotonic()
        names = [re.sub(r"\W", "_", f"{self.kind}_{seed}_{device}") for seed in seeds]
        recipes = [self.generator.recipe(seed, device) for seed in seeds]
        trials = [recipe.trial(name) for recipe, name in zip(recipes, names, strict=True)]
        results = outcomes(trials, device)
        self.counts[device].update(each.verdict for each in results)
        self.seconds[device] += time.monotonic() - start
        return [
            Failure(name, device, recipe, outcome)
            for name, recipe, outcome in zip(names, recipes, results, strict=True)
            if outcome.verdict not in (Verdict.RIGHT, Verdict.UNFIT)
        ]

    def rounds(self, seeds: range) -> Iterator[range]:
        """Parts of `seeds` that give each device one batch."""
        size = self.generator.batch * (1 if self.everywhere else len(self.devices))
        return (seeds[start : start + size] for start in range(0, len(seeds), size))

    def run(self, seeds: range) -> Iterator[Failure]:
        """Every program that was not seen to be right, as it was generated."""
        for part in self.rounds(seeds):
            for turn, device in enumerate(self.devices):
                if share := self._share(part, turn):
                    yield from self._batch(share, device)

    def tally(self) -> str:
        failures = [each for each in Verdict if each != Verdict.RIGHT]
        rows = [["device", "programs", *(each.value for each in failures), "seconds"]]
        totals = {**self.counts, "all": sum(self.counts.values(), Counter[Verdict]())}
        for device, counts in totals.items():
            seconds = self.seconds.get(device, sum(self.seconds.values()))
            numbers = [counts.total(), *(counts[each] for each in failures)]
            rows.append([device, *map(str, numbers), f"{seconds:.1f}"])
        return "\n".join(f"{row[0]:14}" + "".join(f"{it:>13}" for it in row[1:]) for row in rows)
