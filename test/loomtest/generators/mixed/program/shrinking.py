"""Edits that make a kernel smaller. An evaluation then tells whether it is still valid."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ....devices import Array
from ...trial import Trial
from .arithmetic import Undefined
from .jumps import Call, Exit, Graph, Node
from .kernel import Kernel
from .ops import Block, Constant, Op
from .regions import Branch, For, While
from .values import Fragment, Scalar, Value, Vector

#: Changes the kernel that it was made for.
Edit = Callable[[], None]


def _drop_result(op: Op, from_end: int) -> None:
    """What a loop or a graph carried there keeps its initial value."""
    if not isinstance(op, Branch):
        for values in [op.results, *(block.parameters for block in op.blocks())]:
            values[from_end].replacement = op.operands[from_end]
        for values in [op.operands, *(block.parameters for block in op.blocks())]:
            del values[from_end]
    for block in op.blocks():
        # A node of a graph yields a row of values for each edge, after two others.
        rows = (len(block.yields) - 2) // len(op.results) if isinstance(op, Graph) else 1
        for row in reversed(range(rows)):
            del block.yields[from_end - row * len(op.results)]
    del op.results[from_end]


def _droppable(op: Op) -> range:
    """The results that `_drop_result` takes. A graph is named after its first."""
    count = len(op.results) if isinstance(op, Branch | For | While | Graph) else 0
    if isinstance(op, While):
        count = min(count, len(op.operands))
    return range(isinstance(op, Graph) - count, 0)


def _is_idle(op: Op, from_end: int, used: set[Value]) -> bool:
    carried = [block.parameters[from_end] for block in op.blocks() if block.parameters]
    return used.isdisjoint([op.results[from_end], *carried])


def _trim_signatures(kernel: Kernel, used: set[Value]) -> bool:
    """Removes parameters and results of functions, and tells whether there were any."""
    ops, has_changed = kernel.ops(), False
    for routine in dict.fromkeys(op.routine for op in ops if isinstance(op, Call)):
        calls = [op for op in ops if isinstance(op, Call) and op.routine is routine]
        exits = [op.farewell for op in ops if isinstance(op, Exit) and op.routine is routine]
        given = [routine.returned, *(each.yields for each in [routine.body, *exits])]
        for receivers, others in [
            ([routine.body.parameters], [each.operands for each in calls]),
            ([each.results for each in calls], given),
        ]:
            for position in reversed(range(len(receivers[0]))):
                if used.isdisjoint(each[position] for each in receivers):
                    has_changed = True
                    for values in receivers + others:
                        del values[position]
    return has_changed


def tidy(kernel: Kernel) -> None:
    """Removes the ops, results and arguments that nothing needs."""
    body, has_changed = kernel.routine.body, True
    while has_changed:
        used = body.uses()
        has_changed = _trim_signatures(kernel, used)
        for block in body.nest():
            kept = [op for op in block.ops if op.has_effects() or not used.isdisjoint(op.outputs())]
            has_changed |= len(kept) < len(block.ops)
            block.ops = kept
            for op in kept:
                for from_end in _droppable(op):
                    if _is_idle(op, from_end, used):
                        _drop_result(op, from_end)
                        has_changed = True
    kernel.arguments = {value: it for value, it in kernel.arguments.items() if value in used}


def _stand_in(kernel: Kernel, op: Op, result: Value) -> Value | None:
    """Another buffer or view for one that the op gives."""
    others = (each.current for each in [*op.operands, *kernel.arguments])
    return next((each for each in others if each.type == result.type), None)


def _is_number(value: Value) -> bool:
    return isinstance(value.type, Scalar | Vector | Fragment)


def _is_removable(kernel: Kernel, op: Op) -> bool:
    is_memory = not all(map(_is_number, op.results))
    if isinstance(op, Constant) or (is_memory and not op.blocks() and len(op.results) == 1):
        return False
    return all(_is_number(each) or _stand_in(kernel, op, each) for each in op.outputs())


def remove(kernel: Kernel, block: Block, ops: Sequence[Op]) -> None:
    """Constants take the place of their results."""
    for op in ops:
        at, numbers = block.ops.index(op), list(filter(_is_number, op.outputs()))
        block.ops[at : at + 1] = [Constant.of(it, kernel.samples.get(it, 1)) for it in numbers]
        for each in op.outputs():
            each.replacement = None if each in numbers else _stand_in(kernel, op, each)


def _substitute(olds: Sequence[Value], news: Sequence[Value]) -> None:
    for old, new in zip(olds, news, strict=True):
        old.replacement = new


def _bypass(block: Block, op: Op, operand: Value) -> None:
    block.ops.remove(op)
    _substitute(op.results, [operand])


def _inline(block: Block, op: Op, inner: Block, arguments: Sequence[Value]) -> None:
    at = block.ops.index(op)
    block.ops[at : at + 1] = inner.ops
    _substitute(inner.parameters, arguments)
    _substitute(op.results, inner.yields[len(inner.yields) - len(op.results) :])


def _straighten(block: Block, graph: Graph) -> None:
    """Runs each node once, in order."""
    at, arguments = block.ops.index(graph), graph.operands
    block.ops[at : at + 1] = [op for node in graph.nodes for op in node.block.ops]
    for number, node in enumerate(graph.nodes):
        _substitute(node.block.parameters, arguments)
        arguments = graph.arguments(node, node.targets.index(number + 1))
    _substitute(graph.results, arguments)


def _drop_edge(graph: Graph, node: Node, edge: int) -> None:
    start = 2 + edge * len(graph.results)
    del node.targets[edge], node.block.yields[start : start + len(graph.results)]


def _inlinings(kernel: Kernel, op: Op) -> Iterator[tuple[Block, Sequence[Value]]]:
    """The blocks that may stand for the op, each with its arguments."""
    match op:
        case Branch():
            yield from ((arm, []) for arm in op.arms)
        case For():
            yield op.body, [op.operands[0], *op.operands[3:]]
        case While() if len(op.results) == len(op.operands):
            yield from ((block, op.operands) for block in op.blocks())
        case Call():
            users = [it for it in kernel.ops() if isinstance(it, Call | Exit)]
            is_flat = not any(isinstance(each, Graph) for each in op.routine.body.ops)
            if is_flat and [it for it in users if it.routine is op.routine] == [op]:
                yield op.routine.body, op.operands


def _simplifications(kernel: Kernel, block: Block, op: Op) -> Iterator[Edit]:
    for inner, arguments in _inlinings(kernel, op):
        yield partial(_inline, block, op, inner, arguments)
    if len(op.outputs()) == len(op.results) == 1 and not isinstance(op, Branch):
        for operand in op.operands:
            if operand.current.type == op.results[0].type:
                yield partial(_bypass, block, op, operand)
    if isinstance(op, Graph):
        yield partial(_straighten, block, op)
        for number, node in enumerate(op.nodes):
            for edge in range(len(node.targets)):
                if node.targets.index(number + 1) != edge:
                    yield partial(_drop_edge, op, node, edge)
    if not isinstance(op, Branch):
        yield from (partial(_drop_result, op, each) for each in _droppable(op))
    if isinstance(op, For):
        policies = [it for it in ("pipeline", "unroll", "schedule") if getattr(op, it) is not None]
        yield from (partial(setattr, op, each, None) for each in policies)


def _smaller_launches(kernel: Kernel) -> Iterator[Edit]:
    grid = kernel.grid
    grids = [replace(grid, shape=(size, 1, 1)) for size in (1, grid.wave) if size < grid.size]
    for each in [replace(grid, groups=1)] * (grid.groups > 1) + grids:
        yield partial(setattr, kernel, "grid", each)
    if kernel.bounds:
        yield partial(setattr, kernel, "bounds", {})


def _runs(ops: Sequence[Op]) -> Iterator[Sequence[Op]]:
    """Halves, then quarters, and so on while they are long."""
    length = len(ops) // 2
    while length >= 4:
        yield from (ops[start : start + length] for start in range(0, len(ops) - 1, length))
        length //= 2


def edits(kernel: Kernel) -> list[Edit]:
    """The boldest come first."""
    blocks, found = list(dict.fromkeys(kernel.routine.body.nest())), list(_smaller_launches(kernel))
    removable = {it: [op for op in it.ops[::-1] if _is_removable(kernel, op)] for it in blocks}
    for block, ops in removable.items():
        found += [partial(remove, kernel, block, run) for run in _runs(ops)]
        found += [partial(remove, kernel, block, [op]) for op in ops if op.blocks()]
    for block, ops in removable.items():
        for op in reversed(block.ops):
            if op in ops and not op.blocks():
                found.append(partial(remove, kernel, block, [op]))
            found += _simplifications(kernel, block, op)
    return found


def edited(kernel: Kernel, edit: Edit) -> Kernel | None:
    """An evaluated copy with the edit, if that is valid."""
    kernel, edit = copy.deepcopy((kernel, edit), {id(kernel.executed): {}})
    edit()
    tidy(kernel)
    try:
        kernel.evaluate(is_watchful=True)
    except Undefined:
        return None
    return kernel


@dataclass(frozen=True)
class Recipe:
    kernel: Kernel
    #: The edits before this one have just been tried on a larger kernel, so they come last.
    next_edit: int = 0

    def trial(self, name: str) -> Trial:
        return self.kernel.trial(name)

    def smaller(self, wrong: Mapping[int, Array]) -> Iterator["Recipe"]:
        numbered = list(enumerate(edits(self.kernel)))
        for number, edit in numbered[self.next_edit :] + numbered[: self.next_edit]:
            if kernel := edited(self.kernel, edit):
                yield Recipe(kernel, number)
