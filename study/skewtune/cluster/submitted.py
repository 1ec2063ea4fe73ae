"""A submitted study as this machine sees it: its job, and its files in storage."""

import logging
import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from platformdirs import user_state_path
from pydantic import BaseModel

from skewtune.cluster.backup import STUDY_FILE, download, records, study_files
from skewtune.cluster.connection import UnreachableError
from skewtune.cluster.jobs import JobClient, StudyLocation
from skewtune.cluster.storage import Folder, checked_storage, failing_as, name_of, open_storage
from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError, SkewtuneError, spelling_hint
from skewtune.results.build import build_results, load_results
from skewtune.results.model import Results
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import folder_name, read_stored, write_whole
from skewtune.store.records import RoundRestart, RunningRound, State, Status
from skewtune.store.resolved import resolved_study_file
from skewtune.tracking.artifacts import server_problem
from skewtune.tracking.connection import check_tracking_uri, is_server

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
    running: tuple[RunningRound, ...] = ()
    restarts: tuple[RoundRestart, ...] = ()
    results: Results | None = None
    """So far. None while storage holds nothing, or cannot be read from here."""

    @classmethod
    def of(cls, study_id: str, status: Status, results: Results, link: str | None = None) -> Self:
        always = ("state", "error", "trials_done", "trials_total", "restarts")
        shown = (*always, "seconds_left", "running") if status.state == "running" else always
        return cls(
            id=study_id, link=link, results=results, **{key: getattr(status, key) for key in shown}
        )


def progress_of(study: str, address: str | None = None, storage: str | None = None) -> Progress:
    """Of a submitted study by its id, or of one that runs here by its directory."""
    here = StudyDirectory(study)
    # A fetched copy has the id as its name, and may be out of date.
    if address or storage or not here.holds_study or here.manifest.id == study:
        return SubmittedStudy(study, address, storage).progress()
    results = load_results(here)
    status = here.status().model_copy(update={"state": results.state})
    return Progress.of(here.manifest.id, status, results)


class SubmittedStudy:
    """Found by `storage`, else by the cluster, else by this machine's notes, else in its MLflow."""

    def __init__(
        self,
        study_id: str,
        address: str | None,
        storage: str | None = None,
        need_cluster: bool = True,
    ) -> None:
        if not STUDY_ID.fullmatch(study_id):
            raise InputError(
                f"'{study_id}' is not a study's id. `skewtune status` lists the submitted studies. "
                "For a study directory, use `skewtune results DIR`."
            )
        known, self._cluster_answered = {}, False
        if address or os.environ.get("RAY_ADDRESS"):
            try:
                known, self._cluster_answered = JobClient(address).latest_jobs(), True
            except UnreachableError as error:
                if need_cluster:
                    raise
                logger.warning(str(error))
        self.id, self.job = study_id, known.get(study_id)
        self._location = self.job.location if self.job else remembered(study_id)
        self._storage = checked_storage(storage, Path.cwd()) if storage else self._location.storage
        self._hint = spelling_hint(study_id, known) if known and not self.job else ""

    def progress(self) -> Progress:
        job, link = self.job, self._location.link
        with TemporaryDirectory() as scratch:
            try:
                copy = self._download(Path(scratch), models=False)
            except SkewtuneError as error:
                if not job:
                    raise
                if job.state != "queued":
                    logger.warning(str(error))
                return Progress(id=self.id, state=job.state, error=job.error, link=link)
            status = copy.status()
            if job and job.state != status.state:
                status = status.model_copy(update={"state": job.state, "error": job.error})
            elif not job and self._cluster_answered and status.state == "running":
                status = status.model_copy(update={"state": "stopped"})
            results = build_results(copy, status)
        # The copy is gone, and so is the database that it would have had.
        places = {"directory": "", "tracking_uri": copy.manifest.tracking_uri or ""}
        return Progress.of(self.id, status, results.model_copy(update=places), link)

    def fetch(self, out: Path) -> StudyDirectory:
        """Into a new folder, or over an earlier copy. Until all has arrived, it is not touched."""
        target = StudyDirectory(out)
        folder = target.path

        def refusal(cause: str) -> InputError:
            return InputError(f"{folder} {cause}. Choose another --out.")

        if target.holds_study and target.manifest.id != self.id:
            raise refusal(f"holds another study, {target.manifest.id}")
        empty = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
        if not (target.holds_study or empty):
            raise refusal("is neither a study nor an empty folder")
        with TemporaryDirectory() as scratch:
            source, copy = Folder(self._download(Path(scratch), models=True).path), Folder(folder)
            names = study_files(source.names())
            if records(copy.names()) - records(names):
                raise refusal("holds rounds that the cluster's study lacks, and they would be lost")
            if not all((folder / name).resolve().is_relative_to(folder) for name in names):
                raise refusal("holds a link that leads outside it")
            folder.mkdir(parents=True, exist_ok=True)
            with target.locked():
                for name in names:
                    copy.write(name, source.read(name))
        return StudyDirectory(out)

    def _download(self, scratch: Path, models: bool) -> StudyDirectory:
        """A copy in an empty folder, which names MLflow as this machine knows it."""
        own, submitted_to = own_server(), self._location.tracking_uri
        tracking_uri = own or submitted_to
        if not self._storage and own and submitted_to not in (None, without_credentials(own)):
            tracking_uri, _ = first_answering(own, submitted_to)
        if not (source := self._storage or tracking_uri):
            raise InputError(
                f"This machine does not know where '{self.id}' is stored. Give --address or "
                f"--storage, or set MLFLOW_TRACKING_URI. {self._hint}".strip()
            )
        with failing_as(f"Cannot read {name_of(source)}"), open_storage(source, self.id) as storage:
            if not download(storage, scratch, models):
                message = f"{name_of(source)} holds no study '{self.id}'. {self._advice(source)}"
                raise InputError(message.strip())
        copy = StudyDirectory(scratch)
        if tracking_uri:
            known_as = {"tracking_uri": without_credentials(tracking_uri)}
            copy.write_manifest(copy.manifest.model_copy(update=known_as))
            write_whole(scratch / STUDY_FILE, resolved_study_file(copy.manifest))
        return copy

    def _advice(self, source: str) -> str:
        if self.job and self.job.state == "queued":
            return "Its job has not begun."
        if self.job and "://" not in source:
            return "If this machine mounts the folder at another path, give that as --storage."
        return self._hint


def remember(location: StudyLocation) -> None:
    try:
        write_whole(_note(location.id), location.model_dump_json(indent=1))
    except OSError as error:
        logger.warning(f"Cannot save the study's location, so `fetch` may need --storage: {error}")


def remembered(study_id: str) -> StudyLocation:
    note = _note(study_id)
    return read_stored(note, StudyLocation) if note.exists() else StudyLocation(id=study_id)


def _note(study_id: str) -> Path:
    return user_state_path("skewtune") / "submitted" / f"{folder_name(study_id)}.json"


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
