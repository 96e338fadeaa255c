"""Values that random data seldom meets, what the emulator must refuse, and the bench itself."""

import numpy as np
import pytest

from hsaco_emu import CodeObject, Fault, Unsupported
from loomtest.instructions import STOPPING, untested
from loomtest.instructions.bench import Bench, Case
from loomtest.instructions.encodings import vector_cases
from loomtest.instructions.values import Row

BENCHES = {"gfx1151": Bench("gfx1151", 32), "gfx1201": Bench("gfx1201", 32)}
BENCHES["gfx942"] = Bench("gfx942", 64)
RDNA, ALL = "gfx1151 gfx1201", " ".join(BENCHES)
ONE, NAN, SIGNALLING = 0x3F800000, 0x7FC00000, 0x7F800001
#: 1 + 2^-11, which is halfway between two halves, and 2^-30.
TIE, TINY = 0x3F801000, 0x30800000
IN_LDS = "ds_write_b32 v17, v1; {} v17, v2; ds_read_b32 v0, v17"

#: The processors, the code, v0 and the registers after it, and then v0 and so on afterwards.
VALUES = [
    (RDNA, "v_swap_b16 v0.h, v1.l", [0x11112222, 0x33334444], [0x44442222, 0x33331111]),
    # A signalling NaN becomes a quiet one with its payload. Before gfx12 it wins an extremum.
    ("gfx1151 gfx942", "v_max_f32 v0, v0, v1", [SIGNALLING, ONE], [NAN + 1]),
    ("gfx1201", "v_max_num_f32 v0, v0, v1", [SIGNALLING, ONE], [ONE]),
    (ALL, "v_mul_f32 v0, 1.0, v0", [SIGNALLING + 6], [NAN + 7]),
    (ALL, "s_mov_b32 s24, 0xfc01; v_cvt_f32_f16 v0, s24", [0], [0xFFC02000]),
    (ALL, "v_cmp_class_f32 {vcc}, v0, v1; v_cndmask_b32 v0, 0, 1, {vcc}", [SIGNALLING, 1], [1]),
    (ALL, "v_cmp_class_f32 {vcc}, v0, v1; v_cndmask_b32 v0, 0, 1, {vcc}", [SIGNALLING, 2], [0]),
    (ALL, "v_add_f32 v0, v0, v0 clamp", [NAN], [0]),
    # The first rounding makes a tie, and the second goes to the even neighbour.
    (ALL, "v_fma_mixlo_f16 v0, v1, 1.0, v2", [0x55555555, TIE, TINY], [0x55553C00]),
    # (1 + 2^-23)^2 - (1 + 2^-22) is 2^-46, if the product is not rounded.
    (ALL, "v_fma_mix_f32 v0, v0, v0, -v1", [ONE + 1, ONE + 2], [0x28800000]),
    (ALL, "v_exp_f32 v0, v0", [0xC3020000], [0]),
    (ALL, "v_log_f32 v0, v0", [1], [0xFF800000]),
    (ALL, "v_rcp_f32 v0, v0; v_rcp_f32 v1, v1", [0x00400000, 0xFF000000], [0x7F800000, 1 << 31]),
    (ALL, "v_rsq_f32 v0, v0; v_sqrt_f32 v1, v1", [1, 1], [0x7F800000, 0]),
    (ALL, "v_fract_f32 v0, -v0", [TINY], [ONE - 1]),
    (RDNA, "v_ldexp_f16 v0.l, v0.l, v1.l", [0x3C00, 0x0001FFFF], [0x3800]),
    (ALL, "v_cvt_pk_i16_i32 v0, v0, v1", [70000, 2**32 - 70000], [0x80007FFF]),
    (ALL, "v_cvt_pk_u16_u32 v0, v0, v1", [70000, 5], [0x0005FFFF]),
    (RDNA, "v_sat_pk_u8_i16 v0.l, v1", [0, 0x0100FFFF], [0xFF00]),
    (ALL, IN_LDS.format("ds_min_f32"), [0, NAN, ONE], [ONE]),
    (ALL, IN_LDS.format("ds_max_f32"), [0, 1 << 31, 0], [0]),
    (ALL, "v_mov_b32 v0, 0.15915494", [0], [0x3E22F983]),
    (ALL, "v_add_f64 v[0:1], 0.15915494309189532, 0", [0, 0], [0x6DC9C882, 0x3FC45F30]),
    ("gfx942", "v_add_f16 v0, 0.15915494, v0", [0], [0x3118]),
    ("gfx942", "v_mad_u16 v0, v1, v1, v1", [0x55555555, 3], [0x5555000C]),
    ("gfx942", "v_mad_legacy_u16 v0, v1, v1, v1", [0x55555555, 3], [0x0000000C]),
    ("gfx942", "v_add_u16_e64 v0, v1, v1", [0x55555555, 3], [0x00000006]),
    (RDNA, "s_cvt_pk_rtz_f16_f32 s24, 1.0, 2.0; v_mov_b32 v0, s24", [0], [0x40003C00]),
    ("gfx1201", "v_cvt_pk_f32_bf8_e32 v[0:1], v2.h", [0, 0, 0x403C0000], [ONE, 0x40000000]),
]
REFUSED = [
    ("gfx1151", "v_add_f32 v0, v0, v0 mul:2", "output modifiers"),
    ("gfx1151", "s_denorm_mode 0", "pseudocode"),
    ("gfx1151", "s_round_mode 1", "pseudocode"),
    ("gfx942", "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0", "pseudocode"),
    ("gfx1151", "s_sendmsg sendmsg(MSG_INTERRUPT)", "pseudocode"),
    ("gfx1151", "ds_add_u32 v17, v0 gds", "field `gds`"),
    ("gfx942", "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], v[0:3] blgp:1", "field `blgp`"),
    ("gfx942", "v_mad_legacy_f16 v0, v0, v0, v0", "pseudocode|legacy"),
    (
        "gfx1201",
        "v_wmma_f32_16x16x16_f16 v[0:7], v[24:27], v[28:31], 0 neg_lo:[1,0,0]",
        "modifiers",
    ),
    ("gfx1151", "v_dot2_f32_f16 v0, v1, v2, v3 op_sel:[0,0,1]", "modifiers"),
]


def assembled(processor, text):
    bench = BENCHES[processor]
    [(_, code)] = bench.assemble([[Case(text.format(vcc=bench.vcc), lambda *_: None)]])
    return code


def run(processor, text, random, registers=()):
    bench = BENCHES[processor]
    state = bench.state(random, 1)
    state["exec"], state["v"][..., : len(registers)] = (1 << bench.wave) - 1, registers
    bench.run(assembled(processor, text), state)
    return state["v"][0, 3].tolist()


@pytest.mark.parametrize(("processors", "text", "before", "after"), VALUES)
def test_value(processors, text, before, after, random):
    for processor in processors.split():
        assert run(processor, text, random, before)[: len(after)] == after, processor


@pytest.mark.parametrize(("processor", "text", "reason"), REFUSED)
def test_what_is_not_modelled_is_refused(processor, text, reason, random):
    with pytest.raises(Unsupported, match=reason):
        run(processor, text, random)


@pytest.mark.parametrize("setting", ["float_denorm_mode_16_64 0", "fp16_overflow 1"])
def test_another_float_mode_is_refused(setting, random):
    bench = Bench("gfx1151", 32, f".amdhsa_{setting}")
    with pytest.raises(Unsupported, match="not modelled"):
        bench.run(b"", bench.state(random, 1))


@pytest.mark.parametrize("form", sorted(STOPPING))
def test_an_instruction_without_a_case_stops_the_launch(form, random):
    name = form.split()[0]
    operands = {
        "s_trap": "2",
        "s_sethalt": "5",
        "s_sendmsg_rtn_b32": "s8, sendmsg(MSG_RTN_GET_REALTIME)",
    }
    with pytest.raises((Fault, Unsupported), match=name):
        run("gfx1151", f"{name} {operands.get(name, '')}", random)


def test_the_bench_notices_a_wrong_result_and_a_stray_write(random):
    bench = BENCHES["gfx1151"]
    wrong = Row("v_min_f32", "f32 <- f32 f32", np.minimum)
    stray = [Case("v_swap_b16 v0.l, v1.h", lambda *_: None)]
    for case, code in bench.assemble([*vector_cases(wrong, bench, random)][:1] + [stray]):
        with pytest.raises(AssertionError, match="must be"):
            bench.check(case, code, random)


def test_an_instruction_without_a_case_is_reported():
    hsaco = BENCHES["gfx1151"].linked(assembled("gfx1151", "v_lerp_u8 v0, v1, v2, v3"))
    assert untested(CodeObject(hsaco)) == {"v_lerp_u8 VOP3"}
