"""Expressions with no side effects. Each is defined whatever values its operands have."""

from collections.abc import Callable
from functools import partial

from .arithmetic import (
    BITS,
    FLOATS,
    INTEGERS,
    SCALARS,
    STRICT,
    common,
    magnitude_bits,
    unsigned,
)
from .scope import RECORD, Form, Function, Scope, Variable
from .syntax import Node, joined, node

COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
SUFFIXES = {"int": "", "unsigned": "u", "long": "l", "unsigned long": "ul"}
#: Subscripts from -4 to 3, of several types.
SIGNED_SUBSCRIPTS = [
    "as<int>($ & 7) - 4",
    "as<int>($) % 4",
    "as<long>($) % 4",
    "as<signed char>($) >> 5",
    "as<short>(as<short>($) / 9000)",
    "as<int>(as<unsigned>($) % 8 - 4)",
    "~as<long>($ & 3)",
]
#: Distances from 0 to 3.
DISTANCES = ["$ & 3", "as<unsigned>($) % 4", "as<unsigned long>($) >> 62", "!$"]


def referent(role: str) -> str:
    """The type that a reference or a pointer leads to."""
    return role.removeprefix("const ").rstrip(" &*")


class Expressions(Scope):
    def literal(self) -> Node:
        if self.chance(0.2):
            real = self.pick(["0.0", "-0.0", "0.1", "1.0", "-2.5", "0.375", "16777217.0", "3e9"])
            type = self.pick(FLOATS)
            return node(type, f"({real}{'f' * (type == 'float')})")
        type = self.pick(["int", "int", *SUFFIXES])
        bits = magnitude_bits(type)
        edge = (1 << self.pick([7, 8, 15, 16, 24, 31, bits])) - self.pick([0, 1])
        value = min(
            self.pick([self.random.randrange(10), edge, self.random.getrandbits(bits)]),
            (1 << bits) - 1,
        )
        return node(type, f"({self.pick(['', '', '-'])}{value}{SUFFIXES[type]})")

    def value(self, depth: int) -> Node:
        """Of any arithmetic type, which is its role."""
        if depth <= 0:
            return self.literal() if self.chance(0.15) else self._read(0)
        makers: list[Callable[[int], Node | None]] = [self._sum, self._read] * 4
        makers += [self._bitwise, self._shift] * 2
        makers += [self._quotient, self._unary, self.condition, self._choice, self._cast]
        makers += [self._extremum, self._library, self._difference, self._pure_call, self._method]
        makers += [self._constant, self._lane, self._guarded]
        return self.one_of([partial(each, depth - 1) for each in makers])

    def integer(self, depth: int) -> Node:
        value = self.value(depth)
        return self.exactly(self.pick(INTEGERS[1:]), value) if value.role in FLOATS else value

    def fitted(self, type: str, value: Node) -> Node:
        """The value in a range that converts to `type`."""
        if value.role not in FLOATS or type in ("bool", *FLOATS):
            return value
        return node("", f"fitted<{type}>($)", value)

    def exactly(self, type: str, value: Node) -> Node:
        """The value, converted to this type."""
        return node(type, f"static_cast<{type}>($)", self.fitted(type, value))

    def convertible(self, type: str, depth: int) -> Node:
        """What initializes an object of this type."""
        return self.record(depth) if type == RECORD else self.fitted(type, self.value(depth))

    def condition(self, depth: int) -> Node:
        def comparison() -> Node:
            operands = self.value(depth), self.value(depth - 1)
            return node("bool", f"($ {self.pick(COMPARISONS)} $)", *operands)

        def logical() -> Node | None:
            if depth <= 0:
                return None
            operands = self.condition(depth - 1), self.condition(depth - 1)
            return node("bool", f"($ {self.pick(['&&', '||'])} $)", *operands)

        def bit() -> Node:
            return node("bool", f"bool($ & {1 << self.random.randrange(4)})", self.integer(depth))

        return self.one_of([comparison, comparison, logical, bit, bit, self._pointer_comparison])

    def _read(self, depth: int) -> Node:
        place = self.place(self.pick(self.palette), depth) or self.any_place(depth)
        return node(referent(place.role), "$", place)

    def _constant(self, depth: int) -> Node:
        forms = [
            node("short", "(TABLE + 4)[$]", self.subscript(depth)),
            node("char", '"loom\\377\\200!"[$ & 7]', self.integer(depth)),
            node("int", "std::min(LIMIT, as<int>($))", self.integer(depth)),
            node("int", "($ ? LIMIT : FLOOR)", self.condition(depth)),
            node("int", "(+colour(as<signed char>($)))", self.integer(depth)),
            node("unsigned char", "punned($).bytes[$ & 7]", self.value(depth), self.integer(0)),
            node("unsigned", "digest(std::initializer_list<long>{5, as<int>($)})", self.integer(0)),
        ]
        return self.pick(forms)

    def _guarded(self, depth: int) -> Node | None:
        """What would be undefined if it were evaluated outside its condition."""
        variable = self.visible(
            Form.OBJECT, self.pick([*STRICT, "unsigned", "signed char", "short"])
        )
        if not variable:
            return None
        type, other = common(variable.type), self.exactly("int", self.value(depth))
        forms = [
            (type, f"(# > 0 ? $ {self.pick('/%')} # : 1)"),
            ("int", f"(# >= 0 && # < 32 ? $ {self.pick(['<<', '>>'])} # : 0)"),
            (type, "(# < 999 && # >= 0 ? # * # + ($ >> 1) : # / 2)"),
            ("bool", "(# < 0 || # > 7 || TABLE[#] < $)"),
        ]
        if middle := self.visible(Form.MIDDLE):
            forms.append(("bool", f"(long(#) >= -4 && long(#) < 4 && {middle.name}[#] != $)"))
        role, template = self.pick(forms)
        return node(role, template.replace("#", variable.name), other)

    def _lane(self, depth: int) -> Node | None:
        vector = self.visible(Form.VECTOR)
        if not vector:
            return None
        return node(vector.type, f"as<{vector.type}>({vector.name}[$])", self._index(4, depth))

    def _sum(self, depth: int) -> Node:
        a, b, operator = self.value(depth), self.value(depth), self.pick("+-*")
        type = common(a.role, b.role)
        if type not in STRICT:
            return node(type, f"($ {operator} $)", a, b)
        if self.chance(0.4):
            return node(unsigned(type), f"(as<{unsigned(type)}>($) {operator} $)", a, b)
        room = BITS[type] // 2 - 1 if operator == "*" else BITS[type] - 3
        operands = [
            node("", f"($ >> {excess})", each) if excess > 0 else each
            for each, excess in ((each, magnitude_bits(each.role) - room) for each in (a, b))
        ]
        return node(type, f"($ {operator} $)", *operands)

    def _bitwise(self, depth: int) -> Node:
        a, b = self.integer(depth), self.integer(depth)
        return node(common(a.role, b.role), f"($ {self.pick('&|^^')} $)", a, b)

    def shift_count(self, type: str, depth: int) -> Node:
        bits = BITS[common(type)]
        if self.chance(0.5):
            return node("", str(self.random.randrange(self.pick([bits, 8]))))
        return node("", f"($ & {bits - 1})", self.integer(depth))

    def _shift(self, depth: int) -> Node:
        a = self.integer(depth)
        count = self.shift_count(a.role, depth)
        return node(common(a.role), f"($ {self.pick(['<<', '>>'])} $)", a, count)

    def divisor(self, depth: int) -> tuple[Node, str]:
        """An integer that is neither 0 nor -1, and its type."""
        if self.chance(0.5):
            return node("", f"({self.pick([2, 3, 7, 16, 255, 1000, -2, -5, -64])})"), "int"
        value = self.integer(depth)
        return node("", "divisor($)", value), common(value.role)

    def _quotient(self, depth: int) -> Node:
        a = self.value(depth)
        if a.role in FLOATS:
            b = self.value(depth)
            return node(common(a.role, b.role), "($ / $)", a, b)
        b, type = self.divisor(depth)
        return node(common(a.role, type), f"($ {self.pick('/%')} $)", a, b)

    def _unary(self, depth: int) -> Node:
        a = self.value(depth)
        operator = self.pick("-+!" if a.role in FLOATS else "-~~!")
        template = "(-($ | 1))" if operator == "-" and a.role in STRICT else f"({operator}$)"
        return node("bool" if operator == "!" else common(a.role), template, a)

    def _choice(self, depth: int) -> Node:
        a, b = self.value(depth), self.value(depth)
        type = a.role if a.role == b.role else common(a.role, b.role)
        return node(type, "($ ? $ : $)", self.condition(depth), a, b)

    def _cast(self, depth: int) -> Node:
        value = self.value(depth)
        if self.chance(0.1):
            halves = (self.exactly(self.pick(FLOATS), each) for each in (value, self.value(0)))
            template = f"float(as<_Float16>(_Float16($) {self.pick('+-*/')} _Float16($)))"
            return node("float", template, *halves)
        return self.exactly(self.pick(SCALARS), value)

    def _extremum(self, depth: int) -> Node:
        a = self.value(depth)
        b = self.place(a.role, depth) if self.chance(0.5) else None
        b = b or self.exactly(a.role, self.value(depth))
        if self.chance(0.25):
            low, high = (f"as<{a.role}>({each})" for each in self.pick([(0, 1), (3, 100)]))
            return node(a.role, f"std::clamp($, {low}, {high})", a)
        return node(a.role, f"std::{self.pick(['min', 'max'])}($, $)", a, b)

    def _library(self, depth: int) -> Node:
        a = self.value(depth)
        if a.role in FLOATS:
            b, c = (self.exactly(a.role, self.value(0)) for _ in range(2))
            rounding = self.pick(["floor", "ceil", "trunc", "round", "rint", "sqrt", "abs"])
            forms = [
                node(a.role, f"std::{rounding}($)", a),
                node(a.role, f"std::{rounding}($)", a),
                # Either zero may be the lesser.
                node(a.role, f"(std::{self.pick(['fmin', 'fmax'])}($, $) + 0)", a, b),
                node(a.role, "std::fma($, $, $)", a, b, c),
                node(a.role, "std::copysign($, number($))", a, b),
                node(a.role, "std::ldexp($, as<signed char>($))", a, self.integer(0)),
                node("bool", f"std::{self.pick(['isnan', 'isinf', 'isfinite'])}($)", a),
                node("bool", "std::signbit(number($))", a),
                node("unsigned long", "bits($)", a),
            ]
            return self.pick(forms)
        counter = self.pick(["popcount", "countl_zero", "countr_zero"])
        word = self.pick(["unsigned char", "unsigned short", "unsigned", "unsigned long"])
        forms = [
            node("int", f"std::{counter}(as<{word}>($))", a),
            node("double", f"std::{self.pick(['sqrt', 'fabs', 'floor'])}($)", a),
            node("unsigned", "fold($, $, $)", a, self.value(0), self.value(0)),
            node("unsigned", f"power<{self.random.randrange(5)}>($)", a),
            node("float", "std::bit_cast<float>(as<unsigned>($) & 0xfeffffff)", a),
        ]
        if common(a.role) in STRICT:
            forms.append(node(common(a.role), "std::abs($ | 1)", a))
        return self.pick(forms)

    def _pointer_comparison(self) -> Node | None:
        cursor, middle = self.visible(Form.CURSOR), self.visible(Form.MIDDLE)
        if (pointer := self.visible(Form.POINTER)) and self.chance(0.4):
            return node("bool", f"({pointer.name} == &$)", self.place(pointer.type, 1) or Node(()))
        if cursor and self.chance(0.6):
            other = self.near(node("", cursor.middle), 0)
            return node("bool", f"({cursor.name} {self.pick(COMPARISONS)} $)", other)
        if not middle:
            return None
        operands = (self.near(self.middle(middle.type, 0) or Node(()), 0) for _ in range(2))
        return node("bool", f"($ {self.pick(['==', '!='])} $)", *operands)

    def _difference(self, depth: int) -> Node | None:
        cursor = self.visible(Form.CURSOR)
        if not cursor:
            return None
        template = self.pick([f"({cursor.name} - $)", f"($ - {cursor.name})"])
        return node("long", template, self.near(node("", cursor.middle), depth))

    def _method(self, depth: int) -> Node | None:
        if not self.visible(Form.OBJECT, RECORD):
            return None
        member = self.pick([("unsigned", "digest()"), (self.members[0], "head")])
        return node(member[0], f"$.{member[1]}", self.record(depth))

    def _pure_call(self, depth: int) -> Node | None:
        return self.call(depth, lambda each: not each.has_effects and each.result in SCALARS)

    def call(self, depth: int, is_wanted: Callable[[Function], bool]) -> Node | None:
        functions = [each for each in self.functions if is_wanted(each)]
        if not functions:
            return None
        function = self.pick(functions)
        given = [self.argument(each, depth - 1) for each in function.parameters]
        arguments = [each for each in given if each]
        if len(arguments) < len(given):
            return None
        return node(function.result, f"{function.name}($)", joined(arguments, ", "))

    def argument(self, role: str, depth: int) -> Node | None:
        type = referent(role)
        if role.endswith("*"):
            return self.middle(type, depth)
        if role == f"{type} &":
            return self.place(type, depth, writable=True)
        place = self.place(type, depth) if role != type and self.chance(0.7) else None
        return place or self.convertible(type, depth)

    def record(self, depth: int) -> Node:
        def built() -> Node:
            head, item, tail = self.members
            parts = (self.exactly(each, self.value(depth - 1)) for each in (head, item, tail))
            return node(
                RECORD, self.pick(["record{{$}, {$}, $}", "record{{$}, {1, $}, $}"]), *parts
            )

        def copied() -> Node | None:
            place = self.place(RECORD, depth)
            return place and node(RECORD, "$", place)

        def combined() -> Node | None:
            if depth <= 0:
                return None
            a, b = self.record(depth - 1), self.record(depth - 1)
            chosen = node(RECORD, "($ ? $ : $)", self.condition(0), a, b)
            return self.pick([node(RECORD, "($ + $)", a, b), chosen])

        def called() -> Node | None:
            if depth <= 0:
                return None
            return self.call(depth, lambda each: not each.has_effects and each.result == RECORD)

        return self.one_of([built, copied, copied, copied, combined, called])

    def subscript(self, depth: int) -> Node:
        """From -4 to 3."""
        if self.chance(0.3):
            return node("", f"({self.random.randrange(-4, 4)})")
        return node("", f"({self.pick(SIGNED_SUBSCRIPTS)})", self.integer(depth))

    def _index(self, length: int, depth: int) -> Node:
        if depth < 0 or self.chance(0.4):
            return node("", str(self.random.randrange(length)))
        return node("", f"$ & {length - 1}", self.integer(depth))

    def near(self, middle: Node, depth: int) -> Node:
        """A pointer to any element of the window."""
        if depth < 0:
            return node("", f"($ + {self.random.randrange(-4, 4)})", middle)
        if self.chance(0.4):
            template = f"($ {self.pick('+--')} ({self.pick(DISTANCES)}))"
            return node("", template, middle, self.integer(depth))
        subscript = self.subscript(depth)
        if self.chance(0.2):
            return node("", "($ + $)", subscript, middle)
        return node("", self.pick(["($ + $)", "(&$[$])", "($ - 1 - $)"]), middle, subscript)

    def middle(self, type: str, depth: int) -> Node | None:
        variable = self.visible(Form.MIDDLE, type)
        if not variable:
            return None
        named = node(f"{type} *", variable.name)
        if depth <= 0 or self.chance(0.6):
            return named
        other = self.middle(type, depth - 1) or named
        # Without the plus, GCC 12 may lose the subscript in `(c ? p : q)[i]`.
        return node(named.role, "(+($ ? $ : $))", self.condition(0), named, other)

    def any_place(self, depth: int, writable: bool = False) -> Node:
        types = [each.type for each in self.variables if each.type != RECORD] + self.members
        return self.one_of([lambda: self.place(self.pick(types), depth, writable)])

    def place(self, type: str, depth: int, writable: bool = False) -> Node | None:
        """An object of this type that lives as long as the visible variables do."""
        role = f"{type} &" if writable else f"const {type} &"
        holders = [
            each
            for each in self.variables
            if each.is_writable >= writable
            and each.form != Form.VECTOR
            and (each.type == type or each.type == RECORD and type in self.members)
        ]
        if not holders:
            return None
        if depth > 0 and self.chance(0.25):
            return self._chosen_place(role, depth - 1)
        holder = self.pick(holders)
        element = self._element(holder, depth - 1)
        if holder.type == type:
            return node(role, "$", element)
        member = self.pick([at for at, each in enumerate(self.members) if each == type])
        if member == 1:
            return node(role, "$.items[$]", element, self._index(2, depth - 1))
        return node(role, "$.tail" if member else self.pick(["$.head", "$.first()"]), element)

    def _chosen_place(self, role: str, depth: int) -> Node | None:
        type, writable = referent(role), not role.startswith("const")
        a, b = (self.place(type, depth, writable) for _ in range(2))
        if not (a and b):
            return None
        if type != RECORD and self.chance(0.4):
            call = f"std::{self.pick(['min', 'max'])}($, $)"
            return node(role, f"const_cast<{role}>({call})" if writable else call, a, b)
        forms = [
            "($ ? $ : $)",
            "(*($ ? &$ : &$))",
            f"either<{role}>($, $, $)",
            "(*or_else($, &$, &$))",
        ]
        return node(role, self.pick(forms), self.condition(0), a, b)

    def _element(self, holder: Variable, depth: int) -> Node:
        name = node("", holder.name)
        if holder.form == Form.OBJECT:
            return name
        if holder.form == Form.POINTER:
            return node("", "(*$)", name)
        if holder.form == Form.ARRAY:
            return node("", "$[$]", name, self._index(2 if holder.type == RECORD else 4, depth))
        if holder.form == Form.CURSOR:
            if depth < 0 or self.chance(0.7):
                return node("", "(*$)", name)
            return node("", "$[$ - $]", name, self.near(node("", holder.middle), depth), name)
        if depth < 0 or self.chance(0.4):
            return node("", "(*$)", self.near(name, depth))
        pointer = self.middle(holder.type, depth) or name
        if self.chance(0.15):
            return node("", "$[$]", self.subscript(depth), pointer)
        template = self.pick(["$[$]", "$[$]", f"window<{holder.type}>($)[$]"])
        return node("", template, pointer, self.subscript(depth))
