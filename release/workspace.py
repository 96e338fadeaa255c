"""What Cargo knows of the checkout."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


class PackagingError(Exception):
    """Something that a package needs is missing."""


def output_of(*command: Path | str) -> str:
    # Their output is parsed, so it must not be translated.
    environment = os.environ | {"LC_ALL": "C"}
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise PackagingError(f"{' '.join(map(str, command))} failed:\n{result.stderr.strip()}")
    return result.stdout


@dataclass(frozen=True)
class Crate:
    name: str
    version: str
    #: An SPDX expression.
    license: str | None
    folder: Path


@dataclass(frozen=True)
class Workspace:
    version: str
    license: str
    tools: list[str]
    target: Path
    third_party: list[Crate]

    @classmethod
    def read(cls) -> "Workspace":
        host = output_of("rustc", "--print", "host-tuple").strip()
        flags = "--format-version=1", f"--filter-platform={host}"
        metadata = json.loads(output_of("cargo", "metadata", "--locked", *flags))
        packages: list[dict[str, Any]] = metadata["packages"]
        [tools] = [it for it in packages if it["name"] == "loom-tools"]
        return cls(
            version=tools["version"],
            license=tools["license"],
            tools=[it["name"] for it in tools["targets"] if it["kind"] == ["bin"]],
            target=Path(metadata["target_directory"]),
            third_party=[
                Crate(it["name"], it["version"], it["license"], Path(it["manifest_path"]).parent)
                for it in packages
                if it["source"]
            ],
        )

    def linked_into(self, *packages: str) -> list[Crate]:
        """The third-party crates whose code is in the binaries of these packages."""
        flags = [f"--package={it}" for it in packages]
        tree = output_of("cargo", "tree", "--edges=normal,no-proc-macro", "--prefix=none", *flags)
        linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
        return [it for it in self.third_party if (it.name, f"v{it.version}") in linked]
