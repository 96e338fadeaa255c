"""The real HIP runtime and comgr of ROCm 6.3, from conda-forge. They load with no GPU."""

import fcntl
import shutil
from pathlib import Path

from .tools import ROOT, ToolError, execute

PACKAGES = ["hip-runtime-amd=6.3.3", "rocm-comgr=6.3.3"]
PREFIX = ROOT / ".cache/rocm-6.3.3"


class UnavailableError(Exception):
    """They are not in the cache, and cannot be downloaded."""


def install() -> Path:
    """Gives their prefix, after a download of 120 MB the first time."""
    PREFIX.parent.mkdir(exist_ok=True)
    with (PREFIX.parent / "rocm.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (PREFIX / ".complete").exists():
            if not shutil.which("micromamba"):
                raise UnavailableError("ROCm 6.3 is installed with micromamba, which is missing")
            shutil.rmtree(PREFIX, ignore_errors=True)
            flags = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
            try:
                execute("micromamba", "create", *flags, f"--prefix={PREFIX}", *PACKAGES)
            except ToolError as error:
                raise UnavailableError(f"ROCm 6.3 cannot be installed: {error}") from error
            (PREFIX / ".complete").touch()
    return PREFIX
