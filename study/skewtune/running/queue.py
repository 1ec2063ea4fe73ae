"""The searches of a running study: which round is next, and how far they have come."""

import heapq
import itertools
import math
from collections import defaultdict
from dataclasses import dataclass

from skewtune.running.search import SearchProgress
from skewtune.running.time_left import Ratio, TimeLeft
from skewtune.store.directory import StudyDirectory
from skewtune.store.schedule import HOPELESS_TRIALS
from skewtune_trainables.round.records import RoundRecord

EXPORTED_SHARE = 3
"""Where time goes where it pays, the search for the model to export gets so many times as much."""
GAP_THAT_HALVES = 0.02
"""And a search whose score is this share behind the best of its fold gets half."""
ESTIMATE_MARGIN = 2

Priority = tuple[float, ...]


@dataclass(eq=False)
class Pending:
    search: SearchProgress
    numbers: range
    losses: int = 0
    """How often its worker has died."""
    node_losses: int = 0
    """How often it has lost a whole node."""
    arrival: int = 0
    """Of rounds that are equally urgent, the earlier goes first."""

    @property
    def is_first(self) -> bool:
        """Without it, its method has no result."""
        done = len(self.search.observations)
        return self.search.best_first is None and self.numbers.start == done < HOPELESS_TRIALS


class RoundQueue:
    """What a round costs here does not grow with the number of searches."""

    def __init__(self, directory: StudyDirectory, by_the_clock: bool) -> None:
        """`by_the_clock`, all searches get equal seconds. Else data sets finish one by one."""
        self._manifest = manifest = directory.manifest
        self._trials, self._by_the_clock = manifest.trials, by_the_clock
        self._turn = {dataset.name: turn for turn, dataset in enumerate(manifest.datasets)}
        self._ready: dict[SearchProgress, list[Pending]] = {}
        self._firsts: set[Pending] = set()
        self._heap: list[tuple[Priority, int, Pending]] = []
        self._priorities: dict[Pending, Priority] = {}
        """An entry of the heap that has another priority than this one is out of date."""
        self._counter = itertools.count()
        self._given: dict[SearchProgress, float] = defaultdict(float)
        """Seconds, by the estimate, of the rounds that are out."""
        self._pace: dict[SearchProgress, Ratio] = defaultdict(Ratio)
        self._counts: dict[SearchProgress, tuple[int, int]] = {}
        self._awaited: dict[str, bool] = {}
        """By data set, as far as it has been worked out: whether a first model may yet come."""
        self.time_left = TimeLeft(manifest.settings.wave, manifest.settings.pruning)
        self.failures: dict[str, dict[str, str]] = defaultdict(dict)
        self.entries: dict[tuple[str, str], list[SearchProgress]] = {}
        self._by_fold: dict[tuple[str, str], list[SearchProgress]] = defaultdict(list)
        for dataset, method in manifest.entries():
            for search in () if method.is_blend else dataset.searches(method.name):
                records, splits = directory.rounds(search), directory.splits(dataset.name)
                progress = SearchProgress(search, method, manifest, splits, records)
                self.entries.setdefault(search[:2], []).append(progress)
                if method.patience:
                    self._by_fold[dataset.name, search.fold].append(progress)
                for record in records:
                    self._measure(progress, record)
        for progress in self.searches():
            self._queue_next_wave(progress)

    def searches(self) -> list[SearchProgress]:
        """Those of the methods that have not failed."""
        return [s for entry in self.entries.values() for s in entry if not self.has_failed(s)]

    def has_failed(self, progress: SearchProgress) -> bool:
        return progress.search.method in self.failures.get(progress.search.dataset, ())

    @property
    def has_ready_round(self) -> bool:
        return bool(self._ready)

    @property
    def first_rounds(self) -> int:
        """Those that wait."""
        return len(self._firsts)

    @property
    def awaits_a_model(self) -> bool:
        """Whether some data set has none, and may yet get one."""
        for dataset in self._turn.keys() - self._awaited.keys():
            self._awaited[dataset] = self._awaits_a_model(dataset)
        return any(self._awaited.values())

    def take(self, seconds_left: float = math.inf) -> Pending | None:
        """None if no round that waits would end in time."""
        while self._heap:
            priority, _, round_ = heapq.heappop(self._heap)
            if self._priorities.get(round_) != priority:
                continue
            # One that does not fit stays out of the heap until its search has news.
            del self._priorities[round_]
            if self._fits(round_, seconds_left):
                progress = round_.search
                self._firsts.discard(round_)
                self._ready[progress].remove(round_)
                if not self._ready[progress]:
                    del self._ready[progress]
                self._given[progress] += self._seconds(round_)
                if self._by_the_clock:
                    self._rank(progress)
                return round_
        return None

    def put_back(self, round_: Pending) -> None:
        self._enqueue(round_)
        self._rank(round_.search)

    def add(self, progress: SearchProgress, record: RoundRecord) -> bool:
        """Returns whether that finishes the method."""
        dataset, method, fold = progress.search
        self._given[progress] = 0
        if progress.best_first is None:
            self._awaited.pop(dataset, None)
        progress.add(record)
        self._measure(progress, record)
        self._queue_next_wave(progress)
        if self._by_the_clock and progress.best_first == record.first:
            for rival in self._by_fold[dataset, fold]:
                self._rank(rival)
        return progress.finished and all(each.finished for each in self.entries[dataset, method])

    def fail(self, dataset: str, method: str, cause: str) -> None:
        self.failures[dataset][method] = cause
        searches = self.entries.get((dataset, method), [])
        self.time_left.drop(searches)
        self._awaited.pop(dataset, None)
        for progress in searches:
            self._counts.pop(progress, None)
            for round_ in self._ready.pop(progress, ()):
                self._priorities.pop(round_, None)
                self._firsts.discard(round_)
        for progress in self._ready:  # A first round that did not fit may be urgent now.
            self._rank(progress)

    def trial_counts(self) -> tuple[int, int]:
        """Done, and in all."""
        counts = self._counts.values()
        return sum(done for done, _ in counts), sum(total for _, total in counts)

    def _awaits_a_model(self, dataset: str) -> bool:
        hopeful = False
        for method in self._manifest.dataset(dataset).methods:
            searches = self.entries.get((dataset, method.name))
            if not searches or self.has_failed(searches[0]):
                continue
            if not (lacking := [search for search in searches if search.best_first is None]):
                return False
            spent = (s.finished or len(s.observations) >= HOPELESS_TRIALS for s in lacking)
            hopeful = hopeful or not any(spent)
        return hopeful

    def _fits(self, round_: Pending, seconds_left: float) -> bool:
        if not round_.is_first:
            return self._seconds(round_) < seconds_left
        # It can be cut short. Where time goes where it pays, a stump is not worth it.
        pays = ESTIMATE_MARGIN * self._seconds(round_) < seconds_left
        return pays or not round_.search.plan.patience or self.awaits_a_model

    def _measure(self, progress: SearchProgress, record: RoundRecord) -> None:
        planned = progress.estimated_seconds(range(record.first, record.end))
        self._pace[progress].add(record.seconds, planned)
        self.time_left.recorded(progress, record)

    def _queue_next_wave(self, progress: SearchProgress) -> None:
        if self.has_failed(progress):
            return
        done = len(progress.observations)
        self._counts[progress] = done, done if progress.finished else self._trials
        for numbers in progress.next_wave():
            self._enqueue(Pending(progress, numbers))
        self._rank(progress)

    def _enqueue(self, round_: Pending) -> None:
        if not self.has_failed(round_.search):
            round_.arrival = next(self._counter)
            self._ready.setdefault(round_.search, []).append(round_)
            self.time_left.queued(round_.search, round_.numbers)

    def _rank(self, progress: SearchProgress) -> None:
        for round_ in self._ready.get(progress, ()):
            (self._firsts.add if round_.is_first else self._firsts.discard)(round_)
            urgency = self._by_clock(round_) if self._by_the_clock else self._in_order(round_)
            priority = *urgency, round_.arrival
            if self._priorities.get(round_) != priority:
                self._priorities[round_] = priority
                heapq.heappush(self._heap, (priority, next(self._counter), round_))

    def _in_order(self, round_: Pending) -> Priority:
        """Costly rounds go first, so that no long one is left to run alone at the end."""
        progress = round_.search
        return (
            self._turn[progress.search.dataset],
            round_.numbers.start,
            -progress.plan.trial_seconds,
        )

    def _by_clock(self, round_: Pending) -> Priority:
        """First a result for each method, the cheapest first. Then whoever has had least."""
        progress, (dataset, method, fold) = round_.search, round_.search.search
        if round_.is_first:
            return 0, progress.plan.trial_seconds, self._turn[dataset]
        spent = progress.seconds + self._given[progress] + self._seconds(round_) / 2
        if progress.plan.patience and (own := progress.best_score) is not None:
            # Only searches of one fold are set against each other: the others saw its test rows.
            scores = (each.best_score for each in self._by_fold[dataset, fold])
            best = max(score for score in scores if score is not None)
            spent *= 1 + (best - own) / (GAP_THAT_HALVES * abs(best) + 1e-12)
            exported = self._manifest.dataset(dataset).exported_search(method)
            spent /= EXPORTED_SHARE if progress.search == exported else 1
        return 1, spent, round_.numbers.start

    def _seconds(self, round_: Pending) -> float:
        progress = round_.search
        return progress.estimated_seconds(round_.numbers) * self._pace[progress].value()
