"""Python's values as Loom's attributes."""

import json
import re
from collections.abc import Mapping, Sequence
from operator import index
from typing import Any

import numpy as np

from ._signatures import Record
from ._tree import Op


def literal(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return str(bool(value)).lower()
    if isinstance(value, float | np.floating):
        # Loom's floats have a point.
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(float(value)))
    return str(index(value))


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected a str, not {type(value).__name__}")
    return value


def _listed(value: Any) -> Sequence[Any]:
    return [value] if isinstance(value, str) else list(value)


def _symbol(value: str | Op) -> str:
    if isinstance(value, Op) and "sym_name" in value._parts:
        return _text(value._parts["sym_name"])
    return "@" + _text(value).removeprefix("@")


def _any(value: Any) -> str:
    """A `str` is the attribute as Loom spells it."""
    match value:
        case str():
            return value
        case Op():
            return _symbol(value)
        case bytes():
            return f'bytes("{value.hex()}")'
        case Mapping():
            return "{" + ", ".join(f"{key} = {_any(it)}" for key, it in value.items()) + "}"
        case Sequence():
            return f"[{', '.join(map(_any, value))}]"
    return literal(value)


def spell(attribute: Record, value: Any) -> str | None:
    """None if the op is then without it."""
    name, shape, words = attribute["name"], attribute["shape"], attribute["words"]
    if value is None and attribute["optional"]:
        return None
    match "Symbol" if name == "sym_name" else shape:
        case "Unit":
            return name if value else None
        case "Enum" | "Flags":
            chosen = [value] if shape == "Enum" else _listed(value)
            for word in chosen:
                if word not in words:
                    raise ValueError(f"expected one of {', '.join(words)}, not {word!r}")
            return "|".join(chosen) or None
        case "Integer":
            return str(index(value))
        case "Integers":
            return _any([index(it) for it in value])
        case "Real":
            return literal(float(value))
        case "Literal":
            return literal(value)
        case "String":
            return json.dumps(_text(value))
        case "Word" | "Family":
            return _text(value)
        case "Symbol":
            return _symbol(value)
        case "Bytes":
            return _any(bytes(memoryview(value)))
        case "Predicates":
            return _any([_text(it) for it in _listed(value)]) if value else None
    return _any(value)
