"""The residual networks of He et al. (CVPR 2016): for small images, and for large ones."""

import math
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any, NamedTuple

from skewtune_trainables.api import Config, DataShape, Layout, Network, Setting, Size

SMALL_DEPTHS = (8, 14, 20, 32, 44, 56, 110)
"""Three stages of `(depth - 2) / 6` blocks."""
LARGE_STAGES = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3)}
FIRST_WITH_BOTTLENECKS = 50
LARGEST_SMALL_IMAGE = 64


class _Convolution(NamedTuple):
    before: int
    after: int
    kernel: int
    stride: int = 1


class _Block(NamedTuple):
    path: tuple[_Convolution, ...]
    projection: _Convolution | None
    """Without one, a shortcut that changes shape skips pixels and adds channels of zeros."""


def _stem(depth: int, channels: int) -> _Convolution:
    is_large = depth in LARGE_STAGES
    return _Convolution(channels, 64, 7, 2) if is_large else _Convolution(channels, 16, 3)


def _blocks(depth: int) -> Iterator[_Block]:
    is_large = depth in LARGE_STAGES
    before = first = _stem(depth, 1).after
    for stage, count in enumerate(LARGE_STAGES.get(depth, [(depth - 2) // 6] * 3)):
        width = first << stage
        for stride in (2 if stage else 1, *[1] * (count - 1)):
            layers = [(before, width, 3, stride), (width, width, 3, 1)]
            if is_large and depth >= FIRST_WITH_BOTTLENECKS:
                layers = [
                    (before, width, 1, 1),
                    (width, width, 3, stride),
                    (width, 4 * width, 1, 1),
                ]
            path = tuple(_Convolution(*layer) for layer in layers)
            after = path[-1].after
            projects = is_large and before != after
            yield _Block(path, _Convolution(before, after, 1, stride) if projects else None)
            before = after


def _build(config: Config, layout: Layout, seed: int) -> Any:
    import torch
    from torch import Tensor, nn

    def normalised(layer: _Convolution) -> list[nn.Module]:
        convolution = nn.Conv2d(*layer, padding=layer.kernel // 2, bias=False)
        nn.init.kaiming_normal_(convolution.weight)
        return [convolution, nn.BatchNorm2d(layer.after)]

    class Residual(nn.Module):
        def __init__(self, block: _Block) -> None:
            super().__init__()
            layers = [part for each in block.path for part in (*normalised(each), nn.ReLU(True))]
            self.path = nn.Sequential(*layers[:-1])
            self.shortcut = nn.Sequential(*normalised(block.projection) if block.projection else ())
            self.added = 0 if block.projection else block.path[-1].after - block.path[0].before

        def forward(self, maps: Tensor) -> Tensor:
            shortcut = self.shortcut(maps)
            if self.added:
                shortcut = nn.functional.pad(maps[..., ::2, ::2], (0, 0, 0, 0, 0, self.added))
            outputs: Tensor = self.path(maps)
            return outputs.add_(shortcut).relu_()

    class Images(nn.Unflatten):
        def forward(self, rows: Tensor) -> Tensor:
            """With channels last in memory, also where there is only one."""
            images = super().forward(rows)
            return torch.empty_like(images, memory_format=torch.channels_last).copy_(images)

    assert layout.image
    depth = config.network__depth
    blocks = list(_blocks(depth))
    features = nn.Sequential(
        Images(1, layout.image),
        *normalised(_stem(depth, layout.image[0])),
        nn.ReLU(True),
        nn.MaxPool2d(3, 2, 1) if depth in LARGE_STAGES else nn.Identity(),
        *map(Residual, blocks),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )
    width = blocks[-1].path[-1].after
    network: Any = nn.Sequential(
        OrderedDict(features=features, head=nn.Linear(width, layout.classes))
    )
    network.feature_width = width
    return network.to(memory_format=torch.channels_last)


def _size(config: Config, layout: Layout) -> Size:
    """Counted from the layers' table, so that planning needs no torch."""
    depth, (channels, *sides) = config.network__depth, layout.image or (1, layout.width, 1)
    layers = [(stem := _stem(depth, channels), stem.stride)]
    shrunk = 4 if depth in LARGE_STAGES else 1
    for block in _blocks(depth):
        for layer in block.path:
            layers.append((layer, shrunk := shrunk * layer.stride))
        layers += [(block.projection, shrunk)] if block.projection else []
    head = layers[-1][0].after * layout.classes
    weights, products = head + layout.classes, head
    for layer, shrunk in layers:
        pixels = math.prod(math.ceil(side / shrunk) for side in sides)
        weights += (kernels := layer.before * layer.after * layer.kernel**2) + 2 * layer.after
        products += kernels * pixels
    return Size(weights, products)


def _auto_depth(config: Config, shape: DataShape) -> int:
    return 18 if shape.image and min(shape.image[1:]) > LARGEST_SMALL_IMAGE else 20


DEPTH = Setting(
    20,
    "The number of layers. 18, 34, 50 and 101 are for large images, and the others for small "
    "ones. `auto` is 20, or 18 above 64 pixels a side.",
    among=tuple(sorted((*SMALL_DEPTHS, *LARGE_STAGES))),
    auto=_auto_depth,
)
RESNET = Network(
    "resnet",
    "A residual network for images (He et al., 2016).",
    _build,
    _size,
    settings={"depth": DEPTH},
    needs_images=True,
    has_body=True,
    autocasts=True,
)
