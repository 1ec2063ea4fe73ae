"""A mock of an MLflow 2 server, which answers 404 to the requests that came with MLflow 3."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from skewtune.common.errors import SkewtuneError
from skewtune.tracking import sync
from tracking.playing import conclude, mirroring, small_study


class VersionAlone(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != "Bearer s3cret":
            return self.send_error(401)
        if self.path != "/version":
            return self.send_error(404)
        self.send_response(200)
        self.end_headers()
        return self.wfile.write(self.server.version.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def address(version, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "s3cret")
    with ThreadingHTTPServer(("127.0.0.1", 0), VersionAlone) as server:
        server.version = version
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("version", ["2.22.5", "1.30.1"])
def test_a_study_and_sync_name_its_version_and_what_to_do(tmp_path, address, version):
    study = small_study(tmp_path)
    with mirroring(study, address) as mirror:
        warning = conclude(study, mirror)
    with pytest.raises(SkewtuneError) as refusal:
        sync(study.directory, address)
    for message in (warning, str(refusal.value)):
        assert f"runs MLflow {version}, and skewtune needs MLflow 3. Upgrade the server" in message


@pytest.mark.parametrize("version", ["<html>Welcome</html>", "2.0 of something else", "20.1.0"])
def test_another_program_is_not_taken_for_one(tmp_path, address):
    with pytest.raises(SkewtuneError, match="is not an MLflow server"):
        sync(small_study(tmp_path).directory, address)
