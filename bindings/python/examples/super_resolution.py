"""Runs a super-resolution network in PyTorch with laneops doing its shuffle."""

import statistics
import time

import laneops
import torch
from torch import nn


class PixelShuffle(nn.Module):
    """Takes the place of `nn.PixelShuffle` for inference."""

    def __init__(self, factor: int) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return laneops.pixel_shuffle(x, self.factor)


def milliseconds(modules: list[nn.Module], x: torch.Tensor) -> list[float]:
    """The median time of each module, taken in turns."""
    samples: list[list[float]] = [[] for _ in modules]
    for _ in range(40):
        for module, times in zip(modules, samples, strict=True):
            start = time.perf_counter()
            module(x)
            times.append(1e3 * (time.perf_counter() - start))
    return [statistics.median(times) for times in samples]


@torch.inference_mode()
def main() -> None:
    torch.set_num_threads(1)
    laneops.set_num_threads(1)
    # A small ESPCN with random weights: what they are does not change the time.
    body = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 27, 3, padding=1))
    shuffles: list[nn.Module] = [nn.PixelShuffle(3), PixelShuffle(3)]
    networks: list[nn.Module] = [nn.Sequential(body, shuffle) for shuffle in shuffles]
    frame = torch.rand(1, 3, 180, 320)
    assert torch.equal(networks[0](frame), networks[1](frame))
    print(f"The outputs are identical ({laneops.backend()}, one thread).")
    for name, modules, x in [("shuffle", shuffles, body(frame)), ("network", networks, frame)]:
        stock, ours = milliseconds(modules, x)
        print(f"{name}: PyTorch {stock:.2f} ms, laneops {ours:.2f} ms, saved {stock - ours:.2f} ms")


if __name__ == "__main__":
    main()
