"""A rough model of training time and size, which sizes rounds and refuses what cannot fit.

Its constants are CPU seconds, fitted to whole rounds on one core of an AMD EPYC with AVX2.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skewtune_trainables.api import Config, DataShape, Layout, Method, Size
from skewtune_trainables.encoders import is_scored
from skewtune_trainables.encoders.widths import encoded_width, expected_width, read_share
from skewtune_trainables.memory import takes_batches, why_too_large
from skewtune_trainables.nn.networks import network_of, size_of
from skewtune_trainables.recipe import needs_loop
from skewtune_trainables.rows import Features

MULTIPLY_ADD = 4.4e-11
WEIGHT_UPDATE = 1.4e-9
PACKED_STEP = 1.2e-5
LONE_STEP = 1e-3
FRESH_GRADIENT = 1.8e-9
"""For each weight. Only a pack reuses its memory from step to step."""
EPOCH = 3.8e-4
"""Scoring it, and keeping it if it is the best so far."""
ENCODED_VALUE = 1.5e-8
BYTES_PER_TOKEN = 4
MEASURED_TEXTS = 10_000
LONGEST_OF_A_BATCH = 0.97
"""The quantile of the texts' lengths to which a batch is padded."""

MOST_WEIGHTS = 250_000_000
"""With its gradient and Adam's two averages, 4 GB for each fold."""
MOST_RESAMPLED_VALUES = 2_000_000_000
"""8 GB for each fold."""
UNKNOWN_SECONDS_PER_CELL = 3e-6
"""A guess at a learner that does not tell its cost."""


def data_shape(
    features: Features, class_counts: Sequence[int], image_size: tuple[int, int] | None = None
) -> DataShape:
    image: Any = None if features.images is None else features.images.shape[1:]
    inputs = expected_width(features, len(class_counts))
    tokens = 0
    if (texts := features.texts) is not None:
        lengths = [len(text.encode()) for text in texts[:: 1 + len(texts) // MEASURED_TEXTS]]
        tokens = 2 + math.ceil(np.quantile(lengths, LONGEST_OF_A_BATCH) / BYTES_PER_TOKEN)
    return DataShape(features.kind, tuple(class_counts), inputs, image, image_size, tokens)


def trial_seconds(method: Method, config: Config, shape: DataShape) -> float:
    """One config on one fold, unpruned, on one CPU core. Expect it to be off by a factor of two."""
    has_encoder = method.has_network and network_of(config).encoder
    encoding = "standard" if has_encoder else config.get("encoding", "standard")
    if shape.kind != "table" and is_scored(shape.kind, encoding):
        shape = DataShape("table", shape.class_counts, len(shape.class_counts))
    if method.seconds:
        return method.seconds(config, shape)
    if not method.has_network:
        return 0.01 + UNKNOWN_SECONDS_PER_CELL * sum(shape.class_counts) * min(shape.inputs, 1000)
    return network_seconds(config, shape, training_rows(method, shape), alone=bool(method.learner))


def network_seconds(config: Config, shape: DataShape, rows: int, alone: bool = False) -> float:
    """The study's network, trained on so many rows. `alone`, it is in no pack."""
    size = network_size(config, shape)
    weights = size.weights * size.trained
    packed = network_of(config).packed and not (alone or shape.kind == "text" or needs_loop(config))
    step = PACKED_STEP if packed else LONE_STEP + weights * FRESH_GRADIENT
    step += weights * WEIGHT_UPDATE
    # Backward costs twice what forward does, and about half as many rows are validated.
    products = ((1 + 2 * size.trained) * rows + sum(shape.class_counts) / 2) * size.products
    steps = math.ceil(rows / config.batch_size)
    return float(config.epochs * (EPOCH + steps * step + products * MULTIPLY_ADD))


def row_seconds(method: Method, config: Config, shape: DataShape) -> float:
    """To encode a row, and score it with one fold's model."""
    encoding = ENCODED_VALUE * encoded_width(config, shape) * read_share(config, shape)
    if method.has_network:
        return encoding + network_size(config, shape).products * MULTIPLY_ADD
    return encoding + (method.row_seconds(config) if method.row_seconds else 0)


def training_rows(method: Method, shape: DataShape) -> int:
    """After resampling."""
    counts = shape.class_counts
    return method.resampled_rows(counts) if method.resample else sum(counts)


def network_size(config: Config, shape: DataShape) -> Size:
    classes, is_text = len(shape.class_counts), shape.kind == "text"
    if is_text and network_of(config).encoder:
        return size_of(config, Layout(shape.tokens, classes, tokens=True))
    return size_of(config, Layout(encoded_width(config, shape), classes, shape.image, is_text))


def why_infeasible(method: Method, config: Config, shape: DataShape) -> str | None:
    """One sentence for the user, or None if nothing is in the way."""
    if (reason := why_too_large(method, shape)) or not method.has_network:
        return reason
    network = network_of(config)
    kind = {"table": "a table", "embedding": "an encoder's embeddings"}.get(shape.kind, shape.kind)
    if network.needs_images and shape.kind != "image":
        return f"The network '{network.name}' needs images, and this is {kind}: use 'network: mlp'."
    if config.get("augment") in ("crop", "crop_flip") and shape.kind != "image":
        return f"'augment: {config.augment}' needs images, and this is {kind}: use 'augment: none'."
    if network.encoder and shape.kind == "text" and (mixer := _mixer(method, config)):
        return f"{mixer} does not work on a fine-tuned model's text tokens. Leave it out."
    weights = network_size(config, shape).weights
    weights += method.extra_weights(encoded_width(config, shape), shape.class_counts)
    if weights > MOST_WEIGHTS:
        return (
            f"The network would have about {weights:,} weights, and the limit is "
            f"{MOST_WEIGHTS:,}: use {network.to_shrink}."
        )
    rows = training_rows(method, shape)
    is_by_index = shape.kind == "image" and takes_batches(method)
    grows = rows > sum(shape.class_counts) and not is_by_index
    if grows and shape.kind != "text" and rows * shape.inputs > MOST_RESAMPLED_VALUES:
        return (
            f"Oversampling the rarer classes would make {rows:,} rows of {shape.inputs:,} values, "
            f"and the limit is {MOST_RESAMPLED_VALUES:,} values: use a method that weights "
            "classes, such as 'cost_sensitive'."
        )
    return None


def _mixer(method: Method, config: Config) -> str | None:
    """What makes new rows of the given ones."""
    if config.get("mixup"):
        return "'mixup'"
    if config.get("augment", "none") != "none":
        return "'augment'"
    return "This method" if method.resample and not method.reads_batches else None
