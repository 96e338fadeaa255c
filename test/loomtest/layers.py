"""Which modules of a Rust crate or a Python package import which, and the cycles among siblings.

An import counts for the module that defines the item, through any re-exports, and for every module
around that one. A module and its own parts may use each other.
"""

import ast
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# The names that lead from the root of a crate or a package to a module or an item.
Route = tuple[str, ...]


@dataclass
class Module:
    # The names that its imports bring in.
    bindings: dict[str, Route] = field(default_factory=dict)
    # The modules that it imports everything from.
    globs: list[Route] = field(default_factory=list)
    # What it names in place, without an import.
    mentions: list[Route] = field(default_factory=list)
    definitions: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)


Tree = dict[Route, Module]


def cycles(tree: Tree) -> list[str]:
    """A line for each import between siblings that lies on a cycle, with the items imported."""
    items: dict[tuple[Route, Route], set[str]] = defaultdict(set)
    for user in tree:
        for route in _used(tree, user):
            owner = _owner(tree, route)
            for depth, (ours, theirs) in enumerate(zip(user, owner, strict=False), 1):
                if ours != theirs:
                    items[user[:depth], owner[:depth]].add(route[-1])
                    break

    def reached(start: Route) -> set[Route]:
        found = {start}
        while more := {to for source, to in items if source in found} - found:
            found |= more
        return found

    return [
        f"{'/'.join(source)} -> {'/'.join(to)}: {', '.join(sorted(names))}"
        for (source, to), names in sorted(items.items())
        if source in reached(to)
    ]


def _used(tree: Tree, user: Route) -> Iterator[Route]:
    module = tree[user]
    yield from module.bindings.values()
    yield from module.mentions
    for glob in module.globs:
        yield glob
        if source := tree.get(glob):
            offered = source.bindings.keys() - module.definitions - module.bindings.keys()
            yield from ((*glob, name) for name in offered & module.words)


def _owner(tree: Tree, route: Route, seen: tuple[Route, ...] = ()) -> Route:
    """The module that a route ends in. For an item of another crate, that which imports it."""
    length = max(length for length in range(len(route) + 1) if route[:length] in tree)
    owner, rest = route[:length], route[length:]
    if rest and route not in seen:
        module, seen = tree[owner], (*seen, route)
        if rest[0] in module.bindings:
            return _owner(tree, module.bindings[rest[0]] + rest[1:], seen)
        for glob in module.globs:
            if glob in tree and rest[0] in tree[glob].definitions | tree[glob].bindings.keys():
                return _owner(tree, glob + rest, seen)
    return owner


def crate_roots(workspace: Path) -> list[Path]:
    """The first file of every library, binary and test program of a Cargo workspace."""
    members = tomllib.loads((workspace / "Cargo.toml").read_text())["workspace"]["members"]
    places = ["src/lib.rs", "src/main.rs", "src/bin/*/main.rs", "tests/*/main.rs"]
    return sorted(
        root for it in members for place in places for root in (workspace / it).glob(place)
    )


_NOT_CODE = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | \b[bc]?r(\#*)".*?"\1 | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])'""",
    re.DOTALL | re.VERBOSE,
)
_MOD = re.compile(r"(#\[cfg\(test\)\]\s*)?(?:pub(?:\(\w+\))?\s+)?\bmod\s+(\w+)\s*([;{])")
_USE = re.compile(r"\buse\s+([^;<]+);")
_DEFINITION = re.compile(r"\b(?:fn|struct|enum|trait|type|const|static)\s+(?=(\w+))")


def read_crate(root: Path) -> Tree:
    """The modules of a crate, without its unit tests."""
    tree: Tree = {}

    def read(here: Route, code: str) -> None:
        children = set()
        while found := _MOD.search(code):
            is_test, name, opener = found.groups()
            end = found.end() if opener == ";" else _block_end(code, found.end())
            if not is_test:
                children.add(name)
                child = (*here, name)
                read(child, code_of(child) if opener == ";" else code[found.end() : end])
            code = code[: found.start()] + code[end:]
        tree[here] = _rust_module(here, code, children)

    def code_of(module: Route) -> str:
        folder = root.parent.joinpath(*module)
        file = folder / "mod.rs" if (folder / "mod.rs").exists() else folder.with_suffix(".rs")
        moved = re.search(rf'#\[path = "(.*)"\]\s*mod {"::".join(module)};', root.read_text())
        file = root.parent / moved[1] if moved else file
        return _NOT_CODE.sub(" ", (file if module else root).read_text())

    read((), code_of(()))
    return tree


def _block_end(code: str, start: int) -> int:
    depth = 1
    for brace in re.finditer("[{}]", code[start:]):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return start + brace.end()
    raise ValueError("a block is not closed")


def _rust_module(here: Route, code: str, children: set[str]) -> Module:
    body = _USE.sub("", code)
    module = Module(definitions=set(_DEFINITION.findall(body)), words=set(re.findall(r"\w+", body)))

    def absolute(path: Route) -> Route | None:
        if path[0] not in {"crate", "super", "self"} | children:
            return None
        route = here
        for name in path:
            route = {"crate": (), "super": route[:-1], "self": route}.get(name, (*route, name))
        return route

    for text in _USE.findall(code):
        for path, alias in _use_paths(text):
            if (route := absolute(path)) is None:
                continue
            if path[-1] == "*":
                module.globs.append(route[:-1])
            elif route:
                module.mentions.append(route)
                module.bindings[alias or route[-1]] = route
    for text in re.findall(r"\b(?:crate|super)(?:::\w+)+", body):
        module.mentions.extend(filter(None, [absolute(tuple(text.split("::")))]))
    return module


def _use_paths(text: str) -> Iterator[tuple[Route, str]]:
    """Flattens `a::{b, c as d}` to each path, with its alias if it has one."""
    prefixes: list[Route] = [()]
    for path, alias, brace in re.findall(
        r"([\w:*]+)(?:\s+as\s+(\w+))?(?:(?=[,}\s])|$)|([\w:]*{|})", text
    ):
        if brace == "}":
            prefixes.pop()
        elif brace:
            prefixes.append(prefixes[-1] + tuple(re.findall(r"\w+", brace)))
        else:
            yield prefixes[-1] + tuple(path.split("::")), alias


def read_package(folder: Path) -> Tree:
    """The modules of a Python package. An import in a function, or for types only, counts too."""
    tree: Tree = {(): Module()}
    for file in folder.rglob("*.py"):
        package = file.parent.relative_to(folder).parts
        module = tree[package if file.stem == "__init__" else (*package, file.stem)] = Module()
        for node in ast.walk(ast.parse(file.read_text())):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            start: Route = ()
            if isinstance(node, ast.ImportFrom):
                if node.level:
                    start = (folder.name, *package)[: len(package) + 2 - node.level]
                start += tuple(node.module.split(".")) if node.module else ()
            for alias in node.names:
                top, *route = *start, *alias.name.split(".")
                if top == folder.name and route:
                    module.mentions.append(tuple(route))
                    module.bindings[alias.asname or alias.name] = tuple(route)
    return tree
