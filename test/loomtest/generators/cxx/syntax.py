"""Source text as a tree that knows which of its parts may stand for one another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from .arithmetic import SCALARS

STATEMENT = "statement"
#: A function. Like a statement it may be left out, but no statement may take its place.
DEFINITION = "definition"
#: Each generated name is a letter and a number, and is declared once in a program. A jump names
#: its loop or its function in a comment, so that it cannot outlast it.
NAME = re.compile(r"\b[a-z]\d+(?=\b|_)")


@dataclass(frozen=True)
class Node:
    parts: tuple["str | Node", ...]
    #: A type, or `STATEMENT`. The program stays valid if another node of this role takes the place.
    role: str = ""
    declares: tuple[str, ...] = ()

    @cached_property
    def text(self) -> str:
        return "".join(each if isinstance(each, str) else each.text for each in self.parts)

    def descendants(self) -> Iterator["Node"]:
        for part in self.parts:
            if isinstance(part, Node):
                yield part
                yield from part.descendants()

    @cached_property
    def declared(self) -> frozenset[str]:
        inner = (each.declared for each in self.parts if isinstance(each, Node))
        return frozenset(self.declares).union(*inner)

    def declares_its_names(self) -> bool:
        return self.declared.issuperset(NAME.findall(self.text))

    def _stand_ins(self) -> Iterator["Node"]:
        if self.role in (STATEMENT, DEFINITION):
            yield Node(())
        if self.role:
            yield from (each for each in self.descendants() if each.role == self.role)
        if self.role in SCALARS and NAME.search(self.text):
            yield Node((f"as<{self.role}>(1)",))

    def variants(self) -> Iterator["Node"]:
        """Each tree that has less in the place of one node."""
        yield from self._stand_ins()
        for position, part in enumerate(self.parts):
            if isinstance(part, Node):
                before, after = self.parts[:position], self.parts[position + 1 :]
                yield from (replace(self, parts=(*before, it, *after)) for it in part.variants())


def node(role: str, template: str, *children: Node, declares: tuple[str, ...] = ()) -> Node:
    """The children go where the template has a `$`."""
    first, *rest = template.split("$")
    parts = (part for pair in zip(children, rest, strict=True) for part in pair)
    return Node((first, *parts), role, declares)


def statement(template: str, *children: Node, declares: tuple[str, ...] = ()) -> Node:
    return node(STATEMENT, template + "\n", *children, declares=declares)


def joined(children: list[Node], separator: str = "") -> Node:
    return node("", separator.join("$" * len(children)), *children)
