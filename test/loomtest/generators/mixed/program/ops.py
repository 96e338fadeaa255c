"""Ops without regions. Each can write its Loom text, and can run on the machine."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import Any, NamedTuple

from .arithmetic import Undefined, require
from .machine import Column, Lanes, Machine
from .storage import Pointer, Space
from .values import Fragment, Scalar, Spread, Value, Vector, View


def names(values: Iterable[Value]) -> str:
    return ", ".join(map(str, values))


def types(values: Iterable[Value]) -> str:
    return ", ".join(str(each.type) for each in values)


def typed(values: Iterable[Value]) -> str:
    return ", ".join(f"{each}: {each.type}" for each in values)


def passing(terminator: str, values: Sequence[Value]) -> str:
    return f"{terminator} {names(values)} : {types(values)}" if values else terminator


@dataclass(eq=False)
class Op:
    results: list[Value]
    operands: list[Value]

    def lines(self) -> list[str]:
        raise NotImplementedError

    def run(self, machine: Machine, lanes: Lanes) -> Lanes:
        """Runs on at least one lane, and returns those that go on to the next op."""
        raise NotImplementedError

    def blocks(self) -> "list[Block]":
        return []

    def outputs(self) -> list[Value]:
        """The values of its own that later ops may use."""
        return self.results

    def symbols(self) -> list[str]:
        """What it needs at the top of the module."""
        return []

    def never_ran(self) -> None:
        """Called after an evaluation in which no invocation reached it."""

    def has_effects(self) -> bool:
        return any(op.has_effects() for block in self.blocks() for op in block.ops)

    def assigned(self) -> str:
        return f"{names(self.results)} = " if self.results else ""

    def arrow(self) -> str:
        return f" -> ({types(self.results)})" if self.results else ""


@dataclass(eq=False)
class Block:
    parameters: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    yields: list[Value] = field(default_factory=list)

    def lines(self, *end: str) -> list[str]:
        lines = [*(line for op in self.ops for line in op.lines()), *end]
        return [line if line.startswith("^") else f"  {line}" for line in lines]

    def run(self, machine: Machine, lanes: Lanes) -> Lanes:
        for op in self.ops:
            if not lanes:
                break
            count, lanes = len(lanes), op.run(machine, lanes)
            machine.executed.setdefault(op, []).append(count)
        return lanes

    def nest(self) -> "Iterator[Block]":
        """This block, and all that are inside it or that it calls."""
        yield self
        for op in self.ops:
            for block in op.blocks():
                yield from block.nest()

    def definitions(self) -> set[Value]:
        found: set[Value] = set()
        for block in self.nest():
            found.update(block.parameters, *(op.results for op in block.ops))
        return found

    def uses(self) -> set[Value]:
        found: set[Value] = set()
        for block in self.nest():
            found.update(block.yields, *(op.operands for op in block.ops))
        types = [each.type for each in found | self.definitions()]
        views = [each for each in types if isinstance(each, View)]
        return {each.current for each in found.union(*(view.mentions() for view in views))}


class Form(NamedTuple):
    """A way to write an op, and its meaning.

    In the text, `$1` is an operand, `$r` the result, and `#1` and `#r` are their types. The last
    line gives the result.
    """

    text: str
    meaning: Callable[..., Any]

    def __deepcopy__(self, memo: object) -> "Form":
        return self


@dataclass(eq=False)
class Plain(Op):
    """An op that takes the first of its forms which is defined on all that it meets."""

    forms: list[Form]

    def lines(self) -> list[str]:
        def spell(match: re.Match[str]) -> str:
            value = self.results[0] if match[2] == "r" else self.operands[int(match[2])]
            return str(value if match[1] == "$" else value.type)

        *others, last = re.sub(r"([$#])(\d+|r)", spell, self.forms[0].text).split("\n")
        return [*others, self.assigned() + last]

    def run(self, machine: Machine, lanes: Lanes) -> Lanes:
        try:
            column = self.compute(machine, lanes)
        except Undefined:
            if len(self.forms) == 1:
                raise
            self.forms = self.forms[1:]
            machine.is_stale |= self in machine.executed
            return self.run(machine, lanes)
        for result in self.results:
            machine.write(result, lanes, column)
        return lanes

    def compute(self, machine: Machine, lanes: Lanes) -> Column:
        raise NotImplementedError


class Pure(Plain):
    """Its meaning takes the operands of one invocation."""

    def compute(self, machine: Machine, lanes: Lanes) -> Column:
        meaning, spread = self.forms[0].meaning, self.results[0].spread
        if spread == Spread.LANE and self.operands:
            return list(map(meaning, *(machine.read(each, lanes) for each in self.operands)))
        if machine.is_watchful and any(each.current.spread > spread for each in self.operands):
            for team in machine.teams(spread, lanes):
                rows = zip(*(machine.read(each, team) for each in self.operands), strict=True)
                require(len(set(starmap(meaning, rows))) == 1, "a value is not uniform")
        columns, found = [machine.columns[each.current] for each in self.operands], []
        for team in machine.teams(spread, lanes) if spread == Spread.SUBGROUP else [lanes]:
            found += [meaning(*(column[team[0]] for column in columns))] * len(team)
        return found


class Personal(Plain):
    """Its meaning takes the invocation, and then its operands. So it can access memory."""

    def compute(self, machine: Machine, lanes: Lanes) -> Column:
        invocations = [machine.invocations[lane] for lane in lanes]
        columns = (machine.read(each, lanes) for each in self.operands)
        return list(map(self.forms[0].meaning, invocations, *columns))


class Effect(Personal):
    def has_effects(self) -> bool:
        return True


@dataclass(eq=False)
class Collective(Plain):
    """Its meaning takes the active invocations of a scope and their columns, and gives a column."""

    scope: Spread
    needs_all: bool

    def has_effects(self) -> bool:
        return not self.results

    def compute(self, machine: Machine, lanes: Lanes) -> Column:
        found: Column = []
        for team in machine.teams(self.scope, lanes):
            require(not self.needs_all or machine.is_whole(self.scope, team), "a lane is missing")
            columns = (machine.read(each, team) for each in self.operands)
            found += self.forms[0].meaning([machine.invocations[lane] for lane in team], *columns)
        return found


@dataclass(eq=False)
class Allocation(Op):
    space: Space
    size: int
    alignment: int
    #: For `buffer.alloca.init`.
    contents: bytes | None = None

    def lines(self) -> list[str]:
        if self.contents:
            alloca = f"buffer.alloca.init<{self.space}> align({self.alignment})"
            return [f'{self.assigned()}{alloca} bytes("{self.contents.hex()}") : buffer']
        size = f"{self.results[0]}_bytes"
        alloca = f"buffer.alloca<{self.space}> align({self.alignment}) {size} : buffer"
        return [f"{size} = index.constant {self.size} : offset", self.assigned() + alloca]

    def run(self, machine: Machine, lanes: Lanes) -> Lanes:
        copies = len(lanes) if self.space == "private" else 1
        made = [
            Pointer(machine.allocate(self.space, self.contents or self.size)) for _ in range(copies)
        ]
        machine.write(self.results[0], lanes, made * (len(lanes) // copies))
        return lanes


class Constant(Pure):
    @classmethod
    def of(cls, result: Value, x: int) -> "Constant":
        """A scalar, or a vector or a matrix that has it everywhere."""
        type, literal = result.type, f"{x}.0" if result.element.precision else str(x)
        if isinstance(type, Scalar):
            form = Form(f"{type.dialect}.constant {literal} : #r", lambda: x)
        elif isinstance(type, Vector):
            form = Form(f"vector.constant {literal} : #r", lambda: (x,) * math.prod(type.shape))
        else:
            assert isinstance(type, Fragment)
            role = "init" if type.role == "result" else type.role
            text = (
                f"$r_all = vector.constant {literal} : #r\n$r_side = index.constant 16 : index\n"
                f"vector.fragment<{role}> $r_all shape [$r_side, $r_side] : #r"
            )
            form = Form(text, lambda: (x,) * 256)
        return cls([result], [], [form])
