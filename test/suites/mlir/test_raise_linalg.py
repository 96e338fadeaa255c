"""Kernels that MLIR's own transforms make of linalg ops, against NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

from loomtest import stock
from loomtest.launching import Host

ANY = "!transform.any_op"
ELEMENTS = {"f32": np.float32, "f16": np.float16, "i8": np.int8, "i32": np.int32}


@dataclass(frozen=True)
class Payload:
    """In `body`, `{0}` is the type of `%m0`, and so on. The last memref is the result."""

    body: str
    shapes: list[tuple[int, ...]]
    expected: Callable
    elements: tuple[str, ...] = ()
    is_dynamic: bool = False

    def types(self):
        elements = self.elements or ["f32"] * len(self.shapes)
        return list(zip(self.shapes, elements, strict=True))

    def function(self):
        types = [
            f"memref<{''.join('?x' if self.is_dynamic else f'{size}x' for size in shape)}{element}>"
            for shape, element in self.types()
        ]
        parameters = ", ".join(f"%m{position}: {each}" for position, each in enumerate(types))
        body = self.body
        for position, each in enumerate(types):
            body = body.replace(f"{{{position}}}", each)
        return f"func.func @main({parameters}) {{\n{body}\nreturn\n}}"


@dataclass(frozen=True)
class Schedule:
    """Tile sizes for workgroups, for loops in a workgroup, for invocations and for their loops."""

    blocks: list[int]
    threads: list[int]
    size: list[int]
    steps: list[int] = field(default_factory=list)
    promoted: list[int] = field(default_factory=list)
    inner: list[int] = field(default_factory=list)
    #: `True` for static sizes, or the sizes to mask to.
    vectors: bool | list[int] = False
    unit: str = "thread"
    #: Whether `blocks` and `threads` are counts, which dynamic shapes need.
    has_counts: bool = False
    #: Whether the host function allocates what is promoted, so that it becomes a parameter.
    hoists: bool = False
    after: tuple[str, ...] = ()


def mapping(unit, sizes):
    count = sum(size > 0 for size in sizes)
    return ", ".join(f"#gpu.{unit}<{axis}>" for axis in "xyz"[:count][::-1])


def script(schedule):
    lines, number = [], 0

    def step(text, results):
        nonlocal number
        names = ", ".join([f"%op{number + 1}", *(f"%loop{number}_{at}" for at in range(results))])
        types = f"({', '.join([ANY] * (results + 1))})" if results else ANY
        text = text.replace("%OP", f"%op{number}")
        lines.append(f"{names} = transform.structured.{text} : ({ANY}) -> {types}")
        number += 1

    def share(unit, sizes):
        kind = "num_threads" if schedule.has_counts else "tile_sizes"
        step(f"tile_using_forall %OP {kind} {sizes} (mapping = [{mapping(unit, sizes)}])", 1)

    def loop(sizes):
        if sizes:
            step(f"tile_using_for %OP tile_sizes {sizes}", sum(size > 0 for size in sizes))

    share("block", schedule.blocks)
    loop(schedule.steps)
    if schedule.promoted:
        space = "memory_space = #gpu.address_space<workgroup>"
        space = "mapping = [#gpu.memory_space<workgroup>]" if schedule.hoists else space
        step(f"promote %OP {{operands_to_promote = {schedule.promoted}, {space}}}", 0)
    share(schedule.unit, schedule.threads)
    loop(schedule.inner)
    if schedule.vectors:
        sizes = "" if schedule.vectors is True else f"vector_sizes {schedule.vectors}"
        lines.append(f"transform.structured.vectorize %op{number} {sizes} : {ANY}")
    patterns = "".join(f"transform.apply_patterns.{each}\n" for each in schedule.after)
    return f"""
      transform.named_sequence @__transform_main(%module: {ANY} {{transform.readonly}}) {{
        %all = transform.structured.match interface{{LinalgOp}} in %module : ({ANY}) -> {ANY}
        transform.foreach %all : {ANY} {{
        ^bb0(%op0: {ANY}):
          {chr(10).join(lines)}
          %launch = transform.gpu.map_forall_to_blocks %loop0_0 generate_gpu_launch
            : ({ANY}) -> {ANY}
          transform.gpu.map_nested_forall_to_threads %launch block_dims = {schedule.size}
            : ({ANY}) -> {ANY}
        }}
        %function = transform.structured.match ops{{["func.func"]}} in %module : ({ANY}) -> {ANY}
        transform.apply_patterns to %function {{ {patterns} }} : {ANY}
        transform.yield
      }}"""


def generic(maps, iterators, operands, body):
    """`maps` are over the dimensions i, j and k, one for each letter of `iterators`."""
    dimensions = ", ".join("ijk"[: len(iterators)])
    maps = ", ".join(f"affine_map<({dimensions}) -> ({each})>" for each in maps)
    iterators = ", ".join('"parallel"' if each == "p" else '"reduction"' for each in iterators)
    arguments = ", ".join(f"%x{position}: f32" for position in range(len(operands)))
    return f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}
      {ins_and_outs(operands)} {{
    ^bb0({arguments}):
      {body}
      linalg.yield %result : f32
    }}"""


def ins_and_outs(operands):
    def group(numbers):
        types = ", ".join(f"{{{number}}}" for number in numbers)
        return f"({', '.join(f'%m{number}' for number in numbers)} : {types})"

    return f"ins{group(operands[:-1])} outs{group(operands[-1:])}"


def named(op, shapes, expected, after="", **more):
    return Payload(
        f"linalg.{op} {ins_and_outs(range(len(shapes)))} {after}", shapes, expected, **more
    )


def matmul(m, n, k, **more):
    return named("matmul", [(m, k), (k, n), (m, n)], lambda a, b, c: c + a @ b, **more)


def windows(image, size, stride):
    steps = [slice(None, None, stride)] * len(size)
    return sliding_window_view(image, size, axis=(1, 2)[: len(size)])[:, *steps]


def softmax(rows, columns, **more):
    def expected(x, largest, *_):
        terms = np.exp(x - np.maximum(largest, x.max(axis=1))[:, None])
        return terms / terms.sum(axis=1)[:, None]

    subtract = "%less = arith.subf %x0, %x1 : f32\n%term = math.exp %less : f32\n"
    stages = [
        generic(["i, j", "i"], "pr", [0, 1], "%result = arith.maximumf %x0, %x1 : f32"),
        generic(["i", "i"], "p", [1, 2], "%result = arith.constant 0.0 : f32"),
        generic(
            ["i, j", "i", "i"], "pr", [0, 1, 2], subtract + "%result = arith.addf %term, %x2 : f32"
        ),
        generic(
            ["i, j", "i", "i", "i, j"],
            "pp",
            [0, 1, 2, 3],
            subtract + "%result = arith.divf %term, %x2 : f32",
        ),
    ]
    shapes = [(rows, columns), (rows,), (rows,), (rows, columns)]
    return Payload("\n".join(stages), shapes, expected, **more)


def row_sums(rows, columns, **more):
    shapes = [(rows, columns), (rows,)]
    return named(
        "reduce { arith.addf }", shapes, lambda x, y: y + x.sum(axis=1), "dimensions = [1]", **more
    )


def transpose(shape, order, **more):
    shapes = [shape, tuple(shape[axis] for axis in order)]
    return named(
        "transpose", shapes, lambda x, _: x.transpose(order), f"permutation = {order}", **more
    )


def with_strides(op, stride):
    each = f"tensor<{1 if '_nwc' in op else 2}xi64>"
    return f"{op} {{strides = dense<{stride}> : {each}, dilations = dense<1> : {each}}}"


CONVOLUTION = named(
    with_strides("conv_2d_nhwc_hwcf", 2),
    [(1, 9, 17, 3), (3, 3, 3, 8), (1, 4, 8, 8)],
    lambda x, w, y: y + np.einsum("nhwcij,ijcf->nhwf", windows(x, (3, 3), 2), w),
)
DEPTHWISE = named(
    with_strides("depthwise_conv_2d_nhwc_hwc", 1),
    [(1, 5, 10, 8), (2, 3, 8), (1, 4, 8, 8)],
    lambda x, w, y: y + np.einsum("nhwcij,ijc->nhwc", windows(x, (2, 3), 1), w),
)
MAX_POOL = named(
    with_strides("pooling_nhwc_max", 2),
    [(1, 8, 16, 8), (2, 2), (1, 4, 8, 8)],
    lambda x, _, y: np.maximum(y, windows(x, (2, 2), 2).max(axis=(4, 5))),
)
LINE_CONVOLUTION = named(
    with_strides("conv_1d_nwc_wcf", 2),
    [(2, 17, 3), (3, 3, 8), (2, 8, 8)],
    lambda x, w, y: y + np.einsum("nwci,icf->nwf", windows(x, (3,), 2), w),
)
LINE_DEPTHWISE = named(
    with_strides("depthwise_conv_1d_nwc_wc", 1),
    [(2, 10, 8), (3, 8), (2, 8, 8)],
    lambda x, w, y: y + np.einsum("nwci,ic->nwc", windows(x, (3,), 1), w),
)
LINE_MAX_POOL = named(
    with_strides("pooling_nwc_max", 2),
    [(2, 17, 8), (3,), (2, 8, 8)],
    lambda x, _, y: np.maximum(y, windows(x, (3,), 2).max(axis=3)),
)
LINE_SUM_POOL = named(
    with_strides("pooling_nwc_sum", 1),
    [(2, 9, 8), (2,), (2, 8, 8)],
    lambda x, _, y: y + windows(x, (2,), 1).sum(axis=3),
)
BIAS = Payload(
    generic(
        ["i, j", "j", "i, j"],
        "pp",
        [0, 1, 2],
        """%i = linalg.index 0 : index
        %word = arith.index_cast %i : index to i32
        %row = arith.sitofp %word : i32 to f32
        %sum = arith.addf %x0, %x1 : f32
        %bent = math.tanh %sum : f32
        %result = arith.mulf %bent, %row : f32""",
    ),
    [(18, 30), (30,), (18, 30)],
    lambda x, bias, _: np.tanh(x + bias) * np.arange(len(x))[:, None],
)
COLUMN_MAXIMA = Payload(
    generic(["j, i", "i"], "pr", [0, 1], "%result = arith.maxnumf %x0, %x1 : f32"),
    [(21, 32), (32,)],
    lambda x, y: np.maximum(y, x.max(axis=0)),
)
BATCHED = named("batch_matmul", [(3, 8, 12), (3, 12, 16), (3, 8, 16)], lambda a, b, c: c + a @ b)
MATVEC = named("matvec", [(24, 37), (37,), (24,)], lambda a, x, y: y + a @ x)

CONTRACT = (
    "vector.transfer_permutation_patterns",
    "vector.sink_ops",
    "vector.reduction_to_contract",
)
TILED = Schedule([8, 16], [2, 4], [4, 4, 1])
COUNTED = Schedule([2, 3], [2, 4], [4, 2, 1], has_counts=True)
IMAGE = Schedule([0, 1, 4], [0, 0, 2, 4], [2, 2, 1])
LINES = Schedule([1, 4], [0, 2, 4], [2, 2, 1], vectors=True)
ROWS = Schedule([8], [2], [4, 1, 1])
WARPS = Schedule(
    [32, 32], [16, 16], [64, 2, 1], unit="warp", inner=[0, 0, 16], vectors=True, after=CONTRACT
)
#: A case with no schedule goes through `convert-parallel-loops-to-gpu`.
CASES = {
    "matmul": (matmul(24, 32, 20), TILED),
    "matmul-vectorized": (matmul(24, 32, 20), replace(TILED, inner=[0, 0, 4], vectors=True)),
    "matmul-contract": (
        matmul(24, 32, 20),
        replace(TILED, inner=[0, 0, 4], vectors=True, after=CONTRACT),
    ),
    "matmul-outer-products": (
        matmul(24, 32, 20),
        replace(
            TILED, inner=[0, 0, 4], vectors=True, after=(*CONTRACT, "vector.lower_contraction")
        ),
    ),
    "matmul-promoted": (matmul(24, 32, 20), replace(TILED, steps=[0, 0, 4], promoted=[0, 1])),
    "matmul-promoted-vectorized": (
        matmul(24, 32, 20),
        replace(TILED, steps=[0, 0, 4], promoted=[0, 1], vectors=True, hoists=True),
    ),
    "matmul-masked": (matmul(24, 32, 19), replace(TILED, inner=[0, 0, 4], vectors=[2, 4, 4])),
    "matmul-masked-past-the-limit": (
        matmul(13, 29, 37, is_dynamic=True),
        Schedule([1, 2], [2, 1], [1, 2, 1], has_counts=True, inner=[8, 9, 32], vectors=[8, 9, 32]),
    ),
    "matmul-dynamic": (matmul(13, 29, 11, is_dynamic=True), COUNTED),
    "matmul-dynamic-masked": (
        matmul(13, 29, 11, is_dynamic=True),
        replace(COUNTED, inner=[2, 2, 4], vectors=[2, 2, 4], after=CONTRACT),
    ),
    "matmul-bytes": (
        matmul(16, 16, 24, elements=("i8", "i8", "i32")),
        replace(TILED, inner=[0, 0, 8], vectors=True, after=CONTRACT),
    ),
    "matmul-warps": (matmul(64, 32, 48, elements=("f16", "f16", "f32")), WARPS),
    "matmul-warps-bytes": (matmul(32, 64, 32, elements=("i8", "i8", "i32")), WARPS),
    "matmul-warps-unfused": (
        matmul(32, 32, 32, elements=("f16", "f16", "f32")),
        replace(WARPS, after=()),
    ),
    "matmul-loops": (matmul(13, 29, 11, is_dynamic=True), None),
    "batch-matmul": (
        BATCHED,
        Schedule([1, 4], [0, 2, 4], [4, 2, 1], inner=[0, 0, 0, 4], vectors=True),
    ),
    "matvec-masked": (MATVEC, replace(ROWS, inner=[0, 8], vectors=[2, 8])),
    "convolution": (CONVOLUTION, IMAGE),
    "convolution-vectorized": (LINE_CONVOLUTION, LINES),
    "convolution-loops": (CONVOLUTION, None),
    "depthwise": (DEPTHWISE, IMAGE),
    "depthwise-vectorized": (LINE_DEPTHWISE, LINES),
    "max-pool": (MAX_POOL, IMAGE),
    "max-pool-vectorized": (LINE_MAX_POOL, LINES),
    "sum-pool-vectorized": (LINE_SUM_POOL, LINES),
    "softmax": (softmax(16, 24), ROWS),
    "softmax-vectorized": (softmax(16, 24), replace(ROWS, vectors=True)),
    "softmax-loops": (softmax(7, 13, is_dynamic=True), None),
    "row-sums-vectorized": (row_sums(24, 40), replace(ROWS, inner=[0, 8], vectors=True)),
    "row-sums-dynamic-masked": (
        row_sums(23, 37, is_dynamic=True),
        Schedule([3], [4], [4, 1, 1], has_counts=True, inner=[2, 8], vectors=[2, 8]),
    ),
    "column-maxima-masked": (COLUMN_MAXIMA, replace(ROWS, inner=[0, 4], vectors=[2, 4])),
    "transpose-vectorized": (transpose((32, 24), [1, 0]), replace(TILED, vectors=True)),
    "transpose-promoted": (transpose((32, 24), [1, 0]), replace(TILED, promoted=[0])),
    "transpose-three-axes": (transpose((16, 3, 8), [2, 0, 1]), replace(TILED, vectors=True)),
    "transpose-dynamic-masked": (
        transpose((13, 29), [1, 0], is_dynamic=True),
        replace(COUNTED, inner=[4, 2], vectors=[4, 2]),
    ),
    "bias-dynamic-masked": (
        replace(BIAS, is_dynamic=True),
        replace(COUNTED, inner=[2, 4], vectors=[2, 4]),
    ),
}
THROUGH_LOOPS = [
    "convert-linalg-to-parallel-loops",
    "func.func(scf-parallel-loop-tiling{parallel-loop-tile-sizes=2,4 no-min-max-bounds=true})",
    "func.func(gpu-map-parallel-loops),convert-parallel-loops-to-gpu",
]
OUTLINING = ["canonicalize", "gpu-launch-sink-index-computations", "gpu-kernel-outlining"]


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    payload, schedule = CASES[request.param]
    folder = tmp_path_factory.mktemp("linalg")
    passes = THROUGH_LOOPS
    if schedule:
        library = f"module attributes {{transform.with_named_sequence}} {{{script(schedule)}}}"
        (folder / "script.mlir").write_text(library)
        passes = [
            f"transform-preload-library{{transform-library-paths={folder}/script.mlir}}",
            "transform-interpreter,convert-linalg-to-loops",
        ]
    outlined = stock.optimize(payload.function(), *passes, *OUTLINING)
    return payload, schedule, Host(outlined, folder)


def test_a_raised_kernel_gives_numpys_result(case, device, random):
    payload, schedule, host = case
    arrays = [
        (random.standard_normal(shape) * (40 if element[0] == "i" else 1)).astype(ELEMENTS[element])
        for shape, element in payload.types()
    ]
    expected = payload.expected(*(each.astype(np.float64) for each in arrays))
    host.call("main", device, arrays)
    assert_allclose(arrays[-1], expected, rtol=1e-5, atol=2e-5)
    if schedule:
        assert ("vector.load" in host.loom or "vector.mma" in host.loom) == bool(schedule.vectors)
        assert ("alloca<workgroup>" in host.loom) == bool(schedule.promoted)
        assert ("vector.mma" in host.loom) == (schedule.unit == "warp")
