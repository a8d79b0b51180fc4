"""Every way that each library has to run a case. A race takes each library's fastest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import cv2
import laneops
import numpy as np
import onnx
import onnxruntime
import torch
from cases import Case

# A call returns its result, in an existing buffer where the library can.
Call = Callable[[], Any]


@dataclass
class Spellings:
    """`laneops` has `out=` among its keywords."""

    laneops: "partial[Any]"
    torch: list[Call]
    numpy: list[Call] = field(default_factory=list)
    ort: list[Call] = field(default_factory=list)
    opencv: list[Call] = field(default_factory=list)
    compiled: list[Call] = field(default_factory=list)
    # The usual ways to get a new tensor, in PyTorch and in NumPy.
    allocating: tuple[list[Call], list[Call]] = field(default_factory=lambda: ([], []))


def as_numpy(tensor: torch.Tensor) -> Any:
    """The same memory. NumPy has no bf16 or 8-bit floats, but can move them as integers."""
    stand_in = {torch.bfloat16: torch.int16, torch.float8_e4m3fn: torch.int8}
    return tensor.view(stand_in.get(tensor.dtype, tensor.dtype)).numpy()


def copy_into(out: Any, target: Any, source: Any) -> Call:
    """Copies between views that were made beforehand, and returns the whole output."""
    copy = target.copy_ if isinstance(target, torch.Tensor) else partial(np.copyto, target)

    def call() -> Any:
        copy(source)
        return out

    return call


def then(out: Any, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Call:
    """Makes a call that writes `out` through some view, and returns the whole of it."""
    return lambda: (function(*arguments, **keywords), out)[1]


def onnx_call(operator: str, x: Any, out: Any, axes: Any = None, **attributes: Any) -> list[Call]:
    """One node with both ends bound, if ONNX Runtime has it for this dtype."""
    helper, constants = onnx.helper, [] if axes is None else [np.array(axes, np.int64)]
    ends = [
        [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)]
        for name, a in (("x", x), ("y", out))
    ]
    node = helper.make_node(operator, ["x", "axes"][: 1 + len(constants)], ["y"], **attributes)
    initial = [onnx.numpy_helper.from_array(constant, "axes") for constant in constants]
    graph = helper.make_graph([node], operator, ends[0], ends[1], initial)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    # Spinning workers would take a core from whoever's turn is next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        return []
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, out.dtype, out.shape, out.ctypes.data)
    return [lambda: session.run_with_iobinding(binding) or out]


def shuffle(case: Case, x: torch.Tensor) -> Spellings:
    ours = getattr(laneops, case.operator)
    mode = case.keys.get("mode", "DCR") if "block" in case.keys else "CRD"
    r = case.keys.get("block") or case.keys["factor"]
    arguments = (r, mode) if "block" in case.keys else (r,)
    out = torch.zeros_like(ours(x, *arguments))
    to_space = case.operator in ("pixel_shuffle", "depth_to_space")
    deep, wide = (x, out) if to_space else (out, x)
    (n, c, _, _), (h, w) = wide.shape, deep.shape[2:]
    if mode == "CRD":
        deep = deep.view(n, c, r, r, h, w).permute(0, 1, 4, 2, 5, 3)
    else:
        deep = deep.view(n, r, r, c, h, w).permute(0, 3, 4, 1, 5, 2)
    target, source = (wide.view(deep.shape), deep)[:: 1 if to_space else -1]
    calls = Spellings(
        partial(ours, x, *arguments, out=out),
        [copy_into(out, target, source)],
        [copy_into(out, as_numpy(target), as_numpy(source))],
    )
    fresh = (
        source
        if to_space
        else source.permute((0, 1, 3, 5, 2, 4) if mode == "CRD" else (0, 3, 5, 1, 2, 4))
    )
    calls.allocating = ([fresh.contiguous], [as_numpy(fresh).copy])
    if mode == "CRD":
        calls.torch.append(
            partial(torch.pixel_shuffle if to_space else torch.pixel_unshuffle, x, r)
        )
        calls.allocating[0].append(calls.torch[-1])
    if to_space and not case.channels_last:
        calls.ort = onnx_call("DepthToSpace", as_numpy(x), as_numpy(out), blocksize=r, mode=mode)
    return calls


def permute(case: Case, x: torch.Tensor) -> Spellings:
    dims = tuple(case.keys["dims"])
    source = x.permute(dims)
    out = torch.zeros(source.shape, dtype=x.dtype)
    calls = Spellings(
        partial(laneops.permute_copy, x, dims, out=out),
        [copy_into(out, out, source)],
        [copy_into(out, as_numpy(out), as_numpy(source))],
        onnx_call("Transpose", as_numpy(x), as_numpy(out), perm=dims),
        allocating=([source.contiguous], [as_numpy(source).copy]),
    )
    # OpenCV transposes matrices, and splits and merges channels.
    moved = [dim for dim in dims if x.shape[dim] > 1]
    order, cut = sorted(moved), sorted(moved).index(moved[0])
    if moved == order[cut:] + order[:cut] and x.dtype not in (torch.int64, torch.bool):
        matrix = as_numpy(x).reshape(-1, x.shape[moved[0] :].numel())
        matrix = matrix.view(np.int16) if x.dtype == torch.half else matrix
        turned = as_numpy(out).view(matrix.dtype).reshape(matrix.shape[::-1])
        calls.opencv = [then(out, cv2.transpose, matrix, turned)]
        if matrix.shape[1] <= 4:
            calls.opencv.append(then(out, cv2.split, matrix[None], list(turned[:, None])))
        if matrix.shape[0] <= 4:
            calls.opencv.append(then(out, cv2.merge, list(matrix[:, None]), turned[None]))
    return calls


def reduce(case: Case, x: torch.Tensor) -> Spellings:
    dims = tuple(case.keys["dims"]) if "dims" in case.keys else None
    out = torch.zeros_like(x.any(dims))
    array, flags, name = as_numpy(x), out.numpy(), case.operator.removesuffix("_finite")
    ours = partial(getattr(laneops, case.operator), x, dims, out=out)
    if case.operator == "all_finite":
        calls = Spellings(ours, [lambda: torch.all(x.isfinite(), dims, out=out)])
        calls.numpy = [lambda: np.isfinite(array).all(dims, out=flags)]
    else:
        calls = Spellings(ours, [partial(getattr(torch, name), x, dims, out=out)])
        ufunc = np.logical_or if name == "any" else np.logical_and
        calls.numpy = [partial(ufunc.reduce, array, dims, out=flags)]
    finite = case.operator == "all_finite"
    calls.allocating = (
        [lambda: x.isfinite().all(dims)] if finite else [partial(getattr(torch, name), x, dims)],
        [lambda: np.isfinite(array).all(dims)] if finite else [partial(ufunc.reduce, array, dims)],
    )
    if x.dtype == torch.bfloat16:
        calls.numpy, calls.allocating = [], (calls.allocating[0], [])
    if x.dtype == torch.bool and not case.channels_last:
        node = "ReduceMax" if name == "any" else "ReduceMin"
        calls.ort = onnx_call(node, array, flags, dims, keepdims=0)
    return calls


def repeat(case: Case, x: torch.Tensor) -> Spellings:
    array, dim = as_numpy(x), case.keys.get("dim")
    if case.operator == "repeat_indices":
        out, indices = (
            torch.zeros_like(x.repeat_interleave(x)),
            np.arange(len(x), dtype=array.dtype),
        )
        calls = Spellings(
            partial(laneops.repeat_interleave, x, out=out),
            [partial(torch.repeat_interleave, x, output_size=len(out))],
            [partial(indices.repeat, array.astype(np.intp))],
        )
        calls.allocating = (calls.torch, calls.numpy)
        return calls
    slices = x.numel() if dim is None else x.shape[dim]
    counts = case.counts(slices) if "counts" in case.keys else case.keys["repeats"]
    out = torch.zeros_like(x.repeat_interleave(counts, dim))
    calls = Spellings(
        partial(laneops.repeat_interleave, x, counts, dim, out=out),
        [partial(x.repeat_interleave, counts, dim, output_size=out.shape[dim or 0])],
        [partial(array.repeat, np.asarray(counts), dim)],
    )
    calls.allocating = (calls.torch[:], calls.numpy[:])
    if isinstance(counts, int) and dim is not None:
        target = torch.unflatten(out, dim, (slices, counts))
        source = torch.unflatten(x, dim, (slices, 1)).expand_as(target)
        calls.torch.append(copy_into(out, target, source))
        calls.numpy.append(copy_into(out, as_numpy(target), as_numpy(source)))
    return calls


def make(case: Case) -> Spellings:
    out, shape = torch.zeros(case.shape, dtype=case.dtype), case.shape
    array, rng = as_numpy(out), np.random.Generator(np.random.SFC64(0))
    if case.operator == "full":
        value = case.keys["value"]
        bits = as_numpy(torch.tensor(value, dtype=case.dtype)).item()
        ours = partial(laneops.full, shape, value, out=out)
        calls = Spellings(ours, [partial(out.fill_, value)], [lambda: array.fill(bits) or out])
        calls.allocating = (
            [partial(torch.full, shape, value, dtype=out.dtype)],
            [partial(np.full, shape, bits, array.dtype)],
        )
        return calls
    bounds = (case.keys["low"], case.keys["high"]) if case.operator == "randint" else ()
    maker, generator = getattr(laneops, case.operator), laneops.Generator(0)
    method = {"rand": "uniform_", "randn": "normal_", "randint": "random_"}.get(
        case.operator, "exponential_"
    )
    calls = Spellings(
        partial(maker, *bounds, shape, generator=generator, out=out),
        [partial(getattr(out, method), *bounds)],
    )
    calls.allocating[0].append(
        lambda: getattr(torch.empty(shape, dtype=out.dtype), method)(*bounds)
    )
    if bounds:
        calls.numpy = [partial(rng.integers, *bounds, shape, array.dtype)]
        calls.allocating[1].extend(calls.numpy)
    elif case.dtype in (torch.float32, torch.float64):
        names = {"rand": "random", "randn": "standard_normal"}
        draw = getattr(rng, names.get(case.operator, "standard_exponential"))
        calls.allocating[1].append(partial(draw, shape, array.dtype))
        calls.numpy = [partial(draw, dtype=array.dtype, out=array)]
    return calls


def multinomial(case: Case, weights: torch.Tensor) -> Spellings:
    rows, rng, array = len(weights), np.random.Generator(np.random.SFC64(0)), as_numpy(weights)

    def search() -> Any:
        sums = weights.cumsum(1)
        return torch.searchsorted(sums, torch.rand(rows, 1) * sums[:, -1:])

    def count() -> Any:
        sums = array.cumsum(1)
        return (sums < rng.random((rows, 1), np.float32) * sums[:, -1:]).sum(1, keepdims=True)

    def exponential_race() -> Any:
        return (weights / torch.empty_like(weights).exponential_()).argmax(1, keepdim=True)

    out, draw = torch.zeros(rows, 1, dtype=torch.int64), partial(torch.multinomial, weights, 1)
    ours = partial(laneops.multinomial, weights, generator=laneops.Generator(0), out=out)
    calls = Spellings(
        ours,
        [draw, partial(draw, True), search, exponential_race],
        [count] * (weights.dtype == torch.float32),
    )
    calls.allocating = (calls.torch, calls.numpy)
    return calls
