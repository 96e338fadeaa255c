"""The sizes that must work, and the refusals above them, under caps on memory and CPU time.

`LOOM_FULL_SIZES=1` also compiles all kernels of the model, and writes all of the largest tensor.
"""

import json
import os
import re
import subprocess

import pytest

from loomtest import ROOT, sizes, tool

GIBIBYTE = 1 << 30
#: Most of this is the untouched stacks of the tool and of the compiler's threads.
ADDRESS_SPACE = 6 * GIBIBYTE
#: It stops a hang, and leaves room for an unoptimized build on a slow machine.
CPU_SECONDS = 120
IS_FULL = "LOOM_FULL_SIZES" in os.environ
COMPILE = ["loom-compile", "--root=k", "--target=gfx1151", "--output=k.hsaco"]
MANUAL = (ROOT / "docs/limits.md").read_text()


def capped(folder, name, *arguments, address_space=ADDRESS_SPACE):
    """The exit status, all output, and the peak resident bytes."""
    caps = ["prlimit", f"--as={address_space}", f"--cpu={CPU_SECONDS}", "--core=0"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*caps, tool(name), *arguments], cwd=folder, **output) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    return os.waitstatus_to_exitcode(status), printed, usage.ru_maxrss * 1024


def succeeds(folder, *command, **caps):
    status, printed, resident = capped(folder, *command, **caps)
    assert status == 0, printed
    return resident


WORKING = {
    "unroll": lambda: sizes.unrolled(1024) + sizes.check(sum(range(1024)), 1),
    "vector": lambda: sizes.vector(1024) + sizes.check(0, sum(range(1024))),
    "loop results": lambda: (
        sizes.loop_results(256) + sizes.check(3 * sum(range(256)), 3 * 256, range(3, 4))
    ),
    "arguments": lambda: sizes.arguments(128) + sizes.check(sum(range(127)), 1, range(127)),
    "nesting": lambda: sizes.nested(256) + sizes.check(0, 258, range(1, 2)),
    "blocks": lambda: sizes.jumps(16_384) + sizes.check(0, 2),
    "templates": lambda: sizes.templates(256) + sizes.check(1, 1),
}


@pytest.mark.parametrize("name", WORKING)
def test_a_large_kernel_is_right(tmp_path, name, device):
    (tmp_path / "k.loom").write_text(WORKING[name]())
    succeeds(tmp_path, "loom-test", "k.loom", f"--device={device}", "--threads=1")


def test_a_module_of_500_000_lines_and_64_mib_compiles(tmp_path):
    (tmp_path / "k.loom").write_text(sizes.module(500_000, 64 << 20))
    assert succeeds(tmp_path, *COMPILE, "k.loom") < GIBIBYTE
    assert (tmp_path / "k.hsaco").read_bytes().startswith(b"\x7fELF")


def test_a_model_of_1000_files_2000_kernels_and_50_000_launches_is_prepared(tmp_path):
    files = [f"{number}.loom" for number in range(1000)]
    for file, text in zip(files, sizes.model(1000, 2000, 50_000), strict=True):
        (tmp_path / file).write_text(text)
    flags = ["--root=model", "--target=gfx1151", "--format=loom-command", "--output=model.json"]
    flags += ["--emit-kernels=kernels"] * IS_FULL
    assert succeeds(tmp_path, "loom-compile", *files, *flags) < GIBIBYTE
    program = json.loads((tmp_path / "model.json").read_text())["programs"][0]["program"]
    launched = [program["entries"][each["entry"]] for wave in program["waves"] for each in wave]
    assert launched == [f"k{number}" for number in range(2000)] * 25
    assert len(list(tmp_path.glob("kernels/*.hsaco"))) == 2000 * IS_FULL


def test_a_view_reaches_the_end_of_8_gib_of_which_there_is_one_copy(tmp_path, device):
    size = 8 * GIBIBYTE
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < size + GIBIBYTE:
        pytest.skip("the machine has too little memory")
    # Zeros take no memory until they are written, and a second copy would not fit under the cap.
    (tmp_path / "k.loom").write_text(sizes.far_end(size, fill=7 * IS_FULL))
    command = ["loom-test", "k.loom", f"--device={device}", "--threads=1"]
    resident = succeeds(tmp_path, *command, address_space=ADDRESS_SPACE + size)
    assert resident < size * IS_FULL + GIBIBYTE


def sized_by_a_constant(elements):
    text = sizes.vector(elements).replace(f"<{elements}xi32>", "<[%n]xi32>")
    return text.replace("%zero =", f"%n = index.constant {elements} : index\n%zero =")


#: The limit, a program that is past it, and what the line of the refusal holds.
REFUSED = [
    ("region nesting", lambda: sizes.nested(20_000), "%r298 = scf.for"),
    ("inlined nesting", lambda: sizes.nested_calls(8, 200), "scf.for"),
    ("inlined nesting", lambda: sizes.exits(8000), "kernel.exit"),
    ("blocks", lambda: sizes.jumps(16_385), "%y = "),
    ("attribute nesting", lambda: f"#a = #b.c<d={'[' * 100_000}>", "#a = "),
    ("vector elements", lambda: sizes.vector(2049), "vector.iota"),
    ("vector elements", lambda: sized_by_a_constant(1 << 40), "vector.iota"),
    ("unrolling", lambda: sizes.unrolled(1 << 40), "scf.for"),
    (
        "pipeline depth",
        lambda: sizes.unrolled(1 << 20).replace("unroll", "pipeline(%trips0)"),
        "scf.for",
    ),
    ("unrolled and inlined size", lambda: sizes.unrolled(60_000, 60_000, 60_000), " = "),
    ("unrolled and inlined size", lambda: sizes.templates(60, width=2), " = "),
    ("call and template nesting", lambda: sizes.templates(2000), "template.apply<@f256>"),
]


def refusal(folder, limit, file, *command):
    """The line of the first error, which must name the limit, and the limit's value."""
    status, printed, resident = capped(folder, *command, file)
    pattern = rf"{file}:(\d+):\d+: error: .*; the limit on {limit} is (\d+) "
    found = re.search(pattern, printed)
    assert status == 1 and found and resident < GIBIBYTE, printed[:2000]
    return int(found[1]), int(found[2])


def is_in_manual(limit, most):
    return re.search(rf"(?im)^\| {limit} \|.* {most:,} ", MANUAL)


@pytest.mark.parametrize("limit, program, line", REFUSED)
def test_a_refusal_names_the_limit_and_the_line(tmp_path, limit, program, line):
    text = program()
    (tmp_path / "k.loom").write_text(text)
    number, most = refusal(tmp_path, limit, "k.loom", *COMPILE)
    assert line in text.splitlines()[number - 1]
    assert is_in_manual(limit, most)
    assert not (tmp_path / "k.hsaco").exists()


def with_launch_loops(depth, trips):
    """A kernel whose count of workgroups comes out of nested loops, and its check."""
    loops = [f"%n = index.constant {trips} : index"]
    loops += ["%sum = scf.for %i = [%c1 to %n step %c1](%a = %c1 : index) -> (index) {"] * depth
    loops += ["%sum = index.add %a, %i : index", *["scf.yield %sum : index\n}"] * depth]
    config = "\n".join([*loops, "kernel.launch.config workgroups(%sum"])
    return (sizes.vector(1) + sizes.check(0, 0)).replace(
        "kernel.launch.config workgroups(%c1", config
    )


def test_a_launch_region_that_runs_too_long_is_stopped(tmp_path):
    (tmp_path / "k.loom").write_text(text := with_launch_loops(1, 1 << 40))
    number, most = refusal(tmp_path, "launch steps", "k.loom", "loom-test")
    assert "kernel.launch @k" in text.splitlines()[number - 1] and is_in_manual(
        "launch steps", most
    )


def test_a_launch_region_that_nests_too_deep_gives_a_warning(tmp_path):
    (tmp_path / "k.loom").write_text(with_launch_loops(20, 3))
    status, printed, _ = capped(tmp_path, *COMPILE, "k.loom")
    found = re.match(r"k.loom:\d+:1: warning: .*; the limit on launch nesting is (\d+) ", printed)
    assert status == 0 and found and is_in_manual("launch nesting", int(found[1])), printed


def test_a_template_that_applies_itself_is_refused(tmp_path):
    (tmp_path / "k.loom").write_text(sizes.templates(2).replace("apply<@f1>", "apply<@f0>"))
    status, printed, _ = capped(tmp_path, *COMPILE, "k.loom")
    assert status == 1 and re.match(r"k.loom:3:1: error: '@p0' is recursive", printed)


def test_a_source_that_is_larger_than_memory_is_refused(tmp_path):
    with (tmp_path / "k.loom").open("w") as file:
        file.write("// One.\n// Two.\n// A hole, which takes no room on the disk: ")
        file.truncate(2 * ADDRESS_SPACE)
    number, most = refusal(tmp_path, "source size", "k.loom", *COMPILE)
    assert number == 3 and is_in_manual("source size", most)


def test_tensors_that_fit_only_one_at_a_time_are_refused_before_any_is_filled(tmp_path):
    ty = f"tensor<{ADDRESS_SPACE // 4}xi8>"
    fills = "".join(f"%t{it} = check.generate.fill value(1) : {ty}\n" for it in range(5))
    (tmp_path / "k.loom").write_text(f"check.case public @large {{\n{fills}check.return\n}}\n")
    number, most = refusal(tmp_path, "check memory", "k.loom", "loom-test")
    assert number == 2 and most <= ADDRESS_SPACE
