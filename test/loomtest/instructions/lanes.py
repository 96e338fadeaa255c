"""The instructions that move data between lanes or halves, or read their operands unusually."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..devices import Array
from ..lanewise import fma
from ..numbers import Float, Random
from .bench import Bench, Case, active, lane_bits
from .values import Kind
from .vector import SMALL_FLOATS

#: Gives the lane that each lane reads, or -1.
Route = Callable[[Array], Array]
F16, F32 = Kind("f16"), Kind("f32")

DPP: dict[str, Route] = {
    "quad_perm:[2,0,3,3]": lambda i: i & ~3 | np.array([2, 0, 3, 3])[i % 4],
    "row_shl:3": lambda i: np.where(i % 16 < 13, i + 3, -1),
    "row_shr:5": lambda i: np.where(i % 16 >= 5, i - 5, -1),
    "row_ror:3": lambda i: i & ~15 | (i - 3) % 16,
    "row_mirror": lambda i: i & ~15 | 15 - i % 16,
    "row_half_mirror": lambda i: i & ~7 | 7 - i % 8,
    "row_share:6": lambda i: i & ~15 | 6,
    "row_xmask:9": lambda i: i ^ 9,
    "wave_shl:1": lambda i: np.where(i < 63, i + 1, -1),
    "wave_shr:1": lambda i: i - 1,
    "wave_rol:1": lambda i: (i + 1) % 64,
    "wave_ror:1": lambda i: (i - 1) % 64,
    "row_bcast:15": lambda i: (i & ~15) - 1,
    "row_bcast:31": lambda i: np.where(i >= 32, 31, -1),
}


def _lanes(state: Array) -> Array:
    return np.arange(state["v"].shape[1])


def _gather(state: Array, origins: Array, options: str, written: Array | bool = True) -> None:
    """From v2 to v0. `fi` reads inactive lanes too, and `bound_ctrl` gives 0 for a missing lane."""
    on, origins = active(state), np.broadcast_to(origins, state["v"].shape[:2])
    is_found = (origins >= 0) & (np.take_along_axis(on, origins, 1) | ("fi" in options))
    values = np.where(is_found, np.take_along_axis(state["v"][..., 2], origins, 1), 0)
    where = on & written & (is_found | ("bound_ctrl" in options))
    state["v"][where, 0] = values[where]


def _routed(route: Route, options: str, state: Array, _: Array) -> None:
    i = _lanes(state)
    written = (0xA >> i // 16 & 0xD >> i // 4 % 4 & 1 == 1) | ("mask" not in options)
    _gather(state, route(i), options, written)


def _permuted(crosses: bool, options: str, state: Array, _: Array) -> None:
    i, selectors = _lanes(state), state["s"][:, :2].copy().view("u8")
    column = (selectors >> (4 * (i % 16)).astype("u8") & 15).astype(int)
    _gather(state, (i & ~15 ^ 16 * crosses) + column, options)


def _addressed(span: int, state: Array, _: Array) -> None:
    origins = _lanes(state) // span * span + (state["v"][..., 4].astype(int) + 8) // 4 % span
    _gather(state, origins, "bound_ctrl")


def _exchanges(bench: Bench) -> Iterator[Case]:
    for (control, route), options in itertools.product(
        DPP.items(), ("", "bound_ctrl:1", "fi:1", "row_mask:0xa bank_mask:0xd")
    ):
        yield Case(f"v_mov_b32_dpp v0, v2 {control} {options}", partial(_routed, route, options))
    for crosses, fetches, zeroes in itertools.product((False, True), repeat=3):
        name, bits = f"v_permlane{'x' * crosses}16_b32", f"op_sel:[{fetches:d},{zeroes:d}]"
        options = "fi " * fetches + "bound_ctrl" * zeroes
        yield Case(f"{name} v0, v2, s8, s9 {bits}", partial(_permuted, crosses, options))
    if bench.wave == 64:
        yield Case("v_permlane64_b32 v0, v2", partial(_routed, lambda i: i ^ 32, "fi"))
    swizzles: dict[str, Route] = {
        "SWAP,16": lambda i: i ^ 16,
        "REVERSE,8": lambda i: i ^ 7,
        "BROADCAST,16,5": lambda i: i & ~15 | 5,
        "QUAD_PERM,2,0,3,3": DPP["quad_perm:[2,0,3,3]"],
    }
    for pattern, route in swizzles.items():
        text = f"ds_swizzle_b32 v0, v2 offset:swizzle({pattern})"
        yield Case(text, partial(_routed, route, "bound_ctrl"))
    span = bench.wave if bench.is_cdna or bench.is_rdna4 else 32
    yield Case("ds_bpermute_b32 v0, v4, v2 offset:8", partial(_addressed, span))


def _read_first_lane(state: Array, _: Array) -> None:
    state["s"][:, 0] = state["v"][np.arange(state.size), active(state).argmax(axis=1), 2]


def _read_lane(state: Array, _: Array) -> None:
    state["s"][:, 0] = state["v"][np.arange(state.size), state["s"][:, 2] % _lanes(state).size, 2]


def _write_lane(state: Array, _: Array) -> None:
    state["v"][:, 21, 0] = state["s"][:, 2]


def _count_below(first: int, state: Array, _: Array) -> None:
    bits, on = lane_bits(state["s"][:, 2].astype("u8") << first, _lanes(state).size), active(state)
    state["v"][on, 0] = (state["v"][..., 2] + (np.cumsum(bits, axis=1) - bits).astype("u4"))[on]


def _swap(type: str, first: int, second: int, state: Array, _: Array) -> None:
    parts, on = state["v"].view(type), active(state)
    parts[on, first], parts[on, second] = parts[on, second], parts[on, first]


def _move_pair(low: int, high: int, state: Array, _: Array) -> None:
    on = active(state)
    state["v"][on, :2] = state["v"][on][:, [2 + low, 4 + high]]


def _add_shifted(count: int, state: Array, _: Array) -> None:
    pairs, on = state["v"].view("u8"), active(state)
    pairs[on, 0] = (pairs[on, 1] << count) + pairs[on, 2]


def _moves() -> Iterator[Case]:
    yield Case("v_readfirstlane_b32 s8, v2", _read_first_lane, waves=24)
    yield Case("v_readlane_b32 s8, v2, s10", _read_lane, waves=24)
    yield Case("v_writelane_b32 v0, s10, 21", _write_lane, waves=24)
    yield Case("v_mbcnt_lo_u32_b32 v0, s10, v2", partial(_count_below, 0))
    yield Case("v_mbcnt_hi_u32_b32 v0, s10, v2", partial(_count_below, 32))
    yield Case("v_swap_b32 v1, v2", partial(_swap, "u4", 1, 2))
    for first, second in itertools.permutations(range(2, 6), 2):
        halves = ", ".join(f"v{at // 2}.{'lh'[at % 2]}" for at in (first, second))
        yield Case(f"v_swap_b16 {halves}", partial(_swap, "u2", first, second))
    for low, high in itertools.product((0, 1), repeat=2):
        text = f"v_pk_mov_b32 v[0:1], v[2:3], v[4:5] op_sel:[{low},{high}]"
        yield Case(text, partial(_move_pair, low, high))
    for count in range(5):
        yield Case(f"v_lshl_add_u64 v[0:1], v[2:3], {count}, v[4:5]", partial(_add_shifted, count))


def _fill(kinds: list[Kind], state: Array, random: Random) -> None:
    """v2, v4 and v6, or the pairs that start there."""
    for at, kind in enumerate(kinds, 1):
        state["v"].view("u8")[..., at] = kind.sample(random, state["v"].shape[:2])


def _put(kind: Kind, at: int, values: Array, state: Array, actual: Array) -> None:
    """`at` counts in values of the type from the start of v0."""
    on, type = active(state), f"u{kind.bits // 8}"
    found = actual["v"].view(type)[..., at].astype("u8")
    state["v"].view(type)[on, at] = kind.tolerated(kind.encode(values), found)[on]


def _mixed(
    result: str, sources: tuple[str, ...], clamps: bool, state: Array, actual: Array
) -> None:
    """The sum is rounded to 32 bits first, also for a result of 16."""
    words = [state["v"][..., at].astype("u8") for at in (2, 4, 6)]
    a, b, c = (
        F32.decode(each) if part == "f32" else F16.decode(each >> 16 * (part == "hi"))
        for each, part in zip(words, sources, strict=True)
    )
    total = F32.decode(F32.encode(fma(-a, abs(b), c)))
    total = np.clip(np.nan_to_num(total), 0, 1) + 0 if clamps else total
    _put(F32 if result == "f32" else F16, int(result == "hi"), total, state, actual)


def _quotient(kind: Kind, state: Array, actual: Array) -> None:
    a, b = (kind.decode(state["v"].view("u8")[..., at]) for at in (1, 2))
    _put(kind, 0, a / b, state, actual)


def _division(bits: int, bench: Bench) -> Case:
    """The emulator gives the steps no meaning of their own, so they are tested together."""
    kind = Kind(f"f{bits}")
    q, a, b, x, y = (f"v[{at}:{at + (bits == 64)}]" for at in (0, 2, 4, 24, 26))
    if bits == 16:
        q, a, b, x = (f"v{at}{'' if bench.is_cdna else '.l'}" for at in (0, 2, 4, 24))
    mask = "s[24:25]" if bench.wave == 64 else "s24"
    steps = [
        f"v_div_scale_f{bits} {x}, {mask}, {b}, {b}, {a}",
        f"v_div_fmas_f{bits} {y}, {x}, {a}, {b}",
    ]
    text = "; ".join([*steps * (bits > 16), f"v_div_fixup_f{bits} {q}, {x}, {b}, {a}"])
    return Case(text, partial(_quotient, kind), partial(_fill, [kind, kind]))


def _widen_pair(number: Float, word: int, state: Array, actual: Array) -> None:
    for at in (0, 1):
        values = number.decode(state["v"].view("u1")[..., 8 + 2 * word + at])
        _put(F32, at, values, state, actual)


def _widen_byte(number: Float, byte: int, state: Array, actual: Array) -> None:
    _put(F32, 0, number.decode(state["v"].view("u1")[..., 8 + byte]), state, actual)


def _some_turns(state: Array, random: Random) -> None:
    state["v"].view("f4")[..., 2] = random.uniform(-9, 9, state["v"].shape[:2])


def _of_turns(function: np.ufunc, state: Array, actual: Array) -> None:
    _put(F32, 0, function(2 * np.pi * state["v"].view("f4")[..., 2].astype("f8")), state, actual)


def _floats(bench: Bench) -> Iterator[Case]:
    names = {"f32": "v_fma_mix_f32", "lo": "v_fma_mixlo_f16", "hi": "v_fma_mixhi_f16"}
    choices = [("f32", "f32", "f32"), ("lo", "hi", "f32"), ("hi", "f32", "lo"), ("lo", "lo", "hi")]
    for (result, name), sources in itertools.product(names.items(), choices):
        high = ",".join(str(int(each == "hi")) for each in sources)
        narrow = ",".join(str(int(each != "f32")) for each in sources)
        kinds = [F32 if each == "f32" else Kind("2f16") for each in sources]
        text = f"{name} v0, -v2, |v4|, v6 op_sel:[{high}] op_sel_hi:[{narrow}]"
        for clamps in (False, True):
            effect = partial(_mixed, result, sources, clamps)
            yield Case(text + " clamp" * clamps, effect, partial(_fill, kinds))
    for function in (np.sin, np.cos):
        yield Case(f"v_{function.__name__}_f32 v0, v2", partial(_of_turns, function), _some_turns)
    yield from (_division(bits, bench) for bits in (16, 32, 64))
    for name, number in SMALL_FLOATS.items() if bench.is_rdna4 else ():
        for word, encoding in itertools.product((0, 1), ("e32", "e64")):
            text = f"v_cvt_pk_f32_{name}_{encoding} v[0:1], v2.{'lh'[word]}"
            yield Case(text, partial(_widen_pair, number, word))
        for byte in range(4):
            text = f"v_cvt_f32_{name}_e64 v0, v2 byte_sel:{byte}"
            yield Case(text, partial(_widen_byte, number, byte))


def cases(bench: Bench) -> Iterator[Case]:
    yield from (*_exchanges(bench), *_moves(), *_floats(bench))
