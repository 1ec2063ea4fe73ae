"""All the runs of a study, and what they get at its end: the leaders, models and the report."""

import time
from collections import defaultdict

from mlflow.entities import LoggedModel, Run, ViewType

from skewtune.common.errors import SkewtuneError
from skewtune.export.winner import Winner, find_winners
from skewtune.results.build import build_results
from skewtune.results.model import Results
from skewtune.store.directory import StudyDirectory
from skewtune.store.records import Status
from skewtune.tracking import descriptions
from skewtune.tracking.comparison import COMPARISON_TAGS, compared
from skewtune.tracking.content import METHOD_ID, ROLE, MethodContent, RunContent, SyncReport, digest
from skewtune.tracking.descriptions import DESCRIPTION, should_replace
from skewtune.tracking.experiment import Experiment
from skewtune.tracking.method_runs import MethodRuns
from skewtune.tracking.models import is_whole, log_model
from skewtune.tracking.versions import register_model
from skewtune.tracking.view import view_tags

REPORT = "report.html"
REPORT_VERSION = "skewtune.report"


class StudyRuns:
    """After an error nobody knows what MLflow holds, so make a new one."""

    def __init__(self, directory: StudyDirectory, tracking_uri: str, written: SyncReport) -> None:
        self.experiment = experiment = Experiment(directory, tracking_uri, written)
        self._directory, self._warn = directory, written.warn
        parents = defaultdict(list)
        for run in experiment.search(f"tags.{ROLE} = 'method'", ViewType.ALL):
            parents[run.data.tags.get(METHOD_ID)].append(run)
        self.methods: dict[tuple[str, str], MethodRuns] = {}
        """By data set and method. Runs of methods that the study has dropped stay as they are."""
        for dataset, method in directory.manifest.entries():
            content = MethodContent(directory.manifest, dataset, method)
            runs = MethodRuns(experiment, content, parents[content.id])
            self.methods[dataset.name, method.name] = runs

    def catch_up(self, status: Status) -> None:
        for runs in self.methods.values():
            self.experiment.checkpoint()
            runs.catch_up(status)

    def show(self, results: Results | None = None) -> None:
        self.experiment.tag(
            view_tags(self._directory.manifest, results, self.experiment.created_ms)
        )
        self.experiment.describe(descriptions.of_study(results))

    def finish(self, status: Status) -> None:
        """Leaves MLflow mirroring a study that no longer runs."""
        self.catch_up(status)
        self.stop()
        if status.state not in ("finished", "failed"):
            self.show()
            return
        results = build_results(self._directory, status)
        self.show(results)
        self._mark_leaders_and_log_models(results)
        versions = [runs.version for runs in self.methods.values()]
        self._attach_report(results, digest(status.state, versions, results.reference))

    def stop(self) -> None:
        """Leaves no run RUNNING. A child run that has no record behind it is deleted."""
        unended = self.experiment.search("status != 'FINISHED' and status != 'FAILED'")
        own = [run for run in unended if METHOD_ID in run.data.tags]
        methods = {runs.content.id: runs for runs in self.methods.values()}
        for run in own:
            if run.data.tags[ROLE] == "method" and run.info.status == "RUNNING":
                runs = methods.get(run.data.tags[METHOD_ID])
                seconds = sum(record.seconds for _, record in runs.rounds()) if runs else 0
                ended_ms = run.info.start_time + round(1000 * seconds)
                self.experiment.client.set_terminated(run.info.run_id, "KILLED", ended_ms)
        self.experiment.discard([run.info.run_id for run in own if run.data.tags[ROLE] == "config"])

    def register(self, winner: Winner, name: str) -> str:
        return register_model(self.experiment.client, name, self._model(winner), winner)

    def _model(self, winner: Winner) -> LoggedModel:
        parent = self.methods[winner.dataset.name, winner.method.name].parent
        return log_model(self.experiment, parent.info.run_id, winner)

    def _mark_leaders_and_log_models(self, results: Results) -> None:
        """The best trained method gets its model, and any other that was logged is kept whole."""
        experiment = self.experiment
        for (dataset, method), runs in self._ended_methods().items():
            experiment.checkpoint()
            result = results.dataset(dataset)
            self._amend(runs.parent, compared(result, method), descriptions.of_dataset(result))
            is_best = result.selected is not None and result.best_trained.name == method
            try:
                wanted = is_best or experiment.models(runs.parent.info.run_id)
                if wanted and (winner := find_winners(self._directory, results, method)[dataset]):
                    self._model(winner)
            except SkewtuneError as error:  # Trying again would not mend it.
                self._warn(f"MLflow has no model of {method} on '{dataset}'. {error}")
        for run in experiment.search(f"tags.{ROLE} = 'superseded'"):
            if not all(is_whole(experiment, model) for model in experiment.models(run.info.run_id)):
                self._warn(
                    f"The registered model of the run '{run.info.run_name}' has lost files. They "
                    "cannot be restored, because more trials replaced that model. Register the "
                    "current winner with `skewtune export DIR --register NAME`."
                )

    def _amend(self, run: Run, content: RunContent, description: str) -> None:
        """Writes what the run lacks. Of a metric's values at one step, the latest counts."""
        for key in (run.data.tags.keys() & COMPARISON_TAGS) - content.tags.keys():
            self.experiment.client.delete_tag(run.info.run_id, key)
        tags = dict(content.tags.items() - run.data.tags.items())
        if should_replace(run.data.tags.get(DESCRIPTION), description):
            tags[DESCRIPTION] = description
        points = [p for p in content.points if run.data.metrics.get(p.key) != p.value]
        if tags or points:
            news = RunContent(started_ms=round(1000 * time.time()), tags=tags, points=points)
            self.experiment.write(run.info.run_id, news)

    def _attach_report(self, results: Results, version: str) -> None:
        experiment = self.experiment
        lacking = [
            (dataset, runs.parent.info)
            for (dataset, _), runs in self._ended_methods().items()
            if runs.parent.data.tags.get(REPORT_VERSION) != version
            or REPORT not in experiment.file_names(runs.parent.info.artifact_uri)
        ]
        if not lacking:
            return
        try:
            from skewtune.report import render_report
            from skewtune.report.figures import pictures

            report = {REPORT: render_report(self._directory, results).encode()}
            files = {
                name: {**report, **pictures(self._directory, results.dataset(name))}
                for name in dict(lacking)
            }
        except Exception as error:
            self._warn(f"The report could not be made, so the MLflow runs have no report: {error}")
            return
        attached = RunContent(tags={REPORT_VERSION: version})
        experiment.each(
            experiment.upload, [(run.artifact_uri, files[name]) for name, run in lacking]
        )
        experiment.each(experiment.write, [(run.run_id, attached) for _, run in lacking])
        experiment.written.reports += len(lacking)

    def _ended_methods(self) -> dict[tuple[str, str], MethodRuns]:
        return {names: runs for names, runs in self.methods.items() if runs.ended}
