"""The engine's process, seen from both ends. It ends with all that it started."""

import contextlib
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue

import psutil

from skewtune.engine.cores import usable_cores
from skewtune.engine.environment import engine_environment, offline
from skewtune.engine.messages import Broken, Job, Report, Rows

LONGEST_SCRATCH_PARENT = 20
"""Ray's sockets lie deep below it, and a socket's path may have 107 bytes."""


class EngineProcess:
    """With `address`, it joins that Ray cluster. Without, it starts a Ray of its own."""

    def __init__(self, log: Path, cores: int | None = None, address: str | None = None) -> None:
        short = len(tempfile.gettempdir()) <= LONGEST_SCRATCH_PARENT
        self._scratch = tempfile.mkdtemp(prefix="skew", dir=None if short else "/tmp")
        self._log = log
        self._connection, far_end = Pipe()
        arguments = [str(far_end.fileno()), self._scratch, str(cores or 0), address or ""]
        with log.open("wb") as output, far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *arguments],
                env=engine_environment(embedded=not address),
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


def serve(descriptor: str, scratch: str, cores: str, address: str) -> None:
    """The far end. It lives as long as its connection to the scheduler."""
    os.set_inheritable(int(descriptor), False)
    connection = Connection(int(descriptor))
    inbox: SimpleQueue[Rows | Job] = SimpleQueue()
    listener = threading.Thread(target=_listen, args=(connection, inbox, scratch))
    listener.start()
    try:
        # Imported once the listener runs, so that a scheduler's death is never missed.
        from skewtune.engine.tuner import run_tuner

        start_ray(scratch, int(cores), address)
        run_tuner(inbox, connection.send, scratch, embedded=not address)
        cause = "Tune stopped before the study was done"
    except Exception as error:
        traceback.print_exc()
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
    connection.send(Broken(f"Ray failed: {cause}"))
    listener.join()


def start_ray(scratch: str, cores: int, address: str) -> None:
    """Joins a cluster, or starts one that nothing outside this machine can reach or hear."""
    import ray

    if address:
        ray.init(address, logging_level=logging.WARNING)
        return
    with offline(scratch):
        ray.init(
            "local",
            num_cpus=cores or usable_cores(),
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.WARNING,
            _node_ip_address="127.0.0.1",
            _temp_dir=scratch,
        )


def _listen(connection: Connection, inbox: SimpleQueue[Rows | Job], scratch: str) -> None:
    try:
        while True:
            inbox.put(connection.recv())
    finally:
        end_session(os.getpid())
        shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(os.getpid(), signal.SIGKILL)  # Also what the main thread has started since.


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


if __name__ == "__main__":
    serve(*sys.argv[1:])
