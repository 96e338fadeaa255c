"""IREE's own tools, from its packages on PyPI."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from .devices import Array
from .tools import execute

CPU = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
)


def hip(processor: str) -> tuple[str, str]:
    return "--iree-hal-target-device=hip", f"--iree-rocm-target={processor}"


def _tool(package: str, name: str) -> Path:
    """The program itself. The script of its name would start Python each time."""
    found = find_spec(package)
    assert found and found.submodule_search_locations, "run scripts/setup-emulator --tests"
    return next(Path(found.submodule_search_locations[0]).rglob(name))


def compile_program(text: str, folder: Path, *flags: str) -> Path:
    source, output = folder / "program.mlir", folder / "program.out"
    source.write_text(text)
    compiler = _tool("iree.compiler", "iree-compile")
    execute(compiler, source, "--mlir-disable-threading", *flags, "-o", output)
    return output


def call(
    module: Path,
    function: str,
    inputs: Sequence[Array | str],
    results: int,
    device: str = "local-task",
) -> list[Array]:
    """A scalar is given as text."""
    command = [f"--module={module}", f"--function={function}", f"--device={device}"]
    for position, value in enumerate(inputs):
        if isinstance(value, np.ndarray):
            np.save(module.with_name(f"in{position}.npy"), value)
            value = f"@{module.with_name(f'in{position}.npy')}"
        command.append(f"--input={value}")
    outputs = [module.with_name(f"out{position}.npy") for position in range(results)]
    runner = _tool("iree._runtime_libs", "iree-run-module")
    execute(runner, *command, *(f"--output=@{it}" for it in outputs))
    return [np.load(it) for it in outputs]
