"""Generators of programs whose results are known without the compiler. See docs/generators.md."""

from .trial import Buffer, Generator, Recipe, Scalar, Trial

__all__ = ["Buffer", "Generator", "Recipe", "Scalar", "Trial"]
