"""A plain evaluation of each lane-wise op, written from the language's definition."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from .devices import Array
from .numbers import FLOATS, I1, INTEGERS, WIDE, Float, Integer, Number, Type

Function = Callable[..., Any]


@dataclass(frozen=True)
class Operation:
    """An op with its modifiers and element types."""

    name: str
    #: The text after the name, where `{operands}`, `{source}` and `{result}` are filled in.
    syntax: str
    source: Number
    result: Number
    arity: int
    #: Gives a result that is not yet rounded or wrapped.
    function: Function
    #: Where the op is defined, if not everywhere.
    domain: Function | None = None
    #: The row of the table of error bounds, if the result is not correctly rounded.
    bound: str | None = None
    is_approximate: bool = False

    def text(self, result: str, operands: list[str], shape: tuple[int, ...]) -> str:
        source, target = Type(self.source, shape), Type(self.result, shape)
        rest = self.syntax.format(operands=", ".join(operands), source=source, result=target)
        if not shape and self.result == I1 and self.name.startswith(("cmp", "is")):
            rest = rest.removesuffix(" -> i1")
        return f"{result} = {source.dialect}.{self.name}{rest}"

    def evaluate(self, *operands: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.function(*operands))

    def may_give_either_zero(self, *operands: Array) -> Array:
        """`minnumf` and `maxnumf` do not order -0 and +0."""
        if self.name in ("minnumf", "maxnumf") or "<number>" in self.syntax:
            signs = [np.where(each == 0, np.copysign(1, each), 0) for each in operands]
            return np.asarray((np.max(signs, axis=0) > 0) & (np.min(signs, axis=0) < 0))
        return np.zeros(operands[0].shape, bool)


def each_lane(function: Function, arity: int) -> Function:
    return np.frompyfunc(function, arity, 1)


def _quotient(a: int, b: int) -> int:
    return math.trunc(Fraction(a, b))


def _rotate(t: Integer, a: int, left: int) -> int:
    doubled = t.unsigned(a) << left % t.bits
    return int(doubled | doubled >> t.bits)


#: Each takes the type and the signed operands.
INTEGER_FUNCTIONS: dict[str, Function] = {
    "addi": lambda t, a, b: a + b,
    "subi": lambda t, a, b: a - b,
    "muli": lambda t, a, b: a * b,
    "fmai": lambda t, a, b, c: a * b + c,
    "andi": lambda t, a, b: a & b,
    "ori": lambda t, a, b: a | b,
    "xori": lambda t, a, b: a ^ b,
    "shli": lambda t, a, b: a << b,
    "shrui": lambda t, a, b: t.unsigned(a) >> b,
    "shrsi": lambda t, a, b: a >> b,
    "rotli": lambda t, a, b: _rotate(t, a, b),
    "rotri": lambda t, a, b: _rotate(t, a, -b),
    "minsi": lambda t, a, b: min(a, b),
    "maxsi": lambda t, a, b: max(a, b),
    "minui": lambda t, a, b: min(a, b, key=t.unsigned),
    "maxui": lambda t, a, b: max(a, b, key=t.unsigned),
    "negi": lambda t, a: -a,
    "absi": lambda t, a: abs(a),
    "signi": lambda t, a: (a > 0) - (a < 0),
    "ctlzi": lambda t, a: t.bits - t.unsigned(a).bit_length(),
    "cttzi": lambda t, a: (a & -a).bit_length() - 1 if a else t.bits,
    "ctpopi": lambda t, a: t.unsigned(a).bit_count(),
    "divsi": lambda t, a, b: _quotient(a, b),
    "divui": lambda t, a, b: t.unsigned(a) // t.unsigned(b),
    "remsi": lambda t, a, b: a - b * _quotient(a, b),
    "remui": lambda t, a, b: t.unsigned(a) % t.unsigned(b),
    "ceildivsi": lambda t, a, b: -(-a // b),
    "ceildivui": lambda t, a, b: -(-t.unsigned(a) // t.unsigned(b)),
    "floordivsi": lambda t, a, b: a // b,
}
RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def _integer_domain(name: str, t: Integer) -> Function | None:
    if name.startswith("sh"):
        return lambda a, b: (b >= 0) & (b < t.bits)
    if name.endswith("divsi"):
        return lambda a, b: (b != 0) & ((a != t.least) | (b != -1))
    return (lambda a, b: b != 0) if "div" in name or "rem" in name else None


def _integer_operations(t: Integer) -> Iterator[Operation]:
    def bound_to_type(function: Function, arity: int) -> Function:
        return each_lane(lambda *lanes: function(t, *lanes), arity)

    for name, function in INTEGER_FUNCTIONS.items():
        arity, domain = function.__code__.co_argcount - 1, _integer_domain(name, t)
        # Only 0 divided by -1 is defined for signed bits.
        if t != I1 or not name.endswith("divsi"):
            syntax = " {operands} : {source}"
            yield Operation(name, syntax, t, t, arity, bound_to_type(function, arity), domain)

    def comparison(word: str) -> Operation:
        def function(a: Array, b: Array) -> Any:
            return RELATIONS[word[-2:]](*(t.unsigned(x) if word[0] == "u" else x for x in (a, b)))

        return Operation(
            "cmpi", f" {word}, {{operands}} : {{source}} -> {{result}}", t, I1, 2, function
        )

    ordered = [sign + word for sign in "su" for word in ("lt", "le", "gt", "ge")]
    yield from map(comparison, ["eq", "ne", *ordered])


def _in_f64(function: Function) -> Function:
    """For a result that rounding to a `longdouble` first could spoil, or that NumPy lacks."""
    return lambda *operands: np.asarray(function(*(x.astype(np.float64) for x in operands))).astype(
        WIDE
    )


def _fma_lane(a: Any, b: Any, c: Any) -> Any:
    """Exact, except that it is rounded to odd at 62 bits."""
    if not np.isfinite([a, b, c]).all():
        return a * b + c
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    if exact == 0:
        return a * b + c
    size = abs(exact.numerator)
    excess = max(size.bit_length() - 62, 0)
    odd = size >> excess | bool(size % (1 << excess))
    return np.ldexp(WIDE(odd if exact > 0 else -odd), excess + 1 - exact.denominator.bit_length())


def fma(a: Array, b: Array, c: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(each_lane(_fma_lane, 3)(a, b, c)).astype(WIDE)


def _minimum(a: Array, b: Array) -> Array:
    return np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b))


def _maximum(a: Array, b: Array) -> Array:
    return -_minimum(-a, -b)


def _ordered_clamp(a: Array, low: Array, high: Array) -> Array:
    raised = np.where(a < low, low, a)
    return np.where(raised > high, high, raised)


PI = 4 * np.arctan(WIDE(1))


def _sin_turns(a: Array) -> Any:
    turns = abs(a) - np.rint(abs(a))
    folded = np.where(abs(turns) > 0.25, np.copysign(0.5, turns) - turns, turns)
    return (np.sin(2 * PI * folded) + 0) * np.copysign(1, a)


def _logistic(a: Any) -> Any:
    return 1 / (1 + np.exp(-a))


_erf, _erfc = _in_f64(each_lane(math.erf, 1)), _in_f64(each_lane(math.erfc, 1))

#: By spelling: the arity and the function.
EXACT: dict[str, tuple[int, Function]] = {
    "addf": (2, _in_f64(np.add)),
    "subf": (2, _in_f64(np.subtract)),
    "mulf": (2, _in_f64(np.multiply)),
    "divf": (2, _in_f64(np.divide)),
    "sqrtf": (1, _in_f64(np.sqrt)),
    "fmaf": (3, fma),
    "remf": (2, np.fmod),
    "minnumf": (2, np.fmin),
    "maxnumf": (2, np.fmax),
    "minimumf": (2, _minimum),
    "maximumf": (2, _maximum),
    "copysignf": (2, np.copysign),
    "negf": (1, np.negative),
    "absf": (1, np.abs),
    "floorf": (1, np.floor),
    "ceilf": (1, np.ceil),
    "truncf": (1, np.trunc),
    "roundevenf": (1, np.rint),
    "roundf": (1, lambda a: np.copysign(np.floor(abs(a)) + (abs(a) % 1 >= 0.5), a)),
    "signf": (1, lambda a: (a > 0).astype(WIDE) - (a < 0)),
    "clampf<number>": (3, lambda a, low, high: np.fmin(np.fmax(a, low), high)),
    "clampf<ieee>": (3, lambda a, low, high: _minimum(_maximum(a, low), high)),
    "clampf<ordered>": (3, _ordered_clamp),
}
GELU_SCALE = 1.702
BOUNDED: dict[str, tuple[int, Function]] = {
    "rsqrtf": (1, lambda a: 1 / np.sqrt(a)),
    "cbrtf": (1, np.cbrt),
    "powf": (2, np.power),
    "expf": (1, np.exp),
    "exp2f": (1, np.exp2),
    "expm1f": (1, np.expm1),
    "logf": (1, np.log),
    "log2f": (1, np.log2),
    "log10f": (1, np.log10),
    "log1pf": (1, np.log1p),
    "sinf": (1, np.sin),
    "cosf": (1, np.cos),
    "tanf": (1, np.tan),
    "sinturnsf": (1, _sin_turns),
    "costurnsf": (1, lambda a: np.sin(2 * PI * (0.25 - abs(a - np.rint(a))))),
    "asinf": (1, np.arcsin),
    "acosf": (1, np.arccos),
    "atanf": (1, np.arctan),
    "atan2f": (2, np.arctan2),
    "sinhf": (1, np.sinh),
    "coshf": (1, np.cosh),
    "tanhf": (1, np.tanh),
    "asinhf": (1, np.arcsinh),
    "acoshf": (1, np.arccosh),
    "atanhf": (1, np.arctanh),
    "erff": (1, _erf),
    "erfcf": (1, _erfc),
    "logisticf": (1, _logistic),
    "siluf": (1, lambda a: a * _logistic(a)),
    "softplusf": (1, lambda a: np.logaddexp(a, 0)),
    "geluf<erf>": (1, lambda a: a * _erfc(-a / np.sqrt(WIDE(2))) / 2),
    "geluf<tanh>": (1, lambda a: a * _logistic(np.sqrt(8 / PI) * (a + 0.044715 * a**3))),
    "geluf<logistic>": (1, lambda a: a * _logistic(GELU_SCALE * a)),
}


def _float_operations(t: Float) -> Iterator[Operation]:
    def operation(spelling: str, flag: str = "") -> Operation:
        arity, function = (EXACT | BOUNDED)[spelling]
        name, _, mode = spelling.removesuffix(">").partition("<")
        words = ", ".join(filter(None, [mode, flag]))
        scale = f" {{{{scale = {GELU_SCALE}}}}}" if mode == "logistic" else ""
        syntax = (words and f"<{words}>") + f" {{operands}}{scale} : {{source}}"
        bound = spelling if flag or spelling in BOUNDED else None
        return Operation(name, syntax, t, t, arity, function, None, bound, bool(flag))

    yield from map(operation, EXACT | BOUNDED)
    yield from (operation(spelling, "afn") for spelling in ["sqrtf", "divf", *BOUNDED])
    yield operation("divf", "arcp")

    def test(name: str, word: str, arity: int, function: Function) -> Operation:
        return Operation(name, word + " {operands} : {source} -> {result}", t, I1, arity, function)

    def comparison(word: str) -> Operation:
        def function(a: Array, b: Array) -> Any:
            holds = RELATIONS[word[1:]](a, b) if word[1:] in RELATIONS else word == "ord"
            return np.where(np.isnan(a) | np.isnan(b), word[0] == "u", holds)

        return test("cmpf", f" {word},", 2, function)

    yield from map(comparison, ["ord", "uno", *(nan + word for nan in "ou" for word in RELATIONS)])
    for name, function in ("isnanf", np.isnan), ("isinff", np.isinf), ("isfinitef", np.isfinite):
        yield test(name, "", 1, function)


def _conversions(source: Number, result: Number) -> Iterator[Operation]:
    def cast(
        name: str, function: Function = np.asarray, domain: Function | None = None
    ) -> Operation:
        return Operation(
            name, " {operands} : {source} to {result}", source, result, 1, function, domain
        )

    grows, shrinks = source.bits < result.bits, source.bits > result.bits
    if isinstance(source, Integer) and isinstance(result, Integer):
        yield from [cast("extsi"), cast("extui", source.unsigned)] * grows + [
            cast("trunci")
        ] * shrinks
    elif isinstance(source, Integer):
        yield cast("sitofp", each_lane(WIDE, 1))
        yield cast("uitofp", each_lane(lambda a: WIDE(source.unsigned(a)), 1))
    elif isinstance(result, Integer):
        low, whole = WIDE(result.least), each_lane(int, 1)
        yield cast("fptosi", whole, lambda a: (np.trunc(a) >= low) & (a < -low))
        yield cast("fptoui", whole, lambda a: (a > -1) & (a < -2 * low))
    else:
        yield from [cast("extf")] * grows + [cast("fptrunc")] * shrinks


def operations(source: Number) -> list[Operation]:
    """Every lane-wise op that has a scalar and a vector form, on operands of one type."""
    own = _float_operations(source) if isinstance(source, Float) else _integer_operations(source)
    results: list[Number] = [*INTEGERS, *FLOATS]
    return [*own, *(each for result in results for each in _conversions(source, result))]
