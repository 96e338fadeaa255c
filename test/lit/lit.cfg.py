"""Configures lit. The tools come from $LOOM_BIN, or else from target/release."""

import os
from pathlib import Path

import lit.formats

root = Path(__file__).resolve().parents[2]
tools = Path(os.environ.get("LOOM_BIN", root / "target/release")).resolve()
llvm = Path(os.environ.get("LLVM_SYS_221_PREFIX", "/usr/lib/llvm-22"), "bin")
corpus = Path(os.environ.get("LOOM_CORPUS", root / ".cache/corpus")).resolve()

config.name = "Loom"
config.test_format = lit.formats.ShTest()
config.suffixes = [".loom", ".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(root / "test/lit")
config.test_exec_root = str(root / "target/lit")

# LLVM's folder supplies FileCheck, not, split-file, llvm-objdump and the stock mlir-opt.
config.environment["PATH"] = os.pathsep.join([str(tools), str(llvm), os.environ["PATH"]])
# Downloading the corpus takes the settings of pip and Cargo.
prefixes = ("LOOM_", "UPSTREAM_LOOM_", "XDG_", "PIP_", "CARGO_", "RUSTUP_", "SSL_")
for name, value in os.environ.items():
    if name == "HOME" or name.startswith(prefixes):
        config.environment[name] = value

finishing = (
    "--async-to-async-runtime --convert-async-to-llvm --expand-strided-metadata --lower-affine"
    " --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts"
)
libraries = ["runner_utils", "c_runner_utils", "async_runtime"]
runtime = " ".join(f"--shared-libs={llvm.parent}/lib/libmlir_{it}.so" for it in libraries)

config.substitutions += [
    ("%plugin", str(tools / "libloom_plugin.so")),
    # What a module of host code needs before `mlir-runner` takes it, and that runner.
    ("%finish-host", f"mlir-opt {finishing}"),
    ("%run-host", f"mlir-runner -O0 --entry-point-result=void {runtime}"),
    ("%llvm_include", str(llvm.parent / "include")),
    ("%tools", str(tools)),
    ("%get-corpus", str(root / "scripts/get-corpus")),
    ("%corpus", str(corpus)),
    ("%peer", str(root / "test/tools/peer/upstream-loom")),
    ("%python", str(root / ".venv/bin/python")),
    ("%ptxas", str(root / ".venv/lib/*/site-packages/nvidia/cuda_nvcc/bin/ptxas")),
    ("%root", str(root)),
]
