"""The files that the runners read and write, against NumPy and the standard library."""

import json
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from loomtest import ROOT, tool

INPUTS = ROOT / "test/lit/run/Inputs"
KERNELS = INPUTS / "kernels.loom"
MASK = 2**64 - 1


def call(name, *arguments):
    return subprocess.run([tool(name), *arguments], capture_output=True, text=True, timeout=120)


def check(folder, text, *flags):
    (folder / "test.loom").write_text(text)
    return call("loom-test", folder / "test.loom", *flags)


def copying(type, mode="mode(always)", path="deep/out.npy"):
    return f"""check.case public @copy {{
  %t = check.file.read.npy path("in.npy") : tensor<{type}>
  check.file.write.npy value(%t) path("{path}") {mode} : tensor<{type}>
  check.return
}}"""


@pytest.mark.parametrize(
    ("type", "dtype", "shape"),
    [("2x3xf16", "f2", (2, 3)), ("5xi64", "i8", (5,)), ("f64", "f8", ()), ("0x4xi8", "i1", (0, 4))],
)
def test_a_fixture_is_read_and_written_as_numpy_does(tmp_path, random, type, dtype, shape):
    array = np.asarray(random.uniform(-99, 99, shape)).astype(dtype)
    np.save(tmp_path / "in.npy", array)
    assert check(tmp_path, copying(type), f"--file-output-root={tmp_path}").returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "deep/out.npy"), array, strict=True)


@pytest.mark.parametrize(
    ("array", "cut", "complaint"),
    [
        (np.ones((3, 2), "f4"), 0, "holds a tensor<3x2xf32>, not a tensor<2x3xf32>"),
        (np.ones((2, 3), "i4"), 0, "holds a tensor<2x3xi32>"),
        (np.ones((2, 3), ">f4"), 0, "the element type `>f4`"),
        (np.ones((2, 3), "f4", order="F"), 0, "is column-major"),
        (np.ones((2, 3), "f4"), 1, "ends before its last element"),
        (np.ones((2, 3), "f4"), 140, "is not a NumPy file"),
    ],
)
def test_a_wrong_fixture_fails_at_its_op(tmp_path, array, cut, complaint):
    np.save(file := tmp_path / "in.npy", array)
    file.write_bytes(file.read_bytes()[: -cut or None])
    result = check(tmp_path, copying("2x3xf32"))
    assert result.returncode == 1
    assert "test.loom:2:" in result.stderr and complaint in result.stderr


def test_a_file_is_written_only_where_and_when_it_should_be(tmp_path):
    np.save(tmp_path / "in.npy", np.ones(2, "f4"))
    root = f"--file-output-root={tmp_path}/root"
    assert check(tmp_path, copying("2xf32", mode=""), root).returncode == 0
    assert check(tmp_path, copying("2xf32", path="../out.npy"), root).returncode == 1
    assert "give --file-output-root" in check(tmp_path, copying("2xf32")).stderr
    assert sorted(file.name for file in tmp_path.rglob("*")) == ["in.npy", "test.loom"]


def test_the_tiled_oracle_agrees_with_numpy(tmp_path, random):
    a = random.integers(0, 256, (2, 3, 4, 5), np.uint8)
    b = random.integers(-128, 128, (3, 6, 5, 7), np.int8)
    c = random.integers(-999, 999, (2, 6, 4, 7), np.int32)
    d = np.einsum("ikmp,kjpn->ijmn", a.astype("i4"), b.astype("i4")) + c
    lines, types = [], []
    for name, array in zip("abcd", (a, b, c, d), strict=True):
        np.save(tmp_path / f"{name}.npy", array)
        types.append(f"tensor<{'x'.join(map(str, array.shape))}xi{8 * array.itemsize}>")
        lines.append(f'%{name} = check.file.read.npy path("{name}.npy") : {types[-1]}')
    text = f"""func.decl @product()
check.case public @tiled {{
  {" ".join(lines)}
  %r = check.oracle.call<reference.tiled_matmul> {{lhs = "u8", accumulator = "i32"}}
    callee(@product) inputs(%a, %b, %c) : ({", ".join(types[:3])}) -> ({types[3]})
  check.expect.equal actual(%r) expected(%d) : {types[3]}
  check.return
}}"""
    result = check(tmp_path, text)
    assert result.returncode == 0, result.stderr
    assert check(tmp_path, text.replace('lhs = "u8", ', "")).returncode == 1


def mix(z):
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


def rotl(x, n):
    return (x << n | x >> 64 - n) & MASK


def keys(entropy):
    lo, hi = entropy
    return lo ^ rotl(hi, 17), hi ^ rotl(lo, 41)


def fork(entropy, name):
    def hash(state):
        state ^= mix(len(name) ^ 0x4E414D45444C4F4F)
        for byte in name.encode():
            state = (state ^ byte) * 0x100000001B3 & MASK
        return mix(state)

    p, q = keys(entropy)
    return hash(p ^ 0x464F524B4C4F4F4D), hash(q ^ 0x6D6F6F6C4B524F46)


def at(entropy, n):
    p, q = keys(entropy)
    return mix(p ^ mix(n ^ 0x4F5244494E414C30)), mix(q ^ mix(n ^ 0x314C414E4944524F))


def test_entropy_follows_the_language(tmp_path):
    text = """check.scenario public @s {
  check.trial[2](%trial: index, %entropy: check.entropy) {
    %word = check.entropy.read %entropy[5] : check.entropy -> i64
    %zero = check.literal value(0) : i64
    check.compare<@nothing>() : () -> () {
      check.expect.equal actual(%word) expected(%zero) : i64
    }
  }
  check.return
}
func.def @nothing() {
  func.return
}"""
    report = json.loads(check(tmp_path, text, "--seed=9").stdout)
    root = mix(9 ^ 0x524F4F544C4F4F4D), mix(9 ^ 0x6D6F6F6C544F4F52)
    lo, hi = at(at(at(at(fork(fork(root, "s"), "loom.check.trial"), 0), 0), 1), 5)
    word = np.uint64(mix(lo ^ rotl(hi, 23) ^ 0x524541444C4F4F4D)).view(np.int64)
    assert report["failed_trial_count"] == 2
    [failure] = report["trials"][1]["expectations"]["failures"]
    assert failure["detail"] == f"actual {word}, expected 0"


def test_the_reports_tell_each_kind_of_result(tmp_path):
    files = [INPUTS / "devices.loom", KERNELS, ROOT / "test/lit/run/values.loom"]
    cases = [f"--case={name}" for name in ("wrong", "stray", "right", "for_cdna", "empty_range")]
    result = call("loom-test", *files, *cases, f"--junit={tmp_path}/report.xml")
    report = json.loads(result.stdout)
    assert result.returncode == 1 and report["format"] == "loom.test.v0"
    counts = ["case", "sample", "failed_sample", "skipped_case", "planning_issue"]
    assert [report[f"{name}_count"] for name in counts] == [5, 3, 2, 1, 1]
    wrong, stray, right = report["samples"]
    [failure] = wrong["expectations"]["failures"]
    assert (failure["code"], failure["mismatch_count"]) == ("EXPECT/001", 2)
    assert failure["worst"] == {"flat_index": 7, "index": [1, 3], "actual": "7", "expected": "-13"}
    assert stray["issues"][0]["kind"] == "fault"
    assert right["passed"] and right["expectations"]["passed_count"] == 3
    assert report["skipped_cases"][0]["code"] == "requirement_not_satisfied"

    suites = ElementTree.parse(tmp_path / "report.xml").getroot()
    assert [suites.get(key) for key in ("tests", "failures", "skipped")] == ["5", "3", "1"]
    assert "tensor<2x4xi32>" in suites.find("*/testcase[@name='wrong']/failure").text


def save_safetensors(path, tensors):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for key, array in tensors.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[key] = {"dtype": "I32", "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def run_model(folder, last, *flags):
    flags += tuple(f"--parameters={file}" for file in folder.glob("*.safetensors"))
    flags += (f"--workload={last}", "--root=model")
    return call("loom-run", INPUTS / "program.loom", f"--library={KERNELS}", *flags)


def test_a_command_program_runs_on_weights_from_safetensors(tmp_path, random, device):
    x, y, *weights = random.integers(-1000, 1000, (6, 8), np.int32)
    layers = {0: weights[:2], 12: weights[2:]}
    for number, (left, right) in layers.items():
        tensors = {f"layers.{number}.right": right, f"unused.{number}": x}
        tensors[f"layers.{number}.left"] = left
        save_safetensors(tmp_path / f"{number}.safetensors", tensors)
    flags = [f"--device={device}"]
    for name, array in {"x": x, "y": y}.items():
        np.save(file := tmp_path / f"{name}.npy", array)
        flags += [f"--input={file}", f"--output={name}={file}"]
    result = run_model(tmp_path, 12, *flags)
    assert result.returncode == 0, result.stderr

    def layer(number, values):
        left, right = layers[number]
        return (values - left) * 3 + 1 - (values - right)

    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), layer(12, layer(0, x)), strict=True)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), layer(12, y), strict=True)


def test_wrong_weights_are_refused(tmp_path):
    file, inputs = tmp_path / "w.safetensors", ["--input=8xi32"] * 2
    save_safetensors(file, {"layers.0.left": np.ones(8, "i4")})
    assert "no parameter file has `layers.0.right`" in run_model(tmp_path, 0, *inputs).stderr
    save_safetensors(file, {"layers.0.left": np.ones(7, "i4")})
    assert "has 28 bytes in" in run_model(tmp_path, 0, *inputs).stderr
    file.write_bytes(file.read_bytes()[:-1])
    assert "is not a whole safetensors file" in run_model(tmp_path, 0, *inputs).stderr
