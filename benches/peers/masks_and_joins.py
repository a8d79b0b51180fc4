"""PyTorch's and NumPy's ways to run the operators that have PyTorch's names and arguments."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import laneops
import numpy as np
import torch
import torch.nn.functional as F
from cases import Case, tensor
from spellings import Spellings, as_numpy, then

UFUNCS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
UFUNCS |= {name: name for name in ("logical_not", "logical_and", "logical_or")}


def in_numpy(name: str, x: Any, rest: list[Any]) -> tuple[Callable[..., Any] | None, bool]:
    """NumPy's call, and whether it takes `out=`."""
    if name in UFUNCS:
        return partial(getattr(np, UFUNCS[name]), x, *rest), True
    numbers = [np.float32(value) if isinstance(value, float) else value for value in rest]
    calls: dict[str, tuple[Callable[..., Any], bool]] = {
        "cat": (partial(np.concatenate, x, *rest), True),
        "index_select": (lambda **out: np.take(x, rest[1], rest[0], mode="clip", **out), True),
        "embedding": (lambda **out: np.take(rest[0], x, 0, mode="clip", **out), True),
        "flip": (lambda: np.flip(x, rest[0]).copy(), False),
        "roll": (partial(np.roll, x, *rest), False),
        "where": (partial(np.where, x, *numbers), False),
        "masked_fill": (lambda: np.where(rest[0], numbers[1], x), False),
    }
    return calls.get(name, (None, False))


def like_pytorch(case: Case, x: Any) -> Spellings:
    name, keywords = case.operator, case.arguments(x)
    if name == "cat":
        x = [x, *map(tensor, keywords.pop("tensors"))]
    ours, rest = partial(getattr(laneops, name), x, **keywords), list(keywords.values())
    result = ours()
    out = tuple(map(torch.zeros_like, result)) if isinstance(result, tuple) else case.out(result)
    if name == "upsample_nearest2d":
        theirs = partial(F.interpolate, x, **keywords)
    elif name.startswith("max_pool") or name in ("pad", "embedding"):
        theirs = partial(getattr(F, name), x, **keywords)
    else:
        theirs = partial(getattr(torch, name), x, *rest)
    calls = Spellings(partial(ours, out=out), [theirs], allocating=([theirs], []))
    if (
        name in UFUNCS
        or name in ("cat", "index_select")
        or (name == "where" and all(map(torch.is_tensor, rest)))
    ):
        calls.torch.append(partial(theirs, out=out))

    def convert(value: Any) -> Any:
        return as_numpy(value) if torch.is_tensor(value) else value

    array = [*map(convert, x)] if name == "cat" else as_numpy(x)
    call, takes_out = in_numpy(name, array, [*map(convert, rest)])
    if call is not None and not (name in UFUNCS and x.dtype == torch.bfloat16):
        calls.numpy = [partial(call, out=convert(out)) if takes_out else call]
        calls.allocating[1].append(call)
    if name == "flip" and x.dim() == 3 and x.dtype == torch.uint8 and rest in ([[0]], [[1]]):
        calls.opencv = [then(out, cv2.flip, array, rest[0][0], convert(out))]
    if name == "cat" and rest == [-1] and all(part.shape[2:] == (1,) for part in x):
        calls.opencv = [then(out, cv2.merge, array, convert(out))]
    return calls
