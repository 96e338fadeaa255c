"""The stock mlir-opt with the plugin gives the bytes that loom-compile gives."""

import re
import subprocess

import pytest

from loomtest import ROOT, Program, corpus, tool
from loomtest.tools import LLVM, execute

TARGETS = ["amdgpu:gfx1151", "nvptx:sm_80", "cpu:x86-64-v3"]
PLUGIN = tool("libloom_plugin.so")


def case_programs():
    """Each case, with all its kernels as roots."""
    for file in sorted((ROOT / "test/programs/cases").rglob("*.loom")):
        sources = tuple(it for it in (file, file.with_suffix(".cpp")) if it.exists())
        kernels = re.findall(r"^kernel\.de(?:f|cl) .*?@([\w.]+)\(", file.read_text(), re.M)
        yield file.stem, Program(sources, ",".join(kernels))


PROGRAMS = corpus.kernels() | dict(case_programs())


def inputs(program, folder):
    """Here a program's root may be a list."""
    others = (it for it in program.command_line(folder) if not it.startswith("--root="))
    return [*others, *(f"--root={it}" for it in program.root.split(","))]


def object_in(text):
    escaped = re.search(r'gpu\.binary .*(?:bin|assembly) = "([^"]*)"', text)[1].encode()
    return re.sub(
        rb"\\(\\|..)", lambda it: it[1] if it[1] == b"\\" else bytes([int(it[1], 16)]), escaped
    )


def through_the_plugin(program, target, folder, passes):
    linked, module = folder / "linked.loombc", folder / "linked.mlir"
    if not module.exists():
        execute(tool("loom-link"), *inputs(program, folder), "--to=bc", f"--output={linked}")
        execute(tool("loom-translate"), "--import-loom", linked, "-o", module)
    plugin = [f"--load-dialect-plugin={PLUGIN}", f"--load-pass-plugin={PLUGIN}"]
    pipeline = f"--pass-pipeline=builtin.module({passes.replace('TARGET', target)})"
    command = [LLVM / "mlir-opt", *plugin, pipeline, module]
    return subprocess.run(command, capture_output=True, text=True)


def through_the_driver(program, target, folder, *flags):
    options = [f"--target={target}", "--retarget", f"--output={folder / 'code'}", *flags]
    command = [tool("loom-compile"), *inputs(program, folder), *options]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("name", PROGRAMS)
def test_both_give_one_artifact_or_one_refusal(name, tmp_path):
    program = PROGRAMS[name]
    passes = f"loom-specialize{{target=TARGET root={program.root} retarget=true}},"
    passes += "loom-convert-kernels{target=TARGET},loom-to-binary"
    for target in TARGETS:
        plugin = through_the_plugin(program, target, tmp_path, passes)
        driver = through_the_driver(program, target, tmp_path)
        assert plugin.returncode == driver.returncode, target + plugin.stderr + driver.stderr
        if driver.returncode:
            assert re.search(r"error: (.*)", driver.stderr)[1] in plugin.stderr, target
        else:
            assert object_in(plugin.stdout) == (tmp_path / "code").read_bytes(), target


@pytest.mark.parametrize(
    ("target", "format"),
    [
        ("amdgpu:gfx942", "amdgpu-asm"),
        ("spirv:vulkan1.3+bda+subgroup32", "spirv-binary"),
        ("wasm:simd128", "wasm-binary"),
        ("wasm:simd128", "wasm-loader"),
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
