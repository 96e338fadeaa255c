"""The `amdgpu` dialect, raised, against the code of MLIR's own back end on the emulator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import Kernel, stock
from loomtest.workgroup import SHARED, launch, module, normal, rows


def agree(device, target, body, threads, *arrays, tolerance=0.0):
    theirs = [array.copy() for array in arrays]
    Kernel(stock.hsaco(module(body, threads, arrays), target)).launch(1, *theirs)
    assert not all(map(np.array_equal, arrays, theirs))
    launch(device, body, threads, *arrays, target=target)
    for got, wanted in zip(arrays, theirs, strict=True):
        assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


def test_data_parallel_moves_and_swizzles(device, random):
    moves = [
        "quad_perm([2 : i32, 0 : i32, 3 : i32, 3 : i32])",
        "row_shl(3 : i32)",
        "row_shr(5 : i32) {bound_ctrl = true}",
        "row_ror(7 : i32) {row_mask = 5 : i32, bank_mask = 11 : i32}",
        "wave_shl(unit)",
        "wave_shr(unit) {bound_ctrl = true}",
        "wave_ror(unit)",
        "wave_rol(unit)",
        "row_mirror(unit)",
        "row_half_mirror(unit)",
        "row_bcast_15(unit) {row_mask = 10 : i32}",
        "row_bcast_31(unit) {row_mask = 12 : i32}",
    ]
    bodies = [f"%old = arith.negf %v : f32\n%r = amdgpu.dpp %old %v {move} : f32" for move in moves]
    bodies.append("%r = amdgpu.swizzle_bitmode %v 27 2 17 : f32")
    bodies.append("""%is_in = arith.cmpi ult, %t, %c27 : index
      %r = scf.if %is_in -> f32 {
        %old = arith.negf %v : f32
        %moved = amdgpu.dpp %old %v row_shl(2 : i32) : f32
        scf.yield %moved : f32
      } else { scf.yield %v : f32 }""")
    out = np.zeros((len(bodies), 64), np.float32)
    agree(device, "gfx942", rows(*bodies), 64, normal(random, 64), out)


def test_swapped_rows(device, random):
    x, out, lane = normal(random, 64), np.zeros((2, 64), np.float32), np.arange(64)
    body = rows(*(f"%r = amdgpu.permlane_swap %v {row} : f32" for row in [16, 32]))
    launch(device, body, 64, x, out)
    assert_array_equal(out, [x[lane ^ 16], x[lane ^ 32]])


@pytest.mark.parametrize(
    "target,op,factor,total,more",
    [
        ("gfx1151", "wmma 16x16x16", "16xf16", "8xf32", ""),
        ("gfx1151", "wmma 16x16x16", "16xi8", "8xi32", "{unsignedB, clamp}"),
        ("gfx1201", "wmma 16x16x16", "8xf16", "8xf16", ""),
        ("gfx1201", "wmma 16x16x16", "8xi8", "8xi32", "{unsignedA}"),
        ("gfx942", "mfma 16x16x16", "4xf16", "4xf32", "blgp = none"),
        ("gfx942", "mfma 32x32x16", "8xi8", "16xi32", "blgp = none"),
    ],
)
def test_matrix_instructions(device, random, target, op, factor, total, more):
    lanes = 64 if "mfma" in op else 32

    def fragments(vector):
        count, element = vector.split("x")
        dtype = f"{element[0]}{int(element[1:]) // 8}"
        return (normal(random, lanes, int(count)) * (40 if element[0] == "i" else 1)).astype(dtype)

    a, b, c = map(fragments, [factor, factor, total])
    if target == "gfx1151":
        a[16:], b[16:] = a[:16], b[:16]
    body = f"""%a = vector.load %m0[%t, %c0] : $0, vector<{factor}>
      %b = vector.load %m1[%t, %c0] : $1, vector<{factor}>
      %c = vector.load %m2[%t, %c0] : $2, vector<{total}>
      %d = amdgpu.{op} %a * %b + %c {more} : vector<{factor}>, vector<{factor}>, vector<{total}>
      vector.store %d, %m2[%t, %c0] : $2, vector<{total}>"""
    agree(device, target, body, lanes, a, b, c, tolerance=0.02 if "16" in total[-2:] else 1e-5)


def test_a_sum_in_the_high_halves(device, random):
    a, b = (np.tile(normal(random, 16, 16, dtype=np.float16), (2, 1)) for _ in range(2))
    c, lane = normal(random, 32, 16, dtype=np.float16), np.arange(32)[:, None]
    product = a[:16].astype(float) @ b[:16].T.astype(float)
    expected = c[:, 1::2] + product[2 * np.arange(8) + lane // 16, lane % 16]
    body = """%a = vector.load %m0[%t, %c0] : $0, vector<16xf16>
      %b = vector.load %m1[%t, %c0] : $1, vector<16xf16>
      %c = vector.load %m2[%t, %c0] : $2, vector<16xf16>
      %d = amdgpu.wmma 16x16x16 %a * %b + %c {subwordOffset = 1 : i32}
        : vector<16xf16>, vector<16xf16>, vector<16xf16>
      vector.store %d, %m2[%t, %c0] : $2, vector<16xf16>"""
    launch(device, body, 32, a, b, c)
    assert_allclose(c[:, 1::2], expected, atol=0.02)


def test_buffers_end_where_their_memrefs_do(device, random):
    """Each memref is the first 40 elements of an array, and the accesses pass both its ends."""
    x, sums, out = normal(random, 64), normal(random, 64), np.ones((32, 4), np.float32)
    words = random.integers(0, 4, 64, np.int32)
    at = 2 * np.arange(32) - 6
    valid = np.pad(x[:40], 24)
    expected = np.stack([valid[24 + at], valid[25 + at], valid[28 + at], valid[29 + at]], axis=1)
    inside = at[(at >= 0) & (at < 40)]
    added, swapped = sums.copy(), words.copy()
    added[inside] += x[inside]
    added[inside + 1] = x[inside + 1]
    swapped[inside] = np.where(words[inside] == 2, 9, words[inside])
    part, fat = (
        "memref<40xf32, strided<[1]>>",
        "memref<40xf32, strided<[1]>, #amdgpu.address_space<fat_raw_buffer>>",
    )
    body = f"""%at = affine.apply affine_map<(t) -> (2 * t - 6)>(%t)
      %next = affine.apply affine_map<(t) -> (2 * t - 2)>(%t)
      %i = arith.index_cast %at : index to i32
      %x = memref.subview %m0[0] [40] [1] : $0 to {part}
      %sums = memref.subview %m1[0] [40] [1] : $1 to {part}
      %words = memref.subview %m2[0] [40] [1] : $2 to memref<40xi32, strided<[1]>>
      %pair = amdgpu.raw_buffer_load %x[%i] : {part}, i32 -> vector<2xf32>
      %fat = amdgpu.fat_raw_buffer_cast %x resetOffset : {part} to {fat}
      %later = vector.load %fat[%next] : {fat}, vector<2xf32>
      vector.store %pair, %m3[%t, %c0] : $3, vector<2xf32>
      vector.store %later, %m3[%t, %c2] : $3, vector<2xf32>
      %none = amdgpu.raw_buffer_load %x[%w40] : {part}, i32 -> f32
      amdgpu.raw_buffer_store %none -> %sums[%w41] : f32 -> {part}, i32
      %e:2 = vector.to_elements %pair : vector<2xf32>
      amdgpu.raw_buffer_atomic_fadd %e#0 -> %sums[%i] : f32 -> {part}, i32
      amdgpu.raw_buffer_store {{indexOffset = 1 : i32}} %e#1 -> %sums[%i] : f32 -> {part}, i32
      %old = amdgpu.raw_buffer_atomic_cmpswap %w9, %w2 -> %words[%i]
        : i32 -> memref<40xi32, strided<[1]>>, i32"""
    launch(device, body, 32, x, sums, words, out)
    assert_array_equal(out, expected)
    assert_array_equal(sums, added)
    assert_array_equal(words, swapped)


def test_a_gather_to_workgroup_memory(device, random):
    x, out, tile = normal(random, 128), np.zeros((1, 64), np.float32), f"memref<72xf32, {SHARED}>"
    body = rows(f"""%tile = memref.alloc() : {tile}
      %from = affine.apply affine_map<(t) -> (127 - 2 * t)>(%t)
      amdgpu.gather_to_lds %m0[%from], %tile[%c8] : f32, $0, {tile}
      amdgpu.memory_counter_wait load(0)
      amdgpu.lds_barrier
      %mirror = affine.apply affine_map<(t) -> (71 - t)>(%t)
      %r = memref.load %tile[%mirror] : {tile}""")
    launch(device, body, 64, x, out, target="gfx942")
    assert_array_equal(out[0], x[1::2])
