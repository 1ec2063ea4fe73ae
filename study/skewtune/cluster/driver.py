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
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_state_path
from ray._raylet import GcsClient  # type: ignore[attr-defined]

from skewtune.cluster.entry import EXIT_CODES, FAILED, STARTED
from skewtune.cluster.keeper import Keeper, restore
from skewtune.cluster.order import Order, PackedOrder
from skewtune.cluster.storage import cause_of, open_storage
from skewtune.credentials import without_credentials
from skewtune.engine.process import EngineProcess
from skewtune.errors import InputError, SkewtuneError
from skewtune.planning.plan import Plan
from skewtune.planning.resuming import continued
from skewtune.results.model import Results
from skewtune.running.display import Display
from skewtune.running.study import run_study
from skewtune.store.directory import StudyDirectory
from skewtune.store.watcher import Watcher
from skewtune.tracking import Mirror, experiment_link
from skewtune.tracking.addresses import is_server
from skewtune.tracking.artifacts import CREDENTIALS
from skewtune.tracking.settings import mlflow_settings

GCS_SECONDS = 60
LOG_TAIL_LINES = 40

logger = logging.getLogger("skewtune")


def drive(order_uri: str) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logger.addHandler(logging.StreamHandler())
    logger.propagate = False
    try:
        with mlflow_settings():
            results = _run(PackedOrder(_take(order_uri)), started=time.monotonic())
    except KeyboardInterrupt:
        logger.warning("Stopped. Submit the study again to go on with it.")
        return EXIT_CODES["stopped"]
    except (SkewtuneError, OSError) as error:
        _complain(str(error))
        return EXIT_CODES["refused" if isinstance(error, InputError) else "failed"]
    for dataset in results.datasets:
        logger.warning(f"{dataset.name}: {dataset.verdict}")
        for method in dataset.methods:
            if method.error:
                _complain(f"{dataset.name}, {method.name}: {method.error}")
    _complain(results.error or "")
    return EXIT_CODES[results.state]


def cluster_tracking_uri(order: Order, own: str) -> str | None:
    """The study's key, else the head's own variable, else the submitting machine's."""
    named = order.spec.tracking_uri
    if named and not _is_loopback(named):
        return named
    return own if is_server(own) else named or order.tracking_uri


def _run(packed: PackedOrder, started: float) -> Results:
    order = packed.order
    tracking_uri = cluster_tracking_uri(order, os.environ.get("MLFLOW_TRACKING_URI", ""))
    if order.credentials:
        for name in CREDENTIALS:
            os.environ.pop(name, None)
        os.environ.update(order.credentials)
    location = order.storage or tracking_uri or ""
    where = order.storage or f"MLflow at {without_credentials(location)}"
    if not order.storage:
        experiment_link(location, order.manifest.id)  # Creates it, if this is another server.
    directory = _head_directory(order.manifest.id, where)

    with open_storage(location, order.manifest.id) as storage:
        try:
            stored = restore(storage, directory.path)
            plan = _as_run_here(packed.plan(storage), tracking_uri)
        except OSError as error:
            raise SkewtuneError(f"The cluster cannot read {where}: {cause_of(error)}.") from None
        _check_resumable(plan, directory, where)
        keeper = Keeper(directory, storage, where, stored)
        watchers: list[Watcher] = [keeper, _Herald(where), Display(directory)]
        if tracking_uri:
            remedy = (
                f"skewtune fetch {plan.manifest.id} && skewtune sync studies/{plan.manifest.id}"
            )
            watchers.append(Mirror(directory, tracking_uri, remedy))
        log, address = directory.path / "ray.log", os.environ["RAY_ADDRESS"]
        try:
            results = run_study(
                plan, directory, lambda: EngineProcess(log, address=address), watchers, started
            )
            if results.state == "failed":
                _show_end_of(log)
        except KeyboardInterrupt:
            _complain(keeper.shortfall() or "")
            raise
        finally:
            if keeper.complete:
                shutil.rmtree(directory.path, ignore_errors=True)
    if shortfall := keeper.shortfall():
        raise SkewtuneError(shortfall)
    return results


def _check_resumable(plan: Plan, directory: StudyDirectory, where: str) -> None:
    """`run_study` would refuse too, but in the words of a local run."""
    try:
        continued(plan.manifest, StudyDirectory(directory.path))
    except InputError as error:
        raise InputError(
            f"{where} holds {plan.manifest.id} with other settings:",
            *error.problems[1:-1],
            "Undo the change to go on with it, or give the study another name.",
        ) from None


def _show_end_of(log: Path) -> None:
    """The user cannot read the head's files."""
    if log.exists() and (text := log.read_text(errors="replace").strip()):
        lines = ["The end of Ray's output:", *text.splitlines()[-LOG_TAIL_LINES:]]
        logger.warning(without_credentials("\n  ".join(lines)))


def _take(order_uri: str) -> bytes:
    """It may hold credentials, so it is on no disk, and leaves Ray's memory once it is read."""
    gcs = GcsClient(address=os.environ["RAY_ADDRESS"])
    content: bytes | None = gcs.internal_kv_get(order_uri.encode(), None, GCS_SECONDS)
    if content is None:
        raise SkewtuneError("The job took too long to start, and Ray dropped it. Submit it again.")
    gcs.internal_kv_del(order_uri.encode(), False, None, GCS_SECONDS)
    return content


def _head_directory(study_id: str, where: str) -> StudyDirectory:
    place = hashlib.sha256(where.encode()).hexdigest()[:8]
    return StudyDirectory(user_state_path("skewtune") / "running" / f"{study_id}-{place}")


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


def _complain(message: str) -> None:
    for line in without_credentials(message).splitlines():
        print(f"{FAILED}{line}", file=sys.stderr)


class _Herald(Watcher):
    def __init__(self, where: str) -> None:
        self._where = where

    def started(self) -> None:
        logger.warning(f"{STARTED}{self._where}.")
