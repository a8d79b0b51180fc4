"""With `laneops.torch` on, PyTorch gives the same bits, strides and errors."""

import re
import subprocess
import sys
from pathlib import Path

import laneops.torch
import pytest
import torch
from torch import nn
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

# Each of PyTorch's own lists of samples, and the replaced operator that it must reach.
REACHES = {
    **dict.fromkeys(
        "to contiguous clone float half bool long roll repeat constant_pad_nd".split(), "copy_"
    ),
    **{name: f"{name}.Tensor" for name in "eq ne lt le gt ge".split()},
    **{name: name for name in ["cat", "index_select"]},
    **{f"nn.functional.{name}": name for name in ["pixel_shuffle", "pixel_unshuffle"]},
    **{name: f"{name}.dim" for name in ["any", "all"]},
    "roll": "cat",
    "stack": "cat",
    "where": "where.self",
    "isin": "isin.Tensor_Tensor",
    "masked_fill": "masked_fill_.Scalar",
    "repeat_interleave": "repeat_interleave.Tensor",
    "nn.functional.max_pool2d": "max_pool2d_with_indices",
    "nn.functional.upsample_nearest": None,
    "nn.functional.interpolate": None,
}
DTYPES = [
    torch.bool,
    torch.uint8,
    torch.int64,
    torch.half,
    torch.bfloat16,
    torch.float32,
    torch.float64,
    torch.complex64,
]


def outcome(function, *arguments, **keywords):
    try:
        results = tree_leaves(function(*arguments, **keywords))
    except Exception as error:
        return type(error), str(error).partition("\n")[0]
    # A NaN out of a cast may have another payload.
    plain = [r.where(r == r, torch.nan) if r.is_floating_point() else r for r in results]
    values = [r.resolve_conj().resolve_neg().contiguous().reshape(-1).clone() for r in plain]
    return [
        (r.dtype, r.shape, r.stride(), v.as_strided(v.shape, [1]).view(torch.uint8).tolist())
        for r, v in zip(results, values, strict=True)
    ]


def assert_unchanged(function, *arguments, **keywords):
    expected = outcome(function, *arguments, **keywords)

    def switched(*arguments, **keywords):
        with laneops.torch.enable(fewest_elements=0):
            return function(*arguments, **keywords)

    assert outcome(switched, *arguments, **keywords) == expected, (arguments, keywords)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "info", [info for info in op_db if info.name in REACHES], ids=lambda info: info.full_name
)
def test_pytorchs_own_samples(info):
    laneops.torch.stats(reset=True)
    samples = (
        [error.sample_input for error in info.error_inputs("cpu")] if info.error_inputs_func else []
    )
    for dtype in filter(info.supported_dtypes("cpu").__contains__, DTYPES):
        samples += info.sample_inputs("cpu", dtype)
        samples += info.reference_inputs("cpu", dtype) if dtype == torch.float32 else []
    for sample in samples[:: len(samples) // 1500 + 1]:
        for variant in (sample, sample.noncontiguous()):
            assert_unchanged(info.op, variant.input, *variant.args, **variant.kwargs)
    assert REACHES[info.name] is None or laneops.torch.stats()[REACHES[info.name]].served > 0


@pytest.mark.parametrize(
    "sizes", [(2, 8, 6, 10), (1, 4, 1, 1), (1, 1, 6, 4), (3, 4, 2, 1), (1, 20, 40, 36)]
)
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1), (3, 1, 0, 2)])
def test_layouts_and_special_values(sizes, order):
    x = torch.empty_permuted(sizes, order).copy_(torch.randn(sizes).round())
    x[x == 2], x[x == -1] = torch.nan, -torch.inf
    laneops.torch.stats(reset=True)
    for function in [
        nn.PixelShuffle(2),
        nn.PixelUnshuffle(2),
        nn.Upsample(scale_factor=2),
        nn.Upsample(size=(4 * sizes[2], sizes[3])),
        nn.MaxPool2d(3, 2, 1, return_indices=True),
        nn.MaxPool2d(2, ceil_mode=True, return_indices=True),
        lambda x: torch.cat([x, x], 1),
        lambda x: torch.cat([x, x.contiguous()], 3),
        lambda x: torch.where(x[:, :1] > x, x, x[..., :1]),
        lambda x: x.masked_fill(x[:1, :, :1] > 0, -torch.inf),
        lambda x: x.clone().masked_fill_(x.mT.contiguous().mT > 0, 3),
        lambda x: (
            x.any(),
            x.all(1, keepdim=True),
            x.half(),
            x * 2,
            x.index_select(2, torch.tensor([0])),
        ),
        lambda x: torch._neg_view(x).contiguous().clone(),
        lambda x: torch.zeros(sizes).copy_(torch._efficientzerotensor(sizes)),
    ]:
        assert_unchanged(function, x)
    assert laneops.torch.stats()["upsample_nearest2d"].served == 2


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("last", [0, 255.5, 256, -1, -0.0, torch.nan, 1e30])
def test_floats_become_bytes_only_if_all_fit(dtype, last):
    x = (torch.rand(50, 70) * 255).to(dtype)
    x[-1, -1] = torch.tensor(last)
    fits = bool(x[-1, -1] < 256 and not x[-1, -1].signbit())
    for view in (x, x.T):
        assert_unchanged(torch.Tensor.byte, view)
        with laneops.torch.enable():
            laneops.torch.stats(reset=True)
            view.byte()
            assert laneops.torch.stats()["copy_"].served == fits


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", [*DTYPES, torch.int8, torch.int16, torch.int32])
def test_masked_fill_takes_and_refuses_the_same_numbers(dtype):
    x, mask = torch.ones(3, 40, dtype=dtype), torch.arange(40) % 3 == 0
    edges = [2**bits + step for bits in (7, 8, 15, 16, 24, 31, 53, 63) for step in (-1, 0, 1)]
    floats = [0.5, 1e-8, 1e-42, 255.5, 65504.1, 65520.0, 3.39e38, 1e39, 1 + 2**-11 + 2**-30]
    numbers = [0, 1, 0.0, *edges, *map(float, edges), *floats, torch.inf, torch.nan]
    for value in [True, False, 1j, *numbers, *(-number for number in numbers)]:
        assert_unchanged(x.masked_fill, mask, value)
    for odd in [mask.byte(), mask[:7], mask.expand(2, 3, 40)]:
        assert_unchanged(lambda odd: x.clone().masked_fill_(odd, 0), odd)
    assert_unchanged(lambda: x[:1].clone().expand(3, 40).masked_fill_(mask, 0))


@pytest.mark.filterwarnings("error")
def test_masked_fill_keeps_autograd_and_graphs_working():
    x, mask = torch.rand(64, 64, requires_grad=True), torch.ones(64, 64).triu(1).bool()

    def attend(x):
        return x.masked_fill(mask, -torch.inf).softmax(-1)

    laneops.torch.stats(reset=True)
    assert_unchanged(lambda: torch.autograd.grad(attend(x).square().sum(), x))
    assert laneops.torch.stats()["masked_fill_.Scalar"] == (2, 0)
    assert_unchanged(torch.compile(attend, backend="eager", fullgraph=True), x.detach())
    assert_unchanged(torch.vmap(attend), x.detach().expand(2, 64, 64))
    with laneops.torch.enable():
        filled = x.detach().clone()
        version = filled._version
        assert filled.masked_fill_(mask, 0) is filled and filled._version == version + 1


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("members", [(), (1,), (3,), (2, 45)])
def test_isin_finds_the_same_tokens(members, invert):
    tokens, members = torch.randint(-50, 200, (3, 20, 10)), torch.randint(-50, 200, members)
    laneops.torch.stats(reset=True)
    for view in (tokens, tokens.mT, tokens[..., :1].expand(3, 20, 4)):
        assert_unchanged(torch.isin, view, members, invert=invert)
    assert laneops.torch.stats()["isin.Tensor_Tensor"] == (3, 0)


def test_large_tensors_ask_for_huge_pages_while_the_switch_is_on():
    def asks():
        # glibc maps a block of this size afresh, so it inherits no advice.
        tensor = torch.empty(64 << 20, dtype=torch.uint8)
        middle, maps = tensor.data_ptr() + (32 << 20), Path("/proc/self/smaps").read_text()
        areas = re.findall(r"^(\w+)-(\w+) .*?^VmFlags:(.*?)$", maps, re.MULTILINE | re.DOTALL)
        [flags] = [flags for low, high, flags in areas if int(low, 16) <= middle < int(high, 16)]
        return "hg" in flags.split()

    with laneops.torch.enable():
        grows = torch.arange(10)
        assert asks()
        with laneops.torch.enable(huge_pages=False):
            assert not asks()
        assert asks()
        with pytest.raises(RuntimeError, match="allocate"):
            torch.empty(1 << 60, dtype=torch.uint8)
    assert not asks()
    assert grows.resize_(1 << 20)[:10].tolist() == list(range(10))


def test_a_thread_that_flushes_subnormals_gets_pytorchs_answer():
    x = torch.full([1000], 1e-42)
    torch.set_flush_denormal(True)
    try:
        assert_unchanged(lambda: (x.any(), x > x * 0))
    finally:
        torch.set_flush_denormal(False)


def test_backward_passes_are_unchanged():
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.MaxPool2d(2), nn.PixelShuffle(2), nn.Upsample(scale_factor=2)
    )
    x = torch.rand(2, 3, 66, 66, requires_grad=True)
    laneops.torch.stats(reset=True)
    assert_unchanged(lambda: torch.autograd.grad(model(x).mT.contiguous().square().sum(), x))
    assert len([calls for calls in laneops.torch.stats().values() if calls.served]) >= 4


def test_pytorchs_threads_share_large_calls():
    x = torch.rand(4, 64, 100, 100)
    torch.set_num_threads(2)
    assert_unchanged(lambda: nn.functional.max_pool2d(x, 3).sum((2, 3)))
    with laneops.torch.enable():
        assert laneops.explain(lambda: x.mT.contiguous()).strategy == "transpose"


PLANES = torch.rand(2, 64, 20, 20)
PIXELS = PLANES.contiguous(memory_format=torch.channels_last)
BYTES, MASK = (PLANES * 255).byte(), PLANES > 0.5


@pytest.mark.parametrize(
    ("operator", "faster", "no_faster"),
    [
        ("copy_", PIXELS.contiguous, PIXELS.clone),
        ("copy_", PLANES[..., 1:].clone, PLANES[:, 1:].clone),
        ("copy_", PIXELS.bfloat16, PIXELS.half),
        ("copy_", MASK.float, MASK.long),
        ("cat", lambda: torch.cat([PLANES] * 2, 3), lambda: torch.cat([PIXELS] * 2, 3)),
        ("cat", lambda: torch.cat([PIXELS[:, :3]] * 2, 1), lambda: torch.cat([PIXELS] * 2, 1)),
        (
            "masked_fill_.Scalar",
            lambda: PLANES.masked_fill(MASK, 0),
            lambda: PLANES[0, 0].masked_fill(MASK[0, 0], 0),
        ),
        (
            "isin.Tensor_Tensor",
            lambda: torch.isin(BYTES, BYTES[0, 0, 0]),
            lambda: torch.isin(BYTES, BYTES[0, 0]),
        ),
        ("lt.Tensor", lambda: PLANES < PLANES, lambda: BYTES < BYTES),
        (
            "index_select",
            lambda: PLANES.index_select(-1, torch.arange(20)),
            lambda: PLANES.index_select(1, torch.arange(20)),
        ),
        (
            "max_pool2d_with_indices",
            lambda: nn.functional.max_pool2d(PIXELS, 2),
            lambda: nn.functional.max_pool2d(PIXELS[:1, :2, :4, :4], 2),
        ),
    ],
)
def test_only_calls_that_gain_are_served(operator, faster, no_faster):
    for call, served in [(faster, 1), (no_faster, 0)]:
        laneops.torch.stats(reset=True)
        with laneops.torch.enable():
            call()
        assert laneops.torch.stats()[operator] == (served, 1 - served)
        assert_unchanged(call)


def test_the_switch_nests_and_undoes_itself():
    laneops.torch.stats(reset=True)
    with laneops.torch.enable():
        with laneops.torch.enable():
            torch.ones(4, 2).any()
        assert laneops.torch.is_enabled()
        torch.ones(4000).any()
    torch.ones(4000).any()
    assert not laneops.torch.is_enabled() and laneops.torch.stats()["any"] == (1, 1)


def test_it_is_silent_and_leaks_no_tensor():
    program = """import laneops, torch, weakref
laneops.torch.enable()
for size in (4, 400):
    x = torch.rand(1, 4, size, size)
    results = [torch.cat([x, x]), torch.cat([x, x.double()])]
    results += [x.mT.contiguous(), torch.max_pool2d(x, 2), x.masked_fill(x > 0.5, 0)]
    watched = [weakref.ref(tensor.untyped_storage()) for tensor in (x, *results)]
    del x, results
    assert not any(reference() is not None for reference in watched)"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")


def test_a_pytorch_that_does_not_fit_is_an_error():
    program = """import torch
torch.__file__ = "/nowhere/torch/__init__.py"
import laneops
assert laneops.flip(laneops.full(2, 1.5, out=torch.zeros(2)), 0).tolist() == [1.5, 1.5]
try:
    laneops.torch.enable()
except RuntimeError as error:
    print(error, laneops.torch.is_enabled())"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "does not fit PyTorch" in printed and printed.endswith("False\n")
