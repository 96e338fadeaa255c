"""Runs one layer of docs/examples/smollm2 as the code of each GPU, against NumPy.

The weights and the inputs are the real model's. AMD's code runs on the emulator, and NVIDIA's on
the model of PTX, behind the stand-in for the driver.
"""

import argparse
import functools
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import generate
from loom_compiler import Module
from reference import Array, Reference

from . import standins
from .tools import ROOT, scratch_folder

TARGETS = ["gfx1151", "gfx1151:wave64", "gfx1201", "gfx942", "sm_80"]
LAYER = 2
TEXT = "The quick brown fox jumps over the lazy dog, and then it sleeps for nine hours in the sun."
#: Of a row's result, as a share of what the layer adds to that row. An `f16` rounds by 0.0005.
TOLERANCE = 0.005


@functools.cache
def folder() -> Path:
    """The model, which is downloaded once."""
    return generate.find(generate.MODEL, cache_dir=ROOT / ".cache/huggingface")


def layer_error(config: Mapping[str, Any], weights: Mapping[str, Array], **where: Any) -> float:
    """Gives the layer all of a text but its last token at once, and then that token."""
    tokens = generate.tokenizer_in(folder()).encode(TEXT).ids
    original = Reference(config, weights)
    x = original.weight("embed_tokens")[tokens]
    for number in range(LAYER):
        x = original.layer(x, number)
    own = {key: it for key, it in weights.items() if key.startswith(f"model.layers.{LAYER}.")}
    expected = Reference(config, generate.rounded(own)).layer(x, LAYER)

    context, count = generate.CHUNK, len(tokens) - 1
    settings = generate.settings(config, context)
    layer = Module(*generate.SOURCES).load(
        "layer", config=settings, parameters=generate.parameters(own), cache=False, **where
    )
    cache = generate.empty_cache(config, context)
    rows, last = np.zeros((context, x.shape[1]), np.float32), x[count:].copy()
    rows[:count] = x[:count]
    layer[context, LAYER](np.array([0, count], np.int32), cache, rows)
    layer[1, LAYER](np.array([count, 1], np.int32), cache, last)
    errors = np.concatenate([rows[:count], last]) - expected
    return float(np.max(np.linalg.norm(errors, axis=1) / np.linalg.norm(expected - x, axis=1)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/check smollm2", description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS, help=f"by default {TARGETS}")
    targets, errors = parser.parse_args().targets, []
    config, weights = generate.read(folder())
    for target in targets:
        if target.startswith("sm_"):
            with scratch_folder() as scratch:
                driver = standins.cuda(standins.build("cuda", scratch), scratch, int(target[3:]))
                with patch.dict(os.environ, driver):
                    errors.append(layer_error(config, weights, device="cuda"))
        else:
            errors.append(layer_error(config, weights, device="emulator", target=target))
        print(f"{target}: a row differs by up to {errors[-1]:.2%}", flush=True)
    sys.exit(0 if all(it < TOLERANCE for it in errors) else 1)


if __name__ == "__main__":
    main()
