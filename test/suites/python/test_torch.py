"""PyTorch's tensors on `cpu`, and kernels as its ops. It skips where PyTorch is not installed."""

import runpy

import pytest

from loom_compiler import CompilerWarning, Module
from loomtest import ROOT

torch = pytest.importorskip("torch")
from loom_compiler.torch import custom_op  # noqa: E402

AXPY = Module(ROOT / "docs/examples/axpy.loom")
LAYERS = Module(ROOT / "docs/examples/python/layers.loom")


@pytest.fixture(scope="module")
def axpy():
    kernel = AXPY.load(cache=False)
    return custom_op("loomtest::axpy", kernel, mutates=["y"], workload=lambda count, *_: count)


def test_a_kernel_works_in_tensors(device):
    x, y = torch.arange(8.0), torch.ones(8)
    axpy = AXPY.load(device=device)
    axpy[4](4, 2.0, x[4:], y[2:])
    assert y.tolist() == [1, 1, 9, 11, 13, 15, 1, 1]
    with pytest.warns(CompilerWarning, match="%x holds bf16"):
        axpy[4](4, 2.0, x.bfloat16(), y)
    with pytest.raises(ValueError, match="%x is not contiguous"):
        axpy[4](4, 2.0, x[::2], y)


def test_the_op_keeps_the_promises_of_its_schema(axpy):
    torch.library.opcheck(axpy, (8, 2.0, torch.arange(8.0), torch.ones(8)))


def test_the_op_takes_tensors_with_any_strides(axpy):
    x, y = torch.arange(8.0), torch.ones(8)
    torch.ops.loomtest.axpy(4, 2.0, x[::2], y[1::2])
    assert y.tolist() == [1, 1, 1, 5, 1, 9, 1, 13]


def test_a_tensor_that_is_passed_twice_is_one_buffer(axpy):
    x = torch.arange(8.0)
    axpy(4, 2.0, strided := x[::2], strided)
    assert x.tolist() == [0, 1, 6, 3, 12, 5, 18, 7]


def test_the_op_stays_in_a_compiled_graph(axpy):
    @torch.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    def function(x):
        y = x + 1
        axpy(x.numel(), 2.0, x, y)
        return y * 2

    for count in (5, 300):
        x = torch.arange(float(count))
        assert torch.equal(function(x), 6 * x + 2)


def test_a_program_takes_a_state_dict_and_is_an_op():
    weights = {"first": torch.arange(64.0), "shared": torch.full((64,), 2.0)}
    op = custom_op(
        "loomtest::layers", LAYERS.load("layers", parameters=weights)[3], mutates=["output"]
    )
    output = torch.empty(64)
    op(torch.ones(64), output)
    assert torch.equal(output, 8 * weights["first"])
    with pytest.raises(ValueError, match="one or more of the buffers"):
        custom_op("loomtest::wrong", AXPY.load(), mutates=["a"])


def test_the_example_of_the_manual(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    runpy.run_path("docs/examples/python/torch_op.py")
    assert capsys.readouterr().out == "tensor([1., 3., 5., 7., 9.])\n"
