"""The study's network as a player. The game is played on its `features`."""

from collections.abc import Sequence

import torch
from torch import Tensor

from skewtune_trainables.gamo.player import Player
from skewtune_trainables.learner import Member
from skewtune_trainables.networks import Cnn, build_network, snapshot_network
from skewtune_trainables.predictor import MlpPredictor, Predictor
from skewtune_trainables.tensors import outputs_of, to_array, to_tensor


class PackedMlps(Player):
    """Its features are the encoded rows themselves."""

    learns_features = False

    def __init__(self, members: Sequence[Member], device: str) -> None:
        self.feature_width = members[0].data.layout.width
        networks = [build_network(each.config, each.data.layout, each.seed) for each in members]
        parts = zip(*(network.parameters() for network in networks), strict=True)
        super().__init__((torch.stack(part).detach().to(device) for part in parts), len(members))

    def features(self, rows: Tensor) -> Tensor:
        return rows

    def outputs(self, features: Tensor, learning: bool) -> Tensor:
        """`[members, rows, width]` to `[members, rows, classes]`."""
        for layer, (weight, bias) in enumerate(self._layers()):
            features = torch.baddbmm(bias[:, None], features.relu_() if layer else features, weight)
        return features

    @torch.no_grad()
    def validation_outputs(self, position: int, member: Member) -> Tensor:
        rows = to_tensor(member.data.validation_inputs, self.weights[0].device)
        for layer, (weight, bias) in enumerate(self._layers()):
            rows = torch.addmm(bias[position], rows.relu_() if layer else rows, weight[position])
        return rows

    def snapshot(self, position: int, member: Member) -> Predictor:
        return MlpPredictor(
            tuple(to_array(weight[position]) for weight, _ in self._layers()),
            tuple(to_array(bias[position]) for _, bias in self._layers()),
        )

    def _layers(self) -> list[tuple[Tensor, Tensor]]:
        """`Mlp` lists all its weights, then all its biases."""
        depth = len(self.weights) // 2
        return list(zip(self.weights[:depth], self.weights[depth:], strict=True))


class LoneNetwork(Player):
    """A pack of one: the CNN, whose features are its convolutions', or a user's own network."""

    def __init__(self, member: Member, device: str) -> None:
        self._device = device
        network = build_network(member.config, member.data.layout, member.seed)
        self.network = network.to(device)
        self.learns_features = isinstance(network, Cnn)
        if isinstance(network, Cnn):
            self.feature_width = network.feature_width
            self._body: torch.nn.Module = network.features
            self._head: torch.nn.Module = network.head
        else:
            self.feature_width = member.data.layout.width
            self._body, self._head = torch.nn.Identity(), network
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        for weight in weights:
            weight.data = weight.data.contiguous()
        super().__init__(weights, members=1)

    def features(self, rows: Tensor) -> Tensor:
        """`[1, rows, width]` to `[1, rows, feature_width]`."""
        features: Tensor = self._body(rows[0])
        return features[None]

    def outputs(self, features: Tensor, learning: bool) -> Tensor:
        """Dropout and batch norm are at rest while it is the generator's turn."""
        outputs: Tensor = self._head.train(learning)(features[0])
        return outputs[None]

    def validation_outputs(self, position: int, member: Member) -> Tensor:
        return outputs_of(self.network, member.data.validation_inputs, self._device)

    def snapshot(self, position: int, member: Member) -> Predictor:
        return snapshot_network(self.network, member.config, member.data.layout)


Classifier = PackedMlps | LoneNetwork
