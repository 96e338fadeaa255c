"""`loom-test --record` and `loom-replay`, on the CPU and on the stand-ins, with LLVM hidden."""

import json
import os
import re
import shutil
import subprocess
import tarfile
from itertools import chain

import pytest

from loomtest import ROOT, standins, tool
from loomtest.catalog import groups
from loomtest.hiding import without_llvm
from loomtest.qualification.suite import usual_names
from loomtest.support import ops_of
from loomtest.tools import execute

INPUTS = ROOT / "test/lit/run/Inputs"
LIBRARY = f"--library={INPUTS}/kernels.loom"
TARGETS = {"cpu": "cpu", "hip": "amdgpu:gfx11-generic", "cuda": "nvptx:sm_80"}
# The first two leave different numbers for each size of a subgroup.
CHECKS = """
kernel.decl @wave_size() launch(%data: buffer)
kernel.decl @poke() launch(%at: index, %data: buffer)

check.case public @expects {
  %data = check.generate.fill value(0) : tensor<1xi32>
  %want = check.generate.fill value(64) : tensor<1xi32>
  kernel.launch @wave_size(%data) : (tensor<1xi32>)
  check.expect.equal actual(%data) expected(%want) : tensor<1xi32>
  check.return
}
check.case public @only_launches {
  %data = check.generate.fill value(0) : tensor<1xi32>
  kernel.launch @wave_size(%data) : (tensor<1xi32>)
  check.return
}
check.case public @needs_cdna {
  check.requires<hal.amdgpu.target> {target = "gfx942"}
  %at = check.literal value(1) : index
  %data = check.generate.fill value(0) : tensor<4xi32>
  kernel.launch @poke(%at, %data) : (index, tensor<4xi32>)
  check.return
}
"""


def run(*command, **settings):
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)


def record(folder, *arguments):
    prefixes = [f"--source-prefix-map={it}/=" for it in (INPUTS, folder.parent)]
    return run(tool("loom-test"), LIBRARY, *arguments, *prefixes, f"--record={folder}")


def rows(result):
    lines = [line for line in result.stdout.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Of `devices.loom` only one case passes."""
    folder = tmp_path_factory.mktemp("replay") / "recording"
    flags = [f"--record-for={it}" for it in TARGETS.values()]
    assert "recorded 1 of 3 samples" in record(folder, INPUTS / "devices.loom", *flags).stderr
    record(folder, INPUTS / "program.loom", "--sample=1", *flags).check_returncode()
    return folder


@pytest.fixture
def drivers(hip_standin, cuda_standin, tmp_path):
    return {
        "cpu": {},
        "hip": standins.hip(hip_standin, tmp_path, "gfx1151"),
        "cuda": standins.cuda(cuda_standin, tmp_path, 86) | {"LOOM_HIP_LIBRARY": "absent"},
    }


@pytest.mark.parametrize("kind", TARGETS)
def test_a_recording_replays_where_there_is_no_llvm(recording, drivers, kind):
    hidden = without_llvm()
    # A GPU is found with no flag.
    flags = ["--device=cpu"] if kind == "cpu" else [f"--iterations={int(kind == 'hip')}"]
    result = run(*hidden, tool("loom-replay"), recording, *flags, **drivers[kind])
    assert result.returncode == 0, result.stdout + result.stderr
    names = ["devices.loom @right", "program.loom @model_of_ones, sample 1 (last = 1)"]
    assert [row[:3] for row in rows(result)] == [[it, TARGETS[kind], "PASS"] for it in names]
    if kind == "hip":
        # The stand-in's clock gives each launch 2 ms.
        assert [float(row[3]) for row in rows(result)] == [4000, 24000]


def test_wrong_results_fail_and_requirements_choose_the_targets(tmp_path):
    """The results are recorded with subgroups of 64, and the code of `cpu` has 32."""
    folder, source = tmp_path / "recording", tmp_path / "checks.loom"
    source.write_text(CHECKS)
    flags = ["--target=gfx942", "--record-for=gfx942", "--record-for=cpu"]
    record(folder, source, *flags).check_returncode()
    result = run(tool("loom-replay"), folder, "--device=cpu")
    assert [row[2] for row in rows(result)] == ["FAIL", "FAIL", "SKIP"]
    differs = ":3: 1 of 1 elements differ, first at 0: actual 32, expected 64"
    assert re.findall(rf"checks.loom:(\d+){differs}", result.stdout) == ["9", "14"]
    assert (result.returncode, result.stderr) == (1, "loom-replay: error: 2 of 2 samples failed\n")


def test_by_default_it_records_the_gpu_and_a_cpu_and_a_new_run_replaces_its_rows(tmp_path):
    folder, source = tmp_path / "recording", tmp_path / "checks.loom"

    def files(text):
        source.write_text(text)
        record(folder, source, "--target=gfx942", "--case=@needs_cdna").check_returncode()
        return {it.name for it in (folder / "files").iterdir()}

    first, second = files(CHECKS), files(CHECKS.replace("value(1)", "value(2)"))
    assert first != second and len(first) == len(second)
    gpu, cpu = json.loads((folder / "recording.json").read_text())["rows"]
    assert gpu["target"] == "amdgpu:gfx942" and re.fullmatch(r"cpu.*:gfx942", cpu["target"])


def test_a_driver_that_aborts_fails_one_sample(recording, drivers):
    settings = drivers["hip"] | {"STANDIN_LAUNCH": "false", "STANDIN_ABORTS": "1"}
    result = run(tool("loom-replay"), recording, **settings)
    assert [row[2] for row in rows(result)] == ["FAIL", "FAIL"] and result.returncode == 1
    assert result.stdout.count("ended its process: Aborted") == 2


def test_a_gpu_that_runs_nothing_fails_checks_that_go_through_the_host(drivers, tmp_path):
    folder = tmp_path / "recording"
    source = INPUTS / "through-the-host.loom"
    execute(tool("loom-test"), source, f"--record={folder}", "--record-for=gfx1151")
    for settings, verdict in [({}, "PASS"), ({"STANDIN_LAUNCH": "true"}, "FAIL")]:
        result = run(tool("loom-replay"), folder, "--iterations=0", **drivers["hip"] | settings)
        assert [row[2] for row in rows(result)] == [verdict] * 2


def test_a_sample_that_fails_when_it_is_recorded_again_is_removed(tmp_path):
    folder, source = tmp_path / "recording", tmp_path / "checks.loom"
    for wanted, count in [(64, 1), (65, 0)]:
        source.write_text(CHECKS.replace("value(64)", f"value({wanted})"))
        record(folder, source, "--target=gfx942", "--record-for=gfx942", "--case=@expects")
        assert len(json.loads((folder / "recording.json").read_text())["rows"]) == count


def test_a_pipe_in_a_recording_is_not_read(recording, tmp_path):
    copy = shutil.copytree(recording, tmp_path / "copy")
    file = next((copy / "files").iterdir())
    file.unlink()
    os.mkfifo(file)
    result = run(tool("loom-replay"), copy, "--device=cpu")
    assert result.returncode == 1 and "it is not a regular file" in result.stderr


def flip(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


def test_damage_to_any_file_is_found_before_anything_runs(recording, tmp_path):
    copy = shutil.copytree(recording, tmp_path / "copy")
    for file in [copy / "recording.json", *(copy / "files").iterdir()]:
        intact = file.read_bytes()
        for damage in (flip, lambda it: it.write_bytes(it.read_bytes()[:-3]), os.remove):
            damage(file)
            result = run(tool("loom-replay"), copy, "--device=cpu")
            [line] = result.stderr.splitlines()
            assert (result.returncode, result.stdout) == (1, "") and f"`{file}`" in line
            file.write_bytes(intact)


def test_what_cannot_be_replayed_or_recorded_gets_one_line(recording, drivers, tmp_path):
    def refusal(result):
        [line] = result.stderr.splitlines()
        assert result.returncode == 1
        return line

    other = drivers["hip"] | {"STANDIN_ARCH": "gfx942"}
    message = "no code for Stand-in (gfx942); its targets are [amdgpu:gfx11-generic, cpu, nvptx"
    assert message in refusal(run(tool("loom-replay"), recording, **other))

    index = shutil.copytree(recording, tmp_path / "later") / "recording.json"
    index.write_text(index.read_text().replace('"version": 1', '"version": 2'))
    assert "of version 2, and this release reads" in refusal(run(tool("loom-replay"), index.parent))

    source = INPUTS / "program.loom"
    assert "neither empty nor a recording" in refusal(record(tmp_path, source))
    assert "cannot be recorded" in refusal(record(tmp_path / "new", source, "--sanitizer=access"))


def test_the_launcher_and_loom_replay_have_nothing_of_llvm():
    flags = ["--package=loom-launcher", "--package=loom-replay", "--edges=normal,build"]
    manifest = f"--manifest-path={ROOT / 'Cargo.toml'}"
    tree = execute("cargo", "tree", manifest, *flags, "--prefix=none", "--format={lib}")
    crates = set(re.findall(r"(?m)^\w+", tree))
    ours = {"launcher", "replay", "devices", "core", "processors", "sanitizer"}
    assert {it for it in crates if it.startswith("loom")} == {f"loom_{it}" for it in ours}
    assert not re.search("llvm|mlir|melior|inkwell|tblgen|clang", " ".join(crates))

    needed = re.findall(r"NEEDED +([\w+-]+)", execute("objdump", "-p", tool("loom-replay")))
    assert set(needed) <= {"libc", "libm", "libgcc_s", "ld-linux-x86-64"}
    assert not re.search(r" (_ZN4llvm|_ZN4mlir|LLVM|mlir)", execute("nm", tool("loom-replay")))


def test_the_qualification_suite_has_every_op():
    def ops(names):
        return ops_of(chain(*(group() for name, group in groups().items() if name in names)))

    assert ops(usual_names()) == ops(groups())


def test_a_part_of_the_qualification_suite_passes_on_each_device(drivers, tmp_path):
    archive = tmp_path / "suite.tar.gz"
    flags = ["--only=^(zero_signs|saxpy)$", *(f"--target={it}" for it in TARGETS.values())]
    execute(ROOT / "scripts/record-suite", *flags, f"--output={archive}")
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path)
    suite = tmp_path / "loom-suite"
    for kind, settings in drivers.items():
        command = [suite / "loom-replay", suite / "recording", f"--device={kind}", "--iterations=0"]
        result = run(*without_llvm(), *command, **settings)
        assert [row[2] for row in rows(result)] == ["PASS", "PASS"], result.stdout + result.stderr
