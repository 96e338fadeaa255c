"""Helper functions and lambdas."""

from collections.abc import Callable
from dataclasses import replace

from .arithmetic import SCALARS
from .expressions import referent
from .scope import RECORD, Form, Function, Variable
from .statements import Context, Statements
from .syntax import Node, joined, statement


class Functions(Statements):
    def statement_makers(self, depth: int) -> list[Callable[[int], Node | None]]:
        makers = super().statement_makers(depth)
        return [*makers, self._lambda, self._lambda, self._repeated] if depth > 0 else makers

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

    def _repeated(self, depth: int) -> Node:
        name, counter = self.name("f"), Variable(self.name("i"), "int")
        with self.within(Context(self.context.trace, (name, "void"))):
            body = self.block(depth - 1, counter)
        template = f"repeat<{self.pick([1, 2])}>([&](auto {counter.name}) $);"
        return statement(template, body, declares=(name, counter.name))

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
