"""What a trace computes with: integers that remember which inputs they came from."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

#: An input that can be chosen: the name of a scalar, or a word's argument, byte offset and size.
Variable = str | tuple[int, int, int]


class Number(NamedTuple):
    value: int
    sources: frozenset[Variable] = frozenset()
    #: The variable of which this is an unchanged copy.
    origin: Variable | None = None


@dataclass(frozen=True)
class Buffer:
    argument: int


@dataclass(frozen=True)
class View:
    """`buffer` is `None` for workgroup and private memory."""

    buffer: Buffer | None
    base: Number | None
    extents: list[Number | None]
    strides: list[Number | None]
    element: str


#: A list is a layout's strides. `None` is whatever is not followed, such as floats and vectors.
Value = Number | Buffer | View | list[Number | None] | None

INTEGER_OPS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("add", "addi"), operator.add),
    **dict.fromkeys(("sub", "subi"), operator.sub),
    **dict.fromkeys(("mul", "muli", "scale"), operator.mul),
    **dict.fromkeys(("div", "divui"), lambda a, b: a // b if b else 0),
    **dict.fromkeys(("rem", "remui"), lambda a, b: a % b if b else 0),
    **dict.fromkeys(("min", "minsi"), min),
    **dict.fromkeys(("max", "maxsi"), max),
    "madd": lambda a, b, c: a * b + c,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shli": lambda a, b: a << b % 64,
    "shrui": lambda a, b: a % 2**32 >> b % 64 if a < 0 else a >> b % 64,
    "shrsi": lambda a, b: a >> b % 64,
}
RELATIONS: dict[str, Callable[[int, int], bool]] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


def compare(predicate: str, left: int, right: int) -> bool:
    if predicate.startswith("u"):
        left, right = left % 2**64, right % 2**64
    return RELATIONS[predicate[-2:]](left, right)


def holds(predicate: str, *arguments: int) -> bool:
    value = arguments[0]
    match predicate:
        case "range":
            return arguments[1] <= value <= arguments[2]
        case "mul" | "multiple_of":
            return arguments[1] != 0 and value % arguments[1] == 0
        case "pow2" | "power_of_two":
            return value > 0 and value.bit_count() == 1
    return compare({"min": "ge", "max": "le"}.get(predicate, predicate), value, arguments[1])


def apply(function: Callable[..., int], *operands: Value) -> Number | None:
    numbers = [each for each in operands if isinstance(each, Number)]
    if len(numbers) < len(operands):
        return None
    return Number(int(function(*(each.value for each in numbers))), sources_of(*numbers))


def sources_of(*values: Value) -> frozenset[Variable]:
    return frozenset().union(*(each.sources for each in values if isinstance(each, Number)))
