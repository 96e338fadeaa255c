"""Runs many small cases in one kernel. Each invocation takes one row of every case's operands."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .bounds import differs, wrong_lanes
from .devices import Array, run
from .lanewise import Operation
from .numbers import I1, I8, Random, Type, sample_operands
from .program import Program
from .tools import DEFAULT_TARGET

ROWS, WORKGROUP = 128, 64
OPERANDS, RESULTS = "abcde", "rstu"
#: Takes the operands and the results, and says which lanes of each result are wrong.
Judge = Callable[[list[Array], list[Array]], list[Array]]
#: Moves random operands into the domain of a case.
Restriction = Callable[..., Sequence[Array]]


@dataclass(frozen=True)
class Case:
    """Ops that compute some values from others. `%row` is the invocation's index."""

    text: str
    operands: dict[str, Type]
    results: dict[str, Type]
    judge: Judge
    restrict: Restriction | None = None
    #: Top-level ops that the text refers to.
    definitions: str = ""


def case(
    text: str,
    signature: str,
    reference: Callable[..., Any],
    restrict: Restriction | None = None,
    definitions: str = "",
) -> Case:
    """A case whose results must be those of `reference`, rounded to their types.

    The signature reads `4xf32 i32 -> f32`. The operands are `%a`, `%b` and so on, of types `{A}`,
    `{B}`, and the results are `%r`, `%s`, of types `{R}`, `{S}`. Semicolons separate ops.
    """
    operands, results = (
        dict(zip(names, map(Type.parse, side.split()), strict=False))
        for names, side in zip((OPERANDS, RESULTS), signature.split("->"), strict=True)
    )
    for name, each in (operands | results).items():
        text = text.replace(f"{{{name.upper()}}}", str(each))

    def judge(values: list[Array], actual: list[Array]) -> list[Array]:
        with np.errstate(all="ignore"):
            expected = reference(*values)
        expected = expected if len(results) > 1 else [expected]
        return [
            differs(got, each.element.round(np.broadcast_to(wanted, got.shape)), each.element)
            for got, wanted, each in zip(actual, expected, results.values(), strict=True)
        ]

    return Case(re.sub(r";\s*", "\n", text), operands, results, judge, restrict, definitions)


def into_domain(operation: Operation, operands: list[Array]) -> list[Array]:
    """Changes the last operand where the op would be undefined."""
    *others, last = operands
    if operation.name.startswith("sh"):
        return [*others, last % operation.source.bits]
    if operation.domain:
        safe = operation.source.round(np.full(last.shape, len(others)))
        with np.errstate(all="ignore"):
            last = np.where(operation.domain(*operands).astype(bool), last, safe)
    return [*others, last]


def lanewise_case(operation: Operation, shape: tuple[int, ...]) -> Case:
    names = OPERANDS[: operation.arity]
    return Case(
        operation.text("%r", [f"%{name}" for name in names], shape),
        dict.fromkeys(names, Type(operation.source, shape)),
        {"r": Type(operation.result, shape)},
        lambda operands, results: [wrong_lanes(operation, operands, results[0])],
        lambda *operands: into_domain(operation, list(operands)),
    )


class Batch:
    def __init__(self, cases: Iterable[Case], rows: int = ROWS) -> None:
        self.cases, self.rows = list(cases), rows
        self.sizes = {"in": 0, "out": 0}
        #: By case and value: its buffer and the span of its bytes.
        self.places: dict[tuple[int, str], tuple[str, slice]] = {}
        self.body = [line for number in range(len(self.cases)) for line in self._lines(number)]

    def _access(self, number: int, name: str, each: Type, buffer: str) -> list[str]:
        """Loads an operand or stores a result. An `i1` travels as a byte."""
        stored = each.of(I8) if each.element == I1 else each
        start, size = self.sizes[buffer], self.rows * int(np.prod(each.shape)) * stored.element.size
        self.sizes[buffer] += size
        self.places[number, name] = buffer, slice(start, start + size)
        view, dialect = f"view<{self.rows}x{stored.contents}>", "vector" if each.shape else "view"
        element = f"%{name}_view[%row{', 0' * len(each.shape)}]"
        lines = [
            f"%{name}_start = index.constant {start} : offset",
            f"%{name}_view = buffer.view %{buffer}[%{name}_start] : buffer -> {view}",
        ]
        held = name if stored == each else f"{name}_byte"
        if buffer == "in":
            lines.append(f"%{held} = {dialect}.load {element} : {view} -> {stored}")
            return lines + [f"%{name} = {each.dialect}.trunci %{held} : {stored} to {each}"] * (
                held != name
            )
        lines += [f"%{held} = {each.dialect}.extui %{name} : {each} to {stored}"] * (held != name)
        return [*lines, f"{dialect}.store %{held}, {element} : {stored}, {view}"]

    def _lines(self, number: int) -> list[str]:
        each = self.cases[number]
        loads = [self._access(number, *operand, "in") for operand in each.operands.items()]
        stores = [self._access(number, *result, "out") for result in each.results.items()]
        lines = sum([*loads, each.text.splitlines(), *stores], [])
        local = re.compile(r"([%^])(?!(?:row|in|out)\b)(\w+)")
        # A guard that always holds gives each case a block, since LLVM is slow on one long block.
        return [
            f"%limit{number} = index.constant {number} : index",
            f"%runs{number} = index.cmp ult, %limit{number}, %count : index",
            f"scf.if %runs{number} {{",
            *("  " + local.sub(rf"\1\2_{number}", line) for line in lines),
            "}",
        ]

    def program(self) -> Program:
        body = "\n  ".join(self.body)
        definitions = "".join(f"{each.definitions}\n\n" for each in self.cases if each.definitions)
        text = f"""{definitions}kernel.def @batch() {{
  %one = index.constant 1 : index
  %groups = index.constant {self.rows // WORKGROUP} : index
  %size = index.constant {WORKGROUP} : index
  kernel.launch.config workgroups(%groups, %one, %one) workgroup_size(%size, %one, %one) : index
}} launch(%count: index, %in: buffer, %out: buffer) {{
  %width = index.constant {WORKGROUP} : index
  %group = kernel.workgroup.id<x> : index
  %item = kernel.workitem.id<x> : index
  %row = index.madd %group, %width, %item : index
  {body}
  kernel.return
}}
"""
        return Program.of(text, "batch")

    def sample(self, random: Random) -> list[list[Array]]:
        samples = []
        for each in self.cases:
            operands = sample_operands(random, self.rows, list(each.operands.values()))
            if each.restrict:
                pairs = zip(each.operands.values(), each.restrict(*operands), strict=True)
                operands = [kind.element.round(values) for kind, values in pairs]
            samples.append(operands)
        return samples

    def codes(self, memory: dict[str, Array], number: int, name: str, each: Type) -> Array:
        """The part of a buffer that holds an operand or a result of a case."""
        buffer, span = self.places[number, name]
        return memory[buffer][span].view(f"u{each.element.size}").reshape(self.rows, *each.shape)

    def memory(self, samples: list[list[Array]]) -> dict[str, Array]:
        """The buffers `in` and `out` before a launch."""
        memory = {name: np.full(size + 16, 0x5A, np.uint8) for name, size in self.sizes.items()}
        for number, (each, operands) in enumerate(zip(self.cases, samples, strict=True)):
            for (name, kind), values in zip(each.operands.items(), operands, strict=True):
                self.codes(memory, number, name, kind)[...] = kind.element.encode(values)
        return memory

    def launch(self, device: str, memory: dict[str, Array], target: str) -> list[list[Array]]:
        arguments = len(self.cases), memory["in"], memory["out"]
        run(device, self.program(), self.rows // WORKGROUP, *arguments, target=target)
        return [
            [
                kind.element.decode(self.codes(memory, number, name, kind))
                for name, kind in each.results.items()
            ]
            for number, each in enumerate(self.cases)
        ]

    def execute(
        self, device: str, samples: list[list[Array]], target: str = DEFAULT_TARGET
    ) -> list[list[Array]]:
        return self.launch(device, self.memory(samples), target)

    def failures(self, device: str, random: Random, target: str = DEFAULT_TARGET) -> list[str]:
        """Runs every case on random and edge values, and describes the first wrong row of each."""
        samples, found = self.sample(random), []
        outcomes = self.execute(device, samples, target)
        for each, operands, results in zip(self.cases, samples, outcomes, strict=True):
            verdicts = each.judge(operands, results)
            for name, result, wrong in zip(each.results, results, verdicts, strict=True):
                if wrong.any():
                    row = np.argwhere(wrong)[0][0]
                    given = "; ".join(_show(operand[row]) for operand in operands)
                    where = f"%{name} is wrong in {wrong.sum()} lanes, first in row {row}"
                    found.append(f"{each.text}\n  {where}: {given} gave {_show(result[row])}")
        return found


def _show(values: Any) -> str:
    return " ".join(str(each) for each in np.ravel(values))


def check(
    cases: Iterable[Case],
    device: str,
    random: Random,
    rows: int = ROWS,
    target: str = DEFAULT_TARGET,
) -> None:
    failures = Batch(cases, rows).failures(device, random, target)
    assert not failures, "\n".join(failures)
