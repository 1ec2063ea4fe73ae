"""The metrics that `results --metrics` can put in a table."""

from skewtune.common.errors import InputError, spelling_hint
from skewtune.results.scores import HeldOutScore, Interval
from skewtune_trainables.decisions.metrics import METRICS
from skewtune_trainables.decisions.objectives import objective_title

_OF_THE_POSITIVE_CLASS = {
    "sensitivity": "recall",
    "recall": "recall",
    "specificity": "specificity",
    "precision": "precision",
}
TITLES = {
    **{name: name for name in _OF_THE_POSITIVE_CLASS},
    **{name: objective_title(name) for name in (*METRICS, "mcc", "log_loss")},
    "brier": "Brier score",
    "objective": "objective",
}


def chosen_metrics(typed: str) -> list[str]:
    names = [name.strip().lower().replace("-", "") for name in typed.split(",") if name.strip()]
    if names == ["all"]:
        return [name for name in TITLES if name not in ("recall", "objective")]
    if unknown := [name for name in names or [""] if name not in TITLES]:
        raise InputError(
            *(f"--metrics: unknown '{n}'. {spelling_hint(n, TITLES)}" for n in unknown)
        )
    return list(dict.fromkeys(names))


def figure(test: HeldOutScore | None, name: str, positive: str) -> tuple[float, Interval] | None:
    field = _OF_THE_POSITIVE_CLASS.get(name, name)
    if test is None or (value := getattr(test, field)) is None:
        return None
    interval = getattr(test, f"{field}_interval")
    return (value[positive], interval[positive]) if isinstance(value, dict) else (value, interval)
