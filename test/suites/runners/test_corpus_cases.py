"""Cases of the corpus on `cpu`, under a memory cap. `scripts/corpus-cases` runs all of them."""

import json
import resource
import subprocess
import sys

from loomtest import ROOT, tool

MEBIBYTE = 1 << 20
#: Most of this is the untouched stacks of the tool and of the compiler's threads.
ADDRESS_SPACE = 6144 * MEBIBYTE

#: Each expects something. Together they cover dot products, wave64, WMMA, barriers and views.
CASES = """
    ggml_linear_q4k_q8_1_x4_differential_case
    ggml_linear_q5k_q8_1_x4_differential_case
    ggml_linear_q6k_q8_1_x4_m4_wave64_block4_differential_case
    ggml_linear_q8_0_q8_1_x4_nonzero_tail_case
    ggml_quantize_q8_1_x4_f32_nonzero_case
    qwen38_attention_decode_known_case
    qwen38_attention_decode_split_differential_case
    qwen38_attention_prefill_f16_wmma_known_case
    qwen38_decode_commit_token_case
    qwen38_ffn_gate_up_q5k_f16_wmma_wave32_differential_case
    qwen38_gdn_conv_parallel_differential_case
    qwen38_gdn_recurrent_decode_x4_differential_case
    qwen38_greedy_argmax_cross_tile_tie_case
    qwen38_layer_decode_primitives_known_case
    qwen38_layer_prefill_known_case
    qwen38_linear_q4k_f16_wmma_beta_split_k_differential_case
    qwen38_linear_q5k_f16_wmma_differential_case
    qwen38_token_embedding_q5k_f32_differential_case
""".split()  # noqa: SIM905


#: A process starts with the peak of its parent, so a small one starts the command.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def capped(folder, *command):
    """The report of a run that must pass, and the peak resident bytes of its processes."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))

    flags = ["--threads=2", f"--output={folder}/report.json"]
    measured = [sys.executable, "-c", MEASURE, *command, *flags]
    printed = subprocess.run(measured, preexec_fn=cap, stdout=subprocess.PIPE, check=True).stdout
    return json.loads((folder / "report.json").read_text()), int(printed.split()[-1]) * 1024


def test_named_cases_pass(tmp_path):
    selection = [f"--case={name}" for name in CASES]
    report, peak = capped(tmp_path, ROOT / "scripts/corpus-cases", *selection)
    assert {sample["case"] for sample in report["samples"]} == set(CASES)
    assert report["launched_only_count"] == 0
    assert peak < 1024 * MEBIBYTE


def test_a_large_tensor_exists_once(tmp_path):
    large = "tensor<134217728xi32>"
    (tmp_path / "large.loom").write_text(f"""
kernel.decl @poke() launch(%at: index, %data: buffer)
check.case public @large {{
  %at = check.literal value(0) : index
  %data = check.generate.iota offset(3) step(2) period(5) : {large}
  %last = check.tensor.view %data offset(536870908) : {large} -> tensor<1xi32>
  %tail = check.tensor.view %data offset(536870900) : {large} -> tensor<3xi32>
  %want = check.generate.iota offset(3) step(2) : tensor<3xi32>
  kernel.launch @poke(%at, %last) : (index, tensor<1xi32>)
  check.expect.equal actual(%tail) expected(%want) : tensor<3xi32>
  check.return
}}""")
    kernels = f"--library={ROOT}/test/lit/run/Inputs/kernels.loom"
    _, peak = capped(tmp_path, tool("loom-test"), tmp_path / "large.loom", kernels)
    assert 512 * MEBIBYTE < peak < 900 * MEBIBYTE
