"""Every kernel of the corpus compiles without a spill, keeps upstream's ABI and agrees with it."""

import pytest

from loomtest import Kernel, compile_ours, compile_peer, corpus
from loomtest.differential import check
from loomtest.experiment import design
from loomtest.tools import peer_verdicts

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
#: The size of their only `index`, here and upstream. docs/targets.md gives the rule.
OTHER_INDEX_SIZES = {
    **dict.fromkeys(("qwen38_continue_dispatch", "qwen38_gdn_prefill_store_token_count"), (8, 4)),
    **dict.fromkeys(corpus.kernels("arcface_conv3x3_f16_wmma_bnprelu"), (4, 8)),
}
#: In COMPUTE_PGM_RSRC1: the modes of rounding and of subnormals, and all from WGP mode on.
MODES = 0xE00FF000


def interface(kernel):
    """What a host relies on, apart from the place of each argument."""
    keys = ".name .symbol .reqd_workgroup_size .max_flat_workgroup_size .wavefront_size"
    kinds = [slot[".value_kind"] for slot in kernel.metadata.get(".args", [])]
    descriptor = kernel.code.kernel(None)
    settings = descriptor.properties, descriptor.resources1 & MODES, descriptor.preloaded_arguments
    return {key: kernel.metadata[key] for key in keys.split()}, kinds, settings


def layout(kernel):
    places = [(slot[".offset"], slot[".size"]) for slot in kernel.slots]
    return places, kernel.metadata[".kernarg_segment_size"]


def assert_same_layout(name, ours, peer):
    if name not in OTHER_INDEX_SIZES:
        assert layout(ours) == layout(peer)
        return
    sizes = [(a[".size"], b[".size"]) for a, b in zip(ours.slots, peer.slots, strict=True)]
    assert [each for each in sizes if each[0] != each[1]] == [OTHER_INDEX_SIZES[name]]


def assert_upstream_launches(hsacos):
    """Its loader takes ours, and so does its PM4 dispatcher unless that refuses upstream's own."""
    ours, peer = peer_verdicts(*hsacos)
    assert ours == "accepted" or (ours.startswith("pm4:") and peer.startswith("pm4:")), ours


def assert_no_spill(kernel):
    assert kernel.metadata.get(".vgpr_spill_count", 0) == 0
    assert kernel.metadata.get(".sgpr_spill_count", 0) == 0


@pytest.mark.parametrize("name", KERNELS)
def test_kernel_matches_upstream(name):
    hsacos = compile_ours(KERNELS[name]), compile_peer(KERNELS[name])
    ours, peer = map(Kernel, hsacos)
    assert interface(ours) == interface(peer)
    assert_same_layout(name, ours, peer)
    assert_upstream_launches(hsacos)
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
