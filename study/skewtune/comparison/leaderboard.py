"""The methods on one data set: who leads, who ties, and what to expect of the leader."""

from collections.abc import Mapping, Sequence
from math import comb

import numpy as np

from skewtune.comparison.intervals import difference_interval
from skewtune.comparison.model import Comparison, Difference, FoldPredictions, Selected
from skewtune.comparison.resampling import Resampler
from skewtune.comparison.scoring import Scored, score_folds
from skewtune.comparison.tally import combine
from skewtune.comparison.wording import ONE_SPLIT_WARNING, TIE_MARGIN, class_warnings
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.metrics import Objective


def compare(
    labels: Ints,
    groups: Ints,
    classes: Sequence[str],
    predictions: Mapping[str, Sequence[FoldPredictions]],
    objective: Objective,
    seed: int,
) -> Comparison:
    """Of one method or more, all on the same folds. The result lists them best first.

    `labels` and `groups` cover all rows of the data set, tested or not.
    """
    resampler = Resampler(labels, groups, len(classes), next(iter(predictions.values())), seed)
    scored = {
        name: score_folds(labels, classes, folds, objective, resampler)
        for name, folds in predictions.items()
    }
    ranked = sorted(
        scored,
        key=lambda name: (-scored[name].draws.value, -scored[name].score.balanced_accuracy, name),
    )
    leader = ranked[0]
    # Any method could have led, so every pair counts as a comparison.
    pairs = comb(len(ranked), 2)
    expected = _expected_of_leader([scored[name] for name in ranked], objective, resampler)
    differences = {name: _difference(scored[name], scored[leader], pairs) for name in ranked[1:]}
    warnings = class_warnings(classes, resampler.rows, resampler.cases)
    if len(predictions[leader]) == 1 and not all(d.tie for d in differences.values()):
        warnings.append(ONE_SPLIT_WARNING)
    return Comparison(
        scores={name: scored[name].score for name in ranked},
        differences=differences,
        selected=Selected(method=leader, test=expected),
        warnings=warnings,
    )


def _difference(method: Scored, leader: Scored, pairs: int) -> Difference:
    draws = method.draws - leader.draws
    low, high = difference_interval(draws, pairs)
    tie, wide = high >= 0, -low > TIE_MARGIN * abs(leader.score.objective)
    return Difference(
        mean=float(draws.value), interval=(low, high), tie=tie, inconclusive=tie and wide
    )


def _expected_of_leader(
    ranked: Sequence[Scored], objective: Objective, resampler: Resampler
) -> dict[str, float]:
    """BBC-CV: pick the leader on the rows drawn, and score it on the rest."""

    def resampled(name: Objective, weights: Floats) -> Floats:
        """`[methods, draws]`"""
        return np.array(
            [combine(name, m.tallies[name].reweighted(weights)).mean(0) for m in ranked]
        )

    if len(ranked) == 1:
        return {name: getattr(ranked[0].score, name) for name in ranked[0].tallies}
    counts = resampler.draw_counts()
    picks = resampled(objective, counts).argmax(0)
    left_out = (counts == 0).astype(counts.dtype)
    expected: dict[str, float] = {}
    for name in ranked[0].tallies:
        scores = np.array([getattr(method.score, name) for method in ranked])
        # Few rows are left out, and that alone lowers a G-mean. Only the picking should count.
        on_rest = resampled(name, left_out)
        luck = on_rest - on_rest.mean(1, keepdims=True)
        estimate = (scores[picks] + luck[picks, np.arange(len(picks))]).mean()
        expected[name] = float(np.clip(estimate, 0, scores.max()))
    return expected
