"""A submitted study as this machine sees it: its job, and its files in storage."""

import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from skewtune.cluster import studies
from skewtune.cluster.copying import STUDY_FILE, download
from skewtune.cluster.jobs import UnreachableError
from skewtune.cluster.places import Place, first_answering, own_server, remembered
from skewtune.cluster.storage import cause_of, checked_storage, open_storage
from skewtune.credentials import without_credentials
from skewtune.errors import InputError, SkewtuneError, spelling_hint
from skewtune.results.build import build_results
from skewtune.results.model import Results
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import write_whole
from skewtune.store.records import State
from skewtune.store.resolved import resolved_study_file

STUDY_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,199}", re.ASCII)

logger = logging.getLogger("skewtune")


class Progress(BaseModel, frozen=True):
    id: str
    state: State
    error: str | None = None
    link: str | None = None
    trials_done: int = 0
    trials_total: int = 0
    seconds_left: float | None = None
    results: Results | None = None
    """So far. None while storage holds nothing, or cannot be read from here."""


@dataclass(frozen=True)
class Whereabouts:
    place: Place
    job: studies.StudyJob | None = None
    cluster_answered: bool = False
    hint: str = ""
    """For an id that nobody knows."""


def locate(
    study_id: str, address: str | None, storage: str | None = None, need_cluster: bool = True
) -> Whereabouts:
    """By `storage`, else by the cluster, else by this machine's notes, else in its MLflow."""
    if not STUDY_ID.fullmatch(study_id):
        raise InputError(
            f"'{study_id}' is no study's id. `skewtune status` lists the submitted studies, "
            "and `skewtune results DIR` shows one in a directory here."
        )
    known, answered = {}, False
    if address or os.environ.get("RAY_ADDRESS"):
        try:
            known, answered = studies.latest_jobs(studies.connect(address)), True
        except UnreachableError as error:
            if need_cluster:
                raise
            logger.warning(str(error))
    job = known.get(study_id)
    place = job.place if job else remembered(study_id) or Place(id=study_id)
    if storage:
        place = place.model_copy(update={"storage": checked_storage(storage, Path.cwd())})
    hint = spelling_hint(study_id, known) if known and not job else ""
    return Whereabouts(place, job, answered, hint)


def bring(found: Whereabouts, scratch: Path, models: bool) -> StudyDirectory:
    """A copy in an empty folder, which names MLflow as this machine knows it."""
    place, own = found.place, own_server()
    tracking_uri = own or place.tracking_uri
    if not place.storage and own and place.tracking_uri not in (None, without_credentials(own)):
        tracking_uri, _ = first_answering(own, place.tracking_uri)
    if not (location := place.storage or tracking_uri):
        raise InputError(
            f"Nothing here says where '{place.id}' is kept. Give --address or --storage, or set "
            f"MLFLOW_TRACKING_URI. {found.hint}".strip()
        )
    where = place.storage or f"MLflow at {without_credentials(location)}"
    try:
        with open_storage(location, place.id) as storage:
            stored = download(storage, scratch, models)
    except OSError as error:
        raise SkewtuneError(f"Cannot read {where}: {cause_of(error)}.") from None
    if not stored:
        raise InputError(f"{where} holds no study '{place.id}'. {_advice(found)}".strip())
    copy = StudyDirectory(scratch)
    if tracking_uri:
        known_as = {"tracking_uri": without_credentials(tracking_uri)}
        copy.write_manifest(copy.manifest.model_copy(update=known_as))
        write_whole(scratch / STUDY_FILE, resolved_study_file(copy.manifest))
    return copy


def progress(found: Whereabouts) -> Progress:
    job, place = found.job, found.place
    with TemporaryDirectory() as scratch:
        try:
            copy = bring(found, Path(scratch), models=False)
        except SkewtuneError as error:
            if not job:
                raise
            if job.state != "queued":
                logger.warning(str(error))
            return Progress(id=place.id, state=job.state, error=job.error, link=place.link)
        status = copy.status()
        if job and job.state != status.state:
            status = status.model_copy(update={"state": job.state, "error": job.error})
        elif not job and found.cluster_answered and status.state == "running":
            status = status.model_copy(update={"state": "stopped"})
        results = build_results(copy, status)
    # The copy is gone, and so is the database that it would have had.
    places = {"directory": "", "tracking_uri": copy.manifest.tracking_uri or ""}
    return Progress(
        id=place.id,
        state=status.state,
        error=status.error,
        link=place.link,
        trials_done=status.trials_done,
        trials_total=status.trials_total,
        seconds_left=status.seconds_left if status.state == "running" else None,
        results=results.model_copy(update=places),
    )


def _advice(found: Whereabouts) -> str:
    if not found.job:
        return found.hint
    if found.job.state == "queued":
        return "Its job has not begun."
    in_folder = found.place.storage and "://" not in found.place.storage
    return "If the folder is mounted elsewhere here, give that as --storage." if in_folder else ""
