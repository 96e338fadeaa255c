"""Asks the timing model about a launch of any compiler's code."""

import json
import re
import struct
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hsaco_emu import CodeObject, Triple

from .program import Program
from .tools import (
    DEFAULT_TARGET,
    ToolError,
    compile_ours,
    compile_peer,
    execute,
    scratch_folder,
    tool,
)

#: What the keys of the compiler's choices start with.
CHOICE = "loom.compiler."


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

    def _case(self, folder: Path) -> str:
        """A check case that only launches it. Its integers are all of the type `index`."""
        lines, types = [], []
        for number, argument in enumerate((*self.workload, *self.arguments)):
            if not isinstance(argument, Buffer):
                types.append("f32" if isinstance(argument, float) else "index")
                made = f"check.literal value({argument})"
            elif argument.words:
                np.save(folder / f"{number}.npy", np.array(argument.words, np.int32))
                types.append(f"tensor<{len(argument.words)}xi32>")
                made = f'check.file.read.npy path("{number}.npy")'
            else:
                types.append(f"tensor<{argument.length}xi8>")
                made = "check.generate.fill value(0)"
            lines.append(f"%v{number} = {made} : {types[-1]}")

        def listed(words: list[str]) -> str:
            workload = ", ".join(words[: len(self.workload)])
            return f"{workload and f'[{workload}]'}({', '.join(words[len(self.workload) :])})"

        values = listed([f"%v{number}" for number in range(len(types))])
        lines.append(f"kernel.launch @{self.program.root}{values} : {listed(types)}")
        return "\n".join(["check.case public @tuned {", *lines, "check.return", "}", ""])

    def tuned(self, target: str = DEFAULT_TARGET) -> tuple[str, ...]:
        """The compiler's choices that `loom-tune` makes for it, as `pitch=padded`."""
        with scratch_folder() as folder:
            texts = self.program.texts()
            definition = re.compile(rf"^kernel\.def .*@{self.program.root}\(", re.MULTILINE)
            [home] = filter(definition.search, texts)
            sources = (it + self._case(folder) if it is home else it for it in texts)
            inputs = replace(self.program, sources=tuple(sources)).command_line(folder)
            inputs.remove(f"--root={self.program.root}")
            flags = "--case=@tuned", f"--target={target}", "--output=-"
            best = json.loads(execute(tool("loom-tune"), *inputs, *flags))["variants"][0]
        pairs = best["config"].items()
        return tuple(f"{key.removeprefix(CHOICE)}={str(it).lower()}" for key, it in pairs)
