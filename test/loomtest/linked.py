"""Launches a kernel from a C program that links its object, natively or under QEMU."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .devices import Grid, Value
from .program import Program
from .tools import LLVM, execute, scratch_folder, tool


class Machine(NamedTuple):
    #: As in `--target=cpu:ISA`.
    isa: str
    triple: str = "x86_64-linux-gnu"
    #: What runs a program for it.
    emulator: tuple[str, ...] = ()


def _riscv(bits: int) -> Machine:
    processor = f"rv64,v=true,vext_spec=v1.0,Zfh=true,vlen={bits}"
    return Machine("riscv64-v", "riscv64-linux-gnu", ("qemu-riscv64", "-cpu", processor))


MACHINES = {
    "native": Machine("native"),
    "x86-64": Machine("x86-64", emulator=("qemu-x86_64", "-cpu", "qemu64")),
    "x86-64-v3": Machine("x86-64-v3", emulator=("qemu-x86_64", "-cpu", "max")),
    # QEMU has no AVX-512.
    "x86-64-v4": Machine("x86-64-v4"),
    "aarch64": Machine("aarch64", "aarch64-linux-gnu", ("qemu-aarch64", "-cpu", "cortex-a53")),
    "riscv64-v128": _riscv(128),
    "riscv64-v512": _riscv(512),
}

_MAIN = """
#include "kernel.h"
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

static void *map(const char *file, size_t bytes) {{
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, open(file, O_RDWR), 0);
}}

int main(void) {{
  loom_grid grid = {{{{{counts}}}}};
  const char *failure = {root}_run({arguments}, &grid, 0, loom_workgroups(&grid));
  return failure && fputs(failure, stderr) >= 0;
}}
"""


def compile_for(machine: Machine, program: Program, format: str, output: Path) -> None:
    options = [f"--target=cpu:{machine.isa}", f"--format={format}", f"--output={output}"]
    execute(tool("loom-compile"), *program.command_line(output.parent), *options, "--retarget")


def can_run(machine: Machine) -> bool:
    features = set(Path("/proc/cpuinfo").read_text().split())
    return (
        machine.isa != "x86-64-v4" or {f"avx512{each}" for each in ("bw", "dq", "vl")} <= features
    )


def launch_linked(
    machine: Machine, program: Program, grid: Grid, values: Sequence[Value], is_shared: bool = False
) -> str:
    """Runs a kernel of a fixed workgroup size on arrays, in place. Returns its disassembly."""
    with scratch_folder() as folder:
        arguments, arrays = [], {}
        for index, value in enumerate(values):
            if isinstance(value, np.ndarray):
                file = folder / f"{index}.bin"
                value.tofile(file)
                arrays[file] = value
                arguments.append(f'map("{file}", {value.nbytes})')
            else:
                arguments.append(str(value))
        counts = ", ".join(map(str, (grid, 1, 1) if isinstance(grid, int) else grid))
        main, kernel, executable = (folder / name for name in ("main.c", "kernel.o", "main"))
        fields = {"root": program.root, "counts": counts, "arguments": ", ".join(arguments)}
        main.write_text(_MAIN.format(**fields))
        compile_for(machine, program, "host-library" if is_shared else "host-object", kernel)
        compile_for(machine, program, "host-header", folder / "kernel.h")
        flags = [f"--target={machine.triple}", "-fuse-ld=lld"]
        # A shared library must name what it needs itself.
        flags += [] if is_shared else ["-static", "-lm"]
        execute(LLVM / "clang", main, kernel, *flags, "-o", executable)
        is_foreign = not machine.triple.startswith("x86_64")
        execute(*machine.emulator, *["-L", f"/usr/{machine.triple}"] * is_foreign, executable)
        for file, array in arrays.items():
            array[...] = np.fromfile(file, array.dtype).reshape(array.shape)
        return execute(LLVM / "llvm-objdump", "-d", kernel)
