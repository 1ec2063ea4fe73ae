"""The child runs of one method on one data set: one for each config of each search."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from skewtune.tracking.content import (
    ATTEMPT,
    KEY,
    METHOD_ID,
    PARENT,
    ROLE,
    MethodContent,
    RunContent,
)
from skewtune.tracking.experiment import Experiment


@dataclass(slots=True)
class Child:
    run_id: str
    parent_id: str
    attempt: str
    started_ms: int
    ended: bool = False
    epochs_sent: int = 0


class ChildRuns:
    """Asks MLflow once what it has, and keeps count from then on. An error makes it stale."""

    def __init__(self, experiment: Experiment, content: MethodContent) -> None:
        self._experiment = experiment
        self._known: dict[str, Child] = {}
        surplus, absent = [], {}
        for run in experiment.search(
            f"tags.`{METHOD_ID}` = '{content.id}' and tags.{ROLE} = 'config'"
        ):
            tags, info, ended = run.data.tags, run.info, run.info.status != "RUNNING"
            if info.status == "KILLED" or tags[KEY] in self._known:
                surplus.append(info.run_id)
                continue
            self._known[tags[KEY]] = Child(
                info.run_id, tags.get(PARENT, ""), tags[ATTEMPT], info.start_time, ended
            )
            # A method that joins the study brings settings that earlier runs do not have.
            if ended and (keys := content.absent_params.keys() - run.data.params.keys()):
                absent[info.run_id] = {key: content.absent_params[key] for key in keys}
        experiment.discard(surplus)
        experiment.each(lambda run_id: experiment.log(run_id, absent[run_id]), list(absent))

    def write(self, parent_id: str, runs: Sequence[RunContent]) -> None:
        """Whatever MLflow lacks of them. Runs of another attempt at the round make way."""
        wanted = {run.tags[KEY]: replace(run, tags=run.tags | {PARENT: parent_id}) for run in runs}
        known = self._known
        found = [key for key in wanted if key in known]
        stale = [key for key in found if known[key].attempt != wanted[key].tags[ATTEMPT]]
        self._experiment.discard([known.pop(key).run_id for key in stale])

        begun = [key for key in wanted if key in known and not known[key].ended]
        self._experiment.each(lambda key: self._extend(known[key], wanted[key]), begun)
        new = [key for key in wanted if key not in known]
        for key, run_id in zip(new, self._experiment.add([wanted[k] for k in new]), strict=True):
            known[key] = Child(run_id, parent_id, wanted[key].tags[ATTEMPT], wanted[key].started_ms)
        for key in begun + new:
            known[key].epochs_sent = max((point.step for point in wanted[key].points), default=0)
            known[key].ended = wanted[key].state != "RUNNING"
            self._experiment.written.configs += known[key].ended

    def keep_only(self, keys: Collection[str]) -> None:
        others = [key for key in self._known if key not in keys]
        self._experiment.discard([self._known.pop(key).run_id for key in others])

    def move_to(self, parent_id: str) -> None:
        def move(child: Child) -> None:
            self._experiment.log(child.run_id, tags={PARENT: parent_id})
            child.parent_id = parent_id

        self._experiment.each(move, [c for c in self._known.values() if c.parent_id != parent_id])

    def _extend(self, child: Child, run: RunContent) -> None:
        points = [point for point in run.points if not 0 < point.step <= child.epochs_sent]
        if points or run.state != "RUNNING":
            rest = replace(run, points=points, started_ms=child.started_ms)
            self._experiment.fill(child.run_id, rest)
