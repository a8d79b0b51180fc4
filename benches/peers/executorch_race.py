"""Hands the workloads to the C++ race against ExecuTorch's own kernels."""

import subprocess
import tempfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

import cases
import torch

# ExecuTorch's numbers for its dtypes.
CODES = {
    "u8": 0,
    "i16": 2,
    "i32": 3,
    "i64": 4,
    "f16": 5,
    "f32": 6,
    "f64": 7,
    "bool": 11,
    "bf16": 15,
}


def joined(kind: str, numbers: Iterable[int]) -> str:
    return kind + ",".join(map(str, numbers))


def describe(case: cases.Case, folder: Path) -> str | None:
    """The race's line for a case, if ExecuTorch has a kernel for it."""
    keys, operator, shape = case.keys, case.operator, case.shape
    if case.channels_last or operator not in (
        *("pixel_shuffle", "pixel_unshuffle", "permute_copy", "any"),
        *("repeat_indices", "full", "rand", "randn"),
    ):
        return None
    kernel, dtype = f"{operator}.out", CODES[keys["dtype"]]
    if operator in cases.MAKERS:
        value = (
            [f"{'if'[isinstance(keys['value'], float)]}{keys['value']}"] if "value" in keys else []
        )
        words = [joined("l", shape), *value]
    else:
        x, path = case.input(), folder / case.name
        path.write_bytes(x.view(torch.uint8).numpy().tobytes())
        if "factor" in keys:
            out, words = getattr(torch, operator)(x, keys["factor"]), [f"i{keys['factor']}"]
        elif operator == "permute_copy":
            out, words = x.permute(keys["dims"]), [joined("l", keys["dims"])]
        elif operator == "repeat_indices":
            out = torch.repeat_interleave(x)
            kernel, words = "repeat_interleave.Tensor_out", [f"i{len(out)}"]
        elif "dims" not in keys:
            out, kernel, words = x.any(), "any.all_out", []
        else:
            out, one = x.any(keys["dims"]), len(keys["dims"]) == 1
            kernel = "any.out" if one else "any.dims_out"
            words = [joined("i" if one else "l", keys["dims"]), "b0"]
        shape, words = out.shape, [joined("t", x.shape), str(path), *words]
    out_dtype = CODES["bool"] if operator == "any" else dtype
    return " ".join([f"aten::{kernel} {dtype} {out_dtype}", joined("o", shape), *words])


def main() -> None:
    parser = cases.parser(__doc__)
    parser.add_argument("--program", type=Path, required=True, help="the built executorch_race")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        chosen = cases.load(options.workloads, options.filter)
        lines = {case.name: line for case in chosen if (line := describe(case, Path(name)))}
        printed = subprocess.check_output(
            [options.program], input="\n".join(lines.values()), text=True
        )
    times = [[float(time) for time in line.split()] for line in printed.splitlines()]
    cases.finish(
        options.out,
        "ExecuTorch's kernels, one thread",
        "Medians from C++, taking turns in one process, through ExecuTorch's boxed calls. The peer "
        "is the wheel's optimized kernel library.",
        [f"ExecuTorch {metadata.version('executorch')}"],
        [(key, ours, theirs) for key, (ours, *theirs) in zip(lines, times, strict=True)],
    )


if __name__ == "__main__":
    main()
