"""The generators' driver must notice a planted fault, blame the right program and reduce it."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from loomtest import ToolError, tool
from loomtest.generators import Buffer, Generator, idioms
from loomtest.generators.campaign import KINDS, Campaign, generator
from loomtest.generators.execution import DEVICES, Verdict
from loomtest.generators.idioms.kernel import Kernel
from loomtest.generators.reduction import reduced, save
from loomtest.tools import execute

SEEDS = range(40)


@dataclass(frozen=True)
class Planted:
    """An idiom kernel whose text no longer says what its evaluation does."""

    kernel: Kernel
    old: str
    new: str

    def trial(self, name):
        trial = self.kernel.trial(name)
        return replace(trial, loom=trial.loom.replace(self.old, self.new))

    def smaller(self, wrong):
        return (replace(self, kernel=each) for each in self.kernel.smaller(wrong))


def ops(kernel):
    return [node.op for node in kernel.nodes if node.operands]


def planted(old, new, where, seeds=SEEDS):
    """The failures of a campaign in which each `old` has become `new`."""
    recipes = Generator(lambda seed, _: Planted(idioms.make(seed), old, new), batch=len(seeds))
    return list(Campaign("planted", recipes, [where]).run(seeds))


def names(where, text):
    """Of the programs that contain `text`."""
    seeds = [seed for seed in SEEDS if text in idioms.make(seed).trial("k").loom]
    assert 0 < len(seeds) < len(SEEDS)
    return {f"planted_{seed}_{where}" for seed in seeds}


@pytest.mark.parametrize("where", DEVICES)
def test_a_wrong_op_is_found_and_reduced(where):
    failures = planted(".addi ", ".subi ", where)
    assert {each.name for each in failures} <= names(where, ".addi ")
    wrong = [each for each in failures if each.outcome.wrong]
    largest = max(wrong, key=lambda each: len(ops(each.recipe.kernel)))
    assert len(ops(largest.recipe.kernel)) > 2
    small = reduced(largest, seconds=600)
    assert (len(ops(small.recipe.kernel)), small.recipe.kernel.groups) == (1, 1)
    assert ".addi " in small.recipe.kernel.trial("k").loom


def test_a_saved_failure_fails_until_the_fault_is_gone(tmp_path):
    failure = next(each for each in planted(".addi ", ".subi ", "cpu") if each.outcome.wrong)
    with pytest.raises(ToolError, match="check.expect") as error:
        execute(tool("loom-test"), save(failure, tmp_path))
    assert error.value.status == 1
    execute(tool("loom-test"), save(replace(failure, recipe=failure.recipe.kernel), tmp_path))


@pytest.mark.parametrize("where", ["cpu", "ptx"])
def test_a_refusal_is_blamed_on_its_program_alone(where):
    failures = planted(".addi ", ".no_such_op ", where)
    assert {each.name for each in failures} == names(where, ".addi ")
    assert {each.outcome.verdict for each in failures} == {Verdict.REFUSED}


@pytest.mark.parametrize("where", ["gfx1151", "ptx"])
def test_a_stray_access_is_wrong(where):
    failures = planted("index.constant 0 : offset", "index.constant 8 : offset", where, range(2))
    assert [(each.outcome.verdict, each.outcome.wrong) for each in failures] == [
        (Verdict.WRONG, {})
    ] * 2


def test_only_the_bits_of_a_nan_and_open_elements_may_differ():
    expected = np.array([np.nan, 0.0, 1.0, 2.0, np.nan], np.float32)
    actual = np.array([-np.nan, -0.0, 7.0, np.nan, 3.0], np.float32)
    buffer = Buffer("f32", expected, open=np.arange(5) == 2)
    assert buffer.wrong(actual).tolist() == [1, 3, 4]


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_decides_its_program(kind):
    def contents(seed):
        trial = generator(kind).recipe(seed, "cpu").trial("k")
        return trial.loom, trial.cxx, [each.wanted().tobytes() for each in trial.buffers()]

    assert contents(1) == contents(1) != contents(2)
