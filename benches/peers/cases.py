"""The workloads as PyTorch tensors, and the file that a race writes."""

import argparse
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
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
}
MAKERS = ("full", "rand", "randn", "randint")

Row = tuple[str, float, Sequence[float | None]]


@dataclass
class Case:
    operator: str
    name: str
    keys: dict[str, Any]

    @property
    def dtype(self) -> torch.dtype:
        name = self.keys["dtype"].lower()
        dtype: torch.dtype = DTYPES.get(name) or getattr(torch, name)
        return dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.keys["shape"])

    @property
    def channels_last(self) -> bool:
        return self.keys.get("layout") == "channels_last"

    def laid_out(self, tensor: torch.Tensor) -> torch.Tensor:
        layout = torch.channels_last if self.channels_last else torch.contiguous_format
        return tensor.contiguous(memory_format=layout)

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
        else:
            values = chosen if self.operator in ("any", "all") else torch.randint(100, self.shape)
        return self.laid_out(values.to(self.dtype))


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
