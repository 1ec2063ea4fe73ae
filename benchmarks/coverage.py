"""Do the 95 % intervals cover the truth, and are equal methods called ties?

    python benchmarks/coverage.py [--runs 150] [--only WORD]

Each run draws a new data set, splits it and refits every model. A method is a learner on its own
noisy view of the rows, so methods with equally good views are exactly equal. The true score is
that of the fitted models on fresh rows, averaged over all runs. Every run compares by G-mean, and
by one of the other objectives in turn. With one test split, each method has a search of its own,
and only a difference aims at the true score. The other intervals describe one model, so they miss
the mean over runs where models differ much.

The ideal test is a z-test that is told how much a difference varies between runs. Gaps and biases
are in G-mean. All cases take 15 minutes on one core.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skewtune.results.leaderboard import compare
from skewtune.results.scores import Comparison, FoldPredictions, Interval
from skewtune.results.training_noise import Validation
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.metrics import (
    METRICS,
    class_recalls,
    metric_score,
)
from skewtune_trainables.decisions.objectives import Objective, objective_title
from skewtune_trainables.rows import Rows

FOLDS = 3
WIDTH = 6
FRESH_ROWS = 2000
CONFIG_NOISE = 0.5
"""Of a config's weights and offsets, against weights of about 1.4."""
OTHER_OBJECTIVES = METRICS[1:]
Seen = Callable[[Objective], Validation]


@dataclass(frozen=True)
class Case:
    name: str
    counts: tuple[int, ...]
    signal: float = 2.0
    """The distance between class means, in standard deviations."""
    weaker: float = 0.6
    """The share of the signal that the truly worse method sees."""
    methods: int = 6
    """How many equal ones there are."""
    copies: int = 1
    clinics: int = 0
    """Groups that hold all classes, each with its own shift."""
    repeats: int = 1
    holdout: bool = False
    neighbours: int = 0
    """Class-weighted nearest neighbours instead of linear discriminant analysis."""
    jitter: float = 0.0
    """A random offset to each fit's class scores, as noisy tuning gives."""
    given: int = 0
    """A test set of so many times the rows, beside them."""
    configs: int = 1
    """Each disturbs the model at random, and alike on all inner folds."""
    ensemble: bool = True

    @property
    def has_one_split(self) -> bool:
        return bool(self.given) or (self.holdout and self.repeats == 1)


CASES = (
    Case("400 + 100 rows", (400, 100)),
    Case("400 + 100, 14 methods", (400, 100), methods=14),
    Case("400 + 100, 3 repeats", (400, 100), repeats=3),
    Case("400 + 100, holdout", (400, 100), holdout=True),
    Case("400 + 100 in 12 clinics", (400, 100), clinics=12),
    Case("200 + 50, nearest neighbours", (200, 50), neighbours=7),
    Case("200 + 50, random labels", (200, 50), signal=0),
    Case("200 + 50, every row three times", (200, 50), copies=3),
    Case("200 + 10", (200, 10)),
    Case("200 + 5, easy", (200, 5), signal=4),
    Case("5 classes, 150 down to 10", (150, 80, 40, 20, 10), signal=3),
    Case("12 classes of 15", (15,) * 12, signal=4),
    Case("noisy tuning", (400, 100), jitter=0.7),
    Case("noisy tuning, 3 repeats", (400, 100), jitter=0.7, repeats=3),
    Case("noisy tuning, holdout", (400, 100), jitter=0.7, holdout=True),
    Case("noisy tuning, holdout, 3 repeats", (400, 100), jitter=0.7, holdout=True, repeats=3),
    Case(
        "noisy tuning, holdout, no ensemble", (400, 100), jitter=0.7, holdout=True, ensemble=False
    ),
    Case("32 configs, holdout", (400, 100), configs=32, holdout=True),
    Case("4 configs, 4,000 + 1,000, holdout", (4000, 1000), configs=4, holdout=True),
    Case("400 + 100, given", (400, 100), given=5),
    Case("32 configs, noisy tuning, given", (400, 100), configs=32, jitter=0.7, given=5),
)


@dataclass(frozen=True)
class Run:
    """One data set's comparisons, and what its models do on fresh rows."""

    all_equal: Comparison
    two_equal: Comparison
    two_equal_by_test_rows: Comparison
    """With no regard to the searches."""
    unequal: Comparison
    objective: str
    by_objective: Comparison
    """Of two equal methods."""
    fresh_metrics: dict[str, float]
    fresh_recalls: Floats
    """`[better and worse method, classes]`"""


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


def search(
    case: Case, train: Floats, labels: Ints, test: Floats, random: np.random.Generator
) -> tuple[Floats, Seen]:
    """The test scores of the config that is best on the inner folds, and what the search saw."""
    classes, inner = len(case.counts), [np.arange(f, len(labels), FOLDS) for f in range(FOLDS)]
    validated, tested = [], []
    for rows in inner:
        own, both = np.delete(np.arange(len(labels)), rows), np.vstack([train[rows], test])
        scores = fit_and_score(case, train[own], labels[own], both, random)
        validated.append(scores[: len(rows)])
        tested.append(scores[len(rows) :])
    noise = random.normal(size=(case.configs, train.shape[1] + 1, classes))
    noise *= CONFIG_NOISE * random.random((case.configs, 1, 1)) * (case.configs > 1)
    rows, known = np.concatenate(inner), Rows(None, labels)
    out_of_fold = np.vstack(validated) + train[rows] @ noise[:, 1:] + noise[:, :1]
    ranked = np.argsort([-metric_score("gmean", labels[rows], each) for each in out_of_fold])

    def seen(objective: Objective) -> Validation:
        # The rest have next to no chance to win.
        values = [objective.validate(known[rows], out_of_fold[at])[0] for at in ranked[:8]]
        values += values[-1:] * (case.configs - len(values))
        return Validation.of(objective, known, inner, out_of_fold[ranked[0]], values, case.ensemble)

    model, best = np.mean(tested, 0) if case.ensemble else tested[0], noise[ranked[0]]
    return model + test @ best[1:] + best[0], seen


def split(case: Case, labels: Ints, groups: Ints, random: np.random.Generator) -> list[Ints]:
    """One repeat's test rows: whole groups, dealt out class by class."""
    if case.given:
        return [np.arange(sum(case.counts), len(labels))]
    first_rows = np.unique(groups, return_index=True)[1]
    order = np.lexsort((random.random(len(first_rows)), labels[first_rows]))
    fold = (np.argsort(order) % FOLDS)[groups]
    return [np.flatnonzero(fold == index) for index in range(1 if case.holdout else FOLDS)]


def run_once(case: Case, seed: int) -> Run:
    random = np.random.default_rng([seed, *case.name.encode()])
    classes = np.arange(len(case.counts))
    labels = np.tile(np.repeat(classes, case.counts), 1 + case.given)
    groups = random.permutation(len(labels)) % (case.clinics or len(labels))
    signals = [case.signal] * case.methods + [case.signal * case.weaker]
    views = draw_rows(case, labels, groups, signals, random).repeat(case.copies, axis=1)
    labels, groups = labels.repeat(case.copies), groups.repeat(case.copies)

    def fit(view: Floats, train: Ints, test: Floats) -> tuple[Floats, Seen | None]:
        if case.has_one_split:
            return search(case, view[train], labels[train], test, random)
        return fit_and_score(case, view[train], labels[train], test, random), None

    predictions: list[list[FoldPredictions]] = [[] for _ in views]
    searches = {}
    for repeat in range(case.repeats):
        for test in split(case, labels, groups, random):
            train = np.setdiff1d(np.arange(len(labels)), test)
            for index, view in enumerate(views):
                scores, searches[index] = fit(view, train, view[test])
                predictions[index].append(FoldPredictions(repeat, test, scores))

    def compared(methods: list[int], objective: str = "gmean", searched: bool = True) -> Comparison:
        names = {"worse" if index == case.methods else str(index): index for index in methods}
        goal = Objective.of(objective, {str(label): n for label, n in enumerate(case.counts)})
        named = {name: predictions[index] for name, index in names.items()}
        seen = {name: saw(goal) for name, index in names.items() if (saw := searches[index])}
        return compare(
            Rows(None, labels, groups=groups),
            named,
            goal,
            seed,
            validations=seen if searched else None,
        )

    copies = max(FRESH_ROWS // sum(case.counts), 1)
    fresh_labels = np.repeat(classes, np.array(case.counts) * copies)
    fresh_views = draw_rows(case, fresh_labels, np.arange(len(fresh_labels)), signals[-2:], random)
    fresh = [fit(view, train, rows)[0] for view, rows in zip(views[-2:], fresh_views, strict=True)]
    fresh_recalls = [class_recalls(fresh_labels, one.argmax(1), len(classes)) for one in fresh]
    objective = OTHER_OBJECTIVES[seed % len(OTHER_OBJECTIVES)]
    return Run(
        all_equal=compared(list(range(case.methods))),
        two_equal=compared([0, 1]),
        two_equal_by_test_rows=compared([0, 1], searched=False),
        unequal=compared([0, case.methods]),
        objective=objective,
        by_objective=compared([0, 1], objective),
        fresh_metrics={name: metric_score(name, fresh_labels, fresh[0]) for name in METRICS},
        fresh_recalls=np.array(fresh_recalls),
    )


def coverage(runs: list[Run]) -> dict[str, float]:
    """The share of each kind of interval that holds the truth."""
    recall = np.mean([run.fresh_recalls[0] for run in runs], axis=0)
    gmean, worse_gmean = true_gmeans(runs)
    scores = [score for run in runs for score in run.all_equal.scores.values()]
    leads = [lead_interval(run.unequal) for run in runs]
    rarest = str(len(recall) - 1)
    shares = {
        "G-mean": covering([score.gmean_interval for score in scores], gmean),
        "rare recall": covering([score.recall_interval[rarest] for score in scores], recall[-1]),
        "difference": covering(leads, gmean - worse_gmean),
    }
    for name in OTHER_OBJECTIVES:
        mean = np.mean([run.fresh_metrics[name] for run in runs])
        turns = [run.by_objective for run in runs if run.objective == name]
        intervals = [score.objective_interval for turn in turns for score in turn.scores.values()]
        truth = recall.min() if name == "min_recall" else mean
        shares[objective_title(name)] = covering(intervals, truth)
    return shares


def decisions(runs: list[Run]) -> dict[str, float]:
    """How often a difference is claimed. The ideal test is told how much differences vary."""
    leads = np.array([r.unequal.scores["0"].gmean - r.unequal.scores["worse"].gmean for r in runs])
    return {
        "2 equal": told_apart([run.two_equal for run in runs]),
        "2 equal, by test rows alone": told_apart([run.two_equal_by_test_rows for run in runs]),
        "all equal": told_apart([run.all_equal for run in runs]),
        "2 equal, other objectives": told_apart([run.by_objective for run in runs]),
        "found": float(np.mean([lead_interval(run.unequal)[0] > 0 for run in runs])),
        "ideal test": float(np.mean(leads > 1.96 * leads.std())),
    }


def gaps(runs: list[Run]) -> dict[str, float]:
    """In G-mean: the real difference, and how far two estimates of the leader overshoot."""
    gmean, worse_gmean = true_gmeans(runs)
    studies = [run.all_equal for run in runs]
    return {
        "real gap": gmean - worse_gmean,
        "leader bias": np.mean([s.scores[s.selected.method].gmean for s in studies]) - gmean,
        "selected bias": np.mean([s.selected.test["gmean"] for s in studies]) - gmean,
    }


def true_gmeans(runs: list[Run]) -> Floats:
    """Of the better and the worse method."""
    return np.exp(np.log(np.mean([run.fresh_recalls for run in runs], axis=0)).mean(1))


def lead_interval(unequal: Comparison) -> Interval:
    """Of the better method over the worse, whichever of them led."""
    ((trailing, difference),) = unequal.differences.items()
    low, high = difference.interval
    return (-high, -low) if trailing == "worse" else (low, high)


def covering(intervals: list[Interval], truth: float) -> float:
    return float(np.mean([low <= truth <= high for low, high in intervals]))


def told_apart(comparisons: list[Comparison]) -> float:
    return float(np.mean([any(not d.tie for d in c.differences.values()) for c in comparisons]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=150)
    parser.add_argument("--only", default="", help="run the cases whose name holds this word")
    arguments = parser.parse_args()
    for index, case in enumerate(case for case in CASES if arguments.only in case.name):
        runs = [run_once(case, seed) for seed in range(arguments.runs)]
        cells = {name: f"{100 * s:.1f}" for name, s in (coverage(runs) | decisions(runs)).items()}
        cells |= {name: f"{gap:+.3f}" for name, gap in gaps(runs).items()}
        if not index:
            print("case", *cells, sep=" | ")
        print(case.name, *cells.values(), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
