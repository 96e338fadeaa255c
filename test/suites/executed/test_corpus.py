"""Every kernel of the corpus compiles without a spill, keeps upstream's ABI and agrees with it."""

import pytest

from loomtest import Kernel, compile_ours, compile_peer, corpus
from loomtest.differential import check
from loomtest.experiment import design

KERNELS = corpus.kernels()
#: It waits for a host that answers its requests.
NEEDS_A_HOST = {"file_exchange"}
#: They race on purpose, to test a sanitizer, so that no result is the right one.
RACY = {name for name in KERNELS if name.endswith("write_race")}
#: One kernel of each sort. scripts/check differential runs all of them on `cpu`.
ON_CPU = corpus.kernels(
    r"q[456]k_q8_1_x4$|quantize_q8|attention_(decode|prefill_f16_wmma)$|gdn_recurrent_decode_x4"
    r"|argmax_f32|accept_spans|q6k_f16_wmma_x64|select.first0|i8_256.n512|gqa.*128|scratch"
)


def interface(kernel):
    """What a host relies on, apart from the place of each argument, which it reads."""
    keys = ".name .symbol .reqd_workgroup_size .max_flat_workgroup_size .wavefront_size"
    kinds = [slot[".value_kind"] for slot in kernel.metadata.get(".args", [])]
    return {key: kernel.metadata[key] for key in keys.split()}, kinds


def assert_no_spill(kernel):
    assert kernel.metadata.get(".vgpr_spill_count", 0) == 0
    assert kernel.metadata.get(".sgpr_spill_count", 0) == 0


@pytest.mark.parametrize("name", KERNELS)
def test_kernel_matches_upstream(name):
    ours, peer = Kernel(compile_ours(KERNELS[name])), Kernel(compile_peer(KERNELS[name]))
    assert interface(ours) == interface(peer)
    if name not in NEEDS_A_HOST | RACY:
        experiment = design(KERNELS[name], peer, "gfx1151")
        values = experiment.inputs.fresh()
        ours.launch(experiment.grid, *values)
        difference = experiment.compare(values)
        assert difference.error <= experiment.tolerance, difference.description
    assert_no_spill(ours)


@pytest.mark.parametrize("name", ON_CPU)
def test_cpu_matches_upstream(name):
    outcome = check(KERNELS[name], ("cpu",))
    assert "cpu" in outcome.errors and not outcome.failures, str(outcome)


@pytest.mark.parametrize("name", corpus.rejected_by_peer())
def test_kernel_that_upstream_refuses_agrees_on_both_devices(name):
    program = corpus.rejected_by_peer()[name]
    assert_no_spill(Kernel(compile_ours(program)))
    outcome = check(program, has_peer=False)
    assert "cpu" in outcome.errors and not outcome.failures, str(outcome)
