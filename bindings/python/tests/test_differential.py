"""Seeded comparisons with PyTorch and NumPy, on every backend."""

import random

import laneops
import numpy as np
import pytest
import torch

INTEGERS = [getattr(torch, f"{kind}{bits}") for kind in ("uint", "int") for bits in (8, 16, 32, 64)]
DTYPES = [torch.bool, *INTEGERS, torch.float16, torch.bfloat16, torch.float32, torch.float64]
pytestmark = pytest.mark.parametrize("dtype", DTYPES, ids=str)


@pytest.fixture(autouse=True, params=laneops.backends())
def backend(request):
    laneops.set_backend(request.param)
    random.seed(1)
    torch.manual_seed(1)
    yield
    laneops.set_backend(laneops.backends()[0])


def strided(values, dtype):
    """`values` in a random layout: permuted in memory, and sometimes with gaps."""
    order = random.sample(range(values.dim()), values.dim())
    sizes = [values.shape[dim] for dim in order]
    step = random.choice([1, 1, 2])
    memory = torch.zeros(*sizes, step, dtype=dtype)[..., 0]
    return memory.permute(np.argsort(order).tolist()).copy_(values)


def assert_same(actual, expected):
    assert type(actual) is torch.Tensor
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert torch.equal(actual.double(), expected.double())


def check(function, x, arguments, expected):
    """The allocating form, `out=`, and NumPy with reversed, read-only memory."""
    assert_same(function(x, *arguments), expected)
    out = strided(torch.zeros(expected.shape), expected.dtype)
    assert function(x, *arguments, out=out) is out
    assert_same(out, expected)
    if x.dtype != torch.bfloat16:
        array = np.flip(np.flip(x.numpy()).copy())
        array.flags.writeable = False
        result = function(array, *arguments)
        assert type(result) is np.ndarray
        np.testing.assert_array_equal(result, expected.numpy(), strict=True)


def test_shuffles(dtype):
    for r in (1, 2, 3, 4):
        n, c, h, w = (random.randint(1, most) for most in (2, 3, 4, 70))
        values = torch.randint(100, (n, c * r * r, h, w))
        crd = torch.pixel_shuffle(values, r)
        dcr = values.view(n, r, r, c, h, w).permute(0, 3, 4, 1, 5, 2).reshape(crd.shape)
        x = strided(values, dtype)
        check(laneops.pixel_shuffle, x, [r], crd.to(dtype))
        check(laneops.depth_to_space, x, [r], dcr.to(dtype))
        check(laneops.pixel_unshuffle, strided(crd, dtype), [r], x)
        check(laneops.space_to_depth, strided(crd, dtype), [r, "CRD"], x)
        dims = random.sample(range(-4, 0), 4)
        check(laneops.permute_copy, x, [dims], x.permute(dims))


def test_reductions(dtype):
    for dim in (None, 0, -1, (0, 2), [], [2, 1]):
        rare, keepdim = torch.rand(3, 5, 37) < 0.05, random.random() < 0.5
        check(laneops.any, strided(rare, dtype), [dim, keepdim], rare.any(dim, keepdim))
        check(laneops.all, strided(~rare, dtype), [dim, keepdim], (~rare).all(dim, keepdim))
        x = strided(torch.where(rare, torch.inf if dtype.is_floating_point else 1, 0), dtype)
        check(laneops.all_finite, x, [dim, keepdim], x.double().isfinite().all(dim, keepdim))


def test_repeats(dtype):
    values = torch.randint(100, (3, 4, 11))
    for dim in (None, 0, 1, -1):
        counts = torch.randint(5, (values.numel() if dim is None else values.shape[dim],))
        expected = values.repeat_interleave(counts, dim).to(dtype)
        for repeats in (counts, counts.int().numpy(), counts.tolist()):
            check(laneops.repeat_interleave, strided(values, dtype), [repeats, dim], expected)
        expected = values.repeat_interleave(3, dim).to(dtype)
        check(laneops.repeat_interleave, strided(values, dtype), [np.int64(3), dim], expected)
        for spelling in (laneops.repeat_indices, laneops.repeat_interleave):
            check(spelling, counts, [], torch.repeat_interleave(counts))


def test_makers(dtype):
    for value in (True, 7, 2.9, np.float32(0.5), np.int8(3)):
        expected = torch.full((2, 33), np.array(value).item(), dtype=dtype)
        assert_same(laneops.full((2, 33), value, dtype=dtype), expected)
    bits = laneops.randint(0, 2, 999, dtype=dtype, generator=laneops.Generator(5))
    same = laneops.randint(0, 2, [999], generator=laneops.Generator(5))
    assert_same(bits, torch.from_numpy(same).to(dtype))
    if dtype.is_floating_point:
        import torch.func._random as philox

        uniform = laneops.rand((9, 11), dtype=dtype, generator=laneops.Generator(42))
        assert_same(uniform, philox.uniform(philox.key(42), (9, 11), dtype=dtype))
        normal = laneops.randn(20_000, dtype=dtype, generator=laneops.Generator(1)).double()
        assert [normal.mean(), normal.std()] == pytest.approx([0, 1], abs=0.03)
