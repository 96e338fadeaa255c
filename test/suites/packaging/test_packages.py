"""The packages, installed outside the checkout by the commands of docs/installing.md."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from loomtest import ROOT
from loomtest.hiding import without_llvm
from loomtest.manual import Block, Page, run_blocks
from loomtest.tools import LLVM, execute

INSTALLING = Page(ROOT / "docs/installing.md")
EXAMPLES = [*ROOT.glob("docs/examples/**/*.loom"), *ROOT.glob("docs/examples/**/*.py")]
#: All that a package may take from the system.
SYSTEM = {"ld-linux-x86-64", "libc", "libgcc_s", "libm", "libstdc++", "libz"}
CAPTURED = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
KERNELS_PROJECT = """# CMakeLists.txt
cmake_minimum_required(VERSION 3.20)
project(Kernels NONE)
find_package(Loom REQUIRED)
loom_add_kernels(axpy TARGET gfx1151 SOURCES docs/examples/axpy.loom)
set(source ${CMAKE_SOURCE_DIR}/docs/examples/cxx)
add_custom_command(OUTPUT activate.loombc VERBATIM
  COMMAND Loom::loom-import-cxx ${source}/activate.cpp --to=bc --output=activate.loombc)
loom_add_kernels(activate TARGET gfx1151
  SOURCES ${CMAKE_BINARY_DIR}/activate.loombc ${source}/activation.loom)
"""
IMPORT_JOB = "loom-import-cxx docs/examples/cxx/scale.cu --root='scale<2>'"
CXX_JOB = (
    "loom-compile docs/examples/cxx/{activate.cpp,activation.loom} --target=gfx1151 -o a.hsaco"
)


def documented(command):
    [block] = [it for it in INSTALLING.blocks if it.text.startswith(command)]
    return replace(block, kind="sh")


def shell(script):
    return Block("this test", "sh", script)


def users_environment(folder):
    python = Path(sys.base_prefix, "bin")
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("LOOM_", "PYTHON", "LD_"))}
    folders = {"XDG_DATA_HOME": str(folder / "data"), "XDG_CACHE_HOME": str(folder / "cache")}
    return kept | {"PATH": f"{python}:/usr/bin:/bin", **folders}


def foreign_libraries(log, prefix):
    """What the loader's log shows to have come from outside `prefix`."""
    loaded = [Path(it).resolve() for it in re.findall(r"calling init: (/\S+)", log.read_text())]
    assert "libloomc.so" in {it.name for it in loaded}
    return {it.name.split(".")[0] for it in loaded if not it.is_relative_to(prefix)}


def test_the_archive_and_the_wheel_work_with_no_llvm(tmp_path):
    execute(ROOT / "scripts/package", "archive", "wheel", "--compression=0", f"--output={tmp_path}")
    environment, launcher = users_environment(tmp_path), without_llvm(ROOT)
    # The emulator's builds are named by their sources, and would take longer than all the rest.
    home = tmp_path / "data/loom/emulator-0.1.0"
    shutil.copytree(ROOT / ".venv/hsaco-emu", home / ".venv/hsaco-emu")
    shutil.copy(ROOT / "compiler/c/examples/compile.c", tmp_path)
    shutil.copytree(ROOT / "test/suites/embedding/llama", tmp_path / "llama")

    def use(prefix, *blocks):
        every_tool = f"for tool in {prefix}/bin/loom-*; do $tool --version; done"
        traced = f"LD_DEBUG=libs {CXX_JOB} 2> loader.log"
        copy_manual = shell(f"cp -r {prefix}/share/loom/docs .")
        blocks = [blocks[0], copy_manual, *blocks[1:], shell(every_tool), shell(traced)]
        blocks += [shell(IMPORT_JOB), Block("this test", "text", "kernel.def @scale.2() {")]
        examples = [it.read_text() for it in EXAMPLES]
        run_blocks(blocks, tmp_path, environment, examples, launcher)
        assert foreign_libraries(tmp_path / "loader.log", prefix) <= SYSTEM

    archive = tmp_path / "loom-0.1.0-x86_64-linux"
    use(
        archive,
        documented("tar -xf loom-0"),
        Block("this test", "sh fails", "loom-test docs/examples/axpy.loom --device=emulator"),
        Block("this test", "text", "the emulator is not set up: run `loom-setup-emulator`"),
        documented("loom-setup-emulator"),
        *Page(ROOT / "docs/first-kernel.md").blocks,
        shell("loom-test docs/examples/axpy.loom --record=saved; loom-replay saved --device=cpu"),
        shell(
            f"cc compile.c -I{archive}/include {archive}/lib/libloomc.so -Wl,-rpath,{archive}/lib\n"
            "./a.out docs/examples/embedding/scale.loom scale.hsaco"
        ),
        shell(
            f"cmake -S llama -B llama -G Ninja -DCMAKE_PREFIX_PATH={archive}\n"
            "cmake --build llama\n"
            "llama/host gfx1151 llama docs/examples/axpy.loom --root=axpy --workload=300"
        ),
        Block("this test", "cmake", KERNELS_PROJECT),
        shell(f"cmake . -G Ninja -DCMAKE_PREFIX_PATH={archive} && cmake --build ."),
    )
    for kernel in ("row_sum", "scale", "axpy", "activate"):
        assert f"T {kernel}\n" in execute(LLVM / "llvm-nm", tmp_path / f"{kernel}.hsaco")

    manual = archive / "share/loom"
    for page in map(Page, [manual / "README.md", *manual.glob("docs/**/*.md")]):
        assert [file for file, _ in page.links if not file.exists()] == []

    exported = execute(LLVM / "llvm-nm", "-Dj", "--defined-only", archive / "lib/libloomc.so")
    others = {it for it in exported.split() if not it.startswith("loomc_")}
    assert others == {"loom_run_tool", "PyInit__native"}
    # With the system's MLIR in sight again, the released `loom-opt` loads a plugin.
    failed = subprocess.run([archive / "bin/loom-opt", "--load-pass-plugin=none.so"], **CAPTURED)
    assert "Failed to load passes from 'none.so'" in failed.stderr

    licensed = {it.name.split("_")[0] for it in (archive / "share/loom/licenses").iterdir()}
    assert {"llvm-22-dev", "libmlir-22-dev", "libclang-22-dev", "liblld-22"} <= licensed
    assert {"LICENSE", "rust-std", "rust-melior", "rust-pyo3", "rust-serde"} <= licensed

    installed = tmp_path / "environment"
    use(
        installed,
        documented("python3 -m venv"),
        shell("loom-test docs/examples/axpy.loom --device=emulator"),
        *Page(ROOT / "docs/matrix-kernels.md").blocks,
        *Page(ROOT / "docs/small-model.md").blocks,
        # The package finds its tools where the environment is not active, too.
        shell("deactivate; python3() { environment/bin/python $1; }"),
        *Page(ROOT / "docs/python.md").blocks,
        *Page(ROOT / "docs/builder.md").blocks,
        shell(". environment/bin/activate"),
    )
    assert list(installed.glob("lib/*/site-packages/loom_compiler/py.typed"))
    # The builder's stub takes the manual's example, and refuses a misspelt word.
    [example, *_] = Page(ROOT / "docs/builder.md").blocks
    (tmp_path / "typed.py").write_text(example.text + 'kernel.workitem_id("w")\n')
    mypy = [sys.executable, "-m", "mypy", f"--python-executable={installed}/bin/python", "typed.py"]
    found = subprocess.run(mypy, cwd=tmp_path, env=environment, **CAPTURED).stdout
    assert "Literal['w']" in found and "Found 1 error" in found, found
    # pytest would keep this gigabyte for three runs.
    shutil.rmtree(tmp_path)


def test_the_plugin_loads_in_the_systems_mlir_and_cmake_finds_it(tmp_path):
    execute(ROOT / "scripts/package", "plugin", f"--output={tmp_path}")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(Fold C)
        find_package(Loom REQUIRED)
        add_executable(fold {ROOT}/docs/examples/cmake/fold.c)
        target_link_libraries(fold {LLVM.parent}/lib/libMLIRCAPIIR.a Loom::Plugin stdc++)
    """)
    blocks = [
        documented("tar -xf loom-plugin"),
        shell("cmake -B build -G Ninja -DCMAKE_PREFIX_PATH=$PWD/loom-plugin-0.1.0-x86_64-linux"),
        shell("cmake --build build && build/fold"),
        Block("this test", "text", "module { ... loom_index.constant ... Linking ... constant 42"),
    ]
    run_blocks(blocks, tmp_path, users_environment(tmp_path))


def test_a_build_with_no_llvm_asks_for_the_packages_that_the_manual_lists(tmp_path):
    launcher = without_llvm(ROOT)
    if not launcher:
        pytest.skip("LLVM cannot be hidden")
    execute("rustc", "--edition=2024", ROOT / "toolchain/build.rs", "-o", tmp_path / "check")
    printed = execute(*launcher, "env", "-i", "PATH=/nowhere", tmp_path / "check")
    errors = re.findall(r"cargo::error= *(.*)", printed)
    assert errors[0].endswith("there is no `llvm-config`.")
    manual = re.sub(r"\\\n *", "", documented("sudo apt-get").text)
    assert errors[2:] == manual.splitlines()[:2]
