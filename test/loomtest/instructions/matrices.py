"""Products of 16 by 16 tiles. A lane's factors start its slots, and its sums start at v0."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..devices import Array
from ..formats import to_bf16
from ..numbers import Random
from .bench import Bench, Case

LOADS = (
    "global_load_dwordx4 v[24:27], v17, s[6:7];"
    "global_load_dwordx4 v[28:31], v17, s[6:7] offset:16;"
    "ds_read_b128 v[32:35], v17; ds_read_b128 v[36:39], v17 offset:16"
)


def _bytes(values: Array, type: str) -> Array:
    if type == "iu4":
        return np.asarray(values[..., ::2] & 15 | values[..., 1::2] << 4).astype("u1")
    held = {"f16": "f2", "f32": "f4", "i32": "i4"}.get(type, "i1")
    codes = to_bf16(values.astype("f4")) if type == "bf16" else values.astype(held)
    return np.ascontiguousarray(codes).view("u1")


@dataclass
class Product:
    bench: Bench
    result: str
    depth: int
    factor: str

    def __post_init__(self) -> None:
        wave = self.bench.wave
        group, self.line = np.divmod(np.arange(wave)[:, None], 16)
        own, share = np.arange(256 // wave), 16 * self.depth // wave
        self.is_spread = not (self.bench.is_cdna or self.bench.is_rdna4)
        if self.is_spread:
            self.depths, self.rows = np.arange(self.depth) + 0 * group, own * wave // 16 + group
        else:
            order = group if self.bench.is_cdna or wave == 32 else np.array([0, 2, 1, 3])[group]
            self.depths, self.rows = group * share + np.arange(share), order * own.size + own

    def _put_sums(self, state: Array, sums: Array) -> None:
        data = _bytes(sums[:, self.rows, self.line], self.result)
        if self.is_spread and self.result.endswith("16"):
            state["v"].view("u2")[..., : data.shape[-1] : 2] = data.view("u2")
        else:
            state["v"].view("u1")[..., : data.shape[-1]] = data

    def prepare(self, state: Array, random: Random) -> None:
        """Every sum is exact in every type. The first factor is signed, and the second is not."""
        a = random.integers(-2, 3, (state.size, 16, self.depth))
        b = random.integers(0, {"iu8": 256, "iu4": 16}.get(self.factor, 4), a.shape)
        c = random.integers(-30, 30, (state.size, 16, 16))
        for space, matrix in [("global", a), ("lds", b)]:
            data = _bytes(matrix[:, self.line, self.depths], self.factor)
            state[space][..., : data.shape[-1]] = data
        state["exec"] = (1 << self.bench.wave) - 1
        self._put_sums(state, c)
        self.expected = c + a @ b.transpose(0, 2, 1)

    def case(self) -> Case:
        factors = self.depths.shape[1] * int(self.factor.lstrip("bfiu")) // 32
        sums = self.rows.shape[1] // (1 if self.is_spread or self.result.endswith("32") else 2)
        a, b, c = (f"v[{at}:{at + n - 1}]" for at, n in [(24, factors), (32, factors), (0, sums)])
        unit = "mfma" if self.bench.is_cdna else "wmma"
        name = f"v_{unit}_{self.result}_16x16x{self.depth}_{self.factor}"
        signs = "neg_lo:[1,0,0]" * self.factor.startswith("iu")
        return Case(
            f"{LOADS}; {name} {c}, {a}, {b}, {c} {signs}",
            lambda state, _: self._put_sums(state, self.expected),
            self.prepare,
        )


def cases(bench: Bench) -> Iterator[Case]:
    for result, depth, factor in [
        *(("f32", 16, "f16"), ("f32", 16, "bf16"), ("f16", 16, "f16"), ("bf16", 16, "bf16")),
        *(("i32", 16, "iu8"), ("i32", 16, "iu4"), ("i32", 32, "iu4"), ("i32", 32, "i8")),
    ]:
        yield Product(bench, result, depth, factor).case()
