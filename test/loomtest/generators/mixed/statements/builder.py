"""The state of a kernel while it is generated: what is visible, and what is allowed where."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from itertools import count
from random import Random
from typing import Any, NamedTuple, TypeVar

from ..program.claims import true_predicates
from ..program.jumps import Routine
from ..program.kernel import Kernel, Memory
from ..program.ops import Block, Collective, Constant, Effect, Form, Op, Personal, Pure
from ..program.values import Buffer, Grid, Scalar, Spread, Type, Value, is_memory

T = TypeVar("T")
#: Half of what the smallest target has. The rest is for the compiler's own needs.
MOST_WORKGROUP_BYTES = 32 << 10


class Inapplicable(Exception):
    """The statement does not fit where it was to go."""


class Right(Flag):
    """What a statement needs. A pipelined loop, above all, grants only some."""

    NONE = 0
    #: Loads from global memory.
    LOADS = auto()
    #: Loads through buffers and views that may be in any memory space.
    SLAB_LOADS = auto()
    COLLECTIVES = auto()
    #: Barriers, and stores to workgroup memory.
    STAGING = auto()
    #: Any other store, atomics, allocations, calls and `scf.while`.
    EFFECTS = auto()
    ALL = LOADS | SLAB_LOADS | COLLECTIVES | STAGING | EFFECTS


class Statement(NamedTuple):
    add: "Callable[[Builder], object]"
    weight: float
    needs: Right = Right.NONE
    #: All of these invocations must reach it together.
    together: Spread = Spread.LANE


class Callee(NamedTuple):
    """A routine that may be called again."""

    routine: Routine
    #: The control that its body was generated for.
    control: Spread
    workgroup_bytes: int
    statements: int


@dataclass
class Frame:
    """The routine that is being generated."""

    routine: Routine
    #: How its exits so far have split the invocations.
    exits: Spread = Spread.WORKGROUP
    #: Parameters that are like the values which it returns before its digest.
    models: list[Value] = field(default_factory=list)


@dataclass
class Scope:
    frame: Frame
    block: Block
    values: list[Value] = field(default_factory=list)
    callees: list[Callee] = field(default_factory=list)
    rights: Right = Right.ALL
    control: Spread = Spread.WORKGROUP
    depth: int = 0
    #: How many copies of it unrolling and pipelining make.
    copies: int = 1
    #: About how often it runs.
    trips: int = 1
    #: An exit must not split the invocations more than the loops around it expect.
    widest_exit: Spread | None = Spread.LANE
    #: New values count as at least this spread, where invocations may meet from different trips.
    least_spread: Spread = Spread.WORKGROUP
    #: Whether it is part of a pipelined loop, and is divided between producer and consumer.
    is_pipelined: bool = False
    #: These two narrow what `Builder.pick` finds.
    widest_pick: Spread = Spread.LANE
    picks_early: bool = False
    #: `Builder.pick` often finds one of these, if it can.
    favourites: Sequence[Value] = ()


class Builder:
    def __init__(self, random: Random, grid: Grid, device: str) -> None:
        self.random, self.grid, self.device = random, grid, device
        self.kernel = Kernel(grid, Routine("kernel", "", []))
        self.scope = Scope(Frame(self.kernel.routine), self.kernel.routine.body)
        self.statements: list[Statement] = []
        #: How many more statements there may be, counting the copies of unrolled ones.
        self.budget = 0
        self.workgroup_bytes = 0
        self.used: set[Value] = set()
        #: Arguments that statements share, by what they are for.
        self.fixtures: dict[object, Value] = {}
        self.numbers = count()
        #: Values that are visible everywhere, and that do differ as much as their spreads say.
        self.varied: list[Value] = []
        #: What the kernel may claim of its read-only buffers. Only `constant` admits literal data.
        self.data_space = self.among("global", "global", "constant")

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def among(self, *choices: T) -> T:
        return self.random.choice(choices)

    @property
    def control(self) -> Spread:
        """The invocations that are sure to be here together."""
        return max(self.scope.control, self.scope.frame.exits)

    def may(self, needs: Right, together: Spread = Spread.LANE) -> bool:
        return needs in self.scope.rights and self.control <= together

    def reserve_workgroup_bytes(self, size: int) -> None:
        if self.workgroup_bytes + size * self.scope.copies > MOST_WORKGROUP_BYTES:
            raise Inapplicable
        self.workgroup_bytes += size * self.scope.copies

    @contextmanager
    def inside(self, block: Block, **changes: Any) -> Iterator[None]:
        """Adds to `block`, in a scope that differs from this one by `changes`."""
        outer = self.scope
        inherited = {"depth": outer.depth + 1, "widest_pick": Spread.LANE, "picks_early": False}
        values, callees = [*changes.pop("values", outer.values), *block.parameters], outer.callees
        own = {"block": block, "values": values, "callees": [*callees]}
        self.scope = replace(outer, **{**inherited, **own, **changes})
        try:
            yield
        finally:
            self.scope = outer

    @contextmanager
    def narrowed(self, spread: Spread = Spread.LANE, early: bool = False) -> Iterator[None]:
        """Picks only values that are this uniform, and if `early`, that a load may depend on."""
        scope = self.scope
        before = scope.widest_pick, scope.picks_early
        scope.widest_pick, scope.picks_early = min(spread, before[0]), early or before[1]
        try:
            yield
        finally:
            scope.widest_pick, scope.picks_early = before

    @contextmanager
    def parting(self, paths: Spread) -> Iterator[None]:
        """Picks values on which such invocations agree, and on which no more of them do."""
        scope = self.scope
        with self.narrowed(paths):
            scope.favourites = [each for each in self.varied if each.spread == scope.widest_pick]
            try:
                yield
            finally:
                scope.favourites = ()

    def pick(self, suits: Callable[[Type], bool]) -> Value | None:
        """A visible value. Recent ones are likelier, and so are those that nothing uses yet."""
        scope = self.scope
        if (found := [it for it in scope.favourites if suits(it.type)]) and self.chance(0.7):
            return self.random.choice(found)
        found = [
            each
            for each in scope.values
            if each.spread <= scope.widest_pick
            and not (each.is_late and scope.picks_early)
            and suits(each.type)
        ]
        if self.chance(0.5):
            found = [each for each in found if each not in self.used] or found
        return self.random.choice(found[-3:] if self.chance(0.5) else found) if found else None

    def need(self, *types: Type) -> Value:
        if found := self.pick(lambda type: type in types):
            return found
        raise Inapplicable

    def keep(self, *values: Value) -> None:
        """Lets later statements use them. Those that none uses go into the digest."""
        self.scope.values += values

    def new(self, type: Type, *sources: Value, spread: Spread = Spread.WORKGROUP) -> Value:
        spread = max(spread, self.scope.least_spread, *(each.spread for each in sources))
        value = Value(next(self.numbers), type, spread, any(each.is_late for each in sources))
        value.is_transient = is_memory(type) and any(each.is_transient for each in sources)
        return value

    def add(self, op: Op) -> None:
        self.scope.block.ops.append(op)
        self.used.update(op.operands)

    def value_of(self, op: Op) -> Value:
        self.add(op)
        return op.results[0]

    def pure(self, type: Type, operands: Sequence[Value], *forms: Form) -> Value:
        return self.value_of(Pure([self.new(type, *operands)], list(operands), list(forms)))

    def personal(self, type: Type, operands: Sequence[Value], form: Form, spread: Spread) -> Value:
        result = self.new(type, *operands, spread=spread)
        return self.value_of(Personal([result], list(operands), [form]))

    def effect(self, operands: Sequence[Value], form: Form, type: Type | None = None) -> None:
        results = [self.new(type, spread=Spread.LANE)] if type else []
        self.add(Effect(results, list(operands), [form]))
        self.keep(*results)

    def collective(
        self,
        type: Type,
        operands: Sequence[Value],
        forms: list[Form],
        scope: Spread,
        spread: Spread,
    ) -> Value:
        result = self.new(type, spread=spread)
        result.is_late = self.scope.is_pipelined
        needs_all = scope == Spread.WORKGROUP
        return self.value_of(Collective([result], list(operands), forms, scope, needs_all))

    def constant(self, type: Type, x: int) -> Value:
        return self.value_of(Constant.of(self.new(type), x))

    def argument(self, type: Scalar, x: int) -> Value:
        """A value that the compiler cannot know, though a `where` clause may bound it."""
        value = Value(next(self.numbers), type, Spread.WORKGROUP)
        self.kernel.arguments[value] = x
        if type.bits > 1 and self.chance(0.4):
            self.kernel.bounds[value] = true_predicates(self.random, type, str(value), {x})
        return value

    def known(self, type: Scalar, x: int) -> Value:
        """A constant or an argument."""
        is_constant = type.precision or self.chance(0.6)
        return self.constant(type, x) if is_constant else self.argument(type, x)

    def buffer_argument(self, type: Buffer, memory: Memory) -> Value:
        value = Value(next(self.numbers), type, Spread.WORKGROUP)
        self.kernel.arguments[value] = memory
        return value

    def fixture(self, key: object, make: Callable[[], Value]) -> Value:
        if key not in self.fixtures:
            self.fixtures[key] = make()
        return self.fixtures[key]

    def fill(self, most: int) -> None:
        """Adds up to `most` statements, and at least one."""
        for number in range(most):
            if number and self.budget <= 0:
                return
            self.budget -= self.scope.copies
            while not self._try_statement():
                pass

    def _try_statement(self) -> bool:
        allowed = [each for each in self.statements if self.may(each.needs, each.together)]
        # Collectives are hardest to get right where some lanes are missing.
        favour = 3 if self.control == Spread.LANE else 1
        weights = [it.weight * (favour if it.needs == Right.COLLECTIVES else 1) for it in allowed]
        [statement] = self.random.choices(allowed, weights)
        with self.narrowed(self.among(*Spread, *[Spread.LANE] * 8)):
            return self.attempt(statement.add)

    def attempt(self, add: "Callable[[Builder], object]") -> bool:
        """Adds all of a statement or none of it."""
        ops, values = len(self.scope.block.ops), len(self.scope.values)
        try:
            add(self)
        except Inapplicable:
            del self.scope.block.ops[ops:], self.scope.values[values:]
            return False
        return True
