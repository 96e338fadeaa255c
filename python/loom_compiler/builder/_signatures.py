"""From the ODS record of an op, the parameters of its function, and that function as Python text.

The packaging runs this file by itself, so it imports only the standard library.
"""

import keyword
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

#: As python/src/ops.rs writes it.
Record: TypeAlias = dict[str, Any]

#: The constraints that one type meets.
EXACT = {it: it.lower() for it in ("Index", "Offset", "I1", "I32", "I64", "Buffer")}
OPERANDS = {
    "One": "Operand",
    "Optional": "Operand",
    "Variadic": "Operand | Sequence[Operand]",
    "Terms": "Value | int | Sequence[Value | int]",
}
ATTRIBUTES = {
    "Unit": "bool",
    "Integer": "int",
    "Integers": "Sequence[int]",
    "Real": "float",
    "Literal": "float",
    "String": "str",
    "Word": "str",
    "Family": "str",
    "Symbol": "str | Op",
    "Bytes": "bytes",
    "Predicates": "Sequence[str]",
    "Array": "str | Sequence[object]",
    "Dict": "str | Mapping[str, object]",
    "Any": "object",
}
#: What a piece of hand-written syntax stands for: parts of the op, or parameters of its own.
PIECES = {
    "Carried": ["inits"],
    "Cases": ["cases"],
    "Properties": ["options"],
    "Ranges": ["values", "alignments"],
    "Rows": ["cases", "values"],
}
#: Those with an annotation and a default.
OWN = {
    "Compared": ("compared", "Sequence[str]", "()"),
    "Declared": ("declared", "str", None),
    "DescribedParams": ("parameters", "Parameters", "()"),
    "Named": ("named", "Mapping[str, Value] | None", "None"),
    "Returns": ("returns", "Sequence[str]", "()"),
    "Workload": ("workload", "Parameters", "()"),
}
#: The attributes that follow from other parameters.
DERIVED = {"names", "parameter_options", "workload_count"}
RENAMED = {"sym_name": "symbol", "predicates": "where"}
HEADER = """\
from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from ._making import Operand, Parameters, make
from ._tree import Op, Region, Value
"""


class Parameter(NamedTuple):
    #: The part of the op that it gives.
    field: str
    annotation: str
    default: str | None = None
    is_keyword: bool = False

    @property
    def name(self) -> str:
        return identifier(RENAMED.get(self.field, self.field))

    def __str__(self) -> str:
        return f"{self.name}: {self.annotation}" + (f" = {self.default}" if self.default else "")


def identifier(name: str) -> str:
    return name.replace(".", "_") + "_" * keyword.iskeyword(name)


def parts(elements: list[Any], is_optional: bool = False) -> Iterator[tuple[str, Any, bool]]:
    """The sort and the subject of each element of a spelling, and whether it may be left out."""
    for _, sort, subject in elements:
        if sort == "optional":
            yield from parts(subject, True)
        else:
            yield sort, subject, is_optional


def has_piece(record: Record, piece: str) -> bool:
    return any(it[:2] == ("piece", piece) for it in parts(record["spelling"]))


def is_offered(record: Record) -> bool:
    """Blocks with labels, and machine instructions, are written as text."""
    is_textual = record["name"].startswith(("cfg.", "low.")) or record["successors"] != 0
    return not is_textual and not record["name"].endswith("duplicate.all")


def result_rule(record: Record, position: int) -> tuple[str, Any] | None:
    """How the types of a group of results follow from the operands, if they do."""
    group, operands = record["results"][position], [it["name"] for it in record["operands"]]
    for sort, subject, _ in parts(record["spelling"]):
        if sort in ("type", "types") and subject[0] and position in subject[1]:
            return "like", subject[0]
    if group["arity"] == "One" and (exact := EXACT.get(group["constraint"])):
        is_vector = record["is_lanewise"] and record["name"].startswith("vector.")
        return ("lanes", (operands[0], exact)) if is_vector else ("exact", exact)
    if group["constraint"] in ("Element", "Number") and "view" in operands:
        return "element", "view"
    return None


def _attribute(attribute: Record) -> Parameter:
    words = f"Literal[{', '.join(map(repr, attribute['words']))}]"
    spelt = {"Enum": words, "Flags": f"{words} | Sequence[{words}]"} | ATTRIBUTES
    name, annotation = attribute["name"], spelt[attribute["shape"]]
    if not attribute["optional"]:
        return Parameter(name, annotation)
    if attribute["shape"] == "Unit":
        return Parameter(name, annotation, "False", True)
    return Parameter(name, f"{annotation} | None", "None", True)


def parameters(record: Record) -> list[Parameter]:
    """In the order of the op's text, then the types of its results, and then what is optional."""
    found: dict[str, Parameter] = {}
    order: list[str] = []
    for group in record["operands"]:
        name, annotation = group["name"], OPERANDS[group["arity"]]
        if group["arity"] == "Optional":
            found[name] = Parameter(name, f"{annotation} | None", "None", True)
        else:
            found[name] = Parameter(name, annotation, None if group["arity"] == "One" else "()")
    attributes = [it for it in record["attributes"] if it["name"] not in DERIVED]
    found |= {it["name"]: _attribute(it) for it in attributes}
    for sort, subject, is_optional in parts(record["spelling"]):
        if sort in ("operands", "attribute"):
            order.append(subject)
            if subject == "predicates" and not is_optional:
                found[subject] = Parameter(subject, ATTRIBUTES["Predicates"])
        elif sort == "piece" and subject in OWN:
            own = Parameter(*OWN[subject])
            found[own.field] = own._replace(is_keyword=own.default is not None)
        elif sort == "piece":
            keys = [it["name"] for it in attributes if it["name"] in record["dictionary"]]
            order += keys if subject == "Attrs" else PIECES.get(subject, [])
        elif sort == "params" and not has_piece(record, "Carried"):
            name = "workload" if subject == "workload" else "parameters"
            found[name] = Parameter(name, "Parameters", "()", True)
    listed = [found[it] for it in dict.fromkeys([*order, *found]) if it in found]
    # A kernel's machine instructions are not built here.
    if record["name"] == "kernel.def":
        listed = [it for it in listed if it.field not in record["dictionary"]]

    results = record["results"]
    open_groups = [it for i, it in enumerate(results) if not result_rule(record, i)]
    if has_piece(record, "FirstType") or [it["arity"] for it in open_groups] == ["One"]:
        listed.append(Parameter("type", "str"))
    elif has_piece(record, "Carried"):
        listed.append(Parameter("types", "Sequence[str] | None", "None", True))
    elif open_groups:
        is_variadic = open_groups[0]["arity"] != "One"
        listed.append(Parameter("types", "Sequence[str]", "()" if is_variadic else None))

    positional = [it for it in listed if not it.is_keyword]
    needed = max((i for i, it in enumerate(positional) if it.default is None), default=0)
    positional[:needed] = [it._replace(default=None) for it in positional[:needed]]
    return positional + [it for it in listed if it.is_keyword]


def regions(record: Record) -> list[str]:
    """Those that hold ops."""
    spelt = [subject for sort, subject, _ in parts(record["spelling"]) if sort == "region"]
    return record["regions"] if has_piece(record, "Cases") else spelt


def returned(record: Record) -> str:
    """An op that has regions or a name is returned itself, and of any other its results."""
    if regions(record):
        return f"{record['name'].title()}Op".replace(".", "").replace("_", "")
    arities = [it["arity"] for it in record["results"]]
    if arities == ["One"] or has_piece(record, "FirstType"):
        return "Value"
    return "Op" if record["is_symbol"] else "tuple[Value, ...]" if arities else "None"


def _class(record: Record) -> list[str]:
    held = "tuple[Region, ...]" if has_piece(record, "Cases") else "Region"
    return [f"class {returned(record)}(Op):", *(f"    {it}: {held}" for it in regions(record))]


def _function(record: Record, is_stub: bool) -> list[str]:
    name, listed = record["name"], parameters(record)
    spelt = [str(it) for it in listed if not it.is_keyword]
    if keywords := [str(it) for it in listed if it.is_keyword]:
        spelt += ["*", *keywords]
    given = ", ".join(f"{it.field!r}: {it.name}" for it in listed)
    result = returned(record)
    text = f"`{name}`: {record['summary']}.\n\n{record['description']}".strip()
    lines = [
        "    @staticmethod",
        f"    def {identifier(name.partition('.')[2])}({', '.join(spelt)}) -> {result}:",
        f"        {text!r}",
        f"        return make({name!r}, {{{given}}}, {result if regions(record) else 'Op'})",
    ]
    return lines[:-1] if is_stub else lines


def module_text(records: Iterable[Record], is_stub: bool = False) -> str:
    offered = sorted(filter(is_offered, records), key=lambda it: it["name"].split("."))
    lines = [HEADER, *(line for it in offered if regions(it) for line in _class(it))]
    for dialect, ops in groupby(offered, lambda it: it["name"].partition(".")[0]):
        lines.append(f"class {identifier(dialect)}:")
        lines += [line for it in ops for line in _function(it, is_stub)]
    return "\n".join(lines) + "\n"
