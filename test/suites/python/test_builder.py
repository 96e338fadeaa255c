"""The builder: what it builds runs, and its errors point at Python."""

import inspect
import json
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loom_compiler import CompilerWarning, Error, Module
from loom_compiler._tools import native
from loom_compiler.builder import Builder, ops
from loom_compiler.builder._signatures import identifier, is_offered
from loom_compiler.builder.ops import (
    buffer,
    check,
    command,
    config,
    encoding,
    func,
    index,
    kernel,
    scalar,
    scf,
    vector,
    view,
)
from loomtest import tool


def line():
    return sys._getframe(1).f_lineno


def single(name="k", **parameters):
    """The body of a kernel with one invocation."""
    op = kernel.def_(name, parameters=parameters)
    with op.workload:
        kernel.launch_config([1, 1, 1], [1, 1, 1])
    return op.body


def formatted(source):
    """The tool reads the text, and prints it in its own way."""
    result = subprocess.run(
        [tool("loom-format")], input=str(source), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_control_flow_computes_what_python_does(device):
    with Builder() as source, single(n="index", out="buffer") as (n, out):
        words = buffer.view(out, 0, "view<6xi32>")
        zero, one = (scalar.constant(it, "i32") for it in (0, 1))

        total = scf.for_(0, n, 1, [zero, one], unroll_factor=2)
        with total as (i, added, doubled):
            scf.yield_([scalar.addi(added, index.cast(i, "i32")), scalar.muli(doubled, 2)])

        steps = scf.while_([total.results[1], zero])
        with steps.test as (left, count):
            scf.condition(scalar.cmpi("sgt", left, 3), [left, count])
        with steps.body as (left, count):
            scf.yield_([scalar.shrui(left, 1), scalar.addi(count, 1)])

        branch = scf.if_(index.cmp("ult", n, 4), ["i32"])
        for region, value in [(branch.then_body, 10), (branch.else_body, 20)]:
            with region:
                scf.yield_(scalar.constant(value, "i32"))

        switch = scf.switch(n, [3, 5], ["i32"])
        for position, body in enumerate(switch.bodies):
            with body:
                scf.yield_(scalar.constant(30 + position, "i32"))

        row = scf.lookup(n, [3], [one, zero], ["i32"])
        found = [*total.results, steps.results[1], *branch.results, *switch.results, *row]
        for position, value in enumerate(found):
            view.store(value, words, position)
        kernel.return_()

    loaded, out = Module(source).load(device=device), np.zeros(6, np.int32)
    for n in (3, 5, 6):
        loaded(n, out)
        picked = [10 if n < 4 else 20, {3: 30, 5: 31}.get(n, 32), n == 3]
        assert list(out) == [sum(range(n)), 2**n, n - 1, *picked]


def test_vectors_functions_configuration_and_checks():
    with Builder() as source:
        floor = config.decl("floor", "%value: i32", where="range(%value, 0, 9)")
        clamp = func.def_(
            "clamp", parameters=["vector<4xf32>"], returns=["vector<4xf32>"], inlining="inline"
        )
        with clamp as (x,):
            least = vector.splat(scalar.sitofp(config.get(floor, "i32"), "f32"), x.type)
            is_low = vector.cmpf("olt", x, least)
            assert is_low.type == "vector<4xi1>"
            func.return_(vector.mulf(vector.select(is_low, least, x), 2, flags=["nnan", "nsz"]))
        with single(data="buffer") as (data,):
            floats = buffer.view(data, 0, "view<4xf32>")
            [result] = func.call(clamp, vector.load(floats, 0, "vector<4xf32>"), ["vector<4xf32>"])
            vector.store(result, floats, 0)
            kernel.return_()
        with check.case("doubles"):
            data = check.generate_iota(4, 1, "tensor<4xf32>")
            kernel.launch("k", [], data)
            check.expect_close(data, check.generate_iota(8, 2, data.type), 1e-9, 0, "same")
            check.return_()

    module, data = Module(source), np.arange(4, dtype=np.float32)
    module.load("k", config={"floor": 2})(data)
    assert list(data) == [4, 4, 4, 6]
    assert module.check(config={"floor": 4})["sample_count"] == 1
    with pytest.raises(Error, match=r"test_builder.py:\d+:13: error") as raised:
        module.check(config={"floor": 5})
    assert "check.expect_close(data" in str(raised.value)


def test_a_command_program_with_a_library():
    with Builder() as library, single("copy", source="buffer", to="buffer") as (source, to):
        buffer.copy(source, 0, to, 0, 8)
        kernel.return_()
    with Builder() as program:
        copy = kernel.decl("copy", parameters={"source": "buffer", "to": "buffer"})
        buffers = {"weights": "buffer", "out": "buffer"}
        with command.program_def(
            "pick", workload={"layer": "index"}, parameters=buffers, public=True
        ) as given:
            layer, weights, out = given
            kernel.launch(copy, [], [command.parameter(weights, "w.{}", layer, "view<2xf32>"), out])
            command.return_()
    weights, out = {f"w.{i}": np.full(2, i, np.float32) for i in range(3)}, np.zeros(2, np.float32)
    Module(program, libraries=[library]).load("pick", parameters=weights)[2](out)
    assert_array_equal(out, 2)


def test_the_rest_of_the_hand_written_syntax():
    with Builder() as source:
        func.decl("outside", parameters=["buffer {access = read}"], returns=["f32"])
        with func.def_("f", parameters={"n": "index", "data": "buffer"}) as (n, data):
            [bounded] = index.assume(n, where=[f"range({n}, 1, 8)"])
            buffer.pack([16, 4], [16, 4], ["offset"] * 3)
            rows = buffer.view(data, 0, f"view<[{bounded}]x8xf32>")
            window = view.subview(rows, [0, 4], "view<1x4xf32, %?>")
            view.atomic_rmw("addf", 1e20, window, [0, 1], "relaxed", "device", flags="noftz")
            block = encoding.define("#ggml.q8_0", "encoding<schema>")
            encoding.matches({"element_format": "i8"}, block)
            buffer.constant(b"\x01\xff", align=4)
            func.return_()
    text = formatted(source)
    for expected in [
        "func.decl @outside(%0: buffer {access = read}) -> (f32)",
        "index.assume %n [range(%n, 1, 8)] : index",
        "buffer.pack [align(16) %2, align(4) %3] : offset",
        "%9, %10 = view.subview %8[0, 4] : view<[%1]x8xf32> -> view<1x4xf32, %10>",
        "rmw<addf, noftz> %11, %9[0, 1] {ordering = relaxed, scope = device} : f32,",
        "encoding.matches<element_format = i8>",
        'buffer.constant align(4) bytes("01ff")',
    ]:
        assert expected in text


def test_every_op_has_a_function_that_writes_its_syntax():
    """Nothing here has the right types, so the parser may refuse the meaning, but not the form."""
    examples = {
        "Value | int | Sequence[Value | int]": 0,
        "Sequence[int]": [0],
        "Sequence[str]": ["index"] * 2,
        "Parameters": ["index"],
        "int": 1,
        "float": 1.0,
        "bytes": b"1",
        "object": 1,
        "str | Op": "g",
        "str | Sequence[object]": [1],
        "str | Mapping[str, object]": {"key": 1},
    }
    named = {"type": "index", "declared": "index", "spec": "#a.b", "where": "pow2(%n)"}

    def example(parameter, value):
        if words := re.match(r"Literal\['(\w+)", parameter.annotation):
            return words[1]
        if parameter.annotation == "str" or parameter.name == "where":
            return named.get(parameter.name, "word")
        return value if "Operand" in parameter.annotation else examples[parameter.annotation]

    records = [it for it in json.loads(native().ops()) if is_offered(it)]
    texts = []
    for record in records:
        dialect, _, name = record["name"].partition(".")
        function = getattr(getattr(ops, identifier(dialect)), identifier(name))
        parameters = inspect.signature(function).parameters.values()
        with Builder() as source:
            outer = func.def_(f"f{len(texts)}", parameters={"n": "vector<4xf32>"})
            with outer as (value,):
                given = [example(it, value) for it in parameters if it.kind != it.KEYWORD_ONLY]
                if record["name"] == "scf.lookup":
                    given[2] = [value] * 4
                if not (is_top := record["is_symbol"] or dialect == "metadata"):
                    function(*given)
            if is_top:
                function(*given)
        assert record["name"] in str(source)
        texts.append(str(source))
    assert len(texts) > 400

    # The tool stops after 100 errors.
    for start in range(0, len(texts), 20):
        text = "".join(texts[start : start + 20])
        result = subprocess.run([tool("loom-format")], input=text, capture_output=True, text=True)
        assert "stopped after" not in result.stderr
        assert re.findall(r".*error: (?:expected|unknown op).*\n.*", result.stderr) == []


def test_an_error_points_at_the_line_that_built_the_op_and_at_its_callers():
    def add(x, y):
        return scalar.addf(x, y), line()

    with Builder() as source, single(x="f32", y="f16") as (x, y):
        (_, inner), outer = add(x, y), line()
        kernel.return_()
    module = pickle.loads(pickle.dumps(Module(source)))
    for attempt in (
        module.load,
        lambda: module.compile(target="cpu"),
        lambda: module.run("k", 1, 1),
    ):
        with pytest.raises(Error) as raised:
            attempt()
        first = raised.value.diagnostics[0]
        assert (first.file, first.line, first.column) == (__file__, inner, 16)
        shown = first.text.splitlines()
        assert shown[:3] == [
            f"{__file__}:{inner}:16: error: {first.message}",
            "        return scalar.addf(x, y), line()",
            "               ^~~~~~~~~~~~~~~~~",
        ]
        assert shown[3] == f"{__file__}:{outer}:29: note: called here"
        assert "scalar.addf %x, %y : f32" in shown[7]


def test_faults_and_warnings_point_there_too():
    with Builder() as source, single(holds="i1", data="buffer") as (holds, data):
        floats, viewed = buffer.view(data, 0, "view<1xf32>"), line()
        _, asserted = kernel.assert_(holds, message='no "luck"'), line()
        view.store(1, floats, 0)
        kernel.return_()
    loaded = Module(source).load()
    with pytest.warns(
        CompilerWarning, match=f"test_builder.py:{viewed}:26: warning: %data holds f64"
    ):
        loaded(True, np.zeros(1))
    with pytest.raises(Error, match=f'test_builder.py:{asserted}:23: error: .*no "luck"'):
        loaded(False, np.zeros(1, np.float32))


def test_what_python_can_tell_is_refused_at_once():
    with pytest.raises(RuntimeError, match="within `with Builder"):
        kernel.return_()
    with Builder(), single(x="f32") as (x,):
        with scf.if_(scalar.cmpf("olt", x, 0)):
            inside = scalar.negf(x)
        for error, message, attempt in [
            (ValueError, "`lhs` of `scalar.addf`: .* region", lambda: scalar.addf(inside, x)),
            (ValueError, "expected one of .*, not 'less'", lambda: scalar.cmpf("less", x, x)),
            (TypeError, "nothing gives 1 a type", lambda: scalar.addf(1, 2)),
            (TypeError, "a Value or a number, not str", lambda: scalar.addf(x, "%x")),
            (TypeError, "a type is a str", lambda: scalar.fptrunc(x, np.float16)),
            (TypeError, "use `scf.if_`", lambda: x and 1),
        ]:
            with pytest.raises(error, match=message):
                attempt()


def test_python_cannot_decide_a_comparison_or_take_a_values_number():
    with Builder(), func.def_("f", parameters={"x": "f32", "y": "f32"}) as (x, y):
        for compare in (lambda: x == 0, lambda: x != y, lambda: np.float32(1) == x):
            with pytest.raises(TypeError, match="has no value while the program is built"):
                compare()
        assert {x: 1, y: 2}[y] == 2
    with Builder(), pytest.raises(ValueError, match="cannot be named '9'"):
        func.def_("f", parameters={"9": "f32"})
