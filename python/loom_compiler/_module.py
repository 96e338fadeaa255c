"""Sources that link together, and what can be done with them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ._arguments import Argument, Arguments, Scalar, spell
from ._loading import Host, Loaded, Tensor
from ._program import Config, File, Paths, Program, Source, each, options, parameter_flags, setting
from ._tools import call, native
from ._tuning import Ranking, tune


@dataclass(frozen=True, kw_only=True)
class Artifact:
    """The result of a compile."""

    #: The code in the format that was asked for: by default an HSACO, PTX, or an object for `cpu`.
    code: bytes = field(repr=False)
    #: Each kernel's parameters, with their offsets and sizes.
    manifest: dict[str, Any] = field(repr=False)
    #: Registers, spills, waits and the like, if they were asked for.
    report: dict[str, Any] | None = field(repr=False)
    #: For "loom-command", the schedules and the kernels, by the names that the manifest has.
    files: dict[str, bytes] = field(repr=False, default_factory=dict)


def _dense(weights: Tensor) -> Tensor:
    """Weights are only read, so a copy will do."""
    return np.asarray(weights, order="C") if isinstance(weights, np.ndarray) else weights


class Module:
    """A program. A source is Loom text as a `str`, bytecode as `bytes`, the `Path` of a file, or
    a `Builder` with what it has built so far.

    A library offers its exports and its template providers. Each method reads the files anew.
    Threads may share a module.
    """

    def __init__(self, source: Source, *sources: Source, libraries: Iterable[Source] = ()) -> None:
        if isinstance(libraries, str | bytes):
            raise TypeError("libraries is a list of sources")
        self._program = Program.of([source, *sources], libraries)

    def compile(
        self,
        root: str | Sequence[str] = (),
        *,
        target: str | None = None,
        retarget: bool = False,
        config: Config | None = None,
        format: str | None = None,
        report: Literal["summary", "details"] | None = None,
        sanitizer: str | None = None,
        workload: Sequence[Scalar] = (),
    ) -> Artifact:
        """Compiles one root or several, by default every kernel, as `loom-compile` does.

        `target` is such as "gfx1151" or "cpu", and is by default the one that the kernels name.
        With `retarget`, a kernel that is pinned to another target is compiled all the same.
        The format "loom-command" is for command programs, which `workload` specializes.
        Raises `Error` if the program is refused.
        """
        with self._program.staged() as (folder, flags):
            code, findings, parts = (folder / it for it in ("code", "report", "parts"))
            flags += [*options(target, retarget, config, sanitizer), *each("root", root)]
            flags += [f"--output={code}", *each("workload", map(spell, workload))]
            if format == "loom-command":
                manifest = code
                flags += [f"--emit-command-artifacts={parts}", f"--emit-kernels={parts}"]
            else:
                manifest = folder / "manifest"
                flags.append(f"--manifest-output={manifest}")
            if format is not None:
                flags.append(f"--format={format}")
            if report is not None:
                flags += [f"--compile-report={report}", f"--compile-report-output={findings}"]
            call(self._program, "loom-compile", flags)
            return Artifact(
                code=code.read_bytes(),
                manifest=json.loads(manifest.read_bytes()),
                report=json.loads(findings.read_bytes()) if findings.exists() else None,
                files={it.name: it.read_bytes() for it in sorted(parts.glob("*"))},
            )

    def run(
        self,
        root: str,
        *arguments: Argument,
        workload: Sequence[Scalar] = (),
        config: Config | None = None,
        device: str = "cpu",
        target: str | None = None,
        retarget: bool = False,
        timeout: float | None = 120,
        sanitizer: str | None = None,
    ) -> None:
        """Compiles a kernel or a command program and runs it once, as `loom-run` does.

        A number is passed for a scalar, and an array or None for a buffer. What the kernel writes
        goes into the arrays. `workload` are the values from which the kernel computes its grid.
        Raises `Error`, and changes no array, if the program is refused, faults or takes more than
        `timeout` seconds, or if a `sanitizer`, such as "all", reports something.
        """
        with self._program.staged() as (folder, flags):
            flags += options(target, retarget, config, sanitizer)
            launch = Arguments(arguments, folder)
            flags += [f"--root={root}", f"--device={device}", f"--timeout={timeout or 0}"]
            flags += [f"--workload={spell(it)}" for it in workload]
            call(self._program, "loom-run", flags + launch.flags)
            launch.write_back()

    def load(
        self,
        root: str | None = None,
        *,
        device: str = "cpu",
        target: str | None = None,
        retarget: bool = False,
        config: Config | None = None,
        parameters: Paths | Mapping[str, Tensor] | None = None,
        sanitizer: str | None = None,
        threads: int | None = None,
        cache: bool = True,
        check_sizes: bool = True,
    ) -> Loaded:
        """Compiles a kernel or a command program once, to be called many times in this process.

        `parameters` are a command program's weights: files, folders, or a tensor for each key.
        `threads` limits the `cpu` device. With `cache`, the code is kept on disk. With
        `check_sizes`, a call refuses an array that is too short for the extents that it passes.
        Unlike `run`, a call is not isolated from a kernel that faults or hangs.
        """
        flags = [f"--device={device}", *options(target, retarget, config, sanitizer)]
        flags += [f"--root={root}"] * (root is not None) + ["--cache"] * cache
        flags += [f"--threads={threads}"] * (threads is not None) + ["--check-sizes"] * check_sizes
        if isinstance(parameters, Mapping):
            tensors = {key: _dense(it) for key, it in parameters.items()}
        else:
            tensors, flags = None, flags + parameter_flags(parameters)
        with self._program.staged() as (_, sources):
            loaded: Loaded = native().load(Host(self._program), sources + flags, tensors)
        return loaded

    def check(
        self,
        *cases: str,
        device: str = "cpu",
        target: str | None = None,
        retarget: bool = False,
        config: Config | None = None,
        parameters: Paths | None = None,
        sanitizer: str | None = None,
        timeout: float | None = 120,
    ) -> dict[str, Any]:
        """Runs these cases and scenarios, by default all, and gives the report of `loom-test`.

        Raises `Error` if one fails. `timeout` is for each.
        """
        with self._program.staged() as (folder, flags):
            report = folder / "report"
            flags += options(target, retarget, config, sanitizer) + parameter_flags(parameters)
            flags += [*each("case", cases), f"--device={device}", f"--timeout={timeout or 0}"]
            call(self._program, "loom-test", [*flags, f"--output={report}"])
            document: dict[str, Any] = json.loads(report.read_bytes())
        return document

    def tune(
        self,
        sweep: Mapping[str, Iterable[Scalar | str]] | None = None,
        *,
        cases: str | Sequence[str] = (),
        benchmarks: str | Sequence[str] = (),
        device: str = "model",
        target: str | None = None,
        retarget: bool = False,
        config: Config | None = None,
        parameters: Paths | None = None,
        only_sweep: bool = False,
        budget: float | None = None,
        state: str | File | None = None,
        timeout: float | None = 120,
        executor: Executor | None = None,
    ) -> Ranking:
        """Finds the fastest values of the keys of `sweep` that pass the cases, as `loom-tune` does.

        With an `executor`, each variant is compiled, checked and estimated in a task of that.
        Raises `Error` if no variant passes.
        """
        subject = options(target, retarget, config, None) + parameter_flags(parameters)
        subject += [*each("case", cases), *each("benchmark", benchmarks)]
        subject += [f"--device={device}", f"--timeout={timeout or 0}"]
        search = ["--only-sweep"] * only_sweep + [f"--budget={budget}"] * (budget is not None)
        if state is not None:
            search.append(f"--state={Path(state)}")
        for key, values in (sweep or {}).items():
            if isinstance(values, str):
                raise TypeError(f"the sweep of `{key}` is a list of values")
            search.append(f"--sweep={key}={','.join(map(setting, values))}")
        return tune(self._program, subject, search, executor)
