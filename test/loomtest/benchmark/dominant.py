"""The timing model's estimates for the kernels that dominate the corpus's models, beside upstream's
code."""

import re
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import NamedTuple

from .. import launches
from ..estimates import CHOICE, Estimate, Launch
from ..launches import HIDDEN, Q5K, Q6K, VOCABULARY, WIDE, kernel
from ..tools import ToolError, compile_peer
from .tables import print_table

MODELED = ("gfx1100", "gfx1151", "gfx1201", "gfx942")
SIZES = ("full", "small")


class Dominant(NamedTuple):
    #: A kernel of the corpus.
    name: str
    is_matrix: bool
    #: From what `sizes` has.
    launch: Callable[..., Launch]
    #: For each of `SIZES`.
    sizes: tuple[tuple[int, ...], tuple[int, ...]]


def _gemv(name: str, block: int, k: int, n: int) -> Dominant:
    return Dominant(name, False, partial(launches.gemv, name, block), ((k, n), (k, 1024)))


def _projection(name: str, block: int, k: int, n: int, tokens: int = 512) -> Dominant:
    def launch(*size: int) -> Launch:
        return launches.projection(kernel(name), block, *size)

    small = (32, k, n) if tokens > 32 else (32, k, 1024)
    return Dominant(name, True, launch, ((tokens, k, n), small))


def _gate_and_up(name: str) -> Dominant:
    def launch(tokens: int) -> Launch:
        return launches.gate_and_up(kernel(name), tokens)

    return Dominant(name, True, launch, ((512,), (32,)))


KERNELS = [
    _gemv("ggml_linear_q5k_q8_1_x4", Q5K, HIDDEN, 10240),
    _gemv("ggml_linear_q5k_q8_1_x4_channel8", Q5K, HIDDEN, WIDE),
    _gemv("ggml_linear_q6k_f32_decode", Q6K, WIDE, HIDDEN),
    _gemv("ggml_linear_q6k_q8_1_x4", Q6K, HIDDEN, VOCABULARY),
    Dominant("qwen38_gdn_recurrent_decode_x4", False, launches.recurrence, ((1,), ())),
    Dominant("qwen38_gdn_recurrent_prefill_x4", False, launches.recurrence, ((512,), (32,))),
    Dominant(
        *("qwen38_attention_decode_split_wmma_partial", True),
        *(launches.decode_attention, ((8000,), (500,))),
    ),
    Dominant(
        "qwen38_attention_prefill_f16_wmma",
        True,
        launches.prefill_attention,
        ((512, 2048), (32, 0)),
    ),
    _gate_and_up("qwen38_ffn_gate_up_q5k_f16_wmma_block_prefetch_channel8"),
    _projection("qwen38_linear_q5k_f16_wmma_c128_t128_wave32_input_f16", Q5K, HIDDEN, 10240),
    _projection("qwen38_linear_q5k_f16_wmma_c64t32_f32acc", Q5K, HIDDEN, WIDE, tokens=32),
    _projection("qwen38_linear_q6k_f16_wmma_metadata_x128", Q6K, HIDDEN, 10240),
    _projection("qwen38_linear_q6k_f16_wmma_metadata_residual_x128_input_f16", Q6K, WIDE, HIDDEN),
    Dominant(
        "h3_gemm_f16_fast_256b", True, launches.gemm_f16, ((1797, 2048, 6144), (256, 1024, 1024))
    ),
    Dominant("krea2_gemm_i8_256", True, launches.gemm_i8, ((4115, 6144, 15360), (256, 1024, 1024))),
    Dominant("krea2_attention_gqa_lds_f16_wmma", True, launches.image_attention, ((4115,), (256,))),
    Dominant("arcface_conv3x3_f16_wmma_bnprelu", True, launches.convolution, ((16,), (1,))),
]


class Row(NamedTuple):
    kernel: Dominant
    size: str
    ours: Estimate
    peer: Estimate
    #: Those of the compiler that the tuner has made.
    choices: tuple[str, ...] = ()


def selected(pattern: str) -> list[Dominant]:
    return [each for each in KERNELS if re.search(pattern, each.name)]


def _cells(row: Row, is_tuned: bool) -> list[str]:
    sides = (row.ours, row.peer)
    ratio, *ends = row.ours.ratios(row.peer)
    shape = "x".join(map(str, row.kernel.sizes[SIZES.index(row.size)]))
    return [
        *(row.kernel.name, shape, "/".join(f"{1000 * it.ms:.0f}" for it in sides)),
        *(f"{ratio:.2f}", "/".join(f"{end:.2f}" for end in ends)),
        "/".join(f"{it.details['roofline_share']:.0%}" for it in sides),
        "/".join(it.details["bound"] for it in sides),
        "/".join(f"{it.details['waves_per_simd']:g}" for it in sides),
        *([" ".join(row.choices)] if is_tuned else []),
    ]


def _summary(title: str, rows: list[Row]) -> list[str]:
    ratios, *ends = zip(*(row.ours.ratios(row.peer) for row in rows), strict=True)
    means = [geometric_mean(each) for each in (ratios, *ends)]
    return [title, str(len(rows)), *(f"{it:.2f}" for it in (*means, min(ratios), max(ratios)))]


def _print(rows: list[Row], options: Namespace, is_tuned: bool) -> None:
    if not options.summary:
        header = ["kernel", "size", "estimated us", "ratio", "at both ends", "roofline", "bound"]
        header += ["waves", *["choices"] * is_tuned]
        print_table(header, [_cells(row, is_tuned) for row in rows])
    sorts = {"All": (False, True), "Matrix": (True,), "Other": (False,)}
    groups = {
        f"{title} kernels, {size} size": [
            row for row in rows if row.size == size and row.kernel.is_matrix in wanted
        ]
        for size in SIZES
        for title, wanted in sorts.items()
    }
    print_table(
        ["Estimated time", "kernels", "geomean", "fast end", "slow end", "least", "most"],
        [_summary(title, members) for title, members in groups.items() if members],
    )


def measure(options: Namespace) -> None:
    """It leaves out the kernels that upstream refuses for the target."""
    rows, tuned, target = [], [], options.target
    for each in selected(options.only):
        for size, values in zip(SIZES, each.sizes, strict=True):
            if not values:
                continue
            launch = each.launch(*values)
            try:
                compile_peer(launch.program, target)
            except ToolError:
                continue
            peer = launch.estimate(peer=True, target=target)
            rows.append(Row(each, size, launch.estimate(*options.flag, target=target), peer))
            if options.tuned and each.is_matrix:
                choices = launch.tuned(target)
                flags = (f"--config={CHOICE}{it}" for it in choices)
                ours = launch.estimate(*options.flag, *flags, target=target)
                tuned.append(Row(each, size, ours, peer, choices))
    print("Estimates of the timing model, and no measurements. A pair is ours/upstream's.\n")
    _print(rows, options, is_tuned=False)
    if tuned:
        print("With the choices that `loom-tune` makes for each launch.\n")
        _print(tuned, options, is_tuned=True)
