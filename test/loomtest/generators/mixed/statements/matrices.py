"""Products of 16x16 matrices of small whole numbers, which every order of summation gets right."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np

from ..program.arithmetic import binary, exact, require
from ..program.kernel import Memory
from ..program.machine import Column
from ..program.ops import Collective, Form
from ..program.storage import Invocation, Window, encoded
from ..program.values import (
    BF16,
    F16,
    F32,
    INDEX,
    RESERVED,
    Fragment,
    Scalar,
    Spread,
    Type,
    Value,
    Vector,
    View,
)
from .accesses import load
from .allocations import allocate
from .builder import Builder, Inapplicable, Right, Statement
from .coordinates import group, subgroup
from .numbers import below, madd, scaled
from .places import Place, view
from .sharing import barrier

Role = Literal["lhs", "rhs", "result"]
Matrix = tuple[int, ...]
Team = Sequence[Invocation]
SIDE = 16
#: The side of the constant tables from which matrices are loaded.
TABLE = 24
_POSITIONS = list(product(range(SIDE), range(SIDE)))
_SHAPE = "shape [$r_side, $r_side]"
_SIDE_LINE = f"$r_side = index.constant {SIDE} : index\n"


def _replicates(b: Builder) -> bool:
    """Whether fragments are laid out as on RDNA3, which a CPU and an NVIDIA GPU reproduce."""
    return not b.device.startswith(("gfx12", "gfx9"))


def _type(b: Builder, role: Role, element: Scalar) -> Fragment:
    is_whole_row = role != "result" and _replicates(b)
    return Fragment(role, SIDE if is_whole_row else SIDE * SIDE // b.grid.wave, element)


def _together(b: Builder, type: Type | None, operands: Sequence[Value], form: Form) -> Collective:
    """An op of a whole subgroup, whose meaning takes the team and one lane's operands."""

    def meaning(team: Team, *columns: Column) -> Column:
        require(len(team) == team[0].grid.wave, "a subgroup is too small for a matrix")
        return [form.meaning(team, *(column[0] for column in columns))] * len(team)

    results = [b.new(type, *operands, spread=Spread.SUBGROUP)] if type else []
    for result in results:
        result.is_late = b.scope.is_pipelined
    op = Collective(results, list(operands), [Form(form.text, meaning)], Spread.SUBGROUP, True)
    b.add(op)
    return op


def _load(b: Builder, type: Fragment, source: Value, row: Value, column: Value) -> Value:
    def meaning(team: Team, window: Window, row: int, column: int) -> Matrix:
        places = enumerate(_POSITIONS)
        return tuple(
            window.load(team[~n % len(team)], [row + r, column + c]) for n, (r, c) in places
        )

    role = "init" if type.role == "result" else type.role
    text = f"{_SIDE_LINE}vector.fragment.load<{role}> $0[$1, $2] {_SHAPE} : #0 -> #r"
    return _together(b, type, [source, row, column], Form(text, meaning)).results[0]


def _store(b: Builder, matrix: Value, target: Value) -> None:
    def meaning(team: Team, matrix: Matrix, window: Window) -> None:
        for n, (at, x) in enumerate(zip(_POSITIONS, matrix, strict=True)):
            window.store(team[n % len(team)], at, exact(x, window.element))

    text = f"{_SIDE_LINE}vector.fragment.store<result> $0, $1[0, 0] {_SHAPE} : #0, #1"
    form = Form(text.replace("$r", f"%store{next(b.numbers)}"), meaning)
    _together(b, None, [matrix, target], form)


def _from_table(b: Builder, type: Fragment) -> Value:
    def make() -> Value:
        numbers = b.random.choices([encoded(it, type.element) for it in range(-2, 3)], k=TABLE**2)
        return b.buffer_argument(RESERVED, Memory(b"".join(numbers), False))

    with b.narrowed(Spread.SUBGROUP, early=True):
        buffer, strides = b.fixture(("table", type.element), make), b.among(None, (1, TABLE))
        table = view(b, buffer, View((TABLE, TABLE), type.element), 0, strides)
        return _load(b, type, table, below(b, TABLE - SIDE + 1), below(b, TABLE - SIDE + 1))


def _repacked(b: Builder, matrix: Value, type: Fragment) -> Value:
    text = f"{_SIDE_LINE}vector.fragment.repack<{type.role}> $0 {_SHAPE} : #0 -> #r"
    form = Form(text, lambda _, matrix: tuple(exact(x, type.element) for x in matrix))
    return _together(b, type, [matrix], form).results[0]


def _fragment(b: Builder, type: Fragment) -> Value:
    if b.chance(0.7) and (found := b.pick(lambda it: it == type)):
        return found
    if type.element == F16 and b.chance(0.2):
        sums = _type(b, "result", F32)
        if found := b.pick(lambda it: it == sums):
            return _repacked(b, found, type)
    if not b.may(Right.LOADS) or b.chance(0.5 if type.role == "result" else 0.05):
        return b.constant(type, b.among(0, 1, -2))
    return _from_table(b, type)


def _product(_: Team, lhs: Matrix, rhs: Matrix, sums: Matrix) -> Matrix:
    left, right, initial = (np.reshape(each, (SIDE, SIDE)) for each in (lhs, rhs, sums))
    exact(int((abs(left) @ abs(right) + abs(initial)).max()), F32)
    return tuple((left @ right + initial).reshape(-1).tolist())


def accumulator(b: Builder) -> Value:
    if b.grid.size % b.grid.wave:
        raise Inapplicable
    return _fragment(b, _type(b, "result", F32))


def multiplied(b: Builder, sums: Value) -> Value:
    element = b.among(F16, F16, BF16)
    factors = [_fragment(b, _type(b, "lhs", element)), _fragment(b, _type(b, "rhs", element))]
    b.keep(*factors[: b.among(0, 0, 2)])
    form = Form("vector.mma $0, $1, $2 : #0, #1, #2", _product)
    return _together(b, sums.type, [*factors, sums], form).results[0]


def _sum(b: Builder) -> None:
    """Lane-wise arithmetic keeps what is known of a fragment."""
    type, name = _type(b, "result", F32), b.among("addf", "subf", "maxnumf")
    combine = binary(name, F32)
    form = Form(f"vector.{name} $0, $1 : #r", lambda x, y: tuple(map(combine, x, y)))
    b.keep(b.pure(type, [b.need(type), b.need(type)], form))


def _own_elements(b: Builder, matrix: Value) -> Value:
    """The lane's share as a plain vector, by the layouts of the specification."""
    groups, replicates = b.grid.wave // SIDE, _replicates(b)
    share = SIDE // groups
    # In subgroups of 64, RDNA4 puts rows 4 to 7 in the third group of lanes.
    parts = [0, 2, 1, 3] if b.device == "gfx1201:wave64" else range(groups)

    def meaning(who: Invocation, matrix: Matrix) -> Matrix:
        part, column = divmod(who.flat % who.grid.wave, SIDE)
        rows = (groups * e + part if replicates else parts[part] * share + e for e in range(share))
        return tuple(matrix[SIDE * row + column] for row in rows)

    lines = [f"$r_{e} = vector.extract $0[{e}] : #0 -> f32" for e in range(share)]
    lines.append(f"vector.from_elements {', '.join(f'$r_{e}' for e in range(share))} : #r")
    return b.personal(Vector((share,), F32), [matrix], Form("\n".join(lines), meaning), Spread.LANE)


def _tile_of(b: Builder, buffer: Value, number: Value) -> Value:
    start = scaled(b, number, SIDE * SIDE * F32.size)
    return view(b, buffer, View((SIDE, SIDE), F32), start, b.among(None, None, (1, SIDE)))


def revealed(b: Builder, matrix: Value) -> Value | None:
    """A plain value that depends on a product, unless the product is stored for the host."""
    waves = b.grid.size // b.grid.wave
    size = waves * SIDE * SIDE * F32.size
    if not b.may(Right.EFFECTS, Spread.SUBGROUP) or b.chance(0.25):
        return _own_elements(b, matrix)
    if b.control == Spread.WORKGROUP and b.workgroup_bytes + size * b.scope.copies < 16 << 10:
        tile = _tile_of(b, allocate(b, RESERVED, "workgroup", size), subgroup(b))
        _store(b, matrix, tile)
        barrier(b, "workgroup", b.among(Spread.WORKGROUP, Spread.SUBGROUP))
        row = below(b, SIDE)
        return load(b, Place(tile, SIDE, lambda at: [row, at]))
    # Adding zero makes every zero positive.
    zero = Form("vector.addf $0, $1 : #r", lambda x, _: x)
    matrix = b.pure(matrix.type, [matrix, b.constant(matrix.type, 0)], zero)
    buffer = b.buffer_argument(RESERVED, Memory(bytes(size * b.grid.groups), True))
    _store(b, matrix, _tile_of(b, buffer, madd(b, group(b), b.constant(INDEX, waves), subgroup(b))))
    return None


MATRICES = [
    Statement(
        lambda b: b.keep(multiplied(b, accumulator(b))), 2, Right.COLLECTIVES, Spread.SUBGROUP
    ),
    Statement(_sum, 0.6, Right.COLLECTIVES, Spread.SUBGROUP),
]
