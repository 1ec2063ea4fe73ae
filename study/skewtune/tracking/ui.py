"""MLflow's pages for a study."""

import errno
import logging
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError
from skewtune.store.directory import StudyDirectory
from skewtune.tracking.connection import failure, is_server, mlflow_settings, server_client
from skewtune.tracking.content import SyncReport
from skewtune.tracking.syncing import sync
from skewtune.tracking.view import runs_page

DEFAULT_PORT = 5000
EVERY_ADDRESS = ("0.0.0.0", "::")
ASSISTANT = "/ajax-api/3.0/mlflow/assistant"

logger = logging.getLogger("skewtune")


def experiment_link(tracking_uri: str, study_id: str) -> str | None:
    """The study's runs on an MLflow server; its front page if it does not answer.

    A link needs the experiment's number, so the experiment is created if it is not there yet.
    """
    if not is_server(tracking_uri):
        return None
    front_page = without_credentials(tracking_uri).rstrip("/")
    return _link_on_server(tracking_uri, study_id, create=True) or front_page


def serve_ui(
    directory: StudyDirectory,
    host: str = "127.0.0.1",
    port: int | None = None,
    on_ready: Callable[[str], None] = print,
) -> None:
    """Serves from this process until Ctrl-C or SIGTERM, and gives `on_ready` the link.

    If the study's own MLflow server has it, there is nothing to serve but the link.
    """
    tracking_uri, running = directory.tracking_uri, directory.in_use
    if is_server(tracking_uri) and (
        link := _link_on_server(tracking_uri, directory.manifest.id, create=running)
    ):
        on_ready(link)
        return
    if not running:
        tracking_uri = directory.own_tracking_uri
    with _listen(host, port) as listener:
        name = socket.gethostname() if host in EVERY_ADDRESS else host
        authority = f"{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
        with mlflow_settings(
            MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
            MLFLOW_SERVER_ALLOWED_HOSTS=f"localhost:*,127.0.0.1:*,{authority}",
            MLFLOW_SERVER_CORS_ALLOWED_ORIGINS=f"http://{authority}",
        ):
            if not running and (warning := sync(directory, tracking_uri).warning):
                logger.warning(warning)
            from skewtune.tracking.experiment import Experiment

            try:
                experiment = Experiment(directory, tracking_uri, SyncReport())
            except Exception as error:
                raise failure(tracking_uri, error) from None
            page = runs_page(f"http://{authority}", experiment.id)
            _serve(experiment.artifact_root, tracking_uri, listener, lambda: on_ready(page))


def _link_on_server(tracking_uri: str, study_id: str, create: bool) -> str | None:
    with mlflow_settings():
        from mlflow.exceptions import MlflowException

        from skewtune.tracking.experiment import find_or_create

        try:
            client = server_client(tracking_uri)
            find = partial(find_or_create, client) if create else client.get_experiment_by_name
            found = find(study_id)
        except (MlflowException, OSError):
            return None
    if not found or found.lifecycle_stage != "active":
        return None
    return runs_page(without_credentials(tracking_uri).rstrip("/"), found.experiment_id)


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except (OSError, OverflowError) as error:
        if getattr(error, "errno", None) != errno.EADDRINUSE:
            raise InputError(f"Cannot listen on {host}: {error}") from None
        if port is not None:
            raise InputError(
                f"Port {port} is taken. Choose another, or 0 for any free one."
            ) from None
    return _listen(host, 0)


def _serve(artifacts: str, uri: str, listener: socket.socket, ready: Callable[[], None]) -> None:
    import uvicorn
    from starlette.responses import Response

    from skewtune.tracking.internals import web_app

    app = web_app(uri, artifacts)

    async def without_assistant(scope: Any, receive: Any, send: Any) -> None:
        """MLflow's chat assistant starts programs on this machine and talks to language models."""
        handler = Response(status_code=404) if scope["path"].startswith(ASSISTANT) else app
        await handler(scope, receive, send)

    # The app's start-up tidies Docker containers and folders that belong to other MLflow servers.
    config = uvicorn.Config(
        without_assistant, lifespan="off", log_level="critical", timeout_graceful_shutdown=2
    )
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            ready()
            uvicorn.Server(config).run([listener])
    finally:
        signal.signal(signal.SIGTERM, before)
