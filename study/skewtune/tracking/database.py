"""Opens an MLflow database. MLflow's client migrates any that it is given, so we look first."""

import shlex
import shutil
import sqlite3
from contextlib import closing, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy
from filelock import FileLock
from platformdirs import user_cache_path

from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import write_whole

REVISION = "SELECT version_num FROM alembic_version"
USED_EXPERIMENTS = (
    "SELECT name FROM experiments "
    "WHERE experiment_id != 0 OR experiment_id IN (SELECT experiment_id FROM runs)"
)
BUSY_SECONDS = 20


def open_database(tracking_uri: str) -> tuple[str, sqlalchemy.Engine]:
    """The URI to give MLflow, and an engine of our own."""
    url, path = _locate(tracking_uri)
    if path:
        _create_if_missing(path)
    # This also finds a dead host, which MLflow would try for minutes.
    if check_schema(tracking_uri) and path:
        _upgrade_own_file(path)
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    return url.render_as_string(hide_password=False), engine


def check_schema(tracking_uri: str) -> bool:
    """Refuses another version's database, unless it is a study's own file: then returns True."""
    url, path = _locate(tracking_uri)
    if path and not _exists(path):
        return False
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
        tables = sqlalchemy.inspect(connection).get_table_names()

        def values(query: str, *needed: str) -> set[str]:
            can_ask = set(needed) <= set(tables)
            return set(connection.scalars(sqlalchemy.text(query))) if can_ask else set()

        revision = values(REVISION, "alembic_version")
        if revision and revision == {_installed_revision()}:
            return False
        experiments = values(USED_EXPERIMENTS, "experiments", "runs")
    if not (revision or experiments):
        return False
    # The name alone says little: it is MLflow's default too.
    study = StudyDirectory(path.parent) if path and path.name == "mlflow.db" else None
    if study and study.holds_study and experiments == {study.manifest.id}:
        return True
    uri = without_credentials(tracking_uri)
    raise InputError(
        f"The database {uri} does not have the schema of MLflow {version('mlflow')}, which is "
        "installed here, so it was left as it is. Name another database or an MLflow server as "
        "the tracking URI. If an older MLflow made it, you can also upgrade it, after which that "
        f"MLflow cannot open it. Back it up, and run: mlflow db upgrade {shlex.quote(uri)}"
    )


def _create_if_missing(path: Path) -> None:
    """Whole or not at all: MLflow cannot finish a half-made schema."""
    if _exists(path):
        return
    with _lock(path):
        if not _exists(path):
            # SQLite would play the journal of a deleted file back into the new one.
            path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
            write_whole(path, _empty_database())


def _upgrade_own_file(path: Path) -> None:
    """A copy takes its place, since a migration that is cut off cannot go on."""
    with _lock(path), TemporaryDirectory(prefix=".upgrade-", dir=path.parent) as folder:
        if check_schema(_uri(path)):
            _upgrade(Path(shutil.copy(path, folder))).replace(path)


def _upgrade(path: Path) -> Path:
    import mlflow.db

    mlflow.db.commands(["upgrade", _uri(path)], standalone_mode=False)
    return path


def _empty_database() -> bytes:
    """Cached, since MLflow makes its schema by replaying some seventy migrations."""
    cached = user_cache_path("skewtune") / f"mlflow-{version('mlflow')}.db"
    with suppress(OSError):
        return cached.read_bytes()
    with TemporaryDirectory() as folder:
        content = _upgrade(Path(folder, "empty.db")).read_bytes()
    with suppress(OSError), _lock(cached):
        write_whole(cached, content)
    return content


@cache
def _installed_revision() -> str:
    with closing(sqlite3.connect(":memory:")) as empty:
        empty.deserialize(_empty_database())
        return str(empty.execute(REVISION).fetchone()[0])


def _locate(tracking_uri: str) -> tuple[sqlalchemy.URL, Path | None]:
    """With the file, if it is SQLite's."""
    url = sqlalchemy.make_url(tracking_uri)
    if url.get_backend_name() != "sqlite" or not url.database:
        return url, None
    # MLflow keeps one engine for each URI, so this also keeps ours apart from the caller's.
    return url.update_query_dict({"timeout": str(BUSY_SECONDS)}), Path(url.database)


def _uri(path: Path) -> str:
    return sqlalchemy.URL.create("sqlite", database=str(path)).render_as_string()


def _exists(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _lock(path: Path) -> FileLock:
    return FileLock(path.with_name(f".{path.name}.lock"))
