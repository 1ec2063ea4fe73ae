"""For two tests that have yet to move to `statistics`."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np

from skewtune.results import statistics
from skewtune.results.scores import FoldPredictions
from skewtune.results.statistics import combine as combine
from skewtune_trainables.arrays import Ints
from skewtune_trainables.decisions.metrics import METRICS


def tally_folds(
    labels: Ints,
    folds: Sequence[FoldPredictions],
    focus: Ints,
    units: Ints,
    kinds: Sequence[str] = METRICS,
) -> dict[str, SimpleNamespace]:
    found = statistics.ranking_statistics(labels, folds, units, focus)
    if "f1" in kinds:
        outcomes = statistics.outcome_statistics(labels, folds, units)
        recall = statistics.recall_statistics(outcomes, np.unique(labels))
        found = dict.fromkeys(METRICS, recall) | found
        found["f1"] = statistics.f1_statistics(outcomes, focus)
    return {
        k: SimpleNamespace(scores=s.ratios(), by_unit=s.by_unit)
        for k, s in found.items()
        if k in kinds
    }
