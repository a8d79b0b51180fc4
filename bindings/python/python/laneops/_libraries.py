"""What the extension asks about other libraries' objects, when it cannot tell by itself."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy


def describe_dtype(dtype: Any) -> tuple[str, bool]:
    """The name of a dtype, and whether it is PyTorch's."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(dtype, torch.dtype):
        return str(dtype).removeprefix("torch."), True
    if isinstance(dtype, str) and dtype.startswith(("bfloat", "float8")):
        return dtype, False
    if not numpy.dtype(dtype).isnative:
        raise TypeError(f"dtype: {numpy.dtype(dtype)} does not have the native byte order")
    return numpy.dtype(dtype).name, False


def check_input(tensor: Any, argument: str) -> None:
    """Refuses a tensor whose memory is not all that there is to it."""
    if isinstance(tensor, numpy.ndarray) and numpy.ma.is_masked(tensor):
        raise ValueError(f"{argument}: has masked elements; call filled() to give them a value")


def is_mutable(out: Any) -> bool:
    """DLPack does not say that an array is immutable, but it refuses to have nothing assigned."""
    check_input(out, "out")
    try:
        if hasattr(out, "__getitem__") and not isinstance(out, numpy.ndarray):
            out[slice(0) if len(out.shape) else False] = 0
    except TypeError:
        return False
    return True


def is_traced() -> bool:
    """Whether PyTorch is recording this thread's operators."""
    torch = sys.modules["torch"]
    modes = (
        torch._C._len_torch_dispatch_stack() or torch._ops._len_torch_dispatch_stack_pre_dispatch()
    )
    return bool(modes) or torch._C._get_tracing_state() is not None


def torch_fault(tensor: Any, written: bool) -> str | None:
    """Why a tensor is not plain memory. If it is, and is to be `written`, autograd is told so."""
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled() and not is_traced():
        return "requires grad, which laneops cannot track; use torch.no_grad() or detach()"
    if is_traced() or torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python):
        return "traced"
    if tensor.device.type != "cpu":
        return f"cannot be read as CPU memory (dtype {tensor.dtype}, device {tensor.device})"
    if tensor.is_neg():
        return "is a lazily negated view; call resolve_neg()"
    if tensor._is_zerotensor() or torch._is_functional_tensor(tensor) or tensor.is_nested:
        return "cannot be read, since it has no plain memory of its own; call clone()"
    if not torch._C._has_storage(tensor):
        return f"cannot be read, since it has no storage (layout {tensor.layout})"
    reach = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    needed = (tensor.storage_offset() + reach + 1) * tensor.element_size()
    storage = tensor.untyped_storage()
    if tensor.numel() and (storage.nbytes() < needed or not storage.data_ptr()):
        return "cannot be read, since its storage has been freed or shrunk"
    if written and not tensor.is_inference():
        torch.autograd.graph.increment_version(tensor)
    return None


def sample_tensors() -> list[tuple[Any, int]]:
    """An ordinary tensor, one from inference mode and a negated view, with their dispatch keys."""
    torch = sys.modules["torch"]
    with torch._C._DisableFuncTorch():
        with torch.inference_mode(False):
            ordinary = torch.empty(1, device="cpu")
        with torch.inference_mode():
            inference = torch.empty(1, device="cpu")
        samples = ordinary, inference, torch._neg_view(ordinary)
    if torch_fault(ordinary, False) or torch_fault(inference, False):
        raise RuntimeError("new tensors are not plain memory")
    return [(sample, torch._C._dispatch_keys(sample).raw_repr()) for sample in samples]


def torch_empty(shape: Sequence[int], strides: Sequence[int], dtype: str) -> tuple[Any, int]:
    """An uninitialised tensor, and its address."""
    torch = sys.modules["torch"]
    try:
        tensor = torch.empty_strided(shape, strides, dtype=getattr(torch, dtype), device="cpu")
    except RuntimeError as error:
        raise MemoryError(str(error)) from None
    return tensor, tensor.data_ptr()


def hand_over(result: Any, like: Any) -> Any:
    """`result` in the library of `like`, if that can import DLPack, and else as it is."""
    if not isinstance(like, numpy.ndarray):
        if hasattr(like, "__array_namespace__"):
            return like.__array_namespace__().from_dlpack(result)
        library = sys.modules.get(type(like).__module__.partition(".")[0])
        if library is not None and hasattr(library, "from_dlpack"):
            return library.from_dlpack(result)
    return result
