"""Answers a prompt with SmolLM2, all of whose arithmetic is the command program of model.loom."""

import argparse
import json
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tokenizers import CompiledTokenizer, Tokenizer

from loom_compiler import Error, Module
from reference import Array, Reference

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "model.safetensors", "tokenizer.json"]
SOURCES = [
    Path(__file__).with_name(f"{it}.loom") for it in ("model", "linear", "attention", "rows")
]
CHAT = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
    "<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)
#: The weights that share a scale, and the tokens of a prompt that are read together.
BLOCK, CHUNK = 32, 32
#: Matrices with the same input are stacked, so that one launch serves them.
STACKS = {"qkv_proj": ["q_proj", "k_proj", "v_proj"], "gate_up_proj": ["gate_proj", "up_proj"]}
#: What the kernels take for granted, where a config.json could say otherwise.
ASSUMED = {
    "model_type": "llama",
    "hidden_act": "silu",
    "head_dim": 64,
    "tie_word_embeddings": True,
    "attention_bias": False,
    "mlp_bias": False,
    "rope_interleaved": False,
    "rope_scaling": None,
}


def find(model: str, **options: Any) -> Path:
    """The folder of a model, which is one itself or a name on the Hugging Face hub."""
    if Path(model).is_dir() or model.startswith(("/", ".")):
        return Path(model)
    return Path(snapshot_download(model, allow_patterns=FILES, **options))


def read(folder: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """The configuration and the weights."""
    if missing := [it for it in FILES if not (folder / it).is_file()]:
        raise ValueError(f"{folder} has no {missing[0]}")
    config = json.loads((folder / "config.json").read_bytes())
    config.setdefault("head_dim", config["hidden_size"] // config["num_attention_heads"])
    config.setdefault("tie_word_embeddings", False)
    for key, value in ASSUMED.items():
        if config.get(key, value) != value:
            raise ValueError(f"{folder}: `{key}` is {config[key]}, and the kernels need {value}")
    return config, load_file(folder / "model.safetensors")


def tokenizer_in(folder: Path) -> CompiledTokenizer:
    return Tokenizer.from_file(str(folder / "tokenizer.json")).compile()


def quantize(matrix: Array) -> tuple[Array, Array]:
    """A byte for each weight, and a scale for each block of a row."""
    blocks = matrix.astype(np.float32).reshape(len(matrix), -1, BLOCK)
    scales = np.maximum(np.abs(blocks).max(-1) / 127, 2.0**-24).astype(np.float16)
    steps = np.rint(blocks / scales[..., None].astype(np.float32)).clip(-127, 127)
    return steps.astype(np.int8).reshape(matrix.shape), scales


def rounded(weights: Mapping[str, Array]) -> dict[str, Array]:
    """The weights as quantizing leaves them, for the reference."""
    result = dict(weights)
    for key, matrix in weights.items():
        if matrix.ndim == 2:
            steps, scales = quantize(matrix)
            result[key] = steps * np.repeat(scales.astype(np.float32), BLOCK, axis=1)
    return result


def parameters(weights: Mapping[str, Array]) -> dict[str, Array]:
    """The weights as model.loom names them."""
    tensors = dict(weights)
    for stack, parts in STACKS.items():
        for key in [it for it in tensors if f".{parts[0]}." in it]:
            stacked = [tensors.pop(key.replace(parts[0], it)) for it in parts]
            tensors[key.replace(parts[0], stack)] = np.concatenate(stacked)
    for key, tensor in list(tensors.items()):
        if tensor.ndim == 2:
            tensors[key], tensors[key.replace(".weight", ".scales")] = quantize(tensor)
        else:
            tensors[key] = tensor.astype(ml_dtypes.bfloat16)
    return tensors


def settings(config: Mapping[str, Any], context: int) -> dict[str, int | float]:
    """The value of each `config.decl`, among others."""
    numbers = {key: it for key, it in config.items() if isinstance(it, int | float)}
    return numbers | {"context": context}


def empty_cache(config: Mapping[str, Any], context: int) -> Array:
    layers, heads = config["num_hidden_layers"], config["num_key_value_heads"]
    return np.zeros((layers, 2, heads, context * 64), np.float16)


class Model:
    """Reads one text of up to `context` tokens. `where` has the `device` and the `target`."""

    def __init__(
        self, config: Mapping[str, Any], weights: Mapping[str, Array], context: int, **where: Any
    ) -> None:
        self.context, self.position = -(-context // CHUNK) * CHUNK, 0
        self.program = Module(*SOURCES).load(
            "model", config=settings(config, self.context), parameters=parameters(weights), **where
        )
        self.cache = empty_cache(config, self.context)
        self.words = config["vocab_size"]

    def read(self, tokens: Sequence[int]) -> Array:
        """Adds tokens to the text, and returns the logits of the next."""
        if not 0 < len(tokens) <= self.context - self.position:
            raise ValueError(f"{len(tokens)} more tokens do not suit a context of {self.context}")
        if not all(0 <= it < self.words for it in tokens):
            raise ValueError(f"a token is not among the model's {self.words}")
        logits = np.zeros(self.words, np.float32)
        for first in range(0, len(tokens), CHUNK):
            chunk = tokens[first : first + CHUNK]
            rows = np.zeros(1 if len(chunk) == 1 else CHUNK, np.int32)
            rows[: len(chunk)] = chunk
            span = np.array([self.position, len(chunk)], np.int32)
            self.program[len(rows)](span, rows, self.cache, logits)
            self.position += len(chunk)
        return logits

    def generate(self, prompt: Sequence[int], most: int, stop: int) -> Iterator[Array]:
        """The logits of each new token, which is always the likeliest."""
        for _ in range(most):
            yield (logits := self.read(prompt))
            prompt = [int(logits.argmax())]
            if prompt == [stop]:
                return


def compare(reference: Reference, prompt: Sequence[int], logits: Array) -> tuple[int, float]:
    """How many of the tokens the reference would generate too before it chose another, and the
    greatest difference of a logit. Its mask is causal, so one pass gives each of its choices."""
    tokens = logits.argmax(1)
    expected = reference.logits([*prompt, *tokens[:-1]], len(prompt) - 1)
    agreeing = np.cumprod(expected.argmax(1) == tokens).sum()
    return int(agreeing), float(np.abs(expected - logits).max())


def answer(flags: argparse.Namespace) -> bool:
    """Returns whether no check failed."""
    folder = find(flags.model)
    config, weights = read(folder)
    tokenizer = tokenizer_in(folder)
    prompt = tokenizer.encode(CHAT.format(flags.prompt)).ids
    context = len(prompt) + flags.tokens
    model = Model(config, weights, context, device=flags.device, target=flags.target)
    logits, times, shown = [], [], ""
    for each in model.generate(prompt, flags.tokens, config["eos_token_id"]):
        logits.append(each)
        times.append(time.perf_counter())
        # A character may take several tokens.
        text = tokenizer.decode([int(it.argmax()) for it in logits]).rstrip("\ufffd")
        print(text[len(shown) :], end="", flush=True)
        shown = text
    print()
    if len(times) > 2:
        print(f"{1000 * np.median(np.diff(times)):.0f} ms for each token", file=sys.stderr)
    if not flags.check:
        return True
    counts = []
    for name, tensors in [("same", rounded(weights)), ("original", weights)]:
        count, error = compare(Reference(config, tensors), prompt, np.array(logits))
        counts.append(count)
        print(f"NumPy with the {name} weights: {count} of {len(logits)} tokens agree,", end=" ")
        print(f"and logits differ by up to {error:.3f}")
    return counts[0] == len(logits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--model", default=MODEL, help="a folder, or a name on the hub")
    parser.add_argument("--tokens", type=int, default=128, help="the most to generate")
    parser.add_argument("--device", default="cpu", help="cpu, hip, cuda or emulator")
    parser.add_argument("--target", help="the GPU that `cpu` or `emulator` imitates")
    parser.add_argument("--check", action="store_true", help="compare with NumPy")
    flags = parser.parse_args()
    if flags.tokens < 1:
        parser.error("--tokens must be at least 1")
    try:
        sys.exit(0 if answer(flags) else 1)
    except KeyError as error:
        sys.exit(f"{flags.model}: the model lacks {error}")
    except (Error, OSError, SafetensorError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
