"""The child runs of one method on one data set: one for each config of each search."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from skewtune.store.records import LiveRound, RoundRecord
from skewtune.tracking.content import (
    ATTEMPT,
    FAMILY,
    KEY,
    PARENT,
    ROLE,
    Describer,
    RunContent,
    child_key,
)
from skewtune.tracking.experiment import Experiment


@dataclass(slots=True)
class Child:
    run_id: str
    parent_id: str
    attempt: str
    ended: bool
    epochs_sent: int = 0


class Children:
    """Asks MLflow once what it has, and keeps count from then on. An error makes it stale.

    A run is ended last, so one that has ended is whole.
    """

    def __init__(self, experiment: Experiment, describer: Describer, written: Counter[str]) -> None:
        self._experiment, self._describer, self._written = experiment, describer, written
        self._known: dict[str, Child] = {}
        surplus = []
        for run in experiment.search(
            f"tags.`{FAMILY}` = '{describer.family}' and tags.{ROLE} = 'config'"
        ):
            tags, info = run.data.tags, run.info
            if info.status == "KILLED" or tags[KEY] in self._known:
                surplus.append(info.run_id)
            else:
                ended = info.status != "RUNNING"
                child = Child(info.run_id, tags.get(PARENT, ""), tags[ATTEMPT], ended)
                self._known[tags[KEY]] = child
        self._discard(surplus)

    def write_round(self, parent_id: str, fold: str, record: RoundRecord) -> None:
        trials = {child_key(fold, trial.number): trial for trial in record.trials}
        self._discard_other_attempts(trials, record.attempt)

        begun = {key: child for key in trials if (child := self._running(key))}
        self._experiment.extend(
            {
                child.run_id: self._describer.ended_child(
                    fold, record, trials[key], child.epochs_sent
                )
                for key, child in begun.items()
            }
        )
        for child in begun.values():
            child.ended = True
        missing = [trial for key, trial in trials.items() if key not in self._known]
        self._add(parent_id, [self._describer.ended_child(fold, record, t) for t in missing])
        self._written["configs"] += len(begun) + len(missing)

    def write_live(self, parent_id: str, fold: str, live: LiveRound) -> None:
        numbers = {child_key(fold, number): number for number in live.curves}
        self._discard_other_attempts(numbers, live.attempt)
        starts = {
            key: self._describer.child(fold, n, live.params[n], live.attempt, live.started_ms)
            for key, n in numbers.items()
        }
        self._add(parent_id, [run for key, run in starts.items() if key not in self._known])
        grown = {}
        for key, number in numbers.items():
            child, curves = self._running(key), live.curves[number]
            if child and len(curves.val_gmean) > child.epochs_sent:
                points = self._describer.curves(curves, live.started_ms, child.epochs_sent)
                grown[child.run_id] = RunContent(starts[key].name, live.started_ms, {}, {}, points)
                child.epochs_sent = len(curves.val_gmean)
        self._experiment.extend(grown)

    def keep_only(self, keys: Collection[str]) -> None:
        self._discard([self._known.pop(key).run_id for key in list(self._known) if key not in keys])

    def move_to(self, parent_id: str) -> None:
        def move(child: Child) -> None:
            self._experiment.log(child.run_id, tags={PARENT: parent_id})
            child.parent_id = parent_id

        self._experiment.each(move, [c for c in self._known.values() if c.parent_id != parent_id])

    def _running(self, key: str) -> Child | None:
        child = self._known.get(key)
        return child if child and not child.ended else None

    def _add(self, parent_id: str, runs: list[RunContent]) -> None:
        runs = [replace(run, tags={**run.tags, PARENT: parent_id}) for run in runs]
        for run, run_id in zip(runs, self._experiment.add(runs), strict=True):
            ended = run.state != "RUNNING"
            self._known[run.tags[KEY]] = Child(run_id, parent_id, run.tags[ATTEMPT], ended)

    def _discard_other_attempts(self, keys: Iterable[str], attempt: str) -> None:
        stale = [key for key in keys if key in self._known and self._known[key].attempt != attempt]
        self._discard([self._known.pop(key).run_id for key in stale])

    def _discard(self, run_ids: list[str]) -> None:
        self._experiment.each(self._experiment.discard, run_ids)
        self._written["deleted"] += len(run_ids)
