"""Asks the timing model about a launch of any compiler's code."""

import json
import struct
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hsaco_emu import CodeObject, Triple

from .program import Program
from .tools import DEFAULT_TARGET, ToolError, compile_ours, compile_peer, scratch_folder, tool


@dataclass(frozen=True)
class Buffer:
    """It holds zeros after its first words."""

    length: int
    words: tuple[int, ...] = ()


#: A `float` is an `f32`.
Argument = Buffer | int | float


@dataclass(frozen=True)
class Estimate:
    """`details` is an estimate as `loom-benchmark` writes it."""

    details: dict[str, Any]
    #: The processor's fitted figures.
    fitted: dict[str, float]
    #: The milliseconds with each set of other figures that was asked for.
    variations: list[float]

    @property
    def ms(self) -> float:
        return float(self.details["estimated_ns"]) / 1e6

    def ratios(self, other: "Estimate") -> list[float]:
        """Its time over the other's: as estimated, and at both ends of the uncertainty."""
        keys = ("estimated_ns", "fast_end_ns", "slow_end_ns")
        return [self.details[key] / other.details[key] for key in keys]


def _spelled(argument: Argument) -> object:
    if isinstance(argument, float):
        return int.from_bytes(struct.pack("<f", argument), "little")
    return argument if isinstance(argument, int) else vars(argument)


def estimate(
    hsaco: bytes,
    shape: tuple[Triple, Triple] | Mapping[str, object],
    arguments: Sequence[Argument],
    variations: Sequence[Mapping[str, float]] = (),
) -> Estimate:
    """`shape` is a grid and a workgroup, or a `launch_file` and a `workload`."""
    [kernel] = CodeObject(hsaco).kernels
    with scratch_folder() as folder:
        (folder / "code").write_bytes(hsaco)
        job = {
            "code": str(folder / "code"),
            "kernel": kernel,
            "shape": shape,
            "arguments": list(map(_spelled, arguments)),
            "variations": variations,
        }
        command = [str(tool("loom-model-code"))]
        result = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True)
    if result.returncode:
        raise ToolError(result)
    reply = json.loads(result.stdout)
    return Estimate(reply["estimate"], reply["fitted"], [it / 1e6 for it in reply["variations"]])


@dataclass(frozen=True)
class Launch:
    """Of a Loom kernel, whose launch region gives the grid."""

    program: Program
    workload: tuple[int, ...]
    arguments: tuple[Argument, ...]

    def estimate(self, *flags: str, peer: bool = False, target: str = DEFAULT_TARGET) -> Estimate:
        """Of our code, or of upstream's."""
        with scratch_folder() as folder:
            file = folder / "launch"
            hsaco = compile_ours(self.program, target, f"--launch-output={file}", *flags)
            hsaco = compile_peer(self.program, target) if peer else hsaco
            shape = {"launch_file": str(file), "workload": self.workload}
            return estimate(hsaco, shape, self.arguments)
