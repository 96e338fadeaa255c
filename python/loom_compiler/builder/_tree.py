"""What is being built: ops, their regions and their values."""

from contextvars import ContextVar
from itertools import count
from numbers import Number
from types import CodeType, FrameType
from typing import Any, NoReturn

from ._signatures import Record


class Value:
    """The result of an op, or an argument of a region.

    It formats as its name, so that a type or a predicate can mention it: f"view<[{count}]xf32>".
    """

    __slots__ = ("_name", "_region", "type")

    def __init__(self, region: "Region", type: str, name: str | None = None) -> None:
        if name is not None and str(name).isdigit():
            raise ValueError(f"a value cannot be named {name!r}: the builder gives out the numbers")
        self._region, self._name = region, f"%{name or next(region._numbers)}"
        #: As Loom spells it.
        self.type = type

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"<Value {self}: {self.type}>"

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self} has no value while the program is built: use `scf.if_`")

    def __eq__(self, other: object) -> bool:
        """Python's `False` would pass for an operand, and become a constant."""
        if isinstance(other, Value | Number):
            remedy = "compare it with an op such as `index.cmp`, or with `is`"
            raise TypeError(f"{self} has no value while the program is built: {remedy}")
        return NotImplemented

    __hash__ = object.__hash__


class Region:
    """Within `with region as arguments`, ops are added to its end."""

    def __init__(self, parent: "Region | None") -> None:
        self._parent = parent
        self._numbers: count[int] = parent._numbers if parent else count()
        self._top: Region = parent._top if parent else self
        #: Of the top, that which entered the builder. The calls that led to an op end there.
        self._frame: FrameType | None = None
        self._arguments: tuple[Value, ...] = ()
        self._ops: list[Op] = []
        self._is_entered = False

    def __enter__(self) -> tuple[Value, ...]:
        self._is_entered = True
        _OPEN.set((*_OPEN.get(), self))
        return self._arguments

    def __exit__(self, *_: object) -> None:
        _OPEN.set(_OPEN.get()[:-1])

    def _sees(self, value: Value) -> bool:
        region: Region | None = self
        while region and region is not value._region:
            region = region._parent
        return region is not None


class Op:
    """An op that has regions or a name. `with op` enters its first region."""

    def __init__(self, record: Record, calls: tuple[tuple[CodeType, int], ...]) -> None:
        self._record = record
        #: The code and the instruction of the call that made it, and of those that led there.
        self._calls = calls
        #: The operands and the spelt attributes, and the values that its signature defines.
        self._parts: dict[str, Any] = {}
        self._regions: list[Region] = []
        self.results: tuple[Value, ...] = ()

    def __enter__(self) -> tuple[Value, ...]:
        if not self._regions:
            raise TypeError(f"`{self._record['name']}` has no region")
        return self._regions[0].__enter__()

    def __exit__(self, *_: object) -> None:
        self._regions[0].__exit__()


_OPEN: ContextVar[tuple[Region, ...]] = ContextVar("open regions", default=())


def current() -> Region:
    if not _OPEN.get():
        raise RuntimeError("an op can be built only within `with Builder()`")
    return _OPEN.get()[-1]
