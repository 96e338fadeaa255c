"""Machine instructions give what upstream's code for the same lines gives on the emulator."""

import functools
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import Program, run

V, V2 = "reg<amdgpu.vgpr>", "reg<amdgpu.vgpr x2>"
S, S2 = "reg<amdgpu.sgpr>", "reg<amdgpu.sgpr x2>"
LANES = 32
PROLOGUE = f"""
    %s = v_readfirstlane_b32 %a
    %t = v_readfirstlane_b32 %b
    %w = concat(%a, %b) : ({V}, {V}) -> {V2}
    %x = concat(%c, %a) : ({V}, {V}) -> {V2}
    %p = concat(%s, %t) : ({S}, {S}) -> {S2}"""


def each(names, template):
    """Lines are parted by `;`, `_` is the result of the one before, and the last gives a word."""
    return [template.replace("#", name) for name in names.split()]


def scalar(names, template):
    return each(names, f"{template}; v_mov_b32_copy _")


HIGH, CHOICE = f"slice _[1] : {V2} -> {V}", "v_cndmask_b32 %b, %c, _"
ORDERS = "lt_i32 le_i32 gt_i32 ge_i32 lt_u32 le_u32 gt_u32 ge_u32 eq_i32"
INTEGERS = [
    *each("add_u32 sub_nc_u32 mul_lo_u32 mul_hi_u32 mul_hi_i32 mul_u32_u24", "v_# %a, %b"),
    *each("min_i32 max_u32 and_b32 lshrrev_b32 ashrrev_i32 cvt_pk_u16_u32", "v_# %a, %b"),
    *each("add3_u32 mad_u32_u24 bfi_b32 alignbit_b32 pk_mad_i16 pk_mad_u16", "v_# %a, %b, %c"),
    *each("clz_i32_u32 ctz_i32_b32", "v_# %a"),
    *each("add_u16 sub_i16 mul_lo_u16 min_i16 max_i16 min_u16 max_u16", "v_pk_# %a, %b"),
    *each("lshlrev_b16 lshrrev_b16 ashrrev_i16", "v_pk_# %a, %b"),
    *each("4_u32_u8 4_i32_i8 4_i32_iu8_u8s8 4_i32_iu8_s8u8", "v_dot# %a, %b, %c"),
    *each("8_u32_u4 8_i32_i4 8_i32_iu4_u4s4 8_i32_iu4_s4u4", "v_dot# %a, %b, %c"),
    *each("add_u32_lit xor_b32_lit min_u32_lit mul_hi_u32_src1_lit", "v_# %a, 3772834016"),
    *each("lshlrev_b32 lshrrev_b32 ashrrev_i32 max_i32", "v_#_src0_inline %a, 5"),
    *each("mad_u32_u24_src0 mad_u32_u24_src2 bfi_b32_src0 perm_b32_src2", "v_#_lit %a, %b, 1027"),
    *each("u32 i32", "v_bfe_#_offset_width_inline %a {offset = 27, width = 9}"),
    "v_lshl_add_u32_shift_imm %a, %b, 3",
    "v_perm_b32_src1_zero_src2_lit %a, 67174663",
    *each("lshlrev_b64 lshrrev_b64 ashrrev_i64", f"v_# %c, %w; {HIGH}"),
    *each(f"{ORDERS} ne_i32", f"v_cmp_# %a, %b; {CHOICE}"),
    f"v_cmp_lt_u32_src0_inline %a {{lhs = 1}}; {CHOICE}",
    f"v_cmp_gt_i32_src1_inline %a {{rhs = 0}}; {CHOICE}",
    "v_cmp_lt_i32 %a, %b; v_cndmask_b32_src1_lit %c, _, 4286578688",
    "v_cmp_lt_i32 %a, %b; v_cndmask_b32_src0_lit_src1_inline _ {imm32 = 99, true_value = 4}",
    *each("and or xor", f"%m = v_cmp_lt_i32 %a, %c; v_cmp_lt_u32 %a, %b; s_#_b64 %m, _; {CHOICE}"),
    *each("add sub", "%l, %m = v_#_co_u32 %a, %b; %h, %n = v_#_co_ci_u32 %c, %a, %m; "
          "v_cndmask_b32 %l, %h, %n"),
    *scalar("add_u32 sub_u32 mul_i32 mul_hi_u32 min_i32 lshl_b32 ashr_i32", "s_# %s, %t"),
    *scalar("lshl1_add_u32 lshl4_add_u32", "s_# %s, %t"),
    *scalar("sub_u32 lshr_b32 min_i32", "s_#_rhs_inline %s, 7"),
    *scalar("bfe_u32 bfe_i32 and_b32", "s_#_lit %s, 589827"),
    *scalar("mulk_i32 addk_i32", "s_# %s, -144"),
    *scalar("bcnt1_i32_b32 clz_i32_u32 ctz_i32_b32", "s_# %s"),
    *scalar("bcnt1_i32_b64 ctz_i32_b64", "s_# %p"),
    *scalar("lshl_b64 lshr_b64 ashr_i64", f"s_#_rhs_inline %p, 9; slice _[1] : {S2} -> {S}"),
    *scalar(f"{ORDERS} lg_i32", "s_cmp_# %s, %t; s_cselect_b32 %s, %t, _"),
    *scalar("readlane_b32_src1_inline", "v_# %a, 21"),
    f"low.op<amdgpu.v_add_u32.lit>(%a) {{imm32 = 300}} : ({V}) -> {V}",
    f"low.const<amdgpu.v_mov_b32> {{imm32 = 41}} : {V}",
    f"low.op<amdgpu.v_cmp_slt_i32>(%a, %b) : ({V}, {V}) -> {S2}; {CHOICE}",
]  # fmt: skip
FLOATS = [
    *each("add sub subrev mul min max", "v_#_f32 %a, %b"),
    *each("fma med3", "v_#_f32 %a, %b, %c"),
    f"copy %c : {V} -> {V}; v_fmac_f32 _, %a, %b",
    *each("fmaak fmamk", "v_#_f32 %a, %b, 1078530011"),
    *each("floor ceil trunc rndne", "v_#_f32 %a"),
    *each("f32_n0_5 f32_4_0 f32_inv_2pi", 'v_sub_f32_src0_inline %a, "#"'),
    *each("i32_f32 u32_f32", "v_cvt_# %a; v_cvt_f32_i32 _"),
    *each("f32_i32 f32_u32 f32_f16 f32_ubyte0 f32_ubyte3", "v_cvt_# %a"),
    "v_cvt_f16_f32 %a; v_cvt_f32_f16 _",
    *each("add sub mul min max", "v_#_f16 %a, %b; v_cvt_f32_f16 _"),
    *each("add mul min max", "v_pk_#_f16 %a, %b; v_cvt_f32_f16 _"),
    *each("add min max", "%d = v_cvt_f64_f32 %a; v_#_f64 %d, %x; v_cvt_f32_f64 _"),
    *each("f16lo_f16hi_f32 f32_f16lo_f16hi", "v_fma_mix_f32_# %a, %b, %c"),
    *each("eq lg lt le gt ge o u neq nlg nlt nle ngt nge", f"v_cmp_#_f32 %a, %b; {CHOICE}"),
    f"v_cmp_lt_f16 %a, %b; {CHOICE}",
    f"v_cmp_lt_f64 %w, %x; {CHOICE}",
    f'v_cmp_ge_f32_src1_inline %a {{rhs = "f32_0_5"}}; {CHOICE}',
    f"low.op<amdgpu.v_cmp_ult_f32>(%a, %b) : ({V}, {V}) -> {S2}; {CHOICE}",
]
ROUGH = [
    *each("rcp sqrt rsq exp log sin cos", "v_#_f32 %a"),
    *each("f16 bf16", f"copy %c : {V} -> {V}; v_dot2_f32_# %a, %b, _"),
]


def function(name, recipe):
    lines = []
    for step, line in enumerate(recipe.split("; ")):
        line = re.sub(r"(?<!\w)_(?!\w)", f"%r{step - 1}", line)
        lines.append(line if line.startswith("%") else f"%r{step} = {line}")
    body = "\n".join(lines)
    return f"""
        low.func.def target<amdgpu.rdna3_5.core>(@gpu) @{name}(%a: {V}, %b: {V}, %c: {V}) -> ({V})
        asm {{ {PROLOGUE}
          {body}
          return %r{len(lines) - 1}
        }}"""


def program(recipes):
    out = f"view<{len(recipes)}x{LANES}xf32>"
    loads = (
        f"%{name} = view.load %in[{row}, %lane] : view<3x{LANES}xf32> -> f32\n"
        for row, name in enumerate("abc")
    )
    calls = (
        f"""%r{row} = low.invoke @f{row}(%a, %b, %c) : (f32, f32, f32) -> (f32)
            view.store %r{row}, %out[{row}, %lane] : f32, {out}\n"""
        for row in range(len(recipes))
    )
    text = f"""
        amdgpu.target<gfx1151> @gpu {{subgroup_size = 32}}
        {"".join(function(f"f{row}", recipe) for row, recipe in enumerate(recipes))}
        kernel.def target(@gpu) @k() {{
          %c1 = index.constant 1 : index
          %lanes = index.constant {LANES} : index
          kernel.launch.config workgroups(%c1, %c1, %c1) workgroup_size(%lanes, %c1, %c1) : index
        }} launch(%given: buffer, %results: buffer) {{
          %origin = index.constant 0 : offset
          %lane = kernel.workitem.id<x> : index
          %in = buffer.view %given[%origin] : buffer -> view<3x{LANES}xf32>
          %out = buffer.view %results[%origin] : buffer -> {out}
          {"".join(loads)}{"".join(calls)}
          kernel.return
        }}"""
    return Program.of(text, "k")


def operands(kind):
    random = np.random.default_rng(7)
    if kind == "integers":
        words = random.integers(0, 2**32, (3, LANES), np.uint32)
        words[:, 1:9] = random.choice([0, 1, 77, 2**31, 2**32 - 1], (3, 8))
        words[0, 0] = 0x1B3D_D6B2
        return words
    if kind == "rough":
        # Each half is a moderate float too.
        return random.uniform(0.5, 3, (3, LANES, 2)).astype(np.float16).view(np.uint32)[..., 0]
    numbers = random.normal(0, 50, (3, LANES)).astype(np.float32)
    numbers[:, 1:17] = random.choice([np.nan, np.inf, -np.inf, 0.5, -2.5, 3e9, -3e9, 5e9], (3, 16))
    numbers[:, 17:21] = [[0.0, -0.0, 0.0, -0.0], [-0.0, 0.0, -0.0, 0.0], [1, 1, -1, -1]]
    # No half is a signaling NaN.
    return numbers.view(np.uint32) & ~np.uint32(0x4000)


GROUPS = {"integers": INTEGERS, "floats": FLOATS, "rough": ROUGH}


@functools.cache
def results(device, kind):
    out = np.zeros((len(GROUPS[kind]), LANES), np.uint32)
    run(device, program(GROUPS[kind]), 1, operands(kind).copy(), out)
    return out if kind == "integers" else out.view(np.float32)


@pytest.mark.ptx
@pytest.mark.parametrize("kind", GROUPS)
def test_instructions_agree_with_upstreams(device, kind):
    rows = zip(GROUPS[kind], results(device, kind), results("peer", kind), strict=True)
    for recipe, ours, theirs in rows:
        assert theirs.any(), recipe
        if kind == "rough":
            assert_allclose(ours, theirs, rtol=2e-6, atol=2e-6, err_msg=recipe)
        elif re.match("v_(min|max)_f32", recipe):
            assert_array_equal(ours[17:21].view(np.uint32), theirs[17:21].view(np.uint32), recipe)
            assert_array_equal(ours, theirs, err_msg=recipe)
        else:
            assert_array_equal(ours, theirs, err_msg=recipe)
