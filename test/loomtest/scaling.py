"""How time and memory grow with the size of a module. Prints Markdown."""

import argparse
import json
import os
import random
import subprocess
from pathlib import Path

from .tools import PEER, execute, scratch_folder, tool

SIZES = (10_000, 50_000, 100_000, 500_000)
PEER_SIZE = 50_000


def kernel(name: str, draw: random.Random) -> list[str]:
    """About a hundred lines in the mix of real kernels: addressing, loads, arithmetic and loops."""
    view = "view<[%n]x64xf32>"
    lines = [
        f"kernel.def @{name}(%groups: index) {{",
        "  %c1 = index.constant 1 : index",
        "  %c64 = index.constant 64 : index",
        "  kernel.launch.config workgroups(%groups, %c1, %c1) "
        "workgroup_size(%c64, %c1, %c1) : index",
        "} launch(%n: index, %data: buffer) where [range(%n, 1, 4096)] {",
        "  %origin = index.constant 0 : offset",
        "  %c0 = index.constant 0 : index",
        "  %lane = kernel.workitem.id<x> : index",
        f"  %rows = buffer.view %data[%origin] : buffer -> {view}",
        "  %sum0 = scalar.constant 0.0 : f32",
    ]
    for step in range(1, 9):
        tag = f"{name}_{step}"
        lines += [
            f"  // Step {step} of {name}.",
            f"  %stride_{tag} = index.constant {draw.randrange(1, 1000)} : index",
            f"  %scale_{tag} = scalar.constant {draw.random()!r} : f32",
            f"  %sum{step} = scf.for %i = [%c0 to %n step %stride_{tag}]"
            f"(%acc = %sum{step - 1} : f32) -> (f32) {{",
            "    %row = index.assume %i [range(%i, 0, 4095)] : index",
            f"    %x = view.load %rows[%row, %lane] : {view} -> f32",
            f"    %y = scalar.mulf %x, %scale_{tag} : f32",
            f"    %z = scalar.{draw.choice(['addf', 'subf', 'maxnumf'])} %y, %x : f32",
            "    %next = scalar.addf %acc, %z : f32",
            "    scf.yield %next : f32",
            "  }",
        ]
    return [*lines, f"  view.store %sum8, %rows[0, %lane] : f32, {view}", "  kernel.return", "}"]


def write_module(path: Path, size: int) -> Path:
    draw, lines = random.Random(0), list[str]()
    while len(lines) < size:
        lines += kernel(f"k{len(lines)}", draw)
    path.write_text("\n".join(lines) + "\n")
    return path


def cost(repeat: int, *command: Path | str) -> tuple[float, float]:
    """The least CPU time of some runs in ms, and the peak memory in MB."""
    runs = []
    for _ in range(repeat):
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = status
        if status:
            raise SystemExit(f"failed: {command}")
        runs.append((1000 * (usage.ru_utime + usage.ru_stime), usage.ru_maxrss / 1024))
    return min(runs)


def stages(source: Path, repeat: int) -> dict[str, float]:
    flags = ["--root=k0", "--target=amdgpu:gfx1151", f"--output={source}.hsaco"]
    timings = execute(tool("loom-compile"), source, *flags, f"--repeat={repeat}", "--timings=-")
    return dict(json.loads(timings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=3, help="runs of each command")
    repeat = parser.parse_args().repeat
    with scratch_folder() as folder:
        empty = write_module(folder / "empty.loom", 1)
        idle = cost(repeat, tool("loom-format"), empty)
        print("| Lines | Parse and verify, ms | Format, ms | Format, MB | Link, ms | Rest, ms |")
        print("|--:|--:|--:|--:|--:|--:|")
        parsing = {}
        for size in SIZES:
            source = write_module(folder / f"{size}.loom", size)
            time, memory = cost(repeat, tool("loom-format"), source)
            ms = stages(source, repeat)
            parsing[size] = ms["parse_ms"]
            print(
                f"| {size:,} | {ms['parse_ms']:.0f} | {time - idle[0]:.0f} "
                f"| {memory - idle[1]:.0f} | {ms['link_ms']:.2f} "
                f"| {ms['warm_ms'] - ms['link_ms']:.1f} |"
            )
        source = folder / f"{PEER_SIZE}.loom"
        peer = (
            cost(3 * repeat, PEER, "verify", source)[0] - cost(3 * repeat, PEER, "verify", empty)[0]
        )
        ours = parsing[PEER_SIZE]
        print(f"\nParsing and verifying {PEER_SIZE:,} lines: {ours:.0f} ms, ", end="")
        print(f"{ours / peer:.1f} times upstream's {peer:.0f} ms.")


if __name__ == "__main__":
    main()
