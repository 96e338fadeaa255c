"""PTX is assembled by NVIDIA's `ptxas`, and run on a model of it. None has run on a GPU.

Other tests with the mark `ptx` do the same, and `--devices=ptx` makes all of them.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import Program, corpus, ptx, run
from loomtest.assembler import TARGETS, verdict
from loomtest.batch import check
from loomtest.catalog import groups
from loomtest.classic import PROBLEMS, in_loom
from loomtest.devices import launch_ptx
from loomtest.formats import from_bf16, to_bf16
from loomtest.tools import compile_ptx


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", PROBLEMS)
def test_classic_kernel(random, name, target):
    problem = PROBLEMS[name](random)
    run("ptx", in_loom(name), problem.grid, *problem.arguments, target=target)
    problem.check()


@pytest.mark.parametrize(
    "group",
    [
        *("bits", "dots", "control", "buffers", "votes", "matrices", "collectives-i32"),
        *("atomics-i8", "atomics-f32", "arithmetic-bf16", "vectors-f16"),
    ],
)
def test_ops(random, group):
    check(groups()[group](), "ptx", random)


@pytest.mark.parametrize("position", range(0, 146, 12))
def test_a_sample_of_the_corpus_assembles(position):
    program = list(corpus.kernels().values())[position]
    outcome = verdict(program, TARGETS[position // 12 % 2])
    assert outcome.endswith("assembled") or "subgroup size of 64" in outcome


ONE_WARP = """{record}
kernel.def {pin} @product() {{
  %one = index.constant 1 : index
  %lanes = index.constant 32 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%lanes, %one, %one) : index
}} launch(%a: buffer, %b: buffer, %c: buffer) {{
  %origin = index.constant 0 : offset
  %m = index.constant 16 : index
  %n = index.constant {n} : index
  %k = index.constant {k} : index
  %lane = kernel.subgroup.lane.id : index
  %as = buffer.view %a[%origin] : buffer -> view<32x{a}>
  %bs = buffer.view %b[%origin] : buffer -> view<32x{b}>
  %cs = buffer.view %c[%origin] : buffer -> view<32x{c}>
  %x = vector.load %as[%lane, 0] : view<32x{a}> -> vector<{a}>
  %y = vector.load %bs[%lane, 0] : view<32x{b}> -> vector<{b}>
  %z = vector.load %cs[%lane, 0] : view<32x{c}> -> vector<{c}>
  %lhs = vector.fragment<lhs> %x shape [%m, %k] : vector<{a}>
  %rhs = vector.fragment<rhs> %y shape [%k, %n] : vector<{b}>
  %init = vector.fragment<init> %z shape [%m, %n] : vector<{c}>
  %sum = vector.mma{flags} %lhs, %rhs, %init : vector<{a}>, vector<{b}>, vector<{c}>
  vector.store %sum, %cs[%lane, 0] : vector<{c}>, view<32x{c}>
  kernel.return
}}
"""
LANE = np.arange(32)[:, None]


def layouts(convention, k):
    """The row and the column of each element of each lane, in A, B and C."""
    if convention == "gfx1151":
        i, line = np.arange(16), LANE % 16
        return (line, i), (i, line), (2 * i[:8] + LANE // 16, line)
    if convention == "gfx1201":
        depth, line = LANE // 16 * 8 + np.arange(8), LANE % 16
        return (line, depth), (depth, line), (depth, line)
    run, group, place = k // 8, LANE // 4, LANE % 4
    word, within = np.divmod(np.arange(4 * run), run)
    i = np.arange(4)
    return (
        (group + word % 2 * 8, word // 2 * k // 2 + place * run + within),
        ((word * k // 2 + place * run + within)[:, : 2 * run], group),
        (group + i // 2 * 8, place * 2 + i % 2),
    )


def multiply_by_lanes(random, machine, convention, factor, total, pinned=False, flags=""):
    """Each lane loads and stores its own elements, so the result shows the layouts."""
    n, k = (16, 16) if convention != "sm_80" else (8, 32 if factor == "i8" else 16)
    a, b = (random.integers(-9, 10, shape) for shape in [(16, k), (k, n)])
    c = random.integers(-99, 100, (16, n))
    if flags:
        c += random.choice([-1, 1], c.shape) * (2**31 - 100)
    expected = np.clip(c + a @ b, -(2**31), 2**31 - 1)
    types = {"i8": np.int8, "i32": np.int32, "f16": np.float16, "f32": np.float32, "bf16": to_bf16}
    places = layouts(convention, k)
    named = zip("abc", (a, b, c), places, (factor, factor, total), strict=True)
    arrays, fields = [], {}
    for name, matrix, place, type in named:
        arrays.append(np.ascontiguousarray(types[type](matrix[place])))
        fields[name] = f"{arrays[-1].shape[1]}x{type}"
    record = f"amdgpu.target<{convention}> @own" if pinned else ""
    text = ONE_WARP.format(
        record=record, pin="target(@own)" * pinned, n=n, k=k, flags=flags, **fields
    )
    device, target = machine
    run(device, Program.of(text, "product"), 1, *arrays, target=target)
    assert_array_equal(arrays[2], expected[places[2]])


#: The model of PTX, a CPU that imitates the GPU, and a CPU as itself.
MACHINES = [("ptx", "sm_80"), ("cpu", "sm_80"), ("cpu", "cpu")]


@pytest.mark.parametrize("machine", MACHINES, ids="-".join)
@pytest.mark.parametrize(
    ("convention", "factor", "total", "flags"),
    [
        ("sm_80", "f16", "f32", ""),
        ("sm_80", "f16", "f16", ""),
        ("sm_80", "bf16", "f32", ""),
        ("sm_80", "i8", "i32", "<saturate>"),
        ("gfx1151", "f16", "f32", ""),
        ("gfx1151", "i8", "i32", "<saturate>"),
        ("gfx1201", "bf16", "f32", ""),
    ],
)
def test_a_kernel_gets_the_layouts_that_its_fragments_fit(
    random, machine, convention, factor, total, flags
):
    multiply_by_lanes(random, machine, convention, factor, total, flags=flags)


@pytest.mark.parametrize("convention", ["gfx1151", "gfx1201"])
def test_a_retargeted_kernel_keeps_its_layouts(random, convention):
    multiply_by_lanes(random, MACHINES[0], convention, "f16", "f32", pinned=True)


#: Between a product and its store. `%sum` becomes `%out`.
USES = {
    "nothing": ("%out = vector.addf %sum, %sum : {V}", lambda x, lane, i: 2 * x),
    "a constant": (
        "%k = vector.constant 3.0 : {V}\n%out = vector.mulf %sum, %k : {V}",
        lambda x, lane, i: 3 * x,
    ),
    "the lane": (
        "%w = index.cast %lane : index to i32\n%f = scalar.sitofp %w : i32 to f32\n"
        "%k = vector.splat %f : {V}\n%out = vector.addf %sum, %k : {V}",
        lambda x, lane, i: x + lane,
    ),
    "an element": (
        "%f = scalar.constant 0.5 : f32\n%out = vector.insert %f into %sum[3] : f32, {V}",
        lambda x, lane, i: np.where(i == 3, 0.5, x),
    ),
    "a branch": (
        "%p = index.cmp ult, %lane, %n : index\n%out = scf.if %p -> ({V}) {{\n"
        "%k = vector.negf %sum : {V}\nscf.yield %k : {V}\n}} else {{\nscf.yield %sum : {V}\n}}",
        lambda x, lane, i: np.where(lane < 16, -x, x),
    ),
}
WHOLE_TILES = """
kernel.def @product() {{
  %one = index.constant 1 : index
  %lanes = index.constant 32 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%lanes, %one, %one) : index
}} launch(%a: buffer, %c: buffer) {{
  %origin = index.constant 0 : offset
  %n = index.constant 16 : index
  %lane = kernel.subgroup.lane.id : index
  %as = buffer.view %a[%origin] : buffer -> view<32x16xbf16>
  %cs = buffer.view %c[%origin] : buffer -> view<16x16xf32>
  %lhs = vector.fragment.load<lhs> %as[0, 0] shape [%n, %n] : view<32x16xbf16> -> vector<16xbf16>
  %rhs = vector.fragment.load<rhs> %as[16, 0] shape [%n, %n] : view<32x16xbf16> -> vector<16xbf16>
  %init = vector.fragment.load<init> %cs[0, 0] shape [%n, %n] : view<16x16xf32> -> {V}
  %sum = vector.mma %lhs, %rhs, %init : vector<16xbf16>, vector<16xbf16>, {V}
  USE
  vector.fragment.store<result> %out, %cs[0, 0] shape [%n, %n] : {V}, view<16x16xf32>
  kernel.return
}}
"""


@pytest.mark.parametrize("use", USES)
def test_only_a_kernel_that_can_tell_the_layouts_pays_for_them(random, use):
    lines, change = USES[use]
    text = WHOLE_TILES.replace("USE", lines).format(V="vector<8xf32>")
    code = compile_ptx(Program.of(text, "product"))
    assert code.count("mma.sync") == 2
    assert ("shfl" not in code) == (use in ("nothing", "a constant"))
    a, c = to_bf16(random.standard_normal((32, 16))), random.standard_normal((16, 16), np.float32)
    row, column = np.indices(c.shape)
    expected = change(c + from_bf16(a[:16]) @ from_bf16(a[16:]), row % 2 * 16 + column, row // 2)
    launch_ptx(code, 1, [a, c])
    assert_allclose(c, expected, atol=2e-5)


ANY_SPACE = """
kernel.def @update() {
  %one = index.constant 1 : index
  %lanes = index.constant 32 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%lanes, %one, %one) : index
} launch(%data: buffer) {
  %origin = index.constant 0 : offset
  %bytes = index.constant 128 : offset
  %half = index.constant 16 : index
  %lane = kernel.subgroup.lane.id : index
  %stack = buffer.alloca<private> align(4) %bytes : buffer
  %is_low = index.cmp ult, %lane, %half : index
  %either = scf.select %is_low, %stack, %data : buffer
  %items = buffer.view %data[%origin] : buffer -> view<32xi32>
  %own = buffer.view %stack[%origin] : buffer -> view<32xi32>
  %some = buffer.view %either[%origin] : buffer -> view<32xi32>
  %x = view.load %items[%lane] : view<32xi32> -> i32
  %square = scalar.muli %x, %x : i32
  view.store %x, %own[%lane] : i32, view<32xi32>
  %old = view.atomic.cmpxchg %x, %square, %own[%lane]
    {success_ordering = relaxed, failure_ordering = relaxed, scope = thread}
    : i32, view<32xi32> -> i32
  %was = view.atomic.rmw<subi> %old, %some[%lane] {ordering = acq_rel, scope = system}
    : i32, view<32xi32> -> i32
  %now = view.atomic.load %some[%lane] {ordering = acquire, scope = device} : view<32xi32> -> i32
  %sum = scalar.addi %was, %now : i32
  view.store %sum, %items[%lane] : i32, view<32xi32>
  kernel.return
}
"""


def test_atomics_reach_private_memory_and_the_system(random):
    data = random.integers(-999, 999, 32, np.int32)
    expected = 2 * np.where(np.arange(32) < 16, data * data, data) - data
    run("ptx", Program.of(ANY_SPACE, "update"), 1, data)
    assert_array_equal(data, expected)


ODD_LANES = """
kernel.def @odd() {
  %one = index.constant 1 : index
  %lanes = index.constant 32 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%lanes, %one, %one) : index
} launch(%data: buffer) {
  %origin = index.constant 0 : offset
  %one = index.constant 1 : index
  %two = index.constant 2 : index
  %lane = kernel.subgroup.lane.id : index
  %items = buffer.view %data[%origin] : buffer -> view<32xi32>
  %own = view.load %items[%lane] : view<32xi32> -> i32
  %parity = index.rem %lane, %two : index
  %odd = index.cmp eq, %parity, %one : index
  %some = scf.if %odd -> (i32) {
    %sum = kernel.subgroup.reduce<addi> %own : i32
    scf.yield %sum : i32
  } else {
    scf.yield %own : i32
  }
  %all = kernel.subgroup.reduce<maxsi> %some : i32
  view.store %all, %items[%lane] : i32, view<32xi32>
  kernel.return
}
"""


def test_the_model_notices_wrong_members_and_misalignment(random):
    code, data = compile_ptx(Program.of(ODD_LANES, "odd")), random.integers(1, 999, 32, np.int32)
    expected = data[1::2].sum()
    launch_ptx(code, 1, [data])
    assert_array_equal(data, expected)
    [line] = (each for each in code.splitlines() if "redux.sync.add" in each)
    with pytest.raises(ptx.Fault, match="never come"):
        launch_ptx(code.replace(line, line.rpartition(",")[0] + ", -1;"), 1, [data])
    with pytest.raises(ptx.Fault, match="misaligned"):
        ptx.launch(ptx.parse(code), (1, 1, 1), (32, 1, 1), [ptx.Pointer(data, 2)])
