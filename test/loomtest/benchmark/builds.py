"""Compiles a Loom program with either compiler, and keeps the warm time of each stage."""

import json
from dataclasses import dataclass, replace

from ..program import Program
from ..tools import compile_ours, run_peer, scratch_folder
from .code import Code, inspect


@dataclass
class Build:
    hsaco: bytes
    code: Code
    #: Median CPU milliseconds by stage, in their order.
    stages: dict[str, float]
    #: Instructions on the emulator by kind, once it has run.
    executed: dict[str, int] | None = None

    @property
    def warm(self) -> float:
        """What a process that has parsed its sources pays for each kernel."""
        return sum(time for stage, time in self.stages.items() if stage != "parse")

    @property
    def before_llvm(self) -> float:
        return self.warm - sum(self.stages.get(stage, 0) for stage in LLVM_STAGES)

    @property
    def work(self) -> int:
        """Executed instructions, without waits and delays."""
        kinds = self.executed or {}
        return sum(count for kind, count in kinds.items() if kind not in ("wait", "delay"))


#: Everything else counts as ours, the translation to LLVM IR included.
LLVM_STAGES = ("optimize", "codegen", "link-object")


def _stages(timings: dict[str, float]) -> dict[str, float]:
    return {
        key.removesuffix("_ms"): time
        for key, time in timings.items()
        if key.endswith("_ms") and not key.startswith(("warm", "total"))
    }


def build_ours(program: Program, target: str, repeat: int, *flags: str) -> Build:
    with scratch_folder() as folder:
        file = folder / "timings.json"
        timing = [f"--repeat={repeat}", f"--timings={file}"] if repeat else []
        hsaco = compile_ours(program, target, *timing, *flags)
        return Build(hsaco, inspect(hsaco), _stages(json.loads(file.read_text())) if repeat else {})


def build_peer(program: Program, target: str, repeat: int) -> Build:
    with scratch_folder() as folder:
        file = folder / "report.json"
        hsaco, timings = run_peer(
            "compile", program, target, f"--repeat={repeat or 1}", f"--report={file}"
        )
        # Upstream's metadata has no spill counts.
        spills = json.loads(file.read_text())["allocation"]["materialized_spill_store_count"]
    code = replace(inspect(hsaco), spills=spills)
    return Build(hsaco, code, _stages(json.loads(timings)) if repeat else {})
