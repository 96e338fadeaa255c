"""Sources that link together, and what can be done with them."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeAlias

from ._arguments import Argument, Arguments, Scalar, spell
from ._tools import call

Source: TypeAlias = str | bytes | os.PathLike[str]
Config: TypeAlias = Mapping[str, Scalar | str]


@dataclass(frozen=True, kw_only=True)
class Artifact:
    """The result of a compile."""

    #: The code in the format that was asked for: by default an HSACO, PTX, or an object for `cpu`.
    code: bytes = field(repr=False)
    #: Each kernel's parameters, with their offsets and sizes.
    manifest: dict[str, Any] = field(repr=False)
    #: Registers, spills, waits and the like, if they were asked for.
    report: dict[str, Any] | None = field(repr=False)


def _setting(value: Scalar | str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else spell(value)


class Module:
    """A program. A source is Loom text as a `str`, bytecode as `bytes`, or the `Path` of a file.

    A library offers its exports and its template providers. Nothing is read before `compile` or
    `run`, each of which reads the files anew. Threads may share a module.
    """

    def __init__(self, source: Source, *sources: Source, libraries: Iterable[Source] = ()) -> None:
        if isinstance(libraries, str | bytes):
            raise TypeError("libraries is a list of sources")
        self._sources = (source, *sources)
        self._libraries = tuple(libraries)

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
    ) -> Artifact:
        """Compiles one root or several, by default every kernel, as `loom-compile` does.

        `target` is such as "gfx1151" or "cpu", and is by default the one that the kernels name.
        With `retarget`, a kernel that is pinned to another target is compiled all the same.
        Raises `Error` if the program is refused.
        """
        with self._staged(target, retarget, config, sanitizer) as (folder, flags):
            code, manifest, findings = (folder / it for it in ("code", "manifest", "report"))
            flags += [f"--root={it}" for it in ([root] if isinstance(root, str) else root)]
            flags += [f"--output={code}", f"--manifest-output={manifest}"]
            if format is not None:
                flags.append(f"--format={format}")
            if report is not None:
                flags += [f"--compile-report={report}", f"--compile-report-output={findings}"]
            call("loom-compile", flags)
            return Artifact(
                code=code.read_bytes(),
                manifest=json.loads(manifest.read_bytes()),
                report=json.loads(findings.read_bytes()) if findings.exists() else None,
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
        with self._staged(target, retarget, config, sanitizer) as (folder, flags):
            launch = Arguments(arguments, folder)
            flags += [f"--root={root}", f"--device={device}", f"--timeout={timeout or 0}"]
            flags += [f"--workload={spell(it)}" for it in workload]
            call("loom-run", flags + launch.flags)
            launch.write_back()

    @contextmanager
    def _staged(
        self, target: str | None, retarget: bool, config: Config | None, sanitizer: str | None
    ) -> Iterator[tuple[Path, list[str]]]:
        """A scratch folder with the sources that are in memory, and the flags of the program."""
        with TemporaryDirectory(prefix="loom-") as name:
            folder = Path(name)

            def file(source: Source, stem: str) -> Path:
                if not isinstance(source, str | bytes):
                    return Path(source).absolute()
                path = folder / f"{stem}.loom"
                path.write_bytes(source.encode() if isinstance(source, str) else source)
                return path

            flags = [str(file(it, f"source-{i}")) for i, it in enumerate(self._sources)]
            for index, library in enumerate(self._libraries):
                flags.append(f"--library={file(library, f'library-{index}')}")
            flags.append(f"--source-prefix-map={folder}/=")
            flags += [f"--config={key}={_setting(it)}" for key, it in (config or {}).items()]
            if target is not None:
                flags.append(f"--target={target}")
            if retarget:
                flags.append("--retarget")
            if sanitizer is not None:
                flags.append(f"--sanitizer={sanitizer}")
            yield folder, flags
