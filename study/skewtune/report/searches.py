"""What a method's searches show: how its best config learnt, and which settings mattered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skewtune.results.entry import Entry
from skewtune_spaces import Choices, Range
from skewtune_trainables.arrays import Bools, Floats, Ints

_NEAR = 0.03
_RISE = 0.01
"""Both are shares of a curve's best score."""
_FEWEST_LAST_EPOCHS = 3
FEWEST_CONFIGS = 12
_MOST_BINS = 4
ENDINGS = {
    "still improving": "The best score came in the last third of the epochs, and the curve is "
    "still getting better. More epochs may help.",
    "levelled off": f"From that epoch on, the score stays within {100 * _NEAR:.0f} % of its "
    "best. More epochs are unlikely to help. This does not say that the score is good.",
    "got worse": "The score fell back from its best, through overfitting or chance. The model "
    "is the one from the best epoch.",
    "unstable": f"The score still swings by more than {100 * _NEAR:.0f} % in the last third of "
    "the epochs. With few rare rows, a single row can cause that.",
    "never changed": "The score was the same in every epoch.",
    "too short to tell": f"There were {_FEWEST_LAST_EPOCHS} epochs or fewer.",
}


@dataclass(frozen=True)
class Tried:
    """A config that did not diverge, with its validation score at the epoch that was kept."""

    search: int
    params: dict[str, Any]
    score: float
    pruned: bool
    best: bool = False
    """Whether it is the method's result."""


@dataclass(frozen=True)
class Learning:
    """The validation score of a method's best config, by epoch. Epochs count from 1."""

    curve: list[float]
    kept: int
    sign: int = 1

    @property
    def ending(self) -> str:
        """How the last third of the curve runs: a key of `ENDINGS`."""
        curve = self.sign * np.array(self.curve)
        last = max(len(curve) // 3, _FEWEST_LAST_EPOCHS)
        if len(curve) <= last:
            return "too short to tell"
        if np.ptp(curve) == 0:
            return "never changed"
        tail, near = curve[-last:], self._is_near_best
        line = np.polyval(np.polyfit(range(last), tail, 1), range(last))
        # A rise must stand out from the noise around it.
        rises = line[-1] - line[0] > max(_RISE * abs(curve.max()), 4 * np.std(tail - line))
        if rises and near[-1] and tail.max() == curve.max():
            return "still improving"
        if near[-last:].all():
            return "levelled off"
        swings = near[-last:].any() and np.ptp(tail) > _NEAR * abs(curve.max())
        return "unstable" if swings else "got worse"

    @property
    def level_since(self) -> int | None:
        """The epoch from which it stays near its best, if it has levelled off."""
        if self.ending != "levelled off":
            return None
        return int(np.flatnonzero(~self._is_near_best).max(initial=-1)) + 2

    @property
    def _is_near_best(self) -> Bools:
        curve = self.sign * np.array(self.curve)
        return np.asarray(curve >= curve.max() - _NEAR * abs(curve.max()))


@dataclass(frozen=True)
class Searched:
    """One method on one data set, without the curves that a large study could not hold at once."""

    name: str
    method: str
    domains: dict[str, Choices[Any] | Range[Any]]
    """The settings that were not constant."""
    tried: list[Tried]
    learning: Learning | None

    @classmethod
    def of(cls, entry: Entry) -> "Searched":
        domains = entry.method.space.domains()
        best = entry.winner[1] if entry.winner else None
        tried = [
            Tried(search, trial.params, trial.score, trial.state == "pruned", trial is best)
            for search, rounds in enumerate(entry.rounds.values())
            for record in rounds
            for trial in record.trials
            if trial.score is not None
        ]
        learning = None
        if best and best.score is not None:
            curve = best.curves.val_objective if best.best_epoch else [best.score]
            learning = Learning(curve, best.best_epoch or 1, best.curves.sign)
        return cls(
            entry.method.name,
            entry.method.method,
            {key: d for key, d in domains.items() if isinstance(d, Choices | Range)},
            tried,
            learning,
        )

    def share(self, key: str) -> float | None:
        """How much of the scores' variance this setting explains, if there are configs enough."""
        tried = [config for config in self.tried if key in config.params]
        if len(tried) < FEWEST_CONFIGS or key not in self.domains:
            return None
        values = [config.params[key] for config in tried]
        return variance_share(
            np.array([config.score for config in tried]),
            _bins(values) if isinstance(self.domains[key], Range) else _codes(values),
            _codes([config.search for config in tried]),
        )


def variance_share(scores: Floats, levels: Ints, searches: Ints) -> float | None:
    """Of the variance within searches, what the levels explain beyond chance (epsilon squared)."""

    def unexplained(*factors: Ints) -> tuple[float, int]:
        design = np.hstack([factor[:, None] == np.unique(factor) for factor in factors]) * 1.0
        weights, _, rank, _ = np.linalg.lstsq(design, scores)
        return float(np.square(scores - design @ weights).sum()), len(scores) - int(rank)

    (before, free_before), (after, free_after) = (
        unexplained(searches),
        unexplained(searches, levels),
    )
    if not 0 < free_after < free_before:
        return None
    if before <= 1e-20 * (scores @ scores):
        return 0.0
    return max(0.0, 1 - (after / free_after) / (before / free_before))


def _bins(values: Sequence[float]) -> Ints:
    """Equally full, as far as equal values allow."""
    if len(set(values)) <= _MOST_BINS:
        return _codes(values)
    return np.searchsorted(np.quantile(values, np.arange(1, _MOST_BINS) / _MOST_BINS), values)


def _codes(values: Sequence[object]) -> Ints:
    return np.unique([str(value) for value in values], return_inverse=True)[1]
