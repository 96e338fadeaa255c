"""`Module.load`, on `cpu`, the emulator and the timing model."""

import json
import multiprocessing
import os
import signal
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Thread
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loom_compiler import CompilerWarning, Error, Loaded, Module
from loomtest import ROOT, tool
from loomtest.dlpack import CUDA, Floats, Wrapped
from loomtest.tools import execute

EXAMPLES = ROOT / "docs/examples"
AXPY = Module(EXAMPLES / "axpy.loom")
LAYERS = Module(EXAMPLES / "python/layers.loom")


def kernel_of(parameters, body, others=""):
    """One invocation."""
    return Module(f"""
        kernel.def @k() {{
          %c1 = index.constant 1 : index
          kernel.launch.config workgroups(%c1, %c1, %c1) workgroup_size(%c1, %c1, %c1) : index
        }} launch({parameters}) {{
          %start = index.constant 0 : offset
          {body}
          kernel.return
        }}
        {others}""")


#: It sets the first word, and waits for the second.
HANDSHAKE = kernel_of(
    "%data: buffer",
    """%words = buffer.view %data[%start] : buffer -> view<3xi32>
    %one = scalar.constant 1 : i32
    %none = scalar.constant 0 : i32
    %most = scalar.constant 2000000000 : i32
    view.store<volatile> %one, %words[0] : i32, view<3xi32>
    %last = scf.while(%left = %most : i32) -> (i32) {
      %reply = view.load<volatile> %words[1] : view<3xi32> -> i32
      %waits = scalar.cmpi eq, %reply, %none : i32
      %may = scalar.cmpi ne, %left, %none : i32
      %goes = scalar.andi %waits, %may : i1
      scf.condition %goes, %left : i1, i32
    } do(%was: i32) {
      %less = scalar.subi %was, %one : i32
      scf.yield %less : i32
    }
    view.store %last, %words[2] : i32, view<3xi32>""",
)


def whole_numbers(random, *shape):
    """Floats on which every operation here is exact."""
    return random.integers(-9, 9, shape).astype(np.float32)


def aligned(count, remainder):
    """Floats whose address leaves this remainder by 256."""
    room = np.zeros(count * 4 + 256, np.uint8)
    return room[(remainder - room.ctypes.data) % 256 :][: count * 4].view(np.float32)


@pytest.mark.parametrize("wrap", [lambda it: it, Wrapped], ids=["numpy", "dlpack"])
def test_a_kernel_is_called_again_and_again(device, wrap, random):
    axpy = AXPY.load(device=device)
    for count in (1, 300, 1000):
        x, y = whole_numbers(random, 2, count + 1)
        x.flags.writeable = False
        expected = np.append(np.float32(-2.5) * x[:-1] + y[:-1], y[-1])
        axpy[count](np.int32(count), -2.5, wrap(x), wrap(y))
        assert_array_equal(y, expected)


def test_it_has_what_the_protocol_says():
    axpy = AXPY.load("axpy")
    assert all(hasattr(axpy, it) for it in vars(Loaded) if not it.startswith("_"))
    assert axpy.arguments == (("count", "index"), ("a", "f32"), ("x", "buffer"), ("y", "buffer"))
    assert (axpy.device, repr(axpy[4])) == ("cpu", "<Loaded @axpy[4] on cpu>")


@pytest.mark.parametrize("wrap", [lambda it: it, Wrapped], ids=["numpy", "dlpack"])
def test_a_call_works_in_the_array_itself_and_releases_the_gil(wrap):
    """The kernel and this thread wait for each other, which a copy or a held GIL would prevent."""
    handshake = HANDSHAKE.load()
    words = np.zeros(3, np.int32)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(handshake, wrap(words))
        while not words[0] and not call.done():
            time.sleep(0.001)
        words[1] = 1
        call.result()
    assert words[2] > 0


def test_scalars_have_their_own_types(device):
    types = ["i8", "i32", "i64", "f16", "f64"]
    stores = [
        f"""%at{i} = index.constant {8 * i} : offset
        %view{i} = buffer.view %out[%at{i}] : buffer -> view<1x{ty}>
        view.store %p{i}, %view{i}[0] : {ty}, view<1x{ty}>"""
        for i, ty in enumerate(types)
    ]
    parameters = ", ".join(f"%p{i}: {ty}" for i, ty in enumerate(types))
    kernel = kernel_of(f"{parameters}, %out: buffer", "\n".join(stores)).load(device=device)
    out = np.zeros(5, np.uint64)
    kernel(np.True_, -2, 2**64 - 3, np.float32(1.5), 2, out)
    assert list(out) == [1, 2**32 - 2, 2**64 - 3, 0x3E00, 0x4000 << 48]
    with pytest.raises(ValueError, match="%p0 is 256, which is no i8"):
        kernel(256, 0, 0, 0, 0, out)


def test_arrays_that_overlap_are_one_memory(device):
    copy = kernel_of(
        "%a: buffer, %b: buffer",
        """%first = buffer.view %a[%start] : buffer -> view<2xf32>
        %second = buffer.view %b[%start] : buffer -> view<2xf32>
        %seven = scalar.constant 7.0 : f32
        view.store %seven, %first[1] : f32, view<2xf32>
        %seen = view.load %second[0] : view<2xf32> -> f32
        view.store %seen, %second[1] : f32, view<2xf32>""",
    ).load(device=device)
    data = np.zeros(4, np.float32)
    copy(data[:2], data[1:3])
    assert list(data) == [0, 7, 7, 0]


def test_an_array_that_breaks_a_promise_of_alignment_is_copied():
    double = kernel_of(
        "%data: buffer",
        """%promised = buffer.assume.alignment %data {minimum_alignment = 64} : buffer
        %floats = buffer.view %promised[%start] : buffer -> view<16xf32>
        %all = vector.load %floats[0] : view<16xf32> -> vector<16xf32>
        %twice = vector.addf %all, %all : vector<16xf32>
        vector.store %twice, %floats[0] : vector<16xf32>, view<16xf32>""",
    ).load()
    for remainder in (0, 4, 16):
        data = aligned(16, remainder)
        data[:] = range(16)
        double(data)
        assert_array_equal(data, 2 * np.arange(16))
    data.flags.writeable = False
    with pytest.raises(ValueError, match="wrote to %data, which is read-only"):
        double(data)


def test_a_promise_of_alignment_is_followed_through_a_result():
    source = """func.def @same(%given: buffer) -> (buffer) {
      func.return %given : buffer
    }"""
    body = """%back = func.call @same(%data) : (buffer) -> (buffer)
        %promised = buffer.assume.alignment %back {minimum_alignment = 64} : buffer
        %floats = buffer.view %promised[%start] : buffer -> view<16xf32>
        %ones = vector.constant 1.0 : vector<16xf32>
        vector.store %ones, %floats[0] : vector<16xf32>, view<16xf32>"""
    data = aligned(16, 4)
    kernel_of("%data: buffer", body, source).load()(data)
    assert_array_equal(data, 1)


@pytest.mark.parametrize("wrap", [lambda it: it, Wrapped], ids=["numpy", "dlpack"])
def test_nothing_writes_to_a_read_only_array(wrap, tmp_path):
    axpy, x = AXPY.load()[4], np.ones(4, np.float32)
    x.tofile(tmp_path / "ones")
    for y in (np.memmap(tmp_path / "ones", np.float32, "r"), np.frombuffer(bytes(x), np.float32)):
        with pytest.raises(ValueError, match="wrote to %y, which is read-only"):
            axpy(4, 1, x, wrap(y))
        assert_array_equal(y, 1)
        axpy(4, 0, x, wrap(y))


def test_a_read_only_array_that_is_only_read_is_not_copied():
    """A copy would end with the array, and the kernel reads on."""
    body = """%words = buffer.view %data[%start] : buffer -> view<2xi32>
        %results = buffer.view %out[%start] : buffer -> view<1xi32>
        %next = view.load %words[1] : view<2xi32> -> i32
        view.store %next, %results[0] : i32, view<1xi32>"""
    data, out = np.frombuffer(np.int32([5, 6]).tobytes(), np.int32), np.zeros(1, np.int32)
    kernel_of("%data: buffer, %out: buffer", body).load()(data[:1], out)
    assert out[0] == 6


def test_an_array_that_is_too_short_is_refused(device):
    axpy, x, y = AXPY.load(device=device)[8], np.ones(8, np.float32), np.ones(8, np.float32)
    for found, short in [("has 28 bytes", y[:7]), ("has 0 bytes", y[:0]), ("is None", None)]:
        message = rf"%y {found}, but `@axpy` needs 32 bytes for a view<\[%count\]xf32>"
        with pytest.raises(ValueError, match=message):
            axpy(8, 1, x, short)
    assert_array_equal(y, 1)
    AXPY.load(device=device, check_sizes=False)[8](300, 1, *np.ones((2, 256), np.float32))


def test_a_size_follows_from_arguments_constants_and_configuration():
    body = """%is_null = buffer.compare.null %optional : buffer
        %own = buffer.assume.noalias %data : buffer
        %given = index.cast %n : i32 to index
        %rows = index.assume %given [range(%given, 0, 9)] : index
        %width = config.get @width : index
        %all = index.mul %rows, %width : index
        %skipped = index.constant 10 : offset
        %matrix = buffer.view %own[%skipped] : buffer -> view<[%all]x3xi16>
        %bounded = buffer.view %own[%start] : buffer -> view<1073741824xi8>
        %bias = buffer.view %optional[%start] : buffer -> view<[%rows]xi8>"""
    parameters = "%data: buffer, %n: i32, %optional: buffer"
    module = kernel_of(parameters, body, "config.def @width = 5 : index")
    for config, needed in [({}, 10 + 2 * 5 * 6), ({"width": 7}, 10 + 2 * 7 * 6)]:
        kernel, data = module.load(config=config), np.zeros(needed, np.int8)
        kernel(data, 2, None)
        kernel(data[:0], 0, None)
        with pytest.raises(ValueError, match=f"needs {needed} bytes"):
            kernel(data[:-1], 2, None)


def test_a_producer_is_told_not_to_copy():
    def export(max_version=None, copy=None):
        if copy is False:
            raise BufferError("it would need a copy")
        return y.copy().__dlpack__()

    y = np.ones(4, np.float32)
    copying = SimpleNamespace(__dlpack__=export, __dlpack_device__=y.__dlpack_device__)
    with pytest.raises(BufferError, match="need a copy"):
        AXPY.load()[4](4, 1, y, copying)


def test_a_tensor_that_describes_no_memory_is_refused():
    axpy, y, host = AXPY.load()[4], np.ones(4, np.float32), (1, 0)
    address = y.ctypes.data
    for fields in [(0, 4), (address, -4), (address, 1 << 62), (address, 4, (1 << 64) - 4)]:
        with pytest.raises(ValueError, match="%x gives a DLPack tensor that describes no memory"):
            axpy(4, 1, Floats(host, *fields), y)


def test_wrong_calls_are_refused_and_change_nothing():
    axpy, x, y = AXPY.load(), np.ones(4, np.float32), np.ones(4, np.float32)
    for error, message, call in [
        (TypeError, r"takes \[index\] in brackets, and has 0", lambda: axpy(4, 1, x, y)),
        (TypeError, "and has 2 values", lambda: axpy[4, 4]),
        (TypeError, "must be an integer, as index, and not float", lambda: axpy[4.0]),
        (ValueError, "out of range for index", lambda: axpy[10**40]),
        (TypeError, r"%y: buffer\), and has 3", lambda: axpy[4](4, 1, x)),
        (TypeError, "%a must be a number", lambda: axpy[4](4, "1", x, y)),
        (TypeError, "%x must be an array .* not list", lambda: axpy[4](4, 1, [1.0], y)),
        (TypeError, "%x holds >f4", lambda: axpy[4](4, 1, x.astype(">f4"), y)),
        (TypeError, "%x holds object", lambda: axpy[4](4, 1, x.astype(object), y)),
        (TypeError, "no streams", lambda: axpy[4](4, 1, x, y, stream=0)),
        (ValueError, "%x is not contiguous", lambda: axpy[2](2, 1, x[::2], y)),
        (ValueError, "%x is not contiguous", lambda: axpy[4](4, 1, Wrapped(x.reshape(2, 2).T), y)),
        (ValueError, "%x is on a `cuda` device", lambda: axpy[4](4, 1, Floats((CUDA, 0), 8, 4), y)),
        (Error, r"range\(%count = 0, 1, 16777216\) does not hold", lambda: axpy[4](0, 1, x, y)),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert_array_equal(y, 1)


def test_wrong_loads_are_refused():
    for message, options in [
        ("no `@other` to run among @axpy", {"root": "other"}),
        ("'tpu' for `device`: the devices are cpu", {"device": "tpu"}),
        ("is for command programs", {"parameters": {}}),
        ("takes no sanitizer", {"device": "model", "sanitizer": "all"}),
    ]:
        with pytest.raises(Error, match=message):
            AXPY.load(**options)
    with pytest.raises(Error, match=r"'tpu' for `device`: [^\n]*\Z"):
        AXPY.check(device="tpu")
    AXPY.load(threads=10**12)
    with pytest.raises(Error) as raised:
        Module("func.def @f() {\n  func.retrun\n}").load()
    assert str(raised.value).startswith("source-0.loom:2:3: error")


def test_other_floats_get_one_warning_at_the_callers_line():
    axpy, y = AXPY.load(), np.zeros(4, np.float32)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for x in (np.zeros(4), np.zeros(4), np.zeros(8, ml_dtypes.bfloat16), y.view(np.uint8)):
            axpy[4](4, 1, x, y)
    assert [(it.category, it.filename) for it in caught] == [(CompilerWarning, __file__)] * 2
    assert "%x holds f64" in str(caught[0].message) and "holds bf16" in str(caught[1].message)


def test_an_assertion_gives_its_line_and_the_kernel_stays_usable(device):
    kernel = kernel_of("%holds: i1", 'kernel.assert %holds "it is false" : i1').load(device=device)
    with pytest.raises(Error, match="it is false") as raised:
        kernel(False)
    assert raised.value.diagnostics[0].line == 7
    kernel(True)


def test_a_sanitizer_keeps_a_stray_access_from_the_process(device):
    axpy = AXPY.load(device=device, sanitizer="access")
    x, y = np.ones(4, np.float32), np.ones(4, np.float32)
    with pytest.raises(Error, match="lies outside the allocation of %y"):
        axpy[4](4, 2.0, x, y[:3])
    axpy[4](4, 2.0, x, y)
    assert_array_equal(y, 3)


def test_a_second_process_takes_the_code_from_the_cache(tmp_path):
    source = (EXAMPLES / "axpy.loom").read_text() + f"// {tmp_path}"
    Module(source).load(cache=False)
    assert not (tmp_path / "cache").exists()
    script = "import sys; sys.path[0] = sys.argv[1]; import loom_compiler as it"
    command = sys.executable, "-c", f"{script}; it.Module(sys.argv[2]).load()", ROOT / "python"

    # Both are fresh, since a key covers any libLLVM that other tests have loaded into this process.
    def entries_after_loading():
        execute(*command, source)
        return [it.stat().st_ino for it in (tmp_path / "cache").rglob("*.artifact")]

    [written] = entries_after_loading()
    assert entries_after_loading() == [written]


def test_cxx_loads_by_its_own_name():
    groups = ("workgroup_count", "workgroup_size")
    extents = {f"scale.2.{group}.{axis}": 1 for group in groups for axis in "xyz"}
    scale, x = Module(EXAMPLES / "cxx/scale.cu").load("scale<2>", config=extents), np.ones(3, "f4")
    scale(x, 3, 1)
    assert list(x) == [4, 4, 1]


def test_threads_share_a_kernel_that_an_ended_thread_loaded(device):
    with ThreadPoolExecutor() as pool:
        axpy = pool.submit(AXPY.load, device=device).result()
    x, sums = np.ones(300, np.float32), np.zeros((4, 300), np.float32)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda it: axpy[300](300, it, x, sums[it % 4]), range(40)))
    assert list(sums[:, -1]) == [180, 190, 200, 210]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_compiles_and_spares_its_parents_emulator():
    x, y = np.ones(4, np.float32), np.zeros(4, np.float32)
    kernels = [AXPY.load(cache=False), AXPY.load(device="emulator")]

    def child():
        kernels[0][4](4, 1, x, y)
        Module((EXAMPLES / "axpy.loom").read_text() + "// new").load(cache=False)[4](4, 1, x, y)
        assert_array_equal(y, 2)
        with pytest.raises(Error, match="before this process was forked"):
            kernels[1][4](4, 1, x, y)
        kernels.clear()

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0
    kernels[1][4](4, 5, x, y)
    assert_array_equal(y, 5)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_during_a_call_does_not_wait_for_it():
    handshake, words = HANDSHAKE.load(), np.zeros(3, np.int32)

    def child():
        with pytest.raises(Error, match="in a call before this process was forked"):
            handshake(np.ones(3, np.int32))
        HANDSHAKE.load()(np.ones(3, np.int32))

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    call = Thread(target=handshake, args=[words])
    call.start()
    while not words[0] and call.is_alive():
        time.sleep(0.001)
    process.start()
    words[1] = 1
    call.join()
    process.join(60)
    assert process.exitcode == 0


def test_ctrl_c_still_reaches_python_after_a_link():
    AXPY.load(device="emulator", target="gfx1100", cache=False)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(10)
    signal.signal(signal.SIGINT, previous)


def save(path, tensors):
    header = {
        key: {"dtype": "F32", "shape": [64], "data_offsets": [256 * i, 256 * i + 256]}
        for i, key in enumerate(tensors)
    }
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + b"".join(tensors.values()))
    return path


@pytest.mark.parametrize("form", ["dict", "file", "folder"])
def test_a_program_loads_its_parameters_once(device, form, random, tmp_path):
    first, shared, x, y = whole_numbers(random, 4, 64)
    weights = {"first": first.copy(), "shared": shared.copy()}
    file = save(tmp_path / "model.safetensors", weights)
    forms = {
        "dict": {"first": Wrapped(weights["first"]), "shared": shared.repeat(2)[::2]},
        "file": file,
        "folder": tmp_path,
    }
    layers = LAYERS.load("layers", device=device, parameters=forms[form])
    assert layers[2].arguments == (("input", "buffer"), ("output", "buffer"))
    # Whatever happens to them now.
    weights["first"][:] = 0
    file.write_bytes(b"")
    for depth in (2, 3, 2):
        layers[depth](x, y)
        assert_array_equal(y, x * first * shared**depth)


def test_a_program_with_no_parameters_takes_all_its_buffers(random):
    weights, (x, y) = whole_numbers(random, 2, 64), whole_numbers(random, 2, 64)
    LAYERS.load("layers")[1](weights, x, y)
    assert_array_equal(y, x * weights[0] * weights[1])
    with pytest.raises(Error, match="uses 512 bytes of %weights, which has 256"):
        LAYERS.load("layers")[1](weights[0], x, y)
    with pytest.raises(TypeError, match="%input of a command program cannot be None"):
        LAYERS.load("layers")[1](weights, None, y)


def test_wrong_parameters_are_refused():
    right = np.ones(64, np.float32)
    for message, weights in [
        ("no tensor is given for the parameter `first`.*firts", {"firts": right}),
        (r"`first` is I32\[64\] in memory, but .* view<64xf32>", {"first": right.view(np.int32)}),
        ("`first` has 512 bytes in memory", {"first": np.ones(64)}),
    ]:
        with pytest.raises(Error, match=message):
            LAYERS.load("layers", parameters=weights | {"shared": right})[1]


def test_each_launch_has_a_time():
    twos, y = np.full(64, 2, np.float32), np.zeros(64, np.float32)
    layers = LAYERS.load("layers", parameters={"first": twos, "shared": twos})[2]
    start = time.perf_counter()
    times = layers.time(twos, y)
    assert 0 < sum(it.seconds for it in times) < time.perf_counter() - start
    assert [(it.kernel, it.workgroups, it.estimate) for it in times] == [
        ("multiply", (1, 1, 1), None)
    ] * 3
    assert_array_equal(y, 16)


def test_the_model_gives_the_estimate_that_the_tool_does():
    count = 65536
    x, y = np.ones((2, count), np.float32)
    [found] = AXPY.load(device="model")[count].time(count, 3.0, x, y)
    assert_array_equal(y, 4)
    flags = ["--device=model", "--output-format=jsonl"]
    rows = map(
        json.loads, execute(tool("loom-benchmark"), EXAMPLES / "axpy.loom", *flags).splitlines()
    )
    [result] = [it["benchmark_result"] for it in rows if it["row"] == "benchmark"]
    assert found.seconds * 1e9 == pytest.approx(result["estimate"]["estimated_ns"])
    assert found.workgroups == (256, 1, 1) and found.estimate["lines"]


def test_a_kernel_prints_in_order_with_python(device, capfd, monkeypatch):
    kernel = kernel_of("%n: i32", r'kernel.print "kernel %d\n"(%n) : i32').load(device=device)
    with open(1, "w", closefd=False) as buffered, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", buffered)
        for n in (1, 2):
            print("python", n)
            kernel(n)
    assert capfd.readouterr().out == "python 1\nkernel 1\npython 2\nkernel 2\n"


def test_each_call_finds_transient_memory_unwritten():
    source = (EXAMPLES / "python/layers.loom").read_text()
    early = source.replace("(%first, %input, %hidden)", "(%first, %hidden, %hidden)")
    layers = Module(early).load("layers", sanitizer="transient")[1]
    for _ in range(2):
        with pytest.raises(Error, match="%hidden"):
            layers(np.ones(128, np.float32), *np.ones((2, 64), np.float32))
