"""Weights that learn together, and their optimiser."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from skewtune_trainables.networks import first_weights

BETAS = (0.5, 0.999)
EPSILON = 1e-8


class Player:
    """Adam on `[members, ...]` weights. The weights of a single member may have any shape."""

    def __init__(self, weights: Iterable[Tensor], members: int) -> None:
        self.weights = [weight.requires_grad_() for weight in weights]
        self._means = [torch.zeros_like(weight) for weight in self.weights]
        self._squares = [torch.zeros_like(weight) for weight in self.weights]
        self._steps = torch.zeros((), device=self.weights[0].device)
        self._view_by_member(members)

    def step(
        self, gradients: Sequence[Tensor], rates: Sequence[float], decays: Sequence[float]
    ) -> None:
        """With a learning rate and a weight decay for each member."""
        self._steps += 1
        by_member = _by_member([gradient.contiguous() for gradient in gradients], len(rates))
        for (weights, means, squares), own, rate, decay in zip(
            self._views, by_member, rates, decays, strict=True
        ):
            # The kernel of torch.optim.Adam(fused=True), whose wrapper costs more than it does.
            torch._fused_adam_(
                weights,
                own,
                means,
                squares,
                [],
                [self._steps] * len(weights),
                lr=rate,
                beta1=BETAS[0],
                beta2=BETAS[1],
                weight_decay=decay,
                eps=EPSILON,
                amsgrad=False,
                maximize=False,
            )

    def keep(self, positions: list[int]) -> None:
        self.weights = [weight.detach()[positions].requires_grad_() for weight in self.weights]
        self._means = [mean[positions] for mean in self._means]
        self._squares = [square[positions] for square in self._squares]
        self._view_by_member(len(positions))

    def _view_by_member(self, members: int) -> None:
        state = (self.weights, self._means, self._squares)
        self._views = list(zip(*(_by_member(part, members) for part in state), strict=True))


def _by_member(tensors: Sequence[Tensor], members: int) -> list[tuple[Tensor, ...]]:
    return list(zip(*(t.detach().view(members, -1).unbind() for t in tensors), strict=True))


def dense_layer(before: int, after: int, generators: Sequence[torch.Generator]) -> list[Tensor]:
    """A `[members, before, after]` weight and a `[members, 1, after]` bias, as torch draws them."""
    weight = torch.empty(len(generators), before, after)
    bias = torch.empty(len(generators), 1, after)
    for member, generator in enumerate(generators):
        first_weights(weight[member], bias[member], before, "uniform", generator)
    return [weight, bias]
