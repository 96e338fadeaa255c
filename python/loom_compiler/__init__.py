"""Compiles Loom kernels, and runs them on NumPy arrays and DLPack tensors. No GPU is needed.

module = Module(Path("axpy.loom"))
hsaco = module.compile("axpy", target="gfx1151").code
axpy = module.load("axpy")
axpy[len(x)](len(x), 2.0, x, y)  # changes y
"""

from ._diagnostics import CompilerWarning, Diagnostic, Error
from ._loading import LaunchTime, Loaded
from ._module import Artifact, Module
from ._tuning import Ranking

__all__ = [
    "Artifact",
    "CompilerWarning",
    "Diagnostic",
    "Error",
    "LaunchTime",
    "Loaded",
    "Module",
    "Ranking",
]
