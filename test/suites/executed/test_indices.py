"""Seeded programs of index arithmetic against Python's integers.

Values and assumed ranges straddle the 24-bit and 32-bit boundaries, where narrowing can go wrong.
"""

import operator
import random as seeded
from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loomtest import Program, run

LANES, GROUPS, SLOTS, ROW = 64, 2, 4099, 3
EDGES = [1, 2, 3, 7, 8, 40, 256, 4095, 2**16, 2**24, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**40]
BINARY = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.floordiv,
    "rem": operator.mod,
    "min": min,
    "max": max,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
}
ORDERS = {
    "slt": operator.lt,
    "sge": operator.ge,
    "eq": operator.eq,
    "ult": lambda a, b: a % 2**64 < b % 2**64,
}


class Generator:
    """Writes ops, and keeps the value that each invocation gets from them."""

    def __init__(self, seed):
        self.random, self.lines, self.names = seeded.Random(seed), [], count()
        everyone = range(LANES * GROUPS)
        self.arguments = [self.edge() * self.random.choice([1, 1, -1]) for _ in range(3)]
        self.values = {f"%a{n}": [each] * len(everyone) for n, each in enumerate(self.arguments)}
        self.values["%item"] = [each % LANES for each in everyone]
        self.values["%group"] = [each // LANES for each in everyone]

    def edge(self):
        return max(1, self.random.choice(EDGES) - self.random.choice([0, 0, 1, 70]))

    def add(self, text, values):
        name = f"%v{next(self.names)}"
        self.lines.append(f"{name} = {text}")
        self.values[name] = list(values)
        return name

    def constant(self, value):
        return self.add(f"index.constant {value} : index", [value] * LANES * GROUPS)

    def pick(self):
        if self.random.random() < 0.25:
            return self.constant(self.edge())
        names = list(self.values)
        return self.random.choice(self.random.choice([names, names[:5], names[-6:]]))

    def assume(self, name):
        values = self.values[name]
        low = self.random.choice([min(values), min(0, *values), min(values) - self.edge()])
        high = max(values) + self.random.choice([0, 0, self.edge()])
        facts = f"range({name}, {low}, {high})"
        if 1 < (divisor := int(np.gcd.reduce(values))) < 2**20:
            facts += f", mul({name}, {divisor})"
        return self.add(f"index.assume {name} [{facts}] : index", values)

    def binary(self, op, a, b):
        left, right = self.values[a], self.values[b]
        if op in ("div", "rem") and (min(left) < 0 or min(right) < 1):
            return None
        values = list(map(BINARY[op], left, right))
        if max(map(abs, values)) >= 2**60:
            return None
        return self.add(f"index.{op} {a}, {b} : index", values)

    def select(self):
        order, (a, b, c, d) = self.random.choice(list(ORDERS)), (self.pick() for _ in range(4))
        test = f"%t{next(self.names)}"
        self.lines.append(f"{test} = index.cmp {order}, {a}, {b} : index")
        rows = zip(*(self.values[each] for each in (a, b, c, d)), strict=True)
        chosen = (yes if ORDERS[order](x, y) else no for x, y, yes, no in rows)
        branch = f"{{ scf.yield {c} : index }} else {{ scf.yield {d} : index }}"
        forms = [f"scf.select {test}, {c}, {d} : index", f"scf.if {test} -> (index) {branch}"]
        self.add(self.random.choice(forms), chosen)

    def split_and_join(self):
        """A quotient and a remainder in one sum, which may or may not undo their division."""
        source, divisor = self.pick(), self.pick()
        if quotient := self.binary("div", source, divisor):
            other, scale = self.random.choice([source, source, self.pick()]), self.pick()
            parts = self.binary("mul", quotient, divisor), self.binary("rem", other, divisor)
            if all(parts) and self.random.random() < 0.5:
                parts = [self.binary("mul", each, scale) for each in parts]
            if all(parts):
                self.binary("add", *parts)

    def through_i32(self):
        source, word = self.pick(), f"%t{next(self.names)}"
        self.lines.append(f"{word} = index.cast {source} : index to i32")
        wrapped = ((each + 2**31) % 2**32 - 2**31 for each in self.values[source])
        self.add(f"index.cast {word} : i32 to index", wrapped)

    def loop(self):
        """Sums the induction variable, over a few trips that may differ between lanes."""
        lower, step, start = self.pick(), self.constant(self.edge()), self.pick()
        first, stride = self.values[lower], self.values[step][0]
        end = min(first) + self.random.randrange(4) * stride + self.random.randrange(-2, 3)
        if max(abs(end), *map(abs, self.values[start])) >= 2**56:
            return
        sums = [
            base + sum(range(each, end, stride))
            for each, base in zip(first, self.values[start], strict=True)
        ]
        header = f"%i = [{lower} to {self.constant(end)} step {step}](%sum = {start} : index)"
        body = "%next = index.add %sum, %i : index scf.yield %next : index"
        self.add(f"scf.for {header} -> (index) {{ {body} }}", sums)

    def load(self, table):
        """Reads a table at a row that is any expression in range."""
        source = self.pick()
        low = min(self.values[source])
        row = self.binary("sub", source, self.constant(low))
        if row and max(self.values[row]) >= SLOTS:
            row = self.binary("rem", row, self.constant(SLOTS))
        if row:
            word, column = f"%t{next(self.names)}", self.random.randrange(ROW)
            view = f"view<{SLOTS}x{ROW}xi32>"
            self.lines.append(f"{word} = view.load %table_view[{row}, {column}] : {view} -> i32")
            found = (int(table[each, column]) for each in self.values[row])
            self.add(f"index.cast {word} : i32 to index", found)

    def grow(self, table):
        def arithmetic():
            op = self.random.choice([*BINARY, "add", "add", "mul", "div", "rem"])
            self.binary(op, self.pick(), self.pick())

        def assumption():
            self.assume(self.pick())

        steps = [arithmetic, assumption, self.select, self.through_i32, self.loop]
        for step in self.random.choices(
            [*steps, self.split_and_join, lambda: self.load(table)], [9, 4, 1, 1, 1, 3, 2], k=80
        ):
            step()

    def source(self):
        out = f"view<{len(self.values)}x{GROUPS}x{LANES}xi64>"
        stores = (
            f"%w{row} = index.cast {name} : index to i64\n"
            f"view.store %w{row}, %out_view[{row}, %group, %item] : i64, {out}"
            for row, name in enumerate(self.values)
        )
        body = "\n".join([*self.lines, *stores])
        return f"""
            kernel.def @indices() {{
              %c1 = index.constant 1 : index
              %groups = index.constant {GROUPS} : index
              %lanes = index.constant {LANES} : index
              kernel.launch.config workgroups(%groups, %c1, %c1)
                workgroup_size(%lanes, %c1, %c1) : index
            }} launch(%a0: index, %a1: index, %a2: index, %table: buffer, %out: buffer) {{
              %origin = index.constant 0 : offset
              %item = kernel.workitem.id<x> : index
              %group = kernel.workgroup.id<x> : index
              %table_view = buffer.view %table[%origin] : buffer -> view<{SLOTS}x{ROW}xi32>
              %out_view = buffer.view %out[%origin] : buffer -> {out}
              {body}
              kernel.return
            }}"""


@pytest.mark.parametrize("seed", range(12))
def test_index_arithmetic_means_what_it_would_in_64_bits(device, random, seed):
    table = random.integers(-(2**31), 2**31, (SLOTS, ROW), np.int32)
    program = Generator(seed)
    program.grow(table)
    expected = np.array(list(program.values.values()), np.int64)
    results = np.zeros_like(expected)
    run(device, Program.of(program.source(), "indices"), GROUPS, *program.arguments, table, results)
    for name, actual, wanted in zip(program.values, results, expected, strict=True):
        assert_array_equal(actual, wanted, err_msg=name)
