"""Writes a kernel's nodes as Loom."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...numbers import I1, I8, I64, Float, Number, Type
from ..trial import Scalar
from .evaluation import DEFINITIONS
from .lanes import INDEX, OFFSET, Lanes, Node

#: What memory holds in place of the types that it lacks.
STORED: dict[Number, Number] = {I1: I8, INDEX: I64, OFFSET: I64}


def stored(type: Type) -> Type:
    return type.of(STORED.get(type.element, type.element))


def scalar(element: Number, code: int) -> Scalar:
    lanes = Lanes(Type(element), np.array([code], np.uint64))
    with np.errstate(all="ignore"):
        value = float(lanes.f[0]) if isinstance(element, Float) else int(lanes.s[0])
    return Scalar(element.name, value)


def _dialect(type: Type) -> str:
    return "index" if type.element in (INDEX, OFFSET) and not type.shape else type.dialect


def _constant(name: str, node: Node) -> str:
    literals = [scalar(node.type.element, each).literal() for each in node.numbers]
    if len(literals) == 1:
        return f"{name} = {_dialect(node.type)}.constant {literals[0]} : {node.type}"
    kind = "f" if isinstance(node.type.element, Float) else "i"
    return f"{name} = vector.constant{kind} [{', '.join(literals)}] : {node.type}"


def _op(name: str, node: Node, names: Sequence[str], types: Sequence[Type]) -> str:
    first = types[0]
    return DEFINITIONS[node.op].syntax.format(
        r=name,
        R=node.type,
        op=node.op,
        word=node.word,
        numbers=node.numbers,
        list=list(node.numbers),
        flags=f"<{'|'.join(node.flags)}>" if node.flags else "",
        operands=", ".join(names),
        types=", ".join(map(str, types)),
        dialect=_dialect(first),
        arithmetic=node.type.dialect,
        mask=f" -> {first.of(I1)}" if first.shape else "",
        select="vector.select" if first.shape else "scf.select",
        index_cast="vector.index_cast" if first.shape else "index.cast",
        **dict(zip("abcd", names, strict=False)),
        **dict(zip("AB", types, strict=False)),
    )


def _conversion(name: str, source: str, old: Type, new: Type) -> str:
    op = "trunci" if new.element == I1 else "extui" if old.element == I1 else "index.cast"
    return _op(name, Node(op, new), [source], [old])


def _view(name: str, type: Type, rows: int, row: str) -> tuple[str, str, str]:
    """The op that makes a view of the buffer `name`, the view's type, and a row of it."""
    view = f"view<{rows}x{type.contents}>"
    text = f"{name}_view = buffer.view {name}_data[%start] : buffer -> {view}"
    return text, view, f"{name}_view[{row}{', 0' * len(type.shape)}]"


def _load(name: str, type: Type, rows: int, row: str) -> Iterator[str]:
    held = stored(type)
    text, view, place = _view(name, held, rows, row)
    loaded = name if held == type else f"{name}_stored"
    yield text
    yield f"{loaded} = {'vector' if type.shape else 'view'}.load {place} : {view} -> {held}"
    if held != type:
        yield _conversion(name, loaded, held, type)


def _store(name: str, value: str, type: Type, rows: int) -> Iterator[str]:
    held = stored(type)
    text, view, place = _view(name, held, rows, "%row")
    yield text
    if held != type:
        yield _conversion(name, value, type, held)
        value = name
    yield f"{'vector' if type.shape else 'view'}.store {value}, {place} : {held}, {view}"


def kernel(name: str, nodes: Sequence[Node], results: Sequence[int], groups: int, size: int) -> str:
    """Each input is a parameter, in order, and then each result."""
    parameters, body = [], []
    for position, node in enumerate(nodes):
        value = f"%v{position}"
        if node.op == "constant":
            body.append(_constant(value, node))
        elif node.op != "input":
            types = [nodes[each].type for each in node.operands]
            body += _op(value, node, [f"%v{each}" for each in node.operands], types).splitlines()
        elif node.word == "argument":
            parameters.append(f"{value}: {node.type}")
        else:
            parameters.append(f"{value}_data: buffer")
            rows = groups if node.word == "group" else groups * size
            body += _load(value, node.type, rows, f"%{node.word}")
    for number, position in enumerate(results):
        parameters.append(f"%out{number}_data: buffer")
        body += _store(f"%out{number}", f"%v{position}", nodes[position].type, groups * size)
    lines = "\n  ".join(body)
    return f"""kernel.def @{name}() {{
  %one = index.constant 1 : index
  %groups = index.constant {groups} : index
  %size = index.constant {size} : index
  kernel.launch.config workgroups(%groups, %one, %one) workgroup_size(%size, %one, %one) : index
}} launch({", ".join(parameters)}) {{
  %start = index.constant 0 : offset
  %width = index.constant {size} : index
  %group = kernel.workgroup.id<x> : index
  %item = kernel.workitem.id<x> : index
  %row = index.madd %group, %width, %item : index
  {lines}
  kernel.return
}}
"""
