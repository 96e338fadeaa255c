"""Compiles many trials in one process, runs them on a device, and judges each."""

import json
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

import numpy as np

import hsaco_emu

from .. import portable, ptx
from ..devices import MOST_SHARED_BYTES, Array
from ..tools import ToolError, execute, scratch_folder, tool
from .cases import result_file, saving_case
from .trial import Buffer, Scalar, Trial

#: The size of a subgroup on each device.
DEVICES = {"cpu": 32, "gfx1151": 32, "gfx1201": 32, "gfx942": 64, "ptx": 32}
#: `cpu` with fewer instructions, which LLVM selects by other rules.
OLDER_CPUS = {"cpu:x86-64": 32, "cpu:x86-64-v3": 32}
#: With those that run only on request.
ALL_DEVICES = DEVICES | OLDER_CPUS | {"gfx1151:wave64": 64, "gfx1201:wave64": 64, "ptx:sm_90": 32}
ALL_DEVICES |= dict.fromkeys(portable.DEVICES, 32)
PTX_TARGETS = {"ptx": "nvptx:sm_80", "ptx:sm_90": "nvptx:sm_90"}
#: For one case that `loom-test` runs.
MOST_SECONDS = 20


class Verdict(Enum):
    RIGHT = "right"
    #: A wrong element, or a fault of the kernel, such as a stray access.
    WRONG = "wrong"
    REFUSED = "refused"
    #: The compiler panicked, died or hung.
    CRASHED = "crashed"
    NOT_MODELLED = "not modelled"
    #: Its arguments are more, or wider, than Vulkan's ABI can pass. That is no failure.
    UNFIT = "unfit"


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    message: str = ""
    #: The positions of the wrong elements, by their buffer's index in `Trial.buffers()`.
    wrong: Mapping[int, Array] = field(default_factory=dict)

    def is_like(self, other: "Outcome") -> bool:
        """Whether both may have one cause."""
        if self.verdict != other.verdict or bool(self.wrong) != bool(other.wrong):
            return False
        return bool(self.wrong) or _gist(self.message) == _gist(other.message)


#: Runs the kernel of a trial on these arrays, one for each of its buffers.
Launcher = Callable[[Trial, Mapping[Buffer, Array]], None]


def _gist(message: str) -> str:
    """The first error, without its place, names and numbers."""
    lines = message.splitlines() or [""]
    line = next((each for each in lines if "error" in each), lines[0])
    return re.sub(r"\S*[\d%@/]\S*", "", line)


def _judge(trial: Trial, results: Sequence[Array]) -> Outcome:
    wrong, notes = {}, []
    for number, (buffer, result) in enumerate(zip(trial.buffers(), results, strict=True)):
        places = buffer.wrong(result)
        if places.size:
            wrong[number], first = places, places[0]
            notes.append(
                f"buffer {number} has {places.size} wrong elements; [{first}] is "
                f"{buffer.codes(result)[first]:#x} and must be {buffer.wanted()[first]:#x}"
            )
    return Outcome(Verdict.WRONG if wrong else Verdict.RIGHT, "\n".join(notes), wrong)


def _sources(trials: Sequence[Trial], loom: Sequence[str], folder: Path) -> list[Path]:
    texts = {"trials.loom": "\n".join(loom), "trials.cpp": "\n".join(it.cxx for it in trials)}
    files = [folder / name for name, text in texts.items() if text.strip()]
    for file in files:
        file.write_text(texts[file.name])
    return files


def _compile(trials: Sequence[Trial], target: str) -> bytes:
    with scratch_folder() as folder:
        files, output = _sources(trials, [each.loom for each in trials], folder), folder / "code"
        roots = [f"--root={each.name}" for each in trials]
        execute(tool("loom-compile"), *files, *roots, f"--target={target}", f"--output={output}")
        return output.read_bytes()


def _grid(trial: Trial) -> hsaco_emu.Triple:
    return (trial.grid, 1, 1) if isinstance(trial.grid, int) else trial.grid


def _emulator(hsaco: bytes) -> Launcher:
    code = hsaco_emu.CodeObject(hsaco)

    def launch(trial: Trial, memory: Mapping[Buffer, Array]) -> None:
        kernel = code.kernel(trial.name)
        arguments: list[hsaco_emu.Argument] = [
            hsaco_emu.Pointer(memory[each])
            if isinstance(each, Buffer)
            else each.bits().to_bytes(8, "little")[: slot[".size"]]
            for each, slot in zip(trial.arguments, kernel.explicit_arguments, strict=True)
        ]
        x, y, z = kernel.metadata[".reqd_workgroup_size"]
        hsaco_emu.run(code, trial.name, hsaco_emu.Launch(_grid(trial), (x, y, z)), arguments)

    return launch


def _ptx_model(module: str) -> Launcher:
    # The parser reads all the text that it is given, so it gets only one of the entries.
    pattern = re.compile(r"^\.visible \.entry ([\w$]+)\(.*?^\}", re.S | re.M)
    entries = {each[1]: each[0] for each in pattern.finditer(module)}
    shared = re.sub(r"//.*", "", pattern.sub("", module))

    def launch(trial: Trial, memory: Mapping[Buffer, Array]) -> None:
        entry = ptx.parse(shared + entries[trial.name], trial.name)
        arguments: list[ptx.Argument] = [
            ptx.Pointer(memory[each])
            if isinstance(each, Buffer)
            else each.bits().to_bytes(8, "little")[:size]
            for each, (size, _) in zip(trial.arguments, entry.parameters.values(), strict=True)
        ]
        x, y, z = entry.size or ()
        ptx.launch(entry, _grid(trial), (x, y, z), arguments, dynamic=MOST_SHARED_BYTES)

    return launch


def _launched(trial: Trial, launch: Launcher) -> Outcome:
    memory = {each: each.codes(each.initial).copy() for each in trial.buffers()}
    try:
        launch(trial, memory)
    except (hsaco_emu.Fault, ptx.Fault) as fault:
        return Outcome(Verdict.WRONG, str(fault))
    # The model of PTX looks instructions and types up in tables.
    except (hsaco_emu.Unsupported, NotImplementedError, KeyError) as gap:
        return Outcome(Verdict.NOT_MODELLED, repr(gap))
    return _judge(trial, list(memory.values()))


def _failure(message: str, status: int = 1) -> Outcome:
    has_crashed = status != 1 or re.search(r"panicked|internal error|LLVM ERROR", message)
    return Outcome(Verdict.CRASHED if has_crashed else Verdict.REFUSED, message)


def _is_unfit(trial: Trial, message: str) -> bool:
    indices = [it.value for it in trial.arguments if isinstance(it, Scalar) and it.type == "index"]
    is_wide = any(f"{it} is outside" in message for it in indices if not -(2**31) <= it < 2**31)
    return is_wide or "`maxPushConstantsSize` leaves" in message


def _as_cases(trials: Sequence[Trial], device: str) -> Iterator[Outcome]:
    with scratch_folder() as folder:
        files = _sources(trials, [saving_case(each, folder) for each in trials], folder)
        report = folder / "report.json"
        flags = ["--threads=1", f"--timeout={MOST_SECONDS}", f"--file-output-root={folder}"]
        flags += [f"--target={device}"] * (device in OLDER_CPUS)
        flags += [f"--output={report}", "--quiet"]
        try:
            if device in portable.DEVICES:
                portable.run_tool(device, "loom-test", *files, *flags)
            else:
                execute(tool("loom-test"), *files, *flags)
        except ToolError as error:
            if not report.exists() or portable.OBJECTION in error.stderr:
                raise
        samples = json.loads(report.read_text())["samples"]
        by_name = {each["case"].lstrip("@"): each for each in samples}
        for trial in trials:
            issues = by_name[f"{trial.name}_case"].get("issues")
            if issues:
                message = issues[0].get("text") or issues[0]["detail"]
                is_fault = issues[0]["code"] in ("fault", "timeout")
                if device.startswith("vulkan") and _is_unfit(trial, message):
                    yield Outcome(Verdict.UNFIT, message)
                else:
                    yield Outcome(Verdict.WRONG, message) if is_fault else _failure(message)
            else:
                names = (result_file(trial, number) for number in range(len(trial.buffers())))
                yield _judge(trial, [np.load(folder / name) for name in names])


def _together(trials: Sequence[Trial], device: str) -> list[Outcome]:
    if device == "cpu" or device in OLDER_CPUS or device in portable.DEVICES:
        return list(_as_cases(trials, device))
    if device in PTX_TARGETS:
        launch = _ptx_model(_compile(trials, PTX_TARGETS[device]).decode())
    else:
        launch = _emulator(_compile(trials, f"amdgpu:{device}"))
    return [_launched(each, launch) for each in trials]


def outcomes(trials: Sequence[Trial], device: str) -> list[Outcome]:
    """One for each trial. If the compiler fails, halving finds the trials that are to blame."""
    try:
        return _together(trials, device)
    except ToolError as error:
        failure = _failure(error.stderr or str(error), error.status)
    except subprocess.TimeoutExpired as error:
        failure = Outcome(Verdict.CRASHED, f"still running after {error.timeout} s")
    if len(trials) == 1:
        return [failure]
    half = len(trials) // 2
    return outcomes(trials[:half], device) + outcomes(trials[half:], device)
