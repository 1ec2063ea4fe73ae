"""The searches of a running study: which round is next, and how far they have come."""

import math
from collections import defaultdict
from dataclasses import dataclass

from skewtune.search.progress import SearchProgress
from skewtune.store.directory import StudyDirectory
from skewtune.store.schedule import HOPELESS_TRIALS
from skewtune_trainables.round.records import RoundRecord

EXPORTED_SHARE = 3
"""Where time goes where it pays, the search for the model to export gets so many times as much."""
GAP_THAT_HALVES = 0.02
"""And a search whose score is this share behind the best of its fold gets half."""
ESTIMATE_MARGIN = 2


@dataclass(eq=False)
class Pending:
    search: SearchProgress
    numbers: range
    losses: int = 0
    """How often its worker has died."""
    node_losses: int = 0
    """How often it has lost a whole node."""

    @property
    def is_first(self) -> bool:
        """Without it, its method has no result."""
        done = len(self.search.observations)
        return self.search.best_first is None and self.numbers.start == done < HOPELESS_TRIALS


class RoundQueue:
    def __init__(self, directory: StudyDirectory, by_the_clock: bool) -> None:
        """`by_the_clock`, all searches get equal seconds. Else data sets finish one by one."""
        self._manifest = manifest = directory.manifest
        self._trials, self._by_the_clock = manifest.trials, by_the_clock
        self._turn = {dataset.name: turn for turn, dataset in enumerate(manifest.datasets)}
        self._ready: list[Pending] = []
        self._given: dict[SearchProgress, float] = defaultdict(float)
        """Seconds, by the estimate, of the rounds that are out."""
        self.failures: dict[str, dict[str, str]] = defaultdict(dict)
        self.entries: dict[tuple[str, str], list[SearchProgress]] = {}
        self._by_fold: dict[tuple[str, str], list[SearchProgress]] = defaultdict(list)
        for dataset, method in manifest.entries():
            if not method.is_blend:
                splits = directory.splits(dataset.name)
                self.entries[dataset.name, method.name] = [
                    SearchProgress(search, method, manifest, splits, directory.rounds(search))
                    for search in dataset.searches(method.name)
                ]
        for progress in self.searches():
            self._by_fold[progress.search.dataset, progress.search.fold].append(progress)
            self._queue_next_wave(progress)

    def searches(self) -> list[SearchProgress]:
        """Those of the methods that have not failed."""
        return [s for entry in self.entries.values() for s in entry if not self.has_failed(s)]

    def has_failed(self, progress: SearchProgress) -> bool:
        return progress.search.method in self.failures.get(progress.search.dataset, ())

    @property
    def has_ready_round(self) -> bool:
        return any(not self.has_failed(round_.search) for round_ in reversed(self._ready))

    @property
    def first_rounds(self) -> int:
        """Those that wait."""
        return sum(round_.is_first for round_ in self._ready)

    @property
    def awaits_a_model(self) -> bool:
        """Whether some data set has none, and may yet get one."""
        has_one: set[str] = set()
        hopeful: set[str] = set()
        for (dataset, _), searches in self.entries.items():
            lacking = [search for search in searches if search.best_first is None]
            spent = (s.finished or len(s.observations) >= HOPELESS_TRIALS for s in lacking)
            if not (self.has_failed(searches[0]) or any(spent)):
                (hopeful if lacking else has_one).add(dataset)
        return bool(hopeful - has_one)

    def take(self, seconds_left: float = math.inf) -> Pending | None:
        """None if no round that waits would end in time."""
        self._ready = [round_ for round_ in self._ready if not self.has_failed(round_.search)]
        urgent = seconds_left < math.inf and self.awaits_a_model

        def fits(round_: Pending) -> bool:
            if not round_.is_first:
                return self._seconds(round_) < seconds_left
            # It can be cut short. Where time goes where it pays, a stump is not worth it.
            pays = ESTIMATE_MARGIN * self._seconds(round_) < seconds_left
            return urgent or pays or not round_.search.plan.patience

        fitting = list(filter(fits, self._ready))
        if not fitting:
            return None
        round_ = min(fitting, key=self._by_clock if self._by_the_clock else self._in_order)
        self._ready.remove(round_)
        self._given[round_.search] += self._seconds(round_)
        return round_

    def put_back(self, round_: Pending) -> None:
        self._ready.append(round_)

    def add(self, progress: SearchProgress, record: RoundRecord) -> bool:
        """Returns whether that finishes the method."""
        self._given[progress] = 0
        progress.add(record)
        self._queue_next_wave(progress)
        return all(search.finished for search in self.entries[progress.search[:2]])

    def trial_counts(self) -> tuple[int, int]:
        """Done, and in all."""
        done = {search: len(search.observations) for search in self.searches()}
        return sum(done.values()), sum(n if s.finished else self._trials for s, n in done.items())

    def work_left(self) -> float:
        """Seconds on one worker. Estimates are corrected by what has been measured."""
        unmeasured = measured_left = spent = spent_by_estimate = 0.0
        for searches in self.entries.values():
            if self.has_failed(searches[0]):
                continue
            done, estimate = sum(len(s.observations) for s in searches), searches[0].plan
            left = sum(self._trials - len(s.observations) for s in searches if not s.finished)
            if done:
                seconds = sum(search.seconds for search in searches)
                measured_left += left * seconds / done
                spent += seconds
                spent_by_estimate += done * estimate.trial_seconds
            else:
                unmeasured += left * estimate.trial_seconds
        return measured_left + unmeasured * (spent / spent_by_estimate if spent_by_estimate else 1)

    def _queue_next_wave(self, progress: SearchProgress) -> None:
        self._ready += [Pending(progress, numbers) for numbers in progress.next_wave()]

    def _in_order(self, round_: Pending) -> tuple[float, ...]:
        """Costly rounds go first, so that no long one is left to run alone at the end."""
        progress = round_.search
        return (
            self._turn[progress.search.dataset],
            round_.numbers.start,
            -progress.plan.trial_seconds,
        )

    def _by_clock(self, round_: Pending) -> tuple[float, ...]:
        """First a result for each method, the cheapest first. Then whoever has had least."""
        progress, (dataset, method, fold) = round_.search, round_.search.search
        if round_.is_first:
            return 0, progress.plan.trial_seconds, self._turn[dataset]
        spent = progress.seconds + self._given[progress] + self._seconds(round_) / 2
        if progress.plan.patience and (own := progress.best_score) is not None:
            # Only searches of one fold are set against each other: the others saw its test rows.
            scores = (
                each.best_score for each in self._by_fold[dataset, fold] if each.plan.patience
            )
            best = max(score for score in scores if score is not None)
            spent *= 1 + (best - own) / (GAP_THAT_HALVES * abs(best) + 1e-12)
            exported = self._manifest.dataset(dataset).exported_search(method)
            spent /= EXPORTED_SHARE if progress.search == exported else 1
        return 1, spent, round_.numbers.start

    def _seconds(self, round_: Pending) -> float:
        progress = round_.search
        done = len(progress.observations)
        return len(round_.numbers) * (
            progress.seconds / done if done else progress.plan.trial_seconds
        )
