"""A study's answer in plain sentences. They hold users' names, so show them as text, not markup.

It says, in this order: which model to use, what that will do on new rows, whether the floor or
the cost held, and what was not tried. Only a floor that no method reached comes before all that.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from skewtune.results.expectation import Expectation
from skewtune.results.model import AgainstBaseline, MethodResult
from skewtune.results.scores import Comparison
from skewtune.results.standing import by_standing, compared_with
from skewtune.results.wording import (
    ScoreFormat,
    is_kept,
    listing,
    missed_classes,
    misses,
    none_reached,
    paragraph,
    score_name,
)
from skewtune.store.manifest import BASELINE
from skewtune_trainables.decisions.metrics import METRICS
from skewtune_trainables.decisions.objectives import Objective

MOST_SENTENCES = 5
_MUCH_CHEAPER = 3
_WORTH_SAVING_SECONDS = 1.0


@dataclass(frozen=True)
class Verdict:
    answer: str
    statistics: str = ""


@dataclass(frozen=True)
class Findings:
    """All that the verdict on a data set with test rows follows from."""

    comparison: Comparison
    goal: Objective
    seconds: Mapping[str, float] = field(default_factory=dict)
    """Each method's training time."""
    shortfalls: Mapping[str, str] = field(default_factory=dict)
    """Of the methods whose floor was out of reach on validation rows."""
    flagged_share: float | None = None
    """That of the leader's export."""
    against: AgainstBaseline | None = None
    untried: str = ""
    """One sentence, or nothing."""
    reference: str | None = None
    """The statistics are then against this method. The answer does not depend on it."""

    @property
    def leader(self) -> str:
        return self.comparison.selected.method

    @property
    def number(self) -> ScoreFormat:
        scores = self.comparison.scores.values()
        return ScoreFormat.of(self.goal.text, (score.objective for score in scores))

    def is_off_floor(self, method: str) -> bool:
        floor = self.comparison.scores[method].floor
        return bool(floor and (floor.broken or method in self.shortfalls))


def verdict(found: Findings) -> Verdict:
    goal, leader, against = found.goal, found.leader, found.against
    score, expected = found.comparison.scores[leader], found.comparison.selected.test
    assert expected
    # After "Keep the baseline", "it" would be read as the baseline.
    stays_unused = against and not against.switch and leader != BASELINE
    expect = Expectation(
        score,
        goal,
        found.number,
        expected[goal.text],
        found.flagged_share,
        leader if stays_unused else None,
    )
    others = found.comparison.differences
    off_floor = [name for name in others if found.is_off_floor(name)]
    rival, compared = leader, others
    reference = found.reference
    if reference and found.comparison.from_reference and not found.is_off_floor(reference):
        rival, compared = f"the reference, {reference}", found.comparison.from_reference
    statistics = [
        expect.tested(leader),
        compared_with(rival, {name: compared[name] for name in compared if name not in off_floor}),
        f"The floor was missed by {listing(off_floor)}." if off_floor else "",
        _from_baseline(found),
        found.shortfalls.get(leader, ""),
    ]
    missed, rows = misses(score), expect.rows()
    if found.is_off_floor(leader):
        keep = "Keep the baseline for now." if against else ""
        return _fitted([*_nearest(found), keep, rows, found.untried], rows, statistics)
    if (goal.text in METRICS or score.floor) and score.objective == 0:
        lead = f"No method can be recommended: every test {goal.title} is 0."
        cause = f"{leader} {missed}." if missed else ""
        return Verdict(paragraph(lead, cause, found.untried), paragraph(*statistics))

    if against:
        choice = [_whether_to_switch(found, against), f"{leader} {missed}." if missed else ""]
    else:
        choice = [_choice(found, missed)]
    if missed and not goal.places_point:
        choice.append(_instead(found))
    promise = expect.promise()
    if stays_unused and (own := found.comparison.scores[BASELINE].floor):
        promise = f"{promise.removesuffix('.')}, and the baseline's was {own.value:.3f}."
    sentences = [*choice, expect.score(), rows, promise, found.untried]
    # Training times vary between runs of one study, and its verdict should not.
    return _fitted(sentences, rows, [*statistics, _cheaper(found)])


def untested_verdict(leader: MethodResult, goal: Objective, untried: str = "") -> Verdict:
    """Of a data set with no test scores. Its `leader` is by validation rows."""
    if leader.state != "finished" or not leader.validation:
        return Verdict(paragraph("No method has finished, so there is no verdict.", untried))
    value = leader.validation.objective
    if (point := leader.operating_point) and point.shortfall:
        nearest = f"The nearest is {leader.name}."
        answer = paragraph(none_reached(goal), nearest, point.shortfall, untried)
        return Verdict(answer, "There were no test rows to check that on.")
    use = "Keep the baseline" if leader.method == BASELINE else f"Use {leader.name}"
    return Verdict(
        paragraph(
            f"{use}: it has the {_best(goal)} validation {goal.title}, though that may be luck.",
            "There were no test rows, so the study cannot say what it will do on new data.",
            f"The {goal.floor} held on validation rows only." if goal.floor else "",
            untried,
        ),
        f"Its validation {goal.title} of {ScoreFormat.of(goal.text, [value])(value)} is "
        "optimistically biased, because its config was picked on the same rows.",
    )


def _fitted(sentences: Sequence[str], spare: str, statistics: Sequence[str]) -> Verdict:
    """Where there is one sentence too many, the `spare` one moves to the statistics."""
    if sum(map(bool, sentences)) <= MOST_SENTENCES:
        return Verdict(paragraph(*sentences), paragraph(*statistics))
    kept = (sentence for sentence in sentences if sentence != spare)
    return Verdict(paragraph(*kept), paragraph(spare, *statistics))


def _best(goal: Objective) -> str:
    return "best" if goal.sign > 0 else "lowest"


def _nearest(found: Findings) -> list[str]:
    """For a floor that no method reached."""
    goal, score = found.goal, found.comparison.scores[found.leader]
    floor = score.floor
    assert floor
    why = " on test rows, but validation rows could not show it" if is_kept(floor) else ""
    # Methods that miss a floor are ranked by their intervals, so another's value may be nearer.
    floors = [each.floor for each in found.comparison.scores.values() if each.floor]
    nearest = (min if floor.rate == "flagged" else max)(floors, key=lambda each: each.value)
    return [
        none_reached(goal, nearest),
        f"The {'best' if nearest.value == floor.value else 'surest'} has {floor.value:.3f}{why}.",
        f"That is {found.leader}, with a {score_name(goal)} of {score.objective:.3f}.",
    ]


def _choice(found: Findings, missed: str) -> str:
    """One sentence, for a study with no baseline to compare with."""
    goal, leader, others = found.goal, found.leader, found.comparison.differences
    if leader == BASELINE:
        return "Keep the baseline for now: no method has a test score."
    if missed and not goal.places_point:
        if not others:
            return f"{leader} is the only method scored, and it {missed}."
        return f"{leader} has the {_best(goal)} {goal.title}, but it {missed}."
    if not others:
        reason = "it is the only method scored"
    elif any(goal.sign * each.mean > 0 and each.tie for each in others.values()):
        reason = "it combines the best models, and no single method is clearly better"
    else:
        reason = f"it has the {_best(goal)} {goal.title}{_rivals(found)}"
    return f"Use {leader}: {reason}{f'; yet it {missed}' if missed else ''}."


def _rivals(found: Findings) -> str:
    """What follows `it has the best G-mean`."""
    others = found.comparison.differences
    names = by_standing(others)

    def named(some: Collection[str]) -> str:
        return "every other method" if len(some) == len(others) > 2 else listing(list(some))

    doubts = []
    if tied := names.get("tie"):
        doubts.append(f"it ties with {named(tied)}")
    if unclear := names.get("unclear"):
        doubts.append(f"its lead over {named(unclear)} is unclear")
    if doubts:
        return f", though {', and '.join(doubts)}"
    # A method that scores higher is worse only by missing the floor.
    if any(found.goal.sign * each.mean > 0 for each in others.values()):
        return " among the methods that kept to the floor"
    return f", and clearly beats {named(others)}"


def _whether_to_switch(found: Findings, against: AgainstBaseline) -> str:
    method, goal = against.method, found.goal
    if against.switch and min(goal.sign * end for end in against.interval) <= 0:
        return f"Switch to {method}: it keeps to the {goal.floor}, and the baseline does not."
    if found.leader == BASELINE and found.is_off_floor(method):
        return f"Keep the baseline: it keeps to the {goal.floor}, and no method does."
    own, theirs = (found.number(found.comparison.scores[m].objective) for m in (method, BASELINE))
    figures = f"test {score_name(goal)} of {own} against {theirs}"
    if against.switch:
        return f"Switch to {method}: it beats the baseline, with a {figures}."
    if found.leader == BASELINE:
        return f"Keep the baseline: the best method, {method}, does not beat it, with a {figures}."
    return f"Keep the baseline for now: {method} leads it with a {figures}, which may be luck."


def _from_baseline(found: Findings) -> str:
    if not (against := found.against):
        return ""
    return (
        f"The {score_name(found.goal)} of {against.method} minus the baseline's is "
        f"{found.number.signed(against.difference)} ({found.number.signed_span(against.interval)})."
    )


def _instead(found: Findings) -> str:
    """What to do about a leader that misses a class."""
    goal = found.goal
    for name, score in found.comparison.scores.items():
        if not missed_classes(score):
            value = f"{goal.title} {found.number(score.objective)}"
            return f"If every class matters, use {name} ({value}), the best that misses none."
    if goal.text in ("gmean", "min_recall"):
        return ""
    return "If every class matters, run a study with 'objective: gmean'."


def _cheaper(found: Findings) -> str:
    """Only a method that ties, and that misses no class."""
    seconds, scores = found.seconds, found.comparison.scores
    cost = seconds.get(found.leader, 0.0)
    tied = by_standing(found.comparison.differences).get("tie", ())
    rivals = [(seconds.get(name, cost), name) for name in tied if not misses(scores[name])]
    least, cheapest = min(rivals, default=(cost, ""))
    if least * _MUCH_CHEAPER > cost or cost - least < _WORTH_SAVING_SECONDS:
        return ""
    return f"If time matters, {cheapest} trained in {least:,.1f} s against {cost:,.1f} s."
