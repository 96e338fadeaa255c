"""Runs on the model of PTX the launch that standin.c has left in $STANDIN_FOLDER.

The arguments are the grid, the workgroup size, the bytes of dynamic shared memory, and a name for
the loaded module.
"""

import io
import os
import re
import sys
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from loomtest.ptx import Argument, Fault, Pointer, launch, parse

FOLDER = Path(os.environ["STANDIN_FOLDER"])
SLOT = 1 << 48
KERNEL_FAULTED = 4


@cache
def memory(number: int) -> NDArray[np.uint8]:
    """Fails for an address that is not the device's, or that has been freed."""
    return np.memmap(FOLDER / f"memory{number}", np.uint8, "r+")


def main() -> int:
    x, y, z, width, height, depth, dynamic = map(int, sys.argv[1:8])
    text = (FOLDER / "code").read_text()
    entry = parse(text, (FOLDER / "kernel").read_text())
    for name, (space, size, _, contents) in entry.variables.items():
        if space == "global" and size:
            file = FOLDER / f"variable.{sys.argv[8]}.{name}"
            if not file.exists():
                file.write_bytes(contents.ljust(size, b"\0"))
            entry.storage[name] = np.memmap(file, np.uint8, "r+")
    pointers = re.findall(r"\.ptr .* ([\w$]+)", text)
    given = io.BytesIO((FOLDER / "arguments").read_bytes())
    arguments: list[Argument] = []
    for name, (size, _) in entry.parameters.items():
        value = given.read(size)
        number, offset = divmod(int.from_bytes(value, "little"), SLOT)
        arguments.append(Pointer(memory(number), offset) if name in pointers else value)
    try:
        launch(entry, (x, y, z), (width, height, depth), arguments, dynamic)
    except Fault:
        return KERNEL_FAULTED
    return 0


if __name__ == "__main__":
    sys.exit(main())
