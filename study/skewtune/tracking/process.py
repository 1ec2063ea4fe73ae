"""The mirror of a study with a time limit, in a process that can be ended."""

import gc
import os
import pickle
import shlex
import subprocess
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from skewtune.store.directory import StudyDirectory
from skewtune.store.manifest import Search
from skewtune.store.records import Status
from skewtune.store.watcher import Announce, Watcher, quietly
from skewtune.tracking.connection import check_address
from skewtune.tracking.mirror import STOP_SECONDS, Mirror
from skewtune_trainables.round.records import RoundRecord

SCORES_SECONDS, ALL_SECONDS = 0.5, 4.0
"""Beyond the study's own closing: for the test scores, and for the model and the report too."""
TIDYING_SECONDS = 0.4
"""Before the deadline it stops writing, so as to leave no run RUNNING."""
ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
"""The usual 700 would walk MLflow's modules again and again."""
UNFINISHED = "The time limit ran out before everything was written to MLflow."

Call = tuple[str, tuple[Any, ...]]


class MirrorProcess(Watcher):
    """It writes what fits before the `deadline`, a monotonic time: runs and scores come first.

    In a race for one model, time is kept for those alone.
    """

    def __init__(
        self, directory: StudyDirectory, tracking_uri: str | None, deadline: float, races: bool
    ) -> None:
        self._is_named, self._uri = bool(tracking_uri), tracking_uri or directory.own_tracking_uri
        check_address(self._uri)
        self._directory, self._deadline = directory, deadline
        self.closing_seconds = SCORES_SECONDS if races else ALL_SECONDS
        self._calls: SimpleQueue[Call | None] = SimpleQueue()
        self._process: subprocess.Popen[bytes] | None = None

    def round_progressed(self, search: Search, live: RoundRecord) -> None:
        self._tell("round_progressed", search, live)

    def round_recorded(self, search: Search, record: RoundRecord) -> None:
        self._tell("round_recorded", search, record)

    def method_ended(self, dataset: str, method: str) -> None:
        self._tell("method_ended", dataset, method)

    def status_changed(self, status: Status) -> None:
        self._tell("status_changed", status)

    def concluded(self, status: Status) -> None:
        self._tell("concluded", status)

    def catch_up(self, status: Status, announce: Announce) -> None:
        announce("MLflow: writing what the time allows")
        self._wait(self._seconds_left)

    def ended(self, status: Status) -> str | None:
        if not (process := self._process):
            return None
        try:
            if status.state == "stopped":
                self._wait(min(STOP_SECONDS, self._seconds_left))
        finally:
            process.kill()
            self._calls.put(None)
            process.wait()
        assert process.stdout
        with process.stdout:
            warning = process.stdout.read().decode()
        if process.returncode == 0:
            return warning or None
        remedy = f"`skewtune sync {shlex.quote(str(self._directory.path))}`"
        lacking = f"{UNFINISHED} Nothing is lost: {remedy} brings MLflow up to date."
        return lacking if self._is_named else None  # `ui` brings its own database up to date.

    @property
    def _seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def started(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,  # Ctrl-C is for the study to pass on.
        )
        self._tell("open", self._directory.path, self._uri, self._deadline - TIDYING_SECONDS)
        threading.Thread(target=self._speak, args=[self._process.stdin], daemon=True).start()

    def _tell(self, name: str, *arguments: Any) -> None:
        if self._process and self._process.poll() is None:
            self._calls.put((name, arguments))

    def _speak(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while call := self._calls.get():
                pickle.dump(call, pipe)
                pipe.flush()

    def _wait(self, seconds: float) -> None:
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)


def serve() -> None:
    """The far end. It prints its warning, and fails if the time was too short for all."""
    answer, sys.stdout = sys.stdout.buffer, sys.stderr
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    _, (path, tracking_uri, write_until) = pickle.load(sys.stdin.buffer)
    mirror = Mirror(StudyDirectory(path), tracking_uri, write_until=write_until)
    name = "started"
    arguments: tuple[Any, ...] = ()
    while name != "concluded":
        getattr(mirror, name)(*arguments)
        name, arguments = pickle.load(sys.stdin.buffer)
    [status] = arguments
    threading.Thread(target=_end_with_the_study, daemon=True).start()
    mirror.catch_up(status, quietly)
    answer.write((mirror.ended(status) or "").encode())
    answer.flush()
    os._exit(mirror.is_out_of_time)


def _end_with_the_study() -> None:
    sys.stdin.buffer.read()
    os._exit(1)


if __name__ == "__main__":
    try:
        serve()
    finally:
        os._exit(1)
