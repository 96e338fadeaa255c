"""The mistakes of a first hour with the tools: each message says what to do."""

import shutil

import pytest

from loomtest.tools import ROOT, ToolError, execute, tool

RUN = "loom-run axpy.loom --workload=1 --input=1 --input=2.0 --input=1xf32 --input=1xf32"


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("loom-test .", "'.' is a folder; name its files, as in ./*.loom"),
        ("loom-run axpy.hsaco", "axpy.hsaco: the file is compiled code; give its Loom source"),
        ("loom-run axpy.loom x.npy", "x.npy: the file is a NumPy array"),
        ("loom-compile f.mlir", "note: the file is read as Loom; loom-opt and loom-translate"),
        ("loom-compile /dev/null", "export no command program, kernel or function"),
        ("loom-format axpy.loom -o no/a", "cannot write 'no/a': its folder does not exist"),
        ("loom-test axpy.loom --case=axpy", "the inputs have `@axpy_is_exact`"),
        (f"{RUN} --output=y.npy", "write ARGUMENT=FILE.npy, with one of count, a, x, y"),
        ("loom-compile-report report.json", "Usage: loom-compile-report show REPORT"),
        ("loom-compile-report show axpy.loom", "`loom-compile --compile-report=details` writes"),
    ],
)
def test_the_message_helps(tmp_path, monkeypatch, command, advice):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "docs/examples/axpy.loom", tmp_path)
    (tmp_path / "axpy.hsaco").write_bytes(b"\x7fELF\x02\x01\x01\x40\xe0")
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\x01\x00")
    (tmp_path / "f.mlir").write_text("func.func @f() { return }\n")
    name, *words = command.split()
    with pytest.raises(ToolError) as error:
        execute(tool(name), *words)
    assert advice in error.value.stderr
