"""Writes the wheel: the Python package, and the archive's files for the environment's prefix."""

import base64
import csv
import hashlib
import io
import os
import zipfile
from pathlib import Path

from . import elf
from .workspace import ROOT, Workspace

PACKAGE = "loom_compiler"
METADATA = """\
Metadata-Version: 2.4
Name: loom-compiler
Version: {workspace.version}
Summary: A compiler for the Loom GPU kernel language, with its tools
License-Expression: {workspace.license}
Classifier: Typing :: Typed
Requires-Python: >=3.11
Requires-Dist: numpy>=1.26
Description-Content-Type: text/markdown

{description}"""
WHEEL = """\
Wheel-Version: 1.0
Generator: loom
Root-Is-Purelib: false
Tag: {tag}
"""


def _tag(prefix: Path) -> str:
    binaries = [*prefix.glob("bin/*"), *prefix.glob("lib/**/*.so*")]
    major, minor = elf.oldest_glibc(binaries)
    return f"py3-none-manylinux_{major}_{minor}_{os.uname().machine}"


def write(workspace: Workspace, prefix: Path, folder: Path, compression: int) -> Path:
    stem, tag = f"{PACKAGE}-{workspace.version}", _tag(prefix)
    sources = ROOT / "python" / PACKAGE
    files = {f"{PACKAGE}/{it.name}": it for it in sources.iterdir() if it.is_file()}
    # The tools are then on the path as they are, with no Python script to start before them.
    for file in filter(Path.is_file, prefix.rglob("*")):
        relative = file.relative_to(prefix)
        place = f"scripts/{file.name}" if relative.parts[0] == "bin" else f"data/{relative}"
        files[f"{stem}.data/{place}"] = file
    description = (ROOT / "docs/python.md").read_text()

    path = folder / f"{stem}-{tag}.whl"
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with zipfile.ZipFile(path, "w") as wheel:

        def add(name: str, data: bytes, mode: int = 0o100644) -> None:
            member = zipfile.ZipInfo(name)
            member.external_attr = mode << 16
            wheel.writestr(member, data, zipfile.ZIP_DEFLATED, compression)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            rows.writerow([name, f"sha256={digest.decode()}", len(data)])

        for name, file in sorted(files.items()):
            add(name, file.read_bytes(), file.stat().st_mode)
        info = f"{stem}.dist-info"
        metadata = METADATA.format(workspace=workspace, description=description)
        add(f"{info}/METADATA", metadata.encode())
        add(f"{info}/WHEEL", WHEEL.format(tag=tag).encode())
        rows.writerow([f"{info}/RECORD", "", ""])
        add(f"{info}/RECORD", record.getvalue().encode())
    return path
