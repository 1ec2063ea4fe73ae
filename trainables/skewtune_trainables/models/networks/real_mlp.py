"""RealMLP-TD-S (Holzmüller et al., 2024): an MLP whose defaults were learnt on many tables.

It learns a scale for each input, and has SELU between layers in the neural tangent form. It is
narrower and trains for fewer epochs than in the paper, so that a CPU does a fold in a second.
"""

from collections import OrderedDict
from dataclasses import replace
from typing import Any

from skewtune_trainables.api import Config, Layout, Network
from skewtune_trainables.models.networks.mlp import MLP, MlpPredictor, as_predictor

SCALE_RATE, BIAS_RATE = 6.0, 0.1
"""Factors on the learning rate. Under Adam, a factor on the parameter itself does the same."""

DEFAULTS = {
    "hidden": [128, 128, 128],
    "lr": {"low": 0.02, "high": 0.1, "log": True},
    "optimizer": "adam",
    "weight_decay": 0,
    "schedule": "cycles",
    "batch_size": 256,
    "epochs": "auto",
    "encoding": "scores",  # On a table it is `standard`.
}


def _build(config: Config, layout: Layout, seed: int) -> Any:
    import torch
    from torch import Tensor, nn

    widths = (layout.width, *config.hidden)

    class Body(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.scales = nn.Parameter(torch.ones(layout.width) / SCALE_RATE)
            self.weights = nn.ParameterList(map(torch.randn, widths, config.hidden))
            self.biases = nn.ParameterList(torch.randn(n) / BIAS_RATE for n in config.hidden)

        def forward(self, rows: Tensor) -> Tensor:
            if config.hidden:  # Else a cosine classifier could not take the scales in.
                rows = rows.to_dense() * (SCALE_RATE * self.scales)
            for weight, bias in zip(self.weights, self.biases, strict=True):
                summed = torch.addmm(bias, rows, weight, beta=BIAS_RATE, alpha=len(weight) ** -0.5)
                rows = nn.functional.selu(summed)
            return rows.to_dense().mul(widths[-1] ** -0.5)

    head = nn.Linear(widths[-1], layout.classes)
    nn.init.zeros_(head.weight)
    nn.init.zeros_(head.bias)
    network: Any = nn.Sequential(OrderedDict(features=Body(), head=head))
    network.feature_width = widths[-1]
    return network


def _predictor(module: Any) -> MlpPredictor:
    """With every constant factor moved into the weights."""
    body = module.features
    hidden = zip(body.weights, body.biases, strict=True)
    layers = [(weight * len(weight) ** -0.5, BIAS_RATE * bias) for weight, bias in hidden]
    plain = as_predictor(layers, module.head)
    weights = list(plain.weights)
    if layers:
        weights[0] = weights[0] * (SCALE_RATE * body.scales.detach().cpu().numpy()[:, None])
    if not plain.normalises:
        weights[-1] = weights[-1] * module.feature_width**-0.5
    return replace(plain, weights=tuple(weights), activation="selu")


REAL_MLP = Network(
    "real_mlp",
    "RealMLP-TD-S for tables (Holzmüller et al., 2024), with a learnt scale for each input and "
    "SELU. It has half the paper's width, and no label smoothing.",
    _build,
    MLP.size,
    settings=MLP.settings,
    defaults=DEFAULTS,
    to_shrink=MLP.to_shrink,
    predictor=_predictor,
)
