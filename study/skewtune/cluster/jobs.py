"""The studies on a cluster. A study has one Ray job for each time that it was submitted."""

import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from pydantic import AliasPath, BaseModel, Field, Json

from skewtune.cluster.connection import Connection, jobs_address
from skewtune.cluster.entry import EXIT_CODES, FAILED
from skewtune.common.errors import InputError, SkewtuneError, spelling_hint
from skewtune.store.files import FORMAT_VERSION
from skewtune.store.records import State

METADATA_KEY = "skewtune"
POLL_SECONDS = 1.0
LOG_BYTES_PER_SECOND = 500_000
"""Ray sends the whole log each time, so a long one is asked for less often."""
STOP_SECONDS = 60
"""After which Ray kills a job that was asked to stop."""


class StudyLocation(BaseModel, frozen=True):
    """Where a submitted study is kept. The cluster and the submitting machine both remember it."""

    format_version: int = FORMAT_VERSION
    id: str
    storage: str | None = None
    tracking_uri: str | None = None
    """As the submitting machine knows the server, with no credentials."""
    link: str | None = None


class StudyJob(BaseModel, frozen=True):
    """As Ray describes it."""

    submission_id: str
    location: Json[StudyLocation] = Field(validation_alias=AliasPath("metadata", METADATA_KEY))
    status: str
    message: str | None = None
    start_time: int | None = None
    driver_exit_code: int | None = None

    @property
    def number(self) -> int:
        return int(self.submission_id.rpartition("-")[2])

    @property
    def submitted(self) -> str:
        when = datetime.fromtimestamp((self.start_time or 0) / 1000, UTC)
        return when.astimezone().isoformat(timespec="seconds")

    @property
    def state(self) -> State:
        states: dict[str, State] = {"PENDING": "queued", "RUNNING": "running"}
        states |= {"SUCCEEDED": "finished", "STOPPED": "stopped"}
        stopped = self.driver_exit_code == EXIT_CODES["stopped"]
        return states.get(self.status, "stopped" if stopped else "failed")

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def error(self) -> str | None:
        """Ray's message ends with the last lines of the log."""
        if self.status != "FAILED":
            return None
        lines = (self.message or "").strip().splitlines()
        own = [line.removeprefix(FAILED) for line in lines if line.startswith(FAILED)]
        if own or self.state == "stopped":
            return "\n".join(own) or None
        return f"The job failed. `skewtune logs {self.location.id}` shows more."


class JobClient:
    def __init__(self, address: str | None) -> None:
        self._ray = Connection(jobs_address(address))

    def latest_jobs(self) -> dict[str, StudyJob]:
        """By study id, the newest last."""
        listed = self._ray.ask("GET", "/api/jobs/").json()
        own = [job for job in listed if METADATA_KEY in (job.get("metadata") or {})]
        found = [StudyJob.model_validate(job) for job in own if job.get("submission_id")]
        latest = {job.location.id: job for job in sorted(found, key=lambda job: job.number)}
        return dict(sorted(latest.items(), key=lambda item: item[1].start_time or 0))

    def latest_job(self, study_id: str) -> StudyJob:
        known = self.latest_jobs()
        if study_id not in known:
            hint = spelling_hint(study_id, known) if known else "No study was submitted to it."
            raise InputError(f"Ray at {self._ray.address} has no study '{study_id}'. {hint}")
        return known[study_id]

    def upload(self, name: str, content: bytes) -> str:
        """Returns its URI. Ray holds it in memory for ten minutes, or while a job uses it."""
        path = f"/api/packages/gcs/_ray_pkg_{name}.zip"
        # Asking is also what starts those ten minutes.
        if not self._ray.send("GET", path).ok:
            self._ray.ask("PUT", path, data=content)
        return f"gcs://_ray_pkg_{name}.zip"

    def start(
        self, location: StudyLocation, number: int, command: str, runtime_env: Mapping[str, Any]
    ) -> StudyJob | None:
        """None if someone else has just started the study's job of that number."""
        name = f"skewtune-{location.id}-{number}"
        metadata = {METADATA_KEY: location.model_dump_json()}
        job = {"submission_id": name, "entrypoint": command, "runtime_env": runtime_env}
        answer = self._ray.send("POST", "/api/jobs/", json={**job, "metadata": metadata})
        if not answer.ok and "already exists" in answer.text:
            return None
        self._ray.checked(answer)
        return self.get(name)

    def get(self, name: str) -> StudyJob:
        return StudyJob.model_validate(self._ray.ask("GET", _path(name)).json())

    def log(self, job: StudyJob) -> str:
        return str(self._ray.ask("GET", f"{_path(job.submission_id)}/logs").json()["logs"])

    def follow(self, job: StudyJob) -> Iterator[str]:
        """The log's whole lines as they come, until the job has ended."""
        shown = 0
        while True:
            active, log = self.get(job.submission_id).active, self.log(job)
            end = log.rfind("\n") + 1 if active else len(log)
            yield from log[shown:end].splitlines()
            shown = max(shown, end)
            if not active:
                return
            time.sleep(POLL_SECONDS + len(log) / LOG_BYTES_PER_SECOND)

    def stop(self, job: StudyJob) -> StudyJob:
        """Returns once the job has ended."""
        deadline = time.monotonic() + 2 * STOP_SECONDS
        while job.active:
            if time.monotonic() > deadline:
                raise SkewtuneError(f"Ray has not stopped {job.location.id} yet. Run `stop` again.")
            # Again and again, since Ray drops the request while a job is still being set up.
            self._ray.ask("POST", f"{_path(job.submission_id)}/stop")
            time.sleep(POLL_SECONDS)
            job = self.get(job.submission_id)
        return job


def _path(name: str) -> str:
    return f"/api/jobs/{quote(name, safe='')}"
