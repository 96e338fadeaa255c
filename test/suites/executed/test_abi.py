"""Our code objects describe their arguments as upstream's do, so that its hosts can launch them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loomtest import Kernel, Program, compile_ours, compile_peer

SOURCE = """
kernel.def export("exported") @mixed() {
  %one = index.constant 1 : index
  %two = index.constant 2 : index
  %four = index.constant 4 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%four, %two, %one) : index
} launch(%slot: index, %start: offset, %byte: i8, %out: buffer, %unused: f32, %wide: i64,
         %short: i16, %spare: buffer, %real: f32)
    where [range(%slot, 0, 7), range(%start, 0, 1099511627776), mul(%start, 8)] {
  %words = buffer.view %out[%start] : buffer -> view<16xi32>
  %pairs = buffer.view %out[%start] : buffer -> view<8xi64>
  %from_byte = scalar.extsi %byte : i8 to i32
  %from_short = scalar.extui %short : i16 to i32
  %from_real = scalar.bitcast %real : f32 to i32
  view.store %from_byte, %words[%slot] : i32, view<16xi32>
  view.store %from_short, %words[8] : i32, view<16xi32>
  view.store %from_real, %words[9] : i32, view<16xi32>
  view.store %wide, %pairs[5] : i64, view<8xi64>
  kernel.return
}
"""
PROGRAM = Program.of(SOURCE, "mixed")
KERNEL_KEYS = [".name", ".symbol", ".kernarg_segment_size", ".kernarg_segment_align"]
KERNEL_KEYS += [".group_segment_fixed_size", ".private_segment_fixed_size", ".wavefront_size"]
KERNEL_KEYS += [".reqd_workgroup_size", ".max_flat_workgroup_size"]
pytestmark = pytest.mark.parametrize("target", ["gfx1151", "gfx1201", "gfx942"])


def described(hsaco):
    metadata = Kernel(hsaco).metadata
    keys = (".offset", ".size", ".value_kind", ".address_space")
    arguments = [[slot.get(key) for key in keys] for slot in metadata[".args"]]
    bindings = [slot[".name"] for slot in metadata[".args"] if slot[".value_kind"] != "by_value"]
    # The class, OS ABI, file type and machine of the ELF header.
    header = hsaco[:8] + hsaco[9:20]
    return header, {key: metadata[key] for key in KERNEL_KEYS}, arguments, bindings


def test_metadata_is_upstreams(target):
    assert described(compile_ours(PROGRAM, target)) == described(compile_peer(PROGRAM, target))


def test_arguments_arrive(target):
    out = np.zeros(32, np.int32)
    arguments = 3, 16, -7, out, 0.0, 0x1_0000_0005, 0x8001, np.zeros(1), 1.5
    Kernel(compile_ours(PROGRAM, target)).launch(1, *arguments)
    expected = np.zeros(32, np.int32)
    expected[[7, 12, 13, 14, 15]] = -7, 0x8001, 0x3FC00000, 5, 1
    assert_array_equal(out, expected)


MIXED_INDICES = """
kernel.def @copy() {
  %one = index.constant 1 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%one, %one, %one) : index
} launch(%small: index, %any: index, %out: view<2xindex>) where [range(%small, -100, 100)] {
  view.store %small, %out[0] : index, view<2xindex>
  view.store %any, %out[1] : index, view<2xindex>
  kernel.return
}
"""


def test_indices_have_one_size_and_lose_no_bits(target):
    kernel = Kernel(compile_ours(Program.of(MIXED_INDICES, "copy"), target))
    assert [slot[".size"] for slot in kernel.slots] == [8, 8, 8]
    out = np.zeros(2, np.int64)
    kernel.launch(1, -7, 0x5_0000_0003, out)
    assert_array_equal(out, [-7, 0x5_0000_0003])
