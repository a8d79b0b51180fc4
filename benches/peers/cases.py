"""The workloads as PyTorch tensors, and the file that a race writes."""

import argparse
import json
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter_ns, sleep
from typing import Any

import tomllib
import torch

ROOT = Path(__file__).parents[2]
DTYPES = {
    "bool": torch.bool,
    **{f"u{bits}": getattr(torch, f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"i{bits}": getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": getattr(torch, f"float{bits}") for bits in (16, 32, 64)},
    "bf16": torch.bfloat16,
    "f8e4m3fn": torch.float8_e4m3fn,
}
MAKERS = ("full", "rand", "randn", "randint", "exponential")

Row = tuple[str, float, Sequence[float | None]]


def dtype_of(name: str) -> torch.dtype:
    dtype: torch.dtype = DTYPES.get(name.lower()) or getattr(torch, name.lower())
    return dtype


def laid_out(keys: dict[str, Any], values: torch.Tensor) -> torch.Tensor:
    """`values` with the layout that `keys` ask for. PyTorch has no negative strides."""
    if "strides" not in keys:
        last = keys.get("layout") == "channels_last"
        return values.contiguous(
            memory_format=torch.channels_last if last else torch.contiguous_format
        )
    strides = [abs(stride) for stride in keys["strides"]]
    span = 1 + sum((size - 1) * stride for size, stride in zip(values.shape, strides, strict=True))
    memory = torch.zeros(span + max(strides), dtype=values.dtype)
    return memory.as_strided(values.shape, strides).copy_(values)


def tensor(keys: dict[str, Any], below: int = 100) -> torch.Tensor:
    dtype = dtype_of(keys["dtype"])
    return laid_out(
        keys, torch.randint(2 if dtype == torch.bool else below, keys["shape"]).to(dtype)
    )


@dataclass
class Case:
    operator: str
    name: str
    keys: dict[str, Any]

    @property
    def dtype(self) -> torch.dtype:
        return dtype_of(self.keys["dtype"])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.keys["shape"])

    @property
    def channels_last(self) -> bool:
        return self.keys.get("layout") == "channels_last"

    def counts(self, length: int) -> torch.Tensor:
        low, high = self.keys["counts"]
        drawn: torch.Tensor = torch.rand(length) < self.keys.get("density", 1)
        return torch.randint(low, high + 1, (length,)) * drawn

    def input(self) -> torch.Tensor:
        torch.manual_seed(0)
        chosen = torch.rand(self.shape) < self.keys.get("density", self.operator != "any")
        if self.operator == "repeat_indices":
            values = self.counts(self.shape[0])
        elif self.operator == "all_finite":
            values = torch.where(chosen, 1.0, torch.nan)
        elif self.operator in ("any", "all"):
            values = chosen
        elif self.operator in ("tensor_to_image", "multinomial"):
            values = torch.rand(self.shape)
        else:
            return tensor(self.keys, self.keys.get("weight", {"shape": [100]})["shape"][0])
        return laid_out(self.keys, values.to(self.dtype))

    def arguments(self, x: torch.Tensor) -> dict[str, Any]:
        """The keys that are arguments of the operator, with tensors in place of their tables."""
        own = ("dtype", "shape", "layout", "strides", "out", "to", "calls", "density")
        below = {"index": x.shape[self.keys["dim"]]} if "index" in self.keys else {}
        return {
            key: tensor(value, below.get(key, 100)) if isinstance(value, dict) else value
            for key, value in self.keys.items()
            if key not in own
        }

    def out(self, like: torch.Tensor) -> torch.Tensor:
        """A buffer for a result `like` this, as the case asks for it."""
        keys = self.keys.get("out", {})
        out = torch.zeros_like(like, dtype=dtype_of(keys["dtype"]) if "dtype" in keys else None)
        if "to" in self.keys:
            out = out.new_zeros(self.keys["to"])
        return laid_out(keys, out) if keys.keys() & {"strides", "layout"} else out


def medians(
    calls: Sequence[Callable[[], Any]], threads: int, rounds: int = 7, turn_ns: int = 8_000_000
) -> list[float]:
    """The nanoseconds of each call. They take turns, so that a noisy machine slows them alike."""
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, times in zip(calls, samples, strict=True):
            # The last contestant's workers may still be spinning.
            sleep(0.02 if threads > 1 else 0)
            start, warm_calls = perf_counter_ns(), 0
            while perf_counter_ns() - start < turn_ns / 2:
                call()
                warm_calls += 1
            batch, start = range(warm_calls // 300 + 1), perf_counter_ns()
            while (sample := perf_counter_ns()) - start < turn_ns:
                for _ in batch:
                    call()
                times.append((perf_counter_ns() - sample) / len(batch))
    return [round(statistics.median(times), 1) for times in samples]


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("filter", nargs="?", default="", help="take names that contain this")
    parser.add_argument("--workloads", type=Path, default=ROOT / "benches/workloads.toml")
    parser.add_argument("--out", type=Path, help="write the race to this JSON file")
    return parser


def load(path: Path, name_filter: str) -> Iterator[Case]:
    tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    tables.pop("version", None)
    for operator, cases in tables.items():
        for name, keys in cases.items():
            if name_filter in f"{operator}.{name}":
                yield Case(operator, f"{operator}.{name}", keys)


def finish(out: Path | None, title: str, method: str, peers: list[str], rows: list[Row]) -> None:
    """Prints the leads, and writes the race in the form that `laneops-perf render` reads."""
    leads = []
    for name, ours, theirs in rows:
        times = [time for time in theirs if time is not None]
        leads += [min(times) / ours] if times else []
        shown = "".join(f"{time / 1e3:11.1f}" if time else f"{'-':>11}" for time in [ours, *theirs])
        print(f"{name:36}{shown} us" + (f"{leads[-1]:9.2f}x" if times else ""))
    mean = math.exp(sum(map(math.log, leads)) / len(leads))
    print(f"{title}: {mean:.2f}x as a geometric mean, {min(leads):.2f}x at the least")
    cases = [{"name": name, "laneops_ns": ours, "peers_ns": theirs} for name, ours, theirs in rows]
    race = {"version": 1, "title": title, "method": method, "peers": peers, "cases": cases}
    if out is not None:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(json.dumps(race, indent=1) + "\n")
