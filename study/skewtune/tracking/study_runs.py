"""All the runs of a study."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import RunInfo

from skewtune.store.directory import StudyDirectory
from skewtune.store.records import Status
from skewtune.tracking.addresses import is_server
from skewtune.tracking.content import FAMILY, ROLE, Describer, digest, family_digest
from skewtune.tracking.experiment import Experiment
from skewtune.tracking.family import Family, Parent
from skewtune.tracking.server import ServerExperiment


@contextmanager
def open_experiment(directory: StudyDirectory, tracking_uri: str) -> Iterator[Experiment]:
    experiment: Experiment
    if is_server(tracking_uri):
        experiment = ServerExperiment(tracking_uri, directory.manifest.id)
    else:
        from skewtune.tracking.database import DatabaseExperiment

        experiment = DatabaseExperiment(tracking_uri, directory.manifest.id, directory.path)
    with closing(experiment):
        yield experiment


def parent_run(experiment: Experiment, dataset: str, method: str) -> RunInfo | None:
    """The run that holds the method's result, if it has finished. It has the `run_id`."""
    family = f"tags.`{FAMILY}` = '{family_digest(dataset, method)}'"
    runs = experiment.search(f"{family} and tags.{ROLE} = 'method' and status = 'FINISHED'")
    return next((run.info for run in runs), None)


class StudyRuns:
    """After an error nobody knows what MLflow holds, so make a new one."""

    def __init__(
        self, experiment: Experiment, directory: StudyDirectory, written: Counter[str]
    ) -> None:
        self._experiment, self._directory, self._written = experiment, directory, written
        parents = defaultdict(list)
        for run in experiment.search(f"tags.{ROLE} = 'method'"):
            if FAMILY in (tags := run.data.tags):
                parents[tags[FAMILY]].append(Parent(run.info, run.info.status, tags))
        self.families: dict[tuple[str, str], Family] = {}
        """By data set and method."""
        for dataset, method in directory.manifest.entries():
            describer = Describer(dataset, method, directory.manifest.settings.objective)
            self.families[dataset.name, method.name] = Family(
                experiment, directory, describer, parents.pop(describer.family, []), written
            )
        self._unlisted = [parent for family in parents.values() for parent in family]
        """Of methods that the study file has dropped. They stay, as their records do."""

    def finish(self, status: Status) -> str | None:
        """Leaves MLflow mirroring a study that no longer runs. Returns a warning."""
        for family in self.families.values():
            self._experiment.checkpoint()
            family.catch_up(status)
        self.stop()
        return self._attach_files(status) if status.state in ("finished", "failed") else None

    def stop(self) -> None:
        """Leaves no run RUNNING. A config's run that has no record behind it is deleted."""
        for family in self.families.values():
            family.stop()
        for parent in self._unlisted:
            if parent.state == "RUNNING":
                self._experiment.set_state(parent.info.run_id, "KILLED")
        unended = self._experiment.search(
            "attributes.status != 'FINISHED' and attributes.status != 'FAILED' "
            f"and tags.{ROLE} = 'config'"
        )
        run_ids = [run.info.run_id for run in unended if FAMILY in run.data.tags]
        self._experiment.each(self._experiment.discard, run_ids)
        self._written["deleted"] += len(run_ids)

    def _attach_files(self, status: Status) -> str | None:
        version = digest(status.state, [family.version for family in self.families.values()])
        lacking = [family for family in self.families.values() if not family.has_report(version)]
        if not lacking:
            return None
        from skewtune.tracking.models import log_leaders

        log_leaders(self._experiment, self._directory)  # First: the report's tag vouches for both.
        try:
            from skewtune.report import render_report

            page = render_report(self._directory)
        except Exception as error:
            return f"The MLflow runs have no report, since it could not be made: {error}"
        with TemporaryDirectory() as folder:
            Path(folder, "report.html").write_text(page, encoding="utf-8")
            self._experiment.each(lambda f: f.attach_report(Path(folder), version), lacking)
        return None
