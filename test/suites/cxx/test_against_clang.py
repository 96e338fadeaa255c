"""The same source gives the same values through us as through Clang for the host."""

import os
from pathlib import Path

import numpy as np
import pytest

from loomtest import Program, c_programs, run

LANES = 32
PROGRAMS = 6
BATCHES = int(os.environ.get("LOOM_RANDOM_BATCHES", "2"))

DRIVER = """
#ifdef __cplusplus
extern "C"
#endif
#ifdef __LOOM__
[[loom::kernel, loom::workgroup_size(LANES), loom::workgroup_count(1)]]
#define EACH_LANE unsigned lane = __builtin_amdgcn_workitem_id_x();
#else
#define EACH_LANE for (unsigned lane = 0; lane < LANES; ++lane)
#endif
void programs(const unsigned *in, unsigned long *out) { EACH_LANE { CALLS } }
"""


def compare(device, random, on_host, path, text, names):
    """Each of `names` is a function from a lane's words to a number."""
    calls = "\n".join(
        f"out[{row * LANES} + lane] = {name}(in + {c_programs.WORDS} * lane);"
        for row, name in enumerate(names)
    )
    path.write_text(text + DRIVER.replace("CALLS", calls).replace("LANES", str(LANES)))
    words = random.integers(0, 1 << 32, (LANES, c_programs.WORDS), np.uint32)
    words[:8] >>= random.integers(0, 32, words[:8].shape, np.uint32)
    expected, actual = (np.zeros((len(names), LANES), np.uint64) for _ in range(2))
    on_host(path, "programs", words, expected)
    run(device, Program.of(path, "programs"), 1, words, actual)
    wrong = [name for name, a, b in zip(names, actual, expected, strict=True) if (a != b).any()]
    assert not wrong, path
    assert len(np.unique(expected)) > expected.size // 4


@pytest.mark.parametrize("batch", range(BATCHES))
def test_generated_c(device, random, on_host, tmp_path, batch):
    seeds = range(batch * PROGRAMS, (batch + 1) * PROGRAMS)
    text = c_programs.PRELUDE + "".join(map(c_programs.function, seeds))
    compare(device, random, on_host, tmp_path / "c.c", text, [f"program{it}" for it in seeds])


def test_the_features_of_cxx(device, random, on_host, tmp_path):
    text = (Path(__file__).parent / "sources/language.cpp").read_text()
    names = [line[5:].split(")")[0] for line in text.splitlines() if line.startswith("CASE(")]
    compare(device, random, on_host, tmp_path / "language.cpp", text, names)
