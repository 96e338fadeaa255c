"""Loops that the CPU runs for eight lanes at a time, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loomtest import Program, run
from loomtest.tools import execute, scratch_folder, tool

TRIPS = 3
#: The element where a lane reads, as ops on `%lane` that define `%own` and as a function.
PATTERNS = {
    "apart": ("%own = index.mul %lane, %c16 : index", lambda lane: 16 * lane),
    "pairs": ("%own = index.div %lane, %c2 : index", lambda lane: lane // 2),
    "thirds": (
        "%third = index.div %lane, %c3 : index %own = index.mul %third, %c3 : index",
        lambda lane: lane // 3 * 3,
    ),
    "eights": ("%own = index.div %lane, %c8 : index", lambda lane: lane // 8),
    "backwards": (
        "%low = index.rem %lane, %c16 : index %own = index.sub %c16, %low : index",
        lambda lane: 16 - lane % 16,
    ),
}


def looping(size, arguments, body):
    """`body` turns `%sum` into `%next` for each `%trip`. The last goes to `%sums`."""
    constants = (f"%c{it} = index.constant {it} : index" for it in (0, 1, 2, 3, 8, 16))
    source = f"""kernel.def @k() {{
      %c1 = index.constant 1 : index
      %size = index.constant {size} : index
      kernel.launch.config workgroups(%c1, %c1, %c1) workgroup_size(%size, %c1, %c1) : index
    }} launch(%trips: index, {arguments}, %sums: view<{size}xi32>) where [range(%trips, 1, 9)] {{
      {" ".join(constants)}
      %lane = kernel.workitem.id<x> : index
      %zero = scalar.constant 0 : i32
      %total = scf.for %trip = [%c0 to %trips step %c1](%sum = %zero : i32) -> (i32) {{
        {body}
        scf.yield %next : i32
      }}
      view.store %total, %sums[%lane] : i32, view<{size}xi32>
      kernel.return
    }}"""
    return Program.of(source, "k")


def is_in_lockstep(program):
    """Only those loops have vectors of eight words before LLVM has seen them."""
    with scratch_folder() as folder:
        flags = ["--target=cpu", "--format=host-header", "--trace-after=lower"]
        flags += ["--trace-format=text", "--trace-output=stdout", "-o", folder / "k.h"]
        return "vector<8xi32>" in execute(
            tool("loom-compile"), *program.command_line(folder), *flags
        )


@pytest.mark.parametrize(
    "size, bits, count, pattern",
    [
        (32, 8, 16, "apart"),
        (32, 8, 4, "pairs"),
        (40, 8, 3, "thirds"),
        (256, 16, 4, "backwards"),
        (64, 16, 16, "pairs"),
        (96, 16, 2, "eights"),
        (32, 32, 4, "thirds"),
        (128, 32, 2, "backwards"),
        (32, 32, 3, "apart"),
    ],
)
def test_guarded_vectors(random, size, bits, count, pattern):
    """The limit cuts through a group, and the buffer ends with the last element that is read."""
    ops, own = PATTERNS[pattern]
    places = own(np.arange(size)) + 3 * np.arange(TRIPS)[:, None]
    limit = int(places[-1, 21] + 1)
    element, vector = f"i{bits}", f"vector<{count}xi{bits}>"
    source, target = f"view<{limit + count - 1}x{element}>", f"view<9x{size}x{count}x{element}>"
    widen = f"vector.extsi %twice : {vector} to" if bits < 32 else "vector.andi %twice, %twice :"
    terms = "".join(
        f"""%e{it} = vector.extract %wide[{it}] : vector<{count}xi32> -> i32
        %p{it} = scalar.muli %t{it}, %e{it} : i32
        %t{it + 1} = scalar.addi %p{it}, %e{it} : i32\n"""
        for it in range(count)
    )
    body = f"""{ops}
      %base = index.mul %trip, %c3 : index
      %place = index.add %base, %own : index
      %inside = index.cmp ult, %place, %limit : index
      %next = scf.if %inside -> (i32) {{
        %loaded = vector.load %data[%place] : {source} -> {vector}
        %twice = vector.addi %loaded, %loaded : {vector}
        vector.store %twice, %copies[%trip, %lane, 0] : {vector}, {target}
        %wide = {widen} vector<{count}xi32>
        %t0 = scalar.addi %sum, %sum : i32
        {terms}
        scf.yield %t{count} : i32
      }} else {{
        scf.yield %sum : i32
      }}"""
    program = looping(size, f"%limit: index, %data: {source}, %copies: {target}", body)
    data = random.integers(0, 2**bits, limit + count - 1).astype(f"i{bits // 8}")
    copies, sums = np.zeros((9, size, count), data.dtype), np.zeros(size, np.int32)
    expected, totals = copies.copy(), sums.copy()
    for trip, lanes in enumerate(places < limit):
        expected[trip, lanes] = 2 * data[places[trip, lanes, None] + np.arange(count)]
        totals[lanes] *= 2
        for column in expected[trip, lanes].T:
            totals[lanes] = totals[lanes] * column + column
    assert is_in_lockstep(program)
    run("cpu", program, 1, TRIPS, limit, data, copies, sums)
    assert_array_equal(copies, expected)
    assert_array_equal(sums, totals)


@pytest.mark.parametrize("signs", ["ss", "su", "us", "uu"])
@pytest.mark.parametrize("bits", [8, 4])
def test_dot_products_of_extremes(random, bits, signs):
    """x86's own sums of byte products would saturate on these."""
    op, vector = ("dot4i", "vector<4xi8>") if bits == 8 else ("dot8i4", "vector<1xi32>")
    words = f"view<9x64x{vector[7:]}"
    body = f"""%half = index.div %lane, %c2 : index
      %x = vector.load %a[%trip, %lane, 0] : {words} -> {vector}
      %y = vector.load %b[%trip, %half, 0] : {words} -> {vector}
      %sums1 = vector.splat %sum : vector<1xi32>
      %dot = vector.{op}<{signs[0]}{bits}{signs[1]}{bits}> %x, %y, %sums1
        : {f"{vector}, {vector}, " if bits == 8 else ""}vector<1xi32>
      %next = vector.extract %dot[0] : vector<1xi32> -> i32"""
    program = looping(64, f"%a: {words}, %b: {words}", body)
    edges = np.array([0x80, 0x7F, 0xFF, 0x88, 0x77, 0x01], np.uint8)
    a, b = random.choice(edges, (2, 9, 64, 4), p=[0.5, 0.1, 0.2, 0.1, 0.05, 0.05])

    def fields(data, sign):
        parts = (data[..., None].astype(int) >> np.arange(0, 8, bits)) % 2**bits
        return parts - (parts >> bits - 1 << bits if sign == "s" else 0)

    sums = np.zeros(64, np.int32)
    assert is_in_lockstep(program)
    run("cpu", program, 1, 9, a, b, sums)
    terms = fields(a, signs[0]) * fields(b, signs[1])[:, np.arange(64) // 2]
    assert_array_equal(sums, terms.sum((0, 2, 3)))
