"""Whole requests to unchanged PyTorch models, with and without `laneops.torch`."""

import statistics
from collections.abc import Callable
from functools import partial
from time import perf_counter_ns

import architectures
import cases
import laneops.torch
import torch
import torchvision
from torch import nn

Request = Callable[[], torch.Tensor]


def frame(height: int, width: int) -> torch.Tensor:
    return torch.randint(256, (1, height, width, 3), dtype=torch.uint8)


def planes(image: torch.Tensor) -> torch.Tensor:
    return image.permute(0, 3, 1, 2).contiguous().float() / 255


def upscaler() -> Request:
    """ESPCN by 4, from bytes to bytes."""
    layers = [nn.Conv2d(3, 64, 5, padding=2), nn.Tanh(), nn.Conv2d(64, 32, 3, padding=1), nn.Tanh()]
    model, image = (
        nn.Sequential(*layers, nn.Conv2d(32, 48, 3, padding=1), nn.PixelShuffle(4)),
        frame(135, 240),
    )
    return lambda: (
        model(planes(image)).mul_(255).clamp_(0, 255).byte().permute(0, 2, 3, 1).contiguous()
    )


def classifier(name: str) -> Request:
    model, image = torchvision.models.get_model(name).eval(), frame(224, 224)
    return lambda: model((planes(image) - 0.45) / 0.225).softmax(1)


def encoder() -> Request:
    model, inputs = architectures.bert(layers=6)
    return lambda: model.eval()(*inputs).mean(1)


def sampler() -> Request:
    """Eight tokens after a prompt of 64."""
    model = architectures.small_llama("LlamaForCausalLM", 4, vocab_size=16_000).eval()
    prompt = torch.randint(16_000, (1, 64))

    def request() -> torch.Tensor:
        torch.manual_seed(0)
        tokens: torch.Tensor = model.generate(
            prompt, do_sample=True, min_new_tokens=8, max_new_tokens=8, pad_token_id=0
        )
        return tokens

    return request


REQUESTS: dict[str, Callable[[], Request]] = {
    "upscaler": upscaler,
    "resnet18": lambda: classifier("resnet18"),
    "shufflenet_v2": lambda: classifier("shufflenet_v2_x1_0"),
    "transformer_encoder": encoder,
    "sampling_language_model": sampler,
}


@torch.inference_mode()
def main() -> None:
    parser = cases.parser(__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--small-pages", action="store_true", help="time the kernels alone")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    enable = partial(laneops.torch.enable, huge_pages=not options.small_pages)
    switches: list[Callable[[], object]] = [enable, laneops.torch.disable]
    rows: list[cases.Row] = []
    for name in (name for name in REQUESTS if options.filter in name):
        request, start = REQUESTS[name](), perf_counter_ns()
        expected, samples = request(), (list[int](), list[int]())
        while len(samples[1]) < 30 or perf_counter_ns() - start < 6e9:
            for switch, times in zip(switches, samples, strict=True):
                switch()
                began, result = perf_counter_ns(), request()
                times.append(perf_counter_ns() - began)
                assert torch.equal(result, expected), name
        rows.append((name, statistics.median(samples[0]), [statistics.median(samples[1])]))
    cases.finish(
        options.out,
        "Whole requests in PyTorch, "
        + ("one thread" if options.threads == 1 else f"{options.threads} threads"),
        "Medians of eager f32 requests with their pre- and post-processing, with the switch "
        f"on and off in turns. It {'does not ask' if options.small_pages else 'asks'} for huge "
        "pages. The weights are random, and the outputs are identical.",
        [f"PyTorch {torch.__version__.partition('+')[0]}"],
        rows,
    )


if __name__ == "__main__":
    main()
