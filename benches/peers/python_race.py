"""Races laneops against the libraries that Python programs use, checking every result."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import cases
import casts
import cv2
import laneops
import numpy as np
import onnxruntime
import spellings
import torch
from masks_and_joins import like_pytorch
from spellings import Call, Spellings

SPELLERS: dict[str, Callable[[cases.Case, torch.Tensor], Spellings]] = {
    **dict.fromkeys(
        "pixel_shuffle pixel_unshuffle depth_to_space space_to_depth".split(), spellings.shuffle
    ),
    **dict.fromkeys(["any", "all", "all_finite"], spellings.reduce),
    **dict.fromkeys(["repeat_indices", "repeat_interleave"], spellings.repeat),
    **{
        name: getattr(casts, name)
        for name in "copy convert image_to_tensor tensor_to_image".split()
    },
    "permute_copy": spellings.permute,
    "multinomial": spellings.multinomial,
}


def spell(case: cases.Case) -> Spellings:
    if case.operator in cases.MAKERS:
        return spellings.make(case)
    return SPELLERS.get(case.operator, like_pytorch)(case, case.input())


def values(result: Any, dtype: torch.dtype) -> torch.Tensor:
    if isinstance(result, tuple):
        return torch.cat([values(part, dtype) for part in result])
    tensor = torch.as_tensor(result)
    # NumPy holds some floats as integers.
    is_disguised = not torch.is_tensor(result) and dtype in (torch.bfloat16, torch.float8_e4m3fn)
    return (tensor.view(dtype) if is_disguised else tensor).double().clone()


def check(case: cases.Case, calls: list[Call]) -> None:
    """All calls give the same result, or for random numbers the same mean and spread."""
    dtype = first.dtype if torch.is_tensor(first := calls[0]()) else torch.uint8
    expected = values(first, dtype)
    for call in calls:
        # Most calls share a buffer, where one that wrote nothing must not find the answer.
        if isinstance(result := call(), torch.Tensor | np.ndarray):
            result[...] = not result.reshape(-1)[0]
        actual = values(call(), dtype)
        assert actual.shape == expected.shape, case.name
        if case.operator == "multinomial":
            assert 0 <= actual.min() and actual.max() < case.shape[1], case.name
        elif case.operator in cases.MAKERS[1:]:
            moments = [[float(part.mean()), float(part.std())] for part in (actual, expected)]
            assert np.allclose(moments[0], moments[1], 0, 0.05 * moments[1][1]), case.name
        else:
            # Some peers fuse the product and the sum, or round ties another way.
            slack = {"image_to_tensor": 0.02, "tensor_to_image": 1}.get(case.operator, 0)
            assert torch.allclose(actual, expected, 0, slack), case.name


def without_out(case: cases.Case, call: "partial[Any]") -> Call:
    keywords, arguments = dict(call.keywords), call.args
    out = keywords.pop("out")
    if case.operator in (*cases.MAKERS, "copy", "image_to_tensor"):
        keywords["dtype"] = out.dtype
    if "to" in case.keys:
        arguments = (arguments[0].expand(case.keys["to"]),)
    return partial(call.func, *arguments, **keywords)


def main() -> None:
    parser = cases.parser(__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--allocating", action="store_true", help="make each result afresh")
    options = parser.parse_args()
    for set_threads in (torch.set_num_threads, laneops.set_num_threads, cv2.setNumThreads):
        set_threads(options.threads)
    rows: list[cases.Row] = []
    for case in cases.load(options.workloads, options.filter):
        print(case.name, file=sys.stderr)
        spelled = spell(case)
        ours: Call = spelled.laneops
        peers = [spelled.torch, spelled.numpy, spelled.ort, spelled.opencv, spelled.compiled]
        if options.allocating:
            ours, peers = without_out(case, spelled.laneops), [*spelled.allocating]
        calls = [ours, *(call for peer in peers for call in peer)]
        if not options.allocating:
            check(case, calls)
        times = iter(cases.medians(calls, options.threads))
        rows.append(
            (case.name, next(times), [min([next(times) for _ in p], default=None) for p in peers])
        )
    threads = "one thread" if options.threads == 1 else f"{options.threads} threads"
    names = [f"PyTorch {torch.__version__.partition('+')[0]}", f"NumPy {np.__version__}"]
    others = [
        f"ONNX Runtime {onnxruntime.__version__}",
        f"OpenCV {cv2.__version__}",
        "torch.compile",
    ]
    how = (
        "Every call allocates its result."
        if options.allocating
        else "Each peer runs its fastest spelling, into an existing buffer where it can."
    )
    cases.finish(
        options.out,
        f"Python peers on {options.workloads.name}, {threads}"
        + ", without out=" * options.allocating,
        f"Medians from Python on the {laneops.backend()} backend, taking turns in one process. "
        f"{how} NumPy always has one thread.",
        names if options.allocating else names + others,
        rows,
    )


if __name__ == "__main__":
    main()
