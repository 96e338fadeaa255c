"""Compares our code for processors that LLVM 22.1 lacks with what a newer LLVM assembles for them.

That LLVM is the one in Triton. It gets our assembly text of each corpus kernel that compiles for
the target. Exit status 1 if it refuses one, or gives another processor, other code or other modes.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from . import corpus
from .tools import LLVM, ROOT, ToolError, compile_ours, execute, scratch_folder

TARGETS = ("gfx1170", "gfx1250-strict", "gfx12-5-generic")
#: The processor's number in the header, and the version of a family.
LABEL = slice(48, 52, 3)
#: A kernel descriptor's `compute_pgm_rsrc1`, `compute_pgm_rsrc2` and properties.
MODES = slice(48, 58)


def section(file: Path, name: str) -> bytes:
    dump = file.with_suffix(".dump")
    execute(LLVM / "llvm-objcopy", f"--dump-section={name}={dump}", file, file.with_suffix(".copy"))
    return dump.read_bytes()


def is_same_code(ours: NDArray[np.uint32], theirs: NDArray[np.uint32]) -> bool:
    """The newer LLVM gives an absent source of a long instruction the constant 0, and ours `s0`."""
    if len(ours) != len(theirs):
        return False
    follows_long_start = np.isin(np.roll(ours, 1) >> 26, (0b110101, 0b110011))
    for shift in (9, 18):
        is_absent = follows_long_start & (ours >> shift & 511 == 0) & (theirs >> shift & 511 == 128)
        ours = ours | is_absent.astype(np.uint32) << np.uint32(shift + 7)
    return bool((ours == theirs).all())


def differences(ours: Path, theirs: Path) -> list[str]:
    parts: dict[str, Callable[[Path], bytes]] = {
        "label": lambda file: file.read_bytes()[LABEL],
        "modes": lambda file: section(file, ".rodata")[MODES],
    }
    found = [name for name, part in parts.items() if part(ours) != part(theirs)]
    words = [np.frombuffer(section(file, ".text"), "<u4") for file in (ours, theirs)]
    return found if is_same_code(*words) else [*found, "code"]


def check(target: str, pattern: str, python: Path) -> bool:
    with scratch_folder() as folder:
        names: list[str] = []
        for name, program in corpus.kernels(pattern).items():
            try:
                text = compile_ours(program, target, "--retarget", format="amdgpu-asm")
            except ToolError as refusal:
                if refusal.status != 1 or "code generation failed" in refusal.stderr:
                    raise
                continue
            (folder / f"{len(names)}.s").write_bytes(text)
            (folder / f"{len(names)}.hsaco").write_bytes(
                compile_ours(program, target, "--retarget")
            )
            names.append(name)
        execute(python, ROOT / "test/tools/assemble_with_triton.py", target, folder)
        alike = 0
        for index, name in enumerate(names):
            if found := differences(folder / f"{index}.hsaco", folder / f"{index}.o"):
                print(f"{name} for {target} differs in its {' and '.join(found)}")
            alike += not found
    print(f"{target}: {len(names)} kernels compile, and {alike} are alike", flush=True)
    return 0 < alike == len(names)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check kin", description=__doc__)
    parser.add_argument("--triton", type=Path, required=True, metavar="PYTHON", help="has Triton")
    parser.add_argument("--only", default="", metavar="REGEX", help="the kernels to compare")
    parser.add_argument("--targets", default=",".join(TARGETS))
    options = parser.parse_args()
    results = [check(each, options.only, options.triton) for each in options.targets.split(",")]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
