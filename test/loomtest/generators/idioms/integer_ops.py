"""The lane-wise ops on integers, indices and offsets."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...devices import Array
from ...lanewise import RELATIONS
from .lanes import INDEX, OFFSET, Definition, Lanes, Node, mask, sign_extended

PLAIN = "{r} = {dialect}.{op}{flags} {operands} : {A}"
CAST = "{r} = {dialect}.{op} {a} : {A} to {R}"
COMPARISON = "{r} = {dialect}.{op}{flags} {word}, {operands} : {A}{mask}"
PREDICATES = ["eq", "ne", *(sign + word for sign in "su" for word in ("lt", "le", "gt", "ge"))]

#: The ops that take `nsw` and `nuw`, each with the values that it computes on its way.
STEPS: dict[str, Callable[..., list[Array]]] = {
    "addi": lambda a, b: [a + b],
    "subi": lambda a, b: [a - b],
    "muli": lambda a, b: [a * b],
    "fmai": lambda a, b, c: [a * b, a * b + c],
    "shli": lambda a, b: [np.ldexp(a, np.clip(abs(b), 0, 64).astype(np.int32))],
}


def does_not_wrap(op: str, is_signed: bool, *operands: Lanes) -> Any:
    low = -(2.0 ** (operands[0].bits - 1)) * is_signed
    end = low + 2.0 ** operands[0].bits
    steps = STEPS[op](*(each.exactly(is_signed) for each in operands))
    return np.all([(each >= low) & (each < end) for each in steps], axis=0)


def _rotated(a: Lanes, left: Array) -> Any:
    count = left & a.bits - 1
    return a.u << count | a.u >> (-count & a.bits - 1)


def _leading_zeros(a: Lanes) -> Any:
    return a.bits - np.frexp(a.exactly(False))[1]


def _quotient(a: Lanes, b: Lanes) -> Any:
    return (a.s - _remainder(a, b)) // b.s


def _remainder(a: Lanes, b: Lanes) -> Any:
    return np.fmod(a.s, np.where(b.s == -1, 1, b.s))


def _count_fits(_: Node, a: Lanes, b: Lanes) -> Any:
    return b.u < a.bits


def _divides(_: Node, a: Lanes, b: Lanes) -> Any:
    return b.u != 0


def _quotient_fits(_: Node, a: Lanes, b: Lanes) -> Any:
    return (b.u != 0) & ((a.u != 1 << a.bits - 1) | (b.s != -1))


def _compare(node: Node, a: Lanes, b: Lanes) -> Any:
    return RELATIONS[node.word[-2:]](*((a.s, b.s) if node.word[0] == "s" else (a.u, b.u)))


def _field(node: Node, a: Lanes) -> Any:
    offset, width = node.numbers
    return a.u >> offset & mask(width)


def _with_field(node: Node, field: Lanes, a: Lanes) -> Any:
    offset, width = node.numbers
    return a.u ^ (a.u ^ field.u << offset) & mask(width) << offset


def _plain(compute: Callable[..., Any], domain: Callable[..., Any] | None = None) -> Definition:
    return Definition(PLAIN, lambda _, *operands: compute(*operands), domain)


FIELD = " {{offset = {numbers[0]}, width = {numbers[1]}}} : "
INTEGER_OPS = {
    "addi": _plain(lambda a, b: a.u + b.u),
    "subi": _plain(lambda a, b: a.u - b.u),
    "muli": _plain(lambda a, b: a.u * b.u),
    "fmai": _plain(lambda a, b, c: a.u * b.u + c.u),
    "andi": _plain(lambda a, b: a.u & b.u),
    "ori": _plain(lambda a, b: a.u | b.u),
    "xori": _plain(lambda a, b: a.u ^ b.u),
    "shli": _plain(lambda a, b: a.u << b.u, _count_fits),
    "shrui": _plain(lambda a, b: a.u >> b.u, _count_fits),
    "shrsi": _plain(lambda a, b: a.s >> b.u.view(np.int64), _count_fits),
    "rotli": _plain(lambda a, b: _rotated(a, b.u)),
    "rotri": _plain(lambda a, b: _rotated(a, -b.u)),
    "minsi": _plain(lambda a, b: np.minimum(a.s, b.s)),
    "maxsi": _plain(lambda a, b: np.maximum(a.s, b.s)),
    "minui": _plain(lambda a, b: np.minimum(a.u, b.u)),
    "maxui": _plain(lambda a, b: np.maximum(a.u, b.u)),
    "negi": _plain(lambda a: -a.s),
    "absi": _plain(lambda a: abs(a.s)),
    "signi": _plain(lambda a: np.sign(a.s)),
    "ctlzi": _plain(_leading_zeros),
    "cttzi": _plain(lambda a: np.bitwise_count(~a.u & a.u - 1 & mask(a.bits))),
    "ctpopi": _plain(lambda a: np.bitwise_count(a.u)),
    "divsi": _plain(_quotient, _quotient_fits),
    "divui": _plain(lambda a, b: a.u // b.u, _divides),
    "remsi": _plain(_remainder, _divides),
    "remui": _plain(lambda a, b: a.u % b.u, _divides),
    "floordivsi": _plain(lambda a, b: a.s // b.s, _quotient_fits),
    "ceildivsi": _plain(lambda a, b: a.s // b.s + (_remainder(a, b) != 0), _quotient_fits),
    "ceildivui": _plain(lambda a, b: a.u // b.u + (a.u % b.u != 0), _divides),
    "cmpi": Definition(COMPARISON, _compare),
    "extsi": Definition(CAST, lambda _, a: a.s),
    "extui": Definition(CAST, lambda _, a: a.u),
    "trunci": Definition(CAST, lambda _, a: a.u),
    "bitfield.extractu": Definition("{r} = {dialect}.{op} {a}" + FIELD + "{A} -> {R}", _field),
    "bitfield.extracts": Definition(
        "{r} = {dialect}.{op} {a}" + FIELD + "{A} -> {R}",
        lambda node, a: sign_extended(_field(node, a), node.numbers[1]),
    ),
    "bitfield.insert": Definition(
        "{r} = vector.{op} {a} into {b}" + FIELD + "{A}, {B}", _with_field, is_lanewise=False
    ),
}


def _pair(op: str, first: Definition, second: Definition) -> dict[str, Definition]:
    """An op with two results is two definitions, each of which leaves one result unused."""
    rest = f" = {op} {{operands}} : {{A}}"
    return {
        "0": replace(first, syntax="{r}, {r}_other" + rest),
        "1": replace(second, syntax="{r}_other, {r}" + rest, domain=first.domain),
    }


for _sign in "su":
    _results = _pair(
        f"{{dialect}}.divrem{_sign}i", *(INTEGER_OPS[f"{it}{_sign}i"] for it in ("div", "rem"))
    )
    INTEGER_OPS |= {f"divrem{_sign}i.{at}": each for at, each in _results.items()}


def _carrying(op: str, wrapped: str, carry: Callable[..., Any]) -> dict[str, Definition]:
    results = _pair(f"vector.{op}", INTEGER_OPS[wrapped], _plain(carry))
    return {
        f"{op}.{at}": replace(each, syntax=each.syntax + "{mask}", is_lanewise=False)
        for at, each in results.items()
    }


INTEGER_OPS |= _carrying("addcarryui", "addi", lambda a, b: a.u + b.u & mask(a.bits) < a.u)
INTEGER_OPS |= _carrying("subborrowui", "subi", lambda a, b: a.u < b.u)


def _on_indices(twin: str, domain: Callable[..., Any] | None = None) -> Definition:
    """An op of the `index` dialect that computes what `twin` does."""
    original = INTEGER_OPS[twin]
    syntax = original.syntax.replace("{dialect}.", "")
    return Definition(syntax, original.compute, domain or original.domain, is_lanewise=False)


def _without_overflow(twin: str) -> Definition:
    """An offset ends below 2^63. It may wrap, but at a width that the target chooses."""

    def domain(node: Node, *operands: Lanes) -> Any:
        fits = does_not_wrap(twin, True, *operands)
        return fits & does_not_wrap(twin, False, *operands) if node.type.element == OFFSET else fits

    return _on_indices(twin, domain)


def _is_natural_division(_: Node, a: Lanes, b: Lanes) -> Any:
    return (a.s >= 0) & (b.s > 0)


def _index_cast(node: Node, a: Lanes) -> Any:
    return a.s if node.type.element == INDEX and a.bits > 1 else a.u


def _cast_fits(node: Node, a: Lanes) -> Any:
    return (a.s >= 0) | (node.type.element != OFFSET or a.bits < 64)


_SAME_NAMES = ["andi", "ori", "xori", "shli", "shrsi", "shrui", "rotli", "rotri"]
_DIVISIONS = [_on_indices(each, _is_natural_division) for each in ("divui", "remui")]
#: By the integer op, the `index` op that does the same.
INDEX_TWINS = {name: f"index.{name}" for name in [*_SAME_NAMES, "ctlzi", "cttzi", "ctpopi"]}
INDEX_OPS = {twin: _on_indices(name) for name, twin in INDEX_TWINS.items()} | {
    "index.add": _without_overflow("addi"),
    "index.sub": _without_overflow("subi"),
    "index.mul": _without_overflow("muli"),
    "index.madd": _without_overflow("fmai"),
    "index.scale": replace(
        _without_overflow("muli"), syntax="{r} = {op} {operands} : {types} -> {R}"
    ),
    "index.div": _DIVISIONS[0],
    "index.rem": _DIVISIONS[1],
    **{f"index.divrem.{at}": each for at, each in _pair("index.divrem", *_DIVISIONS).items()},
    "index.min": _on_indices("minsi"),
    "index.max": _on_indices("maxsi"),
    "index.cmp": _on_indices("cmpi"),
    "index.cast": Definition("{r} = {index_cast} {a} : {A} to {R}", _index_cast, _cast_fits),
}
INDEX_TWINS |= {
    "addi": "index.add",
    "subi": "index.sub",
    "muli": "index.mul",
    "fmai": "index.madd",
    "divui": "index.div",
    "remui": "index.rem",
    "divremui.0": "index.divrem.0",
    "divremui.1": "index.divrem.1",
    "minsi": "index.min",
    "maxsi": "index.max",
    "cmpi": "index.cmp",
}


def _assumption(predicate: str, holds: Callable[..., Any]) -> Definition:
    syntax = f"{{r}} = {{dialect}}.assume {{a}} [{predicate}] : {{A}}"
    return Definition(syntax, lambda _, a, *others: a.u, holds, is_lanewise=False)


ASSUMPTIONS = {
    "assume.range": _assumption(
        "range({a}, {numbers[0]}, {numbers[1]})",
        lambda node, a: (a.s >= node.numbers[0]) & (a.s <= node.numbers[1]),
    ),
    "assume.multiple": _assumption(
        "multiple_of({a}, {numbers[0]})", lambda node, a: a.s % node.numbers[0] == 0
    ),
    "assume.power": _assumption(
        "power_of_two({a})", lambda _, a: (a.s > 0) & (np.bitwise_count(a.u) == 1)
    ),
    "assume.order": _assumption(
        "{word}({a}, {b})",
        lambda node, a, b: RELATIONS[node.word[-2:]](
            *((a.u, b.u) if node.word[0] == "u" else (a.s, b.s))
        ),
    ),
    "assume.finite": _assumption("finite({a})", lambda _, a: np.isfinite(a.f)),
    "assume.number": _assumption("not_nan({a})", lambda _, a: ~np.isnan(a.f)),
}
