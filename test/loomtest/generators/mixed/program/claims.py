"""Ops that are written to suit the values which they meet, so that what they claim is true."""

import math
from dataclasses import dataclass, field
from itertools import starmap
from random import Random

from .arithmetic import ORDERS, comparison, greatest, least
from .machine import Lanes, Machine
from .ops import Op, names, types
from .storage import Mark, Pointer
from .values import Scalar

_SLACK = (0, 0, 0, 1, 7, 1000, 2**31, 2**32)


@dataclass(eq=False)
class Subscript(Op):
    """An index below `extent`: its operand plus a constant if that will do, and else a mask of it.

    The compiler cannot prove the sum in bounds, and learns that it is from the access.
    """

    extent: int
    #: What is added, or None for the mask.
    shift: int | None
    seen: tuple[int, int] = (0, 0)

    def never_ran(self) -> None:
        # The compiler refuses an access that it proves to be out of bounds, even if it is dead.
        self.shift = None

    def _mask(self) -> int:
        return (1 << self.extent.bit_length() - 1) - 1

    def lines(self) -> list[str]:
        name, constant = ("andi", self._mask()) if self.shift is None else ("add", self.shift)
        [result], [source] = self.results, self.operands
        return [
            f"{result}_by = index.constant {constant} : index",
            f"{result} = index.{name} {source}, {result}_by : index",
        ]

    def run(self, machine: Machine, lanes: Lanes) -> Lanes:
        column = machine.read(self.operands[0], lanes)
        earlier = self.seen if self in machine.executed else ()
        low, high = self.seen = min(*column, *earlier, 2**63), max(*column, *earlier, -(2**63))
        if self.shift is not None and not -low <= self.shift < self.extent - high:
            fits = high - low < self.extent and abs(low) < 2**62
            self.shift = min(max(self.shift, -low), self.extent - 1 - high) if fits else None
            machine.is_stale |= self in machine.executed
        shift, mask = self.shift, self._mask()
        column = [x & mask for x in column] if shift is None else [x + shift for x in column]
        machine.write(self.results[0], lanes, column)
        return lanes


def true_predicates(random: Random, type: Scalar, subject: str, seen: set[int]) -> list[str]:
    """One or two predicates that hold of all the values that `subject` was seen to have."""
    low = max(least(type), random.choice([min(seen) - random.choice(_SLACK), min(*seen, 0)]))
    high = min(greatest(type), max(seen) + random.choice(_SLACK))
    found = [f"range({subject}, {low}, {high})"] * 3
    found += [f"ge({subject}, {low})", f"le({subject}, {high})"]
    if 1 < math.gcd(*seen) <= greatest(type):
        found += [f"multiple_of({subject}, {math.gcd(*seen)})"] * 2
    if all(x > 0 and x.bit_count() == 1 for x in seen):
        found.append(f"power_of_two({subject})")
    if 0 not in seen:
        found.append(f"ne({subject}, 0)")
    return list(dict.fromkeys(random.sample(found, random.randint(1, 2))))


def _true_relations(type: Scalar, pairs: set[tuple[int, int]]) -> list[str]:
    """The names of the predicates that hold of each pair."""
    orders = [*ORDERS, *(("ult", "ule", "ugt", "uge") if type.dialect == "scalar" else ())]
    found = [each for each in orders if all(starmap(comparison(each, type), pairs))]
    return found + ["multiple_of"] * all(y > 0 and x % y == 0 for x, y in pairs)


@dataclass(eq=False)
class Assumption(Op):
    """Facts of its first operand, which may mention the second."""

    seed: int
    #: An assumption that never runs may claim anything.
    seen: set[tuple[int, int]] = field(default_factory=lambda: {(0, 1), (96, 200)})

    def lines(self) -> list[str]:
        subject, other = self.operands
        type, random = subject.element, Random(self.seed)
        facts = true_predicates(random, type, str(subject), {x for x, _ in self.seen})
        if relations := _true_relations(type, self.seen):
            facts.append(f"{random.choice(relations)}({subject}, {other})")
            facts = random.sample(facts, random.randint(1, len(facts)))
        return [f"{self.assigned()}{type.dialect}.assume {subject} [{', '.join(facts)}] : {type}"]

    def run(self, machine: Machine, lanes: Lanes) -> Lanes:
        pairs = set(zip(*(machine.read(each, lanes) for each in self.operands), strict=True))
        self.seen = self.seen | pairs if self in machine.executed else pairs
        machine.move(self.results, self.operands[:1], lanes)
        return lanes


@dataclass(eq=False)
class NoAlias(Op):
    """It is withdrawn if it marks memory twice, or memory that another op has marked.

    It may run again, even on swapped buffers, if what it gave before is then no longer used.
    """

    holds: bool = True

    def lines(self) -> list[str]:
        assume = f"buffer.assume.noalias {names(self.operands)} : {types(self.operands)}"
        return [self.assigned() + assume] if self.holds else []

    def run(self, machine: Machine, lanes: Lanes) -> Lanes:
        def withdraw() -> None:
            self.holds, machine.is_stale = False, True
            for result, operand in zip(self.results, self.operands, strict=True):
                result.replacement = operand

        if not self.holds:
            return lanes
        mark = Mark(self, withdraw)
        columns = [machine.read(each, lanes) for each in self.operands]
        for lane, *pointers in zip(lanes, *columns, strict=True):
            if len({each.storage for each in pointers}) < len(pointers):
                withdraw()
            for each in pointers:
                if next(iter(each.storage.marks.values()), mark).op is not self:
                    withdraw()
                each.storage.marks[machine.invocations[lane]] = mark
        for result, column in zip(self.results, columns, strict=True):
            machine.write(result, lanes, [Pointer(each.storage, mark) for each in column])
        return lanes
