"""The ops around a kernel's body that the cases of `test_ops` cannot hold."""

import json

import numpy as np
from numpy.testing import assert_array_equal

from loomtest.tools import execute, tool

SOURCE = """
// to = 2 to + from, in the first three of four elements.
kernel.def @step() {
  %one = index.constant 1 : index
  %four = index.constant 4 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%four, %one, %one) : index
} launch(%from: buffer, %to: buffer) {
  %origin = index.constant 0 : offset
  %last = index.constant 3 : index
  %i = kernel.workitem.id<x> : index
  %is_last = index.cmp eq, %i, %last : index
  kernel.exit %is_last : i1
  %sources = buffer.view %from[%origin] : buffer -> view<4xi32>
  %targets = buffer.view %to[%origin] : buffer -> view<4xi32>
  %x = view.load %sources[%i] : view<4xi32> -> i32
  %y = view.load %targets[%i] : view<4xi32> -> i32
  %twice = scalar.addi %y, %y : i32
  %sum = scalar.addi %twice, %x : i32
  view.store %sum, %targets[%i] : i32, view<4xi32>
  kernel.return
}

check.case @groups {
  %a = check.generate.iota offset(1) step(1) : tensor<4xi32>
  %b = check.generate.fill value(0) : tensor<4xi32>
  %c = check.generate.fill value(0) : tensor<4xi32>
  %d = check.generate.fill value(0) : tensor<4xi32>
  kernel.launch.concurrent {
    kernel.launch.serial {
      kernel.launch @step(%a, %b) : (tensor<4xi32>, tensor<4xi32>)
      kernel.launch @step(%b, %c) : (tensor<4xi32>, tensor<4xi32>)
    }
    kernel.launch @step(%a, %d) : (tensor<4xi32>, tensor<4xi32>)
  }
  kernel.launch @step(%d, %c) : (tensor<4xi32>, tensor<4xi32>)
  %front = check.tensor.view %c offset(0) : tensor<4xi32> -> tensor<3xi32>
  %thrice = check.generate.iota offset(3) step(3) : tensor<3xi32>
  check.expect.equal actual(%front) expected(%thrice) : tensor<3xi32>
  check.return
}

command.program.def public @weighted() launch(%weights: buffer, %x: buffer) {
  %first = command.parameter %weights, "first" : view<4xi32>
  %second = command.parameter %weights, "second" : view<4xi32>
  %base = command.parameter.base %second : view<4xi32> -> buffer
  kernel.launch @step(%first, %x) : (view<4xi32>, buffer)
  kernel.launch @step(%base, %x) : (buffer, buffer)
  command.return
}
"""


def test_launch_groups_keep_their_order(device, tmp_path):
    (source := tmp_path / "source.loom").write_text(SOURCE)
    # The tool fails unless it ran a case and every expectation held.
    assert "groups" in execute(tool("loom-test"), source, f"--device={device}")


def test_a_parameter_base_starts_at_its_parameter(device, random, tmp_path):
    first, second, x = random.integers(-1000, 1000, (3, 4), np.int32)
    header = {
        name: {"dtype": "I32", "shape": [4], "data_offsets": [start, start + 16]}
        for name, start in (("first", 0), ("second", 16))
    }
    text = json.dumps(header).encode()
    weights, source, data = (tmp_path / name for name in ("w.safetensors", "source.loom", "x.npy"))
    weights.write_bytes(len(text).to_bytes(8, "little") + text + first.tobytes() + second.tobytes())
    source.write_text(SOURCE)
    np.save(data, x)
    files = [f"--parameters={weights}", f"--input={data}", f"--output=x={data}"]
    execute(tool("loom-run"), source, "--root=weighted", f"--device={device}", *files)
    assert_array_equal(np.load(data), [*(4 * x + 2 * first + second)[:3], x[3]])
