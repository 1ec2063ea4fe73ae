"""What a user's `function(input_shape, classes, **settings)` returns. It is given dense rows."""

import sys
from contextlib import redirect_stdout
from typing import Any

from skewtune_trainables.api import Config, Layout, Network, Size
from skewtune_trainables.own_code import CodeError, blamed, load_function, located
from skewtune_trainables.own_code.parameters import parameters_of, values_for

_SIZES: dict[tuple[int, str, Layout], tuple[object, Size]] = {}
"""By the id of the user's function, which is held so that no other object gets it."""


def _keywords(config: Config) -> dict[str, Any]:
    return values_for("network", parameters_of(config.network), config)


def _build(config: Config, layout: Layout, seed: int) -> Any:
    import torch
    from torch import nn

    name, input_shape = config.network, layout.image or (layout.width,)

    class OwnNetwork(nn.Module):
        def forward(self, rows: torch.Tensor) -> Any:
            return self.get_submodule("module")(rows.to_dense().unflatten(1, input_shape))

    make, network = load_function(name), OwnNetwork()
    with blamed(name, "must be a function of (input_shape, classes)"):
        network.module = make(input_shape, layout.classes, **_keywords(config))
    if not isinstance(network.module, nn.Module) or not list(network.parameters()):
        raise CodeError(f"{located(name)} must return a torch.nn.Module with weights.")
    with blamed(name, f"cannot take rows of shape {input_shape}"), torch.no_grad():
        outputs = network.eval()(torch.zeros(2, layout.width))
    if not isinstance(outputs, torch.Tensor) or outputs.shape != (2, layout.classes):
        raise CodeError(f"{located(name)} must give a [rows, {layout.classes}] tensor.")
    return network.train()


def _size(config: Config, layout: Layout) -> Size:
    import torch

    from skewtune_trainables.nn.measuring import measured
    from skewtune_trainables.nn.tensors import seeded

    make = load_function(config.network)
    if (key := (id(make), repr(_keywords(config)), layout)) not in _SIZES:
        with seeded(0), redirect_stdout(sys.stderr), blamed(config.network):
            _SIZES[key] = make, measured(_build(config, layout, 0), torch.zeros(2, layout.width))
    return _SIZES[key][1]


OWN_NETWORK = Network(
    "module:function",
    "Your own function of `input_shape` and `classes`, which returns a torch module. Each "
    "further parameter `x` is a setting `network__x`.",
    _build,
    _size,
    autocasts=True,
)
