"""Makes a failing program as small as its generator can, and leaves it as a test."""

import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from .cases import checking_case
from .execution import OLDER_CPUS, PTX_TARGETS, Outcome, outcomes
from .trial import Recipe

#: Candidates share a run of the compiler. Those after the first that fails are wasted.
CANDIDATES = 8


@dataclass(frozen=True)
class Failure:
    #: Of the kernel and of its files. It tells the generator, the seed and the device.
    name: str
    device: str
    recipe: Recipe
    outcome: Outcome


def _step(failure: Failure, deadline: float) -> Failure | None:
    """The first smaller program that fails in the same way."""
    candidates = failure.recipe.smaller(failure.outcome.wrong)
    while time.monotonic() < deadline and (recipes := list(islice(candidates, CANDIDATES))):
        trials = [each.trial(f"candidate{number}_k") for number, each in enumerate(recipes)]
        for recipe, outcome in zip(recipes, outcomes(trials, failure.device), strict=True):
            if outcome.is_like(failure.outcome):
                return Failure(failure.name, failure.device, recipe, outcome)
    return None


def reduced(failure: Failure, seconds: float) -> Failure:
    deadline = time.monotonic() + seconds
    while smaller := _step(failure, deadline):
        failure = smaller
    return failure


def _flags(device: str) -> str:
    known = {"cpu": "--device=cpu --threads=1"}
    known |= {each: f"--device=cuda --target={PTX_TARGETS[each]}" for each in PTX_TARGETS}
    known |= {each: f"--device=cpu --threads=1 --target={each}" for each in OLDER_CPUS}
    return known.get(device, f"--device=emulator --target=amdgpu:{device}")


def save(failure: Failure, folder: Path) -> Path:
    """Writes a `.loom` file whose case fails while the fault lasts, and the files that it needs."""
    folder.mkdir(parents=True, exist_ok=True)
    trial, file = failure.recipe.trial(failure.name), folder / f"{failure.name}.loom"
    files = [file.name]
    if trial.cxx:
        file.with_suffix(".cpp").write_text(trial.cxx)
        files.append(f"{failure.name}.cpp")
    notes = [
        f"{failure.outcome.verdict.value.capitalize()} on {failure.device}:",
        *failure.outcome.message.splitlines()[:6],
        f"loom-test {' '.join(files)} {_flags(failure.device)}",
    ]
    header = "".join(f"// {line}\n" for line in notes)
    file.write_text(header + checking_case(trial, failure.outcome.wrong, folder))
    return file
