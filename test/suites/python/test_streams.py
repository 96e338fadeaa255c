"""`Module.load` on `hip` and `cuda`, against their stand-ins. None of this has met a GPU.

A stand-in ends the process if a copy and a launch are on streams that do not wait for each other.
"""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_void_p
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loom_compiler import Module
from loomtest import ROOT, standins
from loomtest.dlpack import CUDA, ROCM, Floats

AXPY = Module(ROOT / "docs/examples/axpy.loom")


class Gpu:
    """What another library in the process does with the driver."""

    def __init__(self, name, library, folder):
        self.name, self._calls, self._folder = name, ctypes.CDLL(library), folder
        self.type = ROCM if name == "hip" else CUDA

    def _call(self, hip, cuda, *arguments):
        assert getattr(self._calls, hip if self.name == "hip" else cuda)(*arguments) == 0

    def stream(self):
        stream = c_void_p()
        self._call("hipStreamCreateWithFlags", "cuStreamCreate", byref(stream), 1)
        return stream.value

    def tensor(self, values, skipped=0):
        """A tensor of the later values, and an array that shows the memory of all."""
        address = c_void_p()
        self._call("hipMalloc", "cuMemAlloc_v2", byref(address), c_size_t(4 * len(values)))
        memory = np.memmap(self._folder / f"memory{address.value >> 48}", np.float32, "r+")
        memory[:] = values
        return Floats((self.type, 0), address.value, len(values) - skipped, 4 * skipped), memory

    def synchronize(self):
        self._call("hipDeviceSynchronize", "cuCtxSynchronize")

    def calls(self):
        """Those since the last time."""
        log = self._folder / "log"
        found = log.read_text().split()
        log.write_text("")
        return found


@pytest.fixture(params=["hip", "cuda"])
def gpu(request, monkeypatch, tmp_path):
    library = request.getfixturevalue(f"{request.param}_standin")
    environment, model = (
        (standins.hip, "gfx1151") if request.param == "hip" else (standins.cuda, 80)
    )
    for name, value in environment(library, tmp_path, model).items():
        monkeypatch.setenv(name, value)
    return Gpu(request.param, library, tmp_path)


def test_tensors_are_used_in_place_on_the_callers_stream(gpu, monkeypatch):
    axpy = AXPY.load(device=gpu.name)[4]
    (x, _), (y, result), stream = gpu.tensor([9, 1, 2, 3, 4], 1), gpu.tensor([1] * 4), gpu.stream()
    launch = {"hip": "hipModuleLaunchKernel", "cuda": "cuLaunchKernel"}[gpu.name]
    gpu.calls()

    with ThreadPoolExecutor() as pool:
        pool.submit(axpy, 4, 2.0, x, y, stream=SimpleNamespace(cuda_stream=stream)).result()
    assert gpu.calls() == [launch, "on-stream"]
    assert_array_equal(result, [3, 5, 7, 9])

    # With no stream it takes the current one of the tensors' library, or else the default.
    cupy = SimpleNamespace(get_current_stream=lambda: SimpleNamespace(ptr=stream))
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=Floats, cuda=cupy))
        axpy(4, 1.0, x, y)
    assert gpu.calls() == [launch, "on-stream"]
    gpu.synchronize()
    gpu.calls()
    axpy(4, 1.0, x, y)
    assert gpu.calls() == [launch]
    assert_array_equal(result, [5, 9, 13, 17])
    assert x.streams == [stream, stream, 1 if gpu.name == "cuda" else 0]

    # DLPack has no name for HIP's legacy and per-thread streams. These calls launch nothing.
    for handle in (1, 2):
        with pytest.raises(TypeError, match="%y must be an array"):
            axpy(4, 1.0, x, "y", stream=handle)
    assert x.streams[3:] == ([1, 2] if gpu.name == "cuda" else [0, 0])

    with pytest.raises(ValueError, match="%x is not aligned to 4 bytes"):
        axpy(4, 1.0, Floats((gpu.type, 0), 1 << 48, 4, 2), y)
    with pytest.raises(ValueError, match="%x is on GPU 1"):
        axpy(4, 1.0, Floats((gpu.type, 1), 1 << 48, 4), y)
    with pytest.raises(ValueError, match=f"and not on `{gpu.name}`"):
        axpy(4, 1.0, Floats((CUDA + ROCM - gpu.type, 0), 1 << 48, 4), y)
    gpu.synchronize()


def test_a_program_mixes_arrays_and_tensors_and_is_timed_by_the_gpu(gpu):
    twos, y = np.full(64, 2, np.float32), np.zeros(64, np.float32)
    module = Module(ROOT / "docs/examples/python/layers.loom")
    layers = module.load("layers", device=gpu.name, parameters={"first": twos, "shared": twos})[1]
    x, _ = gpu.tensor(range(64))
    times = layers.time(x, y, stream=gpu.stream())
    assert_array_equal(y, 4 * np.arange(64))
    # By the stand-in's clock a launch takes 2 ms.
    assert [it.seconds for it in times] == pytest.approx([2e-3] * 2)
