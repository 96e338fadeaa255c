"""Reads one `.entry` of a PTX module."""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from .formats import Array

NAME = r"[\w$]+"
MOST_THREADS = 1024


class Instruction(NamedTuple):
    #: A predicate register, with `!` before it if it must be false.
    guard: str
    name: str
    #: The name with its modifiers.
    opcode: str
    #: Each is a word, or the words of `{a, b}` or `a|b`. An address has no brackets.
    operands: list[list[str]]
    text: str


class Variable(NamedTuple):
    space: str
    #: `None` for dynamic shared memory.
    size: int | None
    alignment: int
    contents: bytes


@dataclass
class Entry:
    #: The size and the alignment of each, in order.
    parameters: dict[str, tuple[int, int]]
    #: What `.reqntid` demands.
    size: tuple[int, ...] | None
    #: What `.maxntid` allows.
    most_threads: int
    variables: dict[str, Variable]
    #: The names that `.reg` declares. One that ends in `<` stands for all with a number there.
    registers: set[str]
    code: list[Instruction]
    labels: dict[str, int]
    #: The labels of each `.branchtargets`.
    tables: dict[str, list[str]]
    #: The bytes of those global variables that the caller keeps from one launch to the next.
    storage: dict[str, Array] = field(default_factory=dict)


def _variables(text: str) -> dict[str, Variable]:
    pattern = (
        rf"\.(global|shared|local) \.align (\d+) \.\w(\d+)\s+({NAME})(?:\[(\d*)\])?(?: = (.*))?;"
    )
    found = {}
    for each in re.finditer(pattern, text):
        space, alignment, bits, name, count, initial = each.groups()
        width = int(bits) // 8
        numbers = map(literal, re.findall(r"-?\w+", initial or ""))
        contents = b"".join(number.to_bytes(8, "little")[:width] for number in numbers)
        size = None if count == "" else width * int(count or 1)
        found[name] = Variable(space, size, int(alignment), contents)
    return found


def literal(word: str) -> int:
    """Its 64 bits."""
    if not re.fullmatch(r"0[fd][0-9A-F]+|-?(0x[0-9A-Fa-f]+|0|[1-9]\d*)U?", word):
        raise NotImplementedError(f"the operand {word}")
    is_float = word[:2] in ("0f", "0d")
    return (int(word[2:], 16) if is_float else int(word.rstrip("U"), 0)) % (1 << 64)


def _instruction(text: str) -> Instruction:
    found = re.fullmatch(r"(?:@(\S+)\s+)?(\S+)\s*(.*)", text, re.S)
    assert found, text
    guard, opcode = found[1] or "", found[2]
    operands = re.findall(r"\{[^}]*\}|[^,\s]+", found[3])
    words = [re.findall(r"[^{}\[\],|\s]+", operand) for operand in operands]
    return Instruction(guard, opcode.partition(".")[0], opcode, words, " ".join(text.split()))


def _inline_calls(module: str, body: str) -> str:
    """Only a sanitizer's report is a call. It has no result. Its parameters become registers."""

    def expand(call: re.Match[str]) -> str:
        name, site = re.escape(call[1]), f"$L__call{call.start()}"
        [text] = re.findall(rf"^\.func {name}\([^)]*\)\s*^\{{(.*?)^\}}", module, re.S | re.M)
        text = re.sub(r"%(?=(?:p|rs|r|rd)[\d<])", "%callee_", text).replace("$L__", site)
        text = re.sub(rf"ld\.param(\S+\s+\S+) \[{name}_param_(\d+)\]", r"mov\1 %param\2", text)
        return text.replace("ret;", f"bra {site};") + f"{site}:"

    if "call" not in body:
        return body
    body = re.sub(r"\.param (\.b\d+ )(param\d+;)", r".reg \1%\2", body)
    body = re.sub(r"st\.param(\S+)\s+\[(param\d+)\]", r"mov\1 %\2", body)
    return re.sub(rf"call\.uni ({NAME}), \([^)]*\);", expand, body)


def _add_statement(entry: Entry, statement: str) -> None:
    *names, text = (part.strip("{}\n\t ") for part in re.split("(?<!:):(?!:)", statement))
    entry.labels |= dict.fromkeys(names, len(entry.code))
    if text.startswith(".reg"):
        entry.registers.update(re.findall(r"[%a-z_]\w*<?", text.split(maxsplit=2)[2]))
    elif text.startswith(".branchtargets"):
        entry.tables[names[-1]] = re.findall(NAME, text)[1:]
    elif text and not text.startswith("."):
        # A closing brace at the end belongs to a vector.
        entry.code.append(_instruction(text + "}" * (text.count("{") - text.count("}"))))


def parse(module: str, name: str | None = None) -> Entry:
    """The entry with this name, or else the first."""
    module = re.sub(r"//.*", "", module)
    wanted = re.escape(name) if name else NAME
    found = re.search(rf"\.entry {wanted}\((.*?)\)(.*?)^\{{(.*?)^\}}", module, re.S | re.M)
    if not found:
        raise KeyError(name)
    head, directives, body = found.groups()
    body, parameters = _inline_calls(module, body), {}
    pattern = rf"\.param (?:\.align (\d+) )?\.\w(\d+) (?:\.ptr.*? \d+ )?({NAME})(?:\[(\d+)\])?"
    for alignment, bits, parameter, count in re.findall(pattern, head):
        size = int(bits) // 8 * int(count or 1)
        parameters[parameter] = size, int(alignment or size)
    limits = {
        directive: tuple(map(int, numbers.split(",")))
        for directive, numbers in re.findall(r"\.(reqntid|maxntid) (.*)", directives)
    }
    outside = re.sub(r"^\{.*?^\}", "", module, flags=re.S | re.M)
    used = {key: each for key, each in _variables(outside + body).items() if key in body}
    most = math.prod(limits.get("maxntid", [MOST_THREADS]))
    entry = Entry(parameters, limits.get("reqntid"), most, used, set(), [], {}, {})
    for statement in body.split(";"):
        _add_statement(entry, statement)
    return entry
