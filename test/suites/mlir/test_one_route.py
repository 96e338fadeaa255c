"""The stock mlir-opt with the plugin gives the bytes that loom-compile gives.

LOOM_WHOLE_CORPUS=1 takes each kernel to every family. Otherwise the kernels take them in turn.
"""

import os
import re
import subprocess

import pytest

from loomtest import ROOT, Program, corpus, tool
from loomtest.tools import LLVM, execute

TARGETS = ["amdgpu:gfx1151", "nvptx:sm_80", "cpu:x86-64-v3"]
PLUGIN = tool("libloom_plugin.so")


def case_kernels():
    """The first kernel of each case."""
    for file in sorted((ROOT / "test/programs/cases").rglob("*.loom")):
        if first := re.search(r"^kernel\.def .*?@([\w.]+)\(", file.read_text(), re.M):
            yield file.stem, Program.of(file, first[1])


PROGRAMS = corpus.kernels() | dict(case_kernels())
TURNS = [
    (name, target)
    for number, name in enumerate(PROGRAMS)
    for target in (TARGETS if os.getenv("LOOM_WHOLE_CORPUS") else [TARGETS[number % len(TARGETS)]])
]


def object_in(text):
    escaped = re.search(r'gpu\.binary .*(?:bin|assembly) = "([^"]*)"', text)[1].encode()
    return re.sub(
        rb"\\(\\|..)", lambda it: it[1] if it[1] == b"\\" else bytes([int(it[1], 16)]), escaped
    )


def through_the_plugin(program, target, folder, passes):
    linked, module = folder / "linked.loombc", folder / "linked.mlir"
    execute(tool("loom-link"), *program.command_line(folder), "--to=bc", f"--output={linked}")
    execute(tool("loom-translate"), "--import-loom", linked, "-o", module)
    plugin = [f"--load-dialect-plugin={PLUGIN}", f"--load-pass-plugin={PLUGIN}"]
    pipeline = f"--pass-pipeline=builtin.module({passes.replace('TARGET', target)})"
    command = [LLVM / "mlir-opt", *plugin, pipeline, module]
    return subprocess.run(command, capture_output=True, text=True)


def through_the_driver(program, target, folder, *flags):
    options = [f"--target={target}", "--retarget", f"--output={folder / 'code'}", *flags]
    command = [tool("loom-compile"), *program.command_line(folder), *options]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(("name", "target"), TURNS)
def test_both_give_one_artifact_or_one_refusal(name, target, tmp_path):
    program = PROGRAMS[name]
    passes = f"loom-specialize{{target=TARGET root={program.root} retarget=true}},"
    passes += "loom-convert-kernels{target=TARGET},loom-to-binary"
    plugin = through_the_plugin(program, target, tmp_path, passes)
    driver = through_the_driver(program, target, tmp_path)
    assert plugin.returncode == driver.returncode, plugin.stderr + driver.stderr
    if driver.returncode:
        assert re.search(r"error: (.*)", driver.stderr)[1] in plugin.stderr
    else:
        assert object_in(plugin.stdout) == (tmp_path / "code").read_bytes()


@pytest.mark.parametrize(
    ("target", "format"),
    [
        ("amdgpu:gfx942", "amdgpu-asm"),
        ("cpu:aarch64", "host-library"),
        ("cpu:aarch64", "host-header"),
    ],
)
def test_other_formats_agree(target, format, tmp_path):
    program = Program.of(ROOT / "docs/examples/axpy.loom", "axpy")
    passes = f"loom-to-binary{{target=TARGET format={format}}}"
    plugin = through_the_plugin(program, target, tmp_path, passes)
    assert through_the_driver(program, target, tmp_path, f"--format={format}").returncode == 0
    assert object_in(plugin.stdout) == (tmp_path / "code").read_bytes()


def test_an_instrumented_kernel_agrees(tmp_path):
    program, target = Program.of(ROOT / "docs/examples/axpy.loom", "axpy"), TARGETS[0]
    passes = "loom-sanitize,loom-to-binary{target=TARGET}"
    plugin = through_the_plugin(program, target, tmp_path, passes)
    assert through_the_driver(program, target, tmp_path, "--sanitizer=all").returncode == 0
    assert object_in(plugin.stdout) == (tmp_path / "code").read_bytes()
