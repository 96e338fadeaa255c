"""Raises kernels of MLIR's own dialects, and compiles the same with MLIR's own back ends."""

import ctypes
import re
from collections.abc import Sequence
from pathlib import Path

from .devices import Array
from .tools import LLVM, execute, scratch_folder, tool

#: Patterns that no pass of MLIR applies.
PATTERNS = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op {transform.readonly}) {
    transform.apply_patterns to %module {
      transform.apply_patterns.vector.lower_masked_transfers
      transform.apply_patterns.vector.transfer_permutation_patterns
      transform.apply_patterns.vector.lower_scan
    } : !transform.any_op
    transform.yield
  }
}"""
#: From any of the dialects that `loom-raise` takes to LLVM's, with nothing of ours.
TO_LLVM = [
    "func.func(llvm-request-c-wrappers)",
    "async-to-async-runtime,async-runtime-ref-counting,convert-async-to-llvm",
    "func.func(lower-vector-mask,lower-vector-multi-reduction,scf-forall-to-for)",
    "func.func(convert-vector-to-scf{full-unroll=true},affine-expand-index-ops)",
    "func.func(arith-expand{include-f8e8m0=true})",
    "func.func(memref-expand)",
    "convert-math-to-funcs,expand-strided-metadata,lower-affine",
    "convert-vector-to-llvm{vector-contract-lowering=outerproduct}",
    "convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts",
]


def optimize(text: str, *passes: str, locations: bool = True) -> str:
    """What the stock `mlir-opt` makes of some MLIR, with our plugin loaded."""
    plugin = tool("libloom_plugin.so")
    with scratch_folder() as folder:
        (folder / "input.mlir").write_text(text)
        return execute(
            LLVM / "mlir-opt",
            f"--load-dialect-plugin={plugin}",
            f"--load-pass-plugin={plugin}",
            f"--pass-pipeline=builtin.module({','.join(passes)})",
            f"--mlir-print-debuginfo={str(locations).lower()}",
            folder / "input.mlir",
        )


def raised(text: str, *passes: str, target: str | None = None) -> str:
    """The Loom of the kernels that `passes` leave in some MLIR."""
    options = "isolate=true" + (f" target={target}" if target else "")
    with scratch_folder() as folder:
        (folder / "raised.mlir").write_text(optimize(text, *passes, f"loom-raise{{{options}}}"))
        return execute(tool("loom-translate"), "--export-loom", folder / "raised.mlir")


def hsaco(text: str, processor: str) -> bytes:
    """The one `gpu.module` of some MLIR, with a pointer for each memref."""
    is_wide = processor.startswith("gfx9")
    with scratch_folder() as folder:
        (folder / "llvm/bin").mkdir(parents=True)
        (folder / "llvm/bin/ld.lld").symlink_to(LLVM / "ld.lld")
        lowering = f"convert-gpu-to-rocdl{{chipset={processor} use-bare-ptr-memref-call-conv=true}}"
        binary = optimize(
            text,
            f"gpu.module(lower-affine,convert-scf-to-cf,{lowering},reconcile-unrealized-casts)",
            f"rocdl-attach-target{{chip={processor} wave64={str(is_wide).lower()}}}",
            f"gpu-module-to-binary{{toolkit={folder}}}",
        )
    [quoted] = re.findall(r'"(\\7FELF.*?)">', binary)
    escaped = re.sub(
        r"\\(\\|..)", lambda it: it[1] if it[1] == "\\" else chr(int(it[1], 16)), quoted
    )
    return escaped.encode("latin-1")


class Library:
    """The functions of some MLIR, compiled for this machine. Each takes only dense memrefs."""

    def __init__(self, text: str, folder: Path, c_source: str = "") -> None:
        lowered, code, library = (folder / name for name in ["low.mlir", "low.ll", "stock.so"])
        (folder / "patterns.mlir").write_text(PATTERNS)
        loading = f"transform-preload-library{{transform-library-paths={folder}/patterns.mlir}}"
        lowered.write_text(optimize(text, loading, "transform-interpreter", *TO_LLVM))
        (folder / "more.c").write_text(c_source)
        execute(LLVM / "mlir-translate", "--mlir-to-llvmir", lowered, "-o", code)
        helpers = LLVM.parent / "lib"
        linking = [f"-L{helpers}", f"-Wl,-rpath,{helpers}", "-lm"]
        linking += [
            f"-lmlir_{name}" for name in ["c_runner_utils", "runner_utils", "async_runtime"]
        ]
        execute(
            LLVM / "clang",
            "-shared",
            "-fPIC",
            "-O0",
            "-w",
            code,
            folder / "more.c",
            "-o",
            library,
            *linking,
        )
        self.library = ctypes.CDLL(str(library))

    def call(self, name: str, arrays: Sequence[Array]) -> None:
        def descriptor(array: Array) -> ctypes.Array[ctypes.c_int64]:
            strides = [stride // array.itemsize for stride in array.strides]
            numbers = [array.ctypes.data, array.ctypes.data, 0, *array.shape, *strides]
            return (ctypes.c_int64 * len(numbers))(*numbers)

        self.library[f"_mlir_ciface_{name}"](*map(descriptor, arrays))
