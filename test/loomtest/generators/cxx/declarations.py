"""Declarations of variables. Each has a value from the start."""

from .effects import Effects
from .scope import RECORD, Form, Variable
from .syntax import Node, joined, node, statement


class Declarations(Effects):
    def declaration(self, _depth: int = 0) -> Node:
        makers = [self.scalar, self._reference, self._reference, self.array, self.record_variable]
        makers += [self.window, self.cursor, self.cursor, self._moving_middle, self._binding]
        makers += [self._pointer, self._pointer, self._vector, self._volatile]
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

    def _pointer(self) -> Node | None:
        type = self.pick([*self.palette, RECORD])
        a, b = (self.place(type, 1, writable=True) for _ in range(2))
        if not (a and b):
            return None
        name = self.name("q")
        variable = Variable(name, type, Form.POINTER, middle=f"{name}_other")
        return self.declare(variable, f"{type} *# = &$, *#_other = &$;", a, b)

    def _vector(self) -> Node:
        type = self.pick([each for each in self.palette if each != "bool"])
        template = f"{type} # __attribute__((vector_size(4 * sizeof({type})))) = {{$}};"
        variable = Variable(self.name("w"), type, Form.VECTOR)
        return self.declare(variable, template, self._elements(type, 4))

    def _volatile(self) -> Node:
        type = self.pick(self.palette)
        template = f"volatile {type} #_volatile = $;\n{type} # = #_volatile;"
        return self.declare(Variable(self.name("v"), type), template, self.convertible(type, 1))
