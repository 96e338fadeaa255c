"""WebAssembly modules in Node and in Chromium, and their loader."""

import json
import re
import subprocess

import pytest

from loomtest import ROOT, Program, ToolError, tool
from loomtest.classic import PROBLEMS, in_loom
from loomtest.devices import run
from loomtest.portable import run_tool
from loomtest.tools import LLVM, execute

EXAMPLES = ROOT / "docs/examples"
GEMM = ["--config=gemm.mt=2", "--config=gemm.nt=2", "--config=gemm.unroll=1", "--case=@is_right"]
CHECKED = {
    "axpy": [EXAMPLES / "axpy.loom"],
    "transpose": [EXAMPLES / "reports/transpose.loom"],
    "gemm": [EXAMPLES / "tune/gemm.loom", *GEMM],
    "cxx": [EXAMPLES / f"cxx/{it}" for it in ("check.loom", "activation.loom", "activate.cpp")],
}

FUNCTIONS = """
func.def public @swap(%data: buffer, %at: index, %new: i64) -> (i64, i1) {
  %start = index.constant 0 : offset
  %words = buffer.view %data[%start] : buffer -> view<100000xi64>
  %old = view.load %words[%at] : view<100000xi64> -> i64
  view.store %new, %words[%at] : i64, view<100000xi64>
  %is_less = scalar.cmpi slt, %old, %new : i64
  func.return %old, %is_less : i64, i1
}

func.def public @sine(%x: f64) -> (f64) {
  %y = scalar.sinf %x : f64
  func.return %y : f64
}
"""
FRAMES = """
func.def public @pick(%data: buffer, %at: index, %word: i32) -> (i32) {
  %start = index.constant 0 : offset
  %words = buffer.view %data[%start] : buffer -> view<256xi32>
  %all = vector.load %words[0] : view<256xi32> -> vector<256xi32>
  %squares = vector.muli %all, %all : vector<256xi32>
  %square = vector.extract %squares[%at] : vector<256xi32> -> i32
  %found = scalar.addi %square, %word : i32
  %zero = scalar.constant 0 : i32
  %is_set = scalar.cmpi ne, %found, %zero : i32
  kernel.assert %is_set "the word is 0" : i1
  func.return %found : i32
}
"""
WITH_NO_LOADER = """
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
const module = new WebAssembly.Module(readFileSync(`${process.argv[2]}/functions.wasm`));
assert.deepEqual(WebAssembly.Module.imports(module), []);
const { swap, sine } = new WebAssembly.Instance(module).exports;
assert.deepEqual(swap(0, 3, -5n), [0n, 0]);
assert.deepEqual(swap(8, 2, 1n << 40n), [-5n, 1]);
assert.ok(Math.abs(sine(1e22) - Math.sin(1e22)) < 1e-15);
assert.throws(() => swap(1 << 30, 0, 0n), WebAssembly.RuntimeError);
"""
WITH_THE_LOADER = """
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { load } from "./functions.mjs";
import { load as loadAxpy } from "./axpy.mjs";
const { functions } = await load(readFileSync(`${process.argv[2]}/functions.wasm`));
const { kernels, allocate } = await loadAxpy(readFileSync(`${process.argv[2]}/axpy.wasm`));
const words = BigInt64Array.of(7n, 8n);
assert.deepEqual(functions.swap(words, 1, 9), [8n, true]);
assert.deepEqual(words, BigInt64Array.of(7n, 9n));
assert.throws(() => functions.swap(words, 0.5, 9), TypeError);
assert.throws(() => functions.swap(words, 2 ** 31, 9), RangeError);
const y = allocate(Float32Array, 1e6);
kernels.axpy(1e6)(1e6, 2, new Float32Array(1e6).map((_, i) => i), y);
assert.ok(y.array.every((it, i) => it === 2 * i));
y.free();
assert.throws(() => kernels.axpy(1)(1, 2, y, y), TypeError);
"""
TYPED = """
import { load } from "./functions.mjs";
import { load as loadAxpy } from "./axpy.mjs";
const { functions } = await load(new Uint8Array());
const { kernels } = await loadAxpy(new Uint8Array());
const [old, isLess]: [bigint, boolean] = functions.swap(new BigInt64Array(1), 0, 1n);
// @ts-expect-error
kernels.axpy(1)(1, "two", null, null);
"""


def in_node(file, script):
    """`it` has the exports."""
    start = f"""const code = new WebAssembly.Module(require("node:fs").readFileSync("{file}"));
    const it = new WebAssembly.Instance(code).exports;
    const fails = (work) => {{ try {{ work(); return false; }} catch {{ return true; }} }};"""
    return execute("node", "--eval", start + script)


def compiled(folder, name, *arguments):
    execute(tool("loom-compile"), *arguments, "--target=wasm:simd128", f"--output={folder / name}")
    return folder / name


@pytest.fixture
def folder(tmp_path):
    """It has two modules and their loaders."""
    (tmp_path / "functions.loom").write_text(FUNCTIONS)
    for source in tmp_path / "functions.loom", EXAMPLES / "axpy.loom":
        compiled(tmp_path, f"{source.stem}.mjs", source, "--format=wasm-loader")
        compiled(tmp_path, f"{source.stem}.wasm", source, "--format=wasm-binary")
    return tmp_path


@pytest.mark.parametrize("where", ["wasm", "wasm:browser"])
@pytest.mark.parametrize("name", CHECKED)
def test_an_example_passes_its_checks(name, where):
    report = json.loads(run_tool(where, "loom-test", *CHECKED[name]))
    assert report["samples"] and all(it["passed"] for it in report["samples"])
    assert ("Chrome" in report["device"]["description"]) == (where == "wasm:browser")


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_classic_kernel_has_simd_instructions_and_runs_in_a_browser(name, tmp_path, random):
    program = in_loom(name)
    file = compiled(tmp_path, "module.wasm", *program.command_line(tmp_path))
    has_simd = re.search(r"\b(v128|[if]\d+x\d+)\.", execute(LLVM / "llvm-objdump", "-d", file))
    # It only moves words, and nothing says that its rows are apart.
    assert has_simd or name == "transpose"
    problem = PROBLEMS[name](random)
    run("wasm:browser", program, problem.grid, *problem.arguments)
    problem.check()


@pytest.mark.parametrize("script", [WITH_NO_LOADER, WITH_THE_LOADER], ids=["abi", "loader"])
def test_javascript_calls_it(script, folder):
    (folder / "main.mjs").write_text(script + "console.log('done');")
    assert execute("node", folder / "main.mjs", folder) == "done\n"


def test_typescript_checks_the_loader_and_its_callers(folder):
    (folder / "main.mts").write_text(TYPED)
    execute(
        "npm", "install", "--prefer-offline", "--no-audit", "--prefix", folder, "typescript@5.6.3"
    )
    flags = ["--strict", "--allowJs", "--noEmit", "--target", "es2022", "--module", "nodenext"]
    assert execute(folder / "node_modules/.bin/tsc", *flags, folder / "main.mts") == ""


def test_what_needs_an_import_is_refused(tmp_path):
    text = 'func.decl import("host") @f()\nfunc.def public @g() {\n  func.call @f() : () -> ()\n'
    text += "  func.return\n}\n"
    with pytest.raises(ToolError, match=r":3:3: error: .* has no imports"):
        compiled(tmp_path, "module.wasm", *Program.of(text, "g").command_line(tmp_path))


def test_a_module_with_no_stack_ends_at_64_kib(tmp_path):
    (tmp_path / "swap.loom").write_text(FUNCTIONS)
    file = compiled(tmp_path, "swap.wasm", tmp_path / "swap.loom", "--root=swap")
    assert (
        in_node(file, "console.log(it.swap(65528, 0, 1n), fails(() => it.swap(65529, 0, 1n)))")
        == "[ 0n, 1 ] true\n"
    )


def test_traps_do_not_use_up_the_stack(tmp_path):
    (tmp_path / "frames.loom").write_text(FRAMES)
    file = compiled(tmp_path, "frames.wasm", tmp_path / "frames.loom")
    script = "for (let i = 0; i < 9999; i++) fails(() => it.pick(0, 3, 0));"
    assert in_node(file, script + "console.log(it.pick(0, 3, 7))") == "7\n"


def test_a_function_in_instructions_gets_a_warning(tmp_path):
    low = "low.func.def public target<wasm.core.simd128> @none() asm {\n  return\n}\n"
    (tmp_path / "low.loom").write_text(low + FUNCTIONS)
    command = [tool("loom-compile"), tmp_path / "low.loom", "--target=wasm:simd128"]
    result = subprocess.run(command, capture_output=True, check=True)
    assert b"low.loom:1:1: warning: this function is not exported" in result.stderr


def test_too_many_parameters_are_refused(tmp_path):
    def module(count):
        parameters = ", ".join(f"%b{it}: buffer" for it in range(count))
        (tmp_path / "f.loom").write_text(
            f"func.def public @f({parameters}) {{\n  func.return\n}}\n"
        )
        return compiled(tmp_path, "f.wasm", tmp_path / "f.loom")

    assert in_node(module(490), "console.log(it.f.length)") == "490\n"
    message = "a WebAssembly function has at most 490 parameters and 490 results"
    with pytest.raises(ToolError, match=message):
        module(491)
