"""The kernel of a program, with its helpers, its shared memory and its barriers."""

from dataclasses import replace
from functools import partial

from .arithmetic import FLOATS
from .functions import Functions
from .scope import WINDOW, Form, Variable
from .statements import Context
from .syntax import DEFINITION, Node, joined, node, statement

THREADS = 64
#: The words of input that each thread has.
WORDS = 4
#: Each thread writes a word for each of these parts of the kernel.
SECTIONS = 3
#: Stands for what comes before the kernel's parameters, which depends on who builds it.
ENTRY = "ENTRY"

QUALIFIERS = ["static", "static __forceinline__", "static __attribute__((noinline))", ""]


class KernelWriter(Functions):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.groups = self.pick([1, 2])
        #: The types of the two buffers in which each thread has a window.
        self.elements = self.random.choices(self.palette, k=2)
        #: Whether the kernel is given pointers to the middle of those buffers.
        self.is_centred = self.chance(0.5)
        self.shared = Variable(self.name("m"), self.pick(self.palette), Form.MIDDLE)

    def _inputs(self) -> list[Node]:
        lines = []
        for word in range(WORDS):
            type = self.palette[word]
            divided = f"long(in[{WORDS} * id + {word}]) / {type}(7)"
            source = f"in[{WORDS} * id + {word}]" if type not in FLOATS else divided
            source += " & 1" * (type == "bool")
            lines.append(self.declare(Variable(self.name("v"), type), f"{type} # = {source};"))
        return lines

    def _windows(self) -> list[Node]:
        position = self.pick(["int(id)", "long(id)", "short(id)"]) + f" - {THREADS // 2}"
        start = f"({position if self.is_centred else self.pick(['id', 'int(id)'])}) * {WINDOW}"
        return [
            self.declare(
                Variable(self.name("m"), type, Form.MIDDLE),
                f"{type} *const # = {buffer} + ({start} + {WINDOW // 2});",
            )
            for type, buffer in zip(self.elements, ["first", "second"], strict=True)
        ]

    def _shared_window(self) -> Node:
        type, size = self.shared.type, THREADS // self.groups
        template = (
            f"__shared__ {type} #_shared[{size}][{WINDOW}];\n"
            f"{type} *const # = &#_shared[threadIdx.x][{WINDOW // 2}];\n"
            f"for (int at = -4; at < 4; ++at) #[at] = fold($, at) % 101;"
        )
        return self.declare(self.shared, template, self.value(0))

    def _exchange(self) -> Node:
        """Between its barriers nothing writes shared memory, so any part of it may be read."""
        name, size = self.shared.name, THREADS // self.groups
        template = (
            f"__syncthreads();\n"
            f"note({self.context.trace}, ({name}_shared[as<unsigned>($) % {size}] + 4)[$]);\n"
            f"__syncthreads();"
        )
        return statement(template, self.integer(0), self.subscript(0))

    def _shuffle(self) -> Node:
        value = self.exactly(self.pick(["int", "unsigned long", "float", "double"]), self.value(1))
        return self.note(node("", f"__shfl_xor($, {self.random.randrange(1, 32)})", value))

    def _rounds(self) -> Node:
        template = "for (unsigned round = 0; round <= blockIdx.x % 2; ++round) {\n$\n$}"
        return statement(template, self.block(1), self._exchange())

    def _atomic(self) -> Node:
        template = f"atomicAdd(out + {SECTIONS * THREADS} + ($ & 3), fold($));"
        return statement(template, self.integer(0), self.value(1))

    def _helper(self) -> Node:
        name = self.name("g")
        head = f"__device__ {self.pick(QUALIFIERS)} {{result}} {name}({{parameters}})"
        return replace(self.define(name, head, self.pick([0, 1]), []), role=DEFINITION)

    def _section(self, number: int, name: str) -> list[Node]:
        makers = [partial(self.statement, depth) for depth in (0, 1, 1, 1, 2, 2)]
        together = [self._exchange, self._shuffle, self._rounds, self._atomic]
        if number == SECTIONS - 1:
            self.context, together = Context(self.context.trace, (name, "void")), []
        lines = [self.one_of(makers) for _ in range(3)]
        if together and self.chance(0.6):
            lines.append(self.one_of(together))
        if number == SECTIONS - 1:
            lines += self.final_notes(self.variables)
            lines += [
                self.note(node("", f"fold({each.name}[-4], {each.name}[-1], {each.name}[2])"))
                for each in self.variables
                if each.form == Form.MIDDLE
            ]
        return [*lines, statement(f"out[{number * THREADS} + id] = {self.context.trace};")]

    def source(self) -> Node:
        name, trace = self.name("f"), self.name("h")
        self.context = Context(trace)
        self.variables.append(Variable(trace, "unsigned"))
        lines = [*self._inputs(), *self._windows(), self._shared_window()]
        helpers = [self._helper() for _ in range(self.pick([1, 2]))]
        lines += [self.declaration() for _ in range(3)]
        for number in range(SECTIONS):
            lines += self._section(number, name)
        promise = self.pick(["", "__restrict__ "])
        template = (
            f"using record = record_of<{', '.join(self.members)}>;\n$"
            f"{ENTRY}(const unsigned long *in, unsigned *out, "
            f"{self.elements[0]} *{promise}first, {self.elements[1]} *{promise}second) {{\n"
            f"unsigned id = blockIdx.x * blockDim.x + threadIdx.x, {trace} = id;\n$}}\n"
        )
        return node("", template, joined(helpers), joined(lines), declares=(name, trace))
