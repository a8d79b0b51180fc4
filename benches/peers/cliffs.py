"""Sweeps random shapes, strides and counts, and lists calls far slower than a peer's."""

import argparse
import math
import random
from collections.abc import Iterator
from functools import partial
from typing import Any

import laneops
import numpy as np
import torch
from cases import medians
from spellings import Call

DTYPES = [torch.uint8, torch.half, torch.float32, torch.int64]


def shape() -> list[int]:
    """Up to six dims, many of them short, with about 4,000 to 500,000 elements in all."""
    sizes = [random.choice([1, 2, 3, 4, 5, 7, 16, 33, 100]) for _ in range(random.randint(0, 5))]
    while math.prod(sizes) > 100_000:
        sizes.pop()
    sizes.append(max(2, int(2 ** random.uniform(12, 19)) // math.prod(sizes)))
    return random.sample(sizes, len(sizes))


def strided(sizes: list[int], dtype: torch.dtype) -> torch.Tensor:
    """Zeros that are permuted in memory half of the time, and sometimes have gaps."""
    order = (
        random.sample(range(len(sizes)), len(sizes))
        if random.random() < 0.5
        else [*range(len(sizes))]
    )
    steps = [random.choice([1] * 9 + [2]) for _ in sizes]
    memory = torch.empty_permuted(
        [n * step for n, step in zip(sizes, steps, strict=True)], order, dtype=dtype
    )
    return memory.zero_()[tuple(slice(None, None, step) for step in steps)]


def calls(x: torch.Tensor) -> Iterator[tuple[str, list[Call]]]:
    """Our call, and then the peers'."""
    array, sizes, dim = x.numpy(), list(x.shape), random.randrange(x.dim())
    dims = tuple(random.sample(range(x.dim()), random.randint(0, x.dim())))
    out, wide = strided(sizes, x.dtype), strided(sizes, torch.float32)
    small = strided([random.choice([1, size]) for size in sizes], x.dtype)
    mask, index = small.bool(), torch.randint(sizes[dim], (sizes[dim],))
    density = random.choice([1, 0.5, 0.01, 0])
    counts = torch.randint(1, random.choice([2, 4, 9]), index.shape) * (
        torch.rand(index.shape) < density
    )
    counts[0] = 1
    pairs: list[tuple[str, Any, Any, Any]] = [
        (
            f"any {dims}",
            partial(laneops.any, x, dims),
            partial(x.any, dims),
            partial(array.any, dims),
        ),
        (
            f"copy to {out.stride()}",
            partial(laneops.copy, x, out=out),
            partial(out.copy_, x),
            partial(np.copyto, out.numpy(), array),
        ),
        (
            f"cast to {wide.stride()}",
            partial(laneops.copy, x, out=wide),
            partial(wide.copy_, x),
            partial(np.copyto, wide.numpy(), array),
        ),
        (
            f"flip {dims}",
            partial(laneops.flip, x, dims),
            partial(x.flip, dims),
            np.flip(array, dims).copy,
        ),
        (
            f"lt {list(small.shape)}",
            partial(laneops.lt, x, small),
            partial(x.lt, small),
            partial(np.less, array, small.numpy()),
        ),
        (
            f"where {list(small.shape)}",
            partial(laneops.where, mask, x, out),
            partial(torch.where, mask, x, out),
            partial(np.where, mask.numpy(), array, out.numpy()),
        ),
        (
            f"cat {dim}",
            partial(laneops.cat, [x, x], dim),
            partial(torch.cat, [x, x], dim),
            partial(np.concatenate, [array, array], dim),
        ),
        (
            f"index_select {dim}",
            partial(laneops.index_select, x, dim, index),
            partial(x.index_select, dim, index),
            partial(array.take, index.numpy(), dim),
        ),
        (
            f"repeat {dim}, {density} of counts",
            partial(laneops.repeat_interleave, x, counts, dim),
            partial(x.repeat_interleave, counts, dim),
            partial(array.repeat, counts.numpy(), dim),
        ),
    ]
    return ((name, rest) for name, *rest in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tensors", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--slower", type=float, default=2, help="list calls this many times slower")
    options = parser.parse_args()
    random.seed(options.seed)
    torch.manual_seed(options.seed)
    torch.set_num_threads(1)
    leads = []
    for _ in range(options.tensors):
        x = strided(shape(), random.choice(DTYPES))
        for name, contestants in calls(x):
            for rounds in (1, 5):
                ours, *theirs = medians(contestants, 1, rounds, 400_000)
                if ours < options.slower * min(theirs):
                    break
            else:
                print(
                    f"{min(theirs) / ours:.2f}x {ours / 1e3:8.1f} us  {name} "
                    f"of {x.dtype} {list(x.shape)} by {x.stride()}"
                )
            leads.append(min(theirs) / ours)
    cliffs = sum(lead < 1 / options.slower for lead in leads)
    mean = math.exp(sum(map(math.log, leads)) / len(leads))
    print(
        f"{len(leads)} calls: {mean:.2f}x as a geometric mean, "
        f"{min(leads):.2f}x at the least, {cliffs} cliffs"
    )
    raise SystemExit(cliffs > 0)


if __name__ == "__main__":
    main()
