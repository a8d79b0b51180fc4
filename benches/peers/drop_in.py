"""Lists the calls that `laneops.torch` serves and makes slower, over common shapes and layouts."""

import argparse
import itertools
import math
import statistics
from collections.abc import Callable

import laneops.torch
import torch
import torch.nn.functional as F
from cases import medians

DTYPES = [torch.float32, torch.bfloat16, torch.uint8, torch.int64]
SHAPES = [(1, 64, 8, 8), (1, 4, 64, 64), (1, 256, 14, 14), (1, 12, 112, 112), (4, 512, 6, 6)]
LAYOUTS = [torch.contiguous_format, torch.channels_last]

# What a call that is handed back loses anyway.
HANDING_BACK_NS = 800


def calls(x: torch.Tensor) -> dict[str, Callable[[], object]]:
    y, zeros, mask, half = x.clone(), torch.zeros_like(x), x > 50, x.shape[3] // 2
    row, pixel = x[:, :, :1].clone(), x[:, :, :1, :1].clone()
    channels, columns = torch.randperm(x.shape[1]), torch.randperm(x.shape[3])
    other_layout = LAYOUTS[x.is_contiguous()]
    pools: dict[str, Callable[[], object]] = {
        "max_pool2d by 2": lambda: F.max_pool2d(x, 2),
        "max_pool2d by 3": lambda: F.max_pool2d(x, 3, 2, 1),
        "max_pool2d by 5": lambda: F.max_pool2d(x, 5, 1, 2),
        "upsample": lambda: F.interpolate(x, scale_factor=2),
    }
    return (pools if x.is_floating_point() else {}) | {
        "pixel_shuffle": lambda: F.pixel_shuffle(x, 2),
        "pixel_unshuffle": lambda: F.pixel_unshuffle(x, 2),
        "cat of channels": lambda: torch.cat([x, y], 1),
        "cat of rows": lambda: torch.cat([x, y], 2),
        "cat of columns": lambda: torch.cat([x, y], 3),
        "swap of channels": lambda: torch.cat(x.chunk(2, 1)[::-1], 1),
        "swap of columns": lambda: torch.cat([x[..., half:], x[..., :half]], 3),
        "where": lambda: torch.where(mask, x, y),
        "masked_fill": lambda: x.masked_fill(mask, 0),
        "lt": lambda: x < y,
        "eq with a row": lambda: x == row,
        "ge with a pixel": lambda: x >= pixel,
        "any": zeros.any,
        "any of channels": lambda: zeros.any(1),
        "all of columns": lambda: mask.all(3),
        "index_select of channels": lambda: x.index_select(1, channels),
        "index_select of columns": lambda: x.index_select(3, columns),
        "other layout": lambda: x.contiguous(memory_format=other_layout),
        "transpose": lambda: x.mT.contiguous(),
        "split of heads": lambda: x.transpose(1, 2).contiguous(),
        **{f"to {to}": getattr(x, to) for to in "double float half bfloat16 int bool".split()},
        "cast of a mask": lambda: mask.to(x.dtype),
        "pad": lambda: F.pad(x, (1, 1, 1, 1)),
        "slice of columns": lambda: x[..., 1:].clone(),
        "slice of channels": lambda: x[:, : x.shape[1] // 2].clone(),
        "broadcast of a pixel": lambda: y.copy_(pixel),
        "broadcast of a row": lambda: y.copy_(row),
        "repeat": lambda: x.repeat(1, 1, 1, 2),
    }


def is_served(call: Callable[[], object]) -> bool:
    laneops.torch.stats(reset=True)
    with laneops.torch.enable():
        call()
    return any(counts.served for counts in laneops.torch.stats().values())


def on_and_off(call: Callable[[], object], rounds: int) -> list[float]:
    times: list[list[float]] = [[], []]
    for _ in range(rounds):
        with laneops.torch.enable():
            times[0] += medians([call], 1, 1, 1_000_000)
        times[1] += medians([call], 1, 1, 1_000_000)
    return [statistics.median(side) for side in times]


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slower", type=float, default=1.1, help="list calls this much slower")
    options = parser.parse_args()
    torch.set_num_threads(1)
    leads, slower = [], 0
    for dtype, shape, layout in itertools.product(DTYPES, SHAPES, LAYOUTS):
        x = (torch.rand(shape) * 100).to(dtype).contiguous(memory_format=layout)
        for name, call in calls(x).items():
            if not is_served(call):
                continue
            for rounds in (1, 7):
                on, off = on_and_off(call, rounds)
                if on < max(options.slower * off, off + HANDING_BACK_NS):
                    break
            else:
                print(f"{off / on:.2f}x {on / 1e3:8.1f} us  {name} of {dtype} {shape}, {layout}")
                slower += 1
            leads.append(off / on)
    mean = math.exp(sum(map(math.log, leads)) / len(leads))
    print(
        f"{len(leads)} calls served: {mean:.2f}x as a geometric mean, "
        f"{min(leads):.2f}x at the least, {slower} slower"
    )
    raise SystemExit(slower > 0)


if __name__ == "__main__":
    main()
