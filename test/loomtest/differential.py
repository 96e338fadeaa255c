"""Runs a few workgroups of each corpus kernel on seeded random data three ways, and compares:
upstream's code on the emulator, ours on the emulator, and the `cpu` device.

Exit status 1 if a kernel disagrees or fails. A kernel for which upstream's code gives no definite
result is skipped, with the reason.
"""

import argparse
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from hsaco_emu import EmulatorError

from . import corpus, ptx
from .benchmark.code import instructions
from .devices import Kernel, Value, run
from .experiment import Experiment, Unusable, design
from .program import Program
from .tools import DEFAULT_TARGET, ToolError, compile_ours, compile_peer, run_peer, scratch_folder

DEVICES = ("emulator", "cpu")
DEVICES_HELP = "what to compare with upstream's code: these, `ptx`, `vulkan`, `wasm` or a processor"


@dataclass
class Outcome:
    skipped: str = ""
    written_bytes: int = 0
    #: The share of the reference's instructions that ran.
    coverage: float = 0
    is_matrix: bool = False
    notes: list[str] = field(default_factory=list)
    #: By device: the largest error, or what went wrong.
    errors: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        if self.skipped:
            return f"skipped: {self.skipped}"
        errors = (
            f"{device} {error:.0e}" if error else f"{device} exact"
            for device, error in self.errors.items()
        )
        facts = ", ".join(
            [
                f"{self.written_bytes} bytes written",
                f"{self.coverage:.0%} of the code run",
                *errors,
                *self.notes,
            ]
        )
        failures = "".join(f"\n    {device}: {why}" for device, why in self.failures.items())
        return f"{'FAILED' if self.failures else 'agrees'}: {facts}{failures}"


def _keep(folder: Path, experiment: Experiment, device: str, values: list[Value]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    words = [f"--grid={','.join(map(str, experiment.grid))}"]
    for index, value in enumerate(experiment.inputs.fresh()):
        if isinstance(value, np.ndarray):
            np.save(folder / f"input{index}.npy", value.view(np.int8))
            if experiment.written[index].size:
                np.save(folder / f"expected{index}.npy", experiment.expected[index])
                np.save(folder / f"{device}{index}.npy", values[index])
        words.append(
            f"--input={f'{folder}/input{index}.npy' if index in experiment.expected else value}"
        )
    (folder / "launch.txt").write_text(" ".join(words) + "\n")


def as_instructions(program: Program, target: str) -> Program:
    """The `low.kernel.def` that the peer makes of the program."""
    with scratch_folder() as folder:
        run_peer("compile", program, target, f"--low={folder / 'low.loom'}")
        return Program.of((folder / "low.loom").read_text(), program.root)


def _as_register(value: Value) -> Value:
    """A scalar as the integer that has its bits."""
    if isinstance(value, np.ndarray | int):
        return value
    number = np.float32(value) if isinstance(value, float) else value
    return int(number.view(f"i{number.itemsize}"))


def check(
    program: Program,
    devices: tuple[str, ...] = DEVICES,
    target: str = DEFAULT_TARGET,
    seed: int = 0,
    keep: Path | None = None,
    has_peer: bool = True,
    is_low: bool = False,
) -> Outcome:
    """Without a peer, our code on the emulator is the reference for the other devices.

    With `is_low`, we compile the peer's machine instructions in the place of the source.
    """
    try:
        hsaco = compile_peer(program, target) if has_peer else compile_ours(program, target)
        experiment = design(program, Kernel(hsaco), target, seed)
    except (Unusable, ToolError) as error:
        return Outcome(skipped=str(error).partition("\n")[0][:200])
    is_matrix = experiment.statistics.by_kind["matrix"] > 0
    coverage = experiment.statistics.reached / len(instructions(hsaco))
    outcome = Outcome(
        written_bytes=experiment.written_bytes, coverage=coverage, is_matrix=is_matrix
    )
    if experiment.interleaved:
        outcome.notes.append("the reference has a race, and ran with interleaved waves")
        if not has_peer:
            outcome.failures["emulator"] = "the result depends on the order of waves"
    if is_low and experiment.interleaved:
        return Outcome(skipped="the peer's instructions have a race")
    if is_low:
        program = as_instructions(program, target)
    for device in devices if has_peer else (each for each in devices if each != "emulator"):
        values = experiment.inputs.fresh()
        if is_low and device == "cpu":
            values = [_as_register(value) for value in values]
        try:
            run(device, program, experiment.grid, *values, target=target)
        except (ToolError, EmulatorError, ptx.Fault) as error:
            refusal = re.match(r"loom-compile exited with 1: \S+ error: (.*)", str(error))
            if device not in DEVICES and refusal and "target(" in "".join(program.texts()):
                return Outcome(skipped=f"it cannot be retargeted: {refusal[1]}")
            lack = re.search(r"needs \d+ bytes of workgroup memory", str(error))
            if device.startswith("vulkan") and lack:
                return Outcome(skipped=f"it {lack[0]}, which is more than the device has")
            if device.startswith("vulkan") and "every provider of" in str(error):
                return Outcome(skipped="a template has no provider for Vulkan")
            outcome.failures[device] = str(error)[:600].strip()
        else:
            difference = experiment.compare(values)
            outcome.errors[device] = difference.error
            if difference.error > experiment.tolerance:
                outcome.failures[device] = difference.description
        if keep and device in outcome.failures:
            _keep(keep, experiment, device, values)
    return outcome


def _check_named(options: argparse.Namespace, entry: tuple[str, Program]) -> Outcome:
    name, program = entry
    devices, keep = tuple(options.devices.split(",")), options.keep and options.keep / name
    has_peer = name not in corpus.rejected_by_peer()
    is_low = options.low and has_peer
    return check(program, devices, options.target, options.seed, keep, has_peer, is_low)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check differential", description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", type=Path, help="sources of a kernel to check instead of the corpus")
    add("--root", help="that kernel")
    add("--config", action="append", default=[], metavar="KEY=VALUE", help="its configuration")
    add("--only", default="", metavar="REGEX", help="the corpus kernels to check")
    add("--devices", default=",".join(DEVICES), help=DEVICES_HELP)
    add("--target", default=DEFAULT_TARGET)
    add("--low", action="store_true", help="compiles the peer's machine instructions instead")
    add("--seed", type=int, default=0)
    add("--jobs", type=int, default=1)
    add("--keep", type=Path, metavar="FOLDER", help="saves the inputs and results of failures")
    options = parser.parse_args()
    if options.files:
        if not options.root:
            parser.error("files need --root")
        config = dict(binding.split("=", 1) for binding in options.config)
        programs = {options.root: Program(tuple(options.files), options.root, config)}
    else:
        programs = corpus.kernels(options.only) | corpus.rejected_by_peer(options.only)

    outcomes = []
    with ProcessPoolExecutor(options.jobs) as pool:
        results = pool.map(partial(_check_named, options), programs.items())
        for name, outcome in zip(programs, results, strict=True):
            print(f"{name}: {outcome}", flush=True)
            outcomes.append(outcome)
    failed, skipped = (
        sum(bool(o.failures) for o in outcomes),
        sum(bool(o.skipped) for o in outcomes),
    )
    agreed = [each for each in outcomes if not (each.failures or each.skipped)]
    matrix = sum(each.is_matrix for each in agreed)
    print(f"{len(agreed)} agree ({matrix} matrix kernels), {failed} failed, {skipped} skipped")
    return int(failed > 0 or not agreed)


if __name__ == "__main__":
    sys.exit(main())
