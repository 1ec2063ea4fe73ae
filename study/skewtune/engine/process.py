"""Starts the engine's process, talks to it, and ends it with all that it started."""

import contextlib
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from multiprocessing import Pipe
from pathlib import Path

import psutil

from skewtune.engine.messages import Broken, Job, Report, Rows
from skewtune.engine.worker_variables import WORKER_VARIABLES

LONGEST_SCRATCH_PARENT = 20
"""Ray's sockets lie deep below it, and a socket's path may have 107 bytes."""

_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # The scheduler's window is the real bound.
    **WORKER_VARIABLES,
}
_EMBEDDED = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token"}


class EngineProcess:
    """With `address`, it joins that Ray cluster. Without, it starts a Ray of its own."""

    def __init__(self, log: Path, cores: int | None = None, address: str | None = None) -> None:
        short = len(tempfile.gettempdir()) <= LONGEST_SCRATCH_PARENT
        self._scratch = tempfile.mkdtemp(prefix="skew", dir=None if short else "/tmp")
        self._log = log
        self._connection, far_end = Pipe()
        environment = {**os.environ, **_ALWAYS}
        if address is None:
            environment = {k: v for k, v in environment.items() if not _names_other_ray(k)}
            environment |= {**_EMBEDDED, "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        arguments = [str(far_end.fileno()), self._scratch, str(cores or 0), address or ""]
        with log.open("wb") as output, far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "skewtune.engine.main", *arguments],
                env=environment,
                pass_fds=[far_end.fileno()],
                start_new_session=True,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def send(self, message: Rows | Job) -> None:
        with contextlib.suppress(OSError):  # `receive` reports a dead engine.
            self._connection.send(message)

    def receive(self, timeout: float) -> Report | None:
        try:
            return self._connection.recv() if self._connection.poll(timeout) else None
        except (EOFError, OSError):
            return Broken(f"Ray ended unexpectedly. Its output is in {self._log}.")

    def close(self) -> None:
        self._connection.close()
        end_session(self._process.pid)
        self._process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)


def end_session(leader: int) -> None:
    """Kills every process that descends from the engine, orphans too, but not the caller."""
    while members := [pid for pid in psutil.pids() if _lives_in(leader, pid)]:
        for pid in members:
            with contextlib.suppress(psutil.NoSuchProcess):
                psutil.Process(pid).kill()


def _lives_in(session: int, pid: int) -> bool:
    try:
        if pid == os.getpid() or os.getsid(pid) != session:
            return False
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except (OSError, psutil.Error):
        return False


def _names_other_ray(variable: str) -> bool:
    return variable.startswith(("RAY_AUTH", "RAY_JOB", "RAY_REDIS")) or (
        variable.startswith("RAY_") and variable.endswith("ADDRESS")
    )
