"""A rough model of training time, which sizes rounds and tells how long a study will take.

Its constants are CPU seconds, fitted to whole rounds on one core of an AMD EPYC with AVX2.
"""

import math
from itertools import pairwise

from skewtune_trainables.config import Config
from skewtune_trainables.encoders.kernel import LANDMARKS
from skewtune_trainables.encoders.numbers import BINS_OF_ALL_COLUMNS
from skewtune_trainables.encoders.terms import MOST_TERMS
from skewtune_trainables.method import Method
from skewtune_trainables.round.records import DataShape

MULTIPLY_ADD = 4.5e-11
WEIGHT_UPDATE = {"sgd": 2e-10, "adam": 1e-9}
PACKED_STEP = 1.5e-5
LONE_STEP = 1e-3
FRESH_GRADIENT = 1.8e-9
"""For each weight. Only a pack reuses its memory from step to step."""
EPOCH = 3e-4
"""Scoring it, and keeping it if it is the best so far."""

TERMS_PER_ROW = 100
BINS_PER_COLUMN = {"bins": 10, "cuts": 3}
BOOSTED_TERMS = 500
"""Of sparse rows, boosted trees read this many columns."""


def trial_seconds(method: Method, config: Config, shape: DataShape) -> float:
    """One config on one fold, unpruned, on one CPU core. Expect it to be off by a factor of two."""
    if method.seconds:
        return method.seconds(config, shape)
    return network_seconds(config, shape, training_rows(method, shape))


def network_seconds(config: Config, shape: DataShape, rows: int) -> float:
    """The study's network, trained on so many rows."""
    weights = network_weights(config, shape)
    packed = config.network == "mlp" and shape.kind != "text"
    step = PACKED_STEP if packed else LONE_STEP + weights * FRESH_GRADIENT
    step += weights * WEIGHT_UPDATE[config.optimizer]
    # Backward costs twice what forward does, and about half as many rows are validated.
    products = (3 * rows + sum(shape.class_counts) / 2) * products_per_row(config, shape)
    steps = math.ceil(rows / config.batch_size)
    return config.epochs * (EPOCH + steps * step + products * MULTIPLY_ADD)


def training_rows(method: Method, shape: DataShape) -> int:
    """After resampling."""
    counts = shape.class_counts
    return method.resampled_rows(counts) if method.resample else sum(counts)


def encoded_width(config: Config, shape: DataShape) -> int:
    """At most. Only frequent terms are kept, and some encodings add columns."""
    if shape.kind == "text":
        return max(1, min(shape.inputs, MOST_TERMS))
    if shape.kind == "table" and config.encoding in BINS_PER_COLUMN:
        bins = BINS_PER_COLUMN[config.encoding] * shape.inputs
        return shape.inputs + min(BINS_OF_ALL_COLUMNS, bins)
    if shape.kind == "table" and config.encoding == "kernel":
        return shape.inputs + LANDMARKS
    return max(1, shape.inputs)


def network_weights(config: Config, shape: DataShape) -> int:
    """A user's own network is taken to be as large as the MLP."""
    if config.network == "cnn":
        return 25_500 + 500 * (shape.inputs + len(shape.class_counts))
    widths = (encoded_width(config, shape), *config.hidden, len(shape.class_counts))
    return sum(before * after for before, after in pairwise(widths))


def products_per_row(config: Config, shape: DataShape) -> float:
    """The multiply-adds of a forward pass."""
    weights = network_weights(config, shape)
    if config.network == "cnn":
        return weights + 2500 * shape.inputs
    first_layer = encoded_width(config, shape) * (*config.hidden, len(shape.class_counts))[0]
    return weights - first_layer * (1 - read_share(config, shape))


def read_share(config: Config, shape: DataShape) -> float:
    """The cost of a product with these rows, over that with dense ones."""
    return min(1, 4 * TERMS_PER_ROW / encoded_width(config, shape)) if shape.kind == "text" else 1
