"""The networks as plain modules. Each takes `[rows, width]`, images flattened too."""

import copy
import math
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from skewtune_trainables.api import Config, Layout
from skewtune_trainables.arrays import Floats, Inputs
from skewtune_trainables.nn.tensors import outputs_of, seeded, to_array
from skewtune_trainables.own_code import CodeError, blamed, load_function, located
from skewtune_trainables.predictor import MlpPredictor, ModelError, Predictor, Stored

KERNEL = 5
SMALLEST_UNPADDED_IMAGE = 16


def first_weights(
    weight: Tensor, bias: Tensor, fan_in: int, init: str, generator: torch.Generator
) -> None:
    """Fill one layer."""
    if init == "uniform":
        bound = 1 / math.sqrt(fan_in)
        weight.data.uniform_(-bound, bound, generator=generator)
        bias.data.uniform_(-bound, bound, generator=generator)
    else:
        deviation = math.sqrt(2 / fan_in) if init == "he" else 0.01
        weight.data.normal_(0, deviation, generator=generator)
        bias.data.zero_()


class Mlp(nn.Module):
    """Weights are `[in, out]`, so that a sparse row reads only the weights of its own terms."""

    def __init__(self, widths: tuple[int, ...], init: str, generator: torch.Generator) -> None:
        super().__init__()
        self.weights = nn.ParameterList(torch.empty(shape) for shape in pairwise(widths))
        self.biases = nn.ParameterList(torch.empty(width) for width in widths[1:])
        for weight, bias in zip(self.weights, self.biases, strict=True):
            first_weights(weight, bias, len(weight), init, generator)

    def forward(self, rows: Tensor) -> Tensor:
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            rows = torch.addmm(bias, rows.relu() if layer else rows, weight)
        return rows


class Convolution(nn.Conv2d):
    """With channels last in memory, it and the pooling after it take 40 % less time on a CPU."""

    def forward(self, images: Tensor) -> Tensor:
        weight = self.weight.to(memory_format=torch.channels_last)
        return nn.functional.conv2d(images, weight, self.bias, padding=self.padding)


class Cnn(nn.Module):
    """Sadouk's LeNet. `features` gives `[rows, feature_width]`, and `head` takes them."""

    def __init__(
        self, image: tuple[int, int, int], classes: int, init: str, generator: torch.Generator
    ) -> None:
        super().__init__()
        padding = 0 if min(image[1:]) >= SMALLEST_UNPADDED_IMAGE else KERNEL // 2
        self.features = nn.Sequential(
            nn.Unflatten(1, image),
            Convolution(image[0], 20, KERNEL, padding=padding),
            nn.MaxPool2d(2, ceil_mode=padding > 0),
            nn.ReLU(),
            Convolution(20, 50, KERNEL, padding=padding),
            nn.MaxPool2d(2, ceil_mode=padding > 0),
            nn.ReLU(),
            nn.Flatten(),
        )
        self.feature_width: int = self.features(torch.zeros(1, math.prod(image))).shape[1]
        self.head = nn.Sequential(
            nn.Linear(self.feature_width, 500), nn.ReLU(), nn.Dropout(0.5), nn.Linear(500, classes)
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                first_weights(layer.weight, layer.bias, layer.weight[0].numel(), init, generator)

    def forward(self, rows: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.features(rows))
        return outputs


class OwnNetwork(nn.Module):
    """What a user's `function(input_shape, classes)` returns. It is given dense rows or images."""

    def __init__(self, name: str, layout: Layout) -> None:
        super().__init__()
        self.input_shape = layout.image or (layout.width,)
        make = load_function(name)
        with blamed(name, "must be a function of (input_shape, classes)"):
            self.module = make(self.input_shape, layout.classes)
        if not isinstance(self.module, nn.Module) or not list(self.module.parameters()):
            raise CodeError(f"{located(name)} must return a torch.nn.Module with weights.")
        with blamed(name, f"cannot take rows of shape {self.input_shape}"), torch.no_grad():
            outputs = self.eval()(torch.zeros(2, layout.width))
        if not isinstance(outputs, Tensor) or outputs.shape != (2, layout.classes):
            raise CodeError(f"{located(name)} must give a [rows, {layout.classes}] tensor.")
        self.train()

    def forward(self, rows: Tensor) -> Tensor:
        outputs: Tensor = self.module(rows.to_dense().unflatten(1, self.input_shape))
        return outputs


def build_network(config: Config, layout: Layout, seed: int) -> nn.Module:
    """On the CPU. Its first weights depend on the arguments alone."""
    generator = torch.Generator().manual_seed(seed)
    if config.network == "mlp":
        return Mlp((layout.width, *config.hidden, layout.classes), config.init, generator)
    with seeded(seed):
        if config.network != "cnn":
            return OwnNetwork(config.network, layout)
        if layout.image is None:
            raise CodeError("The network 'cnn' needs images.")
        return Cnn(layout.image, layout.classes, config.init, generator)


def snapshot_network(network: nn.Module, config: Config, layout: Layout) -> Predictor:
    """A predictor from a copy of what `build_network` gave for this config and layout."""
    if isinstance(network, Mlp):
        return MlpPredictor(
            tuple(map(to_array, network.weights)), tuple(map(to_array, network.biases))
        )
    return ModulePredictor(config.network, layout, copy.deepcopy(network).cpu().eval())


@dataclass(frozen=True, eq=False)
class ModulePredictor:
    """The CNN, or a user's own network."""

    kind: ClassVar[str] = "module"
    network: str
    layout: Layout
    module: nn.Module

    def scores(self, inputs: Inputs) -> Floats:
        return to_array(outputs_of(self.module, inputs, "cpu"))

    def store(self) -> Stored:
        arrays = {name: to_array(value) for name, value in self.module.state_dict().items()}
        return Stored({"network": self.network, "layout": asdict(self.layout)}, arrays)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        network, ends = stored.settings["network"], stored.settings["layout"]
        layout = Layout(**{**ends, "image": ends["image"] and tuple(ends["image"])})
        module = build_network(Config(network=network, init="uniform"), layout, seed=0)
        try:
            module.load_state_dict({k: torch.tensor(v) for k, v in stored.arrays.items()})
        except RuntimeError as error:
            raise ModelError(f"The stored weights do not fit '{network}': {error}") from error
        return cls(network, layout, module.eval())
