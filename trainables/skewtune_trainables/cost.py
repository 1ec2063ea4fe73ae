"""A rough model of training time, which sizes rounds and tells how long a study will take."""

import math
from itertools import pairwise

from skewtune_trainables.config import Config
from skewtune_trainables.method import Method
from skewtune_trainables.rounds import DataShape

MULTIPLY_ADD = 3e-11
WEIGHT_UPDATE = 1e-9
PACKED_STEP = 2e-5
LONE_STEP = 5e-4
TERMS_PER_ROW = 150


def trial_seconds(method: Method, config: Config, shape: DataShape) -> float:
    """One config on one fold, unpruned, on one CPU core. Expect it to be off by a factor of two."""
    counts = shape.class_counts
    if method.name == "balanced_forest":
        rows = min(counts) * len(counts)
        return config.trees * (4e-4 + 5e-8 * rows * math.log2(rows) * min(shape.inputs, 800))
    if method.name == "boosted_trees":
        trees = config.trees * (len(counts) if len(counts) > 2 else 1)
        return trees * (1e-3 + 1e-8 * sum(counts) * min(shape.inputs, 800))
    rows = training_rows(method, shape)
    steps = math.ceil(rows / config.batch_size)
    weights = network_weights(config, shape)
    uses, step = weights, PACKED_STEP if config.network == "mlp" else LONE_STEP
    if config.network == "cnn":
        uses += 2500 * shape.inputs
    if method.name == "gamo":
        weights += 80_000 + 256 * shape.inputs
        uses, step = 2 * (uses + 80_000 + 256 * shape.inputs), 10 * step
    return config.epochs * (
        3 * rows * uses * MULTIPLY_ADD + steps * (step + weights * WEIGHT_UPDATE)
    )


def training_rows(method: Method, shape: DataShape) -> int:
    """After resampling."""
    counts = shape.class_counts
    if method.resample is None:
        return sum(counts)
    return len(counts) * (min(counts) if method.name == "undersample" else max(counts))


def network_weights(config: Config, shape: DataShape) -> int:
    """A user's own network is taken to be as large as the MLP."""
    if config.network == "cnn":
        return 25_500 + 500 * (shape.inputs + len(shape.class_counts))
    widths = (shape.inputs, *config.hidden, len(shape.class_counts))
    return sum(before * after for before, after in pairwise(widths))
