"""Edits that make a kernel smaller. An evaluation then tells whether it is still valid."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ....devices import Array
from ...trial import Trial
from .arithmetic import Undefined
from .jumps import Call, Exit, Graph
from .kernel import Kernel
from .ops import Block, Constant, Op
from .regions import Branch, For, While
from .values import Fragment, Scalar, Value, Vector

#: Changes the kernel that it was made for.
Edit = Callable[[], None]


def _carries(op: Op) -> list[list[Value]]:
    """The lists that have an entry for each of the op's results, at their ends."""
    match op:
        case Branch():
            return [arm.yields for arm in op.arms]
        case For():
            return [op.operands, op.body.parameters, op.body.yields]
        case While():
            blocks = op.blocks()
            return [op.operands, *(it.parameters for it in blocks), *(it.yields for it in blocks)]
    return []


def _drop_result(op: Op, from_end: int) -> None:
    """What a loop carried there keeps its initial value."""
    for block in op.blocks():
        if block.parameters:
            block.parameters[from_end].replacement = op.operands[from_end]
    if not isinstance(op, Branch):
        op.results[from_end].replacement = op.operands[from_end]
    for each in [*_carries(op), op.results]:
        del each[from_end]


def _is_idle(op: Op, from_end: int, used: set[Value]) -> bool:
    carried = [block.parameters[from_end] for block in op.blocks() if block.parameters]
    return used.isdisjoint([op.results[from_end], *carried])


def tidy(kernel: Kernel) -> None:
    """Removes the ops, results and arguments that nothing needs."""
    body, has_changed = kernel.routine.body, True
    while has_changed:
        used, has_changed = body.uses(), False
        for block in body.nest():
            kept = [op for op in block.ops if op.has_effects() or not used.isdisjoint(op.results)]
            has_changed |= len(kept) < len(block.ops)
            block.ops = kept
            for op in filter(_carries, kept):
                for from_end in range(-len(op.results), 0):
                    if _is_idle(op, from_end, used):
                        _drop_result(op, from_end)
                        has_changed = True
    kernel.arguments = {value: it for value, it in kernel.arguments.items() if value in used}


def _is_number(value: Value) -> bool:
    return isinstance(value.type, Scalar | Vector | Fragment)


def _is_removable(op: Op) -> bool:
    return not isinstance(op, Constant) and all(map(_is_number, op.results))


def _remove(kernel: Kernel, block: Block, ops: Sequence[Op]) -> None:
    """Constants take the place of their results."""
    for op in filter(_is_removable, ops):
        at = block.ops.index(op)
        block.ops[at : at + 1] = [Constant.of(it, kernel.samples.get(it, 1)) for it in op.results]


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


def _inlinings(kernel: Kernel, op: Op) -> Iterator[tuple[Block, Sequence[Value]]]:
    """The blocks that may stand for the op, each with its arguments."""
    match op:
        case Branch():
            yield from ((arm, []) for arm in op.arms)
        case For():
            yield op.body, [op.operands[0], *op.operands[3:]]
        case While():
            yield from ((block, op.operands) for block in op.blocks())
        case Graph():
            yield op.nodes[0].block, op.operands
        case Call():
            users = [it for it in kernel.ops() if isinstance(it, Call | Exit)]
            is_flat = not any(isinstance(each, Graph) for each in op.routine.body.ops)
            if is_flat and [it for it in users if it.routine is op.routine] == [op]:
                yield op.routine.body, op.operands


def _simplifications(kernel: Kernel, block: Block, op: Op) -> Iterator[Edit]:
    for inner, arguments in _inlinings(kernel, op):
        yield partial(_inline, block, op, inner, arguments)
    if len(op.results) == 1 and not isinstance(op, Branch):
        for operand in op.operands:
            if operand.current.type == op.results[0].type:
                yield partial(_bypass, block, op, operand)
    if isinstance(op, For | While):
        yield from (partial(_drop_result, op, it) for it in range(-len(op.results), 0))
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


def edits(kernel: Kernel) -> list[Edit]:
    """The boldest come first."""
    blocks, found = list(dict.fromkeys(kernel.routine.body.nest())), list(_smaller_launches(kernel))
    removable = {block: list(filter(_is_removable, block.ops))[::-1] for block in blocks}
    found += [
        partial(_remove, kernel, block, [op])
        for block, ops in removable.items()
        for op in ops
        if op.blocks()
    ]
    for block, ops in removable.items():
        for op in reversed(block.ops):
            if op in ops and not op.blocks():
                found.append(partial(_remove, kernel, block, [op]))
            found += _simplifications(kernel, block, op)
    return found


def edited(kernel: Kernel, edit: Edit) -> Kernel | None:
    """An evaluated copy with the edit, if that is valid."""
    kernel, edit = copy.deepcopy((kernel, edit))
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
