"""Weights that learn together, and their optimiser."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import torch
from torch import Tensor
from torch.nn import functional

from skewtune_trainables.nn.networks import first_weights

BETAS = (0.5, 0.999)
EPSILON = 1e-8


class Player:
    """Adam on `[members, ...]` weights. The weights of a single member may have any shape."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        self.weights = [weight.requires_grad_() for weight in weights]
        self._means = [torch.zeros_like(weight) for weight in self.weights]
        self._squares = [torch.zeros_like(weight) for weight in self.weights]
        self._steps = torch.zeros((), device=self.weights[0].device)

    def set_rates(self, rates: Sequence[float], decays: Sequence[float]) -> None:
        """A learning rate and a weight decay for each member. Equal neighbours step as one."""
        runs = [(pair, len(list(run))) for pair, run in groupby(zip(rates, decays, strict=True))]
        self._rates, self._run_lengths = zip(*runs, strict=True)
        state = (self.weights, self._means, self._squares)
        self._state_by_run = list(zip(*map(self._by_run, state), strict=True))

    def learn(self, outputs: Sequence[Tensor], errors: Sequence[Tensor]) -> None:
        """One step, given the loss's gradient by each of the outputs."""
        gradients = torch.autograd.grad(outputs, self.weights, errors, materialize_grads=True)
        self._steps += 1
        for (weights, means, squares), own, (rate, decay) in zip(
            self._state_by_run, self._by_run(gradients), self._rates, strict=True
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
        """The rates must be set anew."""
        self.weights = [weight.detach()[positions].requires_grad_() for weight in self.weights]
        self._means = [mean[positions] for mean in self._means]
        self._squares = [square[positions] for square in self._squares]
        self._state_by_run = []

    def _by_run(self, tensors: Sequence[Tensor]) -> list[tuple[Tensor, ...]]:
        plain = [tensor.detach().contiguous() for tensor in tensors]
        if len(self._run_lengths) == 1:
            return [tuple(plain)]
        return list(zip(*(t.split_with_sizes(self._run_lengths) for t in plain), strict=True))


def dense_layer(before: int, after: int, random: torch.Generator) -> list[Tensor]:
    """A `[before, after]` weight and a `[1, after]` bias, drawn as `nn.Linear` draws them."""
    weight, bias = torch.empty(before, after), torch.empty(1, after)
    first_weights(weight, bias, before, "uniform", random)
    return [weight, bias]


def stacked(matrices: Sequence[Tensor], fill: float = 0) -> Tensor:
    """`[members, rows, columns]`. Folds differ a little in size, so smaller ones are padded."""
    rows, columns = (max(sizes) for sizes in zip(*(each.shape for each in matrices), strict=True))
    return torch.stack(
        [
            functional.pad(each, (0, columns - each.shape[1], 0, rows - len(each)), value=fill)
            for each in matrices
        ]
    )


def packed(weights_by_member: Iterable[Sequence[Tensor]], device: str) -> list[Tensor]:
    return [stacked(alike).to(device) for alike in zip(*weights_by_member, strict=True)]
