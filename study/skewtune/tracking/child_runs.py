"""The child runs of one method on one data set: one for each config of each search."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from skewtune.tracking.content import ATTEMPT, KEY, METHOD_ID, PARENT, ROLE, RunContent
from skewtune.tracking.experiment import Experiment


@dataclass(slots=True)
class Child:
    run_id: str
    parent_id: str
    attempt: str
    ended: bool
    epochs_sent: int = 0


class ChildRuns:
    """Asks MLflow once what it has, and keeps count from then on. An error makes it stale."""

    def __init__(self, experiment: Experiment, method_id: str, written: Counter[str]) -> None:
        self._experiment, self._written = experiment, written
        self._known: dict[str, Child] = {}
        surplus = []
        for run in experiment.search(
            f"tags.`{METHOD_ID}` = '{method_id}' and tags.{ROLE} = 'config'"
        ):
            tags, info = run.data.tags, run.info
            if info.status == "KILLED" or tags[KEY] in self._known:
                surplus.append(info.run_id)
            else:
                ended = info.status != "RUNNING"
                child = Child(info.run_id, tags.get(PARENT, ""), tags[ATTEMPT], ended)
                self._known[tags[KEY]] = child
        self._discard(surplus)

    def write(self, parent_id: str, runs: Sequence[RunContent]) -> None:
        """Whatever MLflow lacks of them. Runs of another attempt at the round make way."""
        wanted = {run.tags[KEY]: replace(run, tags=run.tags | {PARENT: parent_id}) for run in runs}
        known = self._known
        found = [key for key in wanted if key in known]
        stale = [key for key in found if known[key].attempt != wanted[key].tags[ATTEMPT]]
        self._discard([known.pop(key).run_id for key in stale])

        begun = [key for key in wanted if key in known and not known[key].ended]
        self._experiment.each(lambda key: self._extend(known[key], wanted[key]), begun)
        new = [key for key in wanted if key not in known]
        for key, run_id in zip(new, self._experiment.add([wanted[k] for k in new]), strict=True):
            known[key] = Child(run_id, parent_id, wanted[key].tags[ATTEMPT], ended=False)
        for key in begun + new:
            known[key].epochs_sent = max((point.step for point in wanted[key].points), default=0)
            known[key].ended = wanted[key].state != "RUNNING"
            self._written["configs"] += known[key].ended

    def keep_only(self, keys: Collection[str]) -> None:
        self._discard([self._known.pop(key).run_id for key in list(self._known) if key not in keys])

    def move_to(self, parent_id: str) -> None:
        def move(child: Child) -> None:
            self._experiment.log(child.run_id, tags={PARENT: parent_id})
            child.parent_id = parent_id

        self._experiment.each(move, [c for c in self._known.values() if c.parent_id != parent_id])

    def _extend(self, child: Child, run: RunContent) -> None:
        points = [point for point in run.points if not 0 < point.step <= child.epochs_sent]
        if points or run.state != "RUNNING":
            self._experiment.fill(child.run_id, replace(run, points=points))

    def _discard(self, run_ids: list[str]) -> None:
        self._experiment.each(self._experiment.discard, run_ids)
        self._written["deleted"] += len(run_ids)
