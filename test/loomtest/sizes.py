"""Programs that are large in one way each. Most have a check, whose values follow from the size."""

import random

from . import scaling

ROW = "view<64xi32>"


def kernel(body: list[str], name: str = "k", arguments: str = "") -> str:
    """One workgroup of 64. The body has `%x`, which is `data[%lane]`, and defines `%y` for it."""
    lines = [
        f"kernel.def @{name}() {{",
        "%c1 = index.constant 1 : index",
        "%c64 = index.constant 64 : index",
        "kernel.launch.config workgroups(%c1, %c1, %c1) workgroup_size(%c64, %c1, %c1) : index",
        f"}} launch({arguments}%data: buffer) {{",
        "%c0 = index.constant 0 : index",
        "%c1 = index.constant 1 : index",
        "%start = index.constant 0 : offset",
        "%lane = kernel.workitem.id<x> : index",
        f"%row = buffer.view %data[%start] : buffer -> {ROW}",
        f"%x = view.load %row[%lane] : {ROW} -> i32",
        *body,
        f"view.store %y, %row[%lane] : i32, {ROW}",
        "kernel.return",
        "}",
    ]
    return "\n".join(lines) + "\n"


def check(offset: int, step: int, values: range = range(0)) -> str:
    """`@k` takes `values`, and turns `data[i] = i` into `offset + step * i`."""
    names, types = "".join(f"%v{it}, " for it in values), "i32, " * len(values)
    lines = [
        "check.case public @is_right {",
        *(f"%v{it} = check.literal value({it}) : i32" for it in values),
        "%data = check.generate.iota offset(0) step(1) : tensor<64xi32>",
        f"%want = check.generate.iota offset({offset}) step({step}) : tensor<64xi32>",
        f"kernel.launch @k({names}%data) : ({types}tensor<64xi32>)",
        "check.expect.equal actual(%data) expected(%want) : tensor<64xi32>",
        "check.return",
        "}",
    ]
    return "\n".join(lines) + "\n"


def summed(terms: list[str]) -> list[str]:
    """Defines `%y` as the sum."""
    sums = [terms[0], *(f"%sum{it}" for it in range(2, len(terms))), "%y"]
    return [
        f"{sums[it]} = scalar.addi {sums[it - 1]}, {terms[it]} : i32" for it in range(1, len(terms))
    ]


def module(lines: int, least_bytes: int) -> str:
    """Kernels like real ones, with a comment on each line to make up the size."""
    draw, text = random.Random(0), list[str]()
    while len(text) < lines:
        text += scaling.kernel(f"k{len(text)}", draw)
    width = least_bytes // len(text) + 1
    padded = "".join(f"{line} // ".ljust(width, "=") + "\n" for line in text)
    return padded + kernel(["%y = scalar.addi %x, %x : i32"]) + check(0, 2)


def model(files: int, kernels: int, launches: int) -> list[str]:
    """Files of kernels, and a last one whose program `@model` launches them in turn."""
    body = ["%step = scalar.constant {} : i32", "%y = scalar.addi %x, %step : i32"]
    texts = [
        "".join(
            kernel(body, f"k{it}").replace("{}", str(it)) for it in range(file, kernels, files - 1)
        )
        for file in range(files - 1)
    ]
    lines = [
        *(f"kernel.decl @k{it}() launch(%data: buffer)" for it in range(kernels)),
        "command.program.def public @model() launch(%data: buffer) {",
        *(f"kernel.launch @k{it % kernels}(%data) : (buffer)" for it in range(launches)),
        "command.return",
        "}",
    ]
    return [*texts, "\n".join(lines) + "\n"]


def unrolled(*trips: int) -> str:
    """Nested loops, unrolled in full, that add `x ^ i` for each innermost `i`."""
    body = [f"%trips{level} = index.constant {it} : index" for level, it in enumerate(trips)]
    carried = ["%x", *(f"%a{level}" for level in range(len(trips)))]
    results = ["%y", *(f"%r{level}" for level in range(len(trips)))]
    for level in range(len(trips)):
        body.append(
            f"{results[level]} = scf.for %i{level} = [%c0 to %trips{level} step %c1]"
            f"({carried[level + 1]} = {carried[level]} : i32) -> (i32) unroll {{"
        )
    body += [
        f"%trip = index.cast %i{len(trips) - 1} : index to i32",
        "%term = scalar.xori %x, %trip : i32",
        f"{results[-1]} = scalar.addi {carried[-1]}, %term : i32",
    ]
    for result in reversed(results[1:]):
        body += [f"scf.yield {result} : i32", "}"]
    return kernel(body)


def vector(elements: int) -> str:
    """Sums `x * i` over the lanes `i` of a vector."""
    ty = f"vector<{elements}xi32>"
    return kernel(
        [
            "%zero = scalar.constant 0 : i32",
            "%one = scalar.constant 1 : i32",
            f"%steps = vector.iota %zero step %one : {ty}",
            f"%all = vector.splat %x : {ty}",
            f"%products = vector.muli %all, %steps : {ty}",
            f"%y = vector.reduce<addi> %products, %zero : {ty}, i32",
        ]
    )


def loop_results(count: int) -> str:
    """In each of 3 trips, which only run time knows, result `i` grows by `x + i`."""
    each, types = range(count), ", ".join(["i32"] * count)
    return kernel(
        [
            "%trips = index.cast %v3 : i32 to index",
            *(f"%n{it} = scalar.constant {it} : i32" for it in each),
            ", ".join(f"%r{it}" for it in each)
            + " = scf.for %i = [%c0 to %trips step %c1]("
            + ", ".join(f"%a{it} = %n0 : i32" for it in each)
            + f") -> ({types}) {{",
            *(f"%t{it} = scalar.addi %x, %n{it} : i32" for it in each),
            *(f"%b{it} = scalar.addi %a{it}, %t{it} : i32" for it in each),
            "scf.yield " + ", ".join(f"%b{it}" for it in each) + f" : {types}",
            "}",
            *summed([f"%r{it}" for it in each]),
        ],
        arguments="%v3: i32, ",
    )


def arguments(count: int) -> str:
    """Adds all arguments but the last, which is the buffer, to `x`."""
    names = [f"%v{it}" for it in range(count - 1)]
    return kernel(summed(["%x", *names]), arguments="".join(f"{it}: i32, " for it in names))


def nested(depth: int) -> str:
    """Branches and loops in turn, inside the kernel's body. Each of them adds `x`."""
    body = ["%trips = index.cast %v1 : i32 to index"]
    results = ["%y", *(f"%r{level}" for level in range(depth))]
    for level in range(depth):
        if level % 2:
            body.append(
                f"{results[level]} = scf.for %i{level} = [%c0 to %trips step %c1]"
                f"(%a{level} = %x : i32) -> (i32) {{"
            )
        else:
            body += [
                f"%bound{level} = scalar.constant {64 + level} : i32",
                f"%holds{level} = scalar.cmpi ne, %x, %bound{level} : i32",
                f"{results[level]} = scf.if %holds{level} -> (i32) {{",
            ]
    body.append(f"{results[-1]} = scalar.addi %x, %x : i32")
    for level in reversed(range(depth)):
        other = f"%a{level}" if level % 2 else "%x"
        body += [f"%s{level} = scalar.addi %r{level}, {other} : i32", f"scf.yield %s{level} : i32"]
        body += ["}"] if level % 2 else ["} else {", "scf.yield %x : i32", "}"]
    return kernel(body, arguments="%v1: i32, ")


def exits(count: int) -> str:
    """One early exit after another."""
    body = []
    for it in range(count):
        body += [
            f"%key{it} = scalar.constant {it} : i32",
            f"%leaves{it} = scalar.cmpi eq, %x, %key{it} : i32",
            f"kernel.exit %leaves{it} : i1",
        ]
    return kernel([*body, "%y = scalar.addi %x, %x : i32"])


def nested_calls(functions: int, depth: int) -> str:
    """Each function calls the next from inside `depth` loops."""
    lines = []
    for it in range(functions):
        lines += [
            f"func.def @f{it}(%n: index, %row: {ROW}) {{",
            "%zero = index.constant 0 : index",
            *["scf.for %i = [%zero to %n step %n] {"] * depth,
            *[f"func.call @f{it + 1}(%n, %row) : (index, {ROW})"] * (it + 1 < functions),
            *["}"] * depth,
            "func.return",
            "}",
        ]
    body = ["%n = index.cast %x : i32 to index", f"func.call @f0(%n, %row) : (index, {ROW})"]
    return "\n".join(lines) + "\n" + kernel([*body, "%y = scalar.addi %x, %x : i32"])


def jumps(count: int) -> str:
    """Each block jumps to the next."""
    blocks = [f"cfg.br ^block{it}\n^block{it}:" for it in range(count - 1)]
    return kernel([*blocks, "%y = scalar.addi %x, %x : i32"])


def templates(depth: int, width: int = 1) -> str:
    """Each provider applies the next family `width` times, and the last one adds 1."""
    lines = []
    for level in range(depth):
        steps = [
            f"%x{it + 1} = template.apply<@f{level + 1}>(%x{it}) : (i32) -> (i32)"
            for it in range(width)
        ]
        last = ["%one = scalar.constant 1 : i32", f"%x{width} = scalar.addi %x0, %one : i32"]
        lines += [
            f"template.decl @f{level}(%x: i32) -> (i32)",
            f"template.def<@f{level}> @p{level}(%x0: i32) -> (i32) {{",
            *(steps if level + 1 < depth else last),
            f"template.return %x{width} : i32",
            "}",
        ]
    return "\n".join(lines) + "\n" + kernel(["%y = template.apply<@f0>(%x) : (i32) -> (i32)"])


def far_end(size: int, fill: int) -> str:
    """A check whose tensor has `size` bytes. One view covers it, and the kernel uses its end."""
    count, last = size // 4, size // 4 - 64
    whole = f"view<{count}xi32>"
    text = kernel(
        [
            f"%whole = buffer.view %large[%start] : buffer -> {whole}",
            f"%last = index.constant {last} : index",
            "%far = index.add %last, %lane : index",
            f"%y = view.load %whole[%far] : {whole} -> i32",
            f"view.store %x, %whole[%far] : i32, {whole}",
        ],
        arguments="%large: buffer, ",
    )
    return f"""{text}check.case public @is_right {{
%large = check.generate.fill value({fill}) : tensor<{count}xi32>
%data = check.generate.iota offset(0) step(1) : tensor<64xi32>
%want = check.generate.iota offset(0) step(1) : tensor<64xi32>
%filled = check.generate.fill value({fill}) : tensor<64xi32>
%end = check.tensor.view %large offset({4 * last}) : tensor<{count}xi32> -> tensor<64xi32>
kernel.launch @k(%large, %data) : (tensor<{count}xi32>, tensor<64xi32>)
check.expect.equal actual(%end) expected(%want) : tensor<64xi32>
check.expect.equal actual(%data) expected(%filled) : tensor<64xi32>
check.return
}}
"""
