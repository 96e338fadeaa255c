"""Arithmetic on scalars and vectors, and the operands that other statements need."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from ..program import arithmetic
from ..program.arithmetic import binary, comparison, exact, greatest, least, unsigned, wrapped
from ..program.claims import Assumption, Subscript
from ..program.ops import Form
from ..program.values import (
    F64,
    FLOATS,
    I1,
    I8,
    I32,
    I64,
    INDEX,
    INTEGERS,
    OFFSET,
    Scalar,
    Type,
    Value,
    Vector,
)
from .builder import Builder, Statement

Number = Scalar | Vector
_LENGTHS = (2, 2, 3, 4, 4, 8)
_EDGES = (7, 8, 15, 16, 23, 24, 31, 31, 32, 32, 33, 40, 62, 63)


def element_of(type: Type) -> Scalar:
    assert isinstance(type, Number)
    return type if isinstance(type, Scalar) else type.element


def _like(type: Type, element: Scalar) -> Number:
    return type.of(element) if isinstance(type, Vector) else element


def _dialect(type: Type) -> str:
    return "vector" if isinstance(type, Vector) else element_of(type).dialect


def lanewise(type: Type, text: str, meaning: Callable[..., int]) -> Form:
    """The scalar or the vector op, whose name `text` starts with."""
    if isinstance(type, Vector):
        return Form(f"vector.{text}", lambda *operands: tuple(map(meaning, *operands)))
    return Form(f"{_dialect(type)}.{text}", meaning)


def literal(b: Builder, type: Scalar) -> int:
    if type.precision or b.chance(0.7):
        x = b.among(0, 1, 1, 2, 3, 4, 5, 7, 8, 16, 31, 32, 33, 63, 64, -1, -2, -7)
    else:
        x = b.among(1, 1, -1) * (1 << b.among(*_EDGES)) + b.among(-2, -1, -1, 0, 0, 1)
    return abs(x) % 2**63 if type == OFFSET else wrapped(x, type)


def _cast(b: Builder, x: Value, to: Scalar) -> Value:
    """To or from `index` or `offset`."""
    source, text = x.element, "index.cast $0 : #0 to #r"
    if to != OFFSET:
        return b.pure(to, [x], Form(text, lambda a: wrapped(a, to)))
    if source.bits < 64:
        return b.pure(to, [x], Form(text, lambda a: unsigned(a, source)))
    name = source.dialect
    masked = (
        f"$r_mask = {name}.constant {2**40 - 1} : #0\n$r_low = {name}.andi $0, $r_mask : #0\n"
        "index.cast $r_low : #0 to #r"
    )
    return b.pure(to, [x], Form(text, lambda a: exact(a, to)), Form(masked, lambda a: a % 2**40))


def converted(b: Builder, x: Value, to: Scalar) -> Value:
    """A float comes from a byte, so it is a small whole number and never a negative zero."""
    source = x.element

    def step(name: str, meaning: Callable[[int], int]) -> Value:
        return b.pure(_like(x.type, to), [x], lanewise(x.type, f"{name} $0 : #0 to #r", meaning))

    if source == to:
        return x
    if source.precision:
        whole = I64 if source == F64 else I32
        return step("fptosi", int) if to == whole else converted(b, converted(b, x, whole), to)
    if to.precision:
        return step("sitofp", int) if source == I8 else converted(b, converted(b, x, I8), to)
    if "index" in (source.dialect, to.dialect):
        return _cast(b, x, to)
    if to.bits < source.bits:
        return step("trunci", lambda a: wrapped(a, to))
    if b.chance(0.5):
        return step("extui", lambda a: unsigned(a, source))
    return step("extsi", lambda a: -a if source == I1 else a)


def _is_scalar(type: Type) -> bool:
    return isinstance(type, Scalar)


def _new_vector(b: Builder, type: Vector) -> Value:
    [length], element = type.shape, type.element
    if element == I1:
        return _compared(b, type.of(b.among(*INTEGERS)))
    if b.chance(0.2):
        splat = Form("vector.splat $0 : #r", lambda a: (a,) * length)
        return b.pure(type, [number(b, element)], splat)
    if length <= 4 and b.chance(0.5):
        text = f"vector.from_elements {', '.join(f'${it}' for it in range(length))} : #r"
        return b.pure(type, [number(b, element) for _ in range(length)], Form(text, lambda *it: it))
    whole = I8 if element.precision else element
    iota = Form(
        "vector.iota $0 step $1 : #r",
        lambda a, step: tuple(wrapped(a + lane * step, whole) for lane in range(length)),
    )
    return converted(b, b.pure(type.of(whole), [number(b, whole), number(b, whole)], iota), element)


def number(b: Builder, type: Number) -> Value:
    """A value of the type: a visible one, or one that is made from such."""
    if b.chance(0.8) and (found := b.pick(lambda it: it == type)):
        return found
    if isinstance(type, Vector):
        return _new_vector(b, type)
    if type == I1:
        return condition(b)
    source = b.pick(_is_scalar)
    return converted(b, source, type) if source else b.known(type, literal(b, type))


def _second(b: Builder, type: Number) -> Value:
    if b.chance(0.6):
        return number(b, type)
    x = literal(b, element_of(type))
    return b.known(type, x) if isinstance(type, Scalar) else b.constant(type, x)


def apply(b: Builder, name: str, x: Value, y: Value | int) -> Value:
    """A binary op. Where the operands would make it undefined, a plainer op takes its place."""
    element = x.element
    y = b.constant(x.type, y) if isinstance(y, int) else y
    names = [name, name.partition("<")[0], "minnumf" if element.precision else "xori"]
    forms = [lanewise(x.type, f"{it} $0, $1 : #r", binary(it, element)) for it in names]
    if element == OFFSET:
        forms[-1] = Form(
            "$r_yes = scalar.constant true : i1\nscf.select $r_yes, $0, $1 : #r", _first
        )
    return b.pure(x.type, [x, y], *forms)


def _first(x: int, _: int) -> int:
    return x


def compare(b: Builder, predicate: str, x: Value, y: Value | int) -> Value:
    element = x.element
    y = b.constant(x.type, y) if isinstance(y, int) else y
    name = "cmp" if element.dialect == "index" else "cmpf" if element.precision else "cmpi"
    text = f"{name} {predicate}, $0, $1 : #0{' -> #r' * isinstance(x.type, Vector)}"
    return b.pure(_like(x.type, I1), [x, y], lanewise(x.type, text, comparison(predicate, element)))


def _compared(b: Builder, type: Number) -> Value:
    predicates: tuple[str, ...] = arithmetic.PREDICATES
    if element_of(type).precision:
        predicates = tuple(kind + order for kind in "ou" for order in arithmetic.ORDERS)
    return compare(b, b.among(*predicates), number(b, type), _second(b, type))


def condition(b: Builder) -> Value:
    """An `i1` that is more often mixed than a comparison of two arbitrary values would be."""
    kind = b.random.random()
    if kind < 0.15 and (found := b.pick(lambda it: it == I1)):
        return found
    if kind < 0.22:
        return apply(b, b.among("andi", "ori", "xori"), condition(b), condition(b))
    if kind < 0.4:
        return _compared(b, b.among(INDEX, INDEX, INDEX, OFFSET, *INTEGERS, b.among(*FLOATS)))
    if kind < 0.6:
        limit = b.known(INDEX, b.among(1, 2, 3, b.random.randint(0, b.grid.size)))
        return compare(b, b.among(*arithmetic.PREDICATES), number(b, INDEX), limit)
    bits = apply(b, "andi", number(b, b.among(INDEX, I32)), b.among(1, 2, 3, 4, 5, 16))
    return compare(b, b.among("eq", "ne", "ne"), bits, 0)


def below(b: Builder, extent: int, source: Value | None = None) -> Value:
    """An `index` from 0 up to but not `extent`."""
    if not source and (extent == 1 or b.chance(0.25)):
        return b.known(INDEX, b.random.randrange(extent))
    source = source or number(b, INDEX)
    if b.chance(0.06):
        # The parts of the sum are huge, and cancel only at run time.
        far = b.among(1, -1) * 2 ** b.among(29, 30, 31, 32, 40)
        source = apply(b, "add", b.argument(INDEX, far), apply(b, "andi", source, 3))
    if b.chance(0.7):
        shift = b.random.randrange(extent)
        return b.value_of(Subscript([b.new(INDEX, source)], [source], extent, shift))
    if b.chance(0.5):
        return apply(b, "min", apply(b, "max", source, 0), extent - 1)
    return apply(b, "rem", apply(b, "andi", source, 2 ** b.among(8, 24, 31, 32, 63) - 1), extent)


def any_vector(b: Builder, *elements: Scalar) -> Vector:
    found = b.pick(lambda it: isinstance(it, Vector) and it.element in elements)
    if found and isinstance(found.type, Vector) and b.chance(0.7):
        return found.type
    return Vector((b.among(*_LENGTHS),), b.among(*elements))


def _binary(b: Builder, type: Number, name: str) -> Value:
    x, element = number(b, type), element_of(type)
    if name.startswith("sh") and b.chance(0.6):
        return apply(b, name, x, b.among(1, 2, 3, b.random.randrange(element.bits)))
    if name.startswith("sh"):
        return apply(b, name, x, apply(b, "andi", number(b, type), b.among(3, element.bits - 1)))
    if "div" in name or "rem" in name:
        if element == INDEX and b.chance(0.3):
            x = apply(b, "andi", x, 2 ** b.among(*_EDGES) - 1)
        divisor = b.among(1, 2, 3, 4, 6, 7, 16, 33, min(greatest(element), 2**32 + 1))
        if isinstance(type, Scalar) and b.chance(0.7):
            return apply(b, name, x, b.known(type, divisor))
        if element.bits == 64 or isinstance(type, Vector) or b.chance(0.5):
            return apply(b, name, x, divisor)
    return apply(b, name, x, _second(b, type))


def _unary(b: Builder, type: Number, name: str) -> None:
    element, meaning = element_of(type), arithmetic.UNARY_OPS[name]
    form = lanewise(type, f"{name} $0 : #r", lambda a: wrapped(meaning(a, element), element))
    b.keep(b.pure(type, [number(b, type)], form))


def _integer_op(b: Builder) -> None:
    type = any_vector(b, *INTEGERS) if b.chance(0.2) else b.among(*INTEGERS)
    if b.chance(0.1):
        return _unary(b, type, b.among(*arithmetic.UNARY_OPS))
    b.keep(_binary(b, type, b.among(*arithmetic.INTEGER_OPS, "addi", "subi", "muli", "xori")))


def _float_op(b: Builder) -> None:
    type = any_vector(b, *FLOATS) if b.chance(0.3) else b.among(*FLOATS)
    b.keep(_binary(b, type, b.among(*arithmetic.FLOAT_OPS, "addf")))


def _index_op(b: Builder) -> None:
    if b.chance(0.05):
        return _unary(b, INDEX, b.among("ctpopi", "ctlzi", "cttzi"))
    b.keep(_binary(b, INDEX, b.among(*arithmetic.INDEX_OPS, "add", "sub", "mul", "div", "rem")))


def _index_idiom(b: Builder) -> None:
    """What a compiler that keeps indices symbolic would like to cancel."""
    x, n = number(b, INDEX), b.among(2, 3, 4, 8, 12, 32)
    match b.random.randrange(4):
        case 0:
            quotient, rest = apply(b, "div", x, n), apply(b, "rem", x, b.among(n, n, 2 * n))
            b.keep(madd(b, quotient, b.constant(INDEX, b.among(n, n, n + 1)), rest))
        case 1:
            joined = madd(b, x, b.constant(INDEX, n), below(b, b.among(n, 2 * n)))
            b.keep(apply(b, b.among("div", "rem"), joined, b.among(n, 2 * n, 2)))
        case 2:
            count = b.among(*_EDGES)
            b.keep(apply(b, b.among("shrui", "shrsi"), apply(b, "shli", x, count), count))
        case _:
            b.keep(apply(b, "sub", madd(b, x, _second(b, INDEX), _second(b, INDEX)), x))


def madd(b: Builder, x: Value, y: Value, z: Value) -> Value:
    forms = [
        Form("index.madd $0, $1, $2 : #r", lambda p, q, r: exact(exact(p * q, INDEX) + r, INDEX)),
        Form("index.xori $0, $2 : #r", lambda p, _, r: p ^ r),
    ]
    return b.pure(INDEX, [x, y, z], *forms)


def scaled(b: Builder, x: Value, stride: int) -> Value:
    """The `offset` of a small index."""
    form = Form("index.scale $0, $1 : index, offset -> offset", lambda a, n: exact(a * n, OFFSET))
    return b.pure(OFFSET, [x, b.known(OFFSET, stride)], form)


def _offset_op(b: Builder) -> None:
    if b.chance(0.3):
        b.keep(scaled(b, below(b, b.among(4, 100, 2**20)), b.among(1, 4, 34, 2**12, 2**31)))
    else:
        b.keep(_binary(b, OFFSET, b.among("add", "add", "sub")))


def _conversion(b: Builder) -> None:
    if b.chance(0.2):
        source = number(b, any_vector(b, *INTEGERS))
        b.keep(converted(b, source, b.among(*INTEGERS, *FLOATS)))
    elif scalar := b.pick(_is_scalar):
        b.keep(converted(b, scalar, b.among(INDEX, INDEX, INDEX, OFFSET, *INTEGERS, *FLOATS)))


def _argument(b: Builder) -> None:
    """Some are never read."""
    type = b.among(INDEX, INDEX, INDEX, OFFSET, *INTEGERS)
    value = b.argument(type, b.among(*[literal(b, type)] * 2, least(type), greatest(type)))
    if b.chance(0.8):
        b.keep(value)


def _assumption(b: Builder) -> None:
    type = b.among(INDEX, INDEX, INDEX, OFFSET, I32, I32, *INTEGERS)
    subject, other = number(b, type), number(b, type)
    seed = b.random.getrandbits(32)
    assumed = b.value_of(Assumption([b.new(type, subject, other)], [subject, other], seed))
    b.keep(assumed)
    if b.chance(0.5):
        b.keep(
            compare(b, b.among(*arithmetic.PREDICATES), assumed, b.among(other, _second(b, type)))
        )


def reduced(b: Builder, kind: str, vector: Value, initial: Value) -> Value:
    combine = binary(kind, vector.element)
    text = f"vector.reduce<{kind}> $0, $1 : #0, #r"
    return b.pure(initial.type, [vector, initial], Form(text, lambda v, x: reduce(combine, v, x)))


def extracted(b: Builder, vector: Value, position: Value) -> Value:
    form = Form("vector.extract $0[$1] : #0 -> #r", lambda lanes, at: lanes[_lane(lanes, at)])
    return b.pure(vector.element, [vector, position], form)


def inserted(b: Builder, x: Value, vector: Value, position: Value) -> Value:
    form = Form(
        "vector.insert $0 into $1[$2] : #0, #r",
        lambda new, lanes, at: (*lanes[:at], new, *lanes[_lane(lanes, at) + 1 :]),
    )
    return b.pure(vector.type, [x, vector, position], form)


def _lane(vector: tuple[int, ...], at: int) -> int:
    arithmetic.require(0 <= at < len(vector), "a lane is outside its vector")
    return at


def _chosen(*operands: Any) -> tuple[int, ...]:
    return tuple(x if is_first else y for is_first, x, y in zip(*operands, strict=True))


def _vector_op(b: Builder) -> None:
    type = any_vector(b, *INTEGERS, *INTEGERS, *FLOATS)
    [length], element, vector = type.shape, type.element, number(b, type)
    match b.random.randrange(5):
        case 0:
            b.keep(extracted(b, vector, below(b, length)))
        case 1:
            b.keep(inserted(b, number(b, element), vector, below(b, length)))
        case 2:
            kind = "maxnumf" if element.precision else b.among(*arithmetic.KINDS)
            b.keep(reduced(b, kind, vector, number(b, element)))
        case 3:
            order = b.random.choices(range(length), k=length)
            form = Form(f"vector.shuffle<{order}> $0 : #r", lambda v: tuple(v[it] for it in order))
            b.keep(b.pure(type, [vector], form))
        case _:
            operands = [number(b, type.of(I1)), vector, number(b, type)]
            b.keep(b.pure(type, operands, Form("vector.select $0, $1, $2 : #r", _chosen)))


ARITHMETIC = [
    Statement(_integer_op, 4),
    Statement(_float_op, 1),
    Statement(_conversion, 1),
    Statement(_vector_op, 1),
    Statement(lambda b: b.keep(condition(b)), 0.5),
]
INDICES = [
    Statement(_index_op, 4),
    Statement(_index_idiom, 1.5),
    Statement(_offset_op, 0.7),
    Statement(_argument, 0.7),
    Statement(_assumption, 2),
]
