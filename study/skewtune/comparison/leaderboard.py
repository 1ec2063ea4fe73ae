"""The methods on one data set: who leads, who ties, and what to expect of the leader."""

from collections.abc import Mapping, Sequence
from math import comb

import numpy as np

from skewtune.comparison.bootstrap import Bootstrap
from skewtune.comparison.intervals import plain_interval
from skewtune.comparison.model import Comparison, Difference, FoldPredictions, Selected
from skewtune.comparison.resampling import Resampler
from skewtune.comparison.scoring import Scored, score_folds
from skewtune.comparison.wording import ONE_SPLIT_WARNING, TIE_MARGIN, class_warnings
from skewtune_trainables.arrays import Ints
from skewtune_trainables.decisions.metrics import METRICS


def compare(
    labels: Ints,
    groups: Ints,
    classes: Sequence[str],
    predictions: Mapping[str, Sequence[FoldPredictions]],
    objective: str,
    seed: int,
    own: Mapping[str, Bootstrap] | None = None,
) -> Comparison:
    """Of one method or more, all on the same folds. The result lists them best first.

    `labels` and `groups` cover all rows of the data set, tested or not. `own` is for an
    objective that is none of the metrics.
    """
    resampler = Resampler(labels, groups, len(classes), next(iter(predictions.values())), seed)
    scored = {
        name: score_folds(labels, classes, folds, objective, resampler, (own or {}).get(name))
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
    low, high = plain_interval(draws, pairs, bound=np.inf if leader.own else 1)
    tie, wide = high >= 0, -low > TIE_MARGIN * abs(leader.score.objective)
    return Difference(
        mean=float(draws.value), interval=(low, high), tie=tie, inconclusive=tie and wide
    )


def _expected_of_leader(
    ranked: Sequence[Scored], objective: str, resampler: Resampler
) -> dict[str, float]:
    """BBC-CV: pick the leader on the rows drawn, and score it on the rest."""
    values = {
        "gmean": np.array([method.score.gmean for method in ranked]),
        objective: np.array([method.score.objective for method in ranked]),
    }
    expected = {name: float(scores[0]) for name, scores in values.items()}
    if len(ranked) > 1:
        counts = resampler.draw_counts()
        resampled = {name: np.array([m.resampled(name, counts) for m in ranked]) for name in values}
        picks = resampled[objective][:, 0].argmax(0)
        for name, scores in values.items():
            # Few rows are left out, and that alone lowers a G-mean. Only the picking should count.
            on_rest = resampled[name][:, 1]
            luck = on_rest - on_rest.mean(1, keepdims=True)
            estimate = (scores[picks] + luck[picks, np.arange(len(picks))]).mean()
            expected[name] = float(np.clip(estimate, 0 if name in METRICS else None, scores.max()))
    return expected | {"objective": expected[objective]}
