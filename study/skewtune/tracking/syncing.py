"""Brings MLflow up to date with a study that is not running, and registers its models."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import folder_name
from skewtune.tracking.connection import check_address, failure, mlflow_settings
from skewtune.tracking.content import SyncReport

if TYPE_CHECKING:
    from skewtune.export.winner import Winner
    from skewtune.tracking.study_runs import StudyRuns

LONGEST_MODEL_NAME = 150


def sync(directory: StudyDirectory, tracking_uri: str) -> SyncReport:
    with _synced(directory, tracking_uri) as runs:
        return runs.experiment.written


def check_model_name(name: str) -> None:
    """It has to stand in `models:/NAME/1`."""
    if not name.strip() or len(name) > LONGEST_MODEL_NAME or set(name) & set("/:@#?%"):
        raise InputError(
            f"--register: a model's name must have 1 to {LONGEST_MODEL_NAME} characters, "
            "and none of these: / : @ # ? %"
        )


def register_winners(
    directory: StudyDirectory, winners: Sequence["Winner"], name: str
) -> tuple[dict[str, str], str | None]:
    """Each data set's model URI, and a warning. Of several data sets, each adds to the name."""
    # The study stores its address with no credentials. The environment may have them.
    given = os.environ.get("MLFLOW_TRACKING_URI", "")
    uri = given if without_credentials(given) == directory.tracking_uri else directory.tracking_uri
    several = len(directory.manifest.datasets) > 1
    with _synced(directory, uri) as runs:
        uris = {
            winner.dataset.name: runs.register(
                winner, f"{name}-{folder_name(winner.dataset.name)}" if several else name
            )
            for winner in winners
        }
        return uris, runs.experiment.written.warning


@contextmanager
def _synced(directory: StudyDirectory, uri: str) -> Iterator["StudyRuns"]:
    """Takes the directory's lock, since two mirrors at once would double runs."""
    check_address(uri)
    written = SyncReport(tracking_uri=without_credentials(uri), experiment=directory.manifest.id)
    try:
        with directory.locked(), mlflow_settings():
            from skewtune.tracking.study_runs import StudyRuns

            runs = StudyRuns(directory, uri, written)
            runs.finish(directory.status())
            yield runs
    except Exception as error:
        raise failure(uri, error) from None
