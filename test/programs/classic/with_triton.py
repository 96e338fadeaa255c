"""The classic kernels in Triton. Usage: with_triton.py KERNEL TARGET REPEAT OUTPUT

Compiles one with no GPU, writes its HSACO, and prints its LDS size and warm compile time as JSON.
It runs in a Python of its own that has requirements-triton.txt.
"""

import json
import os
import resource
import statistics
import sys
import tempfile
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def saxpy(count, a, x, y):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(y + i, a * tl.load(x + i, i < count) + tl.load(y + i, i < count), i < count)


@triton.jit
def reduction(count, x, sums):
    row = x + tl.program_id(0) * count
    parts = tl.zeros((1024,), tl.float32)
    for start in range(0, count, 1024):
        i = start + tl.arange(0, 1024)
        parts += tl.load(row + i, i < count, 0.0)
    tl.store(sums + tl.program_id(0), tl.sum(parts))


@triton.jit
def softmax(count, x, y):
    first = tl.program_id(0) * count
    peaks = tl.full((256,), -float("inf"), tl.float32)
    for start in range(0, count, 256):
        i = start + tl.arange(0, 256)
        peaks = tl.maximum(peaks, tl.load(x + first + i, i < count, -float("inf")))
    peak = tl.max(peaks)
    sums = tl.zeros((256,), tl.float32)
    for start in range(0, count, 256):
        i = start + tl.arange(0, 256)
        sums += tl.exp(tl.load(x + first + i, i < count, -float("inf")) - peak)
    scale = 1 / tl.sum(sums)
    for start in range(0, count, 256):
        i = start + tl.arange(0, 256)
        tl.store(y + first + i, tl.exp(tl.load(x + first + i, i < count) - peak) * scale, i < count)


@triton.jit
def transpose(rows, columns, x, y):
    i = tl.program_id(1) * 32 + tl.arange(0, 32)
    j = tl.program_id(0) * 32 + tl.arange(0, 32)
    tile = tl.load(x + i[:, None] * columns + j[None, :])
    tl.store(y + j[:, None] * rows + i[None, :], tl.trans(tile))


@triton.jit
def gemm(n, k, a, b, c):
    i = tl.program_id(1) * 64 + tl.arange(0, 64)
    j = tl.program_id(0) * 64 + tl.arange(0, 64)
    sums = tl.zeros((64, 64), tl.float32)
    for start in range(0, k, 32):
        at = start + tl.arange(0, 32)
        left = tl.load(a + i[:, None] * k + at[None, :])
        sums = tl.dot(left, tl.load(b + j[None, :] * k + at[:, None]), sums)
    tl.store(c + i[:, None] * n + j[None, :], sums)


@triton.jit
def gemv(blocks, weights, scales, x, y):
    rows = tl.program_id(0) * 4 + tl.arange(0, 4)
    sums = tl.zeros((4, 32), tl.float32)
    for start in range(0, blocks, 32):
        block, code = start + tl.arange(0, 32), tl.arange(0, 32)
        at, live = rows[:, None] * blocks + block[None, :], block < blocks
        codes = tl.load(weights + at[:, :, None] * 32 + code, live[None, :, None], 0)
        inputs = tl.load(x + block[:, None] * 32 + code, live[:, None], 0)
        dots = tl.sum(codes.to(tl.int32) * inputs.to(tl.int32), 2)
        sums += dots.to(tl.float32) * tl.load(scales + at, live[None, :], 0.0).to(tl.float32)
    tl.store(y + rows, tl.sum(sums, 1))


#: The waves in a workgroup, and the type of each argument.
KERNELS = {
    "saxpy": (saxpy, 8, "i32 fp32 *fp32 *fp32"),
    "reduction": (reduction, 8, "i32 *fp32 *fp32"),
    "softmax": (softmax, 8, "i32 *fp32 *fp32"),
    "transpose": (transpose, 8, "i32 i32 *fp32 *fp32"),
    "gemm": (gemm, 4, "i32 i32 *fp16 *fp16 *fp32"),
    "gemv": (gemv, 4, "i32 *i8 *fp16 *i8 *fp32"),
}


def cpu_milliseconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return 1000 * sum(each.ru_utime + each.ru_stime for each in usages)


def main(name, target, repeat, output):
    kernel, waves, types = KERNELS[name]
    signature = dict(zip(kernel.arg_names, types.split(), strict=True))
    # What Triton's launcher would find out about the benchmark's arguments.
    facts = {
        (index,): [["tt.divisibility", 16], *([["tt.pointer_range", 32]] if "*" in type else [])]
        for index, type in enumerate(types.split())
        if type != "fp32"
    }
    times = []
    for _ in range(1 + int(repeat)):
        start = cpu_milliseconds()
        source = triton.compiler.ASTSource(kernel, signature, attrs=facts)
        compiled = triton.compile(source, GPUTarget("hip", target, 32), {"num_warps": waves})
        times.append(cpu_milliseconds() - start)
    Path(output).write_bytes(compiled.asm["hsaco"])
    warm = statistics.median(times[1:] or times)
    print(json.dumps({"lds": compiled.metadata.shared, "warm_ms": warm}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {"TRITON_CACHE_DIR": cache, "TRITON_ALWAYS_COMPILE": "1"}
        os.environ["TRITON_DEFAULT_FP_FUSION"] = "1"
        main(*sys.argv[1:])
