"""Matrix products of our own that stage their factors in workgroup memory, for any AMD family.

They use only what upstream's compiler reads too.
"""

from dataclasses import dataclass

from hsaco_emu import Triple

from .estimates import Buffer, Launch
from .program import Program

#: The extent of a fragment, that of a stage along k, and the elements that a lane moves at once.
SIDE, STEP, PACKET = 16, 32, 8
#: The rows and columns that one wave computes.
TILES = [(32, 32), (64, 32), (64, 64), (128, 64)]
BARRIER = "kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel)"


@dataclass(frozen=True)
class Gemm:
    """C = A B in `f16` with `f32` sums. A workgroup has two by two waves."""

    processor: str
    wave: int
    tile: tuple[int, int]
    #: m, n and k.
    shape: Triple = (4096, 4096, 4096)
    #: The elements after each row of a stage.
    padding: int = 8
    #: B lies as [k][n], and not as [n][k].
    is_strided: bool = False

    @property
    def grid(self) -> Triple:
        return self.shape[1] // self.tile[1] // 2, self.shape[0] // self.tile[0] // 2, 1

    @property
    def launch(self) -> Launch:
        m, n, k = self.shape
        return Launch(self.program(), (), tuple(map(Buffer, (2 * m * k, 2 * n * k, 4 * m * n))))

    def program(self, **config: object) -> Program:
        return Program((_Writer(self).kernel(),), "gemm", config)


class _Writer:
    def __init__(self, gemm: Gemm) -> None:
        self.gemm, self.lines = gemm, list[str]()
        self.constants = set[int]()
        share = SIDE * SIDE // gemm.wave
        self.factor = f"vector<{SIDE if gemm.processor.startswith('gfx11') else share}xf16>"
        self.sum, self.packet = f"vector<{share}xf32>", f"vector<{PACKET}xf16>"
        self.types = dict[str, str]()

    def constant(self, number: int) -> str:
        self.constants.add(number)
        return f"%c{number}"

    def value(self, text: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def index(self, op: str, *operands: str | int) -> str:
        names = (it if isinstance(it, str) else self.constant(it) for it in operands)
        return self.value(f"index.{op} {', '.join(names)} : index")

    def view(self, buffer: str, rows: int, columns: int, element: str, layout: str = "") -> str:
        spelled = f"view<{rows}x{columns}x{element}{layout and ', '}{layout}>"
        name = self.value(f"buffer.view {buffer}[%origin] : buffer -> {spelled}")
        self.types[name] = spelled
        return name

    def stage(self, rows: int, columns: int) -> tuple[str, str]:
        """Its view, and the transpose of that."""
        pitch = columns + self.gemm.padding
        size = self.value(f"index.constant {2 * rows * pitch} : offset")
        buffer = self.value(f"buffer.alloca<workgroup> align(16) {size} : buffer")
        layout = self.value(f"encoding.layout.strided [1, {pitch}] : encoding<layout>")
        return self.view(buffer, rows, pitch, "f16"), self.view(
            buffer, columns, rows, "f16", layout
        )

    def places(self, rows: int, columns: int) -> list[tuple[str, str]]:
        """Those of the packets that this invocation moves."""
        across = columns // PACKET
        row = self.index("div", "%item", across)
        column = self.index("mul", self.index("rem", "%item", across), PACKET)
        starts = range(0, rows, 4 * self.gemm.wave // across)
        return [(self.index("add", row, start), column) for start in starts]

    def fragment(self, role: str, view: str, row: str, column: str) -> str:
        return self.value(
            f"vector.fragment.load<{role}> {view}[{row}, {column}] shape [%c{SIDE}, %c{SIDE}]"
            f" : {self.types[view]} -> {self.factor}"
        )

    def kernel(self) -> str:
        gemm, index, constant = self.gemm, self.index, self.constant
        (m, n, k), (height, width) = gemm.shape, gemm.tile
        b_shape = (STEP, 2 * width) if gemm.is_strided else (2 * width, STEP)
        a = self.view("%a", m, k, "f16")
        b = self.view("%b", *((k, n) if gemm.is_strided else (n, k)), "f16")
        c = self.view("%c", m, n, "f32")
        (a_stage, _), (b_stage, b_turned) = self.stage(2 * height, STEP), self.stage(*b_shape)
        top, left = index("mul", "%y", 2 * height), index("mul", "%x", 2 * width)
        a_places, b_places = self.places(2 * height, STEP), self.places(*b_shape)
        wave = index("div", "%item", gemm.wave)
        down, across = index("div", wave, 2), index("rem", wave, 2)
        rows = [index("madd", down, height, it) for it in range(0, height, SIDE)]
        columns = [index("madd", across, width, it) for it in range(0, width, SIDE)]

        def fetch(at: str) -> list[str]:
            corners = [(a, top, at)] * len(a_places)
            corners += [(b, at, left) if gemm.is_strided else (b, left, at)] * len(b_places)
            return [
                self.value(
                    f"vector.load {view}[{index('add', row, place[0])}, "
                    f"{index('add', column, place[1])}] : {self.types[view]} -> {self.packet}"
                )
                for (view, row, column), place in zip(corners, a_places + b_places, strict=True)
            ]

        zero = self.value(f"vector.constant 0.0 : {self.sum}")
        side = constant(SIDE)
        zero = self.value(f"vector.fragment<init> {zero} shape [{side}, {side}] : {self.sum}")
        count, first = len(rows) * len(columns), fetch(constant(0))
        types = [self.sum] * count + [self.packet] * len(first)
        carried = [f"%carried{it}" for it in range(len(types))]
        bindings = zip(carried, [zero] * count + first, types, strict=True)
        self.lines.append(
            f"{', '.join(f'%result{it}' for it in range(len(types)))} = scf.for %k ="
            f" [%c0 to {constant(k)} step {constant(STEP)}]"
            f"({', '.join(f'{name} = {init} : {type}' for name, init, type in bindings)})"
            f" -> ({', '.join(types)}) {{"
        )
        targets = [(a_stage, *it) for it in a_places] + [(b_stage, *it) for it in b_places]
        for packet, (view, row, column) in zip(carried[count:], targets, strict=True):
            typed = f"{self.packet}, {self.types[view]}"
            self.lines.append(f"vector.store {packet}, {view}[{row}, {column}] : {typed}")
        self.lines.append(BARRIER)
        ahead, sums = fetch(index("min", index("add", "%k", STEP), k - STEP)), carried[:count]
        for at in map(constant, range(0, STEP, SIDE)):
            right = b_stage if gemm.is_strided else b_turned
            lefts = [self.fragment("lhs", a_stage, row, at) for row in rows]
            rights = [self.fragment("rhs", right, at, column) for column in columns]
            pairs = [f"{lhs}, {rhs}" for lhs in lefts for rhs in rights]
            sums = [
                self.value(f"vector.mma {pair}, {sum} : {self.factor}, {self.factor}, {self.sum}")
                for pair, sum in zip(pairs, sums, strict=True)
            ]
        self.lines += [BARRIER, f"scf.yield {', '.join(sums + ahead)} : {', '.join(types)}", "}"]
        for number, (row, column) in enumerate((row, it) for row in rows for it in columns):
            corner = f"{index('add', top, row)}, {index('add', left, column)}"
            self.lines.append(
                f"vector.fragment.store<result> %result{number}, {c}[{corner}]"
                f" shape [{side}, {side}] : {self.sum}, {self.types[c]}"
            )
        constants = [f"%c{it} = index.constant {it} : index" for it in sorted(self.constants)]
        body = "\n  ".join(constants + self.lines)
        return f"""amdgpu.target<{gemm.processor}> @target {{subgroup_size = {gemm.wave}}}

kernel.def target(@target) @gemm() {{
  %one = index.constant 1 : index
  %across = index.constant {gemm.grid[0]} : index
  %down = index.constant {gemm.grid[1]} : index
  %items = index.constant {4 * gemm.wave} : index
  kernel.launch.config workgroups(%across, %down, %one) workgroup_size(%items, %one, %one) : index
}} launch(%left: buffer, %right: buffer, %product: buffer) {{
  %origin = index.constant 0 : offset
  %p, %q, %r = buffer.assume.noalias %left, %right, %product : buffer, buffer, buffer
  %a, %b, %c = buffer.assume.alignment %p, %q, %r {{minimum_alignment = 16}}
    : buffer, buffer, buffer
  %x = kernel.workgroup.id<x> : index
  %y = kernel.workgroup.id<y> : index
  %item = kernel.workitem.id<x> : index
  {body}
  kernel.return
}}
"""
