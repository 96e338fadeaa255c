"""Kernels that mix control flow, memory, loop policies, collectives, calls and matrix products."""

from random import Random

from ..execution import ALL_DEVICES
from ..trial import Generator
from .program.arithmetic import Undefined
from .program.kernel import Kernel, Memory
from .program.shrinking import Recipe
from .program.values import (
    COLUMNS,
    DATA,
    DATA_BYTES,
    I32,
    INDEX,
    ROWS,
    SLAB_BYTES,
    Grid,
    Spread,
    Value,
    View,
)
from .statements.accesses import READS, SLABS, load
from .statements.allocations import ALLOCATIONS
from .statements.branches import BRANCHES
from .statements.builder import Builder, Statement
from .statements.calls import CALLS, EXITS
from .statements.collectives import COLLECTIVES
from .statements.coordinates import COORDINATES, in_grid, in_workgroup, subgroup
from .statements.crowds import Crowd
from .statements.digest import digest, publish
from .statements.graphs import GRAPHS
from .statements.loops import LOOPS, POLICIES
from .statements.matrices import MATRICES
from .statements.numbers import ARITHMETIC, INDICES, apply, compare, converted
from .statements.places import VIEWS, Place, view
from .statements.sharing import ATOMICS, BARRIERS
from .statements.themes import THEMES

#: Each program leaves some of these out and favours others, so that rare pairs meet often.
FAMILIES = [
    *(INDICES, COORDINATES, VIEWS, ALLOCATIONS, READS, SLABS, BARRIERS, ATOMICS, COLLECTIVES),
    *(MATRICES, BRANCHES, LOOPS, POLICIES, CALLS, EXITS, GRAPHS, THEMES),
]
#: The least and the most statements of a program.
STATEMENTS = (8, 30)
#: These seeds give kernels that are short of registers, which compile slowly. The step is a prime,
#: so they reach every device.
CROWDED_SEEDS = range(30, 2**63, 31)


def _grid(random: Random, wave: int) -> Grid:
    shapes = [(wave, 1, 1)] * 4 + [(2 * wave, 1, 1)] * 3 + [(8, wave // 4, 1), (4, 2, wave // 8)]
    shapes += [(1, 1, 1), (7, 1, 1), (24, 1, 1), (wave + 1, 1, 1), (wave + 8, 1, 1), (5, 3, 3)]
    shape = random.choice(shapes)
    groups = random.choice([1, 1, 2]) if shape[0] <= wave else 1
    return Grid(groups, shape, wave, random.choice([0, 0, 0, 0, 1, 2]))


def _statements(random: Random) -> list[Statement]:
    found = list(ARITHMETIC)
    for family in FAMILIES:
        favour = random.choice([0, 0, 1, 1, 1, 1, 4])
        found += [each._replace(weight=each.weight * favour) for each in family]
    return found


def _by_subgroup(b: Builder) -> list[Value]:
    """Values that a subgroup shares, though it takes some thought to see that of the last two."""
    item, wave = in_workgroup(b), b.constant(INDEX, b.grid.wave)
    predicate, x, y = b.among(("ult", item, wave), ("sgt", wave, item), ("sge", item, wave))
    found = [subgroup(b), apply(b, "div", item, wave), compare(b, predicate, x, y)]
    for each in found:
        each.spread = Spread.SUBGROUP
    return found


def _start(b: Builder) -> None:
    """Gives the first statement buffers, of which some are the same, and values of each spread."""
    random, total = b.random, b.grid.total
    data = b.buffer_argument(DATA, Memory(random.randbytes(DATA_BYTES), False))
    layout = b.among(ROWS, ROWS, COLUMNS)
    memories = [Memory(random.randbytes(SLAB_BYTES * total), True) for _ in range(2)]
    passed = [memories[0], b.among(*memories, memories[1]), b.among(*memories)][: b.among(2, 2, 3)]
    b.keep(data, *(b.buffer_argument(layout, each) for each in passed))
    own, words = in_grid(b), Place(view(b, data, View((total,), I32)), total)
    word, shared = load(b, words, own), load(b, words, b.constant(INDEX, 0))
    given = b.argument(INDEX, random.randrange(8)), b.argument(I32, random.getrandbits(31))
    b.varied = [own, word, converted(b, word, INDEX), *_by_subgroup(b)]
    b.varied += [*given, shared, converted(b, shared, INDEX)]
    b.keep(*given, own, word)


def _crowd(b: Builder) -> Crowd:
    """Its values are to live across these statements, whichever others the program favours."""
    crowd = Crowd(b)
    share = sum(each.weight for each in b.statements) / 2
    for family, part in (BRANCHES, 1), (LOOPS, 0.5), (CALLS, 0.1), (COLLECTIVES, 0.2):
        scale = part * share / sum(each.weight for each in family)
        b.statements += [each._replace(weight=each.weight * scale) for each in family]
    b.statements += crowd.statements(2 * share)
    if b.chance(0.6):
        b.attempt(crowd.main_loop)
    return crowd


def _attempt(random: Random, device: str, is_crowded: bool) -> Kernel:
    b = Builder(random, _grid(random, ALL_DEVICES[device]), device)
    b.statements, b.budget = _statements(random), random.randint(*STATEMENTS)
    _start(b)
    older = list(b.scope.values)
    crowd = _crowd(b) if is_crowded else None
    b.fill(max(b.budget, 1))
    hash = digest(b, older)
    publish(b, crowd.digest(b, hash) if crowd else hash)
    b.kernel.evaluate(is_watchful=False)
    return b.kernel


def make(seed: int, device: str) -> Recipe:
    random = Random(seed)
    while True:
        try:
            return Recipe(_attempt(random, device, seed in CROWDED_SEEDS))
        except Undefined:
            continue


GENERATOR = Generator(make, batch=20)
