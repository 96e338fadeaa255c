"""The ways in which an operand comes to have properties that a compiler can see."""

from ...numbers import BF16, E4M3, E5M2, F16, F32, I1, I8, I16, I32, I64, Float, Integer, Type
from .builder import PREDICATES, Builder, Value
from .lanes import INDEX, mask

#: Numbers that AMD's instructions hold inline, or that combiners look for.
FLOAT_CONSTANTS = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 4.0, 0.25, 3.0, 255.0, 0.15915494]


def near_a_boundary(b: Builder, most: int) -> int:
    """A number of bits from 1 to `most`."""
    if b.chance(0.15):
        return b.between(1, most)
    usual = [8, 8, 8, 16, 16, 16, 24, 24, 24, 32, 32, 1, 4, 7, 9, 15, 17, 22, 23, 25, 31, 33, 48]
    return b.pick([each for each in usual if each <= most])


def _extended(b: Builder, element: Integer, bits: int, is_signed: bool) -> Value:
    """Computed in a narrower type, and perhaps widened in two steps."""
    narrow = b.pick([each for each in (I1, I8, I16, I32) if bits <= each.bits < element.bits][:2])
    if narrow == I1:
        return condition(b).to(element, is_signed)
    value = fitting(b, narrow, bits, is_signed)
    between = [each for each in (I16, I32) if narrow.bits < each.bits < element.bits]
    if between and b.chance(0.3):
        value = value.to(b.pick(between), b.chance())
    return value.to(element, is_signed)


def _part(b: Builder, element: Integer) -> Value:
    """Any value of the type, which is often a piece of a wider one."""
    if element.bits > 32 or element.bits == 32 and b.chance(0.8) or b.chance(0.4):
        return b.value(element)
    whole = I64 if element == I32 or b.chance(0.15) else I32
    place = b.between(0, whole.bits // element.bits - 1)
    if not b.shape and b.chance(0.3):
        lanes = b.value(element, (whole.bits // element.bits,))
        return b.apply("extract", Type(element), lanes, numbers=[place])
    word = b.value(whole)
    return (word.op(b.pick(["shrui", "shrsi"]), place * element.bits) if place else word).to(
        element
    )


def fitting(b: Builder, element: Integer, bits: int, is_signed: bool) -> Value:
    """A value that fits in `bits` bits."""
    spare, type = element.bits - bits, Type(element, b.shape)
    if spare <= 0:
        return _part(b, element)
    if bits <= element.bits // 2 and element != I8 and b.chance(0.55):
        return _extended(b, element, bits, is_signed)
    low = -(1 << bits - 1) if is_signed else 0
    high = low + mask(bits)
    way = b.pick(["mask", "mask", "mask", "top", "top", "field", "assume", "clamp"])
    if way == "assume" and not b.shape:
        return b.apply("assume.range", type, b.input(type, (low, high)), numbers=[low, high])
    x, shift = b.value(element), "shrsi" if is_signed else "shrui"
    if way == "top":
        return x.op(shift, spare)
    if way == "clamp":
        return x.op("maxsi", low).op("minsi", high) if is_signed else x.op("minui", high)
    offset = min(b.pick([0, 0, 0, 8, 16, 24, b.between(0, spare)]), spare)
    if way == "field" and element != INDEX:
        return b.apply(f"bitfield.extract{shift[3]}", type, x, numbers=[offset, bits])
    if is_signed:
        return (x << spare - offset) >> spare
    return (x.op(b.pick(["shrui", "shrsi"]), offset) if offset else x) & high


def narrow(b: Builder, element: Integer, is_signed: bool | None = None) -> Value:
    """A value that often has known leading bits."""
    bits = element.bits if b.chance(0.3) else near_a_boundary(b, element.bits)
    return fitting(b, element, bits, b.chance() if is_signed is None else is_signed)


def count(b: Builder, type: Type) -> Value:
    """For a shift."""
    bits = type.element.bits
    if b.chance(0.6):
        return b.constant(type, near_a_boundary(b, bits - 1))
    if b.chance():
        return b.input(type, (0, bits - 1))
    masked = b.value(type.element, type.shape) & b.pick(
        [bits - 1, bits - 1, bits // 2 - 1, bits - 8]
    )
    return masked | bits // 2 if b.chance(0.2) else masked


def condition(b: Builder) -> Value:
    if b.chance(0.15):
        return b.value(I1)
    if b.chance(0.25):
        x = b.value(b.float())
        return x.compare(b.pick(PREDICATES["cmpf"]), float_operand(b, x))
    x = b.value(b.integer())
    if b.chance(0.2):
        return (x & 1 << b.between(0, x.bits - 1)).compare(b.pick(["eq", "ne"]), 0)
    return x.compare(b.pick(PREDICATES["cmpi"]), b.pick([0, -1]) if b.chance(0.2) else b.operand(x))


def modified(b: Builder, x: Value) -> Value:
    """With the changes of sign that an instruction can make to its operand."""
    x = x.op("absf") if b.chance(0.15) else x
    return -x if b.chance(0.2) else x


def floating(b: Builder, element: Float) -> Value:
    """A float that is often widened, or has its sign changed."""
    narrower = [
        each for each in (F16, F16, F16, BF16, BF16, F32, E4M3, E5M2) if each.bits < element.bits
    ]
    if narrower and b.chance(0.3 if element == F32 else 0.08):
        return modified(b, modified(b, b.value(b.pick(narrower))).to(element))
    if element.bits == 16 and not b.shape and b.chance(0.2):
        pair = b.value(element, (2,))
        return modified(b, b.apply("extract", Type(element), pair, numbers=[b.between(0, 1)]))
    return modified(b, b.value(element))


def float_operand(b: Builder, like: Value) -> Value:
    assert isinstance(like.element, Float)
    if b.chance(0.25):
        return like.like(b.pick(FLOAT_CONSTANTS))
    if b.chance(0.1) or like.type.shape != b.shape:
        return b.operand(like)
    return floating(b, like.element)
