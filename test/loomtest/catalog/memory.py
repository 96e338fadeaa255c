"""Cases for the ops on memory. An invocation may change its own row of `%a`, in `%a_view`."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from ..batch import ROWS, Case, case
from ..devices import Array
from ..numbers import I8, I32, Float, Number
from .values import EITHER, fields, named, replaced, rows_of, without_zeros

ORDER = "{ordering = relaxed, scope = device}"
EXCHANGE = "{success_ordering = acq_rel, failure_ordering = acquire, scope = device}"


def _offsets(*values: int) -> str:
    return "".join(f"%at{value} = index.constant {value} : offset;" for value in values)


def _on_row(
    element: Number, text: str, signature: str, reference: Any, restrict: Any = None
) -> Case:
    """`%a` is a row of six `T` in a view `{W}`. The first result is that row after the ops."""
    view = f"view<{ROWS}x6x{element.name}>"
    text += "; %r = vector.load %a_view[%row, 0] : {W} -> {R}"
    operands, results = signature.split("->")
    signature = f"6xT {operands} -> 6xT {results}".replace("T", element.name)
    return case(text.replace("{W}", view), signature, reference, restrict)


def _scattered(a: Array, places: Array, values: Array, mask: Any = True) -> Array:
    places = places.astype(int) + 2
    result: Array = a.copy()
    np.put_along_axis(result, places, np.where(mask, values, np.take_along_axis(a, places, 1)), 1)
    return result


def _distinct(offsets: Array) -> Array:
    """Three different offsets from -2 to 3."""
    return np.asarray((offsets[:, :1] + np.array([0, 5, 2], object)) % 6 - 2)


def _gathered(a: Array, offsets: Array) -> Array:
    return np.take_along_axis(a, offsets.astype(int) + 2, 1)


def accesses(element: Number) -> Iterator[Case]:
    def at_offsets(a: Array, b: Array, *rest: Array) -> list[Array]:
        return [a, _distinct(b), *rest]

    def ranks(mask: Array) -> Array:
        return np.asarray(np.cumsum(mask != 0, 1) - 1)

    def compressed(a: Array, b: Array, c: Array) -> Array:
        rows, lanes = np.nonzero(b)
        return replaced(a, (rows, 1 + ranks(b)[rows, lanes]), c[rows, lanes])

    for text, signature, reference in [
        (
            "%s = view.load<volatile> %a_view[%row, 4] : {W} -> {S};"
            "view.prefetch %a_view[%row, 0] {intent = read, locality = l2} : {W};"
            "view.store<volatile> %b, %a_view[%row, 1] : {B}, {W}",
            "T -> T",
            lambda a, b: (replaced(a, np.s_[:, 1], b), a[:, 4]),
        ),
        (
            "%s = vector.load.mask %a_view[%row, 3], %b, %c : {W}, {B}, {C};"
            "vector.store.mask %c, %a_view[%row, 1], %b : {C}, {W}, {B}",
            "3xi1 3xT -> 3xT",
            lambda a, b, c: (
                replaced(a, np.s_[:, 1:4], np.where(b != 0, c, a[:, 1:4])),
                np.where(b != 0, a[:, 3:], c),
            ),
        ),
        (
            "%s = vector.load.expand %a_view[%row, 2], %b, %c : {W}, {B}, {C};"
            "vector.store.compress %c, %a_view[%row, 1], %b : {C}, {W}, {B}",
            "4xi1 4xT -> 4xT",
            lambda a, b, c: (compressed(a, b, c), np.where(b != 0, _gathered(a, ranks(b)), c)),
        ),
    ]:
        yield _on_row(element, text, signature, reference)
    yield _on_row(
        element,
        "%s = vector.gather %a_view[%row, 2][%b] : {W}, {B} -> {S};"
        "vector.scatter %c, %a_view[%row, 2][%b] : {C}, {W}, {B}",
        "3xi32 3xT -> 3xT",
        lambda a, b, c: (_scattered(a, b, c), _gathered(a, b)),
        at_offsets,
    )
    yield _on_row(
        element,
        "%s = vector.gather.mask %a_view[%row, 2][%b], %d, %c : {W}, {B}, {D}, {C};"
        "vector.scatter.mask %c, %a_view[%row, 2][%b], %d : {C}, {W}, {B}, {D}",
        "3xi8 3xT 3xi1 -> 3xT",
        lambda a, b, c, d: (_scattered(a, b, c, d != 0), np.where(d != 0, _gathered(a, b), c)),
        at_offsets,
    )


def _unambiguous(*operands: Array) -> list[Array]:
    """Neither zeros, which an extremum does not order, nor NaNs, some of which would signal."""
    return [np.where(np.isnan(each), 2, each) for each in without_zeros(*operands)]


def atomics(element: Number) -> Iterator[Case]:
    is_float = isinstance(element, Float)
    kinds = "xchgi addi subi andi ori xori minsi maxsi minui maxui"
    kinds = "xchgf addf minimumf maximumf minnumf maxnumf" if is_float else kinds

    def updater(kind: str) -> Any:
        return (lambda old, new: new) if "xchg" in kind else named(kind, element).evaluate

    for kind in kinds.split():
        update, mode = updater(kind), "addf, noftz" if kind == "addf" else kind
        # An exchange that returns nothing is a store.
        silent = f"view.atomic.reduce<{mode}> %b, %a_view[%row, 2] {ORDER} : {{B}}, {{W}}"
        if "xchg" in kind:
            silent = f"view.atomic.store %b, %a_view[%row, 2] {ORDER} : {{B}}, {{W}}"
        yield _on_row(
            element,
            f"%s = view.atomic.rmw<{mode}> %b, %a_view[%row, 1] {ORDER} : {{B}}, {{W}} -> {{S}};"
            f"%t = view.atomic.load %a_view[%row, 3] {ORDER} : {{W}} -> {{S}}; {silent}",
            "T -> T T",
            lambda a, b, update=update: (
                replaced(a, np.s_[:, 1:3], update(a[:, 1:3], b[:, None])),
                a[:, 1],
                a[:, 3],
            ),
            _unambiguous if "num" in kind else None,
        )

    def matching(old: Array, wanted: Array) -> Array:
        return np.where((rows_of(old) % 3 > 0).reshape(-1, *[1] * (old.ndim - 1)), old, wanted)

    def numbers(values: Array) -> Array:
        """The payloads of NaNs are not ours to choose here."""
        return np.where(values != values, 1, values)

    def same_bits(a: Array, b: Array) -> Any:
        return element.encode(a) == element.encode(b)

    yield _on_row(
        element,
        f"%s = view.atomic.cmpxchg %b, %c, %a_view[%row, 5] {EXCHANGE} : {{B}}, {{W}} -> {{S}}",
        "T T -> T",
        lambda a, b, c: (
            replaced(a, np.s_[:, 5], np.where(same_bits(a[:, 5], b), c, a[:, 5])),
            a[:, 5],
        ),
        lambda a, b, c: (numbers(a), matching(numbers(a)[:, 5], b), c),
    )
    yield _on_row(
        element,
        f"%s = vector.atomic.cmpxchg %c, %d, %a_view[%row, 2][%b] {EXCHANGE}"
        f" : {{C}}, {{W}}, {{B}} -> {{S}}",
        "3xi32 3xT 3xT -> 3xT",
        lambda a, b, c, d: (_scattered(a, b, d, same_bits(_gathered(a, b), c)), _gathered(a, b)),
        lambda a, b, c, d: (
            numbers(a),
            _distinct(b),
            matching(_gathered(numbers(a), _distinct(b)), c),
            d,
        ),
    )
    kind = "maximumf" if is_float else "addi"
    update, place = updater(kind), f"<{kind}> %c, %a_view[%row, 2][%b]"
    for text, is_masked in [
        (f"vector.atomic.reduce{place} {ORDER} : {{C}}, {{W}}, {{B}}", False),
        (f"vector.atomic.reduce.mask{place}, %d {ORDER} : {{C}}, {{W}}, {{B}}, {{D}}", True),
        (f"%s = vector.atomic.rmw{place} {ORDER} : {{C}}, {{W}}, {{B}}", False),
        (
            f"%s = vector.atomic.rmw.mask{place}, %d, %c {ORDER}"
            f" : {{C}}, {{W}}, {{B}}, {{D}}, {{C}}",
            True,
        ),
    ]:

        def reference(
            a: Array, b: Array, c: Array, d: Array, text: str = text, is_masked: bool = is_masked
        ) -> Any:
            old, mask = _gathered(a, b), (d != 0) | (not is_masked)
            after = _scattered(a, b, update(old, c), mask)
            return (after, np.where(mask, old, c)) if "%s" in text else after

        signature = "3xi32 3xT 3xi1 ->" + " 3xT" * ("%s" in text)
        yield _on_row(
            element, text, signature, reference, lambda a, b, c, d: (a, _distinct(b), c, d)
        )


#: Defines `%own`, private memory that holds `%a`, and `%bytes`, a view of it.
PRIVATE = (
    _offsets(0, 1, 3, 5, 8, 16)
    + "%own = buffer.alloca<private> align(16) %at16 : buffer;"
    + "%bytes = buffer.view %own[%at0] : buffer -> view<16xi8>;"
    + "vector.store %a, %bytes[0] : vector<16xi8>, view<16xi8>;"
)
READ_BACK = "; %r = vector.load %bytes[0] : view<16xi8> -> vector<16xi8>"


def buffers() -> Iterator[Case]:
    def order(a: Array) -> Any:
        rows = I8.unsigned(a).tolist()
        return [(row[:3] > row[8:11]) - (row[:3] < row[8:11]) for row in rows]

    reference: Any
    for text, signature, reference in [
        (
            "buffer.store.i8 %b, %own[%at3]; buffer.fence scope(device) ordering(acq_rel);"
            "%s = buffer.load.i8.u %own[%at5]" + READ_BACK,
            "i32 -> 16xi8 i32",
            lambda a, b: (replaced(a, np.s_[:, 3], b), I8.unsigned(a[:, 5])),
        ),
        (
            "buffer.copy %own[%at1], %own[%at8], %at5" + READ_BACK,
            "-> 16xi8",
            lambda a: replaced(a, np.s_[:, 8:13], a[:, 1:6]),
        ),
        (
            "buffer.fill %b, %own[%at3], %at5 : i32" + READ_BACK,
            "i32 -> 16xi8",
            lambda a, b: replaced(a, np.s_[:, 3:8], fields(I32, b, 8)[:, [0, 1, 2, 3, 0]]),
        ),
        (
            "%x = buffer.assume.alignment %own {minimum_alignment = 16} : buffer;"
            "%y = buffer.assume.memory_space<private> %x : buffer;"
            "%z = buffer.assume.same_root %y, %own : buffer; %w = buffer.duplicate %z : buffer;"
            "%v = buffer.assume.noalias %w : buffer; %r = buffer.load.i8.u %v[%at8]",
            "-> i32",
            lambda a: I8.unsigned(a[:, 8]),
        ),
        (
            "%eleven = index.constant 11 : index; %middle = buffer.advance %own, %eleven : buffer;"
            "%shift = scalar.constant 29 : i32; %small = scalar.shrsi %b, %shift : i32;"
            "%by = index.cast %small : i32 to index; %near = buffer.advance %middle, %by : buffer;"
            "%r = buffer.load.i8.u %near[%at1]; %s = buffer.distance %near[%at0], %own[%at8] : i32",
            "i32 -> i32 i32",
            lambda a, b: (I8.unsigned(a[rows_of(a), 12 + (b >> 29).astype(int)]), 3 + (b >> 29)),
        ),
        (
            "%none = buffer.null : buffer; %either = scf.select %b, %none, %own : buffer;"
            "%r = buffer.compare.null %either : buffer;"
            "%at = scf.select %b, %at3, %at5 : offset;"
            "%s = buffer.compare.address eq, %own[%at], %own[%at3];"
            "%t = buffer.distance %own[%at], %own[%at8] : i32",
            "i1 -> i1 i1 i32",
            lambda a, b: (b, b, np.where(b != 0, -5, -3)),
        ),
        (
            EITHER + "%copy = view.duplicate %bytes : view<16xi8>;"
            "%words = view.bitcast %copy : view<16xi8> -> view<2x2xi32>;"
            "%part = view.subview %words[%i, 0] : view<2x2xi32> -> view<1x2xi32>;"
            "%same = view.refine %part : view<1x2xi32> -> view<1x2xi32>;"
            "%r = view.load %same[0, 1] : view<1x2xi32> -> i32",
            "-> i32",
            lambda a: fields(I8, a, 32)[rows_of(a), rows_of(a) % 2 * 2 + 1],
        ),
        (
            "%fresh = view.alloca<private> align(16) : view<2x8xi8>;"
            "%into, %from = buffer.restrict.begin %fresh peers %own : view<2x8xi8>, buffer;"
            "%half = buffer.view %from[%at8] : buffer -> view<8xi8>;"
            "%x = vector.load %half[0] : view<8xi8> -> vector<8xi8>;"
            "vector.store %x, %into[1, 0] : vector<8xi8>, view<2x8xi8>;"
            "%after = buffer.restrict.end %into : view<2x8xi8>;"
            "%r = view.load %after[1, 3] : view<2x8xi8> -> i8",
            "-> i8",
            lambda a: a[:, 11],
        ),
        (
            "%n = index.constant 4 : index;"
            "%wide = buffer.view %own[%at0] : buffer -> view<[%n]xi32>;"
            "%m, %same = view.duplicate.all %n, %wide : index, view<[%m]xi32>;"
            "%x = vector.load %same[0] : view<[%m]xi32> -> vector<[%m]xi32>;"
            "%k, %y = vector.duplicate.all %m, %x : index, vector<[%k]xi32>;"
            "%r = vector.extract %y[2] : vector<[%k]xi32> -> i32",
            "-> i32",
            lambda a: fields(I8, a, 32)[:, 2],
        ),
        (
            "%skewed = encoding.layout.strided [1, 4] : encoding<layout>;"
            "%known = encoding.layout.assume.strided %skewed {rank = 2} : encoding<layout>;"
            "%columns = buffer.view %own[%at0] : buffer -> view<4x4xi8, %known>;"
            "%r = vector.load %columns[1, 0] : view<4x4xi8, %known> -> vector<2x4xi8>;"
            "%plain = encoding.layout.dense : encoding<layout>;"
            "%dense = encoding.layout.assume.dense %plain : encoding<layout>;"
            "%rows = buffer.view %own[%at0] : buffer -> view<4x4xi8, %dense>;"
            "%s = vector.load %rows[1, 2] : view<4x4xi8, %dense> -> vector<2x2xi8>",
            "-> 2x4xi8 2x2xi8",
            lambda a: (a.reshape(-1, 4, 4).swapaxes(1, 2)[:, 1:3], a.reshape(-1, 4, 4)[:, 1:3, 2:]),
        ),
    ]:
        yield case(PRIVATE + text, "16xi8 " + signature, reference)
    yield case(
        PRIVATE + "%r = buffer.compare %own[%at0], %own[%at8], %at3",
        "16xi8 -> i32",
        order,
        lambda a: [a % 2 * -128],
    )
    yield case(
        _offsets(3) + "%size = index.cast %a : i8 to offset;"
        "%total, %first, %second = buffer.pack [align(1) %size, align(8) %at3] : offset;"
        "%r = index.cast %total : offset to i32; %s = index.cast %second : offset to i32",
        "i8 -> i32 i32",
        lambda a: (-(-I8.unsigned(a) // 8) * 8 + 8, -(-I8.unsigned(a) // 8) * 8),
    )
    pick = "%at = index.cast %a : i8 to offset;"
    for definition in [
        '%data = buffer.constant align(4) bytes("0aff0380") : buffer',
        '%data = buffer.alloca.init<private> align(4) bytes("0aff0380") : buffer',
        '%data = buffer.alloca.init<workgroup> align(4) bytes("0aff0380") : buffer',
        "%data = global.load @table : buffer",
    ]:
        yield case(
            f"{pick} {definition}; %r = buffer.load.i8.u %data[%at];"
            "%length = buffer.length %data; %s = index.cast %length : offset to i32",
            "i8 -> i32 i32",
            lambda a: (np.array([10, 255, 3, 128])[a.astype(int)], 4),
            lambda a: [a % 4],
            'global.rodata.def @table = bytes("0aff0380")' * ("@" in definition),
        )
    yield case(
        "%r = global.load @gain : f32",
        "-> f32",
        lambda: 2.5,
        None,
        "global.constant @gain : f32 = 2.5",
    )


def transfers() -> Iterator[Case]:
    """Each invocation's row goes through workgroup memory, and another invocation reads it."""
    hints = "cache_scope = cu, cache_temporal = regular"
    row, tile, rows = "view<1x4xi32>", "view<64x4xi32>", f"view<{ROWS}x4xi32>"
    start = (
        _offsets(0, 1024) + "%shared = buffer.alloca<workgroup> align(16) %at1024 : buffer;"
        f"%tile = buffer.view %shared[%at0] : buffer -> {tile};"
        "%item = kernel.workitem.id<x> : index;"
        "%zeros = vector.constant 0 : vector<4xi32>;"
        f"vector.store %zeros, %tile[%item, 0] : vector<4xi32>, {tile};"
        "kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel);"
        f"%from = view.subview %a_view[%row, 0] : {rows} -> {row};"
        f"%to = view.subview %tile[%item, 0] : {tile} -> {row};"
        "%one = index.constant 1 : index; %other = index.xori %item, %one : index;"
    )
    finish = (
        " -> kernel.async.token;"
        "%group = kernel.async.group %token : kernel.async.token -> kernel.async.group;"
        "kernel.async.wait %group {newer_groups = 0} : kernel.async.group;"
        "%phase = kernel.barrier.arrive<workgroup> scope(workgroup) ordering(acq_rel)"
        " -> kernel.barrier.phase;"
        "kernel.barrier.wait %phase : kernel.barrier.phase;"
        f"%r = vector.load %tile[%other, 0] : {tile} -> vector<4xi32>"
    )
    gathering = (
        "%size = target.subgroup.size : index; %wave = kernel.subgroup.id : index;"
        "%first = index.mul %wave, %size : index; %lanes = view.subview %tile[%first, 0]"
        f" : {tile} -> view<[%size]x4xi32>; %word = index.constant 16 : offset;"
        "%skip = index.scale %row, %word : index, offset -> offset;"
        "%begin = index.add %a_start, %skip : offset;"
        "%words = buffer.view %in[%begin] : buffer -> view<4xi32>;"
    )
    for op, (suffix, mask, mask_type) in product(
        ["copy", "gather"], [("", "", ""), (".mask", ", %b", ", i1")]
    ):
        text = f"%token = kernel.async.copy{suffix} %from to %to{mask}"
        text += f" {{{hints}, direction = global_to_workgroup}} : {row} to {row}{mask_type}"
        if op == "gather":
            text = f"{gathering} %token = kernel.async.gather{suffix} %words to %lanes{mask}"
            text += f" {{{hints}}} : view<4xi32> to view<[%size]x4xi32>{mask_type}"
        yield case(
            start + text + finish,
            "4xi32 i1 -> 4xi32",
            lambda a, b, mask=mask: np.where((b[:, None] != 0) | (not mask), a, 0)[rows_of(a) ^ 1],
        )
