"""Shapes that LLVM's generic combiners and its x86 and NVPTX code generators have got wrong."""

from collections.abc import Callable
from functools import reduce

from ...numbers import F16, F32, F64, I8, I16, I32, I64, Float, Type
from .builder import PREDICATES, Builder, Value
from .float_idioms import BINARY as FLOAT_BINARY
from .integer_idioms import BINARY, SHIFTS
from .lanes import mask
from .sources import FLOAT_CONSTANTS, condition, fitting, float_operand, floating, narrow

ORDERINGS = [nan + word for nan in "ou" for word in ("lt", "lt", "gt", "gt", "le", "ge")]


def _perhaps_long(b: Builder) -> None:
    """The vectorizer narrows what it can, and a vector in the source is left as it is."""
    if not b.nodes and b.chance():
        b.shape = (b.pick([4, 8, 8, 16]),)


def high_half(b: Builder) -> Value:
    _perhaps_long(b)
    part, wide = b.pick([(I16, I32), (I16, I64), (I16, I64), (I8, I16), (I8, I32), (I32, I64)])
    is_signed = b.chance(0.7)
    x = b.value(part).to(wide, is_signed)
    y = x.like(b.between(3, mask(part.bits - 1))) if b.chance(0.3) else None
    product = x * (y or b.value(part).to(wide, is_signed != b.chance(0.1)))
    if b.chance(0.2):
        product = product + (1 << part.bits - b.between(1, 2))
    count = b.pick([part.bits, part.bits - 1, b.between(part.bits, wide.bits - 1)])
    high = product.op(b.pick(["shrui", "shrsi"]), count).to(b.pick([part, part, I8]))
    return high + b.operand(high)


def chosen_blend(b: Builder) -> Value:
    """AVX-512 does a logic function of three operands, and a select, in one instruction."""
    _perhaps_long(b)
    element, kind = b.pick([I32, I32, I64, I16, I8]), b.between(0, 3)
    x, y = b.value(element), b.value(element)
    bits = b.choices.getrandbits(element.bits)
    if kind == 0:
        blend = (x ^ y) & bits ^ y
    elif kind == 1:
        chooser = b.value(element)
        blend = x & chooser | y & ~chooser
    else:
        blend = (x & bits).op(b.pick(["ori", "ori", "addi", "xori"]), y & ~bits)
    arms = [blend, x.like(0) if b.chance(0.2) else b.pick([x, y])]
    return condition(b).choose(*arms[:: b.pick([1, -1])])


def extremum_by_selection(b: Builder) -> Value:
    """The compared values and the chosen ones may differ in their types and their zeros."""
    x = floating(b, b.float())
    limit = b.pick([0.0, 0.0, 0.0, -0.0, b.pick(FLOAT_CONSTANTS)])
    holds = x.compare(b.pick(ORDERINGS), limit)
    arms: list[Value | float] = [x, -limit if b.chance(0.2) else limit]
    if b.chance():
        arms[0] = x.to(b.pick([F16, F32, F64]))
    chosen = holds.choose(*arms[:: b.pick([1, -1])])
    return chosen.to(b.float()) if b.chance(0.3) else chosen


def shared_limit(b: Builder) -> Value:
    """Two comparisons with one value become one of a minimum or a maximum."""
    x = floating(b, b.float()) if b.chance(0.7) else narrow(b, b.integer())
    limit = float_operand(b, x) if x.is_float else b.operand(x)
    word = b.pick(ORDERINGS if x.is_float else PREDICATES["cmpi"])
    other = b.value(x.element).compare(word, limit)
    return x.compare(word, limit).op(b.pick(["andi", "ori"]), other)


def distance(b: Builder) -> Value:
    """What is known of the signs decides whether this is an unsigned or a signed distance."""
    element = b.integer()

    def term() -> Value:
        x = fitting(b, element, element.bits - b.between(0, 2), b.chance(0.3))
        return x | -1 << element.bits - b.between(1, 2) if b.chance(0.3) else x

    x, y = term(), term()
    if b.chance(0.6):
        return x.op(b.pick(["subi", "subi", "addi"]), y).op("absi")
    return x.compare(b.pick(PREDICATES["cmpi"][2:]), y).choose(x - y, y - x)


def equal_pieces(b: Builder) -> Value:
    """A comparison of a value's two ends is turned into one with its rotation, or back."""
    element = b.integer()
    x, count = b.value(element), b.pick([element.bits // 2, b.between(1, element.bits - 1)])
    if b.chance(0.7):
        unit = b.input(Type(element, b.shape), (0, mask(min(count, element.bits - 1))))
        x = unit * sum(1 << at for at in range(0, element.bits, count)) ^ x & b.pick([0, 1])
    pieces = [
        lambda: (x << count, x & -1 << count),
        lambda: (x.unsigned_shift(count), x & mask(element.bits - count)),
        lambda: (x.op(b.pick(["rotli", "rotri"]), count), x),
    ]
    left, right = b.pick(pieces)()
    return left.compare(b.pick(["eq", "ne"]), right)


def _step(b: Builder, type: Type) -> Callable[[Value, int], Value]:
    """An op for each lane of `type`. The lanes may differ a little."""
    is_float = isinstance(type.element, Float)
    if b.chance(0.3):
        element, is_signed = b.float() if is_float else b.integer(), b.chance()
        return lambda lane, _: lane.to(element, is_signed != b.chance(0.1))
    usual, rare = (b.pick(FLOAT_BINARY if is_float else BINARY + SHIFTS) for _ in range(2))
    others, selects = b.value(type.element, type.shape), b.chance(0.15)
    constant_rate, word = b.pick([0, 0.3, 1]), b.pick(PREDICATES["cmpf" if is_float else "cmpi"])

    def step(lane: Value, at: int) -> Value:
        op = rare if b.chance(0.15) else usual
        if b.chance(0.15):
            return lane
        if op in SHIFTS:
            return lane.op(op, b.between(0, lane.bits - 1))
        other = b.any_constant(lane.type) if b.chance(constant_rate) else _lane(others, at)
        result = lane.op(op, other) if b.chance(0.9) else other.op(op, lane)
        return lane.compare(word, other).choose(result, lane) if selects else result

    return step


def _lane(x: Value, at: int) -> Value:
    return x.builder.apply("extract", Type(x.element), x, numbers=[at])


def like_scalars(b: Builder) -> Value:
    """The SLP vectorizer joins scalars that are computed nearly alike, and narrows them."""
    length = b.pick([2, 4, 4, 4, 8])
    x = b.value(b.float() if b.chance(0.2) else b.integer(), (length,))
    lanes = [_lane(x, b.between(0, length - 1) if b.chance(0.1) else at) for at in range(length)]
    for _ in range(b.between(1, 4)):
        step = _step(b, Type(lanes[0].element, (length,)))
        lanes = [step(lane, at) for at, lane in enumerate(lanes)]
    if lanes[0].is_float or b.chance(0.6):
        return b.apply("from_elements", Type(lanes[0].element, (length,)), *lanes)
    op = b.pick(BINARY)
    return reduce(lambda total, lane: total.op(op, lane), lanes + lanes[: b.pick([0, 0, 2])])


#: Each with its weight.
COMBINER_IDIOMS = {
    high_half: 2,
    chosen_blend: 2,
    extremum_by_selection: 2,
    shared_limit: 1,
    distance: 1,
    equal_pieces: 1,
    like_scalars: 3,
}
