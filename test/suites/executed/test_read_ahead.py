"""The loads that a loop starts early are still in flight in the machine code."""

from loomtest import ROOT, Program, compile_ours, corpus
from loomtest.benchmark.code import inspect, instructions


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
        return "s_waitcnt" in trip[len(trip) - trip[::-1].index("global_load_b32") :]

    assert waits_after_loading("1")
    assert not waits_after_loading("4")
