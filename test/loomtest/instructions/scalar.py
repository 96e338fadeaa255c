"""What the scalar instructions compute. The assembler takes CDNA's names for RDNA too."""

import operator
from collections.abc import Iterator
from functools import partial

import numpy as np

from ..lanewise import fma
from .values import (
    Row,
    bit_field,
    greatest,
    halves_toward_zero,
    leading_zeros,
    least,
    maximum,
    minimum,
    reversed_bits,
    signed,
    trailing_zeros,
    truncated,
)
from .vector import FLOAT_RELATIONS, ORDERS, ROUNDINGS, Function

LOGIC: dict[str, Function] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
}


def _tested(name: str, result: str, sources: str, function: Function) -> Row:
    """SCC says whether the result is not 0."""

    def reference(*operands: int) -> tuple[int, bool]:
        value = function(*operands) % (1 << int(result[1:]))
        return value, value != 0

    return Row(name, f"{result} scc <- {sources}", reference)


def _saving(function: Function, bits: int, source: int, lanes: int) -> tuple[int, int, bool]:
    new = function(source, lanes) % (1 << bits)
    return lanes, new, new != 0


def _field(bits: int, is_signed: bool, a: int, place: int) -> int:
    return bit_field(a, place % bits, place >> 16 & 127, is_signed)


def _bitwise(bits: int) -> Iterator[Row]:
    b, u, i = f"b{bits}", f"u{bits}", f"i{bits}"
    for name, function in LOGIC.items():
        yield _tested(f"s_{name}_{b}", u, f"{u} {u}", function)
        saving = partial(_saving, function, bits)
        yield Row(f"s_{name}_saveexec_{b}", f"{u} exec scc <- {u} exec", saving)
    yield _tested(f"s_not_{b}", u, u, operator.invert)
    yield _tested(f"s_lshl_{b}", u, f"{u} u32", lambda a, n: a << n % bits)
    yield _tested(f"s_lshr_{b}", u, f"{u} u32", lambda a, n: a >> n % bits)
    yield _tested(f"s_ashr_{i}", u, f"{i} u32", lambda a, n: a >> n % bits)
    yield _tested(f"s_bfe_{u}", u, f"{u} u32", partial(_field, bits, False))
    yield _tested(f"s_bfe_{i}", u, f"{i} u32", partial(_field, bits, True))
    yield _tested(f"s_bcnt1_i32_{b}", "u32", u, int.bit_count)
    yield _tested(f"s_bcnt0_i32_{b}", "u32", u, lambda a: bits - a.bit_count())
    yield Row(f"s_mov_{b}", f"{u} <- {u}", int)
    yield Row(f"s_cmov_{b}", f"{u} <- {u} ={u} scc", lambda a, old, scc: a if scc else old)
    yield Row(f"s_cselect_{b}", f"{u} <- {u} {u} scc", lambda a, b, scc: a if scc else b)
    yield Row(f"s_bfm_{b}", f"{u} <- u32 u32", lambda n, at: (1 << n % bits) - 1 << at % bits)
    yield Row(f"s_brev_{b}", f"{u} <- {u}", partial(reversed_bits, bits=bits))
    yield Row(f"s_ff1_i32_{b}", f"i32 <- {u}", trailing_zeros)
    yield Row(f"s_flbit_i32_{b}", f"i32 <- {u}", partial(leading_zeros, bits=bits))
    yield Row(
        "s_flbit_i32" + "_i64" * (bits == 64),
        f"i32 <- {i}",
        lambda a: leading_zeros(max(a, ~a), bits),
    )
    yield Row(f"s_bitset0_{b}", f"{u} <- u32 ={u}", lambda at, old: old & ~(1 << at % bits))
    yield Row(f"s_bitset1_{b}", f"{u} <- u32 ={u}", lambda at, old: old | 1 << at % bits)
    yield Row(f"s_bitcmp0_{b}", f"scc <- {u} u32", lambda a, at: ~a >> at % bits)
    yield Row(f"s_bitcmp1_{b}", f"scc <- {u} u32", lambda a, at: a >> at % bits)


def _carried(total: int) -> tuple[int, bool]:
    return total, total >> 32 != 0


def _overflowed(total: int) -> tuple[int, bool]:
    return total, total != signed(total, 32)


def _shifted_sum(count: int, a: int, b: int) -> tuple[int, bool]:
    return _carried((a << count) + b)


def _packed(low: str, high: str, a: int, b: int) -> int:
    return (a >> 16 * (low == "h")) % 65536 | b >> 16 * (high == "h") << 16


def _integers() -> Iterator[Row]:
    unsigned, chained = "u32 scc <- u32 u32", "u32 scc <- u32 u32 scc"
    yield Row("s_add_u32", unsigned, lambda a, b: _carried(a + b))
    yield Row("s_sub_u32", unsigned, lambda a, b: _carried(a - b))
    yield Row("s_addc_u32", chained, lambda a, b, c: _carried(a + b + c))
    yield Row("s_subb_u32", chained, lambda a, b, c: _carried(a - b - c))
    yield Row("s_add_i32", "i32 scc <- i32 i32", lambda a, b: _overflowed(a + b))
    yield Row("s_sub_i32", "i32 scc <- i32 i32", lambda a, b: _overflowed(a - b))
    yield Row("s_addk_i32", "i32 scc <- #i16 =i32", lambda a, b: _overflowed(a + b))
    yield Row("s_mulk_i32", "i32 <- #i16 =i32", operator.mul)
    yield Row("s_movk_i32", "i32 <- #i16", int)
    yield Row("s_cmovk_i32", "i32 <- #i16 =i32 scc", lambda a, old, scc: a if scc else old)
    yield Row("s_mul_i32", "i32 <- i32 i32", operator.mul)
    yield Row("s_sext_i32_i8", "i32 <- u32", partial(signed, bits=8))
    yield Row("s_sext_i32_i16", "i32 <- u32", partial(signed, bits=16))
    yield _tested("s_abs_i32", "i32", "i32", abs)
    yield _tested("s_absdiff_i32", "i32", "i32 i32", lambda a, b: abs(signed(a - b, 32)))
    for name, function in {"add_nc": operator.add, "sub_nc": operator.sub}.items():
        yield Row(f"s_{name}_u64", "u64 <- u64 u64", function)
    yield Row("s_mul_u64", "u64 <- u64 u64", operator.mul)
    for count in range(1, 5):
        yield Row(f"s_lshl{count}_add_u32", unsigned, partial(_shifted_sum, count))
    for halves in ("ll", "lh", "hl", "hh"):
        yield Row(f"s_pack_{halves}_b32_b16", "u32 <- u32 u32", partial(_packed, *halves))
    for type in ("i32", "u32", "u64"):
        both = f"{type} {type}"
        yield Row(f"s_mul_hi_{type}", f"{type} <- {both}", lambda a, b: a * b >> 32)
        yield Row(f"s_min_{type}", f"{type} scc <- {both}", lambda a, b: (min(a, b), a < b))
        yield Row(f"s_max_{type}", f"{type} scc <- {both}", lambda a, b: (max(a, b), a >= b))
        for name, test in (ORDERS | {"lg": operator.ne}).items():
            yield Row(f"s_cmp_{name}_{type}", f"scc <- {both}", test)
            yield Row(f"s_cmpk_{name}_{type}", f"scc <- {type} #{type[0]}16", test)


def _floats(type: str) -> Iterator[Row]:
    binary: dict[str, Function] = {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "min": least,
        "max": greatest,
        "minimum": minimum,
        "maximum": maximum,
    }
    for name, function in binary.items():
        yield Row(f"s_{name}_{type}", f"{type} <- {type} {type}", function)
    for name, function in ROUNDINGS.items():
        yield Row(f"s_{name}_{type}", f"{type} <- {type}", function)
    for name, test in FLOAT_RELATIONS.items():
        yield Row(f"s_cmp_{name}_{type}", f"scc <- {type} {type}", test)
    yield Row(f"s_fmac_{type}", f"{type} <- {type} {type} ={type}", fma)
    yield Row(f"s_fmaak_{type}", f"{type} <- {type} {type} #{type}", fma)
    yield Row(f"s_fmamk_{type}", f"{type} <- {type} #{type} {type}", fma)


def _conversions() -> Iterator[Row]:
    for whole in ("i32", "u32"):
        yield Row(f"s_cvt_f32_{whole}", f"f32 <- {whole}", float)
        yield Row(f"s_cvt_{whole}_f32", f"{whole} <- f32", partial(truncated, type=whole))
    yield Row("s_cvt_f16_f32", "f16 <- f32", np.asarray)
    yield Row("s_cvt_f32_f16", "f32 <- f16", np.asarray)
    yield Row("s_cvt_hi_f32_f16", "f32 <- 2f16", lambda pair: pair[..., 1])
    yield Row("s_cvt_pk_rtz_f16_f32", "2f16 <- f32 f32", halves_toward_zero)


SCALAR = [*_bitwise(32), *_bitwise(64), *_integers(), *_floats("f16"), *_floats("f32")]
SCALAR += _conversions()
