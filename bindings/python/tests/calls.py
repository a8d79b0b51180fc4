"""A call of each operator on a tensor of `[N, 8, H, W]` floats, in our spelling and PyTorch's."""

import laneops
import torch
import torch.nn.functional as F

INDEX = torch.tensor([3, 0, 3])
MEAN, STD = [0.1, 0.2, 0.3], [0.5, 0.25, 2.0]


def both(name, call, theirs=None):
    theirs = theirs or getattr(torch, name, None) or getattr(F, name)
    return {name: (lambda x: call(getattr(laneops, name), x), lambda x: call(theirs, x))}


def normalise(image):
    mean, std = (torch.tensor(numbers, dtype=torch.float64) for numbers in (MEAN, STD))
    scaled = image[..., [2, 1, 0]] * (0.5 / std).float() + (-mean / std).float()
    return scaled.movedim(-1, -3)


def to_image(x):
    return (F.pixel_shuffle(x, 2) * 255).round().clamp(0, 255).byte().movedim(-3, -1)


CALLS = {
    "copy": (lambda x: laneops.copy(x.mT, dtype=torch.half), lambda x: x.mT.half()),
    "convert": (
        lambda x: laneops.convert(x, "int8", scale=30, bias=1),
        lambda x: (x * 30 + 1).round().clamp(-128, 127).char(),
    ),
    "image_to_tensor": (
        lambda x: laneops.image_to_tensor(x, mean=MEAN, std=STD, scale=0.5, channels=(2, 1, 0)),
        normalise,
    ),
    "tensor_to_image": (lambda x: laneops.tensor_to_image(x, upscale=2), to_image),
    **both("pixel_shuffle", lambda f, x: f(x, 2)),
    **both("pixel_unshuffle", lambda f, x: f(x, 2)),
    **both("depth_to_space", lambda f, x: f(x, 2, "CRD"), lambda x, r, _: F.pixel_shuffle(x, r)),
    **both("space_to_depth", lambda f, x: f(x, 2, "CRD"), lambda x, r, _: F.pixel_unshuffle(x, r)),
    **both("permute_copy", lambda f, x: f(x, (3, 0, 2, 1))),
    **both("flip", lambda f, x: f(x, (1, -1))),
    **both("roll", lambda f, x: f(x, (3, -5), (2, 3))),
    **both("cat", lambda f, x: f([x, x[..., :1], x], -1)),
    **both("pad", lambda f, x: f(x, (1, -2, 3, 0), value=7)),
    **both("index_select", lambda f, x: f(x, 1, INDEX)),
    **both("embedding", lambda f, x: f(INDEX, x[0, 0]), F.embedding),
    **both("upsample_nearest2d", lambda f, x: f(x, scale_factor=(2, 1.5)), F.interpolate),
    **both("max_pool2d", lambda f, x: f(x, 3, 2, 1, ceil_mode=True)),
    **both("max_pool2d_with_indices", lambda f, x: f(x, (2, 3), padding=1)),
    **both("eq", lambda f, x: f(x, 0)),
    **both("ne", lambda f, x: f(x, x[:1])),
    **both("lt", lambda f, x: f(x, x[..., :1])),
    **both("le", lambda f, x: f(x, 0.1)),
    **both("gt", lambda f, x: f(x, x[0, 0, 0])),
    **both("ge", lambda f, x: f(x, -1)),
    **both("logical_not", lambda f, x: f(x)),
    **both("logical_and", lambda f, x: f(x > 0, x[0] < 2)),
    **both("logical_or", lambda f, x: f(x > 2, x[0] < 0)),
    **both("where", lambda f, x: f(x[..., :1] > 0, x, -1.0)),
    **both("masked_fill", lambda f, x: f(x, x[0, 0] > 0, float("-inf"))),
    **both("any", lambda f, x: f(x > 6, (1, 3), True)),
    **both("all", lambda f, x: f(x, 1)),
    "all_finite": (lambda x: laneops.all_finite(1 / x, -1), lambda x: (1 / x).isfinite().all(-1)),
    **both(
        "repeat_indices",
        lambda f, x: f(INDEX + (x.sum() * 0).long(), output_size=6),
        torch.repeat_interleave,
    ),
    **both("repeat_interleave", lambda f, x: f(x, 3, 2)),
    **both("full", lambda f, x: f(x.shape, 1.5, dtype=x.dtype)),
}
