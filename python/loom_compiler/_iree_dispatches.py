"""Finds the dispatches in IREE's text, and has IREE lower those that are still on tensors."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from iree.compiler import ir
from iree.compiler.tools.binaries import find_tool

from ._diagnostics import Diagnostic, Error, placeless

CONFIGURING = "iree-hal-configure-target-executable-variants{target=rocm}"
#: IREE's own pipeline for AMD GPUs, as far as it stays in MLIR's vector and GPU dialects.
LOWERING = """builtin.module(
  func.func(
    iree-llvmgpu-lower-executable-target{for-rocdl=true},
    iree-codegen-verify-workgroup-distribution, iree-codegen-remove-index-hints),
  iree-codegen-reconcile-translation-info, iree-codegen-resolve-workgroup-count-hints,
  iree-codegen-convert-hal-descriptor-type-to-gpu-address-space, canonicalize, cse,
  func.func(
    iree-codegen-fold-memref-copy-into-dps-ops, iree-linalg-ext-to-loops,
    iree-codegen-memrefcopy-to-linalg, convert-linalg-to-loops, canonicalize, cse,
    iree-codegen-pad-dynamic-alloc, iree-codegen-hoist-statically-bound-allocations,
    canonicalize, cse),
  iree-codegen-iree-bufferize-constants,
  func.func(iree-codegen-fold-tensor-extract-op, canonicalize))"""
#: With buffer instructions IREE reads beyond its tensors, and Loom would have to check each access.
PLAIN_ACCESSES = "--iree-rocdl-enable-buffer-instructions=false"
BUFFER_MARK = "iree_gpu.use_rocdl_buffer_instructions"
PLACE = re.compile(r'"((?:[^"\\]|\\.)*)":(\d+):(\d+)')


@dataclass(frozen=True)
class Input:
    """A file. MLIR calls the text that it is given `-`."""

    name: str

    def place(self, location: object) -> tuple[str, int, int] | None:
        found = PLACE.search(str(location))
        if not found:
            return None
        return self.name if found[1] == "-" else found[1], int(found[2]), int(found[3])

    def error(self, location: object, message: str) -> Error:
        file, line, column = self.place(location) or (self.name, None, None)
        where = f"{file}:{line}:{column}" if line else file
        text = f"{where}: error: {message}"
        fields: dict[str, Any] = {"file": file, "line": line, "column": column}
        return Error([Diagnostic(severity="error", message=message, text=text, **fields)])

    def parse(self, text: str) -> Any:
        try:
            return ir.Module.parse(text)
        except ir.MLIRError as error:
            first = error.error_diagnostics[0]
            raise self.error(first.location, first.message) from None


@dataclass(frozen=True)
class Dispatch:
    """An export of a `hal.executable.variant`, with its function on memrefs."""

    name: str
    export: Any
    function: Any
    #: The other functions and the globals of its module.
    neighbours: list[Any]
    #: The op whose region computes the workgroup counts, if it has a block.
    counting: Any
    workgroup_size: list[int] | None
    subgroup_size: int | None
    processor: str | None


def children(op: Any) -> Iterator[Any]:
    for region in op.regions:
        for block in region.blocks:
            yield from (inner.operation for inner in block.operations)


def walk(op: Any) -> Iterator[Any]:
    yield op
    for inner in children(op):
        yield from walk(inner)


def attribute(op: Any, name: str) -> Any:
    return op.attributes[name] if name in op.attributes else None  # noqa: SIM401


def symbol(op: Any) -> str | None:
    name = attribute(op, "sym_name")
    return None if name is None else str(name.value)


def _named(op: Any, kind: str) -> list[Any]:
    return [inner for inner in walk(op) if inner.name == kind]


def _integers(text: object) -> list[int]:
    return [int(number) for number in re.findall(r"\b\d+\b", str(text))]


def _lowered(source: Input, executable: Any, variant: Any) -> Any:
    """A module with the variant on memrefs. A process of its own keeps IREE's flags and faults."""
    target = str(attribute(variant, "target"))
    if '<"rocm"' not in target:
        message = "a dispatch on tensors must be for an AMD GPU: --iree-hal-target-device=hip"
        raise source.error(variant.location, message)
    for op in _named(variant, "hal.interface.binding.subspan"):
        if BUFFER_MARK in op.attributes:
            del op.attributes[BUFFER_MARK]
    is_configured = any("translation_info" in op.attributes for op in _named(variant, "func.func"))
    passes = LOWERING if is_configured else f"{CONFIGURING},{LOWERING}"
    command = [find_tool("iree-opt"), PLAIN_ACCESSES, "--mlir-print-debuginfo"]
    command.append(
        f"--pass-pipeline=builtin.module(hal.executable(hal.executable.variant({passes})))"
    )
    text = executable.get_asm(enable_debug_info=True, use_local_scope=True)
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    if result.returncode:
        cause = re.search(r"error: (.*)", result.stderr)
        why = cause[1] if cause else f"iree-opt ended with status {result.returncode}"
        raise source.error(variant.location, f"IREE cannot lower this: {why}")
    return source.parse(result.stdout)


def _dispatch(source: Input, variant: Any, export: Any) -> Dispatch:
    name = symbol(export) or ""
    members = [op for module in _named(variant, "builtin.module") for op in children(module)]
    function = next((op for op in members if op.name == "func.func" and symbol(op) == name), None)
    if function is None:
        message = f"`@{name}` has no `func.func`; give what --compile-to=executable-sources writes"
        raise source.error(export.location, message)
    configs = _named(variant, "iree_codegen.dispatch_config")
    own = [op for op in configs if attribute(op, "function_ref").value == name]
    info = str(attribute(function, "translation_info"))

    def setting(key: str) -> list[int] | None:
        stated = (attribute(op, key) for op in (*own, export))
        spelled = re.search(rf"\b{key} = (\[.*?\]|\d+)", info)
        found = next((it for it in stated if it is not None), spelled and spelled[1])
        return None if found is None else _integers(found)

    size, lanes = setting("workgroup_size"), setting("subgroup_size")
    exported = {symbol(op) for op in _named(variant, "hal.executable.export")}
    shared = [op for op in members if op.name in ("func.func", "memref.global")]
    processor = re.search(r'arch = "(gfx\w+)"', str(attribute(variant, "target")))
    return Dispatch(
        name=name,
        export=export,
        function=function,
        neighbours=[op for op in shared if symbol(op) not in exported],
        counting=[*own, export][0],
        workgroup_size=size and [*size, 1, 1][:3],
        subgroup_size=lanes[0] if lanes else None,
        processor=processor[1] if processor else None,
    )


def dispatches(source: Input, text: str, wanted: str | None) -> Iterator[Dispatch]:
    """Those of the first variant of each executable. Each is valid until the next is asked for."""
    names, lines = [], 0
    for part in re.split(r"(?m)^// -----[ \t\r]*$", text):
        module = source.parse("\n" * lines + part)
        lines += part.count("\n")
        for executable in _named(module.operation, "hal.executable"):
            for variant in _named(executable, "hal.executable.variant")[:1]:
                own = [symbol(op) for op in _named(variant, "hal.executable.export")]
                names += own
                if wanted in (None, *own):
                    yield from _of_variant(source, executable, variant, wanted)
    if not names:
        message = "it has no `hal.executable`; give what --compile-to=executable-sources writes"
        raise source.error(None, message)
    if wanted not in (None, *names):
        known = ", ".join(map(str, names))
        raise Error([placeless(f"{source.name} has no dispatch `{wanted}`; it has {known}")])


def _of_variant(
    source: Input, executable: Any, variant: Any, wanted: str | None
) -> Iterator[Dispatch]:
    is_abstract = any(
        op.name.startswith("linalg.") or any("tensor<" in str(it.type) for it in op.results)
        for op in walk(variant)
    )
    if is_abstract:
        for other in _named(executable, "hal.executable.variant")[1:]:
            other.erase()
        module = _lowered(source, executable, variant)
        [variant] = _named(module.operation, "hal.executable.variant")
    for export in _named(variant, "hal.executable.export"):
        if wanted in (None, symbol(export)):
            yield _dispatch(source, variant, export)
