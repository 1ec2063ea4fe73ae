"""The searches of a running study: which round is next, and how far they have come."""

import heapq
from collections import defaultdict
from dataclasses import dataclass, field

from skewtune.search.progress import SearchProgress
from skewtune.store.directory import StudyDirectory
from skewtune_trainables.round.records import RoundRecord


@dataclass(order=True)
class Pending:
    priority: tuple[float, ...]
    search: SearchProgress = field(compare=False)
    numbers: range = field(compare=False)
    losses: int = field(default=0, compare=False)
    """How often its worker has died."""
    node_losses: int = field(default=0, compare=False)
    """How often it has lost a whole node."""


class RoundQueue:
    def __init__(self, directory: StudyDirectory, evenly: bool) -> None:
        """`evenly` advances all data sets together; otherwise they finish one after another."""
        manifest = directory.manifest
        self._trials = manifest.trials
        self._turn = {d.name: 0 if evenly else i for i, d in enumerate(manifest.datasets)}
        self._ready: list[Pending] = []
        self.failures: dict[str, dict[str, str]] = defaultdict(dict)
        self.entries: dict[tuple[str, str], list[SearchProgress]] = {}
        for dataset in manifest.datasets:
            splits = directory.splits(dataset.name)
            for method in dataset.methods:
                self.entries[dataset.name, method.name] = [
                    SearchProgress(search, method, manifest, splits, directory.rounds(search))
                    for search in dataset.searches(method.name)
                ]
        for search in self.searches():
            self._queue_next_wave(search)

    def searches(self) -> list[SearchProgress]:
        """Those of the methods that have not failed."""
        return [s for entry in self.entries.values() for s in entry if not self.has_failed(s)]

    def has_failed(self, progress: SearchProgress) -> bool:
        return progress.search.method in self.failures.get(progress.search.dataset, ())

    @property
    def has_ready_round(self) -> bool:
        while self._ready and self.has_failed(self._ready[0].search):
            heapq.heappop(self._ready)
        return bool(self._ready)

    def take(self) -> Pending:
        return heapq.heappop(self._ready)

    def put_back(self, round_: Pending) -> None:
        heapq.heappush(self._ready, round_)

    def add(self, progress: SearchProgress, record: RoundRecord) -> bool:
        """Returns whether that finishes the method."""
        progress.add(record)
        self._queue_next_wave(progress)
        return all(search.finished for search in self.entries[progress.search[:2]])

    def trial_counts(self) -> tuple[int, int]:
        """Done, and in all."""
        searches = self.searches()
        return sum(len(s.observations) for s in searches), self._trials * len(searches)

    def work_left(self) -> float:
        """Seconds on one worker. Estimates are corrected by what has been measured."""
        unmeasured = measured_left = spent = spent_by_estimate = 0.0
        for searches in self.entries.values():
            if self.has_failed(searches[0]):
                continue
            done, estimate = sum(len(s.observations) for s in searches), searches[0].plan
            left = self._trials * len(searches) - done
            if done:
                seconds = sum(search.seconds for search in searches)
                measured_left += left * seconds / done
                spent += seconds
                spent_by_estimate += done * estimate.trial_seconds
            else:
                unmeasured += left * estimate.trial_seconds
        return measured_left + unmeasured * (spent / spent_by_estimate if spent_by_estimate else 1)

    def trials_in_common(self, dataset: str) -> int:
        """The most trials that every search of the data set has finished, in whole rounds."""
        borders = None
        for search in self.searches():
            if search.search.dataset == dataset:
                unbroken = next(n for n in range(self._trials + 1) if n not in search.observations)
                ends = {end for end in search.round_ends if end <= unbroken}
                borders = ends if borders is None else borders & ends
        return self._trials if borders is None else max(borders, default=0)

    def _queue_next_wave(self, progress: SearchProgress) -> None:
        # Costly rounds go first, so that no long one is left to run alone at the end.
        for numbers in progress.next_wave():
            turn = self._turn[progress.search.dataset]
            priority = (turn, numbers.start, -progress.plan.trial_seconds)
            self.put_back(Pending(priority, progress, numbers))
