"""The engine's process. It lives as long as its connection to the scheduler."""

import os
import shutil
import signal
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from queue import SimpleQueue

from skewtune.engine.messages import Broken, Job, Rows
from skewtune.engine.process import end_session


def main(descriptor: str, scratch: str, cores: str, address: str) -> None:
    os.set_inheritable(int(descriptor), False)
    connection = Connection(int(descriptor))
    inbox: SimpleQueue[Rows | Job] = SimpleQueue()
    listener = threading.Thread(target=_listen, args=(connection, inbox, scratch))
    listener.start()
    try:
        # Imported once the listener runs, so that a scheduler's death is never missed.
        from skewtune.engine.ray_start import start_ray
        from skewtune.engine.tuner import run_tuner

        start_ray(scratch, int(cores), address)
        run_tuner(inbox, connection.send, scratch, embedded=not address)
        cause = "Tune stopped before the study was done"
    except Exception as error:
        traceback.print_exc()
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
    connection.send(Broken(f"Ray failed: {cause}"))
    listener.join()


def _listen(connection: Connection, inbox: SimpleQueue[Rows | Job], scratch: str) -> None:
    try:
        while True:
            inbox.put(connection.recv())
    finally:
        end_session(os.getpid())
        shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(os.getpid(), signal.SIGKILL)  # Also what the main thread has started since.


if __name__ == "__main__":
    main(*sys.argv[1:])
