"""Compiles Loom kernels, and runs them on NumPy arrays. No GPU is needed.

module = Module(Path("axpy.loom"))
hsaco = module.compile("axpy", target="gfx1151").code
module.run("axpy", len(x), 2.0, x, y, workload=[len(x)])  # changes y
"""

from ._diagnostics import CompilerWarning, Diagnostic, Error
from ._module import Artifact, Module

__all__ = ["Artifact", "CompilerWarning", "Diagnostic", "Error", "Module"]
