"""Successive halving: after which epochs a round stops configs, and which ones."""

import math
from collections.abc import Mapping, Sequence

from skewtune_trainables.round.records import Curves

RUNG_SHARES = {"halving": (1 / 4, 1 / 2), "asha": (1 / 16, 1 / 8, 1 / 4, 1 / 2)}
WARM_UP_EPOCHS = {"halving": 5, "asha": 2}


def rungs(epochs: int, pruner: str = "halving") -> list[int]:
    """After how many epochs it prunes, given those of the longest config."""
    places = {max(WARM_UP_EPOCHS[pruner], math.ceil(s * epochs)) for s in RUNG_SHARES[pruner]}
    return sorted(place for place in places if place < epochs)


def worse_half(curves: Mapping[int, Curves], rivals: Sequence[float] = ()) -> set[int]:
    """Of these trials and their rivals. One that ties with the last of the better half stays."""
    best = {number: trial.best for number, trial in curves.items()}
    ranked = sorted([*best.values(), *rivals], reverse=True)
    return {number for number, score in best.items() if score < ranked[(len(ranked) - 1) // 2]}


def share_of_epochs(epochs: int, pruner: str) -> float:
    """About how much of the training is left to do."""
    ends = [*rungs(epochs, pruner), epochs]
    lengths = (end - start for start, end in zip([0, *ends], ends, strict=False))
    return sum(length / 2**halvings for halvings, length in enumerate(lengths)) / epochs
