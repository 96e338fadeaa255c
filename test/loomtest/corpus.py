"""The real programs that `scripts/get-corpus` downloads, and the kernels listed among them."""

import json
import re
from functools import cache
from pathlib import Path

from .program import Program
from .tools import ROOT, execute

MANIFEST = ROOT / "test/corpus/kernels.json"


@cache
def folder() -> Path:
    return Path(execute(ROOT / "scripts/get-corpus").strip())


def _programs(section: str, pattern: str, manifest: Path = MANIFEST) -> dict[str, Program]:
    return {
        entry["name"]: Program(
            tuple(folder() / source for source in entry["sources"]), entry["root"], entry["config"]
        )
        for entry in json.loads(manifest.read_text())[section]
        if re.search(pattern, entry["name"])
    }


def kernels(pattern: str = "", manifest: Path = MANIFEST) -> dict[str, Program]:
    """The kernels that the peer compiles and whose name matches the regular expression."""
    return _programs("kernels", pattern, manifest)


def rejected_by_peer(pattern: str = "") -> dict[str, Program]:
    """Valid kernels that the peer refuses."""
    return _programs("rejected_by_upstream", pattern)
