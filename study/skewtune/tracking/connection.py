"""Reaching an MLflow store: which URIs work, the client's settings, and why a call failed."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import urlopen

from skewtune.common.connections import error_chain, network_cause
from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError, SkewtuneError

if TYPE_CHECKING:
    from mlflow import MlflowClient

DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
CONNECT_SECONDS = 4
REQUEST_SECONDS = 20
LONGEST_CAUSE = 200
LANES = 4
"""Requests to a server that are under way at once."""

_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",  # It would copy files of the working folder into a model.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": str(REQUEST_SECONDS),
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",  # A pool would hold on to a deleted file.
    "PGCONNECT_TIMEOUT": str(CONNECT_SECONDS),
}
_HTTP_CAUSES = {
    401: "the credentials are wrong or missing (set MLFLOW_TRACKING_USERNAME and "
    "MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN)",
    403: "access is denied (check the user's permissions, and the server's --allowed-hosts)",
    404: "that address is not an MLflow server",
}


def is_server(tracking_uri: str) -> bool:
    return tracking_uri.lower().startswith(("http://", "https://"))


def check_tracking_uri(tracking_uri: str) -> None:
    """Refuses one that can never work, and a database of another version of MLflow."""
    check_address(tracking_uri)
    if not is_server(tracking_uri):
        from sqlalchemy.exc import SQLAlchemyError

        from skewtune.tracking.database import check_schema

        # One that cannot be reached now stops no study, and is checked again before any write.
        with mlflow_settings(), suppress(SQLAlchemyError, ImportError, OSError, ValueError):
            check_schema(tracking_uri)


def check_address(tracking_uri: str) -> None:
    """It contacts nothing, and repeats nothing of the URI."""
    scheme, _, rest = tracking_uri.partition("://")
    kind = scheme.partition("+")[0]
    if not (rest and (is_server(tracking_uri) or kind in DATABASES)):
        raise InputError(
            "The MLflow tracking URI (tracking_uri, or MLFLOW_TRACKING_URI) must name a server, "
            "as http://host:5000, or a database, as sqlite:///mlflow.db or postgresql://host/mlflow."
        )
    if kind != "sqlite" and not _has_clear_host(tracking_uri):
        raise InputError(
            f"The MLflow tracking URI should look like {scheme}://host:port. In a password, "
            "write / as %2F, ? as %3F, # as %23 and a space as %20."
        )


@contextmanager
def mlflow_settings(**more: str) -> Iterator[None]:
    """Makes MLflow quiet and impatient, for a while: the caller may use MLflow too.

    What the user has set stands.
    """
    wanted = {key: value for key, value in (_SETTINGS | more).items() if key not in os.environ}
    logger = logging.getLogger("mlflow")
    level = logger.level or logging.INFO
    os.environ.update(wanted)
    logger.setLevel(os.environ["MLFLOW_LOGGING_LEVEL"].upper())
    try:
        yield
    finally:
        logger.setLevel(level)
        for key in wanted:
            os.environ.pop(key, None)


def server_client(tracking_uri: str) -> "MlflowClient":
    """Raises within seconds if the server is silent. Later requests may take longer."""
    from mlflow import MlflowClient

    try:
        health = f"{without_credentials(tracking_uri).rstrip('/')}/health"
        urlopen(health, timeout=CONNECT_SECONDS).close()
    except Exception as error:
        # All else is for MLflow's client to judge, which has the credentials and certificates.
        if any(isinstance(link, TimeoutError) for link in error_chain(error)):
            raise
    return MlflowClient(tracking_uri, registry_uri=tracking_uri)


def failure(tracking_uri: str, error: Exception) -> SkewtuneError:
    """The error in one line, with no credentials."""
    if isinstance(error, SkewtuneError):
        return error
    cause = cause_of(error)
    if cause == _HTTP_CAUSES[404] and (version := _old_version(tracking_uri)):
        cause = (
            f"the server runs MLflow {version}, and skewtune needs MLflow 3. Upgrade the server, "
            "or name another with `skewtune sync DIR --tracking-uri URI`"
        )
    return SkewtuneError(without_credentials(f"Cannot write to MLflow at {tracking_uri}: {cause}."))


def cause_of(error: BaseException) -> str:
    if cause := network_cause(error, "MLFLOW_TRACKING_SERVER_CERT_PATH"):
        return cause
    status = getattr(getattr(error, "response", None), "status_code", 0)
    if hasattr(error, "get_http_status_code"):
        status = error.get_http_status_code()
    is_missing_run = getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST"
    if status in _HTTP_CAUSES and not is_missing_run:
        return _HTTP_CAUSES[status]
    *_, first = error_chain(error)
    words = without_credentials(str(first) or repr(first)).split()
    return " ".join(words)[:LONGEST_CAUSE].rstrip(".")


def _old_version(tracking_uri: str) -> str | None:
    """A server's, if it is before 3. Those take runs, but answer 404 when asked about models."""
    with suppress(Exception):
        from skewtune.tracking.internals import server_version

        version = server_version(tracking_uri, CONNECT_SECONDS)
        return version if re.fullmatch(r"[12]\.\d[\w.+]{0,30}", version) else None
    return None


def _has_clear_host(uri: str) -> bool:
    """Where it has not, a password cannot be told from the rest, and so not be kept secret."""
    try:
        parts = urlsplit(uri)
        rest = parts.path + parts.query + parts.fragment
        named = bool(parts.hostname) or not is_server(uri)
        return named and parts.port != 0 and "@" not in rest and len(uri.split()) == 1
    except ValueError:
        return False
