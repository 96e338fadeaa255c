"""Structured control flow: branches and loops."""

from collections.abc import Sequence
from dataclasses import dataclass

from .arithmetic import Undefined
from .machine import Lanes, Machine
from .ops import Block, Op, passing, typed
from .values import Value

#: A program with a longer loop would take too long, and is given up.
MOST_TRIPS = 80


def _yielding(block: Block) -> list[str]:
    return block.lines(passing("scf.yield", block.yields))


def _bound(parameters: Sequence[Value], initial: Sequence[Value]) -> str:
    pairs = zip(parameters, initial, strict=True)
    return f"({', '.join(f'{each} = {first} : {each.type}' for each, first in pairs)})"


@dataclass(eq=False)
class Branch(Op):
    """An `scf.switch` on `keys`, or without them an `scf.if`."""

    keys: list[int] | None
    arms: list[Block]

    def blocks(self) -> list[Block]:
        return self.arms

    def lines(self) -> list[str]:
        head = f"{self.operands[0]}{self.arrow()} {{"
        if self.keys is None:
            taken, other = self.arms
            otherwise = ["} else {", *_yielding(other)] if other.ops or other.yields else []
            return [f"{self.assigned()}scf.if {head}", *_yielding(taken), *otherwise, "}"]
        lines = [f"{self.assigned()}scf.switch {head}"]
        labels = [*(f"case {key}" for key in self.keys), "default"]
        for label, arm in zip(labels, self.arms, strict=True):
            lines += [f"  {line}" for line in (f"{label} {{", *_yielding(arm), "}")]
        return [*lines, "}"]

    def run(self, machine: Machine, lanes: Lanes) -> Lanes:
        numbers = {key: number for number, key in enumerate(self.keys or [1])}
        entering: list[Lanes] = [[] for _ in self.arms]
        for lane, selector in zip(lanes, machine.read(self.operands[0], lanes), strict=True):
            entering[numbers.get(selector, -1)].append(lane)
        leaving = []
        for arm, taken in zip(self.arms, entering, strict=True):
            finished = arm.run(machine, taken)
            machine.move(self.results, arm.yields, finished)
            leaving += finished
        return sorted(leaving)


@dataclass(eq=False)
class For(Op):
    """Its operands are the bounds and the step, and then the initial values."""

    #: Its parameters are the counter, and then the carried values.
    body: Block
    pipeline: int | None = None
    #: The number of copies, or `all`.
    unroll: int | str | None = None
    schedule: str | None = None

    def blocks(self) -> list[Block]:
        return [self.body]

    def lines(self) -> list[str]:
        counter, *carried = self.body.parameters
        lower, upper, step, *initial = self.operands
        head = f"{self.assigned()}scf.for {counter} = [{lower} to {upper} step {step}]"
        head += _bound(carried, initial) + self.arrow() if carried else ""
        constants = []
        for policy, amount in [("pipeline", self.pipeline), ("unroll", self.unroll)]:
            if isinstance(amount, int):
                constants.append(f"{counter}_{policy} = index.constant {amount} : index")
                head += f" {policy}({counter}_{policy})"
            elif amount:
                head += f" {policy}"
        if self.schedule and self.unroll is not None:
            head += f" schedule({self.schedule})"
        return [*constants, head + " {", *_yielding(self.body), "}"]

    def run(self, machine: Machine, lanes: Lanes) -> Lanes:
        counter, *carried = self.body.parameters
        lower, upper, step = (machine.columns[each.current] for each in self.operands[:3])
        if any(step[lane] <= 0 for lane in lanes):
            raise Undefined("a step is not positive")
        machine.move(carried, self.operands[3:], lanes)
        done: Lanes = []
        for trip in range(MOST_TRIPS + 1):
            positions = {lane: lower[lane] + trip * step[lane] for lane in lanes}
            ending = [lane for lane in lanes if positions[lane] >= upper[lane]]
            machine.move(self.results, carried, ending)
            done += ending
            lanes = [lane for lane in lanes if positions[lane] < upper[lane]]
            if not lanes:
                return sorted(done)
            machine.write(counter, lanes, [positions[lane] for lane in lanes])
            lanes = self.body.run(machine, lanes)
            machine.move(carried, self.body.yields, lanes)
        raise Undefined("a loop is too long")


@dataclass(eq=False)
class While(Op):
    #: It yields the condition, and then the values that it forwards.
    test: Block
    body: Block

    def blocks(self) -> list[Block]:
        return [self.test, self.body]

    def lines(self) -> list[str]:
        bound = _bound(self.test.parameters, self.operands)
        return [
            f"{self.assigned()}scf.while{bound}{self.arrow()} {{",
            *self.test.lines(passing("scf.condition", self.test.yields)),
            f"}} do({typed(self.body.parameters)}) {{",
            *_yielding(self.body),
            "}",
        ]

    def run(self, machine: Machine, lanes: Lanes) -> Lanes:
        condition, *forwarded = self.test.yields
        machine.move(self.test.parameters, self.operands, lanes)
        done: Lanes = []
        for _ in range(MOST_TRIPS + 1):
            lanes, ending = machine.split(condition, self.test.run(machine, lanes))
            machine.move(self.results, forwarded, ending)
            done += ending
            if not lanes:
                return sorted(done)
            machine.move(self.body.parameters, forwarded, lanes)
            lanes = self.body.run(machine, lanes)
            machine.move(self.test.parameters, self.body.yields, lanes)
        raise Undefined("a loop is too long")
