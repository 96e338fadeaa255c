"""Writes a dispatch as a `gpu.func`, in the generic syntax of the MLIR that Loom is built on."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from iree.compiler import ir

from ._iree_dispatches import Dispatch, Input, attribute, walk

STOCK = {"affine", "amdgpu", "arith", "cf", "func", "gpu", "index", "math", "memref", "scf"}
STOCK |= {"ub", "vector"}
#: Each says something of its operands to IREE alone, and passes them on.
HINTS = {
    "iree_codegen.index_hint",
    "iree_codegen.swizzle_hint",
    "iree_tensor_ext.dispatch.workload.ordinal",
    "util.optimization_barrier",
}
QUERIES = {
    "hal.interface.workgroup.id": "gpu.block_id",
    "hal.interface.workgroup.count": "gpu.grid_dim",
    "hal.interface.workgroup.size": "gpu.block_dim",
}
#: What IREE's MLIR spells otherwise.
SPELLINGS = [
    (r"#gpu\.(dim|all_reduce_op|shuffle_mode|broadcast)<(\w+)>", r"#gpu<\1 \2>"),
    (r"#amdgpu\.(mfma_perm_b|dpp_perm)<([^>]*)>", r"#amdgpu<\1 \2>"),
    (r"#rocdl\.mfma_perm_b<(\w+)>", r"#amdgpu<mfma_perm_b \1>"),
    (r"#hal\.descriptor_type<\w+>|#gpu\.address_space<constant>", "#gpu.address_space<global>"),
]
#: A binding has no stated size, and a dynamic one would become a parameter.
BINDING = f"{1 << 62}xi8"
MOST = (1 << 63) - 1


def _spelled(item: object) -> str:
    text = str(item)
    for pattern, replacement in SPELLINGS:
        text = re.sub(pattern, replacement, text)
    return text


def _quoted(text: str) -> str:
    return str(ir.StringAttr.get(text))


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


class Writer:
    """Each line that it writes ends in the place of its op in the input."""

    def __init__(self, source: Input) -> None:
        self.source, self.text = source, ""
        self.names: dict[Any, str] = {}
        self.count = 0
        self.here = "unknown"

    def dispatch(self, dispatch: Dispatch) -> None:
        layout = str(attribute(dispatch.export, "layout"))
        constants = re.search(r"constants = (\d+)", layout)
        parameters = [
            *((f"binding{it}", f"memref<{BINDING}>") for it in range(layout.count(".binding<"))),
            *((f"constant{it}", "i32") for it in range(int(constants[1]) if constants else 0)),
        ]
        self.names.clear()
        self.move_to(dispatch.export)
        self.text += f"gpu.module @iree.dispatch.{self.fresh()[2:]} {{\n"
        for neighbour in dispatch.neighbours:
            self.op(neighbour)
        settings = [f"known_block_size = array<i32: {_listed(self.workgroup_size(dispatch))}>"]
        if dispatch.subgroup_size in (32, 64):
            settings.append(f"loom.subgroup_size = {dispatch.subgroup_size}")
        if dispatch.counting.regions[0].blocks:
            self.counts(dispatch.counting)
            settings.append("loom.workgroups = @iree.workgroups")

        self.move_to(dispatch.function)
        signature = _listed(f"%{name}: {ty} {self.named(name)}" for name, ty in parameters)
        self.text += f"gpu.func @{_quoted(dispatch.name)}({signature}) kernel "
        self.text += f"attributes {{{_listed(settings)}}} {{\n"
        self.region(dispatch.function.regions[0], is_kernel=True)
        self.move_to(dispatch.function)
        self.line("}")
        self.text += "}\n"

    def workgroup_size(self, dispatch: Dispatch) -> Sequence[int]:
        if dispatch.workgroup_size:
            return dispatch.workgroup_size
        if any(op.name == "gpu.thread_id" for op in walk(dispatch.function)):
            message = f"`@{dispatch.name}` asks for its thread, and states no `workgroup_size`"
            raise self.source.error(dispatch.function.location, message)
        return (1, 1, 1)

    def counts(self, holder: Any) -> None:
        """The region's first argument is the device."""
        self.move_to(holder)
        workload = list(holder.regions[0].blocks[0].arguments)[1:]
        parameters = _listed(
            f"{self.name(value)}: {value.type} {self.named(f'workload{position}')}"
            for position, value in enumerate(workload)
        )
        self.text += f"func.func @iree.workgroups({parameters}) -> (index, index, index) {{\n"
        *body, end = holder.regions[0].blocks[0].operations
        for op in body:
            self.op(op.operation)
        self.line(f"func.return {self.values(end.operands)} : index, index, index")
        self.line("}")

    def move_to(self, op: Any) -> None:
        """An op with no place gets that of the last one."""
        if place := self.source.place(op.location):
            self.here = f"{_quoted(place[0])}:{place[1]}:{place[2]}"

    def named(self, name: str) -> str:
        """The location by which a parameter has a name in Loom."""
        return f'loc(fused<"%{name}">[{self.here}])'

    def line(self, text: str) -> None:
        self.text += f"{text} loc({self.here})\n"

    def fresh(self) -> str:
        self.count += 1
        return f"%v{self.count}"

    def define(self, text: str) -> str:
        name = self.fresh()
        self.line(f"{name} = {text}")
        return name

    def name(self, value: Any) -> str:
        """That of a value, or without its `%` that of a block."""
        if value not in self.names:
            self.names[value] = self.fresh()
        return self.names[value]

    def values(self, values: Iterable[Any]) -> str:
        return _listed(map(self.name, values))

    def region(self, region: Any, is_kernel: bool = False) -> None:
        for position, block in enumerate(region.blocks):
            if position or not is_kernel:
                typed = (f"{self.name(it)}: {_spelled(it.type)}" for it in block.arguments)
                self.text += f"^{self.name(block)[1:]}({_listed(typed)}):\n"
            for op in block.operations:
                if is_kernel and op.operation.name == "func.return":
                    self.line("gpu.return")
                else:
                    self.op(op.operation)

    def op(self, op: Any) -> None:
        self.move_to(op)
        results: Sequence[str] = []
        if op.name in HINTS:
            results = [self.name(it) for it in op.operands]
        elif op.name in QUERIES:
            results = [self.define(f"{QUERIES[op.name]} {'xyz'[attribute(op, 'dimension').value]}")]
        elif op.name == "hal.interface.constant.load" and str(op.result.type) == "i32":
            results = [f"%constant{attribute(op, 'ordinal').value}"]
        elif op.name == "hal.interface.binding.subspan" and isinstance(
            op.result.type, ir.MemRefType
        ):
            results = [self.subspan(op)]
        elif op.name == "util.assume.int":
            pairs = zip(op.operands, attribute(op, "assumptions"), strict=True)
            results = [self.assumed(value, alternatives) for value, alternatives in pairs]
        elif op.name == "amdgpu.sched_barrier":
            # Loom's fence lets nothing pass, whatever the mask allows.
            self.line("amdgpu.sched_barrier allow = <none>")
        elif op.name == "gpu.barrier" and "<workgroup>" in str(
            attribute(op, "scope") or "<workgroup>"
        ):
            self.line(self.barrier(op))
        elif op.name.split(".")[0] in STOCK and op.name != "gpu.barrier":
            self.generic(op)
        else:
            raise self.source.error(op.location, f"cannot import this `{op.name}`")
        self.names.update(zip(op.results, results, strict=False))

    def barrier(self, op: Any) -> str:
        """In the older MLIR a `gpu.barrier` orders all memory."""
        is_local = str(attribute(op, "address_spaces")) == "[#gpu.address_space<workgroup>]"
        return "amdgpu.lds_barrier" if is_local else "gpu.barrier"

    def generic(self, op: Any) -> None:
        here = self.here
        self.text += f"{self.values(op.results)} = " * bool(len(op.results))
        self.text += f'"{op.name}"({self.values(op.operands)})'
        if len(op.successors):
            self.text += f"[{_listed('^' + self.name(it)[1:] for it in op.successors)}]"
        for position, region in enumerate(op.regions):
            self.text += ", {\n" if position else " ({\n"
            self.region(region)
            self.text += "}"
        self.text += ")" * bool(len(op.regions))
        self.here = here
        named = (op.attributes[position] for position in range(len(op.attributes)))
        kept = (it for it in named if not it.name.startswith(("iree", "lowering_config")))
        attributes = _listed(f"{_quoted(it.name)} = {_spelled(it.attr)}" for it in kept)
        operands, results = (
            _listed(_spelled(it.type) for it in each) for each in (op.operands, op.results)
        )
        self.line(f" {{{attributes}}} : ({operands}) -> ({results})")

    def assumed(self, value: Any, alternatives: Iterable[Any]) -> str:
        """What holds of an index in each of the alternatives."""

        def stated(key: str, default: int) -> list[int]:
            found = (re.search(rf"{key} = (\d+)", str(it)) for it in alternatives)
            return [int(it[1]) if it else default for it in found] or [default]

        name, high = self.name(value), max(stated("umax", MOST + 1))
        if str(value.type) != "index" or high > MOST:
            return name
        promises = [f"range({name}, {min(stated('umin', 0))}, {high})"]
        if 1 < (divisor := math.gcd(*stated("udiv", 1))) <= MOST:
            promises.append(f"mul({name}, {divisor})")
        return self.define(f"loom_index.assume {name} [{_listed(promises)}] : index")

    def subspan(self, op: Any) -> str:
        """A layout with an offset counts it from the start of the binding."""
        ty, operands = op.result.type, [self.name(it) for it in op.operands]
        has_offset = list(attribute(op, "operandSegmentSizes"))[0]
        zero = self.define("arith.constant 0 : index")
        offset, dynamic = (operands[0], operands[1:]) if has_offset else (zero, operands)
        space = "" if ty.memory_space is None else f", {_spelled(ty.memory_space)}"
        whole, binding = f"memref<{BINDING}{space}>", f"%binding{attribute(op, 'binding').value}"
        if space:
            binding = self.define(
                f"memref.memory_space_cast {binding} : memref<{BINDING}> to {whole}"
            )
        dense = _spelled(ir.MemRefType.get(ty.shape, ty.element_type, memory_space=ty.memory_space))
        is_dense = dense == _spelled(ty)
        view = self.define(
            f"memref.view {binding}[{offset if is_dense else zero}][{_listed(dynamic)}]"
            f" : {whole} to {dense}"
        )
        if is_dense:
            return view

        width = re.search(r"\d+|$", str(ty.element_type))
        bytes_ = -(-int(width and width[0] or 64) // 8)
        size = self.define(f"arith.constant {bytes_} : index")
        start = self.define(f"arith.divui {offset}, {size} : index")
        parts, rank = self.fresh(), ty.rank
        self.line(
            f"{parts}:{2 + 2 * rank} = memref.extract_strided_metadata {view} : {dense}"
            f" -> {_listed([f'memref<{ty.element_type}{space}>', *['index'] * (1 + 2 * rank)])}"
        )
        strides, first = ty.get_strides_and_offset()
        own = [start, *(f"{parts}#{2 + position}" for position in range(2 * rank))]
        stated = zip([first, *ty.shape, *strides], own, strict=True)
        numbers = [value if number == -MOST - 1 else number for number, value in stated]
        return self.define(
            f"memref.reinterpret_cast {view} to offset: [{numbers[0]}],"
            f" sizes: [{_listed(numbers[1 : 1 + rank])}], strides: [{_listed(numbers[1 + rank :])}]"
            f" : {dense} to {_spelled(ty)}"
        )
