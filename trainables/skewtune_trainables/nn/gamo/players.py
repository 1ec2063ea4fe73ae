"""The classifier and the discriminator, and what all three players share."""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from skewtune_trainables.api import Member
from skewtune_trainables.nn.gamo.rows import Rows, affine, stacked
from skewtune_trainables.nn.gamo.sizes import DISCRIMINATOR
from skewtune_trainables.nn.networks import Cnn, build_network, first_weights, snapshot_network
from skewtune_trainables.nn.packs.optimizers import fused_adam
from skewtune_trainables.nn.tensors import outputs_of, to_array, to_tensor
from skewtune_trainables.predictor import MlpPredictor, Predictor
from skewtune_trainables.seeds import derive_seed

BETA1 = 0.5
LEAK = 0.1


class Player:
    """`[members, ...]` weights that learn by Adam. Those of a single member may have any shape."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        self.weights = [weight.requires_grad_() for weight in weights]
        self._means = [torch.zeros_like(weight) for weight in self.weights]
        self._squares = [torch.zeros_like(weight) for weight in self.weights]

    def begin_epoch(self, rates: Sequence[tuple[float, float]], steps_done: int) -> None:
        """A learning rate and a weight decay for each member. Equal neighbours step as one."""
        runs = [(rate, len(list(run))) for rate, run in groupby(rates)]
        self._run_lengths = [length for _, length in runs]
        state = [weight.detach() for weight in self.weights], self._means, self._squares
        self._steps = [
            fused_adam(weights, means, squares, steps_done, lr=lr, beta1=BETA1, decay=decay)
            for ((lr, decay), _), weights, means, squares in zip(
                runs, *map(self._by_run, state), strict=True
            )
        ]

    def learn(self, outputs: Sequence[Tensor], errors: Sequence[Tensor]) -> None:
        """One step, given the loss's gradient by each of the outputs."""
        # As `grad_outputs`, the errors would go through torch's slow symbolic check of shapes.
        losses = [(each * error).sum() for each, error in zip(outputs, errors, strict=True)]
        gradients = torch.autograd.grad(losses, self.weights, materialize_grads=True)
        by_run = self._by_run([gradient.contiguous() for gradient in gradients])
        for step, own in zip(self._steps, by_run, strict=True):
            step(own)

    def keep(self, positions: list[int]) -> None:
        """Between epochs."""
        self.weights = [weight.detach()[positions].requires_grad_() for weight in self.weights]
        self._means = [mean[positions] for mean in self._means]
        self._squares = [square[positions] for square in self._squares]

    def _by_run(self, tensors: Sequence[Tensor]) -> list[Sequence[Tensor]]:
        if len(self._run_lengths) == 1:
            return [tensors]
        return list(zip(*(t.split_with_sizes(self._run_lengths) for t in tensors), strict=True))


def dense_layer(
    before: int, after: int, random: torch.Generator, init: str = "uniform"
) -> list[Tensor]:
    """A `[before, after]` weight and a `[1, after]` bias."""
    weight, bias = torch.empty(before, after), torch.empty(1, after)
    first_weights(weight, bias, before, init, random)
    return [weight, bias]


def packed(weights_by_member: Iterable[Sequence[Tensor]], device: str) -> list[Tensor]:
    return [stacked(alike).to(device) for alike in zip(*weights_by_member, strict=True)]


class Discriminator(Player):
    """Tells real rows from generated ones, given their class."""

    def __init__(self, members: Sequence[Member], widths: Sequence[int], device: str) -> None:
        super().__init__(packed(map(self._first_weights, members, widths), device))

    def __call__(self, rows: Rows, one_hot: Tensor) -> Tensor:
        """`[members, rows, 1]`: the log odds that each is a real row of its class."""
        of_rows, of_classes, bias, *above = self.weights
        hidden = affine(torch.baddbmm(bias, one_hot, of_classes), rows, of_rows)
        for weight, bias in zip(above[::2], above[1::2], strict=True):
            hidden = torch.baddbmm(bias, functional.leaky_relu_(hidden, LEAK), weight)
        return hidden

    @staticmethod
    def _first_weights(member: Member, width: int) -> list[Tensor]:
        random = torch.Generator().manual_seed(derive_seed(member.seed, "discriminator"))
        layers = pairwise((width + member.data.layout.classes, *DISCRIMINATOR, 1))
        first, *others = (part for ends in layers for part in dense_layer(*ends, random))
        return [first[:width], first[width:], *others]


class PackedClassifier(Player):
    """MLPs, whose features are the encoded rows themselves.

    Training them as `packs.layers.Layers` saved 4 % of a game's CPU time, but those read no sparse
    mixes, and they round otherwise. The game amplifies that: outputs moved by 0.08 in 300 steps,
    so stored studies could not be reproduced.
    """

    body = None

    def __init__(self, members: Sequence[Member], device: str) -> None:
        self.feature_widths = [member.data.layout.width for member in members]
        super().__init__(packed(map(self._first_weights, members), device))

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

    @staticmethod
    def _first_weights(member: Member) -> list[Tensor]:
        """The very weights that any other method's network starts from."""
        config, layout = member.config, member.data.layout
        random = torch.Generator().manual_seed(member.seed)
        layers = pairwise((layout.width, *config.hidden, layout.classes))
        return [part for ends in layers for part in dense_layer(*ends, random, config.init)]


class LoneClassifier(Player):
    """A pack of one: the CNN, or a user's own network."""

    def __init__(self, member: Member, device: str) -> None:
        self._device = device
        self.network = network = build_network(member.config, member.data.layout, member.seed)
        self.body: nn.Module | None = None
        """Where there is one, the game is played on its outputs."""
        self._head, self.feature_widths = network, [member.data.layout.width]
        if isinstance(network, Cnn):
            self.body, self._head = network.features, network.head
            self.feature_widths = [network.feature_width]
        weights = [weight for weight in network.to(device).parameters() if weight.requires_grad]
        for weight in weights:
            weight.data = weight.data.contiguous()
        super().__init__(weights)

    def outputs(self, features: Rows, learning: bool) -> Tensor:
        """Dropout and batch norm are at rest while it is the generator's turn."""
        outputs: Tensor = self._head.train(learning)(features.to_dense().squeeze(0))
        return outputs[None]

    def validation_outputs(self, position: int, member: Member) -> Tensor:
        return outputs_of(self.network, member.data.validation_inputs, self._device)

    def snapshot(self, position: int, member: Member) -> Predictor:
        return snapshot_network(self.network, member.config, member.data.layout)
