"""HIP kernels with no undefined behaviour, whose results GCC gives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from weakref import WeakSet

import numpy as np

from ...devices import Array
from ..trial import Buffer, Generator, Trial
from . import host
from .arithmetic import BITS
from .kernel import ENTRY, SECTIONS, THREADS, WORDS, KernelWriter
from .scope import WINDOW
from .syntax import Node

PRELUDE = (host.FOLDER / "prelude.h").read_text()
PARAMETERS = "%in: buffer, %out: buffer, %first: buffer, %second: buffer"

#: A launch's pointers start their allocations, so a kernel in Loom moves them for the C++.
CENTRING_KERNEL = """\
func.decl @{name}_body(%in: buffer, %a: offset, %out: buffer, %b: offset,
    %first: buffer, %c: offset, %second: buffer, %d: offset)

kernel.def @{name}() {{
  %one = index.constant 1 : index
  %groups = index.constant {groups} : index
  %size = index.constant {size} : index
  kernel.launch.config workgroups(%groups, %one, %one) workgroup_size(%size, %one, %one) : index
}} launch({parameters}) {{
  %zero = index.constant 0 : offset
  %first_half = index.constant {starts[2]} : index
  %second_half = index.constant {starts[3]} : index
  %first_centre = buffer.advance %first, %first_half : buffer
  %second_centre = buffer.advance %second, %second_half : buffer
  func.call @{name}_body(%in, %zero, %out, %zero, %first_centre, %zero, %second_centre, %zero)
      : (buffer, offset, buffer, offset, buffer, offset, buffer, offset)
  kernel.return
}}
"""

#: GCC takes a second to start, so the first program that is asked for is built with all that wait.
_WAITING: WeakSet["Program"] = WeakSet()


@dataclass(eq=False)
class Program:
    source: Node
    groups: int
    is_centred: bool
    initial: list[Array]
    #: How many of its variants the reduction has tried before, in a program much like this one.
    tried: int = 0
    _expected: list[Array] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        _WAITING.add(self)

    def _starts(self) -> list[int]:
        return [0, 0, *(each.nbytes // 2 * self.is_centred for each in self.initial[2:])]

    def launch(self) -> host.Launch:
        arguments = list(zip(self.initial, self._starts(), strict=True))
        return host.Launch(self.source.text, self.groups, arguments)

    def expected(self) -> list[Array]:
        if not self._expected:
            programs = list({self, *_WAITING})
            _WAITING.clear()
            found = host.results([each.launch() for each in programs])
            for program, buffers in zip(programs, found, strict=True):
                program._expected = buffers
        return self._expected

    def trial(self, name: str) -> Trial:
        size = THREADS // self.groups
        shape = f"[[loom::workgroup_size({size}), loom::workgroup_count({self.groups})]]"
        loom = f"kernel.decl @{name}() launch({PARAMETERS})\n"
        entry = f'extern "C" __global__ {shape} void {name}'
        if self.is_centred:
            fields = {"groups": self.groups, "size": size, "starts": self._starts()}
            loom = CENTRING_KERNEL.format(name=name, parameters=PARAMETERS, **fields)
            entry = f'extern "C" void {name}_body'
        cxx = f"{PRELUDE}namespace {name}_all {{\n{self.source.text.replace(ENTRY, entry)}}}\n"
        buffers = [
            Buffer(f"{'f' if each.dtype.kind == 'f' else 'i'}{8 * each.itemsize}", each, expected)
            for each, expected in zip(self.initial, self.expected(), strict=True)
        ]
        return Trial(name, loom, buffers, self.groups, cxx)

    def smaller(self, wrong: Mapping[int, Array]) -> Iterator["Program"]:
        valid = {each.text: each for each in self.source.variants() if each.declares_its_names()}
        variants = sorted(valid.values(), key=lambda each: len(each.text))
        # What did not help a moment ago is unlikely to help now, so it comes last.
        for number in [*range(self.tried, len(variants)), *range(min(self.tried, len(variants)))]:
            yield replace(self, source=variants[number], tried=number)


def _data(numbers: np.random.Generator, type: str, count: int) -> Array:
    """Numbers of every magnitude, with both signs."""
    words = numbers.integers(-(1 << 63), 1 << 63, count, np.int64)
    if type == "bool":
        return (words < 0).astype(np.uint8)
    words >>= numbers.choice([0, 0, 32, 40, 48, 56, 60, 62], count)
    if type in BITS:
        return words.astype(f"i{BITS[type] // 8}")
    return (words / 7).astype(np.float32 if type == "float" else np.float64)


def make(seed: int, _device: str = "") -> Program:
    writer, numbers = KernelWriter(seed), np.random.default_rng(seed)
    initial = [
        _data(numbers, "long", THREADS * WORDS),
        _data(numbers, "int", THREADS * SECTIONS + 4),
        *(_data(numbers, each, THREADS * WINDOW) for each in writer.elements),
    ]
    return Program(writer.source(), writer.groups, writer.is_centred, initial)


GENERATOR = Generator(make, batch=20)
