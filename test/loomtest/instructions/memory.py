"""Loads, stores and atomics in each address space. Each lane works on its own slot."""

import operator
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..devices import Array
from ..numbers import Random
from .bench import SLOT, Bench, Case, active
from .values import Kind, greatest, least
from .vector import Function


class Width(NamedTuple):
    size: int
    is_signed: bool = False
    #: The byte of the register at which a half-word starts, or `None` for whole registers.
    half: int | None = None


#: By the name in gfx9's flat instructions, and that in its LDS instructions.
WORDS = {
    ("dword", "b32"): Width(4),
    ("dwordx2", "b64"): Width(8),
    ("dwordx3", "b96"): Width(12),
    ("dwordx4", "b128"): Width(16),
}
LOADS = WORDS | {
    ("ubyte", "u8"): Width(1),
    ("sbyte", "i8"): Width(1, True),
    ("ushort", "u16"): Width(2),
    ("sshort", "i16"): Width(2, True),
    **{
        (f"{name}_d16{end}", f"{short}_d16{end}"): Width(size, name == "sbyte", half)
        for name, short, size in [("ubyte", "u8", 1), ("sbyte", "i8", 1), ("short", "u16", 2)]
        for end, half in [("", 0), ("_hi", 2)]
    },
}
STORES = WORDS | {
    ("byte", "b8"): Width(1),
    ("short", "b16"): Width(2),
    ("byte_d16_hi", "b8_d16_hi"): Width(1, half=2),
    ("short_d16_hi", "b16_d16_hi"): Width(2, half=2),
}
#: The instructions that set up an address, its operands, and the slot and byte that it names.
ADDRESSES = {
    "global": [
        ("", "v17, {}s[6:7] offset:16", "global", 16),
        ("", "v[18:19], {}off", "global", 0),
        ("v_lshl_add_u32 v24, v17, 0, 64;", "v24, {}s[6:7] offset:-48", "global", 16),
    ],
    "flat": [
        ("", "v[18:19], {} offset:16", "global", 16),
        *(
            (f"s_mov_b64 s[24:25], src_{name}_base; v_mov_b32 v25, s25; v_mov_b32 v24, {at};",)
            + ("v[24:25], {}", space, 0)
            for name, at, space in [("shared", "v17", "lds"), ("private", "0", "scratch")]
        ),
    ],
    "scratch": [
        ("", "v20, {}off offset:16", "scratch", 16),
        ("s_mov_b32 s24, 12;", "off, {}s24 offset:4", "scratch", 16),
        ("s_mov_b32 s24, 12; v_mov_b32 v24, 4;", "v24, {}s24", "scratch", 16),
        ("", "off, {}off offset:16", "scratch", 16),
    ],
}


def _registers(first: int, size: int, file: str = "v") -> str:
    return f"{file}[{first}:{first + (size - 1) // 4}]"


def _bytes(state: Array, register: int) -> Array:
    return state["v"].view("u1")[..., 4 * register :]


def _load(
    bench: Bench, width: Width, space: str, starts: list[int], state: Array, _: Array
) -> None:
    on = active(state)
    data = np.concatenate([state[space][..., at : at + width.size] for at in starts], axis=-1)
    if width.size < 4:
        sign = data[..., -1:] // 128 * 255 * width.is_signed
        length = 4 if width.half is None else 2
        data = np.concatenate([data, sign.repeat(length - width.size, axis=-1)], axis=-1)
    # gfx942's registers have error correction, so it cannot keep the other half.
    if bench.is_cdna:
        state["v"][on, 0] = 0
    _bytes(state, 0)[..., width.half or 0 :][on, : data.shape[-1]] = data[on]


def _store(width: Width, space: str, starts: list[int], state: Array, _: Array) -> None:
    on = active(state)
    for register, at in zip((4, 8), starts, strict=False):
        data = _bytes(state, register)[..., width.half or 0 :]
        state[space][on, at : at + width.size] = data[on, : width.size]


def _transfers(bench: Bench) -> Iterator[Case]:
    for prefix, addresses in ADDRESSES.items():
        for setup, operands, space, at in addresses:
            for (name, _), width in LOADS.items():
                address = operands.format("").strip().replace(",  ", " ").rstrip(",")
                text = f"{setup}{prefix}_load_{name} {_registers(0, width.size)}"
                yield Case(f"{text}, {address}", partial(_load, bench, width, space, [at]))
            for (name, _), width in STORES.items():
                data = _registers(4, width.size) + ", " * (prefix != "flat")
                text = f"{setup}{prefix}_store_{name} {operands.format(data)}"
                yield Case(text, partial(_store, width, space, [at]))
    for (_, name), width in LOADS.items():
        text = f"ds_read_{name} {_registers(0, width.size)}, v17 offset:16"
        yield Case(text, partial(_load, bench, width, "lds", [16]))
    for (_, name), width in STORES.items():
        text = f"ds_write_{name} v17, {_registers(4, width.size)} offset:16"
        yield Case(text, partial(_store, width, "lds", [16]))


def _pairs(bench: Bench) -> Iterator[Case]:
    for size in (4, 8):
        width, one, both = Width(size), partial(_registers, size=size), _registers(0, 2 * size)
        name, offsets = f"2_b{8 * size}", "offset0:3 offset1:1"
        places = "lds", [3 * size, size]
        yield Case(f"ds_read{name} {both}, v17 {offsets}", partial(_load, bench, width, *places))
        text = f"ds_write{name} v17, {one(4)}, {one(8)} {offsets}"
        yield Case(text, partial(_store, width, *places))
        # A stride of 64 elements leads to the slot of a later lane.
        name, distance = f"2st64_b{8 * size}", 64 * size // SLOT
        effect = partial(_strided, size, distance)
        few = partial(_first_lanes, distance)
        yield Case(f"ds_read{name} {both}, v17 offset1:1", partial(effect, False), few)
        yield Case(f"ds_write{name} v17, {one(4)}, {one(8)} offset1:1", partial(effect, True), few)


def _first_lanes(count: int, state: Array, _: Random) -> None:
    state["exec"] &= (1 << count) - 1


def _strided(size: int, distance: int, is_store: bool, state: Array, _: Array) -> None:
    waves, lanes = np.nonzero(active(state))
    for step in (0, 1):
        slots = waves, lanes + step * distance, slice(size)
        if is_store:
            state["lds"][slots] = _bytes(state, 4 + 4 * step)[waves, lanes, :size]
        else:
            _bytes(state, step * size // 4)[waves, lanes, :size] = state["lds"][slots]


def _scalar_load(width: Width, state: Array, _: Array) -> None:
    data = state["global"].reshape(state.size, -1)[:, 36 : 36 + width.size]
    sign = data[:, -1:] // 128 * 255 * width.is_signed
    data = np.concatenate([data, sign.repeat(max(4 - width.size, 0), axis=1)], axis=1)
    # Of 16 words, the state has the last 12.
    kept = data[:, 16:] if width.size == 64 else data
    state["s"].view("u1")[:, : kept.shape[1]] = kept


def _scalar_loads() -> Iterator[Case]:
    widths = {name: width for (name, _), width in WORDS.items()}
    widths |= {"dwordx8": Width(32), "b96": Width(12)}
    widths |= {f"{sign}{8 * size}": Width(size, sign == "i") for sign in "iu" for size in (1, 2)}
    for name, width in widths.items():
        for setup, offset in [("", "36"), ("s_mov_b32 s24, 32;", "s24 offset:4")]:
            text = f"{setup}s_load_{name} {_registers(8, width.size, 's')}, s[6:7], {offset}"
            yield Case(text, partial(_scalar_load, width))
    copies = "".join(
        f"; s_mov_b64 s[{at}:{at + 1}], s[{at + 28}:{at + 29}]" for at in range(8, 20, 2)
    )
    yield Case(f"s_load_dwordx16 s[32:47], s[6:7], 36{copies}", partial(_scalar_load, Width(64)))


def _words(array: Array, kind: Kind) -> Array:
    return array[..., : kind.bits // 8].view(f"u{kind.bits // 8}")[..., 0]


class Atomic(NamedTuple):
    space: str
    kind: Kind
    #: Takes the old value, that of v4, and that of the registers after it.
    function: Function
    returns: bool

    def _places(self, state: Array) -> list[Array]:
        registers = (_bytes(state, at) for at in (4, 4 + self.kind.bits // 32))
        return [_words(each, self.kind) for each in (state[self.space][..., 8:], *registers)]

    def prepare(self, state: Array, random: Random) -> None:
        old, *operands = self._places(state)
        old[...] = self.kind.sample(random, old.shape)
        for each in operands:
            fresh = self.kind.sample(random, old.shape)
            each[...] = np.where(random.random(old.shape) < 0.3, old, fresh)

    def effect(self, state: Array, actual: Array) -> None:
        places, on, kind = self._places(state), active(state), self.kind
        values = [kind.decode(each.astype("u8")) for each in places]
        if self.returns:
            _words(_bytes(state, 0), kind)[on] = places[0][on]
        function = self.function if kind.is_float else np.frompyfunc(self.function, 3, 1)
        new = kind.encode(function(*values))
        places[0][on] = kind.tolerated(new, self._places(actual)[0].astype("u8"))[on]


def _binary(function: Function) -> Function:
    return lambda old, given, _: function(old, given)


def _operations(bits: int) -> Iterator[tuple[str, str, str, Function]]:
    """The name in gfx9's flat instructions, that in its LDS instructions, and the type."""
    end, u, b = "_x2" * (bits == 64), f"u{bits}", f"b{bits}"
    for name, function in {"add": operator.add, "sub": operator.sub}.items():
        yield f"{name}{end}", f"{name}_{u}", u, _binary(function)
    for name, function in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
        yield f"{name}{end}", f"{name}_{b}", u, _binary(function)
    for name, pick, real in [("min", min, least), ("max", max, greatest)]:
        yield f"u{name}{end}", f"{name}_{u}", u, _binary(pick)
        yield f"s{name}{end}", f"{name}_i{bits}", f"i{bits}", _binary(pick)
        yield f"{name}_f{bits}", f"{name}_f{bits}", f"f{bits}", _binary(real)
    yield f"add_f{bits}", f"add_f{bits}", f"f{bits}", _binary(np.add)
    yield f"swap{end}", f"wrxchg_{b}", u, lambda _, given, __: given
    yield f"cmpswap{end}", f"cmpstore_{b}", u, lambda old, new, key: new if old == key else old
    yield "", f"cmpst_{b}", u, lambda old, key, new: new if old == key else old
    for pair in ("f16", "bf16") if bits == 32 else ():
        yield f"pk_add_{pair}", f"pk_add_{pair}", f"2{pair}", _binary(np.add)


def _atomics(bench: Bench) -> Iterator[Case]:
    returning = "sc0" if bench.is_cdna else "th:TH_ATOMIC_RETURN" if bench.is_rdna4 else "glc"
    for flat, lds, type, function in (*_operations(32), *_operations(64)):
        kind = Kind(type)
        size, count = kind.bits // 8, 2 if "cmp" in lds else 1
        data = _registers(4, count * size)
        apart = ", ".join(_registers(4 + at * size // 4, size) for at in range(count))
        for returns in (False, True):
            result, flag = f"{_registers(0, size)}, " * returns, returning * returns
            operation, _, width = lds.rpartition("_")
            texts = {
                f"global_atomic_{flat} {result}v17, {data}, s[6:7] offset:8 {flag}": "global",
                f"flat_atomic_{flat} {result}v[18:19], {data} offset:8 {flag}": "global",
                f"ds_{operation}{'_rtn' * returns}_{width} {result}v17, {apart} offset:8": "lds",
            }
            for text, space in texts.items():
                atomic = Atomic(space, kind, function, returns)
                yield Case(text, atomic.effect, atomic.prepare)


def cases(bench: Bench) -> Iterator[Case]:
    yield from (*_transfers(bench), *_pairs(bench), *_scalar_loads(), *_atomics(bench))
