"""The studies on a cluster. A study has one job for each time that it was submitted."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from skewtune.cluster.entry import EXIT_CODES, FAILED
from skewtune.cluster.jobs import Jobs, RayJob, jobs_address
from skewtune.cluster.places import Place
from skewtune.errors import InputError, SkewtuneError, spelling_hint
from skewtune.store.records import State

METADATA_KEY = "skewtune"
POLL_SECONDS = 1.0
LOG_BYTES_PER_SECOND = 500_000
"""Ray sends the whole log each time, so a long one is asked for less often."""
STOP_SECONDS = 60
"""After which Ray kills a job that was asked to stop."""


@dataclass(frozen=True)
class StudyJob:
    place: Place
    name: str
    job: RayJob

    @property
    def number(self) -> int:
        return int(self.name.rpartition("-")[2])

    @property
    def submitted(self) -> str:
        when = datetime.fromtimestamp((self.job.start_time or 0) / 1000, UTC)
        return when.astimezone().isoformat(timespec="seconds")

    @property
    def state(self) -> State:
        states: dict[str, State] = {"PENDING": "queued", "RUNNING": "running"}
        states |= {"SUCCEEDED": "finished", "STOPPED": "stopped"}
        stopped = self.job.driver_exit_code == EXIT_CODES["stopped"]
        return states.get(self.job.status, "stopped" if stopped else "failed")

    @property
    def error(self) -> str | None:
        """Ray's message ends with the last lines of the log."""
        if self.job.status != "FAILED":
            return None
        lines = (self.job.message or "").strip().splitlines()
        own = [line.removeprefix(FAILED) for line in lines if line.startswith(FAILED)]
        if own or self.state == "stopped":
            return "\n".join(own) or None
        return f"The job failed. `skewtune logs {self.place.id}` shows more."


def connect(address: str | None) -> Jobs:
    return Jobs(jobs_address(address))


def job_name(study_id: str, number: int) -> str:
    return f"skewtune-{study_id}-{number}"


def latest_jobs(jobs: Jobs) -> dict[str, StudyJob]:
    """By study id, the newest last."""
    found = [
        StudyJob(Place.model_validate_json(job.metadata[METADATA_KEY]), job.submission_id, job)
        for job in jobs.all()
        if job.submission_id and job.metadata and METADATA_KEY in job.metadata
    ]
    latest = {study.place.id: study for study in sorted(found, key=lambda study: study.number)}
    return dict(sorted(latest.items(), key=lambda item: item[1].job.start_time or 0))


def latest_job(jobs: Jobs, study_id: str) -> StudyJob:
    known = latest_jobs(jobs)
    if study_id not in known:
        hint = spelling_hint(study_id, known) if known else "It has run none."
        raise InputError(f"The cluster at {jobs.address} has no study '{study_id}'. {hint}")
    return known[study_id]


def refreshed(jobs: Jobs, study: StudyJob) -> StudyJob:
    return StudyJob(study.place, study.name, jobs.get(study.name))


def follow(jobs: Jobs, study: StudyJob) -> Iterator[str]:
    """The log's whole lines as they come, until the job has ended."""
    shown = 0
    while True:
        active, log = jobs.get(study.name).active, jobs.log(study.name)
        end = log.rfind("\n") + 1 if active else len(log)
        yield from log[shown:end].splitlines()
        shown = max(shown, end)
        if not active:
            return
        time.sleep(POLL_SECONDS + len(log) / LOG_BYTES_PER_SECOND)


def stop(jobs: Jobs, study: StudyJob) -> StudyJob:
    """Returns once the job has ended."""
    deadline = time.monotonic() + 2 * STOP_SECONDS
    while study.job.active:
        if time.monotonic() > deadline:
            raise SkewtuneError(f"Ray has not stopped {study.place.id} yet. Ask again.")
        jobs.stop(study.name)  # Ray drops the wish while a job is still being set up.
        time.sleep(POLL_SECONDS)
        study = refreshed(jobs, study)
    return study
