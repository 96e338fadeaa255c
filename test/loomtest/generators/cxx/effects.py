"""Expressions with side effects. These meet other operands only in an order that C++ defines."""

from dataclasses import replace
from functools import partial

from .arithmetic import BITS, FLOATS, SCALARS, STRICT, common, unsigned
from .expressions import DISTANCES, Expressions, referent
from .scope import RECORD, Form
from .syntax import Node, node

#: The role of an expression that is evaluated for its effect, and has an arithmetic value.
EFFECT = "effect"


class Effects(Expressions):
    def effect(self, depth: int) -> Node:
        makers = [self._assignment] * 4 + [self._update] * 4 + [self._call] * 3
        makers += [self._step, self._cursor_move, self._cursor_move, self._byte, self._chain]
        if depth > 1:
            makers += [self._sequenced] * 5
        return node(EFFECT, "$", self.one_of([partial(each, depth) for each in makers]))

    def _sequenced(self, depth: int) -> Node:
        def operand() -> Node:
            return self.condition(0) if self.chance(0.4) else self.effect(depth - 1)

        effect = self.effect(depth - 1)
        if self.chance(0.2):
            target = self.any_place(1, writable=True)
            return node("", "($ = fold($) % 100)", target, effect)
        if self.chance(0.3):
            return node("", "($ ? $ : $)", operand(), effect, operand())
        return node("", f"(${self.pick([' &&', ' ||', ' &&', ' ||', ','])} $)", operand(), effect)

    def _assignment(self, depth: int) -> Node:
        target = self.any_place(depth, writable=True)
        return node("", "($ = $)", target, self.convertible(referent(target.role), depth))

    def _update(self, depth: int) -> Node:
        target = self.any_place(depth, writable=True)
        type = referent(target.role)
        if type in FLOATS:
            return node("", f"($ {self.pick('+-*/')}= $)", target, self.value(depth))
        operator = self.pick(["+", "+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "scale"])
        if operator == "scale":
            return node("", f"($ {self.pick(['*= 0.3f', '/= 2.5', '*= 0.75'])})", target)
        if operator in ("/", "%"):
            operand = self.divisor(depth - 1)[0]
        elif operator in ("<<", ">>"):
            operand = self.shift_count(type, depth - 1)
        else:
            operand = self.integer(depth)
            wide = common(type, operand.role)
            is_narrow = BITS[type] + BITS[operand.role] < BITS[wide]
            if operator in "+-*" and wide in STRICT and not is_narrow:
                operand = self.exactly(unsigned(wide), operand)
        return node("", f"($ {operator}= $)", target, operand)

    def _step(self, depth: int) -> Node | None:
        target = self.any_place(depth, writable=True)
        if referent(target.role) in ("bool", *STRICT):
            return None
        return node("", self.pick(["($++)", "($--)", "(++$)", "(--$)"]), target)

    def _call(self, depth: int) -> Node | None:
        call = self.call(depth, lambda each: each.has_effects and referent(each.result) in SCALARS)
        if not call or call.role in SCALARS:
            return call and replace(call, role="")
        if call.role.endswith("*"):
            return node("", f"$[{self.random.randrange(-4, 4)}]", call)
        return node("", "($ = $)", call, self.convertible(referent(call.role), 0))

    def _cursor_move(self, depth: int) -> Node | None:
        cursor = self.visible(Form.CURSOR)
        if not (cursor and cursor.can_move):
            return None
        name, middle = cursor.name, cursor.middle
        behind, ahead = f"({name} - {middle} + 4)", f"({middle} + 3 - {name})"
        if self.chance(0.4):
            forms = [
                f"({name} > {middle} - 4 ? {self.pick([f'*--{name}', f'*{name}--'])} : 0)",
                f"({name} != {middle} + 3 && {self.pick([f'*++{name}', f'*{name}++'])})",
            ]
            return node("", self.pick(forms))
        if self.chance(0.5):
            target = self.near(node("", middle), depth - 1)
            forms = [f"(*({name} = $))", f"(*({name} += $ - {name}))", f"(*({name} -= {name} - $))"]
            return node("", self.pick(forms), target)
        operator, room = self.pick([("-", behind), ("+", ahead)])
        count = f"std::min<{self.pick(['unsigned', 'long', 'unsigned long', 'unsigned char'])}>"
        template = f"(*({name} {operator}= {count}({self.pick(DISTANCES)}, {room})))"
        return node("", template, self.integer(depth - 1))

    def _chain(self, depth: int) -> Node:
        """Each call is made before the arguments of the next are evaluated."""
        target = self.any_place(depth - 1, writable=True)
        template = f"tally<{referent(target.role)}>(${self.pick(['', ', 5'])}).add($).add($).calls"
        return node("", template, target, self.value(depth - 1), self.value(0))

    def _byte(self, depth: int) -> Node | None:
        middle = self.visible(Form.MIDDLE)
        if not middle or middle.type in ("bool", RECORD, *FLOATS):
            return None
        template = f"(reinterpret_cast<unsigned char *>({middle.name})[$] ^= $)"
        return node("", template, self.subscript(depth - 1), self.integer(0))
