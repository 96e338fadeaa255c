"""Tensors that offer only DLPack, as another library's do."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

from numpy.typing import NDArray

CUDA, ROCM = 2, 10


class Wrapped:
    """An array that hides what it is."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class _Managed(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
        ("manager", c_void_p * 2),
    ]


class Floats:
    """Some `f32` at an address of a device, from a library that is older than DLPack's versions."""

    def __init__(self, device: tuple[int, int], address: int, count: int, offset: int = 0) -> None:
        self._device, self._count = device, c_int64(count)
        shape = ctypes.pointer(self._count)
        self._tensor = _Managed(address, device, 1, 2, 32, 1, shape, None, offset)
        #: Those that it has been asked to order its work before.
        self.streams: list[int | None] = []

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(self, stream: int | None = None) -> object:
        self.streams.append(stream)
        signature = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)
        new = signature(("PyCapsule_New", ctypes.pythonapi))
        return new(ctypes.addressof(self._tensor), b"dltensor", None)
