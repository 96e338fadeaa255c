import ctypes

import pytest

from loomtest.tools import LLVM, execute


@pytest.fixture(scope="session")
def on_host(tmp_path_factory):
    """Builds a source with Clang for this machine, and calls one of its functions on arrays."""

    def call(source, function, *arrays):
        library = tmp_path_factory.mktemp("host") / "host.so"
        standard = "-std=c23" if source.suffix == ".c" else "-std=c++26"
        flags = [standard, "-w", "-ffp-contract=off", "-shared", "-fPIC", "-o", library]
        execute(LLVM / "clang", *flags, source, "-lm")
        ctypes.CDLL(str(library))[function](*(ctypes.c_void_p(it.ctypes.data) for it in arrays))

    return call
