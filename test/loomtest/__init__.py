"""What the Python tests and benchmarks share: the two compilers, the corpus and the devices."""

from .devices import Kernel, launch_with_tool, run
from .program import Program
from .tools import ROOT, ToolError, compile_ours, compile_peer, tool

__all__ = [
    "ROOT",
    "Kernel",
    "Program",
    "ToolError",
    "compile_ours",
    "compile_peer",
    "launch_with_tool",
    "run",
    "tool",
]
