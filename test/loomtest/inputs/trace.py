"""Follows the integer computations of one work-item, and checks the promises that it meets."""

import operator
import re
from collections import defaultdict
from dataclasses import dataclass, field

from .syntax import ELEMENT_BYTES, NAME, Op, Region, predicates, shaped
from .values import (
    INTEGER_OPS,
    Buffer,
    Number,
    Value,
    Variable,
    View,
    apply,
    compare,
    holds,
    sources_of,
)
from .variables import OFFSET_ALIGNMENT, Variables

Scope = dict[str, Value]
#: Inputs that lead further into a buffer, or to longer loops, cost too much to run.
FARTHEST_BYTE, MOST_TRIPS = 128 << 20, 2048
#: A loop that carries an integer is followed this far. Of any other, a few trips are enough.
FOLLOWED_TRIPS = 64
TERMINATORS = ("scf.yield", "scf.condition", "func.return", "template.return")
ACCESS = re.compile(r"(view|vector)\..*(load|store|gather|scatter|atomic)")


class Broken(Exception):
    """A promise is false. One of the suspects must change, unless there are none: one just has."""

    def __init__(self, op: Op, suspects: frozenset[Variable] = frozenset()) -> None:
        super().__init__(op.name + op.text)
        self.suspects = suspects


@dataclass
class Findings:
    """What the traces of one choice of inputs saw."""

    reached: set[Op] = field(default_factory=set)
    #: The variables that a promise, a branch or an address depends on.
    control: set[Variable] = field(default_factory=set)
    branches: set[Variable] = field(default_factory=set)
    #: The words that each load read.
    words: dict[Op, set[Variable]] = field(default_factory=lambda: defaultdict(set))
    #: By argument, the element types through which it was accessed, and those that were stored.
    types: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    stored: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    store_count: int = 0


class Trace:
    def __init__(self, module: list[Op], variables: Variables, wave_size: int) -> None:
        self.module, self.variables, self.findings = module, variables, Findings()
        #: The answers to coordinate queries, by their spelling.
        self.queries: dict[str, Value] = {"target.subgroup.size": Number(wave_size)}
        #: Inside a branch that may not be taken, promises need not hold.
        self.doubt = 0

    def region(self, region: Region, scope: Scope) -> list[Value]:
        """Runs a region in a scope of its own, and returns the operands of its terminator."""
        scope = dict(scope)
        for op in region.ops:
            self.findings.reached.add(op)
            if op.name in TERMINATORS:
                return [scope.get(name) for name in op.operands]
            results = self._op(op, scope)
            if op.name == "kernel.launch.config":
                return results
            for index, name in enumerate(op.results):
                scope[name] = results[index] if index < len(results) else None
        return []

    def _op(self, op: Op, scope: Scope) -> list[Value]:
        operands = [scope.get(name) for name in op.operands]
        dialect, _, name = op.name.partition(".")
        if dialect in ("index", "scalar"):
            return self._arithmetic(op, name, operands, scope)
        if ACCESS.match(op.name):
            return [self._access(op, scope)]
        match op.name:
            case "scf.if":
                return self._branch(op, operands[0], scope)
            case "scf.for":
                return self._counted_loop(op, operands, scope)
            case "scf.while":
                return self._open_loop(op, scope)
            case "scf.select" if isinstance(operands[0], Number):
                return [self._chosen(operands[0], operands[2 - operands[0].value])]
            case "func.call" | "template.call" | "template.apply":
                return self._call(op, operands)
            case "config.get":
                bound = (each for each in self.module if each.symbols[:1] == op.symbols)
                return [_literal(next(bound).text.partition(" = ")[2].partition(" ")[0], {})]
            case "buffer.view":
                return [self._view(op, operands, scope)]
            case "encoding.layout.strided":
                return [[_literal(each, scope) for each in re.findall(rf"{NAME}|\d+", op.text)]]
            case "kernel.launch.config":
                return operands
        if op.name.startswith("buffer.assume"):
            return operands
        return [self.queries.get(op.name + op.text.partition(" ")[0])]

    def _arithmetic(self, op: Op, name: str, operands: list[Value], scope: Scope) -> list[Value]:
        if name == "constant":
            return [_literal(op.text.split()[0], scope)]
        if name == "assume":
            self.promise(op, op.text, scope)
            return operands
        if name in ("cast", "extui", "extsi", "trunci"):
            if op.types.endswith("to offset"):
                self._align(op, operands[0])
            return operands
        if name.endswith("itofp") and isinstance(operands[0], Number) and operands[0].origin:
            # A whole word that becomes a float is a count or a position: keep it small.
            self.findings.control |= operands[0].sources
        if name in ("cmp", "cmpi"):
            predicate = op.text.split()[0].rstrip(",")
            return [apply(lambda a, b: compare(predicate, a, b), *operands)]
        return [apply(INTEGER_OPS[name], *operands)] if name in INTEGER_OPS else []

    def _align(self, op: Op, value: Value) -> None:
        """An input that is a byte offset is taken to be well aligned, though nothing says so."""
        if isinstance(value, Number) and value.origin:
            self.require(op, "mul", value, Number(OFFSET_ALIGNMENT))

    def require(self, op: Op, predicate: str, *arguments: Value) -> None:
        numbers = [each for each in arguments if isinstance(each, Number)]
        sources = sources_of(*numbers)
        self.findings.control |= sources
        if len(numbers) < len(arguments) or self.doubt or not sources:
            return
        subject, limits = numbers[0].origin, [each.value for each in numbers[1:]]
        is_about_input = subject and not sources_of(*numbers[1:])
        if subject and is_about_input and self.variables.narrow(subject, predicate, *limits):
            raise Broken(op)
        if not holds(predicate, numbers[0].value, *limits):
            raise Broken(op, sources)

    def promise(self, op: Op, text: str, scope: Scope) -> None:
        for predicate, arguments in predicates(text):
            self.require(op, predicate, *(_literal(each, scope) for each in arguments))

    def _chosen(self, condition: Number, value: Value) -> Value:
        self.findings.control |= condition.sources
        self.findings.branches |= condition.sources
        if isinstance(value, Number) and condition.sources:
            return Number(value.value, value.sources | condition.sources, value.origin)
        return value

    def _perhaps(self, regions: list[Region], scope: Scope) -> list[Value]:
        self.doubt += 1
        for region in regions:
            self.region(region, scope)
        self.doubt -= 1
        return []

    def _branch(self, op: Op, condition: Value, scope: Scope) -> list[Value]:
        if not isinstance(condition, Number):
            return self._perhaps(op.regions, scope)
        self._chosen(condition, None)
        taken = op.regions[0 if condition.value else 1 :][:1]
        return [self._chosen(condition, each) for r in taken for each in self.region(r, scope)]

    def _counted_loop(self, op: Op, operands: list[Value], scope: Scope) -> list[Value]:
        names, carried = _carried(op, scope)
        counter, (low, high, step) = op.operands[0], operands[1:4]
        self.require(op, "gt", step, Number(0))
        trips = apply(lambda low, high, step: max(0, -((low - high) // step)), low, high, step)
        if trips is None:
            return self._perhaps(op.regions, scope | dict.fromkeys([counter, *names]))
        self.require(op, "le", trips, Number(MOST_TRIPS))
        self._chosen(trips, None)
        is_followed = any(isinstance(each, Number) for each in carried)
        followed = min(trips.value, FOLLOWED_TRIPS if is_followed else 2)
        for trip in [*range(followed), *range(followed, trips.value)[-1:]]:
            if trip > followed:
                carried = [None] * len(names)
            count = trips._replace(value=trip) if trip else Number(0)
            at = apply(INTEGER_OPS["madd"], count, step, low)
            inner = scope | {counter: at} | dict(zip(names, carried, strict=True))
            carried = self.region(op.regions[0], inner)
        return carried

    def _open_loop(self, op: Op, scope: Scope) -> list[Value]:
        names, carried = _carried(op, scope)
        test, body = op.regions
        inner_names = [name for name, _ in body.parameters]
        for _ in range(FOLLOWED_TRIPS):
            goes_on, *carried = self.region(test, scope | dict(zip(names, carried, strict=True)))
            if not isinstance(goes_on, Number):
                return self._perhaps([body], scope | dict.fromkeys(inner_names))
            self._chosen(goes_on, None)
            if not goes_on.value:
                return carried
            carried = self.region(body, scope | dict(zip(inner_names, carried, strict=True)))
        return []

    def _call(self, op: Op, operands: list[Value]) -> list[Value]:
        """Of a family's providers, follows the one with the most conditions that hold."""
        position = -1 if op.name == "template.call" else 0
        bodies = [
            each.regions[0]
            for each in self.module
            if each.regions and each.symbols and each.symbols[position] == op.symbols[0]
        ]
        for body in sorted(bodies, key=lambda each: -len(predicates(each.header))):
            scope = dict(zip((name for name, _ in body.parameters), operands, strict=True))
            if op.name != "template.apply" or _are_true(body.header, scope):
                self.promise(op, body.header, scope)
                return self.region(body, scope)
        return []

    def _view(self, op: Op, operands: list[Value], scope: Scope) -> View:
        dimensions, element, layout = shaped("view", op.types)
        extents = [_literal(each, scope) for each in dimensions]
        strides: list[Number | None] = [Number(1)]
        for extent in extents[:0:-1]:
            strides.insert(0, apply(operator.mul, strides[0], extent))
        if isinstance(given := scope.get(layout), list):
            strides = given
        buffer = operands[0] if isinstance(operands[0], Buffer) else None
        base = operands[1] if isinstance(operands[1], Number) else None
        return View(buffer, base, extents, strides, element)

    def _access(self, op: Op, scope: Scope) -> Value:
        view, indices = scope.get(op.subscript[0]), [_literal(i, scope) for i in op.subscript[1]]
        if not isinstance(view, View):
            return None
        is_whole = op.name in ("vector.load", "vector.store")
        extents = shaped("vector", op.types)[0] if is_whole else []
        spans = [Number(1)] * len(indices) + [_literal(each, scope) for each in extents]
        address, size = view.base, ELEMENT_BYTES[view.element]
        for axis, index in enumerate(indices):
            if not op.name.endswith(".mask"):
                last = apply(operator.sub, view.extents[axis], spans[axis - len(indices)])
                self.require(op, "range", index, Number(0), last)
            step = apply(operator.mul, view.strides[axis], Number(size))
            address = apply(INTEGER_OPS["madd"], index, step, address)
        if view.buffer is None:
            return None
        self.require(op, "le", address, Number(FARTHEST_BYTE))
        argument = view.buffer.argument
        self.findings.types[argument].add(view.element)
        if not re.search("load|gather", op.name):
            self.findings.stored[argument].add(view.element)
            self.findings.store_count += 1
        elif op.name.startswith("view") and view.element in ("i32", "i64") and address:
            self.findings.words[op].add((argument, address.value, size))
            return self.variables.read((argument, address.value, size))
        return None


def _literal(text: str, scope: Scope) -> Number | None:
    if text.startswith("%"):
        value = scope.get(text)
        return value if isinstance(value, Number) else None
    text = {"true": "1", "false": "0"}.get(text, text)
    return Number(int(text)) if text.lstrip("-").isdigit() else None


def _carried(op: Op, scope: Scope) -> tuple[list[str], list[Value]]:
    pairs = re.findall(rf"({NAME}) = ({NAME})", op.text)
    return [name for name, _ in pairs], [scope.get(first) for _, first in pairs]


def _are_true(header: str, scope: Scope) -> bool:
    def is_true(predicate: str, arguments: list[str]) -> bool:
        answer = apply(
            lambda *values: holds(predicate, *values), *(_literal(a, scope) for a in arguments)
        )
        return answer is not None and answer.value == 1

    return all(is_true(*each) for each in predicates(header))
