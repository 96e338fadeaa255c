"""Compile reports, their views, and small kernels that probe one access to workgroup memory."""

import ast
import json
from dataclasses import dataclass
from typing import Any

from .program import Program
from .tools import DEFAULT_TARGET, ROOT, ToolError, compile_ours, execute, scratch_folder, tool

Json = dict[str, Any]
READ_AHEAD = ROOT / "docs/examples/reports/read_ahead.loom"


def compile_reported(
    program: Program, target: str = DEFAULT_TARGET, mode: str = "details"
) -> tuple[bytes, Json]:
    with scratch_folder() as folder:
        flags = f"--compile-report={mode}", f"--compile-report-output={folder / 'report'}"
        return compile_ours(program, target, *flags), json.loads((folder / "report").read_text())


def report_of(source: str, target: str = DEFAULT_TARGET, mode: str = "details") -> Json:
    """The report of the kernel `@f`."""
    return compile_reported(Program.of(source, "f"), target, mode)[1]


def view(command: str, *arguments: Json | str) -> str:
    """What `loom-compile-report` prints. A report among the arguments becomes a file."""
    with scratch_folder() as folder:
        words = []
        for index, argument in enumerate(arguments):
            if isinstance(argument, dict):
                (folder / f"{index}.json").write_text(json.dumps(argument))
            words.append(argument if isinstance(argument, str) else f"{folder}/{index}.json")
        return execute(tool("loom-compile-report"), command, *words)


def json_view(command: str, *arguments: Json | str) -> Json:
    result: Json = json.loads(view(command, *arguments, "--format=json"))
    return result


def findings(report: Json, prefix: str, *flags: str) -> list[Json]:
    found = json_view("suggest", report, *flags)["findings"]
    return [each for each in found if each["id"].startswith(prefix)]


def refusal(command: str, *arguments: Json | str) -> str:
    """The message of a view that must fail."""
    try:
        view(command, *arguments)
    except ToolError as error:
        assert error.status == 2
        return str(error.stderr)
    raise AssertionError(f"{command} did not fail")


def read_ahead(depth: int, target: str = DEFAULT_TARGET, root: str = "row_total") -> Json:
    return compile_reported(Program.of(READ_AHEAD, root, depth=depth), target)[1]


def bank_rows(report: Json) -> list[Json]:
    return [row for row in report["source_low"]["memory_rows"] if "bank_service" in row]


def kernel(body: str, size: tuple[int, int, int] = (32, 1, 1)) -> str:
    """A kernel `@f` with `%x`, `%y`, `%z` and `%lane`, the arguments `%n` and `%data`, and the
    constants `%zero`, `%one` and `%origin`. Its grid depends on the workload."""
    return f"""
kernel.def @f(%groups: index) {{
  %one = index.constant 1 : index
  %width = index.constant {size[0]} : index
  %height = index.constant {size[1]} : index
  %depth = index.constant {size[2]} : index
  %count = index.assume %groups [range(%groups, 1, 1024)] : index
  kernel.launch.config workgroups(%count, %one, %one) workgroup_size(%width, %height, %depth) : index
}} launch(%n: index, %data: buffer) where [range(%n, 0, 64)] {{
  %zero = index.constant 0 : index
  %one = index.constant 1 : index
  %origin = index.constant 0 : offset
  %x = kernel.workitem.id<x> : index
  %y = kernel.workitem.id<y> : index
  %z = kernel.workitem.id<z> : index
  %lane = kernel.subgroup.lane.id : index
{body}
  kernel.return
}}
"""  # noqa: E501


def matrix_kernel(pitch: int) -> str:
    """Two matrix products, with a repack between them."""
    return kernel(f"""
  %edge = index.constant 16 : index
  %in = buffer.view %data[%origin] : buffer -> view<16x{pitch}xf16>
  %out = buffer.view %data[%origin] : buffer -> view<16x16xf32>
  %zeros = vector.constant 0.0 : vector<8xf32>
  %start = vector.fragment<init> %zeros shape [%edge, %edge] : vector<8xf32>
  %a = vector.fragment.load<lhs> %in[%zero, %zero] shape [%edge, %edge] : view<16x{pitch}xf16> -> vector<16xf16>
  %b = vector.fragment.load<rhs> %in[%zero, %zero] shape [%edge, %edge] : view<16x{pitch}xf16> -> vector<16xf16>
  %first = vector.mma %a, %b, %start : vector<16xf16>, vector<16xf16>, vector<8xf32>
  %again = vector.fragment.repack<rhs> %first shape [%edge, %edge] : vector<8xf32> -> vector<16xf16>
  %second = vector.mma %a, %again, %start : vector<16xf16>, vector<16xf16>, vector<8xf32>
  vector.fragment.store<result> %second, %out[%zero, %zero] shape [%edge, %edge] : vector<8xf32>, view<16x16xf32>
""")  # noqa: E501


OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Mult: "mul",
    ast.FloorDiv: "div",
    ast.Mod: "rem",
    ast.RShift: "shrui",
    ast.BitAnd: "andi",
    ast.BitXor: "xori",
    ast.Eq: "cmp eq,",
    ast.Lt: "cmp slt,",
}


class _Expressions:
    """Turns Python's integer expressions into Loom ops."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def define(self, op: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {op}")
        return f"%v{len(self.lines) - 1}"

    def of(self, node: ast.expr | str) -> str:
        match node:
            case str():
                return self.of(ast.parse(node, mode="eval").body)
            case ast.Name(name):
                return f"%{name}"
            case ast.Constant(int(value)):
                return self.define(f"index.constant {value} : index")
            case ast.BoolOp(_, [left, right]):
                return self.define(f"scalar.andi {self.of(left)}, {self.of(right)} : i1")
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                name = OPERATORS[type(operator)]
                return self.define(f"index.{name} {self.of(left)}, {self.of(right)} : index")
        raise ValueError(f"cannot spell {ast.dump(node)}")


@dataclass(frozen=True)
class Probe:
    """Accesses of `width` bytes at a byte address, which may use `opaque`: a loaded value."""

    address: str
    width: int
    is_store: bool = False
    size: tuple[int, int, int] = (32, 1, 1)
    #: Each is a condition, one after `not`, or `for` and the end of a loop.
    guards: tuple[str, ...] = ()
    #: A constant for each access, which is added to the address.
    offsets: tuple[int, ...] = (0,)
    allocation: int = 16384

    def source(self) -> str:
        code = _Expressions()
        element = {1: "i8", 2: "i16"}.get(self.width, "i32")
        lanes = max(self.width // 4, 1)
        data, one = f"vector<{lanes}x{element}>", f"view<{lanes}x{element}>"
        rows = f"view<64x1024x{lanes}x{element}>"
        code.lines += [
            f"%bytes = index.constant {self.allocation} : offset",
            "%tile = buffer.alloca<workgroup> align(16) %bytes : buffer",
            f"%rows = buffer.view %data[%origin] : buffer -> {rows}",
            "%words = buffer.view %data[%origin] : buffer -> view<1024xi32>",
            "%word = view.load %words[%x] : view<1024xi32> -> i32",
            "%loaded = index.cast %word : i32 to index",
            "%opaque = index.assume %loaded [range(%loaded, 0, 63)] : index",
        ]
        for depth, guard in enumerate(self.guards):
            word, _, rest = guard.partition(" ")
            if word == "for":
                code.lines.append(f"scf.for %i{depth} = [%zero to {code.of(rest)} step %one] {{")
            elif word == "not":
                code.lines.append(f"scf.if {code.of(rest)} {{\n}} else {{")
            else:
                code.lines.append(f"scf.if {code.of(guard)} {{")
        for index, offset in enumerate(self.offsets):
            address = code.of(f"({self.address}) + {offset}")
            start = code.define(f"index.cast {address} : index to offset")
            window = code.define(f"buffer.view %tile[{start}] : buffer -> {one}")
            places = [(f"{window}[%zero]", one), (f"%rows[{index}, %x, %zero]", rows)]
            (source, source_type), (sink, sink_type) = places[:: -1 if self.is_store else 1]
            value = code.define(f"vector.load {source} : {source_type} -> {data}")
            code.lines.append(f"vector.store {value}, {sink} : {data}, {sink_type}")
        return kernel("\n".join([*code.lines, *"}" * len(self.guards)]), self.size)
