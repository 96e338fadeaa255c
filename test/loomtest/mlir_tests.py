"""Runs llvm-project's own integration tests with raised kernels.

A GPU test runs as it is, and its CHECK lines judge it. A CPU test becomes one kernel, whose prints
are stored and compared with those of MLIR's own code.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from . import stock
from .devices import run
from .launching import Host
from .program import Program
from .tools import LLVM, ToolError, scratch_folder

DEVICES = ["cpu", "emulator"]
VENDORS = re.compile(r"^\s*(?:%.* = )?(?:nvvm|nvgpu|rocdl|amdgpu|llvm|transform)\.", re.M)
#: The functions that the tests take from their runners' libraries.
HELPERS = """
typedef struct { void *allocated; char *data; long offset, sizes[]; } Memref;
#define FILL(NAME, RANK, T) void _mlir_ciface_##NAME(Memref *m, T value) { \\
  long count = 1; for (int i = 0; i < RANK; i++) count *= m->sizes[i]; \\
  while (count--) ((T *)m->data)[count] = value; }
#define RANKS(NAME, T) FILL(fillResource1D##NAME, 1, T) FILL(fillResource2D##NAME, 2, T) \\
  FILL(fillResource3D##NAME, 3, T)
RANKS(Float, float) RANKS(Int, int) RANKS(Int8, char)
FILL(fillI32Buffer, 1, int) FILL(fillF32Buffer1D, 1, float) FILL(fillF32Buffer2D, 2, float)
FILL(fillF32Buffer3D, 3, float)
#define SAME(NAME) void _mlir_ciface_mgpuMemGetDeviceMemRef1d##NAME(long *to, long *from) { \\
  for (int i = 0; i < 5; i++) to[i] = from[i]; }
SAME(Float) SAME(Int32)
"""
LOGGED = 4096


def gpu_test(file: Path, device: str) -> None:
    """Prints what the test's host code prints."""
    with scratch_folder() as folder:
        host = Host(
            stock.optimize(file.read_text(), "gpu-kernel-outlining"), folder, helpers=HELPERS
        )
        host.call("main", device)
        assert host.launched


def _cause(text: str) -> str:
    found = re.findall(r"error: (.*)", text)
    return (found[0] if found else text.strip().split("\n")[-1])[:150]


def gpu_verdict(file: Path, device: str) -> str:
    # `timeout` also stops the tool that runs the kernel.
    command = ["timeout", "30", sys.executable, "-m", __spec__.name, str(file), f"--one={device}"]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == 124:
        return "it does not end"
    if result.returncode:
        return (
            "it raises, and has no host program"
            if "_ciface_main" in result.stderr
            else _cause(result.stderr)
        )
    if not re.search(r"CHECK[-\w]*:", file.read_text()):
        return "it runs, and has no CHECK line"
    check = subprocess.run(
        [LLVM / "FileCheck", file], input=result.stdout, capture_output=True, text=True
    )
    return _cause(check.stderr) if check.returncode else "right"


def logging(text: str) -> tuple[str, str]:
    """A CPU test's functions, with a further parameter that their prints go to, and its entry."""
    log, entry = (
        f"memref<{LOGGED}xf64>",
        re.findall(r"-e (\w+)|entry_point\} = (?:-e )?(\w+)", text),
    )
    lines = stock.optimize(text, locations=False).strip().split("\n")[1:-1]
    number = iter(range(1 << 30))

    def store(found: re.Match[str]) -> str:
        n, shape, element = next(number), found[3] or "", found[4]
        count = int(np.prod([int(each) for each in shape.split("x")[:-1]]))
        row, at = f"vector<{count}x{element}>", f"%log[%at{n}]"
        flatten = "vector.shape_cast" if shape else "vector.broadcast"
        steps = {"f64": ["bitcast"], "index": ["index_cast", "sitofp"]}.get(element)
        steps = steps or ["sitofp" if element[0] == "i" else "extf"]
        code = [f"%v{n}_0 = {flatten} {found[1]} : {found[2]} to {row}"]
        for position, step in enumerate(steps):
            wide = f"vector<{count}x{'i64' if step == 'index_cast' else 'f64'}>"
            code.append(f"%v{n}_{position + 1} = arith.{step} %v{n}_{position} : {row} to {wide}")
            row = wide
        return (
            "\n".join(code)
            + f"""
          %used{n} = affine.load %log[0] : {log}
          %word{n} = arith.fptosi %used{n} : f64 to i64
          %at{n} = arith.index_cast %word{n} : i64 to index
          vector.transfer_write %v{n}_{len(steps)}, {at} : {row}, {log}
          %count{n} = arith.constant {count}.0 : f64
          %more{n} = arith.addf %used{n}, %count{n} : f64
          affine.store %more{n}, %log[0] : {log}"""
        )

    body = "\n".join(
        line for line in lines if not re.search(r"@print|vector\.print (str|punc)", line)
    )
    body = re.sub(r"vector\.print (%\S+) : ((?:vector<((?:\d+x)*))?(\w+)>?).*", store, body)
    body = re.sub(
        r"(func\.func .*?@\w+\()(\))?", lambda it: f"{it[1]}%log: {log}{it[2] or ', '}", body
    )
    body = re.sub(
        r"(call @\w+\()(\))?(.*? : \()(\))?",
        lambda it: f"{it[1]}%log{it[2] or ', '}{it[3]}{log}{it[4] or ', '}",
        body,
    )
    return body, "".join(entry[0]) if entry else "main"


def cpu_verdicts(file: Path) -> list[str]:
    log = f"memref<{LOGGED}xf64>"
    theirs = np.ones(LOGGED)
    with scratch_folder() as folder:
        try:
            body, entry = logging(file.read_text())
            assert re.search(rf"@{entry}\([^)]*\) \{{", body)
            stock.Library(body, folder).call(entry, [theirs])
            assert theirs[0] > 1
        except (ToolError, OSError, AttributeError, AssertionError):
            return []
    kernel = f"""gpu.func @kernel(%log: {log}) kernel
        attributes {{known_block_size = array<i32: 1, 1, 1>}} {{
      func.call @{entry}(%log) : ({log}) -> ()
      gpu.return
    }}"""
    verdicts = []
    for device in DEVICES:
        ours = np.ones(LOGGED)
        try:
            loom = stock.raised(f"gpu.module @test {{\n{body}\n{kernel}\n}}")
            run(device, Program.of(loom, "kernel"), 1, ours)
            wrong = np.flatnonzero(~np.isclose(ours, theirs, rtol=1e-5, atol=1e-6, equal_nan=True))
            verdicts.append(f"WRONG at {wrong[:8]}" if len(wrong) else "right")
        except ToolError as error:
            verdicts.append(_cause(error.stderr))
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a copy of llvm-project 22")
    parser.add_argument("--only", default="", help="a regular expression for the tests' paths")
    parser.add_argument("--one", choices=DEVICES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        return gpu_test(options.source, options.one)
    root, is_wrong = options.source / "mlir/test/Integration", False
    for folder in [
        "GPU",
        "Dialect/Vector/CPU",
        "Dialect/Arith/CPU",
        "Dialect/Math/CPU",
        "Dialect/MemRef",
    ]:
        tally = []
        for file in sorted((root / folder).glob("**/*.mlir" if folder == "GPU" else "*.mlir")):
            if not re.search(options.only, str(file)):
                continue
            if folder != "GPU":
                verdicts = cpu_verdicts(file)
            elif not VENDORS.search(file.read_text()):
                verdicts = [gpu_verdict(file, device) for device in DEVICES]
            else:
                continue
            if verdicts:
                tally.append(set(verdicts) == {"right"})
                is_wrong |= any(re.match("WRONG|CHECK", each) for each in verdicts)
                print(f"{file.relative_to(root)}: {'; '.join(dict.fromkeys(verdicts))}", flush=True)
        print(f"{folder}: {sum(tally)} of {len(tally)} are right on {' and '.join(DEVICES)}\n")
    sys.exit(is_wrong)


if __name__ == "__main__":
    main()
