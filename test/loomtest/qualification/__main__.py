"""Records every op and the classic kernels, and packs them with loom-replay in one archive."""

import argparse
import os
import re
import shutil
import sys
import tarfile
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from release import licenses
from release.workspace import PackagingError, Workspace

from ..tools import ROOT, ToolError, tool
from . import suite

MOST_BYTES = 50_000_000
README = """\
Loom's qualification suite. It needs a GPU's driver, and no compiler.

    ./loom-replay recording | tee table.md

Please send back table.md. A failure names a line of a file in sources/TARGET.
"""


def pack(names: list[str], targets: list[str], archive: Path) -> None:
    tell = partial(print, file=sys.stderr)
    archive.parent.mkdir(parents=True, exist_ok=True)
    # Beside the archive, so that it appears whole or not at all.
    with TemporaryDirectory(dir=archive.parent) as scratch:
        folder, packed = Path(scratch, "loom-suite"), Path(scratch, "archive")
        for number, name in enumerate(names, 1):
            tell(f"recording {name} ({number} of {len(names)})")
            suite.record(name, targets, folder, tell)
        shutil.copy(tool("loom-replay"), folder)
        (folder / "README").write_text(README)
        licenses.gather(folder / "licenses", [], Workspace.read().linked_into("loom-tools"))
        with tarfile.open(packed, "w:gz") as tar:
            tar.add(folder, folder.name, filter=lambda it: it.replace(uid=0, gid=0, deep=False))
        size = packed.stat().st_size
        if size > MOST_BYTES:
            raise PackagingError(f"the archive has {size} bytes, more than {MOST_BYTES}")
        packed.replace(archive)
    tell(f"it has {size / 1e6:.1f} MB")
    print(archive)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/record-suite", description=__doc__)
    usual = ROOT / f"target/dist/loom-suite-{os.uname().machine}-linux.tar.gz"
    parser.add_argument("--output", type=Path, default=usual, help="by default in target/dist")
    parser.add_argument(
        "--target", action="append", help=f"repeatable; by default {', '.join(suite.TARGETS)}"
    )
    parser.add_argument(
        "--only", type=re.compile, metavar="PATTERN", help="the groups to record, of all types"
    )
    flags = parser.parse_args()
    names = suite.usual_names()
    if flags.only:
        names = list(filter(flags.only.search, suite.every_name()))
    if not names:
        parser.error(f"--only matches none of {', '.join(suite.every_name())}")
    try:
        pack(names, flags.target or suite.TARGETS, flags.output)
    except (PackagingError, ToolError, OSError) as error:
        sys.exit(f"{parser.prog}: error: {error}")


if __name__ == "__main__":
    main()
