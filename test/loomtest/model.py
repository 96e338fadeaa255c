"""Prepares each public command program of the corpus's model, and compiles its kernels."""

import argparse
import json
import re
import sys
from pathlib import Path
from typing import Any

from . import corpus
from .tools import DEFAULT_TARGET, ToolError, execute, scratch_folder, tool

#: What the model's server binds at start-up, with capacities that suit every program at once.
CONFIG = {
    "ggml.linear_q4k_q8_1_x4.token_capacity": 512,
    "ggml.linear_q5k_q8_1_x4.token_capacity": 512,
    "ggml.linear_q6k_q8_1_x4.token_capacity": 512,
    "ggml.linear_q8_0_q8_1_x4.output_capacity": 5120,
    "ggml.linear_q8_0_q8_1_x4.token_capacity": 512,
    "ggml.quantize_q8_1_x4.group_capacity": 69632,
    "qwen38.attention.cache_capacity": 8192,
    "qwen38.attention.pool_capacity": 32768,
    "runner.qwen38.prefill_token_count": 128,
    "runner.qwen38.span_capacity": 4,
}
_HEADER = re.compile(r"^command\.program\.def public @(\w+)\((.*?)\) launch(.*)", re.MULTILINE)


def sources() -> list[Path]:
    folder = corpus.folder() / "hrx-solutions/qwen"
    return [folder / name for name in (folder / "sources.txt").read_text().split()]


def programs() -> dict[str, list[int]]:
    """Each public program, with the least specialization values that its `where` allows."""
    found = {}
    for root, parameters, rest in _HEADER.findall("".join(it.read_text() for it in sources())):
        least = dict(re.findall(r"range\((%\w+), (\d+),", rest))
        found[root] = [int(least.get(name, 0)) for name in re.findall(r"%\w+", parameters)]
    return found


def compile_program(files: list[Path], root: str, folder: Path, *flags: str) -> Any:
    """The command set of one program, whose kernels are then in `folder`."""
    config = [f"--config={key}={value}" for key, value in CONFIG.items()]
    values = [f"--workload={value}" for value in programs()[root]]
    options = [f"--root={root}", "--format=loom-command", f"--emit-kernels={folder}"]
    return json.loads(execute(tool("loom-compile"), *files, *options, *config, *values, *flags))


def is_incomplete(error: ToolError) -> bool:
    """Whether the link failed on declarations that no source of the model defines."""
    missing = re.findall(r"unresolved exact declaration '(@\w+)'", error.stderr)
    text = "".join(source.read_text() for source in sources())
    defined = re.findall(r"^[a-z.]+\.def .*?(@\w+)\(", text, re.MULTILINE)
    return bool(missing) and set(missing).isdisjoint(defined)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check model", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the programs to compile")
    parser.add_argument("--target", default=DEFAULT_TARGET)
    options = parser.parse_args()
    roots = [root for root in programs() if re.search(options.only, root)]
    failures = incomplete = 0
    with scratch_folder() as folder:
        flags = f"--target={options.target}", f"--cache={folder / 'cache'}"
        for root in roots:
            try:
                program = compile_program(sources(), root, folder, *flags)["programs"][0]["program"]
            except ToolError as error:
                if is_incomplete(error):
                    incomplete += 1
                    print(f"{root}: needs a definition that the corpus lacks", flush=True)
                else:
                    failures += 1
                    print(f"{root}: {error}", flush=True)
                continue
            print(
                f"{root}: {len(program['entries'])} kernels,",
                f"{sum(map(len, program['waves']))} dispatches in {len(program['waves'])} waves,",
                f"{len(program['parameters'])} parameters,",
                f"{program['transient_bytes']} transient bytes",
                flush=True,
            )
    compiled = len(roots) - failures - incomplete
    print(f"{compiled} of {len(roots)} programs compile, and {incomplete} are incomplete")
    return int(failures > 0 or not roots)


if __name__ == "__main__":
    sys.exit(main())
