"""Tensors that are not plain memory get the right value or a clear exception."""

import os
import subprocess
import sys

import jax.numpy as jnp
import laneops
import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.testing._internal.two_tensor import TwoTensor


def in_a_process(program, **environment):
    """What it prints. A crash would end the whole test run."""
    environment = {**os.environ, **environment}
    return subprocess.check_output(
        [sys.executable, "-c", program], text=True, env=environment
    ).split()


def freed():
    x = torch.ones(8)
    x.untyped_storage().resize_(0)
    return x


def test_a_fake_tensor_gives_a_fake_result():
    with FakeTensorMode():
        x = torch.ones(5, 3)
        result = laneops.any(x[1:], 1)
    assert (type(result), result.shape, result.dtype) == (type(x), (4,), torch.bool)


def test_a_wrapper_is_looked_into():
    result = laneops.any(TwoTensor(torch.zeros(4), torch.ones(4))[1:])
    assert (result.a.item(), result.b.item()) == (False, True)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch._efficientzerotensor(8)[1:],
        freed,
        lambda: torch._to_functional_tensor(torch.ones(8)),
        lambda: torch.ones(2, 2).to_mkldnn(),
        lambda: np.ma.array([0, 1], mask=[0, 1]),
    ],
)
def test_what_has_no_plain_memory_is_refused(make):
    with pytest.raises(ValueError, match=r"x: (cannot be read|has masked)"):
        laneops.any(make())
    with pytest.raises(ValueError, match=r"out: (cannot be read|has masked)"):
        laneops.full(8, 1, out=make())


def test_a_batched_tensor_is_refused():
    with pytest.raises(ValueError, match="no storage"):
        torch.vmap(laneops.any)(torch.ones(3, 4))


def test_an_array_with_nothing_masked_is_read():
    assert laneops.any(np.ma.array([0, 1], mask=[0, 0]))


@pytest.mark.parametrize("shape", [(), (4,)])
def test_an_immutable_array_is_not_written(shape):
    out = jnp.zeros(shape)
    with pytest.raises(ValueError, match="out: is read-only"):
        laneops.full(shape, 1.0, out=out)
    assert not out.any()
    assert type(laneops.logical_not(out)) is type(out)


@pytest.mark.parametrize("kind", [torch.Tensor, type("Subclass", (torch.Tensor,), {})])
def test_autograd_learns_of_a_write(kind):
    weight, x = torch.ones(3, requires_grad=True), torch.ones(3).as_subclass(kind)
    loss = (weight * x).sum()
    laneops.full(3, 2.0, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_the_host_sets_the_threads_until_the_user_does():
    used = "print(laneops.num_threads(), laneops.explain(laneops.full, 1 << 23, 1.0).threads);"
    program = f"import laneops; {used}"
    assert in_a_process(program, OMP_NUM_THREADS="1") == ["1", "1"]
    program = f"import laneops, torch; torch.set_num_threads(1); {used}"
    program += f"laneops.set_num_threads(2); {used}"
    assert in_a_process(program) == ["1", "1", "2", "2"]
