"""Scores in plain phrases. They hold users' names, so show them as text, not markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import floor, log10
from typing import Self

from skewtune.results.scores import HeldFloor, HeldOutScore, Interval
from skewtune_trainables.arrays import Floats
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.decisions.thresholds import RATE_TITLES
from skewtune_trainables.own_code import is_code

TIE_MARGIN = 0.1
"""A tie is inconclusive if the method may be worse by more than this share of the best score."""
SAME_SHARE = 0.1
MISSED_BELOW = 0.2
"""A class with a lower recall counts as missed."""
ENOUGH_CASES = 20
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class ScoreFormat:
    """Writes scores that are read together with the same number of decimals."""

    decimals: int = 3

    @classmethod
    def of(cls, objective: str, scores: Iterable[float]) -> Self:
        """A cost or a user's objective may have any scale: its largest gets 3 or 4 digits."""
        largest = max(map(abs, scores), default=0)
        if not (largest and (is_code(objective) or Objective(objective).name == "cost")):
            return cls()
        return cls(max(0, 2 + is_code(objective) - floor(log10(largest))))

    def __call__(self, value: float) -> str:
        return f"{value:z.{self.decimals}f}"

    def grouped(self, value: float) -> str:
        """For a total."""
        return f"{value:z,.{self.decimals}f}"

    def signed(self, value: float) -> str:
        return f"{value:+.{self.decimals}f}" if value else self(0)

    def span(self, interval: Interval) -> str:
        return " to ".join(map(self, interval))

    def signed_span(self, interval: Interval) -> str:
        return " to ".join(map(self.signed, interval))


def paragraph(*sentences: str) -> str:
    """Of those that are not empty."""
    return " ".join(filter(None, sentences))


def score_name(objective: Objective) -> str:
    """Of an objective with a floor, the rate that it raises."""
    return rates[0] if (rates := objective.definition.rates) else objective.title


def is_kept(held: HeldFloor) -> bool:
    """Whether the test rows' own figure keeps to the floor."""
    return held.value <= held.limit if held.rate == "flagged" else held.value >= held.limit


def none_reached(objective: Objective, held: HeldFloor | None = None) -> str:
    """Test rows may have `held` a floor that validation rows did not, or not with confidence."""
    floor = objective.floor
    assert floor
    is_ceiling = floor.rate == "flagged"
    sure = f" with confidence {floor.confidence:g}" if floor.confidence else ""
    if held and is_kept(held):
        return f"No method can be relied on for a {floor}{sure}."
    return f"No method {'kept to' if is_ceiling else 'reached'} a {floor}{'' if held else sure}."


def both_sides(score: HeldOutScore, objective: Objective, name: str = "it") -> str:
    """Of an objective with a floor."""
    if not score.floor:
        return ""
    number, floor, raised = ScoreFormat(), score.floor, score_name(objective)
    return (
        f"On test rows {name} had a {raised} of {number(score.objective)} (95 % interval "
        f"{number.span(score.objective_interval)}) at a {RATE_TITLES[floor.rate]} of "
        f"{number(floor.value)} ({number.span(floor.interval)})."
    )


def in_rows(
    score: HeldOutScore, objective: Objective, flagged_share: float | None = None, name: str = "it"
) -> str:
    """The operating point in one sentence of counts, of enough rows for ten positive ones.

    `flagged_share` is that of an export which is not the model that was tested.
    """
    positive, confusion = objective.positive, score.confusion
    if not confusion:
        return ""
    tested, positives = sum(map(sum, confusion)), sum(confusion[positive])
    rows = next((n for n in (10**3, 10**4, 10**5) if n * positives >= 10 * tested), 10**6)
    counts = sum(row[positive] for row in confusion), confusion[positive][positive], positives
    flagged, right, present = (round(count * rows / tested) for count in counts)
    sentence = (
        f"Of {rows:,} rows {name} flags {flagged:,} as {objective.classes[positive]!r}; "
        f"{right:,} {'is' if right == 1 else 'are'} right, and it misses {present - right:,}"
    )
    own = flagged if flagged_share is None else round(flagged_share * rows)
    if abs(own - flagged) <= SAME_SHARE * flagged:
        return f"{sentence}."
    effect = "miss more" if own < flagged else "raise more false alarms"
    return f"{sentence}; but the exported model flags about {own:,}, so it may {effect}."


def missed_classes(score: HeldOutScore) -> list[str]:
    """Lowest recall first."""
    tested = sorted(filter(score.rows.get, score.recall), key=score.recall.__getitem__)
    return [name for name in tested if score.recall[name] < MISSED_BELOW]


def misses(score: HeldOutScore) -> str:
    """`misses class 'a' (recall 0.000)`, or nothing."""
    named = [f"{name!r} (recall {score.recall[name]:.3f})" for name in missed_classes(score)]
    return f"misses {_classes(named)}" if named else ""


def class_warnings(
    classes: Sequence[str], rows: Floats, cases: Floats, weighted: bool = False
) -> list[str]:
    """From each class's test rows, and the number of independent cases that they amount to."""
    untested, few, why = [], [], "by their weights" if weighted else "as they come in groups"
    for index in cases.argsort(kind="stable"):
        name, count, worth = repr(classes[index]), int(rows[index]), round(cases[index])
        if not count:
            untested.append(name)
        elif worth < ENOUGH_CASES:
            grouped = f", worth {worth} {why}" if worth < count else ""
            few.append(f"{name} ({count}{grouped})")
    warnings = []
    if untested:
        warnings.append(f"No test rows of {_classes(untested)}: the scores cover the rest only.")
    if few:
        warnings.append(
            f"Too few test rows of {_classes(few)}: "
            "recall there is imprecise, and only large differences between methods can be detected."
        )
    return warnings


def listing(names: Sequence[str], conjunction: str = "and") -> str:
    """`a, b and c`, cut short where there are many."""
    if len(names) > _NAMES_SHOWN + 1:
        names = [*names[:_NAMES_SHOWN], f"{len(names) - _NAMES_SHOWN} more"]
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if len(names) > 1 else names[0]


def _classes(names: Sequence[str]) -> str:
    return f"{'classes' if len(names) > 1 else 'class'} {listing(names)}"
