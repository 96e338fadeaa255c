"""Control flow that is not nested: calls, early exits and graphs of blocks."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .arithmetic import Undefined
from .machine import Lanes, Machine
from .ops import Block, Op, names, passing, typed, types
from .values import Value

#: Stands for the kernel's name, with which every symbol starts.
KERNEL = "KERNEL"


@dataclass(eq=False)
class Routine:
    """The body of the kernel, of a function or of a template's provider."""

    #: `kernel`, `func` or `template`.
    dialect: str
    symbol: str
    #: They hold what it returns, by whichever exit.
    returned: list[Value]
    #: It may use values of its callers, which become further parameters.
    body: Block = field(default_factory=Block)
    #: Such as `pure` and `noinline`.
    modifiers: str = ""

    def ending(self, block: Block) -> list[str]:
        return block.lines(passing(f"{self.dialect}.return", block.yields))

    def captured(self) -> list[Value]:
        return sorted(self.body.uses() - self.body.definitions(), key=lambda each: each.number)


@dataclass(eq=False)
class Call(Op):
    routine: Routine

    def blocks(self) -> list[Block]:
        return [self.routine.body]

    def symbols(self) -> list[str]:
        routine = self.routine
        parameters = [*routine.captured(), *routine.body.parameters]
        signature = f"({typed(parameters)}){self.arrow()}"
        if routine.dialect == "func":
            head = [
                " ".join(
                    filter(None, ["func.def", routine.modifiers, f"@{KERNEL}_{routine.symbol}"])
                )
            ]
        else:
            family = f"@{KERNEL}_{routine.symbol}"
            head = [f"template.decl {family}{signature}\n", f"template.def<{family}> {family}_any"]
        head[-1] += signature + " {"
        return ["\n".join([*head, *routine.ending(routine.body), "}"])]

    def lines(self) -> list[str]:
        arguments = [*self.routine.captured(), *self.operands]
        symbol = f"{KERNEL}_{self.routine.symbol}"
        is_function = self.routine.dialect == "func"
        callee = f"func.call @{symbol}" if is_function else f"template.apply<@{symbol}>"
        signature = f"({types(arguments)}){self.arrow()}"
        return [f"{self.assigned()}{callee}({names(arguments)}) : {signature}"]

    def run(self, machine: Machine, lanes: Lanes) -> Lanes:
        body, returned = self.routine.body, self.routine.returned
        machine.move(body.parameters, self.operands, lanes)
        machine.move(returned, body.yields, body.run(machine, lanes))
        machine.move(self.results, returned, lanes)
        return lanes


@dataclass(eq=False)
class Exit(Op):
    routine: Routine
    #: It yields what the routine returns.
    farewell: Block
    #: `func.exit`, or `kernel.exit`.
    name: str

    def blocks(self) -> list[Block]:
        return [self.farewell]

    def has_effects(self) -> bool:
        return True

    def lines(self) -> list[str]:
        head = f"{self.name} {self.operands[0]} : i1"
        if self.name == "kernel.exit" and not self.farewell.ops:
            return [head]
        return [head + " {", *self.routine.ending(self.farewell), "}"]

    def run(self, machine: Machine, lanes: Lanes) -> Lanes:
        leaving, staying = machine.split(self.operands[0], lanes)
        self.farewell.run(machine, leaving)
        machine.move(self.routine.returned, self.farewell.yields, leaving)
        return staying


class Node(NamedTuple):
    """A block of a graph. It yields a selector, a condition, and the arguments of each edge."""

    block: Block
    #: Where each edge leads. The number after the last node's is the end of the graph.
    targets: list[int]


@dataclass(eq=False)
class Graph(Op):
    """Blocks that jump to one another. What follows it is in a block of which it is the label."""

    nodes: list[Node]
    #: Values of the first block, which dominates all that follows.
    exports: list[Value]

    def outputs(self) -> list[Value]:
        own = self.nodes[0].block.definitions()
        exported = dict.fromkeys(each.current for each in self.exports)
        return [*self.results, *(each for each in exported if each in own)]

    def blocks(self) -> list[Block]:
        return [node.block for node in self.nodes]

    def _parameters(self, number: int) -> list[Value]:
        return self.nodes[number].block.parameters if number < len(self.nodes) else self.results

    def arguments(self, node: Node, edge: int) -> list[Value]:
        start = 2 + edge * len(self.results)
        return node.block.yields[start : start + len(self.results)]

    def _label(self, number: int) -> str:
        return f"^b{self.results[0].number}_{number}"

    def lines(self) -> list[str]:
        lines = [f"cfg.br {self._label(0)}({typed(self.operands)})"]
        for number, node in enumerate(self.nodes):
            label, (selector, is_first) = self._label(number), node.block.yields[:2]
            *edges, last = (f"{label}_{edge}" for edge in range(len(node.targets)))
            lines.append(f"{label}({typed(node.block.parameters)}):")
            lines += (line for op in node.block.ops for line in op.lines())
            if len(edges) > 1:
                cases = f"cases {list(range(len(edges)))} -> [{', '.join(edges)}]"
                lines.append(f"cfg.switch {selector} {cases} default {last}")
            elif edges:
                lines.append(f"cfg.cond_br {is_first}, {edges[0]}, {last}")
            for edge, target in enumerate(node.targets):
                lines += [f"{label}_{edge}:"] if edges else []
                lines.append(f"cfg.br {self._label(target)}({typed(self.arguments(node, edge))})")
        return [*lines, f"{self._label(len(self.nodes))}({typed(self.results)}):"]

    def _edges(self, machine: Machine, node: Node, lanes: Lanes) -> list[Lanes]:
        selector, is_first = node.block.yields[:2]
        if len(node.targets) == 2 or not lanes:
            return list(machine.split(is_first, lanes))
        taking: list[Lanes] = [[] for _ in node.targets]
        for lane, edge in zip(lanes, machine.read(selector, lanes), strict=True):
            taking[edge if 0 <= edge < len(taking) else -1].append(lane)
        return taking

    def run(self, machine: Machine, lanes: Lanes) -> Lanes:
        machine.move(self._parameters(0), self.operands, lanes)
        waiting = {0: lanes}
        for _ in range(100):
            number = min(waiting, default=len(self.nodes))
            if number == len(self.nodes):
                return sorted(waiting.get(number, []))
            node = self.nodes[number]
            here = node.block.run(machine, sorted(waiting.pop(number)))
            for edge, going in enumerate(self._edges(machine, node, here)):
                if going:
                    target = node.targets[edge]
                    machine.move(self._parameters(target), self.arguments(node, edge), going)
                    waiting[target] = waiting.get(target, []) + going
        raise Undefined("a graph loops for too long")
