"""How large a game is. Planning reads this, so it needs no torch."""

import math
from collections.abc import Sequence
from itertools import pairwise

NOISE = 100
TRUNK = (256, 64)
DISCRIMINATOR = (256, 128)
MOST_MIXED_ROWS = 2048
"""Of one class. Each has weights of its own in the generator, which every step updates."""
FEWEST_SAMPLES = 8
"""Batch norm needs a few."""
MOST_MASKED_PRODUCTS = 2**17
"""For one sample. Past this, other classes' rows cost more than a call for each class does."""
FEWEST_ROUNDED_PRODUCTS = 400_000
"""Multiply-adds of one member. With fewer, a bfloat16 call costs more to set up than it saves."""


def missing_share(counts: Sequence[int]) -> float:
    """The rows that would make all classes as large as the largest, per training row."""
    return max(counts) * len(counts) / sum(counts) - 1


def samples_per_step(counts: Sequence[int], batch: int) -> int:
    """A batch, or half of one where few rows are missing. Their weight in the loss is exact."""
    share = missing_share(counts)
    if share == 0:
        return 0
    return max(FEWEST_SAMPLES, batch if share > 0.5 else math.ceil(batch / 2))


def mixed_counts(counts: Sequence[int]) -> list[int]:
    """For each class to fill up, how many of its rows the generator mixes."""
    largest = max(counts)
    return [min(count, MOST_MIXED_ROWS) for count in counts if count < largest]


def is_masked(width: int, counts: Sequence[int]) -> bool:
    """Whether dense rows of all classes are mixed in one product."""
    return sum(mixed_counts(counts)) * (width + TRUNK[-1]) <= MOST_MASKED_PRODUCTS


def trunk_weights(counts: Sequence[int]) -> int:
    return _weights(NOISE + len(counts), *TRUNK)


def generator_weights(counts: Sequence[int]) -> int:
    return trunk_weights(counts) + TRUNK[-1] * sum(mixed_counts(counts))


def discriminator_weights(width: int, counts: Sequence[int]) -> int:
    return _weights(width + len(counts), *DISCRIMINATOR, 1)


def adversary_weights(width: int, counts: Sequence[int]) -> int:
    return generator_weights(counts) + discriminator_weights(width, counts)


def _weights(*widths: int) -> int:
    return sum(before * after for before, after in pairwise(widths))
