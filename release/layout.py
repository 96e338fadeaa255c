"""Lays out a package as an installation prefix. docs/installing.md lists what is where."""

import os
import re
import shutil
from pathlib import Path

from . import elf, licenses
from .workspace import ROOT, PackagingError, Workspace, output_of

#: One static library of each of Debian's packages that is linked in.
ARCHIVES = ("libLLVMCore.a", "libMLIRCAPIIR.a", "liblldELF.a", "libclangAST.a", "libPolly.a")
COMPLETIONS = {
    "bash": "share/bash-completion/completions/{}",
    "fish": "share/fish/vendor_completions.d/{}.fish",
    "zsh": "share/zsh/site-functions/_{}",
}


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(
            source, destination, ignore=shutil.ignore_patterns("node_modules", "*.vsix")
        )
    else:
        shutil.copy(source, destination)


def _built(folder: Path, name: str) -> Path:
    if not (folder / name).exists():
        raise PackagingError(
            f"{folder / name} is missing: run `cargo build --workspace --examples`"
        )
    return (folder / name).resolve()


def _llvm_folder(binary: Path) -> Path:
    for name, path in elf.loaded_by(binary).items():
        if name.startswith("libMLIR.so"):
            return path.parent
    raise PackagingError(f"{binary} must link MLIR's shared library, as it does in the checkout")


def stage_manual(folder: Path) -> None:
    """With each source file that a page links to, at the same place as in the checkout."""
    for name in ("README.md", "docs", "editors"):
        _copy(ROOT / name, folder / name)
    for page in [folder / "README.md", *folder.glob("docs/**/*.md")]:
        prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
        for link in re.findall(r"\]\((?!\w+:)([^)#]+)", prose):
            linked = Path(os.path.normpath(page.parent / link))
            if not linked.exists():
                _copy(ROOT / linked.relative_to(folder), linked)


def stage_tools(workspace: Workspace, built: Path, prefix: Path) -> None:
    """The library holds the code of every tool that needs LLVM: see tools/bundle."""
    bundle = _built(built, "examples/libloom_bundle.so")
    llvm = _llvm_folder(_built(built, "loom-opt"))
    libraries = elf.loaded_by(bundle)
    elf.relocate(bundle, prefix / "lib/libloomc.so", "loom")
    output_of("patchelf", "--set-soname", "libloomc.so", prefix / "lib/libloomc.so")
    # It is the Python extension too, and the tools and C hosts load it with no Python.
    elf.weaken(prefix / "lib/libloomc.so", (b"Py", b"_Py"))
    elf.copy_stripped(_built(built, "loom-opt"), prefix / "lib/loom/loom-opt")
    for name in workspace.tools:
        tool = _built(built, name)
        program = tool if name == "loom-replay" else _built(built, "examples/loom-starter")
        elf.copy_stripped(program, prefix / "bin" / name)
        for shell, place in COMPLETIONS.items():
            script = prefix / place.format(name)
            script.parent.mkdir(parents=True, exist_ok=True)
            script.write_text(output_of(tool, f"--completions={shell}"))
    for name, library in libraries.items():
        elf.relocate(library, prefix / "lib/loom" / name, ".")

    _copy(ROOT / "compiler/c/include", prefix / "include")
    _copy(ROOT / "compiler/c/cmake", prefix / "lib/cmake/loomc")
    _copy(ROOT / "cmake", prefix / "lib/cmake/Loom")
    stage_manual(prefix / "share/loom")
    foreign = [*libraries.values(), *(llvm / name for name in ARCHIVES)]
    crates = workspace.linked_into("loom-tools", "loom-c", "loom-python")
    licenses.gather(prefix / "share/loom/licenses", foreign, crates)


def stage_plugin(workspace: Workspace, built: Path, prefix: Path) -> None:
    """The plugin keeps its search path: it must use the MLIR of the program that loads it."""
    plugin = _built(built, "libloom_plugin.so")
    _copy(plugin, prefix / "lib" / plugin.name)
    _copy(ROOT / "plugin/include", prefix / "include")
    _copy(ROOT / "dialects/ods", prefix / "include/loom/ods")
    _copy(ROOT / "cmake", prefix / "lib/cmake/Loom")
    foreign = [_llvm_folder(plugin) / name for name in ARCHIVES]
    crates = workspace.linked_into("loom-plugin")
    licenses.gather(prefix / "share/loom-plugin/licenses", foreign, crates)
