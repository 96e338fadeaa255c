"""The corpus in MLIR text, as written and once specialized, in the stock mlir-opt."""

import re

import pytest

from loomtest import corpus, tool
from loomtest.tools import LLVM, execute

PLUGIN = tool("libloom_plugin.so")
GENERIC = "--mlir-print-op-generic"


def mlir_opt(file, *flags):
    plugin = [f"--load-dialect-plugin={PLUGIN}", f"--load-pass-plugin={PLUGIN}"]
    return execute(LLVM / "mlir-opt", *plugin, "--mlir-print-debuginfo", file, *flags)


def round_trip(bytecode, folder):
    """Returns the ops that only the generic form could hold."""
    text = folder / "spelled.mlir"
    text.write_text(mlir_opt(bytecode))
    assert mlir_opt(text, GENERIC) == mlir_opt(bytecode, GENERIC)
    return re.findall(r'(?m)^ *(?:%\S+ = )?("loom_.*)', text.read_text())


@pytest.mark.parametrize("name", corpus.kernels())
def test_every_op_is_spelled_and_read_back(name, tmp_path):
    program = corpus.kernels()[name]
    linked, specialized = tmp_path / "linked.loombc", tmp_path / "specialized.mlirbc"
    execute(tool("loom-link"), *program.command_line(tmp_path), "--to=bc", f"--output={linked}")
    assert round_trip(linked, tmp_path) == []

    specialize = f"loom-specialize{{target=gfx1151 root={program.root} retarget=true}}"
    pipeline = f"--pass-pipeline=builtin.module({specialize})"
    mlir_opt(linked, pipeline, "--emit-bytecode", "-o", specialized)
    assert round_trip(specialized, tmp_path) == []
