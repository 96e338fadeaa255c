"""Spells a row in each encoding, with random registers, halves, modifiers and constants."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..devices import Array
from ..numbers import Random
from .bench import FIRST_SCALAR, Bench, Case, active, lane_bits, mask_of
from .values import Kind, Row

#: The values for which one case runs.
SAMPLES, SCALAR_SAMPLES = 256, 48
#: The lowest bit and the width of each SDWA selector.
PARTS = {f"BYTE_{at}": (8 * at, 8) for at in range(4)} | {
    "WORD_0": (0, 16),
    "WORD_1": (16, 16),
    "DWORD": (0, 32),
}
#: Where lane `i` reads its first source.
ROUTES = {
    "quad_perm:[1,2,3,0] bound_ctrl:1": lambda i: i & ~3 | i + 1 & 3,
    "dpp8:[3,4,5,6,7,0,1,2]": lambda i: i & ~7 | i + 3 & 7,
}


@dataclass(frozen=True)
class Operand:
    kind: Kind
    #: `v`, `s`, `constant`, or one of the state's `vcc`, `exec` and `scc`.
    file: str
    #: Of the register, or the constant's bits.
    number: int
    #: Empty if it is implied.
    text: str
    #: The bits that it takes of a 32-bit register. A result keeps the others unless it `clears`.
    low: int = 0
    width: int = 64
    clears: bool = False
    #: What modifiers do to the bits of a source.
    steps: tuple[Callable[[Array], Array], ...] = ()

    def _words(self, state: Array, wave: int) -> Array:
        """The registers, by wave and lane."""
        size = wave if self.kind.name == "mask" else self.kind.bits
        if self.file not in ("v", "s"):
            return state[self.file][:, None, None].view("u4")[..., : (size + 31) // 32]
        registers = state["v"] if self.file == "v" else state["s"][:, None]
        first = self.number - FIRST_SCALAR * (self.file == "s")
        return registers[..., first : first + (size + 31) // 32]

    def read(self, state: Array, wave: int) -> Array:
        if self.file == "constant":
            codes = np.full((1, 1), self.number, np.uint64)
        else:
            words = self._words(state, wave).astype("u8")
            codes = words[..., 0] | words[..., 1:].sum(axis=-1) << 32
        if self.kind.name == "mask":
            return lane_bits(codes[:, 0], wave).astype("u8")
        codes = np.broadcast_to(codes >> self.low & (1 << self.width) - 1, (state.size, wave))
        for step in self.steps:
            codes = step(codes)
        return codes & (1 << self.kind.bits) - 1

    def write(self, state: Array, codes: Array, lanes: Array) -> None:
        words, width = self._words(state, codes.shape[1]), min(self.width, self.kind.bits)
        if self.kind.name == "mask":
            codes = mask_of(codes & lanes)[:, None]
        elif width < 32:
            field = (1 << width) - 1 << self.low
            others = 0 if self.clears else words[..., 0] & 0xFFFFFFFF - field
            codes = others | codes << self.low & field
        new = np.stack([codes, codes >> 32], axis=-1)[:, : words.shape[1], : words.shape[2]]
        words[...] = np.where(lanes[..., None] if self.file == "v" else True, new, words)

    def then(self, step: Callable[[Array], Array], text: str = "{}") -> "Operand":
        return replace(self, steps=(*self.steps, step), text=text.format(self.text))


def _register(kind: Kind, file: str, number: int, bits: int = 0) -> Operand:
    is_pair = (bits or kind.bits) > 32
    text = f"{file}[{number}:{number + 1}]" if is_pair else f"{file}{number}"
    return Operand(kind, file, number, text)


def _constant(kind: Kind, random: Random, is_inline: bool) -> Operand:
    """The assembler decides which bits have an inline constant."""
    real = np.array(random.choice([0.5, -1.0, 2.0, -4.0]) if is_inline else 42.5)
    if kind.is_float:
        bits = int(Kind(kind.element).encode(real[None])[0])
        text = str(real) if kind.bits == 64 else hex(bits)
        return Operand(kind, "constant", bits, text)
    top = 1 << min(kind.bits, 31)
    value = int(random.integers(-16, 65) if is_inline else random.integers(top // 2, top))
    return Operand(kind, "constant", value % (1 << kind.bits), str(value))


@dataclass
class Spelling:
    row: Row
    name: str
    results: list[Operand]
    sources: list[Operand]
    modifiers: list[str] = field(default_factory=list)
    route: Callable[[Array], Array] | None = None
    #: The other half of a dual-issue instruction, which moves v0 to v11.
    partner: str = ""

    def _prepare(self, state: Array, random: Random, lanes: int) -> None:
        shape = state.size, lanes
        first = None
        for each in self.sources:
            if each.file in ("v", "s") and each.kind.name != "mask":
                codes = each.kind.sample(random, shape)
                if first and first[0] == each.kind:
                    codes = np.where(random.random(shape) < 1 / 8, first[1], codes)
                first = first or (each.kind, codes)
                each.write(
                    state, codes[:, : lanes if each.file == "v" else 1], np.ones(shape, bool)
                )

    def _effect(self, state: Array, actual: Array, lanes: int) -> None:
        on = active(state) if lanes > 1 else np.ones((state.size, 1), bool)
        codes = [each.read(state, lanes) for each in self.sources]
        if self.route:
            codes[0] = np.where(on, codes[0], 0)[:, self.route(np.arange(lanes))]
        sources = [each.kind.decode(it) for each, it in zip(self.sources, codes, strict=True)]
        if self.partner:
            state["v"][..., 11] = np.where(on, state["v"][..., 0], state["v"][..., 11])
        results = self.row.evaluate(sources, len(self.results))
        for each, values in zip(self.results, results, strict=True):
            if "clamp" in self.modifiers:
                values = np.clip(np.nan_to_num(values.astype(np.longdouble)), 0, 1) + 0
            wanted, found = each.kind.encode(values), each.read(actual, lanes)
            if "med3_f" in self.name:
                # The manual's median does not order the two zeros.
                wanted = np.where((values == 0) & (each.kind.decode(found) == 0), found, wanted)
            each.write(state, each.kind.tolerated(wanted, found, self.row.slack), on)

    def case(self, lanes: int) -> Case:
        operands = ", ".join(each.text for each in self.results + self.sources if each.text)
        words = [self.name, operands, *self.modifiers, self.row.suffix, self.partner]
        return Case(
            " ".join(filter(None, words)),
            lambda state, actual: self._effect(state, actual, lanes),
            lambda state, random: self._prepare(state, random, lanes),
            SAMPLES // lanes if lanes > 1 else SCALAR_SAMPLES,
        )


def _plain(row: Row, bench: Bench, random: Random, encoding: str) -> Spelling:
    """With whole registers or their low halves."""
    file = "s" if row.name.startswith(("s_", "v_s_")) else "v"
    numbers = iter(range(0, 12, 2) if file == "v" else range(FIRST_SCALAR, 20, 2))
    results: list[Operand] = []

    def operand(word: str) -> Operand:
        kind = Kind(word.lstrip("=#").replace("exec", "mask" if file == "v" else f"u{bench.wave}"))
        if word[0] == "=":
            return replace(results[0], kind=kind, text="")
        if word[0] == "#":
            return _constant(kind, random, is_inline=False)
        if word in ("scc", "exec"):
            return Operand(kind, word, 0, "")
        if word == "mask" and ("e64" in encoding or ("sdwa" in encoding and "cmp" in row.name)):
            return _register(kind, "s", 14 if results else 12, bench.wave)
        if word == "mask":
            return Operand(kind, "vcc", 0, "" if encoding == "dual" else bench.vcc)
        found = _register(kind, file, next(numbers))
        if kind.bits == 16 and file == "v" and not bench.is_cdna:
            return replace(found, text=f"{found.text}.l")
        return replace(found, clears=file == "s" or row.name not in KEEPS_HIGH_HALF)

    made, taken = (side.split() for side in row.signature.split("<-"))
    results += [operand(word) for word in made]
    name = row.name.replace("v_", "v_dual_", 1) if encoding == "dual" else row.name + encoding
    return Spelling(row, name, results, [operand(word) for word in taken])


#: On gfx942, the other 16-bit instructions clear the high half of their register.
KEEPS_HIGH_HALF = {
    *("v_fma_f16", "v_mad_u16", "v_mad_i16", "v_div_fixup_f16", "v_add_i16", "v_sub_i16"),
    *(f"v_{name}3_{type}16" for name in ("min", "max", "med") for type in "fiu"),
}


def _with_signs(operand: Operand, random: Random) -> Operand:
    if not operand.kind.is_float or operand.kind.count > 1 or operand.text[:1] not in ("v", "s"):
        return operand
    sign = 1 << operand.kind.bits - 1
    if random.random() < 0.3:
        operand = operand.then(lambda codes: codes & sign - 1, "|{}|")
    return operand.then(lambda codes: codes ^ sign, "-{}") if random.random() < 0.5 else operand


def _choose_halves(it: Spelling, bench: Bench, random: Random) -> None:
    def choose(operand: Operand) -> Operand:
        if operand.kind.bits != 16 or operand.text[:1] != "v" or random.random() < 0.5:
            return operand
        return replace(operand, low=16, text=operand.text.replace(".l", ".h"))

    it.results = [choose(each) for each in it.results]
    # An accumulator is in the result's half.
    it.sources = [
        choose(each) if each.text or each.file != "v" else replace(each, low=it.results[0].low)
        for each in it.sources
    ]
    if bench.is_cdna:
        chosen = ",".join(str(each.low // 16) for each in it.sources + it.results)
        it.modifiers.append(f"op_sel:[{chosen}]")


def _sign_extended(sign: int, codes: Array) -> Array:
    return (codes ^ sign) - sign


def _choose_parts(it: Spelling, random: Random) -> None:
    """The selectors of SDWA."""

    def part(operand: Operand) -> str:
        if operand.kind.is_float:
            return f"WORD_{random.integers(2)}" if operand.kind.bits == 16 else "DWORD"
        return str(random.choice(list(PARTS)))

    if it.results[0].file == "v":
        name, clears = part(it.results[0]), bool(random.integers(2))
        low, width = PARTS[name]
        clears |= width > it.results[0].kind.bits
        it.results[0] = replace(it.results[0], low=low, width=width, clears=clears)
        it.modifiers += [f"dst_sel:{name}", f"dst_unused:UNUSED_{'PAD' if clears else 'PRESERVE'}"]
    for index, each in enumerate(it.sources[:2]):
        name = part(each)
        low, width = PARTS[name]
        each = replace(each, low=low, width=width, clears=False)
        if not each.kind.is_float and "cndmask" not in it.name and random.integers(2):
            each = each.then(partial(_sign_extended, 1 << width - 1), "sext({})")
        it.sources[index] = _with_signs(each, random)
        it.modifiers.append(f"src{index}_sel:{name}")


def _swizzled(operand: Operand, choices: Array) -> Operand:
    kind, halves, flips = operand.kind, choices[:2], choices[2:].astype("u8")
    signs = flips << kind.element_bits - 1
    return operand.then(lambda codes: kind.join(kind.split(codes)[..., halves] ^ signs))


def _choose_pairs(it: Spelling, random: Random) -> None:
    """The selectors and signs of a packed instruction."""
    choices = random.integers(0, 2, (len(it.sources), 4))
    choices[:, 2:] *= it.results[0].kind.is_float
    it.sources = list(map(_swizzled, it.sources, choices))
    for name, column in zip(("op_sel", "op_sel_hi", "neg_lo", "neg_hi"), choices.T, strict=True):
        if column.any() or name == "op_sel_hi":
            it.modifiers.append(f"{name}:[{','.join(map(str, column))}]")


def _with_uniform_source(it: Spelling, random: Random, sort: str) -> Spelling:
    """Replaces a register by a scalar one (`s`), or by an `inline` or `literal` constant."""
    places = [at for at, each in enumerate(it.sources) if each.text and each.file in ("v", "s")]
    if places := [at for at in places if it.sources[at].kind.name != "mask"]:
        index = random.choice(places)
        kind = it.sources[index].kind
        if sort == "s":
            it.sources[index] = _register(kind, "s", 16)
        # For these two, the manuals do not say what the high half of a constant is.
        elif it.row.name != "v_pk_fmac_f16" and kind.name != "2f32":
            it.sources[index] = _constant(kind, random, sort == "inline")
    return it


def vector_cases(row: Row, bench: Bench, random: Random) -> Iterator[list[Case]]:
    """For each encoding, a case and simpler ones in case the assembler refuses its modifiers."""
    if not re.match(row.only, bench.processor):
        return
    if row.name.startswith("v_s_"):
        yield [_plain(row, bench, random, "").case(1)]
        return

    def spell(encoding: str, level: int, sort: str = "") -> Spelling:
        it = _plain(row, bench, random, encoding)
        if sort:
            _with_uniform_source(it, random, sort)
        if encoding == "_sdwa":
            _choose_parts(it, random)
        elif level and row.name.startswith("v_pk_"):
            _choose_pairs(it, random)
        elif level:
            if not bench.is_cdna or (level > 1 and row.name in KEEPS_HIGH_HALF):
                _choose_halves(it, bench, random)
            if encoding == "_e64" and "dot" not in row.name:
                it.sources = [_with_signs(each, random) for each in it.sources]
        if level > 1 and encoding == "_e64" and it.results[0].kind.is_float and random.integers(2):
            it.modifiers.append("clamp")
        return it

    for encoding in ("_e32", "_e64", *["_sdwa"] * bench.is_cdna):
        yield [spell(encoding, level).case(bench.wave) for level in (2, 1, 0)]
    sort = random.choice(["s", "inline", "inline", "literal"])
    yield [spell(*how, sort).case(bench.wave) for how in [("_e64", 1), ("", 0), ("", 0)]]
    yield [spell("_e32", 0, "literal").case(bench.wave)]
    if bench.is_cdna:
        yield [spell("_sdwa", 0, "s").case(bench.wave)]
    for encoding, modifier in itertools.product(("_dpp", "_e64_dpp"), ROUTES):
        it = spell(encoding, 0)
        it.route, it.row = ROUTES[modifier], replace(row, suffix=f"{row.suffix} {modifier}")
        yield [it.case(bench.wave)]
    if bench.wave == 32 and not row.suffix:
        yield [_dual(spell("dual", 0), is_first, bench) for is_first in (True, False)]


def _dual(it: Spelling, is_first: bool, bench: Bench) -> Case:
    """With a move from the instruction's own result register, which must read the old value."""
    it.partner = ":: v_dual_mov_b32 v11, v0"
    case = it.case(bench.wave)
    return case if is_first else replace(case, text=" :: ".join(case.text.split(" :: ")[::-1]))


def scalar_cases(row: Row, bench: Bench, random: Random) -> Iterator[list[Case]]:
    if "exec" in row.signature and not row.name.endswith(str(bench.wave)):
        return
    yield [_plain(row, bench, random, "").case(1)]
    if random.random() < 0.3:
        sort = random.choice(["inline", "literal"])
        yield [_with_uniform_source(_plain(row, bench, random, ""), random, sort).case(1)]
