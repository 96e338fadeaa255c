"""Shapes of integer code that instruction selectors match."""

from functools import reduce

from ...numbers import F32, I1, I8, I16, I32, I64, Integer, Number, Type
from .builder import PREDICATES, SIBLINGS_OF, Builder, Inapplicable, Value
from .integer_ops import INDEX_TWINS
from .lanes import INDEX, OFFSET, mask
from .sources import condition, count, fitting, narrow, near_a_boundary

LOGIC = ["andi", "ori", "xori"]
SHIFTS = ["shli", "shrui", "shrsi"]
EXTREMA = SIBLINGS_OF["minsi"]
BINARY = ["addi", "addi", "subi", "subi", "muli", *LOGIC, *EXTREMA]
DIVISORS = [1, 2, 3, 5, 6, 7, 10, 12, 14, 16, 24, 60, 127, 255, 256, 641, 1000, 65535, 65537]


def _wider(element: Integer) -> Integer:
    return {8: I16, 16: I32}.get(element.bits, I64)


def _sum(b: Builder, terms: list[Value], op: str = "addi") -> Value:
    """In any order, as a chain or as a tree."""
    if b.chance(0.3):
        b.choices.shuffle(terms)
    if len(terms) > 3 and b.chance(0.3):
        return _sum(b, terms[:2], op).op(op, _sum(b, terms[2:], op))
    return reduce(lambda total, term: term.op(op, total), terms)


def arithmetic(b: Builder) -> Value:
    """Any ops at all, on operands with known bits."""
    element = b.integer()
    x = narrow(b, element)
    for _ in range(b.between(1, 3)):
        kind = b.between(0, 5)
        if kind == 0:
            x = x.op(b.pick(SIBLINGS_OF["negi"]))
        elif kind == 1:
            x = x.op(b.pick(SIBLINGS_OF["shli"]), count(b, x.type))
        else:
            x = x.op(b.pick(BINARY), narrow(b, element) if b.chance(0.4) else b.operand(x))
    return x


def resizing(b: Builder) -> Value:
    x = narrow(b, b.integer())
    for _ in range(b.between(1, 3)):
        if b.chance():
            x = (
                x.op(b.pick(SHIFTS), count(b, x.type))
                if b.chance()
                else x.op(b.pick(BINARY), b.operand(x))
            )
        x = x.to(b.integer(), b.chance())
    return x.to(b.float(), b.chance()) if b.chance(0.2) else x + b.operand(x) if b.chance() else x


def widened_without_wrap(b: Builder) -> Value:
    """A flag lets a compiler do the op in the wider type."""
    element, is_signed = b.pick([I8, I16, I16, I32, I32, I32]), b.chance()
    type, op = Type(element, b.shape), b.pick(["shli", "shli", "muli", "addi", "subi"])
    shift = b.pick([element.bits - 1, element.bits - 2, b.between(1, element.bits - 1)])
    room = 1 << element.bits - 1 - shift
    x = b.input(type, (-room, room - 1) if is_signed else (0, 2 * room - 1))
    other = shift if op == "shli" else b.pick([1 << shift, mask(shift), -1 << shift])
    b.flag_rate, usual = 1, b.flag_rate
    result = x.op(op, other)
    b.flag_rate = usual
    result = result.to(b.pick([_wider(element), I64]), is_signed)
    return result + b.operand(result) if b.chance() else result


def division(b: Builder) -> Value:
    element, is_signed = b.integer(), b.chance(0.4)
    bits = b.pick([element.bits, 24, near_a_boundary(b, element.bits)])
    x = fitting(b, element, bits, is_signed != b.chance(0.1))
    if b.chance(0.35):
        y = (
            x.like(b.pick(DIVISORS) * b.pick([1, 1, -1]))
            if b.chance(0.7)
            else b.any_constant(x.type)
        )
    elif b.chance(0.1):
        y = x.like(1) << count(b, x.type)
    else:
        y = fitting(
            b, element, b.pick([bits, near_a_boundary(b, min(bits, element.bits))]), is_signed
        )
    sign = "s" if is_signed else "u"
    if b.chance(0.15):
        return x.op(f"divrem{sign}i.0", y).op(b.pick(BINARY), x.op(f"divrem{sign}i.1", y))
    if b.chance(0.1):
        return x.op(f"rem{sign}i", y).compare(b.pick(["eq", "ne"]), b.pick([0, 0, 1]))
    others = ["floordivsi", "ceildivsi"] if is_signed else ["ceildivui"]
    return x.op(b.pick([f"div{sign}i", f"rem{sign}i"] * 3 + others), y)


def _product(b: Builder, element: Integer, bits: int, is_signed: bool) -> Value:
    x = fitting(b, element, bits, is_signed)
    if b.chance(0.2):
        return x * b.pick(
            [b.between(3, mask(bits) + 3), -b.between(1, 300), mask(bits), (1 << bits) + 1]
        )
    other_bits = bits if b.chance(0.7) else near_a_boundary(b, element.bits)
    return x * (
        x if b.chance(0.1) else fitting(b, element, other_bits, is_signed != b.chance(0.15))
    )


def multiplication(b: Builder) -> Value:
    element = b.integer(16)
    bits = b.pick([element.bits // 2, 24, near_a_boundary(b, element.bits)])
    product, kind = _product(b, element, bits, b.chance()), b.between(0, 5)
    if kind <= 2:
        return product.op(
            b.pick(["addi", "addi", "subi"]),
            narrow(b, element) if b.chance(0.3) else b.operand(product),
        )
    if kind == 3:
        high = product.op(
            b.pick(["shrui", "shrsi"]),
            b.pick([element.bits // 2, near_a_boundary(b, element.bits - 1)]),
        )
        return high.to(b.pick([I16, I32, element]))
    if kind == 4:
        return narrow(b, element).op("fmai", narrow(b, element), b.operand(product))
    return product.to(b.integer(), b.chance())


def dot_product(b: Builder) -> Value:
    element, total = b.pick([I32, I32, I32, I64, I16]), b.pick([None, None, None, I64])
    part, terms = b.pick([(I8, 4), (I8, 4), (I8, 4), (I8, 3), (I8, 2), (I16, 2)])
    signs = [b.chance()] * 2 if b.chance(0.7) else [b.chance(), b.chance()]
    in_words = bool(b.shape) or b.chance()
    sources = [b.value(I32) if in_words else b.value(part, (32 // part.bits,)) for _ in signs]
    orders = [list(range(32 // part.bits)) for _ in signs]
    if b.chance(0.3):
        b.choices.shuffle(orders[0])

    def factor(side: int, term: int) -> Value:
        source, place, is_signed = sources[side], orders[side][term], signs[side]
        if in_words:
            piece = (source.unsigned_shift(place * part.bits) if place else source).to(part)
        else:
            piece = b.apply("extract", Type(part), source, numbers=[place])
        return piece.to(element, is_signed)

    products = [
        (factor(0, at) * factor(1, at)).to(total or element, signs[0]) for at in range(terms)
    ]
    return _sum(b, [b.operand(products[0]), *products] if b.chance(0.8) else products)


def _placed_bytes(b: Builder, x: Value, start: int, length: int) -> Value:
    """Some bytes of `x`, or of its sign, moved to `start`."""
    last = x.bits // 8 - 1
    if b.chance(0.7):
        x = x.op(b.pick(["shrui", "shrsi", "shrsi", "rotli"]), 8 * b.between(1, last))
    elif x.bits > 16 and b.chance(0.4):
        x = x.to(b.pick([I8, I16])).to(x.element, b.chance())
    if b.chance():
        return (x << 8 * start if start and b.chance() else x) & mask(8 * length) << 8 * start
    x = x & mask(8 * length) if b.chance(0.7) and start + length <= last else x
    return x << 8 * start if start else x


def byte_shuffle(b: Builder) -> Value:
    element = b.pick([I32, I32, I32, I32, I64, I16])
    sources, size = [b.value(element), b.value(element)], element.size
    cuts = sorted(b.choices.sample(range(1, size), min(size - 1, b.pick([1, 1, 1, 2, 3]))))
    pieces = [
        _placed_bytes(b, sources[at % 2], start, end - start)
        for at, (start, end) in enumerate(zip([0, *cuts], [*cuts, size], strict=True))
    ]
    return _sum(b, pieces, b.pick(["ori", "ori", "ori", "addi", "xori"]))


def byte_blend(b: Builder) -> Value:
    element = b.pick([I32, I32, I32, I64, I16])
    chosen = sum(0xFF << 8 * at for at in range(element.size) if b.chance())

    def moved() -> Value:
        x = b.value(element)
        return x.op(b.pick(SHIFTS), 8 * b.between(1, element.size - 1)) if b.chance(0.7) else x

    x = moved() & chosen
    return x | (moved() & ~chosen if b.chance(0.8) else b.any_constant(x.type))


def carry(b: Builder) -> Value:
    element = b.pick([I32, I32, I32, I64, I16])
    x, y = b.value(element), b.value(element)
    op = b.pick(["addi", "addi", "subi"])
    first = x.op(op, y) if b.chance(0.8) else x
    if b.chance(0.25):
        first = first.to(_wider(element), b.chance(0.2))
    carried = b.value(element).compare("ult", b.value(element)) if b.chance(0.7) else condition(b)
    incoming = carried.to(first.element, b.chance(0.2))
    total = first.op(b.pick([op, op, op, "addi", "subi"]), incoming)
    kind = b.between(0, 3)
    if kind == 0:
        return total
    if kind == 1:
        return total.op(op, b.operand(total))
    outgoing = total.compare("ult" if op == "addi" else "ugt", b.pick([first, first, incoming]))
    if kind == 2:
        return total.op(b.pick(["xori", "addi"]), outgoing.to(total.element))
    return outgoing.choose(b.pick([0, -1]), total)


def limbs(b: Builder) -> Value:
    """A value of 64 bits that is made of two halves."""
    low, high = narrow(b, I32), b.value(I32)
    high = high.op(b.pick(BINARY), b.operand(high)) if b.chance(0.7) else high
    whole = high.to(I64) << 32 | low.to(I64)
    other = narrow(b, I64)
    total = whole.op(b.pick(BINARY), other)
    if b.chance():
        wrapped = total.compare(b.pick(["ult", "ult", "ugt", "slt"]), b.pick([whole, other]))
        return wrapped.choose(b.pick([0, -1]), total)
    return total.unsigned_shift(32).to(I32) if b.chance() else total


def overflow(b: Builder) -> Value:
    element = b.integer()
    x = narrow(b, element)
    y, kind, top = b.operand(x), b.between(0, 5), element.bits - 1
    if kind == 0:
        return (x + y).compare("ult", x).choose(-1, x + y)
    if kind == 1:
        return x.compare("ugt", y).choose(x - y, 0) if b.chance() else x.op("maxui", y) - y
    if kind == 2:
        total = x + y
        return ((total ^ x) & (total ^ y)).compare("slt", 0).choose(x >> top ^ mask(top), total)
    if kind == 3:
        return (x & y) + (x ^ y).op(b.pick(["shrui", "shrsi"]), 1)
    if kind == 4:
        sign = b.pick("su")
        return x.op(f"max{sign}i", y) - x.op(f"min{sign}i", y) + b.operand(x)
    is_signed, wide = b.chance(), _wider(element)
    result = x.to(wide, is_signed).op(b.pick(["addi", "subi", "muli"]), y.to(wide, is_signed))
    if b.chance(0.3):
        return (result + 1).unsigned_shift(1).to(element)
    return _clamped(b, result, element.bits, is_signed).to(element)


def _clamped(b: Builder, x: Value, bits: int, is_signed: bool) -> Value:
    low = -(1 << bits - 1) if is_signed else 0
    steps = [("maxsi", low), ("minsi" if is_signed or b.chance(0.7) else "minui", low + mask(bits))]
    for op, limit in steps[:: b.pick([1, -1])]:
        x = x.op(op, limit)
    return x


def saturation(b: Builder) -> Value:
    element, part, is_signed = b.integer(16), b.pick([I8, I16]), b.chance()

    def saturated() -> Value:
        x = b.value(element)
        x = x >> count(b, x.type) if b.chance(0.3) else x
        return _clamped(b, x, part.bits, is_signed).to(part)

    if b.chance():
        return saturated()
    whole = _wider(part)
    return saturated().to(whole) | saturated().to(whole) << part.bits


def extrema(b: Builder) -> Value:
    element, sign = b.integer(), b.pick("su")
    x = narrow(b, element)
    y, z = b.operand(x), b.operand(x)
    least, greatest = b.pick([(f"min{sign}i", f"max{sign}i"), (f"max{sign}i", f"min{sign}i")])
    if b.chance(0.3):
        return x.op(least, y).op(greatest, x.op(greatest, y).op(least, z))
    return x.op(least, y).op(b.pick([least, greatest, greatest, b.pick(EXTREMA)]), z)


def selection(b: Builder) -> Value:
    x = narrow(b, b.integer())
    y = b.operand(x)
    holds = x.compare(b.pick(PREDICATES["cmpi"]), y) if b.chance(0.7) else condition(b)

    def arm() -> Value:
        makers = [lambda: x, lambda: y, lambda: -x, lambda: x - y, lambda: y - x, lambda: ~x]
        makers += [lambda: x.like(b.pick([0, 1, -1])), lambda: b.operand(x)]
        return b.pick(makers)()

    chosen = holds.choose(arm(), arm())
    if b.chance(0.2):
        return condition(b).choose(chosen, arm())
    return chosen.op(b.pick(BINARY), b.operand(x)) if b.chance(0.3) else chosen


def logic(b: Builder) -> Value:
    element = b.integer()
    terms = [b.value(element), b.value(element)]
    terms.append(b.operand(terms[0]))
    for _ in range(b.between(2, 5)):
        x, y = terms[-1], b.pick(terms[:-1])
        terms.append((~x if b.chance(0.3) else x).op(b.pick(LOGIC), ~y if b.chance(0.2) else y))
    return terms[-1]


def booleans(b: Builder) -> Value:
    x = condition(b)
    for _ in range(b.between(0, 2)):
        kind = b.between(0, 5)
        if kind == 0:
            x = x.compare(b.pick(PREDICATES["cmpi"]), condition(b))
        elif kind == 1:
            x = x.choose(condition(b), condition(b))
        else:
            x = x.op(b.pick(LOGIC * 3 + BINARY), condition(b))
    if b.chance(0.35):
        x = x.to(b.integer(), b.chance()) if b.chance() else x
        return x.to(b.float(), b.chance())
    number = x.to(b.integer(), b.chance())
    return number.op(b.pick(BINARY), b.operand(number))


def comparison(b: Builder) -> Value:
    element = b.integer()
    x = arithmetic(b) if b.chance(0.3) else narrow(b, element)
    y = narrow(b, element) if x.element == element and b.chance() else b.operand(x)
    holds = x.compare(b.pick(PREDICATES["cmpi"]), y)
    if b.chance(0.4):
        other = b.pick([x, b.operand(x)]).compare(
            b.pick(PREDICATES["cmpi"]), b.pick([y, b.operand(x)])
        )
        return holds.op(b.pick(LOGIC), other) if b.chance(0.7) else holds.to(I32) - other.to(I32)
    return holds


def bit_field(b: Builder) -> Value:
    x = narrow(b, b.integer())
    start, width, kind = count(b, x.type), count(b, x.type), b.between(0, 5)
    if kind == 0:
        return x.op(b.pick(["shrui", "shrsi"]), start) & (x.like(1) << width) - 1
    if kind == 1:
        return (x << start).op(b.pick(["shrui", "shrsi"]), b.pick([start, width]))
    if kind == 2:
        field = (x.like(1) << width) - 1 << start
        return x & ~field | b.value(x.element) << start & field
    if kind == 3:
        return x & x.like(-1).op(b.pick(["shrui", "shli"]), x.bits - 1 - width)
    if kind == 4:
        return (x << start).op(b.pick(["addi", "ori"]), b.operand(x))
    return x.op(b.pick(BINARY), b.operand(x)).op(b.pick(SHIFTS), start)


def funnel(b: Builder) -> Value:
    element = b.integer()
    x = narrow(b, element)
    y, amount, top = x if b.chance(0.4) else narrow(b, element), count(b, x.type), element.bits - 1
    kind = b.between(0, 4)
    if kind == 0:
        return x << amount | y.unsigned_shift(-amount & top)
    if kind == 1:
        return x << amount | y.unsigned_shift(1).unsigned_shift(amount ^ top)
    if kind == 2:
        return x << element.bits - amount | y.op(b.pick(["shrui", "shrui", "shrsi"]), amount)
    if kind == 3 and element != I64:
        wide = _wider(element)
        return (x.to(wide) << element.bits | y.to(wide)).unsigned_shift(amount.to(wide)).to(element)
    return x.op(b.pick(["rotli", "rotri"]), b.pick([amount, y]))


def counting(b: Builder) -> Value:
    x = narrow(b, b.integer())
    source = b.pick([lambda: x] * 3 + [lambda: ~x, lambda: x ^ x >> x.bits - 1, lambda: x & -x])()
    counted, kind = source.op(b.pick(["ctlzi", "cttzi", "ctpopi"])), b.between(0, 4)
    if kind <= 1:
        counted = counted.to(b.pick([x.element, I32]))
        special = b.pick([-1, -1, 0, x.bits, 32])
        word, test = b.pick(["eq", "ne"]), b.pick([0, 0, 0, -1])
        arms: list[Value | int] = [special, counted]
        return x.compare(word, test).choose(*arms[:: 1 if word == "eq" else -1])
    if kind == 2:
        return b.pick([x.bits - 1, x.bits]) - counted
    if kind == 3:
        return counted.compare(b.pick(PREDICATES["cmpi"]), b.pick([1, 2, x.bits]))
    return counted.op(b.pick(BINARY), b.operand(x))


def assumption(b: Builder) -> Value:
    if b.shape:
        raise Inapplicable
    element = b.pick([I16, I32, I32, I64, INDEX, INDEX])
    type, kind = Type(element), b.between(0, 3)
    x, y = b.value(element), b.value(element)
    if kind == 0:
        factor = b.pick([2, 3, 4, 6, 8, 16])
        x = b.apply("assume.multiple", type, x, numbers=[factor])
        y = x.like(b.pick([factor, 2, 4, 12]))
    elif kind == 1:
        y = b.apply("assume.power", type, y)
    elif kind == 2:
        words = ["lt", "le", "gt", "ge", "eq", "ne"] + ["ult", "ule", "ugt", "uge"] * (
            element != INDEX
        )
        x = b.apply("assume.order", type, x, y, word=b.pick(words))
    else:
        x, y = _ranged(b, type), _ranged(b, type)
    if b.chance(0.3):
        return x.compare(b.pick(PREDICATES["cmpi"]), y)
    return x.op(b.pick([*BINARY, "divui", "remui", "divsi", "remsi"]), y)


def _ranged(b: Builder, type: Type) -> Value:
    high = mask(near_a_boundary(b, type.element.bits - 2)) + b.pick([0, 0, 1])
    low = b.pick([0, 0, 1, high // 2] + [-high - 1, -1] * (type.element != OFFSET))
    return b.apply("assume.range", type, b.input(type, (low, high)), numbers=[low, high])


def _index(b: Builder, element: Integer = INDEX) -> Value:
    kind = b.between(0, 5)
    if kind <= 2:
        return _ranged(b, Type(element))
    if kind == 3:
        return b.value(element, ())
    source = b.value(b.pick([I1, I8, I16, I32, I32]), ())
    return (source.to(OFFSET) if b.chance(0.3) else source).to(element)


def indexing(b: Builder) -> Value:
    """The compiler narrows an index wherever its facts let it."""
    x = _index(b)
    for _ in range(b.between(1, 4)):
        op = b.pick([*INDEX_TWINS, "addi", "subi", "muli", "divui", "remui", "divui", "remui"])
        if op.startswith("ct"):
            x = x.op(op)
        elif op in SHIFTS:
            x = x.op(op, count(b, x.type))
        else:
            y = _index(b) if b.chance() else x.like(b.pick([*DIVISORS, -1, 1 << 31, 1 << 32]))
            if op == "cmpi":
                x = x.compare(b.pick(PREDICATES["cmpi"]), y).choose(b.pick([x, y]), _index(b))
            else:
                x = x.op(op, y, _index(b)) if op == "fmai" else x.op(op, y)
    if b.chance(0.15):
        x = b.apply("index.scale", Type(OFFSET), x, _index(b, OFFSET))
        x = x.op(b.pick(["addi", "subi"]), _index(b, OFFSET))
    return x.to(b.pick([I64, I64, I32, I16, I8]))


def to_float(b: Builder) -> Value:
    x = narrow(b, b.integer())
    converted = x.to(b.pick([F32, b.float()]), b.chance())
    if b.chance(0.4):
        elements: list[Number] = [b.integer(), b.float()]
        return converted.to(b.pick(elements), b.chance())
    return converted


#: Each with its weight.
INTEGER_IDIOMS = {
    arithmetic: 6,
    resizing: 6,
    widened_without_wrap: 2,
    division: 7,
    multiplication: 7,
    dot_product: 3,
    byte_shuffle: 5,
    byte_blend: 2,
    carry: 4,
    limbs: 2,
    overflow: 3,
    saturation: 2,
    extrema: 3,
    selection: 4,
    logic: 2,
    booleans: 4,
    comparison: 3,
    bit_field: 4,
    funnel: 3,
    counting: 3,
    assumption: 2,
    indexing: 6,
    to_float: 4,
}
