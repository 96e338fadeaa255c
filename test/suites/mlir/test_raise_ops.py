"""Each function of inputs/ops as a raised kernel, against the code of MLIR's own back end.

A function takes memrefs. Those of indices hold numbers from 0 to 7, and the others any numbers.
"""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import Program, run, stock

TEXT = "\n".join(
    file.read_text() for file in sorted(Path(__file__).parent.glob("inputs/ops/*.mlir"))
)
#: The parameters of each public function.
FUNCTIONS = dict(re.findall(r"^func\.func @(\w+)\((.*)\) \{$", TEXT, re.M))
TYPES = {
    "f16": "i2",
    "f32": "f4",
    "i1": "?",
    "i8": "i1",
    "i16": "i2",
    "i32": "i4",
    "i64": "i8",
    "index": "i8",
}
ROUNDS = 3


def types_of(name):
    return re.findall(r"memref<[^>]*>", FUNCTIONS[name])


def data(memref, random):
    extents, element = re.fullmatch(r"memref<((?:\d+x)*)(\w+)>", memref).groups()
    shape, dtype = [int(each) for each in extents.split("x")[:-1]], np.dtype(TYPES[element])
    if element == "f32":
        return np.array(3 * random.standard_normal(shape), dtype)
    low, high = {"index": (0, 7), "i1": (0, 1)}.get(element) or (
        np.iinfo(dtype).min,
        np.iinfo(dtype).max,
    )
    return np.array(random.integers(low, high, shape, endpoint=True), dtype)


def kernel(name):
    arguments = ", ".join(re.findall(r"%\w+", FUNCTIONS[name]))
    return f"""
      gpu.func @run_{name}({FUNCTIONS[name]}) kernel
          attributes {{known_block_size = array<i32: 1, 1, 1>}} {{
        func.call @{name}({arguments}) : ({", ".join(types_of(name))}) -> ()
        gpu.return
      }}"""


@pytest.fixture(scope="module")
def loom():
    return stock.raised(f"gpu.module @all {{\n{TEXT}{''.join(map(kernel, FUNCTIONS))}\n}}")


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return stock.Library(TEXT, tmp_path_factory.mktemp("stock"))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_raised_function_does_what_mlirs_own_code_does(name, device, loom, reference, random):
    for _ in range(ROUNDS if device == "cpu" else 1):
        ours = [data(memref, random) for memref in types_of(name)]
        before, theirs = ([each.copy() for each in ours] for _ in range(2))
        reference.call(name, theirs)
        assert not all(map(np.array_equal, before, theirs))
        run(device, Program.of(loom, f"run_{name}"), 1, *ours)
        for position, (got, wanted) in enumerate(zip(ours, theirs, strict=True)):
            if got.dtype.kind == "f":
                assert_allclose(got, wanted, rtol=2e-5, atol=2e-5, err_msg=f"memref {position}")
            else:
                assert_array_equal(got, wanted, err_msg=f"memref {position}")
