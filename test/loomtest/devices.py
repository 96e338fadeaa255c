"""Launches a kernel on NumPy arrays, which are changed in place."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hsaco_emu
from hsaco_emu import CodeObject, Launch, Pointer, Statistics, Triple

from . import portable, ptx
from .program import Program
from .tools import (
    DEFAULT_TARGET,
    assemble,
    compile_ours,
    compile_peer,
    compile_ptx,
    execute,
    scratch_folder,
    tool,
)

Array = NDArray[Any]
#: An array is a buffer. A Python `float` is an `f32`; other widths need a NumPy scalar.
Value = Array | np.generic | int | float
#: The number of workgroups, on one axis or on three.
Grid = int | Triple
#: Of a workgroup on sm_80.
MOST_SHARED_BYTES = 163 << 10


def _triple(grid: Grid) -> Triple:
    return (grid, 1, 1) if isinstance(grid, int) else grid


def _packed(value: Value, size: int) -> hsaco_emu.Argument:
    if isinstance(value, np.ndarray):
        return Pointer(value)
    if isinstance(value, int | np.integer):
        return int(value).to_bytes(size, "little", signed=int(value) < 0)
    scalar = value if isinstance(value, np.generic) else np.float32(value)
    return scalar.tobytes().ljust(size, b"\0")


class Kernel:
    """A kernel of an HSACO on the emulator. Its metadata gives the workgroup and argument sizes."""

    def __init__(self, hsaco: bytes, name: str | None = None, dynamic_lds: int = 0) -> None:
        self.dynamic_lds = dynamic_lds
        self.code, self.name = CodeObject(hsaco), name
        self.metadata = self.code.kernel(name).metadata
        self.slots = self.code.kernel(name).explicit_arguments

    def launch(
        self, grid: Grid, *values: Value, backwards: bool = False, interleaved: bool = False
    ) -> Statistics:
        """Runs `grid` workgroups, in the order that `hsaco_emu.Launch` describes."""
        flat = self.metadata[".max_flat_workgroup_size"], 1, 1
        x, y, z = self.metadata.get(".reqd_workgroup_size", flat)
        sizes = (slot[".size"] for slot in self.slots)
        arguments = [_packed(value, size) for value, size in zip(values, sizes, strict=True)]
        launch = Launch(
            _triple(grid), (x, y, z), self.dynamic_lds, backwards=backwards, interleaved=interleaved
        )
        return hsaco_emu.run(self.code, self.name, launch, arguments)


def launch_with_tool(
    program: Program,
    grid: Grid,
    values: Sequence[Value],
    target: str = DEFAULT_TARGET,
    device: str = "cpu",
    flags: Sequence[str] = (),
) -> str:
    """Has `loom-run` launch it, and returns what the kernel prints."""
    with scratch_folder() as folder:
        command = [*program.command_line(folder), f"--grid={','.join(map(str, _triple(grid)))}"]
        command += flags
        results = []
        for index, value in enumerate(values):
            if isinstance(value, np.ndarray):
                file = folder / f"{index}.npy"
                np.save(file, value.reshape(-1).view(np.int8))
                command += [f"--input={file}", f"--output={index}={file}"]
                results.append((value, file))
            else:
                command.append(
                    f"--input={value.item() if isinstance(value, np.generic) else value}"
                )
        if device in portable.DEVICES:
            printed = portable.run_tool(device, "loom-run", *command, "--retarget", "--timeout=800")
        else:
            printed = execute(
                tool("loom-run"), f"--device={device}", f"--target={target}", *command
            )
        for array, file in results:
            array[...] = np.load(file).view(array.dtype).reshape(array.shape)
        return printed


def launch_ptx(text: str, grid: Grid, values: Sequence[Value]) -> None:
    """Runs a kernel of a fixed workgroup size on the model of PTX."""
    entry = ptx.parse(text)
    x, y, z = entry.size or ()
    arguments: list[ptx.Argument] = []
    for value, (size, _) in zip(values, entry.parameters.values(), strict=True):
        packed = _packed(value, size)
        arguments.append(packed if isinstance(packed, bytes) else ptx.Pointer(np.asarray(value)))
    ptx.launch(entry, _triple(grid), (x, y, z), arguments, dynamic=MOST_SHARED_BYTES)


def run(
    device: str, program: Program, grid: Grid, *values: Value, target: str = DEFAULT_TARGET
) -> None:
    """Compiles and launches on `cpu`, on `emulator`, or as the `peer`'s code on the emulator.

    An AMD processor as the device is the emulator, with the kernel retargeted to that.
    `cpu:PROCESSOR` is the CPU's imitation of the same.
    On `ptx`, a kernel for an AMD target is retargeted, and `ptxas` must accept the code too.
    It is retargeted on the devices of `portable` as well.
    """
    if device == "cpu" or device in portable.DEVICES:
        launch_with_tool(program, grid, values, target, device)
    elif device.startswith("cpu:"):
        launch_with_tool(program, grid, values, device.removeprefix("cpu:"), flags=["--retarget"])
    elif device == "emulator":
        Kernel(compile_ours(program, target)).launch(grid, *values)
    elif device.startswith("gfx"):
        Kernel(compile_ours(program, device, "--retarget")).launch(grid, *values)
    elif device == "ptx":
        processor = target if target.startswith("sm_") else "sm_80"
        text = compile_ptx(program, processor, "--retarget")
        assemble(text)
        launch_ptx(text, grid, values)
    elif device == "peer":
        Kernel(compile_peer(program, target)).launch(grid, *values)
    else:
        raise ValueError(f"there is no device `{device}`")
