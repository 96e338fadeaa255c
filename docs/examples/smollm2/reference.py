"""Llama's architecture in plain NumPy, in `float32`, on a whole text at once."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Reference:
    """`weights` has the tensors of the model's safetensors, by their own names."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Array]) -> None:
        self.config, self.weights = config, weights

    def weight(self, name: str) -> Array:
        return self.weights[f"model.{name}.weight"].astype(np.float32, copy=False)

    def normalize(self, x: Array, name: str) -> Array:
        mean = np.mean(x * x, axis=-1, keepdims=True)
        result: Array = x / np.sqrt(mean + self.config["rms_norm_eps"]) * self.weight(name)
        return result

    def rotate(self, x: Array) -> Array:
        """`x` is indexed by head, position and channel."""
        low, high = np.split(x, 2, axis=-1)
        half = low.shape[-1]
        frequencies = float(self.config["rope_theta"]) ** (-np.arange(half) / half)
        angles = np.outer(np.arange(x.shape[1]), frequencies)
        cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
        return np.concatenate([low * cos - high * sin, high * cos + low * sin], axis=-1)

    def attention(self, x: Array, name: str) -> Array:
        heads = self.config["num_attention_heads"]
        channels = x.shape[1] // heads

        def project(letter: str) -> Array:
            y = x @ self.weight(f"{name}.{letter}_proj").T
            y = y.reshape(len(x), -1, channels).swapaxes(0, 1)
            return np.repeat(y, heads // len(y), axis=0)

        q, k, v = self.rotate(project("q")), self.rotate(project("k")), project("v")
        scores = np.where(np.tri(len(x)), q @ k.swapaxes(1, 2) / channels**0.5, -np.inf)
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = (weights / weights.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(x.shape)
        result: Array = mixed @ self.weight(f"{name}.o_proj").T
        return result

    def perceptron(self, x: Array, name: str) -> Array:
        gate, up = (x @ self.weight(f"{name}.{it}_proj").T for it in ("gate", "up"))
        opening = gate * (1 + np.tanh(gate / 2)) / 2
        result: Array = (opening * up) @ self.weight(f"{name}.down_proj").T
        return result

    def layer(self, x: Array, number: int) -> Array:
        name = f"layers.{number}"
        x = x + self.attention(self.normalize(x, f"{name}.input_layernorm"), f"{name}.self_attn")
        normal = self.normalize(x, f"{name}.post_attention_layernorm")
        return x + self.perceptron(normal, f"{name}.mlp")

    def logits(self, tokens: Sequence[int], first: int = 0) -> Array:
        """A row for each token from `first` on, which rates the tokens that may follow it."""
        table = self.weight("embed_tokens")
        x = table[list(tokens)]
        for number in range(self.config["num_hidden_layers"]):
            x = self.layer(x, number)
        result: Array = self.normalize(x[first:], "norm") @ table.T
        return result
