"""Sources that link together, as the tools are given them and speak of them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

from ._arguments import Scalar, spell
from ._diagnostics import Error, parse, placeless, warn
from ._listing import Generated, Listing

File: TypeAlias = os.PathLike[str]
Source: TypeAlias = str | bytes | File | Generated
Config: TypeAlias = Mapping[str, Scalar | str]
Paths: TypeAlias = str | File | Iterable[str | File]


@dataclass(frozen=True)
class Carried:
    """A file with its contents, for a machine that may not have it."""

    path: Path
    contents: bytes


Held: TypeAlias = str | bytes | File | Listing | Carried


def setting(value: Scalar | str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else spell(value)


def options(
    target: str | None, retarget: bool, config: Config | None, sanitizer: str | None
) -> list[str]:
    """The flags that decide a program's code."""
    flags = [f"--config={key}={setting(it)}" for key, it in (config or {}).items()]
    if target is not None:
        flags.append(f"--target={target}")
    if retarget:
        flags.append("--retarget")
    if sanitizer is not None:
        flags.append(f"--sanitizer={sanitizer}")
    return flags


def each(flag: str, names: str | Iterable[str]) -> list[str]:
    return [f"--{flag}={it}" for it in ([names] if isinstance(names, str) else names)]


def parameter_flags(paths: Paths | None) -> list[str]:
    if isinstance(paths, Mapping):
        raise TypeError("only `load` takes parameters as a dict: give their files")
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths or ()
    return [f"--parameters={Path(it).absolute()}" for it in listed]


def _carried(source: Held) -> Held:
    if not isinstance(source, os.PathLike):
        return source
    path = Path(source).absolute()
    try:
        return Carried(path, path.read_bytes())
    except OSError as error:
        raise Error([placeless(f"cannot read '{path}': {error.strerror}")]) from error


def _write(source: Held, file: Path) -> tuple[Path, list[str]]:
    """Where the source is, which may be `file`, and the flags that give it its name back."""
    match source:
        case Carried(path, contents):
            with suppress(OSError):
                if path.read_bytes() == contents:
                    return path, []
            copy = file.with_suffix("") / path.name
            copy.parent.mkdir()
            copy.write_bytes(contents)
            return copy, [f"--source-prefix-map={copy}={path}"]
        case Listing(text) | str(text):
            file.write_bytes(text.encode())
        case bytes():
            file.write_bytes(source)
        case _:
            return Path(source).absolute(), []
    return file, []


@dataclass(frozen=True)
class Program:
    #: By what diagnostics call one that is in memory.
    sources: dict[str, Held]

    @classmethod
    def of(cls, sources: Iterable[Source], libraries: Iterable[Source]) -> "Program":
        named = {f"source-{i}.loom": it for i, it in enumerate(sources)}
        named |= {f"library-{i}.loom": it for i, it in enumerate(libraries)}
        return cls(
            {k: it._listing() if isinstance(it, Generated) else it for k, it in named.items()}
        )

    def carried(self) -> "Program":
        """The same, for another machine."""
        return Program({name: _carried(it) for name, it in self.sources.items()})

    @contextmanager
    def staged(self) -> Iterator[tuple[Path, list[str]]]:
        """A scratch folder with the sources that are in memory, and the flags that name all."""
        with TemporaryDirectory(prefix="loom-") as temporary:
            folder = Path(temporary)
            flags = [f"--source-prefix-map={folder}/="]
            for name, source in self.sources.items():
                file, renaming = _write(source, folder / name)
                flags += [f"--library={file}" if name.startswith("library") else str(file)]
                flags += renaming
            yield folder, flags

    def tell(self, lines: Iterable[str], failure: str | None = None) -> None:
        """Issues a tool's lines of JSON as warnings, or after a `failure` raises them."""
        diagnostics = [parse(line) for line in lines]
        for name, source in self.sources.items():
            if isinstance(source, Listing):
                diagnostics = [source.relocated(it, name) for it in diagnostics]
        if failure is not None:
            raise Error(diagnostics or [placeless(failure)])
        for diagnostic in diagnostics:
            warn(diagnostic.text)
