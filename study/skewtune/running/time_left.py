"""The time that a running study has left: the plan's estimates, corrected by what is measured."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from skewtune.running.search import SearchProgress
from skewtune_trainables.methods import find_method
from skewtune_trainables.round.records import LiveRound, RoundRecord

TRUSTED_SECONDS = 3.0
"""The plan counts for as much as so many measured seconds, and the study does for each method."""
TRAINED_SHARE = 0.6
"""Of a round's epochs, what pruning is taken to leave until a round of the method has ended."""
SETTLING_SECONDS = 10.0
"""Until a round has run so long, its pace is mostly that of imports and of encoding its rows."""
LEAST_SHARE_LEFT = 0.03
LEAST_SHARE_LEFT_IF_SILENT = 0.1
"""Of the time that a round has run, with and without news of its epochs."""

Key = tuple[str, str]
"""A data set and a method."""


@dataclass
class Ratio:
    """What was measured, over what was planned."""

    measured: float = 0.0
    planned: float = 0.0

    def add(self, measured: float, planned: float) -> None:
        self.measured += measured
        self.planned += planned

    def value(self, prior: float = 1.0, weight: float = 0.0) -> float:
        planned = self.planned + weight / prior
        return (self.measured + weight) / planned if planned else prior


@dataclass(eq=False)
class _Round:
    planned: float
    started: float | None = None
    projected: float | None = None
    """Its seconds in all, at the pace of its epochs."""


@dataclass
class _Method:
    seconds: Ratio = field(default_factory=Ratio)
    epochs: Ratio = field(default_factory=Ratio)


class TimeLeft:
    """Times are seconds on any one clock."""

    def __init__(self, wave: int, pruning: bool) -> None:
        self._wave, self._pruning = wave, pruning
        self._methods: dict[Key, _Method] = defaultdict(_Method)
        self._waves: dict[SearchProgress, dict[range, _Round]] = {}
        """Of each search that goes on, the unfinished rounds of its current wave."""

    def queued(self, search: SearchProgress, numbers: range) -> None:
        self._waves.setdefault(search, {})[numbers] = _Round(search.estimated_seconds(numbers))

    def started(self, search: SearchProgress, numbers: range, now: float) -> None:
        if round_ := self._waves.get(search, {}).get(numbers):
            round_.started = now

    def progressed(
        self, search: SearchProgress, numbers: range, live: LiveRound, now: float
    ) -> None:
        round_ = self._waves.get(search, {}).get(numbers)
        if not round_ or round_.started is None or now < round_.started + SETTLING_SECONDS:
            return
        if share := self._share_done(search, live):
            round_.projected = (now - round_.started) / share

    def recorded(self, search: SearchProgress, record: RoundRecord) -> None:
        method, numbers = self._methods[search.search[:2]], range(record.first, record.end)
        method.seconds.add(record.seconds, search.estimated_seconds(numbers))
        for trial in record.trials:
            if trial.best_epoch:
                method.epochs.add(len(trial.curves.val_loss), _epochs(search, trial.params))
        rounds = self._waves.get(search, {})
        rounds.pop(numbers, None)
        if not rounds:
            self._waves.pop(search, None)

    def drop(self, searches: Iterable[SearchProgress]) -> None:
        for search in searches:
            self._waves.pop(search, None)

    def seconds_left(self, workers: int, now: float) -> float:
        """The longer of all work shared out evenly, and the longest chain of one search's waves."""
        ratios: dict[Key, Ratio] = defaultdict(Ratio)
        for key, method in self._methods.items():
            ratios[key].add(method.seconds.measured, method.seconds.planned)
        under_way = []
        for search, rounds in self._waves.items():
            ratio = ratios[search.search[:2]]
            for round_ in rounds.values():
                if round_.started is not None:
                    under_way.append((search.search[:2], round_, elapsed := now - round_.started))
                    if round_.projected:
                        ratio.add(elapsed, round_.planned * min(1, elapsed / round_.projected))

        factors, rest_of = _factors(ratios), {}
        for key, round_, elapsed in under_way:
            expected = round_.projected or factors[key] * round_.planned
            least = LEAST_SHARE_LEFT if round_.projected else LEAST_SHARE_LEFT_IF_SILENT
            # One that overruns is taken to go on for as long again.
            rest_of[round_] = max(abs(expected - elapsed), least * elapsed)
            if elapsed > max(expected, SETTLING_SECONDS) and not round_.projected:
                ratios[key].add(elapsed, round_.planned)

        factors, work, longest_chain = _factors(ratios), 0.0, 0.0
        for search, rounds in self._waves.items():
            factor = factors[search.search[:2]]
            left = [rest_of.get(each, factor * each.planned) for each in rounds.values()]
            planned = [each.planned for each in rounds.values()]
            later = max(0.0, search.planned_seconds_left - sum(planned))
            work += sum(left) + factor * later
            in_turn = max(later / self._wave, min(later, max(planned)))
            longest_chain = max(longest_chain, max(left) + factor * in_turn)
        return max(work / workers, longest_chain)

    def _share_done(self, search: SearchProgress, live: LiveRound) -> float | None:
        """Of the epochs that the round will train, or None if there is no telling."""
        done = [len(curves.val_loss) for curves in live.curves.values()]
        known = self._methods[search.search[:2]].epochs
        if not done or (find_method(search.plan.method).patience and not known.planned):
            return None
        planned = [_epochs(search, params) for params in live.params.values()]
        prunes = self._pruning and len(planned) > 1
        expected = sum(planned) * known.value(TRAINED_SHARE if prunes else 1.0)
        to_come = [expected - sum(done), LEAST_SHARE_LEFT * (sum(planned) - sum(done))]
        if not find_method(search.plan.method).patience:
            to_come.append(min(planned) - max(done))  # Some config trains to its end.
        return sum(done) / (sum(done) + max(0, *to_come))


def _factors(ratios: dict[Key, Ratio]) -> dict[Key, float]:
    """What a planned second takes. A method with little measured goes by the study as a whole."""
    study = Ratio()
    for ratio in ratios.values():
        study.add(ratio.measured, ratio.planned)
    prior = study.value(weight=TRUSTED_SECONDS)
    return {key: ratio.value(prior, TRUSTED_SECONDS) for key, ratio in ratios.items()}


def _epochs(search: SearchProgress, params: dict[str, Any]) -> int:
    return int(params.get("epochs") or find_method(search.plan.method).config(params).epochs)
