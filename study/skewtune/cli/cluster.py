"""The commands for studies on a Ray cluster, and `sync`."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from typer import Option

from skewtune.api.options import StudyKeys
from skewtune.cli.options import Directory, Json, Study, argument, option
from skewtune.cli.output import FAILED, INTERRUPTED, show, tell

if TYPE_CHECKING:
    from skewtune.cluster.jobs import JobClient

MOST_RESTARTS_SHOWN = 10

Address = Annotated[
    str | None,
    option("URL", "The cluster's address, such as http://head:8265. By default, RAY_ADDRESS."),
]
Storage = Annotated[str | None, option("PLACE", "The shared folder or S3 URI that keeps studies.")]
StudyId = Annotated[str, argument("ID", "The study's id, as `submit` printed it.")]


def submit(
    study: Study,
    address: Address = None,
    storage: Storage = None,
    wait: Annotated[bool, Option("--wait", help="Follow the study to its end.")] = False,
    as_json: Json = False,
    **keys: Unpack[StudyKeys],
) -> None:
    """Start a study on a Ray cluster, or resume it.

    Example: skewtune submit study.yaml --address http://head:8265 --wait
    """
    from skewtune.cluster import submitting

    submission = submitting.submit(study, address, storage=storage, **keys)
    if submission.already_running:
        tell("It is running already. To change its trials or methods, stop it first.")
    if not (wait and as_json):
        print(json.dumps(submission.model_dump()), flush=True)
    if not wait:
        tell(f"Follow it with `skewtune status {submission.id}`.")
        return
    _follow(_client(address), submission.id, tell)
    if _show_progress(submission.id, address, None, as_json) != "finished":
        sys.exit(FAILED)


def status(
    study_id: Annotated[
        str | None,
        argument(
            "[ID]", "A study's id or directory. Without it, all submitted studies are listed."
        ),
    ] = None,
    address: Address = None,
    storage: Storage = None,
    as_json: Json = False,
) -> None:
    """Show how far a study has come, and its leaderboard.

    Example: skewtune status --address http://head:8265
    """
    if study_id is not None:
        _show_progress(study_id, address, storage, as_json)
        return
    rows = [
        {"id": name, "state": job.state, "submitted": job.submitted, "link": job.location.link}
        for name, job in _client(address).latest_jobs().items()
    ]
    if rows or as_json:
        lines = (f"{row['submitted']}  {row['state']:8}  {row['id']}" for row in rows)
        show({"studies": rows} if as_json else "\n".join(lines))
    else:
        tell("No study has been submitted to this cluster.")


def logs(
    study_id: StudyId,
    address: Address = None,
    follow: Annotated[
        bool, Option("--follow", "-f", help="Keep printing until the job ends.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Print the log of a study's latest job.

    Example: skewtune logs ID --follow
    """
    client = _client(address)
    if follow:
        _follow(client, study_id, tell if as_json else show)
    if as_json or not follow:
        job = client.latest_job(study_id)
        log = client.log(job).rstrip("\n")
        show({"id": study_id, "state": job.state, "log": log} if as_json else log)


def stop(study_id: StudyId, address: Address = None, as_json: Json = False) -> None:
    """Stop a submitted study. Submitting it again resumes it.

    Example: skewtune stop ID
    """
    client = _client(address)
    state = client.stop(client.latest_job(study_id)).state
    show({"id": study_id, "state": state} if as_json else f"{study_id}: {state}")


def fetch(
    study_id: StudyId,
    out: Annotated[Path | None, option("DIR", "Where to put it. By default, studies/ID.")] = None,
    address: Address = None,
    storage: Storage = None,
    as_json: Json = False,
) -> None:
    """Copy a submitted study's directory to this machine, finished or not.

    Example: skewtune fetch ID --out studies/patients
    """
    from skewtune.cluster.submitted import SubmittedStudy

    found = SubmittedStudy(study_id, address, storage, need_cluster=False)
    directory = found.fetch(out or Path("studies", study_id))
    stored = directory.status()
    if as_json:
        state = (found.job or stored).state
        counts = stored.model_dump(include={"trials_done", "trials_total"})
        show({"id": study_id, "state": state, "directory": str(directory.path), **counts})
    else:
        show(f"Fetched {stored.trials_done} of {stored.trials_total} trials to {directory.path}")


def sync(
    directory: Directory,
    tracking_uri: Annotated[
        str | None,
        option(
            "URI", "The MLflow to update. By default, MLFLOW_TRACKING_URI, or else the study's."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Bring MLflow up to date with a study directory.

    Example: skewtune sync studies/patients --tracking-uri http://mlflow:5000
    """
    from skewtune import tracking
    from skewtune.store.directory import StudyDirectory

    study = StudyDirectory(directory)
    uri = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or study.tracking_uri
    report = tracking.sync(study, uri)
    if report.warning:
        tell(report.warning)
    summary = (
        f"{report.tracking_uri} is up to date. Runs written: {report.configs} of configs, "
        f"{report.methods} of methods. Models: {report.models}. Reports: {report.reports}. "
        f"Runs deleted: {report.deleted}."
    )
    show(report if as_json else summary)


def _client(address: str | None) -> "JobClient":
    from skewtune.cluster.jobs import JobClient

    return JobClient(address)


def _follow(client: "JobClient", study_id: str, write: Callable[[str], None]) -> None:
    try:
        for line in client.follow(client.latest_job(study_id)):
            write(line)
    except KeyboardInterrupt:
        tell(f"The study keeps running. `skewtune stop {study_id}` stops it.")
        sys.exit(INTERRUPTED)


def _show_progress(study_id: str, address: str | None, storage: str | None, as_json: bool) -> str:
    """Returns the study's state."""
    from skewtune.cluster.submitted import progress_of
    from skewtune.report.leaderboard import leaderboard
    from skewtune.spec.duration import spoken

    progress = progress_of(study_id, address, storage)
    if as_json:
        show(progress)
        return progress.state
    line = f"{progress.id}: {progress.state}"
    if progress.results:
        show(leaderboard(progress.results))
        line = f"\n{line}, {progress.trials_done}/{progress.trials_total} trials"
    if progress.seconds_left is not None:
        line += f", about {spoken(progress.seconds_left)} left"
    show(line)
    for each in (*progress.running, *progress.restarts[-MOST_RESTARTS_SHOWN:]):
        show(f"  {each}")
    if progress.link:
        show(f"MLflow: {progress.link}")
    if progress.error:
        tell(progress.error)
    return progress.state
