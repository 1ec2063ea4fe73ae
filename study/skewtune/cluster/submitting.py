"""Checks a study here, and starts it on a cluster."""

import hashlib
import logging
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from skewtune.cluster import entry, studies
from skewtune.cluster.code import code_archive
from skewtune.cluster.jobs import Jobs, jobs_address
from skewtune.cluster.order import Order, pack
from skewtune.cluster.places import Place, first_answering, own_server, remember
from skewtune.cluster.storage import cause_of, checked_storage, open_storage
from skewtune.credentials import without_credentials
from skewtune.engine.worker_variables import WORKER_VARIABLES
from skewtune.errors import InputError, SkewtuneError
from skewtune.planning.plan import Plan, plan_study
from skewtune.planning.source import StudySource, read_study
from skewtune.spec.study import StudySpec
from skewtune.store.records import State
from skewtune.tracking import check_tracking_uri, experiment_link
from skewtune.tracking.addresses import is_server
from skewtune.tracking.artifacts import credentials

START_SECONDS = 45
"""How long to watch a new job, so that what it refuses is said here."""

_JOB_VARIABLES = {
    "RAY_JOB_STOP_WAIT_TIME_S": str(studies.STOP_SECONDS),
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    **WORKER_VARIABLES,
    # The public `worker_process_setup_hook` does not reach the process that starts a job.
    "__RAY_WORKER_PROCESS_SETUP_HOOK_ENV_VAR": f"{entry.__name__}.{entry.name_python.__name__}",
}

logger = logging.getLogger("skewtune")


class Submission(BaseModel, frozen=True):
    id: str
    state: State
    link: str | None
    """The study's runs in MLflow."""
    already_running: bool = False
    """If so, nothing was sent, and the study goes on as it was submitted before."""


def submit(
    study: StudySource,
    address: str | None = None,
    *,
    target: str | int | None = None,
    methods: Sequence[str] | None = None,
    trials: int | None = None,
    seed: int | None = None,
    time_limit: float | str | None = None,
    storage: str | None = None,
) -> Submission:
    """Starts or resumes a study on the Ray cluster at `address`, by default RAY_ADDRESS.

    `study` is what `run` takes. It returns once the job has begun.
    """
    overrides: dict[str, Any] = {"trials": trials, "seed": seed, "time_limit": time_limit}
    overrides["storage"] = storage and checked_storage(storage, Path.cwd())
    spec = read_study(study, target, methods=methods, **overrides)
    url, storage = jobs_address(address), _storage(spec)
    plan = plan_study(spec)
    jobs = Jobs(url)
    earlier = studies.latest_jobs(jobs).get(plan.manifest.id)
    if earlier and earlier.job.active:
        return _joined(earlier)

    tracking_uri, link = _server(plan, storage)
    address_only = without_credentials(tracking_uri or "") or None
    place = Place(id=plan.manifest.id, storage=storage, tracking_uri=address_only, link=link)
    name = studies.job_name(place.id, earlier.number + 1 if earlier else 1)
    code, order = code_archive(plan), _packed_order(plan, place, tracking_uri)
    runtime_env = {
        "working_dir": jobs.upload(hashlib.sha256(code).hexdigest()[:16], code),
        "env_vars": _JOB_VARIABLES,
    }
    order_uri = jobs.upload(secrets.token_hex(16), order)
    command = f'exec "${{{entry.PYTHON_VARIABLE}:-python}}" -m {entry.__name__} {order_uri}'
    if not jobs.start(name, command, runtime_env, {studies.METADATA_KEY: place.model_dump_json()}):
        return _joined(studies.latest_job(jobs, place.id))
    state, begun = _await_start(jobs, studies.StudyJob(place, name, jobs.get(name)))
    remember(place)
    if begun and storage and "://" not in storage and not Path(storage, place.id).exists():
        logger.warning(
            f"This machine does not see what the cluster writes to {storage}. If that is the "
            "head's own disk, the study is lost with it. `status` and `fetch` need the folder."
        )
    return Submission(id=place.id, state=state, link=link)


def _storage(spec: StudySpec) -> str | None:
    if spec.tracking_uri:
        check_tracking_uri(spec.tracking_uri)
        if not is_server(spec.tracking_uri):
            raise InputError("tracking_uri: a cluster needs an MLflow server (http://host:5000).")
    if spec.storage:
        return checked_storage(spec.storage, spec.folder or Path.cwd())
    if not (spec.tracking_uri or own_server()):
        raise InputError(
            "The study has no place that outlives its job. Set `storage` to a shared folder or "
            "an S3 URI, or MLFLOW_TRACKING_URI to an MLflow server."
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
    logger.warning(f"{message} The cluster tries it all the same.")
    return uri, None


def _packed_order(plan: Plan, place: Place, tracking_uri: str | None) -> bytes:
    named = without_credentials(plan.spec.tracking_uri or "") or None
    order = Order(
        spec=plan.spec.model_copy(update={"tracking_uri": named}),
        manifest=plan.manifest,
        storage=place.storage,
        tracking_uri=place.tracking_uri,
        credentials=credentials(tracking_uri) if tracking_uri else {},
    )
    with open_storage(place.storage or tracking_uri or "", place.id) as storage:
        try:
            return pack(order, plan, storage)
        except OSError as error:
            where = place.storage or f"MLflow at {place.tracking_uri}"
            raise SkewtuneError(f"Cannot write the data to {where}: {cause_of(error)}.") from None


def _joined(running: studies.StudyJob) -> Submission:
    place = running.place
    remember(place)
    return Submission(id=place.id, state=running.state, link=place.link, already_running=True)


def _await_start(jobs: Jobs, study: studies.StudyJob) -> tuple[State, bool]:
    """Its state, and whether it has written to storage."""
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        time.sleep(studies.POLL_SECONDS / 2)
        study = studies.refreshed(jobs, study)
        if f"\n{entry.STARTED}" in jobs.log(study.name):
            return study.state, True
        if not study.job.active:
            refused = study.job.driver_exit_code == entry.EXIT_CODES["refused"]
            cause = study.error or "The job was stopped before it began."
            raise InputError(*cause.splitlines()) if refused else SkewtuneError(cause)
    return study.state, False
