"""Fixtures of all Python tests."""

import os
import subprocess
import zlib

import numpy as np
import pytest

from loomtest import ToolError, portable, standins, tool


def pytest_addoption(parser):
    parser.addoption(
        "--devices",
        help="where tests with a `device` run; `peer` is upstream's code on the emulator, and "
        "`ptx` the model of PTX",
    )


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        usual = "emulator,cpu" + ",ptx" * bool(metafunc.definition.get_closest_marker("ptx"))
        metafunc.parametrize("device", (metafunc.config.getoption("devices") or usual).split(","))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A warp has 32 lanes, and a machine may lack a driver."""
    try:
        return (yield)
    except portable.Absent as error:
        pytest.skip(str(error))
    except ToolError as error:
        if item.funcargs.get("device") == "ptx" and "a subgroup size of 64" in error.stderr:
            pytest.skip("it needs subgroups of 64")
        raise


@pytest.fixture
def random(request):
    """A generator seeded by the name of the test, so that all devices see the same data."""
    return np.random.default_rng(zlib.crc32(request.node.originalname.encode()))


@pytest.fixture(scope="session")
def cuda_standin(tmp_path_factory):
    return standins.build("cuda", tmp_path_factory.mktemp("cuda"))


@pytest.fixture(scope="session")
def hip_standin(tmp_path_factory):
    return standins.build("hip", tmp_path_factory.mktemp("hip"))


@pytest.fixture
def on_cuda(cuda_standin, tmp_path):
    """Runs a tool on a GPU of this compute capability, or on a machine with a driver and no GPU."""

    def call(capability, name, *arguments, **settings):
        environment = os.environ | standins.cuda(cuda_standin, tmp_path, capability) | settings
        command = [tool(name), *arguments, "--device=cuda"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)

    return call
