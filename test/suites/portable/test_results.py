"""The op catalogue, the generators and the corpus, on lavapipe and under Node."""

import pytest

from loomtest import corpus, differential
from loomtest.batch import check
from loomtest.catalog import groups
from loomtest.generator import random_program
from loomtest.generators.campaign import Campaign, generator
from loomtest.generators.execution import Verdict

#: With no subgroups, memory layouts or fused products, these groups are other code.
PLAIN_GROUPS = ["votes", "matrices", "control", "buffers", "scalars-f32", "scalars-f16"]
PLAIN_GROUPS += ["collectives-f32", "collectives-i64", "accesses-i8", "atomics-i16", "atomics-f32"]
CATALOGUE = [(device, group) for device in ("vulkan:exact", "wasm") for group in groups()]
CATALOGUE += [("vulkan:plain", group) for group in PLAIN_GROUPS]
CATALOGUE += [("vulkan", "control"), ("vulkan", "scalars-f32")]
SEEDS = {"idioms": 900, "mixed": 90, "cxx": 45}
#: One kernel of each sort. scripts/check differential runs all of them.
KERNELS = corpus.kernels(
    r"q[46]k_q8_1_x4$|q6k_q8_1_x4_wave64_block4$|quantize_q8|attention_decode$|argmax_f32"
    r"|gdn_recurrent_decode_x4$|q6k_f16_wmma_c64t32_f32acc$|i8_256.n512"
)


@pytest.mark.parametrize(("where", "group"), CATALOGUE)
def test_ops(where, group, random):
    check(groups()[group](), where, random)


@pytest.mark.parametrize("where", ["vulkan:exact", "wasm"])
def test_random_programs(where, random):
    check(map(random_program, range(10)), where, random, rows=64)


@pytest.mark.parametrize("kind", SEEDS)
def test_generated_programs_are_right(kind):
    campaign = Campaign(kind, generator(kind), ("vulkan:exact", "vulkan:plain", "wasm"))
    failures = [f"{it.name}: {it.outcome.message}" for it in campaign.run(range(SEEDS[kind]))]
    assert not failures, "\n".join(failures)
    assert all(counts[Verdict.RIGHT] > SEEDS[kind] // 6 for counts in campaign.counts.values())


@pytest.mark.parametrize("name", KERNELS)
def test_a_corpus_kernel_agrees_with_upstreams_code(name):
    outcome = differential.check(KERNELS[name], ("cpu", "vulkan:recent", "wasm"))
    assert len(outcome.errors) == 3 and not outcome.failures, str(outcome)
