"""MLflow takes its settings from the environment alone."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

CONNECT_SECONDS = 4
REQUEST_SECONDS = 20

_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": str(REQUEST_SECONDS),
    "PGCONNECT_TIMEOUT": str(CONNECT_SECONDS),
}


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
