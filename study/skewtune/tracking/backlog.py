"""What the scheduling thread has announced, and the mirror's thread has yet to write."""

import threading
import time
from collections import deque
from typing import NamedTuple

from skewtune.store.manifest import Search
from skewtune.store.records import LiveRound

LIVE_SECONDS = 10.0
"""Between two updates of a round's curves. A shorter round is written just once, at its end."""


class Recorded(NamedTuple):
    search: Search
    first: int


class Progressed(NamedTuple):
    search: Search
    live: LiveRound


class Ended(NamedTuple):
    dataset: str
    method: str


Work = Recorded | Progressed | Ended


class Backlog:
    """It holds no records, only their names, so a long outage costs next to no memory."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: deque[Recorded | Ended] = deque()
        self._live: dict[Recorded, tuple[float, LiveRound]] = {}
        """Each round's latest curves, and when they are due: the earliest first."""
        self._closed = False

    def put(self, work: Work) -> None:
        with self._changed:
            if isinstance(work, Progressed):
                round_ = Recorded(work.search, min(work.live.params))
                due, _ = self._live.get(round_, (time.monotonic() + LIVE_SECONDS, None))
                self._live[round_] = due, work.live
            else:
                self._queue.append(work)
                self._live = {k: v for k, v in self._live.items() if not _ends(work, k)}
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._live.clear()
            self._changed.notify()

    def take(self) -> list[Work]:
        """Waits for work: one of each kind, so that neither starves. Empty at the end."""
        with self._changed:
            while True:
                work: list[Work] = [self._queue.popleft()] if self._queue else []
                wait = None
                if self._live:
                    round_, (due, live) = next(iter(self._live.items()))
                    if (wait := due - time.monotonic()) <= 0:
                        del self._live[round_]
                        work.append(Progressed(round_.search, live))
                if work or self._closed:
                    return work
                self._changed.wait(wait)


def _ends(work: Recorded | Ended, round_: Recorded) -> bool:
    return work in (round_, (round_.search.dataset, round_.search.method))
