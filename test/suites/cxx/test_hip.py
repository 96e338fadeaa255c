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


@pytest.mark.parametrize("target", ["gfx1151", "gfx1201", "gfx942"])
@pytest.mark.parametrize("root", ["words", "products"])
def test_builtins_as_clang_compiles_them(random, tmp_path, target, root):
    source, theirs = SOURCES / "builtins.hip", tmp_path / "clang.hsaco"
    flags = ["-O1", f"--offload-arch={target}", "--no-gpu-bundle-output"]
    execute(LLVM / "clang++", *FOR_DEVICE, *flags, source, "-o", theirs)
    words, expected = random.integers(0, 1 << 32, 3 * 64 * 16, np.uint32), np.zeros(8192, np.uint32)
    lanes = 64 if target == "gfx942" else 32
    Kernel(theirs.read_bytes(), root).launch(1, words, expected)
    assert expected.any()
    for device in ("cpu", "emulator"):
        out = np.zeros_like(expected)
        run(device, Program.of(source, root), 1, words, out, target=target)
        assert_array_equal(out.reshape(-1, lanes), expected.reshape(-1, lanes), device)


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
