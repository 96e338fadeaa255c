"""What the specification says of numbers, on Python's integers.

An integer is held signed, and an `i1` as 0 or 1. A float is always a whole number that its type
holds exactly, so it is held as an integer too, and the sign of a zero is never looked at.
"""

import operator
from collections.abc import Callable, Iterable

from .values import OFFSET, Scalar


class Undefined(Exception):
    """The program did something whose result the specification does not fix."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Undefined(otherwise)


def unsigned(x: int, type: Scalar) -> int:
    return x & (1 << type.bits) - 1


def wrapped(x: int, type: Scalar) -> int:
    half = 1 << type.bits - 1
    return x & 1 if half == 1 else (x + half & 2 * half - 1) - half


def greatest(type: Scalar) -> int:
    return 1 << type.precision if type.precision else (1 << type.bits - 1) - 1


def least(type: Scalar) -> int:
    return 0 if type == OFFSET else -greatest(type) - (not type.precision)


def exact(x: int, type: Scalar) -> int:
    require(least(type) <= x <= greatest(type), "a result does not fit")
    return x


def _no_carry(x: int, type: Scalar) -> int:
    require(unsigned(x, type) == x, "an unsigned result does not fit")
    return x


def _count(x: int, type: Scalar) -> int:
    require(0 <= x < type.bits, "a shift is too far")
    return x


def _divisor(x: int) -> int:
    require(x, "a divisor is zero")
    return x


def _toward_zero(a: int, b: int) -> int:
    return abs(a) // abs(_divisor(b)) * (1 if (a < 0) == (b < 0) else -1)


def _rotated(a: int, b: int, type: Scalar) -> int:
    return unsigned(a, type) << b % type.bits | unsigned(a, type) >> type.bits - b % type.bits


def _natural_divmod(a: int, b: int) -> tuple[int, int]:
    require(a >= 0 and b > 0, "an index division has a negative operand")
    return divmod(a, b)


Binary = Callable[[int, int, Scalar], int]

_BITWISE: dict[str, Binary] = {
    "andi": lambda a, b, t: a & b,
    "ori": lambda a, b, t: a | b,
    "xori": lambda a, b, t: a ^ b,
    "shli": lambda a, b, t: a << _count(b, t),
    "shrsi": lambda a, b, t: a >> _count(b, t),
    "shrui": lambda a, b, t: unsigned(a, t) >> _count(b, t),
}
INTEGER_OPS: dict[str, Binary] = {
    **_BITWISE,
    "addi": lambda a, b, t: a + b,
    "subi": lambda a, b, t: a - b,
    "muli": lambda a, b, t: a * b,
    "minsi": lambda a, b, t: min(a, b),
    "maxsi": lambda a, b, t: max(a, b),
    "minui": lambda a, b, t: min(unsigned(a, t), unsigned(b, t)),
    "maxui": lambda a, b, t: max(unsigned(a, t), unsigned(b, t)),
    "addi<nsw>": lambda a, b, t: exact(a + b, t),
    "subi<nsw>": lambda a, b, t: exact(a - b, t),
    "muli<nsw>": lambda a, b, t: exact(a * b, t),
    "shli<nsw>": lambda a, b, t: exact(a << _count(b, t), t),
    "addi<nuw>": lambda a, b, t: _no_carry(unsigned(a, t) + unsigned(b, t), t),
    "subi<nuw>": lambda a, b, t: _no_carry(unsigned(a, t) - unsigned(b, t), t),
    "muli<nuw>": lambda a, b, t: _no_carry(unsigned(a, t) * unsigned(b, t), t),
    "rotli": _rotated,
    "rotri": lambda a, b, t: _rotated(a, -b, t),
    "divui": lambda a, b, t: unsigned(a, t) // unsigned(_divisor(b), t),
    "remui": lambda a, b, t: unsigned(a, t) % unsigned(_divisor(b), t),
    "ceildivui": lambda a, b, t: -(-unsigned(a, t) // unsigned(_divisor(b), t)),
    "divsi": lambda a, b, t: exact(_toward_zero(a, b), t),
    "remsi": lambda a, b, t: a - _toward_zero(a, b) * b,
    "floordivsi": lambda a, b, t: exact(a // _divisor(b), t),
    "ceildivsi": lambda a, b, t: exact(-(-a // _divisor(b)), t),
}
INDEX_OPS: dict[str, Binary] = {
    **_BITWISE,
    "add": lambda a, b, t: exact(a + b, t),
    "sub": lambda a, b, t: exact(a - b, t),
    "mul": lambda a, b, t: exact(a * b, t),
    "div": lambda a, b, t: _natural_divmod(a, b)[0],
    "rem": lambda a, b, t: _natural_divmod(a, b)[1],
    "rotli": _rotated,
    "min": lambda a, b, t: min(a, b),
    "max": lambda a, b, t: max(a, b),
}
FLOAT_OPS: dict[str, Binary] = {
    "addf": lambda a, b, t: exact(a + b, t),
    "subf": lambda a, b, t: exact(a - b, t),
    "mulf": lambda a, b, t: exact(a * b, t),
    "minnumf": lambda a, b, t: min(a, b),
    "maxnumf": lambda a, b, t: max(a, b),
    "minimumf": lambda a, b, t: min(a, b),
    "maximumf": lambda a, b, t: max(a, b),
}
UNARY_OPS: dict[str, Callable[[int, Scalar], int]] = {
    "negi": lambda a, t: -a,
    "absi": lambda a, t: abs(a),
    "signi": lambda a, t: (a > 0) - (a < 0),
    "ctpopi": lambda a, t: unsigned(a, t).bit_count(),
    "ctlzi": lambda a, t: t.bits - unsigned(a, t).bit_length(),
    "cttzi": lambda a, t: (a & -a).bit_length() - 1 if a else t.bits,
}
_BINARY_OPS = INDEX_OPS | INTEGER_OPS | FLOAT_OPS | {"xchgi": lambda a, b, t: b}

#: The kinds of integer reductions.
KINDS = ("addi", "muli", "minsi", "maxsi", "minui", "maxui", "andi", "ori", "xori")
ORDERS: dict[str, Callable[[int, int], bool]] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


def binary(name: str, type: Scalar) -> Callable[[int, int], int]:
    meaning = _BINARY_OPS[name]
    if type.precision:
        return lambda a, b: meaning(a, b, type)
    return lambda a, b: wrapped(meaning(a, b, type), type)


def comparison(predicate: str, type: Scalar) -> Callable[[int, int], int]:
    order = ORDERS[predicate[-2:]]
    if predicate[0] == "u" and not type.precision:
        return lambda a, b: int(order(unsigned(a, type), unsigned(b, type)))
    return lambda a, b: int(order(a, b))


def identity(kind: str, type: Scalar) -> int:
    others = {"muli": 1, "minsi": greatest(type), "maxsi": least(type), "minui": -1, "andi": -1}
    return others.get(kind, 0)


def require_any_order(kind: str, terms: Iterable[int], type: Scalar) -> None:
    """A float sum is fixed only if no order of its terms would round."""
    if kind == "addf":
        exact(sum(map(abs, terms)), type)
