"""Statements, declarations and functions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from .arithmetic import FLOATS, SCALARS
from .effects import Effects
from .expressions import referent
from .scope import RECORD, Form, Function, Variable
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


class Statements(Effects):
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
        return [
            self.note(node("", forms[each.form].format(each.name, each.middle)))
            for each in variables
            if each.form in forms
        ]

    def statement(self, depth: int) -> Node:
        makers = [self._effect] * 7 + [self.declaration] * 3 + [self._copy] * 2
        if depth > 0:
            makers += [self._if, self._if, self._for, self._for, self._other_loop, self._walk]
            makers += [self._switch, self._lambda]
        return self.one_of([partial(each, depth) for each in makers])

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

    def declaration(self, _depth: int = 0) -> Node:
        makers = [self.scalar, self._reference, self._reference, self.array, self.record_variable]
        makers += [self.window, self.cursor, self.cursor, self._moving_middle, self._binding]
        return self.one_of(makers)

    def declare(self, variable: Variable, template: str, *children: Node) -> Node:
        self.variables.append(variable)
        text = template.replace("#", variable.name)
        return statement(text, *children, declares=(variable.name,))

    def scalar(self) -> Node:
        type = self.pick(self.palette)
        return self.declare(
            Variable(self.name("v"), type), f"{type} # = $;", self.convertible(type, 2)
        )

    def record_variable(self) -> Node:
        if self.chance(0.3):
            variable = Variable(self.name("a"), RECORD, Form.ARRAY)
            return self.declare(variable, "record #[2] = {$, $};", self.record(0), self.record(0))
        return self.declare(Variable(self.name("v"), RECORD), "record # = $;", self.record(1))

    def _reference(self) -> Node | None:
        type, writable = self.pick([*self.palette, RECORD]), self.chance(0.5)
        variable = Variable(self.name("r"), type, is_writable=writable)
        if not (place := self.place(type, 2, writable)):
            return None
        if not writable and type != RECORD and self.chance(0.2):
            # The temporary lives as long as the reference, and the operand is copied to it.
            parts = self.condition(0), place, self.exactly(type, self.value(1))
            return self.declare(variable, f"{place.role}# = $ ? $ : as<{type}>($);", *parts)
        return self.declare(variable, f"{place.role}# = $;", place)

    def _elements(self, type: str, most: int) -> Node:
        count = self.random.randint(1, most)
        return joined([self.exactly(type, self.value(0)) for _ in range(count)], ", ")

    def array(self) -> Node:
        type = self.pick(self.palette)
        template = self.pick([f"{type} #[4] = {{$}};", f"std::array<{type}, 4> # = {{$}};"])
        variable = Variable(self.name("a"), type, Form.ARRAY)
        return self.declare(variable, template, self._elements(type, 4))

    def window(self) -> Node:
        type = self.pick(self.palette)
        template = f"{type} #_all[8] = {{$}}, *const # = #_all + 4;"
        variable = Variable(self.name("m"), type, Form.MIDDLE)
        return self.declare(variable, template, self._elements(type, 6))

    def _moving_middle(self) -> Node | None:
        if not (other := self.visible(Form.MIDDLE)):
            return None
        variable = Variable(self.name("m"), other.type, Form.MIDDLE, can_move=True)
        return self.declare(variable, f"{other.type} *# = {other.name};")

    def cursor(self) -> Node | None:
        other = self.visible(Form.MIDDLE)
        if not (other and (start := self.middle(other.type, 1))):
            return None
        name, middle = self.name("c"), self.name("m")
        text = f"{other.type} *const {middle} = $, *{name} = $;"
        made = statement(text, start, self.near(node("", middle), 0), declares=(name, middle))
        self.variables.append(Variable(name, other.type, Form.CURSOR, middle=middle, can_move=True))
        return made

    def _binding(self) -> Node:
        a, b = self.value(1), self.value(0)
        names = self.name("v"), self.name("v")
        self.variables += [Variable(names[0], a.role), Variable(names[1], b.role)]
        template = f"auto [{', '.join(names)}] = std::make_pair($, $);"
        return statement(template, a, b, declares=names)

    def _if(self, depth: int) -> Node:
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

    def _parameters(self, name: str, has_effects: bool, result: str) -> list[tuple[str, Variable]]:
        """Those that the function may return are named for it."""
        shapes = ["{}", "{}", "const {} &", *["{} &", "{} *", "{} *"] * has_effects]
        windows = [each.type for each in self.variables if each.form == Form.MIDDLE]
        roles = [result] * 2 if result.endswith(("&", "*")) else []
        prefixes = [f"{name}_{at}" for at in range(len(roles))]
        for _ in range(self.pick([1, 2, 2])):
            shape = self.pick(shapes)
            roles.append(
                shape.format(self.pick(windows or ["int"]) if "*" in shape else self.type())
            )
            prefixes.append(self.name("p"))
        forms = [Form.MIDDLE if each.endswith("*") else Form.OBJECT for each in roles]
        return [
            (role, Variable(own, referent(role), form, not role.startswith("const")))
            for role, own, form in zip(roles, prefixes, forms, strict=True)
        ]

    def type(self) -> str:
        return self.pick([*self.palette, *self.palette, RECORD])

    def define(self, name: str, head: str, depth: int, captured: list[Variable]) -> Node:
        """A function or a lambda. `head` has `{result}` and `{parameters}`."""
        has_effects = any(each.is_writable for each in captured) or self.chance(0.6)
        middle, result = self.visible(Form.MIDDLE), self.type()
        if has_effects:
            scalar = self.pick(self.palette)
            result = self.pick(
                [scalar, scalar, f"{scalar} &", f"{middle.type} *" if middle else scalar]
            )
        parameters, trace = self._parameters(name, has_effects, result), self.name("h")
        own = [variable for _, variable in parameters]
        with self.within(Context(trace, (name, result))):
            self.variables = [*captured, *own, Variable(trace, "unsigned")]
            if not has_effects:
                self.functions = [each for each in self.functions if not each.has_effects]
            body = self.block(depth), self.leave()
        listed = ", ".join(f"{role} {variable.name}" for role, variable in parameters)
        template = head.format(result=result, parameters=listed)
        roles = tuple(role for role, _ in parameters)
        self.functions.append(Function(name, roles, result, has_effects))
        names = (name, trace, *(each.name for each in own))
        text = f"{template} {{\nunsigned {trace} = 1;\n$\n$\n}};"
        return statement(text, *body, declares=names)

    def _lambda(self, depth: int) -> Node:
        name = self.name("f")
        if self.chance(0.6):
            head = f"auto {name} = [&]({{parameters}}) -> {{result}}"
            made = self.define(name, head, depth - 1, self.variables)
        else:
            scalars = [each for each in self.variables if each.form == Form.OBJECT]
            sources = {self.name("k"): each for each in self.random.choices(scalars, k=2)}
            copies = [Variable(copy, source.type) for copy, source in sources.items()]
            listed = ", ".join(f"{copy} = {source.name}" for copy, source in sources.items())
            head = f"auto {name} = [{listed}]({{parameters}}) mutable -> {{result}}"
            functions = self.functions
            self.functions = [each for each in functions if each.name.startswith("g")]
            made = self.define(name, head, depth - 1, copies)
            self.functions = [*functions, self.functions[-1]]
            made = replace(made, declares=(*made.declares, *sources))
        call = self.call(1, lambda each: each.name == name and each.result in SCALARS)
        return joined([made, self.note(replace(call, role=""))]) if call else made
