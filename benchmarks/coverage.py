"""Do the 95 % intervals cover the truth, and are equal methods called ties?

    python benchmarks/coverage.py [--runs 400] [--only WORD]

Each run draws a new data set, splits it and refits every model. A method is a learner on its own
noisy view of the rows, so methods with equally good views are exactly equal. The true score is
that of the fitted models on fresh rows, averaged over all runs.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from skewtune.comparison import compare, method_metrics
from skewtune.comparison.model import Comparison, FoldPredictions
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.metrics import (
    OBJECTIVES,
    Objective,
    confusion_matrix,
    focus_classes,
    recalls,
)

FOLDS = 3
WIDTH = 6
METHODS = (2, 6, 14)
FRESH_ROWS = 2000
WEAKER = 0.5
"""The share of the signal that the truly worse method sees."""


@dataclass(frozen=True)
class Case:
    name: str
    counts: tuple[int, ...]
    signal: float = 2.0
    """The distance between class means, in standard deviations."""
    copies: int = 1
    clinics: int = 0
    """Groups that hold all classes, each with its own shift."""
    repeats: int = 1
    holdout: bool = False
    neighbours: int = 0
    """Class-weighted nearest neighbours instead of linear discriminant analysis."""
    jitter: float = 0.0
    """A random offset to each fit's class scores, as noisy tuning gives."""


CASES = (
    Case("400 + 100 rows", (400, 100)),
    Case("3 repeats", (400, 100), repeats=3),
    Case("holdout", (400, 100), holdout=True),
    Case("holdout, 3 repeats", (400, 100), holdout=True, repeats=3),
    Case("nearest neighbours", (200, 50), neighbours=7),
    Case("random labels", (200, 50), signal=0),
    Case("random labels, 3 repeats", (200, 50), signal=0, repeats=3),
    Case("every row three times", (200, 50), copies=3),
    Case("12 clinics", (480, 120), clinics=12),
    Case("a class of ten", (200, 10)),
    Case("a class of ten, 3 repeats", (200, 10), repeats=3),
    Case("an easy class of five", (200, 5), signal=4),
    Case("5 classes, one of ten", (150, 80, 40, 20, 10), signal=3),
    Case("20 classes of 15", (15,) * 20, signal=4.5),
    Case("noisy tuning, 2,000 + 500 rows", (2000, 500), jitter=0.4),
)


@dataclass(frozen=True)
class Result:
    """Shares of the runs, but for the last two, which are differences of G-mean."""

    covered: dict[str, float]
    told_apart: dict[int, float]
    """Equal methods, by their number."""
    told_apart_otherwise: float
    """Two equal methods, averaged over the other objectives."""
    power: float
    leader_bias: float
    selected_bias: float


def draw_rows(
    case: Case, labels: Ints, clinic: Ints, signals: list[float], random: np.random.Generator
) -> Floats:
    """`[methods, rows, width]`. Half of the noise is common to all methods."""
    width = max(WIDTH, len(case.counts))
    shape = (len(labels), width)
    noise = (random.normal(size=shape) + random.normal(size=(len(signals), *shape))) / np.sqrt(2)
    if case.clinics:
        noise += 0.4 * random.normal(size=(clinic.max() + 1, width))[clinic]
    return noise + np.multiply.outer(signals, np.eye(width)[labels]) / np.sqrt(2)


def fit_and_score(
    case: Case, train: Floats, labels: Ints, test: Floats, random: np.random.Generator
) -> Floats:
    """`[test rows, classes]`, with all classes weighted equally."""
    members = np.eye(len(case.counts))[labels]
    weights = members / members.sum(0)
    if case.neighbours:
        distances = (train**2).sum(1) - 2 * test @ train.T
        nearest = distances.argpartition(case.neighbours, axis=1)[:, : case.neighbours]
        return np.log(weights[nearest].sum(1) + 1e-3)
    means = weights.T @ train
    slopes = np.linalg.solve(np.cov((train - means[labels]).T), means.T)
    offsets = case.jitter * random.normal(size=len(means)) - (means * slopes.T).sum(1) / 2
    return test @ slopes + offsets


def split(case: Case, labels: Ints, groups: Ints, random: np.random.Generator) -> list[Ints]:
    """One repeat's test rows: whole groups, dealt out class by class."""
    first_rows = np.unique(groups, return_index=True)[1]
    order = np.lexsort((random.random(len(first_rows)), labels[first_rows]))
    fold = (np.argsort(order) % FOLDS)[groups]
    return [np.flatnonzero(fold == index) for index in range(1 if case.holdout else FOLDS)]


def run_once(
    case: Case, methods: int, random: np.random.Generator
) -> tuple[Ints, Ints, list[list[FoldPredictions]], Ints, Floats]:
    """Labels, groups, predictions (the weaker method's last), and one model's on fresh rows."""
    classes = np.arange(len(case.counts))
    labels = np.repeat(classes, case.counts)
    groups = np.arange(len(labels))
    if case.clinics:
        groups = random.permutation(len(labels)) % case.clinics
    rows = draw_rows(case, labels, groups, [case.signal] * methods + [case.signal * WEAKER], random)
    labels, groups, rows = (
        labels.repeat(case.copies),
        groups.repeat(case.copies),
        rows.repeat(case.copies, axis=1),
    )
    predictions: list[list[FoldPredictions]] = [[] for _ in rows]
    for repeat in range(case.repeats):
        for test in split(case, labels, groups, random):
            train = np.setdiff1d(np.arange(len(labels)), test)
            for view, folds in zip(rows, predictions, strict=True):
                scores = fit_and_score(case, view[train], labels[train], view[test], random)
                folds.append(FoldPredictions(repeat, test, scores))
    fresh_labels = np.repeat(
        classes, np.array(case.counts) * max(FRESH_ROWS // sum(case.counts), 1)
    )
    fresh = draw_rows(case, fresh_labels, np.arange(len(fresh_labels)), [case.signal], random)[0]
    fresh_scores = fit_and_score(case, rows[0, train], labels[train], fresh, random)
    return labels, groups, predictions, fresh_labels, fresh_scores


def simulate(
    case: Case,
    runs: int,
    methods: tuple[int, ...] = METHODS,
    objectives: tuple[Objective, ...] = OBJECTIVES,
) -> Result:
    random = np.random.default_rng(0)
    classes = [str(label) for label in range(len(case.counts))]
    focus = focus_classes(np.array(case.counts))
    fresh_metrics, fresh_recalls = [], []
    studies: dict[tuple[Objective, int], list[Comparison]] = defaultdict(list)
    unequal = []
    for seed in range(runs):
        labels, groups, predictions, fresh_labels, fresh = run_once(case, max(methods), random)
        fresh_metrics.append(method_metrics(fresh_labels, fresh, focus).model_dump())
        fresh_recalls.append(recalls(confusion_matrix(fresh_labels, fresh.argmax(1), len(classes))))
        for objective in objectives:
            for count in methods if objective == "gmean" else (2,):
                equal = {str(index): folds for index, folds in enumerate(predictions[:count])}
                studies[objective, count] += [
                    compare(labels, groups, classes, equal, objective, seed)
                ]
        pair = {"better": predictions[0], "worse": predictions[-1]}
        unequal.append(compare(labels, groups, classes, pair, "gmean", seed).differences)

    recall = np.mean(fresh_recalls, axis=0)
    truth = {name: np.mean([metrics[name] for metrics in fresh_metrics]) for name in OBJECTIVES}
    truth |= {"gmean": np.exp(np.log(recall).mean()), "min_recall": recall.min()}
    largest = studies["gmean", max(methods)]
    covered = {}
    for name in objectives:
        scores = [
            s for c in (largest if name == "gmean" else studies[name, 2]) for s in c.scores.values()
        ]
        covered[name] = share_covering([score.objective_interval for score in scores], truth[name])
    rarest = [s.recall_interval[classes[-1]] for c in largest for s in c.scores.values()]
    covered["recall"] = share_covering(rarest, recall[-1])
    otherwise = [c for name in objectives if name != "gmean" for c in studies[name, 2]]
    return Result(
        covered=covered,
        told_apart={count: share_told_apart(studies["gmean", count]) for count in methods},
        told_apart_otherwise=share_told_apart(otherwise),
        power=float(np.mean(["worse" in found and not found["worse"].tie for found in unequal])),
        leader_bias=np.mean([c.scores[c.selected.method].gmean for c in largest]) - truth["gmean"],
        selected_bias=np.mean([c.selected.test["gmean"] for c in largest]) - truth["gmean"],
    )


def share_covering(intervals: list[tuple[float, float]], truth: float) -> float:
    return float(np.mean([low <= truth <= high for low, high in intervals]))


def share_told_apart(comparisons: list[Comparison]) -> float:
    apart = sum(
        not all(d.tie for d in comparison.differences.values()) for comparison in comparisons
    )
    return apart / max(len(comparisons), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--only", default="", help="run the cases whose name holds this word")
    arguments = parser.parse_args()
    print(
        "case", *OBJECTIVES, "recall", *(f"{count} equal" for count in METHODS), sep=" | ", end=""
    )
    print(" | 2 equal, other objectives | power | leader bias | selected bias")
    for case in CASES:
        if arguments.only in case.name:
            result = simulate(case, arguments.runs)
            shares = [*result.covered.values(), *result.told_apart.values()]
            shares += [result.told_apart_otherwise, result.power]
            biases = [f"{bias:+.3f}" for bias in (result.leader_bias, result.selected_bias)]
            print(case.name, *(f"{100 * s:.1f}" for s in shares), *biases, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
