"""A race for one good model: first a default of each family, then whatever the blend leans on.

There are no waves: each search always has one more round ready, proposed from all that is known.
"""

import itertools
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from skewtune.engine.speed import TORCH_SECONDS, slowness
from skewtune.running.closing import result_seconds
from skewtune.running.queue import (
    EXPORTED_SHARE,
    FIRST_ROUND_SLACK,
    Key,
    Pending,
    Ratio,
    RoundQueue,
)
from skewtune.running.search import SearchProgress
from skewtune.running.thinning import thinned
from skewtune.store.directory import StudyDirectory
from skewtune.store.schedule import SCOUTING_ROUND_SIZE, anchor_of, racing_patience
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.calibration import by_column, platt_scaling
from skewtune_trainables.decisions.many_classes import MANY_CLASSES
from skewtune_trainables.methods import find_method
from skewtune_trainables.predictors.blend import greedy_weights
from skewtune_trainables.round.records import RoundRecord
from skewtune_trainables.rows import Rows

LEAST_WEIGHT = 0.1
"""Added to each search's weight in the blend, since its next config may be the one that counts."""
ROUND_SECONDS = 0.1
"""What proposing, storing and tracking a round cost beside its training."""
BEFORE_ANCHOR = 0.05
"""Only a first round that takes under this share of the anchor's time to spare goes before it."""
STUMP = 0.2
"""A first round that could do less than this share of its training goes after the other ones."""
TRAINING_SHARE, RETURN_SECONDS = 0.85, 0.2
"""A round that is cut short needs the rest of its time to score and store its winner."""
USUAL_SCORING = 0.25
"""Of the plan's cautious estimate, as measured on a million rows."""
LEAST_SECONDS = 1.0
TRUSTED_SECONDS = 0.5


class RacingSearch(SearchProgress):
    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self._handed_out: set[int] = set()
        self._proposed: dict[int, list[dict[str, Any]]] = {}

    def next_wave(self) -> list[range]:
        """One more round, whatever others still run. The first is the default alone."""
        taken = self._handed_out | self.observations.keys()
        first = next(number for number in itertools.count() if number not in taken)
        if self.finished or first >= self.trials:
            return []
        size = self.plan.round_size if first > SCOUTING_ROUND_SIZE else SCOUTING_ROUND_SIZE
        last = min(first + min(size, self.plan.round_size), self.trials) if first else 1
        numbers = range(first, min(taken.intersection(range(first, last)), default=last))
        self._handed_out.update(numbers)
        return [numbers]

    def take_back(self, numbers: range) -> None:
        self._handed_out.difference_update(numbers)

    def _proposals_for(self, numbers: range) -> tuple[int, list[dict[str, Any]]]:
        if (first := numbers.start) not in self._proposed:
            known = [each for _, each in sorted(self.observations.items())]
            self._proposed[first] = self._propose(known, numbers)
        return first, self._proposed[first]


class Race(RoundQueue):
    _progress = RacingSearch

    def __init__(self, directory: StudyDirectory) -> None:
        self._samples: dict[Key, tuple[Ints, Rows[None]]] = {}
        self._logs: dict[Key, dict[SearchProgress, Floats]] = defaultdict(dict)
        """By data set and fold, the calibrated out-of-fold scores of each search's winner."""
        self._weights: dict[SearchProgress, float] = {}
        super().__init__(directory, by_the_clock=True)
        self._anchors = {(d.name, a.name) for d in self.manifest.datasets if (a := anchor_of(d))}
        for progress in self.searches() if self.unfinished else ():
            self._weigh(progress)

    @property
    def awaits_a_model(self) -> bool:
        """An anchor's first round ends itself in time or nearly so, and is waited for."""
        return super().awaits_a_model or any(map(self._is_anchor, self._running()))

    @property
    def borrowed_cores(self) -> int:
        return sum(round_.threads - 1 for round_ in self._running())

    @property
    def added_closing_seconds(self) -> float:
        begun = {each.search[:2] for each in self.searches() if each.observations}
        begun |= {round_.search.search[:2] for round_ in self._running()}
        members = Counter(dataset for dataset, _ in begun)
        return sum((count - 1) * self._result_seconds(name) for name, count in members.items())

    def take(self, seconds_left: float = math.inf) -> Pending | None:
        """First rounds go first. Among equals, one that would end in time goes before a stump."""
        pace = self._pace()
        waiting = sorted(self._waiting, key=lambda each: self._urgency(each, seconds_left, pace))

        def choices(is_first: bool) -> Iterator[Pending]:
            rounds = [each for each in waiting if each.is_first == is_first]
            yield from (each for each in rounds if self._pays(each, seconds_left, pace))
            for each in filter(self._can_be_cut, rounds):
                if self._left_for(each, seconds_left, pace) > LEAST_SECONDS:
                    yield each

        if round_ := next(itertools.chain(choices(True), choices(False)), None):
            self._withdraw(round_)
            self._queue_next_wave(round_.search)
        return round_

    def seconds_for(self, round_: Pending, seconds_left: float, workers: int) -> float:
        """Anchors share the cores, and other first rounds what those leave. The rest take all."""
        share, plan = 1.0, round_.search.plan
        if self._is_anchor(round_):
            at_once = max(1, workers / self.manifest.settings.evaluation.inner_folds)
            share = min(share, at_once / (1 + sum(map(self._is_anchor, self._firsts))))
        elif round_.is_first and self._firsts:
            free = max(1, workers - sum(map(self._is_anchor, self._running())))
            share = min(share, FIRST_ROUND_SLACK * free / (1 + len(self._firsts)))
        # On a large table, the winner scores far more rows than it trained on.
        scoring = USUAL_SCORING * plan.scoring_seconds
        training = 1 - scoring / (plan.trial_seconds + scoring or 1)
        return share * min(TRAINING_SHARE, training) * seconds_left - RETURN_SECONDS

    def is_starved(self, round_: Pending, seconds: float) -> bool:
        """An anchor of trees that may be cut short takes the cores of the other first rounds."""
        is_anchor = self._is_anchor(round_) and not round_.search.plan.has_network
        return is_anchor and self._pace() * round_.search.plan.trial_seconds > seconds

    def add(self, round_: Pending, record: RoundRecord) -> bool:
        progress = round_.search
        super().add(round_, record)
        if progress.best_first == record.first:
            self._weigh(progress)
        if progress.finished and progress in self.unfinished:
            for each in self._waiting.intersection(self.unfinished[progress]):
                self._cancel(each)
        elif not self.has_failed(progress):
            self._queue_next_wave(progress)
        entry = self.entries[progress.search[:2]]
        return all(each.finished and each not in self.unfinished for each in entry)

    def trial_counts(self) -> tuple[int, int]:
        """A search counts with the trials after which it would end, if none of them gained."""
        done = sum(len(progress.observations) for progress in self.searches())
        counts = ((each, len(each.observations)) for each in self.unfinished)
        left = (min(racing_patience(each.plan, n), each.trials - n) for each, n in counts)
        return done, done + sum(left)

    def _queue_next_wave(self, progress: SearchProgress) -> None:
        if not self._waiting.intersection(self.unfinished.get(progress, ())):
            super()._queue_next_wave(progress)

    def _cancel(self, round_: Pending) -> None:
        progress = round_.search
        assert isinstance(progress, RacingSearch)
        self._withdraw(round_)
        progress.take_back(round_.numbers)
        self.unfinished[progress].remove(round_)
        if not self.unfinished[progress]:
            del self.unfinished[progress]

    def _rank(self, progress: SearchProgress) -> None:
        for round_ in self._waiting.intersection(self.unfinished.get(progress, ())):
            (self._firsts.add if round_.is_first else self._firsts.discard)(round_)

    def _running(self) -> list[Pending]:
        return [r for rounds in self.unfinished.values() for r in rounds if r not in self._waiting]

    def _is_anchor(self, round_: Pending) -> bool:
        return round_.is_first and round_.search.search[:2] in self._anchors

    def _can_be_cut(self, round_: Pending) -> bool:
        """With many classes one epoch of boosting may outlast the limit, and is worth little."""
        plan, dataset = round_.search.plan, self.manifest.dataset(round_.search.search.dataset)
        is_quick = plan.has_network or len(dataset.class_counts) <= MANY_CLASSES
        return is_quick and find_method(plan.method).has_epochs

    def _pace(self) -> float:
        """What a planned second has taken, over all rounds so far."""
        ratios = self.seconds.values()
        whole = Ratio(sum(each.measured for each in ratios), sum(each.planned for each in ratios))
        return whole.value(slowness(), TRUSTED_SECONDS)

    def _paced(self, round_: Pending, pace: float) -> float:
        progress = round_.search
        is_importing = progress.plan.has_network and not progress.observations
        importing = slowness() * TORCH_SECONDS * is_importing
        factor = self.seconds[progress].value(pace, TRUSTED_SECONDS)
        return round_.seconds_left(factor) + importing + ROUND_SECONDS

    def _pays(self, round_: Pending, seconds_left: float, pace: float) -> bool:
        dataset = round_.search.search.dataset
        is_alone = all(each.search.search.dataset != dataset for each in self._running())
        if round_.is_first and is_alone and self._awaits_a_model(dataset):
            return True
        if self._is_anchor(round_):
            return seconds_left > 0
        needed = STUMP if round_.is_first and self._can_be_cut(round_) else 1
        return needed * self._paced(round_, pace) < self._left_for(round_, seconds_left, pace)

    def _left_for(self, round_: Pending, seconds_left: float, pace: float) -> float:
        """A new member shortens the training, and must leave a running anchor its time."""
        if not round_.is_first:
            return seconds_left
        left = seconds_left - self._result_seconds(round_.search.search.dataset)
        anchors, now = filter(self._is_anchor, self._running()), time.monotonic()
        promised = (min(self._paced(each, pace), each.due - now) for each in anchors)
        return left if left > max(promised, default=0) else 0

    def _result_seconds(self, dataset: str) -> float:
        return slowness() * result_seconds(self.manifest.dataset(dataset))

    def _urgency(self, round_: Pending, seconds_left: float, pace: float) -> tuple[float, ...]:
        """The least goes first."""
        progress, seconds = round_.search, self._paced(round_, pace)
        if round_.is_first:
            if self._is_anchor(round_):
                seconds = min(seconds, BEFORE_ANCHOR * max(0, seconds_left - 2 * seconds))
            return 0, seconds, round_.arrival
        running = (each for each in self.unfinished[progress] if each not in self._waiting)
        spent = progress.seconds + ROUND_SECONDS * len(progress.round_ends) + seconds / 2
        spent += sum(self._paced(each, pace) for each in running)
        dataset = self.manifest.dataset(progress.search.dataset)
        claim = LEAST_WEIGHT + self._weights.get(progress, 1 / len(dataset.methods))
        is_exported = progress.search == dataset.exported_search(progress.plan.name)
        return 1, spent / claim / (EXPORTED_SHARE if is_exported else 1), round_.arrival

    def _weigh(self, progress: SearchProgress) -> None:
        """Only searches of one fold are set against each other: the others saw its test rows."""
        if progress.best_first is None:
            return
        search, directory = progress.search, self._directory
        if (key := (search.dataset, search.fold)) not in self._samples:
            splits = directory.splits(search.dataset)
            self._samples[key] = thinned(splits.rows[splits.validation_rows(search.fold)])
        (sample, rows), logs = self._samples[key], self._logs[key]
        scores = directory.out_of_fold(search, directory.round(search, progress.best_first))
        scores = by_column(scores[sample])
        calibration = platt_scaling(rows.labels, scores, rows.weights)
        logs[progress] = calibration.log_probabilities(scores)
        weights = greedy_weights(rows.labels, logs.values(), rows.weights)
        self._weights |= zip(logs, weights.tolist(), strict=True)


def queue_for(directory: StudyDirectory, by_the_clock: bool) -> RoundQueue:
    return Race(directory) if directory.manifest.races else RoundQueue(directory, by_the_clock)
