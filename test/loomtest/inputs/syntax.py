"""Reads canonical Loom text, which has one op on each line, just deeply enough to trace it."""

import re
from dataclasses import dataclass, field
from functools import cached_property

NAME = r"%[\w$-]+"
LINE = re.compile(rf"((?:{NAME},? )*)(?:= )?([\w.]*)(.*)")
ELEMENT_BYTES = {"i1": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 8, "index": 8, "offset": 8}
ELEMENT_BYTES |= {"f8E4M3": 1, "f8E5M2": 1, "f16": 2, "bf16": 2, "f32": 4, "f64": 8}


@dataclass(eq=False)
class Region:
    #: The text of the line that opens it.
    header: str
    ops: list["Op"] = field(default_factory=list)

    @cached_property
    def parameters(self) -> list[tuple[str, str]]:
        """The names and types before any result list."""
        return re.findall(rf"({NAME}): (\w+)", self.header.partition(") -> (")[0])


@dataclass(eq=False)
class Op:
    results: list[str]
    name: str
    text: str
    regions: list[Region] = field(default_factory=list)

    @cached_property
    def operands(self) -> list[str]:
        """The values named before the types."""
        return re.findall(NAME, self.text.partition(" : ")[0])

    @cached_property
    def types(self) -> str:
        return self.text.partition(" : ")[2]

    @cached_property
    def symbols(self) -> list[str]:
        return re.findall(r"(?<!target\()@[\w$.-]+", self.text)

    @cached_property
    def subscript(self) -> tuple[str, list[str]]:
        """The first `%value[indices]`."""
        found = re.search(rf"({NAME})\[([^]]*)\]", self.text)
        return (found[1], found[2].split(", ") if found[2] else []) if found else ("", [])


def predicates(text: str) -> list[tuple[str, list[str]]]:
    """The name and the arguments of each predicate in `where [...]` or after an assumed value."""
    found = re.search(r" \[(\w+\(.*\))\]", text)
    pairs = re.findall(r"(\w+)\(([^)]*)\)", found[1]) if found else []
    return [(name, arguments.split(", ")) for name, arguments in pairs]


def shaped(kind: str, text: str) -> tuple[list[str], str, str]:
    """The dimensions, element type and layout value of the first `kind<...>` in the text."""
    found = re.search(rf"{kind}<((?:(?:\d+|\[{NAME}\])x)*)(\w+)(?:, ({NAME}))?", text)
    if not found:
        return [], "", ""
    return re.findall(rf"{NAME}|\d+", found[1]), found[2], found[3] or ""


def parse(text: str) -> list[Op]:
    stack = [Region("")]
    for line in map(str.strip, text.splitlines()):
        if line.startswith("}"):
            stack.pop()
        elif (found := LINE.fullmatch(line)) and found[2]:
            stack[-1].ops.append(Op(re.findall(NAME, found[1]), found[2], found[3]))
        if line.endswith("{") and not line.startswith("//"):
            owner = stack[-1].ops[-1]
            owner.regions.append(Region(line))
            stack.append(owner.regions[-1])
    return stack[0].ops
