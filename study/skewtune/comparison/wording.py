"""A comparison in plain sentences. They hold users' names, so show them as text, not markup."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import floor, log10
from typing import Self

from skewtune.comparison.model import Comparison, Interval
from skewtune.comparison.tally import RECALL_OBJECTIVES
from skewtune_trainables.arrays import Floats
from skewtune_trainables.decisions.objectives import TITLES, objective_title

METRIC_NAMES = TITLES
ONE_SPLIT_WARNING = (
    "One test split compares these trained models, and cannot show how much of a lead is luck "
    "in training. To compare the methods themselves, raise evaluation.repeats."
)
_ENOUGH_CASES = 20
_MUCH_CHEAPER = 3
_WORTH_SAVING_SECONDS = 1.0
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class ScoreFormat:
    """Writes scores that are read together with the same number of decimals."""

    decimals: int = 3

    @classmethod
    def of(cls, objective: str, scores: Iterable[float]) -> Self:
        """A user's objective may have any scale: its largest score gets four digits."""
        largest = max(map(abs, scores), default=0)
        if objective in TITLES or not largest:
            return cls()
        return cls(max(0, 3 - floor(log10(largest))))

    def __call__(self, value: float) -> str:
        return f"{value:z.{self.decimals}f}"

    def signed(self, value: float) -> str:
        return f"{value:+.{self.decimals}f}" if value else self(0)

    def span(self, interval: Interval) -> str:
        return " to ".join(map(self, interval))

    def signed_span(self, interval: Interval) -> str:
        return " to ".join(map(self.signed, interval))


def verdict(comparison: Comparison, objective: str, seconds: Mapping[str, float]) -> str:
    """Which method to use, and what to expect of it. `seconds` is each method's training time."""
    leader, metric = comparison.selected.method, objective_title(objective)
    if comparison.selected.test is None:
        return f"{leader} leads on validation rows. With no test rows, its {metric} is unproven."
    score = comparison.scores[leader]
    if objective in TITLES and score.objective == 0:
        return f"No method can be recommended: every test {metric} is 0."
    number = ScoreFormat.of(objective, (s.objective for s in comparison.scores.values()))
    expected = comparison.selected.test[objective]
    expect = f"Expect its {metric} on new data to be about {number(expected)}"
    guess = _by_guessing(objective, len(score.recall))
    doubt = ""
    if guess and score.objective_interval[0] < guess:
        doubt = f" That is not clearly above the {guess:.3f} of guessing."
    if not comparison.differences:
        interval = f"95 % interval {number.span(score.objective_interval)}"
        return f"{leader} is the only method scored. {expect} ({interval}).{doubt}"

    others = comparison.differences
    tied = [name for name, difference in others.items() if difference.tie]
    if not tied:
        beaten = listing(list(others)) if len(others) <= 2 else f"all {len(others)} other methods"
        return f"Use {leader}: it beats {beaten} by more than noise. {expect}.{doubt}"
    rivals = "any other method" if len(tied) == len(others) > 2 else listing(tied, "or")
    return (
        f"Use {leader}: it leads, though the test rows cannot tell it from {rivals}."
        f"{_cheaper(leader, tied, seconds)} {expect}, once the luck of leading is taken out.{doubt}"
    )


def class_warnings(classes: Sequence[str], rows: Floats, cases: Floats) -> list[str]:
    """From each class's test rows, and the number of independent cases that they amount to."""
    untested, few = [], []
    for index in cases.argsort(kind="stable"):
        name, count, worth = repr(classes[index]), int(rows[index]), round(cases[index])
        if not count:
            untested.append(name)
        elif worth < _ENOUGH_CASES:
            grouped = f", worth {worth} as they come in groups" if worth < count else ""
            few.append(f"{name} ({count}{grouped})")
    warnings = []
    if untested:
        warnings.append(f"No test rows of {_classes(untested)}: the scores cover the rest only.")
    if few:
        warnings.append(
            f"Too few test rows of {_classes(few)}: "
            "recall there is rough, and only large differences between methods can show."
        )
    return warnings


def listing(names: Sequence[str], conjunction: str = "and") -> str:
    """`a, b and c`, cut short where there are many."""
    if len(names) > _NAMES_SHOWN + 1:
        names = [*names[:_NAMES_SHOWN], f"{len(names) - _NAMES_SHOWN} more"]
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if len(names) > 1 else names[0]


def _classes(names: Sequence[str]) -> str:
    return f"{'classes' if len(names) > 1 else 'class'} {listing(names)}"


def _by_guessing(objective: str, classes: int) -> float | None:
    """None where it depends on the classes' shares, or is not known."""
    if objective in RECALL_OBJECTIVES:
        return 1 / classes
    return 0.5 if objective == "auc" else None


def _cheaper(leader: str, tied: Sequence[str], seconds: Mapping[str, float]) -> str:
    cost = seconds.get(leader, 0.0)
    cheapest = min(tied, key=lambda name: seconds.get(name, cost))
    least = seconds.get(cheapest, cost)
    if least * _MUCH_CHEAPER > cost or cost - least < _WORTH_SAVING_SECONDS:
        return ""
    return f" If time matters, {cheapest} trained in {least:,.1f} s against {cost:,.1f} s."
