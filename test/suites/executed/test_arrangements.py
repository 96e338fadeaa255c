"""The choices of pitch, of a second buffer and of the order of workgroups change no result."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loomtest import Kernel, Program, compile_ours, run
from loomtest.benchmark.code import inspect, instructions

BARRIER = "kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel)"
#: Each trip stages a row of the input, and adds up what the opposite invocation has staged.
STAGING = """
func.def noinline @peek(%tile: view<8x16xi32>, %row: index, %column: index) -> (i32) {{
  %value = view.load %tile[%row, %column] : view<8x16xi32> -> i32
  func.return %value : i32
}}

kernel.def @staging() {{
  %one = index.constant 1 : index
  %items = index.constant 128 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%items, %one, %one) : index
}} launch(%input: buffer, %output: buffer) {{
  %origin = index.constant 0 : offset
  %bytes = index.constant 512 : offset
  %c0 = index.constant 0 : index
  %c1 = index.constant 1 : index
  %c5 = index.constant 5 : index
  %c16 = index.constant 16 : index
  %c127 = index.constant 127 : index
  %zero = scalar.constant 0 : i32
  %seven = scalar.constant 7 : i32
  %in = buffer.view %input[%origin] : buffer -> view<5x128xi32>
  %out = buffer.view %output[%origin] : buffer -> view<128xi32>
  %storage = buffer.alloca<workgroup> align(16) %bytes : buffer
  %tile = buffer.view %storage[%origin] : buffer -> view<8x16xi32>
  %flat = buffer.view %storage[%origin] : buffer -> view<128xi32>
  %item = kernel.workitem.id<x> : index
  %row = index.div %item, %c16 : index
  %column = index.rem %item, %c16 : index
  %other = index.sub %c127, %item : index
  %other_row = index.div %other, %c16 : index
  %other_column = index.rem %other, %c16 : index
  {before}
  %total = scf.for %trip = [%c0 to %c5 step %c1](%sum = %zero : i32) -> (i32) {policy} {{
    %value = view.load %in[%trip, %item] : view<5x128xi32> -> i32
    {write}
    {barrier}
    {read}
    %next = scalar.fmai %sum, %seven, %seen : i32
    {barrier}
    scf.yield %next : i32
  }}
  {after}
  view.store %last, %out[%item] : i32, view<128xi32>
  kernel.return
}}
"""
WRITE = "view.store %value, %tile[%row, %column] : i32, view<8x16xi32>"
PARTS = {
    "before": "",
    "policy": "",
    "barrier": BARRIER,
    "write": WRITE,
    "read": "%seen = view.load %tile[%other_row, %other_column] : view<8x16xi32> -> i32",
    "after": "%last = scalar.addi %total, %zero : i32",
}
FILL = f"view.store %seven, %flat[%item] : i32, view<128xi32>\n{BARRIER}"
#: What differs from `PARTS`, whether a barrier goes, and whether the pitch changes.
VARIANTS = {
    "plain": ({}, True, True),
    "unrolled": ({"policy": "unroll"}, True, True),
    "pipelined": ({"policy": "pipeline(%c5)"}, True, True),
    "read across rows": (
        {
            "read": """%start = index.rem %other, %c5 : index
              %many = vector.load %flat[%start] : view<128xi32> -> vector<24xi32>
              %seen = vector.reduce<addi> %many, %zero : vector<24xi32>, i32"""
        },
        True,
        True,
    ),
    "used again after the loop": (
        {
            "after": f"""view.store %total, %flat[%item] : i32, view<128xi32>
              {BARRIER}
              %last = view.load %flat[%other] : view<128xi32> -> i32"""
        },
        False,
        True,
    ),
    "read after the loop": (
        {
            "after": """%left = view.load %flat[%other] : view<128xi32> -> i32
              %last = scalar.addi %total, %left : i32"""
        },
        True,
        True,
    ),
    "partly filled once": (
        {
            "before": f"{FILL}\n%is_low = index.cmp ult, %column, %c5 : index",
            "write": f"scf.if %is_low {{\n{WRITE}\n}}",
        },
        False,
        True,
    ),
    "fewer write in each trip": (
        {"write": f"%is_in = index.cmp uge, %column, %trip : index\nscf.if %is_in {{\n{WRITE}\n}}"},
        False,
        True,
    ),
    "updated": (
        {
            "before": FILL,
            "write": """%old = view.load %flat[%item] : view<128xi32> -> i32
              %new = scalar.addi %old, %value : i32
              view.store %new, %flat[%item] : i32, view<128xi32>""",
        },
        True,
        True,
    ),
    "written twice": (
        {
            "write": f"""{WRITE}
              %own = view.load %flat[%item] : view<128xi32> -> i32
              %twice = scalar.addi %own, %own : i32
              view.store %twice, %tile[%row, %column] : i32, view<8x16xi32>"""
        },
        False,
        True,
    ),
    "read in a function": (
        {
            "read": "%seen = func.call @peek(%tile, %other_row, %other_column)"
            " : (view<8x16xi32>, index, index) -> (i32)"
        },
        False,
        False,
    ),
}


def barriers(hsaco):
    return sum(each.mnemonic == "s_barrier" for each in instructions(hsaco))


@pytest.mark.parametrize("name", VARIANTS)
def test_a_stage_moves_only_where_that_is_right(random, name):
    parts, loses_barrier, has_other_pitch = VARIANTS[name]
    program = Program.of(STAGING.format(**PARTS | parts), "staging")
    values, expected = random.integers(-999, 999, (5, 128), np.int32), np.zeros(128, np.int32)
    run("cpu", program, 1, values, expected)
    code = {it: compile_ours(program, f"gfx1151:{it}") for it in ("buffers1", "buffers2")}
    for pitch in ("padded", "swizzled"):
        code[pitch] = compile_ours(program, f"gfx1151:buffers2:pitch-{pitch}")
        assert (code[pitch] != code["buffers2"]) == has_other_pitch
    assert (barriers(code["buffers2"]) < barriers(code["buffers1"])) == loses_barrier
    assert inspect(code["buffers2"]).lds == 512 << loses_barrier
    for hsaco in code.values():
        for backwards in (False, True):
            result = np.zeros(128, np.int32)
            Kernel(hsaco).launch(1, values, result, backwards=backwards)
            assert_array_equal(result, expected)


ORDER = """
kernel.def @order() {
  %one = index.constant 1 : index
  %most = index.constant 16 : index
  kernel.launch.config workgroups(%most, %most, %one) workgroup_size(%one, %one, %one) : index
} launch(%counter: buffer, %turns: buffer) {
  %origin = index.constant 0 : offset
  %one = scalar.constant 1 : i32
  %count = buffer.view %counter[%origin] : buffer -> view<1xi32>
  %all = buffer.view %turns[%origin] : buffer -> view<16x16xi32>
  %x = kernel.workgroup.id<x> : index
  %y = kernel.workgroup.id<y> : index
  %turn = view.atomic.rmw<addi> %one, %count[0] {ordering = relaxed, scope = device}
    : i32, view<1xi32> -> i32
  view.store %turn, %all[%y, %x] : i32, view<16x16xi32>
  kernel.return
}
"""


@pytest.mark.parametrize("device_name", ["emulator", "ptx"])
@pytest.mark.parametrize(("columns", "rows", "band"), [(16, 16, 4), (5, 11, 4), (3, 7, 32)])
def test_workgroups_are_visited_in_bands(device_name, columns, rows, band):
    """A host may launch fewer than the launch region asks for."""
    turns = np.full((16, 16), -1, np.int32)
    program = Program((ORDER,), "order", {"loom.compiler.band": band})
    run(device_name, program, (columns, rows, 1), np.zeros(1, np.int32), turns)
    expected = np.full((16, 16), -1)
    places = sorted(np.ndindex(rows, columns), key=lambda it: (it[0] // band, it[1], it[0]))
    expected[tuple(zip(*places, strict=True))] = range(len(places))
    assert_array_equal(turns, expected)
