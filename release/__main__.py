"""Packs Loom for other machines, and prints the path of each package.

  archive   the tools and libloomc.so, with all that they need of LLVM
  wheel     the same, with the Python API
  plugin    libloom_plugin.so, for the system's own MLIR 22

It builds the release binaries first, unless $LOOM_BIN names a folder that has them.
"""

import argparse
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from . import layout, wheel
from .workspace import ROOT, PackagingError, Workspace

KINDS = ("archive", "wheel", "plugin")


def write_archive(tree: Path, folder: Path, name: str, compression: int) -> Path:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    path = folder / f"{name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=compression) as archive:
        archive.add(tree, name, filter=anonymous)
    return path


def pack(kinds: list[str], output: Path, compression: int) -> None:
    workspace = Workspace.read()
    if "LOOM_BIN" in os.environ:
        built = Path(os.environ["LOOM_BIN"])
    else:
        targets = ["--workspace", "--lib", "--bins", "--examples"]
        subprocess.run(["cargo", "build", "--release", *targets], cwd=ROOT, check=True)
        built = workspace.target / "release"

    suffix = f"{workspace.version}-{os.uname().machine}-linux"
    output.mkdir(parents=True, exist_ok=True)
    # Beside the output, so that a package appears there whole or not at all.
    with TemporaryDirectory(dir=output) as name:
        scratch = Path(name)
        tools, plugin = scratch / "tools", scratch / "plugin"
        if "archive" in kinds or "wheel" in kinds:
            layout.stage_tools(workspace, built, tools)
        for kind in dict.fromkeys(kinds):
            if kind == "archive":
                package = write_archive(tools, scratch, f"loom-{suffix}", compression)
            elif kind == "wheel":
                package = wheel.write(workspace, tools, scratch, compression)
            else:
                layout.stage_plugin(workspace, built, plugin)
                package = write_archive(plugin, scratch, f"loom-plugin-{suffix}", compression)
            print(package.replace(output / package.name))


def main() -> None:
    parser = argparse.ArgumentParser(
        "scripts/package", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("kinds", nargs="+", choices=KINDS)
    parser.add_argument(
        "--output", type=Path, default=ROOT / "target/dist", help="by default target/dist"
    )
    parser.add_argument(
        "--compression", type=int, choices=range(10), default=6, metavar="0-9", help="by default 6"
    )
    flags = parser.parse_args()
    try:
        pack(flags.kinds, flags.output, flags.compression)
    except (PackagingError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{parser.prog}: error: {error}")


if __name__ == "__main__":
    main()
