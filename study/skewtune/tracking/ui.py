"""MLflow's pages for a study."""

import errno
import json
import logging
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.resources import files
from typing import Any

from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError
from skewtune.store.directory import StudyDirectory
from skewtune.tracking.connection import failure, is_server, mlflow_settings, server_client
from skewtune.tracking.content import SyncReport
from skewtune.tracking.syncing import sync
from skewtune.tracking.view import VIEW_KEY, runs_page

DEFAULT_PORT = 5000
EVERY_ADDRESS = ("0.0.0.0", "::")
ASSISTANT = "/ajax-api/3.0/mlflow/assistant"
FILE_HEADERS = (
    *(b"content-length", b"etag", b"last-modified"),
    *(b"if-none-match", b"if-modified-since", b"accept-encoding"),
)
"""They are of MLflow's page as it lies on disk, or let a browser use a cached copy of that."""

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
            root = experiment.artifact_root
            _serve(root, tracking_uri, experiment.id, listener, lambda: on_ready(page))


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


def _keeping_view(app: Any, experiment_id: str) -> Any:
    """The web app, with `keep_view.js` at the end of its page. It runs before MLflow's code."""
    code = files("skewtune.tracking").joinpath("keep_view.js").read_text()
    arguments = json.dumps([str(int(experiment_id)), VIEW_KEY])
    script = f"<script>{code}keepView(...{arguments})</script>".encode()

    async def serve(scope: Any, receive: Any, send: Any) -> None:
        is_page = False

        async def send_with_script(message: dict[str, Any]) -> None:
            nonlocal is_page
            if message["type"] == "http.response.start":
                is_page = message["status"] == 200
                message["headers"] = _without_file_headers(message["headers"])
            elif is_page and not message.get("more_body"):
                message["body"] = message.get("body", b"") + script
            await send(message)

        if (scope["path"], scope.get("method")) == ("/", "GET"):
            scope = {**scope, "headers": _without_file_headers(scope["headers"])}
            await app(scope, receive, send_with_script)
        else:
            await app(scope, receive, send)

    return serve


def _without_file_headers(headers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers if name.lower() not in FILE_HEADERS]


def _serve(
    artifacts: str, uri: str, experiment_id: str, listener: socket.socket, ready: Callable[[], None]
) -> None:
    import uvicorn
    from starlette.responses import Response

    from skewtune.tracking.internals import web_app

    app = _keeping_view(web_app(uri, artifacts), experiment_id)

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
