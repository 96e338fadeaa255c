"""Awkward names of exports, against real compilers and assemblers."""

import json
import re
import subprocess

import pytest

from loomtest.tools import LLVM, execute, tool

NAMES = [
    *["row.sum", "row_sum", "row-sum", "row sum", "row_sum_2", "k_run", "k.launch", "loom-buffer"],
    *["1", "1st", "0x1", "1f", "$a", "-", "é", 'a"b', "a\\b", "a'b", "a;b", "a#b", "a,b", "a:b"],
    *["a%b", "a{b|c}", "*a", "a*/b", "a??/", "x0", "SP", "v0", "rax", "a0", "vcc", "true", "null"],
    *["int", "new", "class", "linux", "select", "exp", "NULL", "size_t", "__x", "__GNUC__"],
    *["_Z1fi", "a@b"],
]
KERNEL_NAMES = [*NAMES, "k", "k_0", "k.0", "loom", "loom_make", "loom_grid_k"]
COMPILERS = {
    "gcc": ["gcc", "-xc"],
    "strict gcc": ["gcc", "-xc", "-std=c11", "-fPIC"],
    "g++": ["g++", "-xc++", "-std=c++20"],
    "clang": [LLVM / "clang", "-xc"],
}
STRICT = ["-Wall", "-Wextra", "-Werror"]


def quoted(name):
    return json.dumps(name, ensure_ascii=False)


def function(number, name):
    return f"""func.def public noinline export({quoted(name)}) @f{number}() -> (i32) {{
  %n = scalar.constant {number} : i32
  func.return %n : i32
}}
"""


def kernel(number, name):
    return f"""kernel.def export({quoted(name)}) @k{number}(%loom_grid_k: index) {{
  %c1 = index.constant 1 : index
  kernel.launch.config workgroups(%loom_grid_k, %c1, %c1) workgroup_size(%c1, %c1, %c1) : index
}} launch(%out: view<1xi32>) {{
  %n = scalar.constant {number} : i32
  %bytes = index.constant 4 : offset
  %start = index.constant 0 : offset
  %shared = buffer.alloca<workgroup> align(4) %bytes : buffer
  %cell = buffer.view %shared[%start] : buffer -> view<1xi32>
  view.store %n, %cell[0] : i32, view<1xi32>
  %same = view.load %cell[0] : view<1xi32> -> i32
  view.store %same, %out[0] : i32, view<1xi32>
  kernel.return
}}
"""


def build(folder, make, names, target, *formats):
    source = folder / f"{make.__name__}.loom"
    source.write_text("".join(make(number, name) for number, name in enumerate(names)))
    outputs = [source.with_suffix(f".{format}") for format in formats]
    for format, output in zip(formats, outputs, strict=True):
        flags = f"--target={target}", f"--format={format}", f"--output={output}"
        execute(tool("loom-compile"), source, *flags)
    return outputs


@pytest.mark.parametrize(
    ("make", "names", "pattern", "call"),
    [
        (function, NAMES, r"^const char \*(\w+)\(", "{}(NULL, &n)"),
        (kernel, KERNEL_NAMES, r"^static inline const char \*(\w+_launch)\(", "{}(1, &n)"),
    ],
    ids=["functions", "kernels"],
)
def test_each_c_name_reaches_its_own_export(tmp_path, make, names, pattern, call):
    header, code = build(tmp_path, make, names, "cpu", "host-header", "host-object")
    unconditional = re.sub(r"#if !.*\n.*\n#endif\n", "", header.read_text())
    c_names = re.findall(pattern, unconditional, re.MULTILINE)
    assert len(set(c_names)) == len(names)
    assert c_names[names.index("row_sum")] in ("row_sum", "row_sum_launch")
    checks = [f"if ({call.format(it)} || n != {at}) return 1;" for at, it in enumerate(c_names)]
    main = tmp_path / "main.c"
    main.write_text(f'#include "{header}"\nint main(void) {{ int32_t n; {chr(10).join(checks)} }}')
    for compiler in COMPILERS.values():
        execute(*compiler, *STRICT, "-O0", main, "-xnone", code, "-o", tmp_path / "main")
        execute(tmp_path / "main")


def test_a_name_stays_where_it_is_free(tmp_path):
    [header] = build(tmp_path, function, ["new", "select"], "cpu", "host-header")
    (main := tmp_path / "main.c").write_text(
        f'#include "{header}"\nvoid f(int32_t *n) {{ new(NULL, n); select(NULL, n); }}'
    )
    execute(*COMPILERS["strict gcc"], *STRICT, "-fsyntax-only", main)


def test_no_word_of_the_system_headers_breaks_a_header(tmp_path):
    [header] = build(tmp_path, function, ["f"], "cpu", "host-header")
    words = set()
    for compiler in COMPILERS.values():
        words |= set(re.findall(r"\b[A-Za-z_]\w*", execute(*compiler, "-E", "-dD", "-P", header)))
    refused = re.compile(r"malloc|free|mem(cpy|move|set)|loom_.*")
    names = sorted(it for it in words if not refused.fullmatch(it))
    [header] = build(tmp_path, function, names, "cpu", "host-header")
    (main := tmp_path / "main.c").write_text(f'#include "{header}"\n')
    for compiler in COMPILERS.values():
        execute(*compiler, *STRICT, "-fsyntax-only", main)


def symbols(code):
    table = execute(LLVM / "llvm-nm", "--extern-only", "--format=just-symbols", code)
    return set(table.splitlines())


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("gfx1151", ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1151"]),
        ("cpu:x86-64", ["-triple=x86_64"]),
        ("cpu:aarch64", ["-triple=aarch64"]),
        ("cpu:riscv64-v", ["-triple=riscv64"]),
    ],
)
def test_assembly_text_gives_the_symbols_of_the_object(tmp_path, target, flags):
    is_cpu = target.startswith("cpu")
    formats = ("host-asm", "host-object") if is_cpu else ("amdgpu-asm", "amdgpu-hsaco")
    names = [it for it in NAMES if is_cpu or not set(it) & set('"\\@')]
    for make in (kernel, function) if is_cpu else (kernel,):
        text, code = build(tmp_path, make, names, target, *formats)
        again = tmp_path / "again.o"
        execute(LLVM / "llvm-mc", *flags, "-filetype=obj", text, "-o", again)
        assert symbols(again) == symbols(code)
        if target == "cpu:x86-64" and execute("gcc", "-dumpmachine").startswith("x86_64"):
            execute("gcc", "-c", "-xassembler", text, "-o", again)
            assert symbols(again) == symbols(code)
        if not is_cpu:
            notes = [execute(LLVM / "llvm-readelf", "--notes", it) for it in (again, code)]
            ours, theirs = (re.findall(r"^ {4}\.(?:name|symbol):.*", it, re.M) for it in notes)
            assert ours == theirs and len(ours) == 2 * len(names)


def test_a_version_is_left_to_the_users_link(tmp_path):
    [code] = build(tmp_path, function, ["f@@V1"], "cpu", "host-object")
    (main := tmp_path / "main.c").write_text(
        "char *f(void *, int *); int main(void) { int n = 1; f(0, &n); return n; }"
    )
    execute("gcc", main, code, "-o", tmp_path / "main")
    execute(tmp_path / "main")
    [text, _] = build(tmp_path, kernel, ["k@V1"], "gfx1151", "amdgpu-asm", "llvmir-text")
    flags = "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1151", "-filetype=obj"
    execute(LLVM / "llvm-mc", *flags, text, "-o", code)
    assert symbols(code) == {"k@V1", "k@V1.kd"}
    execute(tool("loom-run"), tmp_path / "kernel.loom", "--workload=1", "--input=1xi32")


@pytest.mark.parametrize(("target", "name"), [("gfx1151", "k.workgroup"), ("cpu", "k.fault0")])
def test_a_name_that_the_compiler_takes_has_a_located_error(tmp_path, target, name):
    other = kernel(1, name) if target != "cpu" else function(1, name)
    check = '%ok = scalar.cmpi eq, %same, %n : i32 kernel.assert %ok "lost" : i1 kernel.return'
    asserting = kernel(0, "k").replace("kernel.return", check)
    (source := tmp_path / "k.loom").write_text(other + asserting)
    roots = ["--root=k0", "--root=" + ("f1" if target == "cpu" else "k1")]
    flags = [f"--target={target}", "--format=llvmir-text", *roots]
    result = subprocess.run([tool("loom-compile"), source, *flags], capture_output=True, text=True)
    assert f"k.loom:1:1: error: `{name}` is also the name of a symbol" in result.stderr
