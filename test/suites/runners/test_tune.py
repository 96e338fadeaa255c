"""`loom-tune`, and the compiler's choices that it writes. No test depends on a real time."""

import json
import os
import signal
import subprocess
import time

import pytest

from loomtest.benchmark.tune import GEMM, with_fault
from loomtest.tools import ROOT, execute, tool

AXPY = ROOT / "docs/examples/axpy.loom"
UNEVEN = ROOT / "test/programs/uneven.loom"
TIMED = ["--case=@is_right", "--benchmark=@small", "--config=gemm.unroll=1"]
TILE = ["--config=gemm.mt=2", "--config=gemm.nt=2"]
CHOICE = "loom.compiler."


def run(*words):
    return subprocess.run([tool("loom-tune"), *words], capture_output=True, text=True)


def tune(*words):
    result = run(*words, "--output=-")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), result.stderr


def states(document, key):
    return {it["config"][key]: it["state"] for it in document["variants"]}


def test_only_a_right_variant_is_chosen_and_its_file_compiles(tmp_path):
    (tmp_path / "gemm.loom").write_text(with_fault())
    best = tmp_path / "best.json"
    flags = [tmp_path / "gemm.loom", *TIMED, "--config=gemm.mt=4", "--only-sweep"]
    document, table = tune(*flags, "--sweep=gemm.nt=1..4,9", f"--write={best}")
    # 3 does not divide the matrix, 4 has the planted fault, and 9 breaks a `where`.
    found = states(document, "gemm.nt")
    assert [value for value, state in found.items() if state == "dropped"] == [3, 4, 9]
    reasons = {line.split()[1]: line for line in table.splitlines() if line.startswith("dropped")}
    assert "fails its case" in reasons["gemm.nt=4"] and "gemm.loom:" in reasons["gemm.nt=4"]
    assert "does not compile" in reasons["gemm.nt=9"] and "range" in reasons["gemm.nt=9"]
    assert "estimated" in document["variants"][0] and "measured" not in table
    assert json.loads(best.read_text()) == document["variants"][0]["config"]
    config = ["--config=gemm.mt=4", "--config=gemm.unroll=1", f"--config-file={best}"]
    execute(tool("loom-test"), tmp_path / "gemm.loom", "--case=@is_right", *config)

    # Without the check the fault would win, so it was the check that kept it out.
    flags[1] = "--case=@square"
    document, table = tune(*flags, "--sweep=gemm.nt=2,4")
    assert states(document, "gemm.nt")[4] == "best" and "no case expects anything" in table


def test_a_variant_that_is_wrong_only_as_machine_code_is_not_chosen(tmp_path):
    execute(tool("loom-test"), UNEVEN, "--case=@rounds", "--config=slow=0")
    flags = [UNEVEN, "--case=@rounds", "--only-sweep", f"--state={tmp_path}"]
    for _ in ("anew", "resumed"):
        document, table = tune(*flags, "--sweep=slow=0,8,31,200")
        assert states(document, "slow") == {31: "best", 200: "slower", 0: "dropped", 8: "dropped"}
        assert table.count("as machine code") == 2 and not document["emulation_timed_out"]
    result = run(*flags, "--sweep=slow=1", f"--write={tmp_path / 'best.json'}")
    assert result.returncode == 1 and not (tmp_path / "best.json").exists()


def test_a_choice_that_changed_nothing_has_a_time_when_it_is_swept(tmp_path):
    flags = [UNEVEN, "--case=@rounds", "--config=slow=31", f"--state={tmp_path}"]
    variants = tune(*flags)[0]["variants"]
    [(key, value)] = next(it["config"] for it in variants if it["state"] == "same").items()
    document, _ = tune(*flags, "--only-sweep", f"--sweep={key}={value}")
    assert states(document, key) == {value: "best"}


def test_a_search_resumes_with_the_same_weights_only(tmp_path):
    weights = tmp_path / "weights.safetensors"
    folder, tensor = ROOT / "docs/examples/command", "tensor<1009xf32>"
    (tmp_path / "main.loom").write_text(f"""{(folder / "program.loom").read_text()}
        check.case public @c {{
          %x = check.generate.fill value(1.5) : {tensor}
          %y = check.generate.fill value(0.0) : {tensor}
          command.program.launch @double_once[](%x, %y) : []({tensor}, {tensor})
          check.return
        }}""")
    flags = [tmp_path / "main.loom", "--only-sweep"]
    flags += [f"--library={folder / it}" for it in ("kernel.loom", "double.loom")]
    flags += [f"--parameters={weights}", f"--state={tmp_path}"]
    for count in (8, 9):
        byte = {"dtype": "U8", "shape": [1]}
        header = {f"w{it}": byte | {"data_offsets": [it, it + 1]} for it in range(count)}
        text = json.dumps(header).encode()
        weights.write_bytes(len(text).to_bytes(8, "little") + text + bytes(count))
        assert [tune(*flags)[0]["resumed_count"] for _ in range(2)] == [0, 1]


def test_two_outputs_cannot_be_one_file(tmp_path):
    for other in (f"--output={tmp_path}/./journal.jsonl", f"--state={tmp_path}"):
        result = run(GEMM, *TIMED, f"--write={tmp_path}/journal.jsonl", other)
        assert result.returncode == 1 and "name the same file" in result.stderr


def test_it_resumes_only_the_same_search(tmp_path):
    source = tmp_path / "axpy.loom"
    source.write_text(AXPY.read_text())
    flags = [source, "--sample=1", "--only-sweep", f"--state={tmp_path / 'state'}"]
    sweep = f"--sweep={CHOICE}cu_mode="
    first, _ = tune(*flags, sweep + "true")
    with (tmp_path / "state/journal.jsonl").open("a") as journal:
        journal.write('{"identity": "cut sh')
    # With no time at all, it has only what it had.
    late, table = tune(*flags, sweep + "true,false", "--budget=0")
    assert (late["resumed_count"], late["untried_count"]) == (1, 1) and "budget" in table
    assert late["variants"] == first["variants"]
    both, _ = tune(*flags, sweep + "true,false")
    assert (both["resumed_count"], both["untried_count"]) == (1, 0)
    assert [it["state"] for it in both["variants"]] == ["best", "tie"]
    assert tune(*flags, sweep + "true,false")[0]["resumed_count"] == 2
    source.write_text(AXPY.read_text().replace("step(2.5)", "step(2.0)"))
    result = run(*flags, sweep + "true", f"--write={tmp_path / 'best.json'}")
    assert result.returncode == 1 and "no variant passed" in result.stderr
    assert not (tmp_path / "best.json").exists()


def test_a_choice_of_the_compilers_is_kept_only_if_it_gains():
    config = [f"--config={it}" for it in ("groups=320", "trips=64", "stride=32", "parts=1")]
    document, _ = tune(ROOT / "test/programs/timing.loom", "--case=@reads_banks", *config)
    assert document["variants"][0]["config"] == {CHOICE + "cu_mode": True}
    tried = {key.removeprefix(CHOICE) for it in document["variants"] for key in it["config"]}
    # Nothing checks this kernel's results, and so its wave size stays.
    assert tried == {"cu_mode", "scheduler", "occupancy", "pitch", "band", "buffers"}
    assert "same" in {it["state"] for it in document["variants"]}


def test_a_real_device_is_measured_in_turns():
    flags = [GEMM, *TIMED, "--config=gemm.mt=2", "--device=cpu", "--sweep=gemm.nt=2,3,4"]
    document, table = tune(*flags, "--threads=1")
    assert states(document, "gemm.nt")[3] == "dropped" and "estimate" not in table
    for variant in document["variants"][:2]:
        time = variant["measured"]
        assert time["turns"] == 5 and 0 < time["min_ns"] <= time["median_ns"] <= time["max_ns"]


def test_a_variant_that_hangs_is_dropped():
    config = [f"--config={it}" for it in ("groups=1", "stride=1", "parts=1")]
    flags = [ROOT / "test/programs/timing.loom", "--case=@stays", *config, "--device=cpu"]
    result = run(*flags, "--sweep=trips=4000000000000", "--timeout=1")
    assert result.returncode == 1 and "takes too long" in result.stderr


@pytest.mark.parametrize(
    ("choice", "mode"),
    [
        ("wave_size=64", "wave64"),
        ("cu_mode=true", "cumode"),
        ("scheduler=iterative-minreg", "iterative-minreg"),
        ("occupancy=4", "occupancy4"),
    ],
)
def test_a_choice_gives_the_code_of_its_mode(choice, mode):
    kernel = [AXPY] if mode == "wave64" else [GEMM, "--root=gemm", *TILE, "--config=gemm.unroll=4"]
    command = [tool("loom-compile"), *kernel, "--format=amdgpu-asm"]
    chosen = execute(*command, "--target=gfx1151", f"--config={CHOICE}{choice}")
    assert chosen == execute(*command, f"--target=gfx1151:{mode}")
    assert chosen != execute(*command, "--target=gfx1151")
    check = [AXPY, "--sample=1"] if mode == "wave64" else [GEMM, *kernel[2:], "--case=@is_right"]
    execute(tool("loom-test"), *check, f"--config={CHOICE}{choice}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--sweep=gemm.mtt=1,2"], "no config value `@gemm.mtt`; did you mean"),
        (["--sweep=gemm.unroll=1,2"], "both bound and swept"),
        (["--sweep=gemm.mt=1", "--sweep=gemm.mt=2"], "swept twice"),
        (["--sweep=gemm.mt=4..1"], "not a range"),
        ([f"--sweep={CHOICE}waves=1"], "none of the compiler's choices"),
        ([f"--sweep={CHOICE}cu_mode=true", "--target=gfx942"], "which has no such choice"),
        ([f"--config={CHOICE}occupancy=17"], "cannot be 17 for gfx1151, which has 1, 2"),
        (["--target=gfx1030"], "the timing model lacks gfx1030"),
        (["--device=emulator"], "says nothing of a GPU's"),
        ([f"--sweep={CHOICE}cu_mode=true", "--device=cpu"], "changes nothing that `cpu` runs"),
        ([f"--write={ROOT}"], "it is a folder"),
        (["--write=/absent/best.json"], "its folder does not exist"),
    ],
)
def test_refusals(flags, message):
    result = run(GEMM, *TIMED, *flags)
    assert result.returncode == 1 and message in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda it: it.name)
def test_an_interrupted_search_leaves_no_temporary_folder(number, tmp_path):
    def eventually(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    # It waits for verdicts that never come. A shell's background job would ignore Ctrl-C.
    with subprocess.Popen(
        [tool("loom-tune"), AXPY, "--delegate"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as search:
        assert search.stdout.readline() and list(tmp_path.glob("*/journal.jsonl"))
        os.killpg(search.pid, number)
        assert search.wait() == -number
    eventually(lambda: not list(tmp_path.iterdir()))
