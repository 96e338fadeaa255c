"""Runs on the emulator the launch that standin.c has left in $STANDIN_FOLDER.

The arguments are the grid and the workgroup size. The argument segment is taken apart by the code
object's own metadata, and so owes nothing to the client's idea of it.
"""

import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hsaco_emu import Argument, CodeObject, Fault, Launch, Pointer, run

FOLDER = Path(os.environ["STANDIN_FOLDER"])
SLOT = 1 << 48


@cache
def memory(number: int) -> NDArray[np.uint8]:
    """Fails for an address that is not the device's, or that has been freed."""
    return np.memmap(FOLDER / f"memory{number}", np.uint8, "r+")


def argument(slot: dict[str, Any], segment: bytes) -> Argument:
    value = segment[slot[".offset"] :][: slot[".size"]]
    if slot[".value_kind"] != "global_buffer":
        return value
    number, offset = divmod(int.from_bytes(value, "little"), SLOT)
    return Pointer(memory(number), offset)


def main() -> int:
    x, y, z, width, height, depth = map(int, sys.argv[1:])
    code, name = CodeObject((FOLDER / "code").read_bytes()), (FOLDER / "kernel").read_text()
    kernel, segment = code.kernel(name), (FOLDER / "arguments").read_bytes()
    # A generic processor is named for its series, as `gfx11-generic` is.
    if not os.environ["STANDIN_ARCH"].startswith(code.processor.partition("-")[0]):
        sys.exit(f"stand-in: the code is for {code.processor}")
    if len(segment) != kernel.metadata[".kernarg_segment_size"]:
        sys.exit(f"stand-in: the argument segment has {len(segment)} bytes")
    arguments = [argument(slot, segment) for slot in kernel.explicit_arguments]
    try:
        run(code, name, Launch((x, y, z), (width, height, depth)), arguments)
    except Fault as fault:
        return fault.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main())
