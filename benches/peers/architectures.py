"""Real architectures with random weights, whose values do not change the time."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import nn

Model = tuple[nn.Module, tuple[torch.Tensor, ...]]


class FirstOutput(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(*inputs)[0]


def transformer(name: str, model: str, **config: Any) -> Any:
    settings = getattr(transformers, f"{name}Config")(**config)
    settings._attn_implementation = "sdpa"
    return getattr(transformers, model)(settings)


def bert(tokens: int = 128, width: int = 384, layers: int = 3) -> Model:
    """MiniLM's layers, with some padding."""
    model = transformer(
        "Bert",
        "BertModel",
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=12,
        intermediate_size=4 * width,
        vocab_size=8000,
    )
    mask = (torch.arange(tokens) < 0.8 * tokens).long()[None]
    return FirstOutput(model), (torch.randint(8000, (1, tokens)), mask)


def small_llama(model: str, layers: int, **config: Any) -> Any:
    """SmolLM2-135M's layers."""
    return transformer(
        "Llama",
        model,
        hidden_size=576,
        num_hidden_layers=layers,
        num_attention_heads=9,
        num_key_value_heads=3,
        intermediate_size=1536,
        **config,
    )


def llama() -> Model:
    model = small_llama("LlamaModel", 2, vocab_size=8000, use_cache=False)
    return FirstOutput(model), (torch.randint(8000, (1, 256)),)


def vit() -> Model:
    model = transformer(
        "ViT",
        "ViTModel",
        hidden_size=384,
        num_hidden_layers=3,
        num_attention_heads=6,
        intermediate_size=1536,
    )
    return FirstOutput(model), (torch.rand(1, 3, 224, 224),)


def whisper() -> Model:
    """The encoder of Whisper tiny."""
    model = transformer("Whisper", "WhisperModel", encoder_layers=2, decoder_layers=1).encoder
    return FirstOutput(model), (torch.rand(1, 80, 3000),)


class Detector(nn.Module):
    """YOLO's parts: strided convolutions, split blocks, pooling, a pyramid, and joined heads."""

    def __init__(self) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
            return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2), nn.SiLU())

        widths = [3, 16, 32, 64, 128]
        self.down = nn.ModuleList(
            layer(a, b, 3, 2) for a, b in zip(widths, widths[1:], strict=False)
        )
        self.halves = nn.ModuleList(layer(width // 2, width // 2) for width in widths[1:])
        self.pooled, self.joined = layer(256, 64, 1), layer(128, 64, 1)
        self.heads = nn.ModuleList(nn.Conv2d(64, 84, 1) for _ in range(2))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        levels = []
        for down, half in zip(self.down, self.halves, strict=True):
            kept, changed = down(x).chunk(2, 1)
            levels.append(x := torch.cat([kept, half(changed)], 1))
        coarse = self.pooled(torch.cat([x, nn.functional.max_pool2d(x, 5, 1, 2)], 1))
        fine = self.joined(
            torch.cat([nn.functional.interpolate(coarse, scale_factor=2), levels[2]], 1)
        )
        found = [
            head(level).flatten(2) for head, level in zip(self.heads, [fine, coarse], strict=True)
        ]
        return torch.cat(found, 2).transpose(1, 2).contiguous()


LOWERED: dict[str, Callable[[], Model]] = {
    "bert": bert,
    "llama_prompt": llama,
    "vit": vit,
    "whisper_encoder": whisper,
    "detector": lambda: (Detector(), (torch.rand(1, 3, 320, 320),)),
}
