"""Mirrors a running study to MLflow, on a thread of its own."""

import math
import shlex
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib import import_module
from queue import SimpleQueue
from typing import TYPE_CHECKING

from skewtune.store.directory import StudyDirectory
from skewtune.store.manifest import Search
from skewtune.store.records import RunningRound, Status
from skewtune.store.watcher import Announce, Watcher, quietly
from skewtune.tracking.connection import check_address, failure, mlflow_settings
from skewtune.tracking.content import SyncReport
from skewtune_trainables.round.records import RoundRecord

if TYPE_CHECKING:
    from skewtune.tracking.method_runs import MethodRuns

LIVE_SECONDS = 10.0
"""Between two updates of a round's curves. A shorter round is written just once, at its end."""
FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 15.0
STOP_WRITING_SECONDS = 1.5
"""After Ctrl-C, the time for rounds that wait. What remains of `STOP_SECONDS` is for tidying."""
STOP_SECONDS = 5.0
BEHIND = "MLflow lacks the latest rounds."


class _OutOfTimeError(Exception):
    pass


class Mirror(Watcher):
    """Whatever goes wrong, the study goes on: the mirror connects again and catches up."""

    closing_seconds = 6.0

    def __init__(
        self,
        directory: StudyDirectory,
        tracking_uri: str,
        remedy: str = "",
        write_until: float = math.inf,
    ) -> None:
        """`remedy` is the command that catches up, where the user has no access to `directory`."""
        self._remedy = remedy or f"skewtune sync {shlex.quote(str(directory.path))}"
        check_address(tracking_uri)
        self._directory, self._tracking_uri = directory, tracking_uri
        self._tasks: SimpleQueue[tuple[str, str, Callable[[MethodRuns], None]] | None]
        self._tasks = SimpleQueue()
        """They read their records only in their turn, so a long outage costs next to no memory."""
        self._live: dict[str, RoundRecord] = {}
        self._live_due: dict[str, float] = {}
        """By attempt: the curves that wait to be written, and when the next ones may be."""
        self._running: tuple[RunningRound, ...] = ()
        self._thread = threading.Thread(target=self._run, name="skewtune-mlflow", daemon=True)
        self._settings = ExitStack()
        self._written = SyncReport()
        self._ending, self._has_way = threading.Event(), threading.Event()
        self._has_way.set()
        self._connected = False
        self._final_status = Status()
        self._write_until, self.is_out_of_time = write_until, False
        self._shortfall: str | None = BEHIND

    def started(self) -> None:
        # On this thread, as it may be reading the environment to start Ray.
        self._settings.enter_context(mlflow_settings())
        self._thread.start()

    def round_progressed(self, search: Search, live: RoundRecord) -> None:
        def write(runs: "MethodRuns") -> None:
            if (latest := self._live.pop(attempt, None)) and not runs.ended:
                own = (each for each in self._running if each.names(search, latest.first))
                runs.write_round(search, latest, next((each.progress for each in own), "training"))

        attempt, now = live.attempt, time.monotonic()
        if now >= self._live_due.setdefault(attempt, now + LIVE_SECONDS):
            self._live[attempt], self._live_due[attempt] = live, now + LIVE_SECONDS
            self._tasks.put((search.dataset, search.method, write))

    def round_recorded(self, search: Search, record: RoundRecord) -> None:
        def write(runs: "MethodRuns") -> None:
            if not runs.ended:
                runs.write_round(search, self._directory.round(search, first))

        first = record.first
        self._live.pop(record.attempt, None)
        self._live_due.pop(record.attempt, None)
        self._tasks.put((search.dataset, search.method, write))

    def status_changed(self, status: Status) -> None:
        self._running = status.running

    def method_ended(self, dataset: str, method: str) -> None:
        self._tasks.put((dataset, method, lambda runs: runs.catch_up(self._status())))

    def make_way(self, is_behind: bool) -> None:
        (self._has_way.clear if is_behind else self._has_way.set)()

    def catch_up(self, status: Status, announce: Announce) -> None:
        self._has_way.set()
        self._final_status = status
        self._ending.set()
        self._live.clear()
        self._tasks.put(None)
        # A join that Ctrl-C interrupts can take a live thread for dead.
        while status.state != "stopped" and self._thread.is_alive():
            announce(self._progress_line())
            time.sleep(0.02)

    def ended(self, status: Status) -> str | None:
        if self._thread.ident is None:
            return None
        try:
            if not self._ending.is_set():
                self.catch_up(status, quietly)
        finally:
            self._write_until = min(self._write_until, time.monotonic() + STOP_WRITING_SECONDS)
            self._thread.join(STOP_SECONDS)
        if cause := self._shortfall:
            self._written.warn(
                f"{cause} Nothing is lost: `{self._remedy}` brings MLflow up to date."
            )
        return self._written.warning

    def _progress_line(self) -> str:
        written = f"{self._written.configs:,} runs and {self._written.methods} results written"
        if not self._connected:
            return "MLflow: connecting"
        waiting = self._tasks.qsize() - 1
        return f"MLflow: {written}, " + (
            f"{waiting:,} rounds to go" if waiting > 0 else "the model and the report are next"
        )

    def _run(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        with self._settings:
            while True:
                last_try, before = self._ending.is_set(), self._progress()
                try:
                    self._follow()
                    return
                except Exception as error:
                    self._shortfall = str(failure(self._tracking_uri, error))
                if self._progress() > before:
                    pause = FIRST_PAUSE_SECONDS
                elif last_try or (self._ending.is_set() and not self._connected):
                    return
                self._ending.wait(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _progress(self) -> int:
        return self._written.configs + self._written.methods

    def _follow(self) -> None:
        from skewtune.tracking.study_runs import StudyRuns

        self._connected = False
        runs = StudyRuns(self._directory, self._tracking_uri, self._written)
        self._connected, self._shortfall = True, BEHIND
        runs.experiment.checkpoint = self._checkpoint
        try:
            runs.show()
            runs.catch_up(self._status())
            self._prepare_report()
            while not (self._ending.is_set() and self._tasks.empty()):
                if task := self._tasks.get():
                    self._checkpoint()
                    dataset, method, write = task
                    write(runs.methods[dataset, method])
            runs.finish(self._final_status)
            self._shortfall = None
        except _OutOfTimeError:
            self.is_out_of_time = True
            runs.experiment.checkpoint = lambda: None
            runs.stop()

    def _prepare_report(self) -> None:
        """While the workers train, rather than at the end. A failure shows again there."""
        if not self._ending.is_set() and self._write_until == math.inf:
            with suppress(Exception):
                import_module("skewtune.report.page")

    def _status(self) -> Status:
        return self._final_status if self._ending.is_set() else self._directory.status()

    def _checkpoint(self) -> None:
        self._has_way.wait(FIRST_PAUSE_SECONDS)
        if time.monotonic() > self._write_until:
            raise _OutOfTimeError
