"""What a generator gives to the driver."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..devices import Array, Grid
from ..numbers import NUMBERS, Float


@dataclass(frozen=True)
class Scalar:
    """An argument that is passed by value."""

    type: str
    #: An integer is signed, but for `offset`. A float is one that its type holds.
    value: int | float

    def bits(self) -> int:
        element = NUMBERS.get(self.type)
        if isinstance(element, Float):
            return int(element.encode(element.round([self.value]))[0])
        return int(self.value) % (1 << (element.bits if element else 64))

    def literal(self) -> str:
        if self.type == "i1":
            return "true" if self.value else "false"
        is_float = isinstance(NUMBERS.get(self.type), Float)
        return repr(float(self.value) if is_float else int(self.value))


@dataclass(frozen=True, eq=False)
class Buffer:
    """An allocation. An object that occurs twice among the arguments is one allocation.

    The arrays may have any shape, and any NumPy type of the element's size. Only their bits count.
    """

    #: `i8` to `i64`, or a float type, in which case any NaN stands for any other.
    element: str
    initial: Array
    #: `None` if the launch must leave the buffer as it is.
    expected: Array | None = None
    #: True for each element whose final value the language leaves open.
    open: Array | None = None

    def codes(self, values: Array) -> Array:
        """The bits of each element."""
        return np.ascontiguousarray(values).reshape(-1).view(f"u{NUMBERS[self.element].size}")

    def wanted(self) -> Array:
        return self.codes(self.initial if self.expected is None else self.expected)

    def are_nan(self, codes: Array) -> Array:
        element = NUMBERS[self.element]
        if isinstance(element, Float):
            return np.asarray(np.isnan(element.decode(codes)))
        return np.zeros(codes.shape, bool)

    def wrong(self, actual: Array) -> Array:
        """The positions of the wrong elements."""
        codes, wanted = self.codes(actual), self.wanted()
        differs = codes != wanted
        if self.open is not None:
            differs &= ~self.open.reshape(-1)
        places = np.flatnonzero(differs)
        if places.size:
            places = places[~(self.are_nan(codes[places]) & self.are_nan(wanted[places]))]
        return places


@dataclass(frozen=True)
class Trial:
    """One launch of one kernel, and what it must give."""

    #: The kernel. It has no workload arguments, and a fixed workgroup size.
    name: str
    #: Top-level ops. Many trials share a module, so each symbol starts with `name`.
    loom: str
    arguments: Sequence[Scalar | Buffer]
    #: The workgroup counts that the kernel's launch region gives.
    grid: Grid = 1
    #: C++ that defines the kernel, which `loom` then declares. Many trials share a file.
    cxx: str = ""

    def buffers(self) -> list[Buffer]:
        """Each allocation once."""
        return list(dict.fromkeys(each for each in self.arguments if isinstance(each, Buffer)))


class Recipe(Protocol):
    """A generated program, in the generator's own form."""

    def trial(self, name: str) -> Trial:
        """Prints and evaluates the program."""

    def smaller(self, wrong: Mapping[int, Array]) -> Iterator["Recipe"]:
        """Valid programs that are strictly simpler, the boldest first.

        `wrong` has the positions of this one's wrong elements, by their buffer's index in
        `Trial.buffers()`. It is empty if the failure was not a wrong result.
        """


@dataclass(frozen=True)
class Generator:
    #: Takes a seed and the name of a device, and always gives the same program for them.
    recipe: Callable[[int, str], Recipe]
    #: How many trials one run of the compiler takes.
    batch: int
