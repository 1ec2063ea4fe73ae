"""What one model will do on new rows, a sentence at a time, for the verdict and the model card."""

from dataclasses import dataclass

from skewtune.results.scores import HeldOutScore
from skewtune.results.wording import (
    ScoreFormat,
    both_sides,
    in_rows,
    is_kept,
    missed_classes,
    score_name,
)
from skewtune.store.manifest import BASELINE
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.decisions.thresholds import RATE_TITLES

_OTHER_WAYS = {"none": "flagging no rows", "all": "flagging every row", BASELINE: "the baseline"}


@dataclass(frozen=True)
class Expectation:
    """Each method but `tested` gives one sentence, or nothing where it does not apply."""

    test: HeldOutScore
    goal: Objective
    number: ScoreFormat
    expected: float
    """The objective, less the luck of leading."""
    flagged_share: float | None = None
    """That of an export which is not the model that was tested."""
    name: str | None = None
    """Where "it" could be taken for another model."""
    is_out_of_reach: bool = False
    """Whether validation rows could not meet the floor."""

    def score(self) -> str:
        metric = score_name(self.goal)
        whose = f"the {metric} of {self.name}" if self.name else f"its {metric}"
        sentence = f"Expect {whose} on new data to be about {self.number(self.expected)}"
        guess = _by_guessing(self.goal.text, len(self.test.recall))
        if guess and self.test.objective_interval[0] < guess:
            return f"{sentence}, which is not clearly above the {guess:.3f} of guessing."
        return f"{sentence}."

    def rows(self) -> str:
        """The same in counts, or by its weakest class where no class is the positive one."""
        test, goal = self.test, self.goal
        if len(test.recall) == 2 or goal.places_point:
            return in_rows(test, goal, self.flagged_share, self.name or "it")
        if missed_classes(test):
            return ""
        weakest = min(filter(test.rows.get, test.recall), key=test.recall.__getitem__)
        if (recall := test.recall[weakest]) == 1:
            return ""
        return f"Its weakest class is {weakest!r}, where it finds {_percent(recall)} of the rows."

    def promise(self) -> str:
        """Whether the floor held, or what it saves over the cheapest other way to decide."""
        if floor := self.test.floor:
            rate = RATE_TITLES[floor.rate]
            whose = f"the {rate} of {self.name}" if self.name else f"its {rate}"
            gave = f"{whose} on test rows was {floor.value:.3f}"
            asked = f"{self.goal.floor} that you asked for"
            if self.is_out_of_reach and not floor.broken:
                return f"The {asked} was out of reach on validation rows, and {gave}."
            if is_kept(floor) or floor.broken:
                return f"The {asked} {'did not hold' if floor.broken else 'held'}: {gave}."
            return f"It is unclear whether the {asked} holds: {gave}, which may be bad luck."
        if not (savings := self.test.savings):
            return ""
        cheapest = min(savings, key=lambda name: savings[name].cost)
        other, saved = _OTHER_WAYS[cheapest], savings[cheapest]
        if saved.total <= 0 or saved.share is None:
            return f"On test rows {self.name or 'it'} saved nothing over {other}."
        doubt = "" if saved.total_interval[0] > 0 else ", which may be luck"
        less = f"{_percent(saved.share)} less than {other}{doubt}"
        return f"On test rows {self.name or 'it'} cost {less}."

    def tested(self, name: str) -> str:
        """The statistics behind the other sentences."""
        test, number, metric = self.test, self.number, score_name(self.goal)
        measured = both_sides(test, self.goal, name) or (
            f"The test {metric} of {name} is {number(test.objective)} "
            f"(95 % interval {number.span(test.objective_interval)})."
        )
        if number(self.expected) == number(test.objective):
            return measured
        return f"{measured} The expected {metric} allows for the luck of being the best of several."


def _percent(share: float) -> str:
    """Never rounded to nothing or to all."""
    if 0 < share < 0.005 or 0.995 <= share < 1:
        return "under 1 %" if share < 0.5 else "over 99 %"
    return f"{100 * share:.0f} %"


def _by_guessing(objective: str, classes: int) -> float | None:
    """None where it depends on the classes' shares, or is not known."""
    if objective in ("gmean", "balanced_accuracy", "min_recall"):
        return 1 / classes
    return 0.5 if objective == "auc" else None
