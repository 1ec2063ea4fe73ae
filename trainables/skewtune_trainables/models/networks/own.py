"""What a user's `function(input_shape, classes)` returns. It is given dense rows or images."""

from typing import Any

from skewtune_trainables.api import Config, Layout, Network
from skewtune_trainables.models.networks.mlp import MLP
from skewtune_trainables.own_code import CodeError, blamed, load_function, located


def _build(config: Config, layout: Layout, seed: int) -> Any:
    import torch
    from torch import nn

    name, input_shape = config.network, layout.image or (layout.width,)

    class OwnNetwork(nn.Module):
        def forward(self, rows: torch.Tensor) -> Any:
            return self.get_submodule("module")(rows.to_dense().unflatten(1, input_shape))

    make, network = load_function(name), OwnNetwork()
    with blamed(name, "must be a function of (input_shape, classes)"):
        network.module = make(input_shape, layout.classes)
    if not isinstance(network.module, nn.Module) or not list(network.parameters()):
        raise CodeError(f"{located(name)} must return a torch.nn.Module with weights.")
    with blamed(name, f"cannot take rows of shape {input_shape}"), torch.no_grad():
        outputs = network.eval()(torch.zeros(2, layout.width))
    if not isinstance(outputs, torch.Tensor) or outputs.shape != (2, layout.classes):
        raise CodeError(f"{located(name)} must give a [rows, {layout.classes}] tensor.")
    return network.train()


OWN_NETWORK = Network("module:function", _build, MLP.size, to_shrink=MLP.to_shrink)
"""It is taken to be as large as the MLP."""
