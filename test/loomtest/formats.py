"""bf16, which NumPy lacks, held as `uint16` bits."""

import numpy as np

from .devices import Array


def to_bf16(values: Array) -> Array:
    """Rounds finite values to `f32` and then to nearest even."""
    bits = np.asarray(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def from_bf16(bits: Array) -> Array:
    return (bits.astype(np.uint32) << 16).view(np.float32)
