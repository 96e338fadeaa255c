"""Builds Loom programs from Python, with a function for each op. Errors point at the Python line.

from loom_compiler.builder.ops import func, scalar

with Builder() as source, func.def_("twice", parameters={"x": "f32"}, returns=["f32"]) as (x,):
    func.return_(scalar.addf(x, x))
module = Module(source)
"""

from ._source import Builder
from ._tree import Op, Region, Value

__all__ = ["Builder", "Op", "Region", "Value"]
