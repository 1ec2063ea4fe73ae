"""What `submit` refuses and sends, against a stand-in for Ray's Jobs API."""

import io
import json
import socket
import subprocess
import sys
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from scipy.sparse import csr_array
from typer.testing import CliRunner

import skewtune
from inline import run_inline
from skewtune.cli.app import app
from skewtune.cluster import connection, entry, payload, submitted, submitting
from skewtune.cluster.code import own_modules
from skewtune.cluster.driver import cluster_tracking_uri
from skewtune.cluster.jobs import JobClient
from skewtune.cluster.storage import Folder, checked_storage
from skewtune.common.errors import InputError, SkewtuneError
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from toy import toy_study


class JobsApi(BaseHTTPRequestHandler):
    def respond(self):
        ray, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        ray.requests.append((self.command, self.path, body))
        if self.command == "POST":
            ray.job = {**json.loads(body), **ray.job}
        status, answer = 200, {"ray_version": "2", "logs": ray.log, **ray.job}
        if self.headers.get("Authorization") != ray.authorization:
            status = 403 if ray.authorization and "Authorization" in self.headers else 401
        elif (self.command, self.path) == ("GET", "/api/jobs/"):
            answer = [ray.job] if "submission_id" in ray.job else []
        elif self.command == "GET" and "packages" in self.path:
            status = 404
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_PUT = do_POST = respond

    def log_message(self, *arguments):
        pass


@pytest.fixture
def ray(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), JobsApi) as server:
        server.requests, server.authorization = [], "Bearer right"
        server.job, server.log = {"status": "RUNNING"}, f"\n{entry.STARTED}"
        server.address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("RAY_ADDRESS", server.address)
        monkeypatch.setenv("RAY_AUTH_TOKEN", "right")
        monkeypatch.delenv("RAY_AUTH_MODE", raising=False)
        monkeypatch.setattr(submitted, "user_state_path", lambda name: tmp_path / "state")
        monkeypatch.setattr(submitting, "POLL_SECONDS", 0)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("ray://head:10001", "Ray Client address"),
        ("head:6379", "GCS"),
        ("http://head:6379", "GCS"),
        ("auto", "not a web address"),
        ("http://head:port", "not a web address"),
        ("ftp://head:8265", "not a web address"),
        ("http://me:hunter2@head:8265", "takes no credentials"),
        (" ", "No cluster is named"),
    ],
)
def test_an_address_of_another_kind_is_refused_unseen(address, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        connection.jobs_address(address)
    assert "hunter2" not in str(refusal.value)


def test_a_given_address_wins_and_a_silent_one_is_given_up(ray, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(SkewtuneError, match="does not answer"):
            JobClient(address)
    assert not ray.requests


def test_tokens(ray, monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "wrong")
    with pytest.raises(InputError, match="refuses the token"):
        JobClient(None)
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", str(tmp_path / "token"))
    with pytest.raises(InputError, match="Cannot read Ray's token"):
        JobClient(None)
    (tmp_path / "token").write_text("right\n")
    assert JobClient(None).latest_jobs() == {}
    ray.authorization = None
    assert JobClient(None).latest_jobs() == {}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({}, "nowhere to store"),
        ({"tracking_uri": "sqlite:///mlflow.db"}, "needs an MLflow server"),
        ({"storage": "s3://key:hunter2@bucket"}, "takes no credentials"),
        ({"storage": "ftp://host/folder"}, "neither a folder nor"),
        ({"storage": "s3://bucket?colour=red"}, "only options are endpoint_override"),
        ({"storage": "kept", "methods": ["smot"]}, "Did you mean 'smote'"),
    ],
)
def test_a_study_is_checked_before_anything_is_sent(ray, tmp_path, keys, cause):
    with pytest.raises(InputError, match=cause):
        skewtune.submit(toy_study(tmp_path, **keys))
    assert not ray.requests


def test_a_name_may_start_with_a_tilde(ray, monkeypatch, tmp_path):
    assert checked_storage("~no-such-user", tmp_path) == str(tmp_path / "~no-such-user")
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", "~no-such-user/token")
    with pytest.raises(InputError, match="Cannot read Ray's token"):
        JobClient(None)


def test_the_job_gets_the_very_plan_and_code_that_needs_no_installing(ray, tmp_path):
    study = toy_study(tmp_path, storage=str(tmp_path / "kept"), time_limit="5m")
    submission, plan = skewtune.submit(study), plan_study(read_study(study))
    code, sent = (body for method, _, body in ray.requests if method == "PUT")
    (tmp_path / "toy.csv").unlink()

    archive = zipfile.ZipFile(io.BytesIO(sent))
    files = {name: archive.read(name) for name in archive.namelist()}
    settings = payload.JobSettings.model_validate_json(files[payload.SETTINGS])
    received = payload.unpack_plan(settings, files, Folder(tmp_path / "kept"))
    assert (received.manifest, received.spec.time_limit) == (plan.manifest, 300)
    assert submission.id == plan.manifest.id

    # With -S, Python has no package but the job's own code and one that comes with Ray.
    zipfile.ZipFile(io.BytesIO(code)).extractall(tmp_path / "node")
    (tmp_path / "node/packaging").symlink_to(sys.modules["packaging"].__path__[0])
    hook = "from skewtune.engine.private_api import name_python"
    subprocess.run([sys.executable, "-SEc", hook], cwd=tmp_path / "node", check=True)
    command = [sys.executable, "-SE", "-m", entry.__name__]
    done = subprocess.run(command, cwd=tmp_path / "node", capture_output=True, text=True)
    assert done.returncode == 1
    assert "-m pip install" in done.stderr
    assert "optuna" in done.stderr
    assert "pytest" not in done.stderr


def test_a_folder_that_only_the_cluster_sees_gets_a_warning(ray, tmp_path, caplog):
    skewtune.submit(toy_study(tmp_path, storage=str(tmp_path / "elsewhere")))
    assert "does not see what the cluster writes" in caplog.text


def test_what_the_job_refuses_is_said_by_submit(ray, tmp_path):
    ray.log, message = "", f"Job failed:\nnoise\n{entry.FAILED}It holds other settings."
    ray.job = {"status": "FAILED", "driver_exit_code": 2, "message": message}
    with pytest.raises(InputError, match=r"^It holds other settings\.$"):
        skewtune.submit(toy_study(tmp_path, storage=str(tmp_path)))


def test_the_commands_follow_a_study_to_its_end(ray, tmp_path):
    def command(*words, code=0):
        done = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert done.exit_code == code
        return json.loads(done.stdout) if "--json" in words else done.stdout

    study, kept = tmp_path / "study.json", tmp_path / "kept"
    study.write_text(json.dumps(toy_study(tmp_path, methods=["linear"], trials=1)))
    assert (command("status"), command("status", "--json")) == ("", {"studies": []})
    study_id = command("submit", study, "--storage", kept, "--json")["id"]
    assert command("status").endswith(f"running   {study_id}\n")

    run_inline(study, kept / study_id)
    ray.job["status"] = "SUCCEEDED"
    assert f"{study_id}: finished" in command("status", study_id)
    assert entry.STARTED in command("logs", study_id, "--follow")
    assert entry.STARTED in command("logs", study_id, "--follow", "--json")["log"]
    assert command("stop", study_id) == f"{study_id}: finished\n"
    assert command("fetch", study_id, "--out", tmp_path / "out", "--json")["state"] == "finished"

    again = ("submit", study, "--storage", kept, "--wait", "--json")
    assert command(*again)["state"] == "finished"
    ray.job["status"] = "FAILED"
    assert command(*again, code=1)["state"] == "failed"


def test_text_and_images_travel_unchanged(tmp_path):
    plan = plan_study(read_study(toy_study(tmp_path)))
    table, random = plan.datasets["toy"], np.random.default_rng(0)
    for more in (
        {"term_counts": csr_array(random.poisson(0.2, (120, 30)).astype(np.float32))},
        {"images": random.integers(256, size=(120, 1, 4, 4), dtype=np.uint8)},
    ):
        dataset = replace(table, features=replace(table.features, **more))
        back = payload.rows_from_bytes(payload.rows_to_bytes(dataset), plan.manifest.datasets[0])
        assert back.fingerprint == dataset.fingerprint != table.fingerprint


def test_an_own_network_travels_with_what_it_imports_and_nothing_else(tmp_path):
    for name, source in {
        "net.py": "import torch, random\nfrom blocks.wide import Block",
        "blocks/wide.py": "import helper, net",
        "helper.py": "",
        "random.py": "",
        "private.py": "",
        "blocks/weights.bin": "",
    }.items():
        Folder(tmp_path).write(name, source.encode())
    assert own_modules({"net"}, tmp_path).keys() == {"net.py", "blocks/wide.py", "helper.py"}


@pytest.mark.parametrize(
    ("key", "head", "laptop", "used"),
    [
        ("http://key", "http://head", "http://laptop", "http://key"),
        ("http://localhost:5000", "http://head", "http://localhost:5000", "http://head"),
        (None, "http://head", "http://laptop", "http://head"),
        (None, "sqlite:///own.db", "http://laptop", "http://laptop"),
        (None, "", None, None),
    ],
)
def test_which_address_of_mlflow_the_cluster_uses(key, head, laptop, used):
    spec = skewtune.StudySpec(datasets=[{"builtin": "pid"}], tracking_uri=key)
    sent = payload.JobSettings.model_construct(spec=spec, tracking_uri=laptop)
    assert cluster_tracking_uri(sent, head) == used
