"""The searches of a running study: which round is next, and how far they have come."""

import heapq
import itertools
import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from skewtune.engine.messages import Checkpointing
from skewtune.running.search import SearchProgress
from skewtune.store.directory import StudyDirectory
from skewtune.store.schedule import HOPELESS_TRIALS
from skewtune_trainables.methods import find_method
from skewtune_trainables.round.records import RoundRecord

EXPORTED_SHARE = 3
"""Where time goes where it pays, the search for the model to export gets so many times as much."""
GAP_THAT_HALVES = 0.02
"""And a search whose score is this share behind the best of its fold gets half."""
ESTIMATE_MARGIN = 2
LEAST_SHARE_LEFT = 0.1
FIRST_ROUND_SLACK = 1.5
LARGEST_SHARE = 0.6
"""A first round may take that many times its even part of the time left, up to this share."""

Priority = tuple[float, ...]
Key = tuple[str, str]
"""A data set, and a method or a fold."""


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
class Pending:
    """A round that has no record yet."""

    search: SearchProgress
    numbers: range
    checkpointing: Checkpointing | None = None
    saved_seconds: float = 0.0
    """The work that its checkpoint holds."""
    has_begun: bool = False
    """In this run."""
    epoch: int = 0
    epochs: int = 1
    """Finished by the config that last made progress, and planned for the longest."""
    epochs_done: tuple[int, ...] = ()
    """By config, as last heard."""
    threads: int = 1
    due: float = math.inf
    """When it is cut short, as a monotonic time."""
    arrival: int = 0
    """Of rounds that are equally urgent, the earlier goes first."""
    priority: Priority | None = None
    """Its entries in the heap that have another one are out of date."""
    started: float | None = None
    projected: float | None = None
    """Its seconds in all, at the pace of its epochs."""

    @cached_property
    def planned(self) -> float:
        return self.search.estimated_seconds(self.numbers)

    @property
    def name(self) -> dict[str, Any]:
        """The fields of a `RoundName`."""
        return {**self.search.search._asdict(), "first_trial": self.numbers.start}

    def hear(self, live: RoundRecord) -> None:
        """Its configs may train one after another."""
        done = tuple(len(trial.curves.val_loss) for trial in live.trials)
        pairs = itertools.zip_longest(done, self.epochs_done, fillvalue=0)
        self.epoch = max((now for now, before in pairs if now > before), default=self.epoch)
        self.epochs_done = done

    def go_back_to_checkpoint(self) -> None:
        saved = self.checkpointing.latest() if self.checkpointing else None
        self.epoch, self.saved_seconds = (saved.epoch, saved.seconds) if saved else (0, 0.0)
        self.started, self.projected, self.epochs_done = None, None, ()

    def seconds_left(self, factor: float) -> float:
        """While it waits, if a planned second takes `factor`."""
        whole = factor * self.planned
        return max(whole - self.saved_seconds, LEAST_SHARE_LEFT * whole)

    @property
    def is_first(self) -> bool:
        """Without it, its method has no result."""
        done = len(self.search.observations)
        return self.search.best_first is None and self.numbers.start == done < HOPELESS_TRIALS


class RoundQueue:
    """What a round costs here does not grow with the number of searches."""

    _progress: type[SearchProgress] = SearchProgress

    def __init__(self, directory: StudyDirectory, by_the_clock: bool) -> None:
        """`by_the_clock`, all searches get equal seconds. Else data sets finish one by one."""
        self.manifest = manifest = directory.manifest
        self._directory, self._by_the_clock = directory, by_the_clock
        self._turn = {dataset.name: turn for turn, dataset in enumerate(manifest.datasets)}
        self.unfinished: dict[SearchProgress, list[Pending]] = {}
        """Of each search that goes on, the rounds of its current wave."""
        self._waiting: set[Pending] = set()
        self._firsts: set[Pending] = set()
        self._heap: list[tuple[Priority, int, Pending]] = []
        self._counter = itertools.count()
        self.seconds: dict[SearchProgress, Ratio] = defaultdict(Ratio)
        self.epochs: dict[Key, Ratio] = defaultdict(Ratio)
        """Both are of the recorded rounds, against their plan."""
        self._awaited: dict[str, bool] = {}
        """By data set, as far as it has been worked out: whether a first model may yet come."""
        self.failures: dict[str, dict[str, str]] = defaultdict(dict)
        self.entries: dict[Key, list[SearchProgress]] = {}
        self._by_fold: dict[Key, list[SearchProgress]] = defaultdict(list)
        for dataset, method in manifest.entries():
            for search in dataset.searches(method.name) if method.is_searched else ():
                records, splits = directory.rounds(search), directory.splits(dataset.name)
                progress = self._progress(search, method, manifest, splits, records)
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
        return bool(self._waiting)

    @property
    def awaits_a_model(self) -> bool:
        """Whether some data set has none, and may yet get one."""
        for dataset in self._turn.keys() - self._awaited.keys():
            self._awaited[dataset] = self._awaits_a_model(dataset)
        return any(self._awaited.values())

    @property
    def borrowed_cores(self) -> int:
        """Those that running rounds use beyond their own."""
        return 0

    @property
    def added_closing_seconds(self) -> float:
        """By how much the training has to end earlier than was planned."""
        return 0.0

    def take(self, seconds_left: float = math.inf) -> Pending | None:
        """None if no round that waits would end in time."""
        while self._heap:
            priority, _, round_ = heapq.heappop(self._heap)
            if round_.priority != priority:
                continue
            round_.priority = None  # One that does not fit stays out until its search has news.
            if self._fits(round_, seconds_left):
                self._withdraw(round_)
                if self._by_the_clock:
                    self._rank(round_.search)
                return round_
        return None

    def seconds_for(self, round_: Pending, seconds_left: float, workers: int) -> float:
        """After which a round that was just taken is cut short."""
        share = FIRST_ROUND_SLACK * workers / (1 + len(self._firsts))
        return seconds_left * min(share, LARGEST_SHARE) if round_.is_first else math.inf

    def is_starved(self, round_: Pending, seconds: float) -> bool:
        """Whether its folds should train at once, if it has only these `seconds`."""
        return False

    def put_back(self, round_: Pending) -> None:
        if not self.has_failed(round_.search):
            round_.started = round_.projected = None
            self._enqueue([round_])

    def add(self, round_: Pending, record: RoundRecord) -> bool:
        """Returns whether that finishes the method."""
        progress, (dataset, method, fold) = round_.search, round_.search.search
        if progress.best_first is None:
            self._awaited.pop(dataset, None)
        progress.add(record)
        self._measure(progress, record)
        if not self.has_failed(progress):
            self.unfinished[progress].remove(round_)
            self._rank(progress)
            if not self.unfinished[progress]:
                del self.unfinished[progress]
                self._queue_next_wave(progress)
        if self._by_the_clock and progress.best_first == record.first:
            for rival in self._by_fold[dataset, fold]:
                self._rank(rival)
        return progress.finished and all(each.finished for each in self.entries[dataset, method])

    def fail(self, dataset: str, method: str, cause: str) -> None:
        self.failures[dataset][method] = cause
        self._awaited.pop(dataset, None)
        for progress in self.entries.get((dataset, method), ()):
            for round_ in self.unfinished.pop(progress, ()):
                self._withdraw(round_)
        for progress in self.unfinished:  # A first round that did not fit may be urgent now.
            self._rank(progress)

    def trial_counts(self) -> tuple[int, int]:
        """Done, and in all."""
        done = sum(len(progress.observations) for progress in self.searches())
        left = (progress.trials - len(progress.observations) for progress in self.unfinished)
        return done, done + sum(max(0, trials) for trials in left)

    def _awaits_a_model(self, dataset: str) -> bool:
        hopeful = False
        for method in self.manifest.dataset(dataset).methods:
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
        self.seconds[progress].add(record.seconds, planned)
        for trial in record.trials:
            if trial.best_epoch:
                epochs = planned_epochs(progress, trial.params)
                self.epochs[progress.search[:2]].add(len(trial.curves.val_loss), epochs)

    def _queue_next_wave(self, progress: SearchProgress) -> None:
        if rounds := [Pending(progress, numbers) for numbers in progress.next_wave()]:
            for round_ in rounds:
                saved = self._directory.checkpoint(progress.search, round_.numbers.start).latest()
                round_.saved_seconds = saved.seconds if saved else 0.0
            self.unfinished.setdefault(progress, []).extend(rounds)
            self._enqueue(rounds)

    def _enqueue(self, rounds: list[Pending]) -> None:
        for round_ in rounds:
            round_.arrival = next(self._counter)
        self._waiting.update(rounds)
        self._rank(rounds[0].search)

    def _withdraw(self, round_: Pending) -> None:
        round_.priority = None
        self._waiting.discard(round_)
        self._firsts.discard(round_)

    def _rank(self, progress: SearchProgress) -> None:
        rounds = self.unfinished.get(progress, ())
        given = sum(self._seconds(round_) for round_ in rounds if round_ not in self._waiting)
        for round_ in self._waiting.intersection(rounds):
            (self._firsts.add if round_.is_first else self._firsts.discard)(round_)
            order = self._by_clock(round_, given) if self._by_the_clock else self._in_order(round_)
            if round_.priority != (priority := (*order, round_.arrival)):
                round_.priority = priority
                heapq.heappush(self._heap, (priority, next(self._counter), round_))

    def _in_order(self, round_: Pending) -> Priority:
        """Costly rounds go first, so that no long one is left to run alone at the end."""
        progress = round_.search
        return (
            self._turn[progress.search.dataset],
            round_.numbers.start,
            -progress.plan.trial_seconds,
        )

    def _by_clock(self, round_: Pending, given: float) -> Priority:
        """First a result for each method, the cheapest first. Then whoever has had least."""
        progress, (dataset, method, fold) = round_.search, round_.search.search
        if round_.is_first:
            return 0, progress.plan.trial_seconds, self._turn[dataset]
        spent = progress.seconds + given + self._seconds(round_) / 2
        if progress.plan.patience and (own := progress.best_score) is not None:
            # Only searches of one fold are set against each other: the others saw its test rows.
            scores = (each.best_score for each in self._by_fold[dataset, fold])
            best = max(score for score in scores if score is not None)
            spent *= 1 + (best - own) / (GAP_THAT_HALVES * abs(best) + 1e-12)
            exported = self.manifest.dataset(dataset).exported_search(method)
            spent /= EXPORTED_SHARE if progress.search == exported else 1
        return 1, spent, round_.numbers.start

    def _seconds(self, round_: Pending) -> float:
        return round_.seconds_left(self.seconds[round_.search].value())


def planned_epochs(progress: SearchProgress, params: dict[str, Any]) -> int:
    """One for a method that fits in one go."""
    config = params if "epochs" in params else find_method(progress.plan.method).config(params)
    return int(config.get("epochs", 1))
