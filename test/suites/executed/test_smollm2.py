"""The language model of docs/examples/smollm2, against NumPy."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from numpy.testing import assert_allclose

import generate
from loomtest import ROOT, smollm2
from reference import Reference

SMALL = {
    "hidden_size": 256,
    "intermediate_size": 192,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "vocab_size": 80,
    "rms_norm_eps": 1e-2,
    "rope_theta": 500,
}


@pytest.fixture
def folder():
    try:
        return smollm2.folder()
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        pytest.skip(f"the hub does not give {generate.MODEL}: {error}")


def ask(home, *flags):
    script = ROOT / "docs/examples/smollm2/generate.py"
    paths = {"PYTHONPATH": str(ROOT / "python"), "XDG_CACHE_HOME": str(home)}
    command = [sys.executable, script, "What is the capital of France?", *flags]
    environment = os.environ | paths | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)


def test_it_answers_as_numpy_does(folder, tmp_path):
    result = ask(tmp_path, f"--model={folder}", "--tokens=12", "--check")
    assert result.returncode == 0, result.stdout + result.stderr
    answer, same, original = result.stdout.splitlines()
    assert answer.startswith("The capital of France is Paris.")
    assert "12 of 12 tokens agree" in same and float(same.split()[-1]) < 0.1
    # Quantizing leaves the first sentence as it was.
    assert int(original.split(": ")[1].split()[0]) >= 7


def test_a_layer_on_the_emulator(folder):
    error = smollm2.layer_error(*generate.read(folder), device="emulator", target="gfx1151")
    assert error < smollm2.TOLERANCE


def random_weights(random):
    hidden, inner = SMALL["hidden_size"], SMALL["intermediate_size"]
    shapes = {"embed_tokens": (SMALL["vocab_size"], hidden), "norm": hidden}
    for layer in range(SMALL["num_hidden_layers"]):
        own = {f"self_attn.{it}_proj": (hidden // (1 + (it in "kv")), hidden) for it in "qkvo"}
        own |= {f"mlp.{it}_proj": (inner, hidden) for it in ("gate", "up")}
        own |= {"mlp.down_proj": (hidden, inner)}
        own |= {f"{it}_layernorm": hidden for it in ("input", "post_attention")}
        shapes |= {f"layers.{layer}.{name}": shape for name, shape in own.items()}
    # The gains are exact as `bf16`.
    return {
        f"model.{name}.weight": np.float32(
            random.integers(4, 12, shape) / 8 if shape == hidden else random.normal(0, 0.1, shape)
        )
        for name, shape in shapes.items()
    }


def test_a_text_in_uneven_pieces_fills_the_context(random):
    weights, tokens = random_weights(random), random.integers(0, 80, 96).tolist()
    expected = Reference(SMALL, generate.rounded(weights)).logits(tokens)
    model = generate.Model(SMALL, weights, 96, cache=False, sanitizer="access")
    for count in [1, 2, 33, 1, 40, 17, 1, 1]:
        logits = model.read(tokens[model.position :][:count])
        assert_allclose(logits, expected[model.position - 1], atol=0.03)
    with pytest.raises(ValueError, match="a context of 96"):
        model.read([0])


def test_a_token_that_differs_is_noticed(random):
    reference, tokens = Reference(SMALL, random_weights(random)), [5]
    for _ in range(4):
        tokens.append(int(reference.logits(tokens)[-1].argmax()))
    logits = reference.logits(tokens)
    assert generate.compare(reference, [5], logits) == (5, 0)
    logits[2] *= -1
    assert generate.compare(reference, [5], logits)[0] == 2


def test_a_model_that_does_not_suit_is_refused(tmp_path):
    with pytest.raises(ValueError, match="nowhere has no config.json"):
        generate.read(generate.find(str(tmp_path / "nowhere")))
    for name in generate.FILES:
        (tmp_path / name).write_text(json.dumps(SMALL | {"num_attention_heads": 2}))
    result = ask(tmp_path, f"--model={tmp_path}")
    assert result.returncode == 1
    assert result.stderr == f"{tmp_path}: `head_dim` is 128, and the kernels need 64\n"
