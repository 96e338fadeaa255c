"""Fixed seeds of each generator, spread over all devices. See docs/generators.md."""

import pytest

from loomtest.generators.campaign import KINDS, Campaign, generator
from loomtest.generators.execution import DEVICES

#: The seeds of each kind take about a minute of one core.
SEEDS = {"idioms": 6000, "mixed": 600, "cxx": 300}
#: Tests of this many parts can run side by side.
PARTS = 4


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("kind", KINDS)
def test_generated_programs_are_right(kind, part):
    count = SEEDS[kind] // PARTS
    campaign = Campaign(kind, generator(kind))
    failures = [
        f"{each.name}: {each.outcome.verdict.value}: {each.outcome.message}"
        for each in campaign.run(range(part * count, (part + 1) * count))
    ]
    assert not failures, "\n".join(failures)
    assert campaign.counts.keys() == DEVICES.keys()
    assert sum(each.total() for each in campaign.counts.values()) == count
