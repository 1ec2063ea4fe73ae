"""MLflow's web app, served from this process: it starts no worker that could be left behind."""

import signal
import socket
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from skewtune.tracking.experiment import ARTIFACTS

with warnings.catch_warnings(action="ignore"):  # MLflow uses deprecated parts of Starlette.
    from mlflow.server.fastapi_app import app
    from mlflow.server.handlers import initialize_backend_stores

ASSISTANT = "/ajax-api/3.0/mlflow/assistant"


def serve(directory: Path, uri: str, listener: socket.socket, ready: Callable[[], None]) -> None:
    """Until Ctrl-C or SIGTERM."""
    initialize_backend_stores(uri, uri, (directory / ARTIFACTS).as_uri())
    # The app's start-up tidies Docker containers and folders that belong to other MLflow servers.
    config = uvicorn.Config(
        _without_assistant, lifespan="off", log_level="critical", timeout_graceful_shutdown=2
    )
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            ready()
            uvicorn.Server(config).run([listener])
    finally:
        signal.signal(signal.SIGTERM, before)


async def _without_assistant(scope: Scope, receive: Receive, send: Send) -> None:
    """MLflow's chat assistant starts programs on this machine and talks to language models."""
    handler = Response(status_code=404) if scope["path"].startswith(ASSISTANT) else app
    await handler(scope, receive, send)
