"""Loom kernels whose authors have published times, all of upstream's code on a Radeon 8060S. The
fit sees none of them. docs/timing.md has the sources."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from .. import launches
from ..estimates import Launch
from ..launches import HIDDEN, Q5K, Q6K, WIDE, kernel
from . import hrxdb


class Single(NamedTuple):
    title: str
    launch: Launch
    measured_ms: float


class Pair(NamedTuple):
    title: str
    #: The launch before the change and after it, by the size that it has.
    sizes: dict[str, tuple[Launch, Launch]]
    #: How many times faster the second was.
    measured: str


def singles() -> Iterator[Single]:
    yield Single("h3 GEMM, f16", launches.gemm_f16(1797, 2048, 6144), 1.316)
    yield Single("krea2 GEMM, i8", launches.gemm_i8(4115, 6144, 15360), 19.80)
    for tokens, ms in {4115: 20.9, 5123: 25.0, 6163: 37.4, 8195: 71.4, 12301: 180.8}.items():
        yield Single(f"krea2 attention, {tokens} tokens", launches.image_attention(tokens), ms)
    for (rows, width), ms in {(2, 4): 33.3, (1, 2): 35.8}.items():
        launch = hrxdb.scan(10_000_000, 128, rows, width)
        yield Single(f"hrxdb scan, rows {rows}, width {width}", launch, ms)


def _token_reuse(tokens: int) -> tuple[Launch, Launch]:
    name = "qwen38_linear_q6k_f16_wmma_metadata_residual_c128_t{}_input_f16"
    before, after = (kernel(name.format(tile)) for tile in (128, 256))
    size = Q6K, tokens, WIDE, HIDDEN
    return launches.projection(before, *size), launches.projection(after, *size)


def _block_read_ahead(tokens: int) -> tuple[Launch, Launch]:
    before = kernel("qwen38_ffn_gate_up_q5k_f16_wmma_c64_t128_wave32_owned_output_f16")
    after = kernel("qwen38_ffn_gate_up_q5k_f16_wmma_block_prefetch")
    return launches.gate_and_up(before, tokens), launches.gate_and_up(after, tokens)


def _narrow_read_ahead() -> tuple[Launch, Launch]:
    """The authors' control is lost. Depth 1 is near it."""
    after = kernel("qwen38_linear_q5k_f16_wmma_c64t32_f32acc")
    texts = tuple(text.replace("pipeline(%c2)", "pipeline(%c1)") for text in after.texts())
    size = Q5K, 32, HIDDEN, WIDE
    before = replace(after, sources=texts)
    return launches.projection(before, *size), launches.projection(after, *size)


def pairs() -> Iterator[Pair]:
    sizes = {f"{tokens} tokens": _token_reuse(tokens) for tokens in (256, 512)}
    yield Pair("Q6_K, a tile of 256 tokens for 128", sizes, "1.11 to 1.19")
    sizes = {f"{tokens} tokens": _block_read_ahead(tokens) for tokens in (128, 512)}
    yield Pair("Gate and up, reading a block ahead", sizes, "1.06 to 1.11")
    sizes = {"32 tokens": _narrow_read_ahead()}
    yield Pair("Narrow Q5_K, reading ahead", sizes, "1.35 to 1.50")
    files = "tests/fixtures/batch_scan_baseline.loom", "kernels/batch_scan.loom"
    before, after = map(hrxdb.batch_scan, files)
    yield Pair("hrxdb's batch scan, rewritten", {"64 queries": (before, after)}, "1.42")
