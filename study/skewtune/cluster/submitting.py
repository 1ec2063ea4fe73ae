"""Checks a study here, and starts it on a cluster."""

import hashlib
import logging
import secrets
from pathlib import Path
from time import monotonic, sleep
from typing import Unpack

from pydantic import BaseModel

from skewtune.api.options import StudyKeys, with_keywords
from skewtune.cluster import entry
from skewtune.cluster.code import code_archive
from skewtune.cluster.connection import jobs_address
from skewtune.cluster.finding import planned_or_stored
from skewtune.cluster.jobs import POLL_SECONDS, STOP_SECONDS, JobClient, StudyJob, StudyLocation
from skewtune.cluster.payload import JobSettings, pack
from skewtune.cluster.storage import checked_storage, failing_as, name_of, open_storage
from skewtune.cluster.submitted import first_answering, own_server, remember
from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError, SkewtuneError
from skewtune.engine import private_api
from skewtune.engine.environment import WORKER_VARIABLES
from skewtune.planning.plan import Plan
from skewtune.planning.source import StudySource, read_study
from skewtune.running.heartbeat import PLANNING, announced
from skewtune.spec.study import StudySpec
from skewtune.store.records import State
from skewtune.tracking import check_tracking_uri, experiment_link
from skewtune.tracking.artifacts import credentials
from skewtune.tracking.connection import is_server

DRIVER = "skewtune.cluster.driver"
START_SECONDS = 45
"""How long to watch a new job, so that what it refuses is said here."""

_JOB_VARIABLES = {
    "RAY_JOB_STOP_WAIT_TIME_S": str(STOP_SECONDS),
    **WORKER_VARIABLES,
    **private_api.JOB_VARIABLES,
}

logger = logging.getLogger("skewtune")


class Submission(BaseModel, frozen=True):
    """What `submit` returns."""

    id: str
    """What `status`, `logs`, `stop` and `fetch` take."""
    state: State
    """The job's state."""
    link: str | None
    """The address of the study's runs in MLflow."""
    already_running: bool = False
    """If true, nothing was sent, and the study goes on as it was submitted before."""


@with_keywords
def submit(
    study: StudySource,
    address: str | None = None,
    *,
    storage: str | None = None,
    **keys: Unpack[StudyKeys],
) -> Submission:
    """Starts a study on a Ray cluster, or resumes it, and returns once the job has begun.

    Args:
        study: Any form that `run` takes. The keywords after `storage` override its keys.
        address: The cluster's address, such as `http://head:8265`. By default, `RAY_ADDRESS`.
        storage: A shared folder or S3 URI that keeps the study. By default, MLflow keeps it.

    Returns:
        The study's `id`, its `state`, and the `link` to its runs in MLflow.

    Example:
        >>> skewtune.submit("study.yaml", "http://head:8265", trials=200).id
    """
    spec = read_study(study, storage=storage and checked_storage(storage, Path.cwd()), **keys)
    url, storage = jobs_address(address), _storage(spec)
    with announced(PLANNING):
        plan = planned_or_stored(
            spec, lambda: storage or first_answering(spec.tracking_uri, own_server())[0] or ""
        )
    client = JobClient(url)
    earlier = client.latest_jobs().get(study_id := plan.manifest.id)
    if earlier and earlier.active:
        return _submission(earlier, already_running=True)

    tracking_uri, link = _server(plan, storage)
    address_only = without_credentials(tracking_uri or "") or None
    location = StudyLocation(id=study_id, storage=storage, tracking_uri=address_only, link=link)
    code, payload = code_archive(plan), _payload(plan, location, tracking_uri)
    code_uri = client.upload(hashlib.sha256(code).hexdigest()[:16], code)
    payload_uri, python = client.upload(secrets.token_hex(16), payload), private_api.JOB_PYTHON
    job = client.start(
        location,
        number=earlier.number + 1 if earlier else 1,
        command=f"{python} -m {entry.__name__} && exec {python} -m {DRIVER} {payload_uri}",
        runtime_env={"working_dir": code_uri, "env_vars": _JOB_VARIABLES},
    )
    if not job:
        return _submission(client.latest_job(study_id), already_running=True)
    job, begun = _await_start(client, job)
    if begun and storage and "://" not in storage and not Path(storage, study_id).exists():
        logger.warning(
            f"This machine does not see what the cluster writes to {storage}. If that is the "
            "head's own disk, losing the head loses the study. Mount the folder here to use "
            "`status` and `fetch`."
        )
    return _submission(job, already_running=False)


def _storage(spec: StudySpec) -> str | None:
    if spec.tracking_uri:
        check_tracking_uri(spec.tracking_uri)
        if not is_server(spec.tracking_uri):
            raise InputError("tracking_uri: a cluster needs an MLflow server (http://host:5000).")
    if spec.storage:
        return checked_storage(spec.storage, spec.folder or Path.cwd())
    if not (spec.tracking_uri or own_server()):
        raise InputError(
            "The cluster has nowhere to store the study's results. Set --storage to a shared "
            "folder or an S3 URI, or set MLFLOW_TRACKING_URI to an MLflow server."
        )
    return None


def _server(plan: Plan, storage: str | None) -> tuple[str | None, str | None]:
    """Its address from here, and the link. With storage, the study can do without it."""
    uri, problem = first_answering(plan.spec.tracking_uri, own_server())
    if not problem:
        return uri, uri and experiment_link(uri, plan.manifest.id)
    message = without_credentials(f"Cannot use MLflow at {uri}: {problem}.")
    if not storage:
        raise SkewtuneError(message)
    logger.warning(f"{message} The study goes ahead, and the cluster will try that server.")
    return uri, None


def _payload(plan: Plan, location: StudyLocation, tracking_uri: str | None) -> bytes:
    named = without_credentials(plan.spec.tracking_uri or "") or None
    settings = JobSettings(
        spec=plan.spec.model_copy(update={"tracking_uri": named}),
        manifest=plan.manifest,
        storage=location.storage,
        tracking_uri=location.tracking_uri,
        credentials=credentials(tracking_uri) if tracking_uri else {},
    )
    target = location.storage or tracking_uri or ""
    failure = f"Cannot write the data to {name_of(target)}"
    with open_storage(target, location.id) as storage, failing_as(failure):
        return pack(settings, plan, storage)


def _submission(job: StudyJob, already_running: bool) -> Submission:
    remember(location := job.location)
    return Submission(
        id=location.id, state=job.state, link=location.link, already_running=already_running
    )


def _await_start(client: JobClient, job: StudyJob) -> tuple[StudyJob, bool]:
    """The job as it is by then, and whether it has written to storage."""
    deadline = monotonic() + START_SECONDS
    while monotonic() < deadline:
        sleep(POLL_SECONDS / 2)
        job = client.get(job.submission_id)
        if f"\n{entry.STARTED}" in client.log(job):
            return job, True
        if not job.active:
            refused = job.driver_exit_code == entry.EXIT_CODES["refused"]
            cause = job.error or "The job was stopped before it began."
            raise InputError(*cause.splitlines()) if refused else SkewtuneError(cause)
    return job, False
