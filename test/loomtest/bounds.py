"""Judges results by the table of error bounds in docs/math.md, which is its only source."""

import re
from functools import cache
from typing import Any

import numpy as np

from .devices import Array
from .lanewise import Operation
from .numbers import F32, F64, WIDE, Float, Number, power_of_two
from .tools import ROOT


@cache
def table() -> dict[str, list[str]]:
    """By op: the bound with no flag, and with `afn`. Each is a Python expression."""
    rows = {}
    for line in (ROOT / "docs/math.md").read_text().splitlines():
        if match := re.fullmatch(r"\| (`.*`) \| (.*(?:ulp|exact).*) \| (.*) \|", line):
            exact, approximate = (_expression(cell) for cell in match.groups()[1:])
            for name in re.findall(r"`(.*?)`", match[1]):
                rows[name] = [exact, exact if approximate == "same" else approximate]
    return rows


def _expression(cell: str) -> str:
    """A space between two factors is a product."""
    cell = cell.replace("exact", "0.5 ulp").replace("ε", "epsilon")
    return re.sub(r"(?<=[\w)]) (?=[\w(])", " * ", cell)


def differs(actual: Array, expected: Array, element: Number) -> Array:
    """Where two arrays are not the same number. NaNs are all alike, and zeros are not."""
    if not isinstance(element, Float):
        return np.asarray(actual != expected)
    is_same = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    return np.asarray(~is_same & ~(np.isnan(actual) & np.isnan(expected)))


def _allowance(operation: Operation, operands: list[Array], true: Array) -> Any:
    assert operation.bound and isinstance(operation.result, Float)
    result = operation.result
    computed = F64 if result == F64 else F32
    names = {
        "ulp": computed.ulp(true),
        "epsilon": power_of_two(-computed.fraction_bits),
        "x": np.minimum(abs(operands[0]), computed.greatest),
        "L": np.minimum(abs(np.log(abs(true))), 750),
    }
    bound = table()[operation.bound][operation.is_approximate]
    allowance = eval(bound, {"__builtins__": {}}, names)
    if operation.is_approximate:
        allowance = allowance + power_of_two(computed.least_exponent) * np.maximum(names["x"], 1)
    return allowance + (result.ulp(true) if result != computed else 0)


def _is_flushable(operation: Operation, operands: list[Array]) -> Any:
    """Where `afn` or `arcp` may take a subnormal operand, or its reciprocal, for zero."""
    least = power_of_two(F32.least_exponent)
    tiny = np.any([(each != 0) & (abs(each) < least) for each in operands], axis=0)
    return tiny | (operation.name == "divf") & (abs(operands[-1]) > 1 / least)


def wrong_lanes(operation: Operation, operands: list[Array], actual: Array) -> Array:
    """Where a result is not one that the op may give."""
    true, result = operation.evaluate(*operands), operation.result
    rounded = result.round(true)
    wrong = differs(actual, rounded, result)
    if not isinstance(result, Float):
        return wrong
    if operation.bound is None:
        return np.asarray(
            wrong & ~(operation.may_give_either_zero(*operands) & (actual == rounded))
        )
    with np.errstate(all="ignore"):
        # An overflow counts as the number after the greatest.
        limit = result.greatest + (
            result.ulp(np.array(result.greatest)) if result.specials == "ieee" else 0
        )
        true = np.clip(true.astype(WIDE), -limit, limit)
        is_close = abs(np.clip(actual, -limit, limit) - true) <= _allowance(
            operation, operands, true
        )
    if operation.is_approximate:
        is_close |= _is_flushable(operation, operands) & (result != F64)
    else:
        # Limits and special cases are exact, with the sign of a zero.
        is_close &= (true != 0) & ~np.any([np.isinf(each) for each in operands], axis=0) | (
            np.isfinite(rounded) & (rounded != 0)
        )
    return np.asarray(wrong & ~is_close)
