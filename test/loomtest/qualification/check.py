"""Writes a `check.case` whose tensors are files."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..devices import Array

ELEMENTS = {"float16": "f16", "float32": "f32", "int8": "i8", "uint8": "i8"}


@dataclass
class Check:
    name: str
    #: Where its files go.
    folder: Path
    lines: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)

    def define(self, kind: str, op: str) -> str:
        """Adds an op with one result, whose type `op` ends with, and gives the result's name."""
        name = f"%v{len(self.types)}"
        self.types[name] = kind
        self.lines.append(f"{name} = {op} {kind}")
        return name

    def value(self, given: object) -> str:
        """An array becomes a tensor of one axis, an `int` an `index`, and a `float` an `f32`."""
        if isinstance(given, np.ndarray):
            return self.tensor(given.reshape(-1))
        kind = "index" if isinstance(given, int) else "f32"
        return self.define(kind, f"check.literal value({given}) :")

    def tensor(self, array: Array) -> str:
        file = f"{self.name}-{len(self.types)}.npy"
        np.save(self.folder / file, array)
        kind = f"tensor<{array.size}x{ELEMENTS[array.dtype.name]}>"
        return self.define(kind, f'check.file.read.npy path("{file}") :')

    def view(self, tensor: str, span: slice, element: str, size: int) -> str:
        kind = f"tensor<{(span.stop - span.start) // size}x{element}>"
        op = f"check.tensor.view {tensor} offset({span.start}) : {self.types[tensor]} ->"
        return self.define(kind, op)

    def launch(self, kernel: str, workload: list[str], arguments: list[str]) -> None:
        def both(groups: list[list[str]]) -> str:
            return "[{}]({})".format(*map(", ".join, groups))

        types = [[self.types[it] for it in group] for group in (workload, arguments)]
        self.lines.append(f"kernel.launch @{kernel}{both([workload, arguments])} : {both(types)}")

    def expect(self, actual: str, expected: str, tolerance: tuple[float, float] | None) -> None:
        """The tolerance is absolute and relative. With none the bits must be equal."""
        sides = f"actual({actual}) expected({expected})"
        op = f"bitwise {sides}"
        if tolerance:
            op = "close {} atol({:.17e}) rtol({:.17e}) nan(same)".format(sides, *tolerance)
        self.lines.append(f"check.expect.{op} : {self.types[actual]}")

    def __str__(self) -> str:
        body = "".join(f"  {line}\n" for line in [*self.lines, "check.return"])
        return f"check.case public @{self.name} {{\n{body}}}\n"
