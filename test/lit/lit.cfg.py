"""Configures lit. The tools come from $LOOM_BIN, or else from target/release."""

import os
import subprocess
from pathlib import Path

import lit.formats

root = Path(__file__).resolve().parents[2]
tools = Path(os.environ.get("LOOM_BIN", root / "target/release")).resolve()
llvm = Path(os.environ.get("LLVM_SYS_221_PREFIX", "/usr/lib/llvm-22"), "bin")
corpus = subprocess.check_output([root / "scripts/get-corpus"], text=True).strip()

config.name = "Loom"
config.test_format = lit.formats.ShTest()
config.suffixes = [".loom", ".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(root / "test/lit")
config.test_exec_root = str(root / "target/lit")

# LLVM's folder supplies FileCheck, not, split-file, llvm-objdump and the stock mlir-opt.
config.environment["PATH"] = os.pathsep.join([str(tools), str(llvm), os.environ["PATH"]])
for name, value in os.environ.items():
    if name == "HOME" or name.startswith(("LOOM_", "UPSTREAM_LOOM_", "XDG_")):
        config.environment[name] = value

config.substitutions += [
    ("%plugin", str(tools / "libloom_plugin.so")),
    ("%llvm_include", str(llvm.parent / "include")),
    ("%tools", str(tools)),
    ("%corpus", corpus),
    ("%peer", str(root / "test/peer/upstream-loom")),
    ("%python", str(root / ".venv/bin/python")),
    ("%ptxas", str(root / ".venv/lib/*/site-packages/nvidia/cuda_nvcc/bin/ptxas")),
    ("%root", str(root)),
]
