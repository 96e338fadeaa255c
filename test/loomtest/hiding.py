"""Runs commands as on a machine that has no LLVM."""

import subprocess
import warnings
from pathlib import Path

#: Its arguments are some folders, `--`, and a command.
HIDE = """
for folder in /usr/lib/llvm-*; do mount -t tmpfs hidden "$folder"; done
for file in /usr/lib/*/lib{LLVM,MLIR,clang}*; do
  [ ! -f "$file" ] || mount --bind /dev/null "$file"
done
while [ "$1" != -- ]; do mount -t tmpfs hidden "$1"; shift; done
exec "${@:2}"
"""


def without_llvm(*folders: Path) -> list[str]:
    """The words before a command that hide LLVM and these folders, or none if nothing can."""
    unshare = ["unshare", "--mount", "--map-root-user"]
    if subprocess.run([*unshare, "true"]).returncode:
        warnings.warn("there are no mount namespaces, so LLVM stays visible", stacklevel=1)
        return []
    return [*unshare, "bash", "-ec", HIDE, "hide", *map(str, folders), "--"]
