"""One source asks for the sizes, coordinates and totals of fragments, on every family."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loomtest import ROOT, Program, run
from loomtest.formats import from_bf16, to_bf16

AMD = ["gfx1151", "gfx1151:wave64", "gfx1201", "gfx1201:wave64", "gfx942"]
#: A device and a target. The CPU imitates a GPU, or is a target itself.
MACHINES = [
    *((device, target) for device in ("emulator", "cpu") for target in AMD),
    *[("ptx", "sm_80"), ("cpu", "sm_80"), ("cpu", "cpu"), ("cpu", "cpu:wave64")],
]
ROLES = {"lhs": "f16", "rhs": "f16", "result": "f32"}

KERNEL = """
kernel.def @k() {{
  %one = index.constant 1 : index
  %lanes = target.subgroup.size : index
  %two = index.constant 2 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%lanes, %two, %one) : index
}} launch(%input: buffer, %output: buffer) {{
  %start = index.constant 0 : offset
  %own = kernel.subgroup.id : index
  %m = index.constant {rows} : index
  %n = index.constant {columns} : index
  %size = vector.fragment.size<{role}, {element}> shape [%m, %n] : index
  %from = buffer.view %input[%start] : buffer -> view<2x{rows}x{columns}x{element}>
  %to = buffer.view %output[%start] : buffer -> view<2x16x{rows}x{columns}x{element}>
  %x = vector.fragment.load<{role}> %from[%own, 0, 0] shape [%m, %n]
    : view<2x{rows}x{columns}x{element}> -> vector<[%size]x{element}>
  {body}
  kernel.return
}}
"""
STORE = """
  vector.fragment.store<{role}> {0}, %to[%own, {1}, 0, 0] shape [%m, %n]
    : vector<[%size]x{element}>, view<2x16x{rows}x{columns}x{element}>
"""
FLOATS = {"f16": np.float16, "f32": np.float32, "bf16": to_bf16}
AXES = [(1,), (0,), (0, 1)]


def results(machine, fields, body, names, matrices, pin=""):
    """Runs `body` in two subgroups, each on its matrix `%x`, and returns the named fragments."""
    element = fields["element"]
    stores = [STORE.format(name, place, **fields) for place, name in enumerate(names)]
    text = KERNEL.format(body="\n".join([*body, *stores]), **fields)
    if pin:
        text = f"target.def<{pin}> @pin\n" + text.replace("def @k", "def target(@pin) @k")
    given = FLOATS.get(element, {"i8": np.int8}.get(element, np.int32))(matrices)
    output = np.zeros((2, 16, *given.shape[1:]), given.dtype)
    run(machine[0], Program.of(text, "k"), 1, given, output, target=machine[1])
    return (from_bf16(output) if element == "bf16" else output).swapaxes(0, 1)[: len(names)]


def check(machine, random, role, element, rows=16, columns=16, can_tell=False, pin=""):
    """The coordinates, a mask that is made of them, and totals along each axis."""
    fields = {"role": role, "element": element, "rows": rows, "columns": columns}
    own, words = f"vector<[%size]x{element}>", "vector<[%size]xi8>"
    is_float = element in FLOATS
    body = [f"%r, %c = vector.fragment.coordinates<{role}> shape [%m, %n] : {words}"]
    widen = "sitofp" if is_float else "extsi"
    if element != "i8":
        body += [f"%{it}s = vector.{widen} %{it} : {words} to {own}" for it in "rc"]
    names = ["%r", "%c"] if element == "i8" else ["%rs", "%cs"]
    body += [
        f"%below = vector.cmpi uge, %r, %c : {words} -> vector<[%size]xi1>",
        f"%zeros = vector.constant {'0.0' if is_float else '0'} : {own}",
        f"%lower = vector.select %below, %x, %zeros : {own}",
    ]
    x = random.integers(-3, 4, (2, rows, columns))
    expected = [*np.indices((rows, columns)), np.tril(x)]
    names.append("%lower")
    # No two lines have the same extremes, and sums are exact.
    body.append(f"%y = vector.sub{'f' if is_float else 'i'} %x, {names[0]} : {own}")
    body.append(f"%z = vector.add{'f' if is_float else 'i'} %y, {names[1]} : {own}")
    z = x - expected[0] + expected[1]
    kinds = ["addf", "maxnumf", "minimumf"] if is_float else ["addi", "maxsi", "minsi"]
    sources = [("%x", x, np.sum), ("%z", z, np.max), ("%z", z, np.min)]
    for kind, (source, values, total) in zip(kinds, sources, strict=True):
        for axes in AXES:
            name = f"%{kind}{len(names)}"
            body.append(f"{name} = vector.fragment.reduce<{kind}> {source} axes {[*axes]} : {own}")
            names.append(name)
            expected.append(total(values, tuple(it + 1 for it in axes), keepdims=True))
    if can_tell:
        body += [
            f"%first = vector.extract %x[0] : {own} -> {element}",
            f"view.store %first, %to[%own, 15, 0, 0] : {element}, "
            f"view<2x16x{rows}x{columns}x{element}>",
        ]
    found = results(machine, fields, body, names, x, pin)
    for name, actual, wanted in zip(names, found, expected, strict=True):
        assert_array_equal(actual, np.broadcast_to(wanted, x.shape), name)


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("machine", MACHINES, ids="-".join)
def test_each_role(machine, random, role):
    check(machine, random, role, ROLES[role])


@pytest.mark.parametrize(
    ("target", "role", "element", "rows", "columns"),
    [
        # These two are padded.
        ("gfx1151", "result", "f16", 16, 16),
        ("gfx1151:wave64", "result", "bf16", 16, 16),
        ("gfx1201", "result", "i32", 16, 16),
        ("gfx1201", "lhs", "i8", 16, 16),
        ("gfx942", "result", "f32", 32, 32),
        ("gfx942", "lhs", "f16", 32, 8),
        ("gfx942", "rhs", "f32", 4, 16),
        ("sm_80", "result", "f32", 16, 8),
        ("sm_80", "rhs", "f16", 16, 8),
        ("sm_80", "lhs", "i8", 16, 32),
    ],
)
def test_other_shapes_and_elements(random, target, role, element, rows, columns):
    for device in ("ptx" if target.startswith("sm_") else "emulator", "cpu"):
        check((device, target), random, role, element, rows, columns)


@pytest.mark.parametrize("can_tell", [False, True])
@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("other", ["gfx1201", "ptx"])
def test_a_retargeted_kernel(random, other, role, can_tell):
    check((other, "gfx1151"), random, role, ROLES[role], can_tell=can_tell, pin="gfx1151")


@pytest.mark.parametrize("machine", [("ptx", "sm_80"), ("cpu", "cpu")], ids="-".join)
def test_a_kernel_that_only_stores_a_fragment(machine):
    fields = {"role": "rhs", "element": "f16", "rows": 16, "columns": 16}
    body = ["%ones = vector.constant 1.0 : vector<[%size]xf16>"]
    assert_array_equal(results(machine, fields, body, ["%ones"], np.zeros((2, 16, 16))), 1)


@pytest.mark.parametrize("machine", [("emulator", "gfx942"), ("cpu", "cpu")], ids="-".join)
def test_coordinates_as_offsets_and_totals_of_other_widths(machine, random):
    fields = {"role": "result", "element": "f32", "rows": 16, "columns": 16}
    body = """
      %r, %c = vector.fragment.coordinates<result> shape [%m, %n] : Vindex>
      %first = vector.gather %from[%own, 0, 0][%r] : view<2x16x16xf32>, Vindex> -> Vf32>
      %wide = vector.extf %x : Vf32> to Vf64>
      %product = vector.fragment.reduce<mulf> %wide axes [0] : Vf64>
      %narrow = vector.fptrunc %product : Vf64> to Vf32>
      %same = vector.cmpf oeq, %x, %narrow : Vf32> -> Vi1>
      %any = vector.fragment.reduce<ori> %same axes [1] : Vi1>
      %ones = vector.uitofp %any : Vi1> to Vf32>
    """.replace("V", "vector<[%size]x")
    x = random.choice([-1, 1, 2], (2, 16, 16), p=[0.4, 0.4, 0.2])
    first, product, found = results(machine, fields, [body], ["%first", "%narrow", "%ones"], x)
    assert_array_equal(first, x[:, :1].swapaxes(1, 2).repeat(16, 2))
    assert_array_equal(product, x.prod(1, keepdims=True).repeat(16, 1))
    assert_array_equal(found, (x == product).any(2, keepdims=True).repeat(16, 2))


@pytest.mark.parametrize("machine", MACHINES, ids="-".join)
def test_the_attention_of_the_manual(machine, random):
    q, k, v = (np.float16(random.normal(size=(rows, 64))) for rows in (32, 128, 128))
    weights = np.exp(q.astype(float) @ k.T / 8)
    out = np.zeros((32, 64), np.float32)
    text = (ROOT / "docs/examples/attention/attention.loom").read_text()
    program = Program.of(text, "attention", **{"attention.tiles": 2})
    run(machine[0], program, 2, 32, 128, q, k, v, out, target=machine[1])
    assert_allclose(out, weights / weights.sum(1, keepdims=True) @ v, atol=1e-3)
