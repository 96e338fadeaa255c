"""Every file of the corpus through the printer, bytecode and MLIR text."""

import re
import subprocess

import pytest

from loomtest import corpus, tool
from loomtest.tools import LLVM, PEER, execute

PLUGIN = tool("libloom_plugin.so")
GENERIC = "--mlir-print-op-generic"


def is_whole(file):
    """The others are for the NPU, or are fragments and templates that the crate fills in."""
    return not file.name.endswith(".xdna.loom") and not {"image", "tensor"} & set(file.parts[-2:])


def piped(name, flag, data):
    return subprocess.run([tool(name), flag], input=data, capture_output=True, check=True).stdout


def test_canonical_text_is_the_peers_and_survives_bytecode_and_mlir(tmp_path):
    files = sorted(filter(is_whole, corpus.folder().rglob("*.loom")))
    respelled = 0
    for file in files:
        source, canonical = file.read_text(), execute(tool("loom-format"), file)
        # The peer knows only the earlier spelling of one predicate.
        earlier = tmp_path / "earlier.loom"
        earlier.write_text(source.replace("multiple_of(", "mul("))
        assert canonical.replace("multiple_of(", "mul(") == execute(PEER, "format", earlier), file
        assert canonical.count("multiple_of(") == source.count("multiple_of("), file
        respelled += "multiple_of(" in source

        bytecode = piped("loom-format", "--to=bc", source.encode())
        assert piped("loom-format", "--to=text", bytecode).decode() == canonical, file
        mlir = piped("loom-translate", "--import-loom", source.encode())
        assert piped("loom-translate", "--export-loom", mlir).decode() == canonical, file
    assert (len(files), respelled) == (71, 6)


def mlir_opt(file, *flags):
    plugin = [f"--load-dialect-plugin={PLUGIN}", f"--load-pass-plugin={PLUGIN}"]
    return execute(LLVM / "mlir-opt", *plugin, "--mlir-print-debuginfo", file, *flags)


def round_trip(bytecode, folder):
    """Returns the ops that only the generic form could hold."""
    text = folder / "spelled.mlir"
    text.write_text(mlir_opt(bytecode))
    assert mlir_opt(text, GENERIC) == mlir_opt(bytecode, GENERIC)
    return re.findall(r'(?m)^ *(?:%\S+ = )?("loom_.*)', text.read_text())


def test_each_op_has_a_spelling_in_mlir_that_gives_it_back(tmp_path):
    bytecode = tmp_path / "file.loombc"
    for file in filter(is_whole, corpus.folder().rglob("*.loom")):
        bytecode.write_bytes(piped("loom-format", "--to=bc", file.read_bytes()))
        assert round_trip(bytecode, tmp_path) == [], file


@pytest.mark.parametrize("name", corpus.kernels())
def test_so_has_each_op_of_a_specialized_kernel(name, tmp_path):
    program = corpus.kernels()[name]
    linked, specialized = tmp_path / "linked.loombc", tmp_path / "specialized.mlirbc"
    execute(tool("loom-link"), *program.command_line(tmp_path), "--to=bc", f"--output={linked}")
    specialize = f"loom-specialize{{target=gfx1151 root={program.root} retarget=true}}"
    pipeline = f"--pass-pipeline=builtin.module({specialize})"
    mlir_opt(linked, pipeline, "--emit-bytecode", "-o", specialized)
    assert round_trip(specialized, tmp_path) == []
