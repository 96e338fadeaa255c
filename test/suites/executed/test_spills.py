"""A kernel that spills in its written order is scheduled again, for fewer registers."""

import numpy as np
from numpy.testing import assert_allclose

from loomtest import Program, compile_ours, run
from loomtest.devices import Kernel

TILES, TRIPS = 20, 3
SUM, FACTOR, SHAPE = "vector<8xf32>", "vector<16xf16>", "shape [%c16, %c16]"
LEFT, OUT = f"view<16x{16 * TRIPS}xf16>", f"view<16x{16 * TILES}xf32>"
RIGHT = f"view<{16 * TRIPS}x{16 * TILES}xf16, %by_columns>"


def each(line, separator="\n"):
    return separator.join(line.replace("#", str(tile)) for tile in range(TILES))


# The sums take 160 registers, and the factors, which are all loaded first, as many again.
SOURCE = f"""
kernel.def @wide() {{
  %c1 = index.constant 1 : index
  %c32 = index.constant 32 : index
  kernel.launch.config workgroups(%c1, %c1, %c1) workgroup_size(%c32, %c1, %c1) : index
}} launch(%a: buffer, %b: buffer, %c: buffer) {{
  %origin = index.constant 0 : offset
  %c0 = index.constant 0 : index
  %c16 = index.constant 16 : index
  %depth = index.constant {16 * TRIPS} : index
  %by_columns = encoding.layout.strided [1, {16 * TRIPS}] : encoding<layout>
  %left = buffer.view %a[%origin] : buffer -> {LEFT}
  %right = buffer.view %b[%origin] : buffer -> {RIGHT}
  %out = buffer.view %c[%origin] : buffer -> {OUT}
  %zeros = vector.constant 0.0 : {SUM}
  %start = vector.fragment<init> %zeros {SHAPE} : {SUM}
  {each("%tile# = index.constant # : index %at# = index.mul %tile#, %c16 : index")}
  {each("%total#", ", ")} = scf.for %k = [%c0 to %depth step %c16](
      {each(f"%sum# = %start : {SUM}", ", ")}) -> ({each(SUM, ", ")}) {{
    %lhs = vector.fragment.load<lhs> %left[%c0, %k] {SHAPE} : {LEFT} -> {FACTOR}
    {each(f"%rhs# = vector.fragment.load<rhs> %right[%k, %at#] {SHAPE} : {RIGHT} -> {FACTOR}")}
    {each(f"%part# = vector.mma %lhs, %rhs#, %start : {FACTOR}, {FACTOR}, {SUM}")}
    {each(f"%next# = vector.addf %sum#, %part# : {SUM}")}
    scf.yield {each("%next#", ", ")} : {each(SUM, ", ")}
  }}
  {each(f"vector.fragment.store<result> %total#, %out[%c0, %at#] {SHAPE} : {SUM}, {OUT}")}
  kernel.return
}}"""


def test_many_fragments_that_are_loaded_first_do_not_spill(random):
    program = Program.of(SOURCE, "wide")
    assert Kernel(compile_ours(program)).metadata[".vgpr_spill_count"] == 0
    left = random.standard_normal((16, 16 * TRIPS)).astype(np.float16)
    columns = random.standard_normal((16 * TILES, 16 * TRIPS)).astype(np.float16)
    product = np.zeros((16, 16 * TILES), np.float32)
    run("emulator", program, 1, left, columns, product)
    assert_allclose(product, left.astype(np.float64) @ columns.astype(np.float64).T, atol=1e-4)
