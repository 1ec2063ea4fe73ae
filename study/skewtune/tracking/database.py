"""Opens an MLflow database."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.db
import sqlalchemy
from filelock import FileLock
from platformdirs import user_cache_path

from skewtune.store.files import write_whole
from skewtune.tracking.connection import REQUEST_SECONDS


def open_database(tracking_uri: str) -> tuple[str, sqlalchemy.Engine]:
    """The URI to give MLflow, and an engine of our own."""
    url = sqlalchemy.make_url(tracking_uri)
    if url.get_backend_name() == "sqlite" and url.database:
        _create_if_missing(Path(url.database))
        # MLflow keeps one engine for each URI, so this also keeps ours apart from the caller's.
        url = url.update_query_dict({"timeout": str(REQUEST_SECONDS)})
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    sqlalchemy.inspect(engine).get_table_names()  # MLflow would try a dead host for minutes.
    return url.render_as_string(hide_password=False), engine


def _create_if_missing(path: Path) -> None:
    """Whole or not at all: MLflow cannot finish a half-made schema."""
    if _exists(path):
        return
    with _lock(path):
        if not _exists(path):
            # SQLite would play the journal of a deleted file back into the new one.
            path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
            write_whole(path, _empty_database())


def _empty_database() -> bytes:
    """Cached, since MLflow makes its schema by replaying some seventy migrations."""
    cached = user_cache_path("skewtune") / f"mlflow-{mlflow.__version__}.db"
    with suppress(OSError):
        return cached.read_bytes()
    with TemporaryDirectory() as folder:
        mlflow.db.commands(["upgrade", f"sqlite:///{folder}/empty.db"], standalone_mode=False)
        content = Path(folder, "empty.db").read_bytes()
    with suppress(OSError), _lock(cached):
        write_whole(cached, content)
    return content


def _exists(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _lock(path: Path) -> FileLock:
    return FileLock(path.with_name(f".{path.name}.lock"))
