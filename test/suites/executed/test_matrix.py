"""Tiled matrix products of our own on WMMA and MFMA, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import Program, run
from loomtest.formats import from_bf16, to_bf16

pytestmark = pytest.mark.ptx

# Several tiles, each of one wave, and several steps along k. B is stored as [n][k].
M, N, K = 64, 96, 64
CONFIGURATIONS = [
    ("gfx1151", 32),
    ("gfx1151", 64),
    ("gfx1201", 32),
    ("gfx1201", 64),
    ("gfx942", 64),
]

PRODUCT = """
amdgpu.target<{target}> @target {{subgroup_size = {wave}}}

kernel.def target(@target) @product() {{
  %one = index.constant 1 : index
  %across = index.constant {across} : index
  %down = index.constant {down} : index
  %lanes = index.constant {wave} : index
  kernel.launch.config workgroups(%across, %down, %one) workgroup_size(%lanes, %one, %one) : index
}} launch(%a: buffer, %b: buffer, %c: buffer) {{
  %origin = index.constant 0 : offset
  %zero = index.constant 0 : index
  %side = index.constant {side} : index
  %depth = index.constant {depth} : index
  %end = index.constant 64 : index
  %x = kernel.workgroup.id<x> : index
  %y = kernel.workgroup.id<y> : index
  %column = index.mul %x, %side : index
  %row = index.mul %y, %side : index
  %sums = buffer.view %c[%origin] : buffer -> view<64x96x{result}>
  %first = vector.fragment.load<init> %sums[%row, %column] shape [%side, %side]
    : view<64x96x{result}> -> {sum}
  %last = scf.for %k = [%zero to %end step %depth](%sum = %first : {sum}) -> ({sum}) {{
    {factors}
    %next = vector.mma %lhs, %rhs, %sum : {factor}, {factor}, {sum}
    scf.yield %next : {sum}
  }}
  vector.fragment.store<result> %last, %sums[%row, %column] shape [%side, %side]
    : {sum}, view<64x96x{result}>
  kernel.return
}}
"""
LOADED_FACTORS = """
    %transposed = encoding.layout.strided [1, 64] : encoding<layout>
    %left = buffer.view %a[%origin] : buffer -> view<64x64x{type}>
    %right = buffer.view %b[%origin] : buffer -> view<64x96x{type}, %transposed>
    %lhs = vector.fragment.load<lhs> %left[%row, %k] shape [%side, %depth]
      : view<64x64x{type}> -> {factor}
    %rhs = vector.fragment.load<rhs> %right[%k, %column] shape [%depth, %side]
      : view<64x96x{type}, %transposed> -> {factor}
"""
# As real programs do for integers, each lane loads its own share: this relies on the lane layout.
PACKED_FACTORS = """
    %lane = kernel.subgroup.lane.id : index
    %line = index.rem %lane, %side : index
    %group = index.div %lane, %side : index
    %group_words = index.constant {group_words} : index
    %per_word = index.constant {per_word} : index
    %first_word = index.div %k, %per_word : index
    %word = index.madd %group, %group_words, %first_word : index
    %m = index.add %row, %line : index
    %n = index.add %column, %line : index
    %left = buffer.view %a[%origin] : buffer -> view<64x{words}xi32>
    %right = buffer.view %b[%origin] : buffer -> view<96x{words}xi32>
    %left_words = vector.load %left[%m, %word] : view<64x{words}xi32> -> {factor}
    %right_words = vector.load %right[%n, %word] : view<96x{words}xi32> -> {factor}
    %left_schema = encoding.define #encoding.operand<element_format={left}, {payload}>
      : encoding<schema>
    %right_schema = encoding.define #encoding.operand<element_format={right}, {payload}>
      : encoding<schema>
    %lhs = vector.fragment<lhs> %left_words shape [%side, %depth]
      using {{schema = %left_schema : encoding<schema>}} : {factor}
    %rhs = vector.fragment<rhs> %right_words shape [%depth, %side]
      using {{schema = %right_schema : encoding<schema>}} : {factor}
"""


def share(target, wave, depth, side=16):
    """The elements of a factor in one lane. Only gfx11 repeats them across the wave."""
    return depth if target.startswith("gfx11") else side * depth // wave


def multiply(device, a, b, c, side=16, **fields):
    fields.setdefault("sum", f"vector<{side * side // fields['wave']}x{fields['result']}>")
    text = PRODUCT.format(side=side, across=N // side, down=M // side, **fields)
    run(
        device,
        Program.of(text, "product"),
        (N // side, M // side, 1),
        a,
        b,
        c,
        target=fields["target"],
    )


def float_fields(target, wave, type, depth=16, side=16):
    factor = f"vector<{share(target, wave, depth, side)}x{type}>"
    factors = LOADED_FACTORS.format(type=type, factor=factor)
    shape = {"depth": depth, "side": side}
    return {"target": target, "wave": wave, "factor": factor, "factors": factors, **shape}


@pytest.mark.parametrize("type", ["f16", "bf16"])
@pytest.mark.parametrize(("target", "wave"), CONFIGURATIONS)
def test_float_product(device, random, target, wave, type):
    narrow, widen = {"f16": (np.float16, np.float32), "bf16": (to_bf16, from_bf16)}[type]
    a, b = (narrow(random.standard_normal((lines, K))) for lines in (M, N))
    c = random.standard_normal((M, N), np.float32)
    expected = c + widen(a).astype(np.float64) @ widen(b).T
    multiply(device, a, b, c, result="f32", **float_fields(target, wave, type))
    assert_allclose(c, expected, atol=2e-5)


@pytest.mark.parametrize(
    ("target", "wave", "count"), [("gfx1151", 32, 16), ("gfx1151", 64, 8), ("gfx1201", 32, 8)]
)
def test_product_into_f16(device, random, target, wave, count):
    # Small integers, so that every partial sum is exact in f16.
    a, b, c = (
        random.integers(-5, 6, shape).astype(np.float16) for shape in [(M, K), (N, K), (M, N)]
    )
    expected = c + a.astype(np.float64) @ b.T
    multiply(
        device,
        a,
        b,
        c,
        result="f16",
        sum=f"vector<{count}xf16>",
        **float_fields(target, wave, "f16"),
    )
    assert_array_equal(c, expected)


@pytest.mark.parametrize(
    ("type", "side", "depth"), [("f16", 32, 8), ("f32", 16, 4), ("f32", 32, 2)]
)
def test_other_shapes_of_mfma(device, random, type, side, depth):
    a, b = (random.standard_normal((lines, K)).astype(f"float{type[1:]}") for lines in (M, N))
    c = random.standard_normal((M, N), np.float32)
    expected = c + a.astype(np.float64) @ b.T
    multiply(device, a, b, c, result="f32", **float_fields("gfx942", 64, type, depth, side))
    assert_allclose(c, expected, atol=2e-5)


CHAIN = """
amdgpu.target<{target}> @target {{subgroup_size = {wave}}}

kernel.def target(@target) @chain() {{
  %one = index.constant 1 : index
  %lanes = index.constant {wave} : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%lanes, %one, %one) : index
}} launch(%a: buffer, %b: buffer, %c: buffer) {{
  %origin = index.constant 0 : offset
  %n = index.constant 16 : index
  %left = buffer.view %a[%origin] : buffer -> view<16x16xf16>
  %right = buffer.view %b[%origin] : buffer -> view<16x16xf16>
  %out = buffer.view %c[%origin] : buffer -> view<16x16xf32>
  %zeros = vector.constant 0.0 : {sum}
  %start = vector.fragment<init> %zeros shape [%n, %n] : {sum}
  %lhs = vector.fragment.load<lhs> %left[0, 0] shape [%n, %n] : view<16x16xf16> -> {factor}
  %rhs = vector.fragment.load<rhs> %right[0, 0] shape [%n, %n] : view<16x16xf16> -> {factor}
  %first = vector.mma %lhs, %rhs, %start : {factor}, {factor}, {sum}
  %again = vector.fragment.repack<{role}> %first shape [%n, %n] : {sum} -> {factor}
  %second = vector.mma {operands}, %start : {factor}, {factor}, {sum}
  vector.fragment.store<result> %second, %out[0, 0] shape [%n, %n] : {sum}, view<16x16xf32>
  kernel.return
}}
"""


@pytest.mark.parametrize("role", ["lhs", "rhs"])
@pytest.mark.parametrize(("target", "wave"), CONFIGURATIONS)
def test_a_result_becomes_a_factor(device, random, target, wave, role):
    a, b = random.integers(-5, 6, (2, 16, 16))
    c = np.zeros((16, 16), np.float32)
    types = {
        "factor": f"vector<{share(target, wave, 16)}xf16>",
        "sum": f"vector<{256 // wave}xf32>",
    }
    operands = "%again, %rhs" if role == "lhs" else "%lhs, %again"
    text = CHAIN.format(target=target, wave=wave, role=role, operands=operands, **types)
    run(device, Program.of(text, "chain"), 1, np.float16(a), np.float16(b), c, target=target)
    assert_array_equal(c, a @ b @ b if role == "lhs" else a @ a @ b)


def eight_bit_floats(random, type, lines):
    """Values between 1/4 and 4 of either sign, and their bytes."""
    fraction_bits, bias = {"f8E4M3": (3, 7), "f8E5M2": (2, 15)}[type]
    sign, exponent, fraction = (
        random.integers(0, top, (lines, K)) for top in (2, 4, 1 << fraction_bits)
    )
    values = (1 - 2 * sign) * (1 + fraction / (1 << fraction_bits)) * 2.0 ** (exponent - 2)
    return values, (sign << 7 | exponent - 2 + bias << fraction_bits | fraction).astype(np.uint8)


@pytest.mark.parametrize("type", ["f8E4M3", "f8E5M2"])
def test_eight_bit_float_product(device, random, type):
    (a, a_bytes), (b, b_bytes) = (eight_bit_floats(random, type, lines) for lines in (M, N))
    c = np.zeros((M, N), np.float32)
    multiply(device, a_bytes, b_bytes, c, result="f32", **float_fields("gfx1201", 32, type))
    assert_array_equal(c, a @ b.T)


def integers(random, format, lines):
    """Values over the whole range of `i8`, `u8`, `i4` or `u4`, and their packed bytes."""
    width = int(format[1])
    low = -(1 << width - 1) if format[0] == "i" else 0
    values = random.integers(low, low + (1 << width), (lines, K))
    packed = values if width == 8 else values[:, ::2] & 15 | values[:, 1::2] << 4
    return values, packed.astype(np.uint8)


@pytest.mark.parametrize(
    ("target", "wave", "depth", "left", "right"),
    [
        ("gfx1151", 32, 16, "i8", "i8"),
        ("gfx1151", 32, 16, "u8", "i8"),
        ("gfx1151", 64, 16, "i8", "u8"),
        ("gfx1151", 32, 16, "i4", "i4"),
        ("gfx1151", 64, 16, "u4", "i4"),
        ("gfx1201", 32, 16, "i8", "u8"),
        ("gfx1201", 64, 16, "i8", "i8"),
        ("gfx1201", 32, 16, "i4", "u4"),
        ("gfx1201", 32, 32, "i4", "i4"),
        ("gfx942", 64, 32, "i8", "i8"),
    ],
)
def test_integer_product(device, random, target, wave, depth, left, right):
    (a, packed_a), (b, packed_b) = integers(random, left, M), integers(random, right, N)
    c = random.integers(-(10**6), 10**6, (M, N), np.int32)
    expected = c + a @ b.T
    per_word, elements = 32 // int(left[1]), share(target, wave, depth)
    factor = f"vector<{elements // per_word}xi32>"
    factors = PACKED_FACTORS.format(
        factor=factor,
        left=left,
        right=right,
        payload=f"payload_elements={elements}, payload_registers={elements // per_word}",
        per_word=per_word,
        words=K // per_word,
        group_words=elements % depth // per_word,
    )
    fields = {"target": target, "wave": wave, "depth": depth, "factor": factor, "factors": factors}
    multiply(device, packed_a, packed_b, c, result="i32", **fields)
    assert_array_equal(c, expected)


#: A kernel for gfx11 with this subgroup size, on that processor.
RETARGETED = [("gfx1201", 32), ("gfx1201", 64), ("gfx942", 64)]
RETARGETED += [("cpu:gfx1201", 32), ("cpu:gfx942", 64)]


@pytest.mark.parametrize(("processor", "wave"), RETARGETED)
@pytest.mark.parametrize("result", ["f32", "f16"])
@pytest.mark.parametrize("can_tell", [False, True])
def test_a_retargeted_product(random, processor, wave, result, can_tell):
    a, b = (random.integers(-5, 6, (lines, K)).astype(np.float16) for lines in (M, N))
    c = random.integers(-5, 6, (M, N)).astype(f"float{result[1:]}")
    expected = c + a.astype(np.float64) @ b.T
    fields = float_fields("gfx1151", wave, "f16")
    if can_tell:
        fields["factors"] = (
            fields["factors"].replace("%lhs =", "%loaded =")
            + """
          %own = vector.extract %loaded[3] : vector<16xf16> -> f16
          %same = vector.insert %own into %loaded[5] : f16, vector<16xf16>
          %lhs = vector.fragment<lhs> %same shape [%side, %depth] : vector<16xf16>"""
        )
        expected += (a[:, 3::16] - a[:, 5::16]).astype(np.float64) @ b.T[5::16]
    sums = f"vector<{256 // wave * (2 if result == 'f16' else 1)}x{result}>"
    multiply(processor, a, b, c, result=result, sum=sums, **fields)
    assert_array_equal(c, expected)


@pytest.mark.parametrize(
    ("processor", "wave", "left", "right"),
    [
        ("gfx1201", 32, "u8", "i8"),
        ("gfx1201", 32, "i4", "u4"),
        ("gfx1201", 64, "i8", "u8"),
        ("gfx942", 64, "i8", "i8"),
        ("cpu:gfx1201", 32, "i4", "u4"),
        ("cpu:gfx942", 64, "i8", "i8"),
    ],
)
def test_a_retargeted_integer_product(random, processor, wave, left, right):
    test_integer_product(processor, random, "gfx1151", wave, 16, left, right)
