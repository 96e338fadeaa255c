"""Builds the native code and the decoding tables on first use, and loads them.

They are kept in the Python environment, under a hash of their sources.
"""

import ctypes
import fcntl
import hashlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from .errors import EmulatorError
from .machine import Machine, Status, Wave, constants_header
from .tables import Tables

FAMILIES = ("rdna3", "rdna4", "cdna")
PACKAGE = Path(__file__).parent
NATIVE = PACKAGE / "native"
CACHE = Path(sys.prefix, "hsaco-emu")
#: The arithmetic must be C's own: no fused operations, and integers that wrap.
FLAGS = ["-shared", "-fPIC", "-ffp-contract=off", "-fwrapv", "-fno-math-errno"]
FLAGS += ["-fno-strict-aliasing", "-Werror=implicit-function-declaration"]


def _cached(sources: list[Path], make: Callable[[Path], None]) -> Path:
    """The folder that `make` fills, once for each content of `sources`."""
    shared = [Path(__file__), PACKAGE / "machine.py", *sorted(NATIVE.glob("*.h"))]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in [*shared, *sources]))
    folder = CACHE / digest.hexdigest()[:16]
    if not folder.exists():
        CACHE.mkdir(exist_ok=True)
        with (CACHE / "lock").open("w") as lock, TemporaryDirectory(dir=CACHE) as scratch:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                work = Path(scratch, "work")
                work.mkdir()
                make(work)
                work.rename(folder)
    return folder


def _compile(folder: Path, *arguments: Path | str) -> None:
    (folder / "constants.h").write_text(constants_header())
    command = [os.environ.get("CC", "cc"), *FLAGS, f"-I{folder}", f"-I{NATIVE}", *arguments]
    result = subprocess.run([*command, "-o", folder / "library.so", "-lm"], capture_output=True)
    if result.returncode:
        raise EmulatorError(f"cannot build the emulator:\n{result.stderr.decode()}")


def _make_routines(folder: Path) -> None:
    # Importing tinygrad takes longer than most launches, so only a build does it.
    from .manual import read_family
    from .pseudocode import Library

    library = Library()
    for family in FAMILIES:
        (folder / family).write_bytes(pickle.dumps(read_family(family, library)))
    (folder / "routines.c").write_text(library.source)
    _compile(folder, "-O1", "-Werror=float-conversion", folder / "routines.c")


@cache
def _routines_folder() -> Path:
    modules = ("manual.py", "numerics.py", "pseudocode.py", "tables.py", "../requirements.txt")
    return _cached([PACKAGE / module for module in modules], _make_routines)


@cache
def _routines() -> ctypes.CDLL:
    return ctypes.CDLL(f"{_routines_folder()}/library.so")


@cache
def _machine() -> ctypes.CDLL:
    sources = sorted(NATIVE.glob("*.c"))
    folder = _cached(sources, lambda to: _compile(to, "-O3", *sources))
    return ctypes.CDLL(f"{folder}/library.so")


@cache
def tables(family: str) -> Tables:
    loaded: Tables = pickle.loads((_routines_folder() / family).read_bytes())
    return loaded


@cache
def routine_address(symbol: str) -> int:
    return ctypes.cast(_routines()[symbol], ctypes.c_void_p).value or 0


def advance(machine: Machine, wave: Wave) -> Status:
    """Runs a wave until it needs its caller."""
    return Status(_machine().advance(ctypes.byref(machine), ctypes.byref(wave)))


def prepare() -> None:
    """Builds everything now instead of on first use."""
    _routines()
    _machine()
