"""Moves a winner's out-of-fold scores onto the scale of the predictor that is shipped.

Thresholds and calibrations are fitted on single folds' scores. What is shipped is their mean, which
has fewer extreme scores, or a refit or the first fold, which has a scale of its own. So each score
moves to the same quantile of the shipped predictor's, as measured on rows that it has not learnt.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.metrics import log_odds
from skewtune_trainables.predictors.ensemble import Ensemble
from skewtune_trainables.round.records import Fold
from skewtune_trainables.rows import BY_ROW, Features, Rows

FEWEST_PROBES, MOST_PROBES = 2000, 20_000
MOST_PROBE_CELLS = 2**22
TAIL_ROWS = 12
"""The outermost knots of the map each rest on so many rows, and each next one on more."""
KNOT_GROWTH = 1.5


def aligned(
    model: Ensemble, folds: Sequence[Fold], rows: Rows[Features], scores: Floats, has_network: bool
) -> Floats:
    """`scores` are of the folds' validation rows in turn. No other label is read."""
    validated = np.concatenate([fold.validation for fold in folds])
    singles = [part for k in range(len(folds)) if (part := model.of_fold(k))]
    if len(folds) == 1:
        return scores
    if folds[-1].is_refit:
        if len(unseen := np.flatnonzero(~np.isin(validated, folds[-1].train))):
            return _moved(scores, scores[unseen], model.scores(rows.features, validated[unseen]))
    elif len(model.folds) == 1:
        return _moved(scores, scores, scores[: len(folds[0].validation)])
    # A network learns words and pixels by heart, so it would know a probe's parents.
    if has_network and rows.features.kind != "table" and not model.folds[0].encoder.scores:
        return scores
    cells = max(model.folds[0].encoder.width * (rows.features.kind == "image"), scores.shape[1])
    count = min(max(len(scores), FEWEST_PROBES), MOST_PROBES, MOST_PROBE_CELLS // cells)
    probes = crossed(rows, validated, count)
    each = [single.scores(probes) for single in singles]
    shipped = model.scores(probes) if folds[-1].is_refit else np.mean(each, 0)
    return _moved(scores, np.concatenate(each), shipped)


def crossed(rows: Rows[Features], parents: Ints, count: int) -> Features:
    """Made-up rows, for a mean of folds, which between them have learnt every real one.

    Each takes about half of its cells from each of two rows of one class.
    """
    random = np.random.default_rng(0)
    parents = parents[np.argsort(rows.labels[parents], kind="stable")]
    labels, first = rows.labels[parents], random.integers(len(parents), size=count)
    drawn = labels[first]
    second = random.integers(labels.searchsorted(drawn), labels.searchsorted(drawn, "right"))

    def mixed(own: Any, other: Any) -> Any:
        if isinstance(own, np.ndarray):
            return np.where(random.random(own.shape, np.float32) < 0.5, own, other)
        for terms in (own, other):
            terms.data *= random.random(terms.nnz) < 0.5
        return own + other

    one, other = (rows.features[parents[each]] for each in (first, second))
    present = (name for name in BY_ROW if getattr(one, name) is not None)
    return replace(one, **{n: mixed(getattr(one, n), getattr(other, n)) for n in present})


def _moved(scores: Floats, source: Floats, target: Floats) -> Floats:
    """By each class's log odds against the rest. Past the outermost knots, the shift stays."""
    if len(target) < 2 * TAIL_ROWS:
        return scores
    before, after = log_odds(scores), log_odds(scores)
    source, target = (np.sort(log_odds(each), axis=0) for each in (source, target))
    source = source[((np.arange(len(target)) + 0.5) * len(source) / len(target)).astype(int)]
    starts = _bin_starts(len(target))
    sizes = np.diff(starts, append=len(target))[:, None]
    knots, goals = (np.add.reduceat(each, starts) / sizes for each in (source, target))
    for label in range(scores.shape[1]):
        shifts = goals[:, label] - knots[:, label]
        after[:, label] += np.interp(before[:, label], knots[:, label], shifts)
    moved: Floats = scores + (np.logaddexp(0, -before) - np.logaddexp(0, -after))
    return moved.astype(np.float32)


def _bin_starts(count: int) -> Ints:
    """Of sorted rows. Bins are small in both tails, where thresholds lie."""
    edges = np.cumsum(TAIL_ROWS * KNOT_GROWTH ** np.arange(40)).astype(int)
    edges = edges[edges <= count // 2]
    return np.unique([0, *edges, *(count - edges)])
