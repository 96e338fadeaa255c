"""The kernels of the corpus, beside upstream's compiler."""

import json
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from statistics import geometric_mean
from typing import NamedTuple

from hsaco_emu import EmulatorError

from .. import corpus
from ..devices import Kernel
from ..experiment import Unusable, design
from ..program import Program
from ..tools import ToolError
from .builds import Build, build_ours, build_peer
from .code import disassemble
from .tables import figure, print_table, side_by_side

Measure = Callable[[Build], float]


class Row(NamedTuple):
    name: str
    ours: Build
    peer: Build


def _accesses(kind: str) -> Measure:
    return lambda build: sum(build.code.memory[kind].values())


def _executed(kind: str) -> Measure:
    return lambda build: (build.executed or {}).get(kind, 0)


#: The heading of each column, and what it is called in the summary.
STATIC: dict[tuple[str, str], Measure] = {
    ("instr", "Static instructions"): lambda build: build.code.instructions,
    ("bytes", "Code bytes"): lambda build: build.code.bytes,
    ("vgpr", "VGPRs"): lambda build: build.code.vgprs,
    ("sgpr", "SGPRs"): lambda build: build.code.sgprs,
    ("spill", "Spilled registers"): lambda build: build.code.spills,
    ("lds", "LDS bytes"): lambda build: build.code.lds,
    ("waves", "Modeled waves"): lambda build: build.code.waves,
    ("wait0", "Full waits in loops"): lambda build: build.code.loop_waits,
    ("copy", "Register copies in loops"): lambda build: build.code.loop_copies,
    ("overlap", "Matrix instructions in loops with a load in flight"): lambda build: (
        build.code.overlapped
    ),
    ("vmem", "Global memory instructions"): _accesses("global"),
    ("smem", "Scalar loads"): _accesses("scalar_memory"),
    ("ds", "LDS loads and stores"): _accesses("lds"),
}
EXECUTED: dict[tuple[str, str], Measure] = {
    ("executed", "Executed instructions, without waits and delays"): lambda build: build.work,
    ("waits", "Executed waits"): _executed("wait"),
    ("delays", "Executed delays and hints"): _executed("delay"),
}
TIMED: dict[tuple[str, str], Measure] = {("ms", "Warm compile, ms"): lambda build: build.warm}


def _execute(program: Program, row: Row, target: str) -> None:
    """Counts only a run that gives the right result."""
    try:
        experiment = design(program, Kernel(row.peer.hsaco), target)
    except Unusable:
        return
    values = experiment.inputs.fresh()
    statistics = Kernel(row.ours.hsaco).launch(experiment.grid, *values)
    if (difference := experiment.compare(values)).error > experiment.tolerance:
        raise EmulatorError(f"wrong result: {difference.description}")
    row.ours.executed, row.peer.executed = statistics.by_kind, experiment.statistics.by_kind


def _widths(builds: list[Build], kind: str) -> str:
    widths = sum((Counter(build.code.memory[kind]) for build in builds), Counter[int]())
    return " ".join(f"{count}x{bits}" for bits, count in sorted(widths.items())) or "-"


def _print_kernels(rows: list[Row], columns: dict[tuple[str, str], Measure]) -> None:
    print("Each cell is ours/upstream's.\n")
    print_table(
        ["kernel", *(heading for heading, _ in columns)],
        [
            [name, *(side_by_side(of(ours), of(peer)) for of in columns.values())]
            for name, ours, peer in rows
        ],
    )


def _print_details(rows: list[Row]) -> None:
    kinds = ("global", "lds")
    stages = [
        (side, stage) for side in (1, 2) for stage in (rows[0].ours, rows[0].peer)[side - 1].stages
    ]
    owners = ("", "", "upstream's ")
    print("Memory instructions as count x bits, and the milliseconds of each stage.\n")
    print_table(
        [
            "kernel",
            *(f"{owner}{kind}" for kind in kinds for owner in owners[1:]),
            *(f"{owners[side]}{stage}" for side, stage in stages),
        ],
        [
            [
                name,
                *(_widths([build], kind) for kind in kinds for build in builds),
                *(f"{builds[side - 1].stages.get(stage, 0):.2f}" for side, stage in stages),
            ]
            for name, *builds in rows
        ],
    )


def _summary(title: str, rows: list[Row], of: Measure) -> list[str]:
    ours, peer = sum(of(row.ours) for row in rows), sum(of(row.peer) for row in rows)
    ratios = [of(row.ours) / of(row.peer) for row in rows if of(row.ours) and of(row.peer)]
    spread = [geometric_mean(ratios), min(ratios), max(ratios)] if ratios else []
    shown = [f"{each:.2f}" for each in spread] or ["-"] * 3
    return [title, figure(ours), figure(peer), f"{ours / peer:.2f}" if peer else "-", *shown]


def _print_some(title: str, kernels: list[str], rows: list[Row]) -> None:
    print(f"- {title}: {len(kernels)} of {len(rows)}. {', '.join(kernels[:8])}".rstrip())


def _print_worst(title: str, rows: list[Row], of: Measure, limit: float) -> None:
    ratios = sorted(((of(row.ours) / of(row.peer), row.name) for row in rows), reverse=True)
    above = [f"`{name}` {ratio:.2f}" for ratio, name in ratios if ratio > limit]
    _print_some(f"{title} above {limit} times upstream's", above, rows)


def _print_summary(rows: list[Row], columns: dict[tuple[str, str], Measure]) -> None:
    ran = [row for row in rows if row.ours.executed]
    print_table(
        [f"{len(rows)} kernels", "ours", "upstream", "ratio", "geomean", "least", "most"],
        [_summary(key[1], ran if key in EXECUTED else rows, of) for key, of in columns.items()],
    )
    spilling = [f"`{row.name}`" for row in rows if row.ours.code.spills]
    _print_some("Kernels that spill", spilling, rows)
    fewer = [
        f"`{n}` {a.code.waves}/{b.code.waves}" for n, a, b in rows if a.code.waves < b.code.waves
    ]
    _print_some("Fewer modeled waves than upstream's", fewer, rows)
    _print_worst("Static instructions", rows, lambda build: build.code.instructions, 1.2)
    if ran:
        _print_worst("Executed instructions", ran, lambda build: build.work, 1.15)
    sides = {"Our": [row.ours for row in rows], "Upstream's": [row.peer for row in rows]}
    for owner, builds in sides.items():
        widths = f"global {_widths(builds, 'global')}; LDS {_widths(builds, 'lds')}"
        print(f"- {owner} accesses, count x bits: {widths}.")
    if rows[0].ours.stages:
        for owner, builds in sides.items():
            times = (
                f"{stage} {sum(b.stages.get(stage, 0) for b in builds):.0f}"
                for stage in builds[0].stages
            )
            print(f"- {owner} stages, ms: {', '.join(times)}.")
        ratio = sum(row.ours.before_llvm for row in rows) / sum(row.peer.warm for row in rows)
        print(f"- Our stages before LLVM take {ratio:.2f} times upstream's whole compile.")


def _save(rows: list[Row], options: Namespace) -> None:
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
        for name, *builds in rows:
            for side, build in zip(("ours", "peer"), builds, strict=True):
                (options.keep / f"{name}.{side}.s").write_text(disassemble(build.hsaco))
    if options.json:
        records = {
            name: {
                side: asdict(build) | {"hsaco": len(build.hsaco)}
                for side, build in (("ours", ours), ("peer", peer))
            }
            for name, ours, peer in rows
        }
        options.json.write_text(json.dumps(records, indent=1))


def measure(options: Namespace) -> bool:
    """Tells whether we compiled, and ran correctly, every kernel that upstream compiles."""
    rows, failures = [], 0
    for name, program in corpus.kernels(options.only, options.kernels).items():
        try:
            peer = build_peer(program, options.target, options.repeat)
        except ToolError:
            continue
        try:
            rows.append(
                Row(name, build_ours(program, options.target, options.repeat, *options.flag), peer)
            )
            if options.execute:
                _execute(program, rows[-1], options.target)
        except (ToolError, EmulatorError) as error:
            print(f"FAILED {name}: {str(error).splitlines()[0][:300]}", file=sys.stderr, flush=True)
            failures += 1
    if rows:
        columns = STATIC | (EXECUTED if options.execute else {}) | (TIMED if options.repeat else {})
        if not options.summary:
            _print_kernels(rows, columns)
        if options.details:
            _print_details(rows)
        _print_summary(rows, columns)
        _save(rows, options)
    return bool(rows) and not failures
