"""A loop makes the trips that its bounds give, also where they lie at the ends of an index.

Each invocation reads its own bounds, and hashes the positions that it visits.
"""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loomtest import Program, run

LANES, TOP, BOTTOM = 32, 2**63 - 1, -(2**63)
EXIT = """%never = scalar.cmpi eq, %hash, %absent : i64
    func.exit %never : i1 { func.return %hash : i64 }"""
#: A policy, and what the body starts with.
FORMS = {
    "plain": ("", ""),
    "unrolled": ("unroll(%c3)", ""),
    "interleaved": ("unroll(%c2) schedule(interleaved)", ""),
    "pipelined": ("pipeline(%c3)", ""),
    "both": ("pipeline(%c2) unroll(%c2)", ""),
    "with_exit": ("", EXIT),
}
SOURCE = """
func.def @visit(%lower: {type}, %upper: {type}, %seed: view<1xi64>) -> (i64) {{
  %c2 = index.constant 2 : index
  %c3 = index.constant 3 : index
  %step = index.constant {step} : {type}
  %one = scalar.constant 1 : i64
  %absent = scalar.constant 77 : i64
  %all = scf.for %i = [%lower to %upper step %step](%hash = %one : i64) -> (i64) {policy} {{
    {start}
    %prime = view.load %seed[0] : view<1xi64> -> i64
    %position = index.cast %i : {type} to i64
    %scaled = scalar.muli %hash, %prime : i64
    %next = scalar.addi %scaled, %position : i64
    scf.yield %next : i64
  }}
  func.return %all : i64
}}

kernel.def @k() {{
  %one = index.constant 1 : index
  %lanes = index.constant 32 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%lanes, %one, %one) : index
}} launch(%bounds: buffer, %factor: buffer, %out: buffer) {{
  %origin = index.constant 0 : offset
  %item = kernel.workitem.id<x> : index
  %pairs = buffer.view %bounds[%origin] : buffer -> view<32x2xi64>
  %seed = buffer.view %factor[%origin] : buffer -> view<1xi64>
  %first = view.load %pairs[%item, 0] : view<32x2xi64> -> i64
  %second = view.load %pairs[%item, 1] : view<32x2xi64> -> i64
  %lower = index.cast %first : i64 to {type}
  %upper = index.cast %second : i64 to {type}
  %hash = func.call @visit(%lower, %upper, %seed) : ({type}, {type}, view<1xi64>) -> (i64)
  %results = buffer.view %out[%origin] : buffer -> view<32xi64>
  view.store %hash, %results[%item] : i64, view<32xi64>
  kernel.return
}}
"""


def extreme_bounds(random, step, bottom):
    """Loops of a few trips, or none, that touch either end of the range or the ends of 32 bits."""
    pairs = [(TOP, bottom), (TOP, TOP), (TOP - 1, TOP), (bottom, bottom + 1), (0, bottom)]
    pairs += [(bottom, TOP)] * (step > 2**59)
    while len(pairs) < LANES:
        length = int(random.integers(8)) * step + int(random.integers(-2, 3))
        end = [TOP, bottom + length, 2**31 - 1, 2**32, length // 2][len(pairs) % 5]
        pairs.append(tuple(min(max(each, bottom), TOP) for each in (end - length, end)))
    return pairs


@pytest.mark.ptx
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("type", "step"),
    [("index", 1), ("index", 7), ("index", 2**61 + 1), ("index", TOP), ("offset", 2**40)],
)
def test_loop_visits_its_positions(device, random, form, type, step):
    policy, start = FORMS[form]
    source = SOURCE.format(type=type, step=step, policy=policy, start=start)
    pairs = extreme_bounds(random, step, BOTTOM if type == "index" else 0)
    prime, out = 1_000_003, np.zeros(LANES, np.uint64)
    run(device, Program.of(source, "k"), 1, np.array(pairs), np.array([prime]), out)
    right = []
    for lower, upper in pairs:
        right.append(1)
        for position in range(lower, upper, step):
            right[-1] = (right[-1] * prime + position) % 2**64
    assert_array_equal(out, np.array(right, np.uint64))
