"""Adds an op to the open region: its constants, the types of its results, and its regions."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from operator import index
from types import CodeType, FrameType
from typing import Any, TypeAlias

import numpy as np

from .._tools import native
from ._attributes import spell
from ._signatures import EXACT, Record, has_piece, parts, regions, result_rule, returned
from ._tree import Op, Region, Value, current

#: A number becomes a constant, where the op shows its type.
Operand: TypeAlias = Value | float
#: Types, with or without their names.
Parameters: TypeAlias = Mapping[str, str] | Sequence[str]

RECORDS: dict[str, Record] = {it["name"]: it for it in json.loads(native().ops())}
MOST_CALLS = 8
#: The shape, and then the element, of a vector or a view.
SHAPED = re.compile(r"(\w+<\s*(?:(?:\d+|\[[^]]*\])x)*)(\w+(?:<[^>]*>)?)")


def _calls(region: Region) -> tuple[tuple[CodeType, int], ...]:
    calls: list[tuple[CodeType, int]] = []
    frame: FrameType | None = sys._getframe()
    while frame and len(calls) < MOST_CALLS:
        if frame.f_globals.get("__package__") != __package__:
            calls.append((frame.f_code, frame.f_lasti))
        frame = None if frame is region._top._frame else frame.f_back
    return tuple(calls)


def _shaped(value: Value) -> re.Match[str]:
    if match := SHAPED.match(value.type):
        return match
    raise TypeError(f"{value} is a {value.type}, which has no elements")


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    if isinstance(given, Mapping):
        return list(given.values())
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]


@cache
def _peers(name: str, field: str) -> list[str]:
    """The groups of operands that have the same type as this one."""
    record = RECORDS[name]
    for sort, subject, _ in parts(record["spelling"]):
        if sort == "type" and field in subject[0]:
            return list(subject[0])
    return ["lower", "upper", "step"] if field in ("lower", "upper", "step") else []


def _constant(op: Op, group: Record, number: Any) -> Value:
    name, constraint, given = op._record["name"], group["constraint"], op._parts
    if not isinstance(number, int | float | np.number | np.bool_):
        raise TypeError(f"expected a Value or a number, not {type(number).__name__}")
    peers = [it for field in _peers(name, group["name"]) for it in given[field]]
    is_vector = op._record["is_lanewise"] and name.startswith("vector.")
    if known := [it.type for it in peers if isinstance(it, Value)]:
        ty = known[0]
    elif constraint in EXACT and not is_vector:
        ty = EXACT[constraint]
    elif constraint == "Address" or group["name"] == "workload":
        ty = "index"
    elif constraint in ("Element", "Number") and "view" in given:
        ty = _shaped(given["view"][0])[2]
    else:
        raise TypeError(f"nothing gives {number!r} a type: make it with `scalar.constant`")
    dialect = "vector" if ty.startswith("vector") else "index" if ty in ("index", "offset") else ""
    constant: Value = make(f"{dialect or 'scalar'}.constant", {"value": number, "type": ty}, Op)
    return constant


def _operand(op: Op, group: Record, given: Any, region: Region) -> Value | int:
    if not isinstance(given, Value):
        return index(given) if group["arity"] == "Terms" else _constant(op, group, given)
    if not region._sees(given):
        raise ValueError(f"{given} belongs to a region that this op is not in")
    return given


def _result_types(op: Op, given: dict[str, Any]) -> list[str]:
    record, own = op._record, op._parts
    if given.get("types", ()) is None:
        return [it.type for it in own["inits"]]
    stated, types = _listed(given.get("type", given.get("types"))), []
    if not all(isinstance(it, str) for it in stated):
        raise TypeError('a type is a str, such as "f32"')
    for position, group in enumerate(record["results"]):
        match result_rule(record, position):
            case "like", fields:
                values = [it for field in fields for it in own[field]]
                types += [it.type for it in (values[:1] if group["arity"] == "One" else values)]
            case "exact", ty:
                types.append(ty)
            case "lanes", (field, ty):
                types.append(f"{_shaped(own[field][0])[1]}{ty}>")
            case "element", field:
                types.append(_shaped(own[field][0])[2])
            case _:
                count = 1 if group["arity"] == "One" else len(stated)
                types, stated = types + stated[:count], stated[count:]
    return types + stated


def _results(op: Op, given: dict[str, Any], region: Region) -> tuple[Value, ...]:
    """In the first type of some ops, each `%?` stands for a further result."""
    results = [Value(region, it) for it in _result_types(op, given)]

    def further(hole: re.Match[str]) -> str:
        results.append(Value(region, "index" if hole[1] else "encoding<layout>"))
        return f"{hole[1]}{results[-1]}"

    if results and "%?" in results[0].type:
        results[0].type = re.sub(r"(\[?)%\?", further, results[0].type)
    return tuple(results)


def _values(region: Region, parameters: Parameters) -> list[Value]:
    if isinstance(parameters, Mapping):
        return [Value(region, ty, name) for name, ty in parameters.items()]
    return [Value(region, ty) for ty in _listed(parameters)]


def _add_regions(op: Op, given: dict[str, Any], outer: Region) -> None:
    record, own = op._record, op._parts
    if has_piece(record, "Cases"):
        op._regions = [Region(outer) for _ in range(len(given["cases"]) + 1)]
        setattr(op, record["regions"][0], tuple(op._regions))
        return
    named = {name: Region(outer) for name in record["regions"]}
    first, body = named[record["regions"][0]], named.get("body")

    def define(part: str, region: Region | None, parameters: Parameters) -> None:
        assert region
        own[part] = _values(region, parameters)
        region._arguments += tuple(own[part])

    if has_piece(record, "Induction"):
        define("induction", first, [own["lower"][0].type])
    if has_piece(record, "Carried"):
        define("carried", first, [it.type for it in own["inits"]])
        if first is not body:
            define("parameters", body, [it.type for it in op.results])
    if record["is_symbol"] and "workload" in given:
        define("workload", first, given["workload"])
    if "parameters" in given:
        define("parameters", body, given["parameters"])
    if "compared" in given:
        define("compared", body, _listed(given["compared"]) * 2)
    op._regions = [named[name] for name in regions(record)]
    for name in regions(record):
        setattr(op, name, named[name])


def _fill(op: Op, given: dict[str, Any], region: Region) -> None:
    record, own = op._record, op._parts
    own |= {group["name"]: _listed(given[group["name"]]) for group in record["operands"]}
    if re.search(r"(^|[<x])b?f\d", str(given.get("type"))):
        literals = [it["name"] for it in record["attributes"] if it["shape"] == "Literal"]
        given |= {it: float(given[it]) for it in literals if given[it] is not None}
    for part in [*record["operands"], *record["attributes"]]:
        name = part["name"]
        try:
            if "arity" not in part:
                own[name] = spell(part, given[name]) if name in given else None
            elif part["arity"] == "One" and len(own[name]) != 1:
                raise TypeError(f"expected one value, not {given[name]!r}")
            else:
                own[name] = [_operand(op, part, it, region) for it in own[name]]
        except (TypeError, ValueError) as error:
            raise type(error)(f"`{name}` of `{record['name']}`: {error}") from None
    own["keys"] = list(given.get("named") or ())
    own |= {it: _listed(given[it]) for it in ("returns", "declared") if it in given}
    op.results = _results(op, given, region)
    if record["regions"]:
        _add_regions(op, given, region)


@cache
def _returned(name: str) -> str:
    return returned(RECORDS[name])


def make(name: str, given: dict[str, Any], sort: type[Op]) -> Any:
    """`given` has a value for each parameter of the op's function."""
    region = current()
    op = sort(RECORDS[name], _calls(region))
    _fill(op, given, region)
    region._ops.append(op)
    match _returned(name):
        case "Value":
            return op.results[0]
        case "None":
            return None
        case "tuple[Value, ...]":
            return op.results
    return op
