"""Shapes that LLVM's AMDGPU code generator has got wrong. docs/llvm-faults.md lists the faults."""

from collections.abc import Callable

from ...numbers import F16, F32, F64, I1, I8, I16, I32, I64, Integer, Number, Type
from .builder import PREDICATES, Builder, Value
from .float_idioms import BINARY as FLOAT_BINARY
from .float_idioms import EXTREMA
from .integer_idioms import BINARY, LOGIC
from .lanes import mask
from .sources import FLOAT_CONSTANTS, condition, fitting, float_operand, floating, modified


def _perhaps_uniform(b: Builder) -> None:
    if not b.nodes and b.chance():
        b.variation = b.pick([["group", "argument"], ["row", "group", "argument"]])


def least_quotient(b: Builder) -> Value:
    """The least number of some width, divided by -1, needs one bit more."""
    element = b.pick([I16, I32, I32, I64, I64])
    bits = b.pick([each for each in (4, 8, 16, 22, 23, 24, 31, 32) if each < element.bits])
    least, type = -1 << bits - 1, Type(element, b.shape)

    def fitted(low: int, high: int) -> Value:
        return b.input(type, (low, high)) << element.bits - bits >> element.bits - bits

    return fitted(least, least + 3).op(b.pick(["divsi", "divsi", "remsi", "divui"]), fitted(-3, 2))


def short_product_sum(b: Builder) -> Value:
    def factor() -> Value:
        return fitting(b, I64, b.pick([8, 12, 16, 20, 24, 24]), b.chance(0.1))

    product = factor() * (b.between(2, mask(24)) if b.chance(0.3) else factor())
    return product + (product << 32 | 0xFFFF if b.chance(0.2) else b.operand(product))


def nearly_a_dot_product(b: Builder) -> Value:
    """Now and then a factor is no byte, or a link of the chain is no sum."""
    element, is_signed = b.pick([I32, I32, I64, I16]), b.chance(0.3)

    def factor() -> Value:
        if b.chance(0.2):
            return b.value(element) & b.pick([0x3FF, 0xFF00FF, 0x1FF])
        return fitting(b, element, 8, is_signed)

    total = b.value(element)
    for _ in range(b.between(2, 4)):
        total = (factor() * factor()).op(b.pick(BINARY) if b.chance(0.2) else "addi", total)
    if element == I32 and not b.shape and b.chance(0.4):
        sums = b.apply("splat", Type(I32, (1,)), total)
        for word in b.choices.sample(["u8u8", "s8s8", "u8s8"], b.between(1, 2)):
            factors = [b.value(I8, (4,)), b.value(I8, (4,))]
            sums = b.apply("dot4i", sums.type, *factors, sums, word=word)
        return sums
    return total


def scaled_sums(b: Builder) -> Value:
    _perhaps_uniform(b)
    element = b.pick([I32, I32, I32, I64])

    def scaled(x: Value) -> Value:
        count = b.between(1, 4)
        return x << count if b.chance() else x * (b.pick([1, 1, 1, -1]) << count)

    sums = [b.value(element)]
    for _ in range(b.between(4, 7)):
        last, other = sums[-1] if b.chance(0.8) else b.pick(sums), b.operand(sums[0])
        first, second = (last, other) if b.chance(0.6) else (other, last)
        sums.append(second.op(b.pick(["addi"] * 7 + ["subi"]), scaled(first)))
    return (sums[-1] ^ b.pick(sums[:-1]) if b.chance(0.3) else sums[-1]).to(I32)


def full_words(b: Builder) -> Value:
    """An `or` in which whole words of an operand are set."""
    element = b.pick([I64, I64, I32, I16, I8])
    if element == I64 and b.chance(0.7):
        word = b.value(I32).to(I64)
        ones = b.pick([word | -1 << 32, word + (-1 << 32), word << 32 | mask(32), ~word])
    else:
        length, together = b.pick([2, 3, 4]), max(32 // element.bits, 1)
        words = [b.pick([-1, -1, 0, 5]) for _ in range(length)]
        lanes = [each for each in words for _ in range(together)]
        ones = b.constant(Type(element, (len(lanes),)), *lanes)
    other = b.value(element, ones.type.shape)
    if b.chance(0.3):
        return b.apply("branch", ones.type, b.value(I1, ()), other, ones, word="ori")
    if b.chance(0.3):
        return (other & ~ones).op(b.pick(["addi", "xori"]), ones)
    return ~(~other & ~ones) if b.chance(0.2) else other | ones


def mixed_conditions(b: Builder) -> Value:
    """Masks from the scalar and the vector unit differ in the lanes that are not active."""
    _perhaps_uniform(b)
    element, x = b.pick([I16, I32, I32, I64]), b.value(b.pick([F64, F64, F32]))
    flags = [condition(b), x.compare(b.pick(PREDICATES["cmpf"]), float_operand(b, x))]
    if b.chance(0.4):
        is_signed = b.chance()
        flags = [each.to(element, is_signed) for each in flags]
    first, second = flags
    forms: list[Callable[[], Value]] = [
        lambda: first.op(b.pick(LOGIC + ["xori"] * 3), second),
        lambda: first.compare(b.pick(["eq", "ne"]), second),
        lambda: first.compare("ne", 0).choose(~second, second),
        lambda: first & ~second | ~first & second,
    ]
    mixed = b.pick(forms)()
    total = b.value(element)
    if mixed.element == I1 and b.chance(0.3):
        return mixed.choose(total + b.pick([1, -1]), total)
    return total.op(b.pick(["addi", "subi"]), mixed.to(element, b.chance()))


def compared_constant(b: Builder) -> Value:
    x = floating(b, b.float())
    limit = x.like(b.pick([3.0, 255.0, -7.5, 0.3]))
    holds = x.compare(b.pick(["one", "ueq", "une", "oeq", "olt", "ugt"]), limit)
    if b.chance(0.4):
        holds = holds.op(b.pick(LOGIC), x.compare(b.pick(PREDICATES["cmpf"]), b.pick([limit, x])))
    arms = [limit, float_operand(b, x)]
    return (~holds if b.chance(0.2) else holds).choose(*arms[:: b.pick([1, -1])])


def clamped_extremum(b: Builder) -> Value:
    x = floating(b, b.float())
    x = x.op(b.pick(FLOAT_BINARY), float_operand(b, x))
    others = [lambda: -x, lambda: x.op("absf"), lambda: -x.op("absf"), lambda: x * -1.0]
    if x.type.shape == (2,):
        others.append(lambda: b.apply("shuffle", x.type, x, numbers=[1, b.between(0, 1)]))
    pair = [x, b.pick(others)()][:: b.pick([1, -1])]
    x = modified(b, pair[0].op(b.pick(EXTREMA), pair[1]))
    return x.op("maxnumf", 0.0).op("minnumf", 1.0)


def median(b: Builder) -> Value:
    x = floating(b, b.pick([F32, F16]))
    terms = [x, float_operand(b, x), x.like(b.pick(FLOAT_CONSTANTS))]
    b.choices.shuffle(terms)
    x, y, z = terms
    least, greatest = ["minnumf", "maxnumf"][:: b.pick([1, -1])]
    inner = -(-x).op(least, -y) if b.chance(0.2) else y.op(greatest, x)
    return modified(b, x.op(least, y).op(greatest, inner.op(least, z)))


def zero_minus(b: Builder) -> Value:
    x = floating(b, b.float())
    forms: list[Callable[[], Value]] = [lambda: 0.0 - x, lambda: -x + 0.0, lambda: -x - -0.0]
    forms += [lambda: x * -1.0 + 0.0, lambda: x.op("fmaf", -1.0, 0.0)]
    x = b.pick(forms)()
    return x.op(b.pick(FLOAT_BINARY), float_operand(b, x))


def negated_choice(b: Builder) -> Value:
    """A negation of floats that were chosen as wider or narrower integers."""
    element, words = b.pick([F16, F32, F32, F64]), b.pick([2, 2, 4])
    whole = b.pick([Type(I32, (words,)), Type(I32, (words,)), Type(I64, (words // 2,))])
    x = b.value(whole.element, whole.shape)
    chosen = x.compare(b.pick(PREDICATES["cmpi"]), b.operand(x)).choose(x, b.operand(x))
    floats = -b.apply("recast", Type(element, (32 * words // element.bits,)), chosen)
    return floats.op(b.pick(FLOAT_BINARY), b.operand(floats)) if b.chance() else floats


def uniform_half(b: Builder) -> Value:
    """A short value that the whole wave shares is paired with another, perhaps in a later block."""
    _perhaps_uniform(b)
    elements: list[Number] = [I16, I16, I8, F16]
    element = b.pick(elements)

    def part() -> Value:
        x = b.value(b.pick([I8, I16, I32]) if isinstance(element, Integer) else b.float(), ())
        if b.chance():
            word = "divf" if x.is_float else "divui"
            x = b.apply("branch", x.type, b.value(I1, ()), x, b.operand(x), word=word)
        return x.to(element, b.chance())

    return b.apply("from_elements", Type(element, (2,)), part(), part())


#: Each with its weight.
AMDGPU_IDIOMS = {
    least_quotient: 2,
    short_product_sum: 2,
    nearly_a_dot_product: 2,
    scaled_sums: 3,
    full_words: 2,
    mixed_conditions: 3,
    compared_constant: 2,
    clamped_extremum: 2,
    median: 2,
    zero_minus: 1,
    negated_choice: 1,
    uniform_half: 2,
}
