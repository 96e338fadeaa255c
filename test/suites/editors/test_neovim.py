"""Headless Neovim, set up as the manual says, edits a kernel. `session.lua` has the steps."""

import os
import shutil
import subprocess

from loomtest.tools import ROOT, tool


def test_a_session(tmp_path):
    shutil.copy(ROOT / "docs/examples/axpy.loom", tmp_path)
    shutil.copytree(ROOT / "docs/examples/command", tmp_path, dirs_exist_ok=True)
    (tmp_path / "sum.mlir").write_text(
        "loom_func.def @sum(%a: f32) -> (f32) {\n  loom_func.return %b : f32\n}\n"
    )
    shutil.copytree(ROOT / "editors/neovim", tmp_path / "data/nvim/site/pack/loom/start/loom")
    folders = ["config", "data", "state", "cache"]
    settings = {f"XDG_{it.upper()}_HOME": str(tmp_path / it) for it in folders}
    settings["PATH"] = f"{tool('loom-lsp').parent}{os.pathsep}{os.environ['PATH']}"
    session = f"luafile {ROOT}/test/suites/editors/session.lua"
    result = subprocess.run(
        ["nvim", "--headless", "-n", "axpy.loom", "-c", session],
        cwd=tmp_path,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.stdout == "all is well\n", result.stdout + result.stderr
