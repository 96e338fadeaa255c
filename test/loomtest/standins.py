"""The stand-ins for GPU drivers, and the environments in which a tool finds them."""

import shlex
import sys
from pathlib import Path

from .tools import PTXAS, ROOT, execute

SOURCES = ROOT / "test/tools/standins"


def build(device: str, folder: Path) -> Path:
    library = folder / "libstandin.so"
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", "-Wall", "-Werror", "-Wno-format-zero-length"]
    execute("cc", *flags, SOURCES / device / "standin.c", "-o", library)
    return library


def _shared(folder: Path, script: str) -> dict[str, str]:
    return {
        "STANDIN_FOLDER": str(folder),
        "STANDIN_LAUNCH": shlex.join([sys.executable, str(SOURCES / script)]),
        "PYTHONPATH": f"{ROOT / 'emulator'}:{ROOT / 'test'}",
    }


def hip(library: Path, folder: Path, architecture: str | None) -> dict[str, str]:
    """For a GPU of this architecture, or for a machine with HIP and no GPU."""
    gpu = {"STANDIN_ARCH": architecture} if architecture else {}
    return _shared(folder, "hip/launch.py") | {"LOOM_HIP_LIBRARY": str(library)} | gpu


def cuda(library: Path, folder: Path, capability: int | None) -> dict[str, str]:
    """For a GPU of this compute capability, or for a machine with a driver and no GPU."""
    gpu = {"STANDIN_CAPABILITY": str(capability)} if capability else {}
    own = {"LOOM_CUDA_LIBRARY": str(library), "STANDIN_PTXAS": str(PTXAS)}
    return _shared(folder, "cuda/run_launch.py") | own | gpu
