"""The settings of one trial."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Config:
    """The study file's `params`, each with one value. A default holds where a space is silent.

    Stored studies rely on these defaults, so they never change: the presets do.
    """

    tau: float = 0.0
    lr: float = 1e-3
    loss: str = "cross_entropy"
    loss_scale: float = 1.0
    network: str = "mlp"
    hidden: tuple[int, ...] = (128, 64)
    init: str = "uniform"
    optimizer: str = "adam"
    batch_size: int = 32
    epochs: int = 30
    weight_decay: float = 0.0
    schedule: str = "constant"
    encoding: str = "standard"
    ensemble: bool = True
    decision: str = "argmax"
    neighbours: int = 5
    gamo_loss: str = "least_squares"
    adjustment: float = 1.0
    trees: int = 100
    min_leaf: int = 1
    feature_share: float = 0.5
    leaves: int = 31
    shrinkage: float = 0.1

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Self:
        """From values that may have passed through JSON."""
        return cls(**{**params, "hidden": tuple(params.get("hidden", cls.hidden))})
