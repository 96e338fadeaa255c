"""The reference of the generated C++ can be trusted. test_generated.py runs the programs."""

import os
import subprocess
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from loomtest.generators.cxx import host, make
from loomtest.generators.cxx.kernel import ENTRY
from loomtest.tools import LLVM

PROGRAMS = 15 * int(os.environ.get("LOOM_RANDOM_BATCHES", "2"))
CHECKED = [str(LLVM / "clang++"), "-fsanitize=undefined,float-cast-overflow", "-fsanitize-trap=all"]


def test_programs_and_their_reductions_are_defined():
    programs = [make(seed) for seed in range(PROGRAMS)]
    programs += islice(programs[0].smaller({}), 0, 200, 20)
    launches = [each.launch() for each in programs]
    for by_gcc, by_clang in zip(
        host.results(launches), host.results(launches, CHECKED), strict=True
    ):
        for first, second in zip(by_gcc, by_clang, strict=True):
            np.testing.assert_array_equal(first, second)


def test_undefined_behaviour_is_noticed():
    source = f"{ENTRY}(long *in, int *, char *, char *) {{ in[threadIdx.x] *= 3; }}"
    with pytest.raises(subprocess.CalledProcessError):
        host.results([replace(make(0).launch(), source=source)], CHECKED)
