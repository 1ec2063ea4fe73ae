"""A rough model of training time and size, which sizes rounds and refuses what cannot fit.

Its constants are CPU seconds, fitted to whole rounds on one core of an AMD EPYC with AVX2.
"""

import math
from itertools import pairwise

from skewtune_trainables.api import Config, DataShape, Method
from skewtune_trainables.encoders import is_scored
from skewtune_trainables.encoders.categories import (
    MOST_BESIDE_TARGETS,
    MOST_IN_ALL,
    MOST_PER_COLUMN,
)
from skewtune_trainables.encoders.kernel import LANDMARKS
from skewtune_trainables.encoders.numbers import BINS_OF_ALL_COLUMNS
from skewtune_trainables.encoders.targets import MOST_CLASSES
from skewtune_trainables.encoders.terms import MOST_TERMS
from skewtune_trainables.rows import Features

MULTIPLY_ADD = 4.4e-11
WEIGHT_UPDATE = {"sgd": 1.4e-9, "adam": 1.4e-9}
PACKED_STEP = 1.2e-5
LONE_STEP = 1e-3
FRESH_GRADIENT = 1.8e-9
"""For each weight. Only a pack reuses its memory from step to step."""
EPOCH = 3.8e-4
"""Scoring it, and keeping it if it is the best so far."""
ENCODED_VALUE = 1.5e-8
TREE_WALK = 1.3e-7
USUAL_TREES = 200
"""Of a booster that stops early."""

TERMS_PER_ROW = 100
BINS_PER_COLUMN = {"bins": 10, "cuts": 3}
MOST_WEIGHTS = 250_000_000
"""With its gradient and Adam's two averages, 4 GB for each fold."""
MOST_RESAMPLED_VALUES = 2_000_000_000
"""8 GB for each fold."""
UNKNOWN_SECONDS_PER_CELL = 3e-6
"""A guess at a learner that does not tell its cost."""
BOOSTED_TERMS = 500
"""Of sparse rows, boosted trees read this many columns."""


def trial_seconds(method: Method, config: Config, shape: DataShape) -> float:
    """One config on one fold, unpruned, on one CPU core. Expect it to be off by a factor of two."""
    if shape.kind != "table" and is_scored(shape.kind, config.get("encoding", "standard")):
        shape = DataShape("table", shape.class_counts, len(shape.class_counts))
    if method.seconds:
        return method.seconds(config, shape)
    if not method.has_network:
        return 0.01 + UNKNOWN_SECONDS_PER_CELL * sum(shape.class_counts) * min(shape.inputs, 1000)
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
    return float(config.epochs * (EPOCH + steps * step + products * MULTIPLY_ADD))


def row_seconds(method: Method, config: Config, shape: DataShape) -> float:
    """To encode a row, and score it with one fold's model."""
    encoding = ENCODED_VALUE * encoded_width(config, shape) * read_share(config, shape)
    if method.has_network:
        return encoding + products_per_row(config, shape) * MULTIPLY_ADD
    trees = config.get("trees", USUAL_TREES if "leaves" in config else 0)
    return float(encoding + trees * TREE_WALK)


def training_rows(method: Method, shape: DataShape) -> int:
    """After resampling."""
    counts = shape.class_counts
    return method.resampled_rows(counts) if method.resample else sum(counts)


def expected_width(features: Features, classes: int) -> int:
    """`DataShape.inputs`: about what the rows come to, before an `encoding` adds to them."""
    if features.images is not None:
        return math.prod(features.images.shape[1:])
    scores = classes if classes > 2 else 1
    widths = (features.categories.max(0, initial=-1) + 1).clip(max=MOST_PER_COLUMN)
    if features.many_valued is not None:
        widths[features.many_valued] = MOST_BESIDE_TARGETS + min(scores, MOST_CLASSES) + 1
    text, is_table = 0, features.kind == "table"
    if (embeddings := features.embeddings) is not None:
        text = embeddings.shape[1] * (scores if is_table else embeddings.shape[2])
    elif is_table and features.term_owners is not None:
        text = len(set(features.term_owners)) * scores
    elif features.term_counts is not None:
        text = features.term_counts.shape[1]
    return int(features.numbers.shape[1] + min(widths.sum(), MOST_IN_ALL) + text)


def encoded_width(config: Config, shape: DataShape) -> int:
    """At most. Only frequent terms are kept, and some encodings add columns."""
    if shape.kind == "text":
        return max(1, min(shape.inputs, MOST_TERMS))
    if shape.kind == "table" and config.get("encoding") in BINS_PER_COLUMN:
        bins = BINS_PER_COLUMN[config.encoding] * shape.inputs
        return shape.inputs + min(BINS_OF_ALL_COLUMNS, bins)
    if shape.kind == "table" and config.get("encoding") == "kernel":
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


def why_infeasible(method: Method, config: Config, shape: DataShape) -> str | None:
    """One sentence for the user, or None if nothing is in the way."""
    if not method.has_network:
        return None
    if config.network == "cnn" and shape.kind != "image":
        kind = {"table": "a table", "embedding": "embedded"}.get(shape.kind, shape.kind)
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
