import base64
import logging
import socket

import pytest

from mlflow_runs import MlflowClient, free_port, wait_until
from skewtune.common.errors import InputError, SkewtuneError
from skewtune.tracking import Mirror, experiment_link, serve_ui, sync
from skewtune.tracking.artifacts import study_artifacts
from tracking.gateway import gateway_to
from tracking.playing import conclude, mirroring, seen, show_live, small_study, undisturbed

BASIC = "Basic " + base64.b64encode(b"ada:s3cret/pw").decode()


@pytest.fixture
def gateway(server):
    with gateway_to(server) as gateway:
        yield gateway


@pytest.fixture
def study(tmp_path, gateway):
    return small_study(tmp_path / "study", name=tmp_path.name, tracking_uri=gateway.address)


@pytest.fixture
def expected(tmp_path):
    return undisturbed(tmp_path / "plain")


def test_the_mirror_catches_up_after_an_outage(study, gateway, server, expected):
    search = study.searches[0]
    with mirroring(study) as mirror:
        show_live(study, mirror, server, first=0, epochs=2)
        gateway.down = True
        mirror.round_recorded(search, study.write_round(search, 0))
        wait_until(lambda: gateway.refused > 3)
        gateway.down = False
        wait_until(lambda: [run["state"] for run in seen(study)][:2] == ["FINISHED"] * 2)
        assert conclude(study, mirror) is None
    assert seen(study) == expected


def test_answers_that_get_lost_double_nothing(study, gateway, expected):
    study.finish()
    gateway.lose_answer_to = {"experiments/create", "runs/create", "log-batch", "runs/update"}
    gateway.lose_answer_to |= {"config.json", "report.html"}
    with mirroring(study) as mirror:
        wait_until(lambda: gateway.lose_answer_to == {"report.html"})
        assert conclude(study, mirror) is None
    assert not gateway.lose_answer_to
    assert seen(study) == expected


def test_a_server_that_is_down_to_the_end_costs_a_warning(study, gateway, server, expected):
    with mirroring(study) as mirror:
        show_live(study, mirror, server, first=0, epochs=2)
        gateway.down = True
        warning = conclude(study, mirror)
    assert f"{gateway.address}: the connection broke" in warning
    assert f"skewtune sync {study.directory.path}" in warning

    gateway.down = False
    assert sync(study.directory, gateway.address).configs == 4
    assert seen(study) == expected


def test_a_server_that_hangs_does_not_hold_the_study(tmp_path, monkeypatch):
    monkeypatch.setattr("skewtune.tracking.connection.CONNECT_SECONDS", 0.2)
    study = small_study(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with mirroring(study, address) as mirror:
            assert "it does not answer" in conclude(study, mirror)


@pytest.mark.parametrize(
    ("authorization", "environment", "user_info"),
    [
        (BASIC, {"USERNAME": "ada", "PASSWORD": "s3cret/pw"}, ""),
        ("Bearer s3cret", {"TOKEN": "s3cret"}, ""),
        (BASIC, {}, "ada:s3cret%2Fpw@"),
    ],
    ids=["password", "token", "uri"],
)
def test_credentials_work_and_are_kept_nowhere(
    study, gateway, server, monkeypatch, caplog, capfd, authorization, environment, user_info
):
    for key, value in environment.items():
        monkeypatch.setenv(f"MLFLOW_TRACKING_{key}", value)
    caplog.set_level(logging.DEBUG)
    uri = gateway.address.replace("//", f"//{user_info}")
    gateway.authorization = "something else"
    with pytest.raises(SkewtuneError, match="credentials are wrong") as refusal:
        sync(study.finish(), uri)

    gateway.authorization = authorization
    report, link = sync(study.directory, uri), experiment_link(uri, study.manifest.id)
    runs = seen(study, server)
    assert (report.configs, len(runs[-1]["artifacts"])) == (4, 3)
    stored = [path.read_bytes() for path in study.directory.path.rglob("*") if path.is_file()]
    shown = [refusal.value, report, link, runs, stored, caplog.text, capfd.readouterr()]
    assert "s3cret" not in repr(shown)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_dead_address_gets_one_line_without_the_password(tmp_path, scheme):
    place = f"127.0.0.1:{free_port()}"
    with pytest.raises(SkewtuneError) as refusal:
        sync(small_study(tmp_path).finish(), f"{scheme}://ada:s3cret@{place}")
    cause = "nothing listens there"
    assert str(refusal.value) == f"Cannot write to MLflow at {scheme}://{place}: {cause}."


@pytest.mark.parametrize(
    "uri",
    [
        "./mlruns",
        "sqlite",
        "127.0.0.1:5000",
        "http://",
        "http://ada:s3cret/pw@127.0.0.1",
        "http://ada:s3cret pw@127.0.0.1",
        "postgresql://ada:1/s3cret@127.0.0.1/mlflow",
    ],
)
def test_a_uri_that_cannot_work_is_refused_at_once(tmp_path, uri):
    with pytest.raises(InputError, match="MLflow tracking URI") as refusal:
        Mirror(small_study(tmp_path).directory, uri)
    assert "s3cret" not in str(refusal.value)


def test_a_studys_files_are_kept_among_the_experiments_artifacts(study, gateway, server):
    experiment_link(server, study.manifest.id)
    with study_artifacts(server, study.manifest.id) as files:
        files.write("a/b.json", b"{}")
        files.write("c", b"")
        assert (sorted(files.names()), files.read("a/b.json")) == (["a/b.json", "c"], b"{}")
        files.delete("a/b.json")
        with pytest.raises(FileNotFoundError):
            files.read("a/b.json")
    with study_artifacts(gateway.address, study.manifest.id) as files:
        assert files.read("c") == b""
        gateway.down = True
        with pytest.raises(OSError, match="the connection broke"):
            files.read("c")


def test_links_lead_to_the_studys_training_runs(study, gateway, server):
    link = experiment_link(gateway.address, study.manifest.id)
    number = MlflowClient(server).get_experiment_by_name(study.manifest.id).experiment_id
    assert link.startswith(f"{gateway.address}/#/experiments/{number}/runs?")

    links = []
    serve_ui(study.directory, on_ready=links.append)
    assert links == [link]

    gateway.down = True
    assert experiment_link(gateway.address, study.manifest.id) == gateway.address
    assert experiment_link(study.directory.own_tracking_uri, study.manifest.id) is None
