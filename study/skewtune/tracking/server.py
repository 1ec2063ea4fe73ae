"""An MLflow store behind a server."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any

from mlflow.store.tracking.rest_store import RestStore
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request

from skewtune.tracking.experiment import Answer, Experiment, Item
from skewtune.tracking.settings import CONNECT_SECONDS


def server_store(tracking_uri: str) -> RestStore:
    """Raises within seconds if the server is down. Later requests may take longer."""
    credentials = partial(get_default_host_creds, tracking_uri)
    http_request(credentials(), "/health", "GET", max_retries=0, timeout=CONNECT_SECONDS)
    return RestStore(credentials)


class ServerExperiment(Experiment):
    """A run takes three requests, so several are under way at once."""

    LANES = 4

    def __init__(self, tracking_uri: str, name: str) -> None:
        super().__init__(server_store(tracking_uri), tracking_uri, name)
        # Unlike an executor's, these threads cannot hold up the interpreter's exit.
        self._pool = ThreadPool(self.LANES)

    def close(self) -> None:
        self._pool.close()

    def each(self, action: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        failed = threading.Event()

        def attempt(item: Item) -> Any:
            if failed.is_set():
                return None
            try:
                self.checkpoint()
                return action(item)
            except Exception:
                failed.set()
                raise

        return self._pool.map(attempt, items, chunksize=1)
