"""A model of the PTX that the compiler emits, from NVIDIA's manual. It has never met hardware."""

from .machine import Argument, Triple, launch
from .memory import Fault, Pointer
from .syntax import Entry, parse

__all__ = ["Argument", "Entry", "Fault", "Pointer", "Triple", "launch", "parse"]
