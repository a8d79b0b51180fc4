"""Exported models give the same bytes on the stock kernels and on laneops'."""

import ctypes
import os
import subprocess
from pathlib import Path

import pytest
import torch
from executorch.runtime import Runtime
from models import MODELS, NOISE

BUILD = Path(os.environ["LANEOPS_EXECUTORCH_BUILD"])


def run(path, model):
    method = Runtime.get().load_program(path).load_method("forward")
    return [output.clone() for inputs in model.inputs for output in method.execute(inputs)]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {name: model.export(folder / f"{name}.pte") for name, model in MODELS.items()}


@pytest.fixture(scope="module")
def stock_outputs(exported):
    return {name: run(path, MODELS[name]) for name, path in exported.items()}


@pytest.fixture(scope="module")
def run_on_laneops(stock_outputs):
    """Installing lasts for the process, so it waits for the stock kernels' outputs."""
    library = ctypes.CDLL(str(BUILD / "liblaneops_executorch.so"))
    library.laneops_executorch_calls_served.restype = ctypes.c_uint64
    assert [library.laneops_executorch_install(ctypes.c_size_t(0)) for _ in range(2)] == [0, 0]

    def counted(path, model):
        names = [f"aten::{kernel}".encode() for kernel in model.kernels.split()]
        before = [library.laneops_executorch_calls_served(name) for name in names]
        outputs = run(path, model)
        for name, calls in zip(names, before, strict=True):
            assert library.laneops_executorch_calls_served(name) > calls, name
        return outputs

    return counted


@pytest.mark.parametrize("name", MODELS)
def test_identical_bytes(name, exported, stock_outputs, run_on_laneops):
    outputs = run_on_laneops(exported[name], MODELS[name])
    for actual, expected in zip(outputs, stock_outputs[name], strict=True):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        assert actual.numpy().tobytes() == expected.numpy().tobytes()


def test_random_operators(tmp_path, run_on_laneops):
    path = NOISE.export(tmp_path / "noise.pte")
    uniform, normal = run_on_laneops(path, NOISE)
    assert 0 <= uniform.min() and uniform.max() < 1
    assert [uniform.mean(), uniform.var()] == pytest.approx([1 / 2, 1 / 12], abs=0.007)
    assert [normal.mean(), normal.var()] == pytest.approx([0, 1], abs=0.03)
    assert not torch.equal(uniform, run_on_laneops(path, NOISE)[0])


def test_from_cpp(exported):
    ran = subprocess.run(
        [BUILD / "kernel_tests", *exported.values()], capture_output=True, text=True
    )
    assert ran.returncode == 0 and "not found" not in ran.stderr, ran.stderr
