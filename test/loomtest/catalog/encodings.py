"""Cases for `vector.decode`, `vector.encode` and `vector.transform`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..batch import Case, Restriction, case
from ..devices import Array
from ..numbers import BF16, E4M3, E5M2, F16, F32, F64, I8, I32, WIDE, Float, power_of_two
from .values import fields, signed

BYTE_FORMATS = {
    "f8e4m3": Float("", 4, 3),
    "f8e4m3fn": E4M3,
    "f8e4m3fnuz": Float("", 4, 3, "fnuz"),
    "f8e5m2": E5M2,
    "f8e5m2fnuz": Float("", 5, 2, "fnuz"),
}
E2M1 = Float("", 2, 1, "none")


def _coded(
    op: str,
    schema: str,
    names: str,
    signature: str,
    reference: Any,
    restrict: Restriction | None = None,
) -> Case:
    named = [
        f"{name} = %{at} : {{{at.upper()}}}" for name, at in zip(names.split(), "bcd", strict=False)
    ]
    operands = f"{{{', '.join(named)}}} " if named else ""
    text = f"%schema = encoding.define #{schema} : encoding<schema>;"
    text += f"%r = vector.{op} %a using %schema {operands}: {{A}}, encoding<schema> -> {{R}}"
    return case(text, signature, reference, restrict)


def _scaled(element: str, count: int, scale: str, topology: str, rest: str) -> str:
    keys = f"payload_elements={count}, scale_format={scale}, scale_operands=1"
    return f"encoding.{element}<{keys}, scale_topology={topology}, {rest}>"


def formats() -> Iterator[Case]:
    for name, element in BYTE_FORMATS.items():
        holder = "vector<4xf8E4M3>" if "e4m3" in name else "vector<4xf8E5M2>"
        define = (
            f"%schema = encoding.define #encoding.{name}<payload_elements=4> : encoding<schema>;"
        )
        yield case(
            f"{define} %codes = vector.bitcast %a : {{A}} to {holder};"
            f"%r = vector.decode %codes using %schema : {holder}, encoding<schema> -> {{R}}",
            "4xi8 -> 4xf32",
            lambda a, element=element: element.decode(I8.encode(a)),
        )
        yield case(
            f"{define} %codes = vector.encode %a using %schema : {{A}}, encoding<schema>"
            f" -> {holder};"
            f"%r = vector.bitcast %codes : {holder} to {{R}}",
            "4xf32 -> 4xi8",
            lambda a, element=element: element.encode(element.round(a)),
            lambda a: [np.where(np.isnan(a), 1, a)],
        )
    for name, packing, words, reference in [
        ("u4", "little_endian_nibbles", 2, lambda a: fields(I32, a, 4)),
        (
            "i4",
            "big_endian_nibbles",
            2,
            lambda a: signed(fields(I32, a, 4), 4)[:, np.arange(16) ^ 1],
        ),
        ("i6", "bitfield_stream", 3, lambda a: signed(fields(I32, a, 6), 6)),
        (
            "f6e3m2",
            "bitfield_stream",
            3,
            lambda a: Float("", 3, 2, "none").decode(fields(I32, a, 6)),
        ),
        (
            "f6e2m3",
            "bitfield_stream",
            3,
            lambda a: Float("", 2, 3, "none").decode(fields(I32, a, 6)),
        ),
    ]:
        keys = f"payload_elements=16, payload_packing={packing}, payload_registers={words}"
        yield _coded("decode", f"encoding.{name}<{keys}>", "", f"{words}xi32 -> 16xf16", reference)
    schema = "encoding.operand<element_format=u8, payload_elements=3, payload_packing=dense_lanes>"
    yield _coded("decode", schema, "", "3xi8 -> 3xi32", I8.unsigned)


def _powers(words: Array) -> Array:
    codes = fields(I32, words, 8).astype(int)
    return np.where(codes == 255, np.nan, power_of_two(codes - 127))


def scales() -> Iterator[Case]:
    fours = "scale_group_elements=4, affine="
    for topology, count, spread in [
        ("tensor_global", 1, lambda b: b[:, None]),
        ("row", 2, lambda b: b[..., None]),
        ("column", 4, lambda b: b[:, None]),
        ("block_1d, scale_group_elements=2", 4, lambda b: b.repeat(2, 1).reshape(-1, 2, 4)),
        ("block_2d, scale_group_shape=[2, 2]", 2, lambda b: b.repeat(2, 1)[:, None]),
    ]:
        yield _coded(
            "decode",
            _scaled("i8", 8, "f16", topology, "affine=scale_only"),
            "scale",
            f"2x4xi8 {count}xf16 -> 2x4xf32",
            lambda a, b, spread=spread: a.astype(WIDE) * spread(b),
        )
    for affine, offset in ("scale_plus_min", "minimum"), ("scale_plus_bias", "bias"):
        yield _coded(
            "decode",
            _scaled("u8", 8, "f32", "group_1d", fours + affine),
            f"scale {offset}",
            "8xi8 2xf32 2xf32 -> 8xf32",
            lambda a, b, c: (
                F32.round(I8.unsigned(a).astype(WIDE) * b.repeat(4, 1)) + c.repeat(4, 1)
            ),
        )
    yield _coded(
        "decode",
        _scaled("u8", 4, "f16", "block_1d", fours + "scale_plus_zero_point"),
        "scale zero_point",
        "4xi8 1xf16 1xi8 -> 4xf16",
        lambda a, b, c: (I8.unsigned(a) - I8.unsigned(c)).astype(WIDE) * b,
    )
    yield _coded(
        "decode",
        "encoding.operand<element_format=codebook_index, payload_elements=4, "
        "payload_packing=dense_lanes, codebook=dynamic_table_operand>",
        "codebook",
        "4xi8 6xf16 -> 4xf32",
        lambda a, b: np.take_along_axis(b, a.astype(int), 1),
        lambda a, b: (a % 6, b),
    )
    nibbles = "scale_only, payload_packing=little_endian_nibbles, payload_registers=2"
    yield _coded(
        "decode",
        _scaled("f4e2m1", 16, "e8m0", "block_1d", fours + nibbles),
        "scale",
        "2xi32 1xi32 -> 16xbf16",
        lambda a, b: E2M1.decode(fields(I32, a, 4)) * _powers(b).repeat(4, 1),
    )
    yield _coded(
        "encode",
        _scaled("f8e4m3fn", 4, "f32", "block_1d", fours + "scale_plus_bias"),
        "scale bias",
        "4xf32 1xf32 1xf32 -> 4xf8E4M3",
        lambda a, b, c: F32.round(F32.round(a - c) / b),
    )


def ggml() -> Iterator[Case]:
    def q4_0(a: Array, d: Array) -> Any:
        qs = fields(I32, a, 8)
        return d * (np.concatenate([qs & 15, qs >> 4], 1) - 8).astype(WIDE)

    def q8(qs: Array, d: Array, *_: Array) -> Any:
        return d.repeat(32, 1) * qs.astype(WIDE)

    yield _coded("decode", "ggml.q4_0", "scale", "4xi32 1xf16 -> 32xf32", q4_0)
    yield _coded("decode", "ggml.q8_0", "scale", "32xi8 1xf16 -> 32xf32", q8)
    yield _coded(
        "decode", "ggml.q8_1_x4", "scale sum_correction", "128xi8 4xf16 4xf16 -> 128xf16", q8
    )


def hadamard() -> Iterator[Case]:
    """Small whole numbers, so that the sums are exact and a matrix product is the reference."""
    signs = np.array(
        [[(-1) ** (row & column).bit_count() for column in range(16)] for row in range(16)]
    )
    for element, normalization in (
        (F32, "none"),
        (F16, "orthonormal"),
        (BF16, "none"),
        (F64, "orthonormal"),
    ):
        yield case(
            f"%h = encoding.define #transform.hadamard<normalization={normalization}>"
            " : encoding<transform>;"
            "%r = vector.transform %a, %h : {A}, encoding<transform> -> {R}",
            f"2x16x{element.name} -> 2x16x{element.name}",
            lambda a, divisor=1 if normalization == "none" else 4: a @ signs / divisor,
            lambda a: [np.rint(np.fmod(np.nan_to_num(a), 7)) + 0],
        )


def queries() -> Iterator[Case]:
    yield case(
        "%plain = encoding.define #encoding.u8<payload_elements=2> : encoding<schema>;"
        "%known = encoding.assume.spec %plain, #encoding.u8<payload_elements=2> : encoding<schema>;"
        "%schema = encoding.assume.match<element_format = u8> %known : encoding<schema>;"
        "%r = vector.decode %a using %schema : {A}, encoding<schema> -> {R};"
        "%s = encoding.isa<#ggml.q4_0> %plain : encoding<schema>;"
        "%t = encoding.matches<element_format = u8> %plain : encoding<schema>",
        "2xi8 -> 2xf32 i1 i1",
        lambda a: (I8.unsigned(a), 0, 1),
    )
