"""Workgroup allocations share bytes exactly when no two invocations can tell."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loomtest import Program, compile_ours, run, sizes
from loomtest.devices import Kernel

BARRIER = "kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel)"
VIEW = "view<128xi32>"


def mirror(name):
    """Reverses the workgroup's row of `%data` through the allocation `name`, and adds one."""
    return f"""
        %own_{name} = view.load %row[%group, %item] : view<2x128xi32> -> i32
        view.store %own_{name}, %{name}[%item] : i32, {VIEW}
        {BARRIER}
        %far_{name} = view.load %{name}[%opposite] : {VIEW} -> i32
        %next_{name} = scalar.addi %far_{name}, %one : i32
        view.store %next_{name}, %row[%group, %item] : i32, view<2x128xi32>"""


A, B = mirror("a"), mirror("b")
TWICE = "scf.for %trip = [%c0 to %c2 step %c1]"
#: The body, how many allocations it needs at once, and how often it mirrors.
BODIES = {
    "a barrier between": (f"{A} {BARRIER} {B}", 1, 2),
    "no barrier between": (f"{A} {B}", 2, 2),
    "a loop that ends in a barrier": (f"{TWICE} {{ {A} {BARRIER} }} {B}", 1, 3),
    "one loop around both": (f"{TWICE} {{ {A} {BARRIER} {B} {BARRIER} }}", 2, 4),
    "a barrier that may be skipped": (f"{A} scf.if %is_first {{ {BARRIER} }} {B}", 2, 2),
    "exclusive branches": (f"scf.if %is_first {{ {A} }} else {{ {B} }}", 1, 1),
}


@pytest.mark.parametrize("name", BODIES)
def test_sharing(device, random, name):
    body, needed, mirrors = BODIES[name]
    source = f"""
        kernel.def @k() {{
          %c1 = index.constant 1 : index
          %c2 = index.constant 2 : index
          %c128 = index.constant 128 : index
          kernel.launch.config workgroups(%c2, %c1, %c1) workgroup_size(%c128, %c1, %c1) : index
        }} launch(%data: buffer) {{
          %c0 = index.constant 0 : index
          %c1 = index.constant 1 : index
          %c2 = index.constant 2 : index
          %last = index.constant 127 : index
          %one = scalar.constant 1 : i32
          %origin = index.constant 0 : offset
          %bytes = index.constant 512 : offset
          %item = kernel.workitem.id<x> : index
          %group = kernel.workgroup.id<x> : index
          %opposite = index.sub %last, %item : index
          %is_first = index.cmp eq, %group, %c0 : index
          %row = buffer.view %data[%origin] : buffer -> view<2x128xi32>
          %a_bytes = buffer.alloca<workgroup> align(16) %bytes : buffer
          %b_bytes = buffer.alloca<workgroup> align(16) %bytes : buffer
          %a = buffer.view %a_bytes[%origin] : buffer -> {VIEW}
          %b = buffer.view %b_bytes[%origin] : buffer -> {VIEW}
          {body}
          kernel.return
        }}"""
    program, data = Program.of(source, "k"), random.integers(0, 1000, (2, 128), np.int32)
    expected = data[:, :: (-1) ** mirrors] + mirrors
    run(device, program, 2, data)
    assert_array_equal(data, expected)
    assert Kernel(compile_ours(program)).metadata[".group_segment_fixed_size"] == 512 * needed


@pytest.mark.parametrize("space", ["workgroup", "private"])
def test_an_empty_allocation_may_be_used_by_code_that_never_runs(device, space):
    text = sizes.kernel(
        [
            f"%none = buffer.alloca<{space}> align(4) %start : buffer",
            "%words = buffer.view %none[%start] : buffer -> view<1xi32>",
            "%y = scalar.addi %x, %x : i32",
            "%never = scalar.cmpi slt, %y, %x : i32",
            "scf.if %never {",
            "view.store %x, %words[0] : i32, view<1xi32>",
            "%again = view.load %words[0] : view<1xi32> -> i32",
            "view.atomic.reduce<addi> %again, %row[0] {ordering = relaxed, scope = device} "
            f": i32, {sizes.ROW}",
            "}",
        ]
    )
    data = np.arange(64, dtype=np.int32)
    run(device, Program.of(text, "k"), 1, data)
    assert_array_equal(data, 2 * np.arange(64))
