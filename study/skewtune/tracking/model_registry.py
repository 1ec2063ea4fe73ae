"""Puts a study's winners into MLflow's model registry."""

import os
from collections import Counter
from collections.abc import Sequence

from skewtune.credentials import without_credentials
from skewtune.errors import InputError
from skewtune.export.winner import Winner
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import folder_name
from skewtune.tracking.addresses import check_tracking_uri, failure
from skewtune.tracking.settings import mlflow_settings

LONGEST_NAME = 150


def check_model_name(name: str) -> None:
    """It has to stand in `models:/NAME/1`."""
    if not name.strip() or len(name) > LONGEST_NAME or set(name) & set("/:@#?%"):
        raise InputError(
            f"--register: a model's name has 1 to {LONGEST_NAME} characters, none of / : @ # ? %."
        )


def register_winners(
    directory: StudyDirectory, winners: Sequence[Winner], name: str
) -> dict[str, str]:
    """Each data set's model URI. In a study of several, the data set's name is added to `name`."""
    uri = _full_tracking_uri(directory)
    check_tracking_uri(uri)
    several = len(directory.manifest.datasets) > 1
    try:
        with directory.locked(), mlflow_settings():
            from skewtune.tracking.models import log_model, register_model
            from skewtune.tracking.study_runs import StudyRuns, open_experiment

            with open_experiment(directory, uri) as experiment:
                StudyRuns(experiment, directory, Counter()).finish(directory.status())
                registered = {}
                for winner in winners:
                    own_name = f"{name}-{folder_name(winner.dataset.name)}" if several else name
                    version = register_model(uri, own_name, log_model(experiment, winner))
                    registered[winner.dataset.name] = f"models:/{own_name}/{version}"
                return registered
    except Exception as error:
        raise failure(uri, error) from None


def _full_tracking_uri(directory: StudyDirectory) -> str:
    """The study stores its address with no credentials. The environment may have them."""
    given = os.environ.get("MLFLOW_TRACKING_URI", "")
    return given if without_credentials(given) == directory.tracking_uri else directory.tracking_uri
