"""Allocates results in the library that they belong to."""

import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy

_NUMPY_NAMES = {"u": "uint", "i": "int", "f": "float", "bf": "bfloat", "bool": "bool"}


@cache
def _long_name(dtype: str) -> str:
    kind = dtype.rstrip("0123456789")
    return _NUMPY_NAMES[kind] + dtype.removeprefix(kind)


@cache
def _torch_maker(dtype: str, channels_last: bool) -> Callable[[Sequence[int]], Any]:
    torch = sys.modules["torch"]
    layout = {"memory_format": torch.channels_last} if channels_last else {}
    element = getattr(torch, _long_name(dtype))
    return partial(torch.empty, dtype=element, device=torch.device("cpu"), **layout)


def describe_dtype(dtype: Any) -> tuple[str, bool]:
    """The name of a maker's dtype, and whether it is PyTorch's."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(dtype, torch.dtype):
        return str(dtype).removeprefix("torch."), True
    dtype = numpy.dtype(dtype)
    if not dtype.isnative:
        raise TypeError(f"dtype: {dtype} does not have the native byte order")
    return dtype.name, False


def empty(in_torch: bool, shape: Sequence[int], dtype: str, channels_last: bool) -> Any:
    """An uninitialised tensor. NumPy has no bf16, and gets integers of its size instead."""
    if in_torch:
        try:
            return _torch_maker(dtype, channels_last)(shape)
        except RuntimeError as error:
            raise MemoryError(str(error)) from None
    name = "uint16" if dtype == "bf16" else _long_name(dtype)
    if channels_last:
        n, c, h, w = shape
        return numpy.empty((n, h, w, c), name).transpose(0, 3, 1, 2)
    return numpy.empty(shape, name)


def hand_over(result: Any, like: Any) -> Any:
    """`result` in the library of `like`, if that can import DLPack, and else as it is."""
    if not isinstance(like, numpy.ndarray):
        if hasattr(like, "__array_namespace__"):
            return like.__array_namespace__().from_dlpack(result)
        library = sys.modules.get(type(like).__module__.partition(".")[0])
        if library is not None and hasattr(library, "from_dlpack"):
            return library.from_dlpack(result)
    return result
