"""Carries the arguments of a launch to `loom-run`, and its results back into the arrays."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Scalar: TypeAlias = int | float | np.integer[Any] | np.floating[Any] | np.bool_
Argument: TypeAlias = Scalar | NDArray[Any] | None


def spell(value: Scalar) -> str:
    if isinstance(value, int | np.integer | np.bool_):
        return str(int(value))
    if isinstance(value, float | np.floating):
        return repr(float(value))
    raise TypeError(f"expected a number, not {type(value).__name__}")


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    """The elements in row-major order. A buffer is untyped, so any element type will do."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _stored(array: NDArray[Any]) -> NDArray[Any]:
    """The same bytes. Floats keep their type, so that the tool can warn of the wrong one."""
    floats = {"float16": "f2", "float32": "f4", "float64": "f8", "bfloat16": "V2"}
    return _bytes_of(array).view(floats.get(array.dtype.name, "u1"))


def _identity(array: NDArray[Any]) -> tuple[object, ...]:
    """Equal for two arrays that are the same bytes in the same order."""
    layout = None if array.flags.c_contiguous else (array.shape, array.strides, array.itemsize)
    return array.ctypes.data, array.nbytes, layout


class Arguments:
    """The flags of a launch, with each distinct array saved in `folder`."""

    def __init__(self, values: Sequence[Argument], folder: Path) -> None:
        self._folder = folder
        self._arrays: dict[int, NDArray[Any]] = {}
        self.flags: list[str] = []
        for position, value in enumerate(values):
            if isinstance(value, np.ndarray):
                self._add_array(position, value)
            elif value is None:
                self.flags.append("--input=null")
            elif isinstance(value, int | float | np.generic):
                self.flags.append(f"--input={spell(value)}")
            else:
                kind = type(value).__name__
                raise TypeError(f"argument {position} is a {kind}, not a number, an array or None")

    def _file(self, position: int) -> Path:
        return self._folder / f"argument-{position}.npy"

    def _add_array(self, position: int, array: NDArray[Any]) -> None:
        if array.dtype.hasobject or not array.dtype.isnative:
            raise TypeError(f"argument {position} holds {array.dtype}, which no kernel can read")
        for earlier, other in self._arrays.items():
            if _identity(other) == _identity(array):
                self.flags.append(f"--input=@{earlier}")
                return
        file = self._file(position)
        np.save(file, _stored(array))
        self._arrays[position] = array
        self.flags += [f"--input={file}", f"--output={position}={file}"]

    def write_back(self) -> None:
        """Updates the arrays that the kernel changed: all of them, or none if one cannot be."""
        changed = []
        for position, array in self._arrays.items():
            result = np.load(self._file(position), mmap_mode="r").view(np.uint8)
            if np.array_equal(result, _bytes_of(array)):
                continue
            if not array.flags.writeable:
                raise ValueError(f"the kernel wrote to argument {position}, which is read-only")
            for other_position, other in self._arrays.items():
                if other_position != position and np.shares_memory(array, other):
                    raise ValueError(
                        f"the kernel wrote to argument {position}, which overlaps argument "
                        f"{other_position}; it saw a separate copy of each"
                    )
            changed.append((array, result))
        for array, result in changed:
            array[...] = result.view(array.dtype).reshape(array.shape)
