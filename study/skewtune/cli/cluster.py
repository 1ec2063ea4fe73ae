"""The commands for studies on a Ray cluster, and `sync`."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skewtune.cli import options
from skewtune.cli.output import FAILED, INTERRUPTED, show, show_json, tell

if TYPE_CHECKING:
    from skewtune.cluster.submitted import Progress

Address = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Such as http://head:8265. By default, RAY_ADDRESS."),
]
Storage = Annotated[
    str | None,
    typer.Option(metavar="PLACE", help="The shared folder or S3 URI that keeps studies."),
]
StudyId = Annotated[str, typer.Argument(metavar="ID", help="As `submit` printed it.")]


@options.takes_overrides
def submit(
    study: options.Study,
    address: Address = None,
    storage: Storage = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the study to its end.")] = False,
    as_json: options.Json = False,
    **overrides: Any,
) -> None:
    """Start a study on a Ray cluster, or go on with it."""
    from skewtune.cluster import submitting
    from skewtune.cluster.submitted import SubmittedStudy

    submission = submitting.submit(study, address, storage=storage, **overrides)
    if submission.already_running:
        tell("It is running already. To change its trials or methods, stop it first.")
    if not (wait and as_json):
        print(json.dumps(submission.model_dump()), flush=True)
    if not wait:
        tell(f"Follow it with `skewtune status {submission.id}`.")
        return
    _follow(submission.id, address, to_stderr=True)
    progress = SubmittedStudy(submission.id, address).progress()
    _show_progress(progress, as_json)
    if progress.state != "finished":
        raise typer.Exit(FAILED)


def status(
    study_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Without it, all studies are listed.")
    ] = None,
    address: Address = None,
    storage: Storage = None,
    as_json: options.Json = False,
) -> None:
    """Show how far a submitted study has come, and its leaderboard."""
    if study_id is None:
        _list_studies(address, as_json)
        return
    from skewtune.cluster.submitted import SubmittedStudy

    _show_progress(SubmittedStudy(study_id, address, storage).progress(), as_json)


def logs(
    study_id: StudyId,
    address: Address = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Until the job ends.")] = False,
    as_json: options.Json = False,
) -> None:
    """Print the log of a study's latest job."""
    from skewtune.cluster.jobs import JobClient

    if follow:
        _follow(study_id, address, to_stderr=as_json)
    if as_json or not follow:
        client = JobClient(address)
        job = client.latest_job(study_id)
        log = client.log(job).rstrip("\n")
        show_json({"id": study_id, "state": job.state, "log": log}) if as_json else show(log)


def stop(study_id: StudyId, address: Address = None, as_json: options.Json = False) -> None:
    """Stop a submitted study. Submitting it again goes on from there."""
    from skewtune.cluster.jobs import JobClient

    client = JobClient(address)
    state = client.stop(client.latest_job(study_id)).state
    show_json({"id": study_id, "state": state}) if as_json else show(f"{study_id}: {state}")


def fetch(
    study_id: StudyId,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, studies/ID.")] = None,
    address: Address = None,
    storage: Storage = None,
    as_json: options.Json = False,
) -> None:
    """Bring back a submitted study's directory, finished or not."""
    from skewtune.cluster.submitted import SubmittedStudy

    found = SubmittedStudy(study_id, address, storage, need_cluster=False)
    directory = found.fetch(out or Path("studies", study_id))
    stored = directory.status()
    state = found.job.state if found.job else stored.state
    if as_json:
        counts = stored.model_dump(include={"trials_done", "trials_total"})
        show_json({"id": study_id, "state": state, "directory": str(directory.path), **counts})
    else:
        show(f"Fetched {stored.trials_done} of {stored.trials_total} trials to {directory.path}")


def sync(
    directory: options.Directory,
    tracking_uri: Annotated[
        str | None,
        typer.Option(metavar="URI", help="By default, MLFLOW_TRACKING_URI, else the study's."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Bring MLflow up to date with a study directory."""
    from skewtune import tracking
    from skewtune.store.directory import StudyDirectory

    study = StudyDirectory(directory)
    uri = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or study.tracking_uri
    report = tracking.sync(study, uri)
    if report.warning:
        tell(report.warning)
    if as_json:
        show_json(report)
        return
    show(
        f"{report.tracking_uri} is up to date. Runs written: {report.configs} of configs, "
        f"{report.methods} of methods. Models: {report.models}. Reports: {report.reports}. "
        f"Runs deleted: {report.deleted}."
    )


def _follow(study_id: str, address: str | None, to_stderr: bool) -> None:
    from skewtune.cluster.jobs import JobClient

    client = JobClient(address)
    try:
        for line in client.follow(client.latest_job(study_id)):
            tell(line) if to_stderr else show(line)
    except KeyboardInterrupt:
        tell(f"The study goes on. `skewtune stop {study_id}` stops it.")
        raise typer.Exit(INTERRUPTED) from None


def _show_progress(progress: "Progress", as_json: bool) -> None:
    from skewtune.report.leaderboard import leaderboard
    from skewtune.spec.duration import spoken

    if as_json:
        show_json(progress)
        return
    line = f"{progress.id}: {progress.state}"
    if progress.results:
        show(leaderboard(progress.results))
        line = f"\n{line}, {progress.trials_done}/{progress.trials_total} trials"
    if progress.seconds_left is not None:
        line += f", about {spoken(progress.seconds_left)} left"
    show(line)
    if progress.link:
        show(f"MLflow: {progress.link}")
    if progress.error:
        tell(progress.error)


def _list_studies(address: str | None, as_json: bool) -> None:
    from skewtune.cluster.jobs import JobClient

    rows = [
        {"id": name, "state": job.state, "submitted": job.submitted, "link": job.location.link}
        for name, job in JobClient(address).latest_jobs().items()
    ]
    if as_json:
        show_json({"studies": rows})
        return
    for row in rows:
        show(f"{row['submitted']}  {row['state']:8}  {row['id']}")
    if not rows:
        tell("No study has been submitted to this cluster.")
