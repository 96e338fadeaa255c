"""Shapes of float code that instruction selectors match."""

import math
from collections.abc import Callable

from ...numbers import BF16, E4M3, E5M2, F16, F32, F64, FLOATS, I1, I32, Integer, Type
from .builder import PREDICATES, SIBLINGS_OF, Builder, Inapplicable, Operand, Value
from .lanes import mask
from .sources import FLOAT_CONSTANTS, condition, float_operand, floating, modified, narrow

EXTREMA = SIBLINGS_OF["minnumf"]
BINARY = ["addf", "addf", "subf", "subf", "mulf", "mulf", "mulf", "divf", "copysignf", *EXTREMA]
LIMITS = [(0.0, 1.0), (0.0, 1.0), (-0.0, 1.0), (-1.0, 1.0), (0.0, 255.0), (2.0, 4.0), (1.0, 0.0)]


def _finished(b: Builder, x: Value) -> Value:
    """With what an instruction can do to its result."""
    if b.chance(0.12):
        x = _clamped(b, x, *b.pick(LIMITS[:3]))
    elif b.chance(0.08):
        x = x * b.pick([0.5, 2.0, 4.0])
    x = modified(b, x)
    return modified(b, x.to(b.pick([F16, F16, BF16, F32]))) if b.chance(0.3) else x


def _clamped(b: Builder, x: Value, low: Value | float, high: Value | float) -> Value:
    kind = b.between(0, 4)
    if kind == 0:
        return x.op(f"clampf<{b.pick(['number', 'ieee', 'ordered'])}>", low, high)
    if kind == 1:
        x = x.compare(b.pick(["olt", "ult", "ole"]), low).choose(low, x)
        return x.compare(b.pick(["ogt", "ugt", "oge"]), high).choose(high, x)
    ending = b.pick(["numf", "numf", "imumf"])
    steps = [(f"max{ending}", low), (f"min{ending}", high)]
    for op, limit in steps[:: b.pick([1, -1])]:
        x = x.op(op, limit)
    return x


def float_arithmetic(b: Builder) -> Value:
    x = floating(b, b.pick([E4M3, E5M2]) if b.chance(0.04) else b.float())
    for _ in range(b.between(1, 3)):
        if b.chance(0.25):
            x = x.op(b.pick(SIBLINGS_OF["negf"]))
        else:
            operands = [x, float_operand(b, x)][:: b.pick([1, -1])]
            x = modified(
                b, operands[0].op("remf" if b.chance(0.02) else b.pick(BINARY), operands[1])
            )
    return _finished(b, x)


def multiply_add(b: Builder) -> Value:
    x = floating(b, b.float())
    y, total = float_operand(b, x), float_operand(b, x)
    if b.chance(0.25):
        return _finished(b, modified(b, x * y).op(b.pick(["addf", "subf"]), total))
    total = x.op("fmaf", y, total)
    if b.chance(0.3):
        total = float_operand(b, x).op("fmaf", float_operand(b, x), total)
    return _finished(b, total)


def mixed_precision(b: Builder) -> Value:
    """Computed in a wider type, and narrowed again."""
    half, wide = b.pick([(F16, F32), (F16, F32), (BF16, F32), (F32, F64), (F16, F64)])

    def operand() -> Value:
        return modified(b, floating(b, half).to(wide)) if b.chance(0.8) else floating(b, wide)

    x, op = operand(), b.pick(["fmaf", "fmaf", "fmaf", "sqrtf", *BINARY])
    others = [operand() for _ in range({"fmaf": 2, "sqrtf": 0}.get(op, 1))]
    return _finished(b, modified(b, x.op(op, *others)).to(half))


def half_dot_product(b: Builder) -> Value:
    half = b.pick([F16, F16, BF16])
    pairs, total = [b.value(half, (2,)), b.value(half, (2,))], b.value(F32, ())
    for lane in (0, 1)[:: b.pick([1, -1])]:
        x, y = (b.apply("extract", Type(half), each, numbers=[lane]).to(F32) for each in pairs)
        total = x.op("fmaf", y, total) if b.chance(0.8) else x * y + total
    return total


def float_extrema(b: Builder) -> Value:
    x = float_arithmetic(b) if b.chance(0.2) else floating(b, b.float())
    if b.chance():
        return _finished(b, _clamped(b, x, *b.pick(LIMITS)))
    y, z = float_operand(b, x), float_operand(b, x)
    ending = b.pick(["numf", "imumf"])
    least, greatest = [f"min{ending}", f"max{ending}"][:: b.pick([1, -1])]
    if b.chance(0.3):
        return x.op(least, y).op(greatest, x.op(greatest, y).op(least, z))
    return _finished(b, modified(b, x.op(least, y)).op(b.pick([least, greatest, *EXTREMA]), z))


def float_selection(b: Builder) -> Value:
    x = floating(b, b.float())
    y = float_operand(b, x)
    holds = x.compare(b.pick(PREDICATES["cmpf"]), y) if b.chance(0.8) else condition(b)

    def other() -> Value:
        makers: list[Callable[[], Value]] = [lambda: x, lambda: y, lambda: -x, lambda: -y]
        makers += [lambda: x.op("absf"), lambda: x - y]
        makers += [lambda: float_operand(b, x), lambda: x.like(b.pick([0.0, -0.0]))]
        return b.pick(makers)()

    kind = b.between(0, 3)
    arms = [x, y] if kind == 0 else [-x, -y] if kind == 1 else [b.pick([x, other()]), other()]
    chosen = holds.choose(*arms[:: b.pick([1, -1])])
    return _finished(b, chosen.op(b.pick(BINARY), float_operand(b, x)) if b.chance(0.3) else chosen)


def scaling(b: Builder) -> Value:
    x, kind = floating(b, b.float()), b.between(0, 3)
    if kind == 0:
        powers = [b.pick([1, 1, -1]) * 2.0 ** b.between(-20, 20) for _ in range(2)]
        return x.op(
            b.pick(["mulf", "mulf", "divf"]), condition(b).choose(x.like(powers[0]), powers[1])
        )
    if kind == 1:
        one = b.constant(x.type.of(b.integer()), b.pick([1, 1, 2]))
        power = (one << b.input(one.type, (0, one.bits - 2))).to(x.element, b.chance())
        return float_operand(b, x).op(b.pick(["mulf", "divf"]), power)
    if b.shape:
        raise Inapplicable
    if kind == 2:
        exponent = b.input(Type(I32), (-300, 300)) if b.chance() else narrow(b, I32)
        return _finished(b, b.apply("ldexpf", x.type, x, exponent))
    return _finished(b, x.op("frexpf.0")) if b.chance() else x.cast("frexpf.1", I32)


def classification(b: Builder) -> Value:
    x = floating(b, b.pick(FLOATS[:2]) if b.chance(0.05) else b.float())
    assert not isinstance(x.element, Integer)
    normal = 2.0**x.element.least_exponent
    if not b.shape and b.chance(0.1):
        x = x.op(b.pick(["assume.finite", "assume.number"]))

    def test() -> Value:
        if b.chance(0.3):
            return modified(b, x).cast(b.pick(["isnanf", "isinff", "isfinitef"]), I1)
        limits: list[Operand] = [x, math.inf, math.inf, -math.inf, 0.0, normal, float_operand(b, x)]
        limit = b.pick(limits)
        return (x.op("absf") if b.chance(0.4) else x).compare(b.pick(PREDICATES["cmpf"]), limit)

    holds = test().op(b.pick(["andi", "ori", "xori"]), test()) if b.chance(0.7) else test()
    return holds.choose(x, float_operand(b, x)) if b.chance(0.3) else holds


def sign_bits(b: Builder) -> Value:
    """Integer ops on the bits of a float."""
    x = floating(b, b.float())
    integer, top = Integer(f"i{x.bits}", x.bits), x.bits - 1
    if b.chance(0.3):
        sign = floating(b, b.float()).to(x.element)
        return _finished(b, float_operand(b, x).op("copysignf", sign))
    bits = (x.op(b.pick(BINARY), float_operand(b, x)) if b.chance(0.3) else x).cast(
        "bitcast", integer
    )
    if b.chance(0.2):
        return bits.compare("slt", 0).choose(x, float_operand(b, x))
    others: list[Operand] = [1 << top, mask(top), -1 << x.bits // 2, b.value(integer) & 1 << top]
    other = b.pick(others)
    bits = bits.op(b.pick(["andi", "ori", "xori"]), other)
    if b.chance(0.2):
        bits = condition(b).choose(bits, b.operand(bits))
    changed = bits.cast("bitcast", x.element)
    return _finished(b, changed.op(b.pick(BINARY), float_operand(b, x)) if b.chance() else changed)


def conversion(b: Builder) -> Value:
    x = floating(b, b.pick([b.float(), b.pick(FLOATS)]))
    for _ in range(b.between(1, 3)):
        x = modified(b, x.to(b.pick([b.float(), b.pick(FLOATS)])))
    return x


def to_integer(b: Builder) -> Value:
    x, element, is_signed = floating(b, b.float()), b.integer(), b.chance()
    if b.chance(0.3):
        x = x.op(b.pick(["addf", "mulf"]), b.pick(FLOAT_CONSTANTS))
    if b.chance(0.4):
        x = x.op(b.pick(["floorf", "ceilf", "truncf", "roundf", "roundevenf"]))
    if b.chance(0.4):
        span = 2.0 ** b.pick([8, 16, element.bits])
        x = _clamped(b, x, -span / 2 * is_signed, span / (1 + is_signed) - 1)
    whole = x.to(I1 if b.chance(0.03) else element, is_signed)
    if b.chance(0.2):
        return whole.to(x.element, is_signed)
    if b.chance(0.3):
        whole = whole.op("maxsi", b.pick([0, -128])).op("minsi", b.pick([127, 255]))
    return whole.to(b.integer(), b.chance()) if b.chance(0.4) else whole


def fraction(b: Builder) -> Value:
    x = floating(b, b.float())
    assert not isinstance(x.element, Integer)
    part = x - x.op(b.pick(["floorf", "floorf", "truncf"]))
    if b.chance(0.8):
        part = part.op(b.pick(["minnumf", "minimumf"]), 1 - 2.0 ** -(x.element.fraction_bits + 1))
    if b.chance(0.6):
        part = x.cast("isnanf", I1).choose(x, part)
    return x.cast("isinff", I1).choose(0.0, part) if b.chance(0.3) else part


#: Each with its weight.
FLOAT_IDIOMS = {
    float_arithmetic: 7,
    multiply_add: 4,
    mixed_precision: 4,
    half_dot_product: 1,
    float_extrema: 6,
    float_selection: 7,
    scaling: 3,
    classification: 3,
    sign_bits: 4,
    conversion: 3,
    to_integer: 4,
    fraction: 1,
}
