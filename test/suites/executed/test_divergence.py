"""Generated kernels with collectives and barriers under nested branches and loops.

Each statement is made twice: as Loom text, and as a function that runs it on all invocations of
a workgroup under a mask, which is what the language says it means.
"""

import itertools
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loomtest import Program, run

VARIABLES, GROUPS = 4, 3
#: Who is known to agree on a condition, and so to be active together.
WORKGROUP, WAVE, LANE = range(3)
TYPES = ", ".join(["i32"] * VARIABLES)
ARITHMETIC = {"addi": np.add, "subi": np.subtract, "xori": np.bitwise_xor, "muli": np.multiply}
COMBINERS = {"addi": np.add, "xori": np.bitwise_xor, "maxsi": np.maximum, "minsi": np.minimum}


class Generator:
    """A statement returns `step(values, mask)`, which adds its results to `values` by name."""

    def __init__(self, random, size, wave):
        self.random, self.size, self.wave = random, size, wave
        self.lines, self.names = [], (f"%v{index}" for index in itertools.count())
        self.waves = np.arange(size) // wave
        self.steps = []

    def pick(self, choices):
        return list(choices)[self.random.integers(len(choices))]

    def define(self, text, compute):
        name = next(self.names)
        self.lines.append(f"{name} = {text}")
        self.steps.append(lambda values, mask: values.update({name: compute(values, mask)}))
        return name

    def constant(self, value):
        lanes = np.full(self.size, value, np.int32)
        return self.define(f"scalar.constant {value} : i32", lambda *_: lanes)

    def binary(self, op, function, a, b):
        return self.define(f"scalar.{op} {a}, {b} : i32", lambda v, _: function(v[a], v[b]))

    def small(self, variables, sharers):
        """A number from 0 to 3 on which `sharers` agree."""
        source = ["%group", "%wave", self.pick([*variables, "%flat"])][sharers]
        source = self.binary("addi", np.add, source, self.constant(self.random.integers(4)))
        return self.binary("andi", np.bitwise_and, source, self.constant(3))

    def condition(self, variables, sharers):
        a, b = self.small(variables, sharers), self.constant(self.random.integers(1, 4))
        return self.define(f"scalar.cmpi slt, {a}, {b} : i32", lambda v, _: v[a] < v[b])

    def per_wave(self, text, source, compute):
        """`compute` takes the values and the numbers of a wave's active lanes."""

        def step(values, mask):
            result = np.zeros(self.size, np.int32)
            for wave in np.unique(self.waves[mask]):
                active = np.flatnonzero(mask & (self.waves == wave))
                result[active] = compute(values[source][active], active % self.wave)
            return result

        return self.define(text, step)

    def arithmetic(self, variables):
        op = self.pick(ARITHMETIC)
        other = self.pick([*variables, "%flat", "%wave", "%group", self.constant(77)])
        return self.binary(op, ARITHMETIC[op], self.pick(variables), other)

    def uniform(self, _variables):
        return self.pick(["%group", "%wave", self.constant(5)])

    def reduce(self, variables):
        kind, x = self.pick(COMBINERS), self.pick(variables)
        text = f"kernel.subgroup.reduce<{kind}> {x} : i32"
        return self.per_wave(text, x, lambda x, _: COMBINERS[kind].reduce(x, dtype=np.int32))

    def first(self, variables):
        x = self.pick(variables)
        return self.per_wave(f"kernel.subgroup.broadcast.first {x} : i32", x, lambda x, _: x[0])

    def ballot(self, variables):
        vote = self.condition(variables, self.pick([WORKGROUP, LANE, LANE]))
        bits, folded = next(self.names), next(self.names)
        self.lines.append(f"{bits} = kernel.subgroup.vote.ballot {vote} : i1 -> i64")
        self.lines.append(f"{folded} = scalar.remui {bits}, %prime : i64")
        text = f"scalar.trunci {folded} : i64 to i32"
        return self.per_wave(text, vote, lambda x, lanes: sum(1 << int(n) for n in lanes[x]) % 9973)

    def shuffle(self, variables):
        x, step = self.pick(variables), self.pick([1, 2, 5, 7])
        operands = f"{x}, {self.constant(step)}, {self.constant(self.wave)}"
        source = np.arange(self.size) ^ step
        name = self.define("", lambda values, _: values[x][source])
        self.lines[-1] = (
            f"{name}, {name}ok = kernel.subgroup.shuffle<xor> {operands} : i32, i32, i32"
        )
        return name

    def workgroup_reduce(self, variables):
        x = self.pick(variables)
        text = f"kernel.workgroup.reduce<addi> {x} : i32"
        return self.define(text, lambda v, _: np.full(self.size, v[x].sum(dtype=np.int32)))

    def exchange(self, variables):
        """Reads what a neighbour, or one invocation for all, has put in workgroup memory."""
        x, view = self.pick(variables), f"view<{self.size}xi32>"
        barrier = "kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel)"
        self.lines += [barrier, f"view.store {x}, %shared[%id] : i32, {view}", barrier]
        if self.random.integers(2):
            return self.define(
                f"view.load %shared[%mirror] : {view} -> i32", lambda v, _: v[x][::-1]
            )
        text = f"view.load %shared[3] : {view} -> i32"
        return self.define(text, lambda v, _: np.full(self.size, v[x][3]))

    def private(self, variables):
        """Swaps a value with the one in the invocation's private memory."""
        x = self.pick(variables)
        old = self.define("view.load %own[0] : view<1xi32> -> i32", lambda v, _: v["own"])
        self.lines.append(f"view.store {x}, %own[0] : i32, view<1xi32>")
        self.steps.append(lambda v, mask: v.update(own=np.where(mask, v[x], v["own"])))
        return old

    def guarded(self, variables):
        """Some consecutive invocations store a value, and then all load."""
        x, position = self.pick(variables), self.pick(["%id", "%lane", "%shifted"])
        order, limit = self.pick(["ult", "slt", "eq"]), self.pick([0, 1, 5, 33, 70, 200])
        end, test = next(self.names), next(self.names)
        self.lines += [
            f"{end} = index.constant {limit} : index",
            f"{test} = index.cmp {order}, {position}, {end} : index",
            f"scf.if {test} {{ view.store {x}, %own[0] : i32, view<1xi32> }}",
        ]

        def step(values, mask):
            flat, group = values["%flat"], values["%group"]
            at = {"%id": flat, "%lane": flat % self.wave, "%shifted": flat + group}[position]
            holds = at == limit if order == "eq" else at < limit
            values["own"] = np.where(mask & holds, values[x], values["own"])

        self.steps.append(step)
        return self.define("view.load %own[0] : view<1xi32> -> i32", lambda v, _: v["own"])

    def region(self, variables, together, depth):
        """Returns the function from a mask to what the region yields."""
        outer, self.steps = self.steps, []
        variables, steps = self.statements(variables, together, depth - 1), self.steps
        self.steps = outer
        self.lines.append(f"scf.yield {', '.join(variables)} : {TYPES}")

        def execute(values, mask):
            for step in steps:
                step(values, mask)
            return [values[name] for name in variables]

        return execute

    def branch(self, variables, together, depth):
        sharers, results = self.pick([WORKGROUP, WAVE, LANE]), self.fresh()
        condition = self.condition(variables, sharers)
        self.lines.append(f"{', '.join(results)} = scf.if {condition} -> ({TYPES}) {{")
        yes = self.region(variables, max(together, sharers), depth)
        self.lines.append("} else {")
        no = self.region(variables, max(together, sharers), depth)
        self.lines.append("}")

        def step(values, mask):
            taken = values[condition]
            merged = np.where(taken, yes(values, mask & taken), no(values, mask & ~taken))
            values.update(zip(results, merged, strict=True))

        self.steps.append(step)
        return results

    def loop(self, variables, together, depth):
        sharers = self.pick([WORKGROUP, WAVE, LANE])
        trips, results, carried = self.small(variables, sharers), self.fresh(), self.fresh()
        end, counter = next(self.names), next(self.names)
        bindings = ", ".join(f"{a} = {b} : i32" for a, b in zip(carried, variables, strict=True))
        self.lines.append(f"{end} = index.cast {trips} : i32 to index")
        header = f"scf.for {counter} = [%zero to {end} step %one]({bindings}) -> ({TYPES}) {{"
        self.lines.append(f"{', '.join(results)} = {header}")
        body = self.region(carried, max(together, sharers), depth)
        self.lines.append("}")

        def step(values, mask):
            state = [values[name] for name in variables]
            for trip in range(3):
                values.update(zip(carried, state, strict=True))
                active = mask & (trip < values[trips])
                state = np.where(active, body(values, active), state)
            values.update(zip(results, state, strict=True))

        self.steps.append(step)
        return results

    def fresh(self):
        return [next(self.names) for _ in range(VARIABLES)]

    def statements(self, variables, together, depth):
        simple = [self.arithmetic] * 4 + [self.uniform, self.reduce, self.first, self.ballot]
        simple += [self.private, self.guarded] + [self.shuffle] * (together <= WAVE)
        simple += [self.exchange, self.exchange, self.workgroup_reduce] * (together == WORKGROUP)
        for _ in range(self.random.integers(1, 4) + depth):
            if depth and self.random.integers(3) == 0:
                variables = self.pick([self.branch, self.loop])(variables, together, depth)
            else:
                new = self.pick(simple)(variables)
                # Each value counts in the end, and each moves to another position.
                folded = self.binary("addi", np.add, variables[0], variables[1])
                variables = [*variables[2:], folded, new]
        return variables

    def kernel(self, height):
        """The source, and a function that updates the data of one workgroup."""
        view, inputs = f"view<{GROUPS}x{VARIABLES}x{self.size}xi32>", self.fresh()
        for index, name in enumerate(inputs):
            self.lines.append(f"{name} = view.load %all[%g, {index}, %id] : {view} -> i32")
        outputs = self.statements(inputs, WORKGROUP, 3)
        for index, name in enumerate(outputs):
            self.lines.append(f"view.store {name}, %all[%g, {index}, %id] : i32, {view}")

        def reference(group, data):
            flat = np.arange(self.size, dtype=np.int32)
            values = {"%flat": flat, "%wave": flat // self.wave, "%group": flat * 0 + group}
            values.update(zip(inputs, data, strict=True), own=flat)
            for step in self.steps:
                step(values, np.ones(self.size, bool))
            return [values[name] for name in outputs]

        fields = {"size": self.size, "wave": self.wave, "groups": GROUPS, "view": view}
        fields |= {"width": self.size // height, "height": height}
        return SOURCE.format(body="\n".join(self.lines), **fields), reference


SOURCE = """
amdgpu.target<gfx11-generic> @target {{subgroup_size = {wave}}}
kernel.def target(@target) @generated() {{
  %one = index.constant 1 : index
  %groups = index.constant {groups} : index
  %width = index.constant {width} : index
  %height = index.constant {height} : index
  kernel.launch.config workgroups(%groups, %one, %one) workgroup_size(%width, %height, %one) : index
}} launch(%data: buffer) {{
  %start = index.constant 0 : offset
  %bytes = index.constant 1024 : offset
  %word = index.constant 4 : offset
  %zero = index.constant 0 : index
  %one = index.constant 1 : index
  %size = index.constant {size} : index
  %prime = scalar.constant 9973 : i64
  %width = index.constant {width} : index
  %x = kernel.workitem.id<x> : index
  %y = kernel.workitem.id<y> : index
  %id = index.madd %y, %width, %x : index
  %lane = kernel.subgroup.lane.id : index
  %g = kernel.workgroup.id<x> : index
  %w = kernel.subgroup.id : index
  %shifted = index.add %g, %id : index
  %last = index.sub %size, %one : index
  %mirror = index.sub %last, %id : index
  %flat = index.cast %id : index to i32
  %group = index.cast %g : index to i32
  %wave = index.cast %w : index to i32
  %all = buffer.view %data[%start] : buffer -> {view}
  %lds = buffer.alloca<workgroup> align(4) %bytes : buffer
  %shared = buffer.view %lds[%start] : buffer -> view<{size}xi32>
  %stack = buffer.alloca<private> align(4) %word : buffer
  %own = buffer.view %stack[%start] : buffer -> view<1xi32>
  view.store %flat, %own[0] : i32, view<1xi32>
{body}
  kernel.return
}}
"""


#: More for a longer search.
SEEDS = int(os.environ.get("LOOM_DIVERGENCE_SEEDS", 24))


@pytest.mark.ptx
@pytest.mark.parametrize("seed", range(SEEDS))
def test_generated_control_flow(device, seed):
    random = np.random.default_rng(seed)
    size, wave = [(96, 32), (128, 64), (72, 32), (104, 64), (24, 32), (64, 64)][seed % 6]
    source, reference = Generator(random, size, wave).kernel(height=[1, 2, 1, 4][seed // 6 % 4])
    data = random.integers(-(2**31), 2**31, (GROUPS, VARIABLES, size), np.int32)
    expected = [reference(group, data[group].copy()) for group in range(GROUPS)]
    run(device, Program.of(source, "generated"), GROUPS, data)
    assert_array_equal(data, expected)
