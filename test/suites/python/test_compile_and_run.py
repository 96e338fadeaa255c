"""The methods of `Module` that run a tool."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hsaco_emu import CodeObject
from loom_compiler import CompilerWarning, Error, Module
from loomtest import ROOT, tool
from loomtest.tools import execute

EXAMPLES = ROOT / "docs/examples"
AXPY = Module(EXAMPLES / "axpy.loom")
SCALE = (EXAMPLES / "embedding/scale.loom").read_text()


def whole_numbers(random, *shape):
    """Floats on which every operation here is exact."""
    return random.integers(-1000, 1000, shape).astype(np.float32)


def axpy(a, x, y, **options):
    AXPY.run("axpy", y.size, a, x, y, workload=[y.size], **options)


def test_a_kernel_changes_the_arrays_that_it_writes(device, random):
    x, y = whole_numbers(random, 2, 1000)
    x.flags.writeable = False
    expected = -2.5 * x + y
    axpy(np.float32(-2.5), x, y, device=device)
    assert_array_equal(y, expected)


def test_an_array_of_other_floats_gets_a_warning():
    with pytest.warns(CompilerWarning, match="%x holds f64, but `@axpy` views it only as f32"):
        axpy(1, np.zeros(4), np.zeros(4, np.float32))


def test_an_array_is_seen_in_row_major_order_whatever_its_strides(random):
    x, whole = whole_numbers(random, 5, 3), whole_numbers(random, 3, 10)
    expected = whole.copy()
    expected[:, ::2] += 3 * x.T
    axpy(3, x, whole[:, ::2].T)
    assert_array_equal(whole, expected)


def test_an_array_that_is_passed_twice_is_one_buffer(device, random):
    x = whole_numbers(random, 300)
    expected = 4 * x
    axpy(3.0, x, x[:], device=device)
    assert_array_equal(x, expected)


def test_a_write_that_cannot_be_honoured_changes_nothing(random):
    data = whole_numbers(random, 10)
    before = data.copy()
    with pytest.raises(ValueError, match="argument 3, which overlaps argument 2"):
        axpy(1.0, data[:8], data[2:])
    data.flags.writeable = False
    with pytest.raises(ValueError, match="argument 3, which is read-only"):
        axpy(1.0, before, data)
    assert_array_equal(data, before)


@pytest.mark.parametrize("value", [[1.0], "1", 1j, np.array([None]), np.ones(1, ">f4")], ids=repr)
def test_what_no_kernel_can_take_is_a_type_error(value):
    with pytest.raises(TypeError, match="argument 2"):
        axpy(1.0, value, np.ones(1, np.float32))


def test_a_fault_is_an_error_and_changes_nothing(random):
    y = whole_numbers(random, 100_000)
    before = y.copy()
    with pytest.raises(Error, match="of argument 2, which has 200000 bytes"):
        axpy(1.0, whole_numbers(random, 50_000), y)
    assert_array_equal(y, before)


def test_a_command_program_runs_from_bytecode_and_libraries(random, tmp_path):
    folder, bytecode = EXAMPLES / "command", tmp_path / "program.loombc"
    execute(tool("loom-format"), folder / "program.loom", "--to=bc", f"--output={bytecode}")
    libraries = [folder / "kernel.loom", (folder / "double.loom").read_text()]
    source, result = whole_numbers(random, 2, 1009)
    Module(bytecode.read_bytes(), libraries=libraries).run("double_once", source, result)
    assert_array_equal(result, 2 * source)


def test_an_artifact_has_its_code_manifest_and_report():
    options = {"target": "gfx942", "config": {"scale.tile": np.int64(128)}}
    artifact = Module(SCALE).compile(report="summary", **options)
    metadata = CodeObject(artifact.code).kernels["scale"].metadata
    assert metadata[".reqd_workgroup_size"] == [128, 1, 1]
    [function] = artifact.manifest["functions"]
    assert [it["type"] for it in function["interface"]["parameters"]] == ["index", "f32", "buffer"]
    registers = artifact.report["entries"]["rows"][0]["target_resources"]["vector"]["final"]
    assert registers["register_count"] == metadata[".vgpr_count"]

    listing = Module(SCALE).compile(["scale"], format="amdgpu-asm", **options)
    assert b"s_endpgm" in listing.code
    assert listing.report is None


def test_a_refusal_has_its_place_and_survives_a_process_pool():
    with pytest.raises(Error) as raised:
        Module(SCALE).compile(target="gfx1151", config={"scale.tile": 100})
    error = pickle.loads(pickle.dumps(raised.value))
    first = error.diagnostics[0]
    assert (first.severity, first.file, first.line) == ("error", "source-0.loom", 2)
    assert "config.decl @scale.tile" in str(error)

    with pytest.raises(Error, match="gfx7") as raised:
        AXPY.compile(target="gfx7")
    assert raised.value.diagnostics[0].line is None


def test_a_warning_points_to_the_caller():
    reads_memory = """
    kernel.def @k(%counts: view<1xindex>) {
      %one = index.constant 1 : index
      %groups = view.load %counts[0] : view<1xindex> -> index
      kernel.launch.config workgroups(%groups, %one, %one) workgroup_size(%one, %one, %one) : index
    } launch() {
      kernel.return
    }"""
    with pytest.warns(CompilerWarning, match="launch") as caught:
        Module(reads_memory).compile(target="gfx1151")
    assert caught[0].filename == __file__


def test_a_sanitizer_raises_its_report():
    x, y = np.ones(3, np.float32), np.ones(4, np.float32)
    with pytest.raises(Error, match="lies outside the allocation of %x"):
        axpy(2.0, x, y, sanitizer="access")
    assert "sanitizer" in AXPY.compile(target="gfx1151", sanitizer="all").manifest["functions"][0]


def test_a_command_set_comes_with_the_files_that_the_tool_writes(tmp_path):
    source = EXAMPLES / "python/layers.loom"
    artifact = Module(source).compile(format="loom-command", target="gfx1151", workload=[3])
    flags = ["--format=loom-command", "--target=gfx1151", "--workload=3"]
    flags += [f"--emit-kernels={tmp_path}", f"--emit-command-artifacts={tmp_path}"]
    assert artifact.code.decode() == execute(tool("loom-compile"), source, *flags)
    assert artifact.files == {it.name: it.read_bytes() for it in tmp_path.iterdir()}
    [program], [entry] = artifact.manifest["programs"], artifact.manifest["entries"]
    assert len(json.loads(artifact.files[program["artifact"]])["waves"]) == 4
    assert "multiply" in CodeObject(artifact.files[entry["artifact"]]).kernels


def test_checks_give_their_report_or_raise_their_failures():
    assert AXPY.check("axpy_is_exact")["sample_count"] == 3
    wrong = (EXAMPLES / "axpy.loom").read_text().replace("step(2.5)", "step(2.25)")
    with pytest.raises(Error) as raised:
        Module(wrong).check()
    first = raised.value.diagnostics[0]
    assert "check.expect.close" in wrong.splitlines()[first.line - 1]
    with pytest.raises(Error, match="axpy_is_right"):
        AXPY.check("axpy_is_right")


@pytest.mark.filterwarnings("error")
def test_what_a_checked_kernel_prints_is_no_warning(capsys):
    source = (EXAMPLES / "axpy.loom").read_text().replace("[1, 1000, 65536]", "[1]")
    Module(source.replace("view.store", 'kernel.print "here\\n"\nview.store')).check()
    assert capsys.readouterr().err == "here\n"
