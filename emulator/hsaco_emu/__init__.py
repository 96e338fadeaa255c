"""Executes AMDGPU code objects on the CPU, following the pseudocode of AMD's ISA manuals."""

from .code_object import CodeObject
from .dispatch import Argument, Launch, Pointer, Triple, run
from .errors import BadInput, EmulatorError, Fault, Overrun, Trap, Unsupported
from .statistics import Statistics

__all__ = [
    "Argument",
    "BadInput",
    "CodeObject",
    "EmulatorError",
    "Fault",
    "Launch",
    "Overrun",
    "Pointer",
    "Statistics",
    "Trap",
    "Triple",
    "Unsupported",
    "run",
]
