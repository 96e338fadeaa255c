"""HIP as people write it: against Clang for the GPU and for the host, and against NumPy."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import Kernel, Program, run
from loomtest.tools import LLVM, execute, tool

SOURCES = Path(__file__).parent / "sources"
FOR_DEVICE = ["-x", "hip", "-nogpulib", "-nogpuinc", "--offload-device-only"]


def idiom(root):
    return Program.of(SOURCES / "idioms.cu", root)


@pytest.mark.parametrize(
    "target", ["gfx1151", "gfx1151:wave64", "gfx1201", "gfx1201:wave64", "gfx942"]
)
@pytest.mark.parametrize("root", ["words", "lanes", "products"])
def test_builtins_as_clang_compiles_them(random, tmp_path, target, root):
    source, theirs = SOURCES / "builtins.hip", tmp_path / "clang.hsaco"
    processor, _, wave64 = target.partition(":")
    flags = ["-O1", f"--offload-arch={processor}", "--no-gpu-bundle-output"]
    if wave64:
        flags += ["-mwavefrontsize64", "-D__AMDGCN_WAVEFRONT_SIZE__=64"]
    execute(LLVM / "clang++", *FOR_DEVICE, *flags, source, "-o", theirs)
    words, expected = random.integers(0, 1 << 32, 3 * 64 * 16, np.uint32), np.zeros(8192, np.uint32)
    lanes = 64 if wave64 or target == "gfx942" else 32
    Kernel(theirs.read_bytes(), root).launch(1, words, expected)
    assert expected.any()
    for device in ("cpu", "emulator"):
        out = np.zeros_like(expected)
        run(device, Program.of(source, root), 1, words, out, target=target)
        assert_array_equal(out.reshape(-1, lanes), expected.reshape(-1, lanes), device)


@pytest.mark.parametrize(
    ("target", "name"),
    [
        *[("gfx90a", it) for it in ("i32_16x16x16i8", "i32_32x32x8i8")],
        *[("gfx942", it) for it in ("f32_16x16x8_xf32", "f32_32x32x4_xf32")],
        *[("gfx950", it) for it in ("f32_16x16x32_f16", "f32_32x32x16_f16", "i32_16x16x64_i8")],
        *[("gfx950", it) for it in ("f32_16x16x32_bf16", "f32_32x32x16_bf16", "i32_32x32x32_i8")],
    ],
)
def test_the_mfma_that_the_emulator_lacks_against_numpy(random, tmp_path, target, name):
    side, depth, factor = re.fullmatch(r".32_(\d+)x\d+x(\d+)_?(\w+)", name).groups()
    side, depth, total = int(side), int(depth), "int" if factor == "i8" else "float"
    groups, sums = 64 // side, side * side // 64
    a, b = random.integers(-100, 100, (2, side, depth)).astype(np.float32)
    c = random.integers(-100, 100, (side, side)).astype(f"{total}32")
    stored = {
        "i8": lambda it: it.astype(np.int8),
        "f16": lambda it: it.astype(np.float16),
        "bf16": lambda it: (it.view(np.uint32) >> 16).astype(np.uint16),
        # The instruction does not see these bits.
        "xf32": lambda it: it.view(np.uint32) | 0x1FFF,
    }[factor]

    def factors(matrix):
        return stored(matrix.reshape(side, groups, -1).transpose(1, 0, 2).copy())

    def sums_of(matrix):
        return matrix.reshape(-1, groups, 4, side).transpose(1, 3, 0, 2).copy()

    (source := tmp_path / "k.cu").write_text(f"""
        using Factor = int __attribute__((ext_vector_type({factors(a).nbytes // 256})));
        using Sums = {total} __attribute__((ext_vector_type({sums})));
        __global__ [[loom::workgroup_size(64), loom::workgroup_count(1)]]
        void k(Factor *a, Factor *b, Sums *c) {{
          unsigned lane = threadIdx.x;
          c[lane] = __builtin_amdgcn_mfma_{name}(a[lane], b[lane], c[lane], 0, 0, 0);
        }}""")
    execute(tool("loom-compile"), source, f"--target={target}", f"--output={tmp_path}/k.hsaco")
    for device in ("cpu", "emulator") if target == "gfx942" else ("cpu",):
        out = sums_of(c)
        run(device, Program.of(source, "k"), 1, factors(a), factors(b), out, target=target)
        assert_array_equal(out, sums_of(a @ b.T + c))


@pytest.mark.parametrize("target", ["gfx90a", "gfx1151", "gfx1250", "gfx10-3-generic"])
def test_processor_macros_are_those_of_clang(tmp_path, target):
    source = tmp_path / "macros.hip"
    source.write_text("")
    dump = execute(LLVM / "clang++", *FOR_DEVICE, f"--offload-arch={target}", "-dM", "-E", source)
    names = r"__(?:gfx\w+|GFX\w+|AMD\w*|amdgcn\w+|HIP|HIPCC|HIP_DEVICE_COMPILE)__"
    macros = re.findall(rf"#define ({names}) (.*)", dump)
    assert len(macros) >= 11
    equal = "static_assert(__builtin_strcmp(TEXT({}), QUOTE({})) == 0);\n"
    checks = "".join(equal.format(*it) for it in macros)
    source.write_text(f"#define QUOTE(it) #it\n#define TEXT(it) QUOTE(it)\n{checks}")
    execute(tool("loom-import-cxx"), source, f"--target={target}")


def test_overflows_and_quiet_comparisons(device, on_host):
    edges = [0, 1, -1, 127, -128, 3 << 30, 2**31 - 1, -(2**31), 2**32 - 1, 2**32, 3037000500]
    edges += [2**63 - 1, -(2**63)]
    values = np.array([len(edges), *edges], np.int64)
    out, expected = (np.zeros((len(edges) ** 2, 40), np.int64) for _ in range(2))
    on_host(SOURCES / "limits.cpp", "limits", values, expected)
    run(device, Program.of(SOURCES / "limits.cpp", "limits"), 1, values, out)
    assert_array_equal(out, expected)


def test_records_as_arguments_and_pointers_to_functions(device, random):
    bias, out, x = (
        random.integers(-99, 99, 32, np.int32),
        np.zeros((4, 32), np.int32),
        np.arange(32),
    )
    run(device, idiom("arguments"), 1, out, 1, 2, 3, bias, bias, 1, 3, -4)
    extremes = np.maximum(np.maximum(x, 7), 20 - x) + 100 * np.minimum(x, 9)
    assert_array_equal(
        out, [2 * x - 795 - x * x, [1321] * 32, bias * np.tile([3, -4], 16), extremes]
    )


def test_a_wave_runs_in_step(device, random):
    x = np.append(random.integers(-999, 999, 64), [3, 16]).astype(np.int32)
    waves = x[:64].reshape(2, 32)[:, ::-1] + 3
    run(device, idiom("in_step"), 1, x)
    assert_array_equal(x[:64].reshape(2, 32), waves.sum(1, keepdims=True) - waves)


def test_pairs_of_halves(device, random):
    pairs = random.standard_normal((2, 32, 2)).astype(np.float16)
    out, wide = np.zeros((19, 32, 2), np.float16), np.zeros((32, 2), np.float32)
    run(device, idiom("halves"), 1, pairs, out, wide)
    a, b = pairs.astype(np.float64)
    expected = [np.exp(a), 2**a, 10**a, np.log(abs(a)), np.log2(abs(a)), abs(a) ** 0.5, 1 / a]
    expected += [np.sin(a), np.cos(a), np.floor(a), np.rint(a), -a, a / b, np.maximum(a, b), a > b]
    expected += [np.stack([a[:, 0], b[:, 0]], 1), a[:, ::-1], a[np.arange(32) ^ 1]]
    expected += [(a < b).all(1, keepdims=True).repeat(2, 1)]
    assert_allclose(out, expected, 2e-3, 1e-6)
    assert_allclose(wide, a * a - a, 0.02, 0.01)


def test_halves_that_saturate_or_may_be_nan(device, random):
    pairs = random.standard_normal((2, 32, 2)).astype(np.float16)
    pairs[0, :3, 0], pairs[1, 1:4, 0] = [np.nan, np.nan, 1], [np.nan, 1, np.nan]
    pairs[0, 4], out = [np.inf, -np.inf], np.zeros((13, 32, 2), np.float16)
    run(device, idiom("edges"), 1, pairs, out)
    a, b = pairs.astype(np.float64)
    expected = [it.clip(0, 1) for it in (a + b, a - b, a * b, a * b + 0.25)]
    expected += [
        ~((a < b) | (a > b)),
        a != b,
        ~(a >= b),
        ~(a > b),
        ~(a <= b),
        ~(a < b),
        np.isinf(a),
    ]
    expected += [np.stack([np.maximum(a, b)[:, 0], np.minimum(a, b)[:, 0]], 1), b[::-1]]
    assert_array_equal(out, np.array(expected).astype(np.float16))


def test_addresses_as_numbers_and_in_memory(device):
    data, table = np.zeros(64, np.float32), np.zeros((32, 4), np.int64)
    run(device, idiom("addresses"), 1, data, table)
    pointers, nulls, numbers, misalignments = table.T
    assert pointers[0] != 0
    assert_array_equal(pointers - pointers[0], -4 * np.arange(32))
    assert_array_equal(nulls, np.where(np.arange(32) % 2, pointers, 0))
    assert_array_equal(numbers, pointers)
    assert_array_equal(misalignments, np.arange(32) * 2 % 16 + 100 * (np.arange(32) % 4 * 4))


def test_packed_words(device, random):
    words, out = random.integers(0, 1 << 32, (3, 32), np.uint32), np.zeros((5, 32), np.uint32)
    words[2, :24] = np.repeat([2**31 - 9, 2**31 + 9, 2**32 - 9], 8)
    run(device, idiom("words"), 1, words, out)

    def saturated(part, whole):
        a, b = words[:2].view(part).reshape(2, 32, -1).astype(np.int64)
        limits = np.iinfo(whole)
        return np.clip((a * b).sum(1) + words[2].view(whole), limits.min, limits.max)

    picks = words[2, :, None] >> np.arange(0, 16, 4) & 7
    picked = np.take_along_axis(words[:2].T.copy().view(np.uint8), picks, 1).view(np.uint32)
    a, b = (words[:2].view(np.int32) << 8 >> 8).astype(np.int64)
    dots = [saturated("i1", "i4"), saturated("u1", "u4"), saturated("i2", "i4")]
    assert_array_equal(out, np.array([picked.ravel(), a * b, *dots]).astype(np.uint32))
