"""Measures generated code and compile time, side by side with other compilers."""
