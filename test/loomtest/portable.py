"""The portable devices of the tests: Mesa's Vulkan drivers, and WebAssembly."""

import os
import platform
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .program import Program
from .tools import ROOT, execute, scratch_folder, tool

#: A Vulkan device of which nothing is known.
PLAIN = "spirv:vulkan1.3+bda"
#: Where scripts/get-mesa puts its packages.
RECENT = ROOT / ".cache/mesa"
SYSTEM = Path("/usr")
#: How each message of the validation layers starts.
OBJECTION = "Validation "


class Absent(Exception):
    """This machine does not have a device."""


@dataclass(frozen=True)
class Device:
    flags: tuple[str, ...]
    environment: Mapping[str, str] = field(default_factory=dict)
    #: Why this machine does not have it.
    absence: str = ""


def driver(prefix: Path, name: str) -> dict[str, str]:
    """Makes one driver the only one, with no cache to hide what its compiler does."""
    folder = prefix / "share/vulkan/icd.d"
    manifest = folder / f"{name}_icd.{platform.machine()}.json"
    manifest = manifest if manifest.exists() else folder / f"{name}_icd.json"
    return {"VK_ICD_FILENAMES": str(manifest), "MESA_SHADER_CACHE_DISABLE": "true"}


def _lavapipe(prefix: Path, *flags: str, **settings: str) -> Device:
    """The validation layers are on, unless LOOM_UNVALIDATED is set."""
    environment = driver(prefix, "lvp") | settings
    if "LOOM_UNVALIDATED" not in os.environ:
        environment["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
        environment["VK_LAYER_PATH"] = str(prefix / "share/vulkan/explicit_layer.d")
    if prefix != SYSTEM:
        environment["LD_LIBRARY_PATH"] = str(prefix / "lib")
    is_there = Path(environment["VK_ICD_FILENAMES"]).exists()
    absence = "" if is_there or prefix == SYSTEM else "scripts/get-mesa has installed no lavapipe"
    return Device(("--device=vulkan", *flags), environment, absence)


def browser() -> str:
    return shutil.which("chromium-headless-shell") or shutil.which("chromium") or "chromium"


#: The recent lavapipe flushes subnormals, unless this stops it.
EXACT = {"LD_PRELOAD": str(RECENT / "lib/keep_subnormals.so"), "LP_NUM_THREADS": "1"}
DEVICES = {
    "vulkan": _lavapipe(SYSTEM),
    "vulkan:recent": _lavapipe(RECENT),
    "vulkan:exact": _lavapipe(RECENT, **EXACT),
    "vulkan:plain": _lavapipe(RECENT, f"--target={PLAIN}", **EXACT),
    "wasm": Device(("--device=wasm",)),
    "wasm:browser": Device(("--device=wasm",), {"LOOM_WASM_BROWSER": browser()}),
}


def environment(device: str) -> Mapping[str, str]:
    if DEVICES[device].absence:
        raise Absent(DEVICES[device].absence)
    return DEVICES[device].environment


def run_tool(device: str, name: str, *arguments: Path | str) -> str:
    """Runs one of our tools on the device, and returns what it prints."""
    command = [tool(name), *DEVICES[device].flags, *arguments]
    return execute(*command, environment=environment(device), forbidden=OBJECTION)


def compile_spirv(program: Program, target: str = PLAIN, *flags: str) -> bytes:
    with scratch_folder() as folder:
        options = [f"--target={target}", "--retarget", f"--output={folder / 'out.spv'}", *flags]
        execute(tool("loom-compile"), *program.command_line(folder), *options)
        return (folder / "out.spv").read_bytes()


def validate(module: bytes) -> None:
    """By the newest `spirv-val` that there is. Debian's does not know cooperative matrices."""
    with scratch_folder() as folder:
        (folder / "in.spv").write_bytes(module)
        recent = RECENT / "bin/spirv-val"
        validator = recent if recent.exists() else "spirv-val"
        execute(validator, "--target-env", "vulkan1.3", folder / "in.spv")
