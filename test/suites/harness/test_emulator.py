"""The emulator's interface. `hsaco_emu.check` tests what it computes."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hsaco_emu import CodeObject, Fault, Launch, Overrun, Pointer, run
from loomtest import ROOT, Program, compile_peer

COPY = """
kernel.def @copy() {
  %one = index.constant 1 : index
  %items = index.constant 64 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%items, %one, %one) : index
} launch(%source: buffer, %target: buffer) {
  %origin = index.constant 0 : offset
  %item = kernel.workitem.id<x> : index
  %from = buffer.view %source[%origin] : buffer -> view<64xi32>
  %to = buffer.view %target[%origin] : buffer -> view<64xi32>
  %word = view.load %from[%item] : view<64xi32> -> i32
  view.store %word, %to[%item] : i32, view<64xi32>
  kernel.return
}
"""
LAUNCH = Launch((1, 1, 1), (64, 1, 1))


@pytest.fixture(scope="module")
def hsaco():
    return compile_peer(Program.of(COPY, "copy"))


def test_a_store_past_the_allocation_is_a_fault(hsaco):
    memory = np.zeros(100, np.int32)
    with pytest.raises(Overrun, match="store of 4 bytes at offset 400 of argument 0") as caught:
        run(CodeObject(hsaco), None, LAUNCH, [Pointer(memory), Pointer(memory, 256)])
    assert (caught.value.argument, caught.value.end) == (0, 404)


def test_a_long_run_counts_as_hung(hsaco):
    launch = Launch((1, 1, 1), (64, 1, 1), max_instructions=3)
    with pytest.raises(Fault, match="still running after 3 instructions"):
        run(CodeObject(hsaco), None, launch, [bytearray(256), bytearray(256)])


def test_the_runner_changes_a_file_in_place_and_counts(hsaco, random, tmp_path):
    words = random.integers(0, 2**31, 200, np.int32)
    words.tofile(tmp_path / "memory")
    (tmp_path / "code").write_bytes(hsaco)
    command = [sys.executable, ROOT / "emulator/run_hsaco.py", "code", "--workgroup=64", "--stats"]
    printed = subprocess.check_output([*command, "at:4:memory", "at:400:memory"], cwd=tmp_path)
    words[100:164] = words[1:65]
    assert_array_equal(np.fromfile(tmp_path / "memory", np.int32), words)
    counts = json.loads(printed)
    # Two waves, each with one load and one store, and a wait for the arguments and for the load.
    assert counts["global"] == 4 and counts["wait"] >= 4
    assert counts["work"] == counts["total"] - counts["wait"] - counts["delay"]
