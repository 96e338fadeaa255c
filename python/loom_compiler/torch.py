"""Kernels as custom ops of PyTorch, which `torch.compile` keeps in its graphs."""

import keyword
import re
from collections.abc import Callable, Collection
from typing import Any

import torch

from ._arguments import Scalar
from ._loading import Loaded

__all__ = ["custom_op"]


def _parameter(position: int, name: str, type: str, is_mutated: bool) -> str:
    if type == "buffer":
        return f"Tensor(a{position}!) {name}" if is_mutated else f"Tensor {name}"
    if type == "i1":
        return f"bool {name}"
    return f"float {name}" if type.startswith(("f", "bf")) else f"SymInt {name}"


def _identifier(name: str) -> str:
    plain = re.sub(r"\W|^(?=\d)", "_", name)
    return plain + "_" * keyword.iskeyword(plain)


def custom_op(
    name: str,
    kernel: Loaded,
    *others: Loaded,
    mutates: Collection[str],
    workload: Callable[..., Scalar | tuple[Scalar, ...]] | None = None,
) -> Any:
    """Makes a kernel or a command program the op `name`, such as "mine::axpy", and returns it.

    The op takes the kernel's arguments, changes the buffers that `mutates` names, and returns
    nothing. `workload` computes what goes in brackets from those arguments. `others` are the same
    root on other devices, and the tensors of a call choose among them.
    """
    arguments = kernel.arguments
    buffers = [it for it, type in arguments if type == "buffer"]
    if isinstance(mutates, str) or not mutates or not set(mutates) <= set(buffers):
        raise ValueError(f"`mutates` must list one or more of the buffers {buffers}")
    kernels = {"cuda" if it.device in ("hip", "cuda") else "cpu": it for it in (kernel, *others)}
    if len(kernels) <= len(others) or any(it.arguments != arguments for it in others):
        raise ValueError("the kernels must have the same arguments, and different sorts of device")
    mutated = [position for position, (it, _) in enumerate(arguments) if it in mutates]

    def implementation(loaded: Loaded) -> Callable[..., None]:
        def run(*given: Any) -> None:
            # A tensor that is passed twice stays one buffer.
            copies = {id(it): it.detach().contiguous() for it in given if torch.is_tensor(it)}
            dense = [copies.get(id(it), it) for it in given]
            (loaded if workload is None else loaded[workload(*given)])(*dense)
            for position in mutated:
                if not given[position].is_contiguous():
                    given[position].copy_(dense[position])

        return run

    parameters = [
        _parameter(position, _identifier(it), type, position in mutated)
        for position, (it, type) in enumerate(arguments)
    ]
    (first, loaded), *rest = kernels.items()
    op = torch.library.custom_op(
        name,
        implementation(loaded),
        mutates_args=[_identifier(it) for it in mutates],
        device_types=first,
        schema=f"({', '.join(parameters)}) -> ()",
    )
    for device_type, loaded in rest:
        op.register_kernel(device_type, implementation(loaded))
    return op
