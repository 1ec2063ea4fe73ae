"""The study's network as a player. The game is played on its `features`."""

from collections.abc import Sequence

import torch
from torch import Tensor

from skewtune_trainables.api import Member
from skewtune_trainables.nn.gamo.player import Player, packed
from skewtune_trainables.nn.gamo.rows import Rows, affine
from skewtune_trainables.nn.networks import Cnn, Mlp, build_network, snapshot_network
from skewtune_trainables.nn.tensors import outputs_of, to_array, to_tensor
from skewtune_trainables.predictor import MlpPredictor, Predictor


class PackedMlps(Player):
    """Its features are the encoded rows themselves."""

    learns_features = False

    def __init__(self, members: Sequence[Member], device: str) -> None:
        self.feature_widths = [member.data.layout.width for member in members]
        super().__init__(packed(map(_first_weights, members), device))

    def features(self, rows: Tensor) -> Tensor:
        return rows

    def outputs(self, features: Rows, learning: bool) -> Tensor:
        """`[members, rows, width]` to `[members, rows, classes]`."""
        weight, bias, *above = self.weights
        outputs = affine(bias, features, weight)
        for weight, bias in zip(above[::2], above[1::2], strict=True):
            outputs = torch.baddbmm(bias, outputs.relu_(), weight)
        return outputs

    def validation_outputs(self, position: int, member: Member) -> Tensor:
        rows = to_tensor(member.data.validation_inputs, self.weights[0].device)
        for layer, (weight, bias) in enumerate(zip(*self._own(position, member), strict=True)):
            rows = torch.addmm(bias, rows.relu_() if layer else rows, weight)
        return rows

    def snapshot(self, position: int, member: Member) -> Predictor:
        weights, biases = self._own(position, member)
        return MlpPredictor(tuple(map(to_array, weights)), tuple(map(to_array, biases)))

    def _own(self, position: int, member: Member) -> tuple[list[Tensor], list[Tensor]]:
        """One member's weights and biases, without the padding."""
        weights = [weight.detach()[position] for weight in self.weights[::2]]
        weights[0] = weights[0][: member.data.layout.width]
        return weights, [bias.detach()[position, 0] for bias in self.weights[1::2]]


class LoneNetwork(Player):
    """A pack of one: the CNN, whose features are its convolutions', or a user's own network."""

    def __init__(self, member: Member, device: str) -> None:
        self._device = device
        network = build_network(member.config, member.data.layout, member.seed)
        self.network = network.to(device)
        self.learns_features = isinstance(network, Cnn)
        if isinstance(network, Cnn):
            self.feature_widths = [network.feature_width]
            self._body: torch.nn.Module = network.features
            self._head: torch.nn.Module = network.head
        else:
            self.feature_widths = [member.data.layout.width]
            self._body, self._head = torch.nn.Identity(), network
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        for weight in weights:
            weight.data = weight.data.contiguous()
        super().__init__(weights)

    def features(self, rows: Tensor) -> Tensor:
        """`[1, rows, width]` to `[1, rows, feature width]`."""
        features: Tensor = self._body(rows[0])
        return features[None]

    def outputs(self, features: Rows, learning: bool) -> Tensor:
        """Dropout and batch norm are at rest while it is the generator's turn."""
        outputs: Tensor = self._head.train(learning)(features.to_dense()[0])
        return outputs[None]

    def validation_outputs(self, position: int, member: Member) -> Tensor:
        return outputs_of(self.network, member.data.validation_inputs, self._device)

    def snapshot(self, position: int, member: Member) -> Predictor:
        return snapshot_network(self.network, member.config, member.data.layout)


Classifier = PackedMlps | LoneNetwork


def _first_weights(member: Member) -> list[Tensor]:
    """The very weights that any other method's network starts from."""
    config, layout = member.config, member.data.layout
    widths = (layout.width, *config.hidden, layout.classes)
    network = Mlp(widths, config.init, torch.Generator().manual_seed(member.seed))
    layers = zip(network.weights, network.biases, strict=True)
    return [part.detach() for weight, bias in layers for part in (weight, bias[None])]
