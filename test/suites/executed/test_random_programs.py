"""Seeded random programs on each device, against a plain evaluation and docs/math.md.

LOOM_RANDOM_BATCHES=N runs N batches of programs, for a longer search.
"""

import os
from dataclasses import replace

import pytest

from loomtest.batch import Batch, check, lanewise_case
from loomtest.catalog.values import named
from loomtest.generator import random_program
from loomtest.numbers import F32

PROGRAMS = 20


@pytest.mark.parametrize("batch", range(int(os.environ.get("LOOM_RANDOM_BATCHES", 5))))
def test_random_programs(device, random, batch):
    seeds = range(batch * PROGRAMS, (batch + 1) * PROGRAMS)
    check(map(random_program, seeds), device, random, rows=64)


@pytest.mark.parametrize(
    ("op", "wrong"),
    [
        ("expf", "%r = scalar.expm1f %a : f32"),
        ("sinf", "%r = scalar.sinf<afn> %a : f32"),
        ("roundf", "%r = scalar.roundevenf %a : f32"),
        ("negf", "%zero = scalar.constant 0.0 : f32\n%r = scalar.subf %zero, %a : f32"),
    ],
    ids=["value", "accuracy", "ties", "sign_of_zero"],
)
def test_a_wrong_kernel_fails(device, random, op, wrong):
    right = lanewise_case(named(op, F32), ())
    failures = Batch([right, replace(right, text=wrong)]).failures(device, random)
    assert [failure.startswith(wrong) for failure in failures] == [True]
