"""Cases for control flow, coordinates, collectives and matrices."""

from collections.abc import Iterator
from itertools import accumulate, product
from typing import Any

import numpy as np

from ..batch import ROWS, WORKGROUP, Case, case
from ..devices import Array
from ..numbers import Float, Number
from .values import named, rows_of, small, step_of

ROW = np.arange(ROWS)


def control() -> Iterator[Case]:
    selector = "%i = index.cast %a : i8 to index;"

    def few(a: Array, *rest: Array) -> list[Array]:
        return [a % 5, *rest]

    def picked(a: Array, b: Array, c: Array) -> Array:
        return np.where(a == 0, b, np.where(a == 3, c, b ^ c))

    other = "%x = scalar.xori %b, %c : i32;"
    yield case(
        selector + other + "%r = scf.switch %i -> (i32) {; case 0 {; scf.yield %b : i32; };"
        "case 3 {; scf.yield %c : i32; }; default {; scf.yield %x : i32; }; }",
        "i8 i32 i32 -> i32",
        picked,
        few,
    )
    yield case(
        selector + other + "%r = scf.lookup %i { 0 = (%b), 3 = (%c) } default(%x) : i32",
        "i8 i32 i32 -> i32",
        picked,
        few,
    )
    yield case(
        selector + "%r = func.call @jumps(%i, %b, %c) : (index, i32, i32) -> (i32)",
        "i8 i32 i32 -> i32",
        picked,
        few,
        """func.def @jumps(%i: index, %b: i32, %c: i32) -> (i32) {
  cfg.switch %i cases [0, 9] -> [^first, ^never] default ^others
^first:
  cfg.br ^done(%b: i32)
^never:
  func.unreachable
^others:
  %three = index.constant 3 : index
  %is_three = index.cmp eq, %i, %three : index
  cfg.cond_br %is_three, ^second, ^mixed
^second:
  cfg.br ^done(%c: i32)
^mixed:
  %x = scalar.xori %b, %c : i32
  cfg.br ^done(%x: i32)
^done(%result: i32):
  func.return %result : i32
}""",
    )
    yield case(
        "%r = func.call noinline @early(%a, %b) : (i1, f32) -> (f32)",
        "i1 f32 -> f32",
        lambda a, b: np.where(a != 0, b, -b),
        None,
        """func.def @early(%leave: i1, %x: f32) -> (f32) {
  func.exit %leave : i1 {
    func.return %x : f32
  }
  %y = scalar.negf %x : f32
  func.return %y : f32
}""",
    )
    yield case(
        "%r = template.apply<@family>(%a) : (i32) -> (i32);"
        "%s = template.call @provider(%r) : (i32) -> (i32);"
        "%t = config.get @setting : i32",
        "i32 -> i32 i32 i32",
        lambda a: (a * a, a**4, 11),
        None,
        """config.def @setting = 11 : i32
template.decl @family(%x: i32) -> (i32)
template.def<@family> @provider(%x: i32) -> (i32) {
  %y = scalar.muli %x, %x : i32
  template.return %y : i32
}""",
    )
    yield case(
        selector + "%zero = index.constant 0 : index; %two = index.constant 2 : index;"
        "%step = index.constexpr %two : index; %n = index.assume %i [range(%i, 0, 4)] : index;"
        "%r = scf.for %k = [%zero to %n step %step](%x = %b : i32) -> (i32) {;"
        "scf.schedule.fence; %y = scalar.muli %x, %b : i32; scf.yield %y : i32; }",
        "i8 i32 -> i32",
        lambda a, b: b ** (1 + (a + 1) // 2),
        few,
    )
    yield case(
        "%zero = scalar.constant 0 : i16; %one = scalar.constant 1 : i16;"
        "%s, %r = scf.while(%x = %a : i16, %n = %zero : i16) -> (i16, i16) {;"
        "%more = scalar.cmpi ne, %x, %zero : i16; scf.condition %more, %x, %n : i1, i16, i16;"
        "} do(%y: i16, %m: i16) {; %half = scalar.shrui %y, %one : i16;"
        "%next = scalar.addi %m, %one : i16; scf.yield %half, %next : i16, i16; }",
        "i16 -> i16 i16",
        lambda a: ([(each % 65536).bit_length() for each in a], 0),
    )
    yield case(
        "sanitizer.assert.access<read> %a_view[%row, 1] : {W};"
        "sanitizer.assert.accesses<read> %a_view[%row, 0]"
        " {static_extents = [1, 1], static_strides = [0, 1], static_count = 2} : {W};"
        "sanitizer.race.access<read> %a_view[%row, 1] : {W};"
        "sanitizer.race.sync<workgroup> scope(workgroup) ordering(acq_rel);"
        "%side = index.constant 16 : index;"
        "sanitizer.race.fragment_access<read> %a, %a_view[0, 0] shape [%side, %side] {role = lhs}"
        " : {A}, {W};"
        "%checked = sanitizer.assert.layout %a_view : {W} -> {W};"
        "%r = view.load %checked[%row, 1] : {W} -> i32".replace("{W}", f"view<{ROWS}x2xi32>"),
        "2xi32 -> i32",
        lambda a: a[:, 1],
    )
    yield case(
        "%b_known = scalar.assume %b [range(%b, 0, 4)] : i32; %five = scalar.constant 5 : i32;"
        '%holds = scalar.cmpi ult, %b, %five : i32; kernel.assert %holds "in range" : i1;'
        "%b_checked = sanitizer.assert.value %b [range(%b, 0, 4)] : i32;"
        "sanitizer.assert.op %b [range(%b, 0, 4)] : i32;"
        "%r = scf.if %a -> (i32) {; scf.yield %b_known : i32; } else {;"
        "%x = scalar.negi %b_checked : i32; scf.yield %x : i32; }",
        "i1 i32 -> i32",
        lambda a, b: np.where(a != 0, b, -b),
        lambda a, b: (a, b % 5),
    )


def coordinates(wave: int) -> Iterator[Case]:
    item, group, groups = ROW % WORKGROUP, ROW // WORKGROUP, ROWS // WORKGROUP
    for query, expected in {
        "kernel.workitem.id<x>": item,
        "kernel.workitem.id<y>": 0,
        "kernel.workitem.dispatch.id<x>": ROW,
        "kernel.workgroup.id<x>": group,
        "kernel.workgroup.size<x>": WORKGROUP,
        "kernel.workgroup.count<x>": groups,
        "kernel.subgroup.id": item // wave,
        "kernel.subgroup.lane.id": item % wave,
        "kernel.subgroup.count": WORKGROUP // wave,
        "kernel.subgroup.size": wave,
        "target.subgroup.size": wave,
        "kernel.cluster.id<x>": group,
        "kernel.cluster.count<x>": groups,
        "kernel.cluster.size<x>": 1,
        "kernel.cluster.workgroup.id<x>": 0,
        "kernel.cluster.workgroup.flat_id": 0,
    }.items():
        text = f"%i = {query} : index; %r = index.cast %i : index to i32"
        yield case(text, "-> i32", lambda expected=expected: expected)


def _among(width: int, values: Array, function: Any) -> Array:
    """Applies a function from the list of a group's rows to a list of as many results."""
    groups = values.reshape(-1, width, *values.shape[1:])
    return np.array([function(list(group)) for group in groups], values.dtype).reshape(values.shape)


def _exact(kind: str, element: Number) -> Any:
    """Floats that give one result in any order."""
    if not isinstance(element, Float):
        return None
    if kind == "addf" and element.bits == 8:
        return lambda a: [np.where(ROW[:, None] % 11 == 3, np.sign(small(a)[0]), 0)]
    if kind in ("addf", "mulf"):
        return lambda a: [np.where(small(a)[0] > 0, 1, -1).astype(a.dtype)]
    return lambda a: [np.where(a == 0, 1, a)]


def collectives(element: Number, wave: int) -> Iterator[Case]:
    name = element.name
    kinds = "addi muli minsi maxui xori"
    kinds = "addf mulf minimumf maxnumf" if isinstance(element, Float) else kinds
    for kind, (scope, width) in product(
        kinds.split(), [("subgroup", wave), ("workgroup", WORKGROUP)]
    ):
        step = step_of(named(kind, element))

        def reference(a: Array, step: Any = step, width: int = width) -> Any:
            forward = _among(width, a, lambda rows: list(accumulate(rows, step)))
            total = forward[rows_of(a) // width * width + width - 1]
            return total + 0, forward + 0

        # A collective may lose the sign of a zero sum, and adding +0 hides that.
        clean = "vector.addf %{0}, %zero" if kind == "addf" else "vector.duplicate %{0}"
        yield case(
            f"%zero = vector.constant {0.0 if isinstance(element, Float) else 0} : {{A}};"
            f"%x = kernel.{scope}.reduce<{kind}> %a : {{A}}; %r = {clean.format('x')} : {{A}};"
            f"%y = kernel.{scope}.scan<{kind}> %a {{mode = inclusive, direction = forward}}"
            f" : {{A}};"
            f"%s = {clean.format('y')} : {{A}}",
            f"1x{name} -> 1x{name} 1x{name}",
            reference,
            _exact(kind, element),
        )
    span = min(wave, 16)
    lane = ROW % span
    for mode, source in {
        "xor": lane ^ 5,
        "up": lane - 5,
        "down": lane + 5,
        "index": lane * 0 + 5,
    }.items():
        valid = (source >= 0) & (source < span)
        rows = np.where(valid, ROW - lane + source, ROW)
        yield case(
            f"%k = scalar.constant 5 : i32; %width = scalar.constant {span} : i32;"
            f"%x, %s = kernel.subgroup.shuffle<{mode}> %a, %k, %width : {{A}}, i32, i32;"
            "%r = scf.select %s, %x, %a : {A}",
            f"3x{name} -> 3x{name} i1",
            lambda a, rows=rows, valid=valid: (a[rows], valid),
        )
    yield case(
        f"%k = scalar.constant {19 % wave} : i32;"
        "%r = kernel.subgroup.broadcast %a from %k : {A}, i32;"
        "%s = kernel.subgroup.broadcast.first %a : {A}",
        f"{name} -> {name} {name}",
        lambda a: (a[ROW // wave * wave + 19 % wave], a[ROW // wave * wave]),
    )


def votes(wave: int) -> Iterator[Case]:
    def everywhere(width: int, values: Array, function: Any) -> Array:
        return _among(width, values, lambda rows: [function(rows)] * width)

    def mask(flags: Any) -> int:
        return sum(bool(flag) << lane for lane, flag in enumerate(flags))

    def mostly_even(a: Array) -> list[Array]:
        """The first workgroup is of one mind."""
        return [np.where(ROW < WORKGROUP, a[1], a % 3 * -1)]

    for scope, width in ("subgroup", wave), ("workgroup", WORKGROUP):
        yield case(
            f"%r = kernel.{scope}.vote.any %a : i1; %s = kernel.{scope}.vote.all %a : i1",
            "i1 -> i1 i1",
            lambda a, width=width: (everywhere(width, a, any), everywhere(width, a, all)),
            lambda a: [np.where(ROW < WORKGROUP, -1, np.where(ROW < 96, 0, a))],
        )
    yield case(
        "%r = kernel.subgroup.vote.ballot %a : i1 -> i64;"
        "%s = kernel.workgroup.vote.count %a : i1 -> i32;"
        "%zero = scalar.constant 0 : i64; %t = scf.if %a -> (i64) {;"
        "%active = kernel.subgroup.active.mask : i64; scf.yield %active : i64;"
        "} else {; scf.yield %zero : i64; }",
        "i1 -> i64 i32 i64",
        lambda a: (
            everywhere(wave, a, mask),
            -everywhere(WORKGROUP, a, sum),
            -a * everywhere(wave, a, mask),
        ),
    )

    def matches(a: Array) -> Any:
        same = everywhere(wave, a, lambda rows: int(len(set(rows)) == 1))
        equals = _among(
            wave, a, lambda rows: [mask(other == own for other in rows) for own in rows]
        )
        return equals, same * ((1 << wave) - 1), same

    yield case(
        "%r = kernel.subgroup.match.any %a : i32 -> i64;"
        "%s, %t = kernel.subgroup.match.all %a : i32 -> i64, i1",
        "i32 -> i64 i64 i1",
        matches,
        mostly_even,
    )
    yield case(
        "%r = kernel.subgroup.scan<addi> %a {mode = exclusive, direction = reverse} : i32;"
        "%s = kernel.workgroup.scan<addi> %a {mode = exclusive, direction = reverse} : i32;"
        "%t = kernel.subgroup.reduce<addi> %a {cluster_size = 4, cluster_stride = 2} : i32",
        "i32 -> i32 i32 i32",
        lambda a: (
            *(
                _among(n, a, lambda rows: [sum(rows[at + 1 :]) for at in range(len(rows))])
                for n in (wave, WORKGROUP)
            ),
            _among(8, a, lambda rows: [sum(rows[at % 2 :: 2]) for at in range(8)]),
        ),
    )


def matrices(target: str, wave: int) -> Iterator[Case]:
    """Each subgroup adds a product to the first 16 of its rows of `%c`, and copies that to `%d`."""
    depth = 32 if target.startswith("gfx125") else 16
    share = 16 if target.startswith("gfx11") else 16 * depth // wave
    factor, total = f"vector<{share}xf16>", f"vector<{256 // wave}xf32>"
    wide, halves, sums = (f"view<{ROWS}x{columns}>" for columns in ("32xf16", "16xf16", "16xf32"))
    role, copy = ("lhs", factor) if depth == 16 else ("result", f"vector<{256 // wave}xf16>")
    barrier = "kernel.barrier<global> scope(workgroup) ordering(acq_rel);"

    def reference(a: Array, b: Array, c: Array, d: Array) -> Any:
        c, d = c.copy(), d.copy()
        for first in range(0, ROWS, wave):
            tile = np.s_[first : first + 16]
            d[tile] = c[tile] = c[tile] + a[tile, :depth] @ b[first : first + depth]
        return c, d

    yield case(
        f"{barrier} %n = index.constant 16 : index; %k = index.constant {depth} : index;"
        f"%wave = index.constant {wave} : index; %number = index.div %row, %wave : index;"
        "%first = index.mul %number, %wave : index;"
        f"%x = vector.fragment.load<lhs> %a_view[%first, 0] shape [%n, %k] : {wide} -> {factor};"
        f"%y = vector.fragment.load<rhs> %b_view[%first, 0] shape [%k, %n] : {halves} -> {factor};"
        f"%z = vector.fragment.load<init> %c_view[%first, 0] shape [%n, %n] : {sums} -> {total};"
        f"%init = vector.fragment<init> %z shape [%n, %n] : {total};"
        f"%sum = vector.mma %x, %y, %init : {factor}, {factor}, {total};"
        f"%copy = vector.fragment.repack<{role}> %sum shape [%n, %n] : {total} -> {copy};"
        f"vector.fragment.store<result> %sum, %c_view[%first, 0] shape [%n, %n] : {total}, {sums};"
        f"vector.fragment.store<{role}> %copy, %d_view[%first, 0] shape [%n, %n]"
        f" : {copy}, {halves};"
        f"{barrier} %r = vector.load %c_view[%row, 0] : {sums} -> {{R}};"
        f"%s = vector.load %d_view[%row, 0] : {halves} -> {{S}}",
        "32xf16 16xf16 16xf32 16xf16 -> 16xf32 16xf16",
        reference,
        small,
    )

    def totals(a: Array) -> Any:
        a = a.copy()
        for first in range(0, ROWS, wave):
            tile = a[first : first + 16]
            tile[:] = np.tril(tile).sum(1, keepdims=True)
        return a

    own, words, mask = (f"vector<[%size]x{element}>" for element in ("f32", "i32", "i1"))
    yield case(
        f"{barrier} %n = index.constant 16 : index;"
        f"%wave = index.constant {wave} : index; %number = index.div %row, %wave : index;"
        "%first = index.mul %number, %wave : index;"
        "%size = vector.fragment.size<result, f32> shape [%n, %n] : index;"
        f"%x = vector.fragment.load<result> %a_view[%first, 0] shape [%n, %n] : {sums} -> {own};"
        f"%down, %across = vector.fragment.coordinates<result> shape [%n, %n] : {words};"
        f"%lower = vector.cmpi uge, %down, %across : {words} -> {mask};"
        f"%none = vector.constant 0.0 : {own}; %kept = vector.select %lower, %x, %none : {own};"
        f"%sum = vector.fragment.reduce<addf> %kept axes [1] : {own};"
        f"vector.fragment.store<result> %sum, %a_view[%first, 0] shape [%n, %n] : {own}, {sums};"
        f"{barrier} %r = vector.load %a_view[%row, 0] : {sums} -> {{R}}",
        "16xf32 -> 16xf32",
        totals,
        small,
    )
