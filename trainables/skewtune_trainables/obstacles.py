"""Why a method cannot run on some data, found before anything trains."""

from skewtune_trainables.config import Config
from skewtune_trainables.cost import encoded_width, network_weights, training_rows
from skewtune_trainables.method import Method
from skewtune_trainables.round.records import DataShape

MOST_WEIGHTS = 250_000_000
"""With its gradient and Adam's two averages, 4 GB for each fold."""
MOST_RESAMPLED_VALUES = 2_000_000_000
"""8 GB for each fold."""


def obstacle(method: Method, config: Config, shape: DataShape) -> str | None:
    """One sentence for the user, or None if nothing is in the way."""
    if "network" not in method.settings:
        return None
    if config.network == "cnn" and shape.kind != "image":
        kind = "a table" if shape.kind == "table" else "text"
        return f"The network 'cnn' needs images, and this is {kind}: use 'network: mlp'."
    weights = network_weights(config, shape)
    weights += method.extra_weights(encoded_width(config, shape), shape.class_counts)
    if weights > MOST_WEIGHTS:
        way_out = "smaller images" if config.network == "cnn" else "fewer 'hidden' units"
        return (
            f"The network would have about {weights:,} weights, and the limit is "
            f"{MOST_WEIGHTS:,}: use {way_out}."
        )
    rows = training_rows(method, shape)
    grows = rows > sum(shape.class_counts)
    if grows and shape.kind != "text" and rows * shape.inputs > MOST_RESAMPLED_VALUES:
        return (
            f"Filling up the rarer classes would make {rows:,} rows of {shape.inputs:,} values, "
            f"and the limit is {MOST_RESAMPLED_VALUES:,} values: use a method that weighs classes, "
            "such as 'cost_sensitive'."
        )
    return None
