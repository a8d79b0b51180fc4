"""A photo into a pretrained ResNet-18, and a network's output back to a picture.

Both ends are checked against torchvision. Usage: photo.py [PHOTO [OUTPUT]]. Without a photo, it
draws one. The weights are timm's `resnet18.a1_in1k`, from the Hugging Face hub.
"""

import sys
import timeit
from collections.abc import Callable
from typing import Any

import laneops
import numpy as np
import timm
import torch
from PIL import Image
from torchvision.transforms.v2 import functional as vision

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def compare(name: str, ours: Callable[[], Any], theirs: Callable[[], Any]) -> None:
    fast, slow = (1e6 * min(timeit.repeat(call, number=1, repeat=50)) for call in (ours, theirs))
    print(f"{name}: laneops {fast:.0f} us, torchvision {slow:.0f} us")


@torch.inference_mode()
def main() -> None:
    torch.set_num_threads(1)
    drawn = Image.effect_mandelbrot((224, 224), (-2, -1.5, 1, 1.5), 50)
    photo = Image.open(sys.argv[1]) if sys.argv[1:] else drawn
    pixels = torch.from_numpy(np.array(photo.convert("RGB").resize((224, 224))))[None]

    def ours() -> Any:
        return laneops.image_to_tensor(pixels, mean=MEAN, std=STD)

    def theirs() -> Any:
        planes = pixels.permute(0, 3, 1, 2).contiguous()
        return vision.normalize(vision.to_dtype(planes, torch.float32, scale=True), MEAN, STD)

    torch.testing.assert_close(ours(), theirs(), rtol=0, atol=1e-5)
    network: Any = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    classes = [int(network(x).argmax()) for x in (ours(), theirs())]
    assert classes[0] == classes[1]
    print(f"The ImageNet class is {classes[0]}, from either input.")
    compare("image to tensor", ours, theirs)

    # Twelve of the first layer's feature maps make a colour picture of twice their size.
    features = network.conv1(ours())[0, :12].sigmoid()

    def picture() -> Any:
        return laneops.tensor_to_image(features, upscale=2)

    def stock_picture() -> Any:
        planes = vision.to_dtype(torch.pixel_shuffle(features, 2), torch.uint8, scale=True)
        return planes.permute(1, 2, 0).contiguous()

    # torchvision truncates 255.999 times the value, where laneops rounds 255 times it.
    torch.testing.assert_close(picture().int(), stock_picture().int(), rtol=0, atol=1)
    compare("tensor to image", picture, stock_picture)
    for path in sys.argv[2:3]:
        Image.fromarray(picture().numpy()).save(path)


if __name__ == "__main__":
    main()
