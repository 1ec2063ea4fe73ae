"""The LeNet of Sadouk et al."""

import math
from collections import OrderedDict
from typing import Any

from skewtune_trainables.api import Config, Layout, Network, Size

KERNEL = 5
SMALLEST_UNPADDED_IMAGE = 16


def _build(config: Config, layout: Layout, seed: int) -> Any:
    import torch
    from torch import nn

    from skewtune_trainables.nn.tensors import first_weights

    class Convolution(nn.Conv2d):
        """With channels last in memory, it and its pooling take 40 % less time on a CPU."""

        def forward(self, images: torch.Tensor) -> torch.Tensor:
            weight = self.weight.to(memory_format=torch.channels_last)
            return nn.functional.conv2d(images, weight, self.bias, padding=self.padding)

    image = layout.image
    assert image
    padding = 0 if min(image[1:]) >= SMALLEST_UNPADDED_IMAGE else KERNEL // 2
    features = nn.Sequential(
        nn.Unflatten(1, image),
        Convolution(image[0], 20, KERNEL, padding=padding),
        nn.MaxPool2d(2, ceil_mode=padding > 0),
        nn.ReLU(),
        Convolution(20, 50, KERNEL, padding=padding),
        nn.MaxPool2d(2, ceil_mode=padding > 0),
        nn.ReLU(),
        nn.Flatten(),
    )
    width = features(torch.zeros(1, math.prod(image))).shape[1]
    head = nn.Sequential(
        nn.Linear(width, 500), nn.ReLU(), nn.Dropout(0.5), nn.Linear(500, layout.classes)
    )
    network = nn.Sequential(OrderedDict(features=features, head=head))
    network.feature_width = width
    generator = torch.Generator().manual_seed(seed)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            first_weights(layer.weight, layer.bias, layer.weight[0].numel(), config.init, generator)
    return network


def _size(config: Config, layout: Layout) -> Size:
    weights = 25_500 + 500 * (layout.width + layout.classes)
    return Size(weights, weights + 2500 * layout.width)


CNN = Network(
    "cnn",
    "Two 5x5 convolutions of 20 and 50 channels, each with ReLU and 2x2 max-pooling, then 500 "
    "units with dropout 0.5. Images under 16 pixels a side are padded.",
    _build,
    _size,
    needs_images=True,
    reads_init=True,
    to_shrink="smaller images",
    has_body=True,
)
