"""Each library's ways to cast, and to turn images into tensors and back."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import laneops
import numpy as np
import torch
from cases import Case
from spellings import Call, Spellings, as_numpy, copy_into, then

IN_NUMPY = (
    torch.bool,
    torch.uint8,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
    torch.half,
    torch.float32,
    torch.float64,
)

# OpenCV's conversions, by the bytes in a pixel and the dims that are reversed.
COLOR_CODES: dict[tuple[int, ...], int] = {
    (1,): cv2.COLOR_GRAY2RGB,
    (3, 2): cv2.COLOR_BGR2RGB,
    (4,): cv2.COLOR_RGBA2RGB,
}


def compiled(function: Callable[[], Any]) -> list[Call]:
    torch.compiler.reset()
    return [torch.compile(function, fullgraph=True, dynamic=False)]


def copy(case: Case, x: torch.Tensor) -> Spellings:
    out = case.out(x.contiguous())
    back = [dim for dim, stride in enumerate(case.keys.get("strides", [])) if stride < 0]
    array, target = np.flip(as_numpy(x), tuple(back)), as_numpy(out)
    if back:
        ours = partial(laneops.copy, array, out=target)
        calls = Spellings(ours, [lambda: x.flip(back).contiguous()])
    else:
        calls = Spellings(partial(laneops.copy, x, out=out), [copy_into(out, out, x)])
    wide = x.expand(out.shape)
    calls.allocating[0].append(
        calls.torch[0]
        if back
        else partial(wide.to, out.dtype, copy=True, memory_format=torch.contiguous_format)
    )
    if x.dtype == out.dtype or (x.dtype in IN_NUMPY and out.dtype in IN_NUMPY):
        calls.numpy = [then(out, np.copyto, target, array, "unsafe")]
        calls.allocating[1].append(
            partial(np.broadcast_to(array, out.shape).astype, target.dtype, "C")
        )
    is_image = x.dtype == out.dtype == torch.uint8 and x.dim() == 3 and out.shape[2] == 3
    if is_image and (code := COLOR_CODES.get((x.stride(1), *back))) is not None:
        pixels = as_numpy(x.as_strided((*x.shape[:2], x.stride(1)), x.stride()))
        calls.opencv = [then(out, cv2.cvtColor, pixels, code, target)]
    elif is_image and back == [0] and x.transpose(0, 1).is_contiguous():
        upright = as_numpy(x.transpose(0, 1))
        calls.opencv = [then(out, cv2.rotate, upright, cv2.ROTATE_90_COUNTERCLOCKWISE, target)]
    return calls


def convert(case: Case, x: torch.Tensor) -> Spellings:
    out, arguments = case.out(x), case.arguments(x)
    scale, bias = arguments.get("scale", 1), arguments.get("bias", 0)

    def eager() -> Any:
        y = x.float() * scale + bias if bias else x.float() * scale
        if out.is_floating_point():
            return y.to(out.dtype)
        return (
            y.round_().clamp_(torch.iinfo(out.dtype).min, torch.iinfo(out.dtype).max).to(out.dtype)
        )

    calls = Spellings(
        partial(laneops.convert, x, dtype=out.dtype, **arguments, out=out),
        [eager],
        compiled=compiled(eager),
    )
    calls.allocating[0].append(eager)
    if out.dtype == torch.float32 and not bias:
        calls.numpy = [partial(np.multiply, as_numpy(x), np.float32(scale), as_numpy(out))]
    return calls


def image_to_tensor(case: Case, image: torch.Tensor) -> Spellings:
    arguments = case.arguments(image)
    out, channels = case.out(laneops.image_to_tensor(image, **arguments)), arguments.get("channels")
    mean, std = (
        np.broadcast_to(arguments.get(key, usual), 3) for key, usual in [("mean", 0), ("std", 1)]
    )
    scale, bias = (
        torch.tensor(numbers).float().view(3, 1, 1) for numbers in (1 / 255 / std, -mean / std)
    )
    planes = image.movedim(-1, -3)

    def picked() -> Any:
        return planes if channels is None else planes[..., channels, :, :]

    def eager() -> Any:
        if out.dtype == torch.float32:
            return out.copy_(picked()).mul_(scale).add_(bias)
        return out.copy_(picked().contiguous().float().mul_(scale).add_(bias))

    def fresh() -> Any:
        return (picked().contiguous() * scale + bias).to(out.dtype)

    def in_numpy() -> Any:
        np.multiply(as_numpy(picked()), scale.numpy(), as_numpy(out))
        return np.add(as_numpy(out), bias.numpy(), as_numpy(out))

    ours = partial(laneops.image_to_tensor, image, **arguments, out=out)
    calls = Spellings(
        ours, [eager, fresh], [in_numpy] * (out.dtype == torch.float32), allocating=([fresh], [])
    )
    calls.compiled = compiled(lambda: out.copy_(picked() * scale + bias))
    if out.dtype == torch.float32 and image.shape[-1] == 3:
        blob: Any = cv2.dnn.Image2BlobParams()
        blob.scalefactor, blob.mean, blob.swapRB = (
            tuple(1 / 255 / std),
            tuple(255.0 * mean),
            bool(channels),
        )
        frames = list(image.numpy().reshape(-1, *image.shape[-3:]))
        calls.opencv = [lambda: cv2.dnn.blobFromImagesWithParams(frames, blob).reshape(out.shape)]
    return calls


def tensor_to_image(case: Case, x: torch.Tensor) -> Spellings:
    arguments = case.arguments(x)
    out, upscale, channels = (
        laneops.tensor_to_image(x, **arguments),
        arguments.get("upscale", 1),
        arguments.get("channels"),
    )
    scale, bias = arguments.get("scale", 255), arguments.get("bias", 0)

    def eager() -> Any:
        y = x.float() * scale
        y = (y.add_(bias) if bias else y).round_().clamp_(0, 255).byte()
        y = torch.pixel_shuffle(y, upscale) if upscale > 1 else y
        return out.copy_((y if channels is None else y[..., channels, :, :]).movedim(-3, -1))

    def fused() -> Any:
        y = torch.pixel_shuffle(x, upscale).movedim(-3, -1)
        y = y if channels is None else y[..., channels]
        return out.copy_((y.float() * scale + bias).round().clamp(0, 255).byte())

    ours = partial(laneops.tensor_to_image, x, **arguments, out=out)
    calls = Spellings(ours, [eager], compiled=compiled(fused), allocating=([eager], []))
    if x.dtype == torch.float32 and x.dim() == 3 and upscale == 1:
        planes = [x[channel].numpy() for channel in channels or range(len(x))]
        calls.opencv = [
            lambda: cv2.merge(
                [cv2.convertScaleAbs(plane, alpha=scale, beta=bias) for plane in planes],
                out.numpy(),
            )
        ]
    return calls
