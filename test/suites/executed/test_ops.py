"""Every op on every type, on random and edge values, against a plain evaluation."""

import pytest

from loomtest.batch import ROWS, check
from loomtest.bounds import table
from loomtest.catalog import groups
from loomtest.lanewise import BOUNDED


@pytest.mark.parametrize("group", groups())
def test_ops(device, random, group):
    rows = 2048 if group.startswith("scalars") and "f" in group else ROWS
    check(groups()[group](), device, random, rows)


def test_the_table_bounds_each_inexact_op():
    assert set(table()) == {*BOUNDED, "divf", "sqrtf"}
