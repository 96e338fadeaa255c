"""The kernels of the crate hrxdb 0.3.1 (MIT), which is downloaded into the ignored cache."""

import hashlib
import os
import tarfile
from functools import cache
from pathlib import Path

from ..estimates import Buffer, Launch
from ..program import Program
from ..tools import ROOT, execute

CRATE = "hrxdb-0.3.1"
DIGEST = "831dc12aed7fe0b566ab2e4a9f4eb3346cfda65b0b5b7e78006b1e9373e85b7d"
DIMENSIONS = 384
#: A batch is scored in launches of this many rows.
TILE_ROWS = 262_144


@cache
def folder() -> Path:
    unpacked = ROOT / ".cache" / CRATE
    if not (unpacked / ".complete").exists():
        execute("cargo", "info", "--quiet", CRATE.replace("-", "@"))
        registry = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"), "registry/cache")
        crate = next(registry.glob(f"*/{CRATE}.crate"))
        assert hashlib.sha256(crate.read_bytes()).hexdigest() == DIGEST, f"{crate} has changed"
        with tarfile.open(crate) as archive:
            archive.extractall(unpacked.parent)
        (unpacked / ".complete").touch()
    return unpacked


def batch_scan(file: str) -> Launch:
    config = {"db.batch": 64, "db.scan.dimensions": DIMENSIONS}
    rows = TILE_ROWS
    sizes = 2 * rows * DIMENSIONS, 4 * DIMENSIONS * 64, 4 * rows, rows // 8, 4 * 64 * rows
    program = Program((folder() / file,), "batch_scan", config)
    return Launch(program, (rows,), (rows, 0, 0, rows, *map(Buffer, sizes)))


def scan_config(count: int) -> dict[str, int]:
    return {"db.scan.count": count, "db.scan.dimensions": DIMENSIONS, "db.scan.mode": 0}


def scan(count: int, threads: int, rows: int, width: int) -> Launch:
    tuned = {"db.scan.threads": threads, "db.scan.rows": rows, "db.scan.width": width}
    program = Program((folder() / "kernels/scan_family.loom",), "scan", scan_config(count) | tuned)
    sizes = 2 * count * DIMENSIONS, 4 * DIMENSIONS, 4 * count, 4 * count
    return Launch(program, (), tuple(map(Buffer, sizes)))
