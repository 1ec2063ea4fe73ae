"""Brings MLflow up to date with a study that is not running."""

from collections import Counter

from pydantic import BaseModel

from skewtune.credentials import without_credentials
from skewtune.store.directory import StudyDirectory
from skewtune.tracking.addresses import check_tracking_uri, failure
from skewtune.tracking.settings import mlflow_settings


class SyncReport(BaseModel, frozen=True):
    """What was written. All counts are 0 where MLflow was up to date."""

    tracking_uri: str
    """With no credentials."""
    experiment: str
    configs: int = 0
    """Child runs."""
    methods: int = 0
    """Parent runs that got their result."""
    reports: int = 0
    deleted: int = 0
    """Runs that no record stands behind, and parents of an earlier result."""
    warning: str | None = None


def sync(directory: StudyDirectory, tracking_uri: str) -> SyncReport:
    """Takes the directory's lock, since two mirrors at once would double runs."""
    check_tracking_uri(tracking_uri)
    study_id = directory.manifest.id
    written: Counter[str] = Counter()
    try:
        with directory.locked(), mlflow_settings():
            from skewtune.tracking.study_runs import StudyRuns, open_experiment

            with open_experiment(directory, tracking_uri) as experiment:
                warning = StudyRuns(experiment, directory, written).finish(directory.status())
    except Exception as error:
        raise failure(tracking_uri, error) from None
    return SyncReport(
        tracking_uri=without_credentials(tracking_uri),
        experiment=study_id,
        warning=warning,
        **written,
    )
