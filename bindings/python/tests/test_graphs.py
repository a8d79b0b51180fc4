"""Our functions inside PyTorch's compiled, exported and traced programs."""

import subprocess
import sys

import laneops
import laneops.torch
import pytest
import torch
from calls import CALLS
from torch.fx.experimental.proxy_tensor import make_fx


class Forward(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def export(function, x):
    dims = {0: torch.export.Dim.AUTO, 3: torch.export.Dim.AUTO}
    return torch.export.export(Forward(function), (x,), dynamic_shapes=[dims]).module()


def compiled(function, x):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")


TRACERS = {
    "compile": compiled,
    "export": export,
    "jit": lambda function, x: torch.jit.trace(lambda x: function(x), x),
    "make_fx": lambda function, x: make_fx(
        lambda x: function(x), tracing_mode="symbolic", _allow_non_fake_inputs=True
    )(x),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("name", CALLS)
def test_a_graph_computes_what_the_function_does(name, tracer):
    ours, theirs = CALLS[name]
    graph = TRACERS[tracer](ours, torch.randn(2, 8, 22, 36))
    other = torch.randn(3, 8, 22, 40)
    torch.testing.assert_close(graph(other), theirs(other), rtol=0, atol=0)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_opcheck(name, layout):
    class Collect(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            calls.extend([(operator, arguments)] * (operator.namespace == "laneops"))
            return operator(*arguments, **(keywords or {}))

    calls, x = [], torch.randn(2, 8, 22, 36).contiguous(memory_format=layout)
    with Collect():
        CALLS[name][0](x)
    [(operator, arguments)] = calls
    torch.library.opcheck(operator, arguments)


def test_out_is_written_in_a_graph():
    graph = make_fx(lambda x, out: laneops.flip(x, 0, out=out))(torch.zeros(3), torch.zeros(3))
    graph(torch.arange(3.0), out := torch.zeros(3))
    assert out.tolist() == [2, 1, 0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tracer", TRACERS)
def test_random_functions_refuse(tracer):
    def noisy(x):
        return x + laneops.rand(4, dtype=torch.float32)

    with pytest.raises(Exception, match="draw outside|laneops.*rand|rand.*laneops"):
        TRACERS[tracer](noisy, x := torch.zeros(2, 1, 1, 4))(x)


@pytest.mark.parametrize("imports", ["laneops, torch", "torch._dynamo, laneops"])
def test_compiling_needs_no_other_line(imports):
    program = f"""import {imports}
shuffle = lambda x: laneops.pixel_shuffle(x + 1, 2)
shuffle = torch.compile(shuffle, fullgraph=True, backend="aot_eager")
assert shuffle(torch.zeros(4, 1, 1)).tolist() == [[[1, 1], [1, 1]]]"""
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", program], check=True)
