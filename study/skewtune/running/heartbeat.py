"""Signs of life while the study's own thread is busy."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from skewtune.common.terminal import console, plain
from skewtune.spec.duration import spoken

PLAIN_LINE_SECONDS = 10.0
QUIET_SECONDS = 5.0
"""What ends sooner needs no word."""
PLANNING = "Reading and splitting the data"


@contextmanager
def announced(activity: str) -> Iterator[None]:
    """Says now and then that something slow goes on."""
    began = time.monotonic()

    def say() -> None:
        so_far = spoken(time.monotonic() - began)
        console(stderr=True).print(plain(f"{activity}: {so_far} so far"), soft_wrap=True)

    with repeating(say, first=QUIET_SECONDS, every=PLAIN_LINE_SECONDS):
        yield


@contextmanager
def repeating(action: Callable[[], None], first: float, every: float) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        pause = first
        while not ended.wait(pause):
            action()
            pause = every

    thread = threading.Thread(target=repeat, name="skewtune-progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
