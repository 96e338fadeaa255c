from pathlib import Path

import torch

from loom_compiler import Module
from loom_compiler.torch import custom_op

kernel = Module(Path("docs/examples/axpy.loom")).load("axpy")
axpy = custom_op("mine::axpy", kernel, mutates=["y"], workload=lambda count, *_: count)

x, y = torch.arange(5.0), torch.ones(5)
axpy(len(x), 2.0, x, y)  # or torch.ops.mine.axpy
print(y)
