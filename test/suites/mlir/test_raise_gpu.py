"""The `gpu` dialect, and what else only a device has, raised and run against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import Program, run, stock
from loomtest.launching import Host
from loomtest.workgroup import NAMES, SHARED, launch, normal, rows


def test_shuffles_rotations_and_broadcasts(device, random):
    x, out, lane = normal(random, 64), np.zeros((6, 64), np.float32), np.arange(64)
    or_own = "\n%r = arith.select %valid, %s, %v : f32"
    body = rows(
        "%r, %valid = gpu.shuffle xor %v, %w32, %w64 : f32",
        "%s, %valid = gpu.shuffle down %v, %w5, %w48 : f32" + or_own,
        "%s, %valid = gpu.rotate %v, 3, 16 : f32" + or_own,
        "%r = gpu.subgroup_broadcast %v, specific_lane %w41 : f32",
        """%late = arith.cmpi uge, %t, %c7 : index
        %r = scf.if %late -> f32 {
          %first = gpu.subgroup_broadcast %v, first_active_lane : f32
          scf.yield %first : f32
        } else { scf.yield %v : f32 }""",
        "%r = gpu.subgroup_reduce maxnumf %v cluster(size = 4, stride = 16) : (f32) -> f32",
    )
    launch(device, body, 64, x, out)
    expected = [
        x[lane ^ 32],
        x[np.where(lane + 5 < 48, lane + 5, lane)],
        x[np.where(lane < 16, (lane + 3) % 16, lane)],
        x[np.full(64, 41)],
        x[np.minimum(lane, 7)],
        np.tile(x.reshape(4, 16).max(axis=0), 4),
    ]
    assert_array_equal(out, expected)


def test_a_kernel_may_state_its_subgroup_size(device, random):
    x, out = normal(random, 128), np.zeros((1, 128), np.float32)
    body = rows("%r = gpu.subgroup_reduce minimumf %v : (f32) -> f32")
    launch(device, body, 128, x, out, attributes="loom.subgroup_size = 64,")
    assert_array_equal(out[0], x.reshape(2, 64).min(axis=1).repeat(64))


@pytest.mark.parametrize("size", [(1, 1), (35, 1), (12, 7)])
def test_a_reduction_by_a_region_keeps_the_order(device, random, size):
    """Each number is an affine map of 16 bits, and these do not commute."""
    x = random.integers(0, 1 << 31, (2, *size[::-1]), np.int32)
    out = np.zeros_like(x)
    body = """%y = gpu.thread_id y
      scf.for %trip = %c0 to %c2 step %c1 {
        %v = memref.load %m0[%trip, %y, %t] : $0
        %r = gpu.all_reduce %v uniform {
        ^bb0(%first: i32, %second: i32):
          %one = arith.constant 1 : i32
          %half = arith.constant 16 : i32
          %ones = arith.constant 65535 : i32
          %factor = arith.shrui %second, %half : i32
          %odd = arith.ori %factor, %one : i32
          %high = arith.shrui %first, %half : i32
          %top = arith.ori %high, %one : i32
          %product = arith.muli %top, %odd : i32
          %scaled = arith.muli %first, %odd : i32
          %sum = arith.addi %scaled, %second : i32
          %low = arith.andi %sum, %ones : i32
          %up = arith.shli %product, %half : i32
          %both = arith.ori %up, %low : i32
          gpu.yield %both : i32
        } : (i32) -> i32
        memref.store %r, %m1[%trip, %y, %t] : $1
      }"""
    launch(device, body, size, x, out)
    for given, got in zip(x, out.view(np.uint32), strict=True):
        total, *rest = map(int, given.ravel())
        for term in rest:
            odd = term >> 16 | 1
            total = ((total >> 16 | 1) * odd & 0xFFFF) << 16 | (total * odd + term) & 0xFFFF
        assert_array_equal(got, total)


def test_each_kind_of_workgroup_memory(device, random):
    x, out = normal(random, 32), np.zeros((1, 32), np.float32)
    tile, bytes = f"memref<32xf32, {SHARED}>", f"memref<?xi8, {SHARED}>"
    symbols = f"""memref.global "private" @tile : {tile}
      func.func private @tile_at(%i: index) -> f32 {{
        %tile = memref.get_global @tile : {tile}
        %v = memref.load %tile[%i] : {tile}
        return %v : f32
      }}"""
    body = rows(f"""%global = memref.get_global @tile : {tile}
      %fresh = memref.alloc() : {tile}
      %next = affine.apply affine_map<(t) -> ((t + 1) mod 32)>(%t)
      memref.store %v, %global[%t] : {tile}
      gpu.barrier
      %once = func.call @tile_at(%next) : (index) -> f32
      memref.store %once, %fresh[%t] : {tile}
      amdgpu.lds_barrier
      %r = memref.load %fresh[%next] : {tile}""")
    launch(device, body, 32, x, out, symbols=symbols)
    assert_array_equal(out[0], np.roll(x, -2))

    text = f"""gpu.module @m {{
      gpu.func @k(%x: memref<?xf32>) kernel {{
        %c0 = arith.constant 0 : index
        %c16 = arith.constant 16 : index
        %t = gpu.thread_id x
        %n = gpu.block_dim x
        %all = gpu.dynamic_shared_memory : {bytes}
        %floats = memref.view %all[%c16][%n] : {bytes} to memref<?xf32, {SHARED}>
        %v = memref.load %x[%t] : memref<?xf32>
        memref.store %v, %floats[%t] : memref<?xf32, {SHARED}>
        gpu.barrier
        %mirror = affine.apply affine_map<(t)[n] -> (n - 1 - t)>(%t)[%n]
        %r = memref.load %floats[%mirror] : memref<?xf32, {SHARED}>
        memref.store %r, %x[%t] : memref<?xf32>
        gpu.return
      }}
    }}"""
    x = normal(random, 50)
    sizes = {"block_size_x": 50, "block_size_y": 1, "block_size_z": 1, "shared_bytes": 216}
    config, expected = {f"k.{key}": size for key, size in sizes.items()}, x[::-1].copy()
    run(device, Program((stock.raised(text),), "k", config), 1, x, 50)
    assert_array_equal(x, expected)


def test_updates_that_retry_lose_nothing(device, random):
    x = random.uniform(0.5, 1.5, 96).astype(np.float32)
    totals, odd = np.ones(2, np.float32), np.ones(1, np.int32)
    body = """%v = memref.load %m0[%t] : $0
      %0 = memref.atomic_rmw mulf %v, %m1[%c0] : (f32, $1) -> f32
      %1 = memref.generic_atomic_rmw %m1[%c1] : $1 {
      ^bb0(%old: f32):
        %new = math.fma %v, %v, %old : f32
        memref.atomic_yield %new : f32
      }
      %2 = memref.atomic_rmw muli %w3, %m2[%c0] : (i32, $2) -> i32"""
    launch(device, body, 96, x, totals, odd)
    assert_allclose(totals, [x.prod(dtype=float), 1 + np.square(x).sum(dtype=float)], rtol=1e-5)
    assert odd.view(np.uint32)[0] == pow(3, 96, 1 << 32)


@pytest.mark.parametrize("name", ["f16", "f8E4M3FN"])
def test_rounding_modes(device, random, name):
    codes = np.arange(0x7C00 if name == "f16" else 0x7F)
    fraction_bits, bias = (10, 15) if name == "f16" else (3, 7)
    exponent, fraction = codes >> fraction_bits, codes % (1 << fraction_bits) / (1 << fraction_bits)
    sizes = np.ldexp(fraction + (exponent > 0), np.maximum(exponent, 1) - bias)
    numbers = np.concatenate([-sizes[:0:-1], sizes])
    # Between two neighbours, at a quarter, at the tie or at the first.
    at = random.integers(0, len(numbers) - 1, 256)
    below, above, part = numbers[at], numbers[at + 1], random.choice([0, 0.25, 0.5, 0.75], 256)
    x = (below + part * (above - below)).astype(np.float32)
    x[0], out = 1e6, np.zeros((5, 256), np.float32)
    modes = ["to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"]
    back = f": f32 to {name}\n%r = arith.extf %n : {name} to f32"
    launch(device, rows(*(f"%n = arith.truncf %v {mode} {back}" for mode in modes)), 256, x, out)
    up = np.where(part > 0, above, below)
    away = np.where((part > 0.5) | (part == 0.5) & (x > 0), above, below)
    even = np.where((part > 0.5) | (part == 0.5) & ((at - codes[-1]) % 2 == 1), above, below)
    expected = np.array([even, below, up, np.where(x < 0, up, below), away])
    assert_array_equal(out[:, 1:], expected[:, 1:])
    too_large = np.inf if name == "f16" else np.nan
    assert_array_equal(out[[0, 1, 3, 4], 0], [too_large, numbers[-1], numbers[-1], too_large])


def test_a_block_of_two_axes(device, random):
    x, out = normal(random, 6, 8), np.zeros((2, 4, 5), np.float32)
    body = """%v = vector.load %m0[%t, %c2] : $0, vector<3x4xf32>
      vector.store %v, %m1[%t, %c1, %c0] : $1, vector<3x4xf32>"""
    launch(device, body, 2, x, out)
    assert_array_equal(out, np.pad([x[:3, 2:6], x[1:4, 2:6]], [(0, 0), (1, 0), (0, 1)]))


def test_normal_numbers_and_clamps(device):
    tiny = np.finfo(np.float32).smallest_normal
    x = np.array([tiny, -tiny, tiny / 2, 0, 3, -np.inf, np.nan, 3e38], np.float32)
    out = np.zeros((2, 8), np.float32)
    body = rows(
        "%is = math.isnormal %v : f32\n%r = arith.uitofp %is : i1 to f32",
        """%low = arith.constant -1.0 : f32
        %high = arith.constant 4.0 : f32
        %r = math.clampf %v to [%low, %high] : f32""",
    )
    launch(device, body, 8, x, out)
    assert_array_equal(out, [[1, 1, 0, 0, 1, 0, 0, 1], np.clip(x, -1, 4)])


def matrix(shape, element, operand):
    return f'!gpu.mma_matrix<{shape[0]}x{shape[1]}x{element}, "{operand}Op">'


@pytest.mark.parametrize(
    "target,threads,factor,total,shape,has_fragments",
    [
        (None, 64, "f16", "f32", (16, 16, 16), True),
        (None, 64, "f16", "f16", (32, 16, 32), True),
        (None, 64, "ui8", "i32", (16, 32, 16), True),
        (None, 64, "f16", "f32", (32, 8, 16), False),
        (None, 64, "f32", "f32", (16, 16, 8), False),
        ("gfx1201", 64, "si8", "i32", (16, 16, 32), True),
        ("gfx942", 128, "f16", "f32", (16, 16, 16), True),
        # Each half of a subgroup has its own tile.
        ("gfx942", 64, "f16", "f32", (16, 16, 16), False),
    ],
)
def test_subgroup_matrices(device, random, target, threads, factor, total, shape, has_fragments):
    """Each half of the workgroup computes `2 * (C + A^T x B) - C` for its rows, in two steps."""
    m, n, k = shape
    dtypes = {name: np.dtype(dtype) for dtype, name in NAMES.items()}
    scale, stored = 50 if total == "i32" else 1, dtypes[factor.lstrip("su")]
    a, b = ((scale * normal(random, 2 * k, size)).astype(stored) for size in [2 * m, n + 8])
    c = (scale * normal(random, 2 * m, n)).astype(dtypes[total])
    wide = [(x.view(np.uint8) if factor == "ui8" else x).astype(float) for x in [a, b]]
    expected = c + 2 * wide[0].T @ wide[1][:, :n]
    lhs, rhs, acc = (
        matrix((m, k), factor, "A"),
        matrix((k, n), factor, "B"),
        matrix((m, n), total, "C"),
    )
    suffix, two = ("i", "2") if total == "i32" else ("f", "2.0")
    body = f"""%row = affine.apply affine_map<(t) -> (t floordiv {threads // 2} * {m})>(%t)
      %first = gpu.subgroup_mma_load_matrix %m2[%row, %c0]
        {{leadDimension = {n} : index}} : $2 -> {acc}
      %sum = scf.for %k = %c0 to %c{2 * k} step %c{k} iter_args(%s = %first) -> {acc} {{
        %a = gpu.subgroup_mma_load_matrix %m0[%k, %row]
          {{leadDimension = {2 * m} : index, transpose}} : $0 -> {lhs}
        %b = gpu.subgroup_mma_load_matrix %m1[%k, %c0]
          {{leadDimension = {n + 8} : index}} : $1 -> {rhs}
        %d = gpu.subgroup_mma_compute %a, %b, %s {{a_transpose}} : {lhs}, {rhs} -> {acc}
        scf.yield %d : {acc}
      }}
      %two = arith.constant {two} : {total}
      %twos = gpu.subgroup_mma_constant_matrix %two : {acc}
      %twice = gpu.subgroup_mma_elementwise mul{suffix} %sum, %twos : ({acc}, {acc}) -> {acc}
      %r = gpu.subgroup_mma_elementwise sub{suffix} %twice, %first : ({acc}, {acc}) -> {acc}
      gpu.subgroup_mma_store_matrix %r, %m2[%row, %c0]
        {{leadDimension = {n} : index}} : {acc}, $2"""
    loom = launch(device, body, threads, a, b, c, target=target)
    assert_allclose(c, expected, atol=0.1 if total == "f16" else 1e-4)
    assert ("vector.mma" in loom) == has_fragments


@pytest.mark.parametrize("side,target", [(16, None), (8, None), (8, "gfx942")])
def test_each_element_of_a_matrix_is_local_to_one_lane(device, random, side, target):
    x = normal(random, side, side)
    expected, acc = np.square(x).T, matrix((side, side), "f32", "C")
    body = f"""%all = gpu.subgroup_mma_load_matrix %m0[%c0, %c0]
        {{leadDimension = {side} : index}} : $0 -> {acc}
      %r = scf.for %i = %c0 to %c{side * side // 32} step %c1 iter_args(%s = %all) -> {acc} {{
        %v = gpu.subgroup_mma_extract_thread_local %s[%i] : {acc} -> f32
        %square = arith.mulf %v, %v : f32
        %next = gpu.subgroup_mma_insert_thread_local %square, %s[%i] : f32, {acc} -> {acc}
        scf.yield %next : {acc}
      }}
      gpu.subgroup_mma_store_matrix %r, %m0[%c0, %c0]
        {{leadDimension = {side} : index, transpose}} : {acc}, $0"""
    assert ("vector.fragment.load" in launch(device, body, 32, x, target=target)) == (side == 16)
    assert_array_equal(x, expected)


@pytest.mark.parametrize(
    "target,threads,tiles,has_fragments",
    [
        (None, 64, 2, True),
        ("gfx1201", 64, 2, True),
        ("gfx942", 128, 2, True),
        (None, 32, 32, False),
    ],
)
def test_a_contraction_uses_fragments_where_a_subgroup_agrees(
    device, random, target, threads, tiles, has_fragments
):
    """`max(A x B^T + bias, 0)` in f16, where `threads / tiles` invocations share a tile of A."""
    a, b = normal(random, 16 * tiles, 16), normal(random, 32, 16, dtype=np.float16)
    bias, out = normal(random, 32), np.zeros((16 * tiles, 32), np.float16)
    inside = "in_bounds = [true, true]"
    body = f"""%row = affine.apply affine_map<(t) -> (t floordiv {threads // tiles} * 16)>(%t)
      %f = ub.poison : f32
      %h = ub.poison : f16
      %wide = vector.transfer_read %m0[%row, %c0], %f {{{inside}}} : $0, vector<16x16xf32>
      %a = arith.truncf %wide : vector<16x16xf32> to vector<16x16xf16>
      %b = vector.transfer_read %m1[%c0, %c0], %h {{{inside}}} : $1, vector<32x16xf16>
      %bias = vector.transfer_read %m2[%c0], %f
        {{{inside}, permutation_map = affine_map<(n) -> (n, 0)>}} : $2, vector<32x16xf32>
      %d = vector.contract {{
        indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
          affine_map<(m, n, k) -> (n, m)>],
        iterator_types = ["parallel", "parallel", "reduction"]}} %a, %b, %bias
        : vector<16x16xf16>, vector<32x16xf16> into vector<32x16xf32>
      %zero = arith.constant dense<0.0> : vector<32x16xf32>
      %positive = arith.maximumf %d, %zero : vector<32x16xf32>
      %turned = vector.transpose %positive, [1, 0] : vector<32x16xf32> to vector<16x32xf32>
      %r = arith.truncf %turned : vector<16x32xf32> to vector<16x32xf16>
      vector.transfer_write %r, %m3[%row, %c0] {{{inside}}} : vector<16x32xf16>, $3"""
    loom = launch(device, body, threads, a, b, bias, out, target=target)
    product = a.astype(np.float16).astype(float) @ b.T.astype(float)
    assert_allclose(out, np.maximum(product + bias, 0), atol=0.01)
    assert ("vector.mma" in loom) == has_fragments


def test_one_warp_of_a_wider_subgroup_stores_a_matrix(device, random):
    x, out, acc = normal(random, 8, 8), np.zeros((8, 8), np.float32), matrix((8, 8), "f32", "C")
    body = f"""%is_second = arith.cmpi uge, %t, %c32 : index
      scf.if %is_second {{
        %all = gpu.subgroup_mma_load_matrix %m0[%c0, %c0] {{leadDimension = 8 : index}}
          : $0 -> {acc}
        gpu.subgroup_mma_store_matrix %all, %m1[%c0, %c0] {{leadDimension = 8 : index, transpose}}
          : {acc}, $1
      }}"""
    launch(device, body, 64, x, out, target="gfx942")
    assert_array_equal(out, x.T)


def test_a_masked_write_keeps_its_matrices_whole(device, random):
    a, out = normal(random, 16, 16, dtype=np.float16), np.zeros((16, 16), np.float32)
    body = """%h = ub.poison : f16
      %zero = arith.constant dense<0.0> : vector<16x16xf32>
      %a = vector.transfer_read %m0[%c0, %c0], %h : $0, vector<16x16xf16>
      %b = vector.transfer_read %m0[%c0, %c0], %h : $0, vector<16x16xf16>
      %d = vector.contract {
        indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
          affine_map<(m, n, k) -> (m, n)>],
        iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %zero
        : vector<16x16xf16>, vector<16x16xf16> into vector<16x16xf32>
      %mask = vector.constant_mask [3, 2] : vector<16x16xi1>
      vector.mask %mask {
        vector.transfer_write %d, %m1[%c0, %c0] : vector<16x16xf32>, $1
      } : vector<16x16xi1>"""
    launch(device, body, 32, a, out)
    assert_allclose(out, np.pad((a.astype(float) @ a)[:3, :2], [(0, 13), (0, 14)]), atol=1e-5)


def test_constants_that_outlining_passes_as_arguments(device, random, tmp_path):
    text = """func.func @main(%x: memref<64xf32>) {
      %c1 = arith.constant 1 : index
      %c64 = arith.constant 64 : index
      %distance = arith.constant 32 : i32
      %width = arith.constant 64 : i32
      gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1)
          threads(%t, %u, %w) in (%g = %c64, %h = %c1, %i = %c1) {
        %own = memref.alloca(%c64) : memref<?xf32>
        %v = memref.load %x[%t] : memref<64xf32>
        memref.store %v, %own[%t] : memref<?xf32>
        %again = memref.load %own[%t] : memref<?xf32>
        %r, %valid = gpu.shuffle xor %again, %distance, %width : f32
        memref.store %r, %x[%t] : memref<64xf32>
        gpu.terminator
      }
      return
    }"""
    x = normal(random, 64)
    expected = np.roll(x, 32)
    Host(stock.optimize(text, "gpu-kernel-outlining"), tmp_path).call("main", device, [x])
    assert_array_equal(x, expected)


def test_a_vector_parameter_and_a_resource(device):
    text = """gpu.module @m {
      gpu.func @k(%v: vector<2x2xi32>, %x: memref<2x2xi32>) kernel
          attributes {known_block_size = array<i32: 1, 1, 1>} {
        %stored = arith.constant dense_resource<numbers> : vector<2x2xi32>
        %sum = arith.addi %v, %stored : vector<2x2xi32>
        affine.vector_store %sum, %x[0, 0] : memref<2x2xi32>, vector<2x2xi32>
        gpu.return
      }
    }
    {-# dialect_resources: {builtin: {numbers: "0x040000000100000002000000FDFFFFFF04000000"}} #-}"""
    x = np.zeros((2, 2), np.int32)
    run(device, Program.of(stock.raised(text), "k"), 1, 10, 20, 30, 40, x)
    assert_array_equal(x, [[11, 22], [27, 44]])


def test_an_eight_bit_float_overflows_to_a_nan(device):
    x, out = np.array([3, -20, 22, 100], np.float32), np.zeros((1, 4), np.float32)
    body = rows("""%n = arith.truncf %v : f32 to f8E4M3FN
      %square = arith.mulf %n, %n : f8E4M3FN
      %r = arith.extf %square : f8E4M3FN to f32""")
    launch(device, body, 4, x, out)
    assert_array_equal(out[0], [9, 384, np.nan, np.nan])
