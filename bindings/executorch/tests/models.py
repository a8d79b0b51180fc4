"""Small models, exported as users export them."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from executorch.exir import EdgeCompileConfig, to_edge
from torch import nn

aten = torch.ops.aten


class Forward(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def head():
    return nn.Sequential(nn.PixelUnshuffle(2), nn.Conv2d(4, 36, 1), nn.PixelShuffle(6))


def attention(q, mask):
    return F.scaled_dot_product_attention(q, q, q, attn_mask=mask)


def ragged(lengths, requests):
    owners = torch.repeat_interleave(lengths, output_size=2048)
    return owners, requests.index_select(0, owners)


def dynamic(x):
    high = x > 0.99
    padding = torch.full((x.shape[0], 3), 7)
    return F.pixel_shuffle(x, 2), high.any(), high.any(1), high.any((2, 3)), padding


def noise(x):
    return x + torch.rand(x.shape), x + torch.randn(x.shape)


@dataclass
class Model:
    module: nn.Module
    inputs: list
    kernels: str
    preserved: tuple = ()
    dynamic_shapes: object = None

    def export(self, path):
        program = torch.export.export(
            self.module.eval(), self.inputs[0], dynamic_shapes=self.dynamic_shapes
        )
        config = EdgeCompileConfig(preserve_ops=list(self.preserved), _check_ir_validity=False)
        path.write_bytes(to_edge(program, compile_config=config).to_executorch().buffer)
        return path


torch.manual_seed(0)
IMAGE = [(torch.rand(1, 1, 128, 128),)]
SHUFFLES = (aten.pixel_shuffle.default, aten.pixel_unshuffle.default)
MASK = (torch.rand(1, 1, 128, 128) < 0.5) & (torch.rand(128, 1) < 0.9)
MODELS = {
    "super_resolution": Model(head(), IMAGE, "permute_copy.out"),
    "super_resolution_preserved": Model(
        head(), IMAGE, "pixel_shuffle.out pixel_unshuffle.out", SHUFFLES
    ),
    "masked_attention": Model(
        Forward(attention), [(torch.rand(1, 4, 128, 32), MASK)], "any.out full_like.out"
    ),
    "ragged_batch": Model(
        Forward(ragged),
        [(torch.tensor([0, 13, 3, 16] * 64), torch.rand(256, 8))],
        "repeat_interleave.Tensor_out",
        (aten.repeat_interleave.Tensor,),
    ),
    "dynamic_shapes": Model(
        Forward(dynamic),
        [(torch.rand(batch, 12, 24, 20),) for batch in (4, 2, 7)],
        "pixel_shuffle.out any.all_out any.out any.dims_out full.out",
        SHUFFLES,
        [({0: torch.export.Dim("batch", min=2, max=8)},)],
    ),
}
NOISE = Model(Forward(noise), [(torch.zeros(200, 500),)], "rand.out randn.out")
