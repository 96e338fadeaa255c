"""Builds a kernel's nodes from idioms, and now and then departs from what an idiom asks for."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ...numbers import BF16, F16, F32, F64, I1, I8, I16, I32, I64, Float, Integer, Number, Type
from . import float_ops, integer_ops
from .data import EDGE, POOL, WILD, Limits, pools
from .integer_ops import INDEX_TWINS, STEPS
from .lanes import INDEX, OFFSET, Node, codes_of, mask

T = TypeVar("T")
#: The ops of a group take the same operands, so one may stand in for another.
SIBLINGS = [
    ["addi", "subi", "ori", "xori", "andi"],
    ["shli", "shrui", "shrsi", "rotli", "rotri"],
    ["minsi", "maxsi", "minui", "maxui"],
    ["divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi"],
    ["negi", "absi", "signi", "ctlzi", "cttzi", "ctpopi"],
    ["extsi", "extui"],
    ["sitofp", "uitofp"],
    ["fptosi", "fptoui"],
    ["bitfield.extractu", "bitfield.extracts"],
    ["addf", "subf", "mulf", "divf", "copysignf"],
    ["minnumf", "maxnumf", "minimumf", "maximumf"],
    ["negf", "absf", "floorf", "ceilf", "truncf", "roundf", "roundevenf", "sqrtf", "signf"],
]
SIBLINGS_OF = {op: group for group in SIBLINGS for op in group}
PREDICATES = {"cmpi": integer_ops.PREDICATES, "cmpf": float_ops.PREDICATES}
FLAGS = dict.fromkeys(STEPS, [("nsw",), ("nuw",), ("nsw", "nuw")]) | dict.fromkeys(
    ["addf", "subf", "mulf", "fmaf", "negf", "cmpf", *SIBLINGS_OF["minnumf"]],
    [("nnan",), ("nnan",), ("ninf",), ("nsz",), ("nnan", "ninf", "nsz")],
)


@dataclass(frozen=True, eq=False)
class Value:
    """`>>` copies the sign. An operator on floats is the float op."""

    builder: "Builder"
    position: int
    type: Type

    @property
    def element(self) -> Number:
        return self.type.element

    @property
    def bits(self) -> int:
        return self.type.element.bits

    @property
    def is_float(self) -> bool:
        return isinstance(self.element, Float)

    def like(self, other: "Operand") -> "Value":
        """A number becomes a constant of this type."""
        return other if isinstance(other, Value) else self.builder.constant(self.type, other)

    def op(self, name: str, *others: "Operand") -> "Value":
        """An op whose operands and result have one type."""
        return self.builder.apply(name, self.type, self, *map(self.like, others))

    def cast(self, name: str, element: Number) -> "Value":
        return self.builder.apply(name, self.type.of(element), self)

    def to(self, element: Number, is_signed: bool = False) -> "Value":
        """By the conversion that suits the two types."""
        if element == self.element:
            return self
        sign = "s" if is_signed else "u"
        if {self.element, element} & {INDEX, OFFSET}:
            return self.cast("index.cast", element)
        if self.is_float != isinstance(element, Float):
            return self.cast(f"fpto{sign}i" if self.is_float else f"{sign}itofp", element)
        if element.bits == self.bits:
            return self.to(F32).to(element)
        if self.is_float:
            return self.cast("extf" if element.bits > self.bits else "fptrunc", element)
        return self.cast(f"ext{sign}i" if element.bits > self.bits else "trunci", element)

    def compare(self, word: str, other: "Operand") -> "Value":
        name = "cmpf" if self.is_float else "cmpi"
        return self.builder.apply(name, self.type.of(I1), self, self.like(other), word=word)

    def choose(self, a: "Operand", b: "Operand") -> "Value":
        """One of the two must be a value."""
        model = next(each for each in (a, b) if isinstance(each, Value))
        return self.builder.apply("select", model.type, self, model.like(a), model.like(b))

    def unsigned_shift(self, count: "Operand") -> "Value":
        return self.op("shrui", count)

    def __add__(self, other: "Operand") -> "Value":
        return self.op("addf" if self.is_float else "addi", other)

    def __sub__(self, other: "Operand") -> "Value":
        return self.op("subf" if self.is_float else "subi", other)

    def __rsub__(self, other: "Operand") -> "Value":
        return self.like(other) - self

    def __mul__(self, other: "Operand") -> "Value":
        return self.op("mulf" if self.is_float else "muli", other)

    def __neg__(self) -> "Value":
        return self.op("negf" if self.is_float else "negi")

    def __and__(self, other: "Operand") -> "Value":
        return self.op("andi", other)

    def __or__(self, other: "Operand") -> "Value":
        return self.op("ori", other)

    def __xor__(self, other: "Operand") -> "Value":
        return self.op("xori", other)

    def __invert__(self) -> "Value":
        return self ^ -1

    def __lshift__(self, count: "Operand") -> "Value":
        return self.op("shli", count)

    def __rshift__(self, count: "Operand") -> "Value":
        return self.op("shrsi", count)


Operand = Value | int | float


class Inapplicable(Exception):
    """The language has no such op for the type that was drawn."""


class Builder:
    def __init__(self, choices: random.Random) -> None:
        self.choices = choices
        self.nodes: list[Node] = []
        self.values: list[Value] = []
        #: For the inputs that would otherwise seldom be in the domain of their ops.
        self.limits: dict[int, Limits] = {}
        #: Of the values of lane-wise idioms.
        self.shape: tuple[int, ...] = self.pick([()] * 11 + [(2,), (2,), (2,), (4,), (3,)])
        #: What inputs may vary with.
        self.variation = self.pick([["row"], ["row"], ["row", "row", "group", "argument"]])
        self.mutation_rate = self.pick([0, 0, 0.04, 0.12])
        self.flag_rate = self.pick([0, 0, 0, 0.4])
        #: The result of the idiom before, which the next one should use.
        self.pending: Value | None = None

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.choices.random() * len(options))]

    def chance(self, probability: float = 0.5) -> bool:
        return self.choices.random() < probability

    def between(self, low: int, high: int) -> int:
        return self.choices.randint(low, high)

    def integer(self, least_bits: int = 8) -> Integer:
        every = [I8, I16, I16, I32, I32, I32, I32, I64, I64]
        return self.pick([each for each in every if each.bits >= least_bits])

    def float(self) -> Float:
        return self.pick([F16, F16, F16, BF16, BF16, F32, F32, F32, F32, F64])

    def _add(self, node: Node) -> Value:
        self.nodes.append(node)
        self.values.append(Value(self, len(self.values), node.type))
        return self.values[-1]

    def _mutates(self) -> bool:
        return self.chance(self.mutation_rate)

    def _code(self, element: Number, number: "int | np.floating | object") -> int:
        if isinstance(element, Float):
            code = int(codes_of(element, np.array([number], np.float64))[0])
        else:
            assert isinstance(number, int)
            code = number
        if self._mutates():
            code = self.pick([code + 1, code - 1, code ^ 1 << self.between(0, element.bits - 1)])
        return code & mask(element.bits - (element == OFFSET))

    def constant(self, type: Type, *numbers: "Operand") -> Value:
        """One number for all lanes, or one for each."""
        if len(numbers) == 1 and len(type.shape) == 1 and type.element != I1 and self._mutates():
            numbers *= type.shape[0]
        codes = tuple(self._code(type.element, each) for each in numbers)
        return self._add(Node("constant", type, numbers=codes))

    def any_constant(self, type: Type) -> Value:
        is_listed = len(type.shape) == 1 and type.element != I1 and self.chance()
        pool = pools(type.element)[self.pick([WILD, EDGE, EDGE])]
        codes = (
            int(pool[self.between(0, POOL - 1)]) for _ in range(type.shape[0] if is_listed else 1)
        )
        return self._add(Node("constant", type, numbers=tuple(codes)))

    def input(self, type: Type, limits: Limits | None = None) -> Value:
        word = self.pick(self.variation)
        if word == "argument" and len(type.shape) == 1:
            return self.apply("splat", type, self.input(Type(type.element), limits))
        if limits:
            self.limits[len(self.nodes)] = limits
        is_possible = word != "argument" or not type.shape
        return self._add(Node("input", type, word=word if is_possible else "group"))

    def value(self, element: Number, shape: tuple[int, ...] | None = None) -> Value:
        """Mostly a new input, unless an earlier idiom's result is waiting."""
        type = Type(element, self.shape if shape is None else shape)
        pending = self.pending
        if pending and pending.type.shape == type.shape and self.chance(0.7):
            self.pending = None
            if pending.bits == element.bits and pending.is_float != isinstance(element, Float):
                is_plain = not {pending.element, element} & {INDEX, OFFSET}
                return pending.cast("bitcast", element) if is_plain else self.input(type)
            if pending.is_float and not isinstance(element, Float):
                pending = pending.cast("bitcast", Integer(f"i{pending.bits}", pending.bits))
            if isinstance(element, Float) and pending.element in (INDEX, OFFSET):
                pending = pending.to(I64)
            return pending.to(element, self.chance())
        earlier = [
            each
            for each in self.values
            if each.type == type and self.nodes[each.position].op != "constant"
        ]
        return self.pick(earlier) if earlier and self.chance(0.2) else self.input(type)

    def operand(self, like: Value) -> Value:
        """A second operand, which is often a constant."""
        if self.chance(0.3):
            return self.any_constant(like.type)
        return self.value(like.element, like.type.shape)

    def _disturbed(self, value: Value) -> Value:
        if value.element in (INDEX, OFFSET) or not self.chance(self.mutation_rate / 2):
            return value
        if value.is_float:
            return value.op(self.pick(["negf", "absf"]))
        return value.op(self.pick(["andi", "ori", "xori", "addi"]), self.any_constant(value.type))

    def apply(
        self, op: str, type: Type, *operands: Value, word: str = "", numbers: Sequence[int] = ()
    ) -> Value:
        if op in SIBLINGS_OF and self._mutates():
            op = self.pick(SIBLINGS_OF[op])
        if op in PREDICATES and self._mutates():
            word = self.pick(PREDICATES[op])
        if op in ("addi", "muli", "andi", "ori", "xori", "addf", "mulf") and self.chance(0.3):
            operands = operands[::-1]
        if operands[0].element in (INDEX, OFFSET) and op in integer_ops.INTEGER_OPS:
            is_possible = operands[0].element == INDEX or op in ("addi", "subi", "cmpi")
            if op not in INDEX_TWINS or type.shape or not is_possible:
                raise Inapplicable
            op = INDEX_TWINS[op]
        flags = self.pick(FLAGS[op]) if op in FLAGS and self.chance(self.flag_rate) else ()
        positions = tuple(self._disturbed(each).position for each in operands)
        return self._add(Node(op, type, positions, word, tuple(numbers), flags))
