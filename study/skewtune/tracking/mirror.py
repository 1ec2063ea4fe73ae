"""Mirrors a running study to MLflow, on a thread of its own."""

import shlex
import threading
import time
from collections import Counter
from contextlib import ExitStack
from typing import TYPE_CHECKING

from skewtune.store.directory import StudyDirectory
from skewtune.store.manifest import Search
from skewtune.store.records import LiveRound, RoundRecord, Status
from skewtune.store.watcher import Watcher
from skewtune.tracking.addresses import check_tracking_uri, failure
from skewtune.tracking.backlog import Backlog, Ended, Progressed, Recorded, Work
from skewtune.tracking.settings import mlflow_settings

if TYPE_CHECKING:
    from skewtune.tracking.study_runs import StudyRuns

FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 15.0
STOP_WRITING_SECONDS = 1.5
"""After Ctrl-C, the time for rounds that wait. What remains of `STOP_SECONDS` is for tidying."""
STOP_SECONDS = 5.0


class _OutOfTimeError(Exception):
    pass


class Mirror(Watcher):
    """Whatever goes wrong, the study goes on: the mirror connects again and catches up."""

    def __init__(self, directory: StudyDirectory, tracking_uri: str, remedy: str = "") -> None:
        """`remedy` is the command that catches up, where the user has no access to `directory`."""
        self._remedy = remedy or f"skewtune sync {shlex.quote(str(directory.path))}"
        check_tracking_uri(tracking_uri)
        self._directory, self._tracking_uri = directory, tracking_uri
        self._backlog = Backlog()
        self._thread = threading.Thread(target=self._run, name="skewtune-mlflow", daemon=True)
        self._settings = ExitStack()
        self._written: Counter[str] = Counter()
        self._ending = threading.Event()
        self._connected = False
        self._final_status = Status()
        self._write_until = float("inf")
        self._warning: str | None = self._behind("MLflow lacks the latest rounds.")

    def started(self) -> None:
        # On this thread, as it may be reading the environment to start Ray.
        self._settings.enter_context(mlflow_settings())
        self._thread.start()

    def round_progressed(self, search: Search, live: LiveRound) -> None:
        self._backlog.put(Progressed(search, live))

    def round_recorded(self, search: Search, record: RoundRecord) -> None:
        self._backlog.put(Recorded(search, record.first))

    def method_ended(self, dataset: str, method: str) -> None:
        self._backlog.put(Ended(dataset, method))

    def ended(self, status: Status) -> str | None:
        if self._thread.ident is None:
            return None
        self._final_status = status
        self._ending.set()
        self._backlog.close()
        try:
            # A join that Ctrl-C interrupts can take a live thread for dead.
            while status.state != "stopped" and self._thread.is_alive():
                time.sleep(0.02)
        finally:
            self._write_until = time.monotonic() + STOP_WRITING_SECONDS
            self._thread.join(STOP_SECONDS)
        return self._warning

    def _run(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        with self._settings:
            while True:
                last_try, before = self._ending.is_set(), self._progress()
                try:
                    self._follow()
                    return
                except Exception as error:
                    self._warning = self._behind(str(failure(self._tracking_uri, error)))
                if self._progress() > before:
                    pause = FIRST_PAUSE_SECONDS
                elif last_try or (self._ending.is_set() and not self._connected):
                    return
                self._ending.wait(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _progress(self) -> int:
        return self._written["configs"] + self._written["methods"]

    def _follow(self) -> None:
        from skewtune.tracking.study_runs import StudyRuns, open_experiment

        self._connected = False
        with open_experiment(self._directory, self._tracking_uri) as experiment:
            self._connected = True
            runs = StudyRuns(experiment, self._directory, self._written)
            self._warning = self._behind("MLflow lacks the latest rounds.")
            experiment.checkpoint = self._checkpoint
            try:
                for family in runs.families.values():
                    self._checkpoint()
                    family.catch_up(self._status())
                while batch := self._backlog.take():
                    for work in batch:
                        self._checkpoint()
                        self._write(runs, work)
                self._warning = runs.finish(self._final_status)
            except _OutOfTimeError:
                experiment.checkpoint = lambda: None
                runs.stop()

    def _write(self, runs: "StudyRuns", work: Work) -> None:
        if isinstance(work, Ended):
            runs.families[work].catch_up(self._status())
            return
        dataset, method, fold = work.search
        family = runs.families[dataset, method]
        if isinstance(work, Progressed):
            family.write_live(fold, work.live)
        else:
            family.write_round(fold, self._directory.round(work.search, work.first))

    def _status(self) -> Status:
        return self._final_status if self._ending.is_set() else self._directory.status()

    def _checkpoint(self) -> None:
        if time.monotonic() > self._write_until:
            raise _OutOfTimeError

    def _behind(self, cause: str) -> str:
        return f"{cause} Nothing is lost: `{self._remedy}` brings MLflow up to date."
