"""A kernel with its data, and the ways to make it smaller."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from ...devices import Array
from ...numbers import Type
from ..trial import Buffer, Scalar, Trial
from . import printing
from .evaluation import DEFINITIONS, evaluate
from .lanes import Lanes, Node

#: What a result's buffer holds before the launch.
UNWRITTEN = 0x5A5A5A5A5A5A5A5A


def _buffer(type: Type, initial: Array, expected: Array | None = None) -> Buffer:
    element = printing.stored(type).element
    dtype = f"u{element.size}"
    final = None if expected is None else expected.astype(dtype)
    return Buffer(element.name, initial.astype(dtype), final)


@dataclass(frozen=True, eq=False)
class Kernel:
    """Each invocation computes one row of the results.

    An input's `word` says what it varies with: the `row`, the `group`, or as an `argument` nothing.
    """

    nodes: tuple[Node, ...]
    results: tuple[int, ...]
    #: By position, the bits of each input in every row.
    inputs: Mapping[int, Array]
    groups: int
    #: Of a workgroup.
    size: int

    @cached_property
    def _evaluated(self) -> tuple[list[Lanes], Array]:
        return evaluate(self.nodes, self.inputs, self.groups * self.size)

    @property
    def values(self) -> list[Lanes]:
        return self._evaluated[0]

    @property
    def defined_rows(self) -> Array:
        return self._evaluated[1]

    def _argument(self, position: int) -> Scalar | Buffer:
        node, codes = self.nodes[position], self.inputs[position]
        if node.word == "argument":
            return printing.scalar(node.type.element, int(codes[0]))
        return _buffer(node.type, codes[:: self.size] if node.word == "group" else codes)

    def trial(self, name: str) -> Trial:
        arguments = [self._argument(each) for each in sorted(self.inputs)]
        for lanes in (self.values[each] for each in self.results):
            arguments.append(_buffer(lanes.type, np.full_like(lanes.u, UNWRITTEN), lanes.u))
        text = printing.kernel(name, self.nodes, self.results, self.groups, self.size)
        return Trial(name, text, arguments, self.groups)

    def pruned(self) -> "Kernel":
        """Without the nodes that no result needs."""
        needed = set(self.results)
        for position in reversed(range(len(self.nodes))):
            if position in needed:
                needed.update(self.nodes[position].operands)
        moved = {old: new for new, old in enumerate(sorted(needed))}
        nodes = tuple(
            replace(self.nodes[old], operands=tuple(moved[it] for it in self.nodes[old].operands))
            for old in moved
        )
        inputs = {moved[old]: codes for old, codes in self.inputs.items() if old in moved}
        results = tuple(moved[each] for each in self.results)
        return replace(self, nodes=nodes, results=results, inputs=inputs)

    def _with_rows(self, rows: Array) -> "Kernel":
        inputs = {position: codes[rows] for position, codes in self.inputs.items()}
        return replace(self, inputs=inputs, groups=len(rows) // self.size)

    def defined(self) -> "Kernel | None":
        """With copies of other rows in place of those with undefined values, if any is left."""
        is_defined = self.defined_rows.reshape(self.groups, self.size)
        if is_defined.all():
            return self
        groups = np.flatnonzero(is_defined.any(axis=1))
        if not groups.size:
            return None
        groups = np.resize(groups, self.groups)
        counts = is_defined.sum(axis=1)[groups, None]
        defined_first = np.argsort(~is_defined[groups], axis=1, kind="stable")
        items = np.take_along_axis(defined_first, np.arange(self.size) % counts, axis=1)
        return self._with_rows((groups[:, None] * self.size + items).reshape(-1))

    def _with_node(self, position: int, node: Node) -> "Kernel":
        return replace(self, nodes=(*self.nodes[:position], node, *self.nodes[position + 1 :]))

    def _with_input(self, position: int, word: str) -> "Kernel":
        """The node's values come from outside."""
        changed = self._with_node(position, Node("input", self.nodes[position].type, word=word))
        return replace(changed, inputs={**self.inputs, position: self.values[position].u})

    def _varies_by_row(self, position: int) -> bool:
        node = self.nodes[position]
        is_source = node.op == "input" and node.word == "row"
        return is_source or any(map(self._varies_by_row, node.operands))

    def _bypassing(self, position: int, operand: int) -> "Kernel":
        def redirected(uses: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(operand if each == position else each for each in uses)

        nodes = tuple(replace(each, operands=redirected(each.operands)) for each in self.nodes)
        return replace(self, nodes=nodes, results=redirected(self.results))

    def _scalars(self) -> Iterator["Kernel"]:
        """Each lane of a kernel that has only lane-wise ops on vectors of one shape."""
        shapes = {node.type.shape for node in self.nodes}
        ops = (DEFINITIONS[node.op] for node in self.nodes if node.operands)
        if len(shapes) > 1 or len(shape := shapes.pop()) != 1:
            return
        for lane in range(shape[0] * all(each.is_lanewise for each in ops)):
            nodes = []
            for node in self.nodes:
                is_listed = node.op == "constant" and len(node.numbers) > 1
                numbers = (node.numbers[lane],) if is_listed else node.numbers
                nodes.append(replace(node, type=Type(node.type.element), numbers=numbers))
            inputs = {position: codes[:, lane] for position, codes in self.inputs.items()}
            yield replace(self, nodes=tuple(nodes), inputs=inputs)

    def _with_fewer_ops(self) -> Iterator["Kernel"]:
        ops = [position for position, node in enumerate(self.nodes) if node.operands]
        ends = ops if len(self.results) > 1 else ops[:-1]
        yield from (replace(self, results=(each,)) for each in ends)
        for at in range(len(self.results) * (len(self.results) > 2)):
            yield replace(self, results=self.results[:at] + self.results[at + 1 :])
        for position in reversed(ops):
            if position not in self.results:
                yield self._with_input(
                    position, "row" if self._varies_by_row(position) else "group"
                )
        for position in reversed(ops):
            node = self.nodes[position]
            alike = {each for each in node.operands if self.nodes[each].type == node.type}
            yield from (self._bypassing(position, each) for each in sorted(alike))

    def _plainer(self) -> Iterator["Kernel"]:
        for position, node in enumerate(self.nodes):
            if node.flags:
                yield self._with_node(position, replace(node, flags=()))
            if node.op == "input" and node.word != "row":
                yield self._with_input(position, "row")

    def _one_row(self, wrong: Mapping[int, Array]) -> Iterator["Kernel"]:
        """One workgroup, all of whose invocations get the data of the first wrong one."""
        loaded = sum(self.nodes[each].word != "argument" for each in self.inputs)
        number = max(wrong, default=-1)
        if self.groups > 1 and number >= loaded:
            lanes = self.values[self.results[number - loaded]].u[0].size
            yield self._with_rows(np.full(self.size, wrong[number][0] // lanes))

    def smaller(self, wrong: Mapping[int, Array]) -> Iterator["Kernel"]:
        steps = self._with_fewer_ops(), self._scalars(), self._plainer(), self._one_row(wrong)
        return filter(None, (each.pruned().defined() for each in chain(*steps)))
