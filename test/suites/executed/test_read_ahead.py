"""The loads that a loop starts early are still in flight in the machine code."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loomtest import ROOT, Kernel, Program, compile_ours, corpus
from loomtest.benchmark.code import in_loops, inspect, instructions


def test_real_pipelines_multiply_matrices_while_they_load():
    programs = corpus.kernels("block_prefetch$|wave32_input_f16|metadata_c128_t128")
    assert len(programs) == 3
    for name, program in programs.items():
        assert "pipeline(" in "".join(program.texts())
        assert inspect(compile_ours(program)).overlapped >= 8, name


def test_a_pipelined_sum_does_not_wait_for_the_loads_of_its_own_trip():
    def waits_after_loading(depth):
        source = ROOT / "docs/examples/reports/read_ahead.loom"
        code = instructions(compile_ours(Program((source,), "row_total", {"depth": depth})))
        names = [each.mnemonic for each in code]
        trip = names[: names.index("s_cbranch_scc1")]
        after = code[len(trip) - trip[::-1].index("global_load_b32") : len(trip)]
        return any("vmcnt(0)" in each.text for each in after)

    assert waits_after_loading("1")
    assert not waits_after_loading("4")


@pytest.mark.parametrize(("depth", "copies"), [(3, 1), (3, 2), (3, 4), (4, 1), (5, 3)])
def test_a_steady_loop_keeps_its_queue_full(depth, copies):
    config = {"depth": depth, "copies": copies}
    hsaco = compile_ours(Program((ROOT / "test/programs/pipeline.loom",), "sum", config))
    waits = [it.text for it in in_loops(instructions(hsaco)) if "vmcnt" in it.text]
    assert waits and not any("vmcnt(0)" in it for it in waits)


#: Stages eight rows, of which those from `count` on are -1.
GUARDED = """
kernel.def @stage() {
  %one = index.constant 1 : index
  %items = index.constant 64 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%items, %one, %one) : index
} launch(%count: index, %input: buffer, %output: buffer) where [range(%count, 0, 512)] {
  %origin = index.constant 0 : offset
  %bytes = index.constant 1024 : offset
  %c0 = index.constant 0 : index
  %c64 = index.constant 64 : index
  %c511 = index.constant 511 : index
  %c512 = index.constant 512 : index
  %filler = scalar.constant -1.0 : f16
  %in = buffer.view %input[%origin] : buffer -> view<[%count]xf32>
  %out = buffer.view %output[%origin] : buffer -> view<512xf16>
  %storage = buffer.alloca<workgroup> align(16) %bytes : buffer
  %tile = buffer.view %storage[%origin] : buffer -> view<512xf16>
  %item = kernel.workitem.id<x> : index
  scf.for %at = [%item to %c512 step %c64] unroll {
    %is_there = index.cmp ult, %at, %count : index
    %value = scf.if %is_there -> (f16) {
      %wide = view.load %in[%at] : view<[%count]xf32> -> f32
      %narrow = scalar.fptrunc %wide : f32 to f16
      scf.yield %narrow : f16
    } else {
      scf.yield %filler : f16
    }
    view.store %value, %tile[%at] : f16, view<512xf16>
  }
  kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel)
  scf.for %at = [%item to %c512 step %c64] unroll {
    %opposite = index.sub %c511, %at : index
    %value = view.load %tile[%opposite] : view<512xf16> -> f16
    view.store %value, %out[%at] : f16, view<512xf16>
  }
  kernel.return
}
"""


@pytest.mark.parametrize("target", ["gfx1151", "gfx1201", "gfx942"])
def test_guarded_loads_make_one_trip_to_memory(random, target):
    hsaco = compile_ours(Program.of(GUARDED, "stage"), target)
    texts = [it.text for it in instructions(hsaco)]
    loads = [at for at, it in enumerate(texts) if it.startswith("global_load")]
    assert len(loads) == 8
    assert not any("vmcnt" in it or "loadcnt" in it for it in texts[loads[0] : loads[-1]])
    for count in (1, 200, 512):
        values, result = random.standard_normal(count, np.float32), np.zeros(512, np.float16)
        Kernel(hsaco).launch(1, count, values, result)
        expected = np.pad(values.astype(np.float16), (0, 512 - count), constant_values=-1)
        assert_array_equal(result, expected[::-1])


GATHER = """
kernel.def @gather() {
  %one = index.constant 1 : index
  %items = index.constant 32 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%items, %one, %one) : index
} launch(%places: view<8x32xi32>, %values: view<1024xf32>, %sums: view<32xf32>) {
  %c0 = index.constant 0 : index
  %c1 = index.constant 1 : index
  %c8 = index.constant 8 : index
  %zero = scalar.constant 0.0 : f32
  %item = kernel.workitem.id<x> : index
  %total = scf.for %row = [%c0 to %c8 step %c1](%sum = %zero : f32) -> (f32) unroll {
    %word = view.load %places[%row, %item] : view<8x32xi32> -> i32
    %place = index.cast %word : i32 to index
    %value = view.load %values[%place] : view<1024xf32> -> f32
    %next = scalar.addf %sum, %value : f32
    scf.yield %next : f32
  }
  view.store %total, %sums[%item] : f32, view<32xf32>
  kernel.return
}
"""


def test_a_gather_makes_two_trips_to_memory(random):
    hsaco = compile_ours(Program.of(GATHER, "gather"))
    assert sum("vmcnt(0)" in it.text for it in instructions(hsaco)) <= 2
    places, values = random.integers(0, 1024, (8, 32), np.int32), random.random(1024, np.float32)
    sums = np.zeros(32, np.float32)
    Kernel(hsaco).launch(1, places, values, sums)
    assert_array_equal(sums, sum(values[places]))
