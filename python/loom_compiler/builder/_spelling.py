"""Writes an op as Loom text, by the spelling that its ODS record has."""

from collections.abc import Iterable, Iterator
from typing import Any

from ._tree import Op, Region, Value


def _joined(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _parameters(values: Iterable[Value]) -> str:
    return f"({_joined(f'{it}: {it.type}' for it in values)})"


def _integers(attribute: str) -> list[str]:
    return attribute.strip("[]").replace(",", " ").split()


def _piece(op: Op, piece: str) -> str:
    own = op._parts
    match piece:
        case "Attrs":
            entries = [f"{it} = {own[it]}" for it in op._record["dictionary"] if own[it]]
            return f"{{{_joined(entries)}}}" if entries else ""
        case "Carried":
            pairs = zip(own["carried"], own["inits"], strict=True)
            return _joined(f"{name} = {init} : {init.type}" for name, init in pairs)
        case "Compared":
            both, half = own["compared"], len(own["compared"]) // 2
            sides = f"[actual{_parameters(both[:half])}, expected{_parameters(both[half:])}]"
            return sides if both else "()"
        case "Declared" | "Induction" | "Returns":
            return _joined(own[piece.lower()])
        case "DescribedParams":
            return _parameters(own["parameters"])
        case "FirstType":
            return op.results[0].type
        case "Named":
            named = zip(own["keys"], own["named"], strict=True)
            entries = [f"{key} = {it} : {it.type}" for key, it in named]
            return f"{{{_joined(entries)}}}" if entries else ""
        case "Properties":
            return str(own["options"]).removeprefix("{").removesuffix("}")
        case "Ranges":
            ranges = zip(_integers(own["alignments"]), own["values"], strict=True)
            return _joined(f"align({alignment}) {size}" for alignment, size in ranges)
        case "Rows":
            values, width = own["values"], max(len(op.results), 1)
            *rows, default = [_joined(values[i : i + width]) for i in range(0, len(values), width)]
            keyed = zip(_integers(own["cases"]), rows, strict=True)
            return f"{{{_joined(f'{key} = ({row})' for key, row in keyed)}}} default({default})"
        case "Unroll":
            return (
                f"unroll({own['unroll_factor'][0]})"
                if own["unroll_factor"]
                else own["unroll"] or ""
            )
        case "Workload":
            return _parameters(own["workload"])
    raise NotImplementedError(f"the builder lacks the syntax `{piece}`")


def _part(op: Op, sort: str, subject: Any) -> Iterator[str | Region]:
    own = op._parts
    match sort:
        case "literal":
            yield subject
        case "operands":
            yield _joined(own[subject])
        case "attribute":
            yield own[subject] or ""
        case "type" | "types":
            fields, results = subject
            values = [it for field in fields for it in own[field]] or (
                op.results[results[0] :] if results else ()
            )
            yield _joined(it.type for it in (values[:1] if sort == "type" else values))
        case "params":
            yield _parameters(own["workload" if subject == "workload" else "parameters"])
        case "region":
            yield getattr(op, subject)
        case "piece" if subject == "Cases":
            labels = [f"case {key}" for key in _integers(own["cases"])] + ["default"]
            yield "{"
            for label, region in zip(labels, op._regions, strict=True):
                yield from (f" {label} ", region)
            yield " }"
        case "piece":
            yield _piece(op, subject)
        case "optional" if _says_something(op, subject):
            yield from _elements(op, subject)


def _says_something(op: Op, elements: list[Any]) -> bool:
    return any(
        it._is_entered if isinstance(it, Region) else it not in ("", "()")
        for _, sort, subject in elements
        if sort != "literal"
        for it in _part(op, sort, subject)
    )


def _elements(op: Op, elements: list[Any]) -> Iterator[str | Region]:
    for has_space, sort, subject in elements:
        if items := [it for it in _part(op, sort, subject) if it != ""]:
            yield from [" "] * has_space + items


def spelt(op: Op) -> list[str | Region]:
    """Its text, with its regions in their places."""
    results = f"{_joined(op.results)} = " if op.results else ""
    return [results + op._record["name"], *_elements(op, op._record["spelling"])]
