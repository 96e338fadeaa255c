"""The emulator runs each instruction rightly, and that includes all that the compiler emits.

A new instruction needs a row in test/loomtest/instructions/. `scripts/check instructions` looks
at more programs and processors.
"""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hsaco_emu import CodeObject
from loomtest import Kernel, Program, compile_ours, corpus, devices
from loomtest.batch import Batch, check
from loomtest.catalog import groups
from loomtest.instructions import MACHINES, report, untested
from loomtest.tools import DEFAULT_TARGET


@pytest.mark.parametrize(("processor", "wave"), MACHINES)
def test_each_instruction_has_its_effect_and_no_other(processor, wave):
    found = report(processor, wave)
    assert not found.failures, "\n".join(found.failures)
    assert len(found.forms) > 400


def test_the_instructions_of_the_corpus_and_the_catalogue_are_tested():
    programs = corpus.kernels() | {name: Batch(make()).program() for name, make in groups().items()}
    missing = {
        form: name
        for name, program in programs.items()
        for form in untested(CodeObject(compile_ours(program, DEFAULT_TARGET)))
    }
    assert missing == {}


@pytest.mark.parametrize("target", ["gfx1201", "gfx942"])
def test_the_catalogue_is_right_on_the_other_families(target, random, monkeypatch):
    """It compiles once, both to run and to see that each instruction is tested."""
    compiled = []

    def compile_and_keep(*arguments):
        compiled.append(compile_ours(*arguments))
        return compiled[-1]

    monkeypatch.setattr(devices, "compile_ours", compile_and_keep)
    for name, group in groups(target).items():
        check(group(), "emulator", random, target=target)
        assert untested(CodeObject(compiled.pop())) == set(), name


SWAPS = """
kernel.def @swaps() {
  %one = index.constant 1 : index
  %items = index.constant 64 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%items, %one, %one) : index
} launch(%trips: index, %data: buffer) {
  %origin = index.constant 0 : offset
  %zero = index.constant 0 : index
  %one = index.constant 1 : index
  %item = kernel.workitem.id<x> : index
  %rows = buffer.view %data[%origin] : buffer -> view<2x64xi16>
  %a = view.load %rows[0, %item] : view<2x64xi16> -> i16
  %b = view.load %rows[1, %item] : view<2x64xi16> -> i16
  %c, %d = scf.for %trip = [%zero to %trips step %one](%x = %a : i16, %y = %b : i16) -> (i16, i16) {
    scf.yield %y, %x : i16, i16
  }
  view.store %c, %rows[0, %item] : i16, view<2x64xi16>
  view.store %d, %rows[1, %item] : i16, view<2x64xi16>
  kernel.return
}
"""


@pytest.mark.parametrize("trips", [2, 3])
def test_a_loop_that_swaps_two_halves(random, trips):
    data = random.integers(-(2**15), 2**15, (2, 64), np.int16)
    expected = np.roll(data, trips, axis=0)
    executed = Kernel(compile_ours(Program.of(SWAPS, "swaps"))).launch(1, trips, data)
    assert any(name.startswith("v_swap_") for name in executed.by_mnemonic)
    assert_array_equal(data, expected)
