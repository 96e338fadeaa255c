"""Drives test/tools/vulkan/host.c, which runs a module with none of our runtime."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from .devices import Grid, Value
from .portable import OBJECTION
from .tools import ROOT, execute, scratch_folder, tool


def target_of(environment: Mapping[str, str]) -> str:
    """That of the driver's first device."""
    listing = 'exec "$0" --list_devices 2>&1'
    printed = execute("sh", "-c", listing, tool("loom-run"), environment=environment)
    found = re.search(r"its target is (\S+)", printed)
    assert found, printed
    return found[1]


def subgroup_size(module: bytes) -> int:
    """What the module's notes ask of a host, or 0."""
    found = re.search(rb"\.subgroup_size=(\d+)", module)
    return int(found[1]) if found else 0


class Host:
    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self.program, self.environment = folder / "host", environment
        source = ROOT / "test/tools/vulkan/host.c"
        execute("cc", "-O1", "-Wall", "-Werror", source, "-lvulkan", "-o", self.program)

    def extensions(self) -> list[str]:
        return execute(self.program, environment=self.environment).split()

    def _call(self, module: bytes, entry: str, *words: Path | str) -> str:
        with scratch_folder() as folder:
            (folder / "in.spv").write_bytes(module)
            start = (self.program, folder / "in.spv", entry, str(subgroup_size(module)))
            return execute(*start, *words, environment=self.environment, forbidden=OBJECTION)

    def statistics(self, module: bytes, entry: str) -> dict[str, int]:
        lines = (line.split(": ") for line in self._call(module, entry).splitlines())
        return {name: int(value) for name, value in lines}

    def launch(
        self, module: bytes, entry: str, grid: Grid, values: Sequence[Value], runs: int = 0
    ) -> float:
        """Updates the arrays, and returns the least seconds. Each scalar has 32 bits."""
        arrays = [it for it in values if isinstance(it, np.ndarray)]
        scalars = (it for it in values if not isinstance(it, np.ndarray))
        words = [np.array(it, "i4" if isinstance(it, int) else "f4").tobytes() for it in scalars]
        with scratch_folder() as folder:
            files = [folder / str(index) for index in range(1 + len(arrays))]
            for file, content in zip(files, [b"".join(words), *map(bytes, arrays)], strict=True):
                file.write_bytes(content)
            counts = map(str, (grid, 1, 1) if isinstance(grid, int) else grid)
            seconds = float(self._call(module, entry, *counts, str(runs), *files))
            for array, file in zip(arrays, files[1:], strict=True):
                array[...] = np.fromfile(file, array.dtype).reshape(array.shape)
        return seconds
