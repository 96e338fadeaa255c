"""Seeded C programs in the importer's subset, with no undefined behaviour.

A program is a function from eight words to one number, which depends on every variable it has.
"""

from random import Random
from typing import NamedTuple

WORDS = 8
SMALL = ["bool", "signed char", "unsigned char", "short", "unsigned short"]
INTEGERS = [*SMALL, "int", "unsigned", "long", "unsigned long"]
FLOATS = ["float", "double"]

PRELUDE = """
typedef int int4 __attribute__((vector_size(16)));
typedef struct { short low; unsigned words[2]; double real; } record;
static const short table[8] = {3, -1, 400, -32768, 5, 9};
static unsigned long mix(unsigned long hash, unsigned long value) {
  return (hash ^ value) * 0x9e3779b97f4a7c15 + (hash >> 29);
}
static unsigned long bits(double real) {
  union { double real; unsigned long bits; } it = {real};
  return real != real ? 0 : it.bits;
}
static int bounded(double real) { return real > -1e6 && real < 1e6 ? real : 7; }
static record swapped(record it) { return (record){it.low, {it.words[1], it.words[0]}, -it.real}; }
static bool search(const unsigned *first, const unsigned *last, unsigned mask, unsigned *found) {
  for (; first != last; ++first)
    if ((*first & mask) == 0) return *found = last - first, true;
  return false;
}
"""


class Expression(NamedTuple):
    text: str
    type: str


def _common(*types: str) -> str:
    """The type of the usual arithmetic conversions."""
    return max(["int", *types], key=[*INTEGERS, *FLOATS].index)


class _Writer:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        types = [*INTEGERS, *FLOATS]
        self.variables = [Expression(f"v{n}", self.random.choice(types)) for n in range(6)]
        self.counters: list[Expression] = []
        self.names = 0

    def place(self) -> Expression:
        index = f"{self.integer(0).text} & "
        others = [
            Expression(f"array[{index}3]", "unsigned"),
            Expression(f"it.words[{self.random.choice(['0', '1', index + '1'])}]", "unsigned"),
            Expression(f"lanes[{self.random.choice(['2', index + '3'])}]", "int"),
            Expression("it.low", "short"),
            Expression("it.real", "double"),
            Expression("(*pointer)", "unsigned"),
        ]
        return self.random.choice(self.variables * 2 + others)

    def integer(self, depth: int) -> Expression:
        it = self.expression(depth)
        return Expression(f"bounded({it.text})", "int") if it.type in FLOATS else it

    def expression(self, depth: int) -> Expression:
        choose = self.random.choice
        if depth == 0:
            constant = choose([0, 1, 7, -3, 255, 40000, self.random.getrandbits(31)])
            constants = [Expression(f"({constant})", "int"), Expression("0.375f", "float")]
            return choose(self.variables * 2 + self.counters * 2 + constants)
        kind = choose(["sum", "sum", "bits", "divide", "shift", "test", "choice", "cast", "read"])
        operand = self.integer if kind in ("bits", "shift") else self.expression
        a, b = operand(depth - 1), operand(depth - 1)
        common = _common(a.type, b.type)
        if kind == "sum":
            operator = choose("+-*")
            is_small = {a.type, b.type} <= set(SMALL[:4])
            if common in ("int", "long") and not is_small:
                return Expression(
                    f"((unsigned {common}){a.text} {operator} {b.text})",
                    "unsigned" if common == "int" else "unsigned long",
                )
            return Expression(f"({a.text} {operator} {b.text})", common)
        if kind == "bits":
            return Expression(
                f"({choose(['', '~', '!'])}({a.text} {choose('&|^')} {b.text}) + ({common})0)",
                common,
            )
        if kind == "divide" and common in FLOATS:
            return Expression(f"({a.text} / {b.text})", common)
        if kind == "divide":
            divisor = f"({choose(['', '-'])}((int)({b.text} & 63) + 2))"
            return Expression(f"({a.text} {choose('/%')} {divisor})", _common(a.type))
        if kind == "shift":
            operator = choose([">>", "<<"]) if _common(a.type).startswith("unsigned") else ">>"
            return Expression(f"({a.text} {operator} ({b.text} & 31))", _common(a.type))
        if kind == "test":
            operator = choose(["<", "<=", ">", ">=", "==", "!=", "&&", "||"])
            return Expression(f"({a.text} {operator} {b.text})", "int")
        if kind == "choice":
            return Expression(f"({self.condition()} ? {a.text} : {b.text})", common)
        if kind == "cast":
            to = choose(INTEGERS + FLOATS)
            return Expression(f"(({to}){self.fitted(a, to)})", to)
        index = f"{self.integer(0).text} & 7"
        reads = [Expression(f"in[{index}]", "unsigned"), Expression(f"table[{index}]", "short")]
        return choose([*reads, self.place(), self.place()])

    @staticmethod
    def fitted(it: Expression, to: str) -> str:
        return f"bounded({it.text})" if it.type in FLOATS and to not in FLOATS else it.text

    def condition(self) -> str:
        a, b = self.expression(0).text, self.expression(0).text
        return self.random.choice([f"({a} < {b})", f"({self.integer(0).text} & 1)"])

    def assignment(self) -> str:
        place, choose = self.place(), self.random.choice
        value, word = self.expression(2), self.integer(1).text
        forms = [f"{place.text} = {self.fitted(value, place.type)};"] * 3
        if place.type in FLOATS:
            forms += [f"{place.text} {choose('+-*')}= {value.text};"]
        else:
            forms += [f"{place.text} {choose('+-*^|&')}= (unsigned long){word};"]
        if place.type not in ("int", "long"):
            forms += [f"(void)({self.condition()} {choose(['&&', '||'])} {place.text}++);"]
        others = [
            "it = swapped(it);",
            f"pointer = {self.condition()} ? &array[{word} & 3] : &word;",
            f"lanes = (lanes >> 1) ^ (lanes < (int){word});",
            f"if (search(in + 1, in + {WORDS}, {word} & 7, &found)) hash += found;",
        ]
        return choose([*forms, choose(others), f"hash = mix(hash, {word});"])

    def block(self, depth: int, jumps: tuple[str, ...]) -> str:
        lines = [self.statement(depth, jumps) for _ in range(self.random.randint(1, 3))]
        if self.random.random() < 0.4:
            jump = self.random.choice([*jumps, *jumps, "return hash + 1;"])
            guard = f"if ({self.condition()}) " if self.random.random() < 0.8 else ""
            lines.insert(self.random.randint(1, len(lines)), guard + jump)
        return "{\n" + "\n".join(lines) + "\n}"

    def loop(self, depth: int) -> str:
        self.names += 1
        i, choose = f"i{self.names}", self.random.choice
        bound = choose(["3", f"(int)({self.integer(0).text} & 3)", "(int)(in[0] % 5)"])
        self.counters.append(Expression(f"((int){i})", "int"))
        body = self.block(depth - 1, ("break;", "continue;"))
        self.counters.pop()
        pragma = choose(["", "", "\n#pragma unroll\n", "\n#pragma unroll 2\n"])
        counter = choose(["int", "unsigned", "long"])
        header = f"{i} {choose(['<', '<='])} {bound}; {choose([f'++{i}', f'{i} += 2'])}"
        return choose(
            [
                f"{pragma}for ({counter} {i} = 0; {header}) {body}",
                f"{{ {counter} {i}; {pragma}for ({i} = 1; {header}) {body} hash += {i}; }}",
                f"{pragma}for (int {i} = 4; {i} > 0; {i} {choose(['>>=', '-='])} 1) {body}",
                f"{{ int {i} = 0; while ({i}++ < {bound}) {body} }}",
                f"{{ int {i} = 0; do {body} while (++{i} < {bound}); }}",
            ]
        )

    def switch(self, depth: int, jumps: tuple[str, ...]) -> str:
        labels = self.random.sample(["case 0", "case 1", "case 2 ... 3", "case 5", "default"], 4)
        inner = tuple(sorted({*jumps, "break;"}))
        bodies = [
            self.random.choice([f"{body} break;", body, ";"])
            for body in (self.block(depth - 1, inner) for _ in labels)
        ]
        cases = "\n".join(f"{label}: {body}" for label, body in zip(labels, bodies, strict=True))
        return f"switch ({self.integer(1).text} & 7) {{\n{cases}\n}}"

    def statement(self, depth: int, jumps: tuple[str, ...]) -> str:
        kind = self.random.choice(["plain"] * 4 + ["if", "else", "loop", "loop", "switch"])
        if depth == 0 or kind == "plain":
            return self.assignment()
        if kind == "loop":
            return self.loop(depth)
        if kind == "switch":
            return self.switch(depth, jumps)
        first = f"if ({self.condition()}) {self.block(depth - 1, jumps)}"
        return first if kind == "if" else f"{first} else {self.block(depth - 1, jumps)}"


def function(seed: int) -> str:
    """Defines `programSEED`, which needs `PRELUDE`."""
    writer = _Writer(seed)
    variables = writer.variables
    starts = [f"{it.type} {it.text} = (int)in[{n}] >> {4 * n};" for n, it in enumerate(variables)]
    results = [f"bits({it.text})" if it.type in FLOATS else it.text for it in variables]
    results += [f"{name}[{n}]" for name in ("array", "lanes") for n in range(4)]
    results += ["word", "it.low", "it.words[0]", "it.words[1]", "bits(it.real)"]
    return "\n".join(
        [
            f"static unsigned long program{seed}(const unsigned *in) {{",
            *starts,
            "unsigned long hash = 0;",
            "unsigned word = in[6], found = 0, array[4] = {in[7], 2}, *pointer = &word;",
            "record it = {.low = in[1], .real = in[2] / 3.0};",
            "int4 lanes = {in[3], in[4], -5, in[5]};",
            *(writer.statement(2, ()) for _ in range(5)),
            *(f"hash = mix(hash, {it});" for it in results),
            "return hash;\n}\n",
        ]
    )
