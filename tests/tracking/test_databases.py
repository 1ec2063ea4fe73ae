"""Databases whose schema another version of MLflow made."""

import getpass
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import pytest
import sqlalchemy
from alembic import command
from alembic.script import ScriptDirectory

from mlflow_runs import free_port, wait_until
from skewtune import run
from skewtune.api.export import export_study
from skewtune.common.errors import InputError, SkewtuneError
from skewtune.tracking import check_tracking_uri, serve_ui, sync
from tracking.playing import conclude, mirroring, seen, small_study

ADVICE = "left as it is.*mlflow db upgrade"


def alembic(uri):
    from mlflow.store.db.utils import _get_alembic_config

    return _get_alembic_config(uri)


def make_old(uri, migrated=True):
    """With a user's experiment. Unless `migrated`, the schema is the very first."""
    from mlflow.store.tracking.dbmodels.initial_models import Base

    engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
    Base.metadata.create_all(engine)
    with engine.begin() as connection:
        connection.exec_driver_sql(
            "INSERT INTO experiments (experiment_id, name, lifecycle_stage) "
            "VALUES (1, 'theirs', 'active')"
        )
    if migrated:
        newest_first = list(ScriptDirectory.from_config(alembic(uri)).walk_revisions())
        command.upgrade(alembic(uri), newest_first[12].revision)
    return uri


@pytest.fixture(scope="module")
def old_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("old") / "mlflow.db"
    make_old(f"sqlite:///{path}")
    return path


@pytest.fixture
def theirs(old_file, tmp_path):
    """Its URI. Its folder must stay as it is."""
    folder = Path(shutil.copytree(old_file.parent, tmp_path / "theirs"))
    yield f"sqlite:///{folder}/mlflow.db"
    assert [path.name for path in folder.iterdir()] == ["mlflow.db"]
    assert (folder / "mlflow.db").read_bytes() == old_file.read_bytes()


def test_run_and_check_refuse_before_they_start(theirs, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=ADVICE):
        check_tracking_uri(theirs)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", theirs)
    with pytest.raises(InputError, match=ADVICE):
        run("builtin:wdbc", tmp_path / "out", methods="plain", trials=1, progress=False)
    assert not (tmp_path / "out").exists()


def test_a_study_that_names_it_leaves_it_alone(theirs, tmp_path):
    study = small_study(tmp_path / "study", tracking_uri=theirs)
    with mirroring(study) as mirror:
        with pytest.raises(InputError, match=ADVICE):
            serve_ui(study.directory, port=0)
        assert "mlflow db upgrade" in conclude(study, mirror)
    with pytest.raises(InputError, match=ADVICE):
        sync(study.directory, theirs)
    with pytest.raises(InputError, match=ADVICE):
        export_study(study.directory.path, register="name")


def test_the_environment_leads_no_other_study_to_it(theirs, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", theirs)
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    directory = small_study(tmp_path / "study").finish()
    try:
        serve_ui(directory, port=0, on_ready=lambda link: None)
    finally:  # MLflow's web app points its whole process at the study.
        mlflow.set_tracking_uri(None)
        mlflow.set_registry_uri(None)
        os.environ.pop("MLFLOW_REGISTRY_URI", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", theirs)
    assert export_study(directory.path, register="name").datasets[0].model_uri == "models:/name/1"


@pytest.mark.parametrize("kind", ["older", "oldest", "newer"])
def test_a_users_file_in_the_study_directory_is_not_the_studys(old_file, tmp_path, kind):
    directory, path = small_study(tmp_path).finish(), tmp_path / "mlflow.db"
    if kind == "oldest":
        make_old(directory.tracking_uri, migrated=False)
    else:
        shutil.copy(old_file, path)
    if kind == "newer":
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE alembic_version SET version_num = 'unknown'")
    before = path.read_bytes()
    with pytest.raises(InputError, match=ADVICE):
        sync(directory, directory.tracking_uri)
    assert path.read_bytes() == before


def test_a_studys_own_file_is_upgraded_whole_or_not_at_all(old_file, tmp_path, monkeypatch):
    study = small_study(tmp_path / "a b 100%")
    directory, path = study.finish(), study.directory.path / "mlflow.db"
    shutil.copy(old_file, path)
    with closing(sqlite3.connect(path)) as database, database:
        place = (directory.path / "mlflow-artifacts").as_uri()
        database.execute(
            "UPDATE experiments SET name = ?, artifact_location = ?", (study.manifest.id, place)
        )
        database.execute("INSERT INTO experiment_tags VALUES ('note', 'kept', 1)")
    before = path.read_bytes()
    check_tracking_uri(directory.tracking_uri)

    def cut_off(config, _, upgrade=command.upgrade):
        upgrade(config, "+1")
        raise OSError("cut off")

    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", cut_off)
        with pytest.raises(SkewtuneError, match="cut off"):
            sync(directory, directory.tracking_uri)
    assert path.read_bytes() == before

    assert sync(directory, directory.tracking_uri).configs == 4
    assert len(seen(study)) == 5
    with closing(sqlite3.connect(path)) as database:
        assert ("note", "kept", 1) in database.execute("SELECT * FROM experiment_tags")


def test_a_database_that_cannot_be_reached_stops_no_study(tmp_path):
    uri = f"postgresql+psycopg2://ada:s3cret@127.0.0.1:{free_port()}/mlflow"
    check_tracking_uri(uri)
    study = small_study(tmp_path)
    with mirroring(study, uri) as mirror:
        warning = conclude(study, mirror)
    assert "Nothing is lost" in warning
    assert "s3cret" not in warning


@pytest.fixture
def postgres():
    pytest.importorskip("psycopg2")
    if not shutil.which("initdb"):
        pytest.skip("no PostgreSQL")
    user, port = "nobody" if getpass.getuser() == "root" else None, free_port()
    with TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        quiet = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        subprocess.run(["initdb", "-N", "-U", "ada", "-A", "trust", "data"], check=True, **quiet)
        start = f"postgres -F -D data -h 127.0.0.1 -p {port} -k {folder}".split()
        with subprocess.Popen(start, **quiet) as server:
            try:
                ready = f"pg_isready -q -h 127.0.0.1 -p {port}".split()
                wait_until(lambda: subprocess.run(ready).returncode == 0)
                yield f"postgresql+psycopg2://ada:s3cret@127.0.0.1:{port}"
            finally:
                server.terminate()


def test_a_database_server_keeps_an_old_schema_and_gets_one_if_empty(postgres, tmp_path):
    def schema(uri):
        with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect() as connection:
            revision = connection.exec_driver_sql("SELECT * FROM alembic_version").all()
            return revision, sorted(sqlalchemy.inspect(connection).get_table_names())

    old, directory = make_old(f"{postgres}/postgres"), small_study(tmp_path).finish()
    before = schema(old)
    for use in (check_tracking_uri, lambda uri: sync(directory, uri)):
        with pytest.raises(InputError, match=ADVICE) as refusal:
            use(old)
        assert "s3cret" not in str(refusal.value)
    assert schema(old) == before

    assert [sync(directory, f"{postgres}/template1").configs for _ in range(2)] == [4, 0]
