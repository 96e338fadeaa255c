"""Counts of the instructions that a launch executed."""

import re
from collections import Counter
from dataclasses import dataclass

#: An instruction is of the first kind whose pattern matches the start of its name.
KINDS = {
    "wait": "s_wait(?!_alu|cnt_depctr)",
    "delay": "s_delay_alu|s_wait|[sv]_nop|s_clause",
    "barrier": "s_barrier",
    "branch": "s_c?branch|s_(set|swap)pc|s_endpgm",
    "scalar_memory": "s_(buffer_)?load",
    "scalar": "s_",
    "matrix": "v_(wmma|mfma)",
    "vector": "v_",
    "lds": "ds_",
    "scratch": "scratch_",
    "global": "",
}


def kind_of(mnemonic: str) -> str:
    return next(kind for kind, pattern in KINDS.items() if re.match(pattern, mnemonic))


@dataclass(frozen=True)
class Statistics:
    """Executions by one wave each. A dual-issue pair counts once, as `first+second`."""

    by_mnemonic: Counter[str]
    #: How many instructions of the code object ran at least once.
    reached: int
    #: Their names and encodings, as `Instruction.forms` gives them.
    forms: frozenset[str]

    @property
    def by_kind(self) -> dict[str, int]:
        counts = dict.fromkeys(KINDS, 0)
        for mnemonic, count in self.by_mnemonic.items():
            counts[kind_of(mnemonic)] += count
        return counts

    @property
    def total(self) -> int:
        return self.by_mnemonic.total()

    @property
    def work(self) -> int:
        """All instructions but waits and delays."""
        kinds = self.by_kind
        return self.total - kinds["wait"] - kinds["delay"]
