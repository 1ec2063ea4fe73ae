"""Scores of predictions, in NumPy, since every config is scored after every epoch."""

from typing import Literal, get_args

import numpy as np

from skewtune_trainables.arrays import Bools, Floats, Ints

Metric = Literal["gmean", "balanced_accuracy", "f1", "auc", "average_precision", "min_recall"]
METRICS: tuple[Metric, ...] = get_args(Metric)
RANKING_METRICS: tuple[Metric, ...] = ("auc", "average_precision")
"""These read the scores themselves. The others read a confusion matrix."""
TIE_BREAK = 1e-6


def metric_score(
    metric: Metric,
    labels: Ints,
    scores: Floats,
    focus: Ints | None = None,
    predicted: Ints | None = None,
) -> float:
    """Of `[rows, classes]` scores. By default their argmax is the prediction."""
    classes = scores.shape[1]
    focus = focus_classes(np.bincount(labels, minlength=classes)) if focus is None else focus
    if metric in RANKING_METRICS:
        return ranking_score(metric, labels, scores, focus)
    predicted = scores.argmax(1) if predicted is None else predicted
    return float(confusion_score(metric, confusion_matrix(labels, predicted, classes), focus))


def break_ties(score: Floats | float, recalls: Floats) -> Floats:
    """`[...]` and `[..., classes]`. G-mean is 0 until every class is found; mean recall is not."""
    return np.asarray(score + TIE_BREAK * recalls.mean(-1))


def geometric_mean(recalls: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.exp(np.log(recalls).mean(-1)))


def focus_classes(class_counts: Ints) -> Ints:
    """Those that F1, AUC and average precision average over: the rarer of two, else all."""
    if len(class_counts) == 2:
        return np.array([int(class_counts[1] <= class_counts[0])])
    return np.arange(len(class_counts))


def confusion_matrix(labels: Ints, predicted: Ints, classes: int) -> Ints:
    """`[true class, predicted class]` counts."""
    return np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, classes)


def recalls(confusion: Floats | Ints) -> Floats:
    """`[..., classes, classes]` to `[..., classes]`."""
    return ratio(confusion.diagonal(axis1=-2, axis2=-1), confusion.sum(-1))


def confusion_score(metric: Metric, confusion: Floats | Ints, focus: Ints) -> Floats:
    """`[..., classes, classes]` to `[...]`."""
    hits = confusion.diagonal(axis1=-2, axis2=-1)
    return count_score(metric, hits, confusion.sum(-1), confusion.sum(-2), focus)


def count_score(
    metric: str,
    hits: Floats | Ints,
    actual: Floats | Ints,
    predicted: Floats | Ints,
    focus: Ints,
) -> Floats:
    """The same from a confusion matrix's diagonal and margins, each `[..., classes]`."""
    if metric == "mcc":
        return matthews(hits, actual, predicted)
    if metric == "f1":
        return np.asarray(ratio(2 * hits, actual + predicted)[..., focus].mean(-1))
    recall = ratio(hits, actual)
    if metric == "gmean":
        return geometric_mean(recall)
    return np.asarray(recall.min(-1) if metric == "min_recall" else recall.mean(-1))


def matthews(hits: Floats | Ints, actual: Floats | Ints, predicted: Floats | Ints) -> Floats:
    """Matthews' correlation coefficient, for any number of classes."""
    rows = actual.sum(-1, keepdims=True)
    truth, guesses = ratio(actual, rows), ratio(predicted, rows)
    beyond_chance = ratio(hits, rows).sum(-1) - (truth * guesses).sum(-1)
    spread = (truth * (1 - truth)).sum(-1) * (guesses * (1 - guesses)).sum(-1)
    return np.where(spread > 1e-15, ratio(beyond_chance, np.sqrt(spread.clip(min=0))), 0)


def log_odds(scores: Floats) -> Floats:
    """Each class against the rest, `[rows, classes]`. Unlike a softmax, it never saturates."""
    top = scores.argmax(1), np.arange(len(scores))
    by_class = np.array(scores.T, np.float64, order="C")
    by_class -= by_class[top]
    by_class[top] = -np.inf
    # The top class is left out of the sum, where it would drown the others.
    second = by_class.max(0).clip(min=np.finfo(np.float64).min)
    shares = by_class - second
    total = np.exp(shares, out=shares).sum(0)
    rest = np.subtract(total, shares, out=shares)
    rest *= np.exp(second)
    by_class -= np.log1p(rest, out=rest)
    by_class[top] = -second - np.log(total.clip(min=1))
    return by_class.T


def ranking_score(metric: Metric, labels: Ints, scores: Floats, focus: Ints) -> float:
    """AUC or average precision of `[rows, classes]` scores, one class against the rest."""
    odds = log_odds(scores)
    levels = (score_levels(labels == label, odds[:, label]) for label in focus)
    return float(np.mean([level_score(metric, *counts) for _, *counts in levels]))


def score_levels(positive: Bools, scores: Floats) -> tuple[Ints, Floats, Floats]:
    """Each row's level, best first, and each level's positives and negatives.

    The positives' distinct scores are the odd levels, and the gaps around them the even ones.
    """
    order = np.argsort(-scores)
    ranked, steps = -scores[order], np.unique(-scores[positive])
    edges = np.column_stack([ranked.searchsorted(steps), ranked.searchsorted(steps, "right")])
    rows = np.diff(edges.ravel(), prepend=0, append=len(scores))
    level = np.empty_like(order)
    level[order] = np.repeat(np.arange(len(rows)), rows)
    positives = np.bincount(level[positive], minlength=len(rows)).astype(np.float64)
    return level, positives, rows - positives


def level_score(metric: Metric, positives: Floats, negatives: Floats) -> Floats:
    """The same from the rows' weight at each level, best first: `[..., levels]`."""
    found, false_alarms = positives.cumsum(-1), negatives.cumsum(-1)
    if metric == "auc":
        ordered_pairs = (negatives * (found - positives / 2)).sum(-1)
        return ratio(ordered_pairs, found[..., -1] * false_alarms[..., -1])
    return ratio((positives * ratio(found, found + false_alarms)).sum(-1), found[..., -1])


def ratio(part: Floats | Ints, whole: Floats | Ints) -> Floats:
    return np.asarray(part / np.where(whole > 0, whole, 1))
