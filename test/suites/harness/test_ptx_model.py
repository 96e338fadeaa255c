"""The model of PTX computes what NVIDIA's manual says, and refuses what it does not model."""

import numpy as np
import pytest

from loomtest import ptx
from loomtest.tools import assemble

#: The code finds its operands in %rs1, %r1 and %rd1 and so on, and its row's address in %rd9.
MODULE = """.version 8.0
.target sm_90
.address_size 64
.extern .shared .align 16 .b8 first[];
.extern .shared .align 16 .b8 second[];
.visible .entry test(.param .u64 .ptr .align 8 data)
.maxntid 32, 1, 1
{{
.reg .pred %p<3>; .reg .b16 %rs<4>; .reg .b32 %r<6>; .reg .b64 %rd<10>;
.shared .align 4 .b8 tile[64];
ld.param.b64 %rd9, [data]; mov.u32 %r5, %tid.x; mad.wide.u32 %rd9, %r5, 32, %rd9;
{loads}
{code}
st.global.b{bits} [%rd9], {result};
ret;
}}
"""
LOADS = "".join(
    f"ld.global.b{bits} {name}{at}, [%rd9+{8 * at}];"
    for bits, name in [(16, "%rs"), (32, "%r"), (64, "%rd")]
    for at in (1, 2, 3)
)
ONE, NAN = 0x3F800000, 0x7FC00001
IN_SHARED = (
    "st.shared.b32 [tile], 0; atom.shared.add.f32 %r0, [tile], %r1; ld.shared.b32 %r0, [tile];"
)

#: The code, its operands, and what it leaves in register 0 of the width that it names last.
VALUES = [
    ("add.rn.bf16 %rs0, %rs1, %rs2;", [0x3F80, 0x4000], 0x4040),
    ("fma.rn.bf16x2 %r0, %r1, %r1, %r2;", [0x4000C040, 0x3F803F80], 0x40A04120),
    ("max.bf16 %rs0, %rs1, %rs2;", [0xBF80, 0x3F00], 0x3F00),
    ("setp.lt.bf16 %p1, %rs1, %rs2; selp.b32 %r0, 1, 0, %p1;", [0xC000, 0xBF80], 1),
    ("fma.rn.relu.f16 %rs0, %rs1, %rs2, %rs2;", [0xC000, 0x3C00], 0),
    ("min.s16x2 %r0, %r1, %r2;", [0x0001FFFF, 0x80000001], 0x8000FFFF),
    ("max.NaN.f32 %r0, %r1, %r2;", [ONE, NAN], 0x7FFFFFFF),
    ("min.f32 %r0, %r1, %r2;", [0, 1 << 31], 1 << 31),
    # Each is just above a tie, which a first rounding to `f32` would make it.
    ("cvt.rn.bf16.f64 %rs0, %rd1;", [0x3FF0100000000001], 0x3F81),
    ("cvt.rn.bf16.s64 %rs0, %rd1;", [2**62 + 2**54 + 1], 0x5E81),
    ("cvt.rn.f16x2.f32 %r0, %r1, %r2;", [ONE, 0], 0x3C000000),
    ("cvt.rzi.s32.f32 %r0, %r1;", [NAN], 0),
    ("cvt.rzi.s32.f64 %r0, %rd1;", [2**63 - 1], 1 << 31),
    ("cvt.rzi.u64.f32 %rd0, %r1;", [NAN], 1 << 63),
    ("cvt.rzi.s64.f32 %rd0, %r1;", [0x7F000000], 2**63 - 1),
    ("add.cc.u32 %r0, %r1, %r2; addc.u32 %r0, %r0, 4;", [2**32 - 1, 2], 6),
    ("sub.cc.u64 %rd0, %rd1, %rd2; subc.u64 %rd0, %rd3, 4;", [1, 2, 10], 5),
    ("mul.hi.s64 %rd0, %rd1, %rd2;", [2**64 - 3, 2**62], 2**64 - 1),
    ("bfe.s32 %r0, %r1, 28, 8;", [0x90000000], 0xFFFFFFF9),
    (
        "setp.eq.b32 %p1, %r1, 0; mov.b32 %r0, 1; @%p1 mov.b32 %r0, 2; @!%p1 not.b32 %r0, %r0;",
        [0],
        2,
    ),
    (
        "$table: .branchtargets $a, $b; mov.b32 %r0, 1; brx.idx %r1, $table;"
        "$a: mov.b32 %r0, 2; $b: add.s32 %r0, %r0, 10;",
        [1],
        11,
    ),
    ("shfl.sync.up.b32 %r0, %r5, 2, 0, -1;", [], 29),
    ("shfl.sync.idx.b32 %r0, %r5, 2, 0x181F, -1;", [], 26),
    # Only global memory flushes a subnormal sum.
    ("atom.global.add.f32 %r0, [%rd9+16], %r1; ld.global.b32 %r0, [%rd9+16];", [1, 0], 0),
    (IN_SHARED, [1], 32),
    ("atom.global.add.noftz.bf16 %rs0, [%rd9+8], %rs1; ld.b16 %rs0, [%rd9+8];", [0x3F80], 0x4000),
    ("st.shared.b32 [tile], 5; atom.shared.add.u32 %r0, [tile], %r5;", [], 5 + 30 * 31 // 2),
    ("st.shared.b32 [first+4], 7; ld.shared.b32 %r0, [second+4];", [], 7),
    ("st.global.b32 [%rd9+8], 7; ld.global.nc.b32 %r0, [%rd9+8];", [3], 3),
]
REFUSED = [
    "add.rz.f32 %r0, %r1, %r2;",
    "add.sat.s32 %r0, %r1, %r2;",
    "mad.rn.f32 %r0, %r1, %r2, %r3;",
    "rcp.rz.f32 %r0, %r1;",
    "prmt.b32.f4e %r0, %r1, %r2, %r3;",
    "setp.lt.s32 %p1|%p2, %r1, %r2; mov.b32 %r0, 0;",
    "mov.u32 %r0, %warpid;",
    "atom.global.inc.u32 %r0, [%rd9], 5;",
    "shfl.sync.idx.b32 %r0|%p1, %r1, 0, 31, -1;",
    "bar.sync 1, 32; mov.b32 %r0, 0;",
    "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%r0, %r4}, {%r1, %r1, %r1, %r1},"
    "{%r2, %r2}, {%r3, %r3}; mov.b32 %r0, 0;",
]
FAULTS = [
    ("ld.shared.v2.b32 {%r0, %r1}, [tile];", "misaligned"),
    ("mov.u64 %rd1, tile; ld.b32 %r0, [%rd1];", "not a generic one"),
    ("cvta.shared.u64 %rd1, tile; ld.shared.b32 %r0, [%rd1];", "not a shared one"),
    ("ld.shared.b32 %r0, [tile+-4];", "out of bounds"),
    (
        "setp.lt.u32 %p1, %r5, 7; @%p1 bra $b; bar.sync 0; ret; $b: bar.sync 0; mov.b32 %r0, 0;",
        "part of a warp",
    ),
]


def module(code):
    widths = {"%rs0": 16, "%r0": 32, "%rd0": 64}
    result = max(widths, key=code.rfind)
    return MODULE.format(loads=LOADS, code=code, result=result, bits=widths[result])


def run(code, operands=(), threads=32):
    """The result of the last thread."""
    rows = np.zeros((threads, 4), np.uint64)
    rows[:, 1 : 1 + len(operands)] = np.array(operands, np.uint64)
    ptx.launch(ptx.parse(module(code)), (1, 1, 1), (threads, 1, 1), [ptx.Pointer(rows)], 16)
    return int(rows[-1, 0])


@pytest.mark.parametrize(("code", "operands", "expected"), VALUES)
def test_value(code, operands, expected):
    assemble(module(code))
    assert hex(run(code, operands)) == hex(expected)


@pytest.mark.parametrize("code", REFUSED)
def test_valid_code_that_is_not_modelled_is_refused(code):
    assemble(module(code))
    with pytest.raises(NotImplementedError):
        run(code)


@pytest.mark.parametrize(("code", "message"), FAULTS)
def test_undefined_behaviour_is_a_fault(code, message):
    with pytest.raises(ptx.Fault, match=message):
        run(code)


def test_a_workgroup_above_the_limit_is_a_fault():
    with pytest.raises(ptx.Fault, match="allows 32 threads"):
        run("mov.b32 %r0, 0;", threads=64)
