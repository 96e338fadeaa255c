"""Kernels and functions in machine instructions that access memory, jump and cross lanes.

The reference is the code that upstream's compiler makes of the same text, on the emulator.
"""

import numpy as np
import pytest

from loomtest import Program, corpus, run
from loomtest.differential import check

VGPR, SGPR = "reg<amdgpu.vgpr>", "reg<amdgpu.sgpr>"
VGPRS, SGPRS = "reg<amdgpu.vgpr x2>", "reg<amdgpu.sgpr x2>"

#: Each case has `%x` and `%y` from `%in`, the byte `%at` of its lane, and defines `%r` for `%out`.
CASES = {
    **{
        f"dpp {control:#x}": f"%r = v_mov_b32_dpp16 %x {{dpp_ctrl = {control}}}"
        for control in (0x1B, 0x103, 0x112, 0x125, 0x140, 0x141, 0x157, 0x169)
    },
    "dpp from inactive lanes": """
        %odd = v_cmp_lt_i32 %x, %y
        %saved, %any = s_and_saveexec_b64 %odd
        %moved = v_mov_b32_dpp16 %x {dpp_ctrl = 321}
        s_mov_b64_exec %saved
        %r = v_cndmask_b32 %y, %moved, %odd""",
    "permlanex16": "%r = v_permlanex16_b32_src12_inline %x, 33, 7",
    "bpermute": "%r = ds_bpermute_b32 %y, %x",
    "first active lane": """
        %late = v_cmp_gt_u32_src1_inline %t {rhs = 5}
        %saved, %any = s_and_saveexec_b64 %late
        %first = v_readfirstlane_b32 %x
        s_mov_b64_exec %saved
        %r = v_mov_b32_copy %first""",
    "a mask as a number": f"""
        %less = v_cmp_lt_i32 %x, %y
        %low = slice %less[0] : {SGPRS} -> {SGPR}
        %r = v_mov_b32_copy %low""",
    "a number as a mask": f"""
        %mask = concat(%n, %n) : ({SGPR}, {SGPR}) -> {SGPRS}
        %r = v_cndmask_b32 %x, %y, %mask""",
    "scalar arguments and loads": f"""
        %high = slice %wide[1] : {SGPRS} -> {SGPR}
        %loaded = s_load_dword_offset_only %in {{offset = 8}}
        %known = low.assume %high [range(%high, 0, 65535)] : {SGPR}
        %sum = s_add_u32 %known, %loaded
        %r = v_mov_b32_copy %sum""",
    **{
        f"load {width}": f"%r = global_load_{width}_saddr %at, %in {{offset = 3}}"
        for width in ("u8", "i8", "u16", "i16", "b32")
    },
    "load of halves": """
        %low = global_load_d16_b16_saddr %at, %in
        %r = global_load_d16_hi_b16_saddr %low, %at, %in {offset = 130}""",
    "load of three words": f"""
        %all = global_load_b96_saddr %at, %in
        %r = slice %all[2] : reg<amdgpu.vgpr x3> -> {VGPR}""",
    "narrow stores": """
        global_store_b8_saddr %at, %y, %in {offset = 1}
        global_store_short_saddr %at, %y, %in {offset = 2}
        %r = global_load_b32_saddr %at, %in""",
    **{
        f"atomic {name}": f"%r = global_atomic_{name}_rtn_saddr %at, %y, %in"
        for name in [
            "add_u32",
            "sub_u32",
            "and_b32",
            "or_b32",
            "xor_b32",
            "min_i32",
            "max_u32",
            "swap_b32",
        ]
    },
    "compare and swap": f"""
        %less = v_cmp_lt_i32 %x, %y
        %expected = v_cndmask_b32 %x, %t, %less
        %pair = concat(%y, %expected) : ({VGPR}, {VGPR}) -> {VGPRS}
        %r = global_atomic_cmpswap_b32_rtn_saddr %at, %pair, %in""",
    "flat": f"""
        %low = slice %in[0] : {SGPRS} -> {SGPR}
        %high = slice %in[1] : {SGPRS} -> {SGPR}
        %vlow = v_mov_b32_copy %low
        %vhigh = v_mov_b32_copy %high
        %zero = v_mov_b32 0
        %sum, %carry = v_add_co_u32 %vlow, %at
        %upper, %over = v_add_co_ci_u32 %vhigh, %zero, %carry
        %address = concat(%sum, %upper) : ({VGPR}, {VGPR}) -> {VGPRS}
        flat_store_b32 %address, %y {{offset = 256}}
        %r = flat_load_dword %address {{offset = 260}}""",
    "a descriptor that ends early": f"""
        %size = s_mov_b32 72
        %flags = s_mov_b32 822173696
        %none = s_mov_b32 0
        %rsrc = concat(%in, %size, %flags) : ({SGPRS}, {SGPR}, {SGPR}) -> reg<amdgpu.sgpr x4>
        %old = buffer_atomic_add_u32_rtn %y, %rsrc, %at, %none
        %pair = buffer_load_b64 %rsrc, %at, %none
        %next = slice %pair[1] : {VGPRS} -> {VGPR}
        %r = v_add_u32 %old, %next""",
    "workgroup memory with no barrier": """
        %memory = storage {byte_alignment = 4, byte_length = 256} : low.storage<workgroup>
        ds_write_b32 %at, %x
        ds_write_b32 %at, %y {offset = 128}
        ds_max_i32 %at, %t
        %r = ds_read_b32 %at {offset = 4}""",
    "private memory": f"""
        %memory = storage {{byte_alignment = 4, byte_length = 8}} : low.storage<private>
        %start = storage_address %memory : low.storage<private> -> {VGPR}
        scratch_store_b32_vaddr %start, %x
        scratch_store_b32_vaddr %start, %y {{offset = 4}}
        %which = v_and_b32_src0_inline %x, 4
        %place = v_add_u32 %start, %which
        %r = scratch_load_b32_vaddr %place""",
    "lanes that leave a loop in turn": f"""
        %zero = v_mov_b32 0
        %all = s_mov_b64_exec_read
        low.br ^test(%zero: {VGPR}, %x: {VGPR})
      ^test(%i: {VGPR}, %sum: {VGPR}):
        %more = v_cmp_lt_u32 %i, %t
        %saved, %any = s_and_saveexec_b64 %more
        low.cond_br %any, ^trip, ^done : reg<amdgpu.scc>
      ^trip:
        %next = v_add_u32_src0_inline %i, 1
        %added = v_add_u32 %sum, %y
        low.br ^test(%next: {VGPR}, %added: {VGPR})
      ^done:
        s_mov_b64_exec %all
        %r = v_mov_b32_copy %sum""",
    "arguments that change places": f"""
        %zero = s_mov_b32 0
        %three = s_mov_b32 3
        low.br ^test(%zero: {SGPR}, %x: {VGPR}, %y: {VGPR})
      ^test(%i: {SGPR}, %a: {VGPR}, %b: {VGPR}):
        %more = s_cmp_lt_u32 %i, %three
        low.cond_br %more, ^trip, ^done : reg<amdgpu.scc>
      ^trip:
        %next = s_add_u32_rhs_inline %i, 1
        low.br ^test(%next: {SGPR}, %b: {VGPR}, %a: {VGPR})
      ^done:
        %r = v_sub_nc_u32 %a, %b""",
    **{
        f"inactive lanes keep the operand of {line.split()[0]}": f"""
        %size = s_mov_b32 256
        %flags = s_mov_b32 822173696
        %none = s_mov_b32 0
        %rsrc = concat(%in, %size, %flags) : ({SGPRS}, {SGPR}, {SGPR}) -> reg<amdgpu.sgpr x4>
        %old = v_mov_b32_copy %n
        %less = v_cmp_lt_i32 %x, %y
        %saved, %any = s_and_saveexec_b64 %less
        %f = v_cvt_f32_u32 %t
        low.br ^masked
      ^masked:
        %r = {line}
        low.br ^all
      ^all:
        s_mov_b64_exec %saved"""
        for line in (
            "v_fmac_f32 %old, %f, %f",
            "v_fmac_f16 %old, %t, %t",
            "v_pk_fmac_f16 %old, %f, %f",
            "v_add_u32_rhs_tied %x, %old",
            "v_sub_nc_u32_lhs_tied %old, %x",
            "v_mov_b32_dpp16_masked %old, %x {bank_mask = 5, dpp_ctrl = 257}",
            "global_load_d16_hi_b16_saddr %old, %at, %in {offset = 130}",
            "buffer_atomic_add_u32_rtn %old, %rsrc, %at, %none",
        )
    },
    "a swap through a descriptor gives back its pair": f"""
        %size = s_mov_b32 72
        %flags = s_mov_b32 822173696
        %none = s_mov_b32 0
        %rsrc = concat(%in, %size, %flags) : ({SGPRS}, {SGPR}, {SGPR}) -> reg<amdgpu.sgpr x4>
        %less = v_cmp_lt_i32 %x, %y
        %expected = v_cndmask_b32 %x, %t, %less
        %pair = concat(%y, %expected) : ({VGPR}, {VGPR}) -> {VGPRS}
        %both = buffer_atomic_cmpswap_b32_rtn %pair, %rsrc, %at, %none
        %old = slice %both[0] : {VGPRS} -> {VGPR}
        %kept = slice %both[1] : {VGPRS} -> {VGPR}
        %r = v_add_u32 %old, %kept""",
    "an assumption in a loop that lanes leave in turn": f"""
        %all = s_mov_b64_exec_read
        %zero = s_mov_b32 0
        low.br ^trip(%zero: {SGPR})
      ^trip(%i: {SGPR}):
        %next = s_add_u32_rhs_inline %i, 1
        %count = v_mov_b32_copy %next
        %r = low.assume %count [range(%count, 0, 99)] : {VGPR}
        %more = v_cmp_lt_u32 %count, %t
        %saved, %any = s_and_saveexec_b64 %more
        low.cond_br %any, ^again, ^done : reg<amdgpu.scc>
      ^again:
        low.br ^trip(%next: {SGPR})
      ^done:
        s_mov_b64_exec %all""",
    "a slice has its inactive lanes": f"""
        %pair = global_load_b64_saddr %at, %in
        %less = v_cmp_lt_i32 %x, %y
        %saved, %any = s_and_saveexec_b64 %less
        low.br ^masked
      ^masked:
        %r = slice %pair[1] : {VGPRS} -> {VGPR}
        low.br ^all
      ^all:
        s_mov_b64_exec %saved""",
    "a scalar load drops the low bits of its address": """
        %six = s_mov_b32 6
        %first = s_load_dword %in, %six
        %second = s_load_dword_offset_only %in {offset = 9}
        %sum = s_add_u32 %first, %second
        %r = v_mov_b32_copy %sum""",
    "private memory in another order than the text's": f"""
        low.br ^first
      ^second:
        %large = storage {{byte_alignment = 256, byte_length = 256}} : low.storage<private>
        %start = storage_address %large : low.storage<private> -> {VGPR}
        scratch_store_b32_vaddr %start, %x {{offset = 252}}
        %r = scratch_load_b32_vaddr %start {{offset = 252}}
        low.br ^done
      ^first:
        %small = storage {{byte_alignment = 4, byte_length = 4}} : low.storage<private>
        low.br ^second
      ^done:""",
}

KERNEL = """
amdgpu.target<gfx1151> @gpu

low.kernel.def target<amdgpu.rdna3_5.core>(@gpu) workgroup_size(32, 1, 1)
    @k(%n: reg<amdgpu.sgpr>, %wide: reg<amdgpu.sgpr x2>) asm {
  %t = live_in<amdgpu.workitem_id.x> : reg<amdgpu.vgpr>
  %out = resource<hal_binding> {index = 1, source_type = hal.buffer} : reg<amdgpu.sgpr x2>
  %in = resource<hal_binding> {index = 0, source_type = hal.buffer} : reg<amdgpu.sgpr x2>
  %at = v_lshlrev_b32_src0_inline %t, 2
  %x = global_load_b32_saddr %at, %in
  %y = global_load_b32_saddr %at, %in {offset = 128}
  global_store_b32_saddr %at, %x, %out {offset = 128}
  CASE
  global_store_b32_saddr %at, %r, %out
  return
}
"""


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_agrees_with_upstream(device, random, name):
    program = Program.of(KERNEL.replace("CASE", CASES[name]), "k")
    data = random.integers(-(2**31), 2**31, 128, np.int32)
    ours, theirs = ([data.copy(), np.zeros(64, np.int32)] for _ in range(2))
    run(device, program, 1, *ours, 0x12345678, 7 << 40)
    run("peer", program, 1, *theirs, 0x12345678, 7 << 40)
    assert theirs[1][:32].any()
    np.testing.assert_array_equal(np.concatenate(ours), np.concatenate(theirs))


def test_a_loop_with_two_entries(device):
    """Counts down from `%n`, adding 1 in one block and doubling in the other."""
    case = f"""
        %zero = s_mov_b32 0
        %odd = s_and_b32_rhs_inline %n, 1
        %is_even = s_cmp_eq_i32 %odd, %zero
        low.cond_br %is_even, ^start_adding, ^start_doubling : reg<amdgpu.scc>
      ^start_adding:
        low.br ^add(%n: {SGPR}, %t: {VGPR})
      ^start_doubling:
        low.br ^double(%n: {SGPR}, %t: {VGPR})
      ^add(%i: {SGPR}, %a: {VGPR}):
        %added = v_add_u32_src0_inline %a, 1
        low.br ^double(%i: {SGPR}, %added: {VGPR})
      ^double(%j: {SGPR}, %b: {VGPR}):
        %r = v_add_u32 %b, %b
        %k = s_sub_u32_rhs_inline %j, 1
        %is_last = s_cmp_eq_i32 %k, %zero
        low.cond_br %is_last, ^done, ^again : reg<amdgpu.scc>
      ^again:
        low.br ^add(%k: {SGPR}, %r: {VGPR})
      ^done:"""
    program = Program.of(KERNEL.replace("CASE", case), "k")
    lanes = np.arange(32)
    for count, expected in ((2, 4 * lanes + 6), (3, 8 * lanes + 6)):
        out = np.zeros(64, np.int32)
        run(device, program, 1, np.zeros(128, np.int32), out, count, 0)
        np.testing.assert_array_equal(out[:32], expected)


def test_a_function_writes_the_buffers_that_it_is_given(device, random):
    signature = f"""target<amdgpu.gfx11.generic.core>
        @spread(%at: {VGPR}, %global: {SGPRS}, %shared: {VGPR}) -> ({VGPR})"""
    library = f"""
    low.func.def public {signature} asm {{
      %x = global_load_b32_saddr %at, %global
      %place = v_add_u32 %shared, %at
      ds_write_b32 %place, %x
      global_store_b32_saddr %at, %at, %global
      low.br ^end(%x: {VGPR})
    ^end(%same: {VGPR}):
      return %same
    }}"""
    source = f"""
    low.func.decl {signature}

    kernel.def @k() {{
      %one = index.constant 1 : index
      %size = index.constant 64 : index
      kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%size, %one, %one) : index
    }} launch(%data: buffer, %out: buffer) {{
      %start = index.constant 0 : offset
      %four = index.constant 4 : index
      %last = index.constant 63 : index
      %lane = kernel.workitem.id<x> : index
      %other = index.sub %last, %lane : index
      %at = index.mul %lane, %four : index
      %own, %results = buffer.assume.noalias %data, %out : buffer, buffer
      %cells = buffer.view %own[%start] : buffer -> view<64xi32>
      %sums = buffer.view %results[%start] : buffer -> view<64xi32>
      %first = view.alloca<workgroup> : view<64xi32>
      %second = view.alloca<workgroup> : view<64xi32>
      %before = view.load %cells[%lane] : view<64xi32> -> i32
      view.store %before, %first[%lane] : i32, view<64xi32>
      %x = low.invoke @spread(%at, %own, %second) : (index, buffer, view<64xi32>) -> (i32)
      %after = view.load %cells[%lane] : view<64xi32> -> i32
      kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel)
      %a = view.load %first[%other] : view<64xi32> -> i32
      %b = view.load %second[%other] : view<64xi32> -> i32
      %c, %d = scalar.duplicate %a, %b : i32, i32
      %ab = scalar.addi %c, %d : i32
      %rest = scalar.addi %x, %after : i32
      %sum = scalar.addi %ab, %rest : i32
      view.store %sum, %sums[%lane] : i32, view<64xi32>
      kernel.return
    }}"""
    data, out = random.integers(0, 1000, 64, np.int32), np.zeros(64, np.int32)
    expected = 2 * data[::-1] + data + 4 * np.arange(64)
    run(device, Program((source, library), "k"), 1, data, out)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("name", "target", "devices"),
    [
        ("ggml_quantize_q8_1_x4_f32", "gfx1151", ("emulator",)),
        ("qwen38_greedy_argmax_f32", "gfx1151", ("emulator", "cpu")),
        ("qwen38_linear_q5k_f16_wmma", "gfx1151", ("emulator",)),
        ("krea2_gemm_i8_256.n512k256", "gfx1151", ("emulator",)),
        ("qwen38_gdn_conv_spans", "gfx1201", ("emulator",)),
        ("qwen38_gdn_recurrent_decode", "gfx942", ("emulator",)),
    ],
)
def test_upstreams_instructions_for_a_kernel_of_the_corpus(name, target, devices):
    """`scripts/check differential --low` does this for every kernel."""
    outcome = check(corpus.kernels()[name], devices, target, is_low=True)
    assert not outcome.skipped and not outcome.failures, outcome
