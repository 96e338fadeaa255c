"""Makes random well-typed programs, each with its plain evaluation.

Most values of a program are never stored, so the compiler may fold and fuse them as it likes. The
result of an op that has an error bound is stored. It is judged by that bound, and the evaluation
goes on from what the device gave, so errors do not pile up.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np

from .batch import Case
from .bounds import differs, wrong_lanes
from .devices import Array
from .lanewise import Operation, operations
from .numbers import I1, I8, NUMBERS, Float, Number, Random, Type

T = TypeVar("T")


@dataclass(frozen=True)
class Lanes:
    values: Array
    #: Where the language leaves the value open, as it does the sign of a NaN.
    unknown: Array


@dataclass
class Run:
    known: dict[str, Lanes]
    stored: dict[str, Array]
    wrong: dict[str, Array]


@cache
def _operations(element: Number) -> dict[str, list[Operation]]:
    by_name: dict[str, list[Operation]] = {}
    for each in operations(element):
        if not (each.domain and I1 in (each.source, each.result)):
            by_name.setdefault(each.name, []).append(each)
    return by_name


def _apply(operation: Operation, operands: Sequence[Lanes]) -> Lanes:
    values = [each.values for each in operands]
    unknown = np.any([each.unknown for each in operands], axis=0)
    unknown |= operation.may_give_either_zero(*values)
    if operation.name == "copysignf":
        unknown |= np.isnan(values[1])
    return Lanes(operation.result.round(operation.evaluate(*values)), unknown)


def _merge(rows: Array, yes: Lanes, no: Lanes) -> Lanes:
    rows = rows.reshape(-1, *[1] * (yes.values.ndim - 1))
    return Lanes(np.where(rows, yes.values, no.values), np.where(rows, yes.unknown, no.unknown))


class Generator:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.shape: tuple[int, ...] = self.pick([(), (), (2,), (3,), (4,), (6,), (2, 2)])
        self.lines: list[str] = []
        self.steps: list[Callable[[Run], None]] = []
        #: The element types of the values in scope.
        self.scope: dict[str, Number] = {}
        self.unused: set[str] = set()
        self.results: dict[str, Type] = {}
        elements = [self.pick(list(NUMBERS.values())), NUMBERS["f32"], NUMBERS["i32"]] * 2
        self.scope = {f"input{at}": element for at, element in enumerate(elements)}
        self.operands = {name: self.type_of(name) for name in self.scope}
        self.operands |= {"flag": Type(I1), "trips": Type(I8)}

    def pick(self, choices: Sequence[T]) -> T:
        return choices[int(self.random.integers(len(choices)))]

    def type_of(self, name: str) -> Type:
        return Type(self.scope[name], self.shape)

    def fresh(self) -> str:
        return f"v{len(self.steps)}"

    def define(self, text: str, element: Number, evaluate: Callable[[Run], Lanes]) -> str:
        """`text` defines the value that `fresh` names."""
        name = self.fresh()
        self.lines.append(text)
        self.steps.append(lambda run: run.known.update({name: evaluate(run)}))
        self.scope[name] = element
        self.unused.add(name)
        return name

    def bitcast(self, name: str, element: Number) -> str:
        old, new = self.type_of(name), Type(element, self.shape)

        def evaluate(run: Run) -> Lanes:
            source = run.known[name]
            values = element.decode(old.element.encode(source.values))
            return Lanes(values, source.unknown | (source.values != source.values))

        text = f"%{self.fresh()} = {old.dialect}.bitcast %{name} : {old} to {new}"
        return self.define(text, element, evaluate)

    def constant(self, element: Number, value: Any) -> str:
        each, value = Type(element, self.shape), element.round([value])[0]
        spelling = repr(float(value)) if isinstance(element, Float) else str(value)
        spelling = ["false", "true"][value] if element == I1 else spelling

        def evaluate(run: Run) -> Lanes:
            shape = run.known["input0"].values.shape
            return Lanes(element.round(np.full(shape, value)), np.zeros(shape, bool))

        text = f"%{self.fresh()} = {each.dialect}.constant {spelling} : {each}"
        return self.define(text, element, evaluate)

    def value(self, element: Number | None = None) -> str:
        """Mostly a value that nothing uses yet, and sometimes an edge value."""
        names = [name for name, each in self.scope.items() if element in (None, each)]
        if self.random.random() < 0.2:
            element = self.scope[self.pick(names)]
            name = self.constant(element, self.pick(list(element.edges())))
        else:
            fresh = [name for name in names if name in self.unused]
            name = self.pick(fresh if fresh and self.random.random() < 0.7 else names)
        self.unused.discard(name)
        return name

    def operate(self, operation: Operation, operands: list[str]) -> str:
        name = self.fresh()
        self.unused -= set(operands)

        def evaluate(run: Run) -> Lanes:
            lanes = [run.known[each] for each in operands]
            if operation.bound is None:
                return _apply(operation, lanes)
            wrong = wrong_lanes(operation, [each.values for each in lanes], run.stored[name])
            run.wrong[name] = wrong & ~np.any([each.unknown for each in lanes], axis=0)
            return Lanes(run.stored[name], np.zeros(wrong.shape, bool))

        if operation.bound:
            self.results[name] = Type(operation.result, self.shape)
        text = operation.text(f"%{name}", [f"%{each}" for each in operands], self.shape)
        return self.define(text, operation.result, evaluate)

    def limited(self, name: str, op: str, *limits: float) -> str:
        element = self.scope[name]
        operands = [name, *(self.constant(element, limit) for limit in limits)]
        return self.operate(_operations(element)[op][0], operands)

    def arithmetic(self) -> None:
        first = self.value()
        element = self.scope[first]
        names = list(_operations(element))
        if isinstance(element, Float) and self.random.random() < 0.5:
            names = [
                name
                for name in ("addf", "subf", "mulf", "fmaf", "negf", "fptrunc", "extf")
                if name in names
            ]
        operation = self.pick(_operations(element)[self.pick(names)])
        *others, last = [first, *(self.value(element) for _ in range(operation.arity - 1))]
        if operation.name.startswith("sh"):
            last = self.limited(last, "andi", element.bits - 1)
        elif operation.name.startswith("fpto") and operation.domain:
            last = self.limited(last, "clampf", -96 * (operation.name == "fptosi"), 96)
        elif operation.domain:
            last = self.limited(self.limited(last, "shrui", 1), "ori", 1)
        self.operate(operation, [*others, last])

    def reinterpretation(self) -> None:
        name = self.value()
        old = self.scope[name]
        choices = [each for each in NUMBERS.values() if each.bits == old.bits and each != old]
        self.unused.add(self.bitcast(name, self.pick(choices)) if choices else name)

    def closed_operation(self, element: Number) -> Operation:
        """An exact op from two values of a type to a third, which is defined everywhere."""
        every = [each for group in _operations(element).values() for each in group]
        return self.pick(
            [
                op
                for op in every
                if (op.arity, op.result, op.domain, op.bound) == (2, element, None, None)
            ]
        )

    def conditional(self) -> None:
        a = self.value()
        b, each = self.value(self.scope[a]), self.type_of(a)
        name, (yes, no) = self.fresh(), [self.closed_operation(each.element) for _ in range(2)]
        arms = [
            op.text(f"%{name}_{arm}", [f"%{a}", f"%{b}"], self.shape)
            + f"\nscf.yield %{name}_{arm} : {each}"
            for arm, op in (("then", yes), ("else", no))
        ]

        def evaluate(run: Run) -> Lanes:
            operands = [run.known[a], run.known[b]]
            return _merge(
                run.known["flag"].values != 0, _apply(yes, operands), _apply(no, operands)
            )

        text = f"%{name} = scf.if %flag -> ({each}) {{\n{arms[0]}\n}} else {{\n{arms[1]}\n}}"
        self.define(text, each.element, evaluate)

    def loop(self) -> None:
        a = self.value()
        b, each = self.value(self.scope[a]), self.type_of(a)
        name, operation = self.fresh(), self.closed_operation(each.element)
        policy = self.pick(["", "", " unroll(%two)"])
        text = f"""%{name} = scf.for %{name}_i = [%zero to %end step %one]
(%{name}_x = %{a} : {each}) -> ({each}){policy} {{
{operation.text(f"%{name}_y", [f"%{name}_x", f"%{b}"], self.shape)}
scf.yield %{name}_y : {each}
}}"""

        def evaluate(run: Run) -> Lanes:
            carried = run.known[a]
            for trip in range(3):
                following = _apply(operation, [carried, run.known[b]])
                carried = _merge(run.known["trips"].values > trip, following, carried)
            return carried

        self.define(text, each.element, evaluate)

    def case(self, length: int) -> Case:
        self.lines += [
            f"%{name} = index.constant {at} : index"
            for at, name in enumerate(["zero", "one", "two"])
        ]
        self.lines.append("%end = index.cast %trips : i8 to index")
        kinds = [self.arithmetic] * 9 + [self.reinterpretation, self.conditional, self.loop]
        for _ in range(length):
            self.pick(kinds)()
        self.results |= {
            name: self.type_of(name)
            for name in self.scope
            if name in self.unused - set(self.operands)
        }
        return Case("\n".join(self.lines), self.operands, self.results, self.judge, self.restrict)

    def restrict(self, *operands: Array) -> list[Array]:
        """Shuffles the edge values, so that different ones meet in each program."""
        *others, trips = (self.random.permuted(each, axis=0) for each in operands)
        return [*others, trips % 4]

    def judge(self, operands: list[Array], results: list[Array]) -> list[Array]:
        given = zip(self.operands, operands, strict=True)
        known = {name: Lanes(values, np.zeros(values.shape, bool)) for name, values in given}
        run = Run(known, dict(zip(self.results, results, strict=True)), {})
        for step in self.steps:
            step(run)
        return [
            run.wrong.get(
                name,
                differs(run.stored[name], known[name].values, each.element) & ~known[name].unknown,
            )
            for name, each in self.results.items()
        ]


def random_program(seed: int, length: int = 24) -> Case:
    return Generator(np.random.default_rng(seed)).case(length)
