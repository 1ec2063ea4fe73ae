import pytest

import skewtune.report
from mlflow_runs import mlflow_server
from skewtune.tracking import mirror


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
        yield


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(mirror, "LIVE_SECONDS", 0)
    monkeypatch.setattr(mirror, "FIRST_PAUSE_SECONDS", 0.05)


@pytest.fixture(autouse=True)
def reports(monkeypatch):
    """The directories that were rendered. The UI's tests see the real report, which is slow."""
    rendered = []

    def render(directory, results):
        rendered.append(directory.path)
        return "<h1>Verdict</h1>"

    monkeypatch.setattr(skewtune.report, "render_report", render)
    monkeypatch.setattr("skewtune.report.figures.pictures", lambda *_: {})
    return rendered


@pytest.fixture(scope="session")
def server_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="session")
def server(server_folder):
    with mlflow_server(server_folder) as address:
        yield address
