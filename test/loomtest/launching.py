"""Runs MLIR's host code as its own back end compiles it, and each launch on one of our devices."""

import ctypes
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import stock
from .devices import Array, Value, launch_with_tool, run
from .program import Program
from .tools import DEFAULT_TARGET, execute, tool

SCALARS: dict[str, tuple[str, Any]] = {
    "index": ("long", ctypes.c_int64),
    "i64": ("long", ctypes.c_int64),
    "i32": ("int", ctypes.c_int32),
    "i1": ("_Bool", ctypes.c_bool),
    "f32": ("float", ctypes.c_float),
}
DESCRIPTOR = ("long *", ctypes.POINTER(ctypes.c_int64))
LAUNCH = re.compile(
    r"(?:%\S+ = )?gpu\.launch_func +(?:async +(?:\[.*?\])? *)?@(\S+)::@(\S+) +blocks in \((.*?)\)"
    r" threads in \((.*?)\) *(?:dynamic_shared_memory_size \S+)? *(?:args\((.*)\))?$",
    re.M,
)
#: On one machine with one memory, and with no streams.
HOST_OPS = {
    r"(%\w+)(?:, %\w+)? = gpu\.alloc [^(]*": r"\1 = memref.alloc",
    r"(?:%\w+ = )?gpu\.memcpy .*?(%\w+), (%\w+) : (memref<.*>), (memref<.*>)": (
        r"memref.copy \2, \1 : \4 to \3"
    ),
    r"(?:%\w+ = )?gpu\.(?:wait|dealloc|host_register)\b.*": "",
    r"(?s)\n  gpu\.module .*?\n  }": "",
    r", #gpu\.address_space<\w+>": "",
}


def _parts(memref: str, descriptor: Any) -> list[Value]:
    """The parameters that `loom-raise` gives a memref."""
    found = re.fullmatch(
        r"memref<((?:[\d?]+x)*)[a-z]+(\d*)(?:, strided<\[(.*)\](?:, offset: (\S+))?>)?.*>", memref
    )
    assert found, memref
    extents, rank = found[1].split("x")[:-1], found[1].count("x")
    offset, sizes, strides = (
        descriptor[2],
        descriptor[3 : 3 + rank],
        descriptor[3 + rank : 3 + 2 * rank],
    )
    last = offset + sum(
        max(size - 1, 0) * stride for size, stride in zip(sizes, strides, strict=True)
    )
    count = (last + 1) * -(-int(found[2] or 64) // 8)
    memory = np.frombuffer((ctypes.c_byte * count).from_address(descriptor[1]), np.int8)
    stated = [*extents, found[4], *(found[3].split(", ") if found[3] else [None] * rank)]
    numbers = zip(stated, [*sizes, offset, *strides], strict=True)
    return [memory, *(number for word, number in numbers if word == "?")]


class Host:
    """`text` has outlined kernels. `helpers` is C for the functions that it only declares."""

    def __init__(
        self, text: str, folder: Path, target: str = DEFAULT_TARGET, helpers: str = ""
    ) -> None:
        self.target, self.device = target, "cpu"
        self.errors: list[Exception] = []
        self.launched = 0
        both = stock.optimize(text, f"loom-raise{{target={target}}}")
        (folder / "raised.mlir").write_text(stock.optimize(both, "loom-raise{isolate=true}"))
        self.loom = execute(tool("loom-translate"), "--export-loom", folder / "raised.mlir")
        plain = stock.optimize(both, locations=False)
        hooks: list[Any] = []
        declarations, stubs = [], [helpers]

        def call(launch: re.Match[str]) -> str:
            pairs = re.findall(r"(%[\w#]+) : (.*?)(?=, %|$)", launch[5] or "")
            values, types = [pair[0] for pair in pairs], ["index"] * 6 + [pair[1] for pair in pairs]
            kinds = [SCALARS.get(each, DESCRIPTOR) for each in types]
            names = [f"p{position}" for position in range(len(types))]
            listed = ", ".join(f"{kind[0]} {name}" for kind, name in zip(kinds, names, strict=True))
            number, signature = len(hooks), f"({', '.join(types)})"
            stubs.append(
                f"void (*hook{number})({listed});\n"
                f"void _mlir_ciface_launch{number}({listed})"
                f" {{ hook{number}({', '.join(names)}); }}"
            )
            declarations.append(
                f"func.func private @launch{number}{signature} attributes {{llvm.emit_c_interface}}"
            )
            original = plain[plain.index(f"gpu.module @{launch[1]} ") :]
            marks = re.search(rf"gpu\.func @{launch[2]}\(.*loom\.raised = \"(.*?)\"", original)
            assert marks, launch[0]
            prototype = ctypes.CFUNCTYPE(None, *(kind[1] for kind in kinds))
            hooks.append(prototype(self._launcher(marks[1], types[6:])))
            operands = ", ".join([launch[3], launch[4], *values])
            return f"func.call @launch{number}({operands}) : {signature} -> ()"

        host = LAUNCH.sub(call, plain)
        host = host.rstrip().removesuffix("}") + "\n".join([*declarations, "}"])
        for pattern, replacement in HOST_OPS.items():
            host = re.sub(pattern, replacement, host)
        host = re.sub(
            r"(?s)\n  loom_kernel\.def .*?\n  }(?=\n)|\n  loom_(?:config|target)[^\n]*", "", host
        )
        self.library = stock.Library(host, folder, "\n".join(stubs))
        for number, hook in enumerate(hooks):
            slot = ctypes.c_void_p.in_dll(self.library.library, f"hook{number}")
            slot.value = ctypes.cast(hook, ctypes.c_void_p).value
        self.hooks = hooks

    def _launcher(self, root: str, types: Sequence[str]) -> Callable[..., None]:
        def launch(*given: Any) -> None:
            try:
                values: list[Value] = []
                for memref, value in zip(types, given[6:], strict=True):
                    plain = np.float32(value) if memref == "f32" else value
                    values += [plain + 0] if memref in SCALARS else _parts(memref, value)
                stem = root.replace(".raised", "")
                sizes = zip("xyz", given[3:6], strict=True)
                config = {f"{stem}.block_size_{axis}": size for axis, size in sizes}
                program = Program((self.loom,), root, config)
                if "kernel.print" in self.loom:
                    printed = launch_with_tool(program, given[:3], values, self.target, self.device)
                    print(printed, end="", flush=True)
                else:
                    run(self.device, program, given[:3], *values, target=self.target)
                self.launched += 1
            # An exception cannot pass through the host's code.
            except Exception as error:
                self.errors.append(error)

        return launch

    def call(self, name: str, device: str, arrays: Sequence[Array] = ()) -> None:
        self.device = device
        self.library.call(name, arrays)
        if self.errors:
            raise self.errors.pop()
