"""The executed cases of every op, in groups that each make one kernel."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, cycle

from ..batch import Case, lanewise_case
from ..lanewise import operations
from ..numbers import I1, NUMBERS, Float, Number
from ..tools import DEFAULT_TARGET
from . import encodings, invocations, memory, values

Group = Callable[[], Iterable[Case]]


def _lanewise(element: Number, shape: tuple[int, ...]) -> Iterable[Case]:
    return (lanewise_case(each, shape) for each in operations(element))


def _odd_lengths(element: Number) -> Iterable[Case]:
    """LLVM pads such vectors, and that has faults of its own."""
    lengths = cycle([1, 5, 6, 7, 3])
    some = ("addf", "mulf", "addi", "shli", "maxnumf", "copysignf", "roundf")
    for each in operations(element):
        if " to " in each.syntax or "lt," in each.syntax or each.name in some:
            yield lanewise_case(each, (next(lengths),))


def _arithmetic(element: Number) -> Iterable[Case]:
    own = values.floats(element) if isinstance(element, Float) else values.integers(element)
    return chain(values.reductions(element), own if element != I1 else ())


def groups(target: str = DEFAULT_TARGET) -> dict[str, Group]:
    """By name. Collectives and matrices depend on the target."""
    wave = 64 if target.startswith("gfx9") or "wave64" in target else 32
    found: dict[str, Group] = {
        "bits": lambda: chain(values.bits(), values.packed_bytes()),
        "dots": values.dots,
        "indices": values.indices,
        "zero_signs": values.zero_signs,
        "formats": lambda: chain(encodings.formats(), encodings.queries()),
        "scales": lambda: chain(encodings.scales(), encodings.ggml()),
        "hadamard": encodings.hadamard,
        "buffers": memory.buffers,
        "transfers": memory.transfers,
        "control": invocations.control,
        "matrices": partial(invocations.matrices, target, wave),
        "votes": lambda: chain(invocations.coordinates(wave), invocations.votes(wave)),
    }
    for name, element in NUMBERS.items():
        found[f"scalars-{name}"] = partial(_lanewise, element, ())
        found[f"vectors-{name}"] = partial(_lanewise, element, (2,))
        found[f"odd-{name}"] = partial(_odd_lengths, element)
        found[f"shapes-{name}"] = partial(values.shapes, element)
        found[f"arithmetic-{name}"] = partial(_arithmetic, element)
        if element != I1:
            found[f"accesses-{name}"] = partial(memory.accesses, element)
            found[f"atomics-{name}"] = partial(memory.atomics, element)
            found[f"collectives-{name}"] = partial(invocations.collectives, element, wave)
    return found
