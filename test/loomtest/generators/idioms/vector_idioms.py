"""Shapes of code on short vectors, and values that cross branches and loops."""

from ...numbers import BF16, E4M3, E5M2, F16, F32, F64, I1, I8, I16, I32, I64, Float, Number, Type
from . import float_idioms, integer_idioms
from .builder import PREDICATES, Builder, Value
from .evaluation import MOST_TRIPS
from .lanes import INDEX
from .sources import count, modified

ELEMENTS: list[Number] = [
    I8,
    I8,
    I8,
    I16,
    I16,
    I16,
    F16,
    F16,
    F16,
    BF16,
    I32,
    F32,
    I64,
    F64,
    E4M3,
    E5M2,
]
REDUCTIONS = ["addi", "addi", "muli", *integer_idioms.LOGIC, *integer_idioms.EXTREMA]
FLOAT_REDUCTIONS = ["addf", "mulf", *float_idioms.EXTREMA]


def _length(b: Builder, element: Number) -> int:
    return b.pick([2, 2, 3, 4, 4] + [4, 8] * (element.bits <= 16) + [6, 16] * (element.bits <= 8))


def _binary(b: Builder, x: Value) -> str:
    return b.pick(float_idioms.BINARY if x.is_float else integer_idioms.BINARY)


def _worked(b: Builder, x: Value) -> Value:
    """After one lane-wise op."""
    if x.is_float and b.chance(0.3):
        return x.op(b.pick(["negf", "absf"]))
    if not x.is_float and b.chance(0.3):
        return x.op(b.pick(integer_idioms.SHIFTS), count(b, x.type))
    return x.op(_binary(b, x), b.operand(x))


def _scalar(b: Builder, element: Number) -> Value:
    kind = b.between(0, 5)
    if kind == 0:
        return b.any_constant(Type(element))
    if kind <= 2:
        source = b.value(element, (b.pick([2, 4]),))
        x = b.apply(
            "extract", Type(element), source, numbers=[b.between(0, source.type.shape[0] - 1)]
        )
    elif kind == 3:
        x = b.value(b.float() if isinstance(element, Float) else b.integer(), ())
        x = (_worked(b, x) if b.chance() else x).to(element, b.chance())
    else:
        x = b.value(element, ())
    return modified(b, x) if x.is_float else x


def _vector(b: Builder, element: Number, length: int) -> Value:
    type = Type(element, (length,))
    if length <= 4 and b.chance(0.25):
        return b.apply("from_elements", type, *(_scalar(b, element) for _ in range(length)))
    return (
        b.apply("splat", type, _scalar(b, element))
        if b.chance(0.1)
        else b.value(element, (length,))
    )


def _place(b: Builder, length: int) -> Value:
    if b.chance(0.7):
        return b.input(Type(INDEX), (0, length - 1))
    return b.value(I32, ()).op("remui", length).to(INDEX)


def _moved(b: Builder, x: Value) -> Value:
    """Another vector, made of the lanes of `x`."""
    element, [length], kind = x.element, x.type.shape, b.between(0, 7)
    if kind == 0:
        return b.apply("insert", x.type, _scalar(b, element), x, numbers=[b.between(0, length - 1)])
    if kind == 1:
        return b.apply("insert.at", x.type, _scalar(b, element), x, _place(b, length))
    if kind == 2 and length > 1:
        kept = b.between(1, length - 1)
        return b.apply("slice", Type(element, (kept,)), x, numbers=[b.between(0, length - kept)])
    if kind == 3 and length <= 4:
        doubled = Type(element, (2 * length,))
        return b.apply(b.pick(["concat", "interleave"]), doubled, x, _vector(b, element, length))
    if kind == 4 and length % 2 == 0:
        return b.apply(f"deinterleave.{b.between(0, 1)}", Type(element, (length // 2,)), x)
    if kind == 5:
        sizes = [each for each in ELEMENTS if length * x.bits % each.bits == 0]
        new = b.pick([each for each in sizes if length * x.bits // each.bits <= 16])
        return (
            b.apply("recast", Type(new, (length * x.bits // new.bits,)), x) if new != element else x
        )
    return b.apply("shuffle", x.type, x, numbers=[b.between(0, length - 1) for _ in range(length)])


def rearrangement(b: Builder) -> Value:
    element = b.pick(ELEMENTS)
    x = _vector(b, element, _length(b, element))
    for _ in range(b.between(1, 4)):
        if b.chance(0.6):
            x = _moved(b, x)
        elif b.chance(0.3):
            x = x.to(b.float() if x.is_float or b.chance(0.3) else b.integer(), b.chance())
        else:
            x = _worked(b, x)
    [length], kind = x.type.shape, b.between(0, 5)
    if kind == 0:
        return b.apply("extract", Type(x.element), x, numbers=[b.between(0, length - 1)])
    return b.apply("extract.at", Type(x.element), x, _place(b, length)) if kind == 1 else x


def packed_halves(b: Builder) -> Value:
    """A packed instruction can swap, repeat and negate the halves of each operand."""
    elements: list[Number] = [F16, F16, F16, I16, I16, BF16, F32]
    element = b.pick(elements)

    def operand() -> Value:
        x = _vector(b, element, 2)
        x = modified(b, x) if x.is_float else x
        if b.chance():
            x = b.apply("shuffle", x.type, x, numbers=[b.between(0, 1), b.between(0, 1)])
        return modified(b, x) if x.is_float else x

    x = operand()
    if b.chance(0.3):
        return x.op("fmaf" if x.is_float else "fmai", operand(), operand())
    return x.op(_binary(b, x), operand())


def masking(b: Builder) -> Value:
    element, kind = b.pick(ELEMENTS), b.between(0, 4)
    length = _length(b, element)
    x, flags = _vector(b, element, length), Type(I1, (length,))
    if kind == 0:
        ends = b.integer()
        start, step = b.value(ends, ()), b.constant(Type(ends), b.pick([1, 1, 2, -1]))
        holds = b.apply("mask.range", flags, start, start + b.input(start.type, (-2, length)), step)
    elif kind == 1 and length % 8 == 0:
        holds = b.apply("recast", flags, b.value(I8, (length // 8,)))
    elif kind == 2 and not x.is_float:
        op, y = b.pick(["addcarryui", "subborrowui"]), b.operand(x)
        holds, x = b.apply(f"{op}.1", flags, x, y), x.op(f"{op}.0", y)
    else:
        holds = x.compare(b.pick(PREDICATES["cmpf" if x.is_float else "cmpi"]), b.operand(x))
    if b.chance(0.2):
        return b.apply("reduce", Type(I1), holds, b.value(I1, ()), word=b.pick(REDUCTIONS))
    if length % 8 == 0 and b.chance(0.3):
        return b.apply("recast", Type(I8, (length // 8,)), holds)
    if b.chance(0.3) and not x.is_float:
        return x.op(_binary(b, x), holds.to(element, b.chance()))
    return holds.choose(x, b.operand(x))


def reduction(b: Builder) -> Value:
    element = b.pick(ELEMENTS[:-2])
    x = _vector(b, element, min(_length(b, element), 8))
    word = b.pick(FLOAT_REDUCTIONS if x.is_float else REDUCTIONS)
    if b.chance(0.4):
        wide, is_signed = F32 if x.is_float else I32, b.chance()
        x = x.to(wide, is_signed) * b.operand(x).to(wide, is_signed != b.chance(0.2))
    start = _scalar(b, x.element)
    if x.is_float and b.chance(0.3):
        return b.apply("dotf", start.type, x, b.operand(x), start)
    return b.apply("reduce", start.type, x, start, word=word)


def matrix(b: Builder) -> Value:
    element, rows, columns = b.pick(ELEMENTS[:-2]), b.between(2, 3), b.pick([2, 4])
    x = b.value(element, (rows, columns))
    if b.chance():
        x = x.op(_binary(b, x), b.apply("broadcast", x.type, _vector(b, element, columns)))
    if b.chance():
        rows, columns = columns, rows
        x = b.apply("transpose", Type(element, (rows, columns)), x)
    row = Type(element, (columns,))
    if b.chance():
        word = b.pick(FLOAT_REDUCTIONS if x.is_float else REDUCTIONS)
        return b.apply("reduce.axes", row, x, b.value(element, row.shape), word=word)
    return b.apply("extract", row, x, numbers=[b.between(0, rows - 1)])


def packed_dot_product(b: Builder) -> Value:
    words = b.pick([1, 1, 2])
    op, width, factors = b.pick(
        [("dot4i", 8, Type(I8, (4 * words,))), ("dot8i4", 4, Type(I32, (words,)))]
    )
    x = _vector(b, factors.element, *factors.shape)
    x, total = _worked(b, x) if b.chance() else x, _vector(b, I32, words)
    word = f"{b.pick('su')}{width}{b.pick('su')}{width}"
    total = b.apply(op, total.type, x, b.operand(x), total, word=word)
    return total + b.operand(total) if b.chance(0.3) else total


def bit_streams(b: Builder) -> Value:
    element = b.pick([I8, I8, I16, I32])
    width, length = b.pick(
        [(1, 8), (2, 4), (2, 16), (3, 8), (4, 2), (4, 8), (4, 8), (6, 4), (8, 4)]
    )
    word = b.pick([each for each in (I8, I16, I32) if width * length % each.bits == 0])
    words, fields = Type(word, (width * length // word.bits,)), Type(element, (length,))
    if b.chance(0.3):
        return b.apply(
            "bitpack", words, _worked(b, b.value(element, fields.shape)), numbers=[width]
        )
    x = b.apply(f"bitunpack{b.pick('su')}", fields, b.value(word, words.shape), numbers=[width])
    if b.chance(0.3):
        offset = b.between(0, element.bits - width)
        return b.apply("bitfield.insert", fields, x, b.operand(x), numbers=[offset, width])
    x = _worked(b, x) if b.chance() else x
    return x.to(b.float(), b.chance()) if b.chance() else x


def tables(b: Builder) -> Value:
    element, length, kind = b.pick(ELEMENTS), b.pick([2, 4]), b.between(0, 3)
    if kind == 0:
        start = b.value(b.integer(), ())
        return _worked(b, b.apply("iota", Type(start.element, (length,)), start, b.operand(start)))
    if kind == 1:
        x = b.value(b.float(), (length,))
        limits = b.constant(
            Type(x.element, (3,)), *sorted(b.choices.sample([-2.5, -0.0, 0.5, 1.0, 3.0], 3))
        )
        word = f"nan = {b.pick(['zero', 'max'])}, tie = {b.pick(['lower', 'upper'])}"
        return b.apply("table.quantize", x.type.of(I8), x, limits, word=word)
    entries = b.pick([2, 4, 8, 16] if element.bits <= 16 else [2, 4])
    table = (
        b.any_constant(Type(element, (entries,))) if b.chance() else b.value(element, (entries,))
    )
    places = b.value(b.pick([I8, I8, I16, I32]), (length,)) & entries - 1
    return b.apply("table.lookup", Type(element, (length,)), table, places)


def control(b: Builder) -> Value:
    """What is known of a value must also hold in another block."""
    element = b.pick(ELEMENTS[:-2])
    x = _worked(b, b.value(element))
    y, word, kind = b.operand(x), _binary(b, x), b.between(0, 4)
    if kind == 0:
        keys = sorted(b.choices.sample(range(4), 2))
        x = b.apply("lookup", x.type, _place(b, 4), x, y, b.operand(x), numbers=keys)
    elif kind <= 2:
        x = b.apply("loop", x.type, _place(b, MOST_TRIPS + 1), x, y, word=word)
    else:
        word = word if b.chance(0.3) else "divf" if x.is_float else b.pick(["divui", "remsi"])
        x = b.apply("branch", x.type, b.value(I1, ()), x, y, word=word)
    return x.to(b.float() if x.is_float else b.integer(), b.chance())


#: Each with its weight.
VECTOR_IDIOMS = {
    rearrangement: 10,
    packed_halves: 5,
    masking: 3,
    reduction: 3,
    matrix: 1,
    packed_dot_product: 1,
    bit_streams: 2,
    tables: 2,
    control: 3,
}
