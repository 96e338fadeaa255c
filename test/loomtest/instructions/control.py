"""Branches, indexed registers, and the instructions that only order or delay others."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..devices import Array
from ..numbers import Random
from .bench import Bench, Case, active

WITHOUT_EFFECT = [
    *("s_nop 1", "v_nop", "s_sleep 1", "s_setprio 1", "s_clause 1", "s_denorm_mode 15"),
    *("s_waitcnt 0", "s_waitcnt_vscnt null, 0", "s_waitcnt_depctr 0", "s_wait_alu 0"),
    *(f"s_wait_{name}cnt 0" for name in ("load", "store", "km", "ds", "exp", "bvh", "sample")),
    *("s_wait_loadcnt_dscnt 0", "s_wait_storecnt_dscnt 0"),
    *("s_delay_alu 1", "s_set_inst_prefetch_distance 1", "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)"),
    *("s_barrier", "s_barrier_signal -1", "s_barrier_wait -1"),
    *("buffer_gl0_inv", "buffer_gl1_inv", "buffer_inv", "buffer_wbl2", "global_inv", "global_wb"),
]


def _skipping(is_taken: Callable[[Array], Array], state: Array, _: Array) -> None:
    state["s"][~is_taken(state), 0] = 7


def _sometimes_empty(state: Array, _: Random) -> None:
    """In a wave of 32, the high half of VCC does not count."""
    state["exec"][::2] = 0
    state["vcc"][::3] &= (1 << 64) - (1 << state["v"].shape[1])


def _branches(wave: int) -> Iterator[Case]:
    conditions: dict[str, Callable[[Array], Array]] = {
        "branch": lambda state: np.ones(state.size, bool),
        "cbranch_scc0": lambda state: state["scc"] == 0,
        "cbranch_scc1": lambda state: state["scc"] == 1,
        "cbranch_execz": lambda state: state["exec"] == 0,
        "cbranch_execnz": lambda state: state["exec"] != 0,
        "cbranch_vccz": lambda state: state["vcc"] << 64 - wave == 0,
        "cbranch_vccnz": lambda state: state["vcc"] << 64 - wave != 0,
    }
    for name, is_taken in conditions.items():
        text = f"s_{name} 1; s_mov_b32 s8, 7"
        yield Case(text, partial(_skipping, is_taken), _sometimes_empty, waves=12)
    yield Case("s_branch 2; s_mov_b32 s8, 7; s_branch 1; s_branch -3", partial(_setting, 0, 7))
    # The sum makes no carry, and leads over the first move.
    jump = "s_getpc_b64 s[24:25]; s_add_u32 s24, s24, 12; s_setpc_b64 s[24:25]; s_mov_b32 s9, 1"
    yield Case(f"{jump}; s_cmp_eq_u32 0, 0", lambda state, _: state["scc"].fill(1))
    # The callee is the move, and it returns to the branch that leads over it.
    call = "s_getpc_b64 s[24:25]; s_add_u32 s24, s24, 12; s_swappc_b64 s[26:27], s[24:25]"
    callee = "s_mov_b32 s8, 7; s_setpc_b64 s[26:27]"
    text = f"s_cselect_b32 s28, 1, 0; {call}; s_branch 2; {callee}; s_cmp_lg_u32 s28, 0"
    yield Case(text, partial(_setting, 0, 7))


def _setting(register: int, value: int, state: Array, _: Array) -> None:
    state["s"][:, register] = value


def _copying(file: str, to: int, source: int, count: int, state: Array, _: Array) -> None:
    where = active(state) if file == "v" else slice(None)
    state[file][where, to : to + count] = state[file][where, source : source + count]


def _indexed() -> Iterator[Case]:
    for text, file, to, source, count in [
        ("v_movrels_b32 v0, v2", "v", 0, 6, 1),
        ("v_movreld_b32 v1, v2", "v", 5, 2, 1),
        ("s_movrels_b32 s8, s10", "s", 0, 6, 1),
        ("s_movreld_b32 s9, s10", "s", 5, 2, 1),
        ("s_movrels_b64 s[8:9], s[10:11]", "s", 0, 6, 2),
        ("s_movreld_b64 s[12:13], s[10:11]", "s", 8, 2, 2),
    ]:
        yield Case(f"s_mov_b32 m0, 4; {text}", partial(_copying, file, to, source, count))
    for mode, to, source in [("SRC0", 1, 6), ("DST", 5, 2)]:
        text = f"s_set_gpr_idx_on 4, gpr_idx({mode}); v_mov_b32 v1, v2; s_set_gpr_idx_off"
        yield Case(text, partial(_copying, "v", to, source, 1))
    text = "v_accvgpr_write_b32 a1, v2; v_accvgpr_mov_b32 a2, a1; v_accvgpr_read_b32 v0, a2"
    yield Case(text, partial(_copying, "v", 0, 2, 1))


def cases(bench: Bench) -> Iterator[Case]:
    yield from (Case(text, lambda state, _: None) for text in WITHOUT_EFFECT)
    yield from (*_branches(bench.wave), *_indexed())
