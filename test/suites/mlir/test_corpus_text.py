"""Every file of the corpus through the printer, bytecode and MLIR text."""

import subprocess

from loomtest import corpus, tool
from loomtest.tools import PEER, execute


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
