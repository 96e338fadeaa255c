"""SPIR-V modules, before tools and a host that are not the runtime's."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from loomtest import ROOT, Program, ToolError, corpus, portable, shaders
from loomtest.classic import PROBLEMS, compile_glsl, in_loom
from loomtest.devices import launch_with_tool
from loomtest.portable import PLAIN, compile_spirv, validate
from loomtest.vulkan_host import Host, target_of

#: Without cooperative matrices, which Debian's RADV lacks, larger tiles than these spill.
FOR_RADV = corpus.kernels(r"q[456]k_q8_1_x4$|attention_decode$|gdn_recurrent|q6k_f16_wmma_x64$")

# C += A * B, twice. The lanes copy A into workgroup memory, and clear it after each product.
PRODUCT = """
kernel.def @product() {{
  %one = index.constant 1 : index
  %lanes = index.constant {lanes} : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%lanes, %one, %one) : index
}} launch(%a: buffer, %given: buffer, %c: buffer) {{
  %origin = index.constant 0 : offset
  %bytes = index.constant {bytes} : offset
  %zero = index.constant 0 : index
  %one = index.constant 1 : index
  %two = index.constant 2 : index
  %side = index.constant {side} : index
  %none = vector.constant 0.0 : vector<{side}xf16>
  %b = buffer.assume.alignment %given {{minimum_alignment = {alignment}}} : buffer
  %layout = encoding.layout.strided {strides} : encoding<layout>
  %storage = buffer.alloca<workgroup> align(16) %bytes : buffer
  %source = buffer.view %a[%origin] : buffer -> view<{side}x{side}xf16>
  %left = buffer.view %storage[%origin] : buffer -> view<{side}x{side}xf16>
  %right = buffer.view %b[%origin] : buffer -> view<{side}x{side}xf16, %layout>
  %sums = buffer.view %c[%origin] : buffer -> view<{side}x{side}xf32>
  %lane = kernel.workitem.id<x> : index
  %has_row = index.cmp ult, %lane, %side : index
  %first = vector.fragment.load<init> %sums[%zero, %zero] shape [%side, %side]
    : view<{side}x{side}xf32> -> vector<8xf32>
  %last = scf.for %trip = [%zero to %two step %one](%sum = %first : vector<8xf32>)
      -> (vector<8xf32>) {{
    scf.if %has_row {{
      %row = vector.load %source[%lane, 0] : view<{side}x{side}xf16> -> vector<{side}xf16>
      vector.store %row, %left[%lane, 0] : vector<{side}xf16>, view<{side}x{side}xf16>
    }}
    kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel)
    %lhs = vector.fragment.load<lhs> %left[%zero, %zero] shape [%side, %side]
      : view<{side}x{side}xf16> -> vector<{side}xf16>
    %rhs = vector.fragment.load<rhs> %right[%zero, %zero] shape [%side, %side]
      : view<{side}x{side}xf16, %layout> -> vector<{side}xf16>
    %next = vector.mma %lhs, %rhs, %sum : vector<{side}xf16>, vector<{side}xf16>, vector<8xf32>
    scf.if %has_row {{
      vector.store %none, %left[%lane, 0] : vector<{side}xf16>, view<{side}x{side}xf16>
    }}
    kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel)
    scf.yield %next : vector<8xf32>
  }}
  vector.fragment.store<result> %last, %sums[%zero, %zero] shape [%side, %side]
    : vector<8xf32>, view<{side}x{side}xf32>
  kernel.return
}}
"""


def own(name):
    return Program.of(ROOT / f"test/programs/vulkan/{name}.loom", "k")


@pytest.fixture(scope="module")
def radv(tmp_path_factory):
    return shaders.radv(tmp_path_factory.mktemp("radv"), "gfx1100")


@pytest.mark.parametrize("name", FOR_RADV)
def test_spirv_val_accepts_a_corpus_kernel_and_radv_does_not_spill(name, radv):
    assert shaders.verdict(FOR_RADV[name], *radv, "gfx1100") == shaders.ACCEPTED


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_host_that_knows_only_upstreams_abi_runs_a_classic_kernel(name, tmp_path, random):
    settings = portable.environment("vulkan:recent")
    host, program = Host(tmp_path, settings), in_loom(name)
    modules = [(compile_spirv(program, it), name) for it in (PLAIN, target_of(settings))]
    for module, entry in [*modules, (compile_glsl(name), "main")]:
        problem = PROBLEMS[name](random)
        host.launch(module, entry, problem.grid, problem.arguments)
        problem.check()


@pytest.mark.parametrize("bytes", [512, 32768], ids=["room", "full"])
@pytest.mark.parametrize("alignment", [2, 16])
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(("lanes", "side"), [(8, 8), (32, 16)], ids=["cooperative", "expanded"])
def test_a_product_reads_its_factors_before_they_change(
    lanes, side, is_transposed, alignment, bytes, random
):
    strides = [1, side] if is_transposed else [side, 1]
    text = PRODUCT.format(lanes=lanes, side=side, strides=strides, alignment=alignment, bytes=bytes)
    program = Program.of(text, "product")
    target = f"{target_of(portable.environment('vulkan:recent'))}:wave{lanes}"
    validate(compile_spirv(program, target))
    assembly = compile_spirv(program, target, "--format=spirv-asm")
    assert (b"OpCooperativeMatrixMulAddKHR" in assembly) == (lanes == 8)
    a, b = random.standard_normal((2, side, side)).astype(np.float16)
    c = random.standard_normal((side, side), np.float32)
    expected = c + 2 * a.astype(float) @ (b.T if is_transposed else b)
    launch_with_tool(program, 1, [a, b, c], device="vulkan:recent", flags=[f"--target={target}"])
    assert_allclose(c, expected, atol=1e-4)


def test_a_tile_that_is_marked_again_keeps_its_lanes(random):
    program, tile = own("remarked-tile"), random.standard_normal(1024).astype(np.float16)
    results = np.zeros((2, 1024), np.float32)
    launch_with_tool(program, 1, [tile, results[0]], f"{PLAIN}:wave64")
    flags = [f"--target={PLAIN}:wave64"]
    launch_with_tool(program, 1, [tile, results[1]], device="vulkan:recent", flags=flags)
    assert results.any()
    assert_allclose(*results, atol=1e-4)


def test_the_cpu_imitates_a_product_with_few_rows(random):
    factors, sums = random.integers(-128, 128, (32, 32), np.int8), np.zeros((8, 8), np.int32)
    launch_with_tool(own("deep-bytes"), 1, [factors, sums], f"{PLAIN}:wave8")
    assert (sums == factors[:8].astype(int) @ factors[:, :8]).all()


def test_constant_nibbles_are_not_taken_for_bytes():
    target = f"{PLAIN}+subgroup32+reconvergence+mma16x16x16-i8-i32"
    assembly = compile_spirv(own("constant-nibbles"), target, "--format=spirv-asm")
    assert b"OpCooperativeMatrixLoadKHR" in assembly


def test_barriers_part_a_cooperative_load_from_the_stores_around_it():
    target = f"{PLAIN}+subgroup8+reconvergence+layout+mma8x8x8-f16-f32:wave8"
    assembly = compile_spirv(own("overwritten-tile"), target, "--format=spirv-asm").decode()
    accesses = re.findall(r"Op(Store|ControlBarrier|CooperativeMatrixLoad)", assembly)
    assert accesses[:5] == [
        "Store",
        "ControlBarrier",
        "CooperativeMatrixLoad",
        "ControlBarrier",
        "Store",
    ]


def test_large_read_only_data_is_refused():
    text = f"""global.rodata.def @table = align(4) bytes("{"5a" * 300_000}")
kernel.def @k() {{
  %one = index.constant 1 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%one, %one, %one) : index
}} launch(%at: index, %data: buffer) {{
  %start = index.constant 0 : offset
  %bytes = global.load @table : buffer
  %from = buffer.view %bytes[%start] : buffer -> view<300000xi8>
  %to = buffer.view %data[%start] : buffer -> view<1xi8>
  %byte = view.load %from[%at] : view<300000xi8> -> i8
  view.store %byte, %to[0] : i8, view<1xi8>
  kernel.return
}}
"""
    with pytest.raises(ToolError, match="that SPIR-V can hold; pass a buffer"):
        compile_spirv(Program.of(text, "k"))
