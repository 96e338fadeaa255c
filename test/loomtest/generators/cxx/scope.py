"""What is visible where a program is being written, and the random choices that write it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from random import Random
from typing import TypeVar

from .arithmetic import FLOATS, INTEGERS

Item = TypeVar("Item")

#: The elements around a pointer that are sure to exist: four before it, and four from it on.
WINDOW = 8
RECORD = "record"


class Form(Enum):
    #: A variable or a reference, of an arithmetic type or `RECORD`.
    OBJECT = auto()
    #: Four elements, or two if they are records.
    ARRAY = auto()
    #: A pointer to the middle of a window.
    MIDDLE = auto()
    #: A pointer to any element of a window.
    CURSOR = auto()
    #: A pointer to one object.
    POINTER = auto()
    #: GCC's vector of four lanes.
    VECTOR = auto()


@dataclass(frozen=True)
class Variable:
    name: str
    #: For all forms but `OBJECT`, that of an element.
    type: str
    form: Form = Form.OBJECT
    is_writable: bool = True
    #: Of a cursor: a constant pointer to the middle of its window. Of a pointer: another such.
    middle: str = ""
    #: Whether the pointer itself may be written. A cursor stays in its window, and a middle leaves.
    can_move: bool = False


@dataclass(frozen=True)
class Function:
    name: str
    #: Roles: `T`, `T &`, `const T &` or `T *`.
    parameters: tuple[str, ...]
    result: str
    #: Whether it may write anything that its caller sees.
    has_effects: bool


class Scope:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        #: Few types, so that many objects have the same.
        self.palette = [*self.random.sample(INTEGERS, 2), "int", self.pick(INTEGERS + FLOATS * 5)]
        #: The types of a record's `head`, `items` and `tail`.
        self.members = self.random.choices(self.palette, k=3)
        self.variables: list[Variable] = []
        self.functions: list[Function] = []
        self._names = 0

    def pick(self, items: Sequence[Item]) -> Item:
        return self.random.choice(items)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def one_of(self, makers: Sequence[Callable[[], Item | None]]) -> Item:
        """What a random maker gives. One that finds nothing to work on gives `None`."""
        while (made := self.pick(makers)()) is None:
            pass
        return made

    def name(self, letter: str) -> str:
        self._names += 1
        return f"{letter}{self._names}"

    def visible(self, form: Form, type: str = "", writable: bool = False) -> Variable | None:
        found = [
            each
            for each in self.variables
            if each.form == form and type in ("", each.type) and each.is_writable >= writable
        ]
        return self.pick(found) if found else None

    @contextmanager
    def inner(self, *declared: Variable) -> Iterator[None]:
        outer = self.variables, self.functions
        self.variables, self.functions = [*self.variables, *declared], [*self.functions]
        yield
        self.variables, self.functions = outer
