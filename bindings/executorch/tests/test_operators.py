"""`laneops.executorch` on single operators, and on a small transformer of dynamic length."""

import laneops.executorch
import pytest
import torch
import torch.nn.functional as F
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, to_edge, to_edge_transform_and_lower
from executorch.runtime import Runtime
from models import Forward


def served():
    return {name: calls.served for name, calls in laneops.executorch.stats().items()}


def assert_identical(buffer, all_inputs):
    """Returns the kernels that laneops served."""
    results, before = [], served()
    for switch in (laneops.executorch.enable, laneops.executorch.disable):
        switch()
        method = Runtime.get().load_program(buffer).load_method("forward")
        outputs = [output.clone() for inputs in all_inputs for output in method.execute(inputs)]
        results.append(
            [
                (o.shape, o.dtype, o.contiguous().reshape(-1).view(torch.uint8).tolist())
                for o in outputs
            ]
        )
    assert results[0] == results[1]
    return {
        name.partition("::")[2] for name, calls in served().items() if calls > before.get(name, 0)
    }


def everything(x, index):
    row, mask = x[:, :1], x > 1
    comparisons = [
        compare(x, other)
        for compare in (torch.eq, torch.ne, torch.lt, torch.le, torch.gt, torch.ge)
        for other in (row, 2, 0.1, 2.5)
    ]
    masks = [
        x.logical_not(),
        x.logical_and(row),
        x.logical_or(row),
        ~mask,
        mask & (row < 3),
        mask | (row < 1),
    ]
    picks = [
        torch.where(mask, x, row),
        x.masked_fill(mask, 3),
        x.index_select(2, index),
        F.embedding(index, x[0]),
    ]
    joins = [
        torch.cat([x, row], 1),
        F.pad(x, (1, 2), value=5),
        x.roll((1, -2), (1, 2)),
        x.flip(0, 2),
    ]
    views = [
        row.expand(2, -1, 3, -1),
        x[:, 1:-1:2],
        x[:, -2],
        *x.split([1, 6], 2),
        row.squeeze(1),
        x[:, :, None],
    ]
    casts = [
        x.to(dtype) for dtype in (torch.bool, torch.int16, torch.half, torch.float32, torch.float64)
    ]
    return (
        *comparisons,
        *masks,
        *picks,
        *joins,
        *views,
        *casts,
        F.interpolate(x.float()[None], scale_factor=2),
    )


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.half, torch.float32], ids=str)
def test_every_operator_at_several_sizes(dtype):
    inputs = [
        ((torch.randint(40, (n, 5, 7)) / 10).to(dtype), torch.tensor([4, 0, 4])) for n in (3, 40, 2)
    ]
    program = torch.export.export(
        Forward(everything),
        inputs[0],
        dynamic_shapes=[({0: torch.export.Dim("n", min=2, max=40)}, None)],
    )
    edge = to_edge(program, compile_config=EdgeCompileConfig(_check_ir_validity=False))
    kernels = assert_identical(edge.to_executorch().buffer, inputs)
    wanted = """eq.Scalar ne.Tensor logical_or bitwise_and where index_select embedding cat
        constant_pad_nd flip expand_copy slice_copy select_copy split_with squeeze unsqueeze
        upsample _to_dim_order"""
    assert [
        name for name in wanted.split() if not any(kernel.startswith(name) for kernel in kernels)
    ] == []
    if dtype == torch.half:
        assert any(
            "round" in reason
            for reason in laneops.executorch.stats()["aten::eq.Scalar_out"].handed_over
        )


class Transformer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.project = torch.nn.Embedding(50, 32), torch.nn.Linear(32, 96)

    def forward(self, tokens):
        q, k, v = self.project(self.words(tokens)).unflatten(2, (12, 8)).transpose(1, 2).chunk(3, 1)
        places = torch.arange(tokens.shape[1])
        mask = (places <= places[:, None]) & (tokens != 0)[:, None, None]
        return F.scaled_dot_product_attention(q, k, v, attn_mask=mask)


def test_a_transformer_of_dynamic_length():
    inputs = [(torch.randint(50, (1, n)).index_fill(1, torch.tensor(0), 0),) for n in (64, 5, 37)]
    program = torch.export.export(
        Transformer().eval(), inputs[0], dynamic_shapes=[{1: torch.export.Dim("n", min=2, max=64)}]
    )
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    kernels = assert_identical(lowered.to_executorch().buffer, inputs)
    assert {
        "where.self_out",
        "eq.Scalar_out",
        "logical_not.out",
        "any.out",
        "embedding.out",
    } <= kernels


def test_an_error_is_the_stock_kernels():
    program = torch.export.export(Forward(F.embedding), (torch.tensor([1]), torch.rand(3, 2)))
    laneops.executorch.enable()
    method = (
        Runtime.get().load_program(to_edge(program).to_executorch().buffer).load_method("forward")
    )
    with pytest.raises(RuntimeError):
        method.execute((torch.tensor([3]), torch.rand(3, 2)))
    assert laneops.executorch.stats()["aten::embedding.out"].handed_over == {
        "arguments that laneops refuses": 1
    }
