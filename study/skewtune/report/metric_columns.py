"""The metrics that `results --metrics` can put in a table, and those shown unasked."""

from collections.abc import Iterable

from skewtune.common.errors import InputError, spelling_hint
from skewtune.results.figures import OF_THE_POSITIVE_CLASS, SAVED_OVER, Figure, other_way
from skewtune.results.model import DatasetResult, Results
from skewtune.results.scores import HeldOutScore
from skewtune_trainables.decisions.metrics import METRICS
from skewtune_trainables.decisions.objectives import objective_title

LONG_TAIL_CLASSES = 5
LONG_TAIL_RATIO = 10
"""A long tail has at least so many classes, and the largest so many times the smallest's rows."""
_SHOTS = {"many_shot": "many-shot", "medium_shot": "medium-shot", "few_shot": "few-shot"}
LONG_TAIL = ("accuracy", *_SHOTS, "ece")
SAVINGS = {SAVED_OVER + key: f"saved over {other_way(key)}" for key in ("none", "all", "baseline")}
TITLES = {
    **{name: name for name in OF_THE_POSITIVE_CLASS},
    **{name: objective_title(name) for name in (*METRICS, "mcc", "log_loss")},
    "brier": "Brier score",
    "accuracy": "accuracy",
    "ece": "ECE",
    "flagged": "flagged share",
    **_SHOTS,
    **SAVINGS,
    "objective": "objective",
}


def chosen_metrics(typed: str, datasets: Iterable[DatasetResult] = ()) -> list[str]:
    """`all` leaves out the savings and the bands of classes that these data sets do not have."""
    known = {_bare(name): name for name in TITLES}
    names = [known.get(_bare(name), name.strip()) for name in typed.split(",") if name.strip()]
    if list(map(_bare, names)) == ["all"]:
        usual = [name for name in TITLES if name not in ("recall", "objective", *_SHOTS, *SAVINGS)]
        return usual + present([*_SHOTS, *SAVINGS], datasets)
    if unknown := [name for name in names or [""] if name not in TITLES]:
        raise InputError(
            *(f"--metrics: unknown '{n}'. {spelling_hint(n, TITLES)}" for n in unknown)
        )
    return list(dict.fromkeys(names))


def unasked_metrics(results: Results) -> list[str]:
    """Those that stand beside the objective: the savings, and the figures of a long tail."""
    long_tailed = list(filter(is_long_tailed, results.datasets))
    return present(SAVINGS, results.datasets) + present(LONG_TAIL, long_tailed)


def present(names: Iterable[str], datasets: Iterable[DatasetResult]) -> list[str]:
    """Those that some method has."""
    tests = [(method.test, dataset.positive) for dataset in datasets for method in dataset.methods]
    return [n for n in names if any(figure(test, n, positive) for test, positive in tests)]


def is_long_tailed(dataset: DatasetResult) -> bool:
    counts = (dataset.training_counts or dataset.class_counts).values()
    return len(counts) >= LONG_TAIL_CLASSES and max(counts) >= LONG_TAIL_RATIO * min(counts)


def figure(test: HeldOutScore | None, name: str, positive: str) -> Figure | None:
    if test and name in SAVINGS:
        saved = (test.savings or {}).get(name.removeprefix(SAVED_OVER))
        return (saved.total, saved.total_interval) if saved else None
    field = OF_THE_POSITIVE_CLASS.get(name, name)
    if test is None or (value := getattr(test, field)) is None:
        return None
    interval = getattr(test, f"{field}_interval")
    return (value[positive], interval[positive]) if isinstance(value, dict) else (value, interval)


def _bare(name: str) -> str:
    return name.strip().lower().replace("-", "").replace("_", "")
