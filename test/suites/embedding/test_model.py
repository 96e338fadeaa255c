"""Command programs of the corpus's model. `scripts/check model` does them all."""

import pytest

from hsaco_emu import CodeObject
from loomtest import model
from loomtest.tools import PEER, execute, tool


@pytest.mark.parametrize("root", ["qwen38_gdn_layer0_decode", "qwen38_mtp_warm"])
def test_a_program_has_the_kernels_that_upstream_gives_it(root, tmp_path):
    ours = model.compile_program(model.sources(), root, tmp_path / "ours", "--target=gfx1151")
    config = [f"--config={key}={value}" for key, value in model.CONFIG.items()]
    (tmp_path / "peer").mkdir()
    execute(
        PEER, "program", *model.sources(), f"--root={root}", *config, f"--output={tmp_path}/peer"
    )

    def exports(folder):
        files = (tmp_path / folder).glob("*.hsaco")
        return {
            name: it for file in files for name, it in CodeObject(file.read_bytes()).kernels.items()
        }

    kernels = exports("ours")
    assert kernels.keys() == exports("peer").keys()
    for wave in ours["programs"][0]["program"]["waves"]:
        for dispatch in wave:
            kernel = kernels[ours["entries"][dispatch["entry"]]["export"]]
            assert dispatch["workgroup_size"] == kernel.metadata[".reqd_workgroup_size"]
            assert len(dispatch["arguments"]) == len(kernel.explicit_arguments)


def test_bytecode_gives_the_same_program_and_the_same_code(tmp_path):
    root, files = "qwen38_attention_layer3_decode", []
    for index, source in enumerate(model.sources()):
        files.append(tmp_path / f"{index}.loombc")
        execute(tool("loom-format"), source, "--to=bc", f"--output={files[-1]}")
    text = model.compile_program(model.sources(), root, tmp_path / "text", "--target=gfx1151")
    assert model.compile_program(files, root, tmp_path / "bytecode", "--target=gfx1151") == text
    assert len(text["entries"]) > 5
    for name in (entry["artifact"] for entry in text["entries"]):
        assert (tmp_path / "text" / name).read_bytes() == (
            tmp_path / "bytecode" / name
        ).read_bytes()
