"""Fixtures of all Python tests."""

import zlib

import numpy as np
import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--devices",
        default="emulator,cpu",
        help="where tests with a `device` run; `peer` is upstream's code on the emulator",
    )


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", metafunc.config.getoption("devices").split(","))


@pytest.fixture
def random(request):
    """A generator seeded by the name of the test, so that all devices see the same data."""
    return np.random.default_rng(zlib.crc32(request.node.originalname.encode()))
