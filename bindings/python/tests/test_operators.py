"""Casts, masks, joins, pooling and sampling against PyTorch, and the package's own texts."""

import copy
import doctest
import pickle
import runpy
from pathlib import Path

import laneops
import laneops.torch
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from calls import CALLS


@pytest.fixture(params=laneops.backends())
def backend(request):
    laneops.set_backend(request.param)
    yield
    laneops.set_backend(laneops.backends()[0])


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_an_operator_gives_what_pytorch_does(name, layout, backend):
    ours, theirs = CALLS[name]
    x = (torch.randn(2, 8, 22, 36, generator=torch.manual_seed(0)) * 3).round(decimals=1)
    x = x.contiguous(memory_format=layout)
    torch.testing.assert_close(ours(x), theirs(x), rtol=0, atol=0)


def test_every_operator_has_a_call():
    drawn = {"rand", "randn", "randint", "exponential", "multinomial"}
    assert {name for name, _ in laneops._laneops._operators()} == {*CALLS, *drawn}


@pytest.mark.parametrize(
    "source",
    [torch.uint8, torch.int32, torch.int64, torch.half, torch.bfloat16, torch.float32, torch.bool],
)
@pytest.mark.parametrize(
    "target", [torch.bool, torch.int16, torch.half, torch.bfloat16, torch.float32, torch.float64]
)
def test_casts(source, target, backend):
    x = (torch.rand(70, 33) * 120).to(source).T
    assert torch.equal(laneops.copy(x, dtype=target), x.to(target))


def test_a_letterbox_is_written_in_place():
    image, canvas = np.full((2, 5, 3), 255, np.uint8), torch.zeros(3, 6, 5)
    laneops.image_to_tensor(image, out=canvas[:, 2:4])
    assert canvas.sum((0, 2)).tolist() == [0, 0, 15, 15, 0, 0]


def test_8_bit_floats_are_moved():
    x = torch.randn(40, 70).to(torch.float8_e4m3fn)
    moved = laneops.permute_copy(x, (1, 0))
    assert moved.dtype == x.dtype and torch.equal(moved.view(torch.uint8), x.view(torch.uint8).T)
    with pytest.raises(TypeError, match="f8e4m3fn"):
        laneops.any(x)


def test_a_pair_of_outputs():
    x, out = torch.rand(1, 4, 4), (torch.empty(1, 2, 2), torch.empty(1, 2, 2, dtype=torch.int64))
    assert laneops.max_pool2d_with_indices(x, 2, out=out) is out
    torch.testing.assert_close(out, F.max_pool2d(x, 2, return_indices=True))


def test_a_row_does_not_depend_on_its_batch():
    weights = np.random.default_rng(0).random((5, 3000), np.float32)
    together = laneops.multinomial(
        weights, generator=[laneops.Generator(seed) for seed in range(5)]
    )
    alone = [
        laneops.multinomial(weights[seed : seed + 1], generator=laneops.Generator(seed))
        for seed in range(5)
    ]
    assert together.tolist() == np.concatenate(alone).tolist()
    with pytest.raises(ValueError, match="have the same one"):
        laneops.rand((2, 3), generator=[laneops.Generator(1)] * 2)


def test_generators_and_functions_can_be_pickled():
    generator = laneops.Generator(3)
    laneops.rand(9, generator=generator)
    for twin in (copy.copy(generator), pickle.loads(pickle.dumps(generator))):
        assert twin.get_state() == generator.get_state() == (3, 3)
    assert pickle.loads(pickle.dumps(laneops.cat)) is laneops.cat


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: laneops.flip(np.ones(2)), "missing the required argument 'dims'"),
        (lambda: laneops.flip(np.ones(2), 0, None), "at most 2 positional"),
        (lambda: laneops.flip(np.ones(2), 0, dim=0), "unexpected keyword argument 'dim'"),
        (lambda: laneops.flip(np.ones(2), 0, dims=0), "multiple values"),
        (lambda: laneops.cat(np.ones((2, 2))), "a list or a tuple"),
    ],
)
def test_wrong_signatures(call, words):
    with pytest.raises(TypeError, match=words):
        call()


def test_explain():
    explained = laneops.explain(laneops.permute_copy, np.ones((300, 200), np.float32), (1, 0))
    assert (explained.strategy, explained.backend) == ("transpose", laneops.backend())
    assert not explained.streaming and explained.threads == 1 and "transpose" in str(explained)
    assert repr(explained).startswith(f"{explained}\n  transpose: ")


def test_a_recording_counts_calls(tmp_path):
    with laneops.record(tmp_path / "calls.toml"):
        for _ in range(3):
            laneops.flip(np.ones((4, 6))[:, ::2], 1)
    laneops.any(np.ones(3))
    lines = (tmp_path / "calls.toml").read_text().splitlines()
    assert (
        len(lines) == 4 and "strides = [6, 2], dims = [1]" in lines[3] and "calls = 3" in lines[3]
    )


@pytest.mark.parametrize("name", [*laneops.__all__, "torch"])
def test_help_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    laneops.torch.stats(reset=True)
    text = getattr(
        laneops, {"Recording": "record", "Explanation": "explain"}.get(name, name)
    ).__doc__
    names = {"laneops": laneops, "numpy": np, "torch": torch}
    test = doctest.DocTestParser().get_doctest(text, names, name, None, None)
    assert test.examples and doctest.DocTestRunner().run(test).failed == 0


def test_the_stubs_are_current():
    script = runpy.run_path(str(Path(__file__).parents[1] / "generate_stubs.py"))
    assert script["stubs"]() == script["STUBS"].read_text(), "run generate_stubs.py"
