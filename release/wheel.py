"""Writes the wheel: the Python package, and the archive's files for the environment's prefix."""

import base64
import csv
import hashlib
import importlib.util
import io
import json
import os
import runpy
import zipfile
from pathlib import Path

from . import elf
from .workspace import ROOT, Workspace

PACKAGE = "loom_compiler"
SOURCES = ROOT / "python" / PACKAGE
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
    return f"cp311-abi3-manylinux_{major}_{minor}_{os.uname().machine}"


def _builder_stub(prefix: Path) -> bytes:
    """The builder generates its functions as it is imported, where no type checker sees them."""
    spec = importlib.util.spec_from_file_location("_native", prefix / "lib/libloomc.so")
    assert spec and spec.loader
    native = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(native)
    generate = runpy.run_path(str(SOURCES / "builder/_signatures.py"))["module_text"]
    return str(generate(json.loads(native.ops()), is_stub=True)).encode()


def write(workspace: Workspace, prefix: Path, folder: Path, compression: int) -> Path:
    stem, tag = f"{PACKAGE}-{workspace.version}", _tag(prefix)
    sources = [*SOURCES.rglob("*.py"), SOURCES / "py.typed"]
    files = {str(it.relative_to(SOURCES.parent)): it for it in sources}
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
        add(f"{PACKAGE}/builder/ops.pyi", _builder_stub(prefix))
        info = f"{stem}.dist-info"
        metadata = METADATA.format(workspace=workspace, description=description)
        add(f"{info}/METADATA", metadata.encode())
        add(f"{info}/WHEEL", WHEEL.format(tag=tag).encode())
        rows.writerow([f"{info}/RECORD", "", ""])
        add(f"{info}/RECORD", record.getvalue().encode())
    return path
