"""Figures of savings and subgroups, named alike wherever they are shown."""

from skewtune.results.scores import Interval, Subgroup
from skewtune.results.wording import ScoreFormat

Figure = tuple[float, Interval]

SUBGROUP_FIGURES = ("recall", "precision", "flagged share", "calibration error")
SAVED_OVER = "saved_over_"
"""Before a key of a score's `savings`, it names the total in tables and in MLflow."""
OF_THE_POSITIVE_CLASS = {
    "sensitivity": "recall",
    "recall": "recall",
    "specificity": "specificity",
    "precision": "precision",
}
"""Each metric's field of a score, which holds it for every class."""


def subgroup_figures(subgroup: Subgroup, positive: str) -> dict[str, Figure | None]:
    """In the order of `SUBGROUP_FIGURES`. None where no row tells."""
    test = subgroup.test
    return {
        "recall": _known(test.recall[positive], test.recall_interval[positive]),
        "precision": _known(test.precision[positive], test.precision_interval[positive]),
        "flagged": _known(test.flagged, test.flagged_interval),
        "ece": _known(test.ece, test.ece_interval),
    }


def subgroup_cells(subgroup: Subgroup, positive: str) -> list[str]:
    """One for each of `SUBGROUP_FIGURES`. It is empty where no row tells."""
    number, figures = ScoreFormat(), subgroup_figures(subgroup, positive).values()
    return [f"{number(each[0])} ({number.span(each[1])})" if each else "" for each in figures]


def with_interval(name: str, found: Figure | None) -> dict[str, float | None]:
    value, (low, high) = found or (None, (None, None))
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def subgroup_record(subgroup: Subgroup, positive: str) -> dict[str, str | float | None]:
    """As one row of a table, with every digit."""
    record = subgroup.model_dump(exclude={"test"})
    for name, found in subgroup_figures(subgroup, positive).items():
        record |= with_interval(name, found)
    return record | subgroup.test.model_dump(include={"positive_share", "mean_probability"})


def other_way(name: str) -> str:
    """To decide, by its key among a score's `savings`."""
    return "the baseline" if name == "baseline" else f"flagging {name}"


def _known(value: float | None, interval: Interval | None) -> Figure | None:
    return None if value is None or interval is None or interval == (0, 1) else (value, interval)
