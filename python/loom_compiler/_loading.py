"""Kernels and command programs that are loaded into this process."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import index
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

from ._arguments import Scalar
from ._program import Program


class DLPack(Protocol):
    def __dlpack__(self) -> object: ...


Tensor: TypeAlias = NDArray[Any] | DLPack


@dataclass(frozen=True)
class LaunchTime:
    """How long one launch took, or on the `model` device would take."""

    kernel: str
    workgroups: tuple[int, int, int]
    seconds: float
    #: All that the model says of it, and None for a time that was measured.
    estimate: dict[str, Any] | None = field(repr=False)


class Loaded(Protocol):
    """A kernel or a command program on a device, called as `root[workload](arguments)`.

    A call is not isolated: a kernel that strays outside its arrays can corrupt or end this process.
    Threads may share it, and their calls take turns.
    """

    @property
    def device(self) -> str: ...

    @property
    def arguments(self) -> tuple[tuple[str, str], ...]:
        """The name and the type of each value that a call takes, such as ("x", "buffer")."""

    def __getitem__(self, values: Scalar | tuple[Scalar, ...], /) -> "Loaded":
        """The same with a kernel's workload, or with a command program's specialization values."""

    def __call__(self, *arguments: Scalar | Tensor | None, stream: object = None) -> None:
        """Runs it on the arrays themselves, without the GIL.

        On a GPU it is queued on `stream`, by default the current one of PyTorch or of CuPy.
        """

    def time(self, *arguments: Scalar | Tensor | None, stream: object = None) -> list[LaunchTime]:
        """Runs it as a call does, but waits for each launch, and gives its time."""


def _handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return index(stream.__cuda_stream__()[1])
    return index(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))


class Host:
    """What the extension asks of Python."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def tell(self, lines: Sequence[str], has_failed: bool) -> None:
        self._program.tell(lines, "the call failed" if has_failed else None)

    def flush(self) -> None:
        """Keeps what Python has printed ahead of what a kernel prints."""
        if sys.stdout:
            sys.stdout.flush()

    def stream(self, given: object, arguments: Sequence[object]) -> int:
        if given is not None:
            return _handle(given)
        torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
        for it in arguments:
            if torch and isinstance(it, torch.Tensor) and it.is_cuda:
                return _handle(torch.cuda.current_stream(it.device))
            if cupy and isinstance(it, cupy.ndarray):
                return _handle(cupy.cuda.get_current_stream())
        return 0

    def times(self, rows: str) -> list[LaunchTime]:
        return [LaunchTime(name, tuple(grid), *rest) for name, grid, *rest in json.loads(rows)]
