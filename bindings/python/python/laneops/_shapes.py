"""The shape and dtype of each operator's result, for tracing with symbolic sizes.

Each function takes the operator's arguments, and returns a tensor like its result. The tensors are
PyTorch's fakes, so nothing is computed.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F


def _broadcast(*operands: Any) -> torch.Size:
    shapes = [operand.shape for operand in operands if isinstance(operand, torch.Tensor)]
    return torch.Size(torch.broadcast_shapes(*shapes))  # type: ignore[no-untyped-call]


def _flags(x: Any, other: Any = None) -> Any:
    return x.new_empty(_broadcast(x, other), dtype=torch.bool)


def _reduced(x: Any, dim: Any, keepdim: bool) -> Any:
    return x.new_empty(x.shape, dtype=torch.bool).any(dim, keepdim)


def _where(condition: Any, a: Any, b: Any) -> Any:
    tensors = [operand for operand in (a, b) if isinstance(operand, torch.Tensor)]
    dtype = tensors[0].dtype if tensors else _dtype_of_numbers(a, b)
    return condition.new_empty(_broadcast(condition, a, b), dtype=dtype)


def _dtype_of_numbers(*numbers: Any) -> torch.dtype:
    if any(isinstance(number, float | torch.SymFloat) for number in numbers):
        return torch.float32
    return torch.bool if all(isinstance(number, bool) for number in numbers) else torch.int64


def _image_to_tensor(image: Any, mean: Any, std: Any, scale: Any, channels: Any, dtype: Any) -> Any:
    *batch, height, width, depth = image.shape
    shape = (*batch, depth if channels is None else len(channels), height, width)
    return image.new_empty(shape, dtype=dtype or torch.float32)


def _tensor_to_image(x: Any, upscale: int, scale: Any, bias: Any, channels: Any, dtype: Any) -> Any:
    *batch, depth, height, width = F.pixel_shuffle(x, upscale).shape
    shape = (*batch, height, width, depth if channels is None else len(channels))
    return x.new_empty(shape, dtype=dtype or torch.uint8)


def _upsample(x: Any, size: Any, scale_factor: Any) -> Any:
    if size is None:
        factors = (scale_factor * 2)[:2]
        size = [torch.sym_int(n * factor) for n, factor in zip(x.shape[-2:], factors, strict=True)]
    return x.new_empty((*x.shape[:-2], *(size * 2)[:2]))


def _pool(x: Any, kernel_size: Any, stride: Any, *rest: Any) -> Any:
    plane = x.new_empty((1, *x.shape[-2:]), dtype=torch.float32)
    shape = (*x.shape[:-2], *F.max_pool2d(plane, kernel_size, stride, *rest).shape[1:])
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


def _repeat(x: Any, repeats: Any, dim: int | None, output_size: int | None) -> Any:
    if x is None or repeats is None:
        return torch.repeat_interleave(repeats if x is None else x, output_size=output_size)
    return torch.repeat_interleave(x, repeats, dim, output_size=output_size)


LIKE: dict[str, Callable[..., Any]] = {
    "copy": lambda x, dtype: x.new_empty(x.shape, dtype=dtype),
    "convert": lambda x, dtype, scale, bias: x.new_empty(_broadcast(x, scale, bias), dtype=dtype),
    "image_to_tensor": _image_to_tensor,
    "tensor_to_image": _tensor_to_image,
    "pixel_shuffle": F.pixel_shuffle,
    "pixel_unshuffle": F.pixel_unshuffle,
    "depth_to_space": lambda x, block, mode: F.pixel_shuffle(x, block),
    "space_to_depth": lambda x, block, mode: F.pixel_unshuffle(x, block),
    "permute_copy": torch.permute,
    **dict.fromkeys(["flip", "roll"], lambda x, *rest: x),
    "cat": torch.cat,
    "pad": lambda x, pad, mode, value: F.pad(x, pad),
    "index_select": torch.index_select,
    "embedding": F.embedding,
    "upsample_nearest2d": _upsample,
    "max_pool2d": lambda *arguments: _pool(*arguments)[0],
    "max_pool2d_with_indices": _pool,
    **dict.fromkeys("eq ne lt le gt ge logical_not logical_and logical_or".split(), _flags),
    "where": _where,
    "masked_fill": lambda x, mask, value: x.new_empty(_broadcast(x, mask)),
    **dict.fromkeys(["any", "all", "all_finite"], _reduced),
    "repeat_indices": lambda repeats, output_size: _repeat(repeats, None, None, output_size),
    "repeat_interleave": _repeat,
    "full": lambda shape, value, dtype: torch.empty(shape, dtype=dtype or _dtype_of_numbers(value)),
}

# Their results are channels-last if the input is. In a graph, all others' are row-major.
KEEP_LAYOUT = {name for name in LIKE if "shuffle" in name or "space" in name or "2d" in name}
