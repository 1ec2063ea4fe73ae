"""Copies a running study's directory to storage, on a thread of its own."""

import logging
import math
import shutil
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from skewtune.cluster.copying import download, is_record, records, study_files
from skewtune.cluster.storage import Folder, Storage, cause_of
from skewtune.errors import SkewtuneError
from skewtune.store.directory import MODEL, SCORES, STATUS, StudyDirectory
from skewtune.store.manifest import Search
from skewtune.store.records import RoundRecord, Status
from skewtune.store.watcher import Watcher

STATUS_SECONDS = 3.0
RETRY_SECONDS = 2.0
PATIENCE_SECONDS = 60.0
"""At the study's end, with storage that takes nothing."""
STOP_PATIENCE_SECONDS = 3.0

logger = logging.getLogger("skewtune")


def restore(storage: Storage, folder: Path) -> set[str]:
    """Fills the head's folder. Returns the names of the files in storage.

    A folder that an earlier job left may hold rounds that storage refused. It stands, unless the
    study has since gone on elsewhere.
    """
    stored, local = set(study_files(storage)), study_files(Folder(folder))
    if not local or records(stored) - records(local):
        scratch = folder.with_name(f"{folder.name}.incoming")
        for outdated in (folder, scratch):
            shutil.rmtree(outdated, ignore_errors=True)
        if stored and download(storage, scratch):
            scratch.rename(folder)
    return stored


class Keeper(Watcher):
    """While storage refuses, the study goes on, and the files wait in their order."""

    def __init__(
        self, directory: StudyDirectory, storage: Storage, where: str, stored: set[str]
    ) -> None:
        self._directory, self._storage, self._where = directory, storage, where
        self._local, self._stored = Folder(directory.path), stored
        self._queue: deque[str] = deque()
        self._wake = threading.Event()
        self._patience = math.inf
        """Finite once the study has ended."""
        self._thread = threading.Thread(target=self._run, name="skewtune-storage", daemon=True)
        self._refusal: str | None = None
        self._last_success = self._status_due = 0.0
        self.complete = False
        """Whether storage holds the whole of the ended study."""

    def started(self) -> None:
        """Waits for the first copy, so that storage which takes nothing is refused at once."""
        names = study_files(self._local)
        new = records(names) - self._stored
        self._queue.extend(
            name
            for name in names
            if name not in self._stored or "/" not in name or _record_of(name) in new
        )
        try:
            self._drain()
        except OSError as error:
            raise SkewtuneError(f"Cannot write to {self._where}: {cause_of(error)}.") from None
        self._thread.start()

    def round_recorded(self, search: Search, record: RoundRecord) -> None:
        paths = self._directory.round_files(search, record.first)
        self._queue.extend(path.relative_to(self._directory.path).as_posix() for path in paths)
        self._wake.set()

    def ended(self, status: Status) -> str | None:
        if self._thread.ident is None:
            return None
        self._last_success = time.monotonic()
        self._patience = STOP_PATIENCE_SECONDS if status.state == "stopped" else PATIENCE_SECONDS
        self._wake.set()
        self._thread.join()
        return None

    def shortfall(self) -> str | None:
        """After the end: what to tell the user if storage lacks something."""
        if self.complete or self._thread.ident is None:
            return None
        return (
            f"Cannot write to {self._where}: {self._refusal or 'the job was stopped'}. "
            f"Nothing is lost: the head keeps the study in {self._directory.path}, and copies it "
            "when you submit again."
        )

    def _run(self) -> None:
        while True:
            self._wake.clear()
            last = self._patience < math.inf
            try:
                self._drain()
                if last or time.monotonic() >= self._status_due:
                    self._copy_status()
            except OSError as error:
                if not self._refusal:
                    logger.warning(f"Cannot write to {self._where}: {cause_of(error)}. Retrying.")
                self._refusal = cause_of(error)
                if time.monotonic() > self._last_success + self._patience:
                    return
                time.sleep(RETRY_SECONDS)
                continue
            if last:
                self.complete = True
                self._drop_beaten()
                return
            self._wake.wait(STATUS_SECONDS)

    def _drain(self) -> None:
        for _ in range(len(self._queue)):
            name = self._queue[0]
            # Only a beaten round's files are ever deleted.
            if is_record(name) or (self._directory.path / name).exists():
                self._write(name, self._local.read(name))
            self._queue.popleft()

    def _copy_status(self) -> None:
        self._status_due = time.monotonic() + STATUS_SECONDS
        status = self._local.read(STATUS)
        self._drain()  # The rounds that it counts go first.
        self._write(STATUS, status)

    def _write(self, name: str, content: bytes) -> None:
        self._storage.write(name, content)
        self._stored.add(name)
        self._last_success = time.monotonic()
        if self._refusal:
            logger.warning(f"Writing to {self._where} works again.")
            self._refusal = None

    def _drop_beaten(self) -> None:
        beaten = self._stored - set(self._local.names())
        with suppress(OSError):  # They only take room.
            for name in sorted(name for name in beaten if name.endswith((SCORES, MODEL))):
                self._storage.delete(name)


def _record_of(name: str) -> str:
    return name.removesuffix(SCORES).removesuffix(MODEL) + ".json"
