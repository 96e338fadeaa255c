"""Mixed programs are valid, and have each feature in a place where a fault in it would show."""

import copy
import re
from collections.abc import Callable, Iterator
from functools import cache

import pytest

from loomtest.generators.mixed import CROWDED_SEEDS, make
from loomtest.generators.mixed.program.arithmetic import Undefined
from loomtest.generators.mixed.program.claims import NoAlias
from loomtest.generators.mixed.program.jumps import Call, Exit, Graph
from loomtest.generators.mixed.program.kernel import Kernel, Memory
from loomtest.generators.mixed.program.ops import Allocation, Collective, Op
from loomtest.generators.mixed.program.regions import Branch, For, While
from loomtest.generators.mixed.program.shrinking import remove
from loomtest.generators.mixed.program.values import Buffer, Fragment, View
from loomtest.tools import execute, tool

#: A test stops at the first few programs that suit it.
SEEDS = range(1000)
Feature = Callable[[Kernel, Op], object]


@cache
def kernel_of(seed: int) -> Kernel:
    return make(seed, "ptx").kernel


def spelled(pattern: str) -> Feature:
    return lambda _, op: not op.blocks() and re.search(pattern, "\n".join(op.lines()))


def splits(kernel: Kernel, op: Op) -> bool:
    """Whether only part of a subgroup ran the op together."""
    grid = kernel.grid
    return any(count % grid.wave and count < grid.size for count in kernel.executed.get(op, []))


def diverges(kernel: Kernel, op: Op) -> bool:
    inner = [block.ops[0] for block in op.blocks() if block.ops]
    return not splits(kernel, op) and any(splits(kernel, each) for each in inner)


def repeats(kernel: Kernel, op: Op) -> bool:
    inner = [block.ops[0] for block in op.blocks() if block.ops]
    return any(len(kernel.executed.get(each, [])) > len(kernel.executed[op]) for each in inner)


def loop(holds: Callable[[For], object]) -> Feature:
    return lambda kernel, op: isinstance(op, For) and holds(op) and repeats(kernel, op)


def divergent(name: str) -> Feature:
    return lambda kernel, op: splits(kernel, op) and spelled(f"subgroup.{name}")(kernel, op)


def inside(op: Op, type: type) -> list[Op]:
    blocks = (each for block in op.blocks() for each in block.nest())
    return [each for block in blocks for each in block.ops if isinstance(each, type)]


def carries_allocation(op: For) -> bool:
    return any(each.results[0] in op.body.yields for each in inside(op, Allocation))


def swaps_marked_buffers(op: For) -> bool:
    is_marked = any(isinstance(each, NoAlias) and each.holds for each in op.body.ops)
    return is_marked and op.body.yields[:2] == op.body.parameters[2:0:-1]


def has_extreme_bounds(kernel: Kernel, op: Op) -> bool:
    return isinstance(op, For) and abs(kernel.samples.get(op.operands[1], 0)) > 2**62


def is_aliased_store(kernel: Kernel, op: Op) -> bool:
    memories = [each for each in kernel.arguments.values() if isinstance(each, Memory)]
    return len(set(memories)) < len(memories) and bool(spelled("view.store")(kernel, op))


def is_noinline(op: Op) -> bool:
    return isinstance(op, Call) and "noinline" in op.routine.modifiers


FEATURES: dict[str, Feature] = {
    "divergent if": lambda k, op: isinstance(op, Branch) and not op.keys and diverges(k, op),
    "uniform if": lambda k, op: isinstance(op, Branch) and not op.keys and not diverges(k, op),
    "divergent switch": lambda k, op: isinstance(op, Branch) and op.keys and diverges(k, op),
    "divergent for": lambda k, op: isinstance(op, For) and diverges(k, op),
    "while": lambda k, op: isinstance(op, While) and repeats(k, op),
    "blocks that loop": lambda k, op: isinstance(op, Graph) and repeats(k, op),
    "early exit": lambda _, op: isinstance(op, Exit),
    "extreme bounds": has_extreme_bounds,
    "unroll": loop(lambda op: op.unroll == "all"),
    "unroll(n)": loop(lambda op: op.unroll in (2, 3, 4)),
    "schedule": loop(lambda op: op.unroll and op.schedule in ("interleaved", "recurrence")),
    "pipeline": loop(lambda op: (op.pipeline or 0) > 1),
    "unrolled collective": loop(lambda op: op.unroll in (2, 3, 4) and inside(op, Collective)),
    "carried allocation": loop(carries_allocation),
    "swapped noalias buffers": loop(swaps_marked_buffers),
    "carried fragment": loop(lambda op: any(isinstance(it.type, Fragment) for it in op.results)),
    "aliased arguments": is_aliased_store,
    "chosen memory": lambda k, op: (
        spelled("scf.select")(k, op) and isinstance(op.results[0].type, Buffer | View)
    ),
    "index division": spelled(r"index\.(div|rem)"),
    "assumption": spelled(r"(index|scalar)\.assume"),
    "vector access": spelled(r"vector\.(load|store) "),
    "masked access": spelled(r"vector\.(load|store)\.mask"),
    "gather or scatter": spelled(r"vector\.(gather|scatter)"),
    "strided access": spelled(r"(load|store).*view<[^>]*, %"),
    "atomic": spelled(r"atomic\.reduce"),
    "barrier": spelled(r"kernel\.barrier"),
    "workgroup collective": spelled(r"workgroup\.(reduce|scan|vote)"),
    **{
        f"divergent {it}": divergent(it)
        for it in ("reduce", "scan", "shuffle", "vote", "broadcast")
    },
    "inline call": lambda _, op: isinstance(op, Call) and not is_noinline(op),
    "noinline call that allocates": lambda _, op: is_noinline(op) and inside(op, Allocation),
    "matrix product": spelled(r"vector\.mma"),
}


def matters(kernel: Kernel, op: Op) -> bool:
    """Whether the kernel gives another result, or none that is defined, without the op."""
    other, op = copy.deepcopy((kernel, op))
    other.samples = {}
    [block] = {each for each in other.routine.body.nest() if op in each.ops}
    if isinstance(op.results and op.results[0].type, Buffer | View) and not op.blocks():
        block.ops.remove(op)
        op.results[0].replacement = op.operands[1]
    else:
        remove(other, block, [op])
    try:
        other.evaluate(is_watchful=not op.results)
    except Undefined:
        return True
    except KeyError:
        # Nothing could stand for a view that the op gave.
        return False
    return [it.final for it in other.memories()] != [it.final for it in kernel.memories()]


def showing(feature: Feature) -> Iterator[Kernel]:
    for kernel in map(kernel_of, SEEDS):
        ops = [op for op in kernel.ops() if op in kernel.executed and feature(kernel, op)]
        if any(matters(kernel, op) for op in ops[:2]):
            yield kernel


@pytest.mark.parametrize("name", FEATURES)
def test_a_feature_decides_the_result_of_some_programs(name):
    found = showing(FEATURES[name])
    assert next(found, None) and next(found, None)


@pytest.mark.parametrize(
    ("name", "instruction"),
    [
        ("divergent for", "bra"),
        ("carried allocation", r"ld\.(local|shared)"),
        ("atomic", r"atom\."),
        ("barrier", r"bar(rier)?\."),
        ("divergent shuffle", r"shfl\."),
        ("divergent vote", r"vote\."),
        ("matrix product", r"mma\."),
    ],
)
def test_a_feature_is_not_folded_away(name, instruction, tmp_path):
    def has_instruction(kernel: Kernel) -> bool:
        source, output = tmp_path / "mixed.loom", tmp_path / "mixed.ptx"
        source.write_text(kernel.text("mixed"))
        execute(tool("loom-compile"), source, "--target=nvptx:sm_80", f"--output={output}")
        return bool(re.search(instruction, output.read_text()))

    assert any(map(has_instruction, showing(FEATURES[name])))


@pytest.mark.parametrize("target", ["gfx1151", "gfx942"])
def test_crowded_programs_spill_both_kinds_of_register(target, tmp_path):
    def spills(seed: int) -> bool:
        source, output = tmp_path / "mixed.loom", tmp_path / "mixed.s"
        source.write_text(make(seed, target).kernel.text("mixed"))
        flags = f"--target={target}", "--format=amdgpu-asm", f"--output={output}"
        execute(tool("loom-compile"), source, *flags)
        return all(re.search(rf"\.{it}gpr_spill_count: +[1-9]", output.read_text()) for it in "sv")

    assert any(map(spills, CROWDED_SEEDS[:20]))


def test_programs_have_no_race_and_read_no_unwritten_memory():
    for kernel in (make(seed, "gfx942").kernel for seed in range(50)):
        results = [each.final for each in kernel.memories()]
        kernel.evaluate(is_watchful=True)
        assert [each.final for each in kernel.memories()] == results


def test_a_seed_always_gives_the_same_program():
    for seed in SEEDS[:20]:
        assert make(seed, "ptx").kernel.text("k") == kernel_of(seed).text("k")
