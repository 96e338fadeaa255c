"""Factors whose elements in one lane lie in different rows of memory."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loomtest import Kernel, Program, compile_ours
from loomtest.benchmark.code import inspect

#: A lies as [k][m] and B as [k][n], in rows of `pitch` elements. Both start at column `first`.
PRODUCT = """
amdgpu.target<{target}> @target {{subgroup_size = {wave}}}

kernel.def target(@target) @product() {{
  %one = index.constant 1 : index
  %lanes = index.constant {wave} : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%lanes, %one, %one) : index
}} launch(%first: index, %a: buffer, %b: buffer, %c: buffer) where [range(%first, 0, 3)] {{
  %origin = index.constant 0 : offset
  %zero = index.constant 0 : index
  %side = index.constant {side} : index
  %depth = index.constant {depth} : index
  %turned = encoding.layout.strided [1, {pitch}] : encoding<layout>
  %left = buffer.view %a[%origin] : buffer -> view<{pitch}x{depth}x{type}, %turned>
  %right = buffer.view %b[%origin] : buffer -> view<{depth}x{pitch}x{type}>
  %sums = buffer.view %c[%origin] : buffer -> view<{side}x{side}x{result}>
  %lhs = vector.fragment.load<lhs> %left[%first, %zero] shape [%side, %depth]
    : view<{pitch}x{depth}x{type}, %turned> -> {factor}
  %rhs = vector.fragment.load<rhs> %right[%zero, %first] shape [%depth, %side]
    : view<{depth}x{pitch}x{type}> -> {factor}
  %init = vector.fragment.load<init> %sums[%zero, %zero] shape [%side, %side]
    : view<{side}x{side}x{result}> -> {sum}
  %sum = vector.mma %lhs, %rhs, %init : {factor}, {factor}, {sum}
  vector.fragment.store<result> %sum, %sums[%zero, %zero] shape [%side, %side]
    : {sum}, view<{side}x{side}x{result}>
  kernel.return
}}
"""
RDNA = [(target, wave, 16, 16) for target in ("gfx1151", "gfx1201") for wave in (32, 64)]


@pytest.mark.parametrize(
    ("type", "target", "wave", "side", "depth"),
    [
        *(("f16", *it) for it in (*RDNA, ("gfx942", 64, 16, 16), ("gfx942", 64, 32, 8))),
        *(("i8", *it) for it in (*RDNA, ("gfx942", 64, 16, 32), ("gfx942", 64, 32, 16))),
    ],
)
def test_they_are_read_in_words_at_any_address(random, type, target, wave, side, depth):
    share, pitch = depth if target == "gfx1151" else side * depth // wave, side + 3
    narrow, wide, result = {
        "f16": (np.float16, np.float32, "f32"),
        "i8": (np.int8, np.int32, "i32"),
    }[type]
    shape = {"side": side, "depth": depth, "pitch": pitch, "type": type, "result": result}
    types = {"factor": f"vector<{share}x{type}>", "sum": f"vector<{side**2 // wave}x{result}>"}
    text = PRODUCT.format(target=target, wave=wave, **shape, **types)
    hsaco = compile_ours(Program.of(text, "product"), target)
    assert min(inspect(hsaco).memory["global"]) == 32
    for first in (0, 3):
        a, b = random.integers(-100, 100, (2, depth, pitch)).astype(narrow)
        c = random.integers(-100, 100, (side, side)).astype(wide)
        left, right = (it[:, first : first + side].astype(np.int64) for it in (a, b))
        expected = c + left.T @ right
        Kernel(hsaco).launch(1, first, a.copy(), b.copy(), c)
        assert_array_equal(c, expected)
