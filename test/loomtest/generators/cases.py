"""Writes trials as `check.case`s, for `loom-test`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ..devices import Array
from ..numbers import NUMBERS
from .trial import Buffer, Scalar, Trial

NPY_FLOATS = {"f16": "f2", "f32": "f4", "f64": "f8"}


def _type(buffer: Buffer, count: int) -> str:
    return f"tensor<{count}x{buffer.element}>"


def _tensor(name: str, buffer: Buffer, codes: Array, file: Path) -> str:
    """Defines a tensor, and writes `file` unless one literal says all."""
    element, type = NUMBERS[buffer.element], _type(buffer, codes.size)
    if (codes == codes[0]).all() and not buffer.are_nan(codes[:1])[0]:
        literal = Scalar(buffer.element, element.decode(codes[:1])[0]).literal()
        return f"%{name} = check.generate.fill value({literal}) : {type}"
    np.save(file, codes.view(NPY_FLOATS.get(buffer.element, codes.dtype)))
    return f'%{name} = check.file.read.npy path("{file.name}") : {type}'


def _launch(trial: Trial, folder: Path) -> Iterator[str]:
    buffers, names, types = trial.buffers(), [], []
    for number, buffer in enumerate(buffers):
        file = folder / f"{trial.name}.{number}.npy"
        yield _tensor(f"buffer{number}", buffer, buffer.codes(buffer.initial), file)
    for number, argument in enumerate(trial.arguments):
        if isinstance(argument, Scalar):
            yield f"%scalar{number} = check.literal value({argument.literal()}) : {argument.type}"
            names.append(f"%scalar{number}")
            types.append(argument.type)
        else:
            names.append(f"%buffer{buffers.index(argument)}")
            types.append(_type(argument, argument.initial.size))
    yield f"kernel.launch @{trial.name}({', '.join(names)}) : ({', '.join(types)})"


def _case(trial: Trial, lines: Sequence[str]) -> str:
    body = "".join(f"  {line}\n" for line in [*lines, "check.return"])
    return f"{trial.loom}\ncheck.case public @{trial.name}_case {{\n{body}}}\n"


def result_file(trial: Trial, number: int) -> str:
    return f"{trial.name}.{number}.result.npy"


def saving_case(trial: Trial, folder: Path) -> str:
    """The kernel, and a case that saves each buffer to its `result_file` after the launch."""
    saves = [
        f'check.file.write.npy value(%buffer{number}) path("{result_file(trial, number)}") '
        f"mode(always) : {_type(buffer, buffer.initial.size)}"
        for number, buffer in enumerate(trial.buffers())
    ]
    return _case(trial, [*_launch(trial, folder), *saves])


def _comparable_span(buffer: Buffer, place: int) -> slice:
    """The elements around `place` that are not open, and are all NaNs or all numbers."""
    are_nan = buffer.are_nan(buffer.wanted())
    unlike = are_nan != are_nan[place]
    if buffer.open is not None:
        unlike |= buffer.open.reshape(-1)
    ends = np.flatnonzero(unlike)
    start, stop = ends[ends < place].max(initial=-1), ends[ends > place].min(initial=unlike.size)
    return slice(int(start) + 1, int(stop))


def _expectation(number: int, buffer: Buffer, place: int, file: Path) -> Iterator[str]:
    span, actual = _comparable_span(buffer, place), f"%buffer{number}"
    wanted = buffer.wanted()[span]
    type = _type(buffer, wanted.size)
    if wanted.size < buffer.initial.size:
        offset, whole = span.start * wanted.itemsize, _type(buffer, buffer.initial.size)
        yield f"%part{number} = check.tensor.view {actual} offset({offset}) : {whole} -> {type}"
        actual = f"%part{number}"
    yield _tensor(f"right{number}", buffer, wanted, file)
    operands = f"actual({actual}) expected(%right{number})"
    if buffer.are_nan(wanted[:1])[0]:
        yield f"check.expect.close {operands} atol(0.0) rtol(0.0) nan(same) : {type}"
    else:
        yield f"check.expect.bitwise {operands} : {type}"


def checking_case(trial: Trial, wrong: Mapping[int, Array], folder: Path) -> str:
    """The kernel, and a case that expects the right values around the first wrong ones."""
    lines = list(_launch(trial, folder))
    for number, buffer in enumerate(trial.buffers()):
        if number in wrong:
            place = int(wrong[number][0])
        elif wrong or buffer.expected is None or (buffer.open is not None and buffer.open.all()):
            continue
        else:
            place = 0 if buffer.open is None else int(buffer.open.argmin())
        lines += _expectation(number, buffer, place, folder / f"{trial.name}.{number}.right.npy")
    return _case(trial, lines)
