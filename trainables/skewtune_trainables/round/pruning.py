"""Successive halving inside a round, as a pure function of the curves."""

import math
from collections.abc import Mapping

from skewtune_trainables.round.records import Curves
from skewtune_trainables.round.selection import best_merit

WARM_UP_EPOCHS = 5
RUNG_SHARES = (1 / 4, 1 / 2)


def rungs(epochs: int) -> list[int]:
    """After how many epochs a round prunes, given those of its longest config."""
    places = {max(WARM_UP_EPOCHS, math.ceil(share * epochs)) for share in RUNG_SHARES}
    return sorted(place for place in places if place < epochs)


def laggards(curves: Mapping[int, Curves]) -> set[int]:
    """The trials outside the better half. One that ties with the last inside it stays."""
    merits = {number: best_merit(trial) for number, trial in curves.items()}
    ranked = sorted(merits.values(), reverse=True)
    return {number for number, merit in merits.items() if merit < ranked[(len(ranked) - 1) // 2]}
