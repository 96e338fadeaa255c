"""A host that makes the calls of llama.cpp's HRX backend, built through `find_package(loomc)`."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from loomtest import ROOT, Kernel, Program, ToolError, compile_ours, corpus, tool
from loomtest.tools import execute

#: The backend adds such a source to every compile. Its kernels only declare their targets.
TARGETS = """\
amdgpu.target<{0}> @ggml_wave32 {{subgroup_size = 32}}
amdgpu.target<{0}> @ggml_wave64 {{subgroup_size = 64}}
amdgpu.target<gfx11-generic> @ggml_gfx11
amdgpu.target<gfx12-generic> @ggml_gfx12
"""
PROVIDERS = "target.decl @ggml_gfx11\ntarget.decl @ggml_gfx12\ntemplate.decl @bias() -> (f32)\n"
PROVIDERS += "".join(
    f"template.def<@bias> device {conditions} @bias_{bias}() -> (f32) {{\n"
    f"  %bias = scalar.constant {bias}.0 : f32\n  template.return %bias : f32\n}}\n"
    for bias, conditions in {
        1: "priority(1)",
        11: "target(@ggml_gfx11) requires [#target.subgroup.size<32>] priority(20)",
        12: "target(@ggml_gfx12) requires [#target.subgroup.size<32>] priority(20)",
        64: "requires [#target.subgroup.size<64>] priority(20)",
    }.items()
)
SCALE = (ROOT / "docs/examples/embedding/scale.loom").read_text()
KERNELS = [
    "ggml_linear_q4k_q8_1_x4",
    "ggml_linear_q6k_q8_1_x4_wave64_block4",
    "ggml_quantize_q8_1_x4_f32",
    "qwen38_attention_kv_prepare_spans",
    "qwen38_linear_q5k_f16_wmma",
    "qwen38_rmsnorm_f32_prefill",
]


def any_workload(program):
    """A value that the kernel allows for each parameter: a size, or a smaller number of spans."""
    header = re.search(rf"kernel\.def .*@{program.root}\(([^)]*)\)", "".join(program.texts()))
    return [32 if "span" in name else 256 for name in re.findall(r"%\w+", header[1])]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    built = tmp_path_factory.mktemp("llama")
    places = f"-Dloomc_DIR={ROOT}/compiler/c/cmake", f"-DLOOM_BINARY_DIR={tool('.')}"
    execute("cmake", "-S", Path(__file__).parent / "llama", "-B", built, "-G", "Ninja", *places)
    execute("cmake", "--build", built)

    def compile_and_launch(program, folder, workload, *flags, processor="gfx1151"):
        program = replace(program, sources=(*program.sources, TARGETS.format(processor)))
        arguments = [*program.command_line(folder), *(f"--workload={it}" for it in workload)]
        return json.loads(execute(built / "host", processor, folder, *arguments, *flags))

    return compile_and_launch


@pytest.mark.parametrize("name", KERNELS)
def test_a_real_kernel_has_the_code_that_loom_compile_gives_it(name, host, tmp_path):
    program = corpus.kernels()[name]
    launch = host(program, tmp_path, any_workload(program))
    code = (tmp_path / "code").read_bytes()
    assert code == compile_ours(program)
    assert launch["workgroup"] == Kernel(code).metadata[".reqd_workgroup_size"]
    assert launch["subgroup"] == Kernel(code).metadata[".wavefront_size"]


@pytest.mark.parametrize(
    ("processor", "wave", "bias"),
    [("gfx1151", 32, 11), ("gfx1201", 32, 12), ("gfx1151", 64, 64)],
)
def test_a_kernel_gets_the_provider_for_its_declared_target(processor, wave, bias, host, tmp_path):
    target = f"@ggml_wave{wave}"
    declarations = f"target.decl {target}\ntemplate.decl @bias() -> (f32)\n"
    source = SCALE.replace("kernel.def", f"{declarations}kernel.def target({target})").replace(
        "%new = scalar.mulf %old, %factor",
        "%bias = template.apply<@bias>() : () -> (f32)\n%new = scalar.fmaf %old, %factor, %bias",
    )
    program = Program((source, PROVIDERS), "scale", {"scale.tile": 128})
    launch = host(program, tmp_path, [300], processor=processor)
    assert launch == {"grid": [3, 1, 1], "workgroup": [128, 1, 1], "subgroup": wave}

    data = np.arange(300, dtype=np.float32)
    Kernel((tmp_path / "code").read_bytes()).launch(tuple(launch["grid"]), 300, 3.0, data)
    np.testing.assert_array_equal(data, 3 * np.arange(300) + bias)


def test_the_longer_version_gets_its_module_reports_and_manifest(host, tmp_path):
    program = corpus.kernels()["ggml_linear_q4k_q8_1_x4"]
    host(program, tmp_path, any_workload(program), "--reports")

    def document(name):
        return json.loads((tmp_path / name).read_text())

    code = (tmp_path / "code").read_bytes()
    assert code == compile_ours(program)
    # The module stands alone, with its configuration bound.
    assert code == compile_ours(Program.of(tmp_path / "module.loom", program.root))
    summary = document("module.compile-report.json")
    assert (summary["state"], summary["artifact_count"]) == ("succeeded", 2)
    assert document("code.compile-report.json")["mode"] == "details"
    assert [it["name"] for it in document("code.manifest.json")["functions"]] == [program.root]


def test_a_value_that_is_not_bound_fails_the_compile_at_its_place(host, tmp_path):
    with pytest.raises(ToolError, match=r"scale\.tile.* @ \d+:\d+\nthe result is a failure"):
        host(Program.of(SCALE, "scale"), tmp_path, [300])
    assert not (tmp_path / "code").exists()
