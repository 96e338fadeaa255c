"""Launches of the corpus's kernels at a model's sizes. Only the control words have contents."""

from dataclasses import replace

from . import corpus
from .estimates import Buffer, Launch
from .program import Program

#: The bytes of 256 weights.
Q5K, Q6K = 176, 210
#: Qwen's hidden size, that of its feed-forward layers, and its vocabulary.
HIDDEN, WIDE, VOCABULARY = 5120, 17408, 248320
CACHE = Buffer(8192 * 1024 * 2)


def kernel(name: str, **config: int) -> Program:
    """`config` replaces the values whose keys end so."""
    [program] = corpus.kernels(f"^{name}$").values()
    values = {key: config.pop(key.rpartition(".")[2], old) for key, old in program.config.items()}
    assert not config, f"{name} has no {config}"
    return replace(program, config=values)


def _control(*words: int) -> Buffer:
    return Buffer(4 * len(words), words)


def _weights(block: int, k: int, n: int) -> Buffer:
    return Buffer(k // 256 * block * n)


def projection(program: Program, block: int, tokens: int, k: int, n: int) -> Launch:
    """A quantized GEMM of Qwen's. Its inputs are `f16` if its name says so."""
    inputs = Buffer(tokens * k * (2 if program.root.endswith("input_f16") else 4))
    buffers = inputs, _weights(block, k, n), Buffer(tokens * n * 4)
    return Launch(program, (tokens, k, n), (_control(tokens), k, n, *buffers))


def gate_and_up(program: Program, tokens: int) -> Launch:
    """Two projections and their SwiGLU. The sizes are its configuration, if it has any."""
    sizes = () if program.config else (HIDDEN, WIDE)
    weights = _weights(Q5K, HIDDEN, WIDE)
    buffers = Buffer(tokens * HIDDEN * 2), weights, weights, Buffer(tokens * WIDE * 2)
    return Launch(program, (tokens, *sizes), (_control(tokens), *sizes, *buffers))


def gemv(name: str, block: int, k: int, n: int) -> Launch:
    inputs = Buffer(k // 128 * 144 if "q8_1" in name else 4 * k)
    return Launch(kernel(name), (1, k, n), (1, k, n, inputs, _weights(block, k, n), Buffer(4 * n)))


def decode_attention(position: int) -> Launch:
    buffers = Buffer(24 * 256 * 4), CACHE, CACHE, Buffer(4 * 10 * 6 * 258 * 4)
    program = kernel("qwen38_attention_decode_split_wmma_partial")
    return Launch(program, (), (1, 0, 0, _control(position, 0), *buffers))


def prefill_attention(tokens: int, position: int) -> Launch:
    heads = Buffer(tokens * 24 * 256 * 4)
    arguments = _control(tokens, position, 0), heads, heads, CACHE, CACHE, heads
    return Launch(kernel("qwen38_attention_prefill_f16_wmma"), (tokens,), arguments)


def recurrence(tokens: int) -> Launch:
    """Qwen's gated delta net."""
    sizes = [*(tokens * size for size in (10240, 32, 48, 48)), 48, 48, 786432, tokens * 6144]
    buffers = tuple(Buffer(4 * size) for size in sizes)
    if tokens == 1:
        return Launch(kernel("qwen38_gdn_recurrent_decode_x4"), (), buffers)
    program = kernel("qwen38_gdn_recurrent_prefill_x4")
    return Launch(program, (tokens,), (_control(tokens), *buffers))


def gemm_f16(m: int, k: int, n: int) -> Launch:
    program = kernel("h3_gemm_f16_fast_256b.n1024k1024", k_size=k, k_stride=k, n_size=n)
    return Launch(program, (m,), (m, *map(Buffer, (2 * m * k, 2 * n * k, 2 * m * n, 4 * n))))


def gemm_i8(m: int, k: int, n: int) -> Launch:
    program = kernel("krea2_gemm_i8_256.n1024k1024", k_size=k, k_stride=k, n_size=n)
    return Launch(program, (m,), (m, *map(Buffer, (m * k, n * k, 4 * n, 4 * m, 2 * m * n))))


def image_attention(tokens: int) -> Launch:
    """48 heads of 128, in 12 groups."""
    room = tokens + -tokens % 16 + 32
    strides = {"q_stride": 6144, "kv_stride": 1536, "out_stride": 6144}
    name = "krea2_attention_gqa_lds_f16_wmma.512"
    program = kernel(name, tokens=tokens, token_capacity=room, **strides)
    buffers = (Buffer(2 * room * width) for width in (6144, 1536, 1536, 6144))
    return Launch(program, (tokens, 12), (tokens, *buffers))


def convolution(images: int) -> Launch:
    rows = images * 56 * 56
    buffers = map(Buffer, (rows * 64 * 2, 64 * 576 * 2, 9 * 64 * 4, rows * 64 * 2, 64 * 4))
    return Launch(kernel("arcface_conv3x3_f16_wmma_bnprelu.56x56x64"), (rows,), (rows, *buffers))
