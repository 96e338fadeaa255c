"""Statements and jumps."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from .arithmetic import FLOATS, SCALARS, is_signed
from .declarations import Declarations
from .scope import RECORD, Form, Variable
from .syntax import Node, joined, node, statement

#: Headers of at most five trips, with the type of the counter `#`. A bound `$` is from 0 to 3.
HEADERS = [
    ("int", "# = 0; # < $; ++#"),
    ("int", "# = -2; # <= $; # += 2"),
    ("int", "# = $; # >= 0; --#"),
    ("int", "# = 2147483644; # < 2147483647; #++"),
    ("int", "# = 0; # < 3; ++#"),
    ("unsigned", "# = 0; # < unsigned($); ++#"),
    ("unsigned", "# = $; # <= 3; ++#"),
    ("unsigned", "# = $; # < 4; --#"),
    ("unsigned", "# = 0xfffffffe; # != 1; ++#"),
    ("unsigned", "# = 0x7ffffffeu + $; 0x80000002 > #; # += 2"),
    ("unsigned", "# = 4; # > 0; # >>= 1"),
    ("long", "# = -$; # < 1; ++#"),
    ("long", "# = 1; # <= 1l << 40; # <<= 20"),
    ("unsigned long", "# = ~0ul - $; # < ~0ul; ++#"),
    ("unsigned long", "# = 0; # < 3; ++#"),
    ("unsigned char", "# = 254; # != $ && # != 4; ++#"),
    ("short", "# = 32766; # > 0; ++#"),
    ("float", "# = 0.5f; # < $; # += 1"),
]
PRAGMAS = ["", "", "", "#pragma unroll\n", "#pragma unroll 2\n"]


@dataclass(frozen=True)
class Context:
    #: The `unsigned` variable that sums up what the function has seen.
    trace: str
    #: The name and the result of the function, if it may return here.
    function: tuple[str, str] | None = None
    #: The statements that may leave a loop or a `switch`.
    jumps: tuple[str, ...] = ()


class Statements(Declarations):
    context = Context("")

    @contextmanager
    def within(self, context: Context, *declared: Variable) -> Iterator[None]:
        outer, self.context = self.context, context
        with self.inner(*declared):
            yield
        self.context = outer

    def note(self, value: Node) -> Node:
        return statement(f"note({self.context.trace}, $);", value)

    def final_notes(self, variables: list[Variable]) -> list[Node]:
        """Statements that make the trace depend on all that these variables hold."""
        forms = {Form.OBJECT: "{0}", Form.ARRAY: "digest({0})", Form.CURSOR: "{0} - {1}"}
        forms |= {Form.POINTER: "*{0}", Form.VECTOR: "fold({0}[0], {0}[1], {0}[2], {0}[3])"}
        return [
            self.note(node("", forms[each.form].format(each.name, each.middle)))
            for each in variables
            if each.form in forms
        ]

    def statement(self, depth: int) -> Node:
        return self.one_of([partial(each, depth) for each in self.statement_makers(depth)])

    def statement_makers(self, depth: int) -> list[Callable[[int], Node | None]]:
        makers: list[Callable[[int], Node | None]] = [self._effect] * 7
        makers += [self.declaration] * 3 + [self._copy] * 2
        makers += [self._repoint, self._repoint, self._lanes, self._lanes, self._bytes]
        if depth > 0:
            makers += [self._if, self._if, self._for, self._for, self._other_loop, self._walk]
            makers += [self._switch]
        return makers

    def block(self, depth: int, *declared: Variable) -> Node:
        with self.inner(*declared):
            count = len(self.variables) - len(declared)
            lines = [self.statement(depth) for _ in range(self.pick([1, 1, 2, 3]))]
            if self.chance(0.45) and (jump := self._jump()):
                guard = "if ($) {\n$}" if self.chance(0.85) else "{\n(void)$;\n$}"
                lines += [statement(guard, self.condition(0), jump), self._effect(0)]
            lines += self.final_notes(self.variables[count:])
        return node("", "{\n$}", joined(lines))

    def _jump(self) -> Node | None:
        if self.context.function and (not self.context.jumps or self.chance(0.2)):
            return statement("$", self.leave())
        return statement(self.pick(self.context.jumps)) if self.context.jumps else None

    def leave(self) -> Node:
        assert self.context.function
        (name, role), trace = self.context.function, self.context.trace
        if role == "void":
            return node("", f"return; // {name}")
        if role.endswith(("&", "*")):
            # Only what these parameters lead to is sure to outlive the call.
            outliving = [each for each in self.variables if each.name.startswith(f"{name}_")]
            a, b = (node("", self.pick(outliving).name) for _ in range(2))
            return node("", f"return $ ? $ : $; // {name}", self.condition(0), a, b)
        value = self.convertible(role, 1)
        if role in SCALARS and role not in FLOATS:
            value = node("", f"fold($) ^ {trace}", value)
        return node("", f"return $; // {name}", value)

    def _effect(self, _depth: int) -> Node:
        effect = self.effect(self.pick([1, 2, 2]))
        return self.note(effect) if self.chance(0.5) else statement("$;", effect)

    def _copy(self, _depth: int) -> Node | None:
        type = self.pick([*self.palette, RECORD, RECORD, RECORD])
        a, b = (self.place(type, 1, writable=True) for _ in range(2))
        middle = self.visible(Form.MIDDLE)
        if middle and middle.can_move and (other := self.middle(middle.type, 1)):
            return statement(f"{middle.name} = $;", other)
        if not (a and b):
            return None
        if type != RECORD or self.chance(0.3):
            return statement(self.pick(["std::swap($, $);", "blend($, $);"]), a, b)
        if self.chance(0.3):
            return statement("$.absorb($);", a, self.value(1))
        return statement(self.pick(["$ = $;", "$ += $;"]), a, self.record(1))

    def _repoint(self, _depth: int) -> Node | None:
        pointer = self.visible(Form.POINTER)
        if not pointer:
            return None
        a, b = pointer.name, pointer.middle
        forms = [f"if ($) {a} = {b};", f"{a} = $ ? {a} : {b};", f"if ($) std::swap({a}, {b});"]
        return statement(self.pick(forms), self.condition(0))

    def _lanes(self, _depth: int) -> Node | None:
        vector = self.visible(Form.VECTOR)
        if not vector:
            return None
        name, type = vector.name, vector.type
        other = (self.visible(Form.VECTOR, type) or vector).name
        splat = f"splat<decltype({name})>($)"
        operator = self.pick("+-*" if type in FLOATS else "&|^" if is_signed(type) else "+-*^")
        forms = [
            f"{name}[{self.context.trace} & 3] = $;",
            f"{name} {operator}= {other} {operator} {splat};",
            f"{name} = {other} < {splat} ? {name} : {name} {operator} {other};",
            f"{name} = __builtin_shufflevector({name}, {other} {operator} {splat}, 6, 0, 3, 5);",
        ]
        return statement(self.pick(forms), self.exactly(type, self.value(1)))

    def _bytes(self, _depth: int) -> Node | None:
        middle = self.visible(Form.MIDDLE)
        if not middle:
            return None
        name = middle.name
        forms = [
            f"memcpy({name} - 4 + ($ & 1), {name} + 1, 3 * sizeof *{name});",
            f"memset({name} - 3, 0, ($ & 3) * sizeof *{name});",
        ]
        return statement(self.pick(forms), self.integer(0))

    def _if(self, depth: int) -> Node:
        if self.chance(0.15):
            value = self.value(1)
            variable = Variable(self.name("v"), value.role)
            arms = (self.block(depth - 1, variable) for _ in range(2))
            template = f"if (auto {variable.name} = $) $ else $"
            return statement(template, value, *arms, declares=(variable.name,))
        condition = self.effect(2) if self.chance(0.2) else self.condition(1)
        if self.chance(0.5):
            return statement("if ($) $", condition, self.block(depth - 1))
        return statement("if ($) $ else $", condition, *(self.block(depth - 1) for _ in range(2)))

    def _loop(self, depth: int, counter: Variable, template: str, *children: Node) -> Node:
        """`template` has `#` for the counter, and `@` for the body."""
        jumps = tuple(f"{each}; // {counter.name}" for each in ("break", "continue"))
        with self.within(replace(self.context, jumps=jumps)):
            body = self.block(depth - 1, counter)
        at = template[: template.index("@")].count("$")
        pragma = self.pick(PRAGMAS) if template.startswith("for") else ""
        text = pragma + template.replace("#", counter.name).replace("@", "$")
        return statement(text, *children[:at], body, *children[at:], declares=(counter.name,))

    def _bound(self) -> Node:
        return node("", "int($ & 3)", self.integer(0))

    def _for(self, depth: int) -> Node:
        type, header = self.pick(HEADERS)
        counter = Variable(self.name("i"), type, is_writable=False)
        template = f"for ({type} {header}) @"
        if self.chance(0.2):
            template = f"{{\n{type} #;\nfor ({header}) @\nnote({self.context.trace}, #);\n}}"
        return self._loop(depth, counter, template, *[self._bound() for _ in range("$" in header)])

    def _other_loop(self, depth: int) -> Node:
        forms = [
            "{\nint # = 0;\nwhile (#++ < $) @\n}",
            "{\nint # = 0;\ndo @ while (++# < $);\n}",
            "for (int # = 0; # < 4; ++#) {\n# += $;\n@\n}",
            "for (int # = 0, #_end = 4; # < #_end; ++#) {\n#_end -= $;\n@\n}",
            "for (int # = $;;) {\nif (--# < 0) break;\n@\n}",
        ]
        counter = Variable(self.name("i"), "int", is_writable=False)
        return self._loop(depth, counter, self.pick(forms), self._bound())

    def _walk(self, depth: int) -> Node | None:
        array, middle = self.visible(Form.ARRAY), self.visible(Form.MIDDLE)
        if array and self.chance(0.5):
            is_shared = array.is_writable and self.chance(0.7)
            template = f"for (auto {'&' * is_shared}# : {array.name}) @"
            return self._loop(depth, Variable(self.name("e"), array.type), template)
        if not middle:
            return None
        name = self.name("c")
        header = self.pick(
            [
                "*# = #_middle + 1; # > #_middle - $; --#",
                "*# = #_middle - $; # != #_middle + 1; ++#",
                "*# = #_middle - 4; #_middle - # > -$; # += 2",
            ]
        )
        template = f"for ({middle.type} *const #_middle = {middle.name}, {header}) @"
        cursor = Variable(name, middle.type, Form.CURSOR, middle=f"{name}_middle")
        return self._loop(depth, cursor, template, self._bound())

    def _switch(self, depth: int) -> Node:
        name = self.name("s")
        labels = self.random.sample(["case 0", "case -1", "case 1 ... 2", "case -3", "default"], 3)
        kept = tuple(each for each in self.context.jumps if each.startswith("continue"))
        leave = f"break; // {name}"
        with self.within(replace(self.context, jumps=(*kept, leave))):
            cases = [
                node(
                    "",
                    f"{label}: {{\n$}}\n$",
                    statement("$", self.block(depth - 1)),
                    statement(self.pick([leave, leave, ""])),
                )
                for label in labels
            ]
        return statement("switch ($) {\n$}", self.subscript(1), joined(cases), declares=(name,))
