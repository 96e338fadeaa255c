"""Interprets the host side of an IREE program, with Loom's kernels for its dispatches."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from iree.compiler import ir

from .devices import Array

#: Is given a dispatch's name, its workload, and its bindings and constants.
Launcher = Callable[[str, list[int], list[Any]], None]

ARITHMETIC: dict[str, Callable[..., int]] = {
    "arith.addi": operator.add,
    "arith.muli": operator.mul,
    "arith.shrui": operator.rshift,
    "arith.index_castui": int,
    "arith.trunci": int,
    "util.align": lambda size, step: -(-size // step) * step,
}
#: Checks, waits and releases.
IDLE = {"hal.buffer_view.assert", "hal.element_type", "hal.encoding_type", "stream.yield"}
IDLE |= {"stream.resource.dealloca", "stream.timepoint.join"}


class Host:
    """`text` is what `iree-compile --compile-to=executable-sources` writes, or a later stage."""

    def __init__(self, text: str, launch: Launcher) -> None:
        self.text, self.launch = text, launch
        self.values: dict[Any, Any] = {}

    def call(self, name: str, arrays: Sequence[Array]) -> list[Array]:
        """Returns the bytes of each result."""
        with ir.Context():
            module = ir.Module.parse(self.text)
            function = ir.SymbolTable(module.operation)[name]
            return self._block(function.regions[0].blocks[0], arrays)

    def _block(self, block: Any, arguments: Sequence[Any]) -> list[Any]:
        self.values.update(zip(block.arguments, arguments, strict=False))
        for op in (it.operation for it in block.operations):
            operands = [self.values.get(it) for it in op.operands]
            if op.name == "util.return":
                return operands
            self.values.update(zip(op.results, self._op(op, operands), strict=False))
        return []

    def _op(self, op: Any, operands: list[Any]) -> Sequence[Any]:
        match op.name:
            case name if name in ARITHMETIC:
                return [ARITHMETIC[name](*operands) % (1 << getattr(op.result.type, "width", 64))]
            case "arith.constant":
                return [op.attributes["value"].value]
            case "hal.buffer_view.dim":
                return [operands[0].shape[op.attributes["index"].value]]
            case "stream.tensor.import":
                return [operands[0].reshape(-1).view(np.int8)]
            case "stream.resource.alloca":
                return [np.full(operands[0], -1, np.int8)]
            case "stream.timepoint.await" | "stream.tensor.export":
                return operands
            case "stream.cmd.execute" | "stream.cmd.concurrent":
                return self._block(op.regions[0].blocks[0], operands)
            case "stream.cmd.fill":
                memory, _, start, length, value = operands
                memory[start : start + length].view(f"i{op.operands[4].type.width // 8}")[:] = value
            case "stream.cmd.dispatch":
                self._dispatch(op, operands)
            case name:
                assert name in IDLE, f"the host does not know `{name}`"
        return []

    def _dispatch(self, op: Any, operands: list[Any]) -> None:
        rest = iter(operands)
        groups = ([next(rest) for _ in range(it)] for it in op.attributes["operandSegmentSizes"])
        workload, constants, resources, _, starts, lengths = groups
        ranges = zip(resources, starts, lengths, strict=True)
        bindings = [memory[start : start + length] for memory, start, length in ranges]
        words = np.array(constants, np.int64).astype(np.int32)
        self.launch(op.attributes["entry_points"][0].value[-1], workload, [*bindings, *words])
