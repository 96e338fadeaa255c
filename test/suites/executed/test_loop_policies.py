"""Loop policies never change a result.

Workgroup g makes g trips, so one launch covers none, one, fewer than the depth, and counts that the
factor does not divide. The hash that the loops compute depends on the order of their iterations,
and the last trip of the last workgroup reads the last row of the input.
"""

from random import Random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loomtest import Program, run

GROUPS, LANES = 12, 64
LOAD = "%x = view.load %rows[%i, %item] : view<[%height]x64xi32> -> i32"
MIX = """%scaled = scalar.muli %hash, %prime : i32
  %next = scalar.addi %scaled, {} : i32"""
BARRIER = "kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel)"
#: Each body, and what it adds to the hash given a row and its number.
BODIES = {
    "plain": (f"{LOAD}\n{MIX.format('%x')}", lambda row, i: row),
    "guarded": (
        f"""%place = index.add %i, %item : index
        %phase = index.rem %place, %c3 : index
        %is_live = index.cmp ne, %phase, %c0 : index
        %added = scf.if %is_live -> (i32) {{
          {LOAD}
          %y = scalar.xori %x, %hash : i32
          %z = scalar.xori %y, %hash : i32
          scf.yield %z : i32
        }} else {{
          scf.yield %prime : i32
        }}
        {MIX.format("%added")}""",
        lambda row, i: np.where((i + np.arange(LANES)) % 3 != 0, row, np.int32(31)),
    ),
    "indirect": (
        f"""{LOAD}
        %any = index.cast %x : i32 to index
        %column = index.andi %any, %c63 : index
        %y = view.load %rows[%i, %column] : view<[%height]x64xi32> -> i32
        {MIX.format("%y")}""",
        lambda row, i: row[row & 63],
    ),
    "staging": (
        f"""{LOAD}
        view.store %x, %shared[%item] : i32, view<64xi32>
        {BARRIER}
        %mirror = index.sub %c63, %item : index
        %y = view.load %shared[%mirror] : view<64xi32> -> i32
        {BARRIER}
        {MIX.format("%y")}""",
        lambda row, i: row[::-1],
    ),
    "nested": (
        f"""%sum = scf.for %j = [%c0 to %c3 step %c1](%part = %prime : i32)
            -> (i32) pipeline(%c2) unroll {{
          %y = view.load %rows[%i, %j] : view<[%height]x64xi32> -> i32
          %more = scalar.addi %part, %y : i32
          scf.yield %more : i32
        }}
        {MIX.format("%sum")}""",
        lambda row, i: np.full(LANES, row[:3].sum() + 31).astype(np.int32),
    ),
}


def policy(random):
    words = [f"pipeline(%c{random.randint(1, 4)})"] if random.random() < 0.8 else []
    if not words or random.random() < 0.7:
        schedule = random.choice(["linear", "interleaved", "recurrence"])
        words.append(f"unroll(%c{random.randint(0, 4)}) schedule({schedule})")
    return " ".join(words)


def kernel(body, policies, first, step):
    constants = {*range(5), 63}
    loops = "".join(
        f"""%hash{index} = scf.for %i = [%c{first} to %end step %c{step}](%hash = %prime : i32)
              -> (i32) {words} {{
          {body}
          scf.yield %next : i32
        }}
        view.store %hash{index}, %out[{index}, %group, %item] : i32, view<{len(policies)}x12x64xi32>
        """
        for index, words in enumerate(policies)
    )
    return f"""kernel.def @k() {{
      %one = index.constant 1 : index
      %groups = index.constant {GROUPS} : index
      %lanes = index.constant {LANES} : index
      kernel.launch.config workgroups(%groups, %one, %one)
        workgroup_size(%lanes, %one, %one) : index
    }} launch(%height: index, %input: buffer, %output: buffer) where [range(%height, 1, 4096)] {{
      {" ".join(f"%c{value} = index.constant {value} : index" for value in sorted(constants))}
      %start = index.constant 0 : offset
      %bytes = index.constant 256 : offset
      %prime = scalar.constant 31 : i32
      %item = kernel.workitem.id<x> : index
      %group = kernel.workgroup.id<x> : index
      %stage = buffer.alloca<workgroup> align(4) %bytes : buffer
      %shared = buffer.view %stage[%start] : buffer -> view<64xi32>
      %rows = buffer.view %input[%start] : buffer -> view<[%height]x64xi32>
      %out = buffer.view %output[%start] : buffer -> view<{len(policies)}x12x64xi32>
      %whole = index.madd %group, %c{step}, %c{first} : index
      %slack = index.constant {step - 1} : index
      %end = index.sub %whole, %slack : index
      {loops}
      kernel.return
    }}"""


@pytest.mark.parametrize("shape", BODIES)
@pytest.mark.parametrize(("first", "step"), [(0, 1), (2, 3)])
def test_policies_keep_the_result(device, random, shape, first, step):
    body, added = BODIES[shape]
    choices = Random(f"{shape} {step}")
    policies = [policy(choices) for _ in range(5)]
    height = first + (GROUPS - 2) * step + 1
    rows = random.integers(-(2**31), 2**31, (height, LANES), dtype=np.int32)
    expected = np.full((GROUPS, LANES), 31, dtype=np.int32)
    for trips in range(1, GROUPS):
        i = first + (trips - 1) * step
        expected[trips] = expected[trips - 1] * np.int32(31) + added(rows[i], i)
    found = np.zeros((len(policies), GROUPS, LANES), dtype=np.int32)
    run(device, Program.of(kernel(body, policies, first, step), "k"), GROUPS, height, rows, found)
    for words, result in zip(policies, found, strict=True):
        assert_array_equal(result, expected, err_msg=words)
