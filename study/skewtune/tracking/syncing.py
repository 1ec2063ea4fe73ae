"""Brings MLflow up to date with a study that is not running, and registers its models."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pydantic import BaseModel

from skewtune.credentials import without_credentials
from skewtune.errors import InputError
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import folder_name
from skewtune.tracking.connection import check_tracking_uri, failure, mlflow_settings

if TYPE_CHECKING:
    from skewtune.export.winner import Winner
    from skewtune.tracking.study_runs import StudyRuns

LONGEST_MODEL_NAME = 150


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
    with _synced(directory, tracking_uri) as (_, report):
        return report


def check_model_name(name: str) -> None:
    """It has to stand in `models:/NAME/1`."""
    if not name.strip() or len(name) > LONGEST_MODEL_NAME or set(name) & set("/:@#?%"):
        raise InputError(
            f"--register: a model's name has 1 to {LONGEST_MODEL_NAME} characters, "
            "none of / : @ # ? %."
        )


def register_winners(
    directory: StudyDirectory, winners: Sequence["Winner"], name: str
) -> dict[str, str]:
    """Each data set's model URI. In a study of several, the data set's name is added to `name`."""
    # The study stores its address with no credentials. The environment may have them.
    given = os.environ.get("MLFLOW_TRACKING_URI", "")
    uri = given if without_credentials(given) == directory.tracking_uri else directory.tracking_uri
    several = len(directory.manifest.datasets) > 1
    with _synced(directory, uri) as (runs, _):
        return {
            winner.dataset.name: runs.register(
                winner, f"{name}-{folder_name(winner.dataset.name)}" if several else name
            )
            for winner in winners
        }


@contextmanager
def _synced(directory: StudyDirectory, uri: str) -> Iterator[tuple["StudyRuns", SyncReport]]:
    """Takes the directory's lock, since two mirrors at once would double runs."""
    check_tracking_uri(uri)
    place = {"tracking_uri": without_credentials(uri), "experiment": directory.manifest.id}
    written: Counter[str] = Counter()
    try:
        with directory.locked(), mlflow_settings():
            from skewtune.tracking.study_runs import open_runs

            with open_runs(directory, uri, written) as runs:
                warning = runs.finish(directory.status())
                yield runs, SyncReport.model_validate({**place, **written, "warning": warning})
    except Exception as error:
        raise failure(uri, error) from None
