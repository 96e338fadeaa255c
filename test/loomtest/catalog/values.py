"""Cases for the ops that compute values, other than those that `lanewise` describes."""

from collections.abc import Iterator
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from ..batch import Case, case, into_domain, lanewise_case
from ..devices import Array
from ..lanewise import Operation, fma, operations
from ..numbers import (
    BF16,
    E4M3,
    E5M2,
    F16,
    F32,
    FLOATS,
    I8,
    I16,
    I32,
    I64,
    INTEGERS,
    WIDE,
    Float,
    Integer,
    Number,
)

#: Defines `%i`, an index below 2 that is not known until run time.
EITHER = "%two = index.constant 2 : index; %i = index.rem %row, %two : index; "


def named(name: str, element: Number) -> Operation:
    return next(each for each in operations(element) if each.name == name)


def rows_of(array: Array) -> Array:
    return np.arange(len(array))


def _either(a: Array, even: Any, odd: Any) -> Array:
    return np.asarray(
        np.where((rows_of(a) % 2 == 0).reshape(-1, *[1] * (even.ndim - 1)), even, odd)
    )


def replaced(a: Array, place: Any, value: Array) -> Array:
    result: Array = a.copy()
    result[place] = value
    return result


def shapes(element: Number) -> Iterator[Case]:
    """Ops that only move lanes. `T` in a signature is the element type."""

    def moves(text: str, signature: str, reference: Any) -> Case:
        text = text if "=" in text else f"%r = vector.{text}"
        return case(text, signature.replace("T", element.name), reference)

    yield moves("splat %a : {R}", "T -> 2x3xT", lambda a: a[:, None, None])
    yield moves("from_elements %a, %b, %a : {R}", "T T -> 3xT", lambda a, b: np.stack([a, b, a], 1))
    yield moves(
        "select %a, %b, %c : {R}", "5xi1 5xT 5xT -> 5xT", lambda a, b, c: np.where(a != 0, b, c)
    )
    yield moves(
        "%r = scf.select %a, %b, %c : {R}", "i1 T T -> T", lambda a, b, c: np.where(a != 0, b, c)
    )
    yield moves("duplicate %a : {A}", "3xT -> 3xT", lambda a: a)
    yield moves("refine %a : {A} -> {R}", "3xT -> 3xT", lambda a: a)
    yield moves("extract %a[1, 2] : {A} -> {R}", "2x3xT -> T", lambda a: a[:, 1, 2])
    yield moves("extract %a[1] : {A} -> {R}", "2x3xT -> 3xT", lambda a: a[:, 1])
    yield moves(
        EITHER
        + "%r = vector.extract %a[%i, 2] : {A} -> {R}; %s = vector.extract %a[%i] : {A} -> {S}",
        "2x3xT -> T 3xT",
        lambda a: (a[rows_of(a), rows_of(a) % 2, 2], a[rows_of(a), rows_of(a) % 2]),
    )
    yield moves(
        "insert %a into %b[1, 0] : {A}, {B}",
        "T 2x3xT -> 2x3xT",
        lambda a, b: replaced(b, np.s_[:, 1, 0], a),
    )
    yield moves(
        "insert %a into %b[1] : {A}, {B}",
        "2xT 3x2xT -> 3x2xT",
        lambda a, b: replaced(b, np.s_[:, 1], a),
    )
    yield moves(
        EITHER + "%r = vector.insert %a into %b[%i] : {A}, {B}",
        "2xT 3x2xT -> 3x2xT",
        lambda a, b: replaced(b, (rows_of(a), rows_of(a) % 2), a),
    )
    yield moves("slice %a[1, 2] : {A} -> {R}", "3x4xT -> 2x2xT", lambda a: a[:, 1:, 2:])
    yield moves(
        EITHER + "%r = vector.slice %a[1, %i] : {A} -> {R}",
        "3x3xT -> 2x2xT",
        lambda a: _either(a, a[:, 1:, :2], a[:, 1:, 1:]),
    )
    yield moves("broadcast %a : {A} -> {R}", "2x1xT -> 2x2x3xT", lambda a: a[:, None])
    yield moves(
        "concat<1> %a, %b, %a : {A}, {B}, {A} -> {R}",
        "2x1xT 2x3xT -> 2x5xT",
        lambda a, b: np.concatenate([a, b, a], 2),
    )
    nothing = f"vector<0x{element.name}>"
    yield moves(
        f"%none = vector.empty : {nothing};"
        f"%r = vector.concat<0> %none, %a : {nothing}, {{A}} -> {{R}}",
        "3xT -> 3xT",
        lambda a: a,
    )
    yield moves(
        "transpose<[2, 0, 1]> %a : {A} -> {R}",
        "2x3x2xT -> 2x2x3xT",
        lambda a: a.transpose(0, 3, 1, 2),
    )
    yield moves("shuffle<[3, 0, 0, 1]> %a : {A}", "4xT -> 4xT", lambda a: a[:, [3, 0, 0, 1]])
    for axis, joined in enumerate(["4x3xT", "2x6xT"]):
        yield moves(
            f"interleave<{axis}> %a, %b : {{A}}, {{B}} -> {{R}}",
            f"2x3xT 2x3xT -> {joined}",
            lambda a, b, axis=axis: np.stack([a, b], axis + 2).reshape(len(a), 4 >> axis, -1),
        )
        yield moves(
            f"%r, %s = vector.deinterleave<{axis}> %a : {{A}} -> {{R}}, {{S}}",
            f"{joined} -> 2x3xT 2x3xT",
            lambda a, axis=axis: [
                a.take(range(at, a.shape[axis + 1], 2), axis + 1) for at in (0, 1)
            ],
        )
    for entries, lanes in [(5, "3xi32"), (16, "8xi8"), (6, "4xi8")]:
        yield case(
            "%r = vector.table.lookup %a[%b] : {A}, {B} -> {R}",
            f"{entries}x{element.name} {lanes} -> {lanes[0]}x{element.name}",
            lambda a, b: np.take_along_axis(a, b.astype(int), 1),
            lambda a, b: (a, b % a.shape[1]),
        )


def fields(element: Number, array: Array, width: int) -> Array:
    """The little-endian bit stream of each row, cut into unsigned fields."""
    return _restream(element.encode(array).astype(object), element.bits, width)


def _restream(lanes: Array, old_width: int, width: int) -> Array:
    lanes = lanes.reshape(len(lanes), -1) % (1 << old_width)
    stream = sum(lanes[:, at] << at * old_width for at in range(lanes.shape[1]))
    starts = range(0, lanes.shape[1] * old_width, width)
    return np.stack([stream >> start & (1 << width) - 1 for start in starts], 1)


def signed(lanes: Array, width: int) -> Array:
    return Integer("field", width).round(lanes)


def bits() -> Iterator[Case]:
    pairs: list[tuple[Number, Number]] = [
        (E4M3, I8),
        (I8, E5M2),
        (BF16, F16),
        (I32, F32),
        (FLOATS[-1], I64),
    ]
    for old, new in pairs:
        yield case(
            "%r = scalar.bitcast %a : {A} to {R}",
            f"{old.name} -> {new.name}",
            lambda a, old=old, new=new: new.decode(old.encode(a)),
        )
    pairs = [(I32, I8), (BF16, I64), (I64, F16), (INTEGERS[0], I16), (I8, INTEGERS[0])]
    for old, new in pairs:
        yield case(
            "%r = vector.bitcast %a : {A} to {R}",
            f"{64 // old.bits}x{old.name} -> {64 // new.bits}x{new.name}",
            lambda a, old=old, new=new: new.decode(fields(old, a, new.bits)),
        )
    for shape, (old, new, offset, width) in product(
        ["", "4x"], [(I8, I8, 4, 4), (I32, I8, 9, 7), (I16, I64, 0, 16), (I64, I64, 29, 35)]
    ):
        dialect, where = "vector" if shape else "scalar", f"{{offset = {offset}, width = {width}}}"
        yield case(
            f"%r = {dialect}.bitfield.extractu %a {where} : {{A}} -> {{R}};"
            f"%s = {dialect}.bitfield.extracts %a {where} : {{A}} -> {{R}}",
            f"{shape}{old.name} -> {shape}{new.name} {shape}{new.name}",
            lambda a, o=offset, w=width: ((a >> o) % (1 << w), signed(a >> o, w)),
        )
        if shape:
            yield case(
                f"%r = vector.bitfield.insert %a into %b {where} : {{A}}, {{B}}",
                f"4x{new.name} 4x{old.name} -> 4x{old.name}",
                lambda a, b, o=offset, w=width: b + (a % (1 << w) - (b >> o) % (1 << w) << o),
            )
    for lane, count, width, word in [
        (I8, 8, 4, I32),
        (I8, 8, 3, I8),
        (I32, 16, 6, I32),
        (I32, 2, 20, I8),
        (I64, 4, 48, I64),
        (I16, 16, 1, I16),
    ]:
        lanes, words = f"{count}x{lane.name}", f"{count * width // word.bits}x{word.name}"
        yield case(
            f"%r = vector.bitpack<{width}> %a : {{A}} -> {{R}}",
            f"{lanes} -> {words}",
            lambda a, w=width, word=word: _restream(a, w, word.bits),
        )
        yield case(
            f"%r = vector.bitunpacku<{width}> %a : {{A}} -> {{R}};"
            f"%s = vector.bitunpacks<{width}> %a : {{A}} -> {{R}}",
            f"{words} -> {lanes} {lanes}",
            lambda a, w=width, word=word: (fields(word, a, w), signed(fields(word, a, w), w)),
        )


def step_of(operation: Operation) -> Any:
    return lambda a, b: operation.result.round(operation.evaluate(a, b))


def without_zeros(*operands: Array) -> list[Array]:
    return [np.where(each == 0, 1, each) for each in operands]


def reductions(element: Number) -> Iterator[Case]:
    kinds = "addi muli minsi maxsi minui maxui andi ori xori"
    if isinstance(element, Float):
        kinds = "addf mulf minimumf maximumf minnumf maxnumf"
    for kind in kinds.split():
        step = step_of(named(kind, element))
        yield case(
            f"%r = vector.reduce<{kind}> %a, %b : {{A}}, {{B}};"
            f"%s = vector.reduce.axes<{kind}> %a, %c axes [0] : {{A}}, {{C}}",
            "2x2xT T 2xT -> T 2xT".replace("T", element.name),
            lambda a, b, c, step=step: (
                reduce(step, a.reshape(-1, 4).T, b),
                reduce(step, a.swapaxes(0, 1), c),
            ),
            without_zeros if "num" in kind else None,
        )


def _accumulated(element: Float, a: Array, b: Array, sums: Array) -> Array:
    """Adds the products along the last axis in order, by fused multiply-adds."""
    for term in range(a.shape[-1]):
        sums = element.round(fma(a[..., term], b[..., term], sums))
    return sums


def small(*operands: Array) -> list[Array]:
    """Small halves, whose sums of products are exact in any order."""
    return [np.rint(np.fmod(np.nan_to_num(each), 7)) + 0.5 for each in operands]


def dots() -> Iterator[Case]:
    for (op, width, lanes), (left, right) in product(
        [("dot4i", 8, "8xi8"), ("dot8i4", 4, "2xi32")], product("su", repeat=2)
    ):

        def integer(
            a: Array, b: Array, c: Array, width: int = width, signs: str = left + right
        ) -> Any:
            pair = [_restream(each, 64 // each.shape[1], width) for each in (a, b)]
            a, b = (signed(f, width) if s == "s" else f for f, s in zip(pair, signs, strict=True))
            return c + (a * b).reshape(len(c), 2, -1).sum(2)

        types = "{A}, {B}, {C}" if op == "dot4i" else "{A}"
        text = f"%r = vector.{op}<{left}{width}{right}{width}> %a, %b, %c : {types}"
        yield case(text, f"{lanes} {lanes} 2xi32 -> 2xi32", integer)

    def grouped(a: Array, b: Array, c: Array) -> Any:
        return c + (a * b).reshape(len(c), 2, -1).sum(2)

    for half in ("f16", "bf16"):
        text = "%r = vector.dot2f %a, %b, %c : {A}, {B}, {C}"
        yield case(text, f"4x{half} 4x{half} 2xf32 -> 2xf32", grouped, small)
    for (left, first), (right, second) in product([("fp8", E4M3), ("bf8", E5M2)], repeat=2):
        yield case(
            "%x = vector.bitcast %a : {A} to vector<2xi32>;"
            "%y = vector.bitcast %b : {B} to vector<2xi32>;"
            f"%r = vector.dot4f8<{left}{right}> %x, %y, %c : vector<2xi32>, {{C}}",
            f"8x{first.name} 8x{second.name} 2xf32 -> 2xf32",
            grouped,
            lambda a, b, c: [E5M2.round(each) for each in small(a, b, c)],
        )


def floats(element: Float) -> Iterator[Case]:
    name = element.name
    yield case(
        "%r = vector.dotf %a, %b, %c : {A}, {B}, {C}",
        f"3x{name} 3x{name} {name} -> {name}",
        lambda a, b, c: _accumulated(element, a, b, c),
    )
    yield case(
        "%r = scalar.ldexpf %a, %b : {A}, i32",
        f"{name} i32 -> {name}",
        lambda a, b: np.ldexp(a, np.clip(b, -5000, 5000).astype(np.int32)),
    )
    yield case("%r, %s = scalar.frexpf %a : {A}, i32", f"{name} -> {name} i32", np.frexp)
    yield case(
        "%r = vector.ldexpf %a, %b : {A}, {B}",
        f"3x{name} 3xi32 -> 3x{name}",
        lambda a, b: np.ldexp(a, np.clip(b, -5000, 5000).astype(np.int32)),
    )
    yield case("%r, %s = vector.frexpf %a : {A}, {S}", f"3x{name} -> 3x{name} 3xi32", np.frexp)
    literals = [0.3, -0.0, 1e-3, 460.0, -1e5, 1.0625]
    yield case(
        f"%r = vector.constantf {literals} : {{R}}; %s = vector.constant -2.7 : {{S}};"
        "%t = scalar.constant 0.011 : {T}",
        f"-> 6x{name} 2x{name} {name}",
        lambda: (literals, -2.7, 0.011),
    )
    for nan, tie in product(["zero", "max"], ["lower", "upper"]):

        def codes(a: Array, b: Array, nan: str = nan, tie: str = tie) -> Any:
            below = (np.less if tie == "lower" else np.less_equal)(b[:, None], a[..., None])
            return np.where(np.isnan(a), 3 * (nan == "max"), below.sum(2))

        yield case(
            f"%r = vector.table.quantize %a, %b {{nan = {nan}, tie = {tie}}} : {{A}}, {{B}}"
            f" -> {{R}}",
            f"2x{name} 3x{name} -> 2xi8",
            codes,
            lambda a, b: (
                a,
                np.sort(np.nan_to_num(replaced(b, np.s_[::3, 0], a[::3, 0]), nan=1)),
            ),
        )


def integers(element: Integer) -> Iterator[Case]:
    name, unsigned = element.name, element.unsigned
    for (shape, dialect), sign in product([("", "scalar"), ("2x", "vector")], "su"):
        quotient, remainder = named(f"div{sign}i", element), named(f"rem{sign}i", element)
        yield case(
            f"%r, %s = {dialect}.divrem{sign}i %a, %b : {{A}}",
            "T T -> T T".replace("T", shape + name),
            lambda a, b, pair=(quotient, remainder): [each.evaluate(a, b) for each in pair],
            lambda a, b, quotient=quotient: into_domain(quotient, [a, b]),
        )
    pairs = f"3x{name} 3x{name} -> 3x{name} 3xi1"
    yield case(
        "%r, %s = vector.addcarryui %a, %b : {A} -> {S}",
        pairs,
        lambda a, b: (a + b, unsigned(a) + unsigned(b) >> element.bits),
    )
    yield case(
        "%r, %s = vector.subborrowui %a, %b : {A} -> {S}",
        pairs,
        lambda a, b: (a - b, unsigned(a) < unsigned(b)),
    )
    steps = np.arange(6).reshape(2, 3).astype(object)
    yield case(
        "%r = vector.iota %a step %b : {R}",
        f"{name} {name} -> 2x3x{name}",
        lambda a, b: a[:, None, None] + steps * b[:, None, None],
    )
    yield case(
        "%r = vector.mask.range [%a to %b step %c] : {A} -> {R}",
        f"{name} {name} {name} -> 6xi1",
        lambda a, b, c: element.round(a[:, None] + steps.ravel() * c[:, None]) < b[:, None],
    )
    yield case(
        "%r = vector.constanti [3, -128, 127] : {R}; %s = vector.constant -7 : {S}",
        f"-> 3x{name} 2x{name}",
        lambda: ([3, -128, 127], -7),
    )
    yield case(
        "%i = vector.index_cast %a : {A} to vector<2xindex>;"
        "%r = vector.index_cast %i : vector<2xindex> to {R}",
        f"2x{name} -> 2xi64",
        lambda a: a,
    )


def packed_bytes() -> Iterator[Case]:
    """Bytes in fours, which share a register."""
    for name in ("andi", "ori", "xori", "addi", "subi"):
        yield case(
            f"%r = vector.{name} %a, %b : {{A}}", "8xi8 8xi8 -> 8xi8", named(name, I8).evaluate
        )
    for name in ("shli", "shrui", "shrsi"):
        yield case(
            f"%three = vector.constant 3 : {{A}}; %r = vector.{name} %a, %three : {{A}}",
            "8xi8 -> 8xi8",
            lambda a, name=name: named(name, I8).evaluate(a, np.array(3, object)),
        )
    sources: list[Number] = [I8, E4M3, E5M2, BF16, I32, F32]
    for each in (each for source in sources for each in operations(source)):
        if " to " in each.syntax and (each.source.bits <= 16 or each.result.bits == 8):
            yield lanewise_case(each, (8,))


def indices() -> Iterator[Case]:
    """Each `index` op means what the `i64` op beside it does."""
    twins = {"add": "addi", "sub": "subi", "mul": "muli", "madd": "fmai", "div": "divui"}
    twins |= {"rem": "remui", "min": "minsi", "max": "maxsi"}
    same = "andi ori xori shli shrsi shrui rotli rotri ctlzi cttzi ctpopi"
    casts = "".join(f"%{name}_index = index.cast %{name} : i64 to index;" for name in "abc")
    for name, twin in (twins | {name: name for name in same.split()}).items():
        operation = named(twin, I64)
        operands = ", ".join(f"%{name}_index" for name in "abc"[: operation.arity])

        def restrict(a: Array, b: Array, c: Array, name: str = name) -> list[Array]:
            if name in ("div", "rem"):
                return [abs(a >> 1), abs(b >> 1) + 1, c]
            if name in ("add", "sub", "mul", "madd", "shli"):
                a, b, c = a >> 33, b >> 33, c >> 2
            return [a, b % 31 if name.startswith("sh") else b, c]

        yield case(
            f"{casts} %i = index.{name} {operands} : index; %r = index.cast %i : index to i64",
            "i64 i64 i64 -> i64",
            lambda *operands, op=operation: op.evaluate(*operands[: op.arity]),
            restrict,
        )
    yield case(
        f"{casts} %q, %m = index.divrem %a_index, %b_index : index;"
        "%stride = index.cast %c : i64 to offset;"
        "%bytes = index.scale %m, %stride : index, offset -> offset;"
        "%r = index.cast %q : index to i64; %s = index.cast %bytes : offset to i64",
        "i64 i64 i64 -> i64 i64",
        lambda a, b, c: (a // b, a % b * c),
        lambda a, b, c: (abs(a >> 1), b % 2**34 + 1, c % 2**20),
    )


def zero_signs() -> Iterator[Case]:
    """A product that is narrowed keeps the sign of a zero, however it reaches the narrowing."""

    def with_zeros(a: Array, b: Array) -> list[Array]:
        return [a, replaced(b, np.s_[::2], np.copysign(WIDE(0), b[::2]))]

    for shape, dialect in ("", "scalar"), ("4x", "vector"):
        for text, reference in [
            ("%p = D.mulf %a, %b : {A}", np.multiply),
            ("%q = D.mulf %a, %b : {A}; %p = D.negf %q : {A}", lambda a, b: -a * b),
            ("%z = D.constant -0.0 : {A}; %p = D.fmaf %a, %b, %z : {A}", np.multiply),
            ("%z = D.constant 0.0 : {A}; %p = D.fmaf %a, %b, %z : {A}", lambda a, b: a * b + 0),
            ("%k = D.constant 4.0 : {A}; %p = D.divf %b, %k : {A}", lambda a, b: b / 4),
            ("%p = D.addf %b, %b : {A}", lambda a, b: b + b),
        ]:
            for half in (F16, BF16):
                yield case(
                    (text + "; %r = D.fptrunc %p : {A} to {R}").replace("D", dialect),
                    f"{shape}f32 {shape}f32 -> {shape}{half.name}",
                    lambda a, b, reference=reference: F32.round(reference(a, b)),
                    with_zeros,
                )
    yield case(
        "%p = vector.mulf %a, %b : {A}; %q = vector.extract %p[1] : {A} -> f32;"
        "%r = scalar.fptrunc %q : f32 to f16",
        "2xf32 2xf32 -> f16",
        lambda a, b: F32.round(a * b)[:, 1],
        with_zeros,
    )
    yield case(
        "%k = vector.constantf [4.0, 3.0] : {A}; %p = vector.divf %b, %k : {A};"
        "%r = vector.fptrunc %p : {A} to {R}",
        "2xf32 2xf32 -> 2xf16",
        lambda a, b: F32.round(b / [4, 3]),
        with_zeros,
    )
