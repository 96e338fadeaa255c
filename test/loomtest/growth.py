"""How specialization grows with ten times the input of each kind. Prints Markdown."""

import argparse
import json
import os
import subprocess
from collections.abc import Callable

from .tools import scratch_folder, tool

STORE = "view.store {}, %out[%item] : i32, view<64xi32>"


def kernel(lines: list[str], symbols: str = "") -> str:
    body = "\n".join(lines)
    return f"""{symbols}
kernel.def @k() {{
  %one = index.constant 1 : index
  %size = index.constant 64 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%size, %one, %one) : index
}} launch(%n: index, %x0: i32, %data: buffer) {{
  %start = index.constant 0 : offset
  %zero = index.constant 0 : index
  %one = index.constant 1 : index
  %item = kernel.workitem.id<x> : index
  %out = buffer.view %data[%start] : buffer -> view<64xi32>
  {body}
  kernel.return
}}
"""


def chain(count: int, step: Callable[[int], str], symbols: str = "") -> str:
    """`step(i)` defines `%x{i + 1}` from `%x{i}`."""
    return kernel([*map(step, range(count)), STORE.format(f"%x{count}")], symbols)


def ops(count: int) -> str:
    kinds = ["addi", "muli", "xori"]
    return chain(count, lambda i: f"%x{i + 1} = scalar.{kinds[i % 3]} %x{i}, %x{i // 2} : i32")


def branches(count: int) -> str:
    return chain(
        count,
        lambda i: (
            f"""%c{i} = scalar.cmpi slt, %x{i}, %x{i // 2} : i32
        %x{i + 1} = scf.if %c{i} -> (i32) {{
          %y = view.load %out[%item] : view<64xi32> -> i32
          scf.yield %y : i32
        }} else {{
          scf.yield %x{i} : i32
        }}"""
        ),
    )


def loop(i: int, upper: str = "%n", policy: str = "") -> str:
    return f"""%x{i + 1} = scf.for %i = [%zero to {upper} step %one](%a = %x{i} : i32)
        -> (i32) {policy} {{
      %y = view.load %out[%item] : view<64xi32> -> i32
      %b = scalar.muli %a, %y : i32
      scf.yield %b : i32
    }}"""


def copies(policy: str) -> Callable[[int], str]:
    return lambda count: chain(
        1, lambda i: f"%trips = index.constant {count} : index\n{loop(i, '%trips', policy)}"
    )


def functions(count: int) -> str:
    symbols = "".join(
        f"""func.def @f{i}(%a: i32) -> (i32) {{
          %b = scalar.muli %a, %a : i32
          func.return %b : i32
        }}\n"""
        for i in range(count)
    )
    return chain(count, lambda i: f"%x{i + 1} = func.call @f{i}(%x{i}) : (i32) -> (i32)", symbols)


def providers(count: int) -> str:
    signature = "(%key: index, %a: i32) -> (i32)"
    symbols = f"template.decl @family{signature}\n" + "".join(
        f"""template.def<@family> @p{i}{signature} where [eq(%key, {i})] {{
          %b = scalar.muli %a, %a : i32
          template.return %b : i32
        }}\n"""
        for i in range(count)
    )
    return chain(
        count,
        lambda i: (
            f"""%k{i} = index.constant {i} : index
        %x{i + 1} = template.apply<@family>(%k{i}, %x{i}) : (index, i32) -> (i32)"""
        ),
        symbols,
    )


#: Each kind of input, and its smaller size.
KINDS: dict[str, tuple[Callable[[int], str], int]] = {
    "ops": (ops, 2000),
    "branches": (branches, 300),
    "loops": (lambda count: chain(count, loop), 100),
    "unrolled copies": (copies("unroll"), 1000),
    "interleaved copies": (copies("unroll schedule(interleaved)"), 1000),
    "functions, each called": (functions, 500),
    "providers, each applied": (providers, 500),
}


def cost(source: str, repeat: int) -> tuple[float, float]:
    """The least time of `loom-specialize` in ms, and the peak memory of `loom-opt` in MB."""
    with scratch_folder() as folder:
        (folder / "k.loom").write_text(source)
        flags = ["--pass=loom-specialize{target=gfx1151}", "--pass-report=json"]
        command = [str(tool("loom-opt")), str(folder / "k.loom"), *flags]
        runs = []
        for _ in range(repeat):
            with (folder / "report").open("w") as report:
                child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=report)
                _, child.returncode, usage = os.wait4(child.pid, 0)
            passes = json.loads((folder / "report").read_text())["passes"]
            runs.append((passes[0]["duration_ns"] / 1e6, usage.ru_maxrss / 1024))
        return min(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=5, help="runs of each input")
    repeat = parser.parse_args().repeat
    idle = cost(ops(1), repeat)[1]
    print("| Input | Count | ms | Ten times the count, ms | Ratio | MB | Ten times, MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, (write, count) in KINDS.items():
        small, large = (cost(write(size), repeat) for size in (count, 10 * count))
        times = f"{small[0]:.1f} | {large[0]:.1f} | {large[0] / small[0]:.1f}"
        print(f"| {name} | {count:,} | {times} | {small[1] - idle:.1f} | {large[1] - idle:.1f} |")


if __name__ == "__main__":
    main()
