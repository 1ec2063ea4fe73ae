"""Where a submitted study is kept. The cluster and the submitting machine both remember it."""

import logging
import os
from pathlib import Path

from platformdirs import user_state_path
from pydantic import BaseModel

from skewtune.store.files import FORMAT_VERSION, folder_name, read_stored, write_whole
from skewtune.tracking.addresses import check_tracking_uri, is_server
from skewtune.tracking.artifacts import server_problem

logger = logging.getLogger("skewtune")


class Place(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    id: str
    storage: str | None = None
    tracking_uri: str | None = None
    """As the submitting machine knows the server, with no credentials."""
    link: str | None = None


def remember(place: Place) -> None:
    try:
        write_whole(_note(place.id), place.model_dump_json(indent=1))
    except OSError as error:
        logger.warning(f"Cannot note where the study is kept: {error}")


def remembered(study_id: str) -> Place | None:
    return read_stored(_note(study_id), Place) if _note(study_id).exists() else None


def own_server() -> str | None:
    """This machine's MLflow. A database here is of no use to a cluster."""
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    if not is_server(uri):
        return None
    check_tracking_uri(uri)
    return uri


def first_answering(*tracking_uris: str | None) -> tuple[str | None, str | None]:
    """Of the addresses that one server may have. Else the first, and why it cannot be used."""
    refusals = []
    for uri in dict.fromkeys(filter(None, tracking_uris)):
        if not (problem := server_problem(uri)):
            return uri, None
        refusals.append((uri, problem))
    return refusals[0] if refusals else (None, None)


def _note(study_id: str) -> Path:
    return user_state_path("skewtune") / "submitted" / f"{folder_name(study_id)}.json"
