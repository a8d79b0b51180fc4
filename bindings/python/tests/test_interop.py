"""Who a result belongs to, and what is refused."""

import gc
import subprocess
import sys
import weakref

import laneops
import numpy as np
import pytest
import torch


class Producer:
    """A library that knows nothing but DLPack from before version 1."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, stream=None):
        return self.tensor.__dlpack__()


class WithNamespace(Producer):
    def __array_namespace__(self):
        return torch


def test_results_belong_to_the_right_library():
    assert type(laneops.any(Producer(torch.ones(2)))) is np.ndarray
    doubled = laneops.repeat_interleave(WithNamespace(torch.tensor([1.5]).bfloat16()), 2)
    assert (doubled.dtype, doubled.tolist()) == (torch.bfloat16, [1.5, 1.5])
    defaults = [laneops.full(1, value).dtype for value in (True, 1, 1.0)]
    assert defaults == [np.bool, np.int64, np.float32]
    assert laneops.rand((), dtype="float64").dtype == np.float64
    assert laneops.full(2, 2.5, dtype=np.float32, out=torch.zeros(2).int()).tolist() == [2, 2]
    assert laneops.repeat_interleave(repeats=np.array([0, 2])).tolist() == [1, 1]
    x = torch.zeros(1, 8, 3, 5).contiguous(memory_format=torch.channels_last)
    assert laneops.pixel_shuffle(x, 2).is_contiguous(memory_format=torch.channels_last)
    assert laneops.pixel_shuffle(x.numpy(), 2).transpose(0, 2, 3, 1).flags.c_contiguous
    assert laneops.pixel_shuffle(torch.zeros(0, 2, 3), 2).shape == (0, 4, 6)


def test_it_needs_no_pytorch():
    program = "import laneops, sys; laneops.any(laneops.full(3, 1)); exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_unaligned_and_broadcast_memory_is_read_right():
    x = np.zeros(8 * 40 + 1, np.uint8)[1:].view(np.float64)
    x[:] = range(40)
    assert not x.flags.aligned
    assert laneops.repeat_interleave(x, 2).tolist() == x.repeat(2).tolist()
    assert laneops.any(np.broadcast_to(x, (10**9, 40)), 0).tolist() == (x != 0).tolist()


class Subclass(np.ndarray):
    """Only plain arrays are read without DLPack."""


@pytest.mark.parametrize("letter", "?bBhHiIlLqQefd")
def test_every_numpy_type_is_read_as_dlpack_describes_it(letter):
    x = np.arange(-12, 12).astype(letter).reshape(4, 6)[::-1, 1::2]
    direct, exported = (laneops.permute_copy(a, (1, 0)) for a in (x, x.view(Subclass)))
    assert direct.dtype == exported.dtype == x.dtype
    assert direct.tolist() == exported.tolist() == x.T.tolist()


def test_strides_between_elements_are_refused():
    field = np.zeros(3, [("flag", np.uint8), ("value", np.float32)])["value"]
    with pytest.raises(ValueError, match="any: x: cannot be read"):
        laneops.any(field)


def test_grad_is_fine_while_disabled():
    with torch.no_grad():
        assert laneops.all(torch.nn.Parameter(torch.ones(3)))


X = torch.ones(4, 1, 1)


@pytest.mark.parametrize(
    ("x", "factor", "error", "words"),
    [
        (torch.ones(4, 1, 1, device="meta"), 2, ValueError, "device meta"),
        (torch.ones(4, 1, 1, requires_grad=True), 2, ValueError, "requires grad"),
        (torch._neg_view(X), 2, ValueError, "negated"),
        (X.to_sparse(), 2, ValueError, "cannot be read"),
        (X.to(torch.complex64), 2, TypeError, "complex"),
        (X.numpy().astype(">f4"), 2, TypeError, "byte order"),
        (X.numpy().astype(object), 2, TypeError, "dtype object"),
        (X.double(), 2, TypeError, "must be f64"),
        ([1, 2], 2, TypeError, "list is not a tensor"),
        (X, 1, ValueError, r"needs \[4, 1, 1\]"),
        (X, -2, ValueError, "factor: -2"),
        (X, 2**32, OverflowError, "4294967296"),
    ],
)
def test_bad_input_leaves_out_untouched(x, factor, error, words):
    out = torch.full((1, 2, 2), 9.0)
    with pytest.raises(error, match=f"pixel_shuffle: .*{words}"):
        laneops.pixel_shuffle(x, factor, out=out)
    assert out.eq(9).all()


def test_bad_outputs():
    memory, read_only = np.arange(8.0), np.zeros(4)
    read_only.flags.writeable = False
    for out, words in [
        (read_only, "read-only"),
        (memory[3:7], "overlaps an input"),
        (torch.zeros(1).double().expand(4), "overlap"),
    ]:
        with pytest.raises(ValueError, match=words):
            laneops.permute_copy(memory[:4], [0], out=out)
    assert memory.tolist() == list(range(8))
    laneops.permute_copy(memory[::2], [0], out=memory[1::2])
    assert memory.tolist() == [0, 0, 2, 2, 4, 4, 6, 6]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: laneops.any(X, 3), IndexError, "3 is out of range"),
        (lambda: laneops.any(X, "a"), TypeError, "dim"),
        (lambda: laneops.depth_to_space(X, 2, "RCD"), ValueError, "RCD"),
        (lambda: laneops.repeat_interleave(np.array([2**32 + 1])), MemoryError, "limit"),
        (lambda: laneops.repeat_interleave(X, -1), ValueError, "-1"),
        (lambda: laneops.full(2**40, 1), MemoryError, "limit"),
        (lambda: laneops.full((0, 2**40, 2**40), 1), OverflowError, "too many"),
        (lambda: laneops.full([1] * 17, 1), ValueError, "16 dims"),
        (lambda: laneops.full(1, 2**63), OverflowError, "value"),
        (lambda: laneops.full(1, 1j), TypeError, "value"),
        (lambda: laneops.rand(1, dtype=">f4"), TypeError, "byte order"),
        (lambda: laneops.rand(1, dtype=torch.complex64), TypeError, "complex64"),
        (lambda: laneops.randint(0, 512, 1, dtype=torch.bfloat16), OverflowError, "512"),
        (lambda: laneops.set_backend("mmx"), ValueError, "portable"),
        (lambda: laneops.set_num_threads(0), ValueError, "got 0"),
        (lambda: laneops.load_profile("missing.toml"), ValueError, "missing.toml"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("library", [np, torch])
def test_no_reference_leaks(library):
    def calls(x, out):
        laneops.pixel_shuffle(x, 2, out=out)
        laneops.any(x)
        with pytest.raises(ValueError):
            laneops.pixel_shuffle(x, 3, out=out)

    x, out = library.ones((4, 1, 1)), library.ones((1, 2, 2))
    calls(x, out)
    gc.collect()
    blocks = sys.getallocatedblocks()
    for _ in range(2000):
        calls(x, out)
    gc.collect()
    assert sys.getallocatedblocks() - blocks < 200
    watched = [weakref.ref(x), weakref.ref(out), weakref.ref(laneops.any(x))]
    del x, out
    assert [reference() for reference in watched] == [None] * 3
