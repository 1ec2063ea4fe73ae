"""A job's driver: runs the study in a folder on the head."""

import hashlib
import ipaddress
import logging
import os
import platform
import shutil
import signal
import sys
import time
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_state_path

from skewtune.cluster.backup import Backup
from skewtune.cluster.entry import EXIT_CODES, FAILED
from skewtune.cluster.finding import under_stored_id
from skewtune.cluster.payload import SETTINGS, JobSettings, unpack_plan
from skewtune.cluster.storage import failing_as, name_of, open_storage
from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError, SkewtuneError
from skewtune.engine.messages import TRIAL_LINE
from skewtune.engine.private_api import take_package
from skewtune.engine.process import EngineProcess
from skewtune.planning.plan import Plan
from skewtune.planning.resuming import OtherStudyError, as_stored
from skewtune.results.model import Results
from skewtune.running.display import Display
from skewtune.running.study import run_study
from skewtune.store.directory import StudyDirectory
from skewtune.store.watcher import Watcher
from skewtune.tracking import Mirror, experiment_link
from skewtune.tracking.artifacts import CREDENTIALS
from skewtune.tracking.connection import is_server, mlflow_settings

LOG_TAIL_LINES = 40

logger = logging.getLogger("skewtune")


def main(payload_uri: str) -> int:
    logger.addHandler(logging.StreamHandler())
    logger.propagate = False
    try:
        started, payload = time.monotonic(), take_package(payload_uri)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with mlflow_settings():
            results = _run(payload, started)
    except KeyboardInterrupt:
        logger.warning("Stopped. Submit the study again to resume it.")
        return EXIT_CODES["stopped"]
    except (SkewtuneError, OSError) as error:
        _print_error(str(error))
        return EXIT_CODES["refused" if isinstance(error, InputError) else "failed"]
    for dataset in results.datasets:
        logger.warning(f"{dataset.name}: {dataset.verdict}")
        for method in dataset.methods:
            if method.error:
                _print_error(f"{dataset.name}, {method.name}: {method.error}")
    _print_error(results.error or "")
    return EXIT_CODES[results.state]


def cluster_tracking_uri(settings: JobSettings, own: str) -> str | None:
    """The study's key, else the head's own variable, else the submitting machine's."""
    named = settings.spec.tracking_uri
    if named and not _is_loopback(named):
        return named
    return own if is_server(own) else named or settings.tracking_uri


def _run(payload: dict[str, bytes], started: float) -> Results:
    settings = JobSettings.model_validate_json(payload[SETTINGS])
    tracking_uri = cluster_tracking_uri(settings, os.environ.get("MLFLOW_TRACKING_URI", ""))
    if settings.credentials:
        for name in CREDENTIALS:
            os.environ.pop(name, None)
        os.environ.update(settings.credentials)
    target = settings.storage or tracking_uri or ""
    where = name_of(target)
    with (
        open_storage(target, settings.manifest.id) as sent,
        failing_as(f"The cluster cannot read {where}"),
    ):
        plan = _as_run_here(unpack_plan(settings, payload, sent), tracking_uri)
    plan = under_stored_id(plan, target)  # The submitting machine may not see the storage.
    if (study_id := plan.manifest.id) != settings.manifest.id:
        logger.warning(f"{where} already holds this study, so it resumes as {study_id}.")
    if not settings.storage:
        experiment_link(target, study_id)  # Creates it, if this is another server.
    folder = f"{study_id}-{hashlib.sha256(where.encode()).hexdigest()[:8]}"
    directory = StudyDirectory(user_state_path("skewtune") / "running" / folder)
    log = directory.path / "ray.log"

    with open_storage(target, study_id) as storage:
        backup = Backup(directory.path, storage, where)
        with failing_as(f"The cluster cannot read {where}"):
            backup.restore()
        plan = _resumed(plan, directory, where)
        watchers: list[Watcher] = [backup, Display(directory)]
        if tracking_uri:
            remedy = f"skewtune fetch {study_id} && skewtune sync studies/{study_id}"
            watchers.append(Mirror(directory, tracking_uri, remedy))
        start_engine = partial(EngineProcess, log, address=os.environ["RAY_ADDRESS"])
        try:
            results = run_study(plan, directory, start_engine, watchers, started)
            if results.state == "failed":
                _show_end_of(log)
        except KeyboardInterrupt:
            _print_error(backup.shortfall() or "")
            raise
        finally:
            if backup.complete:
                shutil.rmtree(directory.path, ignore_errors=True)
    if shortfall := backup.shortfall():
        raise SkewtuneError(shortfall)
    return results


def _resumed(plan: Plan, directory: StudyDirectory, where: str) -> Plan:
    """`run_study` would refuse too, but in the words of a local run."""
    try:
        return as_stored(plan, StudyDirectory(directory.path))
    except OtherStudyError as error:
        raise InputError(
            f"{where} holds {plan.manifest.id} with other settings:",
            *error.changes,
            "Undo the change to go on with it, or give the study another name.",
        ) from None


def _show_end_of(log: Path) -> None:
    """The user cannot read the head's files."""
    text = log.read_text(errors="replace") if log.exists() else ""
    if lines := [line for line in text.strip().splitlines() if TRIAL_LINE not in line]:
        shown = "\n  ".join(["The end of Ray's output:", *lines[-LOG_TAIL_LINES:]])
        logger.warning(without_credentials(shown))


def _as_run_here(plan: Plan, tracking_uri: str | None) -> Plan:
    versions = {
        name: platform.python_version() if name == "python" else version(name)
        for name in plan.manifest.versions
    }
    changes = {
        "versions": versions,
        "tracking_uri": without_credentials(tracking_uri or "") or None,
    }
    return replace(plan, manifest=plan.manifest.model_copy(update=changes))


def _is_loopback(uri: str) -> bool:
    host = urlsplit(uri).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _print_error(message: str) -> None:
    for line in without_credentials(message).splitlines():
        print(f"{FAILED}{line}", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
