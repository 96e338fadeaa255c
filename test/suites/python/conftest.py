"""The package `loom_compiler`, from the checkout, with the tools that are under test."""

import os

import pytest

from loomtest import tool


@pytest.fixture(autouse=True)
def surroundings(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tool("loom-run").parent), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
