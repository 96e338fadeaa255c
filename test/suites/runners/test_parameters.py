"""Weights for command programs, and floats of the wrong type.

The files in `weights/` were written by the packages safetensors 0.8.0, huggingface_hub 2.8.0 and
gguf 0.19.0. A tensor that is named after a plain type holds 1 to 12, in 3 rows. One that is named
`TYPE.N` is a quantized block of N bytes, which count from N.
"""

import json
import re
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from loomtest import ROOT, tool

WEIGHTS = Path(__file__).parent / "weights"
SHARDED, BLOCKS = WEIGHTS / "sharded", WEIGHTS / "blocks.gguf"
NUMBERS = np.arange(1, 13)
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12\n"


def call(name, *arguments, source=None):
    command = [tool(name), *arguments]
    return subprocess.run(command, input=source, capture_output=True, text=True, timeout=120)


def copying(size, *parameters):
    """A program that copies the first bytes of its first parameter, a key and a view."""
    views = [f"view<{view}>" for _, view in parameters]
    lines = [
        f"""%p{at} = command.parameter %weights, "{key}" : {view}
  %b{at} = command.parameter.base %p{at} : {view} -> buffer
  kernel.launch @copy(%b{at}, %{"spare" if at else "out"}) : (buffer, buffer)"""
        for at, ((key, _), view) in enumerate(zip(parameters, views, strict=True))
    ]
    return f"""kernel.def @copy() {{
  %one = index.constant 1 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%one, %one, %one) : index
}} launch(%from: buffer, %to: buffer) {{
  %start = index.constant 0 : offset
  %size = index.constant {size} : offset
  buffer.copy %from[%start], %to[%start], %size
  kernel.return
}}
command.program.def public @model() launch(%weights: buffer, %out: buffer) {{
  %size = index.constant {size} : offset
  %spare = buffer.alloca<global> align(256) %size : buffer
  {" ".join(lines)}
  command.return
}}
"""


def load(path, key, view, *others, out="12xf32", size=48):
    source = copying(size, (key, view), *((key, it) for it in others))
    flags = f"--parameters={path}", f"--input={out}", "--output=out=-"
    return call("loom-run", "--root=model", *flags, source=source)


def numbers(result):
    assert result.returncode == 0, result.stderr
    return np.array(result.stdout.split()[2:], float).tolist()


@pytest.mark.parametrize(
    "path",
    [
        *["sharded", "sharded/model.safetensors.index.json", "blocks.gguf", "split"],
        *["split/model-00001-of-00002.gguf", "split/model-00002-of-00002.gguf"],
    ],
)
def test_each_form_of_a_model_gives_its_numbers(path):
    for type, size in (("f32", 48), ("bf16", 24)):
        result = load(WEIGHTS / path, type, f"3x4x{type}", out=f"12x{type}", size=size)
        assert numbers(result) == NUMBERS.tolist()


def test_each_quantized_type_has_its_size():
    keys = [it.decode() for it in re.findall(rb"[A-Z][A-Z\d_]+\.\d+", BLOCKS.read_bytes())]
    assert len(keys) == 25
    parameters = [(key, f"{key.split('.')[1]}xi8") for key in reversed(keys)]
    flags = f"--parameters={BLOCKS}", "--input=16xi8", "--output=out=-"
    first = int(keys[-1].split(".")[1])
    result = call("loom-run", "--root=model", *flags, source=copying(16, *parameters))
    assert numbers(result) == list(range(first, first + 16))


def test_a_type_that_is_newer_than_the_gguf_package(tmp_path):
    """Q2_0 has 64 elements in 18 bytes, as in ggml's `block_q2_0`."""
    header = struct.pack("<4sIQQQ1sIQIQ", b"GGUF", 3, 1, 0, 1, b"q", 1, 64, 42, 0)
    (file := tmp_path / "m.gguf").write_bytes(header.ljust(64, b"\0") + bytes(range(18)))
    assert numbers(load(file, "q", "18xi8", out="18xi8", size=18)) == list(range(18))


@pytest.mark.parametrize(
    ("key", "views"),
    [
        ("f32", ["12xf32"]),
        ("f32", ["1x3x2x2xf32"]),
        ("f32", ["4x3xf32, #encoding.layout.strided<strides=[1, 4]>"]),
        ("f32", ["48xi8"]),
        ("f32", ["12xi32", "3x4xf32"]),
        ("u8", ["3xi32"]),
        ("u8", ["6x2xi8"]),
        ("u16", ["3x4xbf16"]),
        ("bf16", ["12xi16"]),
        ("e4m3", ["3x4xf8E4M3"]),
    ],
)
def test_a_view_may_regroup_axes_or_take_bytes(key, views):
    result = load(SHARDED, key, *views, size=12)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("path", "key", "views", "stored"),
    [
        (SHARDED, "bf16", ["3x4xf16"], "BF16[3, 4]"),
        (SHARDED, "bf16", ["3x4xf16", "24xi8"], "BF16[3, 4]"),
        (SHARDED, "bf16", ["3x4xf16", "3x4xbf16"], "BF16[3, 4]"),
        (SHARDED, "f32", ["4x3xf32", "3x4xf32"], "F32[3, 4]"),
        (SHARDED, "f16", ["6xf32"], "F16[3, 4]"),
        (SHARDED, "f16", ["3x4xf32"], "F16[3, 4]"),
        (SHARDED, "i32", ["3x4xf32"], "I32[3, 4]"),
        (SHARDED, "f32", ["3x4xi32"], "F32[3, 4]"),
        (SHARDED, "e4m3", ["3x4xf8E5M2"], "F8_E4M3[3, 4]"),
        (SHARDED, "f32", ["4x3xf32"], "F32[3, 4]"),
        (SHARDED, "f32", ["2x6xf32"], "F32[3, 4]"),
        (SHARDED, "u8", ["4x3xi8"], "U8[3, 4]"),
        (SHARDED, "i8", ["2x6xi8"], "I8[3, 4]"),
        (BLOCKS, "f16", ["3x4xbf16"], "F16[3, 4]"),
        (BLOCKS, "f32", ["4x3xf32"], "F32[3, 4]"),
        (BLOCKS, "Q8_0.34", ["32xf16"], "Q8_0[1, 32]"),
    ],
)
def test_a_contradiction_is_refused_with_both_types(path, key, views, stored):
    result = load(path, key, *views, size=12)
    assert result.returncode == 1
    assert stored in result.stderr and f"view<{views[0]}>" in result.stderr, result.stderr


def test_a_folder_is_read_as_downloads_leave_it(tmp_path):
    (snapshot := tmp_path / "snapshot").mkdir()
    for number, file in enumerate(SHARDED.iterdir()):
        (snapshot / file.name).symlink_to(shutil.copy(file, tmp_path / f"blob{number}"))
    index = snapshot / "model.safetensors.index.json"
    index.write_text(index.read_text(), encoding="utf-8-sig", newline="\r\n")
    (snapshot / "config.json").write_text("{}")
    (snapshot / "._model.safetensors").write_text("Mac OS X")
    (whole := snapshot / "consolidated.safetensors").write_text(POINTER)
    assert numbers(load(snapshot, "f32", "12xf32")) == NUMBERS.tolist()
    index.unlink()
    assert "consolidated.safetensors` is a Git LFS pointer" in load(snapshot, "f32", "1xi8").stderr
    whole.unlink()
    assert numbers(load(snapshot, "f32", "12xf32")) == NUMBERS.tolist()
    shutil.copy(BLOCKS, snapshot)
    assert "`f32` is in both" in load(snapshot, "f32", "12xf32").stderr


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("m.safetensors", POINTER.encode(), "is a Git LFS pointer"),
        ("m.gguf", POINTER.encode(), "is a Git LFS pointer"),
        ("m.gguf", BLOCKS.read_bytes()[:-64], "is not a whole GGUF file"),
        ("m.gguf", BLOCKS.read_bytes()[:100], "is not a whole GGUF file"),
        ("m.gguf", b"GGUF\3\0\0\0" + b"\xff" * 64, "is not a whole GGUF file"),
        ("m.gguf", b"GGUF\0\0\0\3", "big-endian"),
        ("m.gguf", b"GGUF\1\0\0\0", "has the GGUF version 1"),
        ("m.bin", b"PK\3\4", "as PyTorch saves"),
        ("config.json", b"{}", "is not an index of shards: missing field `weight_map`"),
        ("i.json", json.dumps({"weight_map": {"a": "gone"}}).encode(), "gone`: No such file"),
        ("i.json", json.dumps({"weight_map": {"a": "i.json"}}).encode(), "is not a whole"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, contents, cause):
    (tmp_path / name).write_bytes(contents)
    result = load(tmp_path / name, "f32", "12xf32")
    assert result.returncode == 1 and name in result.stderr and cause in result.stderr


def test_a_pointer_is_named_wherever_a_file_is_read(tmp_path):
    (file := tmp_path / "x.npy").write_text(POINTER)
    source = copying(4, ("a", "4xi8"))
    for flags in ([file], [f"--config-file={file}"], [f"--input={file}"] * 2):
        assert "a Git LFS pointer" in call("loom-run", "--root=model", *flags, source=source).stderr


CHECKS = """
check.case public @weighed {
  %weights = check.generate.fill value(0) : tensor<1xi8>
  %out = check.generate.fill value(0.0) : tensor<12xf32>
  %want = check.generate.iota offset(1.0) step(1.0) : tensor<12xf32>
  command.program.launch @model(%weights, %out) : (tensor<1xi8>, tensor<12xf32>)
  check.expect.equal actual(%out) expected(%want) : tensor<12xf32>
  check.return
}
check.benchmark<@weighed> @timed
"""


def test_checks_and_benchmarks_take_weights(tmp_path):
    source, weights = copying(48, ("f32", "3x4xf32")) + CHECKS, f"--parameters={SHARDED}"
    recording = tmp_path / "recording"
    for name, *flags in (
        ("loom-test", "--device=emulator", "--compare-with=cpu"),
        ("loom-test", f"--record={recording}"),
        ("loom-benchmark", "--measure=dispatch_complete", "--input-ring-count=2"),
    ):
        result = call(name, weights, *flags, source=source)
        assert result.returncode == 0, result.stderr
    assert call("loom-replay", recording, "--device=cpu").returncode == 0
    assert call("loom-test", source=source).returncode == 1
    assert "F32[3, 4]" in call("loom-test", weights, source=source.replace("3x4x", "4x3x")).stderr
    unused = call("loom-test", ROOT / "docs/examples/axpy.loom", weights)
    assert unused.returncode == 1 and "no check launches one" in unused.stderr


VIEWING = """template.decl @clear(%b: buffer)
template.def<@clear> @clear_halves(%b: buffer) {
  %start = index.constant 0 : offset
  %zero = scalar.constant 0.0 : f16
  %v = buffer.view %b[%start] : buffer -> view<1xf16>
  view.store %zero, %v[0] : f16, view<1xf16>
  EXTRA
  template.return
}
kernel.def @k() {
  %one = index.constant 1 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%one, %one, %one) : index
} launch(%unused: buffer, %data: buffer) {
  %a, %b = buffer.assume.noalias %unused, %data : buffer, buffer
  template.apply<@clear>(%b) : (buffer)
  kernel.return
}
command.program.def @p(%n: index) launch(%data: buffer, %unused: buffer) {
  kernel.launch @k(%unused, %data) : (buffer, buffer)
  command.return
}
check.case public @c {
  %x = check.file.read.npy path("x.npy") : tensor<4xf32>
  kernel.launch @k[](%x, %x) : [](tensor<4xf32>, tensor<4xf32>)
  check.return
}
"""


@pytest.mark.parametrize(
    ("dtype", "extra", "held"),
    [
        ("f8", "", "f64"),
        ("f4", "", "f32"),
        ("V2", "", "bf16"),
        ("f2", "", None),
        ("u2", "", None),
        ("f4", "%w = buffer.view %b[%start] : buffer -> view<1xf32>", None),
        ("f4", "%w = view.bitcast %v : view<1xf16> -> view<1xi16>", None),
        ("f4", "%w = buffer.load.i8.u %b[%start]", None),
    ],
)
def test_floats_that_are_viewed_only_as_others_get_a_warning(tmp_path, dtype, extra, held):
    np.save(file := tmp_path / "x.npy", np.zeros(4, dtype))
    (source := tmp_path / "k.loom").write_text(VIEWING.replace("EXTRA", extra))
    data, unused = f"--input={file}", "--input=1xf64"
    runs = [
        ("%data", "k", call("loom-run", source, "--root=k", unused, data)),
        ("%data", "p", call("loom-run", source, "--root=p", "--workload=1", data, unused)),
    ]
    if dtype == "f4":
        runs.append(("`x.npy`", "k", call("loom-test", source)))
    for name, root, result in runs:
        warning = f"k.loom:5:3: warning: {name} holds {held}, but `@{root}` views it only as f16"
        assert result.returncode == 0, result.stderr
        assert result.stderr.count("warning:") == result.stderr.count(warning) == bool(held)


def test_the_warning_sees_libraries_and_eight_bit_floats(tmp_path):
    np.save(file := tmp_path / "x.npy", np.zeros(4, "f4"))
    provider, rest = VIEWING.replace("EXTRA", "").split("kernel.def")
    (library := tmp_path / "library.loom").write_text(provider)
    (source := tmp_path / "k.loom").write_text(f"{provider.splitlines()[0]}\nkernel.def{rest}")
    for flags in ([f"--library={library}"], [library]):
        result = call("loom-test", source, *flags)
        assert result.returncode == 0, result.stderr
        assert result.stderr.count("library.loom:5:3: warning: `x.npy` holds f32") == 1
    file.write_bytes(file.read_bytes().replace(b"<f4", b"<f1"))
    result = call("loom-run", source, library, "--root=k", "--input=null", f"--input={file}")
    assert "%data holds f8E5M2, but `@k` views it only as f16" in result.stderr


@pytest.mark.parametrize(
    ("key", "view", "is_doubted"),
    [
        ("bf16", "24xi8", True),
        ("bf16", "12xbf16", True),
        ("f16", "24xi8", False),
        ("u8", "12xi8", False),
    ],
)
def test_weights_that_a_kernel_views_only_as_other_floats_get_a_warning(key, view, is_doubted):
    kernel = VIEWING.replace("EXTRA", "").split("command.program.def")[0]
    source = f"""{kernel}
    command.program.def public @model() launch(%weights: buffer) {{
      %p = command.parameter %weights, "{key}" : view<{view}>
      %b = command.parameter.base %p : view<{view}> -> buffer
      kernel.launch @k(%b, %b) : (buffer, buffer)
      command.return
    }}
    check.case public @c {{
      %weights = check.generate.fill value(0) : tensor<1xi8>
      command.program.launch @model(%weights) : (tensor<1xi8>)
      check.return
    }}"""
    for name, *flags in (("loom-run", "--root=model"), ("loom-test",)):
        result = call(name, f"--parameters={SHARDED}", *flags, source=source)
        warning = "<stdin>:5:3: warning: `bf16` holds bf16, but `@model` views it only as f16"
        assert result.returncode == 0, result.stderr
        assert result.stderr.count("warning:") == result.stderr.count(warning) == is_doubted
