"""Our functions as `torch.ops.laneops.*`, which compiling, exporting and tracing can record.

A call comes here only while PyTorch is tracing, or for a tensor that has no memory of its own.
"""

import inspect
from collections.abc import Callable
from typing import Any

import torch

from . import _laneops
from ._libraries import describe_dtype
from ._shapes import KEEP_LAYOUT, LIKE

# The types in a schema, for each kind of parameter. A tensor or a number takes two.
_TYPES = {
    "Tensor": ["Tensor?"],
    "Tensors": ["Tensor[]"],
    "Operand": ["Tensor?", "Scalar?"],
    "Repeats": ["Tensor?", "SymInt?"],
    "Bool": ["bool"],
    "Int": ["SymInt?"],
    "Float": ["float"],
    "Number": ["Scalar?"],
    "Ints": ["SymInt[]?"],
    "Sizes": ["SymInt[]?"],
    "Floats": ["float[]?"],
    "Text": ["str"],
    "DType": ["ScalarType?"],
}
_LIBRARY = torch.library.Library("laneops", "DEF")  # type: ignore[no-untyped-call]
_DTYPES = {
    str(value).removeprefix("torch."): value
    for value in vars(torch).values()
    if type(value) is torch.dtype
}


def _encode(kind: str, value: Any) -> list[Any]:
    """An argument as those of the schema."""
    if kind == "Repeats" and isinstance(value, list | tuple):
        value = torch.tensor(value, dtype=torch.int64)
    if len(_TYPES[kind]) == 2:
        return [value, None] if isinstance(value, torch.Tensor) else [None, value]
    if value is not None and "[]" in _TYPES[kind][0]:
        items = list(value) if isinstance(value, list | tuple) else [value]
        # Under `torch.jit.trace` a size is a tensor, which only PyTorch's own operators can take.
        return [
            items
            if kind == "Tensors"
            else [item.item() if torch.is_tensor(item) else item for item in items]
        ]
    if value is not None and kind == "DType" and not isinstance(value, torch.dtype):
        return [_DTYPES[value if value in _DTYPES else describe_dtype(value)[0]]]
    return [value]


def _decode(kinds: list[str], encoded: tuple[Any, ...]) -> list[Any]:
    rest = iter(encoded)
    choices = [[next(rest) for _ in _TYPES[kind]] for kind in kinds]
    return [next((value for value in choice if value is not None), None) for choice in choices]


def _laid_out(name: str, x: Any, result: Any) -> Any:
    """The strides that the graph was promised. They are nearly always those that it has."""
    if isinstance(result, tuple):
        return tuple(_laid_out(name, x, part) for part in result)
    last = torch.channels_last
    keeps = name in KEEP_LAYOUT and x.is_contiguous(memory_format=last) and not x.is_contiguous()
    return result.contiguous(memory_format=last if keeps else torch.contiguous_format)


def _define(name: str, kinds: list[str]) -> Callable[..., Any]:
    function = getattr(_laneops, name)
    parameters = [*inspect.signature(function).parameters.values()][:-1]
    names = [parameter.name for parameter in parameters]
    required = {p.name for p in parameters if p.default is p.empty}
    defaults = {p.name: p.default for p in parameters if p.name not in required}

    def run(*encoded: Any) -> Any:
        values = dict(zip(names, _decode(kinds, encoded), strict=True))
        if name == "full":
            values["dtype"] = LIKE[name]((), values["value"], values["dtype"]).dtype
        # Gradients and tracing have been dealt with, and must not send the call back here.
        with torch.no_grad(), torch._C.DisableTorchFunction():
            return _laid_out(name, encoded[0], function(**values))

    def fake(*encoded: Any) -> Any:
        like = LIKE[name](*_decode(kinds, encoded))
        fresh = tuple(
            part.new_empty(part.shape) for part in (like if isinstance(like, tuple) else [like])
        )
        return _laid_out(name, encoded[0], fresh if isinstance(like, tuple) else fresh[0])

    types = [
        f"{type_} {parameter}{'_number' * index}"
        for parameter, kind in zip(names, kinds, strict=True)
        for index, type_ in enumerate(_TYPES[kind])
    ]
    results = "(Tensor, Tensor)" if name.endswith("_with_indices") else "Tensor"
    _LIBRARY.define(f"{name}({', '.join(types)}) -> {results}")  # type: ignore[no-untyped-call]
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call]
    torch.library.register_fake(f"laneops::{name}", fake, lib=_LIBRARY)
    operator = getattr(torch.ops.laneops, name).default

    def traced(*arguments: Any, out: Any = None, **keywords: Any) -> Any:
        values = {**defaults, **{names[i]: value for i, value in enumerate(arguments)}, **keywords}
        if len(values) != len(names) or any(key not in values for key in names):
            raise TypeError(f"{name}: takes the arguments {names}")
        if out is not None and "dtype" in values:
            values["dtype"] = out.dtype
        if name == "full" and out is None and torch._C._is_tracing():
            return torch.full(values["shape"], values["value"], dtype=values["dtype"])
        encoded = [part for i, kind in enumerate(kinds) for part in _encode(kind, values[names[i]])]
        result = operator(*encoded)
        if isinstance(out, list | tuple):
            return tuple(_store(name, out[i], part) for i, part in enumerate(result))
        return result if out is None else _store(name, out, result)

    return traced


def _store(name: str, out: Any, result: Any) -> Any:
    if out.dtype != result.dtype or (name != "copy" and out.shape != result.shape):
        raise ValueError(f"{name}: out: does not have the result's dtype and shape")
    return out.copy_(result)


def _refuse(name: str) -> Callable[..., Any]:
    def refused(*arguments: Any, **keywords: Any) -> Any:
        raise RuntimeError(f"{name}: a graph cannot hold a laneops generator; draw outside of it")

    return refused


TRACED = {
    name: _refuse(name) if "Generator" in kinds else _define(name, kinds)
    for name, kinds in _laneops._operators()
}


def introduce_to_dynamo() -> None:
    """A random function is left opaque, so it breaks the graph and runs as usual."""
    for name in LIKE:
        torch.compiler.substitute_in_graph(getattr(_laneops, name), skip_signature_check=True)(
            TRACED[name]
        )
