"""What the lane-wise vector instructions compute."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..devices import Array
from ..lanewise import fma
from ..numbers import E4M3, E5M2, Float
from .values import (
    Row,
    bit_field,
    flushed,
    greatest,
    halves_toward_zero,
    leading_zeros,
    least,
    maximum,
    minimum,
    reversed_bits,
    rows,
    saturated,
    signed,
    trailing_zeros,
    truncated,
)

Function = Callable[..., Any]
SMALL_FLOATS = {"fp8": E4M3, "bf8": E5M2}
ROUNDINGS = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "rndne": np.rint}
ORDERS = {name: getattr(operator, name) for name in ("lt", "eq", "le", "gt", "ge")}
FLOAT_RELATIONS: dict[str, Function] = ORDERS | {
    "lg": lambda a, b: (a < b) | (a > b),
    "o": lambda a, b: (a == a) & (b == b),
}


def opposite(test: Function) -> Function:
    return lambda a, b: ~test(a, b)


FLOAT_RELATIONS |= {
    "u" if name == "o" else f"n{name}": opposite(test) for name, test in FLOAT_RELATIONS.items()
}


def _same(names: str, type: str, count: int, reference: Function, **options: Any) -> list[Row]:
    return rows(names, f"{type} <- " + f"{type} " * count, reference, **options)


def _nested(outer: Function, inner: Function) -> Function:
    return lambda a, b, c: outer(inner(a, b), c)


def _twice(test: Function, *sources: Any) -> Any:
    return test(*sources), test(*sources)


def _comparisons(name: str, sources: str, test: Function) -> Iterator[Row]:
    yield Row(f"v_cmp_{name}", f"mask <- {sources}", test)
    yield Row(f"v_cmpx_{name}", f"exec <- {sources}", test, only="gfx1")
    yield Row(f"v_cmpx_{name}", f"mask exec <- {sources}", partial(_twice, test))


def _saturating(type: str, function: Function) -> Function:
    return lambda *sources: saturated(function(*sources), type)


def _integers(type: str) -> Iterator[Row]:
    """Of 16 or 32 bits."""
    for name, function in {"add": operator.add, "sub": operator.sub}.items():
        names = f"v_{name}_{type} v_{name}_nc_{type}"
        for each, kind in [(names, type), (f"v_pk_{name}_{type}", f"2{type}")]:
            yield from _same(each, kind, 2, function)
            yield from _same(each, kind, 2, _saturating(type, function), suffix="clamp")
    yield from _same(f"v_subrev_{type} v_subrev_nc_{type}", type, 2, lambda a, b: b - a)
    for name, pick in {"min": min, "max": max}.items():
        yield from _same(f"v_{name}_{type}", type, 2, pick)
        yield from _same(f"v_pk_{name}_{type}", f"2{type}", 2, pick)
        yield from _same(f"v_{name}3_{type}", type, 3, pick)
    yield from _same(f"v_med3_{type}", type, 3, lambda *all: sorted(all)[1])
    yield from _same(f"v_minmax_{type}", type, 3, _nested(max, min))
    yield from _same(f"v_maxmin_{type}", type, 3, _nested(min, max))


def _products(sign: str) -> Iterator[Row]:
    short, word, long = f"{sign}16", f"{sign}32", f"{sign}64"
    low = partial(bit_field, start=0, width=24, is_signed=sign == "i")
    mad = _nested(operator.add, operator.mul)
    yield from _same(f"v_mul_lo_{word}", word, 2, operator.mul)
    yield from _same(f"v_mul_lo_{short}", short, 2, operator.mul)
    yield from _same(f"v_pk_mul_lo_{short}", f"2{short}", 2, operator.mul)
    yield from _same(f"v_mul_hi_{word}", word, 2, lambda a, b: a * b >> 32)
    yield from _same(f"v_mul_{word}_{sign}24", word, 2, lambda a, b: low(a) * low(b))
    yield from _same(f"v_mul_hi_{word}_{sign}24", word, 2, lambda a, b: low(a) * low(b) >> 32)
    yield from _same(f"v_mad_{word}_{sign}24", word, 3, lambda a, b, c: low(a) * low(b) + c)
    yield from _same(f"v_mad_{short} v_mad_legacy_{short}", short, 3, mad)
    yield from _same(f"v_mad_{short}", short, 3, _saturating(short, mad), suffix="clamp")
    yield from _same(f"v_pk_mad_{short}", f"2{short}", 3, mad)
    yield Row(f"v_mad_{word}_{short}", f"{word} <- {short} {short} {word}", mad)
    yield Row(
        f"v_mad_{long}_{word}",
        f"{long} mask <- {word} {word} {long}",
        lambda a, b, c: (a * b + c, a * b + c >> 64),
    )
    yield from _same(
        f"v_bfe_{word}", word, 3, lambda a, at, n: bit_field(a, at % 32, n % 32, sign == "i")
    )


def _dot(width: int, signs: str, a: int, b: int, c: int) -> int:
    places = range(0, 32, width)
    left, right = (
        [bit_field(word, at, width, sign == "i") for at in places]
        for word, sign in zip((a, b), signs, strict=True)
    )
    return c + int(np.dot(left, right))


def _dots(count: int) -> Iterator[Row]:
    width = 32 // count
    for name, signs, suffix in [
        (f"u32_u{width}", "uu", ""),
        (f"i32_i{width}", "ii", ""),
        *(
            (f"i32_iu{width}", a + b, f"neg_lo:[{int(a == 'i')},{int(b == 'i')},0]")
            for a in "iu"
            for b in "iu"
        ),
    ]:
        dot, type = partial(_dot, width, signs), name[:3]
        # RDNA's assembler takes CDNA's name for that of a product of unsigned factors.
        only = "gfx9" if name == f"i32_i{width}" else ""
        row = partial(Row, f"v_dot{count}_{name}", f"{type} <- u32 u32 {type}", only=only)
        yield row(dot, suffix)
        yield row(_saturating(type, dot), f"{suffix} clamp")
    yield Row(f"v_dot{count}c_i32_i{width}", "i32 <- u32 u32 =i32", partial(_dot, width, "ii"))


def _shifts(bits: int) -> Iterator[Row]:
    for name, type, shift in [
        (f"lshlrev_b{bits}", f"u{bits}", lambda count, a: a << count % bits),
        (f"lshrrev_b{bits}", f"u{bits}", lambda count, a: a >> count % bits),
        (f"ashrrev_i{bits}", f"i{bits}", lambda count, a: a >> count % bits),
    ]:
        yield Row(f"v_{name}", f"{type} <- u{min(bits, 32)} {type}", shift)
        if bits == 16:
            yield Row(f"v_pk_{name}", f"2{type} <- 2u16 2{type}", shift)


def _bitwise(bits: int) -> Iterator[Row]:
    type = f"u{bits}"
    for name, function in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
        yield from _same(f"v_{name}_b{bits}", type, 2, function)
        yield from _same(f"v_{name}3_b{bits}", type, 3, _nested(function, function))
    yield from _same(f"v_not_b{bits}", type, 1, operator.invert)
    yield from _same(f"v_mov_b{bits}", type, 1, int)
    yield Row(f"v_cndmask_b{bits}", f"{type} <- {type} {type} mask", lambda a, b, m: b if m else a)


def _permute(high: int, low: int, selectors: int) -> int:
    data = (high << 32 | low).to_bytes(8, "little")
    choices = [*data, *(255 * (byte >> 7) for byte in data[1::2]), 0]
    picked = (choices[at] if at < 13 else 255 for at in selectors.to_bytes(4, "little"))
    return int.from_bytes(bytes(picked), "little")


def _carried(total: int) -> tuple[int, int]:
    return total, total >> 32


def _words() -> Iterator[Row]:
    table: list[tuple[str, int, Function]] = [
        ("v_add3_u32", 3, lambda a, b, c: a + b + c),
        ("v_add_lshl_u32", 3, lambda a, b, c: a + b << c % 32),
        ("v_lshl_add_u32", 3, lambda a, b, c: (a << b % 32) + c),
        ("v_lshl_or_b32", 3, lambda a, b, c: a << b % 32 | c),
        ("v_and_or_b32", 3, lambda a, b, c: a & b | c),
        ("v_xad_u32", 3, lambda a, b, c: (a ^ b) + c),
        ("v_xnor_b32", 2, lambda a, b: ~(a ^ b)),
        ("v_alignbit_b32", 3, lambda a, b, c: (a << 32 | b) >> c % 32),
        ("v_bfi_b32", 3, lambda a, b, c: a & b | ~a & c),
        ("v_bfm_b32", 2, lambda a, b: (1 << a % 32) - 1 << b % 32),
        ("v_bcnt_u32_b32", 2, lambda a, b: a.bit_count() + b),
        ("v_bfrev_b32", 1, lambda a: reversed_bits(a, 32)),
        ("v_ffbh_u32", 1, lambda a: leading_zeros(a, 32)),
        ("v_ffbh_i32", 1, lambda a: leading_zeros(a ^ (a >> 31) * 0xFFFFFFFF, 32)),
        ("v_ffbl_b32", 1, trailing_zeros),
        ("v_perm_b32", 3, _permute),
        ("v_sad_u32", 3, lambda a, b, c: abs(a - b) + c),
    ]
    for names, count, reference in table:
        yield from _same(names, "u32", count, reference)
    yield Row("v_alignbit_b32", "u32 <- u32 u32 u16", lambda a, b, c: (a << 32 | b) >> c % 32)
    yield from rows("v_cvt_i32_i16", "i32 <- i16", int) + rows("v_cvt_u32_u16", "u32 <- u16", int)
    for sign in "iu":
        yield Row(
            f"v_cvt_pk_{sign}16_{sign}32",
            f"u32 <- {sign}32 {sign}32",
            partial(_saturated_pair, f"{sign}16"),
        )
    yield Row(
        "v_sat_pk_u8_i16",
        "u16 <- u32",
        lambda a: saturated(signed(a >> 16, 16), "u8") << 8 | saturated(signed(a, 16), "u8"),
    )
    plain, chained = "u32 mask <- u32 u32", "u32 mask <- u32 u32 mask"
    yield Row("v_add_co_u32", plain, lambda a, b: _carried(a + b))
    yield Row("v_sub_co_u32", plain, lambda a, b: _carried(a - b))
    yield Row("v_subrev_co_u32", plain, lambda a, b: _carried(b - a))
    yield from rows("v_addc_co_u32 v_add_co_ci_u32", chained, lambda a, b, c: _carried(a + b + c))
    yield from rows("v_subb_co_u32 v_sub_co_ci_u32", chained, lambda a, b, c: _carried(a - b - c))
    yield from rows(
        "v_subbrev_co_u32 v_subrev_co_ci_u32", chained, lambda a, b, c: _carried(b - a - c)
    )


def _saturated_pair(type: str, low: int, high: int) -> int:
    return saturated(high, type) << 16 | saturated(low, type) & 0xFFFF


def _median(a: Array, b: Array, c: Array) -> Array:
    return np.where(
        np.isnan([a, b, c]).any(axis=0),
        least(least(a, b), c),
        greatest(least(a, b), least(greatest(a, b), c)),
    )


def _is_in_class(type: np.finfo[Any], a: Array, classes: Array) -> Array:
    """No NaN signals here."""
    size = np.select([a == 0, abs(a) < type.tiny, np.isfinite(a)], [0, 1, 2], 3)
    bit = np.where(np.isnan(a), 1, np.where(np.signbit(a), 5 - size, 6 + size))
    return np.asarray(classes >> bit & 1)


def _floats(bits: int) -> Iterator[Row]:
    type, limits = f"f{bits}", np.finfo(f"f{bits // 8}")
    exponent = "i16" if bits == 16 else "i32"
    table: list[tuple[str, int, Function]] = [
        ("add", 2, np.add),
        ("sub", 2, np.subtract),
        ("subrev", 2, lambda a, b: b - a),
        ("mul", 2, np.multiply),
        ("fma", 3, fma),
        ("min", 2, least),
        ("max", 2, greatest),
        ("min_num", 2, least),
        ("max_num", 2, greatest),
        ("minimum", 2, minimum),
        ("maximum", 2, maximum),
        ("min3", 3, _nested(least, least)),
        ("max3", 3, _nested(greatest, greatest)),
        ("minimum3", 3, _nested(minimum, minimum)),
        ("maximum3", 3, _nested(maximum, maximum)),
        ("minmax", 3, _nested(greatest, least)),
        ("maxmin", 3, _nested(least, greatest)),
        ("minimummaximum", 3, _nested(maximum, minimum)),
        ("maximumminimum", 3, _nested(minimum, maximum)),
        ("med3", 3, _median),
        ("fract", 1, lambda a: np.minimum(a - np.floor(a), 1 - float(limits.epsneg))),
        ("frexp_mant", 1, lambda a: np.frexp(a)[0]),
        *((name, 1, function) for name, function in ROUNDINGS.items()),
    ]
    for name, count, function in table:
        yield from _same(f"v_{name}_{type}", type, count, function)
        if bits < 64:
            yield from _same(f"v_pk_{name}_{type}", f"2{type}", count, function)
    keep = flushed if bits == 32 else np.asarray
    approximated: dict[str, Function] = {
        "exp": np.exp2,
        "log": np.log2,
        "rcp": np.reciprocal,
        "rcp_iflag": np.reciprocal,
        "rsq": lambda a: 1 / np.sqrt(a),
        "sqrt": np.sqrt,
    }
    for name, function in approximated.items():
        names = f"v_{name}_{type} v_s_{name}_{type}"
        yield from _same(names, type, 1, partial(_between, keep, function))
    yield Row(f"v_cndmask_b{bits}", f"{type} <- {type} {type} mask", _selected)
    yield Row(f"v_fmac_{type}", f"{type} <- {type} {type} ={type}", fma)
    yield Row(f"v_fmaak_{type}", f"{type} <- {type} {type} #{type}", fma)
    yield Row(f"v_fmamk_{type}", f"{type} <- {type} #{type} {type}", fma)
    yield Row(
        f"v_ldexp_{type}", f"{type} <- {type} {exponent}", lambda a, n: np.ldexp(a, n.astype("i4"))
    )
    yield Row(f"v_frexp_exp_{exponent}_{type}", f"{exponent} <- {type}", lambda a: np.frexp(a)[1])
    for name, test in FLOAT_RELATIONS.items():
        yield from _comparisons(f"{name}_{type}", f"{type} {type}", test)
    classes = "u16" if bits == 16 else "u32"
    yield from _comparisons(f"class_{type}", f"{type} {classes}", partial(_is_in_class, limits))


def _selected(a: Array, b: Array, holds: Array) -> Array:
    return np.where(holds == 1, b, a)


def _between(outer: Function, inner: Function, a: Array) -> Any:
    return outer(inner(outer(a)))


def _byte(at: int, a: int) -> int:
    return a >> 8 * at & 255


def _small_float(number: Float, a: int) -> float:
    return float(number.decode(np.array([a & 255]))[0])


def _float_dot(a: Array, b: Array, c: Array) -> Array:
    products = a.astype(np.longdouble) * b
    return np.asarray(products[..., 0] + products[..., 1] + c)


def _small_float_dot(left: Float, right: Float, a: Array, b: Array, c: Array) -> Array:
    x, y = (each.astype("u4")[..., None].view("u1") for each in (a, b))
    return np.asarray((left.decode(x) * right.decode(y)).sum(axis=-1) + c)


def _conversions() -> Iterator[Row]:
    for real, other in [("f16", "f32"), ("f32", "f64")]:
        yield Row(f"v_cvt_{real}_{other}", f"{real} <- {other}", np.asarray)
        yield Row(f"v_cvt_{other}_{real}", f"{other} <- {real}", np.asarray)
    for real, bits in [("f16", 16), ("f32", 32), ("f64", 32)]:
        for whole in (f"i{bits}", f"u{bits}"):
            yield Row(f"v_cvt_{real}_{whole}", f"{real} <- {whole}", float)
            yield Row(f"v_cvt_{whole}_{real}", f"{whole} <- {real}", partial(truncated, type=whole))
    for at in range(4):
        yield Row(f"v_cvt_f32_ubyte{at}", "f32 <- u32", partial(_byte, at))
    yield Row("v_cvt_flr_i32_f32", "i32 <- f32", lambda a: truncated(np.floor(a), "i32"))
    yield Row("v_cvt_pkrtz_f16_f32", "2f16 <- f32 f32", halves_toward_zero)
    yield Row("v_pack_b32_f16", "2f16 <- f16 f16", lambda a, b: np.stack([a, b], axis=-1))
    for name, number in SMALL_FLOATS.items():
        for second, right in SMALL_FLOATS.items():
            dot = partial(_small_float_dot, number, right)
            yield Row(f"v_dot4_f32_{name}_{second}", "f32 <- u32 u32 f32", dot, slack=1)
        yield Row(f"v_cvt_f32_{name}", "f32 <- u32", partial(_small_float, number), only="gfx12")


def _all() -> Iterator[Row]:
    for bits in (16, 32, 64):
        yield from (*_floats(bits), *_shifts(bits), *_bitwise(bits))
        for type in (f"i{bits}", f"u{bits}"):
            yield from _integers(type) if bits < 64 else ()
            for name, test in (ORDERS | {"ne": operator.ne}).items():
                yield from _comparisons(f"{name}_{type}", f"{type} {type}", test)
    yield from (*_products("i"), *_products("u"), *_dots(2), *_dots(4), *_dots(8))
    yield from (*_words(), *_conversions())
    for pair in ("f16", "bf16"):
        factors = f"2{pair} 2{pair}"
        yield Row(f"v_dot2_f32_{pair}", f"f32 <- {factors} f32", _float_dot, slack=1)
    names = "v_dot2c_f32_f16 v_dot2acc_f32_f16"
    yield from rows(names, "f32 <- 2f16 2f16 =f32", _float_dot, slack=1)
    yield Row("v_pk_fmac_f16", "2f16 <- 2f16 2f16 =2f16", fma)


VECTOR = list(_all())
