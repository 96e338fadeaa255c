"""`low.invoke` computes what its instructions do, and a locked body keeps its order."""

import re

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import Program, compile_ours, run
from loomtest.benchmark.code import disassemble

VGPR, VGPR8 = "reg<amdgpu.vgpr>", "reg<amdgpu.vgpr x8>"


def kernel(function, parameters, body):
    text = f"""
        amdgpu.target<gfx11-generic> @gfx11 {{subgroup_size = 32}}
        low.func.def schedule(locked) target<amdgpu.gfx11.generic.core>(@gfx11) @f{function}
        kernel.def target(@gfx11) @k() {{
          %c1 = index.constant 1 : index
          %c32 = index.constant 32 : index
          kernel.launch.config workgroups(%c1, %c1, %c1) workgroup_size(%c32, %c1, %c1) : index
        }} launch({parameters}) {{
          %origin = index.constant 0 : offset
          %lane = kernel.workitem.id<x> : index
          {body}
          kernel.return
        }}"""
    return Program.of(text, "k")


WORDS = kernel(
    f"""(%pair: reg<amdgpu.vgpr x2>) -> (reg<amdgpu.vgpr x4>) asm {{
      %a = slice %pair[0] : reg<amdgpu.vgpr x2> -> {VGPR}
      %b = slice %pair[1] : reg<amdgpu.vgpr x2> -> {VGPR}
      %by = v_mov_b32 39
      %selectors = s_mov_b32 201917958
      %product = v_mul_lo_u32 %a, %b
      %least = v_min_u32 %a, %b
      %shifted = v_lshlrev_b32 %by, %a
      %bytes = v_perm_b32 %a, %b, %selectors
      %all = concat(%product, %least, %shifted, %bytes)
        : ({", ".join([VGPR] * 4)}) -> reg<amdgpu.vgpr x4>
      return %all
    }}""",
    "%words: buffer",
    """%view = buffer.view %words[%origin] : buffer -> view<32x4xi32>
       %pair = vector.load %view[%lane, 0] : view<32x4xi32> -> vector<2xi32>
       %all = low.invoke @f(%pair) : (vector<2xi32>) -> (vector<4xi32>)
       vector.store %all, %view[%lane, 0] : vector<4xi32>, view<32x4xi32>""",
)


def test_integer_instructions(device, random):
    words = random.integers(0, 2**32, (32, 4), np.uint32)
    a, b = words[:, 0].copy(), words[:, 1].copy()
    run(device, WORDS, 1, words)
    # The selectors are 0x0c090606: byte 2 of `a` twice, the sign of `b`, and zero.
    picked = (a >> 16 & 0xFF) * 0x0101 + (b >> 31) * 0xFF0000
    assert_array_equal(words.T, [a * b, np.minimum(a, b), a << 7, picked])


def test_a_locked_body_keeps_its_order():
    code = disassemble(compile_ours(WORDS))
    written = ["v_mul_lo_u32", "v_min_u32", "v_lshlrev_b32", "v_perm_b32"]
    assert re.findall("|".join(written), code)[-4:] == written


def test_wmma(device, random):
    program = kernel(
        f"""(%a: {VGPR8}, %b: {VGPR8}, %c: {VGPR8}) -> ({VGPR8}) asm {{
          %owned = copy %c : {VGPR8} -> {VGPR8}
          %d = v_wmma_f32_16x16x16_f16 %a, %b, %owned
          return %d
        }}""",
        "%left: buffer, %right: buffer, %sums: buffer",
        """%c16 = index.constant 16 : index
           %lv = buffer.view %left[%origin] : buffer -> view<16x16xf16>
           %rv = buffer.view %right[%origin] : buffer -> view<16x16xf16>
           %sv = buffer.view %sums[%origin] : buffer -> view<16x16xf32>
           %a = vector.fragment.load<lhs> %lv[0, 0] shape [%c16, %c16]
             : view<16x16xf16> -> vector<16xf16>
           %b = vector.fragment.load<rhs> %rv[0, 0] shape [%c16, %c16]
             : view<16x16xf16> -> vector<16xf16>
           %c = vector.fragment.load<init> %sv[0, 0] shape [%c16, %c16]
             : view<16x16xf32> -> vector<8xf32>
           %d = low.invoke @f(%a, %b, %c)
             : (vector<16xf16>, vector<16xf16>, vector<8xf32>) -> (vector<8xf32>)
           vector.fragment.store<result> %d, %sv[0, 0] shape [%c16, %c16]
             : vector<8xf32>, view<16x16xf32>""",
    )
    left, right = random.standard_normal((2, 16, 16)).astype(np.float16)
    sums = random.standard_normal((16, 16), np.float32)
    expected = left.astype(np.float64) @ right + sums
    run(device, program, 1, left, right, sums)
    assert_allclose(sums, expected, atol=1e-5)
