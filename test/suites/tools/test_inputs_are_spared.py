"""No tool writes over a file that it reads, whatever the output calls it."""

import shutil
import subprocess

import numpy as np
import pytest

from loomtest.tools import ROOT, tool

COMPILE = "loom-compile k.loom --target=gfx1151 --library=lib.loom --config-file=c.json"
BESIDE = f"{COMPILE} --output=new"
RUN = "loom-run k.loom --workload=1 --input=1 --input=2.0 --input=x.npy --input=1xf32"
HIP = "loom-compile u.hip --target=gfx1151"
WEIGHTS = "loom-run p.loom --root=model --input=6xbf16 --parameters"
FIXTURE = """check.case public @c {
  %t = check.file.read.npy path("x.npy") : tensor<1xf32>
  check.file.write.npy value(%t) path("PATH") mode(always) : tensor<1xf32>
  check.return
}
check.benchmark<@c> @b
"""
COMPANIONS = ["manifest-output", "launch-output", "listing-output", "emit-target-artifact"]
COMMANDS = [
    *(f"{COMPILE} -o {it}" for it in ("./k.loom", "sub/../k.loom", "soft", "hard", "up/k.loom")),
    *(f"{COMPILE} --output={it}" for it in ("{folder}/k.loom", "lib.loom", "c.json")),
    *(f"{BESIDE} --{it}=soft" for it in (*COMPANIONS, "timings", "trace-output", "depfile")),
    f"{BESIDE} --compile-report=summary --compile-report-output=k.loom",
    f"{BESIDE} --config-file=new.manifest.json --artifact-manifest=summary",
    f"{BESIDE} --config-file=sub/index.jsonl --trace-output=sub",
    "loom-compile --target=gfx1151 -o k.loom",
    f"{HIP} -o g.h",
    "loom-compile p.loom --library=sub/kernel-0.loombc --emit-kernel-requests=sub",
    "loom-format k.loom --to=bc -o soft",
    "loom-link k.loom -o hard",
    "loom-link k.loom --list-symbols -o k.loom",
    "loom-link k.loom --library=lib.loom --dependency-report=lib.loom",
    "loom-opt k.loom -o soft",
    "loom-opt m.mlir --output=m.mlir",
    "loom-opt k.loom --cse --dump-ir-after-all --dump-ir-output=k.loom",
    "loom-opt m.mlir --cse --mlir-generate-reproducer m.mlir",
    "loom-opt m.mlir --cse --pass-reproducer=m.mlir",
    "loom-opt m.mlir --cse --log-actions-to=m.mlir",
    "loom-translate --import-loom k.loom -o k.loom",
    "loom-translate --import-cxx u.hip -o g.h",
    "loom-import-cxx u.hip --output=./u.hip",
    f"{RUN} --output=y=new --output=y=k.loom",
    f"{RUN} --output=y=./x.npy",
    f"{WEIGHTS}=sub --output=y=sub/w.safetensors",
    "loom-test k.loom --junit=new --output=soft",
    "loom-test k.loom --junit=k.loom",
    "loom-test reads.loom --output=x.npy",
    "loom-test writes-x.loom --file-output-root=up",
    "loom-test writes-k.loom --library=k.loom --file-output-root=.",
    "loom-tune k.loom --write=soft",
    "loom-tune k.loom --config-file=c.json --write=c.json",
    "loom-tune reads.loom --output=x.npy",
    "loom-benchmark k.loom --output=k.loom",
    "loom-benchmark absent.loom k.loom --output-format=jsonl --output=hard",
    "loom-benchmark u.hip --output-format=jsonl --output=g.h",
    "loom-benchmark reads.loom --output=x.npy",
    "loom-benchmark k.loom --config-file=sub/manifest.json --artifact-bundle-dir=sub",
]


@pytest.fixture
def folder(tmp_path):
    (sub := tmp_path / "sub").mkdir()
    shutil.copy(ROOT / "docs/examples/axpy.loom", tmp_path / "k.loom")
    shutil.copytree(ROOT / "test/lit/compile/Inputs/cmake-header", tmp_path, dirs_exist_ok=True)
    shutil.copy(ROOT / "test/lit/run/Inputs/bf16-gain.safetensors", sub / "w.safetensors")
    program = (ROOT / "test/lit/run/parameter-type.loom").read_text()
    texts = {
        "p.loom": program.replace("f16", "bf16"),
        "m.mlir": "func.func @f() { return }\n",
        "reads.loom": FIXTURE.replace("mode(always)", ""),
        "writes-x.loom": FIXTURE.replace("PATH", "x.npy"),
        "writes-k.loom": FIXTURE.replace("PATH", "k.loom"),
    }
    texts |= dict.fromkeys(["lib.loom", "sub/kernel-0.loombc"], "// Nothing.\n")
    texts |= dict.fromkeys(["c.json", "new.manifest.json", "sub/manifest.json"], "{}")
    for name, text in (texts | {"sub/index.jsonl": "{}"}).items():
        (tmp_path / name).write_text(text)
    np.save(tmp_path / "x.npy", np.ones(1, "f4"))
    (tmp_path / "soft").symlink_to("k.loom")
    (tmp_path / "up").symlink_to(".")
    (tmp_path / "hard").hardlink_to(tmp_path / "k.loom")
    return tmp_path


def run(folder, command):
    name, *words = command.format(folder=folder).split()
    with (folder / "k.loom").open() as source:
        streams = {"stdin": source, "capture_output": True, "text": True}
        return subprocess.run([tool(name), *words], cwd=folder, timeout=120, **streams)


def contents(folder):
    paths = [*folder.iterdir(), *(folder / "sub").iterdir()]
    return {it: it.read_bytes() for it in paths if it.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
def test_an_input_is_refused_as_an_output_and_nothing_is_written(folder, command):
    before = contents(folder)
    result = run(folder, command)
    assert result.returncode == 1 and "would overwrite the input" in result.stderr, result.stderr
    assert contents(folder) == before


def test_an_update_that_loses_nothing_is_allowed(folder):
    canonical = run(folder, "loom-format k.loom").stdout
    (folder / "k.loom").write_text(canonical.replace("  ", "    "))
    assert run(folder, "loom-format k.loom -o soft").returncode == 0
    assert (folder / "k.loom").read_text() == canonical
    np.save(folder / "y.npy", np.full(1, 5, "f4"))
    assert run(folder, RUN.replace("1xf32", "y.npy") + " --output=y=up/y.npy").returncode == 0
    assert np.load(folder / "y.npy") == 7
    assert run(folder, "loom-link /dev/null k.loom -o /dev/null").returncode == 0
