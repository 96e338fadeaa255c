"""Runs our tools, from $LOOM_BIN or target/release, and upstream's compiler, the peer."""

import os
import re
import subprocess
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from .program import Program

ROOT = Path(__file__).resolve().parents[2]
PEER = ROOT / "test/tools/peer/upstream-loom"
LLVM = Path(os.environ.get("LLVM_SYS_221_PREFIX", "/usr/lib/llvm-22"), "bin")
DEFAULT_TARGET = "gfx1151"
PTXAS = Path(sysconfig.get_path("purelib"), "nvidia/cuda_nvcc/bin/ptxas")


class ToolError(Exception):
    """A tool ended with a status other than 0, or said what it must not."""

    def __init__(self, result: subprocess.CompletedProcess[str]) -> None:
        name = Path(result.args[0]).name
        super().__init__(f"{name} exited with {result.returncode}: {result.stderr}{result.stdout}")
        self.status, self.stderr = result.returncode, result.stderr


def tool(name: str) -> Path:
    return Path(os.environ.get("LOOM_BIN", ROOT / "target/release"), name).resolve()


def execute(
    *command: Path | str, environment: Mapping[str, str] | None = None, forbidden: str = ""
) -> str:
    """Runs a command and returns what it printed. It also fails if `forbidden` is in its errors."""
    settings = {**os.environ, **(environment or {})}
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, env=settings)
    if result.returncode or (forbidden and forbidden in result.stderr):
        raise ToolError(result)
    return result.stdout


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="loom-") as folder:
        yield Path(folder)


def compile_ours(
    program: Program, target: str = DEFAULT_TARGET, *flags: str, format: str = "amdgpu-hsaco"
) -> bytes:
    with scratch_folder() as folder:
        output = folder / "output"
        options = [f"--target=amdgpu:{target}", f"--format={format}", f"--output={output}"]
        execute(tool("loom-compile"), *program.command_line(folder), *options, *flags)
        return output.read_bytes()


def compile_ptx(program: Program, target: str = "sm_80", *flags: str) -> str:
    with scratch_folder() as folder:
        inputs = program.command_line(folder)
        return execute(tool("loom-compile"), *inputs, f"--target=nvptx:{target}", *flags)


def assemble(ptx: str) -> None:
    """For the processor that it names. A warning is a failure."""
    with scratch_folder() as folder:
        (folder / "in.ptx").write_text(ptx)
        [target] = re.findall(r"^\.target (\w+)", ptx, re.M)
        execute(PTXAS, "-Werror", f"-arch={target}", folder / "in.ptx", "-o", folder / "out")


def run_peer(
    command: str, program: Program, target: str = DEFAULT_TARGET, *flags: str
) -> tuple[bytes, str]:
    """The output file of a command of the peer, and what it printed."""
    with scratch_folder() as folder:
        output, inputs = folder / "output", program.for_peer().command_line(folder)
        printed = execute(
            PEER, command, *inputs, f"--target={target}", f"--output={output}", *flags
        )
        return output.read_bytes(), printed


def peer_verdicts(*hsacos: bytes) -> list[str]:
    """For each: `accepted`, or why upstream's loader or its PM4 dispatcher refuses it."""
    with scratch_folder() as folder:
        files = [folder / f"{index}.hsaco" for index in range(len(hsacos))]
        for file, hsaco in zip(files, hsacos, strict=True):
            file.write_bytes(hsaco)
        return re.findall(r"^(?:accepted|loader:|pm4:).*", execute(PEER, "load", *files), re.M)


def compile_peer(program: Program, target: str = DEFAULT_TARGET) -> bytes:
    return run_peer("compile", program, target)[0]
