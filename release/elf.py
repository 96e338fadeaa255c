"""Finds the shared libraries of ELF files, and makes the files look for them beside themselves."""

import re
import shutil
import struct
from collections.abc import Iterable
from mmap import mmap
from pathlib import Path

from .workspace import PackagingError, output_of

#: What every Linux system has, by the manylinux policy. A second copy of these would clash with
#: that of a program that loads libloomc.so.
SYSTEM = re.compile(r"ld-linux.*|lib(c|m|dl|rt|pthread|z|gcc_s|stdc\+\+)\.so\..*")


def loaded_by(file: Path) -> dict[str, Path]:
    """Each library that comes with `file`, directly or not, and that a system may lack."""
    libraries = {}
    for name, place in re.findall(r"(?m)^\s*(\S+) => (.*?)(?: \(0x.*)?$", output_of("ldd", file)):
        if place == "not found":
            raise PackagingError(f"{file} needs {name}, which is not installed")
        if not SYSTEM.fullmatch(Path(name).name):
            libraries[name] = Path(place)
    return libraries


def copy_stripped(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    output_of("strip", "-o", destination, source)
    destination.chmod(0o755)


def relocate(source: Path, destination: Path, libraries: str) -> None:
    """Copies a file, which then searches the folder `libraries`, relative to its own."""
    if not shutil.which("patchelf"):
        raise PackagingError("patchelf is missing: run scripts/install-system-packages")
    copy_stripped(source, destination)
    if loaded_by(source):
        output_of("patchelf", "--set-rpath", Path("$ORIGIN", libraries), destination)


def weaken(file: Path, prefixes: tuple[bytes, ...]) -> None:
    """Lets a 64-bit library link and load without the undefined symbols that have these prefixes.

    The linker makes a symbol weak only if every reference is, and Rust has no weak references.
    """
    dynamic_symbols, symbol_bytes, weak = 11, 24, 2
    with file.open("r+b") as opened, mmap(opened.fileno(), 0) as image:
        table, stride, count = struct.unpack_from("<40xQ10xHH", image)
        sections = [
            struct.unpack_from("<4xI16xQQI", image, table + i * stride) for i in range(count)
        ]
        [(_, start, size, link)] = [it for it in sections if it[0] == dynamic_symbols]
        for symbol in range(start, start + size, symbol_bytes):
            name, kind, section = struct.unpack_from("<IBxH", image, symbol)
            name += sections[link][1]
            if not section and image[name : image.find(b"\0", name)].startswith(prefixes):
                image[symbol + 4] = weak << 4 | kind & 15


def oldest_glibc(files: Iterable[Path]) -> tuple[int, int]:
    """The version that has every symbol that the files ask for."""
    # readelf --version-info would also list each of LLVM's 100,000 symbols.
    needs = re.findall(r"\bGLIBC_(\d+)\.(\d+)", output_of("objdump", "--private-headers", *files))
    return max((int(major), int(minor)) for major, minor in needs)
