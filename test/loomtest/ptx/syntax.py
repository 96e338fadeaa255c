"""Reads one `.entry` of a PTX module."""

import re
from dataclasses import dataclass
from typing import NamedTuple

NAME = r"[\w$]+"


class Instruction(NamedTuple):
    #: A predicate register, with `!` before it if it must be false.
    guard: str
    name: str
    modifiers: list[str]
    #: Each is a word, or the words of `{a, b}` or `a|b`. An address has no brackets.
    operands: list[list[str]]
    text: str


class Variable(NamedTuple):
    space: str
    #: `None` for dynamic shared memory.
    size: int | None
    contents: bytes


@dataclass
class Entry:
    #: The size and the alignment of each, in order.
    parameters: dict[str, tuple[int, int]]
    #: What `.reqntid` demands.
    size: tuple[int, ...] | None
    variables: dict[str, Variable]
    code: list[Instruction]
    labels: dict[str, int]


def _variables(text: str) -> dict[str, Variable]:
    pattern = (
        rf"\.(global|shared|local) \.align \d+ \.\w(\d+)\s+({NAME})(?:\[(\d*)\])?(?: = (.*))?;"
    )
    found = {}
    for each in re.finditer(pattern, text):
        space, bits, name, count, initial = each.groups()
        width = int(bits) // 8
        numbers = map(literal, re.findall(r"-?\w+", initial or ""))
        contents = b"".join(number.to_bytes(8, "little")[:width] for number in numbers)
        found[name] = Variable(space, None if count == "" else width * int(count or 1), contents)
    return found


def literal(word: str) -> int:
    """Its 64 bits."""
    is_float = word[:2] in ("0f", "0d")
    return (int(word[2:], 16) if is_float else int(word.rstrip("U"), 0)) % (1 << 64)


def _instruction(text: str) -> Instruction:
    found = re.fullmatch(r"(?:@(\S+)\s+)?(\S+)\s*(.*)", text, re.S)
    assert found, text
    name, *modifiers = found[2].split(".")
    operands = re.findall(r"\{[^}]*\}|[^,\s]+", found[3])
    words = [re.findall(r"[^{}\[\],|\s]+", operand) for operand in operands]
    return Instruction(found[1] or "", name, modifiers, words, " ".join(text.split()))


def _inline_calls(module: str, body: str) -> str:
    """Only a sanitizer's report is a call. It has no result. Its parameters become registers."""

    def expand(call: re.Match[str]) -> str:
        name, site = re.escape(call[1]), f"$L__call{call.start()}"
        [text] = re.findall(rf"^\.func {name}\([^)]*\)\s*^\{{(.*?)^\}}", module, re.S | re.M)
        text = re.sub(r"%(?:p|rs|r|rd)\d+", r"\g<0>_callee", text).replace("$L__", site)
        text = re.sub(rf"ld\.param(\S+\s+\S+) \[{name}_param_(\d+)\]", r"mov\1 %param\2", text)
        return text.replace("ret;", f"bra {site};") + f"{site}:"

    body = re.sub(r"st\.param(\S+)\s+\[(param\d+)\]", r"mov\1 %\2", body)
    return re.sub(rf"call\.uni ({NAME}), \([^)]*\);", expand, body)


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
    required = re.search(r"\.reqntid (.*)", directives)

    code: list[Instruction] = []
    labels: dict[str, int] = {}
    for statement in body.split(";"):
        *names, text = (part.strip("{}\n\t ") for part in statement.split(":"))
        labels |= dict.fromkeys(names, len(code))
        # A closing brace at the end belongs to a vector.
        if text and not text.startswith("."):
            code.append(_instruction(text + "}" * (text.count("{") - text.count("}"))))
    outside = re.sub(r"^\{.*?^\}", "", module, flags=re.S | re.M)
    used = {key: each for key, each in _variables(outside + body).items() if key in body}
    threads = tuple(map(int, required[1].split(","))) if required else None
    return Entry(parameters, threads, used, code, labels)
