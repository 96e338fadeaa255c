"""Raises and runs a few lines of MLIR as the body of a kernel."""

import re
from collections.abc import Sequence

import numpy as np

from . import stock
from .devices import Array, run
from .program import Program

NAMES = {"int8": "i8", "int32": "i32", "float16": "f16", "float32": "f32", "float64": "f64"}
SHARED = "#gpu.address_space<workgroup>"


def memref(array: Array) -> str:
    return f"memref<{''.join(f'{size}x' for size in array.shape)}{NAMES[array.dtype.name]}>"


def module(
    body: str,
    threads: int | Sequence[int],
    arrays: Sequence[Array],
    symbols: str = "",
    attributes: str = "",
) -> str:
    """In `body`, `%m0` is the first array and `$0` its type, and `%t` is the invocation's x.

    `%c7` is that number as an index, and `%w7` as an `i32`.
    """
    size = ", ".join(map(str, [*np.atleast_1d(threads), 1, 1][:3]))
    parameters = ", ".join(f"%m{number}: ${number}" for number in range(len(arrays)))
    used = sorted(set(re.findall(r"%([cw])(\d+)\b", body)))
    kinds = {"c": "index", "w": "i32"}
    constants = "".join(f"%{k}{n} = arith.constant {n} : {kinds[k]}\n" for k, n in used)
    text = f"""gpu.module @m {{ {symbols}
      gpu.func @k({parameters}) kernel
          attributes {{{attributes} known_block_size = array<i32: {size}>}} {{
        {constants} %t = gpu.thread_id x
        {body}
        gpu.return
      }}
    }}"""
    return re.sub(r"\$(\d)", lambda number: memref(arrays[int(number[1])]), text)


def launch(
    device: str,
    body: str,
    threads: int | Sequence[int],
    *arrays: Array,
    target: str | None = None,
    **more: str,
) -> str:
    """Runs one workgroup, and returns its Loom."""
    loom = stock.raised(module(body, threads, arrays, **more), target=target)
    run(device, Program.of(loom, "k"), 1, *arrays, target=target or "gfx1151")
    return loom


def normal(random: np.random.Generator, *shape: int, dtype: type = np.float32) -> Array:
    return random.standard_normal(shape).astype(dtype)


def rows(*bodies: str) -> str:
    """Each body makes `%r` of `%v`, the invocation's element of `%m0`, for a row of `%m1`."""
    lines = ["%v = memref.load %m0[%t] : $0"]
    for row, body in enumerate(bodies):
        store = f"memref.store %r, %m1[%c{row}, %t] : $1"
        lines.append(f"scf.execute_region {{\n{body}\n{store}\nscf.yield\n}}")
    return "\n".join(lines)
