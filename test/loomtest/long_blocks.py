"""Kernels of one wave whose code is one very long block."""

from .program import Program

LANES = 32


def _kernel(arguments: str, body: str) -> Program:
    source = f"""kernel.def @k() {{
      %c1 = index.constant 1 : index
      %size = index.constant {LANES} : index
      kernel.launch.config workgroups(%c1, %c1, %c1) workgroup_size(%size, %c1, %c1) : index
    }} launch({arguments}) {{
      %start = index.constant 0 : offset
      %c0 = index.constant 0 : index
      {body}
      kernel.return
    }}"""
    return Program.of(source, "k")


def products(count: int) -> Program:
    """`c = a * b` for row-major matrices, by `count` matrix ops that are unrolled in full."""
    a, b, c = f"view<16x{16 * count}xf16>", f"view<{16 * count}x16xf16>", "view<16x16xf32>"
    shape, factor, sums = "shape [%c16, %c16]", "vector<16xf16>", "vector<8xf32>"
    body = f"""%c16 = index.constant 16 : index
      %depth = index.constant {16 * count} : index
      %as = buffer.view %a[%start] : buffer -> {a}
      %bs = buffer.view %b[%start] : buffer -> {b}
      %cs = buffer.view %c[%start] : buffer -> {c}
      %zeros = vector.constant 0.0 : {sums}
      %init = vector.fragment<init> %zeros {shape} : {sums}
      %total = scf.for %k = [%c0 to %depth step %c16](%sum = %init : {sums}) -> ({sums}) unroll {{
        %lhs = vector.fragment.load<lhs> %as[%c0, %k] {shape} : {a} -> {factor}
        %rhs = vector.fragment.load<rhs> %bs[%k, %c0] {shape} : {b} -> {factor}
        %next = vector.mma %lhs, %rhs, %sum : {factor}, {factor}, {sums}
        scf.yield %next : {sums}
      }}
      vector.fragment.store<result> %total, %cs[%c0, %c0] {shape} : {sums}, {c}"""
    return _kernel("%a: buffer, %b: buffer, %c: buffer", body)


def crowd_steps(count: int, third: str) -> list[tuple[str, int | None]]:
    """The op that gives each value after the first, and the value that it reads beside the one
    before it. `None` is the input."""
    return [(["xori", "addi", third][i % 3], None if i % 2 else i // 2) for i in range(1, count)]


def crowd(count: int, third: str = "muli", input_lane: str = "%lane") -> Program:
    """`count` integer ops on a word of a row, with a quarter as many values alive at once."""
    row = f"view<{LANES}xi32>"
    lines = [
        "%lane = kernel.workitem.id<x> : index",
        f"%row = buffer.view %a[%start] : buffer -> {row}",
        f"%out = buffer.view %b[%start] : buffer -> {row}",
        f"%x = view.load %row[{input_lane}] : {row} -> i32",
        "%v0 = scalar.addi %x, %x : i32",
        *(
            f"%v{i + 1} = scalar.{op} %v{i}, {'%x' if other is None else f'%v{other}'} : i32"
            for i, (op, other) in enumerate(crowd_steps(count, third))
        ),
        f"%y = scalar.addi %v{count - 1}, %x : i32",
        f"view.store %y, %out[%lane] : i32, {row}",
    ]
    return _kernel("%a: buffer, %b: buffer", "\n".join(lines))
