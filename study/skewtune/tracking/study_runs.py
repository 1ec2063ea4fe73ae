"""All the runs of a study."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager

from mlflow.entities import LoggedModel

from skewtune.errors import SkewtuneError
from skewtune.export.winner import Winner, find_winners
from skewtune.results.build import load_results
from skewtune.store.directory import StudyDirectory
from skewtune.store.records import Status
from skewtune.tracking.content import METHOD_ID, ROLE, MethodContent, digest
from skewtune.tracking.experiment import Experiment
from skewtune.tracking.method_runs import MethodRuns, Parent
from skewtune.tracking.models import log_model, register_model


@contextmanager
def open_runs(
    directory: StudyDirectory, tracking_uri: str, written: Counter[str]
) -> Iterator["StudyRuns"]:
    with closing(Experiment(directory, tracking_uri)) as experiment:
        yield StudyRuns(experiment, directory, written)


class StudyRuns:
    """After an error nobody knows what MLflow holds, so make a new one."""

    def __init__(
        self, experiment: Experiment, directory: StudyDirectory, written: Counter[str]
    ) -> None:
        self.experiment, self._directory, self._written = experiment, directory, written
        parents = defaultdict(list)
        for run in experiment.search(f"tags.{ROLE} = 'method'"):
            if METHOD_ID in (tags := run.data.tags):
                parents[tags[METHOD_ID]].append(Parent(run.info, run.info.status, tags))
        self.methods: dict[tuple[str, str], MethodRuns] = {}
        """By data set and method."""
        for dataset, method in directory.manifest.entries():
            content = MethodContent(dataset, method, directory.manifest.settings.objective)
            self.methods[dataset.name, method.name] = MethodRuns(
                experiment, directory, content, parents[content.id], written
            )

    def finish(self, status: Status) -> str | None:
        """Leaves MLflow mirroring a study that no longer runs. Returns a warning."""
        for runs in self.methods.values():
            self.experiment.checkpoint()
            runs.catch_up(status)
        self.stop()
        return self._attach_files(status) if status.state in ("finished", "failed") else None

    def stop(self) -> None:
        """Leaves no run RUNNING. A config's run that has no record behind it is deleted."""
        search = self.experiment.search("status != 'FINISHED' and status != 'FAILED'")
        run_ids = []
        for run in [run for run in search if METHOD_ID in run.data.tags]:
            if run.data.tags[ROLE] == "config":
                run_ids.append(run.info.run_id)
            elif run.info.status == "RUNNING":
                self.experiment.client.set_terminated(run.info.run_id, "KILLED")
        self.experiment.each(self.experiment.discard, run_ids)
        self._written["deleted"] += len(run_ids)

    def register(self, winner: Winner, name: str) -> str:
        return register_model(self.experiment.client, name, self._model(winner))

    def _model(self, winner: Winner) -> LoggedModel:
        parent = self.methods[winner.dataset.name, winner.method.name].parent
        return log_model(self.experiment, parent.run_id, winner)

    def _attach_files(self, status: Status) -> str | None:
        version = digest(status.state, [runs.version for runs in self.methods.values()])
        lacking = [runs for runs in self.methods.values() if not runs.has_report(version)]
        if not lacking:
            return None
        warning = None
        leaders = find_winners(self._directory, load_results(self._directory.path))
        for winner in filter(None, leaders.values()):  # First: the report's tag vouches for both.
            self.experiment.checkpoint()
            try:
                self._model(winner)
            except SkewtuneError as error:  # Trying again would not mend it.
                warning = f"MLflow has no model of '{winner.dataset.name}'. {error}"
        try:
            from skewtune.report import render_report

            page = render_report(self._directory)
        except Exception as error:
            return f"The MLflow runs have no report, since it could not be made: {error}"
        self.experiment.each(lambda runs: runs.attach_report(page, version), lacking)
        return warning
